/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the RC responder
 */

#include "qemu/osdep.h"
#include "transport.h"

#define MAX_RESPONSES (2 << IH_LOG_DEPTH)

/* What is still to be sent in answer to a read or an atomic */
typedef struct Response {
    IHOperation operation;
    uint32_t psn, msn;
    bool begun, repeated;
    IHAccess source;
    uint64_t original;
} Response;

static unsigned depth(const IHQP *qp)
{
    return BIT(ih_qp_get(qp, QPC_LOG_RESPONDER_DEPTH));
}

static bool precedes(uint32_t a, uint32_t b)
{
    return ih_psn_span(b, a) > PSN_MASK / 2;
}

static void send_ack(IHQP *qp, IHAckKind kind, uint8_t code, uint32_t psn)
{
    IHPacket p = {
        .operation = IB_ACK,
        .first = true,
        .last = true,
        .psn = psn,
        .ack_kind = kind,
        .ack_code = code,
        .msn = qp->responder.msn,
    };

    qp->responder.ack_due = false;
    ih_connection_send(qp, &p);
}

/* An acknowledgement may not overtake a response */
static void acknowledge(IHQP *qp, IHAckKind kind, uint8_t code, uint32_t psn)
{
    IHResponder *r = &qp->responder;

    if (g_queue_is_empty(&r->responses)) {
        send_ack(qp, kind, code, psn);
        return;
    }
    r->ack_due = true;
    r->ack_kind = kind;
    r->ack_code = code;
    r->ack_psn = psn;
}

static void fail(IHQP *qp, IHOutcome outcome, uint32_t psn)
{
    send_ack(qp, AETH_NAK,
             outcome == OUTCOME_DENIED ? NAK_ACCESS :
             outcome == OUTCOME_BAD_BUFFER ? NAK_OPERATION :
             NAK_INVALID_REQUEST, psn);
    ih_inbound_fail(qp, outcome);
}

static void send_response(IHQP *qp, Response *response)
{
    uint8_t payload[IH_MAX_MTU];
    IHAccess part = response->source;
    IHPacket p = {
        .operation = response->operation,
        .first = !response->begun,
        .last = part.size <= ih_qp_mtu(qp),
        .psn = response->psn,
        .ack_kind = AETH_ACK,
        .ack_code = ACK_NO_CREDITS,
        .msn = response->msn,
        .original = response->original,
        .payload = payload,
        .length = MIN(part.size, ih_qp_mtu(qp)),
    };

    part.size = p.length;
    if (part.size && !ih_memory_read(qp->dev, &part, payload)) {
        fail(qp, OUTCOME_DENIED, p.psn);
        return;
    }
    ih_connection_send(qp, &p);
    response->begun = true;
    response->psn = ih_psn_add(p.psn, 1);
    response->source.address += p.length;
    response->source.size -= p.length;
    if (p.last) {
        g_free(g_queue_pop_head(&qp->responder.responses));
    }
}

/* Returns whether there is more to send */
bool ih_responder_run(IHQP *qp)
{
    IHResponder *r = &qp->responder;

    for (int i = 0; !g_queue_is_empty(&r->responses); i++) {
        if (i == IH_BURST) {
            return true;
        }
        send_response(qp, g_queue_peek_head(&r->responses));
    }
    if (r->ack_due) {
        send_ack(qp, r->ack_kind, r->ack_code, r->ack_psn);
    }
    return false;
}

static void queue_response(IHQP *qp, Response *response)
{
    IHResponder *r = &qp->responder;

    /* The response acknowledges all that came before it */
    r->ack_due = false;
    response->msn = r->msn + !response->repeated;
    if (r->responses.length < MAX_RESPONSES) {
        g_queue_push_tail(&r->responses,
                          g_memdup2(response, sizeof(*response)));
        ih_wake(qp);
    }
}

