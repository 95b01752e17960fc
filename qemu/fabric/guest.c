/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: the adapters whose ports are in QEMU
 */

#include "qemu/osdep.h"
#include "fabric.h"

/* For each guest and each of its ports; one without a cable has no channel */
static Guest *guests;
static unsigned guest_ports;

static void take_signal(Guest *guest, IHSignal kind, uint32_t value)
{
    Port *peer = guest->port->peer;

    if (kind == SIGNAL_CREDIT) {
        return;
    }
    if (peer->guest) {
        flow_signal(peer->guest, kind, value);
    } else if (kind == SIGNAL_PROBE) {
        probe_take(guest, value);
    } else if (kind == SIGNAL_ECHO) {
        probe_take_echo(guest, value);
    } else {
        link_take_signal(peer, kind, value);
    }
}

static void take_packet(Guest *guest, const uint8_t *frame, size_t size)
{
    Packet packet = { .frame = frame, .size = ih_frame_check(frame, size) };

    if (!packet.size || !ih_packet_parse(&packet.ib, frame, packet.size)) {
        guest->port->peer->counters.of[COUNTER_RECEIVE_ERRORS]++;
        guest->port->peer->counters.of[packet.size ? COUNTER_MALFORMED :
                                       COUNTER_LOCAL_PHYSICAL]++;
        explain_drop(guest->port->peer, NULL, "it is damaged");
        return;
    }
    capture_add(guest->port, frame, packet.size + VCRC_SIZE);
    forward_from_guest(guest, &packet);
}

/* Its QEMU has ended, and the next one is to inherit nothing */
static void take_leave(Guest *guest)
{
    for (Guest *peer = guests; peer < guests + guest_ports; peer++) {
        if (peer->channel) {
            flow_forget(guest, peer);
            probe_forget(guest, peer);
        }
    }
    guest->next_is_looped = false;
    g_hash_table_remove_all(guest->talked_to);
    flow_release(guest);
    if (!guest->port->unplugged) {
        take_signal(guest, SIGNAL_DOWN, 0);
    }
}

static void take_frame(void *opaque, const uint8_t *frame, size_t size)
{
    Guest *guest = opaque;
    bool looped = guest->next_is_looped, signal = ih_is_signal(frame, size);
    unsigned kind = signal ? ih_get(frame, SIGNAL_KIND) : 0;

    flow_charge(guest, size);
    guest->next_is_looped = kind == SIGNAL_LOOPED;
    if (signal) {
        if (!guest->port->unplugged && kind != SIGNAL_LOOPED) {
            take_signal(guest, kind, ih_get(frame, SIGNAL_VALUE));
        }
    } else if (looped) {
        if (ih_frame_check(frame, size)) {
            capture_add(guest->port, frame, size);
        }
    } else if (guest->port->unplugged) {
        explain_drop(guest->port, NULL, "its cable is pulled");
    } else {
        take_packet(guest, frame, size);
    }
}

static void receive(void *guest, const uint8_t *frame, size_t size)
{
    if (frame) {
        ih_unbundle(frame, size, take_frame, guest);
    } else {
        take_leave(guest);
    }
}

static void attach(Node *node, unsigned number)
{
    bool cabled = false;

    for (unsigned i = node->last_port; i > 0; i--) {
        Port *port = &node->ports[i];
        Guest *guest;

        if (!port->peer) {
            continue;
        }
        if (i > GUEST_PORTS) {
            topology_refuse(port->place, "\"%s\" is to be a guest, whose card "
                            "has no port %u", node->id, i);
        }
        guest = port->guest = &guests[number * GUEST_PORTS + i - 1];
        guest->port = port;
        guest->channel = channel_new(receive, guest);
        guest->talked_to = g_hash_table_new(NULL, NULL);
        flow_add(guest);
        cabled = true;
    }
    if (!cabled) {
        topology_refuse(node->place, "\"%s\" is to be a guest, but has no "
                        "cable", node->id);
    }
}

void guests_attach(GPtrArray *chosen)
{
    guest_ports = chosen->len * GUEST_PORTS;
    guests = g_new0(Guest, guest_ports);
    for (unsigned i = 0; i < chosen->len; i++) {
        attach(chosen->pdata[i], i);
    }
}

void guest_connect(unsigned number, const int sockets[GUEST_PORTS])
{
    for (unsigned i = 0; i < GUEST_PORTS; i++) {
        Guest *guest = &guests[number * GUEST_PORTS + i];

        if (guest->channel) {
            channel_connect(guest->channel, sockets[i]);
            flow_start(guest);
        } else {
            close(sockets[i]);
        }
    }
}
