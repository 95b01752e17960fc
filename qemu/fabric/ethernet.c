/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: the Ethernet that joins the guests beside InfiniBand
 */

#include "qemu/osdep.h"
#include "fabric.h"

#define ADDRESS_SIZE 6
#define GROUP_BIT 0x01

/* Ethernet may lose frames, and a guest whose interface is down reads none */
#define MAX_BACKLOG (8 * MiB)

typedef struct Station {
    Channel *channel;
    uint8_t address[ADDRESS_SIZE];  /* from which it last sent */
} Station;

static Station stations[MAX_GUESTS];
static unsigned count;

static void receive(void *opaque, const uint8_t *frame, size_t size)
{
    Station *source = opaque;

    if (size < 2 * ADDRESS_SIZE) {
        return;
    }
    memcpy(source->address, frame + ADDRESS_SIZE, ADDRESS_SIZE);
    for (unsigned i = 0; i < count && !(frame[0] & GROUP_BIT); i++) {
        if (!memcmp(stations[i].address, frame, ADDRESS_SIZE)) {
            channel_send(stations[i].channel, frame, size, MAX_BACKLOG);
            return;
        }
    }
    for (unsigned i = 0; i < count; i++) {
        if (&stations[i] != source) {
            channel_send(stations[i].channel, frame, size, MAX_BACKLOG);
        }
    }
}

void ethernet_attach(int socket)
{
    Station *station = &stations[count++];

    station->channel = channel_new(socket, receive, station);
}
