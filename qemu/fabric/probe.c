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

void probe_note_traffic(Guest *from, Guest *to)
{
    g_hash_table_add(from->talked_to, to);
    g_hash_table_add(to->talked_to, from);
}

static gboolean ask(gpointer key, gpointer value, gpointer asker)
{
    Guest *peer = key, *guest = asker;

    if (link_is_up(peer->port)) {
        guest->awaited++;
        g_queue_push_tail(&peer->askers, guest);
        flow_signal(peer, SIGNAL_PROBE, ++peer->probes);
    }
    return true;
}

static void ask_peers(Guest *guest)
{
    guest->served_probe = guest->newest_probe;
    g_hash_table_foreach_remove(guest->talked_to, ask, guest);
    if (!guest->awaited) {
        flow_signal(guest, SIGNAL_ECHO, guest->served_probe);
    }
}

static void stop_awaiting(Guest *guest)
{
    if (!guest || --guest->awaited) {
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
    while (peer->askers.length &&
           ih_probe_covers(number, peer->probes - peer->askers.length + 1)) {
        stop_awaiting(g_queue_pop_head(&peer->askers));
    }
}

void probe_give_up(Guest *peer)
{
    probe_take_echo(peer, peer->probes);
}

/* @guest has gone. Its place stays, as that numbers the probes behind it */
void probe_forget(Guest *guest, Guest *peer)
{
    GList *place = g_queue_find(&peer->askers, guest);

    if (place) {
        place->data = NULL;
        guest->awaited--;
    }
}
