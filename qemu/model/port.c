/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: port state, and the routing of packets to and from QPs
 */

#include "qemu/osdep.h"
#include "transport.h"
#include "trace.h"

void ih_port_reset(IHPort *port)
{
    IHState *s = port->dev;

    ih_link_disable(port);
    ih_sma_init(&port->agent, s->variant, s->guid, port->number);
    ih_set(port->agent.node_info, NODE_DEVICE, s->device_id);
    ih_partner_init(port);
    memset(port->counters, 0, sizeof(port->counters));
}

/* Only entering and leaving Active are events */
void ih_port_report_state(IHPort *port)
{
    bool active = ih_port_get(port, PORT_STATE) == PORT_ACTIVE;
    uint8_t eqe[ENTRY_SIZE] = { 0 };

    if (active != port->reported_active) {
        port->reported_active = active;
        ih_set(eqe, EQE_TYPE, EVENT_PORT_CHANGE);
        ih_set(eqe, EQE_SUBTYPE, active ? EQE_PORT_ACTIVE : EQE_PORT_DOWN);
        ih_set(eqe, EQE_PORT, port->number);
        ih_event_post(port->dev, eqe);
    }
}

void ih_port_set_physical(IHPort *port, IHPhysicalState physical)
{
    bool up = physical == PHYSICAL_LINK_UP;

    trace_infinihost_link(port->number, physical);
    if (!up && ih_port_get(port, PORT_PHYSICAL) == PHYSICAL_LINK_UP) {
        ih_count(port->counters, COUNTER_LINK_DOWNED, 1);
    }
    ih_set(port->agent.port_info, PORT_PHYSICAL, physical);
    ih_set(port->agent.port_info, PORT_STATE, up ? PORT_INIT : PORT_DOWN);
    ih_set(port->partner.port_info, PORT_STATE, PORT_INIT);
    ih_port_report_state(port);
}

uint16_t ih_port_path_bits(const IHPort *port, uint16_t lid)
{
    return lid % BIT(ih_port_get(port, PORT_LMC));
}

uint16_t ih_port_slid(const IHPort *port, uint16_t path_bits)
{
    return ih_port_get(port, PORT_LID) | ih_port_path_bits(port, path_bits);
}

static bool owns_lid(const IHPort *port, uint16_t lid)
{
    return lid && lid == ih_port_slid(port, lid);
}

static bool owns_gid(const IHPort *port, const uint8_t *gid)
{
    uint64_t guid = ldq_be_p(gid + sizeof(guid));

    for (unsigned i = 0; guid && i < IH_GIDS; i++) {
        if (ih_port_guid(port, i) == guid) {
            return true;
        }
    }
    return false;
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
    bool local = owns_lid(port, dlid);

    if (ih_port_get(port, PORT_STATE) <
        (management ? PORT_INIT : PORT_ACTIVE)) {
        ih_count(port->counters, COUNTER_TRANSMIT_DISCARDS, 1);
        return;
    }
    if (local || ih_lid_is_multicast(dlid)) {
        ih_loop_back(port, packet, size);
    }
    if (!local) {
        ih_link_transmit(port, packet, size);
    }
}

void ih_port_send(IHPort *port, const IHPacket *p)
{
    uint8_t packet[IH_MAX_PACKET];

    ih_port_send_raw(port, packet, ih_packet_build(p, packet));
}

static void receive_unicast(IHPort *port, const IHPacket *p)
{
    IHQP *qp = ih_qp_find(port->dev, p->dest_qpn);

    if (p->global && !owns_gid(port, p->grh + ih_offset(GRH_DGID))) {
        return;
    }
    if (p->transport != IB_UD) {
        if (qp) {
            ih_connection_receive(qp, port, p);
        }
    } else if (p->dest_qpn == 1) {
        ih_special_receive(port, p);
    } else if (qp) {
        ih_datagram_receive(qp, port, p);
    }
}

static void receive_data(IHPort *port, const IHPacket *p)
{
    if (owns_lid(port, p->dlid)) {
        receive_unicast(port, p);
    } else if (ih_lid_is_multicast(p->dlid) && p->transport == IB_UD &&
               p->global && p->dest_qpn == QPN_MULTICAST) {
        ih_multicast_receive(port, p);
    }
}

void ih_port_receive(IHPort *port, const uint8_t *packet, size_t size)
{
    IHPacket p;

    if (!ih_packet_parse(&p, packet, size)) {
        ih_count(port->counters, COUNTER_RECEIVE_ERRORS, 1);
        return;
    }
    trace_infinihost_packet(port->number, p.slid, p.dest_qpn, p.operation,
                            p.psn, p.length);
    if (p.vl != VL_MANAGEMENT) {
        if (ih_port_get(port, PORT_STATE) >= PORT_ARMED) {
            receive_data(port, &p);
        }
    } else if (p.transport == IB_UD && !p.dest_qpn &&
               (p.dlid == LID_PERMISSIVE || owns_lid(port, p.dlid))) {
        ih_special_receive(port, &p);
    }
}
