/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: finding a region's entries in the MTT
 */

#include "qemu/osdep.h"
#include "memory.h"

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
