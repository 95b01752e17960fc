/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: building and parsing InfiniBand packets
 */

#include "qemu/osdep.h"
#include "packet.h"

enum {
    BTH_OPCODE = IH_BITS(0, 31, 24),
    BTH_TRANSPORT = IH_BITS(0, 31, 29),
    BTH_OPERATION = IH_BITS(0, 28, 24),
    BTH_SOLICITED = IH_BIT(0, 23),
    BTH_MIGRATED = IH_BIT(0, 22),
    BTH_PAD = IH_BITS(0, 21, 20),
    BTH_VERSION = IH_BITS(0, 19, 16),
    BTH_PKEY = IH_BITS(0, 15, 0),
    BTH_DEST_QPN = IH_BITS(4, 23, 0),
    BTH_ACK_REQUEST = IH_BIT(8, 31),
    BTH_PSN = IH_BITS(8, 23, 0),

    DETH_QKEY = IH_WORD(0),
    DETH_SOURCE_QPN = IH_BITS(4, 23, 0),
    DETH_SIZE = 8,

    RETH_ADDRESS = IH_QUAD(0),
    RETH_KEY = IH_WORD(8),
    RETH_LENGTH = IH_WORD(12),
    RETH_SIZE = 16,

    ATOMIC_ETH_SWAP_ADD = IH_QUAD(12),
    ATOMIC_ETH_COMPARE = IH_QUAD(20),
    ATOMIC_ETH_SIZE = 28,

    AETH_KIND = IH_BITS(0, 31, 29),
    AETH_CODE = IH_BITS(0, 28, 24),
    AETH_MSN = IH_BITS(0, 23, 0),
    AETH_SIZE = 4,

    IETH_KEY = IH_WORD(0),
    IETH_SIZE = 4,

    IMMEDIATE_SIZE = 4,
};

enum {
    FIRST = 1 << 0,
    LAST = 1 << 1,
    ONLY = FIRST | LAST,
    IMMEDIATE = 1 << 2,
    PAYLOAD = 1 << 3,
    RETH = 1 << 4,
    ATOMIC_ETH = 1 << 5,
    AETH = 1 << 6,
    ORIGINAL = 1 << 7,
    DETH = 1 << 8,
    IETH = 1 << 9,
};

/* Indexed by BTH_OPERATION */
static const struct {
    IHOperation operation;
    unsigned parts;
} opcodes[] = {
    { IB_SEND, FIRST | PAYLOAD },
    { IB_SEND, PAYLOAD },
    { IB_SEND, LAST | PAYLOAD },
    { IB_SEND, LAST | IMMEDIATE | PAYLOAD },
    { IB_SEND, ONLY | PAYLOAD },
    { IB_SEND, ONLY | IMMEDIATE | PAYLOAD },
    { IB_WRITE, FIRST | RETH | PAYLOAD },
    { IB_WRITE, PAYLOAD },
    { IB_WRITE, LAST | PAYLOAD },
    { IB_WRITE, LAST | IMMEDIATE | PAYLOAD },
    { IB_WRITE, ONLY | RETH | PAYLOAD },
    { IB_WRITE, ONLY | RETH | IMMEDIATE | PAYLOAD },
    { IB_READ, ONLY | RETH },
    { IB_READ_RESPONSE, FIRST | AETH | PAYLOAD },
    { IB_READ_RESPONSE, PAYLOAD },
    { IB_READ_RESPONSE, LAST | AETH | PAYLOAD },
    { IB_READ_RESPONSE, ONLY | AETH | PAYLOAD },
    { IB_ACK, ONLY | AETH },
    { IB_ATOMIC_ACK, ONLY | AETH | ORIGINAL },
    { IB_COMPARE_SWAP, ONLY | ATOMIC_ETH },
    { IB_FETCH_ADD, ONLY | ATOMIC_ETH },
    { },                        /* RD's resync */
    { IB_SEND_INVALIDATE, LAST | IETH | PAYLOAD },
    { IB_SEND_INVALIDATE, ONLY | IETH | PAYLOAD },
};

static unsigned find_opcode(const IHPacket *p)
{
    unsigned wanted = (p->first ? FIRST : 0) | (p->last ? LAST : 0) |
                      (p->has_immediate ? IMMEDIATE : 0);

    for (unsigned i = 0; i < ARRAY_SIZE(opcodes); i++) {
        if (opcodes[i].operation == p->operation &&
            (opcodes[i].parts & (ONLY | IMMEDIATE)) == wanted) {
            return i;
        }
    }
    g_assert_not_reached();
}

uint8_t ih_packet_opcode(const IHPacket *p)
{
    return p->transport << ih_width(BTH_OPERATION) | find_opcode(p);
}

