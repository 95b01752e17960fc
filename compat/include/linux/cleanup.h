/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Where this header is missing, mutex.h supplies the one guard that the driver uses. */
#ifndef MTHCA_COMPAT_LINUX_CLEANUP_H
#define MTHCA_COMPAT_LINUX_CLEANUP_H

#include "compat_probed.h"

#ifdef MTHCA_HAVE_LINUX_CLEANUP
#include_next <linux/cleanup.h>
#endif

#endif /* MTHCA_COMPAT_LINUX_CLEANUP_H */
