/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: receive queues, from posting to completion
 */

#include "qemu/osdep.h"
#include "queue.h"

/* WQEs are 64-byte aligned, which leaves room for the NDS */
#define NDS_MASK 0x3f

static bool announce(IHQP *qp, uint32_t *wqe)
{
    uint32_t address = *wqe & ~NDS_MASK;
    uint8_t link[LINK_SIZE];
    IHState *s = qp->dev;

    if (!ih_wqe_read(s, &qp->space, address, link, sizeof(link))) {
        return false;
    }
    if (address == *wqe || !ih_get(link, LINK_RECEIVE_ONE) ||
        !ih_get(link, LINK_DBD)) {
        ih_violation(s, RULE_ALWAYS, "wqe-link", "QP 0x%x: receive WQE 0x%x "
                     "has no size, or lacks bit 0 or DBD", qp->number, address);
        return false;
    }
    if (!ih_qp_admit_wqe(qp, qp->rq.announced.length,
                         BIT(ih_limit(s, LIM_LOG_QP_SIZE)))) {
        return false;
    }
    g_queue_push_tail(&qp->rq.announced, GUINT_TO_POINTER(*wqe));
    qp->rq.has_last = true;
    qp->rq.last_link = ih_get_address(link, LINK_NDA);
    *wqe = qp->rq.last_link + ih_get(link, LINK_NDS);
    return true;
}

static void prefetch(IHQP *qp)
{
    if (!qp->srq && qp->state != QP_ERR &&
        ih_sometimes(qp->dev, UNKIND_PREFETCH)) {
        ih_rq_take(qp);
    }
}

bool ih_rq_doorbell(IHState *s, uint32_t uar, const uint8_t *doorbell)
{
    IHQP *qp = ih_qp_find(s, ih_get(doorbell, DB_QUEUE));
    unsigned count = ih_get(doorbell, DB_RECEIVE_CREDITS) ?: 256;
    uint32_t wqe = ih_get_address(doorbell, DB_NDA) +
                   ih_get(doorbell, DB_RECEIVE_NDS);

    if (!qp || qp->srq || ih_qp_get(qp, QPC_UAR) != uar) {
        return false;
    }
    /* The erratum: the link was read before its successor was posted */
    if (ih_unkind(s, UNKIND_RECEIVE_LINKS) && qp->rq.has_last) {
        wqe = qp->rq.last_link + ih_get(doorbell, DB_RECEIVE_NDS);
    }
    while (count--) {
        if (!announce(qp, &wqe)) {
            ih_qp_doom(qp);
            break;
        }
    }
    if (qp->state == QP_ERR) {
        ih_rq_flush(qp);
    }
    prefetch(qp);
    return true;
}

static unsigned available(IHQP *qp)
{
    uint8_t record[RECORD_SIZE];
    uint16_t count;

    if (!ih_memfree(qp->dev)) {
        return qp->rq.announced.length;
    }
    if (!ih_record_read(qp->dev, &qp->rq.record, record)) {
        return 0;
    }
    count = ih_get(record, RECORD_COUNTER) - qp->rq.counter;
    if (count > BIT(ih_qp_get(qp, QPC_LOG_RQ_SIZE))) {
        ih_violation(qp->dev, RULE_ALWAYS, "queue-overrun",
                     "the record of QP 0x%x offers %u receives",
                     qp->number, count);
        return 0;
    }
    return count;
}

unsigned ih_rq_waiting(IHQP *qp)
{
    return !!qp->rq.current +
           (qp->srq ? ih_srq_available(qp->dev, qp->srq) : available(qp));
}

/* Take an available WQE off the queue; returns its address and size */
static uint32_t pop(IHQP *qp, unsigned *nds)
{
    uint32_t wqe, slot;

    if (!ih_memfree(qp->dev)) {
        wqe = GPOINTER_TO_UINT(g_queue_pop_head(&qp->rq.announced));
        qp->dev->chip.waiting_wqes--;
        *nds = wqe & NDS_MASK;
        return wqe & ~NDS_MASK;
    }
    slot = qp->rq.counter++ % BIT(ih_qp_get(qp, QPC_LOG_RQ_SIZE));
    *nds = BIT(ih_qp_get(qp, QPC_LOG_RQ_UNITS));
    return ih_get_address(qp->context, QPC_RQ_BASE) + slot * *nds * WQE_UNIT;
}

