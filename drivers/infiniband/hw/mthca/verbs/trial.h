/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Having the card write one completion, to see where it lands and which EQ announces it. */
#ifndef MTHCA_VERBS_TRIAL_H
#define MTHCA_VERBS_TRIAL_H

#include "verbs/context.h"
#include "verbs/cq.h"
#include "verbs/qp.h"

/*
 * Two blocks, each as large as the two pages that a trial's region touches. The MTT has
 * an entry for each 4 KiB of those. The second entry points at the target, and all others
 * at the decoy. So whichever entry and offset the card derives from an address, it writes
 * into one of the blocks, and only the right ones lead to the end of the target's first page.
 */
struct mthca_trial_memory {
	struct mthca_page target;
	struct mthca_page decoy;
	size_t size;
	struct mthca_mtt mtt;
};

/* The RDMA core never hears of these objects. */
struct mthca_trial {
	struct mthca_hca *hca;
	struct mthca_pd pd;
	struct mthca_cq cq;
	struct mthca_qp qp;
	struct mthca_trial_memory memory;	/* for pages of the host's size */
	struct completion event;
	bool ready;
};

int mthca_trial_map(struct mthca_hca *hca, const struct mthca_trial_memory *memory);
int mthca_trial_memory_alloc(struct mthca_hca *hca, struct mthca_trial_memory *memory,
			     u32 page_size);
void mthca_trial_memory_free(struct mthca_hca *hca, struct mthca_trial_memory *memory);
int mthca_trial_run(struct mthca_trial *trial, const struct mthca_trial_memory *memory,
		    u32 page_size, unsigned int vector);
void mthca_trial_open(struct mthca_trial *trial);
void mthca_trial_close(struct mthca_trial *trial);

#endif /* MTHCA_VERBS_TRIAL_H */
