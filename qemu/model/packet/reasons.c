/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: logging reasons, and remembering the latest
 */

#include "qemu/osdep.h"
#include "reasons.h"

/* The same line again, or else the oldest */
static IHReason *place_for(IHReasons *reasons, const char *text)
{
    IHReason *oldest = reasons->latest;

    for (unsigned i = 0; i < ARRAY_SIZE(reasons->latest); i++) {
        IHReason *kept = &reasons->latest[i];

        if (g_str_equal(kept->text, text)) {
            return kept;
        }
        oldest = kept->time < oldest->time ? kept : oldest;
    }
    return oldest;
}

void ih_reason_add(IHReasons *reasons, IHWeight weight, const char *format, ...)
{
    IHReason reason = { .time = g_get_monotonic_time() };
    va_list args;

    va_start(args, format);
    g_vsnprintf(reason.text, sizeof(reason.text), format, args);
    va_end(args);
    if (reasons->log) {
        /* In one write, since a cluster's cards and switches share the file */
        fprintf(reasons->log, "%s\n", reason.text);
        fflush(reasons->log);
    }
    if (weight == IH_CAUSE) {
        *place_for(reasons, reason.text) = reason;
    }
}

char *ih_reasons_list(const IHReasons *reasons)
{
    GString *list = g_string_new(NULL);

    for (unsigned i = 0; i < ARRAY_SIZE(reasons->latest); i++) {
        const IHReason *reason = &reasons->latest[i];

        if (reason->time) {
            g_string_append_printf(list, "%" PRId64 " %s\n", reason->time,
                                   reason->text);
        }
    }
    return g_string_free(list, false);
}

const char *ih_operation_name(IHOperation operation)
{
    static const char *const names[] = {
        [0] = "request",
        [IB_SEND] = "send",
        [IB_WRITE] = "write",
        [IB_READ] = "read",
        [IB_COMPARE_SWAP] = "compare-and-swap",
        [IB_FETCH_ADD] = "fetch-and-add",
        [IB_SEND_INVALIDATE] = "send with invalidate",
        [IB_READ_RESPONSE] = "read response",
        [IB_ACK] = "acknowledgement",
        [IB_ATOMIC_ACK] = "atomic's response",
    };

    return names[operation];
}
