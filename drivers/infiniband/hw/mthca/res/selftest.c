// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Trying on this card what the stock driver never asks of one: large pages and
 * extra completion vectors. Both tests have the card report a NOP command to an
 * EQ of their own, so they need no port, and they run before the card has users.
 */
#include <linux/dma-mapping.h>

#include "res/hca.h"
#include "res/health.h"
#include "res/irq.h"
#include "res/selftest.h"

#define RING_SIZE	MTHCA_PAGE_SIZE
#define SMALLEST_BLOCK	(4 * PAGE_SIZE)

/* Memory that the card cannot miss, whatever it takes the size of a page to be. */
struct mthca_test_block {
	void *cpu;
	dma_addr_t dma;
	size_t size;
	struct mthca_mtt mtt;
};

/* Nobody knows where a card sends events that are mapped twice, or to a closed EQ. */
static void mthca_unmap_command_events(struct mthca_fw *fw, u32 eqn)
{
	if (mthca_cmd_unmap_eq(fw, eqn, MTHCA_COMMAND_EVENTS))
		mthca_fw_kill(fw, "command events would not leave EQ %u", eqn);
}

static int mthca_try_eq(struct mthca_eq *eq, bool by_interrupt)
{
	struct mthca_hca *hca = eq->hca;
	int err;

	err = mthca_cmd_map_eq(&hca->fw, eq->eqn, MTHCA_COMMAND_EVENTS);
	if (err)
		return err;

	hca->command_eq = eq;
	err = mthca_fw_test_event(&hca->fw, by_interrupt);
	/* Only a second interrupt shows that the EQ can be armed again. */
	if (!err && by_interrupt)
		err = mthca_fw_test_event(&hca->fw, true);
	hca->command_eq = &hca->eqs[MTHCA_VECTOR_COMMAND];
	mthca_unmap_command_events(&hca->fw, eq->eqn);
	return err;
}

static void mthca_test_block_free(struct mthca_hca *hca, struct mthca_test_block *block)
{
	mthca_mtt_free(hca, &block->mtt);
	dma_free_coherent(hca->fw.dev, block->size, block->cpu, block->dma);
}

/* The MTT has an entry for each of the card's smallest pages, and all point at the block. */
static int mthca_test_block_alloc(struct mthca_hca *hca, struct mthca_test_block *block,
				  size_t size)
{
	u32 i, entries = size / MTHCA_PAGE_SIZE;
	struct mthca_mtt_writer writer;
	int err;

	*block = (struct mthca_test_block){ .size = size };
	block->cpu = dma_alloc_coherent(hca->fw.dev, size, &block->dma,
					GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);
	if (!block->cpu)
		return -ENOMEM;
	/* Wherever an event lands, that entry is the card's. */
	memset(block->cpu, MTHCA_EQE_DEVICE_OWNED, size);

	err = IS_ALIGNED(block->dma, size) ? mthca_mtt_alloc(hca, &block->mtt, entries, true) :
					     -ENOMEM;
	if (err)
		goto free;
	mthca_mtt_begin(&writer, hca, &block->mtt);
	for (i = 0; i < entries; i++)
		mthca_mtt_append(&writer, block->dma);
	err = mthca_mtt_end(&writer);
	if (!err)
		return 0;
free:
	mthca_test_block_free(hca, block);
	return err;
}

/*
 * The region is two pages long, and the ring is at its end. So the event is found
 * one page into the block only if the card honours the page size. With any smaller
 * page, or with one twice as large, it lands elsewhere in the block.
 */
static int mthca_test_page_size(struct mthca_hca *hca, struct mthca_test_block *block,
				u32 page_size)
{
	const struct mthca_region region = {
		.pdn = hca->pdn,
		.flags = MTHCA_MPT_REGION | MTHCA_MPT_LOCAL_READ | MTHCA_MPT_LOCAL_WRITE,
		.length = 2 * page_size,
		.mtt = &block->mtt,
		.page_shift = ilog2(page_size),
	};
	struct mthca_page ring = { .cpu = block->cpu + page_size - RING_SIZE };
	struct mthca_eq eq = {
		.hca = hca,
		.buf.pages = &ring,
		.entries = RING_SIZE / sizeof(struct mthca_eqe),
		.eqn = hca->tables[MTHCA_TABLE_EQC].reserved + MTHCA_VECTOR_EXTRA,
	};
	int err;

	if (eq.eqn >= MTHCA_NUM_EQS)
		return -ENOSPC;
	spin_lock_init(&eq.lock);
	err = mthca_mpt_create(hca, &eq.buf.mpt, &region);
	if (err)
		return err;

	/* Its one interrupt goes to the command EQ's handler, which finds nothing to do. */
	err = mthca_eq_enable(&eq, MTHCA_VECTOR_COMMAND, region.length - RING_SIZE);
	if (!err) {
		err = mthca_try_eq(&eq, false);
		mthca_cmd_hw2sw_eq(&hca->fw, eq.eqn);
	}
	mthca_mpt_revoke(hca, &eq.buf.mpt);
	return err;
}

