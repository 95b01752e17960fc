// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Tavor mode: the tables are in DDR on the card. */
#include "res/mode.h"

#define MAX_LOG_WQES	16

static bool mthca_ddr_visible(const struct mthca_hca *hca)
{
	return pci_resource_flags(hca->pdev, MTHCA_BAR_DDR) & IORESOURCE_MEM;
}

static int mthca_find_ddr(struct mthca_hca *hca)
{
	u64 firmware_start = be64_to_cpu(hca->answers.fw.ddr_area_start);
	int err;

	err = mthca_cmd_query_ddr(&hca->fw, &hca->answers);
	if (err)
		return err;

	hca->space_start = be64_to_cpu(hca->answers.ddr.start);
	if (firmware_start <= hca->space_start) {
		dev_err(hca->fw.dev,
			"firmware reports no free on-board memory: it starts at %#llx, and firmware's part at %#llx\n",
			hca->space_start, firmware_start);
		return -ENODEV;
	}
	hca->space_size = firmware_start - hca->space_start;
	return 0;
}

void mthca_tavor_stop(struct mthca_hca *hca)
{
	mthca_cmd_sys_dis(&hca->fw);
}

int mthca_tavor_start(struct mthca_hca *hca)
{
	int err;

	hca->clear_int = hca->fw.regs + MTHCA_REG_CLEAR_INT;
	err = mthca_cmd_sys_en(&hca->fw);
	if (err)
		return err;
	err = mthca_cmd_query_fw(&hca->fw, &hca->answers);
	if (err)
		goto err_stop;
	err = mthca_find_ddr(hca);
	if (err)
		goto err_stop;
	return 0;

err_stop:
	mthca_tavor_stop(hca);
	return err;
}

void mthca_tavor_read_limits(struct mthca_hca *hca, const struct mthca_query_limits *raw)
{
	struct mthca_table *avs = &hca->tables[MTHCA_TABLE_AV];
	struct mthca_limits *lim = &hca->limits;

	lim->caps &= ~MTHCA_CAP_CHECKSUM;
	lim->qp_wqes = mthca_pow2_capped(be32_get_bits(raw->qp, MTHCA_LIM_LOG_QP_WQES),
					 MAX_LOG_WQES) - 1;
	lim->srq_wqes = mthca_pow2_capped(be32_get_bits(raw->qp, MTHCA_LIM_LOG_SRQ_WQES),
					  MAX_LOG_WQES) - 1;
	/* An SRQ's WQEs fill their slots, so the slot itself must fit the limit. */
	lim->srq_sges = rounddown_pow_of_two(lim->wqe_size | 1) / MTHCA_WQE_UNIT - 1;

	hca->segment_shift = max_t(u32, hca->segment_shift, MTHCA_HCA_MIN_SEGMENT_SHIFT);
	avs->entries = hca->sizes.num_udav;
	avs->entry_size = sizeof(struct mthca_av);
}

static int mthca_tavor_map_table(struct mthca_hca *hca, enum mthca_table_id id,
				 void __iomem **mapping)
{
	u64 offset = hca->tables[id].base - hca->space_start;

	if (offset + hca->tables[id].size > pci_resource_len(hca->pdev, MTHCA_BAR_DDR)) {
		dev_err(hca->fw.dev, "BAR 4 is smaller than the %llu KiB of on-board memory: %pR\n",
			hca->space_size / SZ_1K, &hca->pdev->resource[MTHCA_BAR_DDR]);
		return -ENODEV;
	}
	*mapping = pci_iomap_range(hca->pdev, MTHCA_BAR_DDR, offset, hca->tables[id].size);
	return *mapping ? 0 : -ENOMEM;
}

void mthca_tavor_detach_tables(struct mthca_hca *hca)
{
	if (hca->ddr_mtts)
		pci_iounmap(hca->pdev, hca->ddr_mtts);
	if (hca->ddr_avs)
		pci_iounmap(hca->pdev, hca->ddr_avs);
}

int mthca_tavor_attach_tables(struct mthca_hca *hca)
{
	int err;

	if (!mthca_ddr_visible(hca))
		return 0;

	err = mthca_tavor_map_table(hca, MTHCA_TABLE_AV, &hca->ddr_avs);
	/* A 32-bit kernel cannot spare the address space for the MTT. */
	if (!err && IS_ENABLED(CONFIG_64BIT))
		err = mthca_tavor_map_table(hca, MTHCA_TABLE_MTT, &hca->ddr_mtts);
	if (err)
		mthca_tavor_detach_tables(hca);
	return err;
}
