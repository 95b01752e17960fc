/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: the faults of a switch's or a passive adapter's port
 */

#include "qemu/osdep.h"
#include "fabric.h"

static GRand *chance(void)
{
    static GRand *random;

    random = random ?: g_rand_new_with_seed(1);
    return random;
}

static char *set_unanswered(Port *port, char *value)
{
    char *attribute = value, *percent = strsep(&attribute, ":"), *end = NULL;
    uint64_t id = attribute ? g_ascii_strtoull(attribute, &end, 0) : 0;
    char *error;

    if (attribute && (*end || !id || id > UINT16_MAX)) {
        return g_strdup("unanswered takes an attribute's number after the "
                        "colon, such as 0x15 for PortInfo");
    }
    error = ih_fault_percent(&port->unanswered, "unanswered",
                             g_strstrip(percent));
    if (!error) {
        port->unanswered_attribute = id;
    }
    return error;
}

/* Returns what is wrong with the setting, or NULL */
char *fault_set(Port *port, const char *setting)
{
    g_auto(GStrv) parts = g_strsplit(setting, "=", 2);
    uint32_t offer = ih_training_offer(&port->agent);
    char *error;

    if (g_strv_length(parts) == 2 &&
        !g_ascii_strcasecmp(g_strstrip(parts[0]), "unanswered")) {
        return set_unanswered(port, g_strstrip(parts[1]));
    }
    error = ih_fault_set(&port->fault, &port->counters, true, setting);
    if (offer != ih_training_offer(&port->agent)) {
        link_restart(port);
    }
    return error;
}

const char *fault_strikes(Port *port)
{
    return ih_fault_strikes(&port->fault, &port->counters, chance());
}

/* Whether the agents ignore a request that has come by @arrival */
bool fault_silences(const Port *arrival, const uint8_t *mad)
{
    uint16_t attribute = arrival->unanswered_attribute;

    if (!arrival->unanswered ||
        (attribute && attribute != ih_get(mad, MAD_ATTRIBUTE)) ||
        g_rand_double_range(chance(), 0, 100) >= arrival->unanswered) {
        return false;
    }
    explain_drop(arrival, NULL, "its agent does not answer, as a fault asks");
    return true;
}
