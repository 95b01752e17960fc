/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What every post and poll routine needs: variants, locks and doorbells. */
#ifndef MTHCA_DATAPATH_H
#define MTHCA_DATAPATH_H

#include <assert.h>
#include <endian.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include <asm/byteorder.h>

#include <ccan/minmax.h>
#include <util/compiler.h>
#include <util/mmio.h>
#include <util/udma_barrier.h>
#include <util/util.h>

#include "hw/cqe.h"
#include "hw/doorbell.h"
#include "hw/wqe.h"

/*
 * A queue's variant is fixed when it is created. The route for the common
 * request has a copy for each mode and kind of queue, with no test for those.
 */
enum mthca_variant {
	MTHCA_MEMFREE = 1 << 0,
	MTHCA_LOCKED = 1 << 1,
	MTHCA_DATAGRAM = 1 << 2,	/* send queue of a UD QP */
	MTHCA_SHARED = 1 << 3,		/* an SRQ */
};

/*
 * For the less common half of a split routine. Inlined, it would make the
 * common half save registers that only it needs.
 */
#define MTHCA_OUT_OF_LINE __attribute__((noinline))

/* For a call in a loop. With unlikely(), gcc would save registers for it in every turn. */
#if __GNUC__ >= 9
#define mthca_rarely(condition) __builtin_expect_with_probability(condition, 0, 0.999)
#else
#define mthca_rarely(condition) unlikely(condition)
#endif

#define MTHCA_SEQUENCE(...) __VA_ARGS__

/* Expands to emit(name, mode, variant) for each mode. */
#define MTHCA_MODES(emit, name, base) MTHCA_SEQUENCE(                          \
	emit(name, _tavor, (base))                                             \
	emit(name, _memfree, (base) | MTHCA_MEMFREE))

#define MTHCA_BY_VARIANT(name, mode, variant)                                  \
	[variant] = name##mode,

#if defined(__i386__) || defined(__x86_64__)
#define MTHCA_HOST_IS_X86 1
#define mthca_spin_hint() __builtin_ia32_pause()
#else
#define MTHCA_HOST_IS_X86 0
#define mthca_spin_hint() do { } while (0)
#endif

static inline unsigned int mthca_count(const atomic_uint *counter)
{
	return atomic_load_explicit(counter, memory_order_relaxed);
}

#define MTHCA_LOCK_HELD 1U

static inline bool mthca_try_hold(atomic_uint *word)
{
	/* In this form, gcc makes it one bit-test-and-set. */
	if (atomic_fetch_or_explicit(word, MTHCA_LOCK_HELD, memory_order_acquire) &
	    MTHCA_LOCK_HELD)
		return false;
	return true;
}

static inline void mthca_hold(atomic_uint *word)
{
	if (likely(mthca_try_hold(word)))
		return;

	while ((mthca_count(word) & MTHCA_LOCK_HELD) || !mthca_try_hold(word))
		mthca_spin_hint();
}

/*
 * Not pthread_spinlock_t: its two calls, and the registers saved around them,
 * would add a third to the cost of a post.
 */
struct mthca_lock {
	atomic_uint held;
};

static inline bool mthca_try_lock(struct mthca_lock *lock, unsigned int variant)
{
	return unlikely(!(variant & MTHCA_LOCKED)) || mthca_try_hold(&lock->held);
}

static inline void mthca_lock(struct mthca_lock *lock, unsigned int variant)
{
	if (likely(variant & MTHCA_LOCKED))
		mthca_hold(&lock->held);
}

/* For a queue that takes no lock, the store is cheaper than a test would be. */
static inline void mthca_unlock(struct mthca_lock *lock)
{
	atomic_store_explicit(&lock->held, 0, memory_order_release);
}

/*
 * Orders earlier loads from a queue before later loads and stores. Queues are in
 * ordinary, cached memory, and there x86 lets nothing overtake a load, whether a
 * CPU or a device wrote the data. So only the compiler must be held back, as in
 * the kernel's dma_rmb(). udma_from_device_barrier() would be an lfence, which
 * costs more than the rest of a poll.
 */
static inline void mthca_read_barrier(void)
{
	if (MTHCA_HOST_IS_X86)
		atomic_signal_fence(memory_order_seq_cst);
	else
		udma_from_device_barrier();
}

/* Two words as one number, the first in the upper half. */
static inline uint64_t mthca_words(uint32_t word0, uint32_t word1)
{
	return (uint64_t)word0 << 32 | word1;
}

static inline ALWAYS_INLINE void mthca_doorbell(void *reg, uint64_t words)
{
	mmio_write64_be(reg, htobe64(words));

	/*
	 * The next CPU to own this queue must not overtake the doorbell. Only
	 * x86 orders an uncached store before the store that passes it on.
	 */
	if (!MTHCA_HOST_IS_X86)
		mmio_flush_writes();
}

/* One store, which the compiler may not split, of a word the card may read. */
static inline void mthca_publish(__be32 *word, uint32_t value)
{
	atomic_store_explicit((_Atomic(uint32_t) *)word,
			      (__force uint32_t)htobe32(value),
			      memory_order_relaxed);
}

/* The matching load, for a word that another thread may be publishing. */
static inline __be32 mthca_peek(const __be32 *word)
{
	return (__force __be32)atomic_load_explicit((const _Atomic(uint32_t) *)word,
						    memory_order_acquire);
}

#endif
