// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Laying out work queues (compat.md section 5) and preparing their slots. */
#include <config.h>

#include "wq.h"

const struct mthca_wqe_data mthca_list_end = {
	.lkey = __cpu_to_be32(MTHCA_LKEY_END),
};

/* The kernel does the same sums on its own, and both must agree. */
void mthca_wq_shape(struct mthca_wq *wq, struct mthca_pd *pd, uint32_t min_slots,
		    uint32_t wqe_size, uint32_t min_base)
{
	wq->context = pd->ibv.context;
	wq->memfree = mthca_context_of(wq->context)->memfree;
	wq->lock.needed = mthca_pd_needs_locks(pd);

	wq->slots = min_slots;
	if (min_slots && wq->memfree)
		wq->slots = UINT32_C(1) << mthca_order(min_slots);

	/* The last free slot of an SRQ has no successor to point at yet. */
	wq->capacity = wq->slots - wq->shared;
	wq->log_stride = mthca_order(max_t(uint32_t, wqe_size,
					   MTHCA_WQE_MIN_STRIDE));
	wq->base = align(min_base, mthca_wq_stride(wq));
}

/* Not zeroed, so that it takes no memory before it is used. */
uint64_t *mthca_alloc_wr_ids(size_t slots)
{
	return malloc((slots ? slots : 1) * sizeof(uint64_t));
}

/* mthca_wq_free() undoes this, even after a failure. */
int mthca_wq_init(struct mthca_wq *wq, const struct mthca_buf *buf, enum mthca_record_type type)
{
	struct mthca_context *ctx = mthca_context_of(wq->context);

	wq->buffer = buf->addr;
	wq->status = ctx->status;
	wq->doorbell = ctx->uar + (type == MTHCA_RECORD_SQ ? MTHCA_UAR_SEND :
							     MTHCA_UAR_RECV);
	mthca_wq_rewind(wq);
	return mthca_record_get(ctx, &wq->record, type);
}

/* Writes the words of a receive WQE that no post changes. */
static void prepare_recv(const struct mthca_wq *wq, struct mthca_wqe_header *wqe)
{
	struct mthca_wqe_data *list = (void *)(wqe + 1);
	uint32_t entries = mthca_wq_stride(wq) / MTHCA_WQE_UNIT - 1;

	if (wq->memfree && !wq->shared)
		wqe->link_size = htobe32(1 + wq->max_sge);
	else
		wqe->link_addr |= htobe32(MTHCA_LINK_RECV_ONE);

	if (!wq->memfree && !wq->shared) {
		wqe->flags = htobe32(MTHCA_WQE_SIGNALED);
		return;
	}
	for (uint32_t i = 0; i < entries; i++)
		list[i] = mthca_list_end;
}

/* Finishes the queue with what the kernel answered. */
void mthca_wq_start(struct mthca_wq *wq, uint32_t number, uint32_t max_sge)
{
	bool is_send = wq->record.type == MTHCA_RECORD_SQ;

	wq->number = number;
	wq->max_sge = max_sge;
	mthca_record_assign(&wq->record, number);

	/* Only a Tavor-mode SQ starts with no links. */
	if (is_send && !wq->memfree)
		return;

	for (uint32_t slot = 0; slot < wq->slots; slot++) {
		struct mthca_wqe_header *wqe = mthca_wq_wqe(wq, slot);

		wqe->link_addr = htobe32(mthca_wq_addr(wq, mthca_wq_next(wq, slot)));
		if (!is_send)
			prepare_recv(wq, wqe);
	}
	if (wq->shared)
		wq->last->link_addr = 0;
}

void mthca_wq_rewind(struct mthca_wq *wq)
{
	mthca_lock(&wq->lock);
	wq->head = 0;
	wq->last = mthca_wq_wqe(wq, wq->slots ? wq->slots - 1 : 0);
	wq->posted = 0;
	wq->lap = 0;
	mthca_store(&wq->retired, 0);
	if (wq->record.words)
		mthca_wq_update_record(wq);
	mthca_unlock(&wq->lock);
}

void mthca_wq_free(struct mthca_wq *wq)
{
	mthca_record_put(mthca_context_of(wq->context), &wq->record);
}
