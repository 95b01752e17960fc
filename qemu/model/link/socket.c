/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: putting frames into a netdev's socket, and losing none
 *
 * A netdev drops what it has queued when the machine stops, as it does at a
 * breakpoint.  So frames wait here, and it is offered one at a time.
 */

#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "link.h"

/* A @size of 0 means that the netdev has dropped it */
static void offer_ended(NetClientState *nc, ssize_t size)
{
    IHLink *link = &((IHPort *)qemu_get_nic_opaque(nc))->link;

    link->on_offer = false;
    if (size) {
        g_bytes_unref(g_queue_pop_head(&link->unsent));
    }
    qemu_bh_schedule(link->resume);
}

/* Returns whether the socket has taken it at once */
static bool offer(IHLink *link, const uint8_t *frame, size_t size)
{
    link->on_offer = !qemu_send_packet_async(qemu_get_queue(link->nic), frame,
                                             size, offer_ended);
    return !link->on_offer;
}

void ih_socket_resume(void *opaque)
{
    IHPort *port = opaque;
    IHLink *link = &port->link;
    GBytes *frame;

    while ((frame = g_queue_peek_head(&link->unsent))) {
        if (link->on_offer || !offer(link, g_bytes_get_data(frame, NULL),
                                     g_bytes_get_size(frame))) {
            return;
        }
        g_bytes_unref(g_queue_pop_head(&link->unsent));
    }
    qemu_bh_schedule(port->dev->scheduler);
}

void ih_socket_send(IHLink *link, const uint8_t *frame, size_t size)
{
    if (link->unsent.length || !offer(link, frame, size)) {
        g_queue_push_tail(&link->unsent, g_bytes_new(frame, size));
    }
}

/* What was meant for one peer must not reach the next */
void ih_socket_discard(IHLink *link)
{
    NetClientState *nc = qemu_get_queue(link->nic);

    link->bundle.size = 0;
    qemu_purge_queued_packets(nc);
    g_queue_clear_full(&link->unsent, (GDestroyNotify)g_bytes_unref);
    if (nc->peer) {
        /* Or it would wait for room in a socket that it no longer has */
        qemu_flush_queued_packets(nc->peer);
    }
}

/*
 * GLib takes a watch out of the main loop while it runs, and puts it back, at a
 * cost of four system calls for each read.  It spares one that may recurse,
 * which this one never does.  The netdev makes a new one after each pause.
 */
void ih_socket_keep_watched(IHLink *link)
{
    if (link->reader && !g_source_is_destroyed(link->reader)) {
        return;
    }
    g_clear_pointer(&link->reader, g_source_unref);
    link->reader = g_main_context_find_source_by_user_data(
        NULL, qemu_get_queue(link->nic)->peer);
    if (link->reader) {
        g_source_set_can_recurse(g_source_ref(link->reader), true);
    }
}
