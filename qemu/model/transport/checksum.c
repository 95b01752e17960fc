/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: IPoIB checksum offload, for IPv4
 */

#include "qemu/osdep.h"
#include "net/checksum.h"
#include "net/eth.h"
#include "transport.h"

enum {
    IPOIB_TYPE = IH_BYTES(0, 2),
    IPOIB_SIZE = 4,

    IPV4_HEADER_WORDS = IH_BYTE_BITS(0, 3, 0),
    IPV4_LENGTH = IH_BYTES(2, 2),
    IPV4_FRAGMENT = IH_BITS(4, 13, 0),
    IPV4_PROTOCOL = IH_BYTES(9, 1),
    IPV4_CHECKSUM = IH_BYTES(10, 2),
    IPV4_ADDRESSES = 12,
    IPV4_MIN_SIZE = 20,

    TCP_CHECKSUM = 16,
    UDP_CHECKSUM = 6,
    CHECKSUM_GOOD = 0xff,       /* in each half of the CQE's field */
};

typedef struct Datagram {
    uint8_t *ip, *segment;
    size_t segment_size;
    uint8_t *segment_checksum;  /* NULL unless it is whole TCP or UDP */
} Datagram;

static bool dissect(Datagram *d, uint8_t *frame, size_t size)
{
    size_t header, length, at;
    unsigned protocol;

    if (size < IPOIB_SIZE + IPV4_MIN_SIZE ||
        ih_get(frame, IPOIB_TYPE) != ETH_P_IP) {
        return false;
    }
    d->ip = frame + IPOIB_SIZE;
    header = ih_get(d->ip, IPV4_HEADER_WORDS) * 4;
    length = ih_get(d->ip, IPV4_LENGTH);
    if (header < IPV4_MIN_SIZE || length < header ||
        length > size - IPOIB_SIZE) {
        return false;
    }
    d->segment = d->ip + header;
    d->segment_size = length - header;
    d->segment_checksum = NULL;

    protocol = ih_get(d->ip, IPV4_PROTOCOL);
    at = protocol == IP_PROTO_TCP ? TCP_CHECKSUM : UDP_CHECKSUM;
    if ((protocol == IP_PROTO_TCP || protocol == IP_PROTO_UDP) &&
        !ih_get(d->ip, IPV4_FRAGMENT) && at + 2 <= d->segment_size) {
        d->segment_checksum = d->segment + at;
    }
    return true;
}

static uint16_t sum_header(const Datagram *d)
{
    return net_raw_checksum(d->ip, d->segment - d->ip);
}

static uint16_t sum_segment(const Datagram *d)
{
    return net_checksum_tcpudp(d->segment_size, ih_get(d->ip, IPV4_PROTOCOL),
                               d->ip + IPV4_ADDRESSES, d->segment);
}

void ih_checksum_insert(uint8_t *frame, size_t size, bool ip, bool l4)
{
    Datagram d;

    if (!dissect(&d, frame, size)) {
        return;
    }
    if (ip) {
        ih_set(d.ip, IPV4_CHECKSUM, 0);
        ih_set(d.ip, IPV4_CHECKSUM, sum_header(&d));
    }
    if (l4 && d.segment_checksum) {
        stw_be_p(d.segment_checksum, 0);
        stw_be_p(d.segment_checksum, sum_segment(&d) ?: UINT16_MAX);
    }
}

void ih_checksum_report(const uint8_t *frame, size_t size, uint8_t *cqe)
{
    Datagram d;

    if (!dissect(&d, (uint8_t *)frame, size) || sum_header(&d)) {
        return;
    }
    ih_set(cqe, CQE_IP_OK, 1);
    if (d.segment_checksum && !sum_segment(&d)) {
        ih_set(cqe, CQE_CHECKSUM_HIGH, CHECKSUM_GOOD);
        ih_set(cqe, CQE_CHECKSUM_LOW, CHECKSUM_GOOD);
    }
}
