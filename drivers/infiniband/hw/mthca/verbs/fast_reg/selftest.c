// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Trying whether the card executes NOP WQEs, which no earlier driver has asked of one.
 * Invalidating an idle region makes such a WQE, and neither a command nor a packet.
 */
#include "verbs/fast_reg/state.h"

/* One is described by the doorbell, and one by a link. */
#define NOPS		2
#define TIMEOUT		(2 * HZ)

struct mthca_nop_trial {
	struct ib_cqe cqe;
	struct completion done;
	unsigned int succeeded;
};

static void mthca_nop_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct mthca_nop_trial *trial = container_of(wc->wr_cqe, struct mthca_nop_trial, cqe);

	if (wc->status || wc->opcode != IB_WC_LOCAL_INV || ++trial->succeeded == NOPS)
		complete(&trial->done);
}

static int mthca_connect_to_self(struct ib_qp *qp)
{
	static const struct {
		enum ib_qp_state state;
		int mask;
	} steps[] = {
		{ IB_QPS_INIT, IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS },
		{ IB_QPS_RTR, IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
			      IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER },
		{ IB_QPS_RTS, IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
			      IB_QP_MAX_QP_RD_ATOMIC },
	};
	struct ib_qp_attr attr = {
		.port_num = 1,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.ah_attr = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = 1, .ib.dlid = 1 },
	};
	int i, err = 0;

	for (i = 0; i < ARRAY_SIZE(steps) && !err; i++) {
		attr.qp_state = steps[i].state;
		err = ib_modify_qp(qp, &attr, IB_QP_STATE | steps[i].mask);
	}
	return err;
}

static int mthca_post_nops(struct ib_qp *qp, struct mthca_nop_trial *trial)
{
	struct ib_mr *mr = ib_alloc_mr(qp->pd, IB_MR_TYPE_MEM_REG, 1);
	struct ib_send_wr wrs[NOPS];
	int i, err;

	if (IS_ERR(mr))
		return PTR_ERR(mr);
	for (i = 0; i < NOPS; i++)
		wrs[i] = (struct ib_send_wr){
			.next = i + 1 < NOPS ? &wrs[i + 1] : NULL,
			.wr_cqe = &trial->cqe,
			.opcode = IB_WR_LOCAL_INV,
			.send_flags = IB_SEND_SIGNALED,
			.ex.invalidate_rkey = mr->rkey,
		};
	err = ib_post_send(qp, wrs, NULL);
	ib_dereg_mr(mr);
	return err;
}

static int mthca_try_nops(struct ib_pd *pd, struct ib_cq *cq, struct mthca_nop_trial *trial)
{
	struct ib_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = NOPS, .max_recv_wr = 1, .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct ib_qp *qp = ib_create_qp(pd, &init);
	int err;

	if (IS_ERR(qp))
		return PTR_ERR(qp);
	err = mthca_connect_to_self(qp);
	if (!err)
		err = mthca_post_nops(qp, trial);
	if (!err && !wait_for_completion_timeout(&trial->done, TIMEOUT))
		err = -ETIMEDOUT;
	if (!err && trial->succeeded != NOPS)
		err = -EIO;
	ib_destroy_qp(qp);
	return err;
}

/* The device is registered, but has no clients yet. */
int mthca_test_nop_wqe(struct mthca_hca *hca)
{
	struct mthca_nop_trial trial = { .cqe.done = mthca_nop_done };
	struct ib_pd *pd = ib_alloc_pd(&hca_to_dev(hca)->ibdev, 0);
	struct ib_cq *cq;
	int err;

	if (IS_ERR(pd))
		return PTR_ERR(pd);
	init_completion(&trial.done);
	cq = ib_alloc_cq(pd->device, NULL, NOPS, 0, IB_POLL_WORKQUEUE);
	err = PTR_ERR_OR_ZERO(cq);
	if (!err) {
		err = mthca_try_nops(pd, cq, &trial);
		ib_free_cq(cq);
	}
	ib_dealloc_pd(pd);
	return err;
}
