/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: commands for the multicast table
 */

#include "qemu/osdep.h"
#include "command.h"

static const IHTable *table(const IHState *s)
{
    return &s->open.tables[TABLE_MGM];
}

static IHStatus check_index(IHState *s, IHCommand *cmd)
{
    if (cmd->in_modifier >= table(s)->count) {
        return ih_refuse(cmd, STATUS_BAD_INDEX, "entry %u", cmd->in_modifier);
    }
    return STATUS_OK;
}

IHStatus ih_read_mgm(IHState *s, IHCommand *cmd)
{
    const uint8_t *entry = ih_group_at(s, cmd->in_modifier);

    cmd->out_size = table(s)->entry_size;
    if (entry) {
        memcpy(cmd->out, entry, cmd->out_size);
    }
    return check_index(s, cmd);
}

/* The device searches all the time, so every write must leave sound chains */
static void check_entry(IHState *s, IHCommand *cmd)
{
    uint32_t next = ih_get(cmd->in, MGM_NEXT);

    ih_command_check(cmd, MGM_MEMBERS, IH_FIELDS(MGM_NEXT, MGM_GID));
    if (next &&
        (next < ih_config(s, HCA_MGM_BUCKETS) || !ih_group_at(s, next))) {
        ih_violation(s, RULE_ALWAYS, "multicast-chain",
                     "entry %u leads to %u, which is no written overflow entry",
                     cmd->in_modifier, next);
    }
    for (size_t at = MGM_MEMBERS + MEMBER_SIZE; at < table(s)->entry_size;
         at += MEMBER_SIZE) {
        if (ih_get(cmd->in + at, MEMBER_VALID) &&
            !ih_get(cmd->in + at - MEMBER_SIZE, MEMBER_VALID)) {
            ih_violation(s, RULE_ALWAYS, "multicast-chain",
                         "the members of entry %u have a gap",
                         cmd->in_modifier);
        }
    }
}

IHStatus ih_write_mgm(IHState *s, IHCommand *cmd)
{
    IHStatus status = check_index(s, cmd);

    if (status) {
        return status;
    }
    if (!ih_command_read(cmd, table(s)->entry_size)) {
        return STATUS_INTERNAL_ERR;
    }
    check_entry(s, cmd);
    g_hash_table_insert(s->groups, GUINT_TO_POINTER(cmd->in_modifier),
                        g_memdup2(cmd->in, table(s)->entry_size));
    return STATUS_OK;
}

IHStatus ih_mgid_hash(IHState *s, IHCommand *cmd)
{
    cmd->result = deposit64(cmd->result, 0, 16, ih_group_hash(s, cmd->in));
    return STATUS_OK;
}
