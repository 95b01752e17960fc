/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: partitions, and addressing on RC and UC connections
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
