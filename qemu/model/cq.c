/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: completion queues
 */

#include "qemu/osdep.h"
#include "command.h"
#include "unkind.h"
#include "trace.h"

#define TAVOR_OWN_CONSUMER UINT32_MAX
#define ARM_SEQUENCES 4
#define NEVER_SOLICITED BIT_ULL(32)

IHCQ *ih_cq_find(IHState *s, uint32_t number)
{
    IHCQ *cq = g_hash_table_lookup(s->cqs, ih_slot(s, TABLE_CQC, number));

    return cq && cq->number == number ? cq : NULL;
}

void ih_cq_notify(IHState *s, IHCQ *cq)
{
    uint8_t eqe[ENTRY_SIZE] = { 0 };

    ih_set(eqe, EQE_TYPE, EVENT_COMPLETION);
    ih_set(eqe, EQE_NUMBER, cq->number);
    ih_eq_push(s, ih_get(cq->context, CQC_COMPLETION_EQ), eqe);
}

/* Fire if one of the newest @count CQEs is of the awaited kind */
static void fire_if_due(IHState *s, IHCQ *cq, uint32_t count)
{
    if ((cq->arming == CQ_ARMED && count) ||
        (cq->arming == CQ_ARMED_SOLICITED && cq->since_solicited < count)) {
        cq->arming = CQ_UNARMED;
        cq->fired = true;
        cq->fired_sequence = cq->armed_sequence;
        ih_cq_notify(s, cq);
    }
}

void ih_cq_fail(IHState *s, IHCQ *cq, unsigned status)
{
    uint8_t eqe[ENTRY_SIZE] = { 0 };

    ih_set(cq->context, CQC_STATUS, status);
    ih_set(eqe, EQE_TYPE, EVENT_CQ_ERROR);
    ih_set(eqe, EQE_NUMBER, cq->number);
    ih_set(eqe, EQE_STATUS,
           status == RING_OVERFLOW ? EQE_CQ_OVERRUN : EQE_CQ_ACCESS);
    if (ih_memfree(s) && !ih_unkind(s, UNKIND_CQ_ERROR_EQ)) {
        ih_event_post(s, eqe);
    } else {
        ih_eq_push(s, ih_get(cq->context, CQC_ERROR_EQ), eqe);
    }
}

static bool consumer_is_sane(IHState *s, IHCQ *cq, uint32_t consumer)
{
    if ((int32_t)(cq->ring.producer - consumer) < 0) {
        ih_violation(s, RULE_QUEUES, "consumer-index",
                     "%u for CQ 0x%x, whose producer is at %u",
                     consumer, cq->number, cq->ring.producer);
        return false;
    }
    return true;
}

static void move_consumer(IHState *s, IHCQ *cq, uint32_t consumer)
{
    if (consumer_is_sane(s, cq, consumer)) {
        cq->ring.consumer = consumer;
    }
}

static void refresh_consumer(IHState *s, IHCQ *cq)
{
    uint8_t record[RECORD_SIZE];

    if (ih_memfree(s) && ih_record_read(s, &cq->consumer_record, record)) {
        move_consumer(s, cq, ih_get(record, RECORD_COUNTER));
    }
}

static bool is_full(IHState *s, IHCQ *cq)
{
    if (ih_get(cq->context, CQC_IGNORE_OVERRUN) ||
        ih_ring_used(&cq->ring) < cq->ring.size - 1) {
        return false;
    }
    refresh_consumer(s, cq);
    return ih_ring_used(&cq->ring) >= cq->ring.size - 1;
}

bool ih_cq_push(IHState *s, IHCQ *cq, const uint8_t *cqe, bool solicited)
{
    trace_infinihost_completion(cq->number, ih_get(cqe, CQE_QPN),
                                ih_get(cqe, CQE_OPCODE),
                                ih_get(cqe, CQE_IMMEDIATE));
    if (ih_get(cq->context, CQC_STATUS) != RING_OK) {
        return false;
    }
    if (is_full(s, cq)) {
        ih_cq_fail(s, cq, RING_OVERFLOW);
        return false;
    }
    if (s->faults.fail_cqe || !ih_ring_push(s, &cq->ring, RULE_QUEUES, cqe)) {
        s->faults.fail_cqe = false;
        ih_cq_fail(s, cq, RING_WRITE_FAILED);
        return false;
    }
    cq->since_solicited = solicited ? 0 : cq->since_solicited + 1;
    fire_if_due(s, cq, 1);
    return true;
}

static void arm(IHState *s, IHCQ *cq, IHArming arming, uint32_t unconsumed)
{
    cq->arming = MAX(cq->arming, arming);
    fire_if_due(s, cq, unconsumed);
}

void ih_cq_disarm(IHState *s, uint32_t number)
{
    IHCQ *cq = ih_cq_find(s, number);

    if (cq) {
        cq->fired = false;
    }
}

