/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Older kernels have another name for pinning by address. */
#ifndef MTHCA_COMPAT_RDMA_IB_UMEM_H
#define MTHCA_COMPAT_RDMA_IB_UMEM_H

#include_next <rdma/ib_umem.h>

#include "compat_probed.h"

#ifndef MTHCA_HAVE_UMEM_GET_VA
#define ib_umem_get_va	ib_umem_get
#endif

#endif /* MTHCA_COMPAT_RDMA_IB_UMEM_H */
