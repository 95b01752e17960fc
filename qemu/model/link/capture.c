/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: a pcap file of the native links
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/error-report.h"
#include "link.h"

/* Wireshark takes InfiniBand frames inside Endace (ERF) records */
#define PCAP_MAGIC 0xa1b2c3d4
#define PCAP_LINKTYPE_ERF 197
#define ERF_TYPE_INFINIBAND 21
#define ERF_VARYING_LENGTH 0x04

typedef struct PcapHeader {
    uint32_t magic;
    uint16_t major, minor;
    uint32_t zone, accuracy, snap_length, link_type;
} PcapHeader;

typedef struct RecordHeader {
    uint32_t seconds, microseconds, saved_size, size;
    uint32_t erf_fraction, erf_seconds;
    uint8_t erf_type, erf_flags;
    uint16_t erf_size, erf_lost, erf_wire_size;
} RecordHeader;

#define ERF_SIZE (sizeof(RecordHeader) - offsetof(RecordHeader, erf_fraction))

void ih_capture_close(IHState *s)
{
    g_clear_pointer(&s->capture, fclose);
}

/* An empty path ends the capture */
void ih_capture_open(Object *obj, const char *path, Error **errp)
{
    IHState *s = INFINIHOST(obj);
    PcapHeader header = {
        .magic = PCAP_MAGIC,
        .major = 2,
        .minor = 4,
        .snap_length = UINT16_MAX,
        .link_type = PCAP_LINKTYPE_ERF,
    };

    ih_capture_close(s);
    if (!*path) {
        return;
    }
    s->capture = fopen(path, "wb");
    if (!s->capture || !fwrite(&header, sizeof(header), 1, s->capture)) {
        error_setg_file_open(errp, errno, path);
        ih_capture_close(s);
    }
}

void ih_capture(IHPort *port, const uint8_t *frame, size_t size)
{
    IHState *s = port->dev;
    RecordHeader header;
    uint64_t now, micro;

    if (!s->capture || ih_link_is_roce(port)) {
        return;
    }
    now = g_get_real_time();
    micro = now % G_USEC_PER_SEC;
    header = (RecordHeader) {
        .seconds = now / G_USEC_PER_SEC,
        .microseconds = micro,
        .saved_size = ERF_SIZE + size,
        .size = ERF_SIZE + size,
        .erf_fraction = cpu_to_le32((micro << 32) / G_USEC_PER_SEC),
        .erf_seconds = cpu_to_le32(now / G_USEC_PER_SEC),
        .erf_type = ERF_TYPE_INFINIBAND,
        .erf_flags = ERF_VARYING_LENGTH | (port->number - 1),
        .erf_size = cpu_to_be16(ERF_SIZE + size),
        .erf_wire_size = cpu_to_be16(size),
    };
    if (!fwrite(&header, sizeof(header), 1, s->capture) ||
        !fwrite(frame, size, 1, s->capture) || fflush(s->capture)) {
        error_report("infinihost: the capture ends: %s", strerror(errno));
        ih_capture_close(s);
    }
}
