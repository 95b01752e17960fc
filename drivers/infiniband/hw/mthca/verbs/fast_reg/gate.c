// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Posting through a gate. A WQE is written at once, but linked and announced only
 * when its round has ended. So the card sees nothing but an ordinary post, made late.
 */
#include <linux/slab.h>

#include "verbs/event.h"
#include "verbs/fast_reg/state.h"
#include "verbs/modes.h"
#include "verbs/send.h"

/*
 * The card cannot send with invalidate. A plain send does as well if the peer looks at
 * its completion and then invalidates for itself, as the clients of these servers do.
 * Any other peer might take its memory for closed.
 */
static bool mthca_peer_checks_invalidation(const struct ib_pd *pd)
{
	return mthca_pd_is_of(pd, "rpcrdma") || mthca_pd_is_of(pd, "nvmet_rdma") ||
	       mthca_pd_is_of(pd, "ib_isert");
}

/* For a kernel QP. The gate is freed with kvfree(). */
int mthca_gate_create(struct mthca_qp *qp)
{
	struct mthca_gate *gate;

	if (!to_fast_reg(qp->ibqp.device) || qp->service != MTHCA_SERVICE_RC)
		return 0;
	gate = kvzalloc(struct_size(gate, wqes, qp->sq.shape.slots), GFP_KERNEL);
	if (!gate)
		return -ENOMEM;
	gate->qp = qp;
	INIT_LIST_HEAD(&gate->link);
	gate->peer_checks_invalidation = mthca_peer_checks_invalidation(qp->ibqp.pd);
	qp->gate = gate;
	return 0;
}

/**
 * mthca_gate_wait_open() - wait until all that was posted to a QP has reached the card
 * @qp: the QP, to which nobody posts any longer
 *
 * Afterwards its invalidations have taken effect, and no round knows its gate.
 *
 * Context: Process context.
 */
void mthca_gate_wait_open(struct mthca_qp *qp)
{
	if (qp->gate)
		flush_work(&to_fast_reg(qp->ibqp.device)->round_work);
}

/* The event does not say what the request was. */
void mthca_gate_explain_bad_request(const struct mthca_qp *qp)
{
	if (qp->gate && READ_ONCE(qp->gate->registers))
		ibdev_warn_ratelimited(qp->ibqp.device,
				       "%s got an invalid request on QP %#x, most likely a send with invalidate, which this card cannot receive: use a server on an InfiniHost, patch the client, or use TCP over IPoIB\n",
				       qp->ibqp.pd->res.kern_name, qp->qpn);
}

/* Either this sees the end of the round, or that round finds the gate on its list. */
static void mthca_gate_catch_up(struct mthca_gate *gate)
{
	struct mthca_fast_reg *fast = to_fast_reg(gate->qp->ibqp.device);

	spin_lock(&fast->lock);
	gate->ended = fast->ended;
	if (gate->round > gate->ended && list_empty(&gate->link))
		list_add_tail(&gate->link, &fast->closed_gates);
	spin_unlock(&fast->lock);
}

/**
 * mthca_gate_release() - give the card the held WQEs whose round has ended
 * @gate: the gate
 *
 * Context: Any context. Takes &mthca_wq.lock, then &mthca_fast_reg.lock.
 */
void mthca_gate_release(struct mthca_gate *gate)
{
	struct mthca_qp *qp = gate->qp;
	struct mthca_dev *dev = to_mthca_dev(qp->ibqp.device);
	bool memfree = dev->hca.mode->uses_icm;
	struct mthca_send_batch batch = {};
	struct mthca_wq *sq = &qp->sq;
	unsigned long flags;

	spin_lock_irqsave(&sq->lock, flags);
	if (gate->round > gate->ended)
		mthca_gate_catch_up(gate);
	for (; gate->held; gate->held--) {
		struct mthca_wqe_slot *slot = sq->head;
		const struct mthca_held_wqe *wqe = &gate->wqes[slot - sq->slots];

		if (wqe->round > gate->ended)
			break;
		mthca_link_wqe(sq, slot, &batch, wqe->opcode, wqe->units, wqe->fence, memfree);
		mthca_wq_advance(sq, slot, slot->wr_id);
		if (memfree && batch.count == MTHCA_SEND_MAX_BATCH)
			mthca_ring_send(qp, &batch, memfree);
	}
	if (batch.count)
		mthca_ring_send(qp, &batch, memfree);
	spin_unlock_irqrestore(&sq->lock, flags);

	mthca_notify_if_dead(dev);
}

/* The slot after the held ones */
static struct mthca_wqe_slot *mthca_gate_free_slot(struct mthca_gate *gate)
{
	struct mthca_qp *qp = gate->qp;

	/* Pairs with mthca_wq_retire(), which is then done with the slot. */
	if (qp->sq.posted + gate->held - smp_load_acquire(&qp->sq.retired) >= qp->sq.shape.slots)
		return mthca_refuse(qp->ibqp.device, ERR_PTR(-ENOMEM),
				    "post_send: QP %#x is full\n", qp->qpn);
	return gate->held ? gate->last_held->next : qp->sq.head;
}

