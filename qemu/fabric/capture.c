/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: one pcap file of all that guests send and receive
 */

#include "qemu/osdep.h"
#include <err.h>
#include "fabric.h"

static FILE *file;

void capture_open(int descriptor)
{
    file = fdopen(descriptor, "wb");
    /* A pipe cannot be emptied, and need not be */
    if (!file || (ftruncate(descriptor, 0) && errno != EINVAL) ||
        !ih_pcap_begin(file)) {
        err(EXIT_FAILURE, "cannot write the capture");
    }
}

/* Traffic goes on without the capture; the launcher reports the message */
void capture_add(const Port *port, const uint8_t *frame, size_t size)
{
    if (file && !ih_pcap_add(file, port->number, frame, size)) {
        warn("cannot write the capture");
        g_clear_pointer(&file, fclose);
    }
}
