/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: shared receive queues
 */

#include "qemu/osdep.h"
#include "command.h"
#include "unkind.h"

#define STATE_ERROR 1

IHSRQ *ih_srq_find(IHState *s, uint32_t number)
{
    return g_hash_table_lookup(s->srqs, GUINT_TO_POINTER(number));
}

static uint16_t available(IHState *s, IHSRQ *srq)
{
    uint8_t record[RECORD_SIZE];

    if (ih_memfree(s) && ih_record_read(s, &srq->record, record)) {
        srq->posted = ih_get(record, RECORD_COUNTER);
    }
    return srq->posted - srq->taken;
}

static void raise_event(IHState *s, IHSRQ *srq, IHEvent type)
{
    uint8_t eqe[ENTRY_SIZE] = { 0 };

    ih_set(eqe, EQE_TYPE, type);
    ih_set(eqe, EQE_NUMBER, srq->number);
    if (ih_unkind_memfree(s, UNKIND_SRQ_EQ)) {
        ih_eq_push(s, ih_get(srq->context, MEMFREE_SRQC_EQ), eqe);
    } else {
        ih_event_post(s, eqe);
    }
}

bool ih_srq_take(IHState *s, IHSRQ *srq, IHReceiveWqe *wqe)
{
    uint16_t count = srq->failed ? 0 : available(s, srq);

    if (!count) {
        return false;
    }
    wqe->address = srq->next;
    wqe->nds = srq->units;
    if (!ih_wqe_fetch_receive(s, &srq->space, wqe, true)) {
        srq->failed = true;
        raise_event(s, srq, EVENT_SRQ_FATAL);
        return false;
    }
    if (!ih_get(wqe->bytes, LINK_RECEIVE_ONE)) {
        ih_violation(s, RULE_ALWAYS, "wqe-link",
                     "WQE 0x%x of SRQ %u was posted without a successor",
                     wqe->address, srq->number);
    }
    srq->next = ih_get_address(wqe->bytes, LINK_NDA);
    srq->taken++;
    if (count - 1 < srq->limit) {
        srq->limit = 0;
        raise_event(s, srq, EVENT_SRQ_LIMIT);
    }
    return true;
}

bool ih_srq_doorbell(IHState *s, uint32_t uar, const uint8_t *doorbell)
{
    IHSRQ *srq = ih_srq_find(s, ih_get(doorbell, DB_QUEUE));
    uint32_t first = ih_get_address(doorbell, DB_NDA);

    if (!srq || srq->uar != uar) {
        return false;
    }
    if (!available(s, srq)) {
        if (srq->taken && first != srq->next) {
            ih_violation(s, RULE_QUEUES, "wqe-link", "SRQ %u is linked to "
                         "0x%x, but rung for 0x%x", srq->number, srq->next,
                         first);
        }
        srq->next = first;
    }
    srq->posted += ih_get(doorbell, DB_RECEIVE_CREDITS) ?: 256;
    return true;
}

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
    if (!ih_back_entry(s, &srq.backing, TABLE_SRQC, srq.number) ||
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
        ih_set(out, MEMFREE_SRQC_AVAILABLE, available(s, srq));
        ih_set(out, MEMFREE_SRQC_COUNTER, srq->taken);
    } else {
        ih_set(out, TAVOR_SRQC_STATE, srq->failed ? STATE_ERROR : 0);
        ih_set(out, TAVOR_SRQC_LIMIT, srq->limit);
        ih_set(out, TAVOR_SRQC_AVAILABLE, available(s, srq));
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
