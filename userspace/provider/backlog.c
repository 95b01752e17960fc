// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Telling a card in Tavor mode late what has been polled. backlog.h says why that is safe. */
#include <config.h>

#include "backlog.h"
#include "datapath.h"

/* More would save under 2% of the writes. */
#define MOST_UNTOLD 64

/* @cq_lock is NULL for an extended CQ. */
void mthca_backlog_init(struct mthca_backlog *backlog, struct mthca_lock *cq_lock)
{
	backlog->own_lock.needed = !cq_lock;
	backlog->lock = cq_lock ? cq_lock : &backlog->own_lock;
}

void mthca_backlog_start(struct mthca_backlog *backlog, void *doorbell, uint32_t cqn)
{
	backlog->doorbell = doorbell;
	backlog->command = FIELD_PREP(MTHCA_CQ_W0_TAVOR_CMD, MTHCA_CQ_TAVOR_CONSUME) | cqn;
}

static void ring_consumed(const struct mthca_backlog *backlog, uint32_t count)
{
	mthca_read_barrier();
	udma_to_device_barrier();
	mthca_doorbell(backlog->doorbell, mthca_words(backlog->command, count - 1));
}

static void tell_locked(struct mthca_backlog *backlog)
{
	uint32_t untold = mthca_load(&backlog->untold);

	if (untold)
		ring_consumed(backlog, untold);
	mthca_store(&backlog->untold, 0);
}

static void update_limit(struct mthca_backlog *backlog)
{
	int64_t room = backlog->entries - backlog->reserved - MTHCA_BACKLOG_HEADROOM;
	uint32_t limit = room > 0 && !backlog->given_up ? min_t(int64_t, room + 1, MOST_UNTOLD) : 0;

	if (limit < mthca_load(&backlog->limit))
		tell_locked(backlog);
	mthca_store(&backlog->limit, limit);
}

void mthca_backlog_add_or_tell(struct mthca_backlog *backlog, uint32_t count)
{
	/* Telling at once is always right, and needs no lock. */
	if (!mthca_load(&backlog->limit)) {
		ring_consumed(backlog, count);
		return;
	}

	mthca_lock(&backlog->own_lock);
	count += mthca_load(&backlog->untold);
	mthca_store(&backlog->untold, count);
	if (count >= mthca_load(&backlog->limit))
		tell_locked(backlog);
	mthca_unlock(&backlog->own_lock);
}

void mthca_backlog_tell(struct mthca_backlog *backlog)
{
	mthca_lock(&backlog->own_lock);
	tell_locked(backlog);
	mthca_unlock(&backlog->own_lock);
}

void mthca_backlog_resize(struct mthca_backlog *backlog, uint32_t entries)
{
	if (!backlog->lock)
		return;

	mthca_lock(&backlog->own_lock);
	backlog->entries = entries;
	update_limit(backlog);
	mthca_unlock(&backlog->own_lock);
}

/* For a work queue that joins the CQ, or with a negative number for one that leaves. */
void mthca_backlog_reserve(struct mthca_backlog *backlog, int64_t entries)
{
	if (!backlog->lock)
		return;

	mthca_lock(backlog->lock);
	backlog->reserved += entries;
	update_limit(backlog);
	mthca_unlock(backlog->lock);
}

/*
 * For a QP that changes state. The rules do not need this, but no real card has had a
 * backlog, so it is kept to steady traffic: set-up and teardown find an exact index.
 */
void mthca_backlog_catch_up(struct mthca_backlog *backlog)
{
	if (!mthca_backlog_untold(backlog))
		return;

	mthca_lock(backlog->lock);
	tell_locked(backlog);
	mthca_unlock(backlog->lock);
}

/*
 * An armed CQ fires at once for entries that the card takes to be waiting. So each
 * arming needs the write, and a backlog would save such a CQ nothing.
 */
void mthca_backlog_give_up(struct mthca_backlog *backlog)
{
	mthca_lock(backlog->lock);
	backlog->given_up = true;
	update_limit(backlog);
	mthca_unlock(backlog->lock);
}
