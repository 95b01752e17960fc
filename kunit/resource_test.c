// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Numbers, keys, translation runs, ICM, doorbell records and multicast chains. */
#include <linux/dma-direct.h>
#include <linux/prandom.h>

#include "fake.h"
#include "res/icm.h"
#include "res/mcg.h"

static struct fake *started(struct kunit *test, enum fake_card card)
{
	struct fake *fake = fake_create(test, card);

	fake->dev.hca.sizes.num_mcg = FAKE_MCG_ENTRIES;
	fake_start(test, fake);
	return fake;
}

static void an_index_returns_with_a_new_number(struct kunit *test)
{
	struct mthca_ids ids;
	u32 a, b, none;

	KUNIT_ASSERT_EQ(test, mthca_ids_init(&ids, 2, 4, 0xff, 0x06), 0);
	KUNIT_ASSERT_EQ(test, mthca_id_alloc(&ids, &a, false), 0);
	KUNIT_ASSERT_EQ(test, mthca_id_alloc(&ids, &b, false), 0);
	KUNIT_EXPECT_EQ(test, mthca_id_alloc(&ids, &none, false), -ENOMEM);
	KUNIT_EXPECT_EQ(test, a, 2);
	KUNIT_EXPECT_EQ(test, b, 3);

	/* The next tag would give the forbidden number. */
	mthca_id_free(&ids, a);
	KUNIT_ASSERT_EQ(test, mthca_id_alloc(&ids, &a, false), 0);
	KUNIT_EXPECT_EQ(test, a, 0x0a);
	mthca_id_free(&ids, a);
	mthca_id_free(&ids, b);
	mthca_ids_cleanup(&ids);
}

static void pairs_are_aligned_and_pass_on_their_tags(struct kunit *test)
{
	u32 single, pair, last, even, odd;
	struct mthca_ids ids;

	KUNIT_ASSERT_EQ(test, mthca_ids_init(&ids, 2, 8, 0xff, MTHCA_NO_NUMBER), 0);
	KUNIT_ASSERT_EQ(test, mthca_id_alloc(&ids, &single, false), 0);
	KUNIT_ASSERT_EQ(test, mthca_id_alloc_pair(&ids, &pair), 0);
	KUNIT_ASSERT_EQ(test, mthca_id_alloc_pair(&ids, &last), 0);
	KUNIT_EXPECT_EQ(test, pair, 4);
	KUNIT_EXPECT_EQ(test, last, 6);
	/* Index 3 is free, but has no partner. */
	KUNIT_EXPECT_EQ(test, mthca_id_alloc_pair(&ids, &even), -ENOMEM);
	mthca_id_free(&ids, single);
	KUNIT_ASSERT_EQ(test, mthca_id_alloc_pair(&ids, &single), 0);
	KUNIT_EXPECT_EQ(test, single, 0x0a);

	pair = mthca_id_retag(&ids, mthca_id_retag(&ids, pair));
	KUNIT_EXPECT_EQ(test, pair, 0x14);
	mthca_id_free_pair(&ids, pair);
	KUNIT_ASSERT_EQ(test, mthca_id_alloc(&ids, &even, false), 0);
	KUNIT_ASSERT_EQ(test, mthca_id_alloc(&ids, &odd, false), 0);
	KUNIT_EXPECT_EQ(test, even, 0x1c);
	KUNIT_EXPECT_EQ(test, odd, 0x1d);

	mthca_id_free(&ids, even);
	mthca_id_free(&ids, odd);
	mthca_id_free_pair(&ids, single);
	mthca_id_free_pair(&ids, last);
	mthca_ids_cleanup(&ids);
}