static void tavor_arm(IHState *s, IHCQ *cq, IHArming arming, uint32_t polled)
{
    if (!cq->fired) {
        arm(s, cq, arming,
            polled == TAVOR_OWN_CONSUMER ? ih_ring_used(&cq->ring) :
            (cq->ring.producer - polled - 1) % cq->ring.size);
    }
}

static bool tavor_doorbell(IHState *s, IHCQ *cq, const uint8_t *doorbell)
{
    uint32_t param = ih_get(doorbell, DB_PARAM);

    switch (ih_get(doorbell, DB_TAVOR_COMMAND)) {
    case TAVOR_CQ_ADVANCE:
        move_consumer(s, cq, cq->ring.consumer + param + 1);
        return true;
    case TAVOR_CQ_ARM_NEXT:
        tavor_arm(s, cq, CQ_ARMED, param);
        return true;
    case TAVOR_CQ_ARM_SOLICITED:
        tavor_arm(s, cq, CQ_ARMED_SOLICITED, param);
        return true;
    case TAVOR_CQ_SET_CONSUMER:
        ih_ring_set_consumer(&cq->ring, param);
        return true;
    default:
        return false;
    }
}

/* Arming takes no lock, so the record may already show a later request */
static void check_arm_record(IHState *s, IHCQ *cq)
{
    uint8_t record[RECORD_SIZE];

    if (ih_enforces(s, RULE_QUEUES) &&
        ih_record_read(s, &cq->arm_record, record) &&
        !ih_get(record, RECORD_COMMAND)) {
        ih_violation(s, RULE_QUEUES, "doorbell-record",
                     "CQ 0x%x is armed before its record says so", cq->number);
    }
}

static bool is_new_request(IHState *s, IHCQ *cq, unsigned sequence)
{
    if (ih_unkind(s, UNKIND_ARM_SEQUENCE)) {
        return sequence == (cq->fired_sequence + 1) % ARM_SEQUENCES;
    }
    return !cq->fired || sequence != cq->fired_sequence;
}

static void memfree_arm(IHState *s, IHCQ *cq, IHArming arming,
                        unsigned sequence, uint32_t consumer)
{
    if (is_new_request(s, cq, sequence)) {
        cq->armed_sequence = sequence;
        arm(s, cq, arming, cq->ring.producer - consumer);
    }
}

static IHArming memfree_arming(unsigned command)
{
    return command == MEMFREE_CQ_ARM_NEXT ? CQ_ARMED :
           command == MEMFREE_CQ_ARM_SOLICITED ? CQ_ARMED_SOLICITED :
           CQ_UNARMED;
}

/* The record shows only the last request, which must not narrow the others */
void ih_cq_recover(IHState *s, IHCQ *cq, const uint8_t *record)
{
    IHArming arming = memfree_arming(ih_get(record, RECORD_COMMAND));

    if (arming) {
        memfree_arm(s, cq, MAX(arming, cq->dropped_arming),
                    ih_get(record, RECORD_SEQUENCE),
                    ih_get(record, RECORD_COUNTER));
    }
    cq->dropped_arming = CQ_UNARMED;
}

static bool memfree_doorbell(IHState *s, IHCQ *cq, const uint8_t *doorbell)
{
    IHArming arming = memfree_arming(ih_get(doorbell, DB_CQ_COMMAND));
    unsigned sequence = ih_get(doorbell, DB_CQ_SEQUENCE);
    uint32_t consumer = ih_get(doorbell, DB_PARAM);

    ih_check_reserved(s, RULE_QUEUES, "CQ doorbell", doorbell, DOORBELL_SIZE,
                      IH_FIELDS(DB_CQ_SEQUENCE, DB_CQ_COMMAND, DB_CQ_NUMBER,
                                DB_PARAM));
    if (!arming || !consumer_is_sane(s, cq, consumer)) {
        return false;
    }
    check_arm_record(s, cq);
    if (!ih_doorbell_dropped(s, ih_get(cq->context, CQC_UAR))) {
        memfree_arm(s, cq, arming, sequence, consumer);
    } else if (is_new_request(s, cq, sequence)) {
        cq->dropped_arming = MAX(cq->dropped_arming, arming);
    }
    return true;
}

bool ih_cq_doorbell(IHState *s, uint32_t uar, const uint8_t *doorbell)
{
    IHCQ *cq = ih_cq_find(s, ih_get(doorbell, DB_CQ_NUMBER));

    if (!cq || ih_get(cq->context, CQC_UAR) != uar) {
        return false;
    }
    return ih_memfree(s) ? memfree_doorbell(s, cq, doorbell) :
                           tavor_doorbell(s, cq, doorbell);
}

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
    if (!ih_back_entry(s, &cq.backing, TABLE_CQC, cq.number) ||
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
    refresh_consumer(s, cq);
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
