/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: telling a guest that its silent peers have had their chance
 */

#include "qemu/osdep.h"
#include "fabric.h"

/*
 * A card counts an RC timeout only once a probe has been echoed.  The probe
 * names no destination, so it is passed to every guest that the card has
 * exchanged packets with since its last one, and echoed when they all have.
 * However long that takes, only a guest whose link goes down is excused.
 */

static Guest *guests[MAX_GUEST_PORTS];

void probe_note_traffic(Guest *from, Guest *to)
{
    from->talked_to |= BIT(to->index);
    to->talked_to |= BIT(from->index);
}

static void ask_peers(Guest *guest)
{
    guest->served_probe = guest->newest_probe;
    for (uint32_t left = guest->talked_to; left; left &= left - 1) {
        Guest *peer = guests[ctz32(left)];

        if (link_is_up(peer->port)) {
            guest->awaited |= BIT(peer->index);
            guest->awaited_echo[peer->index] = ++peer->probes;
            flow_signal(peer, SIGNAL_PROBE, peer->probes);
        }
    }
    guest->talked_to = 0;
    if (!guest->awaited) {
        flow_signal(guest, SIGNAL_ECHO, guest->served_probe);
    }
}

static void stop_awaiting(Guest *guest, const Guest *peer)
{
    guest->awaited &= ~BIT(peer->index);
    if (guest->awaited) {
        return;
    }
    flow_signal(guest, SIGNAL_ECHO, guest->served_probe);
    if (guest->newest_probe != guest->served_probe) {
        ask_peers(guest);
    }
}

void probe_take(Guest *guest, uint32_t number)
{
    guest->newest_probe = number;
    if (!guest->awaited) {
        ask_peers(guest);
    }
}

void probe_take_echo(Guest *peer, uint32_t number)
{
    for (unsigned i = 0; i < MAX_GUEST_PORTS; i++) {
        Guest *guest = guests[i];

        if (guest && guest->awaited & BIT(peer->index) &&
            ih_probe_covers(number, guest->awaited_echo[peer->index])) {
            stop_awaiting(guest, peer);
        }
    }
}

void probe_give_up(Guest *peer)
{
    probe_take_echo(peer, peer->probes);
}

void probe_watch(Guest *guest)
{
    guests[guest->index] = guest;
}