/* As for QPs: 24 bits, of which the index takes 16. */
static void expect_fresh_numbers(struct kunit *test, u32 at_once, u32 rounds)
{
	u32 i, *numbers = kunit_kcalloc(test, at_once, sizeof(*numbers), GFP_KERNEL);
	struct mthca_ids ids;
	struct xarray seen;
	u32 repeated = 0;

	KUNIT_ASSERT_NOT_NULL(test, numbers);
	xa_init(&seen);
	KUNIT_ASSERT_EQ(test, mthca_ids_init(&ids, 1028, SZ_64K, MTHCA_NUMBER_MASK,
					     MTHCA_NUMBER_MASK), 0);
	while (rounds--) {
		for (i = 0; i < at_once; i++) {
			KUNIT_EXPECT_EQ(test, mthca_id_alloc(&ids, &numbers[i], false), 0);
			repeated += !!xa_insert(&seen, numbers[i], xa_mk_value(0), GFP_KERNEL);
		}
		for (i = 0; i < at_once; i++)
			mthca_id_free(&ids, numbers[i]);
	}
	KUNIT_EXPECT_EQ_MSG(test, repeated, 0, "%u at once", at_once);
	mthca_ids_cleanup(&ids);
	xa_destroy(&seen);
}

static void numbers_are_fresh_whatever_the_batch(struct kunit *test)
{
	expect_fresh_numbers(test, 256, 3);
	expect_fresh_numbers(test, 3, 300);
	expect_fresh_numbers(test, 1, 600);
}

/* Higher ones would need more ICM. */
static void short_lives_keep_to_low_indexes(struct kunit *test)
{
	u32 i, number, highest = 0;
	struct mthca_ids ids;

	KUNIT_ASSERT_EQ(test, mthca_ids_init(&ids, 0, SZ_1K, SZ_4K - 1, MTHCA_NO_NUMBER), 0);
	for (i = 0; i < SZ_8K && !mthca_id_alloc(&ids, &number, false); i++) {
		highest = max(highest, mthca_id_index(&ids, number));
		mthca_id_free(&ids, number);
	}
	KUNIT_EXPECT_EQ(test, i, SZ_8K);
	KUNIT_EXPECT_EQ(test, highest, 255);
	mthca_ids_cleanup(&ids);
}

static void runs_are_aligned_and_never_overlap(struct kunit *test)
{
	u32 i, start[16], length[16] = {};
	DECLARE_BITMAP(taken, 256) = { GENMASK(2, 0) };
	struct mthca_runs runs;
	struct rnd_state random;

	prandom_seed_state(&random, 1);
	KUNIT_ASSERT_EQ(test, mthca_runs_init(&runs, 3, 256), 0);
	for (i = 0; i < 2000; i++) {
		u32 n = prandom_u32_state(&random) % 16;
		u32 want = 1 << prandom_u32_state(&random) % 7;

		if (length[n]) {
			mthca_run_free(&runs, start[n], length[n]);
			bitmap_clear(taken, start[n], length[n]);
			length[n] = 0;
		} else if (!mthca_run_alloc(&runs, want, false, &start[n])) {
			KUNIT_ASSERT_EQ(test, start[n] % want, 0);
			KUNIT_ASSERT_GE(test, find_next_bit(taken, 256, start[n]), start[n] + want);
			bitmap_set(taken, start[n], want);
			length[n] = want;
		} else {
			KUNIT_ASSERT_GE(test, bitmap_find_next_zero_area(taken, 256, 0, want,
									 want - 1), 256);
		}
	}
	mthca_runs_cleanup(&runs);
}

static void processes_leave_the_kernel_some_runs(struct kunit *test)
{
	struct mthca_runs runs;
	u32 start, taken = 0;

	KUNIT_ASSERT_EQ(test, mthca_runs_init(&runs, 16, 256), 0);
	while (!mthca_run_alloc(&runs, 1, true, &start))
		taken++;
	KUNIT_EXPECT_EQ(test, taken, 236);
	KUNIT_EXPECT_EQ(test, mthca_run_alloc(&runs, 4, false, &start), 0);
	mthca_run_free(&runs, 16, 4);
	mthca_run_free(&runs, 20, 1);
	KUNIT_EXPECT_EQ(test, mthca_run_alloc(&runs, 1, true, &start), 0);
	mthca_runs_cleanup(&runs);
}