static int mthca_hold_wqe(struct mthca_gate *gate, struct mthca_wqe_slot *slot,
			  const struct ib_send_wr *wr, int opcode)
{
	/* The modes differ only in the WQEs of datagrams. */
	int units = mthca_write_send_wqe(gate->qp, wr, slot->wqe, opcode, false);

	if (units < 0)
		return units;
	slot->wr_id = wr->wr_id;
	gate->wqes[slot - gate->qp->sq.slots] = (struct mthca_held_wqe){
		.round = gate->round,
		.opcode = opcode,
		.units = units,
		.wc_opcode = wr->opcode == IB_WR_REG_MR ? IB_WC_REG_MR : IB_WC_LOCAL_INV,
		.fence = wr->send_flags & IB_SEND_FENCE,
	};
	gate->last_held = slot;
	gate->held++;
	return 0;
}

static int mthca_hold_send(struct mthca_gate *gate, const struct ib_send_wr *wr)
{
	int opcode = mthca_check_send(gate->qp, wr);
	struct mthca_wqe_slot *slot;

	if (opcode < 0)
		return opcode;
	slot = mthca_gate_free_slot(gate);
	return IS_ERR(slot) ? PTR_ERR(slot) : mthca_hold_wqe(gate, slot, wr, opcode);
}

static int mthca_hold_send_with_invalidate(struct mthca_gate *gate, const struct ib_send_wr *wr)
{
	struct ib_send_wr plain = *wr;

	if (!gate->peer_checks_invalidation)
		return mthca_refuse(gate->qp->ibqp.device, -EINVAL,
				    "post_send: the card cannot send with invalidate\n");
	plain.opcode = IB_WR_SEND;
	return mthca_hold_send(gate, &plain);
}

static int mthca_check_key_change(struct mthca_qp *qp, const struct ib_send_wr *wr, bool signalled)
{
	struct ib_device *ibdev = qp->ibqp.device;

	if (READ_ONCE(qp->state) == IB_QPS_RESET)
		return mthca_refuse(ibdev, -EINVAL, "post_send: QP %#x is in RESET\n", qp->qpn);
	/* A round does not know when earlier WQEs have finished. */
	if (wr->send_flags & IB_SEND_FENCE)
		return mthca_refuse(ibdev, -EINVAL,
				    "post_send: REG_MR and LOCAL_INV cannot be fenced\n");
	if (signalled && !to_fast_reg(ibdev)->nop_works)
		return mthca_refuse(ibdev, -EOPNOTSUPP,
				    "post_send: a signalled REG_MR or LOCAL_INV needs NOP WQEs\n");
	return 0;
}

/* Only a signalled request takes a slot. Consumers leave its num_sge unset. */
static int mthca_hold_key_change(struct mthca_gate *gate, const struct ib_send_wr *wr, bool alone)
{
	struct mthca_qp *qp = gate->qp;
	bool signalled = qp->signal_all || (wr->send_flags & IB_SEND_SIGNALED);
	const struct ib_send_wr nop = {
		.wr_id = wr->wr_id,
		.opcode = wr->opcode,
		.send_flags = IB_SEND_SIGNALED,
	};
	struct mthca_wqe_slot *slot;
	u64 round;
	int err;

	err = mthca_check_key_change(qp, wr, signalled);
	if (err)
		return err;
	slot = signalled ? mthca_gate_free_slot(gate) : NULL;
	if (IS_ERR(slot))
		return PTR_ERR(slot);

	if (wr->opcode == IB_WR_REG_MR)
		err = mthca_request_registration(&qp->ibqp, reg_wr(wr), alone && signalled, &round);
	else
		err = mthca_request_invalidation(&qp->ibqp, wr->ex.invalidate_rkey, &round);
	if (err)
		return err;

	if (wr->opcode == IB_WR_REG_MR)
		WRITE_ONCE(gate->registers, true);
	gate->round = max(gate->round, round);
	return slot ? mthca_hold_wqe(gate, slot, &nop, MTHCA_WQE_NOP) : 0;
}

int mthca_gated_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr)
{
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	struct mthca_gate *gate = qp->gate;
	bool alone = wr && !wr->next;
	unsigned long flags;
	int err = 0;

	if (!gate)
		return to_mthca_dev(ibqp->device)->mode->data_path.post_send(ibqp, wr, bad_wr);

	spin_lock_irqsave(&qp->sq.lock, flags);
	for (; wr; wr = wr->next) {
		if (wr->opcode == IB_WR_REG_MR || wr->opcode == IB_WR_LOCAL_INV)
			err = mthca_hold_key_change(gate, wr, alone);
		else if (wr->opcode == IB_WR_SEND_WITH_INV)
			err = mthca_hold_send_with_invalidate(gate, wr);
		else
			err = mthca_hold_send(gate, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	spin_unlock_irqrestore(&qp->sq.lock, flags);

	mthca_gate_release(gate);
	return err;
}
