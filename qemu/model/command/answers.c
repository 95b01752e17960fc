/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: what the firmware says about the card, unless it is told
 *
 * The answers are also where the model looks up its own limits.  Addresses in
 * them count only modulo the size of their BAR.
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "command.h"

#define REAL_CARD_FLAGS 0x00370347
#define TOPSPIN_SIGNATURE 0x05ad
#define FIRMWARE_PAGES 1284

static void describe_memfree_firmware(uint8_t *out)
{
    ih_set(out, FW_LOG_MAX_COMMANDS, 4);
    ih_set(out, FW_PAGES, FIRMWARE_PAGES);
    ih_set(out, FW_CLEAR_INT, REG_CLEAR_INT);
    ih_set(out, FW_EQ_ARM, REG_EQ_ARM);
    ih_set(out, FW_EQ_SET_CI, REG_EQ_SET_CI);
    ih_set(out, FW_HAS_DOORBELL, 1);
    for (unsigned word = 0; word < CMD_DOORBELL_SIZE / 4; word++) {
        ih_set(out, IH_AT(2 * word, FW_DOORBELL_OFFSET), 4 * word);
    }
}

static void describe_firmware(IHState *s, const IHVersion *version,
                              uint8_t *out)
{
    ih_set(out, FW_MAJOR, version->major);
    ih_set(out, FW_MINOR, version->minor);
    ih_set(out, FW_SUBMINOR, version->subminor);
    ih_set(out, FW_INTERFACE_REV, 1);
    ih_set(out, FW_ERROR_BUFFER, REG_ERROR_BUFFER);
    ih_set(out, FW_ERROR_WORDS, ERROR_BUFFER_SIZE / 4);
    if (ih_memfree(s)) {
        describe_memfree_firmware(out);
    } else {
        ih_set(out, FW_LOG_MAX_COMMANDS, 6);
        ih_set(out, FW_START, s->ddr_size - IH_FIRMWARE_DDR);
        ih_set(out, FW_END, s->ddr_size - 1);
    }
}

static const struct {
    IHField field;
    uint32_t value;
} common_limits[] = {
    { LIM_LOG_RESERVED_QPS, 10 },
    { LIM_LOG_QPS, IH_LOG_OBJECTS },
    { LIM_LOG_RESERVED_SRQS, 6 },
    { LIM_LOG_SRQS, 10 },
    { LIM_LOG_CQ_SIZE, 17 },
    { LIM_LOG_RESERVED_CQS, 7 },
    { LIM_LOG_CQS, IH_LOG_OBJECTS },
    { LIM_LOG_MPTS, IH_LOG_OBJECTS },
    { LIM_LOG_EQS, IH_LOG_EQS },
    { LIM_LOG_RESERVED_MTTS, 4 },
    { LIM_LOG_REGION_SIZE, 64 },
    { LIM_LOG_RESERVED_MPTS, 4 },
    { LIM_LOG_REQUESTER_DEPTH, IH_LOG_DEPTH },
    { LIM_LOG_RESPONDER_DEPTH, IH_LOG_DEPTH },
    { LIM_LOG_RDBS, 24 },
    { LIM_ACK_DELAY, 15 },
    { LIM_MTU, IH_MTU_2048 },
    { LIM_PORT_WIDTH, IH_WIDTH_1X_4X },
    { LIM_LOG_GIDS, IH_LOG_GIDS },
    { LIM_LOG_PKEYS, IH_LOG_PKEYS },
    { LIM_FLAGS, REAL_CARD_FLAGS },
    { LIM_RESERVED_UARS, 1 },
    { LIM_LOG_UAR_MIB, IH_LOG_UAR_MIB },
    { LIM_LOG_PAGE_SIZE, IH_PAGE_SHIFT },
    { LIM_LOG_GROUP_QPS, 8 },
    { LIM_LOG_GROUPS, 16 },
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
    { LIM_LOG_SRQ_SIZE, 16, 14 },
    { LIM_LOG_QP_SIZE, 16, 14 },
    { LIM_LOG_EQ_SIZE, 0, 17 },
    { LIM_LOG_MTTS, 24, 30 },
    { LIM_LOG_AVS, 24, 0 },
    { LIM_STATIC_RATES, 0x3, 0xf },
    { LIM_SQ_ENTRIES, 60, 30 },
    { LIM_SQ_WQE_SIZE, 1008, 496 },
    { LIM_RQ_ENTRIES, 0, 30 },
    { LIM_RQ_WQE_SIZE, 0, 496 },
    { LIM_RESERVED_PDS, 0, 4 },
    { LIM_LOG_PDS, 24, 23 },
    { LIM_MTT_ENTRY, 0, MTT_SIZE },
    { LIM_MPT_ENTRY, 0, MPT_SIZE },
    { LIM_ICM_SIZE, 0, 511 * GiB },
};

static void describe_limits(IHState *s, uint8_t *out)
{
    for (size_t i = 0; i < ARRAY_SIZE(common_limits); i++) {
        ih_set(out, common_limits[i].field, common_limits[i].value);
    }
    for (size_t i = 0; i < ARRAY_SIZE(mode_limits); i++) {
        ih_set(out, mode_limits[i].field,
               ih_memfree(s) ? mode_limits[i].memfree : mode_limits[i].tavor);
    }
    ih_set(out, LIM_VLS, s->variant->vls);
    ih_set(out, LIM_PORTS, s->variant->ports);
    ih_set(out, LIM_EQPC_ENTRY, s->variant->eqpc_size);
    ih_set(out, LIM_FLAG_CHECKSUM, ih_memfree(s) && s->checksum_offload);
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

static void describe_adapter(IHState *s, uint8_t *out)
{
    if (!ih_memfree(s)) {
        ih_set(out, ADAPTER_VENDOR, s->vendor_id);
        ih_set(out, ADAPTER_DEVICE, s->device_id);
        ih_set(out, ADAPTER_REVISION, s->variant->revision);
    }
    /* Between them, the modes use both words of the clear register */
    ih_set(out, ADAPTER_INTA_PIN, ih_memfree(s) ? 16 : 63);
    describe_board(s, out);
}

void ih_answer_by_default(IHState *s, IHAnswer which, const IHVersion *version)
{
    uint8_t *out = s->answers[which];

    switch (which) {
    case ANSWER_DDR:
        ih_set(out, DDR_END, s->ddr_size - 1);
        ih_set(out, DDR_HIDDEN, s->hide_ddr);
        break;
    case ANSWER_FW:
        describe_firmware(s, version, out);
        break;
    case ANSWER_DEV_LIM:
        describe_limits(s, out);
        break;
    default:
        describe_adapter(s, out);
    }
}
