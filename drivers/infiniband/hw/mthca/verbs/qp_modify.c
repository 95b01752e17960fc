// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* QP transitions: check everything, tell the card, then remember. */
#include "verbs/ah.h"
#include "verbs/context.h"
#include "verbs/cq.h"
#include "verbs/device.h"
#include "verbs/qp.h"
#include "verbs/srq.h"

/* The values that silicon is known to work with */
#define LOG_ACK_INTERVAL	10
#define LOG_IN_FLIGHT		9
#define KERNEL_SCHEDULE		1
#define USER_SCHEDULE		2

#define LOG_MAX_MESSAGE		31
#define LOG_MAX_DATAGRAM	11

struct mthca_qp_change {
	const struct ib_qp_attr *attr;
	int mask;
	enum ib_qp_state from;
	enum ib_qp_state to;
	u8 port;
	struct mthca_qp_settings settings;
};

static const u8 mthca_qp_states[] = {
	[IB_QPS_RESET] = MTHCA_QPS_RESET,
	[IB_QPS_INIT] = MTHCA_QPS_INIT,
	[IB_QPS_RTR] = MTHCA_QPS_RTR,
	[IB_QPS_RTS] = MTHCA_QPS_RTS,
	[IB_QPS_SQD] = MTHCA_QPS_SQD,
	[IB_QPS_SQE] = MTHCA_QPS_SQE,
	[IB_QPS_ERR] = MTHCA_QPS_ERR,
};

static bool mthca_arms_migration(const struct mthca_qp_change *c)
{
	return (c->mask & IB_QP_PATH_MIG_STATE) && c->attr->path_mig_state != IB_MIG_MIGRATED;
}

static void mthca_merge_settings(struct mthca_qp_change *c)
{
	struct mthca_qp_settings *settings = &c->settings;
	const struct ib_qp_attr *attr = c->attr;

	if (c->mask & IB_QP_PORT)
		c->port = attr->port_num;
	if (c->mask & IB_QP_ACCESS_FLAGS)
		settings->access = attr->qp_access_flags;
	if (c->mask & IB_QP_QKEY)
		settings->qkey = attr->qkey;
	if (c->mask & IB_QP_RQ_PSN)
		settings->first_recv_psn = attr->rq_psn & MTHCA_NUMBER_MASK;
	if (c->mask & IB_QP_PKEY_INDEX)
		settings->pkey_index = attr->pkey_index;
	if (c->mask & IB_QP_MAX_QP_RD_ATOMIC)
		settings->requester_depth = attr->max_rd_atomic;
	if (c->mask & IB_QP_MAX_DEST_RD_ATOMIC)
		settings->responder_depth = attr->max_dest_rd_atomic;
	if (c->mask & IB_QP_AV)
		settings->rate = rdma_ah_get_static_rate(&attr->ah_attr);
	if (c->mask & IB_QP_ALT_PATH) {
		settings->alt_rate = rdma_ah_get_static_rate(&attr->alt_ah_attr);
		settings->alt_port = attr->alt_port_num;
	}
	settings->may_migrate |= mthca_arms_migration(c);
	settings->drain_event = c->to == IB_QPS_SQD && (c->mask & IB_QP_EN_SQD_ASYNC_NOTIFY) &&
				attr->en_sqd_async_notify;
}

