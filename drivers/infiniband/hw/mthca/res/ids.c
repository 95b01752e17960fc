// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Both allocators prefer low numbers, which keeps the mapped part of ICM small. */
#include <linux/bitmap.h>
#include <linux/cleanup.h>
#include <linux/slab.h>

#include "res/ids.h"

/* How many indexes in turn use up their tags before the lowest is used again */
#define WRAPS_PER_ROUND		256

/* With a @number_mask of 0 numbers are plain, and @size can be anything. */
void mthca_ids_init(struct mthca_ids *ids, u32 first, u32 size, u32 number_mask, u32 forbidden)
{
	ida_init(&ids->used);
	ids->first = first;
	ids->size = size;
	ids->tag_mask = number_mask & ~(size - 1);
	ids->forbidden = forbidden;
	/* To lockdep this lock and the IDA's are one, and IPoIB takes that under its own. */
	xa_init_flags(&ids->next_tags, XA_FLAGS_LOCK_IRQ);
	ids->lowest = 0;
	atomic_set(&ids->wraps, 0);
	ids->next_pair = 0;
}

void mthca_ids_cleanup(struct mthca_ids *ids)
{
	WARN_ON(!ida_is_empty(&ids->used));
	ida_destroy(&ids->used);
	xa_destroy(&ids->next_tags);
}

static int mthca_id_take_index(struct mthca_ids *ids, u32 first, u32 end, gfp_t gfp)
{
	return first < end ? ida_alloc_range(&ids->used, first, end - 1, gfp) : -ENOSPC;
}

/* The caller owns @index, and so its tag. */
static int mthca_id_take_tag(struct mthca_ids *ids, u32 index, u32 *number, gfp_t gfp)
{
	u32 tag = xa_to_value(xa_load(&ids->next_tags, index)) * ids->size;
	u32 next;

	if ((index | tag) == ids->forbidden)
		tag = (tag + ids->size) & ids->tag_mask;
	*number = index | tag;
	if (*number == ids->forbidden)
		return -ENOMEM;
	if (!ids->tag_mask)
		return 0;

	/*
	 * A QP number has few tags. Once an index has used them all, start searching
	 * above it, so that its numbers do not return soon.
	 */
	next = (tag + ids->size) & ids->tag_mask;
	if (!next)
		WRITE_ONCE(ids->lowest,
			   atomic_inc_return(&ids->wraps) % WRAPS_PER_ROUND ? index + 1 : 0);
	return xa_err(xa_store_irq(&ids->next_tags, index, xa_mk_value(next / ids->size), gfp));
}

static int mthca_id_alloc_below(struct mthca_ids *ids, u32 end, u32 *number, gfp_t gfp)
{
	u32 lowest = max(READ_ONCE(ids->lowest), ids->first);
	int index, err;

	index = mthca_id_take_index(ids, lowest, end, gfp);
	if (index == -ENOSPC)
		index = mthca_id_take_index(ids, ids->first, end, gfp);
	if (index < 0)
		return -ENOMEM;

	err = mthca_id_take_tag(ids, index, number, gfp);
	if (err)
		ida_free(&ids->used, index);
	return err;
}

int mthca_id_alloc(struct mthca_ids *ids, u32 *number, gfp_t gfp)
{
	return mthca_id_alloc_below(ids, ids->size, number, gfp);
}

/**
 * mthca_id_alloc_for() - allocate a number from a table that processes share with the kernel
 * @ids: the allocator
 * @number: set to the index and its tag
 * @user: leave the kernel's reserve alone
 *
 * Context: Process context.
 * Return: 0 or -ENOMEM.
 */
int mthca_id_alloc_for(struct mthca_ids *ids, u32 *number, bool user)
{
	u32 reserve = user ? MTHCA_KERNEL_RESERVE(ids->size - ids->first) : 0;

	return mthca_id_alloc_below(ids, ids->size - reserve, number, GFP_KERNEL);
}

void mthca_id_free(struct mthca_ids *ids, u32 number)
{
	ida_free(&ids->used, mthca_id_index(ids, number));
}

/* The same index, with the next tag */
u32 mthca_id_retag(const struct mthca_ids *ids, u32 number)
{
	do
		number = ((number + ids->size) & ids->tag_mask) | mthca_id_index(ids, number);
	while (number == ids->forbidden);
	return number;
}

