/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: sharing each port among the QPs that want to send
 */

#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "transport.h"

/* Turns taken before the rest of QEMU is let in */
#define TURNS_PER_RUN 16

typedef struct Looped {
    IHPort *port;
    size_t size;
    uint8_t bytes[];
} Looped;

void ih_wake(IHQP *qp)
{
    if (!qp->ready_on) {
        qp->ready_on = ih_qp_port(qp);
        qp->ready_on->ready_count++;
        QTAILQ_INSERT_TAIL(&qp->ready_on->ready, qp, ready_entry);
    }
}

void ih_unwake(IHQP *qp)
{
    if (qp->ready_on) {
        QTAILQ_REMOVE(&qp->ready_on->ready, qp, ready_entry);
        qp->ready_on->ready_count--;
        qp->ready_on->turns++;
        qp->ready_on = NULL;
    }
}

/* Delivery is put off, so that no QP is re-entered while it sends */
void ih_loop_back(IHPort *port, const uint8_t *packet, size_t size)
{
    Looped *looped = g_malloc(sizeof(*looped) + size);

    looped->port = port;
    looped->size = size;
    memcpy(looped->bytes, packet, size);
    g_queue_push_tail(&port->dev->loopback, looped);
}

static void deliver_looped(IHState *s)
{
    Looped *looped;

    while ((looped = g_queue_pop_head(&s->loopback))) {
        ih_port_receive(looped->port, looped->bytes, looped->size);
        g_free(looped);
    }
}

static void take_turn(IHQP *qp)
{
    bool more;

    ih_unwake(qp);
    if (qp->doomed) {
        ih_event(qp->dev, EVENT_QP_FATAL, qp->number);
        ih_qp_enter_error(qp);
        return;
    }
    more = ih_responder_run(qp);
    more |= ih_requester_run(qp);
    if (more) {
        ih_wake(qp);
    }
}

static bool run_round(IHState *s)
{
    bool busy = false;

    deliver_looped(s);
    for (IHPort *port = s->ports; port < s->ports + s->variant->ports; port++) {
        if (port->ready_count && !port->link.blocked) {
            take_turn(QTAILQ_FIRST(&port->ready));
            busy = true;
        }
        ih_link_answer_probe(port);
    }
    return busy;
}

void ih_schedule(void *opaque)
{
    IHState *s = opaque;

    for (int turn = 0; turn < TURNS_PER_RUN; turn++) {
        if (!ih_working(s) || !run_round(s)) {
            return;
        }
    }
    qemu_bh_schedule(s->scheduler);
}
