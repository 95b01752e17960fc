/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * In Tavor mode it takes a write across the bus to tell the card that CQEs have been
 * polled. Where a CQ has room to spare, one write tells of many polls instead.
 *
 * This never makes the CQ overrun. The card takes three kinds of entry to be in use:
 * those not yet polled, those of the poll in progress, and the untold ones.
 *
 * 1. An entry that is not yet polled still occupies the slot of its WQE. So there are
 *    no more of them than the CQ's work queues have slots, and that many are reserved.
 * 2. The limit is either 0, or so low that limit + HEADROOM - 1 more entries fit.
 * 3. Either nothing is untold, and the card knows as much as with no backlog, or the
 *    untold entries and those of the poll in progress are fewer than limit + HEADROOM:
 *    - a poll sees to that before each entry, in mthca_backlog_make_room();
 *    - it tells the card when it ends, unless fewer than the limit are then untold;
 *    - whoever lowers the limit tells the card first.
 * 4. All changes are made under one lock. For a classic CQ that is the CQ's, which a
 *    poll holds anyway. An extended CQ's may be held by the program, which can still
 *    arm it or make a QP for it, so its backlog has a lock of its own.
 * 5. Without that lock a poll only reads. Whatever another thread changes meanwhile
 *    either raises the limit or leaves nothing untold, so 3 still holds.
 */
#ifndef MTHCA_BACKLOG_H
#define MTHCA_BACKLOG_H

#include <stdint.h>

#include "lock.h"

/* A poll of no more entries than this never has to make room. */
#define MTHCA_BACKLOG_HEADROOM 8

/* A mem-free CQ never initialises its backlog, which then does nothing. */
struct mthca_backlog {
	atomic_uint untold;
	atomic_uint limit;
	struct mthca_lock own_lock;	/* not needed if the CQ is a classic one */
	struct mthca_lock *lock;	/* that, or else the CQ's */
	void *doorbell;
	uint32_t command;		/* the doorbell's first word */
	uint32_t entries;		/* that the CQ holds */
	int64_t reserved;		/* for its work queues */
	bool given_up;
};

void mthca_backlog_init(struct mthca_backlog *backlog, struct mthca_lock *cq_lock);
void mthca_backlog_start(struct mthca_backlog *backlog, void *doorbell, uint32_t cqn);
void mthca_backlog_reserve(struct mthca_backlog *backlog, int64_t entries);
void mthca_backlog_catch_up(struct mthca_backlog *backlog);
void mthca_backlog_give_up(struct mthca_backlog *backlog);

static inline uint32_t mthca_backlog_untold(const struct mthca_backlog *backlog)
{
	return mthca_load(&backlog->untold);
}

/* The caller of all that follows has locked the CQ. */

void mthca_backlog_resize(struct mthca_backlog *backlog, uint32_t entries);
void mthca_backlog_add_or_tell(struct mthca_backlog *backlog, uint32_t count);
__attribute__((cold)) void mthca_backlog_tell(struct mthca_backlog *backlog);

/* Comes before the poll in progress frees the WQEs of its first @taken entries. */
static inline void mthca_backlog_make_room(struct mthca_backlog *backlog, uint32_t taken)
{
	uint32_t untold;

	if (taken <= MTHCA_BACKLOG_HEADROOM)
		return;

	untold = mthca_load(&backlog->untold);
	if (untold + taken >= mthca_load(&backlog->limit) + MTHCA_BACKLOG_HEADROOM && untold)
		mthca_backlog_tell(backlog);
}

/* Ends a poll that has consumed @count entries. */
static inline void mthca_backlog_add(struct mthca_backlog *backlog, uint32_t count)
{
	uint32_t untold = mthca_load(&backlog->untold) + count;

	if (likely(!backlog->own_lock.needed && untold < mthca_load(&backlog->limit)))
		mthca_store(&backlog->untold, untold);
	else
		mthca_backlog_add_or_tell(backlog, count);
}

#endif
