/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: admitting a packet, and finding its QP
 */

#include "qemu/osdep.h"
#include "transport.h"
#include "../trace.h"

static bool came_by(const uint8_t *path, const IHPort *port, const IHPacket *p)
{
    return ih_get(path, PATH_PORT) == port->number &&
           ih_get(path, PATH_DLID) == p->slid &&
           ih_port_slid(port, ih_get(path, PATH_SOURCE_BITS)) == p->dlid;
}

/* Follow the peer's MigReq bit; false if it asks for a path we do not have */
static bool follow_migration(IHQP *qp, const IHPort *port, const IHPacket *p)
{
    unsigned state = ih_qp_get(qp, QPC_MIGRATION);

    if (state == MIGRATION_REARM && !p->migrated) {
        ih_set(qp->context, QPC_MIGRATION, MIGRATION_ARMED);
    } else if (state == MIGRATION_ARMED && p->migrated) {
        if (!came_by(qp->context + QPC_ALTERNATE, port, p)) {
            ih_event(qp->dev, EVENT_MIGRATION_FAILED, qp->number);
            return false;
        }
        ih_qp_migrate(qp);
    }
    return true;
}

/* Section 9.6.1.5 of the specification.  RoCE has no LIDs. */
static bool is_from_peer(const IHQP *qp, const IHPort *port, const IHPacket *p)
{
    const uint8_t *path = qp->context + QPC_PRIMARY;

    if (p->global && ih_get(path, PATH_GLOBAL) &&
        memcmp(p->grh + ih_offset(GRH_SGID), path + ih_offset(PATH_DGID),
               GID_SIZE)) {
        return false;
    }
    return port == ih_qp_port(qp) &&
           (ih_link_is_roce(port) || p->slid == ih_get(path, PATH_DLID));
}

static void receive_connected(IHQP *qp, IHPort *port, const IHPacket *p)
{
    if (p->transport != qp->transport || !ih_qp_receives(qp) ||
        !follow_migration(qp, port, p) || !is_from_peer(qp, port, p)) {
        return;
    }
    if (!ih_pkeys_match(p->pkey,
                        ih_port_pkey(port, ih_qp_get(qp, QPC_PKEY_INDEX)))) {
        ih_count(port->agent.port_info, PORT_PKEY_VIOLATIONS, 1);
        return;
    }
    if (qp->state == QP_RTR && !qp->responder.established) {
        qp->responder.established = true;
        ih_event(qp->dev, EVENT_ESTABLISHED, qp->number);
    }
    if (qp->transport == TRANSPORT_UC) {
        ih_uc_request(qp, p);
    } else if (p->operation >= IB_READ_RESPONSE) {
        ih_rc_response(qp, p);
    } else {
        ih_rc_request(qp, p);
    }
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

static void receive_unicast(IHPort *port, const IHPacket *p)
{
    IHQP *qp = ih_unkind(port->dev, UNKIND_PACKET_INDEX) ?
               ih_qp_at_index(port->dev, p->dest_qpn) :
               ih_qp_find(port->dev, p->dest_qpn);

    if (p->global && !owns_gid(port, p->grh + ih_offset(GRH_DGID))) {
        return;
    }
    if (p->transport != IB_UD) {
        if (qp) {
            receive_connected(qp, port, p);
        }
    } else if (p->dest_qpn == 1) {
        ih_special_receive(port, p);
    } else if (qp) {
        ih_datagram_receive(qp, port, p);
    }
}

static void receive_data(IHPort *port, const IHPacket *p)
{
    if (ih_port_owns_lid(port, p->dlid)) {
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
               (p.dlid == LID_PERMISSIVE || ih_port_owns_lid(port, p.dlid))) {
        ih_special_receive(port, &p);
    }
}
