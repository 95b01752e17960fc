/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Walking a CQ ring (cq.md section 4). */
#ifndef MTHCA_CQ_H
#define MTHCA_CQ_H

#include "mthca.h"

/* The caller issues mthca_read_barrier() before it reads the rest. */
static inline bool mthca_cqe_is_ready(const struct mthca_cqe *cqe)
{
	return !(cqe->owner & MTHCA_CQE_DEVICE_OWNED);
}

static inline void mthca_cqe_give_back(struct mthca_cqe *cqe)
{
	atomic_store_explicit((_Atomic(uint8_t) *)&cqe->owner,
			      MTHCA_CQE_DEVICE_OWNED, memory_order_relaxed);
}

static inline bool mthca_cqe_is_error(const struct mthca_cqe *cqe)
{
	return cqe->opcode >= MTHCA_CQE_RECV_ERROR;
}

static inline bool mthca_cqe_is_send(const struct mthca_cqe *cqe)
{
	return mthca_cqe_is_error(cqe) ? cqe->opcode == MTHCA_CQE_SEND_ERROR :
					 cqe->queue & MTHCA_CQE_IS_SEND;
}

static inline struct mthca_cqe *mthca_cq_next(struct mthca_cq *cq)
{
	return atomic_load_explicit(&cq->next, memory_order_relaxed);
}

static inline void mthca_cq_set_next(struct mthca_cq *cq, struct mthca_cqe *cqe)
{
	atomic_store_explicit(&cq->next, cqe, memory_order_relaxed);
}

/* Makes @cqe, or the first entry if that is the ring's end, the next to poll. */
static inline struct mthca_cqe *mthca_cq_move_to(struct mthca_cq *cq,
						 struct mthca_cqe *cqe)
{
	if (unlikely(cqe == cq->ring_end))
		cqe = cq->ring;
	mthca_cq_set_next(cq, cqe);
	return cqe;
}

/* Gives back the next entry to poll, @cqe, and returns the one after it. */
static inline struct mthca_cqe *mthca_cq_consume(struct mthca_cq *cq,
						 struct mthca_cqe *cqe)
{
	mthca_cqe_give_back(cqe);
	return mthca_cq_move_to(cq, cqe + 1);
}

/* Lets ibv_wc_read_*() outlast a change to the ring. */
static inline void mthca_cq_copy_current(struct mthca_cq *cq)
{
	if (cq->current && cq->current != &cq->copy) {
		cq->copy = *cq->current;
		cq->current = &cq->copy;
	}
}

/* With the fence, whoever sees a change to the CQ also sees that it was locked. */
static inline bool mthca_cq_try_lock(struct mthca_cq *cq, unsigned int variant)
{
	if (!(variant & MTHCA_LOCKED))
		return true;
	if (!mthca_try_hold(&cq->lock.sequence))
		return false;
	atomic_thread_fence(memory_order_release);
	return true;
}

static inline void mthca_cq_lock(struct mthca_cq *cq, unsigned int variant)
{
	if (!(variant & MTHCA_LOCKED))
		return;
	mthca_hold(&cq->lock.sequence);
	atomic_thread_fence(memory_order_release);
}

static inline void mthca_cq_unlock(struct mthca_cq *cq, unsigned int variant)
{
	if (variant & MTHCA_LOCKED)
		atomic_store_explicit(&cq->lock.sequence,
				      mthca_count(&cq->lock.sequence) + 1,
				      memory_order_release);
}

/*
 * An idle poller reads the CQ as under a seqlock: the answer counts only if
 * nobody held the lock meanwhile, to consume, sweep or resize. The entry stays
 * readable even then, since a CQ keeps the addresses of every ring it has had.
 * The CQ of a stopped card is never idle: its poll has an error to report.
 */