/* Allows the sizes that work, from the smallest up to the first that does not. */
static int mthca_test_large_pages(struct mthca_hca *hca)
{
	size_t size = 2 * MTHCA_MAX_PAGE_SIZE;
	struct mthca_test_block block;
	u32 page_size;
	int err;

	do {
		err = mthca_test_block_alloc(hca, &block, size);
		size /= 2;
	} while (err == -ENOMEM && size >= SMALLEST_BLOCK);
	if (err)
		return err;

	for (page_size = 2 * PAGE_SIZE; page_size <= block.size / 2; page_size *= 2) {
		err = mthca_test_page_size(hca, &block, page_size);
		if (err)
			break;
		hca->page_sizes |= page_size;
	}
	mthca_test_block_free(hca, &block);
	if (!err && !(hca->page_sizes & MTHCA_MAX_PAGE_SIZE))
		return -ENOMEM;
	return err;
}

/* Keeps the vectors that work, up to the first that does not. */
static int mthca_test_extra_vectors(struct mthca_hca *hca)
{
	unsigned int vector;
	int err = 0;

	for (vector = MTHCA_VECTOR_EXTRA; vector < hca->vectors; vector++) {
		err = mthca_eq_open(hca, vector);
		if (err)
			break;
		err = mthca_try_eq(&hca->eqs[vector], true);
		if (hca->eqs[vector].throttled)
			err = -EIO;
		mthca_eq_close(&hca->eqs[vector]);
		if (err)
			break;
	}
	hca->vectors = vector;
	return err;
}

/* Returns the test's result. If the card dies meanwhile, on_trial names the ability to blame. */
int mthca_try_ability(struct mthca_hca *hca, enum mthca_ability ability,
		      int (*test)(struct mthca_hca *hca))
{
	int err;

	hca->on_trial = BIT(ability);
	err = test(hca);
	mthca_check_health(hca);
	__set_bit(ability, err ? &hca->failed : &hca->passed);
	return err;
}

static int mthca_test_abilities(struct mthca_hca *hca)
{
	int err;

	if (mthca_may_use(hca, MTHCA_LARGE_PAGES)) {
		err = mthca_try_ability(hca, MTHCA_LARGE_PAGES, mthca_test_large_pages);
		if (mthca_fw_dead(&hca->fw))
			return -EIO;
		if (err)
			dev_warn(hca->fw.dev,
				 "the self-test of large pages failed (%pe): using pages of up to %lu KiB\n",
				 ERR_PTR(err), rounddown_pow_of_two(hca->page_sizes) / SZ_1K);
	}

	if (hca->vectors > MTHCA_VECTOR_EXTRA) {
		err = mthca_try_ability(hca, MTHCA_EXTRA_VECTORS, mthca_test_extra_vectors);
		if (mthca_fw_dead(&hca->fw))
			return -EIO;
		if (err)
			dev_warn(hca->fw.dev,
				 "the self-test of completion vector %u failed (%pe): using only those below it\n",
				 mthca_comp_vectors(hca), ERR_PTR(err));
	}
	return 0;
}

/**
 * mthca_run_self_tests() - find out which page sizes and completion vectors work
 * @hca: the card
 *
 * Context: Process context. Interrupts are set up, and the card has no users
 * yet.
 * Return: 0, even if a test fails: that only narrows what is used. A negative
 * errno means that the card has stopped working.
 */
int mthca_run_self_tests(struct mthca_hca *hca)
{
	struct mthca_fw *fw = &hca->fw;
	u32 eqn = hca->command_eq->eqn;
	int err;

	hca->page_sizes = PAGE_SIZE;
	if (!mthca_may_use(hca, MTHCA_LARGE_PAGES) && hca->vectors == MTHCA_VECTOR_EXTRA)
		return 0;

	mthca_fw_use_polling(fw);
	mthca_unmap_command_events(fw, eqn);
	err = mthca_test_abilities(hca);
	if (err)
		return err;

	err = mthca_cmd_map_eq(fw, eqn, MTHCA_COMMAND_EVENTS);
	if (err)
		return err;
	err = mthca_fw_use_events(fw, hca->answers.fw.log_max_commands);
	if (!err)
		hca->on_trial = 0;
	return err;
}
