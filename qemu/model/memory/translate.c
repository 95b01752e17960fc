/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: memory protection, translation and windows
 */

#include "qemu/osdep.h"
#include "memory.h"

#define REMOTE_RIGHTS (RIGHT_REMOTE_READ | RIGHT_REMOTE_WRITE | RIGHT_ATOMIC)

uint32_t ih_key_to_table(const IHState *s, uint32_t key)
{
    return ih_memfree(s) ? ror32(key, 8) : key;
}

/* The table itself is read, since software may rewrite entries in place */
bool ih_mpt_access(IHState *s, uint32_t index, uint8_t *mpt, bool write)
{
    if (write) {
        ih_cache_forget(s, index);
    }
    return ih_table_access(s, "MPT", ih_table_entry(s, TABLE_MPT, index), mpt,
                           MPT_SIZE, write);
}

static bool load_valid(IHState *s, uint32_t index, uint8_t *mpt)
{
    return g_hash_table_contains(s->regions, ih_slot(s, TABLE_MPT, index)) &&
           ih_mpt_access(s, index, mpt, false) &&
           ih_get(mpt, MPT_STATUS) != MPT_STATUS_SOFTWARE;
}

static bool load_by_key(IHState *s, uint32_t table_key, uint8_t *mpt)
{
    if (ih_cache_find_mpt(s, table_key, mpt)) {
        return true;
    }
    if (!load_valid(s, table_key, mpt) || ih_get(mpt, MPT_KEY) != table_key) {
        return false;
    }
    ih_cache_keep_mpt(s, mpt);
    return true;
}

/* For each right: what asks for it, and the flag by which verbs grant it */
static const struct {
    const char *user, *flag;
} right_names[] = {
    { "the buffer", "the right to be read" },
    { "the data to be received", "IBV_ACCESS_LOCAL_WRITE" },
    { "the read", "IBV_ACCESS_REMOTE_READ" },
    { "the write", "IBV_ACCESS_REMOTE_WRITE" },
    { "the atomic", "IBV_ACCESS_REMOTE_ATOMIC" },
    { "the window", "IBV_ACCESS_MW_BIND" },
};

static const char *user_of(const IHAccess *a)
{
    return right_names[31 - clz32(a->right)].user;
}

static bool admits(IHState *s, const uint8_t *mpt, const IHAccess *a)
{
    const char *kind = ih_get(mpt, MPT_IS_REGION) ? "region" : "window";
    unsigned lacking = a->right & ~ih_get(mpt, MPT_RIGHTS);
    uint64_t start = ih_get(mpt, MPT_START);
    uint64_t length = ih_get(mpt, MPT_LENGTH);

    if (ih_get(mpt, MPT_PD) != a->pd) {
        return ih_because(s, "%s names %s 0x%x, which is in another PD than "
                          "the QP", user_of(a), kind, a->key);
    }
    if (lacking) {
        return ih_because(s, "%s names %s 0x%x, which lacks %s", user_of(a),
                          kind, a->key, right_names[ctz32(lacking)].flag);
    }
    if (a->address < start) {
        return ih_because(s, "%s begins at 0x%" PRIx64 ", %" PRIu64 " bytes "
                          "before %s 0x%x", user_of(a), a->address,
                          start - a->address, kind, a->key);
    }
    if (a->size > length || a->address - start > length - a->size) {
        return ih_because(s, "%s ends %" PRIu64 " bytes past %s 0x%x",
                          user_of(a), a->address - start - length + a->size,
                          kind, a->key);
    }
    return true;
}

/* Check an access, and leave in @mpt the region that translates it */
static bool resolve(IHState *s, const IHAccess *a, uint8_t *mpt)
{
    if (!load_by_key(s, ih_key_to_table(s, a->key), mpt)) {
        return ih_because(s, "%s names the key 0x%x, which no region has now",
                          user_of(a), a->key);
    }
    if (!admits(s, mpt, a)) {
        return false;
    }
    return ih_get(mpt, MPT_IS_REGION) ||
           ((a->right & REMOTE_RIGHTS) &&
            load_by_key(s, ih_get(mpt, MPT_REGION_KEY), mpt)) ||
           ih_because(s, "%s names window 0x%x, which only a peer can use, "
                      "and only while it is bound", user_of(a), a->key);
}

bool ih_memory_permits(IHState *s, const IHAccess *access)
{
    uint8_t mpt[MPT_SIZE];

    return resolve(s, access, mpt);
}

