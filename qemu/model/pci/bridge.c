/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the PCI-X bridge inside an MT23108
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_bridge.h"
#include "hw/qdev-properties.h"
#include "pci.h"

#define BRIDGE_DEVICE_ID 0x5a46
#define BRIDGE_REVISION 0xa1
#define PCIX_BRIDGE_SIZE 16

OBJECT_DECLARE_SIMPLE_TYPE(IHBridge, INFINIHOST_BRIDGE)

struct IHBridge {
    PCIBridge parent_obj;

    uint16_t vendor_id;
};

static void realize(PCIDevice *pci, Error **errp)
{
    pci_bridge_initfn(pci, TYPE_PCI_BUS);
    pci_config_set_vendor_id(pci->config, INFINIHOST_BRIDGE(pci)->vendor_id);
    ih_add_pcix_capability(pci, PCIX_BRIDGE_SIZE);
}

static const Property properties[] = {
    DEFINE_PROP_UINT16("vendor-id", IHBridge, vendor_id, IH_VENDOR_MELLANOX),
};

static void class_init(ObjectClass *klass, void *data)
{
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(klass);
    DeviceClass *dc = DEVICE_CLASS(klass);

    pc->realize = realize;
    pc->exit = pci_bridge_exitfn;
    pc->config_write = ih_told_bridge_config;
    pc->vendor_id = IH_VENDOR_MELLANOX;
    pc->device_id = BRIDGE_DEVICE_ID;
    pc->revision = BRIDGE_REVISION;
    dc->desc = "MT23108 PCI-X bridge";
    device_class_set_legacy_reset(dc, pci_bridge_reset);
    device_class_set_props(dc, properties);
    set_bit(DEVICE_CATEGORY_BRIDGE, dc->categories);
}

static const TypeInfo types[] = {
    {
        .name = TYPE_INFINIHOST_BRIDGE,
        .parent = TYPE_PCI_BRIDGE,
        .instance_size = sizeof(IHBridge),
        .class_init = class_init,
        .interfaces = (InterfaceInfo[]) {
            { INTERFACE_CONVENTIONAL_PCI_DEVICE },
            { }
        },
    },
};

DEFINE_TYPES(types)
