/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: addressing and admission on RC and UC connections
 */

#include "qemu/osdep.h"
#include "transport.h"

bool ih_pkeys_match(uint16_t a, uint16_t b)
{
    return (a & ~PKEY_FULL_MEMBER) && !((a ^ b) & ~PKEY_FULL_MEMBER) &&
           ((a | b) & PKEY_FULL_MEMBER);
}

void ih_connection_send(IHQP *qp, IHPacket *p)
{
    IHPort *port = ih_qp_port(qp);

    ih_port_address(port, p, qp->context + QPC_PRIMARY);
    p->transport = qp->transport;
    p->pkey = ih_port_pkey(port, ih_qp_get(qp, QPC_PKEY_INDEX));
    p->dest_qpn = ih_qp_get(qp, QPC_REMOTE_QPN);
    p->migrated = ih_qp_get(qp, QPC_MIGRATION) == MIGRATION_MIGRATED;
    ih_port_send(port, p);
}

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

void ih_connection_receive(IHQP *qp, IHPort *port, const IHPacket *p)
{
    if (p->transport != qp->transport || !ih_qp_receives(qp) ||
        !follow_migration(qp, port, p) || port != ih_qp_port(qp)) {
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
