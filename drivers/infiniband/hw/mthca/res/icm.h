/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Host memory for the firmware and the tables of a mem-free card. */
#ifndef MTHCA_RES_ICM_H
#define MTHCA_RES_ICM_H

#include "res/table.h"

enum mthca_icm_use {
	MTHCA_ICM_FIRMWARE,		/* for firmware's own code and data */
	MTHCA_ICM_AUX,			/* for its map of the rest */
	MTHCA_ICM_TABLE,
};

/* What dead firmware had. It may have ignored the commands that took this away. */
struct mthca_icm_remains {
	struct mutex lock;		/* protects blocks */
	struct list_head blocks;
};

struct mthca_icm *mthca_icm_alloc(struct mthca_hca *hca, enum mthca_icm_use use, u64 addr,
				  size_t size);
void mthca_icm_free(struct mthca_hca *hca, struct mthca_icm *icm);
void mthca_icm_init_remains(struct mthca_icm_remains *remains);
void mthca_icm_free_remains(struct device *dev, struct mthca_icm_remains *remains);
int mthca_table_get(struct mthca_hca *hca, enum mthca_table_id id, u32 first, u32 count);
void mthca_table_put(struct mthca_hca *hca, enum mthca_table_id id, u32 first, u32 count);
int mthca_table_init(struct mthca_hca *hca, enum mthca_table_id id, u32 chunk_size, u32 pinned);
void mthca_table_cleanup(struct mthca_hca *hca, enum mthca_table_id id);
void mthca_table_write(struct mthca_table *table, u64 offset, const __be64 *words, u32 count);

#endif /* MTHCA_RES_ICM_H */
