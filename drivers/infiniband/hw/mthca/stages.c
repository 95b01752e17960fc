// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* From reset to a registered device and back. Probe, recovery and resume all use this. */
#include "card.h"
#include "res/health.h"
#include "res/irq.h"
#include "res/setup.h"
#include "verbs/fast_reg/fast_reg.h"
#include "verbs/selftest.h"
#include "verbs/special.h"

#define RESTART_ATTEMPTS	3
#define MAX_SHORT_LIVES		10
#define SHORT_LIFE		(5 * 60 * HZ)
#define LARGEST_READ_REQUEST	4096

static void mthca_tune_reads(struct pci_dev *pdev)
{
	int err = 0;

	if (pci_is_pcie(pdev))
		err = pcie_set_readrq(pdev, LARGEST_READ_REQUEST);
	else if (pci_find_capability(pdev, PCI_CAP_ID_PCIX))
		err = pcix_set_mmrbc(pdev, pcix_get_max_mmrbc(pdev));
	if (err)
		dev_warn(&pdev->dev, "tune_pci: larger reads are refused (%pe)\n", ERR_PTR(err));
}

static int mthca_enable_bus_master(struct mthca_hca *hca)
{
	struct mthca_card *card = mthca_card_of(hca);
	int err;

	guard(mutex)(&card->reset_lock);
	if (mthca_fw_halted(&hca->fw))
		return -EIO;
	err = mthca_reset_chip(hca->pdev, card->regs, &card->config);
	if (err)
		return err;
	mthca_icm_free_remains(hca->fw.dev, &card->remains);
	if (mthca_params.tune_pci)
		mthca_tune_reads(hca->pdev);
	pci_set_master(hca->pdev);
	return 0;
}

static void mthca_disable_bus_master(struct mthca_hca *hca)
{
	/* Stock leaves MSI-X on for as long as firmware runs. */
	pci_free_irq_vectors(hca->pdev);
	hca->fw.transport->halt(&hca->fw);
}

static int mthca_map_command_doorbell(struct mthca_hca *hca)
{
	return mthca_hcr_map_doorbell(&hca->fw, &hca->answers.fw);
}

static void mthca_unmap_command_doorbell(struct mthca_hca *hca)
{
	mthca_hcr_unmap_doorbell(&hca->fw);
}

static int mthca_create_driver_region(struct mthca_hca *hca)
{
	return mthca_create_physical_region(hca, &hca->physical, hca->pdn);
}

static void mthca_destroy_driver_region(struct mthca_hca *hca)
{
	mthca_mpt_revoke(hca, &hca->physical);
}

/* A stage that fails has undone itself. Undoing cannot fail, even on a dead card. */
static const struct mthca_stage {
	const char *task;
	int (*run)(struct mthca_hca *hca);
	void (*undo)(struct mthca_hca *hca);
} stages[] = {
	{ "reset the chip", mthca_enable_bus_master, mthca_disable_bus_master },
	{ "start the firmware", mthca_start_firmware, mthca_stop_firmware },
	{ "watch the error buffer", mthca_start_health, mthca_stop_health },
	{ "map the command doorbell", mthca_map_command_doorbell, mthca_unmap_command_doorbell },
	{ "set up the tables", mthca_attach_tables, mthca_detach_tables },
	{ "open the adapter", mthca_open_hca, mthca_close_hca },
	{ "enable MSI-X", mthca_enable_msix, NULL },
	{ "set up the allocators", mthca_init_allocators, mthca_cleanup_allocators },
	{ "map the doorbells", mthca_init_kernel_uar, mthca_cleanup_kernel_uar },
	{ "make a physical region", mthca_create_driver_region, mthca_destroy_driver_region },
	{ "set up interrupts", mthca_start_events, mthca_stop_events },
	{ "run the self-tests", mthca_run_self_tests, NULL },
	{ "enable QP0 and QP1", mthca_enable_special_qps, mthca_disable_special_qps },
	{ "set up fast registration", mthca_start_fast_reg, mthca_stop_fast_reg },
	{ "wait for the cards before it", mthca_wait_for_turn, NULL },
	{ "register the device", mthca_register_device, mthca_unregister_or_abandon },
};

/*
 * Consumers are flushed by a work item apart from recovery, because recovery waits for
 * them to let go of the device.
 */
static void mthca_fw_died(struct mthca_fw *fw)
{
	struct mthca_hca *hca = container_of(fw, struct mthca_hca, fw);

	/* A card that is kept for examination is not closed, and must do no harm meanwhile. */
	if (READ_ONCE(mthca_params.catas_reset_disable))
		mthca_fw_halt(fw);
	mthca_notify_if_dead(hca_to_dev(hca));
	queue_work(system_long_wq, &mthca_card_of(hca)->recovery_work);
}

