/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: frames in a pcap file
 */

#include "qemu/osdep.h"
#include "packet.h"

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

bool ih_pcap_begin(FILE *file)
{
    PcapHeader header = {
        .magic = PCAP_MAGIC,
        .major = 2,
        .minor = 4,
        .snap_length = UINT16_MAX,
        .link_type = PCAP_LINKTYPE_ERF,
    };

    return fwrite(&header, sizeof(header), 1, file) && !fflush(file);
}

bool ih_pcap_add(FILE *file, unsigned port, const uint8_t *frame, size_t size)
{
    uint64_t now = g_get_real_time(), micro = now % G_USEC_PER_SEC;
    RecordHeader header = {
        .seconds = now / G_USEC_PER_SEC,
        .microseconds = micro,
        .saved_size = ERF_SIZE + size,
        .size = ERF_SIZE + size,
        .erf_fraction = cpu_to_le32((micro << 32) / G_USEC_PER_SEC),
        .erf_seconds = cpu_to_le32(now / G_USEC_PER_SEC),
        .erf_type = ERF_TYPE_INFINIBAND,
        .erf_flags = ERF_VARYING_LENGTH | (port - 1),
        .erf_size = cpu_to_be16(ERF_SIZE + size),
        .erf_wire_size = cpu_to_be16(size),
    };

    return fwrite(&header, sizeof(header), 1, file) &&
           fwrite(frame, size, 1, file) && !fflush(file);
}
