// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* From QUERY_DEV_LIM and the module parameters to limits and table sizes. */
#include "res/hca.h"
#include "res/limits.h"
#include "res/mode.h"

/* What the fields of contexts and address vectors can express */
#define MAX_LOG_NUMBERS		24
#define MAX_LOG_CQES		24
#define MAX_LOG_GIDS		5
#define MAX_LOG_PKEYS		7
#define MAX_LOG_MCGS		17
#define MAX_RDB_ENTRIES		((u32)(SZ_4G / MTHCA_RDB_ENTRY_SIZE))
#define MAX_LOG_UAR_MIB		11

#define MIN_QPS			256	/* providers depend on it */
#define MIN_WQE_SIZE		128	/* a special QP's send, with two entries */
#define SEND_OVERHEAD		(sizeof(struct mthca_wqe_header) + sizeof(struct mthca_wqe_ud))

/* For firmware that is too old to say */
#define OLD_RATES		GENMASK(1, 0)
#define OLD_SINAI_RATES		GENMASK(3, 0)

static void mthca_size_table(struct mthca_hca *hca, enum mthca_table_id id, u32 entries,
			     u32 entry_size, u32 reserved)
{
	hca->tables[id].entries = entries;
	hca->tables[id].entry_size = entry_size;
	hca->tables[id].reserved = reserved;
}

static void mthca_size_queue_tables(struct mthca_hca *hca, const struct mthca_query_limits *raw)
{
	u32 reserved_qps = 1 << be32_get_bits(raw->qp, MTHCA_LIM_LOG_RSVD_QPS);
	const struct mthca_sizes *sizes = &hca->sizes;

	mthca_size_table(hca, MTHCA_TABLE_QPC, sizes->num_qp, be16_to_cpu(raw->qpc_size),
			 reserved_qps);
	mthca_size_table(hca, MTHCA_TABLE_EQPC, sizes->num_qp, be16_to_cpu(raw->eqpc_size),
			 reserved_qps);
	mthca_size_table(hca, MTHCA_TABLE_RDB, sizes->num_qp,
			 hca->limits.responder_depth * MTHCA_RDB_ENTRY_SIZE, 0);
	mthca_size_table(hca, MTHCA_TABLE_CQC, sizes->num_cq, be16_to_cpu(raw->cqc_size),
			 1 << be32_get_bits(raw->cq, MTHCA_LIM_LOG_RSVD_CQS));
	/*
	 * The vendor's header calls the reserved EQs a count, but stock reads the
	 * field as log2, and only that is known to work.
	 */
	mthca_size_table(hca, MTHCA_TABLE_EQC, MTHCA_NUM_EQS, be16_to_cpu(raw->eqc_size),
			 1 << be32_get_bits(raw->eq, MTHCA_LIM_RSVD_EQS));
	if (hca->limits.caps & MTHCA_CAP_SRQ)
		mthca_size_table(hca, MTHCA_TABLE_SRQC,
				 1U << be32_get_bits(raw->srq, MTHCA_LIM_LOG_SRQS),
				 be16_to_cpu(raw->srqc_size),
				 1 << be32_get_bits(raw->srq, MTHCA_LIM_LOG_RSVD_SRQS));
	hca->first_special_qpn = ALIGN(reserved_qps, 2);
}

static void mthca_size_other_tables(struct mthca_hca *hca, const struct mthca_query_limits *raw)
{
	u32 uar_mib = mthca_pow2_capped(be32_get_bits(raw->uar, MTHCA_LIM_LOG_UAR_MIB),
					MAX_LOG_UAR_MIB);
	u32 uars = uar_mib * (SZ_1M / PAGE_SIZE);

	mthca_size_table(hca, MTHCA_TABLE_MCG, hca->sizes.num_mcg, sizeof(struct mthca_mcg_entry),
			 0);
	mthca_size_table(hca, MTHCA_TABLE_MPT, hca->sizes.num_mpt, sizeof(struct mthca_mpt_entry),
			 1 << be32_get_bits(raw->memory, MTHCA_LIM_LOG_RSVD_MPTS));
	mthca_size_table(hca, MTHCA_TABLE_MTT, hca->sizes.num_mtt, 0,
			 1 << be32_get_bits(raw->memory, MTHCA_LIM_LOG_RSVD_MTTS));
	/* The UAR after firmware's may hold the command doorbell, so skip it too. */
	mthca_size_table(hca, MTHCA_TABLE_UAR_SCRATCH, uars, be16_to_cpu(raw->uar_scratch_size),
			 be32_get_bits(raw->uar, MTHCA_LIM_RSVD_UARS) + 1);
	if (hca->memfree)
		mthca_size_table(hca, MTHCA_TABLE_UARC, uars, MTHCA_UARC_SIZE, 0);
	hca->segment_shift = hca->sizes.log_mtts_per_seg;
}

