/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Loads and stores that the card can see, and their order (wqe.md section 10). */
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

/* Keeps the registers that a routine needs from being saved by its caller too. */
#define MTHCA_NOINLINE __attribute__((noinline))

#if defined(__i386__) || defined(__x86_64__)
#define MTHCA_HOST_IS_X86 1
#else
#define MTHCA_HOST_IS_X86 0
#endif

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

static inline void mthca_doorbell(void *reg, uint64_t words)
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
