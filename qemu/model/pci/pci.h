/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the card on its bus
 */

#ifndef HW_INFINIHOST_PCI_H
#define HW_INFINIHOST_PCI_H

#include "../command/command.h"
#include "../command/recorder.h"

enum {
    CAP_TAVOR_MSIX = 0x40,
    CAP_PCIX = 0x70,
    CAP_POWER = 0x40,
    CAP_EXPRESS = 0x60,
    CAP_EXPRESS_MSIX = 0x84,
    CONFIG_WINDOW = 0x58,
    CONFIG_WINDOW_SIZE = 8,
};

/* regs.c, uar.c */
extern const MemoryRegionOps ih_regs_ops, ih_uar_ops;
void ih_hcr_take(void *opaque);

/* reset.c */
void ih_reset_hold(Object *obj, ResetType type);
void ih_reboot(IHState *s);
void ih_set_on_bus(IHState *s, bool on_bus);

/* device.c */
void ih_add_pcix_capability(PCIDevice *pci, unsigned size);

/* removal.c, faults.c */
void ih_removal_init(IHState *s);
void ih_faults_init(IHState *s);
void ih_faults_reset(IHState *s);

/* lacks.c */
void ih_lacks_init(IHState *s);

#endif
