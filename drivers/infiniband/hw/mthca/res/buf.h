/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Buffers for the kernel's own queues. */
#ifndef MTHCA_RES_BUF_H
#define MTHCA_RES_BUF_H

#include <linux/mm.h>

#include "res/memory.h"

struct mthca_page {
	void *cpu;
	dma_addr_t dma;
};

/* Zeroed DMA memory, a page at a time. A queue also has a key for it. */
struct mthca_buf {
	struct mthca_page *pages;
	u32 npages;
	struct mthca_mtt mtt;
	struct mthca_mpt mpt;
};

/* Queue entries are a power of two in size, so none straddles two pages. */
static __always_inline void *mthca_buf_at(const struct mthca_buf *buf, u32 offset)
{
	return buf->pages[offset >> PAGE_SHIFT].cpu + offset_in_page(offset);
}

static inline dma_addr_t mthca_buf_dma(const struct mthca_buf *buf, u32 offset)
{
	return buf->pages[offset >> PAGE_SHIFT].dma + offset_in_page(offset);
}

void mthca_buf_free(struct mthca_hca *hca, struct mthca_buf *buf);
int mthca_buf_alloc(struct mthca_hca *hca, struct mthca_buf *buf, size_t size);
int mthca_buf_alloc_queue(struct mthca_hca *hca, struct mthca_buf *buf, size_t size, u32 pdn,
			  u32 flags);

#endif /* MTHCA_RES_BUF_H */
