/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: a port's addresses, and sending packets from it
 */

#include "qemu/osdep.h"
#include "link.h"

#define SYSTEM_GUID_OFFSET 3

void ih_port_reset(IHPort *port)
{
    IHState *s = port->dev;

    port->opened = false;
    ih_link_disable(port);
    ih_sma_init(&port->agent, &(IHIdentity) {
        .description = s->description ?: s->variant->description,
        .system_guid = s->system_guid ?: s->guid + SYSTEM_GUID_OFFSET,
        .node_guid = s->guid,
        .port_guid = port->guid ?: s->guid + port->number,
        .vendor = IH_MELLANOX_OUI,
        .device_id = s->device_id,
        .type = NODE_TYPE_CA,
        .revision = s->variant->revision,
        .ports = s->variant->ports,
        .port = port->number,
        .vls = s->variant->vls,
        .widths = IH_WIDTH_1X_4X,
        .speed = s->best_speed,
        .fault = &port->fault,
    });
    ih_partner_init(port);
    port->counters = (IHCounters) { };
}

uint16_t ih_port_path_bits(const IHPort *port, uint16_t lid)
{
    return lid % BIT(ih_port_get(port, PORT_LMC));
}

uint16_t ih_port_slid(const IHPort *port, uint16_t path_bits)
{
    return ih_port_get(port, PORT_LID) | ih_port_path_bits(port, path_bits);
}

bool ih_port_owns_lid(const IHPort *port, uint16_t lid)
{
    return lid && lid == ih_port_slid(port, lid);
}

/* Fill in the LRH and GRH from a QP's path or from an address vector */
void ih_port_address(const IHPort *port, IHPacket *p, const uint8_t *path)
{
    uint8_t *sgid = p->grh + ih_offset(GRH_SGID);

    p->sl = ih_get(path, PATH_SL);
    p->dlid = ih_get(path, PATH_DLID);
    p->slid = ih_port_slid(port, ih_get(path, PATH_SOURCE_BITS));
    p->global = ih_get(path, PATH_GLOBAL);
    if (p->global) {
        ih_set(p->grh, GRH_TCLASS, ih_get(path, PATH_TCLASS));
        ih_set(p->grh, GRH_FLOW_LABEL, ih_get(path, PATH_FLOW_LABEL));
        ih_set(p->grh, GRH_HOP_LIMIT, ih_get(path, PATH_HOP_LIMIT));
        stq_be_p(sgid, ih_port_get(port, PORT_GID_PREFIX));
        stq_be_p(sgid + sizeof(uint64_t),
                 ih_port_guid(port, ih_get(path, PATH_GID_INDEX)));
        memcpy(p->grh + ih_offset(GRH_DGID), path + ih_offset(PATH_DGID),
               GID_SIZE);
    }
}

void ih_port_send_raw(IHPort *port, const uint8_t *packet, size_t size)
{
    bool management = ih_get(packet, LRH_VL) == VL_MANAGEMENT;
    uint16_t dlid = ih_get(packet, LRH_DLID);
    bool local = ih_port_owns_lid(port, dlid);

    if (ih_port_get(port, PORT_STATE) <
        (management ? PORT_INIT : PORT_ACTIVE)) {
        port->counters.of[COUNTER_TRANSMIT_DISCARDS]++;
        ih_explain_port(port, IH_CAUSE, "drops a packet for LID %u, since the "
                        "port is %s", dlid,
                        ih_port_get(port, PORT_STATE) < PORT_INIT ? "down" :
                        "not active");
        return;
    }
    if (local || ih_lid_is_multicast(dlid)) {
        ih_loop_back(port, packet, size);
    }
    if (local) {
        ih_link_show_looped(port, packet, size);
    } else {
        ih_link_transmit(port, packet, size);
    }
}

void ih_port_send(IHPort *port, const IHPacket *p)
{
    uint8_t packet[IH_MAX_PACKET];

    ih_port_send_raw(port, packet, ih_packet_build(p, packet));
}
