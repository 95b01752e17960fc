/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: turning send WQEs into packets
 */

#include "qemu/osdep.h"
#include "transport.h"

/* Packets that RC leaves unacknowledged; also the most that a loss wastes */
#define WINDOW 128
/* Often enough that a full window always holds a request for an ACK */
#define ACK_INTERVAL (WINDOW / 4)

static bool is_oldest(const IHQP *qp, const IHSendWqe *wqe)
{
    return wqe == QTAILQ_FIRST(&qp->sq.wqes);
}

static bool may_start(const IHQP *qp, const IHSendWqe *wqe)
{
    unsigned reads = qp->requester.reads;

    if (wqe->opcode == WQE_OP_NOP && ih_lacks(qp->dev, ABILITY_NOP_WQE_ORDER)) {
        return true;
    }
    if (!wqe->operation || ih_get(wqe->bytes, WQE_STRONG_ORDER)) {
        return is_oldest(qp, wqe);
    }
    return !(wqe->fence && reads) &&
           !(ih_wqe_wants_data(wqe) &&
             reads >= BIT(ih_qp_get(qp, QPC_LOG_REQUESTER_DEPTH)));
}

static bool start(IHQP *qp, IHSendWqe *wqe)
{
    if (qp->state != QP_RTS) {
        return false;
    }
    if (!wqe->decoded && !ih_wqe_fetch_send(qp, wqe)) {
        ih_qp_doom(qp);
        return false;
    }
    if (wqe->syndrome || !may_start(qp, wqe)) {
        return false;
    }
    wqe->started = true;
    wqe->first_psn = qp->requester.next_psn;
    wqe->packets = ih_packet_count(qp, wqe->data.length);
    qp->requester.reads += ih_wqe_wants_data(wqe);
    return true;
}

static IHSyndrome bind_window(IHQP *qp, const uint8_t *wqe)
{
    IHAccess span = {
        .key = ih_get(wqe, WQE_BIND_REGION),
        .pd = qp->space.pd,
        .right = ih_get(wqe, WQE_BIND_RIGHTS) * RIGHT_REMOTE_READ,
        .address = ih_get(wqe, WQE_BIND_START),
        .size = ih_get(wqe, WQE_BIND_LENGTH),
    };

    return ih_window_bind(qp->dev, &span, ih_get(wqe, WQE_BIND_KEY)) ?
           SYNDROME_NONE : SYNDROME_BIND;
}

/* Everything but RC and UC messages is done in one step */
static IHSyndrome execute_whole(IHQP *qp, const IHSendWqe *wqe)
{
    if (wqe->opcode == WQE_OP_NOP) {
        ih_because(qp->dev, "fail-nop-wqes is set");
        return qp->dev->faults.fail_nop_wqes ? SYNDROME_LOCAL_OPERATION :
                                               SYNDROME_NONE;
    }
    if (wqe->opcode == WQE_OP_BIND) {
        return bind_window(qp, wqe->bytes);
    }
    return qp->transport == TRANSPORT_UD ? ih_datagram_send(qp, wqe) :
                                           ih_raw_send(qp, wqe);
}

static void describe_target(IHPacket *p, const IHSendWqe *wqe, uint64_t offset)
{
    if (wqe->operation != IB_SEND) {
        p->address = ih_get(wqe->bytes, WQE_REMOTE_ADDRESS) + offset;
        p->rkey = ih_get(wqe->bytes, WQE_REMOTE_KEY);
        p->total_length = wqe->data.length - offset;
    }
    if (wqe->operation > IB_READ) {
        p->swap_add = ih_get(wqe->bytes, WQE_SWAP_ADD);
        p->compare = ih_get(wqe->bytes, WQE_COMPARE);
    }
}

static bool wants_ack(const IHQP *qp, const IHPacket *p)
{
    uint32_t interval = BIT(ih_qp_get(qp, QPC_LOG_ACK_INTERVAL));

    return qp->transport == TRANSPORT_RC &&
           (p->last || p->psn % MIN(interval, ACK_INTERVAL) == 0);
}

static IHSyndrome send_packet(IHQP *qp, IHSendWqe *wqe)
{
    IHRequester *r = &qp->requester;
    uint32_t index = ih_psn_span(wqe->first_psn, r->next_psn);
    uint64_t offset = (uint64_t)index * ih_qp_mtu(qp);
    bool request = ih_wqe_wants_data(wqe);
    uint8_t payload[IH_MAX_MTU];
    IHPacket p = {
        .operation = wqe->operation,
        .first = request || !index,
        .last = request || index == wqe->packets - 1,
        .psn = r->next_psn,
        .immediate = ih_get(wqe->bytes, WQE_IMMEDIATE),
        .payload = payload,
        .length = request ? 0 : MIN(ih_qp_mtu(qp), wqe->data.length - offset),
    };

    if (!ih_data_gather(qp->dev, &wqe->data, offset, payload, p.length)) {
        return SYNDROME_LOCAL_PROTECTION;
    }
    p.has_immediate = p.last && wqe->has_immediate;
    p.solicited = p.last && ih_get(wqe->bytes, WQE_SOLICITED) &&
                  (wqe->operation == IB_SEND || wqe->has_immediate);
    p.ack_request = wants_ack(qp, &p);
    describe_target(&p, wqe, offset);
    ih_connection_send(qp, &p);

    /* A read takes one PSN for each packet of its response */
    r->next_psn = ih_psn_add(p.psn, request ? wqe->packets - index : 1);
    if (p.last) {
        qp->sq.next = QTAILQ_NEXT(wqe, entry);
    }
    return SYNDROME_NONE;
}

static bool may_transmit(const IHQP *qp)
{
    const IHRequester *r = &qp->requester;

    if (ih_lacks(qp->dev, ABILITY_SENDS_ON_CLOSED_PORT) &&
        !ih_qp_port(qp)->opened) {
        return false;
    }
    return (qp->state == QP_RTS || qp->state == QP_DRAINING) && !qp->doomed &&
           (qp->transport != TRANSPORT_RC ||
            (!r->rnr_wait &&
             ih_psn_span(r->unacked_psn, r->next_psn) < WINDOW));
}

static void advance(IHQP *qp, IHSendWqe *wqe)
{
    bool whole = !wqe->operation || qp->transport > TRANSPORT_UC;

    ih_wqe_judge(qp, wqe,
                 whole ? execute_whole(qp, wqe) : send_packet(qp, wqe));
    if (wqe->syndrome) {
        return;
    }
    if (whole || (qp->transport == TRANSPORT_UC && qp->sq.next != wqe)) {
        ih_sq_complete(qp, wqe);
    } else if (qp->transport == TRANSPORT_RC) {
        ih_rc_await_ack(qp);
    }
}

static bool step(IHQP *qp)
{
    IHSendWqe *wqe = qp->sq.next;

    if (!wqe || !may_transmit(qp)) {
        return false;
    }
    if (!wqe->syndrome && (wqe->started || start(qp, wqe))) {
        advance(qp, wqe);
        return true;
    }
    /* Completions keep their order, so a faulty WQE waits for older ones */
    if (wqe->syndrome && is_oldest(qp, wqe)) {
        ih_because(qp->dev, "%s", wqe->cause);
        ih_qp_fail_send(qp, wqe->syndrome);
    }
    return false;
}

bool ih_requester_run(IHQP *qp)
{
    for (int i = 0; i < IH_BURST; i++) {
        if (!step(qp)) {
            return false;
        }
    }
    return true;
}
