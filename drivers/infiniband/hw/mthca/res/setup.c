// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The top of the resource layer: its stages of starting a card. */
#include <linux/mm.h>
#include <linux/slab.h>

#include "res/mode.h"
#include "res/setup.h"

int mthca_start_firmware(struct mthca_hca *hca)
{
	return hca->memfree ? mthca_memfree_start(hca) : mthca_tavor_start(hca);
}

void mthca_stop_firmware(struct mthca_hca *hca)
{
	if (hca->memfree)
		mthca_memfree_stop(hca);
	else
		mthca_tavor_stop(hca);
}

static int mthca_plan_tables(struct mthca_hca *hca)
{
	u64 uar_bytes;
	int err;

	err = mthca_cmd_query_dev_lim(&hca->fw, &hca->answers);
	if (err)
		return err;
	err = mthca_read_limits(hca, &hca->answers.dev_lim);
	if (err)
		return err;

	uar_bytes = (u64)hca->tables[MTHCA_TABLE_UAR_SCRATCH].entries * PAGE_SIZE;
	if (uar_bytes > pci_resource_len(hca->pdev, MTHCA_BAR_UAR)) {
		dev_err(hca->fw.dev, "BAR 2 is smaller than the %llu KiB of doorbell pages: %pR\n",
			uar_bytes / SZ_1K, &hca->pdev->resource[MTHCA_BAR_UAR]);
		return -ENODEV;
	}

	err = mthca_lay_out(hca, totalram_pages());
	if (!err)
		mthca_debug(hca->fw.dev, "capabilities %#x; tables take %llu of %llu KiB\n",
			    hca->limits.caps, hca->space_used / SZ_1K, hca->space_size / SZ_1K);
	return err;
}

int mthca_attach_tables(struct mthca_hca *hca)
{
	int err = mthca_plan_tables(hca);

	if (err)
		return err;
	return hca->memfree ? mthca_memfree_attach_tables(hca) : mthca_tavor_attach_tables(hca);
}

void mthca_detach_tables(struct mthca_hca *hca)
{
	if (hca->memfree)
		mthca_memfree_detach_tables(hca);
	else
		mthca_tavor_detach_tables(hca);
}

static __be64 mthca_table_base(const struct mthca_hca *hca, enum mthca_table_id id)
{
	return cpu_to_be64(hca->tables[id].base);
}

static __be64 mthca_table_base_and_size(const struct mthca_hca *hca, enum mthca_table_id id)
{
	return mthca_table_base(hca, id) | cpu_to_be64(order_base_2(hca->tables[id].entries));
}

static int mthca_init_hca(struct mthca_hca *hca)
{
	struct mthca_init_hca init = {
		.key_flags = cpu_to_be32(hca->sinai_keys ? MTHCA_HCA_SINAI_KEYS : 0),
		.flags = cpu_to_be32(MTHCA_HCA_PORT_CHECK),
		.qpc = mthca_table_base_and_size(hca, MTHCA_TABLE_QPC),
		.eec = mthca_table_base_and_size(hca, MTHCA_TABLE_EEC),
		.srqc = mthca_table_base_and_size(hca, MTHCA_TABLE_SRQC),
		.cqc = mthca_table_base_and_size(hca, MTHCA_TABLE_CQC),
		.eqpc = mthca_table_base(hca, MTHCA_TABLE_EQPC),
		.eeec = mthca_table_base(hca, MTHCA_TABLE_EEEC),
		.eqc = mthca_table_base_and_size(hca, MTHCA_TABLE_EQC),
		.rdb = mthca_table_base(hca, MTHCA_TABLE_RDB),
		.mcg = mthca_table_base(hca, MTHCA_TABLE_MCG),
		.log_mcg_entry_size = cpu_to_be32(ilog2(sizeof(struct mthca_mcg_entry))),
		.mcg_buckets = cpu_to_be32(hca->sizes.num_mcg / 2),
		.log_mcg_entries = cpu_to_be32(ilog2(hca->sizes.num_mcg)),
		.mpt = mthca_table_base(hca, MTHCA_TABLE_MPT),
		.translation = be32_encode_bits(ilog2(hca->sizes.num_mpt), MTHCA_HCA_LOG_MPTS),
		.mtt = mthca_table_base(hca, MTHCA_TABLE_MTT),
		.uar = be32_encode_bits(PAGE_SHIFT - MTHCA_PAGE_SHIFT, MTHCA_HCA_LOG_UAR_PAGES),
		.uar_scratch = mthca_table_base(hca, MTHCA_TABLE_UAR_SCRATCH),
	};

	if (IS_ENABLED(CONFIG_CPU_BIG_ENDIAN))
		init.flags |= cpu_to_be32(MTHCA_HCA_BIG_ENDIAN);
	if (hca->limits.caps & MTHCA_CAP_CHECKSUM)
		init.flags |= cpu_to_be32(MTHCA_HCA_CHECKSUM);
	if (hca->memfree) {
		init.uarc = mthca_table_base(hca, MTHCA_TABLE_UARC);
		init.uar |= be32_encode_bits(ilog2(MTHCA_UARC_PAGES), MTHCA_HCA_LOG_UARC_PAGES) |
			    be32_encode_bits(ilog2(hca->tables[MTHCA_TABLE_UARC].entries),
					     MTHCA_HCA_LOG_UARS);
	} else {
		init.translation |= be32_encode_bits(hca->segment_shift -
						     MTHCA_HCA_MIN_SEGMENT_SHIFT,
						     MTHCA_HCA_LOG_SEGMENT);
	}
	return mthca_cmd_init_hca(&hca->fw, &init);
}

