/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: commands for event queues
 */

#include "qemu/osdep.h"
#include "command.h"

#define MIN_LOG_SIZE 2
#define MAP_EQ_UNMAP BIT(31)

IHStatus ih_map_eq(IHState *s, IHCommand *cmd)
{
    unsigned eqn = cmd->in_modifier & ~MAP_EQ_UNMAP;
    bool unmap = cmd->in_modifier & MAP_EQ_UNMAP;

    if (!unmap && !ih_eq_find(s, eqn)) {
        return ih_command_absent(cmd);
    }
    for (unsigned i = 0; i < IH_EQS; i++) {
        s->open.event_masks[i] &= ~cmd->in_param;
    }
    if (!unmap) {
        s->open.event_masks[eqn] |= cmd->in_param;
        if (cmd->in_param & BIT_ULL(EVENT_COMMAND)) {
            s->open.first_command_eq = s->open.first_command_eq ?:
                                       &s->open.eqs[eqn];
        }
    }
    return STATUS_OK;
}

static IHStatus check_context(IHState *s, IHCommand *cmd)
{
    unsigned log_size = ih_get(cmd->in, EQC_LOG_SIZE);
    unsigned line = ih_get(cmd->in, EQC_INTERRUPT);

    ih_command_check(cmd, EQC_SIZE, IH_FIELDS(
        EQC_OWNER, EQC_TRANSLATE, EQC_IGNORE_OVERRUN, EQC_STATE, EQC_START,
        EQC_LOG_SIZE, EQC_INTERRUPT, EQC_KEY,
        ih_memfree(s) ? EQC_MEMFREE_PD : EQC_TAVOR_PD,
        ih_memfree(s) ? 0 : EQC_TAVOR_UAR));
    if (log_size < MIN_LOG_SIZE ||
        log_size > (ih_limit(s, LIM_LOG_EQ_SIZE) ?: IH_LOG_OBJECTS) ||
        ih_get(cmd->in, EQC_START) % ENTRY_SIZE) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "ring size or alignment");
    }
    if (!ih_get(cmd->in, EQC_ARMING)) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "neither armed nor fired");
    }
    if (line >= EQC_INTERRUPT_MSIX + s->msix_vectors) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "interrupt 0x%x", line);
    }
    return STATUS_OK;
}

IHStatus ih_sw2hw_eq(IHState *s, IHCommand *cmd)
{
    const uint8_t *in = cmd->in;
    IHStatus status;
    IHEQ *eq;

    if (cmd->in_modifier >= s->open.tables[TABLE_EQC].count) {
        return ih_refuse(cmd, STATUS_BAD_INDEX, "EQ %u", cmd->in_modifier);
    }
    eq = &s->open.eqs[cmd->in_modifier];
    if (eq->live) {
        return ih_refuse(cmd, STATUS_BAD_RES_STATE, "EQ %u is taken",
                         cmd->in_modifier);
    }
    status = check_context(s, cmd);
    if (status) {
        return status;
    }
    eq->live = true;
    memcpy(eq->context, in, EQC_SIZE);
    if (ih_unkind_memfree(s, UNKIND_EQ_UNARMED) &&
        ih_get(in, EQC_ARMING) == EQ_ARMED) {
        ih_set(eq->context, EQC_ARMING, EQ_FIRED);
    }
    eq->ring = (IHRing) {
        .start = ih_get(in, EQC_START),
        .key = ih_get(in, EQC_KEY),
        .pd = ih_get(in, ih_memfree(s) ? EQC_MEMFREE_PD : EQC_TAVOR_PD),
        .translate = ih_get(in, EQC_TRANSLATE),
        .size = BIT(ih_get(in, EQC_LOG_SIZE)),
    };
    return STATUS_OK;
}

IHStatus ih_query_eq(IHState *s, IHCommand *cmd)
{
    IHEQ *eq = ih_eq_find(s, cmd->in_modifier);

    if (!eq) {
        return ih_command_absent(cmd);
    }
    memcpy(cmd->out, eq->context, EQC_SIZE);
    ih_set(cmd->out, EQC_OWNER, 1);
    ih_set(cmd->out, EQC_CONSUMER, eq->ring.consumer);
    ih_set(cmd->out, EQC_PRODUCER, eq->ring.producer);
    return STATUS_OK;
}

IHStatus ih_hw2sw_eq(IHState *s, IHCommand *cmd)
{
    IHStatus status = ih_query_eq(s, cmd);

    if (status) {
        return status;
    }
    if (s->open.event_masks[cmd->in_modifier]) {
        ih_violation(s, RULE_COMMANDS, "command-order",
                     "HW2SW_EQ with events mapped to EQ %u", cmd->in_modifier);
    }
    ih_eq_late_events(s);
    ih_set(cmd->out, EQC_OWNER, 0);
    s->open.eqs[cmd->in_modifier].live = false;
    if (s->open.first_command_eq == &s->open.eqs[cmd->in_modifier]) {
        s->open.first_command_eq = NULL;
    }
    s->open.late_interrupts &= ~BIT_ULL(cmd->in_modifier);
    return STATUS_OK;
}
