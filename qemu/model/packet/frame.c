/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: a packet's form on the cable, native or RoCEv2
 */

#include "qemu/osdep.h"
#include "packet.h"

/* An IPv6 header has the layout of a GRH */
enum {
    ETHERNET_DEST = 0,
    ETHERNET_SOURCE = 6,
    ETHERNET_TYPE = 12,
    ETHERNET_SIZE = 14,
    ETHERNET_TYPE_IPV6 = 0x86dd,

    UDP_SOURCE = IH_BITS(0, 31, 16),
    UDP_DEST = IH_BITS(0, 15, 0),
    UDP_LENGTH = IH_BITS(4, 31, 16),
    UDP_CHECKSUM = IH_BITS(4, 15, 0),
    UDP_SIZE = 8,
    UDP_PORT_ROCE = 4791,
    UDP_PORT_DYNAMIC = 0xc000,

    BTH_VARIANT = IH_BITS(4, 31, 24),
};

/* The ICRC reads as ones whatever a switch or router may change */
static uint32_t icrc_of_global_headers(const uint8_t *grh)
{
    uint8_t masked[LRH_SIZE + GRH_SIZE];

    memset(masked, 0xff, LRH_SIZE);
    memcpy(masked + LRH_SIZE, grh, GRH_SIZE);
    ih_set(masked + LRH_SIZE, GRH_TCLASS, -1);
    ih_set(masked + LRH_SIZE, GRH_FLOW_LABEL, -1);
    ih_set(masked + LRH_SIZE, GRH_HOP_LIMIT, -1);
    return ih_icrc(0, masked, sizeof(masked));
}

/* Add @size bytes to @crc, masking one field of their first two words */
static uint32_t icrc_add(uint32_t crc, const uint8_t *bytes, size_t size,
                         IHField variant)
{
    uint8_t head[8];

    memcpy(head, bytes, sizeof(head));
    ih_set(head, variant, -1);
    crc = ih_icrc(crc, head, sizeof(head));
    return ih_icrc(crc, bytes + sizeof(head), size - sizeof(head));
}

static size_t routing_size(const uint8_t *packet)
{
    return LRH_SIZE + (ih_get(packet, LRH_NEXT) == LRH_NEXT_GRH ? GRH_SIZE : 0);
}

static bool size_fits(const uint8_t *packet, size_t size)
{
    return size >= LRH_SIZE && size <= IH_MAX_PACKET &&
           size >= routing_size(packet) + BTH_SIZE + ICRC_SIZE;
}

static uint32_t native_icrc(const uint8_t *packet, size_t size)
{
    size_t routing = routing_size(packet);
    uint32_t crc = routing > LRH_SIZE ?
                   icrc_of_global_headers(packet + LRH_SIZE) :
                   icrc_add(0, packet, LRH_SIZE, LRH_VL);

    return icrc_add(crc, packet + routing, size - routing - ICRC_SIZE,
                    BTH_VARIANT);
}

size_t ih_frame_seal(uint8_t frame[IH_MAX_FRAME], const uint8_t *packet,
                     size_t size)
{
    if (!size_fits(packet, size)) {
        return 0;
    }
    memcpy(frame, packet, size);
    stl_le_p(frame + size - ICRC_SIZE, native_icrc(frame, size));
    stw_le_p(frame + size, ih_vcrc(frame, size));
    return size + VCRC_SIZE;
}

size_t ih_frame_check(const uint8_t *frame, size_t frame_size)
{
    size_t size;

    if (frame_size < LRH_SIZE) {
        return 0;
    }
    /* A netdev may have padded the frame */
    size = ih_get(frame, LRH_WORDS) * 4;
    if (size + VCRC_SIZE > frame_size || !size_fits(frame, size) ||
        lduw_le_p(frame + size) != ih_vcrc(frame, size) ||
        (uint32_t)ldl_le_p(frame + size - ICRC_SIZE) !=
        native_icrc(frame, size)) {
        return 0;
    }
    return size;
}