static void mthca_set_dev(struct mthca_card *card, struct mthca_dev *dev, bool starting)
{
	spin_lock(&card->dev_lock);
	card->dev = dev;
	card->starting = starting;
	spin_unlock(&card->dev_lock);
}

static void mthca_free_dev(struct mthca_dev *dev)
{
	cancel_work_sync(&dev->notify_work);
	mthca_fw_cleanup(&dev->hca.fw);
	ib_dealloc_device(&dev->ibdev);
}

static struct mthca_dev *mthca_alloc_dev(struct mthca_card *card, struct net *net)
{
	struct mthca_dev *dev = ib_alloc_device_with_net(mthca_dev, ibdev, net);

	if (!dev)
		return NULL;
	if (!net_eq(net, read_pnet(&dev->ibdev.coredev.rdma_net)))
		dev_warn(&card->pdev->dev,
			 "this kernel cannot put the card back in its network namespace\n");

	dev->hca_type = card->chip->name;
	dev->identity = &card->identity;
	dev->hca.pdev = card->pdev;
	dev->hca.memfree = card->chip->memfree;
	dev->hca.remains = &card->remains;
	dev->hca.sinai = card->chip->sinai;
	dev->hca.forbidden = card->forbidden | card->failed;
	dev->hca.failed = card->failed;
	dev->hca.sizes = mthca_params.sizes;
	dev->hca.fw.dev = &card->pdev->dev;
	dev->hca.fw.regs = card->regs;
	dev->hca.fw.transport = &mthca_hcr_transport;
	dev->hca.fw.died = mthca_fw_died;
	mthca_dev_init(dev);
	if (!mthca_fw_init(&dev->hca.fw))
		return dev;
	mthca_free_dev(dev);
	return NULL;
}

static void mthca_undo_stages(struct mthca_card *card, size_t done)
{
	struct mthca_dev *dev = card->dev;

	while (done-- && !card->abandoned)
		if (stages[done].undo)
			stages[done].undo(&dev->hca);
	if (card->abandoned)
		return;
	mthca_set_dev(card, NULL, false);
	mthca_free_dev(dev);
}

static void mthca_announce(struct mthca_card *card, struct mthca_dev *dev)
{
	char running[IB_FW_VERSION_NAME_MAX], newest[IB_FW_VERSION_NAME_MAX];

	card->history.firmware = mthca_firmware_version(&dev->hca);
	strscpy(card->history.board_id, dev->hca.board_id, sizeof(card->history.board_id));

	mthca_format_version(card->history.firmware, running);
	mthca_format_version(card->chip->newest_firmware, newest);
	ibdev_info(&dev->ibdev, "%s, firmware %s, %s\n", card->chip->name, running,
		   dev->hca.msix ? "MSI-X" : "INTx");
	if (card->history.firmware < card->chip->newest_firmware)
		ibdev_warn(&dev->ibdev, "firmware %s is available; try it in case of trouble\n",
			   newest);
}

/* If an ability was on trial, blame it, so that the next start does without it. */
static void mthca_report_failed_stage(struct mthca_card *card, const char *task, int err)
{
	static const char * const names[MTHCA_ABILITIES] = {
		[MTHCA_LARGE_MTT] = "a larger MTT than num_mtt's default",
		[MTHCA_LARGE_PAGES] = "large pages",
		[MTHCA_EXTRA_VECTORS] = "extra completion vectors",
		[MTHCA_NOP_WQE] = "NOP WQEs",
		[MTHCA_SELF_TESTS] = "the self-tests",
	};
	unsigned long suspect = card->dev->hca.on_trial;

	if (!suspect || READ_ONCE(card->paused)) {
		dev_err(&card->pdev->dev, "cannot %s: %pe\n", task, ERR_PTR(err));
		return;
	}
	dev_warn(&card->pdev->dev, "cannot %s (%pe): starting again without %s\n", task,
		 ERR_PTR(err), names[__ffs(suspect)]);
	card->failed |= suspect;
}

static void mthca_record_failed_start(struct mthca_card *card, const char *task, int err)
{
	struct mthca_failed_start *start = &card->history.failed_start;

	start->task = task;
	start->err = err;
	start->answers = card->dev->hca.answers;
}