static IHOutcome admit(IHQP *qp, IHField enable, const IHAccess *access)
{
    if (!ih_qp_get(qp, enable)) {
        ih_because(qp->dev, "its qp_access_flags lack IBV_ACCESS_REMOTE_%s, or "
                   "its max_dest_rd_atomic is 0",
                   access->right == RIGHT_ATOMIC ? "ATOMIC" : "READ");
        return OUTCOME_INVALID;
    }
    if (access->size > 2 * GiB) {
        ih_because(qp->dev, "the read is longer than 2 GiB");
        return OUTCOME_INVALID;
    }
    return !access->size || ih_memory_permits(qp->dev, access) ?
           OUTCOME_DONE : OUTCOME_DENIED;
}

static IHOutcome execute_read(IHQP *qp, const IHPacket *p, bool repeated)
{
    Response response = {
        .operation = IB_READ_RESPONSE,
        .psn = p->psn,
        .repeated = repeated,
        .source = { p->rkey, qp->space.pd, RIGHT_REMOTE_READ, p->address,
                    p->total_length },
    };
    IHOutcome outcome = admit(qp, QPC_ACCEPT_READ, &response.source);

    if (!outcome) {
        queue_response(qp, &response);
    }
    return outcome;
}

static void answer_atomic(IHQP *qp, const IHAtomicResult *result, bool repeated)
{
    queue_response(qp, &(Response) {
        .operation = IB_ATOMIC_ACK,
        .psn = result->psn,
        .repeated = repeated,
        .original = result->original,
    });
}

static IHOutcome execute_atomic(IHQP *qp, const IHPacket *p)
{
    IHAccess a = { p->rkey, qp->space.pd, RIGHT_ATOMIC, p->address,
                   ATOMIC_SIZE };
    IHOutcome outcome = admit(qp, QPC_ACCEPT_ATOMIC, &a);
    IHAtomicResult result = { .psn = p->psn };
    GQueue *saved = &qp->responder.atomics;
    uint8_t bytes[ATOMIC_SIZE];
    IHState *s = qp->dev;

    if (p->address % ATOMIC_SIZE) {
        ih_because(s, "the atomic's address 0x%" PRIx64 " is not a multiple "
                   "of 8", p->address);
        return OUTCOME_INVALID;
    }
    if (outcome || !ih_memory_read(s, &a, bytes)) {
        return outcome ?: OUTCOME_DENIED;
    }
    result.original = ih_load_operand(s, bytes);
    if (p->operation == IB_FETCH_ADD || result.original == p->compare) {
        ih_store_operand(s, bytes, p->swap_add +
                         (p->operation == IB_FETCH_ADD ? result.original : 0));
        if (!ih_memory_write(s, &a, bytes)) {
            return OUTCOME_DENIED;
        }
    }
    g_queue_push_head(saved, g_memdup2(&result, sizeof(result)));
    while (saved->length > depth(qp)) {
        g_free(g_queue_pop_tail(saved));
    }
    answer_atomic(qp, &result, false);
    return OUTCOME_DONE;
}

static bool has_free_slot(IHQP *qp)
{
    unsigned taken = 0;

    for (GList *l = qp->responder.responses.head; l; l = l->next) {
        taken += !((Response *)l->data)->repeated;
    }
    return taken < depth(qp) ||
           ih_because(qp->dev, "more reads and atomics have come at once than "
                      "the %u of its max_dest_rd_atomic", depth(qp));
}

static bool can_answer(IHQP *qp, const IHPacket *p)
{
    if (p->operation == IB_SEND_INVALIDATE) {
        return ih_because(qp->dev, "this card takes no send with invalidate");
    }
    if (qp->responder.operation) {
        return ih_because(qp->dev, "a %s comes in the middle of a message",
                          ih_operation_name(p->operation));
    }
    return has_free_slot(qp);
}

