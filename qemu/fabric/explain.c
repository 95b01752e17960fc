/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: saying why a packet goes no further
 */

#include "qemu/osdep.h"
#include <err.h>
#include "fabric.h"

static IHReasons reasons;

void explain_open(int descriptor)
{
    reasons.log = fdopen(descriptor, "a");
    if (!reasons.log) {
        err(EXIT_FAILURE, "cannot write the explanations");
    }
}

void explain_list(void)
{
    g_autofree char *list = ih_reasons_list(&reasons);

    fputs(list, stdout);
}

/* @p is NULL if the packet makes no sense */
void explain_drop(const Port *port, const IHPacket *p, const char *format, ...)
{
    /* Switches offer a multicast to ports that have no use for it */
    IHWeight weight = p && ih_lid_is_multicast(p->dlid) ? IH_ROUTINE : IH_CAUSE;
    char cause[REASON_SIZE], what[REASON_SIZE] = "a packet";
    va_list args;

    if (!ih_reason_wanted(&reasons, weight)) {
        return;
    }
    va_start(args, format);
    g_vsnprintf(cause, sizeof(cause), format, args);
    va_end(args);
    if (p) {
        snprintf(what, sizeof(what), "LID %u's %s for QP 0x%x at LID %u",
                 p->slid, ih_operation_name(p->operation), p->dest_qpn,
                 p->dlid);
    }
    ih_reason_add(&reasons, weight, "%.64s port %u: drops %s: %s",
                  port->node->id, port->number, what, cause);
}
