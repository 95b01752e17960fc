/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: an unkind card's cache of MPT and MTT entries
 *
 * A region stays until the card itself rewrites its entry, another key of the
 * same index is used, or SYNC_TPT comes.
 */

#include "qemu/osdep.h"
#include "memory.h"

#define MTT_SLOTS 16

typedef struct Cached {
    uint8_t mpt[MPT_SIZE];
    struct {
        bool valid;
        uint64_t index;
        uint8_t entry[MTT_SIZE];
    } mtt[MTT_SLOTS];
} Cached;

static Cached *find(IHState *s, uint32_t table_key)
{
    Cached *c = g_hash_table_lookup(s->unkind.cache,
                                    ih_slot(s, TABLE_MPT, table_key));

    return c && ih_get(c->mpt, MPT_KEY) == table_key ? c : NULL;
}

bool ih_cache_find_mpt(IHState *s, uint32_t table_key, uint8_t *mpt)
{
    Cached *c = find(s, table_key);

    if (c) {
        memcpy(mpt, c->mpt, MPT_SIZE);
    }
    return c;
}

/* The region's first MTT entries are fetched with it */
void ih_cache_keep_mpt(IHState *s, const uint8_t *mpt)
{
    uint8_t entry[MTT_SIZE];
    Cached *c;

    if (!ih_unkind(s, UNKIND_CACHE)) {
        return;
    }
    c = g_new0(Cached, 1);
    memcpy(c->mpt, mpt, MPT_SIZE);
    g_hash_table_insert(s->unkind.cache,
                        ih_slot(s, TABLE_MPT, ih_get(mpt, MPT_KEY)), c);
    for (unsigned i = 0; i < MIN(ih_mtt_entries(mpt), MTT_SLOTS); i++) {
        ih_cache_read_mtt(s, mpt, i, ih_mtt_address(s, mpt, i), entry);
    }
}

/* Entry @index of a region's run, which is at @address */
bool ih_cache_read_mtt(IHState *s, const uint8_t *mpt, uint64_t index,
                       uint64_t address, uint8_t *entry)
{
    Cached *c = find(s, ih_get(mpt, MPT_KEY));
    unsigned slot = index % MTT_SLOTS;

    if (c && c->mtt[slot].valid && c->mtt[slot].index == index) {
        memcpy(entry, c->mtt[slot].entry, MTT_SIZE);
        return true;
    }
    if (!ih_mtt_access(s, address, entry, MTT_SIZE, false)) {
        return false;
    }
    if (c) {
        c->mtt[slot].valid = true;
        c->mtt[slot].index = index;
        memcpy(c->mtt[slot].entry, entry, MTT_SIZE);
    }
    return true;
}

void ih_cache_forget(IHState *s, uint32_t index)
{
    g_hash_table_remove(s->unkind.cache, ih_slot(s, TABLE_MPT, index));
}
