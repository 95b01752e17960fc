/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: admitting a QP's work, and its place in line at its port
 */

#include "qemu/osdep.h"
#include "queue.h"

void ih_wake(IHQP *qp)
{
    if (!qp->ready_on) {
        qp->ready_on = ih_qp_port(qp);
        qp->ticket = ++qp->ready_on->tickets;
        QTAILQ_INSERT_TAIL(&qp->ready_on->ready, qp, ready_entry);
    }
}

static void wake_sender(gpointer slot, gpointer qp, gpointer unused)
{
    if (((IHQP *)qp)->sq.next) {
        ih_wake(qp);
    }
}

void ih_wake_senders(IHState *s)
{
    g_hash_table_foreach(s->qps, wake_sender, NULL);
}

void ih_unwake(IHQP *qp)
{
    if (qp->ready_on) {
        QTAILQ_REMOVE(&qp->ready_on->ready, qp, ready_entry);
        qp->ready_on = NULL;
    }
}

/* Count one more WQE for a queue that has @waiting, if there can be one */
bool ih_qp_admit_wqe(IHQP *qp, unsigned waiting, unsigned capacity)
{
    IHState *s = qp->dev;

    if (waiting >= capacity) {
        ih_violation(s, RULE_ALWAYS, "queue-overrun", "QP 0x%x has over %u "
                     "WQEs in a queue", qp->number, capacity);
        return false;
    }
    if (s->chip.waiting_wqes >= ih_memory_size(s) / WQE_ALIGNMENT) {
        ih_violation(s, RULE_ALWAYS, "queue-overrun",
                     "more WQEs are waiting than the machine has room for");
        return false;
    }
    s->chip.waiting_wqes++;
    return true;
}

/* For faults that no CQE can express, and that are found in mid-operation */
void ih_qp_doom(IHQP *qp)
{
    if (qp->state != QP_ERR) {
        qp->doomed = true;
        ih_wake(qp);
    }
}

void ih_qp_check_drained(IHQP *qp)
{
    IHSendWqe *oldest = QTAILQ_FIRST(&qp->sq.wqes);

    if (qp->state == QP_DRAINING && !(oldest && oldest->started)) {
        qp->state = QP_SQD;
        if (qp->report_drained) {
            ih_event(qp->dev, EVENT_DRAINED, qp->number);
        }
    }
}
