/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Giving the card a send WQE that has been written: link it, and ring. */
#ifndef MTHCA_VERBS_SEND_H
#define MTHCA_VERBS_SEND_H

#include "res/doorbell.h"
#include "verbs/post.h"
#include "verbs/qp.h"

/* The WQEs that one doorbell will announce. */
struct mthca_send_batch {
	u32 count;
	u32 w0;
	u32 units;
};

static __always_inline void mthca_link_wqe(struct mthca_wq *sq, const struct mthca_wqe_slot *slot,
					   struct mthca_send_batch *batch, u32 opcode, u32 units,
					   bool fence, bool memfree)
{
	struct mthca_wqe_header *last = sq->last_wqe;
	u32 size = units | (fence ? MTHCA_LINK_FENCE : 0);

	/* A Tavor-mode card follows links until it finds an empty one. */
	if (!memfree) {
		slot->wqe->link_addr = 0;
		slot->wqe->link_size = 0;
	}
	if (memfree || !batch->count)
		size |= MTHCA_LINK_DOORBELL;

	last->link_addr = cpu_to_be32(slot->addr | opcode);
	/* The size makes the link valid, so it comes last. */
	dma_wmb();
	WRITE_ONCE(last->link_size, cpu_to_be32(size));

	if (!batch->count++) {
		batch->w0 = opcode | (fence ? MTHCA_SEND_W0_FENCE : 0) |
			    (memfree ? FIELD_PREP(MTHCA_SEND_W0_FIRST, sq->posted) : slot->addr);
		batch->units = units;
	}
}

static __always_inline void mthca_ring_send(struct mthca_qp *qp, struct mthca_send_batch *batch,
					    bool memfree)
{
	if (memfree) {
		mthca_publish_wqes(&qp->sq.record, qp->sq.posted);
		batch->w0 |= FIELD_PREP(MTHCA_SEND_W0_COUNT, batch->count);
	}
	mthca_ring_doorbell(to_hca(qp->ibqp.device), MTHCA_UAR_SEND, batch->w0,
			    FIELD_PREP(MTHCA_SEND_W1_QPN, qp->qpn) | batch->units);
	batch->count = 0;
}

/* For the WQE at the queue's head. The caller rings for the rest of @batch. */
static __always_inline void mthca_give_wqe(struct mthca_qp *qp, struct mthca_wqe_slot *slot,
					   struct mthca_send_batch *batch, u64 wr_id, u32 opcode,
					   u32 units, bool fence, bool memfree)
{
	mthca_link_wqe(&qp->sq, slot, batch, opcode, units, fence, memfree);
	mthca_wq_advance(&qp->sq, slot, wr_id);
	if (memfree && unlikely(batch->count == MTHCA_SEND_MAX_BATCH))
		mthca_ring_send(qp, batch, memfree);
}

#endif /* MTHCA_VERBS_SEND_H */
