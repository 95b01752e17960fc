/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: the state in which a node starts
 */

#include "qemu/osdep.h"
#include "fabric.h"

#define VLS 8
/* Traps, SL mapping, LED and system image GUID */
#define SWITCH_CAPABILITIES 0x00000a48
#define HAS_EXTENDED_SPEEDS 0x4000
#define HAS_CAPABILITIES_2 0x8000

/* The bits of the second capability mask that come with a speed */
static const uint16_t comes_with[SPEED_COUNT] = {
    [SPEED_HDR] = 0x0030,       /* and 2x */
    [SPEED_NDR] = 0x0400,
    [SPEED_XDR] = 0x1800,
};

/* The topology shows no more of a node than its cables do */
static IHSpeed best_speed(const Node *node)
{
    IHSpeed best = SPEED_SDR;

    for (unsigned i = 1; i <= node->last_port; i++) {
        best = MAX(best, node->ports[i].speed);
    }
    return best;
}

static void declare_speeds(uint8_t *info, IHSpeed best)
{
    uint16_t second = 0;

    for (IHSpeed speed = SPEED_SDR; speed <= best; speed++) {
        second |= comes_with[speed];
    }
    ih_set(info, PORT_CAPABILITIES_2, second);
    ih_set(info, PORT_CAPABILITIES,
           ih_get(info, PORT_CAPABILITIES) | (second ? HAS_CAPABILITIES_2 : 0) |
           (best >= SPEED_FDR ? HAS_EXTENDED_SPEEDS : 0));
}

/* A cable's rate is kept by having its ports support no more */
static void init_port(Port *port, IHSpeed best)
{
    const Node *node = port->node;
    IHSpeed open = !port->peer ? best :
                   port->peer->guest ? SPEED_DDR : SPEED_SDR;
    bool has_2x = best >= SPEED_HDR || port->width == WIDTH_2X;
    /* A guest's card has no 2x, and would fall back to 1x */
    bool widen = port->width == WIDTH_2X && port->peer && port->peer->guest;
    uint8_t *info = port->agent.port_info;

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
        .widths = ih_widths_up_to(widen ? WIDTH_4X : port->width ?: WIDTH_4X) &
                  ~(has_2x ? 0 : WIDTH_2X),
        .speed = port->speed ?: open,
        .has_vendor_info = true,
        .fault = &port->fault,
    });
    ih_set(info, PORT_LID, port->lid);
    ih_set(info, PORT_PHYSICAL, PHYSICAL_POLLING);
    if (node->sw) {
        ih_set(info, PORT_CAPABILITIES, port->number ? 0 : SWITCH_CAPABILITIES);
    }
    if (port == end_port(port)) {
        declare_speeds(info, best);
    }
}

/* It has no link. A base one is always active, and an enhanced one is not. */
static void start_port_0(Node *node)
{
    IHAgent *agent = &node->ports[0].agent;

    ih_set(node->sw->info, SWITCH_ENHANCED_PORT_0, node->enhanced_port_0);
    ih_set(agent->port_info, PORT_STATE,
           node->enhanced_port_0 ? PORT_INIT : PORT_ACTIVE);
    ih_set(agent->port_info, PORT_PHYSICAL, PHYSICAL_LINK_UP);
    ih_training_settle(agent, ih_training_offer(agent));
}

void node_power_on(Node *node)
{
    IHSpeed best = best_speed(node);

    if (node->type == NODE_TYPE_SWITCH) {
        switch_init(node);
    }
    for (unsigned i = 0; i <= node->last_port; i++) {
        init_port(&node->ports[i], best);
    }
    if (node->sw) {
        start_port_0(node);
    }
}
