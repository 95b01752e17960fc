/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Memory regions and windows. */
#ifndef MTHCA_VERBS_MR_H
#define MTHCA_VERBS_MR_H

#include "verbs/device.h"

/* Pinned user memory and its translation. */
struct mthca_mapping {
	struct ib_umem *umem;
	struct mthca_mtt mtt;
	unsigned int page_shift;
};

struct mthca_mr {
	struct ib_mr ibmr;
	struct mthca_mpt mpt;
	struct mthca_mapping mapping;
	struct mthca_region region;
	struct mthca_ucontext *owner;
	int access;
	unsigned int queues;
	struct hlist_node link;		/* in its owner's regions, while the card has it */
	bool fast;			/* it is part of a struct mthca_fast_mr */
};

struct mthca_mw {
	struct ib_mw ibmw;
	struct mthca_mpt mpt;
};

#define to_mthca_mr(ptr)	container_of(ptr, struct mthca_mr, ibmr)
#define to_mthca_mw(ptr)	container_of(ptr, struct mthca_mw, ibmw)

u32 mthca_mpt_flags(const struct mthca_hca *hca, int access);
struct ib_mr *mthca_get_dma_mr(struct ib_pd *pd, int access);
struct ib_mr *mthca_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				int access, struct ib_dmah *dmah, struct ib_udata *udata);
struct ib_mr *mthca_reg_user_mr_dmabuf(struct ib_pd *pd, u64 offset, u64 length, u64 iova, int fd,
				       int access, struct ib_dmah *dmah,
				       struct uverbs_attr_bundle *attrs);
struct ib_mr *mthca_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length,
				  u64 iova, int access, struct ib_pd *pd,
				  struct ib_udata *udata);
int mthca_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata);
int mthca_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata);
int mthca_dealloc_mw(struct ib_mw *ibmw);

#endif /* MTHCA_VERBS_MR_H */
