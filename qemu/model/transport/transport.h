/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the RC, UC and UD transports
 */

#ifndef HW_INFINIHOST_TRANSPORT_H
#define HW_INFINIHOST_TRANSPORT_H

#include "../link/link.h"

/* Packets that a QP may send in one turn */
#define IH_BURST 16

static inline uint32_t ih_packet_count(const IHQP *qp, uint64_t length)
{
    return length ? DIV_ROUND_UP(length, ih_qp_mtu(qp)) : 1;
}

/* Atomic operands are in the byte order that INIT_HCA declared */
static inline uint64_t ih_load_operand(const IHState *s, const uint8_t *bytes)
{
    return ih_config(s, HCA_BIG_ENDIAN) ? ldq_be_p(bytes) : ldq_le_p(bytes);
}

static inline void ih_store_operand(const IHState *s, uint8_t *bytes,
                                    uint64_t value)
{
    stq_le_p(bytes, ih_config(s, HCA_BIG_ENDIAN) ? bswap64(value) : value);
}

/* connection.c */
bool ih_qp_listens(IHQP *qp, const IHPacket *p);
bool ih_qp_is_on(IHQP *qp, const IHPort *port);
bool ih_partition_admits(IHPort *port, const IHPacket *p, unsigned pkey_index);
void ih_connection_send(IHQP *qp, IHPacket *p);

/* requester.c; returns whether there is more to send */
bool ih_requester_run(IHQP *qp);

/* reliability.c */
void ih_rc_await_ack(IHQP *qp);
void ih_rc_response(IHQP *qp, const IHPacket *p);
void ih_rc_timer(void *opaque);
void ih_rc_resume(IHState *s);

/* inbound.c */
typedef enum IHOutcome {
    OUTCOME_DONE,
    OUTCOME_NOT_READY,
    OUTCOME_INVALID,
    OUTCOME_DENIED,
    OUTCOME_TOO_LONG,           /* the last two fail the receive WQE */
    OUTCOME_BAD_BUFFER,
} IHOutcome;

IHOutcome ih_inbound_place(IHQP *qp, const IHPacket *p);
void ih_inbound_fail(IHQP *qp, IHOutcome outcome);
void ih_uc_request(IHQP *qp, const IHPacket *p);

/* responder.c */
void ih_rc_request(IHQP *qp, const IHPacket *p);
bool ih_responder_run(IHQP *qp);

/* datagram.c */
IHSyndrome ih_datagram_send(IHQP *qp, const IHSendWqe *wqe);
IHSyndrome ih_raw_send(IHQP *qp, const IHSendWqe *wqe);
void ih_datagram_receive(IHQP *qp, IHPort *port, const IHPacket *p);
void ih_special_receive(IHPort *port, const IHPacket *p);

/* multicast.c */
const uint8_t *ih_group_at(IHState *s, uint32_t index);
uint32_t ih_group_hash(const IHState *s, const uint8_t *gid);
void ih_multicast_receive(IHPort *port, const IHPacket *p);

/* checksum.c; both take an IPoIB frame */
void ih_checksum_insert(uint8_t *frame, size_t size, bool ip, bool l4);
void ih_checksum_report(const uint8_t *frame, size_t size, uint8_t *cqe);

/* receive.c */
void ih_port_receive(IHPort *port, const uint8_t *packet, size_t size);

/* scheduler.c */
void ih_schedule(void *opaque);

#endif
