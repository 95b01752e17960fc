// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Gates. A WQE that is held at one is written at once, but linked and announced only
 * when its round has ended. So the card sees nothing but an ordinary post, made late.
 */
#include <linux/slab.h>

#include "verbs/context.h"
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
void mthca_gate_pass(struct mthca_gate *gate)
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
		mthca_give_wqe(qp, slot, &batch, slot->wr_id, wqe->opcode, wqe->units, wqe->fence,
			       memfree);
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