/* @packet must be long enough for its BTH */
bool ih_packet_is_ack(const uint8_t *packet)
{
    bool global = ih_get(packet, LRH_NEXT) == LRH_NEXT_GRH;
    unsigned index = ih_get(packet + LRH_SIZE + (global ? GRH_SIZE : 0),
                            BTH_OPERATION);

    return index < ARRAY_SIZE(opcodes) && opcodes[index].operation == IB_ACK;
}

static unsigned parts_of(unsigned transport, unsigned index)
{
    return opcodes[index].parts | (transport == IB_UD ? DETH : 0);
}

static size_t extensions_size(unsigned parts)
{
    return (parts & DETH ? DETH_SIZE : 0) + (parts & RETH ? RETH_SIZE : 0) +
           (parts & ATOMIC_ETH ? ATOMIC_ETH_SIZE : 0) +
           (parts & AETH ? AETH_SIZE : 0) +
           (parts & ORIGINAL ? ATOMIC_SIZE : 0) +
           (parts & IETH ? IETH_SIZE : 0) +
           (parts & IMMEDIATE ? IMMEDIATE_SIZE : 0);
}

static void build_extensions(const IHPacket *p, unsigned parts, uint8_t *at)
{
    if (parts & DETH) {
        ih_set(at, DETH_QKEY, p->qkey);
        ih_set(at, DETH_SOURCE_QPN, p->source_qpn);
        at += DETH_SIZE;
    }
    if (parts & (RETH | ATOMIC_ETH)) {
        ih_set(at, RETH_ADDRESS, p->address);
        ih_set(at, RETH_KEY, p->rkey);
    }
    if (parts & RETH) {
        ih_set(at, RETH_LENGTH, p->total_length);
        at += RETH_SIZE;
    }
    if (parts & ATOMIC_ETH) {
        ih_set(at, ATOMIC_ETH_SWAP_ADD, p->swap_add);
        ih_set(at, ATOMIC_ETH_COMPARE, p->compare);
    }
    if (parts & AETH) {
        ih_set(at, AETH_KIND, p->ack_kind);
        ih_set(at, AETH_CODE, p->ack_code);
        ih_set(at, AETH_MSN, p->msn);
    }
    if (parts & ORIGINAL) {
        stq_be_p(at + AETH_SIZE, p->original);
    }
    if (parts & IETH) {
        ih_set(at, IETH_KEY, p->rkey);
    }
    if (parts & IMMEDIATE) {
        stl_be_p(at, p->immediate);
    }
}

static void parse_extensions(IHPacket *p, unsigned parts, const uint8_t *at)
{
    if (parts & DETH) {
        p->qkey = ih_get(at, DETH_QKEY);
        p->source_qpn = ih_get(at, DETH_SOURCE_QPN);
        at += DETH_SIZE;
    }
    if (parts & (RETH | ATOMIC_ETH)) {
        p->address = ih_get(at, RETH_ADDRESS);
        p->rkey = ih_get(at, RETH_KEY);
    }
    if (parts & RETH) {
        p->total_length = ih_get(at, RETH_LENGTH);
        at += RETH_SIZE;
    }
    if (parts & ATOMIC_ETH) {
        p->swap_add = ih_get(at, ATOMIC_ETH_SWAP_ADD);
        p->compare = ih_get(at, ATOMIC_ETH_COMPARE);
    }
    if (parts & AETH) {
        p->ack_kind = ih_get(at, AETH_KIND);
        p->ack_code = ih_get(at, AETH_CODE);
        p->msn = ih_get(at, AETH_MSN);
    }
    if (parts & ORIGINAL) {
        p->original = ldq_be_p(at + AETH_SIZE);
    }
    if (parts & IETH) {
        p->rkey = ih_get(at, IETH_KEY);
    }
    if (parts & IMMEDIATE) {
        p->immediate = ldl_be_p(at);
    }
}

static void build_routing(const IHPacket *p, uint8_t *buf, size_t size)
{
    uint8_t *grh = buf + LRH_SIZE;

    ih_set(buf, LRH_VL, p->vl);
    ih_set(buf, LRH_SL, p->sl);
    ih_set(buf, LRH_NEXT, p->global ? LRH_NEXT_GRH : LRH_NEXT_BTH);
    ih_set(buf, LRH_DLID, p->dlid);
    ih_set(buf, LRH_WORDS, size / 4);
    ih_set(buf, LRH_SLID, p->slid);
    if (p->global) {
        memcpy(grh, p->grh, GRH_SIZE);
        ih_set(grh, GRH_VERSION, GRH_IP_VERSION);
        ih_set(grh, GRH_LENGTH, size - LRH_SIZE - GRH_SIZE);
        ih_set(grh, GRH_NEXT, GRH_NEXT_BTH);
    }
}