static u32 mthca_optional_bits(int mask)
{
	static const struct {
		int attribute;
		u32 bits;
	} table[] = {
		{ IB_QP_ALT_PATH, MTHCA_OPT_ALT_PATH },
		{ IB_QP_ACCESS_FLAGS, MTHCA_OPT_ACCESS },
		{ IB_QP_PKEY_INDEX, MTHCA_OPT_PKEY_INDEX },
		{ IB_QP_QKEY, MTHCA_OPT_QKEY },
		{ IB_QP_MIN_RNR_TIMER, MTHCA_OPT_RNR_TIMER },
		{ IB_QP_AV, MTHCA_OPT_PATH },
		{ IB_QP_MAX_QP_RD_ATOMIC, MTHCA_OPT_REQUESTER_DEPTH },
		{ IB_QP_MAX_DEST_RD_ATOMIC, MTHCA_OPT_RESPONDER_DEPTH | MTHCA_OPT_ACCESS },
		{ IB_QP_PATH_MIG_STATE, MTHCA_OPT_MIGRATION },
		{ IB_QP_PORT, MTHCA_OPT_PORT },
		{ IB_QP_RETRY_CNT, MTHCA_OPT_RETRY },
		{ IB_QP_TIMEOUT, MTHCA_OPT_TIMEOUT },
		{ IB_QP_RNR_RETRY, MTHCA_OPT_RNR_RETRY | MTHCA_OPT_ALT_RNR_RETRY },
	};
	u32 i, bits = 0;

	for (i = 0; i < ARRAY_SIZE(table); i++)
		if (mask & table[i].attribute)
			bits |= table[i].bits;
	return bits;
}

/* An attribute's value, or 0 if the caller did not give it. */
static u32 mthca_masked(const struct mthca_qp_change *c, int attribute, u32 value)
{
	return c->mask & attribute ? value : 0;
}

static void mthca_qpc_set_common(struct mthca_qp *qp, const struct mthca_qp_change *c,
				 struct mthca_qpc *qpc)
{
	static const u8 migration[] = {
		[IB_MIG_MIGRATED] = MTHCA_MIGRATION_DONE, [IB_MIG_REARM] = MTHCA_MIGRATION_REARM,
		[IB_MIG_ARMED] = MTHCA_MIGRATION_ARMED,
	};
	u32 mig_state = mthca_masked(c, IB_QP_PATH_MIG_STATE, c->attr->path_mig_state);
	struct ib_qp *ibqp = &qp->ibqp;

	/* Stock gives the card this state for an undefined one. */
	if (mig_state >= ARRAY_SIZE(migration))
		mig_state = IB_MIG_ARMED;
	qpc->flags = be32_encode_bits(mthca_qp_states[c->to], MTHCA_QPC_STATE) |
		     be32_encode_bits(qp->service, MTHCA_QPC_SERVICE) |
		     be32_encode_bits(migration[mig_state], MTHCA_QPC_MIGRATION) |
		     cpu_to_be32(MTHCA_QPC_WQE_EVENTS);
	if (qp->service >= MTHCA_SERVICE_UD)
		qpc->sizes = be32_encode_bits(IB_MTU_2048, MTHCA_QPC_MTU) |
			     be32_encode_bits(LOG_MAX_DATAGRAM, MTHCA_QPC_LOG_MESSAGE);
	else if (c->mask & IB_QP_PATH_MTU)
		qpc->sizes = be32_encode_bits(c->attr->path_mtu, MTHCA_QPC_MTU) |
			     be32_encode_bits(LOG_MAX_MESSAGE, MTHCA_QPC_LOG_MESSAGE);

	qpc->uar = cpu_to_be32(mthca_uar_of(ibqp->device, qp->owner)->index);
	qpc->qpn = cpu_to_be32(qp->qpn);
	qpc->dest_qpn = cpu_to_be32(mthca_masked(c, IB_QP_DEST_QPN, c->attr->dest_qp_num) &
				    MTHCA_NUMBER_MASK);
	qpc->pd = cpu_to_be32(to_mthca_pd(ibqp->pd)->pdn);
	qpc->lkey = cpu_to_be32(qp->mem.lkey);
	qpc->send_cqn = cpu_to_be32(to_mthca_cq(ibqp->send_cq)->cqn);
	qpc->recv_cqn = cpu_to_be32(to_mthca_cq(ibqp->recv_cq)->cqn);
	qpc->qkey = cpu_to_be32(mthca_masked(c, IB_QP_QKEY, c->attr->qkey));
}