static bool take_own(IHQP *qp, IHReceiveWqe *wqe)
{
    if (!available(qp)) {
        return false;
    }
    wqe->address = pop(qp, &wqe->nds);
    if (!ih_wqe_fetch_receive(qp->dev, &qp->space, wqe, false)) {
        ih_qp_doom(qp);
        return false;
    }
    return true;
}

/* Make sure that there is a current WQE; an aborted UC message leaves one */
bool ih_rq_take(IHQP *qp)
{
    g_autofree IHReceiveWqe *wqe = NULL;

    if (qp->rq.current) {
        return true;
    }
    wqe = g_new(IHReceiveWqe, 1);
    if (qp->srq ? !ih_srq_take(qp->dev, qp->srq, wqe) : !take_own(qp, wqe)) {
        return ih_because(qp->dev, "no receive is posted%s",
                          qp->srq ? " to its SRQ" : "");
    }
    qp->dev->callbacks->fetched_receive(qp, wqe);
    qp->rq.current = g_steal_pointer(&wqe);
    return true;
}

IHSyndrome ih_rq_scatter(IHQP *qp, uint64_t offset, const uint8_t *buf,
                         size_t size)
{
    const IHDataList *list = &qp->rq.current->data;

    if (offset + size > list->length) {
        ih_because(qp->dev, "the receive holds %" PRIu64 " bytes, and the "
                   "message needs at least %" PRIu64 "%s", list->length,
                   offset + size, qp->transport > TRANSPORT_UC ?
                   ", of which the first 40 are kept for a GRH" : "");
        return SYNDROME_LOCAL_LENGTH;
    }
    return ih_data_scatter(qp->dev, list, offset, buf, size) ?
           SYNDROME_NONE : SYNDROME_LOCAL_PROTECTION;
}

/* @cqe already has the length, and what else is particular to the transport */
void ih_rq_complete(IHQP *qp, const IHPacket *last, uint8_t *cqe)
{
    g_autofree IHReceiveWqe *wqe = g_steal_pointer(&qp->rq.current);

    if (!ih_qp_get(qp, QPC_SIGNAL_RECEIVES) &&
        !ih_get(wqe->bytes, WQE_SIGNALLED)) {
        return;
    }
    ih_set(cqe, CQE_IMMEDIATE, last->immediate);
    ih_set_address(cqe, CQE_WQE, wqe->address);
    ih_set(cqe, CQE_NDS, wqe->nds);
    ih_set(cqe, CQE_OPCODE, ih_packet_opcode(last));
    ih_qp_complete(qp, qp->receive_cq, cqe, last->solicited);
    prefetch(qp);
}

static bool is_last_slot(const IHQP *qp, uint32_t offset)
{
    return offset / WQE_UNIT >> ih_qp_get(qp, QPC_LOG_RQ_UNITS) ==
           BIT(ih_qp_get(qp, QPC_LOG_RQ_SIZE)) - 1;
}

static void complete_error(IHQP *qp, uint32_t address, unsigned nds,
                           IHSyndrome syndrome, unsigned further)
{
    uint32_t base = ih_get_address(qp->context, QPC_RQ_BASE);
    bool erratum = ih_unkind_memfree(qp->dev, UNKIND_LAST_SLOT) && !qp->srq &&
                   is_last_slot(qp, address - base);

    ih_qp_complete_error(qp, false,
                         erratum ? base - 1 : address + (nds & NDS_MASK),
                         syndrome, further);
}

void ih_rq_fail(IHQP *qp, IHSyndrome syndrome)
{
    g_autofree IHReceiveWqe *wqe = g_steal_pointer(&qp->rq.current);

    if (syndrome != SYNDROME_FLUSHED) {
        ih_qp_explain_failure(qp, syndrome);
    }
    complete_error(qp, wqe->address, wqe->nds, syndrome, 0);
}

/* Returns the number of WQEs that were waiting */
unsigned ih_rq_flush(IHQP *qp)
{
    bool compact = !ih_memfree(qp->dev) && qp->dev->compact_flush;
    unsigned count = qp->srq ? 0 : available(qp);

    ih_qp_explain_flush(qp, "receive", count + !!qp->rq.current);
    if (qp->rq.current) {
        ih_rq_fail(qp, SYNDROME_FLUSHED);
    }
    for (unsigned i = 0; i < count; i++) {
        unsigned nds;
        uint32_t address = pop(qp, &nds);

        if (!compact || !i) {
            complete_error(qp, address, nds, SYNDROME_FLUSHED,
                           compact ? count - 1 : 0);
        }
    }
    return count;
}
