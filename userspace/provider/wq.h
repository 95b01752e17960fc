/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What send, receive and shared receive queues have in common. */
#ifndef MTHCA_WQ_H
#define MTHCA_WQ_H

#include <string.h>

#include "mthca.h"

/* The longest scatter/gather entry. The card takes its length as 0. */
#define MTHCA_MAX_SGE_LENGTH (UINT32_C(1) << 31)

/* Ends a scatter list that does not fill its WQE. */
extern const struct mthca_wqe_data mthca_list_end __attribute__((__visibility__("hidden")));

/*
 * Each way of posting is written once, as an inline function that takes these as a
 * constant argument. The compiler makes a routine for each value that is used.
 */
enum mthca_variant {
	MTHCA_TAVOR = 0,
	MTHCA_MEMFREE = 1 << 0,
	MTHCA_SHARED = 1 << 1,		/* the queue is an SRQ */
	MTHCA_SINGLE = 1 << 2,		/* one request, with one entry and no unusual flag */
};

/* The WQEs that one doorbell announces. They start at the queue's head. */
struct mthca_batch {
	uint32_t count;
	uint32_t most;
	uint32_t slot;			/* for the next */
	struct mthca_link first;
};

void mthca_wq_shape(struct mthca_wq *wq, struct mthca_pd *pd, uint32_t min_slots,
		    uint32_t wqe_size, uint32_t min_base);
uint64_t *mthca_alloc_wr_ids(size_t slots);
int mthca_wq_init(struct mthca_wq *wq, const struct mthca_buf *buf, enum mthca_record_type type);
void mthca_wq_start(struct mthca_wq *wq, uint32_t number, uint32_t max_sge);
void mthca_wq_rewind(struct mthca_wq *wq);
void mthca_wq_free(struct mthca_wq *wq);

static inline uint32_t mthca_wq_stride(const struct mthca_wq *wq)
{
	return UINT32_C(1) << wq->log_stride;
}

/* The card knows a slot by this address. */
static inline uint32_t mthca_wq_addr(const struct mthca_wq *wq, uint32_t slot)
{
	return wq->base + (slot << wq->log_stride);
}

/* An address outside the queue gives wq->slots or more. */
static inline uint32_t mthca_wq_slot_at(const struct mthca_wq *wq, uint32_t addr)
{
	return (addr - wq->base) >> wq->log_stride;
}

static inline struct mthca_wqe_header *mthca_wq_wqe(const struct mthca_wq *wq, uint32_t slot)
{
	return wq->buffer + mthca_wq_addr(wq, slot);
}

static inline uint32_t mthca_wq_addr_of(const struct mthca_wq *wq, const void *wqe)
{
	return wqe - wq->buffer;
}

static inline uint32_t mthca_wq_end(const struct mthca_wq *wq)
{
	return mthca_wq_addr(wq, wq->slots);
}

/* The slot after this one, in a circle. */
static inline uint32_t mthca_wq_next(const struct mthca_wq *wq, uint32_t slot)
{
	return unlikely(slot + 1 == wq->slots) ? 0 : slot + 1;
}

static inline enum mthca_refusal mthca_wq_check_open(const struct mthca_wq *wq)
{
	return wq->status->stopped ? MTHCA_CARD_STOPPED : wq->barred;
}

static inline int mthca_wq_refuse(const struct mthca_wq *wq, enum mthca_refusal refusal)
{
	return mthca_report_refusal(wq->context, wq->shared ? "SRQ" : "QP", wq->number, refusal);
}

static inline uint32_t mthca_wq_room(struct mthca_wq *wq)
{
	return atomic_load_explicit(&wq->retired, memory_order_acquire) +
	       wq->capacity - wq->posted;
}

static inline struct mthca_batch mthca_batch_start(struct mthca_wq *wq, uint32_t most)
{
	return (struct mthca_batch){ .most = min(mthca_wq_room(wq), most), .slot = wq->head };
}

