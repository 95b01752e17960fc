/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the resource layer does differently in Tavor mode and mem-free mode. */
#ifndef MTHCA_RES_MODE_H
#define MTHCA_RES_MODE_H

#include "hw/cmd.h"
#include "hw/context.h"
#include "hw/init.h"

struct mthca_eq;
struct mthca_hca;
struct mthca_icm;

/* The operations and properties of a mode. The PCI ID selects one of the two. */
struct mthca_mode {
	bool uses_icm;
	bool pow2_queues;
	u8 key_rotation;
	u32 uarc_size;

	int (*start)(struct mthca_hca *hca);
	void (*stop)(struct mthca_hca *hca);
	void (*read_limits)(struct mthca_hca *hca, const struct mthca_query_limits *raw);
	int (*attach_tables)(struct mthca_hca *hca);
	void (*detach_tables)(struct mthca_hca *hca);
	void (*describe_hca)(const struct mthca_hca *hca, struct mthca_init_hca *init);
	/* Never allocates: if a command is needed, batch becomes its request. */
	int (*write_mtt)(struct mthca_hca *hca, u64 first, struct mthca_write_mtt *batch,
			 u32 count);

	void (*describe_eq)(const struct mthca_hca *hca, struct mthca_eqc *eqc);
	void (*publish_eq)(struct mthca_eq *eq);
	void (*arm_eqs)(struct mthca_hca *hca, unsigned long eqns);
	u32 (*interrupting_eqs)(struct mthca_hca *hca);
	void (*ack_completion)(struct mthca_eq *eq, u32 cqn);
};

/* Mappings of tables in DDR. NULL where the host cannot reach them. */
struct mthca_tavor_state {
	void __iomem *ddr_mtts;
	void __iomem *ddr_avs;
};

struct mthca_memfree_state {
	struct mthca_icm *firmware_area;
	struct mthca_icm *aux_area;
	void __iomem *eq_arm;
	void __iomem *eq_consumers;
	bool lam;			/* the card has memory of its own, and it is enabled */
};

extern const struct mthca_mode mthca_tavor_mode;
extern const struct mthca_mode mthca_memfree_mode;

#endif /* MTHCA_RES_MODE_H */
