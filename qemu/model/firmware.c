/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: starting the firmware, and what it says about the card
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "command.h"

/* Aligned to any size, and beyond every DMA address */
#define HIDDEN_DDR_BASE 0xffffff0000000000ULL
#define REAL_CARD_FLAGS 0x00370347
#define TOPSPIN_SIGNATURE 0x05ad

IHStatus ih_nop(IHState *s, IHCommand *cmd)
{
    return STATUS_OK;
}

static void locate_ddr(IHState *s)
{
    s->chip.ddr_base = s->hide_ddr ? HIDDEN_DDR_BASE :
                       ih_bar_address(s, IH_BAR_DDR);
}

static IHStatus start(IHState *s, IHCommand *cmd)
{
    if (s->chip.stage != STAGE_BOOT) {
        return ih_refuse(cmd, STATUS_BAD_SYS_STATE, "already running");
    }
    s->chip.stage = STAGE_RUNNING;
    return STATUS_OK;
}

IHStatus ih_sys_en(IHState *s, IHCommand *cmd)
{
    locate_ddr(s);
    return start(s, cmd);
}

IHStatus ih_sys_dis(IHState *s, IHCommand *cmd)
{
    if (s->chip.stage == STAGE_OPEN) {
        ih_violation(s, RULE_COMMANDS, "command-order",
                     "SYS_DIS before CLOSE_HCA");
    }
    ih_hca_discard(s);
    s->chip.stage = STAGE_BOOT;
    return STATUS_OK;
}

IHStatus ih_run_fw(IHState *s, IHCommand *cmd)
{
    if (s->chip.firmware_pages < IH_FIRMWARE_PAGES) {
        return ih_refuse(cmd, STATUS_BAD_SYS_STATE, "only %" PRIu64
                         " firmware pages", s->chip.firmware_pages);
    }
    return start(s, cmd);
}

IHStatus ih_query_ddr(IHState *s, IHCommand *cmd)
{
    ih_set(cmd->out, DDR_START, s->chip.ddr_base);
    ih_set(cmd->out, DDR_END, s->chip.ddr_base + s->ddr_size - 1);
    ih_set(cmd->out, DDR_HIDDEN, s->hide_ddr);
    return STATUS_OK;
}

IHStatus ih_enable_lam(IHState *s, IHCommand *cmd)
{
    if (!s->ddr_size) {
        return STATUS_LAM_NOT_PRE;
    }
    locate_ddr(s);
    return ih_query_ddr(s, cmd);
}

static void describe_memfree_firmware(IHState *s, uint8_t *out)
{
    uint64_t regs = ih_bar_address(s, IH_BAR_REGS);

    ih_set(out, FW_PAGES, IH_FIRMWARE_PAGES);
    ih_set(out, FW_CLEAR_INT, regs + REG_CLEAR_INT);
    ih_set(out, FW_EQ_ARM, regs + REG_EQ_ARM);
    ih_set(out, FW_EQ_SET_CI, regs + REG_EQ_SET_CI);
    ih_set(out, FW_HAS_DOORBELL, 1);
    ih_set(out, FW_DOORBELL_BASE, ih_bar_address(s, IH_BAR_UAR));
    for (unsigned word = 0; word < CMD_DOORBELL_SIZE / 4; word++) {
        ih_set(out, IH_AT(2 * word, FW_DOORBELL_OFFSET), 4 * word);
    }
}

IHStatus ih_query_fw(IHState *s, IHCommand *cmd)
{
    uint64_t ddr_end = s->chip.ddr_base + s->ddr_size;
    uint8_t *out = cmd->out;

    ih_set(out, FW_MAJOR, s->variant->fw_major);
    ih_set(out, FW_MINOR, s->variant->fw_minor);
    ih_set(out, FW_SUBMINOR, s->variant->fw_subminor);
    ih_set(out, FW_INTERFACE_REV, 1);
    ih_set(out, FW_LOG_MAX_COMMANDS, s->mode->log_commands);
    ih_set(out, FW_ERROR_BUFFER,
           ih_bar_address(s, IH_BAR_REGS) + REG_ERROR_BUFFER);
    ih_set(out, FW_ERROR_WORDS, ERROR_BUFFER_SIZE / 4);
    if (ih_memfree(s)) {
        describe_memfree_firmware(s, out);
    } else {
        ih_set(out, FW_START, ddr_end - IH_FIRMWARE_DDR);
        ih_set(out, FW_END, ddr_end - 1);
    }
    return STATUS_OK;
}

