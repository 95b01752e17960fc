/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: a pcap file of the native links
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/error-report.h"
#include "link.h"

void ih_capture_close(IHState *s)
{
    g_clear_pointer(&s->capture, fclose);
}

/* An empty path ends the capture */
void ih_capture_open(Object *obj, const char *path, Error **errp)
{
    IHState *s = INFINIHOST(obj);

    ih_capture_close(s);
    if (!*path) {
        return;
    }
    s->capture = fopen(path, "wb");
    if (!s->capture || !ih_pcap_begin(s->capture)) {
        error_setg_file_open(errp, errno, path);
        ih_capture_close(s);
    }
}

void ih_capture(IHPort *port, const uint8_t *frame, size_t size)
{
    IHState *s = port->dev;

    if (s->capture && !ih_link_is_roce(port) &&
        !ih_pcap_add(s->capture, port->number, frame, size)) {
        error_report("infinihost: the capture ends: %s", strerror(errno));
        ih_capture_close(s);
    }
}