static int mthca_id_take_pair(struct mthca_ids *ids, u32 from)
{
	int index;

	while ((index = mthca_id_take_index(ids, from, ids->size, GFP_KERNEL)) >= 0) {
		if (index % 2 == 0 &&
		    mthca_id_take_index(ids, index + 1, index + 2, GFP_KERNEL) >= 0)
			break;
		ida_free(&ids->used, index);
		from = round_down(index, 2) + 2;
	}
	return index;
}

/**
 * mthca_id_alloc_pair() - allocate an even index and the one after it
 * @ids: the allocator
 * @number: set to the even index and its tag
 *
 * The search goes round the table, so that it does not pass the same single
 * free indexes each time.
 *
 * Context: Process context.
 * Return: 0 or -ENOMEM.
 */
int mthca_id_alloc_pair(struct mthca_ids *ids, u32 *number)
{
	int index = mthca_id_take_pair(ids, max(READ_ONCE(ids->next_pair), ids->first));
	u32 odd;

	if (index == -ENOSPC)
		index = mthca_id_take_pair(ids, ids->first);
	if (index < 0)
		return -ENOMEM;
	WRITE_ONCE(ids->next_pair, index + 2);

	if (!mthca_id_take_tag(ids, index + 1, &odd, GFP_KERNEL) &&
	    !mthca_id_take_tag(ids, index, number, GFP_KERNEL))
		return 0;
	mthca_id_free(ids, index + 1);
	mthca_id_free(ids, index);
	return -ENOMEM;
}

/* @number has the last tag that was used, and the next owners go on after that. */
void mthca_id_free_pair(struct mthca_ids *ids, u32 number)
{
	void *tag = xa_mk_value(mthca_id_retag(ids, number) / ids->size);
	u32 index, even = mthca_id_index(ids, number);

	for (index = even; index < even + 2; index++) {
		/* The entry exists, so this cannot fail. */
		xa_store_irq(&ids->next_tags, index, tag, GFP_NOWAIT);
		mthca_id_free(ids, index);
	}
}

int mthca_runs_init(struct mthca_runs *runs, u32 reserved, u32 size)
{
	runs->used = kvcalloc(BITS_TO_LONGS(size), sizeof(long), GFP_KERNEL);
	if (!runs->used)
		return -ENOMEM;
	mutex_init(&runs->lock);
	bitmap_set(runs->used, 0, reserved);
	runs->size = size;
	runs->first = reserved;
	memset(runs->lowest_free, 0, sizeof(runs->lowest_free));
	return 0;
}

void mthca_runs_cleanup(struct mthca_runs *runs)
{
	kvfree(runs->used);
}

/* No run from @size up is in use, and none will be. */
void mthca_runs_truncate(struct mthca_runs *runs, u32 size)
{
	guard(mutex)(&runs->lock);
	runs->size = size;
}

static unsigned long mthca_run_find(const struct mthca_runs *runs, u32 from, u32 length)
{
	return bitmap_find_next_zero_area(runs->used, runs->size, from, length, length - 1);
}

/*
 * The kernel's reserve is in one piece, or processes could leave it only crumbs. It
 * lies low, where firmware's entries rule out the longest runs anyway.
 */
int mthca_run_alloc(struct mthca_runs *runs, u32 length, bool user, u32 *start)
{
	u32 reserve = max(MTHCA_KERNEL_RESERVE(runs->size), 1U);
	u32 reserve_start = round_up(runs->first, reserve);
	u32 *lowest_free = &runs->lowest_free[ilog2(length)];
	unsigned long found;

	guard(mutex)(&runs->lock);
	found = mthca_run_find(runs, *lowest_free, length);
	if (found < reserve_start + reserve && found + length > reserve_start)
		found = mthca_run_find(runs, reserve_start + reserve, length);
	if (found < runs->size)
		*lowest_free = found + length;
	else if (!user)
		found = mthca_run_find(runs, 0, length);
	if (found >= runs->size)
		return -ENOMEM;
	bitmap_set(runs->used, found, length);
	*start = found;
	return 0;
}

int mthca_run_take(struct mthca_runs *runs, u32 start, u32 length)
{
	guard(mutex)(&runs->lock);
	if (find_next_bit(runs->used, start + length, start) < start + length)
		return -EBUSY;
	bitmap_set(runs->used, start, length);
	return 0;
}

void mthca_run_free(struct mthca_runs *runs, u32 start, u32 length)
{
	int order;

	guard(mutex)(&runs->lock);
	bitmap_clear(runs->used, start, length);
	for (order = 0; order < ARRAY_SIZE(runs->lowest_free); order++)
		runs->lowest_free[order] = min(runs->lowest_free[order],
					       round_down(start, 1U << order));
}
