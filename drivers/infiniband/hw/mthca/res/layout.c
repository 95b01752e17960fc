// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Placing the context tables in DDR or in ICM. */
#include "res/hca.h"

/* Unused ICM is nearly free, so even a small host can register 64 GiB. */
#define MIN_AUTO_MTT_BYTES	SZ_256M
/* An MPT entry has 38 bits for the ICM address of its MTT entries. */
#define MAX_AUTO_MTT_BYTES	BIT_ULL(36)

static struct mthca_table *mthca_largest_unplaced_table(struct mthca_hca *hca,
							unsigned long *placed)
{
	int id, best = -1;

	for_each_clear_bit(id, placed, MTHCA_TABLES)
		if (best < 0 || hca->tables[id].size > hca->tables[best].size)
			best = id;
	__set_bit(best, placed);
	return &hca->tables[best];
}

static void mthca_place_table(struct mthca_hca *hca, struct mthca_table *table)
{
	if (table->size) {
		table->base = hca->space_start + ALIGN(hca->space_used, table->size);
		hca->space_used = table->base - hca->space_start + table->size;
	}
}

/* Sizes are powers of two, so largest first aligns each to its size without a gap. */
static void mthca_place_in_order(struct mthca_hca *hca, bool mtt_last)
{
	unsigned long placed = mtt_last ? BIT(MTHCA_TABLE_MTT) : 0;

	hca->space_used = 0;
	while (placed != GENMASK(MTHCA_TABLES - 1, 0))
		mthca_place_table(hca, mthca_largest_unplaced_table(hca, &placed));
	if (mtt_last)
		mthca_place_table(hca, &hca->tables[MTHCA_TABLE_MTT]);
}

static bool mthca_mtt_is_enlarged(const struct mthca_hca *hca)
{
	return hca->tables[MTHCA_TABLE_MTT].entries > hca->sizes.num_mtt;
}

static bool mthca_place_tables(struct mthca_hca *hca)
{
	/* Each table maps its ICM separately, so two must not share a host page. */
	u64 min_size = hca->memfree ? PAGE_SIZE : 0;
	struct mthca_table *table;

	for (table = hca->tables; table < hca->tables + MTHCA_TABLES; table++)
		table->size = max((u64)table->entries * table->entry_size, min_size);

	mthca_place_in_order(hca, false);
	/*
	 * A QP context holds only the low 32 bits of its RDB address, and no card is
	 * known to supply the rest. So keep the RDB below 4 GiB.
	 */
	if (mthca_mtt_is_enlarged(hca) && hca->tables[MTHCA_TABLE_RDB].base >= SZ_4G)
		mthca_place_in_order(hca, true);
	return hca->space_used <= hca->space_size;
}

/* Name the parameter whose tables take the most room, and the value with which all fit. */
static void mthca_report_no_room(const struct mthca_hca *hca)
{
	const struct mthca_table *tables = hca->tables;
	const struct mthca_sizes *sizes = &hca->sizes;
	const struct {
		const char *name;
		u32 value;
		u64 bytes;
	} *each, *worst, parameters[] = {
		{ "num_qp", sizes->num_qp, tables[MTHCA_TABLE_QPC].size +
		  tables[MTHCA_TABLE_EQPC].size + tables[MTHCA_TABLE_RDB].size },
		{ "num_cq", sizes->num_cq, tables[MTHCA_TABLE_CQC].size },
		{ "num_mcg", sizes->num_mcg, tables[MTHCA_TABLE_MCG].size },
		{ "num_mpt", sizes->num_mpt, tables[MTHCA_TABLE_MPT].size },
		{ "num_mtt", sizes->num_mtt, tables[MTHCA_TABLE_MTT].size },
		{ "num_udav", sizes->num_udav, tables[MTHCA_TABLE_AV].size },
	};
	u32 halvings = 0;
	u64 others;

	for (worst = each = parameters; each < parameters + ARRAY_SIZE(parameters); each++)
		if (each->bytes > worst->bytes)
			worst = each;
	others = hca->space_used - worst->bytes;
	while (worst->value >> halvings && others + (worst->bytes >> halvings) > hca->space_size)
		halvings++;

	if (worst->value >> halvings)
		dev_err(hca->fw.dev,
			"the tables need %llu KiB, the card has %llu KiB: %s=%u can be at most %u\n",
			hca->space_used / SZ_1K, hca->space_size / SZ_1K, worst->name,
			worst->value, worst->value >> halvings);
	else
		dev_err(hca->fw.dev,
			"the tables need %llu KiB, the card has %llu KiB: lower %s=%u and other sizes too\n",
			hca->space_used / SZ_1K, hca->space_size / SZ_1K, worst->name,
			worst->value);
}

/*
 * Room to register all RAM twice. Runs are aligned powers of two and firmware
 * has the first entries, so only half of the table can be one region.
 */
static u32 mthca_segments_for_ram(const struct mthca_hca *hca, u64 ram_pages)
{
	const struct mthca_table *mtt = &hca->tables[MTHCA_TABLE_MTT];
	u64 bytes = BIT_ULL(fls64(4 * ram_pages * sizeof(__be64) - 1));

	bytes = clamp_t(u64, bytes, MIN_AUTO_MTT_BYTES, MAX_AUTO_MTT_BYTES);
	bytes = sizeof(__be64) *
		min_t(u64, bytes / sizeof(__be64), BIT_ULL(hca->limits.log_mtt_entries));
	return clamp_t(u64, bytes >> ilog2(mtt->entry_size), mtt->entries, SZ_1G);
}

int mthca_lay_out(struct mthca_hca *hca, u64 ram_pages)
{
	struct mthca_table *mtt = &hca->tables[MTHCA_TABLE_MTT];

	if (hca->memfree && !hca->sizes.num_mtt_given && mthca_may_use(hca, MTHCA_LARGE_MTT))
		mtt->entries = mthca_segments_for_ram(hca, ram_pages);

	while (!mthca_place_tables(hca)) {
		if (!mthca_mtt_is_enlarged(hca)) {
			mthca_report_no_room(hca);
			return -ENOMEM;
		}
		mtt->entries /= 2;
	}
	/* Until its self-test: the other tables have moved, and the first EQs use this one. */
	if (mthca_mtt_is_enlarged(hca))
		hca->on_trial = BIT(MTHCA_LARGE_MTT);
	return 0;
}
