/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What a PCI driver uses, and older kernels lack or name otherwise. */
#ifndef MTHCA_COMPAT_LINUX_PCI_H
#define MTHCA_COMPAT_LINUX_PCI_H

#include_next <linux/pci.h>

#include "compat_probed.h"

#ifndef PCI_IRQ_INTX
#define PCI_IRQ_INTX	PCI_IRQ_LEGACY
#endif

#ifndef PCI_POSSIBLE_ERROR
#define PCI_POSSIBLE_ERROR(value)	((value) == (typeof(value))~0ULL)
#endif

/* Some stable kernels have an early form of this, with a "static" of its own. */
#if !defined(DEFINE_SIMPLE_DEV_PM_OPS) || defined(MTHCA_HAVE_STATIC_PM_OPS)
#undef DEFINE_SIMPLE_DEV_PM_OPS
#define DEFINE_SIMPLE_DEV_PM_OPS	SIMPLE_DEV_PM_OPS
#endif

#ifndef pm_sleep_ptr
#define pm_sleep_ptr(ops)	(IS_ENABLED(CONFIG_PM_SLEEP) ? (ops) : NULL)
#endif

#endif /* MTHCA_COMPAT_LINUX_PCI_H */
