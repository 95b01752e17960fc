/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: send queues, from doorbell to completion
 */

#include "qemu/osdep.h"
#include "queue.h"

#define PREFETCH_DEPTH 16

/* A doorbell's or link's description of one WQE */
static IHSendWqe from_link(const uint8_t *link)
{
    return (IHSendWqe) {
        .address = ih_get_address(link, LINK_NDA),
        .opcode = ih_get(link, LINK_OPCODE),
        .nds = ih_get(link, LINK_NDS),
        .fence = ih_get(link, LINK_FENCE),
        .starts_batch = ih_get(link, LINK_DBD),
    };
}

static IHSendWqe from_doorbell(const uint8_t *doorbell, uint32_t address)
{
    return (IHSendWqe) {
        .address = address,
        .opcode = ih_get(doorbell, DB_SEND_OPCODE),
        .nds = ih_get(doorbell, DB_SEND_NDS),
        .fence = ih_get(doorbell, DB_SEND_FENCE),
        .starts_batch = true,
    };
}

static bool follow_link(IHQP *qp, uint32_t address, IHSendWqe *next)
{
    uint8_t link[LINK_SIZE];

    if (!ih_wqe_read(qp->dev, &qp->space, address, link, sizeof(link))) {
        ih_qp_doom(qp);
        return false;
    }
    ih_check_reserved(qp->dev, RULE_QUEUES, "send link", link, sizeof(link),
                      IH_FIELDS(LINK_NDA, LINK_OPCODE, LINK_DBD, LINK_FENCE,
                                LINK_NDS));
    *next = from_link(link);
    return true;
}

/* Silicon also finds a batch through the link of the WQE before it */
static void check_link_into(IHQP *qp, uint32_t from, const IHSendWqe *first)
{
    IHSendWqe linked;

    if (ih_enforces(qp->dev, RULE_QUEUES) && follow_link(qp, from, &linked) &&
        (linked.address != first->address || linked.opcode != first->opcode ||
         linked.nds != first->nds || linked.fence != first->fence ||
         !linked.starts_batch)) {
        ih_violation(qp->dev, RULE_QUEUES, "wqe-link", "QP 0x%x: the link in "
                     "0x%x does not agree with the doorbell for 0x%x",
                     qp->number, from, first->address);
    }
}

static bool append(IHQP *qp, const IHSendWqe *described, unsigned capacity)
{
    IHSendQueue *sq = &qp->sq;
    IHSendWqe *wqe;

    if (!ih_qp_admit_wqe(qp, sq->count, capacity)) {
        ih_qp_doom(qp);
        return false;
    }
    wqe = g_memdup2(described, sizeof(*wqe));
    QTAILQ_INSERT_TAIL(&sq->wqes, wqe, entry);
    sq->next = sq->next ?: wqe;
    sq->count++;
    sq->has_last = true;
    sq->last_address = wqe->address;
    if (sq->count <= PREFETCH_DEPTH && ih_sometimes(qp->dev, UNKIND_PREFETCH)) {
        ih_wqe_prefetch_send(qp, wqe);
    }
    return true;
}

static void tavor_batch(IHQP *qp, const uint8_t *doorbell)
{
    IHSendWqe first = from_doorbell(doorbell, ih_get_address(doorbell, DB_NDA));
    IHSendWqe wqe = first;
    uint32_t before = qp->sq.last_address;
    bool linked = qp->sq.has_last;

    do {
        /* A batch that fills the ring overwrites the link that led to it */
        linked &= wqe.address != before;
        if (!append(qp, &wqe, BIT(ih_limit(qp->dev, LIM_LOG_QP_SIZE))) ||
            !follow_link(qp, wqe.address, &wqe)) {
            return;
        }
    } while (wqe.nds && !wqe.starts_batch);

    if (linked) {
        check_link_into(qp, before, &first);
    }
}

static uint32_t slot_address(const IHQP *qp, uint16_t counter)
{
    uint32_t slot = counter % BIT(ih_qp_get(qp, QPC_LOG_SQ_SIZE));

    return ih_get_address(qp->context, QPC_SQ_BASE) +
           (slot * WQE_UNIT << ih_qp_get(qp, QPC_LOG_SQ_UNITS));
}

static void check_counters(IHQP *qp, uint16_t counter, unsigned count)
{
    uint8_t record[RECORD_SIZE];

    if (counter != qp->sq.counter || !count) {
        ih_violation(qp->dev, RULE_QUEUES, "bad-doorbell",
                     "QP 0x%x is at WQE %u, but rung for %u from %u",
                     qp->number, qp->sq.counter, count, counter);
    }
    if (ih_enforces(qp->dev, RULE_QUEUES) &&
        ih_record_read(qp->dev, &qp->sq.record, record) &&
        (int16_t)(ih_get(record, RECORD_COUNTER) - counter - count) < 0) {
        ih_violation(qp->dev, RULE_QUEUES, "doorbell-record",
                     "the SQ record of QP 0x%x lags its doorbell", qp->number);
    }
}

/* Learn of WQE @counter from its predecessor */
static bool follow_counted(IHQP *qp, IHRule rule, uint16_t counter,
                           IHSendWqe *wqe)
{
    if (!follow_link(qp, slot_address(qp, counter - 1), wqe)) {
        return false;
    }
    if (wqe->address != slot_address(qp, counter) || !wqe->nds) {
        ih_violation(qp->dev, rule, "wqe-link",
                     "QP 0x%x: nothing links to WQE %u", qp->number, counter);
        ih_qp_doom(qp);
        return false;
    }
    return true;
}

static bool append_counted(IHQP *qp, const IHSendWqe *wqe)
{
    return append(qp, wqe, BIT(ih_qp_get(qp, QPC_LOG_SQ_SIZE)));
}

