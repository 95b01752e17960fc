// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Trying whether the card executes NOP WQEs, which no earlier driver has asked of one.
 * Invalidating an idle region makes such a WQE, and no command. The test's QP is connected
 * to itself, and a card may serve no queue until its port is active, so the test waits for that.
 */
#include <linux/delay.h>
#include <linux/iopoll.h>
#include <rdma/ib_cache.h>

#include "res/selftest.h"
#include "verbs/fast_reg/state.h"

#define DEPTH		4
#define POLL_US		100
#define TIMEOUT_US	(2 * USEC_PER_SEC)
#define QUIET_MS	50
#define FULL_MEMBER	BIT(15)
#define RETRY_FOR_EVER	7

struct mthca_nop_trial {
	u32 port_num;
	u16 lid;
	u16 pkey_index;
	bool can_receive;		/* two limited members cannot talk */
	struct ib_cq *sends, *receives;
	struct ib_mr *mr;
	struct ib_qp *qp;
};

static bool mthca_port_is_active(struct ib_device *ibdev, u32 port_num, u16 *lid)
{
	struct ib_port_attr port;

	if (ib_query_port(ibdev, port_num, &port))
		return false;
	*lid = port.lid;
	return port.state == IB_PORT_ACTIVE;
}

static bool mthca_choose_port(struct ib_device *ibdev, struct mthca_nop_trial *trial)
{
	u16 index, pkey;
	u32 port_num;

	rdma_for_each_port(ibdev, port_num) {
		if (!mthca_port_is_active(ibdev, port_num, &trial->lid))
			continue;
		trial->port_num = port_num;
		for (index = 0; !ib_get_cached_pkey(ibdev, port_num, index, &pkey); index++) {
			if (pkey > FULL_MEMBER) {
				trial->pkey_index = index;
				trial->can_receive = true;
				break;
			}
		}
		return true;
	}
	return false;
}

/* With no timeout, a send waits for as long as no receive is posted. */
static int mthca_connect_to_self(const struct mthca_nop_trial *trial)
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
		.port_num = trial->port_num,
		.pkey_index = trial->pkey_index,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = trial->qp->qp_num,
		.ah_attr = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = trial->port_num,
			     .ib.dlid = trial->lid },
		.min_rnr_timer = IB_RNR_TIMER_005_12,
		.rnr_retry = RETRY_FOR_EVER,
	};
	int i, err = 0;

	for (i = 0; i < ARRAY_SIZE(steps) && !err; i++) {
		attr.qp_state = steps[i].state;
		err = ib_modify_qp(trial->qp, &attr, IB_QP_STATE | steps[i].mask);
	}
	return err;
}

/* As one list, so that the doorbell describes the first WQE, and links the others. */
static int mthca_post_list(const struct mthca_nop_trial *trial, const enum ib_wr_opcode *opcodes)
{
	struct ib_send_wr wrs[DEPTH];
	int i;

	for (i = 0; i < DEPTH; i++)
		wrs[i] = (struct ib_send_wr){
			.next = i + 1 < DEPTH ? &wrs[i + 1] : NULL,
			.wr_id = i,
			.opcode = opcodes[i],
			.send_flags = IB_SEND_SIGNALED,
			.ex.invalidate_rkey = trial->mr->rkey,
		};
	return ib_post_send(trial->qp, wrs, NULL);
}

static int mthca_expect(const struct mthca_nop_trial *trial, const enum ib_wr_opcode *opcodes)
{
	struct ib_wc wc;
	int i, found;

	for (i = 0; i < DEPTH; i++) {
		if (read_poll_timeout(ib_poll_cq, found, found, POLL_US, TIMEOUT_US, false,
				      trial->sends, 1, &wc))
			return -ETIMEDOUT;
		if (wc.status || wc.wr_id != i ||
		    wc.opcode != (opcodes[i] == IB_WR_SEND ? IB_WC_SEND : IB_WC_LOCAL_INV))
			return -EIO;
	}
	return 0;
}

/*
 * A completion also retires the WQEs before its own, so a NOP must not overtake a send.
 * Nor may it disturb the sends after it.
 */
static int mthca_try_nops(const struct mthca_nop_trial *trial)
{
	static const enum ib_wr_opcode alone[DEPTH] = { [0 ... DEPTH - 1] = IB_WR_LOCAL_INV };
	static const enum ib_wr_opcode mixed[DEPTH] = {
		IB_WR_SEND, IB_WR_LOCAL_INV, IB_WR_SEND, IB_WR_LOCAL_INV,
	};
	struct ib_recv_wr second = {}, first = { .next = &second };
	struct ib_wc wc;
	int err;

	err = mthca_connect_to_self(trial) ?: mthca_post_list(trial, alone) ?:
	      mthca_expect(trial, alone) ?: mthca_post_list(trial, mixed);
	if (err)
		return err;
	msleep(QUIET_MS);
	if (ib_poll_cq(trial->sends, 1, &wc))
		return -EIO;
	if (!trial->can_receive)
		return 0;
	return ib_post_recv(trial->qp, &first, NULL) ?: mthca_expect(trial, mixed);
}

