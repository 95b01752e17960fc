// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Limits, table layout and queue geometry, against the figures in Documentation/. */
#include "fake.h"
#include "verbs/shape.h"

static struct mthca_hca *with_limits(struct kunit *test, struct fake *fake)
{
	KUNIT_ASSERT_EQ(test, mthca_read_limits(&fake->dev.hca, &fake->limits), 0);
	return &fake->dev.hca;
}

/* Bases are in the order of enum mthca_table_id. */
static const struct layout {
	const char *name;
	enum fake_card card;
	u32 sges, srq_sges, qp_wqes;
	u64 end;
	u64 bases[MTHCA_TABLES];
} layouts[] = {
	{ "Tavor mode", FAKE_TAVOR, 59, 31, 65535, 0x6918800,
	  { 0xe4000000, 0, 0xe6910000, 0xe6000000, 0xe6400000, 0, 0xe6918000, 0xe5000000,
	    0xe6600000, 0xe5800000, 0xe0000000, 0xe6900000, 0xe6800000, 0 } },
	{ "MT25208", FAKE_ARBEL, 27, 27, 16384, 0x2681c000,
	  { 0x24000000, 0x26818000, 0x26810000, 0x26000000, 0x26400000, 0x26819000, 0x2681a000,
	    0x25000000, 0x26600000, 0x25800000, 0x20000000, 0x26800000, 0x2681b000, 0 } },
	{ "MT25204", FAKE_SINAI, 27, 27, 16384, 0x26a1c000,
	  { 0x24000000, 0x26a18000, 0x26a10000, 0x26000000, 0x26400000, 0x26a19000, 0x26a1a000,
	    0x25000000, 0x26800000, 0x25800000, 0x20000000, 0x26a00000, 0x26a1b000, 0 } },
};

KUNIT_ARRAY_PARAM_DESC(layouts, layouts, name);

static void tables_lie_where_the_reference_says(struct kunit *test)
{
	const struct layout *want = test->param_value;
	struct mthca_hca *hca = with_limits(test, fake_create(test, want->card));
	int id;

	KUNIT_EXPECT_EQ(test, hca->limits.sges, want->sges);
	KUNIT_EXPECT_EQ(test, hca->limits.srq_sges, want->srq_sges);
	KUNIT_EXPECT_EQ(test, hca->limits.qp_wqes, want->qp_wqes);

	hca->sizes.num_mtt_given = true;
	KUNIT_ASSERT_EQ(test, mthca_lay_out(hca, FAKE_SMALL_RAM), 0);
	for (id = 0; id < MTHCA_TABLES; id++)
		if (hca->tables[id].size)
			KUNIT_EXPECT_EQ(test, hca->tables[id].base & (hca->tables[id].size - 1), 0);
	if (PAGE_SIZE != SZ_4K)
		return;
	for (id = 0; id < MTHCA_TABLES; id++)
		KUNIT_EXPECT_EQ_MSG(test, hca->tables[id].base, want->bases[id], "table %d", id);
	KUNIT_EXPECT_EQ(test, hca->space_used, want->end);
}

static u64 registrable(const struct mthca_hca *hca)
{
	return hca->tables[MTHCA_TABLE_MTT].size / sizeof(__be64) * PAGE_SIZE;
}

static void a_tebibyte_host_can_register_twice_its_ram_at_once(struct kunit *test)
{
	struct mthca_hca *hca = with_limits(test, fake_create(test, FAKE_ARBEL));

	KUNIT_ASSERT_EQ(test, mthca_lay_out(hca, SZ_1T / PAGE_SIZE), 0);
	KUNIT_EXPECT_GE(test, registrable(hca) / 2, 2 * SZ_1T);
}

static void a_large_mtt_leaves_the_rdb_below_4_gib(struct kunit *test)
{
	u64 ram;

	for (ram = SZ_1G; ram <= 64 * SZ_1T; ram *= 4) {
		struct fake *fake = fake_create(test, FAKE_ARBEL);
		struct mthca_hca *hca = &fake->dev.hca;
		const struct mthca_table *mtt = &hca->tables[MTHCA_TABLE_MTT];
		const struct mthca_table *rdb = &hca->tables[MTHCA_TABLE_RDB];

		fake->limits.memory |= cpu_to_be32(MTHCA_LIM_LOG_MTTS);
		KUNIT_ASSERT_EQ(test, mthca_lay_out(with_limits(test, fake), ram / PAGE_SIZE), 0);
		KUNIT_EXPECT_LE(test, rdb->base + rdb->size, SZ_4G);
		KUNIT_EXPECT_EQ(test, mtt->base & (mtt->size - 1), 0);
		KUNIT_EXPECT_LE(test, mtt->base + mtt->size, min(hca->space_used, BIT_ULL(38)));
	}
}

