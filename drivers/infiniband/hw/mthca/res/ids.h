/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Allocators for object numbers and for runs of translation entries. */
#ifndef MTHCA_IDS_H
#define MTHCA_IDS_H

#include <linux/mutex.h>
#include <linux/spinlock.h>

/*
 * A number is a table index plus a tag in the bits above. Each use of an
 * index has the next tag, so stale packets and keys miss the new owner.
 */
struct mthca_ids {
	u32 first;
	u32 size;
	u32 tag_mask;
	u32 forbidden;

	spinlock_t lock;	/* protects the rest */
	unsigned long *used;
	u16 *next_tags;		/* by index */
	u32 next;		/* where the search for a free index starts */
	u32 floor;		/* freeing an index below this does not move next */
	u8 wraps;		/* how often floor has risen */
};

#define MTHCA_NO_NUMBER		U32_MAX

/* Processes are refused a part of each table, so that kernel consumers can go on. */
#define MTHCA_KERNEL_RESERVE(entries)	((entries) / 64)

int mthca_ids_init(struct mthca_ids *ids, u32 first, u32 size, u32 number_mask, u32 forbidden);
void mthca_ids_cleanup(struct mthca_ids *ids);
int mthca_id_alloc(struct mthca_ids *ids, u32 *number, bool user);
void mthca_id_free(struct mthca_ids *ids, u32 number);
u32 mthca_id_retag(const struct mthca_ids *ids, u32 number);
int mthca_id_alloc_pair(struct mthca_ids *ids, u32 *number);
void mthca_id_free_pair(struct mthca_ids *ids, u32 number);

static inline u32 mthca_id_index(const struct mthca_ids *ids, u32 number)
{
	return ids->tag_mask ? number & (ids->size - 1) : number;
}

/* Runs are a power of two long and aligned to their length. */
struct mthca_runs {
	struct mutex lock;	/* protects used, orders and lowest_free */
	unsigned long *used;
	u32 size;
	u32 first;
	unsigned long orders;	/* a bit for each that has been asked for */
	u32 lowest_free[BITS_PER_TYPE(u32)];	/* by order: where the search starts */
};

int mthca_runs_init(struct mthca_runs *runs, u32 reserved, u32 size);
void mthca_runs_cleanup(struct mthca_runs *runs);
void mthca_runs_truncate(struct mthca_runs *runs, u32 size);
int mthca_run_alloc(struct mthca_runs *runs, u32 length, bool user, u32 *start);
int mthca_run_take(struct mthca_runs *runs, u32 start, u32 length);
void mthca_run_free(struct mthca_runs *runs, u32 start, u32 length);

#endif /* MTHCA_IDS_H */
