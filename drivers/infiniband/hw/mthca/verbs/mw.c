// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Type 1 memory windows. The provider binds them, with a send WQE. */
#include "verbs/verbs.h"

static int mthca_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	const struct mthca_region unbound = { .pdn = to_mthca_pd(ibmw->pd)->pdn, .user = true };
	struct mthca_mw *mw = to_mthca_mw(ibmw);
	int err;

	if (ibmw->type != IB_MW_TYPE_1)
		return -EOPNOTSUPP;
	err = ib_no_udata_io(udata) ?: mthca_mpt_create(to_hca(ibmw->device), &mw->mpt, &unbound);
	ibmw->rkey = mw->mpt.key;
	return err;
}

static int mthca_dealloc_mw(struct ib_mw *ibmw)
{
	mthca_mpt_revoke(to_hca(ibmw->device), &to_mthca_mw(ibmw)->mpt);
	return 0;
}

const struct ib_device_ops mthca_mw_ops = {
	.alloc_mw = mthca_alloc_mw,
	.dealloc_mw = mthca_dealloc_mw,
	INIT_RDMA_OBJ_SIZE(ib_mw, mthca_mw, ibmw),
};