/* Stock's 2^23 entries have run on every card, whatever firmware says. */
static void the_mtt_obeys_firmwares_limit(struct kunit *test)
{
	static const u32 logs[][2] = { { 0, 23 }, { 24, 24 }, { 27, 27 } };
	int i;

	for (i = 0; i < ARRAY_SIZE(logs); i++) {
		struct fake *fake = fake_create(test, FAKE_ARBEL);
		struct mthca_hca *hca = &fake->dev.hca;

		be32p_replace_bits(&fake->limits.memory, logs[i][0], MTHCA_LIM_LOG_MTTS);
		KUNIT_ASSERT_EQ(test, mthca_lay_out(with_limits(test, fake), BIT(28)), 0);
		KUNIT_EXPECT_EQ(test, hca->tables[MTHCA_TABLE_MTT].size,
				sizeof(__be64) << logs[i][1]);
	}
}

static void the_mtt_shrinks_to_fit_icm(struct kunit *test)
{
	struct mthca_hca *hca = with_limits(test, fake_create(test, FAKE_ARBEL));

	hca->space_size = SZ_1G;
	KUNIT_ASSERT_EQ(test, mthca_lay_out(hca, SZ_1T / PAGE_SIZE), 0);
	KUNIT_EXPECT_LE(test, hca->space_used, SZ_1G);
	KUNIT_EXPECT_GE(test, hca->tables[MTHCA_TABLE_MTT].size, SZ_256M);
}

static void small_ddr_is_refused(struct kunit *test)
{
	struct mthca_hca *hca = with_limits(test, fake_create(test, FAKE_TAVOR));

	hca->space_size = SZ_64M;
	KUNIT_EXPECT_EQ(test, mthca_lay_out(hca, FAKE_SMALL_RAM), -ENOMEM);
}

/* Each word as all zeros and all ones: refused, or limits that fields can hold. */
static void absurd_limits_do_no_harm(struct kunit *test)
{
	struct fake *fake = fake_create(test, ((const struct layout *)test->param_value)->card);
	struct mthca_hca *hca = &fake->dev.hca;
	int i, refused = 0;

	for (i = 0; i < sizeof(fake->limits) / 2; i++) {
		struct mthca_query_limits raw = fake->limits;

		memset((u8 *)&raw + i / 2 * 4, i % 2 ? 0xff : 0, 4);
		memset(hca->tables, 0, sizeof(hca->tables));
		if (mthca_read_limits(hca, &raw)) {
			refused++;
			continue;
		}
		KUNIT_EXPECT_LE(test, hca->limits.wqe_size, MTHCA_WQE_MAX_SIZE);
		KUNIT_EXPECT_LE(test, hca->limits.sges * MTHCA_WQE_UNIT, hca->limits.wqe_size);
		KUNIT_EXPECT_LE(test, hca->limits.qp_wqes, U16_MAX);
		KUNIT_EXPECT_LE(test, hca->limits.ports - 1U, 1);
		KUNIT_EXPECT_LE(test, hca->limits.gids, 32);
	}
	KUNIT_EXPECT_GT(test, refused, 0);
}

/*
 * Documentation/hardware/init.md: the bits of each word that stock acts on,
 * and log_max_mtts, which bounds an MTT that is larger than stock's.
 */
