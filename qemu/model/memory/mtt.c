/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: finding a region's entries in the MTT
 */

#include "qemu/osdep.h"
#include "memory.h"

/* The largest table that stock makes by default */
#define SMALL_MTT (64 * MiB)

uint64_t ih_mtt_entries(const uint8_t *mpt)
{
    uint64_t length = ih_get(mpt, MPT_LENGTH);

    if (!length || ih_get(mpt, MPT_PHYSICAL) || !ih_get(mpt, MPT_IS_REGION)) {
        return 0;
    }
    return ih_mtt_index(mpt, ih_get(mpt, MPT_START) + length - 1) + 1;
}

uint64_t ih_mtt_address(IHState *s, const uint8_t *mpt, uint64_t index)
{
    uint64_t address = ih_get(mpt, MPT_MTT) + index * MTT_SIZE;

    return ih_unkind_memfree(s, UNKIND_MTT_BASE) ?
           address | s->open.tables[TABLE_MTT].base : address;
}

bool ih_mtt_access(IHState *s, uint64_t address, uint8_t *entries, size_t size,
                   bool write)
{
    uint64_t base = s->open.tables[TABLE_MTT].base;

    if (!ih_lacks(s, ABILITY_LARGE_MTT)) {
        return ih_table_access(s, "MTT", address, entries, size, write);
    }
    for (size_t at = 0; at < size; at += MTT_SIZE) {
        if (!ih_table_access(s, "MTT", base + (address + at - base) % SMALL_MTT,
                             entries + at, MTT_SIZE, write)) {
            return false;
        }
    }
    return true;
}
