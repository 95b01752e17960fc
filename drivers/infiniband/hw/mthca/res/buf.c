// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Buffers for the kernel's own queues. */
#include <linux/dma-mapping.h>
#include <linux/slab.h>

#include "res/buf.h"
#include "res/hca.h"

/* Does nothing to a buffer that is zeroed or already free. */
void mthca_buf_free(struct mthca_hca *hca, struct mthca_buf *buf)
{
	u32 i;

	if (buf->mpt.enabled)
		mthca_mpt_revoke(hca, &buf->mpt);
	mthca_mtt_free(hca, &buf->mtt);
	for (i = 0; i < buf->npages; i++)
		dma_free_coherent(hca->fw.dev, PAGE_SIZE, buf->pages[i].cpu, buf->pages[i].dma);
	kvfree(buf->pages);
	memset(buf, 0, sizeof(*buf));
}

int mthca_buf_alloc(struct mthca_hca *hca, struct mthca_buf *buf, size_t size)
{
	u32 npages = max_t(u32, DIV_ROUND_UP(size, PAGE_SIZE), 1);

	memset(buf, 0, sizeof(*buf));
	buf->pages = kvcalloc(npages, sizeof(*buf->pages), GFP_KERNEL);
	if (!buf->pages)
		return -ENOMEM;

	for (; buf->npages < npages; buf->npages++) {
		struct mthca_page *page = &buf->pages[buf->npages];

		page->cpu = dma_alloc_coherent(hca->fw.dev, PAGE_SIZE, &page->dma, GFP_KERNEL);
		if (!page->cpu) {
			mthca_buf_free(hca, buf);
			return -ENOMEM;
		}
	}
	return 0;
}

static int mthca_buf_write_mtt(struct mthca_hca *hca, struct mthca_buf *buf)
{
	struct mthca_mtt_writer writer;
	int err;
	u32 i;

	err = mthca_mtt_alloc(hca, &buf->mtt, buf->npages, false);
	if (err)
		return err;
	mthca_mtt_begin(&writer, hca, &buf->mtt);
	for (i = 0; i < buf->npages; i++)
		mthca_mtt_append(&writer, buf->pages[i].dma);
	return mthca_mtt_end(&writer);
}

/**
 * mthca_buf_alloc_queue() - allocate the memory of a kernel queue, and a key for it
 * @hca: the card
 * @buf: filled in, and freed with mthca_buf_free()
 * @size: in bytes
 * @pdn: the protection domain of the key
 * @flags: MTHCA_MPT_* access besides local read
 *
 * Under the key, the buffer starts at address 0.
 *
 * Context: Process context. Runs commands.
 * Return: 0, or a negative errno.
 */
int mthca_buf_alloc_queue(struct mthca_hca *hca, struct mthca_buf *buf, size_t size, u32 pdn,
			  u32 flags)
{
	struct mthca_region region = {
		.pdn = pdn,
		.flags = MTHCA_MPT_REGION | MTHCA_MPT_LOCAL_READ | flags,
		.mtt = &buf->mtt,
		.page_shift = PAGE_SHIFT,
	};
	int err;

	err = mthca_buf_alloc(hca, buf, size);
	if (err)
		return err;

	region.length = size ?: PAGE_SIZE;
	err = mthca_buf_write_mtt(hca, buf);
	if (err)
		goto err_free;
	err = mthca_mpt_create(hca, &buf->mpt, &region);
	if (err)
		goto err_free;
	return 0;

err_free:
	mthca_buf_free(hca, buf);
	return err;
}
