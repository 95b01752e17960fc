/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The resource layer's state: one started card. setup.c fills it in. */
#ifndef MTHCA_RES_HCA_H
#define MTHCA_RES_HCA_H

#include "fw/commands.h"
#include "params.h"
#include "res/eq.h"
#include "res/ids.h"
#include "res/limits.h"
#include "res/table.h"
#include "res/uar.h"

#define MTHCA_MAX_PORTS		2
#define MTHCA_NUM_PDS		32768
#define MTHCA_SPECIAL_QPS	(MTHCA_SPECIAL_TYPES * MTHCA_MAX_PORTS)
#define MTHCA_ERROR_WORDS	64

/* What the stock driver has never asked of a card. proven_only turns them all off. */
enum mthca_ability {
	MTHCA_LARGE_MTT,
	MTHCA_LARGE_PAGES,
	MTHCA_EXTRA_VECTORS,
	MTHCA_WINDOWS,
	MTHCA_REREGISTRATION,
	MTHCA_NOP_WQE,
	MTHCA_SELF_TESTS,		/* the means of trying the first three */
	MTHCA_ABILITIES
};

struct mthca_hca {
	/* Set before the first stage. */
	struct pci_dev *pdev;
	bool memfree;			/* otherwise the card runs in Tavor mode */
	const struct mthca_listener *listener;
	struct mthca_icm_remains *remains;
	struct mthca_sizes sizes;
	bool sinai;
	unsigned long forbidden;	/* abilities, by bit */
	struct mthca_fw fw;

	unsigned long on_trial;		/* abilities to blame if the start fails now */
	unsigned long passed, failed;	/* abilities, by the result of their trial */
	unsigned long inconclusive;	/* those whose trial could not be made */
	unsigned long page_sizes;	/* a bit for each that regions may use */

	void __iomem *doorbells;	/* the kernel's UAR */
	spinlock_t doorbell_lock;	/* keeps a 32-bit host's two writes together */

	struct mthca_answers answers;
	struct mthca_limits limits;
	char board_id[MTHCA_BOARD_ID_LEN + 1];
	u32 revision;
	u8 int_pin;
	bool sinai_keys;

	/* Room for the tables, in DDR or ICM, and how much of it they take. */
	u64 space_start;
	u64 space_size;
	u64 space_used;
	struct mthca_table tables[MTHCA_TABLES];
	unsigned int segment_shift;

	/* Tavor mode: mappings of tables in DDR, or NULL where the host cannot reach them */
	void __iomem *ddr_mtts;
	void __iomem *ddr_avs;

	/* Mem-free mode */
	struct mthca_icm *firmware_area;
	struct mthca_icm *aux_area;
	void __iomem *eq_arm;
	void __iomem *eq_consumers;

	struct mthca_ids pds, uars, keys, qps, cqs, srqs, avs, mcgs;
	struct mthca_runs segments;
	struct mutex mcg_lock;		/* serialises changes to the multicast table */
	struct mthca_uar uar;
	u32 pdn;			/* for the driver's own rings */
	struct mthca_mpt physical;
	u32 first_special_qpn;

	void __iomem *clear_int;
	struct mutex eq_lock;		/* protects creating EQs, and their CQ counts */
	struct mthca_eq eqs[MTHCA_NUM_EQS];
	u8 *cq_vectors;			/* by CQ index; MTHCA_VECTOR_ASYNC if there is no CQ */
	unsigned int vectors;
	bool msix;
	char intx_name[32];

	struct delayed_work health_work;
	void __iomem *error_buffer;
	u32 error_words;
	u32 error_report[MTHCA_ERROR_WORDS];
};

static inline bool mthca_may_use(const struct mthca_hca *hca, enum mthca_ability ability)
{
	return !(hca->forbidden & BIT(ability));
}

static inline u64 mthca_table_addr(const struct mthca_hca *hca, enum mthca_table_id id, u32 index)
{
	return hca->tables[id].base + (u64)index * hca->tables[id].entry_size;
}

/* A key is the number of its MPT entry, rotated left by this many bits. */
static inline unsigned int mthca_key_rotation(const struct mthca_hca *hca)
{
	return hca->memfree ? BITS_PER_BYTE : 0;
}

/* In bytes, as far as it is used */
static inline u64 mthca_mtt_size(const struct mthca_hca *hca)
{
	return (u64)hca->segments.size * hca->tables[MTHCA_TABLE_MTT].entry_size;
}

#define MTHCA_VERSION(major, minor, subminor) \
	((u64)(major) << 32 | (u64)(minor) << 16 | (subminor))

static inline u64 mthca_firmware_version(const struct mthca_hca *hca)
{
	return MTHCA_VERSION(be16_to_cpu(hca->answers.fw.major), be16_to_cpu(hca->answers.fw.minor),
			     be16_to_cpu(hca->answers.fw.subminor));
}

#endif /* MTHCA_RES_HCA_H */
