/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: sharing each port among the QPs that want to send
 */

#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "transport.h"

/* Turns taken before the rest of QEMU is let in */
#define TURNS_PER_RUN 16

/* Packets on their way, from which a sender counts as streaming */
#define STREAM 4

/* If so, an acknowledgement is bound to come, and more can wait until then */
static bool is_streaming(const IHQP *qp)
{
    const IHRequester *r = &qp->requester;

    return qp->transport == TRANSPORT_RC &&
           ih_psn_span(r->unacked_psn, r->next_psn) >= STREAM;
}

static void take_turn(IHQP *qp)
{
    bool more;

    ih_unwake(qp);
    if (qp->doomed) {
        ih_explain(qp->dev, IH_CAUSE, qp->number, "fails, since one of its "
                   "work queues or CQs is broken");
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

/* Subnet management has a lane of its own, without flow control */
static IHQP *next_in_line(IHPort *port)
{
    IHQP *qp0;

    if (!ih_link_blocked(port)) {
        return QTAILQ_FIRST(&port->ready);
    }
    qp0 = ih_special_qp(port, 0);
    return qp0 && qp0->ready_on ? qp0 : NULL;
}

static bool run_round(IHState *s)
{
    bool busy = false;

    ih_deliver_looped(s);
    for (IHPort *port = s->ports; port < s->ports + s->variant->ports; port++) {
        IHQP *qp = next_in_line(port);

        if (qp) {
            port->link.bundle.pressing |= !is_streaming(qp);
            take_turn(qp);
            busy = true;
        }
        ih_link_answer_probe(port);
    }
    return busy;
}

void ih_schedule(void *opaque)
{
    IHState *s = opaque;
    int turns = 0;

    while (turns < TURNS_PER_RUN && ih_working(s) && run_round(s)) {
        turns++;
    }
    if (turns == TURNS_PER_RUN) {
        qemu_bh_schedule(s->scheduler);
    }
    for (int i = 0; i < s->variant->ports; i++) {
        ih_bundle_after_turns(&s->ports[i].link);
    }
}
