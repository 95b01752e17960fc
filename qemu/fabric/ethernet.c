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
    uint64_t address;           /* from which it last sent */
} Station;

static Station *stations;
static unsigned count;
static GHashTable *by_address;

static uint64_t address_at(const uint8_t *bytes)
{
    return (uint64_t)lduw_be_p(bytes) << 32 | (uint32_t)ldl_be_p(bytes + 2);
}

static void learn(Station *station, uint64_t address)
{
    Station *owner = g_hash_table_lookup(by_address, &address);

    if (owner == station) {
        return;
    }
    if (g_hash_table_lookup(by_address, &station->address) == station) {
        g_hash_table_remove(by_address, &station->address);
    }
    station->address = address;
    g_hash_table_replace(by_address, &station->address, station);
}

static void receive(void *opaque, const uint8_t *frame, size_t size)
{
    Station *source = opaque, *target;
    uint64_t address;

    if (size < 2 * ADDRESS_SIZE) {
        return;
    }
    learn(source, address_at(frame + ADDRESS_SIZE));
    address = address_at(frame);
    target = g_hash_table_lookup(by_address, &address);
    if (target && !(frame[0] & GROUP_BIT)) {
        channel_send(target->channel, frame, size, MAX_BACKLOG);
        return;
    }
    for (unsigned i = 0; i < count; i++) {
        if (&stations[i] != source) {
            channel_send(stations[i].channel, frame, size, MAX_BACKLOG);
        }
    }
}

void ethernet_init(unsigned guests)
{
    by_address = g_hash_table_new(g_int64_hash, g_int64_equal);
    stations = g_new0(Station, guests);
    for (count = 0; count < guests; count++) {
        stations[count].channel = channel_new(receive, &stations[count]);
    }
}

void ethernet_connect(unsigned guest, int socket)
{
    channel_connect(stations[guest].channel, socket);
}
