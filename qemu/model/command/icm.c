/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the host memory that a mem-free card is lent
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "command.h"

/* The largest block: 1 GiB */
#define MAX_LOG_PAGES 18
/* Of each block of the firmware's areas */
#define SCRIBBLED_PAGES 64

typedef struct Block {
    uint64_t address, bus_address, pages;
} Block;

static uint64_t icm_end(const IHState *s)
{
    return MIN(ih_limit(s, LIM_ICM_SIZE), IH_MAX_ICM);
}

static Block block_at(const IHCommand *cmd, unsigned index)
{
    const uint8_t *entry = cmd->in + index * MAP_ENTRY_SIZE;

    return (Block) {
        .address = ih_get(entry, MAP_VIRTUAL),
        .bus_address = QEMU_ALIGN_DOWN(ih_get(entry, MAP_PHYSICAL),
                                       IH_PAGE_SIZE),
        .pages = BIT_ULL(ih_get(entry, MAP_LOG_PAGES)),
    };
}

/* Fetch and check the mailbox of a MAP command, and add up its pages */
static IHStatus read_blocks(IHCommand *cmd, uint64_t *total)
{
    uint64_t pages = 0;

    if (!cmd->in_modifier || cmd->in_modifier > MAP_MAX_ENTRIES) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "%u entries", cmd->in_modifier);
    }
    if (!ih_command_read(cmd, cmd->in_modifier * MAP_ENTRY_SIZE)) {
        return STATUS_INTERNAL_ERR;
    }
    for (unsigned i = 0; i < cmd->in_modifier; i++) {
        Block b = block_at(cmd, i);

        if (b.pages > BIT(MAX_LOG_PAGES) ||
            !QEMU_IS_ALIGNED(b.bus_address, b.pages * IH_PAGE_SIZE)) {
            return ih_refuse(cmd, STATUS_BAD_PARAM, "a block of %" PRIu64
                             " pages cannot be at 0x%" PRIx64,
                             b.pages, b.bus_address);
        }
        if (ih_get(cmd->in + i * MAP_ENTRY_SIZE, MAP_RESERVED)) {
            ih_violation(cmd->dev, RULE_COMMANDS, "reserved-bits",
                         "%s entry %u", cmd->name, i);
        }
        pages += b.pages;
    }
    *total += pages;
    return STATUS_OK;
}

static IHStatus map_area(IHCommand *cmd, IHArea *area)
{
    IHStatus status = read_blocks(cmd, &area->pages);

    for (unsigned i = 0; !status && i < cmd->in_modifier &&
         area->count < ARRAY_SIZE(area->blocks); i++) {
        Block b = block_at(cmd, i);

        area->blocks[area->count].bus_address = b.bus_address;
        area->blocks[area->count++].pages = b.pages;
    }
    return status;
}

/* The memory is the card's until the command completes */
static void unmap_area(IHState *s, IHArea *area)
{
    for (unsigned i = 0; i < area->count; i++) {
        ih_scribble_bus(s, area->blocks[i].bus_address, IH_PAGE_SIZE *
                        MIN(area->blocks[i].pages, SCRIBBLED_PAGES));
    }
    memset(area, 0, sizeof(*area));
}

IHStatus ih_map_fa(IHState *s, IHCommand *cmd)
{
    return map_area(cmd, &s->chip.firmware_area);
}

IHStatus ih_unmap_fa(IHState *s, IHCommand *cmd)
{
    if (s->chip.stage == STAGE_OPEN || s->chip.aux_area.pages) {
        ih_violation(s, RULE_COMMANDS, "command-order",
                     "UNMAP_FA before CLOSE_HCA and UNMAP_ICM_AUX");
    }
    ih_hca_discard(s);
    g_hash_table_remove_all(s->icm);
    unmap_area(s, &s->chip.aux_area);
    unmap_area(s, &s->chip.firmware_area);
    s->chip.icm_size = 0;
    s->chip.stage = STAGE_BOOT;
    return STATUS_OK;
}

static uint64_t aux_pages_needed(const IHState *s)
{
    uint64_t pages = DIV_ROUND_UP(s->chip.icm_size, IH_PAGE_SIZE);

    return DIV_ROUND_UP(pages * sizeof(uint64_t), IH_PAGE_SIZE) + 2;
}

IHStatus ih_set_icm_size(IHState *s, IHCommand *cmd)
{
    if (cmd->in_param > icm_end(s)) {
        return ih_refuse(cmd, STATUS_EXCEED_LIM, "0x%" PRIx64 " bytes",
                         cmd->in_param);
    }
    /* Software cannot know of this limit, so it is no violation */
    if (cmd->in_param > s->faults.icm_limit) {
        return STATUS_EXCEED_LIM;
    }
    s->chip.icm_size = cmd->in_param;
    cmd->result = aux_pages_needed(s);
    return STATUS_OK;
}

IHStatus ih_map_icm_aux(IHState *s, IHCommand *cmd)
{
    return map_area(cmd, &s->chip.aux_area);
}

IHStatus ih_unmap_icm_aux(IHState *s, IHCommand *cmd)
{
    if (s->chip.stage == STAGE_OPEN) {
        return ih_refuse(cmd, STATUS_BAD_SYS_STATE, "the HCA is open");
    }
    if (g_hash_table_size(s->icm)) {
        ih_violation(s, RULE_COMMANDS, "command-order",
                     "UNMAP_ICM_AUX with %u ICM pages mapped",
                     g_hash_table_size(s->icm));
    }
    g_hash_table_remove_all(s->icm);
    unmap_area(s, &s->chip.aux_area);
    return STATUS_OK;
}

