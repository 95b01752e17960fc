/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: choosing abilities that the card is to lack
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/main-loop.h"
#include "pci.h"

static const char *const names[ABILITY_COUNT + 1] = {
    [ABILITY_MOVING_COMMAND_EVENTS] = "moving-command-events",
    [ABILITY_LARGE_PAGES] = "large-pages",
    [ABILITY_LARGE_PAGE_INDEX] = "large-page-index",
    [ABILITY_EXTRA_CQ_EVENTS] = "extra-cq-events",
    [ABILITY_LARGE_MTT] = "large-mtt",
    [ABILITY_SENDS_ON_CLOSED_PORT] = "sends-on-closed-port",
    [ABILITY_NOP_WQE_ORDER] = "nop-wqe-order",
};

static void set_lacks(Object *obj, const char *text, Error **errp)
{
    g_auto(GStrv) items = g_strsplit(text, "+", -1);
    IHState *s = INFINIHOST(obj);
    uint32_t lacks = 0;

    for (char **item = items; *item; item++) {
        uint32_t bit = ih_bit_of_name(names, g_strstrip(*item));

        if (**item && !bit) {
            g_autofree char *known = g_strjoinv(", ", (char **)names);

            error_setg(errp, "lacks: '%s' is not one of %s", *item, known);
            return;
        }
        lacks |= bit;
    }
    s->faults.lacks = lacks;
    g_hash_table_remove_all(s->unkind.cache);
    if (ih_working(s)) {
        ih_wake_senders(s);
        qemu_bh_schedule(s->scheduler);
    }
}

static char *get_lacks(Object *obj, Error **errp)
{
    return ih_names_of_bits(names, INFINIHOST(obj)->faults.lacks, "+");
}

void ih_lacks_init(IHState *s)
{
    object_property_add_str(OBJECT(s), "lacks", get_lacks, set_lacks);
}
