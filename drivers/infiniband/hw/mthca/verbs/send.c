// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting sends. The loop is compiled once for each mode, with "memfree" constant. */
#include "verbs/event.h"
#include "verbs/fast_reg/fast_reg.h"
#include "verbs/send.h"

static __always_inline int mthca_post_send(struct mthca_qp *qp, const struct ib_send_wr *wr,
					   const struct ib_send_wr **bad_wr, bool memfree)
{
	struct mthca_send_batch batch = {};
	struct mthca_wq *sq = &qp->sq;
	struct mthca_wqe_slot *slot;
	int opcode, units, err = 0;
	unsigned long flags;

	spin_lock_irqsave(&sq->lock, flags);
	for (; wr; wr = wr->next) {
		if (likely(mthca_opcode_is_in(wr, qp->open_opcodes))) {
			opcode = mthca_wqe_opcodes[wr->opcode];
		} else if (qp->gate) {
			bool alone = !batch.count && !wr->next;

			if (batch.count)
				mthca_ring_send(qp, &batch, memfree);
			err = mthca_gate_post(qp->gate, wr, bad_wr, alone);
			goto unlock;
		} else {
			opcode = mthca_wqe_opcode(qp, wr);
			if (opcode < 0) {
				err = opcode;
				break;
			}
		}
		err = mthca_check_send(qp, wr);
		if (unlikely(err))
			break;
		if (unlikely(mthca_wq_full(sq))) {
			err = mthca_refuse(qp->ibqp.device, -ENOMEM, "post_send: QP %#x is full\n",
					   qp->qpn);
			break;
		}

		slot = sq->head;
		units = mthca_write_send_wqe(qp, wr, slot->wqe, opcode, memfree);
		if (unlikely(units < 0)) {
			err = units;
			break;
		}
		mthca_link_wqe(sq, slot, &batch, opcode, units, wr->send_flags & IB_SEND_FENCE,
			       memfree);
		mthca_wq_advance(sq, slot, wr->wr_id);

		if (memfree && unlikely(batch.count == MTHCA_SEND_MAX_BATCH))
			mthca_ring_send(qp, &batch, memfree);
	}
	if (unlikely(err))
		*bad_wr = wr;
	if (likely(batch.count))
		mthca_ring_send(qp, &batch, memfree);
unlock:
	spin_unlock_irqrestore(&sq->lock, flags);

	mthca_notify_if_dead(to_mthca_dev(qp->ibqp.device));
	return err;
}

int mthca_tavor_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr)
{
	return mthca_post_send(to_mthca_qp(ibqp), wr, bad_wr, false);
}

int mthca_memfree_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			    const struct ib_send_wr **bad_wr)
{
	return mthca_post_send(to_mthca_qp(ibqp), wr, bad_wr, true);
}
