/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: table memory, which is DDR or ICM, and doorbell records
 */

#include "qemu/osdep.h"
#include "qemu/range.h"
#include "memory.h"

#define ICM_PIECE (256 * KiB)

IHIcmPage *ih_icm_page(IHState *s, uint64_t address)
{
    return address < IH_MAX_ICM ?
           g_hash_table_lookup(s->icm, ih_icm_key(address)) : NULL;
}

static void forget_users(gpointer key, gpointer page, gpointer unused)
{
    ((IHIcmPage *)page)->users = 0;
}

void ih_icm_forget_users(IHState *s)
{
    g_hash_table_foreach(s->icm, forget_users, NULL);
}

uint64_t ih_table_entry(const IHState *s, int table, uint32_t number)
{
    const IHTable *t = &s->open.tables[table];

    return t->base + (number & (t->count - 1)) * t->entry_size;
}

/* The first table that shares a byte with a span, or NULL */
const IHTable *ih_table_over(const IHState *s, uint64_t address, uint64_t size)
{
    for (int i = 0; i < TABLE_COUNT; i++) {
        const IHTable *t = &s->open.tables[i];

        if (t->entry_size && ranges_overlap(address, size, t->base,
                                            t->count * t->entry_size)) {
            return t;
        }
    }
    return NULL;
}

static bool check_ddr(IHState *s, const char *what, uint64_t address,
                      uint64_t size)
{
    uint64_t offset = address - s->chip.ddr_base;
    uint64_t usable = ih_firmware(s, FW_START) % s->ddr_size;

    if (offset > usable || size > usable - offset) {
        ih_violation(s, RULE_ALWAYS, "outside-ddr", "%s at 0x%" PRIx64
                     " is not in the DDR that software owns", what, address);
        return false;
    }
    return true;
}

static IHIcmPage *need_page(IHState *s, const char *what, uint64_t address)
{
    IHIcmPage *page = ih_icm_page(s, address);

    if (!page) {
        ih_violation(s, RULE_ALWAYS, "unbacked-icm", "%s at 0x%" PRIx64,
                     what, address);
    }
    return page;
}

bool ih_table_access(IHState *s, const char *what, uint64_t address, void *buf,
                     size_t size, bool write)
{
    if (!ih_memfree(s)) {
        return check_ddr(s, what, address, size) &&
               ih_bus_access(s, address, buf, size, write);
    }
    while (size) {
        IHIcmPage *page = need_page(s, what, address);
        size_t offset = address % IH_PAGE_SIZE;
        size_t part = MIN(size, IH_PAGE_SIZE - offset);

        if (!page ||
            !ih_bus_access(s, page->bus_address + offset, buf, part, write)) {
            return false;
        }
        address += part;
        buf += part;
        size -= part;
    }
    return true;
}

static void scribble(IHState *s, uint64_t address, uint64_t size, bool table)
{
    uint8_t junk[IH_PAGE_SIZE];

    if (!ih_unkind(s, UNKIND_SCRIBBLE)) {
        return;
    }
    ih_junk(s, junk, MIN(ROUND_UP(size, 4), sizeof(junk)));
    for (uint64_t done = 0; done < size; done += sizeof(junk)) {
        size_t part = MIN(size - done, sizeof(junk));

        if (table ?
            !ih_table_access(s, "context", address + done, junk, part, true) :
            !ih_bus_access(s, address + done, junk, part, true)) {
            return;
        }
    }
}

void ih_scribble_table(IHState *s, uint64_t address, uint64_t size)
{
    scribble(s, address, size, true);
}

void ih_scribble_bus(IHState *s, uint64_t address, uint64_t size)
{
    scribble(s, address, size, false);
}

static void add_users(IHState *s, uint64_t address, uint64_t size, int change)
{
    for (uint64_t at = QEMU_ALIGN_DOWN(address, IH_PAGE_SIZE);
         ih_memfree(s) && at < address + size; at += IH_PAGE_SIZE) {
        ih_icm_page(s, at)->users += change;
    }
}

/* Spans that overlap are equal */
static int compare_spans(const void *first, const void *second, void *unused)
{
    const IHSpan *a = first, *b = second;

    return (a->address >= b->address + b->size) -
           (b->address >= a->address + a->size);
}

