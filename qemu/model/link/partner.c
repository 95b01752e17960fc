/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: a passive end node for a port with no InfiniBand cable
 */

#include "qemu/osdep.h"
#include "link.h"

/*
 * A subnet manager activates a port only when it has found the other end of
 * the link.  This end answers SMPs and drops all else.
 */
#define PARTNER_GUID_BIT BIT_ULL(31)

bool ih_partner_present(const IHPort *port)
{
    return port->number == port->dev->partner_port &&
           (port->dev->roce ||
            (port->dev->partner && !port->link.conf.peers.ncs[0]));
}

void ih_partner_init(IHPort *port)
{
    uint64_t guid = port->dev->guid ^ PARTNER_GUID_BIT;

    ih_sma_init(&port->partner, &(IHIdentity) {
        .description = "QEMU InfiniHost link partner",
        .system_guid = guid + 3,
        .node_guid = guid,
        .port_guid = guid + 1,
        .vendor = IH_MELLANOX_OUI,
        .type = NODE_TYPE_CA,
        .ports = 1,
        .port = 1,
        .vls = 8,
        .widths = IH_WIDTH_1X_4X,
        .speed = port->dev->best_speed,
    });
    ih_set(port->partner.port_info, PORT_CAPABILITIES, 0);
    ih_set(port->partner.port_info, PORT_PHYSICAL, PHYSICAL_LINK_UP);
}

static bool is_request_for(const IHAgent *partner, const IHPacket *p)
{
    const uint8_t *smp = p->payload;

    if (p->length != MAD_SIZE ||
        (ih_get(smp, MAD_METHOD) != METHOD_GET &&
         ih_get(smp, MAD_METHOD) != METHOD_SET)) {
        return false;
    }
    if (ih_get(smp, MAD_CLASS) == CLASS_SM_DIRECTED) {
        return ih_get(smp, SMP_HOP_COUNT) == 1;
    }
    return p->dlid == ih_get(partner->port_info, PORT_LID);
}

/* Returns whether the packet has asked for the link to be trained again */
bool ih_partner_receive(IHPort *port, const uint8_t *packet, size_t size)
{
    uint8_t smp[MAD_SIZE], reply[IH_MAX_PACKET];
    IHAgent *partner = &port->partner;
    uint16_t source;
    bool retrain;
    IHPacket p;

    if (!ih_packet_parse(&p, packet, size) || p.vl != VL_MANAGEMENT) {
        return false;
    }
    if (!is_request_for(partner, &p)) {
        ih_explain_port(port, IH_CAUSE, "drops an SMP for LID %u, since it "
                        "has no cable, and that is no request for its partner",
                        p.dlid);
        return false;
    }
    memcpy(smp, p.payload, MAD_SIZE);
    ih_sma_answer(partner, smp, false);
    if (ih_get(smp, MAD_CLASS) == CLASS_SM_DIRECTED) {
        ih_set(smp, SMP_RETURNING, 1);
        ih_set(smp, SMP_FIRST_RETURN_HOP, 1);
    }
    retrain = partner->link_request;
    partner->link_request = 0;
    source = p.slid;
    p.slid = p.dlid;
    p.dlid = source;
    p.payload = smp;
    ih_loop_back(port, reply, ih_packet_build(&p, reply));
    return retrain;
}
