/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: choosing the unkindnesses, and when they strike
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "unkind.h"

/* One time in so many; all the time would hide the races with the rest */
#define SOMETIMES 4
#define RARELY 64
#define SHORT_DELAY (200 * SCALE_US)
#define LONG_DELAY (5 * SCALE_MS)

static const char *const names[UNKIND_COUNT + 1] = {
    [UNKIND_CACHE] = "cache",
    [UNKIND_LATE_COMMANDS] = "late-commands",
    [UNKIND_BUSY] = "busy",
    [UNKIND_LATE_WORK] = "late-work",
    [UNKIND_LATE_EVENTS] = "late-events",
    [UNKIND_LATE_INTERRUPTS] = "late-interrupts",
    [UNKIND_SLOW_RESET] = "slow-reset",
    [UNKIND_PREFETCH] = "prefetch",
    [UNKIND_DROP_DOORBELLS] = "drop-doorbells",
    [UNKIND_SCRIBBLE] = "scribble",
    [UNKIND_READ_BACK] = "read-back",
    [UNKIND_JUNK] = "junk",
    [UNKIND_LAST_BYTE_FIRST] = "last-byte-first",
    [UNKIND_LAST_SLOT] = "last-slot",
    [UNKIND_RECEIVE_LINKS] = "receive-links",
    [UNKIND_SRQ_PD] = "srq-pd",
    [UNKIND_CQ_TRANSLATE] = "cq-translate",
    [UNKIND_CQ_ERROR_EQ] = "cq-error-eq",
    [UNKIND_SRQ_EQ] = "srq-eq",
    [UNKIND_QP_MAILBOX] = "qp-mailbox",
    [UNKIND_EVENT_INDEX] = "event-index",
    [UNKIND_EQ_UNARMED] = "eq-unarmed",
    [UNKIND_ARM_SEQUENCE] = "arm-sequence",
    [UNKIND_MTT_BASE] = "mtt-base",
    [UNKIND_ICM_PIECES] = "icm-pieces",
    [UNKIND_EMPTY_ENTRY] = "empty-entry",
    [UNKIND_ATOMIC_LENGTH] = "atomic-length",
    [UNKIND_EMPTY_WRITE] = "empty-write",
    [UNKIND_FLUSH_ONCE] = "flush-once",
    [UNKIND_PACKET_INDEX] = "packet-index",
};

bool ih_sometimes(IHState *s, IHUnkindness what)
{
    return ih_unkind(s, what) && !g_rand_int_range(s->random, 0, SOMETIMES);
}

/* Usually 0 */
int64_t ih_unkind_delay(IHState *s, IHUnkindness what)
{
    if (!ih_sometimes(s, what)) {
        return 0;
    }
    return g_rand_int_range(s->random, 1,
                            g_rand_int_range(s->random, 0, RARELY) ?
                            SHORT_DELAY : LONG_DELAY);
}

/* True if the caller is to leave its job to @timer */
bool ih_put_off(IHState *s, IHUnkindness what, QEMUTimer *timer)
{
    int64_t delay = ih_unkind_delay(s, what);

    if (delay) {
        timer_mod_anticipate(timer, ih_now() + delay);
    }
    return delay;
}

/* Once a UAR has lost one doorbell, it loses all until the records are read */
bool ih_doorbell_dropped(IHState *s, uint32_t uar)
{
    if (!test_bit(uar, s->open.overflowed_uars) &&
        !(ih_memfree(s) &&
          ih_put_off(s, UNKIND_DROP_DOORBELLS, s->unkind.recovery_timer))) {
        return false;
    }
    set_bit(uar, s->open.overflowed_uars);
    s->stats.dropped_doorbells++;
    return true;
}

/* 0 if the name means nothing */
static uint32_t named(const char *name)
{
    if (g_str_equal(name, "all") || g_str_equal(name, "on")) {
        return MAKE_64BIT_MASK(0, UNKIND_BY_NAME_ONLY);
    }
    return ih_bit_of_name(names, name);
}

static void choose(Object *obj, const char *text, Error **errp)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);
    g_auto(GStrv) items = g_strsplit_set(lower, "/, \t\n", -1);
    IHState *s = INFINIHOST(obj);
    uint32_t chosen = 0;

    for (char **item = items; *item; item++) {
        bool without = g_str_has_prefix(*item, "no-");
        uint32_t set = named(without ? *item + strlen("no-") : *item);

        if (!set && **item && !g_str_equal(*item, "off")) {
            g_autofree char *known = g_strjoinv(", ", (char **)names);

            error_setg(errp, "unkind: '%s' is not one of off, all, %s", *item,
                       known);
            return;
        }
        chosen = without ? chosen & ~set : chosen | set;
    }
    s->unkind.chosen = chosen;
    g_hash_table_remove_all(s->unkind.cache);
}

static char *chosen_names(Object *obj, Error **errp)
{
    return ih_names_of_bits(names, INFINIHOST(obj)->unkind.chosen, "/");
}

void ih_unkind_init(IHState *s)
{
    object_property_add_str(OBJECT(s), "unkind", chosen_names, choose);
}
