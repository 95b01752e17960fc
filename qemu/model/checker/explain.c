/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: saying why, which no real card does
 *
 * The code that finds a fault notes its cause.  The code above it, which knows
 * the QP and what becomes of the request, makes the line.
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "checker.h"

#define FORMAT_INTO(text, format) do {                  \
        va_list args;                                   \
                                                        \
        va_start(args, format);                         \
        g_vsnprintf(text, sizeof(text), format, args);  \
        va_end(args);                                   \
    } while (0)

static const char *label(const IHState *s)
{
    return s->label ?: "card";
}

/* Returns false, as most of its callers then do */
bool ih_because(IHState *s, const char *format, ...)
{
    FORMAT_INTO(s->cause, format);
    return false;
}

void ih_explain(IHState *s, IHWeight weight, uint32_t qpn,
                const char *format, ...)
{
    char text[REASON_SIZE];

    if (ih_reason_wanted(&s->reasons, weight)) {
        FORMAT_INTO(text, format);
        ih_reason_add(&s->reasons, weight, "%s QP 0x%x: %s", label(s), qpn,
                      text);
    }
}

void ih_explain_drop(IHState *s, IHWeight weight, const IHPacket *p,
                     const char *format, ...)
{
    char text[REASON_SIZE];

    if (ih_reason_wanted(&s->reasons, weight)) {
        FORMAT_INTO(text, format);
        ih_explain(s, weight, p->dest_qpn, "drops LID %u's %s: %s", p->slid,
                   ih_operation_name(p->operation), text);
    }
}

void ih_explain_port(IHPort *port, IHWeight weight, const char *format, ...)
{
    IHState *s = port->dev;
    char text[REASON_SIZE];

    if (ih_reason_wanted(&s->reasons, weight)) {
        FORMAT_INTO(text, format);
        ih_reason_add(&s->reasons, weight, "%s port %u: %s", label(s),
                      port->number, text);
    }
}

void ih_explain_end(IHState *s)
{
    g_clear_pointer(&s->reasons.log, fclose);
}

/* An empty path ends the log */
static void open_log(Object *obj, const char *path, Error **errp)
{
    IHState *s = INFINIHOST(obj);

    ih_explain_end(s);
    s->reasons.log = *path ? fopen(path, "a") : NULL;
    if (*path && !s->reasons.log) {
        error_setg_file_open(errp, errno, path);
    }
}

static char *list_reasons(Object *obj, Error **errp)
{
    return ih_reasons_list(&INFINIHOST(obj)->reasons);
}

void ih_explain_init(IHState *s)
{
    object_property_add_str(OBJECT(s), "explain", NULL, open_log);
    object_property_add_str(OBJECT(s), "reasons", list_reasons, NULL);
}
