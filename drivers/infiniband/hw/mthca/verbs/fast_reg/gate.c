// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Posting through a gate. A WQE is written at once, but linked and announced only
 * when its round has ended. So the card sees nothing but an ordinary post, made late.
 */
#include <linux/slab.h>

#include "verbs/context.h"
#include "verbs/event.h"
#include "verbs/fast_reg/state.h"
#include "verbs/send.h"

static int mthca_gate_create(struct mthca_qp *qp)
{
	struct mthca_gate *gate = kvzalloc(struct_size(gate, wqes, qp->sq.shape.slots), GFP_KERNEL);

	if (!gate)
		return -ENOMEM;
	gate->qp = qp;
	INIT_LIST_HEAD(&gate->link);
	/* Events and completions look at the gate without the send queue's lock. */
	smp_store_release(&qp->gate, gate);
	return 0;
}

/* For a kernel QP. A post cannot allocate, so the gate comes with the PD's first region. */
int mthca_gate_add_qp(struct mthca_qp *qp)
{
	struct mthca_fast_reg *fast = to_fast_reg(qp->ibqp.device);
	struct mthca_pd *pd = to_mthca_pd(qp->ibqp.pd);

	if (!fast || qp->service != MTHCA_SERVICE_RC)
		return 0;
	guard(mutex)(&fast->gates_lock);
	if (pd->gated && mthca_gate_create(qp))
		return -ENOMEM;
	hlist_add_head(&qp->pd_link, &pd->kernel_qps);
	return 0;
}

void mthca_gate_remove_qp(struct mthca_qp *qp)
{
	struct mthca_fast_reg *fast = to_fast_reg(qp->ibqp.device);

	if (hlist_unhashed_lockless(&qp->pd_link))
		return;
	guard(mutex)(&fast->gates_lock);
	hlist_del(&qp->pd_link);
	if (qp->gate && qp->gate->met_invalidation)
		mthca_blame_server(fast, qp);
	kvfree(qp->gate);
}

/* Gives a gate to each QP that the PD has, and that it will have. */
int mthca_gate_whole_pd(struct ib_pd *ibpd)
{
	struct mthca_pd *pd = to_mthca_pd(ibpd);
	struct mthca_qp *qp;

	guard(mutex)(&to_fast_reg(ibpd->device)->gates_lock);
	if (pd->gated)
		return 0;
	hlist_for_each_entry(qp, &pd->kernel_qps, pd_link)
		if (!qp->gate && mthca_gate_create(qp))
			return -ENOMEM;
	pd->gated = true;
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

/* Gives the card the held WQEs whose round has ended, and opens if no round is awaited. */
static void mthca_gate_pass(struct mthca_gate *gate)
{
	struct mthca_qp *qp = gate->qp;
	bool memfree = to_hca(qp->ibqp.device)->memfree;
	struct mthca_send_batch batch = {};
	struct mthca_wq *sq = &qp->sq;

	lockdep_assert_held(&sq->lock);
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
	if (gate->round <= gate->ended)
		qp->open_opcodes = qp->opcodes;
}

/* For a round that has ended */
void mthca_gate_release(struct mthca_gate *gate)
{
	struct mthca_qp *qp = gate->qp;

	spin_lock_irq(&qp->sq.lock);
	mthca_gate_pass(gate);
	spin_unlock_irq(&qp->sq.lock);
	mthca_notify_if_dead(to_mthca_dev(qp->ibqp.device));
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
	int opcode = mthca_wqe_opcode(gate->qp, wr);
	struct mthca_wqe_slot *slot;
	int err;

	if (opcode < 0)
		return opcode;
	err = mthca_check_send(gate->qp, wr);
	if (err)
		return err;
	slot = mthca_gate_free_slot(gate);
	return IS_ERR(slot) ? PTR_ERR(slot) : mthca_hold_wqe(gate, slot, wr, opcode);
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
	if (signalled && !mthca_nops_may_be_posted(qp))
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

/**
 * mthca_gate_post() - close the gate, and post the rest of a list behind it
 * @gate: the gate
 * @wr: a REG_MR or LOCAL_INV, or any request that comes while the gate is closed
 * @bad_wr: set to the request that is refused, if any
 * @alone: @wr is all that was posted
 *
 * Context: &mthca_wq.lock is held. Takes &mthca_fast_reg.lock.
 * Return: 0, or a negative errno.
 */
int mthca_gate_post(struct mthca_gate *gate, const struct ib_send_wr *wr,
		    const struct ib_send_wr **bad_wr, bool alone)
{
	int err = 0;

	gate->qp->open_opcodes = 0;
	for (; wr && !err; wr = wr->next) {
		if (wr->opcode == IB_WR_REG_MR || wr->opcode == IB_WR_LOCAL_INV)
			err = mthca_hold_key_change(gate, wr, alone);
		else
			err = mthca_hold_send(gate, wr);
		if (err)
			*bad_wr = wr;
	}
	mthca_gate_pass(gate);
	return err;
}
