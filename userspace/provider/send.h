/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The steps of posting a send (wqe.md sections 2 to 5), for both interfaces. */
#ifndef MTHCA_SEND_H
#define MTHCA_SEND_H

#include <string.h>

#include "wq.h"

#define MTHCA_ATOMIC_BYTES 8

/* What the WQE before it, and perhaps a doorbell, must say about a WQE. */
struct mthca_link {
	uint32_t opcode;
	uint32_t size;		/* MTHCA_LINK_UNITS and MTHCA_LINK_FENCE */
};

MTHCA_BODY uint32_t mthca_fence_of(unsigned int send_flags)
{
	return send_flags & IBV_SEND_FENCE ? MTHCA_LINK_FENCE : 0;
}

/* 0, or why a request may not have these flags. */
MTHCA_BODY int mthca_check_flags(const struct mthca_qp *qp,
				 unsigned int send_flags)
{
	unsigned int refused = send_flags & ~qp->send_flags;

	if (likely(!refused))
		return 0;
	return refused == IBV_SEND_IP_CSUM &&
	       (qp->sq.variant & MTHCA_DATAGRAM) ? EOPNOTSUPP : EINVAL;
}

/* Each writer returns the end of what it wrote. This one leaves the link. */
MTHCA_BODY void *mthca_put_header(struct mthca_wqe_header *wqe,
				  unsigned int send_flags, __be32 imm)
{
	static const uint8_t hw_flags[] = {
		[0] = MTHCA_WQE_SEND_ONE,
		[IBV_SEND_SIGNALED] = MTHCA_WQE_SEND_ONE | MTHCA_WQE_SIGNALED,
		[IBV_SEND_SOLICITED] = MTHCA_WQE_SEND_ONE | MTHCA_WQE_SOLICITED,
		[IBV_SEND_SIGNALED | IBV_SEND_SOLICITED] =
			MTHCA_WQE_SEND_ONE | MTHCA_WQE_SIGNALED |
			MTHCA_WQE_SOLICITED,
	};
	uint32_t flags = hw_flags[send_flags &
				  (IBV_SEND_SIGNALED | IBV_SEND_SOLICITED)];

	if (send_flags & IBV_SEND_IP_CSUM)
		flags |= MTHCA_WQE_IP_CSUM | MTHCA_WQE_L4_CSUM;
	wqe->flags = htobe32(flags);
	wqe->imm = imm;
	return wqe + 1;
}

MTHCA_BODY void *mthca_put_remote(struct mthca_wqe_remote *seg, uint64_t addr,
				  uint32_t rkey)
{
	seg->addr = htobe64(addr);
	seg->rkey = htobe32(rkey);
	seg->reserved = 0;
	return seg + 1;
}

MTHCA_BODY void *mthca_put_atomic(struct mthca_wqe_atomic *seg,
				  uint64_t swap_add, uint64_t compare)
{
	seg->swap_add = htobe64(swap_add);
	seg->compare = htobe64(compare);
	return seg + 1;
}

/* The segment is in the same place in every WQE: its reserved words stay 0. */
MTHCA_BODY void *mthca_put_ud(struct mthca_wqe_ud *seg, struct ibv_ah *ibah,
			      uint32_t qpn, uint32_t qkey)
{
	seg->av = mthca_ah_of(ibah)->av;
	seg->dest_qpn = htobe32(FIELD_PREP(MTHCA_UD_DEST_QPN, qpn));
	seg->qkey = htobe32(qkey);
	return seg + 1;
}

MTHCA_BODY void *mthca_inline_payload(struct mthca_wqe_inline *seg)
{
	return seg + 1;
}

/* Completes an inline segment. An empty one is left out. */
MTHCA_BODY void *mthca_put_inline(struct mthca_wqe_inline *seg, uint32_t length)
{
	if (unlikely(!length))
		return seg;

	seg->length = htobe32(MTHCA_INLINE | length);
	return (void *)seg + align(sizeof(*seg) + length, MTHCA_WQE_UNIT);
}

/* How many WQEs the next batch may have. */
MTHCA_BODY uint32_t mthca_batch_limit(uint32_t wanted, unsigned int variant)
{
	return variant & MTHCA_MEMFREE ?
		min_t(uint32_t, wanted, MTHCA_SEND_MAX_BATCH) : wanted;
}

/* Links in the head slot, whose WQE is written, and steps past it. */
MTHCA_BODY void mthca_sq_append(struct mthca_cursor *at, struct mthca_link link,
				bool starts_batch, unsigned int variant)
{
	struct mthca_wqe_header *prev = at->last->wqe, *wqe = at->head->wqe;

	/* First, because the only WQE of a queue is its own predecessor. */
	if (!(variant & MTHCA_MEMFREE)) {
		wqe->link_addr = 0;
		wqe->link_size = 0;
	}
	if (starts_batch || (variant & MTHCA_MEMFREE))
		link.size |= MTHCA_LINK_DOORBELL;

	mthca_publish(&prev->link_addr, at->head->addr | link.opcode);
	mthca_cursor_step(at, 0);
	udma_to_device_barrier();
	mthca_publish(&prev->link_size, link.size);
}

/* Hands a batch to the card. @first describes its first WQE. */
MTHCA_BODY void mthca_sq_announce(struct mthca_wq *sq,
				  const struct mthca_cursor *from,
				  const struct mthca_cursor *to,
				  struct mthca_link first, unsigned int variant)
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
	mthca_doorbell(sq->doorbell, word0,
		       sq->number | (first.size & MTHCA_SEND_W1_UNITS));
}

#endif
