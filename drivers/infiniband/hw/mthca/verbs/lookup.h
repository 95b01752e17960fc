/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Which queues events can reach. */
#ifndef MTHCA_VERBS_LOOKUP_H
#define MTHCA_VERBS_LOOKUP_H

#include "verbs/device.h"

struct mthca_qp;

void mthca_unpublish(struct mthca_dev *dev, struct xarray *objects, u32 index);
void mthca_qp_count_on_cqs(struct mthca_qp *qp, int change);

#endif /* MTHCA_VERBS_LOOKUP_H */
