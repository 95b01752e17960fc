/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: reporting what software does wrong
 */

#include "qemu/osdep.h"
#include "qemu/error-report.h"
#include "checker.h"

/* Of each name: a guest must not be able to fill the host's log */
#define MAX_REPORTS 100

bool ih_enforces(const IHState *s, IHRule rule)
{
    return rule == RULE_ALWAYS ||
           (rule == RULE_COMMANDS ? s->strict_commands : s->strict_queues);
}

void ih_violation(IHState *s, IHRule rule, const char *name,
                  const char *format, ...)
{
    g_autofree char *detail = NULL;
    unsigned reports;
    va_list args;

    if (!ih_enforces(s, rule)) {
        return;
    }
    s->stats.violations++;
    reports = GPOINTER_TO_UINT(g_hash_table_lookup(s->reports, name));
    if (reports == MAX_REPORTS) {
        return;
    }
    g_hash_table_insert(s->reports, (char *)name,
                        GUINT_TO_POINTER(reports + 1));
    va_start(args, format);
    detail = g_strdup_vprintf(format, args);
    va_end(args);
    error_report("infinihost: violation: %s: %s", name, detail);
}

/* Every bit of @buf outside @fields must be 0 */
void ih_check_reserved(IHState *s, IHRule rule, const char *what,
                       const uint8_t *buf, size_t size, const IHField *fields)
{
    static const uint8_t zeroes[HCA_SIZE];
    uint8_t rest[HCA_SIZE];

    if (!ih_enforces(s, rule)) {
        return;
    }
    assert(size <= sizeof(rest));
    memcpy(rest, buf, size);
    ih_copy_fields(rest, zeroes, fields);
    for (size_t at = 0; at < size; at += 4) {
        if (ldl_be_p(rest + at)) {
            ih_violation(s, rule, "reserved-bits",
                         "%s has 0x%08x set in word 0x%02zx",
                         what, ldl_be_p(rest + at), at);
            return;
        }
    }
}