static int mthca_run_stages(struct mthca_card *card, struct net *net)
{
	struct mthca_dev *dev;
	size_t i;
	int err;

	if (card->abandoned)
		return -ESHUTDOWN;
	dev = mthca_alloc_dev(card, net);
	if (!dev)
		return -ENOMEM;
	mthca_set_dev(card, dev, true);
	/* From here on mthca_card_cancel_start() would see this start, and end it. */
	if (READ_ONCE(card->paused)) {
		mthca_undo_stages(card, 0);
		return -EBUSY;
	}

	for (i = 0; i < ARRAY_SIZE(stages); i++) {
		mthca_debug(&card->pdev->dev, "about to %s\n", stages[i].task);
		err = stages[i].run(&dev->hca);
		if (err) {
			mthca_report_failed_stage(card, stages[i].task, err);
			mthca_record_failed_start(card, stages[i].task, err);
			mthca_undo_stages(card, i);
			return err;
		}
	}
	mthca_set_dev(card, dev, false);
	/*
	 * ib_register_device() succeeds even if the card died while its clients were
	 * being added. Count that as a failed start, or recovery would retry for ever.
	 */
	if (mthca_fw_dead(&dev->hca.fw)) {
		mthca_record_failed_start(card, stages[i - 1].task, -EIO);
		mthca_undo_stages(card, i);
		return -EIO;
	}
	card->history.failed_start.err = 0;
	card->started = jiffies;
	mthca_announce(card, dev);
	return 0;
}

/**
 * mthca_card_start() - reset a stopped card and run every stage
 * @card: the card
 *
 * If a start fails while an ability is on trial, it is tried again without that
 * ability.
 *
 * Context: Process context. &mthca_card.lock is held.
 * Return: 0, or a negative errno. After a failure the card is stopped.
 */
int mthca_card_start(struct mthca_card *card)
{
	/* Once the device is registered, the core moves it out of a namespace that ends. */
	struct net *net = mthca_get_net(&card->identity);
	unsigned long failed;
	int err;

	lockdep_assert_held(&card->lock);
	do {
		failed = card->failed;
		err = mthca_run_stages(card, net);
	} while (card->failed != failed);
	put_net(net);
	return err;
}

/**
 * mthca_card_stop() - undo every stage, if the card is running
 * @card: the card
 *
 * Unregistering the device revokes the processes' doorbell mappings, so none
 * outlasts this.
 *
 * Context: Process context. &mthca_card.lock is held.
 */
void mthca_card_stop(struct mthca_card *card)
{
	lockdep_assert_held(&card->lock);
	if (card->dev)
		mthca_undo_stages(card, ARRAY_SIZE(stages));
}

/* For a stopped card that will not be started again, and so would not be reset. */
void mthca_card_free_remains(struct mthca_card *card)
{
	if (!list_empty(&card->remains.blocks))
		mthca_reset_chip(card->pdev, card->regs, &card->config);
	mthca_icm_free_remains(&card->pdev->dev, &card->remains);
}

/* Counts a fault. If resets have ceased to help, stops the card and returns true. */
bool mthca_card_keeps_failing(struct mthca_card *card)
{
	lockdep_assert_held(&card->lock);
	if (jiffies - card->started > SHORT_LIFE)
		card->short_lives = 0;
	if (++card->short_lives < MAX_SHORT_LIVES)
		return false;

	mthca_card_stop(card);
	dev_err(&card->pdev->dev, "giving up after %d faults, each soon after a reset\n",
		MAX_SHORT_LIVES);
	return true;
}

/**
 * mthca_card_restart() - bring back a card that has died, or that recovery has left stopped
 * @card: the card
 * @automatic: the driver asks for this, not an administrator
 *
 * Context: Process context. Takes &mthca_card.lock.
 * Return: 0, or a negative errno. It is -EBUSY while the card is paused.
 */
int mthca_card_restart(struct mthca_card *card, bool automatic)
{
	int attempt, err = -EBUSY;

	guard(mutex)(&card->lock);
	if (card->dev && !mthca_fw_dead(&card->dev->hca.fw))
		return 0;
	if (automatic && READ_ONCE(mthca_params.catas_reset_disable)) {
		dev_err(&card->pdev->dev,
			"not resetting the card, as catas_reset_disable is set\n");
		return -EPERM;
	}
	if (!automatic)
		card->short_lives = 0;
	else if (mthca_card_keeps_failing(card))
		return -EIO;

	/* One self-test runs long after the start. */
	if (card->dev && READ_ONCE(card->dev->hca.on_trial))
		mthca_report_failed_stage(card, "finish a self-test", -EIO);

	for (attempt = 0; attempt < RESTART_ATTEMPTS; attempt++) {
		if (READ_ONCE(card->paused))
			return err;
		dev_warn(&card->pdev->dev, "resetting the card to recover\n");
		mthca_card_stop(card);
		err = mthca_card_start(card);
		if (!err)
			return 0;
	}
	dev_err(&card->pdev->dev, "giving up after %d failed recoveries\n", RESTART_ATTEMPTS);
	return err;
}
