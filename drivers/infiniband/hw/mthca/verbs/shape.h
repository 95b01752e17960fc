/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The sizes of queues, which providers work out in the same way. */
#ifndef MTHCA_VERBS_SHAPE_H
#define MTHCA_VERBS_SHAPE_H

#include "verbs/queue.h"

struct mthca_qp_shape {
	struct mthca_wq_shape sq;
	struct mthca_wq_shape rq;
	u32 length;
	u32 max_inline;
};

int mthca_shape_qp(const struct mthca_hca *hca, enum mthca_service service, bool user,
		   const struct ib_qp_cap *want, struct mthca_qp_shape *shape);
int mthca_shape_srq(const struct mthca_hca *hca, const struct ib_srq_attr *want,
		    struct mthca_wq_shape *shape);
int mthca_shape_cq(const struct mthca_hca *hca, unsigned int cqe, u32 *entries);

#endif /* MTHCA_VERBS_SHAPE_H */