static void mthca_read_common_limits(struct mthca_hca *hca, const struct mthca_query_limits *raw)
{
	struct mthca_limits *lim = &hca->limits;

	lim->caps = be32_to_cpu(raw->flags);
	if (!mthca_may_use(hca, MTHCA_WINDOWS))
		lim->caps &= ~MTHCA_CAP_WINDOWS;
	lim->link = be32_to_cpu(raw->port) & MTHCA_LIM_LINK;
	lim->ports = be32_get_bits(raw->port, MTHCA_LIM_PORTS);
	lim->ack_delay = be32_get_bits(raw->port, MTHCA_LIM_ACK_DELAY);
	lim->gids = mthca_pow2_capped(be32_get_bits(raw->gid, MTHCA_LIM_LOG_GIDS), MAX_LOG_GIDS);
	lim->pkeys = mthca_pow2_capped(be32_get_bits(raw->pkey, MTHCA_LIM_LOG_PKEYS),
				       MAX_LOG_PKEYS);
	lim->rates = be32_get_bits(raw->pkey, MTHCA_LIM_RATES);
	if (!lim->rates)
		lim->rates = hca->sinai ? OLD_SINAI_RATES : OLD_RATES;

	lim->cq_entries = mthca_pow2_capped(be32_get_bits(raw->cq, MTHCA_LIM_LOG_CQES),
					    MAX_LOG_CQES);
	lim->wqe_size = min_t(u32, be32_get_bits(raw->send_wqe, MTHCA_LIM_WQE_SIZE),
			      MTHCA_WQE_MAX_SIZE);
	lim->sges = be32_get_bits(raw->send_wqe, MTHCA_LIM_WQE_SGES);
	lim->requester_depth = mthca_pow2_capped(be32_get_bits(raw->read_depth,
							       MTHCA_LIM_LOG_REQUESTER),
						 ilog2(MTHCA_MAX_READ_DEPTH));
	lim->responder_depth = min(hca->sizes.rdb_per_qp, MTHCA_MAX_READ_DEPTH);
	lim->reserved_pds = be32_get_bits(raw->pd, MTHCA_LIM_RSVD_PDS);
	lim->min_page_shift = be32_get_bits(raw->uar, MTHCA_LIM_LOG_PAGE);
}

static int mthca_check_limits(const struct mthca_hca *hca)
{
	const struct mthca_limits *lim = &hca->limits;
	const struct mthca_table *tables = hca->tables;
	const struct {
		const char *name;
		u32 value, least, most;
	} *range, ranges[] = {
		{ "the number of ports", lim->ports, 1, MTHCA_MAX_PORTS },
		{ "log2 of the smallest page size", lim->min_page_shift, 0, PAGE_SHIFT },
		{ "the largest WQE", lim->wqe_size, MIN_WQE_SIZE, U32_MAX },
		{ "the scatter/gather entries of a WQE", lim->sges, 1, U32_MAX },
		{ "the WQEs of a QP", lim->qp_wqes, 2, U32_MAX },
		{ "the entries of a CQ", lim->cq_entries, 2, U32_MAX },
		{ "the number of reserved EQs", tables[MTHCA_TABLE_EQC].reserved, 0,
		  MTHCA_NUM_EQS - MTHCA_VECTOR_EXTRA },
		{ "the number of SRQs", tables[MTHCA_TABLE_SRQC].entries, 0, BIT(MAX_LOG_NUMBERS) },
		{ "the number of reserved SRQs", tables[MTHCA_TABLE_SRQC].reserved, 0,
		  tables[MTHCA_TABLE_SRQC].entries },
	};

	for (range = ranges; range < ranges + ARRAY_SIZE(ranges); range++) {
		bool low = range->value < range->least;

		if (!low && range->value <= range->most)
			continue;
		dev_err(hca->fw.dev, "firmware reports %u for %s, and the driver needs at %s %u\n",
			range->value, range->name, low ? "least" : "most",
			low ? range->least : range->most);
		return -ENODEV;
	}
	return 0;
}

static int mthca_check_entry_sizes(const struct mthca_hca *hca)
{
	/* The tables for which firmware gives that size */
	static const char * const names[MTHCA_TABLES] = {
		[MTHCA_TABLE_QPC] = "QPC",
		[MTHCA_TABLE_EQPC] = "EQPC",
		[MTHCA_TABLE_SRQC] = "SRQC",
		[MTHCA_TABLE_CQC] = "CQC",
		[MTHCA_TABLE_EQC] = "EQC",
		[MTHCA_TABLE_MPT] = "MPT",
		[MTHCA_TABLE_UAR_SCRATCH] = "UAR scratch",
	};
	int id;

	for (id = 0; id < MTHCA_TABLES; id++) {
		const struct mthca_table *table = &hca->tables[id];

		if (!names[id] || !table->entries || is_power_of_2(table->entry_size))
			continue;
		dev_err(hca->fw.dev,
			"firmware reports %u for the size of each %s entry, and the driver needs a power of two\n",
			table->entry_size, names[id]);
		return -ENODEV;
	}
	return 0;
}

