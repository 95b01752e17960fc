/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* User access regions, and the doorbell records of a mem-free card. */
#ifndef MTHCA_RES_UAR_H
#define MTHCA_RES_UAR_H

#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/mutex.h>
#include <linux/sizes.h>

#include "hw/doorbell.h"

struct mthca_hca;

#define MTHCA_UARC_SIZE		SZ_256K
#define MTHCA_UARC_PAGES	(MTHCA_UARC_SIZE / MTHCA_RECORD_PAGE_SIZE)
#define MTHCA_UARC_RECORDS	(MTHCA_UARC_PAGES * MTHCA_RECORDS_PER_PAGE)

struct mthca_record {
	struct mthca_db_record *cpu;	/* kernel queues only */
	u32 index;
	bool allocated;
};

struct mthca_uar {
	u32 index;
	struct mutex lock;		/* serialises adding pages */
	struct mthca_record_page *pages[MTHCA_UARC_PAGES];
};

int mthca_uar_alloc(struct mthca_hca *hca, struct mthca_uar *uar);
void mthca_uar_free(struct mthca_hca *hca, struct mthca_uar *uar);
int mthca_uar_grow(struct mthca_hca *hca, struct mthca_uar *uar, bool low, u64 user_page);
int mthca_record_alloc(struct mthca_hca *hca, struct mthca_record *record,
		       enum mthca_record_type type, u32 number);
int mthca_record_bind(struct mthca_hca *hca, struct mthca_uar *uar, struct mthca_record *record,
		      u32 index, u64 user_page);
u32 mthca_record_tag(const struct mthca_uar *uar, const struct mthca_record *record);
void mthca_record_free(struct mthca_uar *uar, struct mthca_record *record);

#endif /* MTHCA_RES_UAR_H */
