/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: commands on the protection and translation tables
 */

#include "qemu/osdep.h"
#include "command.h"

/* The table holds the entry itself; this is only what must be undone */
typedef struct Region {
    IHBacking backing;
    uint64_t mtt_entries;
} Region;

enum { KEY_OPTION_HIGH_BIT = 23, KEY_OPTION_LOW_BIT = 3 };

static IHStatus check_key(IHState *s, IHCommand *cmd)
{
    uint32_t key = ih_get(cmd->in, MPT_KEY);

    if (GPOINTER_TO_UINT(ih_slot(s, TABLE_MPT, key)) != cmd->in_modifier) {
        return ih_refuse(cmd, STATUS_BAD_INDEX, "key 0x%x is not for entry %u",
                         key, cmd->in_modifier);
    }
    if (ih_config(s, HCA_KEY_OPTION) &&
        extract32(key, KEY_OPTION_HIGH_BIT, 1) !=
        extract32(key, KEY_OPTION_LOW_BIT, 1)) {
        ih_violation(s, RULE_ALWAYS, "bad-key",
                     "bits 23 and 3 of 0x%x differ", key);
    }
    if (key == ih_key_to_table(s, KEY_TERMINATOR)) {
        ih_violation(s, RULE_COMMANDS, "bad-key",
                     "0x%x ends a scatter list", KEY_TERMINATOR);
    }
    return STATUS_OK;
}

/* The device is not told where the MTT ends, but knows where others begin */
static IHStatus check_mtt_run(IHState *s, IHCommand *cmd, uint64_t address,
                              uint64_t entries, uint64_t alignment)
{
    const IHTable *mtt = &s->open.tables[TABLE_MTT];
    uint64_t last = address - mtt->base + entries * MTT_SIZE - 1;

    if (address >= mtt->base && entries &&
        last / mtt->entry_size >> ih_limit(s, LIM_LOG_MTTS)) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "the MTT run at 0x%" PRIx64
                         " ends past log_max_mtts", address);
    }
    if (address < mtt->base || address % alignment ||
        (entries && ih_table_over(s, address, entries * MTT_SIZE))) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "the MTT run at 0x%" PRIx64
                         " is misaligned, reserved or in another table",
                         address);
    }
    return STATUS_OK;
}

static IHStatus check_entry(IHState *s, IHCommand *cmd)
{
    const uint8_t *mpt = cmd->in;
    uint64_t length = ih_get(mpt, MPT_LENGTH);

    ih_command_check(cmd, MPT_SIZE, IH_FIELDS(
        MPT_STATUS, MPT_MEMORY_CYCLES, MPT_RIGHTS, MPT_PHYSICAL, MPT_IS_REGION,
        MPT_LOG_PAGES, MPT_KEY, MPT_PD, MPT_START, MPT_LENGTH,
        MPT_WINDOW_LIMIT, MPT_MTT));
    if (!ih_memfree(s) && !ih_get(mpt, MPT_MEMORY_CYCLES)) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "m_io is clear");
    }
    if (!ih_get(mpt, MPT_IS_REGION) && length) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "a new window has a length");
    }
    if (ih_get(mpt, MPT_LOG_PAGES) > MPT_MAX_LOG_PAGES ||
        (length && length - 1 > UINT64_MAX - ih_get(mpt, MPT_START))) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "page size or length");
    }
    if (ih_mtt_entries(mpt)) {
        return check_mtt_run(s, cmd, ih_get(mpt, MPT_MTT), ih_mtt_entries(mpt),
                             s->open.tables[TABLE_MTT].entry_size);
    }
    return STATUS_OK;
}

