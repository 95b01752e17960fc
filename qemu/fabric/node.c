/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: the state in which a node starts
 */

#include "qemu/osdep.h"
#include "fabric.h"

#define VLS 8
/* Traps, SL mapping, LED and system image GUID */
#define SWITCH_CAPABILITIES 0x00000a48

/* @best and all that are less */
static uint8_t up_to(uint8_t best)
{
    return 2 * best - 1;
}

/* A cable's rate is kept by having its ports support no more */
static void init_port(Port *port)
{
    const Node *node = port->node;
    bool faces_guest = port->peer && port->peer->guest;
    uint8_t speed = faces_guest ? SPEED_DDR : SPEED_SDR;

    ih_sma_init(&port->agent, &(IHIdentity) {
        .description = node->description,
        .system_guid = node->system_guid,
        .node_guid = node->guid,
        .port_guid = port->guid,
        .vendor = node->vendor,
        .device_id = node->device_id,
        .type = node->type,
        .ports = node->last_port,
        .port = port->number,
        .vls = VLS,
        .widths = up_to(port->width ?: WIDTH_4X),
        .speeds = up_to(port->speed ?: speed),
    });
    ih_set(port->agent.port_info, PORT_LID, port->lid);
    ih_set(port->agent.port_info, PORT_PHYSICAL, PHYSICAL_POLLING);
    if (node->sw) {
        ih_set(port->agent.port_info, PORT_CAPABILITIES,
               port->number ? 0 : SWITCH_CAPABILITIES);
    }
}

void node_power_on(Node *node)
{
    if (node->type == NODE_TYPE_SWITCH) {
        switch_init(node);
    }
    for (unsigned i = 0; i <= node->last_port; i++) {
        init_port(&node->ports[i]);
    }
    if (node->sw) {
        /* A base port 0 has no link, and is always active */
        ih_set(node->ports[0].agent.port_info, PORT_STATE, PORT_ACTIVE);
        ih_set(node->ports[0].agent.port_info, PORT_PHYSICAL, PHYSICAL_LINK_UP);
    }
}
