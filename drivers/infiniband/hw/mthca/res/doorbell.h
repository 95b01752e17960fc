/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Ringing a doorbell in the kernel's UAR. */
#ifndef MTHCA_RES_DOORBELL_H
#define MTHCA_RES_DOORBELL_H

#include <linux/io.h>

#include "res/hca.h"

/* Comes after all earlier stores to DMA memory, and stays inside any spinlock. */
static __always_inline void mthca_ring_doorbell(struct mthca_hca *hca, u32 offset, u32 w0, u32 w1)
{
#ifdef CONFIG_64BIT
	writeq(swab64((u64)w0 << 32 | w1), hca->doorbells + offset);
#else
	unsigned long flags;

	spin_lock_irqsave(&hca->doorbell_lock, flags);
	writel(swab32(w0), hca->doorbells + offset);
	writel(swab32(w1), hca->doorbells + offset + sizeof(w0));
	spin_unlock_irqrestore(&hca->doorbell_lock, flags);
#endif
}

#endif /* MTHCA_RES_DOORBELL_H */