static void memfree_batch(IHQP *qp, const uint8_t *doorbell)
{
    uint16_t counter = ih_get(doorbell, DB_SEND_COUNTER);
    unsigned count = ih_get(doorbell, DB_SEND_COUNT);
    IHSendWqe wqe = from_doorbell(doorbell, slot_address(qp, counter));

    if (qp->sq.recovered && (int16_t)(counter + count - qp->sq.counter) <= 0) {
        return;
    }
    qp->sq.recovered = false;
    check_counters(qp, counter, count);
    check_link_into(qp, slot_address(qp, counter - 1), &wqe);
    qp->sq.counter = counter + count;
    while (count && append_counted(qp, &wqe) && --count &&
           follow_counted(qp, RULE_ALWAYS, ++counter, &wqe)) {
        continue;
    }
}

static void serve(IHQP *qp)
{
    if (qp->state == QP_ERR || qp->state == QP_SQE) {
        ih_sq_flush(qp, SYNDROME_FLUSHED);
    } else {
        ih_wake(qp);
    }
}

/* With the doorbell lost, even a batch's first WQE is known only by its link */
void ih_sq_recover(IHQP *qp, const uint8_t *record)
{
    uint16_t counter = qp->sq.counter, posted = ih_get(record, RECORD_COUNTER);
    IHSendWqe wqe;

    if ((int16_t)(posted - counter) <= 0) {
        return;
    }
    qp->sq.recovered = true;
    qp->sq.counter = posted;
    while (counter != posted &&
           follow_counted(qp, RULE_QUEUES, counter++, &wqe) &&
           append_counted(qp, &wqe)) {
        continue;
    }
    serve(qp);
}

bool ih_sq_doorbell(IHState *s, uint32_t uar, const uint8_t *doorbell)
{
    IHQP *qp = ih_qp_find(s, ih_get(doorbell, DB_QUEUE));

    if (!qp || ih_qp_get(qp, QPC_UAR) != uar) {
        return false;
    }
    ih_check_reserved(s, RULE_QUEUES, "send doorbell", doorbell, DOORBELL_SIZE,
                      IH_FIELDS(DB_SEND_FENCE, DB_SEND_OPCODE, DB_QUEUE,
                                DB_SEND_NDS, DB_SEND_COUNT,
                                ih_memfree(s) ? DB_SEND_COUNTER : DB_NDA));
    if (ih_doorbell_dropped(s, uar)) {
        return true;
    }
    if (ih_memfree(s)) {
        memfree_batch(qp, doorbell);
    } else {
        tavor_batch(qp, doorbell);
    }
    serve(qp);
    return true;
}

static void retire(IHQP *qp, IHSendWqe *wqe)
{
    IHSendQueue *sq = &qp->sq;

    if (sq->next == wqe) {
        sq->next = QTAILQ_NEXT(wqe, entry);
    }
    QTAILQ_REMOVE(&sq->wqes, wqe, entry);
    sq->count--;
    qp->dev->chip.waiting_wqes--;
    g_free(wqe->bytes);
    g_free(wqe->cause);
    g_free(wqe);
}

void ih_sq_complete(IHQP *qp, IHSendWqe *wqe)
{
    uint8_t cqe[ENTRY_SIZE] = { 0 };

    if (ih_get(wqe->bytes, WQE_SIGNALLED) || ih_qp_get(qp, QPC_SIGNAL_SENDS)) {
        ih_set(cqe, CQE_LENGTH, ih_wqe_wants_data(wqe) ? wqe->data.length : 0);
        if (wqe->operation > IB_READ &&
            ih_unkind(qp->dev, UNKIND_ATOMIC_LENGTH)) {
            ih_junk(qp->dev, cqe + ih_offset(CQE_LENGTH), 4);
        }
        ih_set_address(cqe, CQE_WQE, wqe->address);
        ih_set(cqe, CQE_NDS, wqe->nds);
        ih_set(cqe, CQE_OPCODE, wqe->opcode);
        ih_set(cqe, CQE_IS_SEND, 1);
        ih_qp_complete(qp, qp->send_cq, cqe, false);
        if (ih_get(wqe->bytes, WQE_EVENT) && ih_qp_get(qp, QPC_WQE_EVENTS)) {
            ih_cq_notify(qp->dev, qp->send_cq);
        }
    }
    retire(qp, wqe);
    ih_qp_check_drained(qp);
}

/* A Tavor-mode error CQE stands for the rest of a batch, or for many */
static unsigned pop_covered(IHQP *qp)
{
    unsigned doorbells = 0;
    IHSendWqe *wqe;

    while ((wqe = QTAILQ_FIRST(&qp->sq.wqes)) &&
           (!wqe->starts_batch || qp->dev->compact_flush)) {
        doorbells += wqe->starts_batch;
        retire(qp, wqe);
    }
    return doorbells;
}

void ih_sq_flush(IHQP *qp, IHSyndrome first)
{
    IHSyndrome syndrome = first;
    IHSendWqe *wqe;

    ih_qp_explain_flush(qp, "send",
                        qp->sq.count - (first != SYNDROME_FLUSHED));
    while ((wqe = QTAILQ_FIRST(&qp->sq.wqes))) {
        uint32_t reported = wqe->address + wqe->nds;

        retire(qp, wqe);
        ih_qp_complete_error(qp, true, reported, syndrome,
                             ih_memfree(qp->dev) ? 0 : pop_covered(qp));
        syndrome = SYNDROME_FLUSHED;
    }
}

void ih_sq_discard(IHQP *qp)
{
    while (qp->sq.count) {
        retire(qp, QTAILQ_FIRST(&qp->sq.wqes));
    }
}
