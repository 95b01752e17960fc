// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Turning fast registration on for a card. */
#include <linux/slab.h>

#include "verbs/fast_reg/state.h"

/* These are set first, and so take the place of the device's usual operations. */
static const struct ib_device_ops mthca_fast_reg_ops = {
	.alloc_mr = mthca_alloc_fast_mr,
	.dereg_mr = mthca_dereg_any_mr,
	.map_mr_sg = mthca_map_fast_mr,
};

static void mthca_free_fast_reg(struct mthca_fast_reg *fast)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(fast->workers); i++)
		kfree(fast->workers[i].batch);
	kfree(fast);
}

int mthca_start_fast_reg(struct mthca_hca *hca)
{
	struct mthca_dev *dev = hca_to_dev(hca);
	struct mthca_fast_reg *fast;
	int i;

	if (mthca_params.fast_reg == MTHCA_FAST_REG_OFF)
		return 0;

	fast = kzalloc(sizeof(*fast), GFP_KERNEL);
	if (!fast)
		return -ENOMEM;
	for (i = 0; i < ARRAY_SIZE(fast->workers); i++) {
		fast->workers[i].fast = fast;
		INIT_WORK(&fast->workers[i].work, mthca_serve_regions);
		fast->workers[i].batch = mthca_mtt_batch_alloc(MTHCA_WRITE_MTT_MAX);
		if (!fast->workers[i].batch)
			goto err_free;
	}
	fast->queue = alloc_workqueue("mthca_fast_reg", WQ_UNBOUND | WQ_MEM_RECLAIM | WQ_HIGHPRI,
				      0);
	if (!fast->queue)
		goto err_free;

	fast->hca = hca;
	xa_init(&fast->regions);
	mutex_init(&fast->gates_lock);
	INIT_LIST_HEAD(&fast->bad_servers);
	mutex_init(&fast->nop_lock);
	INIT_WORK(&fast->nop_work, mthca_nop_work);
	spin_lock_init(&fast->lock);
	INIT_LIST_HEAD(&fast->dirty_regions);
	INIT_LIST_HEAD(&fast->round_regions);
	INIT_LIST_HEAD(&fast->closed_gates);
	INIT_WORK(&fast->round_work, mthca_run_round);
	mthca_offer_start(fast);
	dev->fast_reg = fast;
	ib_set_device_ops(&dev->ibdev, &mthca_fast_reg_ops);
	if (mthca_params.fast_reg == MTHCA_FAST_REG_ALL)
		dev_info(hca->fw.dev, "fast registration is on\n");
	return 0;

err_free:
	mthca_free_fast_reg(fast);
	return -ENOMEM;
}

void mthca_stop_fast_reg(struct mthca_hca *hca)
{
	struct mthca_fast_reg *fast = hca_to_dev(hca)->fast_reg;

	if (!fast)
		return;
	mthca_offer_stop(fast);
	cancel_work_sync(&fast->nop_work);
	destroy_workqueue(fast->queue);
	mthca_forget_servers(fast, true);
	xa_destroy(&fast->regions);
	mthca_free_fast_reg(fast);
}
