/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the RC requester's acknowledgements, timers and retries
 */

#include "qemu/osdep.h"
#include "transport.h"
#include "../trace.h"

/*
 * Both of the protocol's timers are minimums.  The model stretches them where
 * that saves host CPU, or where a slow host would otherwise use up retries.
 */
#define TIMEOUT_UNIT 4096
#define MIN_DELAY SCALE_MS
#define MAX_BACKOFF 5
#define PROBE_INTERVAL (2 * SCALE_MS)
#define MIN_ROCE_TIMEOUT (30 * SCALE_MS)
#define RNR_UNIT (10 * SCALE_US)
#define RNR_FOR_EVER 7

static int64_t back_off(int64_t delay, unsigned failures)
{
    return delay << MIN(failures, MAX_BACKOFF);
}

static void set_deadline(IHRequester *r, int64_t delay)
{
    r->deadline = ih_now() + delay;
    /* A timer that fires early is cheaper than one moved for every packet */
    timer_mod_anticipate(r->timer, r->deadline);
}

static void restart_timeout(IHQP *qp)
{
    IHRequester *r = &qp->requester;
    unsigned timeout = ih_qp_get(qp, QPC_ACK_TIMEOUT);
    int64_t least = ih_link_is_roce(ih_qp_port(qp)) ?
                    back_off(MIN_ROCE_TIMEOUT, r->retries) : MIN_DELAY;

    r->deadline = 0;
    r->probing = false;
    if (timeout && r->unacked_psn != r->next_psn) {
        set_deadline(r, MAX((int64_t)TIMEOUT_UNIT << timeout, least));
    }
}

/* A request packet has just left */
void ih_rc_await_ack(IHQP *qp)
{
    IHRequester *r = &qp->requester;

    if (ih_psn_span(r->unacked_psn, r->next_psn) >
        ih_psn_span(r->unacked_psn, r->unsent_psn)) {
        r->unsent_psn = r->next_psn;
    }
    restart_timeout(qp);
}

static void go_back(IHQP *qp)
{
    IHRequester *r = &qp->requester;

    trace_infinihost_go_back(qp->number, r->next_psn, r->unacked_psn);
    r->next_psn = r->unacked_psn;
    r->rewound = true;
    qp->sq.next = QTAILQ_FIRST(&qp->sq.wqes);
    restart_timeout(qp);
    ih_wake(qp);
}

/* @deed is what the peer has done about the oldest request */
static void blame_peer(IHQP *qp, IHSyndrome syndrome, const char *deed)
{
    ih_because(qp->dev, "QP 0x%" PRIx64 " at LID %" PRIu64 " %s the %s",
               ih_qp_get(qp, QPC_REMOTE_QPN), ih_qp_get(qp, QPC_DLID), deed,
               ih_operation_name(QTAILQ_FIRST(&qp->sq.wqes)->operation));
    ih_qp_fail_send(qp, syndrome);
}

static void retry(IHQP *qp)
{
    qp->dev->stats.retries++;
    if (qp->requester.retries++ >= ih_qp_get(qp, QPC_RETRY_COUNT)) {
        if (ih_qp_get(qp, QPC_MIGRATION) != MIGRATION_ARMED ||
            !ih_qp_get(qp, IH_AT(QPC_ALTERNATE, PATH_PORT))) {
            blame_peer(qp, SYNDROME_RETRIES, "has not acknowledged");
            return;
        }
        ih_qp_migrate(qp);
    }
    go_back(qp);
}

/* Every packet behind a lost one shows the same gap; act on the first */
static void retry_once(IHQP *qp)
{
    if (!qp->requester.rewound) {
        retry(qp);
    }
}

/* Silence counts only once the peer is known to have had its chance */
static void time_out(IHQP *qp)
{
    IHRequester *r = &qp->requester;
    IHPort *port = ih_qp_port(qp);

    if (!r->probing) {
        r->probing = true;
        r->probe = ih_link_probe(port);
    }
    if (ih_link_probe_returned(port, r->probe)) {
        retry(qp);
    } else {
        set_deadline(r, PROBE_INTERVAL);
    }
}

void ih_rc_timer(void *opaque)
{
    IHQP *qp = opaque;
    IHRequester *r = &qp->requester;

    if (!r->deadline || !ih_working(qp->dev)) {
        return;
    }
    if (ih_now() < r->deadline) {
        timer_mod(r->timer, r->deadline);
    } else if (r->rnr_wait) {
        r->rnr_wait = false;
        r->deadline = 0;
        ih_wake(qp);
    } else {
        time_out(qp);
    }
    qp->dev->callbacks->schedule(qp->dev);
}

static void resume(gpointer slot, gpointer qp, gpointer unused)
{
    IHRequester *r = &((IHQP *)qp)->requester;

    if (r->deadline) {
        timer_mod_anticipate(r->timer, r->deadline);
    }
}

/* A timer that expired while the card could not work did nothing */
void ih_rc_resume(IHState *s)
{
    g_hash_table_foreach(s->qps, resume, NULL);
}

/* Codes run 1, 2, 3, 4, 6, 8, 12, 16 ... units, and 0 stands for 32 */
static int64_t rnr_delay(unsigned code)
{
    code = code ?: 32;
    return code == 1 ? RNR_UNIT :
           (int64_t)(2 + code % 2) * RNR_UNIT << (code / 2 - 1);
}

