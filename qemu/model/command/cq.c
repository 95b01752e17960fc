/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: commands for completion queues
 */

#include "qemu/osdep.h"
#include "command.h"

#define NEVER_SOLICITED BIT_ULL(32)

static IHStatus check_ring(IHCommand *cmd)
{
    if (ih_get(cmd->in, CQC_LOG_SIZE) > ih_limit(cmd->dev, LIM_LOG_CQ_SIZE) ||
        ih_get(cmd->in, CQC_START) % ENTRY_SIZE) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "ring size or alignment");
    }
    return STATUS_OK;
}

static IHStatus check_context(IHState *s, IHCommand *cmd)
{
    unsigned eqn = ih_get(cmd->in, CQC_COMPLETION_EQ);

    ih_command_check(cmd, CQC_SIZE, IH_FIELDS(
        CQC_TRANSLATE, CQC_IGNORE_OVERRUN, CQC_STATE, CQC_START, CQC_LOG_SIZE,
        CQC_UAR, CQC_ERROR_EQ, CQC_COMPLETION_EQ, CQC_PD, CQC_KEY, CQC_CONSUMER,
        CQC_NUMBER, CQC_CONSUMER_RECORD, CQC_ARM_RECORD));
    if (eqn < IH_EQS && !s->open.eqs[eqn].live) {
        return ih_refuse(cmd, STATUS_BAD_RES_STATE, "there is no EQ %u", eqn);
    }
    if (!ih_uar_exists(s, ih_get(cmd->in, CQC_UAR))) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "no such UAR");
    }
    return check_ring(cmd);
}

static void take_ring(IHCQ *cq, const uint8_t *in)
{
    ih_copy_fields(cq->context, in,
                   IH_FIELDS(CQC_START, CQC_LOG_SIZE, CQC_KEY));
    cq->ring.start = ih_get(in, CQC_START);
    cq->ring.key = ih_get(in, CQC_KEY);
    cq->ring.size = BIT(ih_get(in, CQC_LOG_SIZE));
}

static bool bind_records(IHState *s, IHCQ *cq)
{
    uint32_t uar = ih_get(cq->context, CQC_UAR);

    cq->consumer_record = (IHRecord) { RECORD_CQ_CONSUMER, cq->number };
    cq->arm_record = (IHRecord) { RECORD_CQ_ARM, cq->number };
    return ih_record_bind(s, &cq->backing, &cq->consumer_record, uar,
                          ih_get(cq->context, CQC_CONSUMER_RECORD)) &&
           ih_record_bind(s, &cq->backing, &cq->arm_record, uar,
                          ih_get(cq->context, CQC_ARM_RECORD));
}

IHStatus ih_sw2hw_cq(IHState *s, IHCommand *cmd)
{
    IHCQ cq = {
        .number = cmd->in_modifier,
        .since_solicited = NEVER_SOLICITED,
        .ring.pd = ih_get(cmd->in, CQC_PD),
        .ring.translate = ih_get(cmd->in, CQC_TRANSLATE) ||
                          (ih_memfree(s) && !ih_unkind(s, UNKIND_CQ_TRANSLATE)),
    };
    IHStatus status = ih_command_claim(cmd, TABLE_CQC, s->cqs, cq.number) ?:
                      check_context(s, cmd);

    if (status) {
        return status;
    }
    memcpy(cq.context, cmd->in, CQC_SIZE);
    ih_set(cq.context, CQC_STATUS, RING_OK);
    take_ring(&cq, cmd->in);
    if (!ih_memfree(s)) {
        cq.ring.producer = cq.ring.consumer = ih_get(cmd->in, CQC_CONSUMER);
    }
    if (!ih_back_context(s, &cq.backing, TABLE_CQC, cq.number) ||
        (ih_memfree(s) && !bind_records(s, &cq))) {
        ih_unback(s, &cq.backing);
        return STATUS_BAD_RESOURCE;
    }
    g_hash_table_insert(s->cqs, ih_slot(s, TABLE_CQC, cq.number),
                        g_memdup2(&cq, sizeof(cq)));
    return STATUS_OK;
}

IHStatus ih_query_cq(IHState *s, IHCommand *cmd)
{
    IHCQ *cq = ih_cq_find(s, cmd->in_modifier);
    uint32_t mask;

    if (!cq) {
        return ih_command_absent(cmd);
    }
    mask = ih_memfree(s) ? UINT32_MAX : cq->ring.size - 1;
    memcpy(cmd->out, cq->context, CQC_SIZE);
    ih_set(cmd->out, CQC_NUMBER, cq->number);
    ih_set(cmd->out, CQC_CONSUMER, cq->ring.consumer & mask);
    ih_set(cmd->out, CQC_PRODUCER, cq->ring.producer & mask);
    return STATUS_OK;
}

IHStatus ih_hw2sw_cq(IHState *s, IHCommand *cmd)
{
    IHCQ *cq = ih_cq_find(s, cmd->in_modifier);
    IHStatus status = ih_query_cq(s, cmd);

    if (status) {
        return status;
    }
    if (cq->users) {
        return ih_refuse(cmd, STATUS_RESOURCE_BUSY, "a QP uses CQ 0x%x",
                         cq->number);
    }
    ih_read_state_back(s, &cq->backing);
    ih_unback(s, &cq->backing);
    g_hash_table_remove(s->cqs, ih_slot(s, TABLE_CQC, cq->number));
    return STATUS_OK;
}

IHStatus ih_resize_cq(IHState *s, IHCommand *cmd)
{
    IHCQ *cq = ih_cq_find(s, cmd->in_modifier);
    IHStatus status = cq ? check_ring(cmd) : ih_command_absent(cmd);
    uint32_t pending;

    if (status) {
        return status;
    }
    ih_command_check(cmd, CQC_SIZE,
                     IH_FIELDS(CQC_START, CQC_LOG_SIZE, CQC_KEY));
    ih_cq_refresh_consumer(s, cq);
    pending = ih_ring_used(&cq->ring);
    if (pending >= BIT(ih_get(cmd->in, CQC_LOG_SIZE))) {
        return STATUS_BAD_SIZE;
    }
    if (!ih_memfree(s)) {
        /* Tavor knows its place in the old ring only modulo that size */
        cq->ring.producer %= cq->ring.size;
        cq->ring.consumer = cq->ring.producer - pending;
    }
    take_ring(cq, cmd->in);
    return STATUS_OK;
}
