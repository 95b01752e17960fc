/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the four cards
 */

#include "qemu/osdep.h"
#include "pci.h"

static const IHVariant variants[] = {
    {
        .type = "mt23108",
        .description = "MT23108 InfiniHost Mellanox Technologies",
        .board_id = "MT_0030000001",
        .device_id = 0x5a44,
        .revision = 0xa1,
        .ports = 2,
        .vls = 8,
        .eqpc_size = 32,
        .firmware = { 3, 5, 0 },
    }, {
        .type = "mt25208-compat",
        .description = "MT25208 InfiniHostEx Mellanox Technologies",
        .board_id = "MT_00B0010001",
        .device_id = 0x6278,
        .revision = 0xa0,
        .express = true,
        .ports = 2,
        .vls = 8,
        .eqpc_size = 32,
        .firmware = { 4, 8, 200 },
    }, {
        .type = "mt25208",
        .description = "MT25218 InfiniHostEx Mellanox Technologies",
        .board_id = "MT_0370130002",
        .device_id = 0x6282,
        .revision = 0xa0,
        .memfree = true,
        .express = true,
        .ports = 2,
        .vls = 8,
        .eqpc_size = 32,
        .firmware = { 5, 3, 0 },
    }, {
        .type = "mt25204",
        .description = "MT25204 InfiniHostLx Mellanox Technologies",
        .board_id = "MT_03B0120001",
        .device_id = 0x6274,
        .revision = 0xa0,
        .memfree = true,
        .express = true,
        .key_option = true,
        .ports = 1,
        .vls = 4,
        .eqpc_size = 64,
        .firmware = { 1, 2, 0 },
    },
};

static void class_init(ObjectClass *klass, void *data)
{
    const IHVariant *variant = data;

    INFINIHOST_CLASS(klass)->variant = variant;
    PCI_DEVICE_CLASS(klass)->device_id = variant->device_id;
    PCI_DEVICE_CLASS(klass)->revision = variant->revision;
    DEVICE_CLASS(klass)->desc = variant->description;
}

static void register_variants(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(variants); i++) {
        const TypeInfo info = {
            .name = variants[i].type,
            .parent = TYPE_INFINIHOST,
            .class_init = class_init,
            .class_data = (void *)&variants[i],
        };

        type_register_static(&info);
    }
}

type_init(register_variants)
