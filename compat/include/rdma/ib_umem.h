/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Older kernels have other names for pinned memory's parts, and cannot pin a dma-buf. */
#ifndef MTHCA_COMPAT_RDMA_IB_UMEM_H
#define MTHCA_COMPAT_RDMA_IB_UMEM_H

#include <linux/scatterlist.h>
#include <linux/workqueue.h>
#include <rdma/ib_verbs.h>

#include "compat_probed.h"

#ifdef MTHCA_HAVE_SGT_APPEND
#include_next <rdma/ib_umem.h>
#else
/*
 * The table of pages is sg_head, which follows the member "work". A member of no size
 * between them gives the table its later name too, and leaves the layout as it is.
 */
#define work		work; struct { struct sg_table sgt; } sg_head_alias[0]
#include_next <rdma/ib_umem.h>
#undef work
#define sgt_append	sg_head_alias[0]
static_assert(offsetof(struct ib_umem, sg_head_alias) == offsetof(struct ib_umem, sg_head));
#endif

#ifndef MTHCA_HAVE_UMEM_GET_VA
#define ib_umem_get_va	ib_umem_get
#endif

#ifndef MTHCA_HAVE_UMEM_DMABUF
struct ib_umem_dmabuf {
	struct ib_umem umem;
};

/* Another flag that none of the driver's memory has */
#define is_dmabuf	is_odp
#endif

#ifndef MTHCA_HAVE_PINNED_DMABUF
#define ib_umem_dmabuf_get_pinned(...)	ERR_PTR(-EOPNOTSUPP)
#endif

#endif /* MTHCA_COMPAT_RDMA_IB_UMEM_H */
