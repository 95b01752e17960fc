/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: starting the firmware, and what it says about the card
 */

#include "qemu/osdep.h"
#include "command.h"

/* Aligned to any size, and beyond every DMA address */
#define HIDDEN_DDR_BASE 0xffffff0000000000ULL
#define SYS_EN_KEEP_DDR 3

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
    IHStatus status;

    locate_ddr(s);
    status = start(s, cmd);
    if (!status && s->chip.ddr_base && cmd->op_modifier != SYS_EN_KEEP_DDR) {
        ih_scribble_bus(s, s->chip.ddr_base, s->ddr_size);
    }
    return status;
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
    if (s->chip.firmware_area.pages < ih_firmware(s, FW_PAGES)) {
        return ih_refuse(cmd, STATUS_BAD_SYS_STATE, "only %" PRIu64
                         " firmware pages", s->chip.firmware_area.pages);
    }
    return start(s, cmd);
}

/* Move the addresses in an answer into a BAR of this machine */
static void place(uint8_t *out, uint64_t bar, uint64_t size,
                  const IHField *addresses)
{
    for (; *addresses; addresses++) {
        ih_set(out, *addresses, bar + ih_get(out, *addresses) % size);
    }
}

IHStatus ih_query_ddr(IHState *s, IHCommand *cmd)
{
    memcpy(cmd->out, s->answers[ANSWER_DDR], QUERY_SIZE);
    ih_set(cmd->out, DDR_END, s->chip.ddr_base + ih_get(cmd->out, DDR_END) -
                              ih_get(cmd->out, DDR_START));
    ih_set(cmd->out, DDR_START, s->chip.ddr_base);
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

IHStatus ih_query_fw(IHState *s, IHCommand *cmd)
{
    uint64_t regs = ih_bar_address(s, IH_BAR_REGS);
    uint8_t *out = cmd->out;

    memcpy(out, s->answers[ANSWER_FW], QUERY_SIZE);
    place(out, regs, IH_REGS_SIZE, IH_FIELDS(FW_ERROR_BUFFER));
    if (ih_memfree(s)) {
        place(out, regs, IH_REGS_SIZE,
              IH_FIELDS(FW_CLEAR_INT, FW_EQ_ARM, FW_EQ_SET_CI));
    } else {
        place(out, s->chip.ddr_base, s->ddr_size, IH_FIELDS(FW_START, FW_END));
    }
    if (ih_get(out, FW_HAS_DOORBELL)) {
        place(out, ih_bar_address(s, IH_BAR_UAR), IH_UAR_SIZE,
              IH_FIELDS(FW_DOORBELL_BASE));
    }
    return STATUS_OK;
}

IHStatus ih_query_dev_lim(IHState *s, IHCommand *cmd)
{
    memcpy(cmd->out, s->answers[ANSWER_DEV_LIM], QUERY_SIZE);
    return STATUS_OK;
}

IHStatus ih_query_adapter(IHState *s, IHCommand *cmd)
{
    memcpy(cmd->out, s->answers[ANSWER_ADAPTER], QUERY_SIZE);
    return STATUS_OK;
}
