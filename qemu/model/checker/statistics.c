/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: figures that QMP can read
 */

#include "qemu/osdep.h"
#include "qapi/visitor.h"
#include "checker.h"

static void get_size(Object *obj, Visitor *v, const char *name, void *table,
                     Error **errp)
{
    uint64_t size = g_hash_table_size(table);

    visit_type_uint64(v, name, &size, errp);
}

static void add_size(IHState *s, const char *name, GHashTable *table)
{
    object_property_add(OBJECT(s), name, "uint64", get_size, NULL, NULL, table);
}

static void add_count(IHState *s, const char *name, const uint64_t *count)
{
    object_property_add_uint64_ptr(OBJECT(s), name, count, OBJ_PROP_FLAG_READ);
}

void ih_statistics_init(IHState *s)
{
    const IHStatistics *stats = &s->stats;

    add_count(s, "commands", &stats->commands);
    add_count(s, "doorbell-commands", &stats->doorbell_commands);
    add_count(s, "failed-opcode", &stats->failed_opcode);
    add_count(s, "mmio-reads", &stats->mmio_reads);
    add_count(s, "mmio-writes", &stats->mmio_writes);
    add_count(s, "bad-doorbells", &stats->bad_doorbells);
    add_count(s, "dropped-doorbells", &stats->dropped_doorbells);
    add_count(s, "interrupts", &stats->interrupts);
    add_count(s, "resets", &stats->resets);
    add_count(s, "violations", &stats->violations);
    add_count(s, "dropped-packets", &stats->dropped_packets);
    add_count(s, "retries", &stats->retries);
    add_count(s, "migrations", &stats->migrations);
    add_count(s, "checksums", &stats->checksums);
    add_count(s, "mtt-entries", &stats->mtt_entries);
    object_property_add_uint32_ptr(OBJECT(s), "held-commands",
                                   &s->held_commands.length,
                                   OBJ_PROP_FLAG_READ);
    add_size(s, "icm-pages", s->icm);
    add_size(s, "regions", s->regions);
    add_size(s, "cqs", s->cqs);
    add_size(s, "srqs", s->srqs);
    add_size(s, "qps", s->qps);
}