static void scattered_holes_do_not_count_as_the_reserve(struct kunit *test)
{
	struct mthca_runs runs;
	u32 start;

	KUNIT_ASSERT_EQ(test, mthca_runs_init(&runs, 16, 256), 0);
	KUNIT_EXPECT_EQ(test, mthca_run_alloc(&runs, 128, true, &start), 0);
	while (!mthca_run_alloc(&runs, 1, true, &start))
		;
	for (start = 128; start < 256; start += 2)
		mthca_run_free(&runs, start, 1);
	KUNIT_EXPECT_EQ(test, mthca_run_alloc(&runs, 2, true, &start), -ENOMEM);
	KUNIT_EXPECT_EQ(test, mthca_run_alloc(&runs, 4, false, &start), 0);
	mthca_runs_cleanup(&runs);
}

static u32 key_at(struct kunit *test, struct fake *fake, u32 index)
{
	const struct mthca_region window = {};
	struct mthca_hca *hca = &fake->dev.hca;
	struct mthca_mpt mpt;

	hca->keys.first = index;
	KUNIT_ASSERT_EQ(test, mthca_mpt_create(hca, &mpt, &window), 0);
	KUNIT_EXPECT_EQ(test, fake->words[MTHCA_HCR_MODIFIER], index);
	KUNIT_EXPECT_EQ(test, mthca_mpt_destroy(hca, &mpt), 0);
	return mpt.key;
}

static void keys_have_the_form_of_their_card(struct kunit *test)
{
	struct fake *tavor = started(test, FAKE_TAVOR), *sinai = started(test, FAKE_SINAI);

	KUNIT_EXPECT_EQ(test, key_at(test, tavor, 0x18), 0x18);
	KUNIT_EXPECT_NE(test, key_at(test, tavor, 0x100), MTHCA_LKEY_END);
	KUNIT_EXPECT_EQ(test, key_at(test, started(test, FAKE_ARBEL), 0x18), 0x1800);
	KUNIT_EXPECT_EQ(test, key_at(test, sinai, 0x10), 0x1000);
	KUNIT_EXPECT_EQ(test, key_at(test, sinai, 0x18), 0x80001800);
}

static void icm_follows_its_users(struct kunit *test)
{
	struct fake *fake = started(test, FAKE_ARBEL);
	struct mthca_hca *hca = &fake->dev.hca;
	long idle = fake->icm_pages;

	/* 1024 contexts fill a chunk of 64 pages. */
	KUNIT_ASSERT_EQ(test, mthca_table_get(hca, MTHCA_TABLE_QPC, 2047, 2), 0);
	KUNIT_ASSERT_EQ(test, mthca_table_get(hca, MTHCA_TABLE_QPC, 2049, 1), 0);
	KUNIT_EXPECT_EQ(test, fake->icm_pages, idle + 128);
	mthca_table_put(hca, MTHCA_TABLE_QPC, 2047, 2);
	KUNIT_EXPECT_EQ(test, fake->icm_pages, idle + 64);
	mthca_table_put(hca, MTHCA_TABLE_QPC, 2049, 1);
	KUNIT_EXPECT_EQ(test, fake->icm_pages, idle);

	fake_fail_next(fake, 2, MTHCA_STATUS_EXCEED_LIM);
	KUNIT_EXPECT_EQ(test, mthca_table_get(hca, MTHCA_TABLE_QPC, 2047, 2), -ENOMEM);
	KUNIT_EXPECT_EQ(test, fake->icm_pages, idle);
}

/* The bus sees memory a page further on, as it may behind an IOMMU. */
static void misaligned_blocks_are_mapped_in_pieces(struct kunit *test)
{
	static const struct bus_dma_region shifted[2] = {
		{ .dma_start = PAGE_SIZE, .size = BIT_ULL(56) },
	};
	/* More pieces than one command takes */
	const size_t size = (MTHCA_MAP_MAX_ENTRIES + 2) * PAGE_SIZE;
	struct fake *fake = fake_create(test, FAKE_ARBEL);
	struct mthca_hca *hca = &fake->dev.hca;
	enum mthca_icm_use use;

	hca->fw.dev->dma_range_map = shifted;
	for (use = MTHCA_ICM_FIRMWARE; use <= MTHCA_ICM_TABLE; use++) {
		struct mthca_icm *icm = mthca_icm_alloc(hca, use, SZ_1G, size);

		KUNIT_EXPECT_NOT_ERR_OR_NULL(test, icm);
		KUNIT_EXPECT_EQ(test, fake->area_pages + fake->icm_pages, size / MTHCA_PAGE_SIZE);
		if (!IS_ERR(icm))
			mthca_icm_free(hca, icm);
		fake->area_pages = 0;
	}
	hca->fw.dev->dma_range_map = NULL;
	KUNIT_EXPECT_EQ(test, fake->misaligned_entries, 0);
	KUNIT_EXPECT_EQ(test, fake->icm_pages, 0);
}

