/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Linux 5.14 added these. */
#ifndef MTHCA_COMPAT_LINUX_KERNEL_H
#define MTHCA_COMPAT_LINUX_KERNEL_H

#include_next <linux/kernel.h>

#include "compat_probed.h"

#ifndef MTHCA_HAVE_16_BITS
#define upper_16_bits(n)	((u16)((n) >> 16))
#define lower_16_bits(n)	((u16)(n))
#endif

#endif /* MTHCA_COMPAT_LINUX_KERNEL_H */
