/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: placing sends and RDMA writes, for RC and UC alike
 */

#include "qemu/osdep.h"
#include "transport.h"

static bool follows_on(const IHQP *qp, const IHPacket *p)
{
    if (qp->responder.operation != (p->first ? 0 : p->operation)) {
        return ih_because(qp->dev, "%s", p->first ?
                          "a message begins before the last has ended" :
                          "the message has lost an earlier packet");
    }
    if (p->last ? p->length > ih_qp_mtu(qp) : p->length != ih_qp_mtu(qp)) {
        return ih_because(qp->dev, "a packet has %u bytes, so the peer's MTU "
                          "is not this QP's %u", p->length, ih_qp_mtu(qp));
    }
    return true;
}

static IHOutcome place_send(IHQP *qp, const IHPacket *p)
{
    if (!ih_rq_take(qp)) {
        return OUTCOME_NOT_READY;
    }
    switch (ih_rq_scatter(qp, qp->responder.received, p->payload, p->length)) {
    case SYNDROME_NONE:
        return OUTCOME_DONE;
    case SYNDROME_LOCAL_LENGTH:
        return OUTCOME_TOO_LONG;
    default:
        return OUTCOME_BAD_BUFFER;
    }
}

static IHOutcome begin_write(IHQP *qp, const IHPacket *p)
{
    IHAccess *target = &qp->responder.target;

    *target = (IHAccess) {
        .key = p->rkey,
        .pd = qp->space.pd,
        .right = RIGHT_REMOTE_WRITE,
        .address = p->address,
        .size = p->total_length,
    };
    if (!ih_qp_get(qp, QPC_ACCEPT_WRITE)) {
        ih_because(qp->dev, "its qp_access_flags lack IBV_ACCESS_REMOTE_WRITE");
        return OUTCOME_INVALID;
    }
    return !target->size || ih_memory_permits(qp->dev, target) ?
           OUTCOME_DONE : OUTCOME_DENIED;
}

static IHOutcome place_write(IHQP *qp, const IHPacket *p)
{
    IHOutcome outcome = p->first ? begin_write(qp, p) : OUTCOME_DONE;
    IHAccess part = qp->responder.target;
    uint64_t left = part.size - qp->responder.received;

    if (outcome) {
        return outcome;
    }
    if (p->last ? p->length != left : p->length >= left) {
        ih_because(qp->dev, "the write's packets do not add up to its length");
        return OUTCOME_INVALID;
    }
    if (p->has_immediate && !ih_rq_take(qp)) {
        return OUTCOME_NOT_READY;
    }
    part.address += qp->responder.received;
    part.size = p->length;
    return !part.size || ih_payload_write(qp->dev, &part, p->payload) ?
           OUTCOME_DONE : OUTCOME_DENIED;
}

/* Unless it is done, the packet has not moved the message on */
IHOutcome ih_inbound_place(IHQP *qp, const IHPacket *p)
{
    IHResponder *r = &qp->responder;
    uint8_t cqe[ENTRY_SIZE] = { 0 };
    IHOutcome outcome;

    if (!follows_on(qp, p)) {
        return OUTCOME_INVALID;
    }
    if (p->first) {
        r->received = 0;
    }
    outcome = p->operation == IB_SEND ? place_send(qp, p) : place_write(qp, p);
    if (outcome) {
        return outcome;
    }
    r->received += p->length;
    r->operation = p->last ? 0 : p->operation;
    if (p->last && (p->operation == IB_SEND || p->has_immediate)) {
        ih_set(cqe, CQE_LENGTH, r->received);
        ih_rq_complete(qp, p, cqe);
    }
    return OUTCOME_DONE;
}

void ih_inbound_fail(IHQP *qp, IHOutcome outcome)
{
    switch (outcome) {
    case OUTCOME_TOO_LONG:
        ih_rq_fail(qp, SYNDROME_LOCAL_LENGTH);
        break;
    case OUTCOME_BAD_BUFFER:
        ih_rq_fail(qp, SYNDROME_LOCAL_PROTECTION);
        break;
    case OUTCOME_DENIED:
        ih_qp_explain_failure(qp, SYNDROME_NONE);
        ih_event(qp->dev, EVENT_ACCESS_VIOLATION, qp->number);
        break;
    default:
        ih_qp_explain_failure(qp, SYNDROME_NONE);
        ih_event(qp->dev, EVENT_INVALID_REQUEST, qp->number);
    }
    ih_qp_enter_error(qp);
}

/* UC abandons a message that has a gap or a fault, and awaits the next */
void ih_uc_request(IHQP *qp, const IHPacket *p)
{
    IHResponder *r = &qp->responder;
    bool in_sequence = p->psn == r->psn;
    IHOutcome outcome;

    if (p->first || !in_sequence) {
        r->operation = 0;
    }
    r->psn = ih_psn_add(p->psn, 1);
    outcome = ih_inbound_place(qp, p);
    if (outcome >= OUTCOME_TOO_LONG) {
        ih_inbound_fail(qp, outcome);
    } else if (outcome) {
        /* The rest of an abandoned message is only a consequence */
        ih_explain_drop(qp->dev, p->first || !in_sequence ? IH_CAUSE :
                        IH_ROUTINE, p, "%s", qp->dev->cause);
        r->operation = 0;
    }
}