static void wait_for_receiver(IHQP *qp, unsigned code)
{
    IHRequester *r = &qp->requester;
    unsigned limit = ih_qp_get(qp, QPC_RNR_RETRY);

    if (limit != RNR_FOR_EVER && r->rnr_retries >= limit) {
        blame_peer(qp, SYNDROME_RNR_RETRIES, "has posted no receive for");
        return;
    }
    go_back(qp);
    r->retries = 0;
    r->rnr_wait = true;
    set_deadline(r, MAX(rnr_delay(code), back_off(MIN_DELAY, r->rnr_retries)));
    r->rnr_retries++;
}

/* The next @count packets of the oldest WQE are done with */
static void progress(IHQP *qp, uint32_t count)
{
    IHSendWqe *wqe = QTAILQ_FIRST(&qp->sq.wqes);
    IHRequester *r = &qp->requester;

    if (ih_psn_span(r->unacked_psn, r->next_psn) < count) {
        r->next_psn = ih_psn_add(r->unacked_psn, count);
    }
    r->unacked_psn = ih_psn_add(r->unacked_psn, count);
    r->retries = r->rnr_retries = 0;
    r->rewound = r->rnr_wait = false;
    restart_timeout(qp);
    if (ih_psn_span(wqe->first_psn, r->unacked_psn) == wqe->packets) {
        r->reads -= ih_wqe_wants_data(wqe);
        ih_sq_complete(qp, wqe);
    }
    ih_wake(qp);
}

/* Acknowledge all before @psn; false if a response to one of them was lost */
static bool acknowledge_up_to(IHQP *qp, uint32_t psn)
{
    IHRequester *r = &qp->requester;

    while (r->unacked_psn != psn) {
        IHSendWqe *wqe = QTAILQ_FIRST(&qp->sq.wqes);
        uint32_t end = ih_psn_add(wqe->first_psn, wqe->packets);

        if (ih_wqe_wants_data(wqe)) {
            retry_once(qp);
            return false;
        }
        progress(qp, MIN(ih_psn_span(r->unacked_psn, psn),
                         ih_psn_span(r->unacked_psn, end)));
    }
    return true;
}

static void take_nak(IHQP *qp, unsigned code)
{
    switch (code) {
    case NAK_SEQUENCE:
        retry_once(qp);
        break;
    case NAK_INVALID_REQUEST:
        blame_peer(qp, SYNDROME_REMOTE_INVALID, "cannot take");
        break;
    case NAK_ACCESS:
        blame_peer(qp, SYNDROME_REMOTE_ACCESS, "denies its memory to");
        break;
    case NAK_OPERATION:
        blame_peer(qp, SYNDROME_REMOTE_OPERATION, "has a faulty receive for");
        break;
    default:
        blame_peer(qp, SYNDROME_BAD_RESPONSE, "gives an unknown NAK for");
    }
}

static IHSyndrome take_data(IHQP *qp, const IHPacket *p)
{
    IHSendWqe *wqe = QTAILQ_FIRST(&qp->sq.wqes);
    uint32_t index = ih_psn_span(wqe->first_psn, p->psn);
    uint64_t offset = (uint64_t)index * ih_qp_mtu(qp);
    size_t size = MIN(ih_qp_mtu(qp), wqe->data.length - offset);
    const uint8_t *data = p->payload;
    uint8_t original[ATOMIC_SIZE];

    if (p->operation == IB_ATOMIC_ACK && wqe->operation > IB_READ) {
        ih_store_operand(qp->dev, original, p->original);
        data = original;
    } else if (p->operation != IB_READ_RESPONSE || wqe->operation != IB_READ ||
               p->length != size || p->last != (index == wqe->packets - 1)) {
        ih_because(qp->dev, "a %s of %u bytes does not fit the %s; the peer's "
                   "MTU may not be %u", ih_operation_name(p->operation),
                   p->length, ih_operation_name(wqe->operation), ih_qp_mtu(qp));
        return SYNDROME_BAD_RESPONSE;
    }
    return ih_data_scatter(qp->dev, &wqe->data, offset, data, size) ?
           SYNDROME_NONE : SYNDROME_LOCAL_PROTECTION;
}

void ih_rc_response(IHQP *qp, const IHPacket *p)
{
    IHRequester *r = &qp->requester;
    IHSyndrome syndrome;

    if (ih_psn_span(r->unacked_psn, p->psn) >=
        ih_psn_span(r->unacked_psn, r->unsent_psn)) {
        ih_explain_drop(qp->dev, IH_ROUTINE, p, "it is about PSN %u, and no "
                        "request with that PSN awaits an answer", p->psn);
        return;
    }
    if (!acknowledge_up_to(qp, p->psn)) {
        ih_explain_drop(qp->dev, IH_ROUTINE, p, "an earlier response is lost");
        return;
    }
    if (p->operation != IB_ACK) {
        syndrome = take_data(qp, p);
        if (syndrome) {
            ih_qp_fail_send(qp, syndrome);
        } else {
            progress(qp, 1);
        }
    } else if (p->ack_kind == AETH_ACK) {
        acknowledge_up_to(qp, ih_psn_add(p->psn, 1));
    } else if (p->ack_kind == AETH_NAK) {
        take_nak(qp, p->ack_code);
    } else if (p->ack_kind == AETH_RNR && !r->rnr_wait) {
        wait_for_receiver(qp, p->ack_code);
    }
}
