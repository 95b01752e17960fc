/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: what the handlers of all commands share
 */

#include "qemu/osdep.h"
#include "command.h"

static const char *violation_name(IHStatus status)
{
    switch (status) {
    case STATUS_BAD_OP:
        return "unknown-command";
    case STATUS_BAD_SYS_STATE:
        return "command-order";
    case STATUS_BAD_RESOURCE:
    case STATUS_BAD_RES_STATE:
    case STATUS_BAD_INDEX:
        return "bad-object";
    case STATUS_RESOURCE_BUSY:
        return "in-use";
    default:
        return "bad-parameter";
    }
}

/* For failures that correct software never causes */
IHStatus ih_refuse(IHCommand *cmd, IHStatus status, const char *format, ...)
{
    g_autofree char *detail = NULL;
    va_list args;

    va_start(args, format);
    detail = g_strdup_vprintf(format, args);
    va_end(args);
    ih_violation(cmd->dev, RULE_ALWAYS, violation_name(status), "%s: %s",
                 cmd->name, detail);
    return status;
}

IHStatus ih_command_absent(IHCommand *cmd)
{
    return ih_refuse(cmd, STATUS_BAD_RES_STATE,
                     "the device does not own 0x%x", cmd->in_modifier);
}

/* Whether software may hand object @number of @table to the device */
IHStatus ih_command_claim(IHCommand *cmd, int table, GHashTable *objects,
                          uint32_t number)
{
    gpointer slot = ih_slot(cmd->dev, table, number);

    if (number >= BIT(IH_LOG_OBJECTS) ||
        GPOINTER_TO_UINT(slot) < cmd->dev->open.tables[table].reserved) {
        return ih_refuse(cmd, STATUS_BAD_RESOURCE, "0x%x is reserved", number);
    }
    if (g_hash_table_contains(objects, slot)) {
        return ih_refuse(cmd, STATUS_BAD_RES_STATE,
                         "the entry of 0x%x is taken", number);
    }
    return STATUS_OK;
}

bool ih_uar_exists(const IHState *s, uint32_t uar)
{
    unsigned shift = IH_PAGE_SHIFT + ih_config(s, HCA_LOG_UAR_PAGES);

    return uar >= ih_limit(s, LIM_RESERVED_UARS) &&
           uar < MiB << ih_limit(s, LIM_LOG_UAR_MIB) >> shift;
}

bool ih_command_read(IHCommand *cmd, size_t size)
{
    assert(size <= sizeof(cmd->in));
    return ih_bus_access(cmd->dev, cmd->in_param, cmd->in, size, false);
}

void ih_command_check(IHCommand *cmd, size_t size, const IHField *fields)
{
    ih_check_reserved(cmd->dev, RULE_COMMANDS, cmd->name, cmd->in, size,
                      fields);
}