static void hold_span(IHState *s, const char *what, const IHSpan *span)
{
    if (!s->open.held_spans) {
        s->open.held_spans = g_tree_new_full(compare_spans, NULL, g_free, NULL);
    }
    if (g_tree_lookup_extended(s->open.held_spans, span, NULL, NULL)) {
        ih_violation(s, RULE_COMMANDS, "shared-memory", "%s at 0x%" PRIx64
                     " is already in use", what, span->address);
    } else {
        g_tree_insert(s->open.held_spans, g_memdup2(span, sizeof(*span)), NULL);
    }
}

static bool has_memory(IHState *s, const char *what, uint64_t address,
                       uint64_t size)
{
    if (!ih_memfree(s)) {
        return check_ddr(s, what, address, size);
    }
    if (!need_page(s, what, address)) {
        return false;
    }
    for (uint64_t at = ROUND_UP(address, IH_PAGE_SIZE); at < address + size;
         at += IH_PAGE_SIZE) {
        if (!need_page(s, what, at)) {
            return false;
        }
    }
    return true;
}

/*
 * Check that a span has memory behind it, and keep UNMAP_ICM and other objects
 * off it until ih_unback().  If @backing is NULL, only UNMAP_ICM is kept off,
 * until CLOSE_HCA.
 */
bool ih_back(IHState *s, IHBacking *backing, const char *what,
             uint64_t address, uint64_t size)
{
    if (!size) {
        return true;
    }
    if (!has_memory(s, what, address, size)) {
        return false;
    }
    add_users(s, address, size, 1);
    if (backing) {
        assert(backing->count < ARRAY_SIZE(backing->spans));
        backing->spans[backing->count] = (IHSpan) { address, size };
        hold_span(s, what, &backing->spans[backing->count++]);
    }
    return true;
}

/* Stock software has always backed the whole piece around an entry */
static bool has_piece(IHState *s, const IHTable *t, uint64_t address)
{
    uint64_t start = QEMU_ALIGN_DOWN(address - t->base, ICM_PIECE);
    uint64_t end = MIN(start + ICM_PIECE, t->count * t->entry_size);

    for (uint64_t at = start; at < end; at += IH_PAGE_SIZE) {
        if (!need_page(s, t->name, t->base + at)) {
            return false;
        }
    }
    return true;
}

bool ih_back_entry(IHState *s, IHBacking *backing, int table, uint32_t number)
{
    const IHTable *t = &s->open.tables[table];
    uint64_t address = ih_table_entry(s, table, number);

    return (!ih_unkind_memfree(s, UNKIND_ICM_PIECES) ||
            has_piece(s, t, address)) &&
           ih_back(s, backing, t->name, address, t->entry_size);
}

void ih_unback(IHState *s, IHBacking *backing)
{
    for (unsigned i = 0; i < backing->count; i++) {
        add_users(s, backing->spans[i].address, backing->spans[i].size, -1);
        g_tree_remove(s->open.held_spans, &backing->spans[i]);
    }
    backing->count = 0;
}

bool ih_record_bind(IHState *s, IHBacking *backing, IHRecord *record,
                    uint32_t uar, uint32_t index)
{
    const IHTable *contexts = &s->open.tables[TABLE_UARC];

    if (uar >= contexts->count || index >= contexts->entry_size / RECORD_SIZE) {
        ih_violation(s, RULE_ALWAYS, "doorbell-record",
                     "UAR %u has no record %u", uar, index);
        return false;
    }
    record->address = ih_table_entry(s, TABLE_UARC, uar) +
                      (uint64_t)index * RECORD_SIZE;
    return ih_back(s, backing, "doorbell record", record->address, RECORD_SIZE);
}

bool ih_record_read(IHState *s, const IHRecord *record,
                    uint8_t bytes[RECORD_SIZE])
{
    if (!ih_table_access(s, "doorbell record", record->address, bytes,
                         RECORD_SIZE, false)) {
        return false;
    }
    /* The tag may come late, but not later than the record's first use */
    if (ih_get(bytes, RECORD_COUNTER) &&
        (ih_get(bytes, RECORD_TYPE) != record->type ||
         ih_get(bytes, RECORD_NUMBER) != record->number)) {
        ih_violation(s, RULE_QUEUES, "doorbell-record",
                     "the type %d record of queue 0x%x reads 0x%016" PRIx64,
                     record->type, record->number, ldq_be_p(bytes));
    }
    return true;
}
