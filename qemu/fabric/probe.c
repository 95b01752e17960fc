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
 */

#define PATIENCE (IH_PATIENCE_SECONDS * G_USEC_PER_SEC)
#define WATCH_INTERVAL_MS 500

static Guest *guests[MAX_GUEST_PORTS];

void probe_note_traffic(Guest *from, Guest *to)
{
    from->talked_to |= BIT(to->index);
    to->talked_to |= BIT(from->index);
}

static void ask_peers(Guest *guest)
{
    guest->served_probe = guest->newest_probe;
    guest->awaited = guest->talked_to;
    guest->talked_to = 0;
    for (uint32_t left = guest->awaited; left; left &= left - 1) {
        Guest *peer = guests[ctz32(left)];

        if (peer->echoes == peer->probes) {
            peer->silent_since = g_get_monotonic_time();
        }
        guest->awaited_echo[peer->index] = ++peer->probes;
        channel_signal(peer->channel, SIGNAL_PROBE, peer->probes);
    }
    if (!guest->awaited) {
        channel_signal(guest->channel, SIGNAL_ECHO, guest->served_probe);
    }
}

static bool has_had_its_chance(Guest *peer, uint32_t probe)
{
    if (!link_is_up(peer->port)) {
        peer->echoes = peer->probes;
    }
    return (int32_t)(peer->echoes - probe) >= 0 ||
           g_get_monotonic_time() - peer->silent_since > PATIENCE;
}

static gboolean review(gpointer opaque)
{
    Guest *guest = opaque;

    for (uint32_t left = guest->awaited; left; left &= left - 1) {
        unsigned index = ctz32(left);

        if (has_had_its_chance(guests[index], guest->awaited_echo[index])) {
            guest->awaited &= ~BIT(index);
        }
        if (!guest->awaited) {
            channel_signal(guest->channel, SIGNAL_ECHO, guest->served_probe);
        }
    }
    if (!guest->awaited && guest->newest_probe != guest->served_probe) {
        ask_peers(guest);
    }
    return G_SOURCE_CONTINUE;
}

void probe_take(Guest *guest, uint32_t number)
{
    guest->newest_probe = number;
    if (!guest->awaited) {
        ask_peers(guest);
    }
    review(guest);
}

void probe_take_echo(Guest *guest, uint32_t number)
{
    guest->echoes = number;
    for (unsigned i = 0; i < MAX_GUEST_PORTS; i++) {
        if (guests[i]) {
            review(guests[i]);
        }
    }
}

void probe_watch(Guest *guest)
{
    guests[guest->index] = guest;
    g_timeout_add(WATCH_INTERVAL_MS, review, guest);
}
