// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Both allocators prefer low numbers, which keeps the mapped part of ICM small. */
#include <linux/bitmap.h>
#include <linux/cleanup.h>
#include <linux/mm.h>
#include <linux/slab.h>

#include "res/ids.h"

/* Does nothing to an allocator that is zeroed. */
void mthca_ids_cleanup(struct mthca_ids *ids)
{
	WARN_ON(ids->used && !bitmap_empty(ids->used, ids->size));
	kvfree(ids->next_tags);
	kvfree(ids->used);
}

/*
 * With a @number_mask of 0 numbers are plain, and @size can be anything. Even after
 * a failure, mthca_ids_cleanup() must be called.
 */
int mthca_ids_init(struct mthca_ids *ids, u32 first, u32 size, u32 number_mask, u32 forbidden)
{
	*ids = (struct mthca_ids){
		.first = first,
		.size = size,
		.tag_mask = number_mask & (U16_MAX * size),
		.forbidden = forbidden,
	};
	spin_lock_init(&ids->lock);
	ids->used = kvcalloc(BITS_TO_LONGS(size), sizeof(long), GFP_KERNEL);
	ids->next_tags = kvcalloc(ids->tag_mask ? size : 0, sizeof(u16), GFP_KERNEL);
	return ids->used && ids->next_tags ? 0 : -ENOMEM;
}

/* The same index, with the next tag */
u32 mthca_id_retag(const struct mthca_ids *ids, u32 number)
{
	do
		number = ((number + ids->size) & ids->tag_mask) | mthca_id_index(ids, number);
	while (number == ids->forbidden);
	return number;
}

/*
 * A QP number has few tags. Once an index has used them all, the search starts above it, so
 * that its numbers do not return soon. After 256 such steps it starts from the bottom again.
 */
static u32 mthca_id_use_tag(struct mthca_ids *ids, u32 index)
{
	u32 next, number = index + ids->next_tags[index] * ids->size;

	if (number == ids->forbidden)
		number = mthca_id_retag(ids, number);
	next = mthca_id_retag(ids, number);
	ids->next_tags[index] = next / ids->size;
	if (next <= number) {
		ids->floor = ++ids->wraps ? index + 1 : 0;
		ids->next = ids->floor;
	}
	return number;
}

/* Takes @count indexes below @end, of which the first is a multiple of @count. */
static int mthca_id_take(struct mthca_ids *ids, u32 count, u32 end, u32 *number)
{
	unsigned long flags, index;
	bool found;

	spin_lock_irqsave(&ids->lock, flags);
	index = bitmap_find_next_zero_area(ids->used, end, max(ids->next, ids->first), count,
					   count - 1);
	if (index >= end)
		index = bitmap_find_next_zero_area(ids->used, end, ids->first, count, count - 1);
	found = index < end && (ids->tag_mask || index != ids->forbidden);
	if (found) {
		bitmap_set(ids->used, index, count);
		ids->next = index + count;
		*number = ids->tag_mask ? mthca_id_use_tag(ids, index) : index;
	}
	spin_unlock_irqrestore(&ids->lock, flags);
	return found ? 0 : -ENOMEM;
}

/**
 * mthca_id_alloc() - allocate a number
 * @ids: the allocator
 * @number: set to the index and its tag
 * @user: leave the kernel's reserve alone
 *
 * Context: Any context. Takes &mthca_ids.lock.
 * Return: 0 or -ENOMEM.
 */
int mthca_id_alloc(struct mthca_ids *ids, u32 *number, bool user)
{
	u32 reserve = user ? MTHCA_KERNEL_RESERVE(ids->size - ids->first) : 0;

	return mthca_id_take(ids, 1, ids->size - reserve, number);
}

void mthca_id_free(struct mthca_ids *ids, u32 number)
{
	u32 index = mthca_id_index(ids, number);
	unsigned long flags;

	spin_lock_irqsave(&ids->lock, flags);
	WARN_ON_ONCE(!__test_and_clear_bit(index, ids->used));
	if (index >= ids->floor)
		ids->next = min(ids->next, index);
	spin_unlock_irqrestore(&ids->lock, flags);
}

/* Sets @number to an even index with its tag. The index after it is taken too. */
int mthca_id_alloc_pair(struct mthca_ids *ids, u32 *number)
{
	return mthca_id_take(ids, 2, ids->size, number);
}

/* @number has the last tag that was used, and the next owners go on after that. */
void mthca_id_free_pair(struct mthca_ids *ids, u32 number)
{
	u32 index, even = mthca_id_index(ids, number);

	for (index = even; index < even + 2; index++) {
		ids->next_tags[index] = mthca_id_retag(ids, number) / ids->size;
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
	runs->orders = 0;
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
	runs->orders |= length;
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
	unsigned int order;

	guard(mutex)(&runs->lock);
	bitmap_clear(runs->used, start, length);
	for_each_set_bit(order, &runs->orders, ARRAY_SIZE(runs->lowest_free))
		runs->lowest_free[order] = min(runs->lowest_free[order],
					       round_down(start, 1U << order));
}
