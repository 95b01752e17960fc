// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Reading a QP's attributes back. */
#include "verbs/ah.h"
#include "verbs/device.h"
#include "verbs/qp.h"

static int mthca_qpc_get_state(const struct mthca_qpc *qpc, struct ib_qp_attr *attr)
{
	static const enum ib_qp_state states[] = {
		[MTHCA_QPS_RESET] = IB_QPS_RESET, [MTHCA_QPS_INIT] = IB_QPS_INIT,
		[MTHCA_QPS_RTR] = IB_QPS_RTR, [MTHCA_QPS_RTS] = IB_QPS_RTS,
		[MTHCA_QPS_SQE] = IB_QPS_SQE, [MTHCA_QPS_SQD] = IB_QPS_SQD,
		[MTHCA_QPS_ERR] = IB_QPS_ERR, [MTHCA_QPS_DRAINING] = IB_QPS_SQD,
	};
	u32 state = be32_get_bits(qpc->flags, MTHCA_QPC_STATE);

	/* A QP that is thought to be in RESET is freed without a command, so do not believe it. */
	if (state == MTHCA_QPS_RESET || state >= ARRAY_SIZE(states))
		return -EIO;
	attr->qp_state = states[state];
	attr->sq_draining = state == MTHCA_QPS_DRAINING;

	switch (be32_get_bits(qpc->flags, MTHCA_QPC_MIGRATION)) {
	case MTHCA_MIGRATION_ARMED:
		attr->path_mig_state = IB_MIG_ARMED;
		break;
	case MTHCA_MIGRATION_REARM:
		attr->path_mig_state = IB_MIG_REARM;
		break;
	default:
		attr->path_mig_state = IB_MIG_MIGRATED;
	}
	return 0;
}

static void mthca_qpc_get_connection(struct mthca_qp *qp, const struct mthca_qpc *qpc,
				     struct ib_qp_attr *attr)
{
	struct mthca_dev *dev = to_mthca_dev(qp->ibqp.device);

	attr->dest_qp_num = be32_get_bits(qpc->dest_qpn, MTHCA_NUMBER_MASK);
	attr->min_rnr_timer = be32_get_bits(qpc->recv_psn, MTHCA_QPC_RNR_TIMER);
	attr->retry_cnt = be32_get_bits(qpc->requester, MTHCA_QPC_RETRY);
	attr->rnr_retry = be32_get_bits(qpc->path.lid, MTHCA_PATH_RNR_RETRY);
	attr->timeout = be32_get_bits(qpc->path.route, MTHCA_PATH_TIMEOUT);
	mthca_decode_route(dev, &qpc->path, qp->settings.rate, &attr->ah_attr);

	attr->alt_port_num = be32_get_bits(qpc->alt_path.port_pd, MTHCA_AV_PORT);
	attr->alt_pkey_index = be32_get_bits(qpc->alt_path.port_pd, MTHCA_PATH_PKEY_INDEX);
	attr->alt_timeout = be32_get_bits(qpc->alt_path.route, MTHCA_PATH_TIMEOUT);
	mthca_decode_route(dev, &qpc->alt_path, qp->settings.alt_rate, &attr->alt_ah_attr);
}

/* The QP's lock is held, and it is not in RESET. */
int mthca_qp_query_card(struct mthca_qp *qp, struct ib_qp_attr *attr)
{
	const struct mthca_qp_settings *settings = &qp->settings;
	struct mthca_qpc qpc;
	int err;

	err = mthca_cmd_query_qp(&to_hca(qp->ibqp.device)->fw, qp->qpn, &qpc);
	if (err)
		return err;
	err = mthca_qpc_get_state(&qpc, attr);
	if (err)
		return mthca_refuse(qp->ibqp.device, err,
				    "query_qp: firmware reports an impossible state\n");
	WRITE_ONCE(qp->state, attr->qp_state);

	attr->path_mtu = be32_get_bits(qpc.sizes, MTHCA_QPC_MTU);
	attr->sq_psn = be32_get_bits(qpc.send_psn, MTHCA_NUMBER_MASK);
	attr->rq_psn = be32_get_bits(qpc.recv_psn, MTHCA_NUMBER_MASK);
	attr->port_num = be32_get_bits(qpc.path.port_pd, MTHCA_AV_PORT);
	attr->pkey_index = be32_get_bits(qpc.path.port_pd, MTHCA_PATH_PKEY_INDEX);
	attr->qkey = settings->qkey;
	attr->qp_access_flags = settings->access;
	attr->max_rd_atomic = settings->requester_depth;
	attr->max_dest_rd_atomic = settings->responder_depth;
	attr->en_sqd_async_notify = settings->drain_event;
	if (qp->service < MTHCA_SERVICE_UD)
		mthca_qpc_get_connection(qp, &qpc, attr);
	return 0;
}

int mthca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_qp_init_attr *init)
{
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	int err = 0;

	memset(attr, 0, sizeof(*attr));
	mutex_lock(&qp->lock);
	if (qp->state != IB_QPS_RESET)
		err = mthca_qp_query_card(qp, attr);
	mutex_unlock(&qp->lock);

	attr->cur_qp_state = attr->qp_state;
	mthca_qp_capacity(qp, &attr->cap);
	*init = (struct ib_qp_init_attr){
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.cap = attr->cap,
		.sq_sig_type = qp->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = ibqp->qp_type,
	};
	return err;
}
