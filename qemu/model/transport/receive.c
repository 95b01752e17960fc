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
            return ih_because(qp->dev, "it asks to migrate, but did not come "
                              "by the QP's alternate path");
        }
        ih_qp_migrate(qp);
    }
    return true;
}

/* Section 9.6.1.5 of the specification.  RoCE has no LIDs. */
static bool is_from_peer(const IHQP *qp, const IHPort *port, const IHPacket *p)
{
    const uint8_t *path = qp->context + QPC_PRIMARY;

    if (!ih_link_is_roce(port) && p->slid != ih_get(path, PATH_DLID)) {
        return ih_because(qp->dev, "the QP is connected to LID %" PRIu64,
                          ih_get(path, PATH_DLID));
    }
    return !p->global || !ih_get(path, PATH_GLOBAL) ||
           !memcmp(p->grh + ih_offset(GRH_SGID), path + ih_offset(PATH_DGID),
                   GID_SIZE) ||
           ih_because(qp->dev, "the QP is connected to another GID");
}

static void receive_connected(IHQP *qp, IHPort *port, const IHPacket *p)
{
    if (!ih_qp_listens(qp, p) || !follow_migration(qp, port, p) ||
        !ih_qp_is_on(qp, port) ||
        !ih_partition_admits(port, p, ih_qp_get(qp, QPC_PKEY_INDEX)) ||
        !is_from_peer(qp, port, p)) {
        ih_explain_drop(qp->dev, IH_CAUSE, p, "%s", qp->dev->cause);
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
        ih_explain_drop(port->dev, IH_CAUSE, p, "its GID is not port %u's",
                        port->number);
    } else if (p->transport == IB_UD && p->dest_qpn == 1) {
        ih_special_receive(port, p);
    } else if (!qp) {
        ih_explain_drop(port->dev, IH_CAUSE, p,
                        "there is no such QP, or it is in RESET");
    } else if (p->transport == IB_UD) {
        ih_datagram_receive(qp, port, p);
    } else {
        receive_connected(qp, port, p);
    }
}

static void drop_stray(IHPort *port, const IHPacket *p)
{
    ih_explain_drop(port->dev, IH_CAUSE, p, "it is for LID %u, and port %u has "
                    "LID %" PRIu64, p->dlid, port->number,
                    ih_port_get(port, PORT_LID));
}

static void receive_data(IHPort *port, const IHPacket *p)
{
    if (ih_port_get(port, PORT_STATE) < PORT_ARMED) {
        ih_explain_drop(port->dev, IH_CAUSE, p, "no subnet manager has armed "
                        "port %u", port->number);
    } else if (ih_port_owns_lid(port, p->dlid)) {
        receive_unicast(port, p);
    } else if (!ih_lid_is_multicast(p->dlid)) {
        drop_stray(port, p);
    } else if (p->transport == IB_UD && p->global &&
               p->dest_qpn == QPN_MULTICAST) {
        ih_multicast_receive(port, p);
    } else {
        ih_explain_drop(port->dev, IH_CAUSE, p, "a multicast must be UD, with "
                        "a GRH and the QP number 0xffffff");
    }
}

void ih_port_receive(IHPort *port, const uint8_t *packet, size_t size)
{
    IHPacket p;

    if (!ih_packet_parse(&p, packet, size)) {
        port->counters.of[COUNTER_RECEIVE_ERRORS]++;
        ih_explain_port(port, IH_CAUSE, "drops a malformed packet");
        return;
    }
    trace_infinihost_packet(port->number, p.slid, p.dest_qpn, p.operation,
                            p.psn, p.length);
    if (p.vl != VL_MANAGEMENT) {
        receive_data(port, &p);
    } else if (p.transport != IB_UD || p.dest_qpn) {
        ih_explain_drop(port->dev, IH_CAUSE, &p, "VL15 is only for QP0");
    } else if (p.dlid == LID_PERMISSIVE || ih_port_owns_lid(port, p.dlid)) {
        ih_special_receive(port, &p);
    } else {
        drop_stray(port, &p);
    }
}
