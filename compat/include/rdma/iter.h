/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Older kernels have the block iterators in ib_umem.h. */
#ifndef MTHCA_COMPAT_RDMA_ITER_H
#define MTHCA_COMPAT_RDMA_ITER_H

#include "compat_probed.h"

#ifdef MTHCA_HAVE_RDMA_ITER
#include_next <rdma/iter.h>
#else
#include <rdma/ib_umem.h>
#endif

#endif /* MTHCA_COMPAT_RDMA_ITER_H */
