/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: which packets a QP takes, and addressing those of a connection
 */

#include "qemu/osdep.h"
#include "transport.h"

/* What every QP asks of a packet first */
bool ih_qp_listens(IHQP *qp, const IHPacket *p)
{
    if (p->transport != qp->transport) {
        return ih_because(qp->dev, "it is %s, and the QP is %s",
                          ih_transport_name(p->transport),
                          ih_transport_name(qp->transport));
    }
    return ih_qp_receives(qp) ||
           ih_because(qp->dev, "the QP is in %s", ih_qp_state_name(qp));
}

bool ih_qp_is_on(IHQP *qp, const IHPort *port)
{
    return port == ih_qp_port(qp) ||
           ih_because(qp->dev, "it came to port %u, and the QP is on port %u",
                      port->number, ih_qp_port(qp)->number);
}

bool ih_partition_admits(IHPort *port, const IHPacket *p, unsigned pkey_index)
{
    uint16_t own = ih_port_pkey(port, pkey_index);

    if (ih_pkeys_match(p->pkey, own)) {
        return true;
    }
    ih_count(port->agent.port_info, PORT_PKEY_VIOLATIONS, 1);
    return ih_because(port->dev, "its P_Key 0x%04x does not match the QP's "
                      "0x%04x", p->pkey, own);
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
