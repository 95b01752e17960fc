/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: completion queues
 */

#include "qemu/osdep.h"
#include "queue.h"
#include "../trace.h"

#define TAVOR_OWN_CONSUMER UINT32_MAX
#define ARM_SEQUENCES 4
#define STOCK_EQS 3

void ih_cq_notify(IHState *s, IHCQ *cq)
{
    unsigned eqn = ih_get(cq->context, CQC_COMPLETION_EQ);
    uint8_t eqe[ENTRY_SIZE] = { 0 };

    /* Stock reads the count of reserved EQs as a logarithm */
    if (ih_lacks(s, ABILITY_EXTRA_CQ_EVENTS) &&
        eqn >= BIT(ih_limit(s, LIM_RESERVED_EQS)) + STOCK_EQS) {
        return;
    }
    ih_set(eqe, EQE_TYPE, EVENT_COMPLETION);
    ih_set(eqe, EQE_NUMBER, cq->number);
    ih_eq_push(s, eqn, eqe);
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

void ih_cq_refresh_consumer(IHState *s, IHCQ *cq)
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
    ih_cq_refresh_consumer(s, cq);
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
