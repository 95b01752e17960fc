/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: the counters of switches and passive adapters
 */

#include "qemu/osdep.h"
#include "fabric.h"

#define ALL_PORTS 0xff
#define HAS_ALL_PORTS 0x0100
#define HAS_64_BITS 0x0200
#define HAS_TRANSMIT_WAIT 0x1000

void count_packet(Port *port, const Packet *packet, bool sent)
{
    uint64_t *of = port->counters.of;

    of[sent ? COUNTER_TRANSMIT_PACKETS : COUNTER_RECEIVE_PACKETS]++;
    of[sent ? COUNTER_TRANSMIT_WORDS : COUNTER_RECEIVE_WORDS] +=
        packet->size / 4;
    if (ih_lid_is_multicast(packet->ib.dlid)) {
        of[sent ? COUNTER_TRANSMIT_MULTICASTS : COUNTER_RECEIVE_MULTICASTS]++;
    } else {
        of[sent ? COUNTER_TRANSMIT_UNICASTS : COUNTER_RECEIVE_UNICASTS]++;
    }
}

/* Turn a request that has come by @arrival into its response */
void performance_answer(Port *arrival, uint8_t *mad)
{
    unsigned select = ih_get(mad + MAD_DATA, COUNTERS_PORT);
    IHCounters *ports[ALL_PORTS + 1] = { };
    Node *node = arrival->node;

    if (select == ALL_PORTS) {
        for (unsigned i = 1; i <= node->last_port; i++) {
            ports[i - 1] = &node->ports[i].counters;
        }
    } else if (select <= node->last_port) {
        ports[0] = &(node_port(node, select) ?: arrival)->counters;
    }
    ih_pma_answer(mad, ports, HAS_64_BITS | HAS_TRANSMIT_WAIT |
                  (node->sw ? HAS_ALL_PORTS : 0));
}