/* Depths are logarithms, so a depth of 0 is said by forbidding reads and atomics. */
static void mthca_qpc_set_requester(struct mthca_qp *qp, const struct mthca_qp_change *c,
				    struct mthca_qpc *qpc)
{
	u32 retries = mthca_masked(c, IB_QP_RETRY_CNT, c->attr->retry_cnt);
	u32 depth = mthca_masked(c, IB_QP_MAX_QP_RD_ATOMIC, c->attr->max_rd_atomic);

	qpc->requester =
		cpu_to_be32(FIELD_PREP(MTHCA_QPC_LOG_ACK_INTERVAL, LOG_ACK_INTERVAL) |
			    FIELD_PREP(MTHCA_QPC_LOG_IN_FLIGHT, LOG_IN_FLIGHT) |
			    FIELD_PREP(MTHCA_QPC_LOG_DEPTH, order_base_2(depth)) |
			    FIELD_PREP(MTHCA_QPC_RETRY, retries) |
			    FIELD_PREP(MTHCA_QPC_SIGNAL_ALL, qp->signal_all) | MTHCA_QPC_WRITE |
			    (depth ? MTHCA_QPC_READ | MTHCA_QPC_ATOMIC : 0));
	qpc->send_psn = cpu_to_be32(mthca_masked(c, IB_QP_SQ_PSN, c->attr->sq_psn) &
				    MTHCA_NUMBER_MASK);
}

static u32 mthca_access_bits(const struct mthca_qp_settings *settings)
{
	u32 bits = 0;

	if (settings->access & IB_ACCESS_REMOTE_WRITE)
		bits |= MTHCA_QPC_WRITE;
	if (settings->responder_depth && (settings->access & IB_ACCESS_REMOTE_READ))
		bits |= MTHCA_QPC_READ;
	if (settings->responder_depth && (settings->access & IB_ACCESS_REMOTE_ATOMIC))
		bits |= MTHCA_QPC_ATOMIC;
	return bits;
}

static void mthca_qpc_set_responder(struct mthca_qp *qp, const struct mthca_qp_change *c,
				    struct mthca_qpc *qpc)
{
	struct mthca_hca *hca = to_hca(qp->ibqp.device);
	u32 depth = mthca_masked(c, IB_QP_MAX_DEST_RD_ATOMIC, c->attr->max_dest_rd_atomic);
	u32 word = FIELD_PREP(MTHCA_QPC_LOG_DEPTH, order_base_2(depth)) | MTHCA_QPC_SIGNAL_ALL;

	word |= mthca_masked(c, IB_QP_ACCESS_FLAGS | IB_QP_MAX_DEST_RD_ATOMIC,
			     mthca_access_bits(&c->settings));
	if (qp->ibqp.srq) {
		word |= MTHCA_QPC_NO_CREDITS;
		qpc->srq = cpu_to_be32(MTHCA_QPC_HAS_SRQ | to_mthca_srq(qp->ibqp.srq)->srqn);
	}
	qpc->responder = cpu_to_be32(word);
	qpc->recv_psn =
		cpu_to_be32(mthca_masked(c, IB_QP_RQ_PSN, c->attr->rq_psn) & MTHCA_NUMBER_MASK) |
		be32_encode_bits(mthca_masked(c, IB_QP_MIN_RNR_TIMER, c->attr->min_rnr_timer),
				 MTHCA_QPC_RNR_TIMER);
	qpc->rdb = cpu_to_be32(lower_32_bits(mthca_table_addr(hca, MTHCA_TABLE_RDB,
							      mthca_id_index(&hca->qps, qp->qpn))));
}

static void mthca_finish_path(struct mthca_av *path, u32 port, u32 pkey_index, u32 timeout)
{
	path->port_pd = be32_encode_bits(port, MTHCA_AV_PORT) |
			be32_encode_bits(pkey_index, MTHCA_PATH_PKEY_INDEX);
	path->route |= be32_encode_bits(timeout, MTHCA_PATH_TIMEOUT);
}

