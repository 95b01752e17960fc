/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Module parameters. */
#ifndef MTHCA_PARAMS_H
#define MTHCA_PARAMS_H

#include <linux/dev_printk.h>
#include <linux/types.h>

/* Table sizes: powers of two once mthca_params_correct() has run. */
struct mthca_sizes {
	int num_qp;
	int rdb_per_qp;
	int num_cq;
	int num_mcg;
	int num_mpt;
	int num_mtt;
	int num_udav;
	int log_mtts_per_seg;
	bool num_mtt_given;
};

enum mthca_fast_reg_policy {
	MTHCA_FAST_REG_AUTO = -1,	/* for SRP and the servers */
	MTHCA_FAST_REG_OFF,		/* as stock, with which SRP exposes all memory */
	MTHCA_FAST_REG_ALL,
};

struct mthca_params {
	struct mthca_sizes sizes;
	int msi_x;
	int tune_pci;
	int large_pages;
	int proven_only;
	int fast_reg;			/* an enum mthca_fast_reg_policy */
	/* These can change at any time. */
	int fw_cmd_doorbell;
	int catas_reset_disable;
	int debug_level;
};

#define MTHCA_DEFAULT_SIZES {		\
	.num_qp = 1 << 16,		\
	.rdb_per_qp = 4,		\
	.num_cq = 1 << 16,		\
	.num_mcg = 1 << 13,		\
	.num_mpt = 1 << 17,		\
	.num_mtt = 1 << 20,		\
	.num_udav = 1 << 15,		\
	.log_mtts_per_seg = 3,		\
}

extern struct mthca_params mthca_params;

void mthca_params_correct(struct mthca_sizes *sizes);

#define mthca_debug(dev, ...)					\
	do {							\
		if (READ_ONCE(mthca_params.debug_level) > 0)	\
			dev_info(dev, __VA_ARGS__);		\
	} while (0)

#endif /* MTHCA_PARAMS_H */