static const u32 read_by_stock[sizeof(struct mthca_query_limits) / 4] = {
	[0x10 / 4] = 0xffff0f00, [0x14 / 4] = 0xf01f0000, [0x18 / 4] = 0x00ff0f00,
	[0x1c / 4] = 0x00000f00, [0x20 / 4] = 0xf0000f3f, [0x28 / 4] = 0x003f0000,
	[0x34 / 4] = 0x001fffff, [0x38 / 4] = 0x0000000f, [0x3c / 4] = 0xffff000f,
	[0x44 / 4] = 0xffffffff, [0x48 / 4] = 0xf03f00ff, [0x50 / 4] = 0x00ffffff,
	[0x54 / 4] = 0x00ffffff, [0x64 / 4] = 0xf0000000, [0x80 / 4] = 0x0000ffff,
	[0x84 / 4] = 0x0000ffff, [0x88 / 4] = 0xffffffff, [0x8c / 4] = 0xffffffff,
	[0x90 / 4] = 0x0000ffff, [0xa0 / 4] = 0xffffffff, [0xa4 / 4] = 0xffffffff,
};

static struct mthca_hca *with_other_bits(struct kunit *test, u32 others)
{
	struct fake *fake = fake_create(test, ((const struct layout *)test->param_value)->card);
	__be32 *word = (__be32 *)&fake->limits;
	int i;

	for (i = 0; i < ARRAY_SIZE(read_by_stock); i++)
		word[i] = (word[i] & cpu_to_be32(read_by_stock[i])) |
			  cpu_to_be32(others & ~read_by_stock[i]);
	KUNIT_ASSERT_EQ(test, mthca_lay_out(with_limits(test, fake), FAKE_SMALL_RAM), 0);
	return &fake->dev.hca;
}

/* Nobody has seen what real cards put there. */
static void fields_that_stock_ignores_have_no_effect(struct kunit *test)
{
	struct mthca_hca *zeroes = with_other_bits(test, 0), *ones = with_other_bits(test, U32_MAX);

	KUNIT_EXPECT_MEMEQ(test, &zeroes->limits, &ones->limits, sizeof(ones->limits));
	KUNIT_EXPECT_MEMEQ(test, zeroes->tables, ones->tables, sizeof(ones->tables));
}

static void unusable_parameters_are_refused(struct kunit *test)
{
	struct fake *fake = fake_create(test, FAKE_ARBEL);
	struct mthca_sizes *sizes = &fake->dev.hca.sizes;
	int *each[] = { &sizes->num_qp, &sizes->num_cq, &sizes->num_mpt, &sizes->num_mtt,
			&sizes->num_mcg };
	int i;

	for (i = 0; i < ARRAY_SIZE(each); i++) {
		*sizes = (struct mthca_sizes)MTHCA_DEFAULT_SIZES;
		*each[i] = 1;
		KUNIT_EXPECT_EQ(test, mthca_read_limits(&fake->dev.hca, &fake->limits), -EINVAL);
	}
}

static void parameters_are_corrected(struct kunit *test)
{
	struct mthca_sizes sizes = MTHCA_DEFAULT_SIZES;

	sizes.num_qp = 5000;
	sizes.num_cq = -1;
	sizes.num_mpt = INT_MAX;
	sizes.log_mtts_per_seg = 6;
	mthca_params_correct(&sizes);
	KUNIT_EXPECT_EQ(test, sizes.num_qp, 8192);
	KUNIT_EXPECT_EQ(test, sizes.num_cq, 65536);
	KUNIT_EXPECT_EQ(test, sizes.num_mpt, SZ_1G);
	KUNIT_EXPECT_EQ(test, sizes.log_mtts_per_seg, 3);
}

/* Requests and results are: send WRs, receive WRs, send entries, receive entries, inline. */
static const struct geometry {
	const char *name;
	enum fake_card card;
	enum mthca_service service;
	struct ib_qp_cap request;
	u32 sq_stride, rq_stride, sq_base, length;
	struct ib_qp_cap result;
} geometries[] = {
	{ "mem-free RC", FAKE_ARBEL, MTHCA_SERVICE_RC, { 100, 100, 1, 1, 0 },
	  64, 64, 8192, 16384, { 128, 128, 2, 3, 28 } },
	{ "Tavor-mode UD", FAKE_TAVOR, MTHCA_SERVICE_UD, { 10, 5, 1, 1, 0 },
	  128, 64, 384, 1664, { 10, 5, 4, 3, 60 } },
	{ "mem-free inline", FAKE_ARBEL, MTHCA_SERVICE_RC, { 1, 0, 1, 4, 400 },
	  512, 128, 0, 512, { 1, 0, 27, 7, 460 } },
};

KUNIT_ARRAY_PARAM_DESC(geometries, geometries, name);