static void records_grow_from_both_ends(struct kunit *test)
{
	struct mthca_hca *hca = &started(test, FAKE_ARBEL)->dev.hca;
	struct mthca_record low = {}, high = {}, more = {};
	int count = 0;

	KUNIT_ASSERT_EQ(test, mthca_record_alloc(hca, &low, MTHCA_RECORD_SQ, 1), 0);
	KUNIT_ASSERT_EQ(test, mthca_record_alloc(hca, &high, MTHCA_RECORD_RQ, 1), 0);
	KUNIT_EXPECT_EQ(test, low.index, 0);
	KUNIT_EXPECT_EQ(test, high.index, MTHCA_UARC_RECORDS - 1);

	/* The high group has one page, and two stay unmapped. */
	while (!mthca_record_alloc(hca, &more, MTHCA_RECORD_CQ_ARM, 2))
		count++;
	KUNIT_EXPECT_EQ(test, count + 1, (MTHCA_UARC_PAGES - 3) * MTHCA_RECORDS_PER_PAGE);

	mthca_record_free(&hca->uar, &low);
	KUNIT_EXPECT_NULL(test, memchr_inv(low.cpu, 0, sizeof(*low.cpu)));
	KUNIT_ASSERT_EQ(test, mthca_record_alloc(hca, &more, MTHCA_RECORD_SQ, 3), 0);
	KUNIT_EXPECT_EQ(test, more.index, 0);
}

/* As the card would find them: a mask of QP numbers. */
static u32 members_of(const struct fake *fake, u8 group)
{
	const struct mthca_mcg_entry *entry = fake->mcg;
	u32 i, mask = 0;

	while (entry->gid[0] != group) {
		if (!entry->next)
			return 0;
		entry = &fake->mcg[be32_get_bits(entry->next, MTHCA_MCG_NEXT)];
	}
	for (i = 0; entry->member[i]; i++)
		mask |= BIT(be32_get_bits(entry->member[i], MTHCA_NUMBER_MASK));
	return mask;
}

static void multicast_chains_survive_random_edits(struct kunit *test)
{
	struct fake *fake = started(test, FAKE_TAVOR);
	struct mthca_hca *hca = &fake->dev.hca;
	u32 i, group, want[1 + 5] = {};		/* a head and four overflow entries */
	struct rnd_state random;

	prandom_seed_state(&random, 1);
	for (i = 0; i < 500; i++) {
		u8 gid[16] = { 1 + prandom_u32_state(&random) % 5 };
		u32 qpn = prandom_u32_state(&random) % 2;

		if (want[gid[0]] & BIT(qpn))
			mthca_mcg_detach(hca, gid, qpn);
		else
			KUNIT_ASSERT_EQ(test, mthca_mcg_attach(hca, gid, qpn, false), 0);
		KUNIT_ASSERT_EQ(test, fake->deaths, 0);
		want[gid[0]] ^= BIT(qpn);
		for (group = 1; group < ARRAY_SIZE(want); group++)
			KUNIT_ASSERT_EQ(test, members_of(fake, group), want[group]);
	}
}

static void a_full_group_takes_no_more(struct kunit *test)
{
	struct mthca_hca *hca = &started(test, FAKE_TAVOR)->dev.hca;
	const u8 gid[16] = { 1 };
	u32 qpn;

	for (qpn = 0; qpn < MTHCA_MCG_MEMBERS; qpn++)
		KUNIT_ASSERT_EQ(test, mthca_mcg_attach(hca, gid, qpn, false), 0);
	KUNIT_EXPECT_EQ(test, mthca_mcg_attach(hca, gid, qpn, false), -ENOMEM);
	mthca_mcg_detach(hca, gid, 0);
	KUNIT_EXPECT_EQ(test, mthca_mcg_attach(hca, gid, qpn, false), 0);
}