static const struct {
    IHField field;
    uint32_t value;
} common_limits[] = {
    { LIM_LOG_RESERVED_QPS, IH_LOG_RESERVED_QPS },
    { LIM_LOG_QPS, IH_LOG_OBJECTS },
    { LIM_LOG_RESERVED_SRQS, IH_LOG_RESERVED_SRQS },
    { LIM_LOG_SRQS, IH_LOG_SRQS },
    { LIM_LOG_CQ_SIZE, IH_LOG_RING_SIZE },
    { LIM_LOG_RESERVED_CQS, IH_LOG_RESERVED_CQS },
    { LIM_LOG_CQS, IH_LOG_OBJECTS },
    { LIM_LOG_MPTS, IH_LOG_OBJECTS },
    { LIM_LOG_EQS, IH_LOG_EQS },
    { LIM_LOG_RESERVED_MTTS, IH_LOG_RESERVED_MTTS },
    { LIM_LOG_REGION_SIZE, 64 },
    { LIM_LOG_RESERVED_MPTS, IH_LOG_RESERVED_MPTS },
    { LIM_LOG_REQUESTER_DEPTH, IH_LOG_DEPTH },
    { LIM_LOG_RESPONDER_DEPTH, IH_LOG_DEPTH },
    { LIM_LOG_RDBS, 24 },
    { LIM_ACK_DELAY, 15 },
    { LIM_MTU, IH_MTU_2048 },
    { LIM_PORT_WIDTH, IH_WIDTH_1X_4X },
    { LIM_LOG_GIDS, IH_LOG_GIDS },
    { LIM_LOG_PKEYS, IH_LOG_PKEYS },
    { LIM_FLAGS, REAL_CARD_FLAGS },
    { LIM_RESERVED_UARS, IH_RESERVED_UARS },
    { LIM_LOG_UAR_MIB, IH_LOG_UAR_MIB },
    { LIM_LOG_PAGE_SIZE, IH_PAGE_SHIFT },
    { LIM_LOG_GROUP_QPS, 8 },
    { LIM_LOG_GROUPS, IH_LOG_GROUPS },
    { LIM_EEC_ENTRY, 256 },
    { LIM_QPC_ENTRY, QPC_SIZE },
    { LIM_EEEC_ENTRY, 32 },
    { LIM_EQC_ENTRY, EQC_SIZE },
    { LIM_CQC_ENTRY, CQC_SIZE },
    { LIM_SRQC_ENTRY, SRQC_ENTRY_SIZE },
    { LIM_SCRATCH_ENTRY, 32 },
};

static const struct {
    IHField field;
    uint64_t tavor, memfree;
} mode_limits[] = {
    { LIM_LOG_EQ_SIZE, 0, IH_LOG_RING_SIZE },
    { LIM_LOG_MTTS, 24, 30 },
    { LIM_LOG_AVS, 24, 0 },
    { LIM_SQ_ENTRIES, 60, 30 },
    { LIM_RQ_ENTRIES, 0, 30 },
    { LIM_RESERVED_PDS, 0, 4 },
    { LIM_LOG_PDS, 24, 23 },
    { LIM_MTT_ENTRY, 0, MTT_SIZE },
    { LIM_MPT_ENTRY, 0, MPT_SIZE },
    { LIM_ICM_SIZE, 0, IH_MAX_ICM },
};

IHStatus ih_query_dev_lim(IHState *s, IHCommand *cmd)
{
    uint8_t *out = cmd->out;

    for (size_t i = 0; i < ARRAY_SIZE(common_limits); i++) {
        ih_set(out, common_limits[i].field, common_limits[i].value);
    }
    for (size_t i = 0; i < ARRAY_SIZE(mode_limits); i++) {
        ih_set(out, mode_limits[i].field,
               ih_memfree(s) ? mode_limits[i].memfree : mode_limits[i].tavor);
    }
    ih_set(out, LIM_LOG_SRQ_SIZE, s->mode->log_queue_size);
    ih_set(out, LIM_LOG_QP_SIZE, s->mode->log_queue_size);
    ih_set(out, LIM_STATIC_RATES, s->mode->static_rates);
    ih_set(out, LIM_SQ_WQE_SIZE, s->mode->wqe_size);
    ih_set(out, LIM_VLS, s->variant->vls);
    ih_set(out, LIM_PORTS, s->variant->ports);
    ih_set(out, LIM_EQPC_ENTRY, s->variant->eqpc_size);
    if (ih_memfree(s)) {
        ih_set(out, LIM_RQ_WQE_SIZE, s->mode->wqe_size);
        ih_set(out, LIM_FLAG_CHECKSUM, s->checksum_offload);
    }
    return STATUS_OK;
}

static void describe_board(IHState *s, uint8_t *out)
{
    char id[16];

    strpadcpy(id, sizeof(id), s->variant->board_id, '\0');
    if (s->vendor_id == IH_VENDOR_TOPSPIN) {
        ih_set(out, ADAPTER_TOPSPIN_SIGNATURE, TOPSPIN_SIGNATURE);
        ih_set(out, ADAPTER_TOPSPIN_TRAILER, TOPSPIN_SIGNATURE);
        memcpy(out + ih_offset(ADAPTER_TOPSPIN_BOARD_ID), id, sizeof(id));
        return;
    }
    for (size_t at = 0; at < sizeof(id); at += 4) {
        stl_be_p(out + ih_offset(ADAPTER_BOARD_ID) + at, ldl_le_p(id + at));
    }
}

IHStatus ih_query_adapter(IHState *s, IHCommand *cmd)
{
    if (!ih_memfree(s)) {
        ih_set(cmd->out, ADAPTER_VENDOR, s->vendor_id);
        ih_set(cmd->out, ADAPTER_DEVICE, s->device_id);
        ih_set(cmd->out, ADAPTER_REVISION, s->variant->revision);
    }
    ih_set(cmd->out, ADAPTER_INTA_PIN, s->mode->inta_pin);
    describe_board(s, cmd->out);
    return STATUS_OK;
}
