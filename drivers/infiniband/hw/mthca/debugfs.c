// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* For mthca-check's report: firmware's raw answers and speed, and the self-tests' verdicts. */
#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "card.h"
#include "res/irq.h"

#define TIMED_ROUNDS	32

/* It takes the place of the card's file, until the next probe at that address. */
struct mthca_failed_probe {
	struct list_head link;
	struct pci_dev *pdev;
	struct dentry *file;
	struct mthca_failed_start start;
};

static struct dentry *mthca_debugfs_root;
static LIST_HEAD(mthca_failed_probes);
static DEFINE_MUTEX(mthca_failed_probes_lock);

static void mthca_show_answer(struct seq_file *file, const char *name, const u8 *bytes)
{
	int i;

	seq_printf(file, "%s ", name);
	for (i = 0; i < MTHCA_ANSWER_SIZE; i++)
		seq_printf(file, "%02x", bytes[i]);
	seq_putc(file, '\n');
}

static void mthca_show_answers(struct seq_file *file, const struct pci_dev *pdev,
			       const struct mthca_answers *answers)
{
	seq_printf(file, "pci-id %04x:%04x\n", pdev->vendor, pdev->device);
	if (answers->has_fw)
		mthca_show_answer(file, "query-fw", answers->fw_bytes);
	if (answers->has_dev_lim)
		mthca_show_answer(file, "query-dev-lim", answers->dev_lim_bytes);
	if (answers->has_adapter)
		mthca_show_answer(file, "query-adapter", answers->adapter_bytes);
	if (answers->has_ddr)
		mthca_show_answer(file, "query-ddr", answers->ddr_bytes);
}

static int mthca_show_failed_start(struct seq_file *file, struct pci_dev *pdev,
				   const struct mthca_failed_start *start)
{
	if (!start->err)
		return -ENODEV;
	mthca_show_answers(file, pdev, &start->answers);
	seq_printf(file, "bar0-size %llu\n", (u64)pci_resource_len(pdev, MTHCA_BAR_REGS));
	seq_printf(file, "bar2-size %llu\n", (u64)pci_resource_len(pdev, MTHCA_BAR_UAR));
	seq_printf(file, "failed-to %s: %pe\n", start->task, ERR_PTR(start->err));
	return 0;
}

static const char *mthca_verdict(const struct mthca_hca *hca, enum mthca_ability ability)
{
	if (hca->failed & BIT(ability))
		return "failed";
	if (hca->passed & BIT(ability))
		return "passed";
	return hca->inconclusive & BIT(ability) ? "inconclusive" : "untried";
}

static int mthca_card_show(struct seq_file *file, void *unused)
{
	struct mthca_card *card = file->private;
	const struct mthca_hca *hca;

	guard(mutex)(&card->lock);
	if (!card->dev)
		return mthca_show_failed_start(file, card->pdev, &card->history.failed_start);
	hca = &card->dev->hca;

	mthca_show_answers(file, card->pdev, &hca->answers);
	seq_printf(file, "large-pages %s, using up to %lu KiB\n",
		   mthca_verdict(hca, MTHCA_LARGE_PAGES),
		   rounddown_pow_of_two(hca->page_sizes) / SZ_1K);
	seq_printf(file, "extra-vectors %s, using %u\n", mthca_verdict(hca, MTHCA_EXTRA_VECTORS),
		   mthca_comp_vectors(hca) - 1);
	seq_printf(file, "large-mtt %s, using %llu KiB\n", mthca_verdict(hca, MTHCA_LARGE_MTT),
		   mthca_mtt_size(hca) / SZ_1K);
	seq_printf(file, "nop-wqe %s\n", mthca_verdict(hca, MTHCA_NOP_WQE));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(mthca_card);

/* Each read measures afresh, and gives the mean times in nanoseconds. */
static int mthca_times_show(struct seq_file *file, void *unused)
{
	struct mthca_card *card = file->private;
	struct mthca_mpt_times total = {};
	int round, err;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;

	guard(mutex)(&card->lock);
	if (!card->dev)
		return -ENODEV;
	for (round = 0; round < TIMED_ROUNDS; round++) {
		/* Whoever stops the card waits for the lock. */
		if (READ_ONCE(card->paused) || mthca_fw_dead(&card->dev->hca.fw))
			return -EIO;
		err = mthca_time_mpt_commands(&card->dev->hca, &total);
		if (err)
			return err;
	}
	seq_printf(file, "SW2HW_MPT %llu\n", div_u64(total.sw2hw_mpt, TIMED_ROUNDS));
	seq_printf(file, "HW2SW_MPT %llu\n", div_u64(total.hw2sw_mpt, TIMED_ROUNDS));
	seq_printf(file, "SYNC_TPT %llu\n", div_u64(total.sync_tpt, TIMED_ROUNDS));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(mthca_times);

static int mthca_failed_probe_show(struct seq_file *file, void *unused)
{
	struct mthca_failed_probe *probe = file->private;

	return mthca_show_failed_start(file, probe->pdev, &probe->start);
}
DEFINE_SHOW_ATTRIBUTE(mthca_failed_probe);

/* The one at that PCI address, or all if it is NULL */
static void mthca_forget_failed_probes(const char *address)
{
	struct mthca_failed_probe *probe, *next;

	guard(mutex)(&mthca_failed_probes_lock);
	list_for_each_entry_safe(probe, next, &mthca_failed_probes, link) {
		if (address && strcmp(address, pci_name(probe->pdev)))
			continue;
		list_del(&probe->link);
		debugfs_remove(probe->file);
		pci_dev_put(probe->pdev);
		kfree(probe);
	}
}

void mthca_debugfs_keep_failure(struct mthca_card *card, int err)
{
	struct mthca_failed_probe *probe = kzalloc(sizeof(*probe), GFP_KERNEL);

	mthca_debugfs_remove(card);
	mthca_forget_failed_probes(pci_name(card->pdev));
	if (!probe)
		return;

	mutex_lock(&card->lock);
	probe->start = card->history.failed_start;
	mutex_unlock(&card->lock);
	if (!probe->start.err) {
		probe->start.task = "take the PCI device";
		probe->start.err = err;
	}
	probe->pdev = pci_dev_get(card->pdev);
	probe->file = debugfs_create_file(pci_name(card->pdev), 0444, mthca_debugfs_root, probe,
					  &mthca_failed_probe_fops);

	guard(mutex)(&mthca_failed_probes_lock);
	list_add(&probe->link, &mthca_failed_probes);
}

/* A kernel that is locked down lets only files of mode 0444 be read. */
void mthca_debugfs_add(struct mthca_card *card)
{
	char name[32];

	mthca_forget_failed_probes(pci_name(card->pdev));
	card->debugfs = debugfs_create_file(pci_name(card->pdev), 0444, mthca_debugfs_root, card,
					    &mthca_card_fops);
	snprintf(name, sizeof(name), "%s-times", pci_name(card->pdev));
	card->debugfs_times = debugfs_create_file(name, 0444, mthca_debugfs_root, card,
						  &mthca_times_fops);
}

void mthca_debugfs_remove(struct mthca_card *card)
{
	debugfs_remove(card->debugfs);
	debugfs_remove(card->debugfs_times);
	card->debugfs = NULL;
	card->debugfs_times = NULL;
}

void mthca_debugfs_init(void)
{
	mthca_debugfs_root = debugfs_create_dir(KBUILD_MODNAME, NULL);
}

void mthca_debugfs_exit(void)
{
	mthca_forget_failed_probes(NULL);
	debugfs_remove(mthca_debugfs_root);
}
