// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting to RQs (wqe.md section 6) and SRQs (srq.md section 3), in the steps of send.c. */
#include <config.h>

#include "wq.h"

/* Tells the card of a batch. */
static inline ALWAYS_INLINE void ring_recv(struct mthca_wq *wq, struct mthca_batch *batch,
					   bool memfree)
{
	uint32_t first = mthca_wq_addr(wq, wq->head);

	mthca_batch_commit(wq, batch);
	if (memfree) {
		mthca_wq_update_record(wq);
		return;
	}

	udma_to_device_barrier();
	mthca_doorbell(wq->doorbell, mthca_words(first | batch->first.size,
						 FIELD_PREP(MTHCA_RECV_W1_NUMBER, wq->number) |
						 FIELD_PREP(MTHCA_RECV_W1_COUNT, batch->count)));
}

/* Tavor mode: ends the chain of WQEs at @wqe. Those of an SRQ do not state their size. */
static inline ALWAYS_INLINE void chain(struct mthca_wq *wq, struct mthca_batch *batch,
				       struct mthca_wqe_header *wqe, const void *end, bool shared)
{
	uint32_t units = shared ? 0 : mthca_units(wqe, end);
	struct mthca_wqe_header *prev = wq->last;

	if (!batch->count)
		batch->first.size = units;
	wq->last = wqe;

	/* First, because the only WQE of a queue is its own predecessor. */
	wqe->link_size = htobe32(shared ? 0 : MTHCA_LINK_DOORBELL);
	mthca_publish(&prev->link_size, MTHCA_LINK_DOORBELL | units);
}

/* Checks a request, writes it into a free slot, and adds that to the batch. */
static inline ALWAYS_INLINE enum mthca_refusal
add_recv(struct mthca_wq *wq, struct mthca_batch *batch, const struct ibv_recv_wr *wr,
	 unsigned int variant)
{
	uint32_t count = variant & MTHCA_SINGLE ? 1 : wr->num_sge;
	uint32_t slot = batch->slot;
	struct mthca_wqe_header *wqe = mthca_wq_wqe(wq, slot);
	void *end = wqe + 1;
	enum mthca_refusal refusal = mthca_put_sges(wq, &end, wr->sg_list, count);

	if (unlikely(refusal))
		return refusal;

	/*
	 * Only a Tavor-mode RQ states sizes. The others mark the end of a list that is
	 * not the longest possible; every slot has room for a mark after one entry.
	 */
	if ((variant & (MTHCA_MEMFREE | MTHCA_SHARED)) &&
	    ((variant & MTHCA_SINGLE) || mthca_units(wqe + 1, end) != wq->max_sge))
		memcpy(end, &mthca_list_end, sizeof(mthca_list_end));
	if (!(variant & MTHCA_MEMFREE))
		chain(wq, batch, wqe, end, variant & MTHCA_SHARED);

	wq->wr_ids[slot] = wr->wr_id;
	batch->slot = variant & MTHCA_SHARED ? mthca_srq_of_wq(wq)->successors[slot] :
					       mthca_wq_next(wq, slot);
	batch->count++;
	return MTHCA_ACCEPTED;
}

/* Posts as much of a list as one doorbell can announce, and moves *@wr past that. */
static inline ALWAYS_INLINE enum mthca_refusal
post_batch(struct mthca_wq *wq, struct ibv_recv_wr **wr, unsigned int variant)
{
	bool memfree = variant & MTHCA_MEMFREE;
	struct mthca_batch batch = mthca_batch_start(wq, memfree ? UINT32_MAX :
								   MTHCA_RECV_MAX_BATCH);
	enum mthca_refusal refusal;

	if (unlikely(!batch.most))
		return MTHCA_RECV_QUEUE_FULL;

	do {
		refusal = add_recv(wq, &batch, *wr, variant);
		if (unlikely(refusal))
			break;
		*wr = variant & MTHCA_SINGLE ? NULL : (*wr)->next;
	} while (*wr && batch.count < batch.most);

	if (batch.count)
		ring_recv(wq, &batch, memfree);
	return refusal;
}

static inline ALWAYS_INLINE int post_recv(struct mthca_wq *wq, struct ibv_recv_wr *wr,
					  struct ibv_recv_wr **bad_wr, unsigned int variant)
{
	enum mthca_refusal refusal = mthca_wq_check_open(wq);

	if (likely(!refusal)) {
		mthca_lock(&wq->lock);
		while (wr && !refusal)
			refusal = post_batch(wq, &wr, variant);
		mthca_unlock(&wq->lock);
	}
	if (likely(!refusal))
		return 0;

	*bad_wr = wr;
	return mthca_wq_refuse(wq, refusal);
}

static inline struct mthca_wq *rq_of(struct ibv_qp *ibqp)
{
	return &mthca_qp_of(ibqp)->rq;
}

static inline struct mthca_wq *srq_of(struct ibv_srq *ibsrq)
{
	return &mthca_srq_of(ibsrq)->wq;
}

/* Defines a mode's verb for a QP or an SRQ, from two variants of post_recv(). */
#define DEFINE_POST(name, type, wq_of, variant)							\
	static MTHCA_NOINLINE int name##_list(struct mthca_wq *wq, struct ibv_recv_wr *wr,	\
					      struct ibv_recv_wr **bad_wr)			\
	{											\
		return post_recv(wq, wr, bad_wr, variant);					\
	}											\
	int name(struct type *object, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)	\
	{											\
		if (likely(wr && !wr->next && wr->num_sge == 1))				\
			return post_recv(wq_of(object), wr, bad_wr, (variant) | MTHCA_SINGLE);	\
		return name##_list(wq_of(object), wr, bad_wr);					\
	}

DEFINE_POST(mthca_post_recv_tavor, ibv_qp, rq_of, MTHCA_TAVOR)
DEFINE_POST(mthca_post_recv_memfree, ibv_qp, rq_of, MTHCA_MEMFREE)
DEFINE_POST(mthca_post_srq_recv_tavor, ibv_srq, srq_of, MTHCA_TAVOR | MTHCA_SHARED)
DEFINE_POST(mthca_post_srq_recv_memfree, ibv_srq, srq_of, MTHCA_MEMFREE | MTHCA_SHARED)