static void qps_have_the_agreed_geometry(struct kunit *test)
{
	const struct geometry *want = test->param_value;
	struct mthca_hca *hca = with_limits(test, fake_create(test, want->card));
	struct mthca_qp_shape shape;

	KUNIT_ASSERT_EQ(test, mthca_shape_qp(hca, want->service, true, &want->request, &shape), 0);
	KUNIT_EXPECT_EQ(test, 1 << shape.sq.shift, want->sq_stride);
	KUNIT_EXPECT_EQ(test, 1 << shape.rq.shift, want->rq_stride);
	KUNIT_EXPECT_EQ(test, shape.sq.base, want->sq_base);
	KUNIT_EXPECT_EQ(test, shape.length, want->length);
	KUNIT_EXPECT_EQ(test, shape.sq.slots, want->result.max_send_wr);
	KUNIT_EXPECT_EQ(test, shape.rq.slots, want->result.max_recv_wr);
	KUNIT_EXPECT_EQ(test, shape.sq.max_sge, want->result.max_send_sge);
	KUNIT_EXPECT_EQ(test, shape.rq.max_sge, want->result.max_recv_sge);
	KUNIT_EXPECT_EQ(test, shape.max_inline, want->result.max_inline_data);
}

static void queues_past_the_limits_are_refused(struct kunit *test)
{
	static const struct ib_qp_cap too_much[] = {
		{ 16385, 1, 1, 1, 0 }, { 1, 16385, 1, 1, 0 }, { 1, 1, 28, 1, 0 },
		{ 1, 1, 1, 28, 0 }, { 1, 1, 1, 1, 461 }, { 1, 1, U32_MAX, 1, 0 },
		{ 1, 1, 1, 1, U32_MAX },
	};
	struct mthca_hca *hca = with_limits(test, fake_create(test, FAKE_ARBEL));
	struct ib_srq_attr srq = { .max_wr = 16384, .max_sge = 27 };
	struct mthca_qp_shape shape;
	u32 i, entries;

	for (i = 0; i < ARRAY_SIZE(too_much); i++)
		KUNIT_EXPECT_EQ(test, -EINVAL,
				mthca_shape_qp(hca, MTHCA_SERVICE_RC, true, &too_much[i], &shape));

	KUNIT_EXPECT_EQ(test, mthca_shape_srq(hca, &srq, &shape.rq), 0);
	KUNIT_EXPECT_EQ(test, shape.rq.slots, 32768);
	srq.max_wr++;
	KUNIT_EXPECT_EQ(test, mthca_shape_srq(hca, &srq, &shape.rq), -EINVAL);

	KUNIT_EXPECT_EQ(test, mthca_shape_cq(hca, 64, &entries), 0);
	KUNIT_EXPECT_EQ(test, entries, 128);
	KUNIT_EXPECT_EQ(test, mthca_shape_cq(hca, 131071, &entries), 0);
	KUNIT_EXPECT_EQ(test, mthca_shape_cq(hca, 131072, &entries), -EINVAL);
	KUNIT_EXPECT_EQ(test, mthca_shape_cq(hca, 0, &entries), -EINVAL);
}

static struct kunit_case layout_cases[] = {
	KUNIT_CASE_PARAM(tables_lie_where_the_reference_says, layouts_gen_params),
	KUNIT_CASE(a_tebibyte_host_can_register_twice_its_ram_at_once),
	KUNIT_CASE(a_large_mtt_leaves_the_rdb_below_4_gib),
	KUNIT_CASE(the_mtt_obeys_firmwares_limit),
	KUNIT_CASE(the_mtt_shrinks_to_fit_icm),
	KUNIT_CASE(small_ddr_is_refused),
	KUNIT_CASE_PARAM(absurd_limits_do_no_harm, layouts_gen_params),
	KUNIT_CASE_PARAM(fields_that_stock_ignores_have_no_effect, layouts_gen_params),
	KUNIT_CASE(unusable_parameters_are_refused),
	KUNIT_CASE(parameters_are_corrected),
	KUNIT_CASE_PARAM(qps_have_the_agreed_geometry, geometries_gen_params),
	KUNIT_CASE(queues_past_the_limits_are_refused),
	{}
};

static struct kunit_suite layout_suite = {
	.name = "mthca_layout",
	.test_cases = layout_cases,
};

kunit_test_suite(layout_suite);
