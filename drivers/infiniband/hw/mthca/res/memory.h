/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Address translation (MTT) and protection (MPT) entries. */
#ifndef MTHCA_RES_MEMORY_H
#define MTHCA_RES_MEMORY_H

#include <linux/types.h>

#include "hw/cmd.h"

struct mthca_hca;

struct mthca_mtt {
	u32 segment;
	u32 segments;
	u32 entries;
};

struct mthca_mpt {
	u32 key;
	u32 table_key;
	bool enabled;
};

/* What an MPT entry says. Without an MTT it is physical, or a window. */
struct mthca_region {
	u32 pdn;
	u32 flags;		/* MTHCA_MPT_* */
	u64 start;
	u64 length;
	const struct mthca_mtt *mtt;
	unsigned int page_shift;
	bool user;			/* may not use the kernel's reserve of keys */
};

/* In nanoseconds, as the caller of each command sees them */
struct mthca_mpt_times {
	u64 sw2hw_mpt;
	u64 hw2sw_mpt;
	u64 sync_tpt;
};

struct mthca_mtt_writer {
	struct mthca_hca *hca;
	struct mthca_write_mtt *batch;
	u64 first;
	u32 count;	/* in the batch so far */
	u32 size;	/* of this batch */
	u32 room;	/* in the run, from this batch on */
	int err;
};

int mthca_mtt_alloc(struct mthca_hca *hca, struct mthca_mtt *mtt, size_t entries, bool user);
int mthca_mtt_alloc_below(struct mthca_hca *hca, struct mthca_mtt *mtt, u32 entries, u32 end);
void mthca_mtt_free(struct mthca_hca *hca, struct mthca_mtt *mtt);
struct mthca_write_mtt *mthca_mtt_batch_alloc(u32 entries);
int mthca_mtt_write(struct mthca_hca *hca, u64 first, struct mthca_write_mtt *batch, u32 count);
void mthca_mtt_begin(struct mthca_mtt_writer *writer, struct mthca_hca *hca,
		     const struct mthca_mtt *mtt);
bool mthca_mtt_next_batch(struct mthca_mtt_writer *writer);
int mthca_mtt_end(struct mthca_mtt_writer *writer);
u32 mthca_key_index(const struct mthca_hca *hca, u32 key);
int mthca_mpt_enable(struct mthca_hca *hca, struct mthca_mpt *mpt,
		     const struct mthca_region *region);
int mthca_mpt_disable(struct mthca_hca *hca, struct mthca_mpt *mpt);
int mthca_mpt_reserve(struct mthca_hca *hca, struct mthca_mpt *mpt, bool user);
void mthca_mpt_release(struct mthca_hca *hca, const struct mthca_mpt *mpt);
int mthca_mpt_create(struct mthca_hca *hca, struct mthca_mpt *mpt,
		     const struct mthca_region *region);
int mthca_create_physical_region(struct mthca_hca *hca, struct mthca_mpt *mpt, u32 pdn);
int mthca_mpt_destroy(struct mthca_hca *hca, struct mthca_mpt *mpt);
void mthca_mpt_revoke(struct mthca_hca *hca, struct mthca_mpt *mpt);
int mthca_time_mpt_commands(struct mthca_hca *hca, struct mthca_mpt_times *total);

static inline void mthca_mtt_append(struct mthca_mtt_writer *writer, dma_addr_t page)
{
	if (writer->count < writer->size || mthca_mtt_next_batch(writer))
		writer->batch->entry[writer->count++] = cpu_to_be64(page | MTHCA_MTT_PRESENT);
}

#endif /* MTHCA_RES_MEMORY_H */
