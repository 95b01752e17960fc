/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the files of fast registration share. */
#ifndef MTHCA_FAST_REG_STATE_H
#define MTHCA_FAST_REG_STATE_H

#include "verbs/fast_reg/fast_reg.h"
#include "verbs/mr.h"

/* A card's rounds. They write pages out, so they never allocate. */
struct mthca_fast_reg {
	struct mthca_hca *hca;
	struct xarray regions;		/* by the MPT index of their first entry */
	bool nop_works;
	bool announced;

	spinlock_t lock;		/* protects these four, and each region's request */
	struct list_head dirty_regions;
	struct list_head closed_gates;
	u64 started;			/* rounds */
	u64 ended;

	struct workqueue_struct *queue;
	struct work_struct round_work;
	struct mthca_write_mtt *batch;	/* the round's copy of a page list */
};

/* Its mpt is what the card has, and only rounds change that. */
struct mthca_fast_mr {
	struct mthca_mr mr;
	u32 base_key;			/* names its first entry, with the latest tag */

	/* The request: what the region is to become */
	struct list_head link;		/* in dirty_regions, or waiting in a round */
	u64 round;			/* which carries it out */
	bool registered;		/* the last post was a REG_MR */
	bool wanted;			/* key and mr.region have yet to reach the card */
	u32 key;

	/* The last mapping. It does not change while it is wanted. */
	u32 first_byte;			/* within the first page */
	u32 count;
	__be64 pages[];
};

#define to_mthca_fast_mr(ptr)	container_of(ptr, struct mthca_fast_mr, mr.ibmr)

static inline struct mthca_fast_reg *to_fast_reg(struct ib_device *ibdev)
{
	return to_mthca_dev(ibdev)->fast_reg;
}

/* Which kernel module made the PD */
static inline bool mthca_pd_is_of(const struct ib_pd *pd, const char *module)
{
	return pd->res.kern_name && !strcmp(pd->res.kern_name, module);
}

/* region.c */
struct ib_mr *mthca_alloc_fast_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages);
int mthca_map_fast_mr(struct ib_mr *ibmr, struct scatterlist *sg, int sg_nents,
		      unsigned int *sg_offset);
int mthca_dereg_any_mr(struct ib_mr *ibmr, struct ib_udata *udata);
int mthca_request_registration(struct ib_qp *ibqp, const struct ib_reg_wr *wr, bool lone,
			       u64 *round);
int mthca_request_invalidation(struct ib_qp *ibqp, u32 key, u64 *round);

/* round.c */
void mthca_mark_dirty(struct mthca_fast_reg *fast, struct mthca_fast_mr *fmr);
void mthca_run_round(struct work_struct *work);

/* gate.c */
void mthca_gate_release(struct mthca_gate *gate);
int mthca_gated_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr);

/* selftest.c */
int mthca_test_nop_wqe(struct mthca_hca *hca);

#endif /* MTHCA_FAST_REG_STATE_H */