static bool in_uar_context(IHState *s, uint64_t address)
{
    const IHTable *uarc = &s->open.tables[TABLE_UARC];

    return address - uarc->base < uarc->count * uarc->entry_size;
}

/* UAR contexts are exempt: a user's pages are in use before they are mapped */
static void check_zeroed(IHState *s, uint64_t address, uint64_t bus_address)
{
    uint8_t bytes[IH_PAGE_SIZE];

    if (ih_enforces(s, RULE_COMMANDS) && !in_uar_context(s, address) &&
        ih_bus_access(s, bus_address, bytes, sizeof(bytes), false) &&
        !buffer_is_zero(bytes, sizeof(bytes))) {
        ih_violation(s, RULE_COMMANDS, "icm-not-zeroed", "page 0x%" PRIx64,
                     address);
    }
}

static void map_page(IHState *s, uint64_t address, uint64_t bus_address)
{
    IHIcmPage *page = ih_icm_page(s, address);

    if (page) {
        ih_violation(s, RULE_COMMANDS, "icm-mapping",
                     "page 0x%" PRIx64 " is mapped again", address);
    } else {
        page = g_new0(IHIcmPage, 1);
        g_hash_table_insert(s->icm, ih_icm_key(address), page);
    }
    if (address >= s->chip.icm_size) {
        ih_violation(s, RULE_COMMANDS, "icm-mapping",
                     "page 0x%" PRIx64 " is past the declared size", address);
    }
    check_zeroed(s, address, bus_address);
    page->bus_address = bus_address;
    page->read_only = in_uar_context(s, address);
}

static IHStatus check_range(IHCommand *cmd, uint64_t address, uint64_t pages)
{
    uint64_t end = icm_end(cmd->dev);

    if (address % IH_PAGE_SIZE || address > end ||
        pages * IH_PAGE_SIZE > end - address) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "ICM address 0x%" PRIx64,
                         address);
    }
    return STATUS_OK;
}

IHStatus ih_map_icm(IHState *s, IHCommand *cmd)
{
    uint64_t pages = g_hash_table_size(s->icm);
    IHStatus status;

    if (s->chip.aux_area.pages < aux_pages_needed(s)) {
        return ih_refuse(cmd, STATUS_BAD_SYS_STATE, "too few auxiliary pages");
    }
    status = read_blocks(cmd, &pages);
    if (pages > ih_memory_size(s) / IH_PAGE_SIZE) {
        return ih_refuse(cmd, STATUS_EXCEED_LIM, "%" PRIu64 " pages are more "
                         "than the machine has", pages);
    }
    for (unsigned i = 0; !status && i < cmd->in_modifier; i++) {
        Block b = block_at(cmd, i);

        status = check_range(cmd, b.address, b.pages);
    }
    for (unsigned i = 0; !status && i < cmd->in_modifier; i++) {
        Block b = block_at(cmd, i);

        for (uint64_t at = 0; at < b.pages * IH_PAGE_SIZE; at += IH_PAGE_SIZE) {
            map_page(s, b.address + at, b.bus_address + at);
        }
    }
    return status;
}

/* The addresses of the mapped pages in a range, which may be mostly holes */
static GArray *mapped_pages(IHState *s, uint64_t start, uint64_t pages)
{
    GArray *found = g_array_new(false, false, sizeof(uint64_t));
    GHashTableIter iter;
    gpointer key;

    if (pages <= g_hash_table_size(s->icm)) {
        for (uint64_t at = start; pages--; at += IH_PAGE_SIZE) {
            if (ih_icm_page(s, at)) {
                g_array_append_val(found, at);
            }
        }
        return found;
    }
    g_hash_table_iter_init(&iter, s->icm);
    while (g_hash_table_iter_next(&iter, &key, NULL)) {
        uint64_t at = (uint64_t)GPOINTER_TO_UINT(key) * IH_PAGE_SIZE;

        if (at - start < pages * IH_PAGE_SIZE) {
            g_array_append_val(found, at);
        }
    }
    return found;
}

IHStatus ih_unmap_icm(IHState *s, IHCommand *cmd)
{
    IHStatus status = check_range(cmd, cmd->in_param, cmd->in_modifier);
    g_autoptr(GArray) mapped = NULL;

    if (status) {
        return status;
    }
    mapped = mapped_pages(s, cmd->in_param, cmd->in_modifier);
    for (unsigned i = 0; i < mapped->len; i++) {
        uint64_t at = g_array_index(mapped, uint64_t, i);

        if (ih_icm_page(s, at)->users) {
            return ih_refuse(cmd, STATUS_RESOURCE_BUSY,
                             "page 0x%" PRIx64 " backs a live object", at);
        }
    }
    for (unsigned i = 0; i < mapped->len; i++) {
        uint64_t at = g_array_index(mapped, uint64_t, i);

        if (!ih_icm_page(s, at)->read_only) {
            ih_scribble_table(s, at, IH_PAGE_SIZE);
        }
        g_hash_table_remove(s->icm, ih_icm_key(at));
    }
    if (mapped->len < cmd->in_modifier) {
        ih_violation(s, RULE_COMMANDS, "icm-mapping", "UNMAP_ICM of %u pages "
                     "at 0x%" PRIx64 " covers a hole", cmd->in_modifier,
                     cmd->in_param);
    }
    return STATUS_OK;
}
