/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The data path's spin lock. It is inline because the two calls of a
 * pthread_spinlock_t would add a third to the cost of a post. The lock word is
 * also a sequence count, so that a reader can do without the lock.
 */
#ifndef MTHCA_LOCK_H
#define MTHCA_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>

#include <util/compiler.h>

#define MTHCA_LOCK_HELD 1U

#if defined(__i386__) || defined(__x86_64__)
#define mthca_spin_hint() __builtin_ia32_pause()
#else
#define mthca_spin_hint() do { } while (0)
#endif

struct mthca_lock {
	atomic_uint sequence;	/* odd while the lock is held */
	bool needed;		/* if not, locking and unlocking do nothing */
};

static inline unsigned int mthca_load(const atomic_uint *word)
{
	return atomic_load_explicit(word, memory_order_relaxed);
}

static inline void mthca_store(atomic_uint *word, unsigned int value)
{
	atomic_store_explicit(word, value, memory_order_relaxed);
}

static inline void mthca_lock(struct mthca_lock *lock)
{
	if (unlikely(!lock->needed))
		return;

	while (unlikely(atomic_fetch_or_explicit(&lock->sequence, MTHCA_LOCK_HELD,
						 memory_order_acquire) & MTHCA_LOCK_HELD))
		while (mthca_load(&lock->sequence) & MTHCA_LOCK_HELD)
			mthca_spin_hint();
}

static inline void mthca_unlock(struct mthca_lock *lock)
{
	if (likely(lock->needed))
		atomic_store_explicit(&lock->sequence, mthca_load(&lock->sequence) + 1,
				      memory_order_release);
}

/* For a lock that has such readers: one that sees a change also sees the lock taken. */
static inline void mthca_lock_against_readers(struct mthca_lock *lock)
{
	mthca_lock(lock);
	atomic_thread_fence(memory_order_release);
}

static inline unsigned int mthca_read_begin(const struct mthca_lock *lock)
{
	return atomic_load_explicit(&lock->sequence, memory_order_acquire);
}

/* Whether nobody has held the lock since mthca_read_begin() returned @begun. */
static inline ALWAYS_INLINE bool mthca_read_is_valid(const struct mthca_lock *lock,
						     unsigned int begun)
{
	atomic_thread_fence(memory_order_acquire);
	return mthca_load(&lock->sequence) == (begun & ~MTHCA_LOCK_HELD);
}

#endif
