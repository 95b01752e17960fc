/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: QP transitions
 */

#include "qemu/osdep.h"
#include "command.h"

#define REPORT_DRAINED BIT(31)
#define MIGRATION_RESERVED 2
#define MIN_LOG_UNITS 2

enum { RESET_NO_OUTPUT = 1 << 0, RESET_DIRECT = 1 << 1 };

#define ALTERNATE(field) IH_AT(QPC_ALTERNATE, field)

/* What each bit of the optional-parameter mask selects */
static const IHField *const optional[] = {
    ROUTE_FIELDS(QPC_ALTERNATE, ALTERNATE(PATH_PORT),
                 ALTERNATE(PATH_PKEY_INDEX), ALTERNATE(PATH_ACK_TIMEOUT)),
    IH_FIELDS(QPC_ACCEPT_READ),
    IH_FIELDS(QPC_ACCEPT_ATOMIC),
    IH_FIELDS(QPC_ACCEPT_WRITE),
    IH_FIELDS(QPC_PKEY_INDEX),
    IH_FIELDS(QPC_QKEY),
    IH_FIELDS(QPC_RNR_TIMER),
    ROUTE_FIELDS(QPC_PRIMARY),
    IH_FIELDS(QPC_LOG_REQUESTER_DEPTH, QPC_SEND_READ, QPC_SEND_ATOMIC),
    IH_FIELDS(QPC_LOG_RESPONDER_DEPTH),
    IH_FIELDS(QPC_MIGRATION),
    IH_FIELDS(QPC_PORT),
    IH_FIELDS(QPC_RETRY_COUNT),
    IH_FIELDS(ALTERNATE(PATH_RNR_RETRY)),
    IH_FIELDS(QPC_ACK_TIMEOUT),
    IH_FIELDS(QPC_RNR_RETRY),
    IH_FIELDS(QPC_TAVOR_SCHEDULE, QPC_MEMFREE_SCHEDULE),
};

typedef struct Transition {
    uint16_t opcode;
    IHQPState from, to;
    const IHField *taken;       /* whatever the mask says */
} Transition;

static const Transition transitions[] = {
    { OP_RST2INIT, QP_RESET, QP_INIT, IH_FIELDS(
        QPC_TRANSPORT, QPC_WQE_EVENTS, QPC_MIGRATION, QPC_UAR, QPC_PD,
        QPC_WQE_BASE_HIGH, QPC_WQE_KEY, QPC_SIGNAL_SENDS, QPC_SIGNAL_RECEIVES,
        QPC_SEND_CQ, QPC_RECEIVE_CQ, QPC_ACCEPT_READ, QPC_ACCEPT_WRITE,
        QPC_ACCEPT_ATOMIC, QPC_PORT, QPC_LOG_RQ_SIZE, QPC_LOG_RQ_UNITS,
        QPC_LOG_SQ_SIZE, QPC_LOG_SQ_UNITS, QPC_SQ_BASE, QPC_RQ_BASE,
        QPC_SQ_RECORD, QPC_RQ_RECORD, QPC_PKEY_INDEX, QPC_QKEY, QPC_HAS_SRQ,
        QPC_SRQ, QPC_INVALID_CREDITS) },
    { OP_INIT2INIT, QP_INIT, QP_INIT },
    { OP_INIT2RTR, QP_INIT, QP_RTR, ROUTE_FIELDS(
        QPC_PRIMARY, QPC_MTU, QPC_LOG_MESSAGE, QPC_REMOTE_QPN, QPC_RECEIVE_PSN,
        QPC_LOG_RESPONDER_DEPTH, QPC_RDB, QPC_INVALID_CREDITS) },
    { OP_RTR2RTS, QP_RTR, QP_RTS, IH_FIELDS(
        QPC_SEND_PSN, QPC_ACK_TIMEOUT, QPC_RNR_RETRY, QPC_RETRY_COUNT,
        QPC_LOG_REQUESTER_DEPTH, QPC_IGNORE_CREDITS, QPC_LOG_FLIGHT_LIMIT,
        QPC_LOG_ACK_INTERVAL, QPC_SEND_READ, QPC_SEND_WRITE, QPC_SEND_ATOMIC) },
    { OP_RTS2RTS, QP_RTS, QP_RTS },
    { OP_SQERR2RTS, QP_SQE, QP_RTS },
    { OP_SQD2SQD, QP_SQD, QP_SQD },
    { OP_SQD2RTS, QP_SQD, QP_RTS },
};

static const Transition *find_transition(unsigned opcode)
{
    const Transition *t = transitions;

    while (t->opcode != opcode) {
        t++;
    }
    return t;
}

