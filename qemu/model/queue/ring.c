/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the rings of completion and event queues
 */

#include "qemu/osdep.h"
#include "queue.h"

static bool access_entry(IHState *s, const IHRing *ring, uint8_t *entry,
                         bool write)
{
    IHAccess a = {
        .key = ring->key,
        .pd = ring->pd,
        .right = RIGHT_LOCAL_WRITE,
        .address = ring->start + ring->producer % ring->size * ENTRY_SIZE,
        .size = ENTRY_SIZE,
    };

    if (!ring->translate) {
        return ih_bus_access(s, a.address, entry, ENTRY_SIZE, write);
    }
    return write ? ih_memory_write(s, &a, entry) : ih_memory_read(s, &a, entry);
}

/* Under @rule, software must have given the slot back */
bool ih_ring_push(IHState *s, IHRing *ring, IHRule rule, const uint8_t *entry)
{
    uint8_t old[ENTRY_SIZE];

    if (ih_enforces(s, rule) && ih_ring_used(ring) < ring->size &&
        access_entry(s, ring, old, false) && !ih_get(old, ENTRY_DEVICE_OWNED)) {
        ih_violation(s, rule, "entry-owner",
                     "entry %u of the ring with key 0x%x is still software's",
                     ring->producer % ring->size, ring->key);
    }
    if (!access_entry(s, ring, (uint8_t *)entry, true)) {
        return false;
    }
    ring->producer++;
    return true;
}

/* @index need only be right modulo the size */
void ih_ring_set_consumer(IHRing *ring, uint32_t index)
{
    ring->consumer = ring->producer - (ring->producer - index) % ring->size;
}
