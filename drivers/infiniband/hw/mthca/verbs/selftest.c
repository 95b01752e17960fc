// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Trying on this card what the stock driver never asks of one. Each test starts from
 * what stock uses, and allows one more step for each trial that passes.
 */
#include <linux/slab.h>

#include "res/health.h"
#include "res/irq.h"
#include "res/selftest.h"
#include "verbs/selftest.h"
#include "verbs/trial.h"

#define MAX_PAGE_SIZE	SZ_2M

static int mthca_map_below(struct mthca_hca *hca, struct mthca_trial_memory *memory, u32 end)
{
	return mthca_mtt_alloc_below(hca, &memory->mtt, memory->size / MTHCA_PAGE_SIZE, end) ?:
	       mthca_trial_map(hca, memory);
}

/*
 * Uses the last entries of an MTT that is twice as large as the @proven one. A card that
 * drops the new address bit reads the last entries of that one, which lead to the decoy.
 * They are mapped second, in case the bit is lost in the card's map of ICM.
 */
static int mthca_try_doubled_mtt(struct mthca_trial *trial, u32 proven)
{
	struct mthca_trial_memory high = trial->memory, low;
	struct mthca_hca *hca = trial->hca;
	int err = -EAGAIN;

	high.mtt = (struct mthca_mtt){};
	low = high;
	low.target = low.decoy;
	if (!mthca_map_below(hca, &high, 2 * proven) && !mthca_map_below(hca, &low, proven))
		err = mthca_trial_run(trial, &high, PAGE_SIZE, MTHCA_VECTOR_COMPLETION);
	mthca_mtt_free(hca, &low.mtt);
	mthca_mtt_free(hca, &high.mtt);
	return err;
}

static int mthca_test_large_mtt(struct mthca_trial *trial)
{
	struct mthca_runs *segments = &trial->hca->segments;
	u32 proven = trial->hca->sizes.num_mtt;
	int err = trial->ready ? 0 : -EAGAIN;

	while (!err && proven < segments->size) {
		err = mthca_try_doubled_mtt(trial, proven);
		if (!err)
			proven *= 2;
	}
	mthca_runs_truncate(segments, proven);
	return err;
}

static int mthca_test_large_pages(struct mthca_trial *trial)
{
	u32 page_size, largest = MAX_PAGE_SIZE;
	struct mthca_hca *hca = trial->hca;
	struct mthca_trial_memory memory;
	int err = 0;

	if (!trial->ready)
		return -EAGAIN;
	while (mthca_trial_memory_alloc(hca, &memory, largest)) {
		largest /= 2;
		if (largest == PAGE_SIZE)
			return -EAGAIN;
	}

	for (page_size = 2 * PAGE_SIZE; !err && page_size <= largest; page_size *= 2) {
		err = mthca_trial_run(trial, &memory, page_size, MTHCA_VECTOR_COMPLETION);
		if (!err)
			hca->page_sizes |= page_size;
	}
	mthca_trial_memory_free(hca, &memory);
	return !err && largest < MAX_PAGE_SIZE ? -EAGAIN : err;
}

/* On first use the vector gets its EQ again, with the same number and interrupt. */
static int mthca_try_vector(struct mthca_trial *trial, unsigned int vector)
{
	int err = mthca_eq_open(trial->hca, vector);

	if (err)
		return err == -ENOMEM ? -EAGAIN : err;
	err = mthca_trial_run(trial, &trial->memory, PAGE_SIZE, vector);
	mthca_eq_close(&trial->hca->eqs[vector]);
	return err;
}

static int mthca_test_extra_vectors(struct mthca_trial *trial)
{
	unsigned int proven = MTHCA_VECTOR_EXTRA;
	int err = trial->ready ? 0 : -EAGAIN;

	while (!err && proven < trial->hca->vectors) {
		err = mthca_try_vector(trial, proven);
		if (!err)
			proven++;
	}
	trial->hca->vectors = proven;
	return err;
}

static void mthca_report_shortfall(struct mthca_hca *hca, enum mthca_ability ability, int err)
{
	const char *outcome = err == -EAGAIN ? "could not be run" : "failed";

	if (ability == MTHCA_LARGE_MTT)
		dev_warn(hca->fw.dev, "the self-test of a larger MTT %s (%pe): using %llu MiB\n",
			 outcome, ERR_PTR(err), mthca_mtt_size(hca) / SZ_1M);
	else if (ability == MTHCA_LARGE_PAGES)
		dev_warn(hca->fw.dev,
			 "the self-test of large pages %s (%pe): using pages of up to %lu KiB\n",
			 outcome, ERR_PTR(err), rounddown_pow_of_two(hca->page_sizes) / SZ_1K);
	else
		dev_warn(hca->fw.dev,
			 "the self-test of completion vector %u %s (%pe): using only those below it\n",
			 mthca_comp_vectors(hca), outcome, ERR_PTR(err));
}

static unsigned long mthca_abilities_to_test(const struct mthca_hca *hca)
{
	unsigned long abilities = 0;

	__assign_bit(MTHCA_LARGE_MTT, &abilities, hca->segments.size > hca->sizes.num_mtt);
	__assign_bit(MTHCA_LARGE_PAGES, &abilities, mthca_may_use(hca, MTHCA_LARGE_PAGES));
	__assign_bit(MTHCA_EXTRA_VECTORS, &abilities, hca->vectors > MTHCA_VECTOR_EXTRA);
	return abilities;
}

/**
 * mthca_run_self_tests() - find out which page sizes, vectors and parts of the MTT work
 * @hca: the card
 *
 * Context: Process context. Interrupts are set up, and the card has no users
 * yet.
 * Return: 0, even if a test fails or cannot be run: that only narrows what is
 * used. A negative errno means that the start cannot go on.
 */
int mthca_run_self_tests(struct mthca_hca *hca)
{
	static int (* const tests[])(struct mthca_trial *trial) = {
		[MTHCA_LARGE_MTT] = mthca_test_large_mtt,
		[MTHCA_LARGE_PAGES] = mthca_test_large_pages,
		[MTHCA_EXTRA_VECTORS] = mthca_test_extra_vectors,
	};
	unsigned long ability, abilities = mthca_abilities_to_test(hca);
	struct mthca_trial *trial;

	hca->page_sizes = PAGE_SIZE;
	if (!abilities)
		return 0;
	hca->on_trial = 0;
	trial = kzalloc(sizeof(*trial), GFP_KERNEL);
	if (!trial)
		return -ENOMEM;
	trial->hca = hca;
	if (mthca_may_use(hca, MTHCA_SELF_TESTS)) {
		hca->on_trial = BIT(MTHCA_SELF_TESTS);
		mthca_trial_open(trial);
		mthca_check_health(hca);
	}

	for_each_set_bit(ability, &abilities, ARRAY_SIZE(tests)) {
		int err;

		if (mthca_fw_dead(&hca->fw))
			break;
		if (trial->ready)
			hca->on_trial = BIT(ability);
		err = tests[ability](trial);
		mthca_pass_verdict(hca, ability, err);
		if (err && !mthca_fw_dead(&hca->fw))
			mthca_report_shortfall(hca, ability, err);
	}
	mthca_trial_close(trial);
	kfree(trial);
	if (mthca_fw_dead(&hca->fw))
		return -EIO;
	hca->on_trial = 0;
	return 0;
}