static uint32_t qp_number(const IHCommand *cmd)
{
    return cmd->in_modifier & QP_MODIFIER_NUMBER;
}

/* A bit is reserved if no transition and no mask bit ever takes it */
static void check_reserved(IHState *s, IHCommand *cmd)
{
    static const uint8_t zeroes[QPC_SIZE];
    uint8_t *context = cmd->out + QP_BOX_CONTEXT;

    if (!ih_enforces(s, RULE_COMMANDS)) {
        return;
    }
    memcpy(cmd->out, cmd->in, QP_BOX_SIZE);
    for (size_t i = 0; i < ARRAY_SIZE(transitions); i++) {
        ih_copy_fields(context, zeroes, transitions[i].taken);
    }
    for (size_t i = 0; i < ARRAY_SIZE(optional); i++) {
        ih_copy_fields(context, zeroes, optional[i]);
    }
    ih_copy_fields(context, zeroes, IH_FIELDS(QPC_STATE, QPC_NUMBER));
    ih_check_reserved(s, RULE_COMMANDS, cmd->name, cmd->out, QP_BOX_SIZE,
                      IH_FIELDS(QP_BOX_MASK));
}

static void merge(uint8_t *context, const IHCommand *cmd, const Transition *t)
{
    const uint8_t *in = cmd->in + QP_BOX_CONTEXT;

    ih_copy_fields(context, in, t->taken);
    for (size_t bit = 0; bit < ARRAY_SIZE(optional); bit++) {
        if (ih_get(cmd->in, QP_BOX_MASK) & BIT(bit)) {
            ih_copy_fields(context, in, optional[bit]);
        }
    }
}

static IHStatus check_path(IHState *s, IHCommand *cmd, const uint8_t *path,
                           unsigned min_port)
{
    unsigned port = ih_get(path, PATH_PORT);
    unsigned rate = ih_get(path, PATH_STATIC_RATE);

    if (port < min_port || port > s->variant->ports ||
        ih_get(path, PATH_PKEY_INDEX) >= IH_PKEYS ||
        ih_get(path, PATH_GID_INDEX) >= IH_GIDS) {
        return ih_refuse(cmd, STATUS_BAD_PARAM,
                         "port %u, or its P_Key or GID index", port);
    }
    if (!ih_has_rate(s, rate)) {
        ih_violation(s, RULE_COMMANDS, "static-rate", "code %u in %s", rate,
                     cmd->name);
    }
    return STATUS_OK;
}

static IHStatus check_context(IHState *s, IHCommand *cmd,
                              const uint8_t *context, IHQPState state)
{
    unsigned mtu = ih_get(context, QPC_MTU);

    if (state != QP_INIT && (!mtu || mtu > IH_MTU_2048)) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "MTU code %u", mtu);
    }
    if (ih_get(context, QPC_MIGRATION) == MIGRATION_RESERVED) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "path migration state");
    }
    return check_path(s, cmd, context + QPC_PRIMARY, 1) ?:
           check_path(s, cmd, context + QPC_ALTERNATE, 0);
}

static IHStatus check_geometry(IHState *s, IHCommand *cmd, const IHQP *qp)
{
    static const IHField strides[] = { QPC_LOG_SQ_UNITS, QPC_LOG_RQ_UNITS };

    if (qp->transport > TRANSPORT_UC && qp->transport != TRANSPORT_UD &&
        qp->transport != TRANSPORT_MLX) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "transport %d", qp->transport);
    }
    if (!ih_uar_exists(s, ih_qp_get(qp, QPC_UAR))) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "no such UAR");
    }
    for (size_t i = 0; ih_memfree(s) && i < ARRAY_SIZE(strides); i++) {
        unsigned log_units = ih_qp_get(qp, strides[i]);

        if (log_units < MIN_LOG_UNITS || WQE_UNIT << log_units > WQE_MAX_SIZE) {
            return ih_refuse(cmd, STATUS_BAD_PARAM, "stride code %u",
                             log_units);
        }
    }
    return STATUS_OK;
}

static IHStatus attach_queues(IHState *s, IHCommand *cmd, IHQP *qp)
{
    IHCQ *send_cq = ih_cq_find(s, ih_qp_get(qp, QPC_SEND_CQ));
    IHCQ *receive_cq = ih_cq_find(s, ih_qp_get(qp, QPC_RECEIVE_CQ));

    if (!send_cq || !receive_cq) {
        return ih_refuse(cmd, STATUS_BAD_RES_STATE, "a CQ does not exist");
    }
    qp->send_cq = send_cq;
    qp->receive_cq = receive_cq;
    send_cq->users++;
    receive_cq->users++;
    if (ih_qp_get(qp, QPC_HAS_SRQ)) {
        qp->srq = ih_srq_find(s, ih_qp_get(qp, QPC_SRQ));
        if (!qp->srq) {
            return ih_refuse(cmd, STATUS_BAD_RES_STATE, "no such SRQ");
        }
        qp->srq->users++;
        if (ih_unkind(s, UNKIND_SRQ_PD) && !s->variant->express &&
            qp->srq->space.pd != qp->space.pd) {
            return STATUS_BAD_PARAM;
        }
    }
    return STATUS_OK;
}