static inline void mthca_batch_commit(struct mthca_wq *wq, const struct mthca_batch *batch)
{
	wq->head = batch->slot;
	wq->posted += batch->count;
}

static inline struct mthca_srq *mthca_srq_of_wq(struct mthca_wq *wq)
{
	return container_of(wq, struct mthca_srq, wq);
}

/* An SRQ's slot goes to the end of the list that the card follows (srq.md section 3). */
static inline ALWAYS_INLINE void mthca_srq_retire(struct mthca_wq *wq, uint32_t slot,
						  const struct mthca_cq *cq)
{
	struct mthca_srq *srq = mthca_srq_of_wq(wq);
	bool contended = srq->only_cq != cq && (cq->lock.needed || wq->lock.needed);

	if (contended)
		mthca_lock(&srq->tail_lock);
	mthca_publish(&mthca_wq_wqe(wq, srq->tail)->link_addr,
		      mthca_wq_addr(wq, slot) | MTHCA_LINK_RECV_ONE);
	srq->successors[srq->tail] = slot;
	srq->tail = slot;
	atomic_store_explicit(&wq->retired, mthca_load(&wq->retired) + 1, memory_order_release);
	if (contended)
		mthca_unlock(&srq->tail_lock);
}

/* Frees a slot of an SQ or RQ, and the unsignalled ones before it. */
static inline void mthca_wq_retire(struct mthca_wq *wq, uint32_t slot)
{
	/* Slots complete in order, so one that this lap has passed is of the next. */
	if (unlikely(slot < mthca_load(&wq->retired) - wq->lap))
		wq->lap += wq->slots;
	atomic_store_explicit(&wq->retired, wq->lap + slot + 1, memory_order_release);
}

/* Whether the card takes this length as it stands. */
static inline bool mthca_is_plain_length(uint32_t length)
{
	return length && length < MTHCA_MAX_SGE_LENGTH;
}

static inline void *mthca_put_pointer(struct mthca_wqe_data *data, const struct ibv_sge *sge,
				      uint32_t length)
{
	/* Stores limit the speed of a post, so the first two words share one. */
	__be64 length_and_lkey = htobe64(mthca_words(length, sge->lkey));

	memcpy(data, &length_and_lkey, sizeof(length_and_lkey));
	data->addr = htobe64(sge->addr);
	return data + 1;
}

/* Writes a scatter/gather list without its empty entries, and moves *@end past it. */
static inline ALWAYS_INLINE enum mthca_refusal
mthca_put_sges(const struct mthca_wq *wq, void **end, const struct ibv_sge *sge, size_t count)
{
	/* Every queue that has slots takes one entry. */
	if (count == 1 && likely(mthca_is_plain_length(sge->length))) {
		*end = mthca_put_pointer(*end, sge, sge->length);
		return MTHCA_ACCEPTED;
	}
	if (unlikely(count > wq->max_sge))
		return MTHCA_TOO_MANY_ENTRIES;

	for (; count; count--, sge++) {
		if (likely(mthca_is_plain_length(sge->length)))
			*end = mthca_put_pointer(*end, sge, sge->length);
		else if (sge->length == MTHCA_MAX_SGE_LENGTH)
			*end = mthca_put_pointer(*end, sge, 0);
		else if (sge->length)
			return MTHCA_ENTRY_TOO_LONG;
	}
	return MTHCA_ACCEPTED;
}

static inline uint32_t mthca_units(const void *start, const void *end)
{
	return (size_t)(end - start) / MTHCA_WQE_UNIT;
}

/* Mem-free: the record is how the card learns how many WQEs there are. */
static inline void mthca_wq_update_record(struct mthca_wq *wq)
{
	uint32_t posted = wq->posted;

	udma_to_device_barrier();
	mthca_publish(&wq->record.words->counter, FIELD_PREP(MTHCA_RECORD_WQE_COUNT, posted));
}

#endif
