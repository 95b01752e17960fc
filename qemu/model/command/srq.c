/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: commands for shared receive queues
 */

#include "qemu/osdep.h"
#include "command.h"

#define STATE_ERROR 1

static size_t context_size(const IHState *s)
{
    return ih_memfree(s) ? MEMFREE_SRQC_SIZE : TAVOR_SRQC_SIZE;
}

static void read_tavor_context(IHCommand *cmd, IHSRQ *srq)
{
    const uint8_t *in = cmd->in;

    ih_command_check(cmd, TAVOR_SRQC_SIZE, IH_FIELDS(
        TAVOR_SRQC_BASE_HIGH, TAVOR_SRQC_UNITS, TAVOR_SRQC_PD, TAVOR_SRQC_KEY,
        TAVOR_SRQC_UAR, TAVOR_SRQC_LIMIT));
    srq->space.key = ih_get(in, TAVOR_SRQC_KEY);
    srq->space.pd = ih_get(in, TAVOR_SRQC_PD);
    srq->space.base_high = ih_get(in, TAVOR_SRQC_BASE_HIGH);
    srq->uar = ih_get(in, TAVOR_SRQC_UAR);
    srq->units = ih_get(in, TAVOR_SRQC_UNITS);
    srq->limit = ih_get(in, TAVOR_SRQC_LIMIT);
}

static void read_memfree_context(IHCommand *cmd, IHSRQ *srq)
{
    const uint8_t *in = cmd->in;

    ih_command_check(cmd, MEMFREE_SRQC_SIZE, IH_FIELDS(
        MEMFREE_SRQC_LOG_SIZE, MEMFREE_SRQC_NUMBER, MEMFREE_SRQC_KEY,
        MEMFREE_SRQC_RECORD, MEMFREE_SRQC_LOG_UNITS, MEMFREE_SRQC_UAR,
        MEMFREE_SRQC_BASE_HIGH, MEMFREE_SRQC_NEXT, MEMFREE_SRQC_EQ,
        MEMFREE_SRQC_PD, MEMFREE_SRQC_LIMIT));
    srq->space.key = ih_get(in, MEMFREE_SRQC_KEY);
    srq->space.pd = ih_get(in, MEMFREE_SRQC_PD);
    srq->space.base_high = ih_get(in, MEMFREE_SRQC_BASE_HIGH);
    srq->uar = ih_get(in, MEMFREE_SRQC_UAR);
    srq->units = BIT(ih_get(in, MEMFREE_SRQC_LOG_UNITS));
    srq->next = ih_get_address(in, MEMFREE_SRQC_NEXT);
    srq->limit = ih_get(in, MEMFREE_SRQC_LIMIT);
    srq->record = (IHRecord) { RECORD_SRQ, srq->number };
}

static IHStatus read_context(IHState *s, IHCommand *cmd, IHSRQ *srq)
{
    if (!ih_command_read(cmd, context_size(s))) {
        return STATUS_INTERNAL_ERR;
    }
    memcpy(srq->context, cmd->in, context_size(s));
    if (ih_memfree(s)) {
        read_memfree_context(cmd, srq);
    } else {
        read_tavor_context(cmd, srq);
    }
    if (!srq->units || srq->units * WQE_UNIT > WQE_MAX_SIZE ||
        !ih_uar_exists(s, srq->uar)) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "WQEs of %u units, UAR %u",
                         srq->units, srq->uar);
    }
    return STATUS_OK;
}

IHStatus ih_sw2hw_srq(IHState *s, IHCommand *cmd)
{
    IHSRQ srq = { .number = cmd->in_modifier };
    IHStatus status;

    if (srq.number >= s->open.tables[TABLE_SRQC].count) {
        return ih_refuse(cmd, STATUS_BAD_INDEX, "SRQ %u", srq.number);
    }
    status = ih_command_claim(cmd, TABLE_SRQC, s->srqs, srq.number) ?:
             read_context(s, cmd, &srq);
    if (status) {
        return status;
    }
    if (!ih_back_context(s, &srq.backing, TABLE_SRQC, srq.number) ||
        (ih_memfree(s) &&
         !ih_record_bind(s, &srq.backing, &srq.record, srq.uar,
                         ih_get(srq.context, MEMFREE_SRQC_RECORD)))) {
        ih_unback(s, &srq.backing);
        return STATUS_BAD_RESOURCE;
    }
    g_hash_table_insert(s->srqs, GUINT_TO_POINTER(srq.number),
                        g_memdup2(&srq, sizeof(srq)));
    return STATUS_OK;
}

IHStatus ih_query_srq(IHState *s, IHCommand *cmd)
{
    IHSRQ *srq = ih_srq_find(s, cmd->in_modifier);
    uint8_t *out = cmd->out;

    if (!srq) {
        return ih_command_absent(cmd);
    }
    cmd->out_size = context_size(s);
    memcpy(out, srq->context, cmd->out_size);
    if (ih_memfree(s)) {
        ih_set(out, MEMFREE_SRQC_STATE, srq->failed ? STATE_ERROR : 0);
        ih_set(out, MEMFREE_SRQC_LIMIT, srq->limit);
        ih_set(out, MEMFREE_SRQC_AVAILABLE, ih_srq_available(s, srq));
        ih_set(out, MEMFREE_SRQC_COUNTER, srq->taken);
    } else {
        ih_set(out, TAVOR_SRQC_STATE, srq->failed ? STATE_ERROR : 0);
        ih_set(out, TAVOR_SRQC_LIMIT, srq->limit);
        ih_set(out, TAVOR_SRQC_AVAILABLE, ih_srq_available(s, srq));
        ih_set_address(out, TAVOR_SRQC_NEXT, srq->next);
    }
    return STATUS_OK;
}

IHStatus ih_hw2sw_srq(IHState *s, IHCommand *cmd)
{
    IHSRQ *srq = ih_srq_find(s, cmd->in_modifier);
    IHStatus status = ih_query_srq(s, cmd);

    if (status) {
        return status;
    }
    if (srq->users) {
        return ih_refuse(cmd, STATUS_RESOURCE_BUSY, "a QP uses SRQ %u",
                         srq->number);
    }
    ih_read_state_back(s, &srq->backing);
    ih_unback(s, &srq->backing);
    g_hash_table_remove(s->srqs, GUINT_TO_POINTER(srq->number));
    return STATUS_OK;
}

IHStatus ih_arm_srq(IHState *s, IHCommand *cmd)
{
    IHSRQ *srq = ih_srq_find(s, cmd->in_modifier);

    if (!srq) {
        return ih_command_absent(cmd);
    }
    srq->limit = cmd->in_param;
    return STATUS_OK;
}