static IHStatus back_tables(IHState *s, IHQP *qp)
{
    uint32_t uar = ih_qp_get(qp, QPC_UAR);

    qp->sq.record = (IHRecord) { RECORD_SQ, qp->number };
    qp->rq.record = (IHRecord) { RECORD_RQ, qp->number };
    if (!ih_back_context(s, &qp->backing, TABLE_QPC, qp->number) ||
        !ih_back_context(s, &qp->backing, TABLE_EQPC, qp->number)) {
        return STATUS_BAD_RESOURCE;
    }
    if (ih_memfree(s) &&
        (!ih_record_bind(s, &qp->backing, &qp->sq.record, uar,
                         ih_qp_get(qp, QPC_SQ_RECORD)) ||
         !ih_record_bind(s, &qp->backing, &qp->rq.record, uar,
                         ih_qp_get(qp, QPC_RQ_RECORD)))) {
        return STATUS_BAD_RESOURCE;
    }
    return STATUS_OK;
}

IHStatus ih_rst2init(IHState *s, IHCommand *cmd)
{
    IHStatus status;
    IHQP *qp;

    if (ih_qp_find(s, qp_number(cmd))) {
        return STATUS_BAD_QP_STATE;
    }
    status = ih_command_claim(cmd, TABLE_QPC, s->qps, cmd->in_modifier);
    if (status) {
        return status;
    }
    check_reserved(s, cmd);

    qp = ih_qp_new(s, qp_number(cmd));
    merge(qp->context, cmd, find_transition(OP_RST2INIT));
    qp->state = QP_INIT;
    qp->transport = ih_qp_get(qp, QPC_TRANSPORT);
    qp->space.key = ih_qp_get(qp, QPC_WQE_KEY);
    qp->space.pd = ih_qp_get(qp, QPC_PD);
    qp->space.base_high = ih_qp_get(qp, QPC_WQE_BASE_HIGH);
    status = check_context(s, cmd, qp->context, QP_INIT) ?:
             check_geometry(s, cmd, qp) ?: attach_queues(s, cmd, qp) ?:
             back_tables(s, qp);
    if (status) {
        ih_qp_free(qp);
        return status;
    }
    g_hash_table_insert(s->qps, ih_slot(s, TABLE_QPC, qp->number), qp);
    return STATUS_OK;
}

static IHStatus start_responder(IHState *s, IHCommand *cmd, IHQP *qp,
                                const uint8_t *context)
{
    uint64_t rdb = deposit64(ih_config(s, HCA_RDB_BASE), 0, 32,
                             ih_get_address(context, QPC_RDB));
    uint64_t size = RDB_ENTRY_SIZE << ih_get(context, QPC_LOG_RESPONDER_DEPTH);

    if (qp->transport == TRANSPORT_RC) {
        if (ih_table_over(s, rdb, size)) {
            return ih_refuse(cmd, STATUS_BAD_PARAM, "the RDB run at 0x%" PRIx64
                             " is in another table", rdb);
        }
        if (qp->srq && !ih_get(context, QPC_INVALID_CREDITS)) {
            return ih_refuse(cmd, STATUS_BAD_PARAM, "an SRQ needs ric");
        }
        if (!ih_back(s, &qp->backing, "RDB", rdb, size)) {
            return STATUS_BAD_RESOURCE;
        }
        ih_store_state(s, &qp->backing);
    }
    qp->responder.psn = ih_get(context, QPC_RECEIVE_PSN);
    return STATUS_OK;
}

/* Software may ask for a migration by calling the path migrated */
static void commit(IHQP *qp, const uint8_t *context)
{
    bool was_armed = ih_qp_get(qp, QPC_MIGRATION) == MIGRATION_ARMED;

    memcpy(qp->context, context, QPC_SIZE);
    if (was_armed && ih_qp_get(qp, QPC_MIGRATION) == MIGRATION_MIGRATED &&
        ih_qp_get(qp, ALTERNATE(PATH_PORT))) {
        ih_qp_migrate(qp);
    }
}

