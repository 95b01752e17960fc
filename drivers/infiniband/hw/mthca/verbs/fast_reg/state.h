/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the files of fast registration share. */
#ifndef MTHCA_FAST_REG_STATE_H
#define MTHCA_FAST_REG_STATE_H

#include "verbs/fast_reg/fast_reg.h"
#include "verbs/mr.h"

/* Why the device does or does not claim fast registration just now; see offer.c. */
struct mthca_offer {
	struct mutex lock;		/* protects the rest, and the flag in the device's attrs */
	unsigned int contexts;
	bool registering;
	bool srp_expected;
	struct notifier_block module_watcher;
};

/* Serves a round's regions, one command at a time. */
struct mthca_round_worker {
	struct mthca_fast_reg *fast;
	struct work_struct work;
	struct mthca_write_mtt *batch;	/* its copy of a page list */
};

struct mthca_fast_reg {
	struct mthca_hca *hca;
	struct xarray regions;		/* by the MPT index of their first entry */
	struct mthca_offer offer;
	struct mutex gates_lock;	/* protects bad_servers, and which QPs have gates */
	struct list_head bad_servers;

	struct mutex nop_lock;		/* serialises the self-test */
	struct work_struct nop_work;

	/* Rounds write pages out, so they never allocate. */
	spinlock_t lock;		/* protects these five, and each region's request */
	struct list_head dirty_regions;
	struct list_head round_regions;	/* which the running round has yet to reach */
	struct list_head closed_gates;
	u64 started;			/* rounds */
	u64 ended;

	struct workqueue_struct *queue;
	struct work_struct round_work;
	struct mthca_round_worker workers[MTHCA_CMD_CONTEXTS];	/* round_work is the first */
};

/* Its mpt is what the card has, and only rounds change that. */
struct mthca_fast_mr {
	struct mthca_mr mr;
	u32 base_key;			/* names its first entry, with the latest tag */

	/* The request: what the region is to become */
	struct list_head link;		/* in dirty_regions or round_regions */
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

/* consumers.c */
int mthca_admit_region(struct ib_pd *pd);

/* offer.c */
void mthca_offer_start(struct mthca_fast_reg *fast);
void mthca_offer_stop(struct mthca_fast_reg *fast);
void mthca_offer_expect_srp(struct mthca_fast_reg *fast, bool expected);

/* region.c */
struct ib_mr *mthca_alloc_fast_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages);
int mthca_map_fast_mr(struct ib_mr *ibmr, struct scatterlist *sg, int sg_nents,
		      unsigned int *sg_offset);
int mthca_dereg_any_mr(struct ib_mr *ibmr, struct ib_udata *udata);

/* round.c */
void mthca_mark_dirty(struct mthca_fast_reg *fast, struct mthca_fast_mr *fmr);
void mthca_serve_regions(struct work_struct *work);
void mthca_run_round(struct work_struct *work);

/* gate.c */
int mthca_gate_whole_pd(struct ib_pd *pd);
void mthca_gate_release(struct mthca_gate *gate);

/* invalidation.c */
void mthca_blame_server(struct mthca_fast_reg *fast, const struct mthca_qp *qp);
bool mthca_server_is_bad(struct mthca_fast_reg *fast, const struct mthca_qp *qp);
void mthca_forget_servers(struct mthca_fast_reg *fast, bool all);

/* selftest.c */
bool mthca_nops_may_be_posted(const struct mthca_qp *qp);
bool mthca_nops_are_ruled_out(struct mthca_fast_reg *fast);
void mthca_nop_work(struct work_struct *work);

#endif /* MTHCA_FAST_REG_STATE_H */
