/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: InfiniBand packets; independent of the device
 */

#ifndef HW_INFINIHOST_PACKET_H
#define HW_INFINIHOST_PACKET_H

#include "../layout/field.h"

enum {
    LRH_VL = IH_BITS(0, 31, 28),
    LRH_VERSION = IH_BITS(0, 27, 24),
    LRH_SL = IH_BITS(0, 23, 20),
    LRH_NEXT = IH_BITS(0, 17, 16),
    LRH_DLID = IH_BITS(0, 15, 0),
    LRH_WORDS = IH_BITS(4, 26, 16),
    LRH_SLID = IH_BITS(4, 15, 0),
    LRH_SIZE = 8,
    LRH_NEXT_BTH = 2,
    LRH_NEXT_GRH = 3,

    GRH_VERSION = IH_BITS(0, 31, 28),
    GRH_TCLASS = IH_BITS(0, 27, 20),
    GRH_FLOW_LABEL = IH_BITS(0, 19, 0),
    GRH_LENGTH = IH_BITS(4, 31, 16),
    GRH_NEXT = IH_BITS(4, 15, 8),
    GRH_HOP_LIMIT = IH_BITS(4, 7, 0),
    GRH_SGID = IH_BYTES(8, 16),
    GRH_DGID = IH_BYTES(24, 16),
    GRH_SIZE = 40,
    GRH_IP_VERSION = 6,
    GRH_NEXT_BTH = 0x1b,

    BTH_SIZE = 12,
    ICRC_SIZE = 4,
    VCRC_SIZE = 2,
    GID_SIZE = 16,
    ATOMIC_SIZE = 8,

    IH_MAX_MTU = 2048,
    IH_MAX_PACKET = IH_MAX_MTU + 128,
    IH_MAX_FRAME = IH_MAX_PACKET + 32,

    VL_MANAGEMENT = 15,
    LID_FIRST_MULTICAST = 0xc000,
    LID_PERMISSIVE = 0xffff,
    QPN_MULTICAST = 0xffffff,
    PSN_MASK = 0xffffff,
    PKEY_FULL_MEMBER = 0x8000,
    PKEY_DEFAULT = 0xffff,
};

typedef enum IHOperation {
    IB_SEND = 1,
    IB_WRITE,
    IB_READ,
    IB_COMPARE_SWAP,
    IB_FETCH_ADD,
    IB_SEND_INVALIDATE,         /* the last packet of such a send */
    IB_READ_RESPONSE,
    IB_ACK,
    IB_ATOMIC_ACK,
} IHOperation;

enum { IB_RC = 0, IB_UC = 1, IB_UD = 3 };

/* What an AETH says; each kind comes with a five-bit code */
typedef enum IHAckKind { AETH_ACK = 0, AETH_RNR = 1, AETH_NAK = 3 } IHAckKind;

enum {
    NAK_SEQUENCE,
    NAK_INVALID_REQUEST,
    NAK_ACCESS,
    NAK_OPERATION,
    ACK_NO_CREDITS = 0x1f,
};

typedef struct IHPacket {
    uint8_t vl, sl;
    uint16_t dlid, slid;
    bool global;
    uint8_t grh[GRH_SIZE];

    /* The opcode, taken apart */
    uint8_t transport;
    IHOperation operation;
    bool first, last, has_immediate;

    bool solicited, migrated, ack_request;
    uint16_t pkey;
    uint32_t dest_qpn, psn;

    uint32_t qkey, source_qpn;
    uint64_t address;
    uint32_t rkey, total_length;
    uint64_t swap_add, compare, original;
    IHAckKind ack_kind;
    uint8_t ack_code;
    uint32_t msn;
    uint32_t immediate;

    const uint8_t *payload;
    uint32_t length;
} IHPacket;

static inline uint32_t ih_psn_add(uint32_t psn, uint32_t count)
{
    return (psn + count) & PSN_MASK;
}

/* Steps forward from @from to @to */
static inline uint32_t ih_psn_span(uint32_t from, uint32_t to)
{
    return (to - from) & PSN_MASK;
}

static inline bool ih_lid_is_multicast(uint16_t lid)
{
    return lid >= LID_FIRST_MULTICAST && lid != LID_PERMISSIVE;
}

static inline bool ih_pkeys_match(uint16_t a, uint16_t b)
{
    return (a & ~PKEY_FULL_MEMBER) && !((a ^ b) & ~PKEY_FULL_MEMBER) &&
           ((a | b) & PKEY_FULL_MEMBER);
}

/*
 * packet.c
 *
 * A packet runs from the LRH through the space for the ICRC.  A frame is what
 * a link carries: a packet with both CRCs, or its RoCEv2 form.
 */
uint8_t ih_packet_opcode(const IHPacket *p);
bool ih_packet_is_ack(const uint8_t *packet);
size_t ih_packet_build(const IHPacket *p, uint8_t buf[IH_MAX_PACKET]);
/* On success, p->payload points into @buf */
bool ih_packet_parse(IHPacket *p, const uint8_t *buf, size_t size);

/* crc.c; an ICRC may be taken in parts, beginning with 0 */
uint32_t ih_icrc(uint32_t so_far, const uint8_t *bytes, size_t size);
uint16_t ih_vcrc(const uint8_t *bytes, size_t size);

/* frame.c; each returns the size of the result, or 0 for unfit input */
size_t ih_frame_seal(uint8_t frame[IH_MAX_FRAME], const uint8_t *packet,
                     size_t size);
size_t ih_frame_check(const uint8_t *frame, size_t size);
size_t ih_roce_wrap(uint8_t frame[IH_MAX_FRAME], const uint8_t *packet,
                    size_t size);
size_t ih_roce_unwrap(uint8_t packet[IH_MAX_PACKET], const uint8_t *frame,
                      size_t size);

/* pcap.c; on failure they set errno */
bool ih_pcap_begin(FILE *file);
bool ih_pcap_add(FILE *file, unsigned port, const uint8_t *frame, size_t size);

#endif
