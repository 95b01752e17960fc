/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: multicast groups
 */

#include "qemu/osdep.h"
#include <zlib.h>
#include "command.h"
#include "transport.h"

static const IHTable *table(const IHState *s)
{
    return &s->open.tables[TABLE_MGM];
}

/* NULL for an entry that was never written, which reads as zeroes */
static const uint8_t *entry_at(IHState *s, uint32_t index)
{
    return g_hash_table_lookup(s->groups, GUINT_TO_POINTER(index));
}

/* Few bits by default, so that software's chains get some use */
static uint32_t hash(const IHState *s, const uint8_t *gid)
{
    return crc32(0, gid, GID_SIZE) % BIT(s->hash_bits) %
           ih_config(s, HCA_MGM_BUCKETS);
}

static const uint8_t *find_group(IHState *s, const uint8_t *gid)
{
    const uint8_t *entry = entry_at(s, hash(s, gid));

    for (uint32_t steps = 0; entry; steps++) {
        uint32_t next = ih_get(entry, MGM_NEXT);

        if (!memcmp(entry + ih_offset(MGM_GID), gid, GID_SIZE)) {
            return entry;
        }
        if (steps == table(s)->count) {
            ih_violation(s, RULE_ALWAYS, "multicast-chain",
                         "entry %u is part of a loop", next);
            break;
        }
        entry = next ? entry_at(s, next) : NULL;
    }
    return NULL;
}

void ih_multicast_receive(IHPort *port, const IHPacket *p)
{
    IHState *s = port->dev;
    const uint8_t *group = find_group(s, p->grh + ih_offset(GRH_DGID));

    for (size_t at = MGM_MEMBERS;
         group && at < table(s)->entry_size && ih_get(group + at, MEMBER_VALID);
         at += MEMBER_SIZE) {
        IHQP *qp = ih_qp_find(s, ih_get(group + at, MEMBER_QPN));

        if (qp) {
            ih_datagram_receive(qp, port, p);
        }
    }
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
    const uint8_t *entry = entry_at(s, cmd->in_modifier);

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
    if (next && (next < ih_config(s, HCA_MGM_BUCKETS) || !entry_at(s, next))) {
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
    cmd->result = deposit64(cmd->result, 0, 16, hash(s, cmd->in));
    return STATUS_OK;
}
