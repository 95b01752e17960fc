/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: leaving the bus without warning, and coming back
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_bridge.h"
#include "hw/pci/pcie.h"
#include "qapi/error.h"
#include "pci.h"

#define SLOT_OFF (PCI_EXP_SLTCTL_PWR_OFF | PCI_EXP_SLTCTL_PWR_IND_OFF)

static bool get_link(Object *obj, Error **errp)
{
    return !INFINIHOST(obj)->faults.off_bus;
}

static void set_link(Object *obj, bool up, Error **errp)
{
    if (!DEVICE(obj)->realized) {
        error_setg(errp, "pci-link-up can be set only at run time");
        return;
    }
    ih_set_on_bus(INFINIHOST(obj), up);
}

static uint8_t *port_register(PCIDevice *port, unsigned offset)
{
    return port->config + port->exp.exp_cap + offset;
}

static PCIDevice *hotplug_port(IHState *s)
{
    PCIDevice *port = DEVICE(s)->realized ?
                      pci_bridge_get_device(pci_get_bus(PCI_DEVICE(s))) : NULL;

    return port && pci_is_express(port) &&
           (pci_get_long(port_register(port, PCI_EXP_SLTCAP)) &
            PCI_EXP_SLTCAP_HPC) ? port : NULL;
}

static void report_presence(PCIDevice *port, bool present)
{
    pci_set_word_by_mask(port_register(port, PCI_EXP_LNKSTA),
                         PCI_EXP_LNKSTA_DLLLA, present);
    pci_set_word_by_mask(port_register(port, PCI_EXP_SLTSTA),
                         PCI_EXP_SLTSTA_PDS, present);
    pci_word_test_and_set_mask(port_register(port, PCI_EXP_SLTSTA),
                               PCI_EXP_SLTSTA_PDC);
    /* QEMU's slots have a button, so guests listen only for that */
    pcie_cap_slot_push_attention_button(port);
}

static bool get_seated(Object *obj, Error **errp)
{
    return !INFINIHOST(obj)->faults.unseated;
}

static void set_seated(Object *obj, bool seated, Error **errp)
{
    IHState *s = INFINIHOST(obj);
    PCIDevice *port = hotplug_port(s);

    if (seated != s->faults.unseated) {
        return;
    }
    if (!port) {
        error_setg(errp, "seated needs a running card in a hot-plug slot");
        return;
    }
    /* QEMU deletes a device that is present when its slot is switched off */
    if (seated && (pci_get_word(port_register(port, PCI_EXP_SLTCTL)) &
                   SLOT_OFF) != SLOT_OFF) {
        error_setg(errp, "not seated: the guest has yet to turn the slot off");
        return;
    }
    s->faults.unseated = !seated;
    ih_set_on_bus(s, seated);
    report_presence(port, seated);
}

void ih_removal_init(IHState *s)
{
    object_property_add_bool(OBJECT(s), "pci-link-up", get_link, set_link);
    object_property_add_bool(OBJECT(s), "seated", get_seated, set_seated);
}
