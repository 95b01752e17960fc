/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What send, receive and shared receive queues have in common. */
#ifndef MTHCA_WQ_H
#define MTHCA_WQ_H

#include <string.h>

#include "mthca.h"

/* The longest scatter/gather entry. The card takes its length as 0. */
#define MTHCA_MAX_SGE_LENGTH (UINT32_C(1) << 31)

extern const struct mthca_wqe_data mthca_list_end __attribute__((__visibility__("hidden")));

void mthca_wq_shape(struct mthca_wq *wq, uint32_t min_slots, uint32_t wqe_size,
		    uint32_t min_base);
int mthca_wq_init(struct mthca_wq *wq, struct mthca_context *ctx,
		  const struct mthca_buf *buf, enum mthca_record_type type);
void mthca_wq_start(struct mthca_wq *wq, uint32_t number, uint32_t max_sge);
void mthca_wq_rewind(struct mthca_wq *wq);
void mthca_wq_free(struct mthca_wq *wq, struct mthca_context *ctx);

static inline uint32_t mthca_wq_stride(const struct mthca_wq *wq)
{
	return UINT32_C(1) << wq->log_stride;
}

static inline uint32_t mthca_wq_end(const struct mthca_wq *wq)
{
	return wq->base + (wq->slot_count << wq->log_stride);
}

static inline uint32_t mthca_wq_room(struct mthca_wq *wq)
{
	return atomic_load_explicit(&wq->retired, memory_order_acquire) +
	       wq->capacity - wq->at.posted;
}

/* False if the offset, which comes from a CQE, lies outside the queue. */
static inline bool mthca_wq_find(const struct mthca_wq *wq, uint32_t offset,
				 struct mthca_slot **slot)
{
	size_t index = (size_t)offset >> wq->log_stride;

	if (unlikely(index >= wq->slot_count))
		return false;

	*slot = &wq->slots[index];
	return true;
}

/* Whether the locked queue has room for a WQE. If not, it is unlocked. */
static inline bool mthca_wq_reserve(struct mthca_wq *wq)
{
	if (likely(mthca_wq_room(wq)))
		return true;

	mthca_unlock(&wq->lock);
	return false;
}

/* Frees this slot of an SQ or RQ, and the unsignalled ones before it. */
static inline void mthca_wq_retire(struct mthca_wq *wq,
				   const struct mthca_slot *slot)
{
	atomic_store_explicit(&wq->retired, slot->ordinal,
			      memory_order_release);
}

/* Puts a slot at the end of the free list. The caller has locked @cq. */
static inline ALWAYS_INLINE void mthca_srq_retire(struct mthca_srq *srq,
						  struct mthca_slot *slot,
						  const struct mthca_cq *cq)
{
	mthca_lock(&srq->tail_lock, srq->only_cq == cq ? 0 : cq->variant | srq->wq.variant);
	srq->tail->next = slot;
	mthca_publish(&srq->tail->wqe->link_addr,
		      slot->addr | MTHCA_LINK_RECV_ONE);
	srq->tail = slot;
	atomic_store_explicit(&srq->wq.retired, mthca_count(&srq->wq.retired) + 1,
			      memory_order_release);
	mthca_unlock(&srq->tail_lock);
}

/* Whether the card takes this entry's length as it stands. */
static inline bool mthca_sge_is_plain(const struct ibv_sge *sge)
{
	return sge->length && sge->length < MTHCA_MAX_SGE_LENGTH;
}

static inline void mthca_put_pointer(struct mthca_wqe_data *data,
				     const struct ibv_sge *sge)
{
	/* Stores limit the speed of a post, so the first two words share one. */
	__be64 length_and_lkey = htobe64(mthca_words(sge->length, sge->lkey));

	memcpy(data, &length_and_lkey, sizeof(length_and_lkey));
	data->addr = htobe64(sge->addr);
}

/*
 * Leaves out empty entries, and returns the end of what it wrote, or NULL if
 * there are too many or one is too long. A pass of its own to find that out
 * would cost half as much again, and the card does not read a free slot.
 */
static inline ALWAYS_INLINE struct mthca_wqe_data *
mthca_put_sges(const struct mthca_wq *wq, struct mthca_wqe_data *data,
	       const struct ibv_sge *sge, size_t count)
{
	if (count == 1 && likely(mthca_sge_is_plain(sge))) {
		mthca_put_pointer(data, sge);
		return data + 1;
	}
	if (unlikely(count > wq->max_sge))
		return NULL;

	for (const struct ibv_sge *end = sge + count; sge != end; sge++) {
		struct ibv_sge entry = *sge;

		if (unlikely(!mthca_sge_is_plain(&entry))) {
			if (!entry.length)
				continue;
			if (entry.length > MTHCA_MAX_SGE_LENGTH)
				return NULL;
			entry.length = 0;
		}
		mthca_put_pointer(data++, &entry);
	}
	return data;
}

static inline uint32_t mthca_units(const struct mthca_wqe_header *wqe,
				   const void *end)
{
	return (size_t)((const char *)end - (const char *)wqe) / MTHCA_WQE_UNIT;
}

/* Mem-free: the record is how the card learns how many WQEs there are. */
static inline ALWAYS_INLINE void mthca_wq_update_record(struct mthca_wq *wq,
							uint32_t posted)
{
	udma_to_device_barrier();
	mthca_publish(&wq->record.words->counter,
		      FIELD_PREP(MTHCA_RECORD_WQE_COUNT, posted));
}

#endif
