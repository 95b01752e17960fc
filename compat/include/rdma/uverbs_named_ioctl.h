/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Older kernels let a file add methods to each object only once, or two names would clash. */
#ifndef MTHCA_COMPAT_RDMA_UVERBS_NAMED_IOCTL_H
#define MTHCA_COMPAT_RDMA_UVERBS_NAMED_IOCTL_H

#include_next <rdma/uverbs_named_ioctl.h>

#include "compat_probed.h"

#ifdef MTHCA_HAVE_CLASHING_METHOD_LISTS
#undef UVERBS_OBJECT_METHODS
#define UVERBS_OBJECT_METHODS(object)	__PASTE(_object_methods_##object, __LINE__)
#endif

#endif /* MTHCA_COMPAT_RDMA_UVERBS_NAMED_IOCTL_H */