/* @transport counts from the BTH through the ICRC */
static uint32_t roce_icrc(const uint8_t *ip, size_t transport)
{
    const uint8_t *udp = ip + GRH_SIZE;
    uint32_t crc = icrc_of_global_headers(ip);

    crc = icrc_add(crc, udp, UDP_SIZE, UDP_CHECKSUM);
    return icrc_add(crc, udp + UDP_SIZE, transport - ICRC_SIZE, BTH_VARIANT);
}

/* The MAC address from which IPv6 would have formed @gid */
static void mac_of_gid(uint8_t *mac, const uint8_t *gid)
{
    memcpy(mac, gid + 8, 3);
    memcpy(mac + 3, gid + 13, 3);
    mac[0] ^= 0x02;
}

size_t ih_roce_wrap(uint8_t frame[IH_MAX_FRAME], const uint8_t *packet,
                    size_t size)
{
    uint8_t *ip = frame + ETHERNET_SIZE;
    uint8_t *udp = ip + GRH_SIZE;
    uint8_t *bth = udp + UDP_SIZE;
    size_t transport = size - LRH_SIZE - GRH_SIZE;

    if (!size_fits(packet, size) || ih_get(packet, LRH_NEXT) != LRH_NEXT_GRH) {
        return 0;
    }
    memcpy(ip, packet + LRH_SIZE, GRH_SIZE);
    ih_set(ip, GRH_LENGTH, UDP_SIZE + transport);
    ih_set(ip, GRH_NEXT, IPPROTO_UDP);

    mac_of_gid(frame + ETHERNET_DEST, ip + ih_offset(GRH_DGID));
    mac_of_gid(frame + ETHERNET_SOURCE, ip + ih_offset(GRH_SGID));
    stw_be_p(frame + ETHERNET_TYPE, ETHERNET_TYPE_IPV6);

    memset(udp, 0, UDP_SIZE);
    ih_set(udp, UDP_SOURCE, UDP_PORT_DYNAMIC);
    ih_set(udp, UDP_DEST, UDP_PORT_ROCE);
    ih_set(udp, UDP_LENGTH, UDP_SIZE + transport);

    memcpy(bth, packet + LRH_SIZE + GRH_SIZE, transport);
    stl_le_p(bth + transport - ICRC_SIZE, roce_icrc(ip, transport));
    return bth + transport - frame;
}

/* The LIDs of the result are left 0, for the caller to make up */
size_t ih_roce_unwrap(uint8_t packet[IH_MAX_PACKET], const uint8_t *frame,
                      size_t frame_size)
{
    const size_t headers = ETHERNET_SIZE + GRH_SIZE + UDP_SIZE;
    const uint8_t *ip = frame + ETHERNET_SIZE;
    size_t transport, size;

    if (frame_size < headers ||
        lduw_be_p(frame + ETHERNET_TYPE) != ETHERNET_TYPE_IPV6 ||
        ih_get(ip, GRH_NEXT) != IPPROTO_UDP ||
        ih_get(ip + GRH_SIZE, UDP_DEST) != UDP_PORT_ROCE ||
        ih_get(ip, GRH_LENGTH) < UDP_SIZE + BTH_SIZE + ICRC_SIZE) {
        return 0;
    }
    transport = ih_get(ip, GRH_LENGTH) - UDP_SIZE;
    size = LRH_SIZE + GRH_SIZE + transport;
    if (transport > frame_size - headers || size > IH_MAX_PACKET ||
        (uint32_t)ldl_le_p(frame + headers + transport - ICRC_SIZE) !=
        roce_icrc(ip, transport)) {
        return 0;
    }

    memset(packet, 0, LRH_SIZE);
    ih_set(packet, LRH_NEXT, LRH_NEXT_GRH);
    ih_set(packet, LRH_WORDS, size / 4);
    memcpy(packet + LRH_SIZE, ip, GRH_SIZE);
    ih_set(packet + LRH_SIZE, GRH_LENGTH, transport);
    ih_set(packet + LRH_SIZE, GRH_NEXT, GRH_NEXT_BTH);
    memcpy(packet + LRH_SIZE + GRH_SIZE, frame + headers, transport);
    return size;
}