/* The smallest MTT that holds the rings of the first EQs, each aligned to its length. */
static u32 mthca_min_mtt_segments(const struct mthca_hca *hca)
{
	u32 vector, end = hca->tables[MTHCA_TABLE_MTT].reserved, total = end, longest = 1;

	for (vector = 0; vector < MTHCA_VECTOR_EXTRA; vector++) {
		u32 bytes = mthca_eq_entries(hca, vector) * sizeof(struct mthca_eqe);
		u32 run = DIV_ROUND_UP(bytes, PAGE_SIZE << hca->segment_shift);

		longest = max(longest, run);
		total += run;
	}
	return max(total, ALIGN(end, longest) + longest);
}

/*
 * Stock ignores firmware's maxima, so nobody knows that they are right. The
 * default sizes have run on every card, and are allowed whatever it says.
 */
static u32 mthca_max_entries(u32 firmware_log, u32 field_log, u32 usual)
{
	return max(mthca_pow2_capped(firmware_log, field_log), usual);
}

static int mthca_check_parameters(const struct mthca_hca *hca, const struct mthca_query_limits *raw)
{
	static const struct mthca_sizes usual = MTHCA_DEFAULT_SIZES;
	const struct mthca_table *tables = hca->tables;
	const struct mthca_sizes *sizes = &hca->sizes;
	const struct {
		const char *name;
		u32 value, least, most;
	} *range, ranges[] = {
		{ "num_qp", sizes->num_qp,
		  max_t(u32, MIN_QPS, hca->first_special_qpn + MTHCA_SPECIAL_QPS),
		  mthca_max_entries(be32_get_bits(raw->qp, MTHCA_LIM_LOG_QPS), MAX_LOG_NUMBERS,
				    usual.num_qp) },
		{ "rdb_per_qp", hca->limits.responder_depth, 1, MAX_RDB_ENTRIES / sizes->num_qp },
		{ "num_cq", sizes->num_cq, tables[MTHCA_TABLE_CQC].reserved + 1,
		  mthca_max_entries(be32_get_bits(raw->cq, MTHCA_LIM_LOG_CQS), MAX_LOG_NUMBERS,
				    usual.num_cq) },
		{ "num_mpt", sizes->num_mpt, tables[MTHCA_TABLE_MPT].reserved + MTHCA_VECTOR_EXTRA,
		  mthca_max_entries(be32_get_bits(raw->eq, MTHCA_LIM_LOG_MPTS), MAX_LOG_NUMBERS,
				    usual.num_mpt) },
		{ "num_mtt", sizes->num_mtt, mthca_min_mtt_segments(hca), SZ_1G },
		{ "num_mcg", sizes->num_mcg, 2,
		  mthca_max_entries(be32_get_bits(raw->multicast, MTHCA_LIM_LOG_MCGS), MAX_LOG_MCGS,
				    usual.num_mcg) },
	};

	for (range = ranges; range < ranges + ARRAY_SIZE(ranges); range++) {
		if (range->value >= range->least && range->value <= range->most)
			continue;
		dev_err(hca->fw.dev,
			"%s=%u is out of range: with this card and the other parameters, it can be %lu to %u\n",
			range->name, range->value, roundup_pow_of_two(range->least), range->most);
		return -EINVAL;
	}
	return 0;
}

int mthca_read_limits(struct mthca_hca *hca, const struct mthca_query_limits *raw)
{
	struct mthca_limits *lim = &hca->limits;
	int err;

	mthca_read_common_limits(hca, raw);
	mthca_size_queue_tables(hca, raw);
	mthca_size_other_tables(hca, raw);
	if (hca->memfree)
		mthca_memfree_read_limits(hca, raw);
	else
		mthca_tavor_read_limits(hca, raw);
	hca->tables[MTHCA_TABLE_MTT].entry_size = sizeof(__be64) << hca->segment_shift;
	hca->sinai_keys = hca->sinai && hca->sizes.num_mpt <= MTHCA_KEY_SINAI_COPY;

	err = mthca_check_limits(hca) ?: mthca_check_entry_sizes(hca);
	if (err)
		return err;
	lim->sges = min_t(u32, lim->sges, (lim->wqe_size - SEND_OVERHEAD) / MTHCA_WQE_UNIT);
	lim->srq_sges = min(lim->srq_sges, lim->sges);

	return mthca_check_parameters(hca, raw);
}
