/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Linux 5.11 added local mappings. The real-time 5.10 has them too. */
#ifndef MTHCA_COMPAT_LINUX_HIGHMEM_H
#define MTHCA_COMPAT_LINUX_HIGHMEM_H

#include_next <linux/highmem.h>

#include "compat_probed.h"

#ifndef MTHCA_HAVE_KMAP_LOCAL
#define kmap_local_page		kmap_atomic
#define kunmap_local		kunmap_atomic
#endif

#endif /* MTHCA_COMPAT_LINUX_HIGHMEM_H */