size_t ih_packet_build(const IHPacket *p, uint8_t buf[IH_MAX_PACKET])
{
    unsigned index = find_opcode(p);
    unsigned parts = parts_of(p->transport, index);
    uint8_t *bth = buf + LRH_SIZE + (p->global ? GRH_SIZE : 0);
    size_t headers = bth - buf + BTH_SIZE + extensions_size(parts);
    unsigned pad = -p->length % 4;
    size_t size = headers + p->length + pad + ICRC_SIZE;

    assert(p->length <= IH_MAX_MTU);
    memset(buf, 0, size);
    build_routing(p, buf, size);
    ih_set(bth, BTH_TRANSPORT, p->transport);
    ih_set(bth, BTH_OPERATION, index);
    ih_set(bth, BTH_SOLICITED, p->solicited);
    ih_set(bth, BTH_MIGRATED, p->migrated);
    ih_set(bth, BTH_PAD, pad);
    ih_set(bth, BTH_PKEY, p->pkey);
    ih_set(bth, BTH_DEST_QPN, p->dest_qpn);
    ih_set(bth, BTH_ACK_REQUEST, p->ack_request);
    ih_set(bth, BTH_PSN, p->psn);
    build_extensions(p, parts, bth + BTH_SIZE);
    if (p->length) {
        memcpy(buf + headers, p->payload, p->length);
    }
    return size;
}

static bool opcode_exists(unsigned transport, unsigned index)
{
    if (index >= ARRAY_SIZE(opcodes) || !opcodes[index].operation) {
        return false;
    }
    switch (transport) {
    case IB_RC:
        return true;
    case IB_UC:
        return opcodes[index].operation <= IB_WRITE;
    case IB_UD:
        return opcodes[index].operation == IB_SEND &&
               (opcodes[index].parts & ONLY) == ONLY;
    default:
        return false;
    }
}

/* @size counts from the BTH up to the ICRC, and is at least BTH_SIZE */
static bool parse_transport(IHPacket *p, const uint8_t *bth, size_t size)
{
    unsigned index = ih_get(bth, BTH_OPERATION);
    unsigned pad = ih_get(bth, BTH_PAD);
    unsigned parts;
    size_t headers;

    p->transport = ih_get(bth, BTH_TRANSPORT);
    if (ih_get(bth, BTH_VERSION) || !opcode_exists(p->transport, index)) {
        return false;
    }
    parts = parts_of(p->transport, index);
    headers = BTH_SIZE + extensions_size(parts);
    if (size < headers + pad) {
        return false;
    }

    p->operation = opcodes[index].operation;
    p->first = parts & FIRST;
    p->last = parts & LAST;
    p->has_immediate = parts & IMMEDIATE;
    p->solicited = ih_get(bth, BTH_SOLICITED);
    p->migrated = ih_get(bth, BTH_MIGRATED);
    p->pkey = ih_get(bth, BTH_PKEY);
    p->dest_qpn = ih_get(bth, BTH_DEST_QPN);
    p->ack_request = ih_get(bth, BTH_ACK_REQUEST);
    p->psn = ih_get(bth, BTH_PSN);
    parse_extensions(p, parts, bth + BTH_SIZE);
    p->payload = bth + headers;
    p->length = size - headers - pad;
    return p->length <= (parts & PAYLOAD ? IH_MAX_MTU : 0);
}

static bool parse_grh(IHPacket *p, const uint8_t *grh, size_t size)
{
    memcpy(p->grh, grh, GRH_SIZE);
    return ih_get(grh, GRH_VERSION) == GRH_IP_VERSION &&
           ih_get(grh, GRH_NEXT) == GRH_NEXT_BTH &&
           ih_get(grh, GRH_LENGTH) == size - GRH_SIZE;
}

bool ih_packet_parse(IHPacket *p, const uint8_t *buf, size_t size)
{
    size_t routing;

    if (size < LRH_SIZE || ih_get(buf, LRH_WORDS) * 4 != size ||
        ih_get(buf, LRH_VERSION) || ih_get(buf, LRH_NEXT) < LRH_NEXT_BTH) {
        return false;
    }
    *p = (IHPacket) {
        .vl = ih_get(buf, LRH_VL),
        .sl = ih_get(buf, LRH_SL),
        .dlid = ih_get(buf, LRH_DLID),
        .slid = ih_get(buf, LRH_SLID),
        .global = ih_get(buf, LRH_NEXT) == LRH_NEXT_GRH,
    };
    routing = LRH_SIZE + (p->global ? GRH_SIZE : 0);
    if (size < routing + BTH_SIZE + ICRC_SIZE ||
        (p->global && !parse_grh(p, buf + LRH_SIZE, size - LRH_SIZE))) {
        return false;
    }
    return parse_transport(p, buf + routing, size - routing - ICRC_SIZE);
}
