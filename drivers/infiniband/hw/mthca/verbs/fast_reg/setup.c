// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Turning fast registration on for a card. */
#include <linux/slab.h>

#include "res/selftest.h"
#include "verbs/fast_reg/state.h"

/* The core calls this before it adds clients, and again after a move to another namespace. */
static int mthca_enable_fast_reg(struct ib_device *ibdev)
{
	struct mthca_fast_reg *fast = to_fast_reg(ibdev);
	struct mthca_hca *hca = fast->hca;
	int err;

	if (fast->announced)
		return 0;
	fast->announced = true;

	fast->nop_works = mthca_may_use(hca, MTHCA_NOP_WQE);
	if (fast->nop_works) {
		err = mthca_try_ability(hca, MTHCA_NOP_WQE, mthca_test_nop_wqe);
		if (mthca_fw_dead(&hca->fw))
			return -EIO;
		hca->on_trial = 0;
		fast->nop_works = !err;
		if (err)
			dev_warn(hca->fw.dev, "the self-test of NOP WQEs failed (%pe)\n",
				 ERR_PTR(err));
	}
	dev_info(hca->fw.dev, "fast registration is on%s\n",
		 fast->nop_works ? "" : " for SRP and iSER, but NVMe, NFS and RDS need NOP WQEs");
	return 0;
}

/* These are set first, and so take the place of the device's usual operations. */
static const struct ib_device_ops mthca_fast_reg_ops = {
	.alloc_mr = mthca_alloc_fast_mr,
	.dereg_mr = mthca_dereg_any_mr,
	.enable_driver = mthca_enable_fast_reg,
	.map_mr_sg = mthca_map_fast_mr,
	.post_send = mthca_gated_post_send,
};

int mthca_start_fast_reg(struct mthca_hca *hca)
{
	struct mthca_dev *dev = hca_to_dev(hca);
	struct mthca_fast_reg *fast;

	if (!mthca_params.fast_reg)
		return 0;

	fast = kzalloc(sizeof(*fast), GFP_KERNEL);
	if (!fast)
		return -ENOMEM;
	fast->batch = kmalloc(sizeof(*fast->batch), GFP_KERNEL);
	if (!fast->batch)
		goto err_free;
	fast->queue = alloc_ordered_workqueue("mthca_fast_reg", WQ_MEM_RECLAIM | WQ_HIGHPRI);
	if (!fast->queue)
		goto err_free;

	fast->hca = hca;
	xa_init(&fast->regions);
	spin_lock_init(&fast->lock);
	INIT_LIST_HEAD(&fast->dirty_regions);
	INIT_LIST_HEAD(&fast->closed_gates);
	INIT_WORK(&fast->round_work, mthca_run_round);
	dev->fast_reg = fast;
	ib_set_device_ops(&dev->ibdev, &mthca_fast_reg_ops);
	return 0;

err_free:
	kfree(fast->batch);
	kfree(fast);
	return -ENOMEM;
}

void mthca_stop_fast_reg(struct mthca_hca *hca)
{
	struct mthca_fast_reg *fast = hca_to_dev(hca)->fast_reg;

	if (!fast)
		return;
	destroy_workqueue(fast->queue);
	xa_destroy(&fast->regions);
	kfree(fast->batch);
	kfree(fast);
}
