/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the verbs do differently in Tavor mode and mem-free mode. */
#ifndef MTHCA_VERBS_MODES_H
#define MTHCA_VERBS_MODES_H

#include "verbs/device.h"

struct mthca_cq;
struct mthca_qp;
struct mthca_srq;

/* The verbs of a mode, and the steps in which the shared verbs differ by mode. */
struct mthca_verbs_mode {
	const struct ib_device_ops data_path;
	bool av_by_pointer;
	bool revision_from_node_info;

	void (*publish_cq)(struct mthca_cq *cq, u32 consumed);
	void (*describe_qp)(const struct mthca_qp *qp, struct mthca_qpc *qpc, u32 schedule);
	void (*link_qp)(struct mthca_qp *qp);
	void (*describe_srq)(const struct mthca_srq *srq, union mthca_srqc *srqc);
	u32 (*srq_limit)(const union mthca_srqc *srqc);
	u32 (*srq_state)(const union mthca_srqc *srqc);
	/* Rates are multiples of 2.5 Gb/s, and wanted is below the port's. */
	enum mthca_rate (*rate_code)(int wanted, int port_rate);
};

extern const struct mthca_verbs_mode mthca_tavor_verbs;
extern const struct mthca_verbs_mode mthca_memfree_verbs;

#endif /* MTHCA_VERBS_MODES_H */
