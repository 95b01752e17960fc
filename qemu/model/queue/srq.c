/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: shared receive queues
 */

#include "qemu/osdep.h"
#include "queue.h"

uint16_t ih_srq_available(IHState *s, IHSRQ *srq)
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
    uint16_t count = srq->failed ? 0 : ih_srq_available(s, srq);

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
    if (!ih_srq_available(s, srq)) {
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