static IHOutcome execute(IHQP *qp, const IHPacket *p)
{
    if (p->operation <= IB_WRITE) {
        return ih_inbound_place(qp, p);
    }
    if (!can_answer(qp, p)) {
        return OUTCOME_INVALID;
    }
    return p->operation == IB_READ ? execute_read(qp, p, false) :
                                     execute_atomic(qp, p);
}

/* Earlier requests get their answers first, so that the right one fails */
static void refuse(IHQP *qp, IHOutcome outcome, uint32_t psn)
{
    for (int i = 0; i < IH_BURST && ih_responder_run(qp); i++) {
        continue;
    }
    if (qp->state != QP_ERR) {
        fail(qp, outcome, psn);
    }
}

static void take_expected(IHQP *qp, const IHPacket *p)
{
    IHResponder *r = &qp->responder;
    IHOutcome outcome = execute(qp, p);

    r->nak_sent = outcome != OUTCOME_DONE;
    if (outcome == OUTCOME_NOT_READY) {
        ih_explain_drop(qp->dev, IH_CAUSE, p, "%s", qp->dev->cause);
        acknowledge(qp, AETH_RNR, ih_qp_get(qp, QPC_RNR_TIMER), p->psn);
    } else if (outcome) {
        refuse(qp, outcome, p->psn);
    } else {
        r->psn = ih_psn_add(p->psn, p->operation == IB_READ ?
                            ih_packet_count(qp, p->total_length) : 1);
        r->msn += p->last;
        if (p->ack_request && p->operation <= IB_WRITE) {
            acknowledge(qp, AETH_ACK, ACK_NO_CREDITS, p->psn);
        }
    }
}

/* The requester has gone back to @psn, and will ask for the rest again */
static void drop_responses_from(IHQP *qp, uint32_t psn)
{
    GQueue *responses = &qp->responder.responses;
    Response *last;

    while ((last = g_queue_peek_tail(responses)) && !precedes(last->psn, psn)) {
        g_free(g_queue_pop_tail(responses));
    }
}

static void take_duplicate(IHQP *qp, const IHPacket *p)
{
    IHOutcome outcome;

    if (p->operation <= IB_WRITE) {
        /* Before any message, it can only be a wrong starting PSN */
        ih_explain_drop(qp->dev, qp->responder.msn ? IH_ROUTINE : IH_CAUSE, p,
                        "PSN %u seems a repeat, since the QP expects %u",
                        p->psn, qp->responder.psn);
        if (p->ack_request) {
            acknowledge(qp, AETH_ACK, ACK_NO_CREDITS, p->psn);
        }
        return;
    }
    if (p->operation == IB_SEND_INVALIDATE) {
        /* None has ever been carried out, so there is no answer to repeat */
        return;
    }
    drop_responses_from(qp, p->psn);
    if (p->operation == IB_READ) {
        outcome = execute_read(qp, p, true);
        if (outcome) {
            refuse(qp, outcome, p->psn);
        }
        return;
    }
    for (GList *l = qp->responder.atomics.head; l; l = l->next) {
        if (((IHAtomicResult *)l->data)->psn == p->psn) {
            answer_atomic(qp, l->data, true);
            return;
        }
    }
}

static void take_early(IHQP *qp, const IHPacket *p)
{
    IHResponder *r = &qp->responder;

    ih_explain_drop(qp->dev, r->nak_sent ? IH_ROUTINE : IH_CAUSE, p,
                    "it has PSN %u, and the QP expects %u", p->psn, r->psn);
    if (!r->nak_sent) {
        r->nak_sent = true;
        acknowledge(qp, AETH_NAK, NAK_SEQUENCE, r->psn);
    }
}

void ih_rc_request(IHQP *qp, const IHPacket *p)
{
    IHResponder *r = &qp->responder;

    if (p->psn == r->psn) {
        take_expected(qp, p);
    } else if (precedes(p->psn, r->psn)) {
        take_duplicate(qp, p);
    } else {
        take_early(qp, p);
    }
    if (!ih_link_blocked(ih_qp_port(qp))) {
        ih_responder_run(qp);
    }
}