static inline bool mthca_cq_is_idle(struct mthca_cq *cq)
{
	unsigned int before = atomic_load_explicit(&cq->lock.sequence,
						   memory_order_acquire);
	unsigned int changed;

	if (mthca_cqe_is_ready(mthca_cq_next(cq)))
		return false;

	atomic_thread_fence(memory_order_acquire);
	changed = mthca_count(&cq->lock.sequence) ^ (before & ~MTHCA_LOCK_HELD);
	return likely(!(changed | cq->status->stopped));
}

/* Whether the card has stopped, and all that it wrote to the locked CQ has been polled. */
static inline bool mthca_cq_has_ended(struct mthca_cq *cq)
{
	if (likely(!cq->status->stopped))
		return false;

	mthca_read_barrier();
	return !mthca_cqe_is_ready(mthca_cq_next(cq));
}

/* A backlog always leaves room for a poll of this many, which so need not look. */
#define MTHCA_SHORT_POLL 8

static inline uint32_t mthca_backlog_size(const struct mthca_cq *cq)
{
	return mthca_count(&cq->backlog.added) - mthca_count(&cq->backlog.told);
}

/* Whether the backlog may stay while a poll takes @coming entries. */
static inline bool mthca_backlog_has_room(const struct mthca_cq *cq, uint32_t coming)
{
	uint32_t size = mthca_backlog_size(cq);

	return !size || size + coming < mthca_count(&cq->backlog.limit) + MTHCA_SHORT_POLL;
}

static inline void mthca_backlog_make_room(struct mthca_cq *cq, uint32_t coming)
{
	if (unlikely(!mthca_backlog_has_room(cq, coming)))
		mthca_backlog_tell(cq);
}

static inline ALWAYS_INLINE void mthca_cq_ring_consumed(struct mthca_cq *cq,
							uint32_t count)
{
	uint32_t cmd = FIELD_PREP(MTHCA_CQ_W0_TAVOR_CMD, MTHCA_CQ_TAVOR_CONSUME);

	mthca_doorbell(cq->doorbell, mthca_words(cmd | cq->number, count - 1));
}

/*
 * Lets the card reuse @count entries that have been given back, now or later.
 * Returns whether mthca_backlog_tell() must follow, before the CQ is unlocked.
 */
static inline ALWAYS_INLINE bool
mthca_cq_hand_back(struct mthca_cq *cq, uint32_t count, unsigned int variant)
{
	struct mthca_backlog *backlog = &cq->backlog;

	if (variant & MTHCA_MEMFREE) {
		count += mthca_count(&cq->consumed);
		atomic_store_explicit(&cq->consumed, count, memory_order_relaxed);
	}

	mthca_read_barrier();
	udma_to_device_barrier();
	if (variant & MTHCA_MEMFREE) {
		mthca_publish(&cq->consumer_record.words->counter, count);
		return false;
	}
	if (!mthca_count(&backlog->limit)) {
		mthca_cq_ring_consumed(cq, count);
		return false;
	}

	count += mthca_count(&backlog->added);
	atomic_store_explicit(&backlog->added, count, memory_order_relaxed);
	/* Another thread may have lowered the limit, and not seen these. */
	atomic_signal_fence(memory_order_seq_cst);
	return unlikely(count - mthca_count(&backlog->told) >=
			mthca_count(&backlog->limit));
}

/* Unlocks the CQ after @count entries were consumed, and returns that number. */
static inline ALWAYS_INLINE int mthca_cq_finish(struct mthca_cq *cq, int count,
						unsigned int variant)
{
	if (likely(count) && mthca_cq_hand_back(cq, count, variant))
		return mthca_backlog_tell_and_unlock(cq, count);

	mthca_cq_unlock(cq, variant);
	return count;
}

/* The same for a poll that counts in cq->unreported. */
static inline ALWAYS_INLINE void mthca_cq_end_poll(struct mthca_cq *cq, unsigned int variant)
{
	int count = cq->unreported;

	cq->unreported = 0;
	mthca_cq_finish(cq, count, variant);
}

#endif
