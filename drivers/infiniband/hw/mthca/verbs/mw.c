// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Type 1 memory windows. The provider binds them, with a send WQE. */
#include "verbs/context.h"
#include "verbs/device.h"
#include "verbs/mr.h"

int mthca_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	const struct mthca_region unbound = { .pdn = to_mthca_pd(ibmw->pd)->pdn, .user = true };
	struct mthca_mw *mw = to_mthca_mw(ibmw);
	int err;

	if (ibmw->type != IB_MW_TYPE_1)
		return mthca_refuse(ibmw->device, -EOPNOTSUPP,
				    "alloc_mw: only type 1 is supported\n");
	err = ib_no_udata_io(udata);
	if (err)
		return mthca_refuse_udata(ibmw->device, err);
	err = mthca_mpt_create(to_hca(ibmw->device), &mw->mpt, &unbound);
	if (err)
		return mthca_refuse(ibmw->device, err, "alloc_mw: cannot create a key: %d\n", err);
	ibmw->rkey = mw->mpt.key;
	return 0;
}

int mthca_dealloc_mw(struct ib_mw *ibmw)
{
	mthca_mpt_revoke(to_hca(ibmw->device), &to_mthca_mw(ibmw)->mpt);
	return 0;
}
