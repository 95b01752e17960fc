// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* For mthca-check's report: firmware's raw answers and the self-tests' verdicts. */
#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "card.h"
#include "res/irq.h"

static struct dentry *mthca_debugfs_root;

static void mthca_show_answer(struct seq_file *file, const char *name, const u8 *bytes)
{
	int i;

	seq_printf(file, "%s ", name);
	for (i = 0; i < MTHCA_ANSWER_SIZE; i++)
		seq_printf(file, "%02x", bytes[i]);
	seq_putc(file, '\n');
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
		return -ENODEV;
	hca = &card->dev->hca;

	seq_printf(file, "pci-id %04x:%04x\n", card->pdev->vendor, card->pdev->device);
	mthca_show_answer(file, "query-fw", hca->answers.fw_bytes);
	mthca_show_answer(file, "query-dev-lim", hca->answers.dev_lim_bytes);
	mthca_show_answer(file, "query-adapter", hca->answers.adapter_bytes);
	if (!hca->memfree || hca->lam)
		mthca_show_answer(file, "query-ddr", hca->answers.ddr_bytes);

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

/* A kernel that is locked down lets only files of mode 0444 be read. */
void mthca_debugfs_add(struct mthca_card *card)
{
	card->debugfs = debugfs_create_file(pci_name(card->pdev), 0444, mthca_debugfs_root, card,
					    &mthca_card_fops);
}

void mthca_debugfs_remove(struct mthca_card *card)
{
	debugfs_remove(card->debugfs);
}

void mthca_debugfs_init(void)
{
	mthca_debugfs_root = debugfs_create_dir(KBUILD_MODNAME, NULL);
}

void mthca_debugfs_exit(void)
{
	debugfs_remove(mthca_debugfs_root);
}
