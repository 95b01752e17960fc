/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: packets that a port sends to itself
 */

#include "qemu/osdep.h"
#include "link.h"

typedef struct Looped {
    IHPort *port;
    size_t size;
    uint8_t bytes[];
} Looped;

/* Delivery is put off, so that no QP is re-entered while it sends */
void ih_loop_back(IHPort *port, const uint8_t *packet, size_t size)
{
    Looped *looped = g_malloc(sizeof(*looped) + size);

    looped->port = port;
    looped->size = size;
    memcpy(looped->bytes, packet, size);
    g_queue_push_tail(&port->dev->loopback, looped);
}

void ih_deliver_looped(IHState *s)
{
    Looped *looped;

    while ((looped = g_queue_pop_head(&s->loopback))) {
        s->callbacks->receive(looped->port, looped->bytes, looped->size);
        g_free(looped);
    }
}
