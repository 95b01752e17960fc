/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The steps of posting a send (wqe.md sections 2 to 5), for both interfaces. */
#ifndef MTHCA_SEND_H
#define MTHCA_SEND_H

#include "wq.h"

#define MTHCA_PLAIN_FLAGS (IBV_SEND_SIGNALED | IBV_SEND_SOLICITED)
/* A header's flags, and the immediate after them as 0 */
#define MTHCA_SEND_FLAGS(bits) __cpu_to_be64((uint64_t)(MTHCA_WQE_SEND_ONE | (bits)) << 32)

/* What the WQE before it, and perhaps a doorbell, must say about a WQE. */
struct mthca_link {
	uint32_t opcode;
	uint32_t size;		/* units, and MTHCA_LINK_FENCE */
};

static inline struct mthca_link mthca_widen(struct mthca_short_link link)
{
	return (struct mthca_link){ link.opcode, link.size };
}

static inline uint32_t mthca_fence_bit(unsigned int send_flags)
{
	return send_flags & IBV_SEND_FENCE ? MTHCA_LINK_FENCE : 0;
}

/* What a WQE may have besides its header, its data and a datagram's address. */
enum mthca_wqe_part {
	MTHCA_PART_IMM = 1 << 0,
	MTHCA_PART_REMOTE = 1 << 1,
	MTHCA_PART_ATOMIC = 1 << 2,	/* a remote address, and the operands */
};

/* Any operation may be fenced, so adding that flag also tests for the opcode. */
static inline bool mthca_qp_takes(const struct mthca_qp *qp, size_t opcode,
				  unsigned int send_flags)
{
	return likely(opcode < MTHCA_OPERATIONS) &&
	       likely(!((send_flags | IBV_SEND_FENCE) & qp->operations[opcode].bad_flags));
}

/* Each writer returns the end of what it wrote. This one leaves the link. */
static inline ALWAYS_INLINE void *mthca_put_header(struct mthca_wqe_header *wqe,
						   unsigned int send_flags)
{
	static const __be64 hw_flags[] = {
		[0] = MTHCA_SEND_FLAGS(0),
		[IBV_SEND_SIGNALED] = MTHCA_SEND_FLAGS(MTHCA_WQE_SIGNALED),
		[IBV_SEND_SOLICITED] = MTHCA_SEND_FLAGS(MTHCA_WQE_SOLICITED),
		[MTHCA_PLAIN_FLAGS] = MTHCA_SEND_FLAGS(MTHCA_WQE_SIGNALED |
						       MTHCA_WQE_SOLICITED),
	};

	memcpy((void *)wqe + offsetof(struct mthca_wqe_header, flags),
	       &hw_flags[send_flags & MTHCA_PLAIN_FLAGS], sizeof(*hw_flags));
	return wqe + 1;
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

static inline void mthca_ask_for_checksums(struct mthca_wqe_header *wqe,
					   unsigned int send_flags)
{
	if (unlikely(send_flags & IBV_SEND_IP_CSUM))
		wqe->flags |= htobe32(MTHCA_WQE_IP_CSUM | MTHCA_WQE_L4_CSUM);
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
static inline ALWAYS_INLINE void mthca_copy_inline(void *to, const void *from, size_t length)
{
	if (mthca_rarely(length > 64))
		memcpy(to, from, length);
	else if (unlikely(length > 32))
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
	if (unlikely(!length))
		return seg;

	seg->length = htobe32(MTHCA_INLINE | length);
	return (void *)seg + align(sizeof(*seg) + length, MTHCA_WQE_UNIT);
}

/* How many WQEs the next batch may have. */
static inline ALWAYS_INLINE uint32_t mthca_batch_limit(uint32_t wanted,
						       unsigned int variant)
{
	return variant & MTHCA_MEMFREE ?
		min_t(uint32_t, wanted, MTHCA_SEND_MAX_BATCH) : wanted;
}

/* Links in the head slot, whose WQE is written, and steps past it. */
static inline ALWAYS_INLINE void
mthca_sq_append(struct mthca_cursor *at, struct mthca_link link,
		bool starts_batch, unsigned int variant)
{
	struct mthca_wqe_header *prev = at->last, *wqe = at->head->wqe;
	uint32_t size = link.size;

	/* First, because the only WQE of a queue is its own predecessor. */
	if (!(variant & MTHCA_MEMFREE)) {
		wqe->link_addr = 0;
		wqe->link_size = 0;
	}
	if (starts_batch || (variant & MTHCA_MEMFREE))
		size |= MTHCA_LINK_DOORBELL;

	mthca_publish(&prev->link_addr, at->head->addr | link.opcode);
	at->last = wqe;
	at->head->ordinal = ++at->posted;
	at->head = at->head->next;
	udma_to_device_barrier();
	mthca_publish(&prev->link_size, size);
}

/* Hands the card what was appended since @from. @first describes its first WQE. */
static inline ALWAYS_INLINE void
mthca_sq_announce(struct mthca_wq *sq, const struct mthca_cursor *from,
		  const struct mthca_cursor *to, struct mthca_link first,
		  unsigned int variant)
{
	uint32_t word0 = first.opcode;

	if (first.size & MTHCA_LINK_FENCE)
		word0 |= MTHCA_SEND_W0_FENCE;

	sq->at = *to;
	if (variant & MTHCA_MEMFREE) {
		mthca_wq_update_record(sq, to->posted);
		word0 |= FIELD_PREP(MTHCA_SEND_W0_FIRST, from->posted) |
			 FIELD_PREP(MTHCA_SEND_W0_COUNT,
				    to->posted - from->posted);
	} else {
		word0 |= from->head->addr;
	}

	udma_to_device_barrier();
	mthca_doorbell(sq->doorbell,
		       sq->number | mthca_words(word0, first.size & MTHCA_LINK_UNITS));
}

/* Posts the head slot, whose WQE is written. */
static inline ALWAYS_INLINE void
mthca_sq_post_head(struct mthca_wq *sq, struct mthca_link link, unsigned int variant)
{
	struct mthca_cursor from = sq->at, at = from;

	mthca_sq_append(&at, link, true, variant);
	mthca_sq_announce(sq, &from, &at, link, variant);
}

#endif
