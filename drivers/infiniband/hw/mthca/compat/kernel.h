/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What differs between kernels. Stable kernels backport, so nothing looks at a
 * version: probes.c is compiled to find out what exists. The RDMA core's share
 * is in rdma.h, which the layers below the verbs do not see.
 */
#ifndef MTHCA_COMPAT_KERNEL_H
#define MTHCA_COMPAT_KERNEL_H

#include <linux/cleanup.h>
#include <linux/export.h>
#include <linux/pci.h>

#include "compat_probed.h"

#ifdef MTHCA_HAVE_LINUX_UNALIGNED
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#ifndef PCI_IRQ_INTX
#define PCI_IRQ_INTX	PCI_IRQ_LEGACY
#endif

#endif /* MTHCA_COMPAT_KERNEL_H */
