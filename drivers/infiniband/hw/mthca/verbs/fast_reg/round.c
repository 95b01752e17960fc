// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Rounds: making the card's tables say what has been posted, and opening the gates. */
#include "verbs/fast_reg/state.h"

/* A region that a round has yet to reach stays in that round. */
void mthca_mark_dirty(struct mthca_fast_reg *fast, struct mthca_fast_mr *fmr)
{
	lockdep_assert_held(&fast->lock);
	if (!list_empty(&fmr->link))
		return;
	list_add_tail(&fmr->link, &fast->dirty_regions);
	fmr->round = fast->started + 1;
	queue_work(fast->queue, &fast->round_work);
}

static int mthca_give_region(struct mthca_round_worker *worker, struct mthca_mpt *mpt, u32 key,
			     const struct mthca_region *region, u32 pages)
{
	struct mthca_hca *hca = worker->fast->hca;
	int err;

	err = mthca_mtt_write(hca, (u64)region->mtt->segment << hca->segment_shift,
			      worker->batch, pages);
	if (err)
		return err;
	mpt->key = key;
	mpt->table_key = ror32(key, mthca_key_rotation(hca));
	return mthca_mpt_enable(hca, mpt, region);
}

/*
 * Serves the round's next region, if there is one. A failure can be reported to nobody,
 * and may leave a key alive, so it stops the card.
 */
static bool mthca_serve_region(struct mthca_round_worker *worker)
{
	struct mthca_fast_reg *fast = worker->fast;
	struct mthca_region region;
	struct mthca_fast_mr *fmr;
	u32 key, pages;
	int err;

	spin_lock_irq(&fast->lock);
	fmr = list_first_entry_or_null(&fast->round_regions, typeof(*fmr), link);
	if (!fmr) {
		spin_unlock_irq(&fast->lock);
		return false;
	}
	list_del_init(&fmr->link);
	key = fmr->key;
	region = fmr->mr.region;
	pages = fmr->wanted ? fmr->count : 0;
	memcpy(worker->batch->entry, fmr->pages, pages * sizeof(*fmr->pages));
	fmr->wanted = false;
	spin_unlock_irq(&fast->lock);

	err = mthca_mpt_disable(fast->hca, &fmr->mr.mpt);
	if (!err && pages)
		err = mthca_give_region(worker, &fmr->mr.mpt, key, &region, pages);
	if (err)
		mthca_fw_kill(&fast->hca->fw, "firmware would not change a key");
	return true;
}

void mthca_serve_regions(struct work_struct *work)
{
	struct mthca_round_worker *worker = container_of(work, typeof(*worker), work);

	while (mthca_serve_region(worker))
		cond_resched();
}

/* A gate that also waits for the next round puts itself back on closed_gates. */
static void mthca_end_round(struct mthca_fast_reg *fast)
{
	struct mthca_gate *gate;
	LIST_HEAD(gates);

	spin_lock_irq(&fast->lock);
	fast->ended = fast->started;
	list_splice_init(&fast->closed_gates, &gates);
	while ((gate = list_first_entry_or_null(&gates, typeof(*gate), link))) {
		list_del_init(&gate->link);
		spin_unlock_irq(&fast->lock);
		mthca_gate_release(gate);
		spin_lock_irq(&fast->lock);
	}
	spin_unlock_irq(&fast->lock);
}

/* Whoever frees a region or a gate flushes this work first. */
void mthca_run_round(struct work_struct *work)
{
	struct mthca_fast_reg *fast = container_of(work, struct mthca_fast_reg, round_work);
	struct list_head *region;
	int i, workers = 0;

	spin_lock_irq(&fast->lock);
	fast->started++;
	list_splice_init(&fast->dirty_regions, &fast->round_regions);
	list_for_each(region, &fast->round_regions)
		if (++workers == ARRAY_SIZE(fast->workers))
			break;
	spin_unlock_irq(&fast->lock);

	for (i = 1; i < workers; i++)
		queue_work(fast->queue, &fast->workers[i].work);
	mthca_serve_regions(&fast->workers[0].work);
	/* Short of memory, the queue has only this thread, so the others may never start. */
	for (i = 1; i < workers; i++)
		cancel_work_sync(&fast->workers[i].work);
	mthca_end_round(fast);
}
