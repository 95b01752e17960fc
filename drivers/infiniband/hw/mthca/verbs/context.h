/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* User contexts and protection domains. */
#ifndef MTHCA_VERBS_CONTEXT_H
#define MTHCA_VERBS_CONTEXT_H

#include <linux/hashtable.h>
#include <rdma/mthca-abi.h>

#include "verbs/device.h"

/* What a context can map, by offset in pages */
enum mthca_mmap_page {
	MTHCA_MMAP_UAR,
	MTHCA_MMAP_STATUS,
};

struct mthca_ucontext {
	struct ib_ucontext ibcontext;
	struct mthca_uar uar;
	struct page *status;		/* holds a struct mthca_status_page */
	spinlock_t lock;		/* protects regions, and each one's queues */
	DECLARE_HASHTABLE(regions, 8);	/* by key: those that a queue may claim */
};

struct mthca_pd {
	struct ib_pd ibpd;
	u32 pdn;
	struct mthca_mpt physical;	/* only for the kernel */

	/* Under &mthca_fast_reg.gates_lock */
	struct hlist_head kernel_qps;	/* those of RC */
	bool gated;			/* each of them has a gate */
};

/* NULL for a kernel consumer. */
static inline struct mthca_ucontext *mthca_caller(struct ib_udata *udata)
{
	return rdma_udata_to_drv_context(udata, struct mthca_ucontext, ibcontext);
}

static inline struct mthca_uar *mthca_uar_of(struct ib_device *ibdev, struct mthca_ucontext *owner)
{
	return owner ? &owner->uar : &to_hca(ibdev)->uar;
}

#define to_mthca_pd(ptr)	container_of(ptr, struct mthca_pd, ibpd)
#define to_mthca_ucontext(ptr)	container_of(ptr, struct mthca_ucontext, ibcontext)

struct mthca_alloc_ucontext_resp mthca_ucontext_resp(const struct mthca_hca *hca);
int mthca_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata);
void mthca_dealloc_ucontext(struct ib_ucontext *ibcontext);
void mthca_disassociate_ucontext(struct ib_ucontext *ibcontext);
void mthca_mark_contexts_stopped(struct mthca_dev *dev);
void mthca_publish_link(struct mthca_dev *dev, u32 port_num, u8 width, u8 speed);
int mthca_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma);
int mthca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
int mthca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
void mthca_enable_import(struct ib_device *ibdev);

#endif /* MTHCA_VERBS_CONTEXT_H */