IHStatus ih_sw2hw_mpt(IHState *s, IHCommand *cmd)
{
    uint32_t index = cmd->in_modifier;
    Region region = { .mtt_entries = ih_mtt_entries(cmd->in) };
    IHStatus status = check_key(s, cmd) ?: check_entry(s, cmd) ?:
                      ih_command_claim(cmd, TABLE_MPT, s->regions, index);

    if (status) {
        return status;
    }
    ih_set(cmd->in, MPT_STATUS, 0);
    ih_set(cmd->in, MPT_WINDOWS, 0);
    if (!ih_back_entry(s, &region.backing, TABLE_MPT, index) ||
        !ih_back(s, &region.backing, "MTT", ih_get(cmd->in, MPT_MTT),
                 region.mtt_entries * MTT_SIZE) ||
        !ih_mpt_access(s, index, cmd->in, true)) {
        ih_unback(s, &region.backing);
        return STATUS_BAD_RESOURCE;
    }
    s->stats.mtt_entries += region.mtt_entries;
    g_hash_table_insert(s->regions, GUINT_TO_POINTER(index),
                        g_memdup2(&region, sizeof(region)));
    ih_cache_keep_mpt(s, cmd->in);
    return STATUS_OK;
}

IHStatus ih_query_mpt(IHState *s, IHCommand *cmd)
{
    if (!g_hash_table_contains(s->regions,
                               GUINT_TO_POINTER(cmd->in_modifier))) {
        return ih_command_absent(cmd);
    }
    return ih_mpt_access(s, cmd->in_modifier, cmd->out, false) ?
           STATUS_OK : STATUS_INTERNAL_ERR;
}

IHStatus ih_hw2sw_mpt(IHState *s, IHCommand *cmd)
{
    gpointer slot = GUINT_TO_POINTER(cmd->in_modifier);
    Region *region = g_hash_table_lookup(s->regions, slot);
    IHStatus status = ih_query_mpt(s, cmd);
    uint8_t *mpt = cmd->out;

    if (status) {
        return status;
    }
    if (!ih_get(mpt, MPT_IS_REGION)) {
        ih_window_unbind(s, mpt);
    } else if (ih_get(mpt, MPT_WINDOWS)) {
        return STATUS_REG_BOUND;
    }
    ih_set(mpt, MPT_STATUS, MPT_STATUS_SOFTWARE);
    ih_mpt_access(s, cmd->in_modifier, mpt, true);
    ih_unback(s, &region->backing);
    s->stats.mtt_entries -= region->mtt_entries;
    g_hash_table_remove(s->regions, slot);
    cmd->out_size = cmd->op_modifier ? 0 : MPT_SIZE;
    return STATUS_OK;
}

IHStatus ih_sync_tpt(IHState *s, IHCommand *cmd)
{
    g_hash_table_remove_all(s->unkind.cache);
    return STATUS_OK;
}

static IHStatus check_mtt_count(IHCommand *cmd)
{
    if (cmd->in_modifier > WRITE_MTT_MAX_ENTRIES) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "%u entries", cmd->in_modifier);
    }
    return STATUS_OK;
}

static IHStatus move_mtts(IHState *s, IHCommand *cmd, uint64_t address,
                          uint8_t *entries, bool write)
{
    IHStatus status = check_mtt_run(s, cmd, address, cmd->in_modifier,
                                    MTT_SIZE);

    if (!status && !ih_mtt_access(s, address, entries,
                                  cmd->in_modifier * MTT_SIZE, write)) {
        return STATUS_BAD_RESOURCE;
    }
    return status;
}

IHStatus ih_read_mtt(IHState *s, IHCommand *cmd)
{
    cmd->out_size = cmd->in_modifier * MTT_SIZE;
    return check_mtt_count(cmd) ?:
           move_mtts(s, cmd, cmd->in_param, cmd->out, false);
}

IHStatus ih_write_mtt(IHState *s, IHCommand *cmd)
{
    IHStatus status = check_mtt_count(cmd);

    if (status) {
        return status;
    }
    if (!ih_command_read(cmd, WRITE_MTT_HEADER + cmd->in_modifier * MTT_SIZE)) {
        return STATUS_INTERNAL_ERR;
    }
    ih_command_check(cmd, WRITE_MTT_HEADER, IH_FIELDS(WRITE_MTT_ADDRESS));
    return move_mtts(s, cmd, ih_get(cmd->in, WRITE_MTT_ADDRESS),
                     cmd->in + WRITE_MTT_HEADER, true);
}
