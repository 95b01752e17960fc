/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* An older kernel gets no hint: its irq_set_affinity_hint() would also move the interrupt. */
#ifndef MTHCA_COMPAT_LINUX_INTERRUPT_H
#define MTHCA_COMPAT_LINUX_INTERRUPT_H

#include_next <linux/interrupt.h>

#include "compat_probed.h"

#ifndef MTHCA_HAVE_UPDATE_AFFINITY_HINT
#define irq_update_affinity_hint(irq, cpus)	((void)(irq), (void)(cpus))
#endif

#endif /* MTHCA_COMPAT_LINUX_INTERRUPT_H */
