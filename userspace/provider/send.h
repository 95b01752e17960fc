/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The steps of a send (wqe.md sections 2 to 5), which ibv_post_send(), ibv_wr_*() and
 * ibv_bind_mw() share: check it, write it into a free slot, append that, and ring.
 * The card cannot reach a slot before it is appended, so a refusal has nothing to undo.
 */
#ifndef MTHCA_SEND_H
#define MTHCA_SEND_H

#include "wq.h"

#define MTHCA_PLAIN_FLAGS (IBV_SEND_SIGNALED | IBV_SEND_SOLICITED)

/* What a WQE may have besides its header and its data. */
enum mthca_wqe_part {
	MTHCA_PART_IMM = 1 << 0,
	MTHCA_PART_ADDRESS = 1 << 1,	/* of a datagram */
	MTHCA_PART_REMOTE = 1 << 2,	/* a remote address */
	MTHCA_PART_ATOMIC = 1 << 3,	/* that, and the operands */
};

/* Any operation may be fenced, so adding that flag also tests for the opcode. */
static inline bool mthca_qp_takes(const struct mthca_qp *qp, size_t opcode, unsigned int flags)
{
	return opcode < MTHCA_OPERATIONS &&
	       !((flags | IBV_SEND_FENCE) & qp->operations[opcode].bad_flags);
}

#define MTHCA_OPCODES_OF_LATER_CARDS                                                   \
	(BIT(IBV_WR_LOCAL_INV) | BIT(IBV_WR_BIND_MW) | BIT(IBV_WR_SEND_WITH_INV) |      \
	 BIT(IBV_WR_TSO) | BIT(IBV_WR_FLUSH) | BIT(IBV_WR_ATOMIC_WRITE))

static inline enum mthca_refusal mthca_check_operation(const struct mthca_qp *qp, size_t opcode,
						       unsigned int flags)
{
	if (likely(mthca_qp_takes(qp, opcode, flags)))
		return MTHCA_ACCEPTED;

	if (opcode < 32 && (BIT(opcode) & MTHCA_OPCODES_OF_LATER_CARDS))
		return MTHCA_OPCODE_NOT_ON_CARD;
	if (!mthca_qp_takes(qp, opcode, 0))
		return MTHCA_OPCODE_NOT_ON_QP;
	if (!mthca_qp_takes(qp, opcode, flags & IBV_SEND_INLINE))
		return MTHCA_CANNOT_BE_INLINE;
	return qp->verbs.qp.qp_type == IBV_QPT_UD ? MTHCA_CHECKSUM_NOT_ON_CARD :
						    MTHCA_CHECKSUM_NOT_ON_QP;
}

static inline bool mthca_suits_atomic(const struct ibv_sge *sge, size_t count)
{
	return count == 1 && sge->length == MTHCA_ATOMIC_BYTES;
}

#define MTHCA_SEND_FLAGS(bits) __cpu_to_be32(MTHCA_WQE_SEND_ONE | (bits))

/* Each writer returns the end of what it wrote. This one leaves the link alone. */
static inline void *mthca_put_header(struct mthca_wqe_header *wqe, unsigned int flags)
{
	static const struct {
		__be32 flags;
		__be32 imm;
	} words[] = {
		[0] = { .flags = MTHCA_SEND_FLAGS(0) },
		[IBV_SEND_SIGNALED] = { .flags = MTHCA_SEND_FLAGS(MTHCA_WQE_SIGNALED) },
		[IBV_SEND_SOLICITED] = { .flags = MTHCA_SEND_FLAGS(MTHCA_WQE_SOLICITED) },
		[MTHCA_PLAIN_FLAGS] = { .flags = MTHCA_SEND_FLAGS(MTHCA_WQE_SIGNALED |
								  MTHCA_WQE_SOLICITED) },
	};

	memcpy((void *)wqe + offsetof(struct mthca_wqe_header, flags),
	       &words[flags & MTHCA_PLAIN_FLAGS], sizeof(*words));
	return wqe + 1;
}

static inline void mthca_ask_for_checksums(struct mthca_wqe_header *wqe, unsigned int flags)
{
	if (unlikely(flags & IBV_SEND_IP_CSUM))
		wqe->flags |= htobe32(MTHCA_WQE_IP_CSUM | MTHCA_WQE_L4_CSUM);
}

static inline void *mthca_put_remote(struct mthca_wqe_remote *seg,
				     uint64_t addr, uint32_t rkey)
{
	seg->addr = htobe64(addr);
	seg->rkey = htobe32(rkey);
	seg->reserved = 0;
	return seg + 1;
}

static inline void *mthca_put_atomic(struct mthca_wqe_atomic *seg,
				     uint64_t swap_add, uint64_t compare)
{
	seg->swap_add = htobe64(swap_add);
	seg->compare = htobe64(compare);
	return seg + 1;
}

