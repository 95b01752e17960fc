// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * In Tavor mode it takes a write across the bus to tell the card that CQEs have
 * been consumed, so one write speaks for many polls where nothing can notice.
 *
 * A WQE's slot stays taken until its completion is polled. So a CQ never holds
 * more than its work queues do, and only the rest of the ring, if there is any,
 * serves as backlog. A CQ that its queues could overrun has none.
 *
 * The CQ's own lock is of no use here: a program may arm a CQ, or make a QP for
 * it, between ibv_start_poll() and ibv_end_poll().
 */
#include <config.h>

#include "cq.h"

/* More would save under 2% of the writes. */
#define MOST_UNTOLD 64

void mthca_backlog_tell(struct mthca_cq *cq)
{
	struct mthca_backlog *backlog = &cq->backlog;
	uint32_t size;

	mthca_lock(&backlog->lock, MTHCA_LOCKED);
	size = mthca_backlog_size(cq);
	if (size) {
		mthca_read_barrier();
		udma_to_device_barrier();
		mthca_cq_ring_consumed(cq, size);
		atomic_store_explicit(&backlog->told, mthca_count(&backlog->told) + size,
				      memory_order_release);
	}
	mthca_unlock(&backlog->lock);
}

/* For a poll to jump to, so that it need save no register. */
int mthca_backlog_tell_and_unlock(struct mthca_cq *cq, int result)
{
	mthca_backlog_tell(cq);
	mthca_cq_unlock(cq, cq->variant);
	return result;
}

/* After taking entries away, call mthca_backlog_tell() before they are used. */
void mthca_backlog_add_spare(struct mthca_cq *cq, int64_t entries)
{
	struct mthca_backlog *backlog = &cq->backlog;
	int64_t most;

	if (cq->variant & MTHCA_MEMFREE)
		return;

	mthca_lock(&backlog->lock, MTHCA_LOCKED);
	backlog->spare += entries;
	most = backlog->given_up ? 0 : backlog->spare - MTHCA_SHORT_POLL;
	atomic_store(&backlog->limit, most > 0 ? min_t(int64_t, most + 1, MOST_UNTOLD) : 0);
	mthca_unlock(&backlog->lock);
}

/*
 * An armed CQ fires at once for entries that the card takes to be waiting. So
 * each arming needs the write, and a backlog would save such a CQ nothing.
 */
void mthca_backlog_give_up(struct mthca_cq *cq)
{
	mthca_lock(&cq->backlog.lock, MTHCA_LOCKED);
	cq->backlog.given_up = true;
	atomic_store(&cq->backlog.limit, 0);
	mthca_unlock(&cq->backlog.lock);
	mthca_backlog_tell(cq);
}
