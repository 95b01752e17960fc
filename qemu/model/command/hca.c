/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: opening and closing the HCA
 */

#include "qemu/osdep.h"
#include "command.h"

enum {
    MIN_LOG_MGM_ENTRY = 6,
    MAX_LOG_UARC_PAGES = 20,
    MAX_LOG_MPTS_WITH_KEY_OPTION = 23,
};

static IHStatus check_sizes(IHState *s, IHCommand *cmd)
{
    bool key_option = ih_get(cmd->in, HCA_KEY_OPTION);
    uint32_t buckets = ih_get(cmd->in, HCA_MGM_BUCKETS);
    const struct {
        IHField field;
        unsigned min, max;
    } ranges[] = {
        { HCA_KEY_OPTION, 0, s->variant->key_option },
        { HCA_CHECKSUM, 0, ih_limit(s, LIM_FLAG_CHECKSUM) },
        { HCA_LOG_QPS, ih_limit(s, LIM_LOG_RESERVED_QPS),
          ih_limit(s, LIM_LOG_QPS) },
        { HCA_LOG_SRQS, 0, ih_limit(s, LIM_LOG_SRQS) },
        { HCA_LOG_CQS, ih_limit(s, LIM_LOG_RESERVED_CQS),
          ih_limit(s, LIM_LOG_CQS) },
        { HCA_LOG_EQS, 0, ih_limit(s, LIM_LOG_EQS) },
        { HCA_LOG_MGM_ENTRY, MIN_LOG_MGM_ENTRY, IH_PAGE_SHIFT },
        { HCA_LOG_MGMS, 0, ih_limit(s, LIM_LOG_GROUPS) },
        { HCA_LOG_MPTS, ih_limit(s, LIM_LOG_RESERVED_MPTS),
          MIN(ih_limit(s, LIM_LOG_MPTS),
              key_option ? MAX_LOG_MPTS_WITH_KEY_OPTION : IH_LOG_OBJECTS) },
        { HCA_LOG_UARC_PAGES, 0, MAX_LOG_UARC_PAGES },
        { HCA_LOG_UAR_PAGES, 0, ctz64(IH_UAR_SIZE / IH_PAGE_SIZE) },
    };

    for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
        unsigned value = ih_get(cmd->in, ranges[i].field);

        if (value < ranges[i].min || value > ranges[i].max) {
            return ih_refuse(cmd, STATUS_BAD_PARAM,
                             "the field in byte 0x%x is %u, not %u to %u",
                             ih_offset(ranges[i].field), value,
                             ranges[i].min, ranges[i].max);
        }
    }
    if (!is_power_of_2(buckets) ||
        buckets > BIT(ih_get(cmd->in, HCA_LOG_MGMS))) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "%u hash buckets", buckets);
    }
    return STATUS_OK;
}

/* The low bits of some bases hold the table's size */
static IHTable table(const uint8_t *in, const char *name, IHField base,
                     uint64_t entry_size, IHField log_count, uint32_t reserved)
{
    uint32_t count = BIT(ih_get(in, log_count));

    return (IHTable) {
        .name = name,
        .base = QEMU_ALIGN_DOWN(ih_get(in, base), 32),
        .entry_size = entry_size,
        .count = count,
        .reserved = MIN(reserved, count),
    };
}

static void read_tables(IHState *s, const uint8_t *in, IHTable *t)
{
    uint32_t qps = BIT(ih_limit(s, LIM_LOG_RESERVED_QPS));
    uint32_t mtts = BIT(ih_limit(s, LIM_LOG_RESERVED_MTTS));

    t[TABLE_QPC] = table(in, "QPC", HCA_QPC_BASE, ih_limit(s, LIM_QPC_ENTRY),
                         HCA_LOG_QPS, qps);
    t[TABLE_EQPC] = table(in, "EQPC", HCA_EQPC_BASE,
                          ih_limit(s, LIM_EQPC_ENTRY), HCA_LOG_QPS, qps);
    t[TABLE_SRQC] = table(in, "SRQC", HCA_SRQC_BASE,
                          ih_limit(s, LIM_SRQC_ENTRY), HCA_LOG_SRQS,
                          BIT(ih_limit(s, LIM_LOG_RESERVED_SRQS)));
    t[TABLE_CQC] = table(in, "CQC", HCA_CQC_BASE, ih_limit(s, LIM_CQC_ENTRY),
                         HCA_LOG_CQS, BIT(ih_limit(s, LIM_LOG_RESERVED_CQS)));
    t[TABLE_EQC] = table(in, "EQC", HCA_EQC_BASE, ih_limit(s, LIM_EQC_ENTRY),
                         HCA_LOG_EQS, UINT32_MAX);
    t[TABLE_MPT] = table(in, "MPT", HCA_MPT_BASE, MPT_SIZE, HCA_LOG_MPTS,
                         BIT(ih_limit(s, LIM_LOG_RESERVED_MPTS)));
    t[TABLE_MGM] = table(in, "MGM", HCA_MGM_BASE,
                         BIT(ih_get(in, HCA_LOG_MGM_ENTRY)), HCA_LOG_MGMS,
                         UINT32_MAX);
    t[TABLE_UARC] = table(in, "UAR context", HCA_UARC_BASE,
                          BIT_ULL(ih_get(in, HCA_LOG_UARC_PAGES)) *
                          IH_PAGE_SIZE, HCA_LOG_UARS, 0);
    t[TABLE_MTT] = (IHTable) {
        .name = "MTT",
        .base = ih_get(in, HCA_MTT_BASE),
        .entry_size = ih_memfree(s) ? MTT_SIZE :
                      MTT_MIN_SEGMENT << ih_get(in, HCA_MTT_SEGMENT),
        .count = mtts,
        .reserved = mtts,
    };

    /* A table that is not there takes no room */
    if (!ih_get(in, HCA_LOG_SRQS)) {
        t[TABLE_SRQC].entry_size = 0;
    }
    if (!ih_memfree(s)) {
        t[TABLE_UARC].entry_size = 0;
    }
}

