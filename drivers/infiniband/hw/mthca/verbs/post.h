/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What send and receive posting share. A WQE is written into a free slot while
 * it is checked, and linked only afterwards, so a rejected one leaves no trace.
 */
#ifndef MTHCA_POST_H
#define MTHCA_POST_H

#include "verbs/queue.h"

/* Returns the end of the pointers written, or NULL if an entry is too long. */
static __always_inline struct mthca_wqe_data *
mthca_write_sges(struct mthca_wqe_data *data, const struct ib_sge *sge, unsigned int count)
{
	const struct ib_sge *end = sge + count;

	for (; sge != end; sge++) {
		u32 length = sge->length;

		/* The card takes 0 for 2 GiB, so an empty entry must be left out. */
		if (unlikely((s32)length <= 0)) {
			if (!length)
				continue;
			if (length != SZ_2G)
				return NULL;
			length = 0;
		}
		data->length = cpu_to_be32(length);
		data->lkey = cpu_to_be32(sge->lkey);
		data->addr = cpu_to_be64(sge->addr);
		data++;
	}
	return data;
}

static __always_inline u32 mthca_wqe_units(const struct mthca_wqe_header *wqe, const void *end)
{
	return (size_t)(end - (const void *)wqe) / MTHCA_WQE_UNIT;
}

/* @held WQEs have been written, and are not posted yet. */
static __always_inline bool mthca_wq_full(const struct mthca_wq *wq, u32 held)
{
	/* Pairs with mthca_wq_retire(), which is then done with the slot. */
	return wq->posted + held - smp_load_acquire(&wq->retired) >= wq->shape.slots;
}

static __always_inline void mthca_wq_advance(struct mthca_wq *wq, struct mthca_wqe_slot *slot,
					     u64 wr_id)
{
	u32 posted = wq->posted + 1;

	slot->wr_id = wr_id;
	slot->ordinal = posted;
	wq->head = slot->next;
	wq->last_wqe = slot->wqe;
	/* Pairs with mthca_wq_outstanding(): on a dead card no doorbell orders the ID. */
	smp_store_release(&wq->posted, posted);
}

static __always_inline void mthca_publish_wqes(struct mthca_record *record, u32 posted)
{
	/* The WQEs and their links, then the count that hands them over. */
	dma_wmb();
	WRITE_ONCE(record->cpu->counter, cpu_to_be32(posted & MTHCA_RECORD_WQE_COUNT));
}

int mthca_tavor_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr);
int mthca_memfree_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			    const struct ib_send_wr **bad_wr);
void mthca_end_scatter_lists(struct mthca_wqe_header *wqe, const struct mthca_wq_shape *shape);
int mthca_tavor_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr);
int mthca_memfree_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr);
int mthca_tavor_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			      const struct ib_recv_wr **bad_wr);
int mthca_memfree_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
				const struct ib_recv_wr **bad_wr);

#endif /* MTHCA_POST_H */
