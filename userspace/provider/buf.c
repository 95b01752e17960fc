// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Memory that the provider shares with the card. */
#include <config.h>

#include <string.h>
#include <sys/mman.h>

#include "abi.h"
#include "mthca.h"

static uint64_t resource_type(const struct mthca_buf *buf)
{
	return (uint64_t)RDMA_DRIVER_MTHCA << 32 | buf->kind;
}

static void *get_pages(struct mthca_buf *buf, struct mthca_pd *domain)
{
	void *addr = IBV_ALLOCATOR_USE_DEFAULT;

	if (domain && domain->parent.alloc)
		addr = domain->parent.alloc(&domain->ibv,
					    domain->parent.pd_context, buf->size,
					    mthca_page_size(),
					    resource_type(buf));
	if (!addr)
		return NULL;

	if (addr != IBV_ALLOCATOR_USE_DEFAULT) {
		buf->allocator = domain;
		return memset(addr, 0, buf->size);
	}

	return mthca_pages_get(domain ? &mthca_context_of(domain->ibv.context)->pages : NULL,
			       buf->size, &buf->block);
}

static void put_pages(struct mthca_buf *buf)
{
	struct mthca_pd *domain = buf->allocator;

	if (domain)
		domain->parent.free(&domain->ibv, domain->parent.pd_context,
				    buf->addr, resource_type(buf));
	else
		mthca_pages_put(buf->addr, buf->size, buf->block);
	*buf = (struct mthca_buf){};
}

/*
 * An empty queue still gets a page, because its context needs a key. Without a @domain
 * the pages are never reused, for the card may read a doorbell page after it is freed.
 */
int mthca_buf_alloc(struct mthca_buf *buf, struct mthca_pd *domain,
		    enum mthca_buf_kind kind, size_t length)
{
	*buf = (struct mthca_buf){
		.size = align(length ? length : 1, mthca_page_size()),
		.length = length ? length : mthca_page_size(),
		.kind = kind,
	};

	buf->addr = get_pages(buf, domain);
	if (!buf->addr)
		return ENOMEM;

	if ((uintptr_t)buf->addr % mthca_page_size()) {
		put_pages(buf);
		return mthca_refuse(domain->ibv.context, EINVAL,
				    "the parent domain's allocator did not align the buffer to a page");
	}
	if (ibv_dontfork_range(buf->addr, buf->size)) {
		put_pages(buf);
		return ENOMEM;
	}
	return 0;
}

/* The card addresses a queue from 0, and anything else by virtual address. */
int mthca_buf_register(struct mthca_buf *buf, struct mthca_pd *pd)
{
	bool is_queue = buf->kind != MTHCA_BUF_INTERNAL;
	bool is_cq = buf->kind == MTHCA_BUF_CQ;
	struct mthca_mr_cmd cmd = { .mr_attrs = is_cq ? MTHCA_MR_DMASYNC : 0 };
	struct ib_uverbs_reg_mr_resp resp = {};
	int err;

	err = ibv_cmd_reg_mr(&pd->ibv, buf->addr, buf->length,
			     is_queue ? 0 : (uintptr_t)buf->addr,
			     is_cq ? IBV_ACCESS_LOCAL_WRITE : 0, &buf->mr,
			     &cmd.ibv_cmd, sizeof(cmd), &resp, sizeof(resp));
	if (!err)
		buf->mr.ibv_mr.pd = &pd->ibv;
	return err;
}

/* This fails only on a dead card, whose pages the kernel releases itself. */
static void deregister(struct mthca_buf *buf)
{
	if (buf->mr.ibv_mr.pd)
		ibv_cmd_dereg_mr(&buf->mr);
	buf->mr.ibv_mr.pd = NULL;
}

/* Gives up the contents and, if it can, the memory, but stays readable. */
void mthca_buf_retire(struct mthca_buf *buf)
{
	deregister(buf);
	if (!buf->allocator)
		madvise(buf->addr, buf->size, MADV_DONTNEED);
}

/* Accepts a buffer that is all zero. */
void mthca_buf_free(struct mthca_buf *buf)
{
	if (!buf->addr)
		return;

	deregister(buf);
	ibv_dofork_range(buf->addr, buf->size);
	put_pages(buf);
}
