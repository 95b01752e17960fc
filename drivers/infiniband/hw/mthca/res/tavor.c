// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Tavor mode: the tables are in DDR on the card, and EQs have a doorbell. */
#include "res/doorbell.h"
#include "res/hca.h"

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
		dev_err(hca->fw.dev, "firmware reports no free on-board memory\n");
		return -ENODEV;
	}
	hca->space_size = firmware_start - hca->space_start;
	return 0;
}

static void mthca_tavor_stop(struct mthca_hca *hca)
{
	mthca_cmd_sys_dis(&hca->fw);
}

static int mthca_tavor_start(struct mthca_hca *hca)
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

static void mthca_tavor_read_limits(struct mthca_hca *hca, const struct mthca_query_limits *raw)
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
		dev_err(hca->fw.dev, "BAR 4 is smaller than the on-board memory\n");
		return -ENODEV;
	}
	*mapping = pci_iomap_range(hca->pdev, MTHCA_BAR_DDR, offset, hca->tables[id].size);
	return *mapping ? 0 : -ENOMEM;
}

static void mthca_tavor_detach_tables(struct mthca_hca *hca)
{
	if (hca->tavor.ddr_mtts)
		pci_iounmap(hca->pdev, hca->tavor.ddr_mtts);
	if (hca->tavor.ddr_avs)
		pci_iounmap(hca->pdev, hca->tavor.ddr_avs);
}

static int mthca_tavor_attach_tables(struct mthca_hca *hca)
{
	int err;

	if (!mthca_ddr_visible(hca))
		return 0;

	err = mthca_tavor_map_table(hca, MTHCA_TABLE_AV, &hca->tavor.ddr_avs);
	/* A 32-bit kernel cannot spare the address space for the MTT. */
	if (!err && IS_ENABLED(CONFIG_64BIT))
		err = mthca_tavor_map_table(hca, MTHCA_TABLE_MTT, &hca->tavor.ddr_mtts);
	if (err)
		mthca_tavor_detach_tables(hca);
	return err;
}

static void mthca_tavor_describe_hca(const struct mthca_hca *hca, struct mthca_init_hca *init)
{
	init->translation |= be32_encode_bits(hca->segment_shift - MTHCA_HCA_MIN_SEGMENT_SHIFT,
					      MTHCA_HCA_LOG_SEGMENT);
}

static int mthca_tavor_write_mtt(struct mthca_hca *hca, u64 first, struct mthca_write_mtt *batch,
				 u32 count)
{
	u64 offset = first * sizeof(*batch->entry);

	if (hca->tavor.ddr_mtts) {
		__iowrite64_copy(hca->tavor.ddr_mtts + offset, batch->entry, count);
		return 0;
	}

	batch->addr = cpu_to_be64(hca->tables[MTHCA_TABLE_MTT].base + offset);
	batch->reserved = 0;
	return mthca_cmd_write_mtt(&hca->fw, batch, count);
}

static void mthca_tavor_describe_eq(const struct mthca_hca *hca, struct mthca_eqc *eqc)
{
	eqc->flags |= be32_encode_bits(MTHCA_EQC_TAVOR_ARMED, MTHCA_EQC_STATE);
	eqc->size_uar |= be32_encode_bits(hca->uar.index, MTHCA_EQC_UAR);
	eqc->tavor_pd = cpu_to_be32(hca->pdn);
}

static void mthca_tavor_ring_eq(struct mthca_hca *hca, u32 eqn, enum mthca_eq_tavor_cmd cmd,
				u32 param)
{
	mthca_ring_doorbell(hca, MTHCA_UAR_EQ,
			    FIELD_PREP(MTHCA_EQ_W0_CMD, cmd) | FIELD_PREP(MTHCA_EQ_W0_EQN, eqn),
			    param);
}

static void mthca_tavor_publish_eq(struct mthca_eq *eq)
{
	mthca_tavor_ring_eq(eq->hca, eq->eqn, MTHCA_EQ_TAVOR_SET_CONSUMER,
			    eq->consumer & (eq->entries - 1));
}

static void mthca_tavor_arm_eqs(struct mthca_hca *hca, unsigned long eqns)
{
	unsigned int eqn;

	for_each_set_bit(eqn, &eqns, MTHCA_NUM_EQS)
		mthca_tavor_ring_eq(hca, eqn, MTHCA_EQ_TAVOR_ARM, 0);
}

static u32 mthca_tavor_interrupting_eqs(struct mthca_hca *hca)
{
	u32 eqns = ioread32be(hca->fw.regs + MTHCA_REG_CAUSE);

	if (eqns)
		iowrite32be(eqns, hca->fw.regs + MTHCA_REG_CAUSE_CLEAR);
	return eqns;
}

static void mthca_tavor_ack_completion(struct mthca_eq *eq, u32 cqn)
{
	mthca_tavor_ring_eq(eq->hca, eq->eqn, MTHCA_EQ_TAVOR_DISARM_CQ, cqn);
}

const struct mthca_mode mthca_tavor_mode = {
	.start = mthca_tavor_start,
	.stop = mthca_tavor_stop,
	.read_limits = mthca_tavor_read_limits,
	.attach_tables = mthca_tavor_attach_tables,
	.detach_tables = mthca_tavor_detach_tables,
	.describe_hca = mthca_tavor_describe_hca,
	.write_mtt = mthca_tavor_write_mtt,
	.describe_eq = mthca_tavor_describe_eq,
	.publish_eq = mthca_tavor_publish_eq,
	.arm_eqs = mthca_tavor_arm_eqs,
	.interrupting_eqs = mthca_tavor_interrupting_eqs,
	.ack_completion = mthca_tavor_ack_completion,
};
