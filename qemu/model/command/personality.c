/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: answering as a particular real card did
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "command.h"

#define DEFAULT_DDR_SIZE (128 * MiB)
#define MAX_DDR_SIZE (4 * GiB)

/* A card whose debug log is public, where it differs from the defaults */
typedef struct Personality {
    const char *name, *type;
    IHVersion firmware;
    uint64_t ddr_size;
} Personality;

static const Personality personalities[] = {
    { "arbel-compat-4.6.2", "mt25208-compat", { 4, 6, 2 }, 256 * MiB },
    { "sinai-1.2.0", "mt25204", { 1, 2, 0 } },
};

static const char *const property_names[ANSWER_COUNT] = {
    [ANSWER_DDR] = "query-ddr",
    [ANSWER_FW] = "query-fw",
    [ANSWER_DEV_LIM] = "query-dev-lim",
    [ANSWER_ADAPTER] = "query-adapter",
};

static const Personality *find(IHState *s, Error **errp)
{
    g_autoptr(GString) known = g_string_new("");

    g_strstrip(s->personality);
    for (size_t i = 0; i < ARRAY_SIZE(personalities); i++) {
        const Personality *p = &personalities[i];

        if (!g_ascii_strcasecmp(p->name, s->personality) &&
            g_str_equal(p->type, s->variant->type)) {
            return p;
        }
        g_string_append_printf(known, "; %s has %s", p->type, p->name);
    }
    error_setg(errp, "%s has no personality '%s'%s", s->variant->type,
               s->personality, known->str);
    return NULL;
}

static bool parse_hex(const char *text, uint8_t *answer)
{
    size_t digits = 0;

    for (; *text; text++) {
        if (g_ascii_isspace(*text)) {
            continue;
        }
        if (!g_ascii_isxdigit(*text) || digits == 2 * QUERY_SIZE) {
            return false;
        }
        answer[digits / 2] = answer[digits / 2] << 4 |
                             g_ascii_xdigit_value(*text);
        digits++;
    }
    return digits == 2 * QUERY_SIZE;
}

static bool adopt_ddr(IHState *s, Error **errp)
{
    const uint8_t *ddr = s->answers[ANSWER_DDR];
    uint64_t last = ih_get(ddr, DDR_END) - ih_get(ddr, DDR_START);

    if (last < IH_FIRMWARE_DDR || last >= MAX_DDR_SIZE) {
        error_setg(errp, "query-ddr: the memory must be 8 MiB to 4 GiB");
        return false;
    }
    s->ddr_size = pow2ceil(last + 1);
    s->hide_ddr = ih_get(ddr, DDR_HIDDEN);
    return true;
}

/* Refuse a card that the model could only pretend to be */
static bool check_answers(IHState *s, Error **errp)
{
    const struct {
        IHAnswer answer;
        const char *name;
        IHField field;
        unsigned min, max;
    } ranges[] = {
        { ANSWER_FW, "log_max_outstanding_cmd", FW_LOG_MAX_COMMANDS, 0, 10 },
        { ANSWER_ADAPTER, "intapin", ADAPTER_INTA_PIN, 0, 63 },
#define LIMIT(name, field, min, max) { ANSWER_DEV_LIM, name, field, min, max }
        LIMIT("num_ports", LIM_PORTS, s->variant->ports, s->variant->ports),
        LIMIT("max_mtu", LIM_MTU, 1, IH_MTU_2048),
        LIMIT("log_max_gid", LIM_LOG_GIDS, IH_LOG_GIDS, IH_LOG_GIDS),
        LIMIT("log_max_pkey", LIM_LOG_PKEYS, IH_LOG_PKEYS, IH_LOG_PKEYS),
        LIMIT("uar_sz", LIM_LOG_UAR_MIB, 0, IH_LOG_UAR_MIB),
        LIMIT("num_rsvd_uars", LIM_RESERVED_UARS, 1, 15),
        LIMIT("log_max_eq", LIM_LOG_EQS, 0, IH_LOG_EQS),
        LIMIT("log_max_qp_sz", LIM_LOG_QP_SIZE, 0, IH_LOG_OBJECTS),
        LIMIT("qpc_entry_sz", LIM_QPC_ENTRY, 1, IH_PAGE_SIZE),
        LIMIT("eqpc_entry_sz", LIM_EQPC_ENTRY, 1, IH_PAGE_SIZE),
        LIMIT("eqc_entry_sz", LIM_EQC_ENTRY, 1, IH_PAGE_SIZE),
        LIMIT("cqc_entry_sz", LIM_CQC_ENTRY, 1, IH_PAGE_SIZE),
#undef LIMIT
    };

    for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
        unsigned value = ih_get(s->answers[ranges[i].answer], ranges[i].field);

        if (value < ranges[i].min || value > ranges[i].max) {
            error_setg(errp, "%s: %s is %u, and the model of the %s needs %u "
                       "to %u", property_names[ranges[i].answer],
                       ranges[i].name, value, s->variant->type, ranges[i].min,
                       ranges[i].max);
            return false;
        }
    }
    return true;
}

/* Settle the firmware's answers, and with them the size of the DDR */
bool ih_personality_realize(IHState *s, Error **errp)
{
    const IHVersion *version = &s->variant->firmware;

    if (s->personality && *s->personality) {
        const Personality *p = find(s, errp);

        if (!p) {
            return false;
        }
        version = &p->firmware;
        s->ddr_size = s->ddr_size ?: p->ddr_size;
    }
    if (!ih_memfree(s) && !s->ddr_size) {
        s->ddr_size = DEFAULT_DDR_SIZE;
    }
    for (IHAnswer which = 0; which < ANSWER_COUNT; which++) {
        const char *given = s->given_answers[which];

        if (!given || !*given) {
            ih_answer_by_default(s, which, version);
        } else if (!parse_hex(given, s->answers[which])) {
            error_setg(errp, "%s must be %d bytes in hexadecimal",
                       property_names[which], QUERY_SIZE);
            return false;
        } else if (which == ANSWER_DDR && !adopt_ddr(s, errp)) {
            return false;
        }
    }
    return check_answers(s, errp);
}