static int mthca_qpc_set_paths(struct mthca_qp *qp, const struct mthca_qp_change *c,
			       struct mthca_qpc *qpc)
{
	/* A special QP is made for its port, and is never given one. */
	u32 port = qp->service == MTHCA_SERVICE_MLX ? c->port :
						      mthca_masked(c, IB_QP_PORT, c->port);
	struct mthca_dev *dev = to_mthca_dev(qp->ibqp.device);
	const struct ib_qp_attr *attr = c->attr;
	__be32 rnr_retry = be32_encode_bits(mthca_masked(c, IB_QP_RNR_RETRY, attr->rnr_retry),
					    MTHCA_PATH_RNR_RETRY);
	int err;

	if (c->mask & IB_QP_AV) {
		err = mthca_encode_route(dev, &attr->ah_attr, c->port, &qpc->path);
		if (err)
			return err;
	}
	mthca_finish_path(&qpc->path, port, mthca_masked(c, IB_QP_PKEY_INDEX, attr->pkey_index),
			  mthca_masked(c, IB_QP_TIMEOUT, attr->timeout));

	if (c->mask & IB_QP_ALT_PATH) {
		err = mthca_encode_route(dev, &attr->alt_ah_attr, attr->alt_port_num,
					 &qpc->alt_path);
		if (err)
			return err;
		mthca_finish_path(&qpc->alt_path, attr->alt_port_num, attr->alt_pkey_index,
				  attr->alt_timeout);
	}
	qpc->path.lid |= rnr_retry;
	qpc->alt_path.lid |= rnr_retry;
	return 0;
}

static void mthca_memfree_describe_qp(const struct mthca_qp *qp, struct mthca_qpc *qpc,
				      u32 schedule)
{
	const struct mthca_wq_shape *sq = &qp->sq.shape, *rq = &qp->rq.shape;

	qpc->sizes |= be32_encode_bits(order_base_2(rq->slots), MTHCA_QPC_LOG_RQ_SIZE) |
		      be32_encode_bits(mthca_log_units(rq), MTHCA_QPC_LOG_RQ_UNITS) |
		      be32_encode_bits(order_base_2(sq->slots), MTHCA_QPC_LOG_SQ_SIZE) |
		      be32_encode_bits(mthca_log_units(sq), MTHCA_QPC_LOG_SQ_UNITS) |
		      be32_encode_bits(schedule, MTHCA_QPC_SCHEDULE);
	qpc->sq_base = cpu_to_be32(sq->base);
	qpc->sq_record = cpu_to_be32(qp->sq.record.index);
	qpc->rq_base = cpu_to_be32(rq->base);
	qpc->rq_record = cpu_to_be32(qp->rq.record.index);
}

/* 2ERR and RTS2SQD need no context, but every mem-free driver has sent one. */
static int mthca_qp_transition(struct mthca_dev *dev, struct mthca_qp *qp,
			       const struct mthca_qp_change *c)
{
	struct mthca_qpc qpc = { .optional = cpu_to_be32(mthca_optional_bits(c->mask)) };
	u32 schedule = 0;
	int err;

	/* A QP must not start again behind mthca_stop_all_qps(). */
	if (mthca_fw_dead(&dev->hca.fw))
		return -EIO;
	err = mthca_qpc_set_paths(qp, c, &qpc);
	if (err)
		return err;
	mthca_qpc_set_common(qp, c, &qpc);
	mthca_qpc_set_requester(qp, c, &qpc);
	mthca_qpc_set_responder(qp, c, &qpc);
	/* Separate scheduling queues keep bulk RC traffic from delaying datagrams or the kernel. */
	if (c->to == IB_QPS_RTR && qp->service == MTHCA_SERVICE_RC) {
		schedule = qp->owner ? USER_SCHEDULE : KERNEL_SCHEDULE;
		qpc.optional |= cpu_to_be32(MTHCA_OPT_SCHEDULE);
	}
	if (dev->hca.memfree)
		mthca_memfree_describe_qp(qp, &qpc, schedule);
	else
		qpc.tavor_schedule = cpu_to_be32(schedule);
	return mthca_cmd_modify_qp(&dev->hca.fw, qp->qpn, mthca_qp_states[c->from],
				   mthca_qp_states[c->to], &qpc, c->settings.drain_event);
}