static int mthca_try_nops_in(struct ib_pd *pd, struct mthca_nop_trial *trial)
{
	struct ib_qp_init_attr init = {
		.send_cq = trial->sends,
		.recv_cq = trial->receives,
		.cap = { .max_send_wr = DEPTH, .max_recv_wr = DEPTH, .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	int err = -EAGAIN;

	trial->mr = ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, 1);
	if (IS_ERR(trial->mr))
		return err;
	trial->qp = ib_create_qp(pd, &init);
	if (!IS_ERR(trial->qp)) {
		err = mthca_try_nops(trial);
		ib_destroy_qp(trial->qp);
	}
	ib_dereg_mr(trial->mr);
	return err;
}

/* -EAGAIN means that the test could not be run. */
static int mthca_test_nop_wqe(struct mthca_hca *hca)
{
	const struct ib_cq_init_attr size = { .cqe = DEPTH };
	struct ib_device *ibdev = &hca_to_dev(hca)->ibdev;
	struct mthca_nop_trial trial = {};
	int err = -EAGAIN;
	struct ib_pd *pd;

	if (!mthca_choose_port(ibdev, &trial))
		return err;
	pd = ib_alloc_pd(ibdev, 0);
	trial.sends = ib_create_cq(ibdev, NULL, NULL, NULL, &size);
	trial.receives = ib_create_cq(ibdev, NULL, NULL, NULL, &size);
	if (!IS_ERR(pd) && !IS_ERR(trial.sends) && !IS_ERR(trial.receives))
		err = mthca_try_nops_in(pd, &trial);

	if (!IS_ERR(trial.receives))
		ib_destroy_cq(trial.receives);
	if (!IS_ERR(trial.sends))
		ib_destroy_cq(trial.sends);
	if (!IS_ERR(pd))
		ib_dealloc_pd(pd);
	return err && !mthca_port_is_active(ibdev, trial.port_num, &trial.lid) ? -EAGAIN : err;
}

bool mthca_nops_may_be_posted(const struct mthca_qp *qp)
{
	const struct mthca_hca *hca = to_hca(qp->ibqp.device);

	return test_bit(MTHCA_NOP_WQE, &hca->passed) ||
	       !strcmp(qp->ibqp.pd->res.kern_name, KBUILD_MODNAME);
}

/**
 * mthca_nops_are_ruled_out() - get the verdict on NOP WQEs, by the self-test if there is none
 * @fast: the card's fast registration
 *
 * Context: Process context. Takes &mthca_fast_reg.nop_lock, and calls verbs.
 * Return: Whether they are forbidden or have failed. Not if no port is active yet.
 */
bool mthca_nops_are_ruled_out(struct mthca_fast_reg *fast)
{
	struct mthca_hca *hca = fast->hca;
	int err;

	guard(mutex)(&fast->nop_lock);
	if (!mthca_may_use(hca, MTHCA_NOP_WQE) || test_bit(MTHCA_NOP_WQE, &hca->failed))
		return true;
	if (test_bit(MTHCA_NOP_WQE, &hca->passed) || mthca_fw_dead(&hca->fw))
		return false;

	err = mthca_try_ability(hca, MTHCA_NOP_WQE, mthca_test_nop_wqe);
	if (!mthca_fw_dead(&hca->fw))
		hca->on_trial = 0;
	if (err == -EAGAIN)
		return false;
	if (err)
		dev_warn(hca->fw.dev, "the self-test of NOP WQEs failed (%pe)\n", ERR_PTR(err));
	return err;
}

void mthca_nop_work(struct work_struct *work)
{
	struct mthca_fast_reg *fast = container_of(work, struct mthca_fast_reg, nop_work);
	struct ib_device *ibdev = &hca_to_dev(fast->hca)->ibdev;

	if (!ib_device_try_get(ibdev))
		return;
	mthca_nops_are_ruled_out(fast);
	ib_device_put(ibdev);
}

/* For a port that has become active, so that a report has the verdict before any client asks. */
void mthca_test_nops_soon(struct mthca_dev *dev)
{
	if (mthca_params.fast_reg != MTHCA_FAST_REG_ALL || !ib_device_try_get(&dev->ibdev))
		return;
	queue_work(system_long_wq, &dev->fast_reg->nop_work);
	ib_device_put(&dev->ibdev);
}
