/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: QPs as the card holds them, for people to read
 */

#include "qemu/osdep.h"
#include "queue.h"

static void describe_connection(GString *text, const IHQP *qp)
{
    g_string_append_printf(
        text, "  peer: QP 0x%" PRIx64 " at LID %" PRIu64 ", MTU %u\n",
        ih_qp_get(qp, QPC_REMOTE_QPN), ih_qp_get(qp, QPC_DLID), ih_qp_mtu(qp));
    g_string_append_printf(
        text, "  takes: sends%s%s%s\n",
        ih_qp_get(qp, QPC_ACCEPT_WRITE) ? ", writes" : "",
        ih_qp_get(qp, QPC_ACCEPT_READ) ? ", reads" : "",
        ih_qp_get(qp, QPC_ACCEPT_ATOMIC) ? ", atomics" : "");
    g_string_append_printf(text, "  PSNs: sends %u next, and expects %u\n",
                           qp->requester.next_psn, qp->responder.psn);
}

static void describe_retries(GString *text, const IHQP *qp)
{
    const IHRequester *r = &qp->requester;

    g_string_append_printf(
        text, "  unacknowledged: %u packets, timeout %" PRIu64 ", retry %u of %"
        PRIu64 ", RNR retry %u of %" PRIu64 "\n",
        ih_psn_span(r->unacked_psn, r->unsent_psn),
        ih_qp_get(qp, QPC_ACK_TIMEOUT), r->retries,
        ih_qp_get(qp, QPC_RETRY_COUNT), r->rnr_retries,
        ih_qp_get(qp, QPC_RNR_RETRY));
}

static void describe(gpointer slot, gpointer value, gpointer text)
{
    IHQP *qp = value;

    g_string_append_printf(
        text, "QP 0x%x: %s, %s, port %u, P_Key index %" PRIu64 "\n",
        qp->number, ih_transport_name(qp->transport), ih_qp_state_name(qp),
        ih_qp_port(qp)->number, ih_qp_get(qp, QPC_PKEY_INDEX));
    if (qp->transport > TRANSPORT_UC) {
        g_string_append_printf(text, "  Q_Key: 0x%" PRIx64 "\n",
                               ih_qp_get(qp, QPC_QKEY));
    } else if (qp->state != QP_INIT) {
        describe_connection(text, qp);
    }
    if (qp->transport == TRANSPORT_RC && qp->state > QP_RTR) {
        describe_retries(text, qp);
    }
    g_string_append_printf(
        text, "  waiting: %u sends, and %u receives%s\n", qp->sq.count,
        ih_rq_waiting(qp), qp->srq ? " in its SRQ" : "");
    if (qp->last_failure) {
        g_string_append_printf(text, "  last failure: %s\n", qp->last_failure);
    }
}

char *ih_describe_qps(Object *obj, Error **errp)
{
    GString *text = g_string_new(NULL);

    g_hash_table_foreach(INFINIHOST(obj)->qps, describe, text);
    return g_string_free(text, false);
}
