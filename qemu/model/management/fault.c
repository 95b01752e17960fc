/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: a bad cable, as the port at one of its ends meets it
 */

#include "qemu/osdep.h"
#include "management.h"

/* As perfquery prints them */
static const char *const counter_names[COUNTER_COUNT + 1] = {
    "SymbolErrorCounter", "LinkErrorRecoveryCounter", "LinkDownedCounter",
    "PortRcvErrors", "PortRcvRemotePhysicalErrors", "PortRcvSwitchRelayErrors",
    "PortXmitDiscards", "PortXmitConstraintErrors", "PortRcvConstraintErrors",
    "LocalLinkIntegrityErrors", "ExcessiveBufferOverrunErrors", "VL15Dropped",
    "PortXmitData", "PortRcvData", "PortXmitPkts", "PortRcvPkts",
    "PortXmitWait", "PortUnicastXmitPkts", "PortUnicastRcvPkts",
    "PortMulticastXmitPkts", "PortMulticastRcvPkts",
    "PortLocalPhysicalErrors", "PortMalformedPktErrors",
    "PortBufferOverrunErrors", "PortDLIDMappingErrors", "PortVLMappingErrors",
    "PortLoopingErrors", "PortInactiveDiscards", "PortNeighborMTUDiscards",
    "PortSwLifetimeLimitDiscards", "PortSwHOQLifetimeLimitDiscards",
};

static bool is(const char *text, const char *word)
{
    return !g_ascii_strcasecmp(text, word);
}

char *ih_fault_percent(double *percent, const char *name, const char *value)
{
    char *end;
    double number = g_ascii_strtod(value, &end);

    if (!is(value, "off") && (end == value || (*end && !is(end, "%")) ||
                              !(number >= 0 && number <= 100))) {
        return g_strdup_printf("%s takes a percentage from 0 to 100", name);
    }
    *percent = number;
    return NULL;
}

static char *set_width(IHFault *fault, const char *value)
{
    char *end;
    uint64_t lanes = g_ascii_strtoull(value, &end, 10);
    uint8_t width = ih_width_of(MIN(lanes, UINT_MAX));

    if (!is(value, "off") && (!width || (*end && !is(end, "x")))) {
        return g_strdup("width takes 1x, 2x, 4x, 8x, 12x or off");
    }
    fault->width = width;
    return NULL;
}

static char *set_speed(IHFault *fault, const char *value)
{
    if (!is(value, "off") && !ih_speed_named(value)) {
        return g_strdup("speed takes SDR, DDR, QDR, FDR10, FDR, EDR, HDR, NDR, "
                        "XDR or off");
    }
    fault->speed = ih_speed_named(value);
    return NULL;
}

static char *set_counter(IHCounters *counters, unsigned count, const char *name,
                         const char *value)
{
    g_autoptr(GString) known = g_string_new("loss, corruption, width, speed");
    guint64 number;

    for (unsigned i = 0; i < count; i++) {
        if (!is(name, counter_names[i])) {
            g_string_append_printf(known, ", %s", counter_names[i]);
        } else if (g_ascii_string_to_unsigned(value, 10, 0, INT64_MAX, &number,
                                              NULL)) {
            counters->of[i] = number;
            return NULL;
        } else {
            return g_strdup_printf("%s takes a whole number below 2^63",
                                   counter_names[i]);
        }
    }
    return g_strdup_printf("this port has none of that name, but %s",
                           known->str);
}

/*
 * Apply NAME=VALUE, or return what is wrong with it.  The link is to be trained
 * again if that changes the port's offer.
 */
char *ih_fault_set(IHFault *fault, IHCounters *counters, bool modern,
                   const char *setting)
{
    g_auto(GStrv) parts = g_strsplit(setting, "=", 2);
    const char *name, *value;

    if (g_strv_length(parts) != 2) {
        return g_strdup("a fault is NAME=VALUE");
    }
    name = g_strstrip(parts[0]);
    value = g_strstrip(parts[1]);
    return is(name, "loss") ? ih_fault_percent(&fault->loss, "loss", value) :
           is(name, "corruption") ?
           ih_fault_percent(&fault->corruption, "corruption", value) :
           is(name, "width") ? set_width(fault, value) :
           is(name, "speed") ? set_speed(fault, value) :
           set_counter(counters, modern ? COUNTER_COUNT : COUNTER_FIRST_MODERN,
                       name, value);
}

/* For each packet that arrives. Returns what has become of it, or NULL. */
const char *ih_fault_strikes(const IHFault *fault, IHCounters *counters,
                             GRand *random)
{
    if (fault->loss && g_rand_double_range(random, 0, 100) < fault->loss) {
        /* The port sees only noise, and no packet to count as bad */
        counters->of[COUNTER_SYMBOL_ERRORS]++;
        return "the cable has lost it, as a fault asks";
    }
    if (fault->corruption &&
        g_rand_double_range(random, 0, 100) < fault->corruption) {
        counters->of[COUNTER_RECEIVE_ERRORS]++;
        counters->of[COUNTER_LOCAL_PHYSICAL]++;
        return "the cable has corrupted it, as a fault asks";
    }
    return NULL;
}
