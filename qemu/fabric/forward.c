/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: a packet's way over cables and through switches
 */

#include "qemu/osdep.h"
#include "fabric.h"

/*
 * A packet goes its whole way in one call, so nothing waits in a switch.  One
 * that has passed more switches than a directed route could is in a loop.
 */
#define MAX_HOPS (SMP_MAX_HOPS + 1)

/* Numbers the packets from guests, and names the present one's sender */
static uint64_t serial;
static Guest *sender;

static void arrive(Port *port, Packet *packet);

static bool is_smp(const Packet *packet)
{
    return packet->ib.vl == VL_MANAGEMENT;
}

/* A limited member may not send as a full one, nor hear another limited one */
static bool partition_admits(const Port *port, const Packet *packet,
                             IHField direction)
{
    uint16_t pkey = packet->ib.pkey, partition = pkey & ~PKEY_FULL_MEMBER;
    bool limited_will_do = !!(pkey & PKEY_FULL_MEMBER) ==
                           (direction == PORT_ENFORCE_OUTBOUND);

    if (is_smp(packet) || !port_get(port, direction)) {
        return true;
    }
    for (unsigned i = 0; partition && i < IH_PKEYS; i++) {
        uint16_t entry = lduw_be_p(port->agent.pkeys + i * sizeof(entry));

        if (entry == (partition | PKEY_FULL_MEMBER) ||
            (entry == partition && limited_will_do)) {
            return true;
        }
    }
    return false;
}

static bool give_to_guest(Guest *guest, const Packet *packet)
{
    uint8_t built[IH_MAX_PACKET], frame[IH_MAX_FRAME];
    size_t size;

    if (sender && sender != guest && !ih_lid_is_multicast(packet->ib.dlid)) {
        probe_note_traffic(sender, guest);
    }
    if (packet->frame) {
        return flow_send(is_smp(packet) ? NULL : sender, guest, packet->frame,
                         packet->size + VCRC_SIZE);
    }
    size = ih_frame_seal(frame, built, ih_packet_build(&packet->ib, built));
    capture_add(guest->port, frame, size);
    return flow_send(NULL, guest, frame, size);
}

static void discard(Port *port, const Packet *packet, IHCounter counter,
                    IHCounter detail, const char *cause)
{
    port->counters.of[counter]++;
    port->counters.of[detail]++;
    explain_drop(port, &packet->ib, "%s", cause);
}

static void keep_out(Port *port, const Packet *packet, IHCounter counter)
{
    port->counters.of[counter]++;
    explain_drop(port, &packet->ib, "the port's partitions do not admit the "
                 "P_Key 0x%04x", packet->ib.pkey);
}

/* NULL if the port can send it */
static const char *obstacle(const Port *port, const Packet *packet)
{
    if (port_get(port, PORT_STATE) >=
        (is_smp(packet) ? PORT_INIT : PORT_ACTIVE) && port->peer) {
        return NULL;
    }
    return !port->peer ? "the port has no cable" :
           port->unplugged ? "the port's cable is pulled" :
           link_is_up(port) ? "the port is not active" : "the link is down";
}

/* Send through one of a node's ports to whatever the cable leads to */
void forward_out(Port *port, Packet *packet)
{
    const char *cause = obstacle(port, packet);

    if (!partition_admits(port, packet, PORT_ENFORCE_OUTBOUND)) {
        keep_out(port, packet, COUNTER_TRANSMIT_CONSTRAINTS);
        return;
    }
    if (cause ||
        (port->peer->guest && !give_to_guest(port->peer->guest, packet))) {
        discard(port, packet, COUNTER_TRANSMIT_DISCARDS,
                cause ? COUNTER_INACTIVE : COUNTER_HEAD_OF_QUEUE,
                cause ?: "the guest takes nothing");
        return;
    }
    count_packet(port, packet, true);
    if (!port->peer->guest) {
        arrive(port->peer, packet);
    }
}

/* Tables that form a loop would otherwise copy a packet without end */
static void replicate(Port *arrival, const Packet *packet)
{
    Node *node = arrival->node;

    if (node->sw->last_multicast == serial) {
        return;
    }
    node->sw->last_multicast = serial;
    for (unsigned i = 1; i <= node->last_port; i++) {
        if (i != arrival->number &&
            switch_replicates(node, packet->ib.dlid, i)) {
            Packet copy = *packet;

            forward_out(&node->ports[i], &copy);
        }
    }
}

static void relay(Port *arrival, Packet *packet)
{
    Port *exit = switch_route(arrival->node, packet->ib.dlid);

    if (packet->hops++ == MAX_HOPS) {
        discard(arrival, packet, COUNTER_RELAY_ERRORS, COUNTER_LOOPING,
                "its route is a loop");
    } else if (ih_lid_is_multicast(packet->ib.dlid) && !is_smp(packet)) {
        replicate(arrival, packet);
    } else if (!exit || exit == arrival) {
        discard(arrival, packet, COUNTER_RELAY_ERRORS,
                exit ? COUNTER_LOOPING : COUNTER_DLID_MAPPING,
                exit ? "its route leads back" : "no route leads to that LID");
    } else if (exit->number) {
        forward_out(exit, packet);
    } else {
        mad_receive(arrival, &packet->ib);
    }
}

static bool owns_lid(const Port *port, uint16_t lid)
{
    unsigned lmc = port_get(port, PORT_LMC);

    return lid && lid >> lmc == port_get(port, PORT_LID) >> lmc;
}

static void arrive(Port *port, Packet *packet)
{
    const char *fate = fault_strikes(port);
    uint16_t dlid = packet->ib.dlid;

    if (fate) {
        explain_drop(port, &packet->ib, "%s", fate);
        return;
    }
    if (port_get(port, PORT_STATE) <
        (is_smp(packet) ? PORT_INIT : PORT_ARMED)) {
        explain_drop(port, &packet->ib, "the port is not active");
        return;
    }
    count_packet(port, packet, false);
    if (!partition_admits(port, packet, PORT_ENFORCE_INBOUND)) {
        keep_out(port, packet, COUNTER_RECEIVE_CONSTRAINTS);
    } else if (is_smp(packet) && dlid == LID_PERMISSIVE) {
        mad_receive(port, &packet->ib);
    } else if (port->node->sw) {
        relay(port, packet);
    } else if (owns_lid(port, dlid)) {
        mad_receive(port, &packet->ib);
    } else {
        explain_drop(port, &packet->ib, "that is not the port's LID");
    }
}

void forward_from_guest(Guest *guest, Packet *packet)
{
    Port *peer = guest->port->peer;

    serial++;
    sender = guest;
    if (peer->guest) {
        give_to_guest(peer->guest, packet);
    } else {
        arrive(peer, packet);
    }
    sender = NULL;
}

/* Send by its DLID what the agents behind @port have made */
void forward_from_node(Port *port, Packet *packet)
{
    if (port->node->sw) {
        relay(end_port(port), packet);
    } else {
        forward_out(port, packet);
    }
}
