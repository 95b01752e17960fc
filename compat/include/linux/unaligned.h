/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Linux 6.12 moved this header. */
#ifndef MTHCA_COMPAT_LINUX_UNALIGNED_H
#define MTHCA_COMPAT_LINUX_UNALIGNED_H

#include "compat_probed.h"

#ifdef MTHCA_HAVE_LINUX_UNALIGNED
#include_next <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#endif /* MTHCA_COMPAT_LINUX_UNALIGNED_H */