/* The segment is in the same place in every WQE: its reserved words stay 0. */
static inline void *mthca_put_ud(struct mthca_wqe_ud *seg, struct ibv_ah *ibah,
				 uint32_t qpn, uint32_t qkey)
{
	seg->av = mthca_ah_of(ibah)->av;
	seg->dest_qpn = htobe32(FIELD_PREP(MTHCA_UD_DEST_QPN, qpn));
	seg->qkey = htobe32(qkey);
	return seg + 1;
}

static inline void *mthca_inline_payload(struct mthca_wqe_inline *seg)
{
	return seg + 1;
}

/* Copies @length bytes, from @size to twice that, as a head and a tail that overlap. */
static inline void mthca_copy_ends(void *to, const void *from, size_t length, size_t size)
{
	memcpy(to, from, size);
	memcpy(to + length - size, from + length - size, size);
}

/* For short data, a call would cost more than the copy. */
static inline void mthca_copy_inline(void *to, const void *from, size_t length)
{
	if (length > 64)
		memcpy(to, from, length);
	else if (length > 32)
		mthca_copy_ends(to, from, length, 32);
	else if (length >= 16)
		mthca_copy_ends(to, from, length, 16);
	else if (length >= 8)
		mthca_copy_ends(to, from, length, 8);
	else if (length >= 4)
		mthca_copy_ends(to, from, length, 4);
	else if (length >= 2)
		mthca_copy_ends(to, from, length, 2);
	else if (length)
		memcpy(to, from, 1);
}

/* Completes an inline segment, or leaves an empty one out. Returns its end. */
static inline void *mthca_end_inline(struct mthca_wqe_inline *seg, uint32_t length)
{
	if (!length)
		return seg;

	seg->length = htobe32(MTHCA_INLINE | length);
	return (void *)seg + align(sizeof(*seg) + length, MTHCA_WQE_UNIT);
}

static inline struct mthca_link mthca_link_to(const struct mthca_wqe_header *wqe, const void *end,
					      uint32_t hw_opcode, unsigned int flags)
{
	return (struct mthca_link){
		.opcode = hw_opcode,
		.size = FIELD_PREP(MTHCA_LINK_UNITS, mthca_units(wqe, end)) |
			(flags & IBV_SEND_FENCE ? MTHCA_LINK_FENCE : 0),
	};
}

/* Tells the card of a batch (doorbells.md). */
static inline ALWAYS_INLINE void mthca_sq_ring(struct mthca_wq *sq, struct mthca_batch *batch,
					       bool memfree)
{
	uint32_t word0 = batch->first.opcode, size = batch->first.size;

	if (size & MTHCA_LINK_FENCE)
		word0 |= MTHCA_SEND_W0_FENCE;
	if (memfree)
		word0 |= FIELD_PREP(MTHCA_SEND_W0_FIRST, sq->posted) |
			 FIELD_PREP(MTHCA_SEND_W0_COUNT, batch->count);
	else
		word0 |= mthca_wq_addr(sq, sq->head);

	mthca_batch_commit(sq, batch);
	if (memfree)
		mthca_wq_update_record(sq);
	udma_to_device_barrier();
	mthca_doorbell(sq->doorbell,
		       mthca_words(word0, FIELD_PREP(MTHCA_SEND_W1_QPN, sq->number) |
					  FIELD_PREP(MTHCA_SEND_W1_UNITS, size)));
}

/* Adds @wqe, which is in the batch's next slot, and links the WQE before it to it. */
static inline ALWAYS_INLINE void mthca_sq_append(struct mthca_wq *sq, struct mthca_batch *batch,
						 struct mthca_wqe_header *wqe,
						 struct mthca_link link, bool memfree)
{
	/* The bit says that a doorbell announces this WQE. In Tavor mode only the first has one. */
	uint32_t size = link.size | (memfree || !batch->count ? MTHCA_LINK_DOORBELL : 0);
	struct mthca_wqe_header *prev = sq->last;

	if (!batch->count)
		batch->first = link;
	batch->count++;
	batch->slot = mthca_wq_next(sq, batch->slot);
	sq->last = wqe;

	/* First, because the only WQE of a queue is its own predecessor. */
	if (!memfree) {
		wqe->link_addr = 0;
		wqe->link_size = 0;
	}
	mthca_publish(&prev->link_addr, mthca_wq_addr_of(sq, wqe) | link.opcode);
	udma_to_device_barrier();
	mthca_publish(&prev->link_size, size);
}

/* A mem-free doorbell counts its WQEs in eight bits. */
static inline struct mthca_batch mthca_sq_start_batch(struct mthca_wq *sq, bool memfree)
{
	return mthca_batch_start(sq, memfree ? MTHCA_SEND_MAX_BATCH : UINT32_MAX);
}

#endif
