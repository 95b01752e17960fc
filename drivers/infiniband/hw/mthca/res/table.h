/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The card's context tables, and where they lie in DDR or ICM. */
#ifndef MTHCA_RES_TABLE_H
#define MTHCA_RES_TABLE_H

#include <linux/mutex.h>
#include <linux/types.h>

struct mthca_hca;
struct mthca_icm;

/* Tables of equal size are placed in this order. */
enum mthca_table_id {
	MTHCA_TABLE_QPC,
	MTHCA_TABLE_EEC,
	MTHCA_TABLE_SRQC,
	MTHCA_TABLE_CQC,
	MTHCA_TABLE_EQPC,
	MTHCA_TABLE_EEEC,
	MTHCA_TABLE_EQC,
	MTHCA_TABLE_RDB,
	MTHCA_TABLE_MCG,
	MTHCA_TABLE_MPT,
	MTHCA_TABLE_MTT,
	MTHCA_TABLE_UAR_SCRATCH,
	MTHCA_TABLE_AV,
	MTHCA_TABLE_UARC,
	MTHCA_TABLES
};

struct mthca_table {
	u64 base;
	u64 size;		/* bytes of address space */
	u32 entries;		/* of RDB: QPs; of MTT: segments */
	u32 entry_size;
	u32 reserved;		/* leading entries that are firmware's */

	/* Mem-free mode: the host memory behind the table */
	struct mthca_icm **chunks;
	struct mutex lock;	/* protects chunks and their use counts */
	u32 chunk_size;
	u32 pinned;		/* leading entries that always have ICM */
};

int mthca_lay_out(struct mthca_hca *hca, u64 ram_pages);

#endif /* MTHCA_RES_TABLE_H */