static void mthca_read_board_id(char *id, const struct mthca_query_adapter *adapter)
{
	int i;

	if (adapter->first_mark == cpu_to_be16(MTHCA_TOPSPIN_MARK) &&
	    adapter->last_mark == cpu_to_be16(MTHCA_TOPSPIN_MARK)) {
		memcpy(id, adapter->topspin_id, sizeof(adapter->topspin_id));
		return;
	}
	for (i = 0; i < sizeof(adapter->board_id); i++)
		id[i] = adapter->board_id[i ^ 3];
}

int mthca_open_hca(struct mthca_hca *hca)
{
	const struct mthca_query_adapter *adapter = &hca->answers.adapter;
	int err;

	err = mthca_init_hca(hca);
	if (err)
		return err;

	err = mthca_cmd_query_adapter(&hca->fw, &hca->answers);
	if (err) {
		mthca_close_hca(hca);
		return err;
	}
	hca->revision = be32_to_cpu(adapter->revision);
	hca->int_pin = adapter->int_pin;
	mthca_read_board_id(hca->board_id, adapter);
	return 0;
}

void mthca_close_hca(struct mthca_hca *hca)
{
	mthca_cmd_close_hca(&hca->fw);
}

void mthca_cleanup_allocators(struct mthca_hca *hca)
{
	/* Overflow entries stay in use where firmware failed to remove a group. */
	if (hca->mcgs.used)
		bitmap_zero(hca->mcgs.used, hca->mcgs.size);
	mthca_ids_cleanup(&hca->avs);
	mthca_ids_cleanup(&hca->uars);
	mthca_ids_cleanup(&hca->srqs);
	mthca_ids_cleanup(&hca->cqs);
	mthca_ids_cleanup(&hca->keys);
	mthca_ids_cleanup(&hca->mcgs);
	mthca_ids_cleanup(&hca->qps);
	mthca_ids_cleanup(&hca->pds);
	mthca_runs_cleanup(&hca->segments);
	kvfree(hca->cq_vectors);
}

static int mthca_init_table_ids(struct mthca_ids *ids, const struct mthca_table *table,
				u32 number_mask, u32 forbidden)
{
	return mthca_ids_init(ids, table->reserved, table->entries, number_mask, forbidden);
}

int mthca_init_allocators(struct mthca_hca *hca)
{
	u32 key_mask = hca->sinai_keys ? MTHCA_KEY_SINAI_COPY - 1 : U32_MAX;
	const struct mthca_table *tables = hca->tables;
	const struct mthca_sizes *sizes = &hca->sizes;

	mutex_init(&hca->mcg_lock);
	hca->cq_vectors = kvmalloc(sizes->num_cq, GFP_KERNEL);
	if (!hca->cq_vectors ||
	    mthca_runs_init(&hca->segments, tables[MTHCA_TABLE_MTT].reserved,
			    tables[MTHCA_TABLE_MTT].entries) ||
	    mthca_ids_init(&hca->pds, hca->limits.reserved_pds, MTHCA_NUM_PDS, MTHCA_NUMBER_MASK,
			   MTHCA_NO_NUMBER) ||
	    /* A destination QPN of all ones means multicast. */
	    mthca_ids_init(&hca->qps, hca->first_special_qpn + MTHCA_SPECIAL_QPS, sizes->num_qp,
			   MTHCA_NUMBER_MASK, MTHCA_NUMBER_MASK) ||
	    mthca_ids_init(&hca->mcgs, sizes->num_mcg / 2, sizes->num_mcg, 0, MTHCA_NO_NUMBER) ||
	    mthca_init_table_ids(&hca->keys, &tables[MTHCA_TABLE_MPT], key_mask,
				 ror32(MTHCA_LKEY_END, mthca_key_rotation(hca))) ||
	    mthca_init_table_ids(&hca->cqs, &tables[MTHCA_TABLE_CQC], MTHCA_NUMBER_MASK,
				 MTHCA_NO_NUMBER) ||
	    mthca_init_table_ids(&hca->srqs, &tables[MTHCA_TABLE_SRQC], 0, MTHCA_NO_NUMBER) ||
	    mthca_init_table_ids(&hca->uars, &tables[MTHCA_TABLE_UAR_SCRATCH], 0,
				 MTHCA_NO_NUMBER) ||
	    mthca_init_table_ids(&hca->avs, &tables[MTHCA_TABLE_AV], 0, MTHCA_NO_NUMBER)) {
		mthca_cleanup_allocators(hca);
		return -ENOMEM;
	}
	memset(hca->cq_vectors, MTHCA_VECTOR_ASYNC, sizes->num_cq);
	return 0;
}

int mthca_init_kernel_uar(struct mthca_hca *hca)
{
	int err;

	spin_lock_init(&hca->doorbell_lock);
	err = mthca_id_alloc(&hca->pds, &hca->pdn, false);
	if (err)
		return err;
	err = mthca_uar_alloc(hca, &hca->uar);
	if (err)
		goto free_pd;

	hca->doorbells = pci_iomap_range(hca->pdev, MTHCA_BAR_UAR, hca->uar.index * PAGE_SIZE,
					 PAGE_SIZE);
	if (hca->doorbells)
		return 0;

	err = -ENOMEM;
	mthca_uar_free(hca, &hca->uar);
free_pd:
	mthca_id_free(&hca->pds, hca->pdn);
	return err;
}

void mthca_cleanup_kernel_uar(struct mthca_hca *hca)
{
	pci_iounmap(hca->pdev, hca->doorbells);
	mthca_uar_free(hca, &hca->uar);
	mthca_id_free(&hca->pds, hca->pdn);
}