IHStatus ih_modify_qp(IHState *s, IHCommand *cmd)
{
    const Transition *t = find_transition(cmd->opcode);
    IHQP *qp = ih_qp_find(s, qp_number(cmd));
    uint8_t context[QPC_SIZE];
    IHStatus status;

    if (!qp || qp->state != t->from) {
        return STATUS_BAD_QP_STATE;
    }
    check_reserved(s, cmd);
    ih_read_state_back(s, &qp->backing);
    memcpy(context, qp->context, QPC_SIZE);
    merge(context, cmd, t);
    status = check_context(s, cmd, context, t->to);
    if (!status && t->opcode == OP_INIT2RTR) {
        status = start_responder(s, cmd, qp, context);
    }
    if (status) {
        return status;
    }
    if (t->opcode == OP_RTR2RTS) {
        IHRequester *r = &qp->requester;

        r->unacked_psn = r->next_psn = r->unsent_psn =
            ih_get(context, QPC_SEND_PSN);
    }
    commit(qp, context);
    qp->state = t->to;
    ih_wake(qp);
    return STATUS_OK;
}

/* No driver has sent a mem-free card 2ERR or RTS2SQD without one */
static IHStatus read_unused_mailbox(IHState *s, IHCommand *cmd)
{
    if (!ih_unkind_memfree(s, UNKIND_QP_MAILBOX)) {
        return STATUS_OK;
    }
    if (!cmd->in_param) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "there is no mailbox");
    }
    return ih_command_read(cmd, QP_BOX_SIZE) ? STATUS_OK : STATUS_INTERNAL_ERR;
}

IHStatus ih_rts2sqd(IHState *s, IHCommand *cmd)
{
    IHStatus status = read_unused_mailbox(s, cmd);
    IHQP *qp = ih_qp_find(s, qp_number(cmd));

    if (status) {
        return status;
    }
    if (!qp || qp->state != QP_RTS) {
        return STATUS_BAD_QP_STATE;
    }
    qp->state = QP_DRAINING;
    qp->report_drained = cmd->in_modifier & REPORT_DRAINED;
    ih_qp_check_drained(qp);
    return STATUS_OK;
}

IHStatus ih_2err(IHState *s, IHCommand *cmd)
{
    IHStatus status = read_unused_mailbox(s, cmd);
    IHQP *qp = ih_qp_find(s, qp_number(cmd));

    if (status) {
        return status;
    }
    if (!qp) {
        return STATUS_BAD_QP_STATE;
    }
    ih_qp_enter_error(qp);
    return STATUS_OK;
}

IHStatus ih_query_qp(IHState *s, IHCommand *cmd)
{
    IHQP *qp = ih_qp_find(s, qp_number(cmd));
    uint8_t *out = cmd->out + QP_BOX_CONTEXT;

    if (!qp) {
        ih_set(out, QPC_MIGRATION, MIGRATION_MIGRATED);
        return STATUS_OK;
    }
    memcpy(out, qp->context, QPC_SIZE);
    ih_set(out, QPC_STATE, qp->state);
    ih_set(out, QPC_NUMBER, qp->number);
    ih_set(out, QPC_SEND_PSN, qp->requester.next_psn);
    ih_set(out, QPC_ACKED_PSN, qp->requester.unacked_psn - 1);
    ih_set(out, QPC_RECEIVE_PSN, qp->responder.psn);
    ih_set(out, QPC_MSN, qp->responder.msn);
    ih_set(out, QPC_SQ_COUNTER, qp->sq.counter);
    ih_set(out, QPC_RQ_COUNTER, qp->rq.counter);
    return STATUS_OK;
}

IHStatus ih_2rst(IHState *s, IHCommand *cmd)
{
    IHQP *qp = ih_qp_find(s, qp_number(cmd));

    if (qp && !(cmd->op_modifier & RESET_DIRECT)) {
        ih_qp_enter_error(qp);
    }
    ih_query_qp(s, cmd);
    cmd->out_size = cmd->op_modifier & RESET_NO_OUTPUT ? 0 : QP_BOX_SIZE;
    if (qp) {
        ih_read_state_back(s, &qp->backing);
        g_hash_table_remove(s->qps, ih_slot(s, TABLE_QPC, qp->number));
    }
    return STATUS_OK;
}

IHStatus ih_conf_special_qp(IHState *s, IHCommand *cmd)
{
    uint32_t qpn = cmd->in_modifier;

    if (qpn % 2 || (qpn && qpn < BIT(ih_limit(s, LIM_LOG_RESERVED_QPS)))) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "QP 0x%x is odd or reserved",
                         qpn);
    }
    s->open.special_qpn[cmd->op_modifier] = qpn;
    return STATUS_OK;
}
