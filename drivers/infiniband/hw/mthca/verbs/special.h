/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* QP0 and QP1. */
#ifndef MTHCA_VERBS_SPECIAL_H
#define MTHCA_VERBS_SPECIAL_H

#include "verbs/qp.h"

/* Room for the packet headers of one send */
#define MTHCA_HEADER_STRIDE	128

int mthca_write_special(struct mthca_qp *qp, const struct ib_send_wr *wr,
			struct mthca_wqe_header *wqe);
int mthca_enable_special_qps(struct mthca_hca *hca);
void mthca_disable_special_qps(struct mthca_hca *hca);

#endif /* MTHCA_VERBS_SPECIAL_H */
