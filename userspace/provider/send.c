// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * ibv_post_send(). Read upward from post_send(): it locks the queue and posts batches,
 * post_batch() adds requests and rings, and add_send() checks and writes one request.
 * The entry points, which device.c installs, are at the end.
 */
#include <config.h>

#include "send.h"

/* Like mthca_put_sges(), but copies the data itself. */
static inline ALWAYS_INLINE enum mthca_refusal
put_inline(const struct mthca_qp *qp, void **end, const struct ibv_sge *sge, size_t count)
{
	void *to = mthca_inline_payload(*end);
	uint64_t total = 0;

	if (count > qp->sq.max_sge)
		return MTHCA_TOO_MANY_ENTRIES;
	for (size_t i = 0; i < count; i++)
		total += sge[i].length;
	if (total > qp->max_inline)
		return MTHCA_INLINE_TOO_LONG;

	for (; count; count--, sge++) {
		size_t length = sge->length;

		/* NOLINTNEXTLINE(performance-no-int-to-ptr): as verbs define it */
		mthca_copy_inline(to, (const void *)(uintptr_t)sge->addr, length);
		to += length;
	}
	*end = mthca_end_inline(*end, total);
	return MTHCA_ACCEPTED;
}

/* Writes all that comes before the data. */
static inline ALWAYS_INLINE void put_control(struct mthca_wqe_header *wqe,
					     const struct ibv_send_wr *wr, unsigned int flags,
					     unsigned int parts)
{
	void *seg = mthca_put_header(wqe, flags);

	if (!parts)
		return;
	if (parts & MTHCA_PART_IMM)
		wqe->imm = wr->imm_data;
	if (parts & MTHCA_PART_REMOTE) {
		mthca_put_remote(seg, wr->wr.rdma.remote_addr, wr->wr.rdma.rkey);
	} else if (parts & MTHCA_PART_ADDRESS) {
		mthca_ask_for_checksums(wqe, flags);
		mthca_put_ud(seg, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
	} else if (parts & MTHCA_PART_ATOMIC) {
		seg = mthca_put_remote(seg, wr->wr.atomic.remote_addr, wr->wr.atomic.rkey);
		if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
			mthca_put_atomic(seg, wr->wr.atomic.compare_add, 0);
		else
			mthca_put_atomic(seg, wr->wr.atomic.swap, wr->wr.atomic.compare_add);
	}
}

/* All but the entries, which are checked as they are written. */
static inline ALWAYS_INLINE enum mthca_refusal
check_send(const struct mthca_qp *qp, const struct ibv_send_wr *wr, uint32_t count,
	   unsigned int flags)
{
	enum mthca_refusal refusal = mthca_check_operation(qp, wr->opcode, flags);
	unsigned int parts;

	/* Any request may call itself inline if it has no data. */
	if (refusal && !count)
		refusal = mthca_check_operation(qp, wr->opcode, flags & ~IBV_SEND_INLINE);
	if (unlikely(refusal))
		return refusal;

	parts = qp->operations[wr->opcode].parts;
	if (!(parts & (MTHCA_PART_ADDRESS | MTHCA_PART_ATOMIC)))
		return MTHCA_ACCEPTED;
	if (parts & MTHCA_PART_ADDRESS)
		return wr->wr.ud.ah ? MTHCA_ACCEPTED : MTHCA_NO_ADDRESS;
	return mthca_suits_atomic(wr->sg_list, count) ? MTHCA_ACCEPTED : MTHCA_BAD_ATOMIC;
}

/* Checks a request, writes it into a free slot, and adds that to the batch. */
static inline ALWAYS_INLINE enum mthca_refusal
add_send(struct mthca_qp *qp, struct mthca_batch *batch, const struct ibv_send_wr *wr,
	 unsigned int variant)
{
	unsigned int flags = wr->send_flags & (variant & MTHCA_SINGLE ? MTHCA_PLAIN_FLAGS : ~0U);
	uint32_t count = variant & MTHCA_SINGLE ? 1 : wr->num_sge;
	enum mthca_refusal refusal = check_send(qp, wr, count, flags);
	const struct mthca_operation *operation;
	struct mthca_wq *sq = &qp->sq;
	struct mthca_wqe_header *wqe;
	void *end;

	if (unlikely(refusal))
		return refusal;

	operation = &qp->operations[wr->opcode];
	wqe = mthca_wq_wqe(sq, batch->slot);
	end = (void *)wqe + operation->data_offset;
	if (likely(!(flags & IBV_SEND_INLINE)))
		refusal = mthca_put_sges(sq, &end, wr->sg_list, count);
	else if (count == 1)	/* the constant spares it both loops */
		refusal = put_inline(qp, &end, wr->sg_list, 1);
	else
		refusal = put_inline(qp, &end, wr->sg_list, count);
	if (unlikely(refusal))
		return refusal;

	put_control(wqe, wr, flags, operation->parts);
	sq->wr_ids[batch->slot] = wr->wr_id;
	mthca_sq_append(sq, batch, wqe, mthca_link_to(wqe, end, operation->hw_opcode, flags),
			variant & MTHCA_MEMFREE);
	return MTHCA_ACCEPTED;
}

/* Posts as much of a list as one doorbell can announce, and moves *@wr past that. */
static inline ALWAYS_INLINE enum mthca_refusal
post_batch(struct mthca_qp *qp, struct ibv_send_wr **wr, unsigned int variant)
{
	struct mthca_batch batch = mthca_sq_start_batch(&qp->sq, variant & MTHCA_MEMFREE);
	enum mthca_refusal refusal;

	if (unlikely(!batch.most))
		return MTHCA_SEND_QUEUE_FULL;

	do {
		refusal = add_send(qp, &batch, *wr, variant);
		if (unlikely(refusal))
			break;
		*wr = variant & MTHCA_SINGLE ? NULL : (*wr)->next;
	} while (*wr && batch.count < batch.most);

	if (batch.count)
		mthca_sq_ring(&qp->sq, &batch, variant & MTHCA_MEMFREE);
	return refusal;
}

static inline ALWAYS_INLINE int post_send(struct mthca_qp *qp, struct ibv_send_wr *wr,
					  struct ibv_send_wr **bad_wr, unsigned int variant)
{
	struct mthca_wq *sq = &qp->sq;
	enum mthca_refusal refusal = mthca_wq_check_open(sq);

	if (likely(!refusal)) {
		mthca_lock(&sq->lock);
		while (wr && !refusal)
			refusal = post_batch(qp, &wr, variant);
		mthca_unlock(&sq->lock);
	}
	if (likely(!refusal))
		return 0;

	*bad_wr = wr;
	return mthca_wq_refuse(sq, refusal);
}

static inline bool is_single(const struct ibv_send_wr *wr)
{
	return likely(wr && !wr->next) && wr->num_sge == 1 &&
	       !(wr->send_flags & ~MTHCA_PLAIN_FLAGS);
}

/* Defines a mode's ibv_post_send(), from two variants of post_send(). */
#define DEFINE_POST(name, mode)									\
	static MTHCA_NOINLINE int name##_list(struct mthca_qp *qp, struct ibv_send_wr *wr,	\
					      struct ibv_send_wr **bad_wr)			\
	{											\
		return post_send(qp, wr, bad_wr, mode);						\
	}											\
	int name(struct ibv_qp *ibqp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)	\
	{											\
		if (likely(is_single(wr)))							\
			return post_send(mthca_qp_of(ibqp), wr, bad_wr, (mode) | MTHCA_SINGLE);	\
		return name##_list(mthca_qp_of(ibqp), wr, bad_wr);				\
	}

DEFINE_POST(mthca_post_send_tavor, MTHCA_TAVOR)
DEFINE_POST(mthca_post_send_memfree, MTHCA_MEMFREE)
