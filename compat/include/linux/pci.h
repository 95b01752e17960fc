/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Linux 6.8 renamed this flag. */
#ifndef MTHCA_COMPAT_LINUX_PCI_H
#define MTHCA_COMPAT_LINUX_PCI_H

#include_next <linux/pci.h>

#ifndef PCI_IRQ_INTX
#define PCI_IRQ_INTX	PCI_IRQ_LEGACY
#endif

#endif /* MTHCA_COMPAT_LINUX_PCI_H */
