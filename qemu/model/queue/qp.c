/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: a QP's life and failures
 */

#include "qemu/osdep.h"
#include "queue.h"
#include "../trace.h"

#define FLUSH_INTERVAL (20 * SCALE_MS)
/* Receives flushed before the rest of QEMU is let in */
#define FLUSHES_PER_RUN 4096

IHQP *ih_qp_new(IHState *s, uint32_t number)
{
    IHQP *qp = g_new0(IHQP, 1);

    qp->dev = s;
    qp->number = number;
    QTAILQ_INIT(&qp->sq.wqes);
    qp->requester.timer = timer_new_ns(QEMU_CLOCK_VIRTUAL,
                                       s->callbacks->rc_timeout, qp);
    return qp;
}

void ih_qp_free(gpointer data)
{
    IHQP *qp = data;

    ih_unwake(qp);
    if (QTAILQ_IN_USE(qp, flushing_entry)) {
        QTAILQ_REMOVE(&qp->dev->flushing, qp, flushing_entry);
    }
    if (qp->send_cq) {
        qp->send_cq->users--;
        qp->receive_cq->users--;
    }
    if (qp->srq) {
        qp->srq->users--;
    }
    ih_unback(qp->dev, &qp->backing);
    ih_sq_discard(qp);
    timer_free(qp->requester.timer);
    qp->dev->chip.waiting_wqes -= qp->rq.announced.length;
    g_queue_clear(&qp->rq.announced);
    g_queue_clear_full(&qp->responder.responses, g_free);
    g_queue_clear_full(&qp->responder.atomics, g_free);
    g_free(qp->rq.current);
    g_free(qp->last_failure);
    g_free(qp);
}

/* Mem-free receives are posted without a doorbell, so they must be sought */
void ih_qp_flush_timer(void *opaque)
{
    IHState *s = opaque;
    IHQP *last = QTAILQ_LAST(&s->flushing), *qp = NULL;
    unsigned flushed = 0;

    while (ih_working(s) && qp != last && flushed < FLUSHES_PER_RUN) {
        qp = QTAILQ_FIRST(&s->flushing);
        QTAILQ_REMOVE(&s->flushing, qp, flushing_entry);
        QTAILQ_INSERT_TAIL(&s->flushing, qp, flushing_entry);
        flushed += ih_rq_flush(qp);
    }
    if (!QTAILQ_EMPTY(&s->flushing)) {
        timer_mod(s->flush_timer, ih_now() + FLUSH_INTERVAL);
    }
}

static void enter_error(IHQP *qp, IHSyndrome first_send)
{
    IHState *s = qp->dev;

    if (qp->state == QP_ERR) {
        return;
    }
    trace_infinihost_qp_error(qp->number, first_send);
    qp->state = QP_ERR;
    qp->doomed = false;
    qp->requester.deadline = 0;
    qp->responder.ack_due = false;
    g_queue_clear_full(&qp->responder.responses, g_free);
    ih_sq_flush(qp, first_send);
    ih_rq_flush(qp);
    if (qp->srq) {
        ih_event(s, EVENT_LAST_WQE, qp->number);
    } else if (ih_memfree(s) && !ih_unkind(s, UNKIND_FLUSH_ONCE)) {
        QTAILQ_INSERT_TAIL(&s->flushing, qp, flushing_entry);
        timer_mod_anticipate(s->flush_timer, ih_now() + FLUSH_INTERVAL);
    }
}

void ih_qp_enter_error(IHQP *qp)
{
    enter_error(qp, SYNDROME_FLUSHED);
}

/* Fail the oldest send WQE, for the cause that has just been noted */
void ih_qp_fail_send(IHQP *qp, IHSyndrome syndrome)
{
    ih_qp_explain_failure(qp, syndrome);
    if (qp->transport == TRANSPORT_RC) {
        enter_error(qp, syndrome);
    } else {
        qp->state = QP_SQE;
        ih_sq_flush(qp, syndrome);
    }
}

void ih_qp_migrate(IHQP *qp)
{
    /* The old port may be one that never drains */
    ih_unwake(qp);
    memcpy(qp->context + QPC_PRIMARY, qp->context + QPC_ALTERNATE, PATH_SIZE);
    ih_set(qp->context, QPC_MIGRATION, MIGRATION_MIGRATED);
    qp->requester.retries = 0;
    qp->dev->stats.migrations++;
    ih_event(qp->dev, EVENT_MIGRATED, qp->number);
    ih_wake(qp);
}
