/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: a QP's failures, in the words of verbs
 */

#include "qemu/osdep.h"
#include "queue.h"

const char *ih_qp_state_name(const IHQP *qp)
{
    static const char *const names[] = {
        [QP_RESET] = "RESET", [QP_INIT] = "INIT", [QP_RTR] = "RTR",
        [QP_RTS] = "RTS", [QP_SQE] = "SQE", [QP_SQD] = "SQD", [QP_ERR] = "ERR",
        [QP_DRAINING] = "SQD and draining",
    };

    return names[qp->state];
}

const char *ih_transport_name(unsigned transport)
{
    static const char *const names[TRANSPORT_MLX + 1] = {
        [TRANSPORT_RC] = "RC", [TRANSPORT_UC] = "UC", [TRANSPORT_UD] = "UD",
        [TRANSPORT_MLX] = "management",
    };

    return names[transport] ?: "of no known transport";
}

/* As ibv_wc_status_str() has it */
static const char *status_name(IHSyndrome syndrome)
{
    static const char *const names[] = {
        [SYNDROME_LOCAL_LENGTH] = "local length error",
        [SYNDROME_LOCAL_OPERATION] = "local QP operation error",
        [SYNDROME_LOCAL_PROTECTION] = "local protection error",
        [SYNDROME_BIND] = "memory bind operation error",
        [SYNDROME_BAD_RESPONSE] = "bad response error",
        [SYNDROME_REMOTE_INVALID] = "remote invalid request error",
        [SYNDROME_REMOTE_ACCESS] = "remote access error",
        [SYNDROME_REMOTE_OPERATION] = "remote operation error",
        [SYNDROME_RETRIES] = "transport retry counter exceeded",
        [SYNDROME_RNR_RETRIES] = "RNR retry counter exceeded",
    };

    return names[(uint8_t)syndrome];
}

/* With the cause that has just been noted; @syndrome is 0 if no WQE fails */
void ih_qp_explain_failure(IHQP *qp, IHSyndrome syndrome)
{
    IHState *s = qp->dev;

    g_free(qp->last_failure);
    qp->last_failure = syndrome ?
        g_strdup_printf("%s: %s", status_name(syndrome), s->cause) :
        g_strdup(s->cause);
    ih_explain(s, IH_CAUSE, qp->number, "%s", qp->last_failure);
}

void ih_qp_explain_flush(IHQP *qp, const char *kind, unsigned count)
{
    if (count) {
        ih_explain(qp->dev, IH_ROUTINE, qp->number,
                   "flushes %u %s%s, since it is in %s", count, kind,
                   count > 1 ? "s" : "", ih_qp_state_name(qp));
    }
}