static void processes_leave_ipoib_room_in_its_groups(struct kunit *test)
{
	struct mthca_hca *hca = &started(test, FAKE_TAVOR)->dev.hca;
	const u8 ipv4[16] = { 0xff, 0x12, 0x40, 0x1b }, ipv6[16] = { 0xff, 0x12, 0x60, 0x1b };
	u32 qpn;

	for (qpn = 0; !mthca_mcg_attach(hca, ipv4, qpn, true); qpn++)
		KUNIT_ASSERT_EQ(test, mthca_mcg_attach(hca, ipv6, qpn, true), 0);
	KUNIT_EXPECT_EQ(test, qpn, MTHCA_MCG_MEMBERS - MTHCA_MAX_PORTS);
	KUNIT_EXPECT_EQ(test, mthca_mcg_attach(hca, ipv6, qpn, true), -ENOMEM);
	for (; qpn < MTHCA_MCG_MEMBERS; qpn++)
		KUNIT_EXPECT_EQ(test, mthca_mcg_attach(hca, ipv4, qpn, false), 0);
}

static void absurd_multicast_chains_are_not_followed(struct kunit *test)
{
	struct fake *fake = started(test, FAKE_TAVOR);
	struct mthca_hca *hca = &fake->dev.hca;
	const u8 gid[16] = { 1 };

	fake->mgid_hash = FAKE_MCG_ENTRIES / 2;
	KUNIT_EXPECT_EQ(test, mthca_mcg_attach(hca, gid, 1, false), -EIO);
	fake->mgid_hash = 0;
	fake->mcg[0].next = be32_encode_bits(FAKE_MCG_ENTRIES, MTHCA_MCG_NEXT);
	KUNIT_EXPECT_EQ(test, mthca_mcg_attach(hca, gid, 1, false), -EIO);
	fake->mcg[0].next = be32_encode_bits(5, MTHCA_MCG_NEXT);
	fake->mcg[5].next = fake->mcg[0].next;
	KUNIT_EXPECT_EQ(test, mthca_mcg_attach(hca, gid, 1, false), -EIO);

	/* No memory is at stake. */
	mthca_mcg_detach(hca, gid, 1);
	KUNIT_EXPECT_EQ(test, fake->deaths, 0);
}

static void an_absurd_auxiliary_area_is_refused(struct kunit *test)
{
	struct fake *fake = fake_create(test, FAKE_ARBEL);
	struct mthca_hca *hca = &fake->dev.hca;

	fake->aux_pages = U64_MAX;
	KUNIT_ASSERT_EQ(test, mthca_read_limits(hca, &fake->limits), 0);
	KUNIT_ASSERT_EQ(test, mthca_lay_out(hca, FAKE_SMALL_RAM), 0);
	KUNIT_EXPECT_EQ(test, mthca_memfree_attach_tables(hca), -ENODEV);
}

static struct kunit_case resource_cases[] = {
	KUNIT_CASE(an_index_returns_with_a_new_number),
	KUNIT_CASE(pairs_are_aligned_and_pass_on_their_tags),
	KUNIT_CASE(numbers_are_fresh_whatever_the_batch),
	KUNIT_CASE(short_lives_keep_to_low_indexes),
	KUNIT_CASE(runs_are_aligned_and_never_overlap),
	KUNIT_CASE(processes_leave_the_kernel_some_runs),
	KUNIT_CASE(scattered_holes_do_not_count_as_the_reserve),
	KUNIT_CASE(keys_have_the_form_of_their_card),
	KUNIT_CASE(icm_follows_its_users),
	KUNIT_CASE(misaligned_blocks_are_mapped_in_pieces),
	KUNIT_CASE(records_grow_from_both_ends),
	KUNIT_CASE(multicast_chains_survive_random_edits),
	KUNIT_CASE(a_full_group_takes_no_more),
	KUNIT_CASE(processes_leave_ipoib_room_in_its_groups),
	KUNIT_CASE(absurd_multicast_chains_are_not_followed),
	KUNIT_CASE(an_absurd_auxiliary_area_is_refused),
	{}
};

static struct kunit_suite resource_suite = {
	.name = "mthca_resource",
	.test_cases = resource_cases,
};

kunit_test_suite(resource_suite);
