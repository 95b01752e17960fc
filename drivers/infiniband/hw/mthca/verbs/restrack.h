/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Details for "rdma resource show -dd". */
#ifndef MTHCA_VERBS_RESTRACK_H
#define MTHCA_VERBS_RESTRACK_H

#include "verbs/device.h"

int mthca_fill_res_qp_entry(struct sk_buff *msg, struct ib_qp *ibqp);
int mthca_fill_res_cq_entry(struct sk_buff *msg, struct ib_cq *ibcq);
int mthca_fill_res_mr_entry(struct sk_buff *msg, struct ib_mr *ibmr);
int mthca_fill_res_srq_entry(struct sk_buff *msg, struct ib_srq *ibsrq);

#endif /* MTHCA_VERBS_RESTRACK_H */
