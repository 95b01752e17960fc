// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Laying out work queues (compat.md section 5) and preparing their slots. */
#include <config.h>

#include "wq.h"

const struct mthca_wqe_data mthca_list_end = {
	.lkey = __cpu_to_be32(MTHCA_LKEY_END),
};

/* The kernel does the same sums on its own, and both must agree. */
void mthca_wq_shape(struct mthca_wq *wq, uint32_t min_slots, uint32_t wqe_size,
		    uint32_t min_base)
{
	wq->slot_count = min_slots;
	if (min_slots && (wq->variant & MTHCA_MEMFREE))
		wq->slot_count = UINT32_C(1) << mthca_order(min_slots);

	/* The last free slot of an SRQ has no successor to point at yet. */
	wq->capacity = wq->slot_count - !!(wq->variant & MTHCA_SHARED);
	wq->log_stride = mthca_order(max_t(uint32_t, wqe_size,
					   MTHCA_WQE_MIN_STRIDE));
	wq->base = align(min_base, mthca_wq_stride(wq));
}

/* mthca_wq_free() undoes this, even after a failure. */
int mthca_wq_init(struct mthca_wq *wq, struct mthca_context *ctx,
		  const struct mthca_buf *buf, enum mthca_record_type type)
{
	uint32_t count = wq->slot_count;

	wq->slots = calloc(count ? count : 1, sizeof(*wq->slots));
	if (!wq->slots)
		return ENOMEM;

	for (uint32_t i = 0; i < count; i++) {
		struct mthca_slot *slot = &wq->slots[i];

		slot->next = i + 1 < count ? slot + 1 : wq->slots;
		slot->addr = wq->base + (i << wq->log_stride);
		slot->wqe = buf->addr + slot->addr;
	}

	wq->context = &ctx->verbs.context;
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

	switch (wq->variant & (MTHCA_MEMFREE | MTHCA_SHARED)) {
	case 0:
		wqe->link_addr |= htobe32(MTHCA_LINK_RECV_ONE);
		wqe->flags = htobe32(MTHCA_WQE_SIGNALED);
		return;
	case MTHCA_MEMFREE:
		wqe->link_size = htobe32(1 + wq->max_sge);
		break;
	default:
		wqe->link_addr |= htobe32(MTHCA_LINK_RECV_ONE);
		break;
	}

	for (uint32_t i = 0; i < entries; i++)
		list[i] = mthca_list_end;
}

/* Finishes the queue with what the kernel answered. */
void mthca_wq_start(struct mthca_wq *wq, uint32_t number, uint32_t max_sge)
{
	bool is_send = wq->record.type == MTHCA_RECORD_SQ;

	static_assert(MTHCA_SEND_W1_QPN == MTHCA_RECV_W1_NUMBER,
		      "one number serves both doorbells");
	wq->number = FIELD_PREP(MTHCA_SEND_W1_QPN, number);
	wq->max_sge = max_sge;
	mthca_record_assign(&wq->record, number);

	/* Only a Tavor-mode SQ starts with no links. */
	if (is_send && !(wq->variant & MTHCA_MEMFREE))
		return;

	for (uint32_t i = 0; i < wq->slot_count; i++) {
		struct mthca_slot *slot = &wq->slots[i];

		slot->wqe->link_addr = htobe32(slot->next->addr);
		if (!is_send)
			prepare_recv(wq, slot->wqe);
	}
	if (wq->variant & MTHCA_SHARED)
		wq->at.last->link_addr = 0;
}

void mthca_wq_rewind(struct mthca_wq *wq)
{
	mthca_lock(&wq->lock, wq->variant);
	wq->at.posted = 0;
	atomic_store(&wq->retired, 0);
	wq->at.head = wq->slots;
	wq->at.last = wq->slots[wq->slot_count ? wq->slot_count - 1 : 0].wqe;
	if (wq->record.words)
		mthca_wq_update_record(wq, 0);
	mthca_unlock(&wq->lock);
}

void mthca_wq_free(struct mthca_wq *wq, struct mthca_context *ctx)
{
	mthca_record_put(ctx, &wq->record);
	free(wq->slots);
}