static bool find_page(IHState *s, const uint8_t *mpt, uint64_t address,
                      uint64_t *page)
{
    uint64_t index = ih_lacks(s, ABILITY_LARGE_PAGE_INDEX) ?
                     (address >> IH_PAGE_SHIFT) -
                     (ih_get(mpt, MPT_START) >> IH_PAGE_SHIFT) :
                     ih_mtt_index(mpt, address);
    uint64_t at = ih_mtt_address(s, mpt, index);
    uint8_t bytes[MTT_SIZE];
    uint64_t entry;

    if (!ih_cache_read_mtt(s, mpt, index, at, bytes)) {
        return false;
    }
    entry = ldq_be_p(bytes);
    *page = entry & ~(BIT_ULL(ih_page_shift(mpt)) - 1);
    if (entry != (*page | MTT_PRESENT)) {
        ih_violation(s, RULE_ALWAYS, "bad-mtt", "the entry at 0x%" PRIx64
                     " is 0x%" PRIx64 ": absent, or not aligned to 2^%u",
                     at, entry, ih_page_shift(mpt));
        return false;
    }
    return true;
}

static bool out_of_reach(IHState *s, const IHAccess *a)
{
    return ih_because(s, "the card cannot reach the pages of region 0x%x",
                      a->key);
}

static bool transfer(IHState *s, const IHAccess *a, uint8_t *buf, bool write)
{
    uint8_t mpt[MPT_SIZE];

    if (!resolve(s, a, mpt)) {
        return false;
    }
    if (BIT_ULL(ih_page_shift(mpt)) > s->faults.page_limit ||
        ih_lacks(s, ABILITY_LARGE_PAGES)) {
        ih_set(mpt, MPT_LOG_PAGES, 0);
    }
    if (ih_get(mpt, MPT_PHYSICAL)) {
        return ih_bus_access(s, a->address, buf, a->size, write) ||
               out_of_reach(s, a);
    }
    for (uint64_t done = 0, part; done < a->size; done += part) {
        uint64_t page_size = BIT_ULL(ih_page_shift(mpt));
        uint64_t offset = (a->address + done) & (page_size - 1);
        uint64_t page;

        part = MIN(a->size - done, page_size - offset);
        if (!find_page(s, mpt, a->address + done, &page) ||
            !ih_bus_access(s, page + offset, buf + done, part, write)) {
            return out_of_reach(s, a);
        }
    }
    return true;
}

bool ih_memory_read(IHState *s, const IHAccess *access, void *buf)
{
    return transfer(s, access, buf, false);
}

bool ih_memory_write(IHState *s, const IHAccess *access, const void *buf)
{
    return transfer(s, access, (void *)buf, true);
}

/* No specification fixes the order in which a packet's bytes arrive */
bool ih_payload_write(IHState *s, const IHAccess *access, const uint8_t *buf)
{
    IHAccess rest = *access, last = *access;

    if (!ih_unkind(s, UNKIND_LAST_BYTE_FIRST) || access->size < 2) {
        return ih_memory_write(s, access, buf);
    }
    last.address += --rest.size;
    last.size = 1;
    return ih_memory_permits(s, access) &&
           ih_memory_write(s, &last, buf + rest.size) &&
           ih_memory_write(s, &rest, buf);
}

static void count_window(IHState *s, const uint8_t *window, int change)
{
    uint32_t key = ih_get(window, MPT_REGION_KEY);
    uint8_t region[MPT_SIZE];

    if (ih_get(window, MPT_LENGTH) && load_by_key(s, key, region)) {
        ih_set(region, MPT_WINDOWS, ih_get(region, MPT_WINDOWS) + change);
        ih_mpt_access(s, key, region, true);
    }
}

void ih_window_unbind(IHState *s, const uint8_t *window)
{
    count_window(s, window, -1);
}

static bool region_accepts_window(IHState *s, const IHAccess *span)
{
    IHAccess needed = *span;
    uint8_t region[MPT_SIZE];

    needed.right = RIGHT_BIND;
    if (span->right & (RIGHT_REMOTE_WRITE | RIGHT_ATOMIC)) {
        needed.right |= RIGHT_LOCAL_WRITE;
    }
    return resolve(s, &needed, region);
}

/* Point the window that @new_key indexes at @span; size 0 unbinds it */
bool ih_window_bind(IHState *s, const IHAccess *span, uint32_t new_key)
{
    uint32_t table_key = ih_key_to_table(s, new_key);
    uint8_t window[MPT_SIZE];

    if (!load_valid(s, table_key, window) || ih_get(window, MPT_IS_REGION) ||
        ih_get(window, MPT_PD) != span->pd) {
        return ih_because(s, "the key 0x%x is not that of a window in the "
                          "QP's PD", new_key);
    }
    if (span->size && !region_accepts_window(s, span)) {
        return false;
    }
    ih_window_unbind(s, window);
    ih_set(window, MPT_KEY, table_key);
    ih_set(window, MPT_RIGHTS, span->right);
    ih_set(window, MPT_START, span->address);
    ih_set(window, MPT_LENGTH, span->size);
    ih_set(window, MPT_REGION_KEY, ih_key_to_table(s, span->key));
    count_window(s, window, 1);
    return ih_mpt_access(s, table_key, window, true);
}
