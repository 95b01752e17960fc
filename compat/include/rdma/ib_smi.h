/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Linux 5.17 moved this helper from the drivers to the core. */
#ifndef MTHCA_COMPAT_RDMA_IB_SMI_H
#define MTHCA_COMPAT_RDMA_IB_SMI_H

#include_next <rdma/ib_smi.h>

#include "compat_probed.h"

#ifndef MTHCA_HAVE_INIT_QUERY_MAD
static inline void ib_init_query_mad(struct ib_smp *smp)
{
	smp->base_version = IB_MGMT_BASE_VERSION;
	smp->mgmt_class = IB_MGMT_CLASS_SUBN_LID_ROUTED;
	smp->class_version = 1;
	smp->method = IB_MGMT_METHOD_GET;
}
#endif

#endif /* MTHCA_COMPAT_RDMA_IB_SMI_H */
