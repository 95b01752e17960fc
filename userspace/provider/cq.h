/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Walking a CQ ring (cq.md section 4). */
#ifndef MTHCA_CQ_H
#define MTHCA_CQ_H

#include "mthca.h"

/* The caller issues udma_from_device_barrier() before it reads the rest. */
static __always_inline bool mthca_cqe_is_ready(const struct mthca_cqe *cqe)
{
	return !(cqe->owner & MTHCA_CQE_DEVICE_OWNED);
}

static __always_inline void mthca_cqe_give_back(struct mthca_cqe *cqe)
{
	atomic_store_explicit((_Atomic(uint8_t) *)&cqe->owner,
			      MTHCA_CQE_DEVICE_OWNED, memory_order_release);
}

static __always_inline bool mthca_cqe_is_error(const struct mthca_cqe *cqe)
{
	return cqe->opcode >= MTHCA_CQE_RECV_ERROR;
}

static __always_inline bool mthca_cqe_is_send(const struct mthca_cqe *cqe)
{
	return mthca_cqe_is_error(cqe) ? cqe->opcode == MTHCA_CQE_SEND_ERROR :
					 cqe->queue & MTHCA_CQE_IS_SEND;
}

static __always_inline struct mthca_cqe *mthca_cq_next(struct mthca_cq *cq)
{
	return atomic_load_explicit(&cq->next, memory_order_relaxed);
}

static __always_inline void mthca_cq_set_next(struct mthca_cq *cq,
					      struct mthca_cqe *cqe)
{
	atomic_store_explicit(&cq->next, cqe, memory_order_release);
}

/* Gives back the next entry to poll, @cqe, and returns the one after it. */
static __always_inline struct mthca_cqe *mthca_cq_consume(struct mthca_cq *cq,
							  struct mthca_cqe *cqe)
{
	struct mthca_cqe *next = cqe + 1;

	if (unlikely(next == cq->ring_end))
		next = cq->ring;
	mthca_cq_set_next(cq, next);
	mthca_cqe_give_back(cqe);
	return next;
}

/* A CQ's lock word is also a sequence count, in the bits above MTHCA_LOCK_HELD. */
static __always_inline void mthca_cq_unlock(struct mthca_cq *cq,
					    unsigned int variant)
{
	atomic_uint *word = &cq->lock.word;

	if (variant & MTHCA_LOCKED)
		atomic_store_explicit(word,
				      atomic_load_explicit(word, memory_order_relaxed) + 1,
				      memory_order_release);
}

/*
 * An idle poller reads the CQ as under a seqlock: the answer counts only if
 * nobody held the lock meanwhile, to consume, sweep or resize. The entry stays
 * readable even then, since a CQ keeps the addresses of every ring it has had.
 */
static __always_inline bool mthca_cq_is_idle(struct mthca_cq *cq)
{
	unsigned int before = atomic_load_explicit(&cq->lock.word,
						   memory_order_acquire);

	if (mthca_cqe_is_ready(mthca_cq_next(cq)))
		return false;

	atomic_thread_fence(memory_order_acquire);
	return likely(atomic_load_explicit(&cq->lock.word, memory_order_relaxed) ==
		      (before & ~MTHCA_LOCK_HELD));
}

/* Lets the card reuse @count entries that have been given back. */
static __always_inline void mthca_cq_report(struct mthca_cq *cq, uint32_t count,
					    unsigned int variant)
{
	if (variant & MTHCA_MEMFREE) {
		uint32_t consumed = count +
			atomic_load_explicit(&cq->consumed, memory_order_relaxed);

		atomic_store_explicit(&cq->consumed, consumed,
				      memory_order_relaxed);
		mthca_handback_barrier();
		mthca_publish(&cq->consumer_record.words->counter, consumed);
	} else {
		uint32_t cmd = FIELD_PREP(MTHCA_CQ_W0_TAVOR_CMD,
					  MTHCA_CQ_TAVOR_CONSUME);

		mthca_handback_barrier();
		mthca_doorbell(cq->doorbell,
			       mthca_words(cmd | cq->number, count - 1));
	}
}

#endif