/* Notes which of the QP's events can come again, before the card is told of the change. */
static void mthca_qp_expect_events(struct mthca_qp *qp, const struct mthca_qp_change *c)
{
	unsigned long events = mthca_arms_migration(c) ? BIT(IB_EVENT_PATH_MIG) : 0;

	if (c->from == IB_QPS_RESET)
		events = ULONG_MAX;
	else if (c->from == IB_QPS_RTS && c->to == IB_QPS_SQD)
		events |= BIT(IB_EVENT_SQ_DRAINED);
	set_mask_bits(&qp->known_events, events, 0);
	set_mask_bits(&qp->made_up_events, events, 0);
}

static int mthca_qp_move_forward(struct mthca_dev *dev, struct mthca_qp *qp,
				 struct mthca_qp_change *c)
{
	int err;

	/* The MAD layer restarts its QP after each failed send, and would log each refusal. */
	if (qp->service == MTHCA_SERVICE_MLX && c->from == IB_QPS_SQE && mthca_is_flushing(dev))
		return 0;
	mthca_merge_settings(c);
	mthca_qp_expect_events(qp, c);
	err = mthca_qp_transition(dev, qp, c);
	if (err)
		return err;

	qp->settings = c->settings;
	if (c->mask & IB_QP_PORT)
		WRITE_ONCE(qp->port, c->port);
	if (c->mask & IB_QP_SQ_PSN)
		qp->send_psn = c->attr->sq_psn;
	WRITE_ONCE(qp->state, c->to);

	/* Only now would the subnet manager's first packet find a receiver. */
	if (qp->ibqp.qp_type == IB_QPT_SMI && c->to == IB_QPS_RTR)
		return mthca_open_port(dev, qp->port);
	return 0;
}

/* Consumers drain a QP this way, so it works on a dead card too. */
static int mthca_qp_move_to_error(struct mthca_dev *dev, struct mthca_qp *qp,
				  const struct mthca_qp_change *c)
{
	int err = mthca_qp_transition(dev, qp, c);

	if (err && !mthca_fw_dead(&dev->hca.fw))
		return err;
	WRITE_ONCE(qp->state, IB_QPS_ERR);
	set_bit(IB_EVENT_QP_FATAL, &qp->known_events);
	if (qp->ibqp.qp_type == IB_QPT_SMI)
		mthca_close_port(dev, qp->port);
	mthca_notify_if_dead(dev);
	return 0;
}

int mthca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca_dev(ibqp->device);
	struct mthca_qp_change c = { .attr = attr, .mask = mask };
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	int err;

	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return mthca_refuse(ibqp->device, -EOPNOTSUPP,
				    "modify_qp of QP %#x: attributes %#x are not supported\n",
				    qp->qpn, mask & ~IB_QP_ATTR_STANDARD_BITS);
	err = ib_no_udata_io(udata);
	if (err)
		return mthca_refuse_udata(ibqp->device, err);

	guard(mutex)(&qp->lock);
	c.from = mask & IB_QP_CUR_STATE ? attr->cur_qp_state : qp->state;
	c.to = mask & IB_QP_STATE ? attr->qp_state : c.from;
	c.port = READ_ONCE(qp->port);
	c.settings = qp->settings;
	err = mthca_check_qp_change(qp, attr, mask, c.from, c.to);
	if (err)
		return err;

	if (c.to == IB_QPS_RESET)
		err = mthca_qp_reset(qp, false);
	else if (c.to == IB_QPS_ERR)
		err = mthca_qp_move_to_error(dev, qp, &c);
	else
		err = mthca_qp_move_forward(dev, qp, &c);
	if (err)
		return mthca_refuse(ibqp->device, err, "modify_qp of QP %#x failed: %d\n", qp->qpn,
				    err);
	return 0;
}
