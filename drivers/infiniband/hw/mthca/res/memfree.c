// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Mem-free mode: firmware and tables live in host memory. */
#include <linux/dma-mapping.h>

#include "res/icm.h"
#include "res/mode.h"

/* What the size fields of QP and SRQ contexts can express */
#define MAX_LOG_QP_WQES		15
#define MAX_LOG_SRQ_WQES	14

/* No real card is known to work with ICM mapped in smaller pieces. */
#define CHUNK_SIZE		SZ_256K

/* Firmware needs 8 bytes for a page of ICM. Far more than that is nonsense. */
#define MAX_AUX_FRACTION	16

static const enum mthca_table_id mthca_icm_tables[] = {
	MTHCA_TABLE_EQC, MTHCA_TABLE_MTT, MTHCA_TABLE_MPT, MTHCA_TABLE_QPC, MTHCA_TABLE_EQPC,
	MTHCA_TABLE_RDB, MTHCA_TABLE_CQC, MTHCA_TABLE_SRQC, MTHCA_TABLE_MCG,
};

static int mthca_memfree_find_registers(struct mthca_hca *hca)
{
	const struct mthca_query_fw *info = &hca->answers.fw;

	hca->clear_int = mthca_fw_reg_addr(&hca->fw, info->clear_int, MTHCA_REG64_SIZE);
	hca->eq_arm = mthca_fw_reg_addr(&hca->fw, info->eq_arm, MTHCA_REG64_SIZE);
	hca->eq_consumers = mthca_fw_reg_addr(&hca->fw, info->eq_consumer,
					      MTHCA_NUM_EQS * MTHCA_REG64_SIZE);
	return hca->clear_int && hca->eq_arm && hca->eq_consumers ? 0 : -ENODEV;
}

static void mthca_disable_lam(struct mthca_hca *hca)
{
	if (hca->answers.has_ddr)
		mthca_cmd_disable_lam(&hca->fw);
}

void mthca_memfree_stop(struct mthca_hca *hca)
{
	mthca_icm_free(hca, hca->firmware_area);
	mthca_disable_lam(hca);
}

int mthca_memfree_start(struct mthca_hca *hca)
{
	int err;

	err = mthca_cmd_query_fw(&hca->fw, &hca->answers);
	if (err)
		return err;
	err = mthca_memfree_find_registers(hca);
	if (err)
		return err;
	err = mthca_cmd_enable_lam(&hca->fw, &hca->answers);
	if (err)
		return err;

	hca->firmware_area = mthca_icm_alloc(hca, MTHCA_ICM_FIRMWARE, 0,
					     be16_to_cpu(hca->answers.fw.pages) * MTHCA_PAGE_SIZE);
	if (IS_ERR(hca->firmware_area)) {
		mthca_disable_lam(hca);
		return PTR_ERR(hca->firmware_area);
	}

	err = mthca_cmd_run_fw(&hca->fw);
	if (err)
		mthca_memfree_stop(hca);
	return err;
}

void mthca_memfree_read_limits(struct mthca_hca *hca, const struct mthca_query_limits *raw)
{
	struct mthca_table *mtt = &hca->tables[MTHCA_TABLE_MTT];
	struct mthca_limits *lim = &hca->limits;
	u32 reserved_bytes;

	lim->qp_wqes = mthca_pow2_capped(be32_get_bits(raw->qp, MTHCA_LIM_LOG_QP_WQES),
					 MAX_LOG_QP_WQES);
	lim->srq_wqes = mthca_pow2_capped(be32_get_bits(raw->qp, MTHCA_LIM_LOG_SRQ_WQES),
					  MAX_LOG_SRQ_WQES);
	lim->wqe_size = min(lim->wqe_size, be32_get_bits(raw->recv_wqe, MTHCA_LIM_WQE_SIZE));
	lim->sges = min(lim->sges, be32_get_bits(raw->recv_wqe, MTHCA_LIM_WQE_SGES));
	lim->srq_sges = lim->sges;
	lim->log_mtt_entries = be32_get_bits(raw->memory, MTHCA_LIM_LOG_MTTS);

	/*
	 * In this mode firmware reserves entries, not segments. It writes to them, so
	 * they must share no cache line with those that the host writes.
	 */
	reserved_bytes = ALIGN(mtt->reserved * sizeof(__be64), dma_get_cache_alignment());
	mtt->reserved = DIV_ROUND_UP(reserved_bytes, sizeof(__be64) << hca->segment_shift);
	hca->tables[MTHCA_TABLE_MPT].entry_size = be16_to_cpu(raw->mpt_size);
	hca->space_size = be64_to_cpu(raw->max_icm_size);
}

void mthca_memfree_detach_tables(struct mthca_hca *hca)
{
	int i = ARRAY_SIZE(mthca_icm_tables);

	while (i--)
		mthca_table_cleanup(hca, mthca_icm_tables[i]);
	mthca_icm_free(hca, hca->aux_area);
}

static int mthca_memfree_init_tables(struct mthca_hca *hca)
{
	int i, err = 0;

	for (i = 0; i < ARRAY_SIZE(mthca_icm_tables) && !err; i++) {
		enum mthca_table_id id = mthca_icm_tables[i];
		const struct mthca_table *table = &hca->tables[id];
		/* The other tables get their ICM as objects come and go. */
		bool whole = id == MTHCA_TABLE_EQC || id == MTHCA_TABLE_MCG;

		err = mthca_table_init(hca, id, min_t(u64, table->size, CHUNK_SIZE),
				       whole ? table->entries : table->reserved);
	}
	return err;
}

int mthca_memfree_attach_tables(struct mthca_hca *hca)
{
	u64 aux_pages;
	int err;

	err = mthca_cmd_set_icm_size(&hca->fw, hca->space_used, &aux_pages);
	if (err)
		return err;
	if (aux_pages > min_t(u64, hca->space_used / MAX_AUX_FRACTION, SZ_1G) >> MTHCA_PAGE_SHIFT) {
		dev_err(hca->fw.dev, "firmware asks for %llu auxiliary pages for %llu KiB of tables\n",
			aux_pages, hca->space_used / SZ_1K);
		return -ENODEV;
	}

	hca->aux_area = mthca_icm_alloc(hca, MTHCA_ICM_AUX, 0, aux_pages * MTHCA_PAGE_SIZE);
	if (IS_ERR(hca->aux_area))
		return PTR_ERR(hca->aux_area);

	err = mthca_memfree_init_tables(hca);
	if (err)
		mthca_memfree_detach_tables(hca);
	return err;
}