static uint64_t table_size(const IHTable *t)
{
    return t->count * t->entry_size;
}

static IHStatus check_placement(IHState *s, IHCommand *cmd, int which)
{
    const IHTable *t = &s->open.tables[which];
    const IHTable *first = ih_table_over(s, t->base, table_size(t));
    bool loose = which == TABLE_EQPC || which == TABLE_EQC ||
                 which == TABLE_MGM;

    if (t->base % (loose ? t->entry_size : table_size(t))) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "the %s table is misaligned",
                         t->name);
    }
    if (first != t) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "the %s table overlaps another",
                         t->name);
    }
    /* DDR holds the whole table; ICM only the firmware's part, for now */
    return ih_back(s, NULL, t->name, t->base, ih_memfree(s) ?
                   t->reserved * t->entry_size : table_size(t)) ?
           STATUS_OK : STATUS_BAD_RESOURCE;
}

IHStatus ih_init_hca(IHState *s, IHCommand *cmd)
{
    IHStatus status;

    if (s->chip.stage == STAGE_OPEN) {
        return ih_refuse(cmd, STATUS_BAD_SYS_STATE, "the HCA is open");
    }
    ih_command_check(cmd, HCA_SIZE, IH_FIELDS(
        HCA_KEY_OPTION, HCA_WQE_QUOTA, HCA_RESPONDER_SHARE, HCA_PSEUDO_HEADERS,
        HCA_CHECKSUM, HCA_BIG_ENDIAN, HCA_CHECK_AV_PORT, HCA_QPC_BASE,
        HCA_EEC_BASE, HCA_SRQC_BASE, HCA_CQC_BASE, HCA_EQPC_BASE, HCA_EEEC_BASE,
        HCA_EQC_BASE, HCA_RDB_BASE, HCA_MGM_BASE, HCA_LOG_MGM_ENTRY,
        HCA_MGM_BUCKETS, HCA_LOG_MGMS, HCA_MPT_BASE, HCA_MTT_SEGMENT,
        HCA_LOG_MPTS, HCA_MTT_BASE, HCA_LOG_UARC_PAGES, HCA_LOG_UARS,
        HCA_LOG_UAR_PAGES, HCA_SCRATCH_BASE, HCA_UARC_BASE));
    status = check_sizes(s, cmd);
    if (status) {
        return status;
    }

    read_tables(s, cmd->in, s->open.tables);
    for (int i = 0; i < TABLE_COUNT; i++) {
        status = table_size(&s->open.tables[i]) ?
                 check_placement(s, cmd, i) : STATUS_OK;
        if (status) {
            ih_hca_discard(s);
            return status;
        }
    }
    for (IHTable *t = s->open.tables; t < s->open.tables + TABLE_COUNT; t++) {
        ih_scribble_table(s, t->base, t->reserved * t->entry_size);
    }
    memcpy(s->open.config, cmd->in, HCA_SIZE);
    s->chip.stage = STAGE_OPEN;
    return STATUS_OK;
}

IHStatus ih_query_hca(IHState *s, IHCommand *cmd)
{
    memcpy(cmd->out, s->open.config, HCA_SIZE);
    ih_set(cmd->out, HCA_UAR_BASE, ih_bar_address(s, IH_BAR_UAR));
    return STATUS_OK;
}

void ih_hca_discard(IHState *s)
{
    /* QPs go first, because they point to CQs and SRQs */
    g_hash_table_remove_all(s->qps);
    g_hash_table_remove_all(s->srqs);
    g_hash_table_remove_all(s->cqs);
    g_hash_table_remove_all(s->regions);
    g_hash_table_remove_all(s->groups);
    g_hash_table_remove_all(s->unkind.cache);
    g_queue_clear_full(&s->loopback, g_free);
    ih_icm_forget_users(s);
    g_clear_pointer(&s->open.held_spans, g_tree_unref);
    memset(&s->open, 0, sizeof(s->open));
    s->stats.mtt_entries = 0;
    for (int i = 0; i < s->variant->ports; i++) {
        ih_port_reset(&s->ports[i]);
    }
}

IHStatus ih_close_hca(IHState *s, IHCommand *cmd)
{
    unsigned queues = g_hash_table_size(s->qps) + g_hash_table_size(s->cqs) +
                      g_hash_table_size(s->srqs);
    bool emergency = cmd->op_modifier;

    if (queues && !emergency) {
        ih_violation(s, RULE_COMMANDS, "command-order",
                     "CLOSE_HCA with %u queues still live", queues);
    }
    ih_hca_discard(s);
    s->chip.stage = STAGE_RUNNING;
    return STATUS_OK;
}
