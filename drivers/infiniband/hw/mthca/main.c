// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The PCI driver for Mellanox InfiniHost adapters. */
#include <linux/dma-mapping.h>
#include <linux/module.h>

#include "card.h"

MODULE_DESCRIPTION("Mellanox InfiniHost InfiniBand adapters (mthca-ng)");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_VERSION(MTHCA_NG_VERSION);

static const struct mthca_chip mthca_chip_tavor = {
	.name = "MT23108",
	.newest_firmware = MTHCA_VERSION(3, 5, 0),
};

static const struct mthca_chip mthca_chip_arbel_compat = {
	.name = "MT25208 (MT23108 compat mode)",
	.newest_firmware = MTHCA_VERSION(4, 8, 200),
};

static const struct mthca_chip mthca_chip_arbel = {
	.name = "MT25208",
	.newest_firmware = MTHCA_VERSION(5, 3, 0),
	.memfree = true,
};

static const struct mthca_chip mthca_chip_sinai = {
	.name = "MT25204",
	.newest_firmware = MTHCA_VERSION(1, 2, 0),
	.memfree = true,
	.sinai = true,
};

#define CHIP(vendor, device, chip) \
	{ PCI_VDEVICE(vendor, PCI_DEVICE_ID_MELLANOX_##device), (kernel_ulong_t)&(chip) }

static const struct pci_device_id mthca_ids[] = {
	CHIP(MELLANOX, TAVOR, mthca_chip_tavor),
	CHIP(MELLANOX, ARBEL_COMPAT, mthca_chip_arbel_compat),
	CHIP(MELLANOX, ARBEL, mthca_chip_arbel),
	CHIP(MELLANOX, SINAI, mthca_chip_sinai),
	CHIP(MELLANOX, SINAI_OLD, mthca_chip_sinai),
	CHIP(TOPSPIN, TAVOR, mthca_chip_tavor),
	CHIP(TOPSPIN, ARBEL_COMPAT, mthca_chip_arbel_compat),
	CHIP(TOPSPIN, ARBEL, mthca_chip_arbel),
	CHIP(TOPSPIN, SINAI, mthca_chip_sinai),
	CHIP(TOPSPIN, SINAI_OLD, mthca_chip_sinai),
	{}
};
MODULE_DEVICE_TABLE(pci, mthca_ids);

static int mthca_check_bars(struct pci_dev *pdev)
{
	if (!(pci_resource_flags(pdev, MTHCA_BAR_REGS) & IORESOURCE_MEM) ||
	    pci_resource_len(pdev, MTHCA_BAR_REGS) != MTHCA_REGS_SIZE)
		return dev_err_probe(&pdev->dev, -ENODEV, "BAR 0 is not 1 MiB of memory: %pR\n",
				     &pdev->resource[MTHCA_BAR_REGS]);
	if (!(pci_resource_flags(pdev, MTHCA_BAR_UAR) & IORESOURCE_MEM))
		return dev_err_probe(&pdev->dev, -ENODEV, "BAR 2, for doorbells, is missing: %pR\n",
				     &pdev->resource[MTHCA_BAR_UAR]);
	return 0;
}

static int mthca_pci_init(struct mthca_card *card)
{
	struct pci_dev *pdev = card->pdev;
	int err;

	err = mthca_check_bars(pdev);
	if (err)
		return err;
	err = pci_enable_device(pdev);
	if (err)
		return err;
	err = pci_request_regions(pdev, KBUILD_MODNAME);
	if (err)
		goto err_disable;

	dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	dma_set_max_seg_size(&pdev->dev, SZ_2G);
	card->regs = pci_iomap(pdev, MTHCA_BAR_REGS, 0);
	if (!card->regs) {
		err = -ENOMEM;
		goto err_release;
	}
	err = mthca_config_save(pdev, &card->config);
	if (err)
		goto err_unmap;
	return 0;

err_unmap:
	pci_iounmap(pdev, card->regs);
err_release:
	pci_release_regions(pdev);
err_disable:
	pci_disable_device(pdev);
	return err;
}

static void mthca_pci_cleanup(struct mthca_card *card)
{
	mthca_config_free(&card->config);
	pci_iounmap(card->pdev, card->regs);
	pci_release_regions(card->pdev);
	pci_disable_device(card->pdev);
}

static void mthca_remove(struct pci_dev *pdev)
{
	struct mthca_card *card = pci_get_drvdata(pdev);

	mthca_card_pause(card, NULL);
	mthca_debugfs_remove(card);
	mthca_devlink_unregister(card);
	if (card->abandoned)
		return;
	mthca_card_free_remains(card);
	mthca_pci_cleanup(card);
	kfree(card);
}

static int mthca_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct mthca_card *card;
	int err;

	/* Look the card up again, as an ID that was added through sysfs names no chip. */
	id = pci_match_id(mthca_ids, pdev);
	if (!id)
		return -ENODEV;
	card = kzalloc(sizeof(*card), GFP_KERNEL);
	if (!card)
		return -ENOMEM;

	card->pdev = pdev;
	card->chip = (const struct mthca_chip *)id->driver_data;
	snprintf(card->identity.name, sizeof(card->identity.name), "mthca%u",
		 mthca_cards_before(pdev, mthca_ids));
	if (mthca_params.proven_only)
		card->forbidden = GENMASK(MTHCA_ABILITIES - 1, 0);
	/* On 32-bit hosts ib_umem_find_best_pgsz() can answer twice the size that fits. */
	if (!mthca_params.large_pages || !IS_ENABLED(CONFIG_64BIT))
		card->forbidden |= BIT(MTHCA_LARGE_PAGES);
	card->paused = true;
	mutex_init(&card->lock);
	mutex_init(&card->reset_lock);
	spin_lock_init(&card->dev_lock);
	mthca_icm_init_remains(&card->remains);
	INIT_WORK(&card->recovery_work, mthca_recovery_work);
	INIT_WORK(&card->wake_work, mthca_wake_work);
	pci_set_drvdata(pdev, card);

	mthca_join_queue(card);
	err = mthca_pci_init(card);
	if (err)
		goto err_free;
	err = mthca_devlink_register(card);
	if (err)
		goto err_pci_cleanup;
	mthca_debugfs_add(card);
	err = mthca_card_resume(card);
	mthca_leave_queue(card);
	if (err) {
		mthca_debugfs_keep_failure(card, err);
		mthca_remove(pdev);
	}
	return err;

err_pci_cleanup:
	mthca_pci_cleanup(card);
err_free:
	mthca_leave_queue(card);
	mthca_debugfs_keep_failure(card, err);
	kfree(card);
	return err;
}

static void mthca_shutdown(struct pci_dev *pdev)
{
	mthca_card_shut_down(pci_get_drvdata(pdev));
}

static int mthca_suspend(struct device *device)
{
	mthca_card_shut_down(dev_get_drvdata(device));
	return 0;
}

static int mthca_resume(struct device *device)
{
	mthca_card_wake(dev_get_drvdata(device));
	return 0;
}

static DEFINE_SIMPLE_DEV_PM_OPS(mthca_pm_ops, mthca_suspend, mthca_resume);

static struct pci_driver mthca_pci_driver = {
	.name = KBUILD_MODNAME,
	.id_table = mthca_ids,
	.probe = mthca_probe,
	.remove = mthca_remove,
	.shutdown = mthca_shutdown,
	.err_handler = &mthca_error_handlers,
	.driver.pm = pm_sleep_ptr(&mthca_pm_ops),
	/* See order.c. */
	.driver.probe_type = PROBE_PREFER_ASYNCHRONOUS,
};

static int __init mthca_load(void)
{
	int err;

	mthca_params_correct(&mthca_params.sizes);
	err = ib_register_client(&mthca_client);
	if (err)
		return err;
	err = mthca_shutdown_init();
	if (err)
		goto err_unregister_client;
	mthca_debugfs_init();
	err = pci_register_driver(&mthca_pci_driver);
	if (!err)
		return 0;

	mthca_debugfs_exit();
	mthca_shutdown_exit();
err_unregister_client:
	ib_unregister_client(&mthca_client);
	return err;
}
module_init(mthca_load);

static void __exit mthca_unload(void)
{
	pci_unregister_driver(&mthca_pci_driver);
	mthca_debugfs_exit();
	mthca_shutdown_exit();
	ib_unregister_client(&mthca_client);
}
module_exit(mthca_unload);
