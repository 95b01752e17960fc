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
	if (mthca_cqe_is_error(cqe))
		return cqe->opcode == MTHCA_CQE_SEND_ERROR;
	return cqe->queue & MTHCA_CQE_IS_SEND;
}

static inline struct mthca_cqe *mthca_cq_next(struct mthca_cq *cq)
{
	return atomic_load_explicit(&cq->next, memory_order_relaxed);
}

static inline void mthca_cq_set_next(struct mthca_cq *cq, struct mthca_cqe *cqe)
{
	atomic_store_explicit(&cq->next, cqe, memory_order_relaxed);
}

/* Gives back the next entry to poll, @cqe, and returns the one after it. */
static inline struct mthca_cqe *mthca_cq_consume(struct mthca_cq *cq, struct mthca_cqe *cqe)
{
	mthca_cqe_give_back(cqe++);
	if (unlikely(cqe == cq->ring_end))
		cqe = cq->ring;
	mthca_cq_set_next(cq, cqe);
	return cqe;
}

/* Lets the card reuse @count entries that have been consumed. */
static inline void mthca_cq_hand_back(struct mthca_cq *cq, uint32_t count, bool memfree)
{
	if (!count)
		return;
	if (!memfree) {
		mthca_backlog_add(&cq->backlog, count);
		return;
	}

	count += mthca_load(&cq->consumed);
	mthca_store(&cq->consumed, count);
	mthca_read_barrier();
	udma_to_device_barrier();
	mthca_publish(&cq->consumer_record.words->counter, count);
}

static inline void mthca_cq_lock(struct mthca_cq *cq)
{
	mthca_lock_against_readers(&cq->lock);
}

static inline void mthca_cq_unlock(struct mthca_cq *cq)
{
	mthca_unlock(&cq->lock);
}

/*
 * Whether a poll has nothing to report, found out without the lock. The answer counts
 * only if nobody held the lock meanwhile, to consume, sweep or resize. The entry stays
 * readable even then, since a CQ keeps the addresses of every ring that it has had.
 */
static inline ALWAYS_INLINE bool mthca_cq_is_idle(struct mthca_cq *cq)
{
	unsigned int begun = mthca_read_begin(&cq->lock);

	return !mthca_cqe_is_ready(mthca_cq_next(cq)) &&
	       mthca_read_is_valid(&cq->lock, begun) && !cq->status->stopped;
}

static inline int mthca_cq_refuse_stopped(struct mthca_cq *cq)
{
	return mthca_report_refusal(cq->verbs.cq.context, "CQ", cq->number, MTHCA_CARD_STOPPED);
}

#endif
