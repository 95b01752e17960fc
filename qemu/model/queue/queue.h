/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: event, completion and work queues
 */

#ifndef HW_INFINIHOST_QUEUE_H
#define HW_INFINIHOST_QUEUE_H

#include "../memory/memory.h"

typedef enum IHArming { CQ_UNARMED, CQ_ARMED_SOLICITED, CQ_ARMED } IHArming;

typedef struct IHCQ {
    uint32_t number;
    uint8_t context[CQC_SIZE];
    IHRing ring;
    IHBacking backing;
    IHRecord consumer_record, arm_record;
    unsigned users;

    IHArming arming;
    IHArming dropped_arming;    /* the widest among dropped doorbells */
    bool fired;
    uint8_t armed_sequence, fired_sequence;
    uint64_t since_solicited;   /* CQEs after the last solicited one */
} IHCQ;

/* Where a queue's WQEs are read from */
typedef struct IHWqeSpace {
    uint32_t key, pd, base_high;
} IHWqeSpace;

typedef struct IHSRQ {
    uint32_t number;
    uint8_t context[MEMFREE_SRQC_SIZE];
    IHWqeSpace space;
    IHBacking backing;
    IHRecord record;
    unsigned users;
    uint32_t uar;
    unsigned units;
    uint32_t next;
    uint16_t posted, taken, limit;
    bool failed;
} IHSRQ;

/* The data segments of a WQE, in their raw form */
typedef struct IHDataList {
    const uint8_t *start, *end;
    uint32_t pd;
    uint64_t length;
    bool zero_is_empty;         /* a byte count of 0 is not 2 GiB */
} IHDataList;

struct IHSendWqe {
    QTAILQ_ENTRY(IHSendWqe) entry;

    /* From the doorbell or the link */
    uint32_t address;
    uint8_t opcode, nds;
    bool fence, starts_batch;

    /* Once it has been fetched */
    uint8_t *bytes;
    IHOperation operation;      /* 0 if it sends nothing */
    bool has_immediate;
    IHDataList data;
    IHSyndrome syndrome;
    char *cause;                /* of the syndrome */
    bool decoded;

    bool started;
    uint32_t first_psn, packets;
};

typedef struct IHSendQueue {
    QTAILQ_HEAD(, IHSendWqe) wqes;  /* announced and not completed */
    IHSendWqe *next;                /* the one to transmit from */
    unsigned count;
    IHRecord record;
    uint16_t counter;
    bool recovered;                 /* its record may be ahead of doorbells */
    bool has_last;
    uint32_t last_address;
} IHSendQueue;

struct IHReceiveWqe {
    uint32_t address;
    unsigned nds;
    uint8_t bytes[WQE_MAX_SIZE];
    IHDataList data;
};

typedef struct IHReceiveQueue {
    GQueue announced;           /* Tavor mode: address plus NDS of each */
    IHRecord record;
    uint16_t counter;
    bool has_last;
    uint32_t last_link;         /* the NDA of the last one announced */
    IHReceiveWqe *current;      /* taken and not completed */
} IHReceiveQueue;

typedef struct IHRequester {
    uint32_t unacked_psn, next_psn, unsent_psn;
    unsigned reads;             /* reads and atomics under way */
    unsigned retries, rnr_retries;
    bool rewound;               /* and no progress has been made since */

    QEMUTimer *timer;
    int64_t deadline;           /* 0 if nothing is awaited */
    bool rnr_wait, probing;
    uint32_t probe;
} IHRequester;

typedef struct IHAtomicResult {
    uint32_t psn;
    uint64_t original;
} IHAtomicResult;

typedef struct IHResponder {
    uint32_t psn, msn;
    bool established, nak_sent;

    /* The message being received */
    IHOperation operation;
    uint64_t received;
    IHAccess target;

    GQueue responses;
    GQueue atomics;             /* IHAtomicResult, newest first */
    bool ack_due;
    IHAckKind ack_kind;
    uint8_t ack_code;
    uint32_t ack_psn;
} IHResponder;

struct IHQP {
    IHState *dev;
    uint32_t number;
    IHQPState state;
    IHTransport transport;
    uint8_t context[QPC_SIZE];
    IHWqeSpace space;
    IHBacking backing;
    IHCQ *send_cq, *receive_cq;
    IHSRQ *srq;
    bool report_drained;
    bool doomed;                /* fails at its next turn */
    char *last_failure;

    IHSendQueue sq;
    IHReceiveQueue rq;
    IHRequester requester;
    IHResponder responder;

    IHPort *ready_on;
    uint64_t ticket;
    QTAILQ_ENTRY(IHQP) ready_entry, flushing_entry;
};

static inline uint64_t ih_qp_get(const IHQP *qp, IHField f)
{
    return ih_get(qp->context, f);
}

static inline IHPort *ih_qp_port(const IHQP *qp)
{
    return &qp->dev->ports[ih_qp_get(qp, QPC_PORT) - 1];
}

static inline uint32_t ih_qp_mtu(const IHQP *qp)
{
    return 128 << ih_qp_get(qp, QPC_MTU);
}

static inline bool ih_qp_receives(const IHQP *qp)
{
    return qp->state != QP_INIT && qp->state != QP_ERR;
}

static inline bool ih_wqe_wants_data(const IHSendWqe *wqe)
{
    return wqe->operation >= IB_READ;
}

static inline uint32_t ih_ring_used(const IHRing *ring)
{
    return ring->producer - ring->consumer;
}

static inline IHCQ *ih_cq_find(IHState *s, uint32_t number)
{
    IHCQ *cq = g_hash_table_lookup(s->cqs, ih_slot(s, TABLE_CQC, number));

    return cq && cq->number == number ? cq : NULL;
}

static inline IHSRQ *ih_srq_find(IHState *s, uint32_t number)
{
    return g_hash_table_lookup(s->srqs, GUINT_TO_POINTER(number));
}

static inline IHQP *ih_qp_at_index(IHState *s, uint32_t number)
{
    return g_hash_table_lookup(s->qps, ih_slot(s, TABLE_QPC, number));
}

/* A QP in RESET does not exist */
static inline IHQP *ih_qp_find(IHState *s, uint32_t number)
{
    IHQP *qp = ih_qp_at_index(s, number);

    return qp && qp->number == number ? qp : NULL;
}

/* The port's QP0 or QP1 */
static inline IHQP *ih_special_qp(const IHPort *port, unsigned which)
{
    uint32_t first = port->dev->open.special_qpn[which];

    return first ? ih_qp_find(port->dev, first + port->number - 1) : NULL;
}

static inline IHEQ *ih_eq_find(IHState *s, unsigned eqn)
{
    return eqn < IH_EQS && s->open.eqs[eqn].live ? &s->open.eqs[eqn] : NULL;
}

/* ring.c */
bool ih_ring_push(IHState *s, IHRing *ring, IHRule rule, const uint8_t *entry);
void ih_ring_set_consumer(IHRing *ring, uint32_t index);

/* eq.c */
void ih_eq_push(IHState *s, unsigned eqn, const uint8_t *eqe);
void ih_event_post(IHState *s, const uint8_t *eqe);
void ih_event(IHState *s, IHEvent type, uint32_t number);
void ih_eq_late_events(void *opaque);
void ih_eq_late_interrupts(void *opaque);
void ih_eq_arm(IHState *s, unsigned eqn);
void ih_eq_set_consumer(IHState *s, unsigned eqn, uint32_t index);
bool ih_eq_doorbell(IHState *s, uint32_t uar, const uint8_t *doorbell);

/* cq.c */
bool ih_cq_push(IHState *s, IHCQ *cq, const uint8_t *cqe, bool solicited);
void ih_cq_fail(IHState *s, IHCQ *cq, unsigned status);
void ih_cq_notify(IHState *s, IHCQ *cq);
void ih_cq_refresh_consumer(IHState *s, IHCQ *cq);
void ih_cq_recover(IHState *s, IHCQ *cq, const uint8_t *record);
bool ih_cq_doorbell(IHState *s, uint32_t uar, const uint8_t *doorbell);

/* srq.c */
uint16_t ih_srq_available(IHState *s, IHSRQ *srq);
bool ih_srq_take(IHState *s, IHSRQ *srq, IHReceiveWqe *wqe);
bool ih_srq_doorbell(IHState *s, uint32_t uar, const uint8_t *doorbell);

/* progress.c; whoever wakes a QP runs the scheduler before going idle */
void ih_wake(IHQP *qp);
void ih_wake_senders(IHState *s);
void ih_unwake(IHQP *qp);
bool ih_qp_admit_wqe(IHQP *qp, unsigned waiting, unsigned capacity);
void ih_qp_doom(IHQP *qp);
void ih_qp_check_drained(IHQP *qp);

/* cqe.c */
void ih_qp_complete(IHQP *qp, IHCQ *cq, uint8_t *cqe, bool solicited);
void ih_qp_complete_error(IHQP *qp, bool send, uint32_t address_and_nds,
                          IHSyndrome syndrome, unsigned doorbells);

/* failure.c */
const char *ih_qp_state_name(const IHQP *qp);
const char *ih_transport_name(unsigned transport);
void ih_qp_explain_failure(IHQP *qp, IHSyndrome syndrome);
void ih_qp_explain_flush(IHQP *qp, const char *kind, unsigned count);

/* describe.c */
char *ih_describe_qps(Object *obj, Error **errp);

/* wqe.c */
void ih_wqe_judge(IHQP *qp, IHSendWqe *wqe, IHSyndrome syndrome);
bool ih_wqe_read(IHState *s, const IHWqeSpace *space, uint32_t address,
                 void *buf, size_t size);
bool ih_wqe_prefetch_send(IHQP *qp, IHSendWqe *wqe);
bool ih_wqe_fetch_send(IHQP *qp, IHSendWqe *wqe);
bool ih_wqe_fetch_receive(IHState *s, const IHWqeSpace *space,
                          IHReceiveWqe *wqe, bool shared);
bool ih_data_gather(IHState *s, const IHDataList *list, uint64_t offset,
                    uint8_t *buf, size_t size);
bool ih_data_scatter(IHState *s, const IHDataList *list, uint64_t offset,
                     const uint8_t *buf, size_t size);

/* sq.c */
bool ih_sq_doorbell(IHState *s, uint32_t uar, const uint8_t *doorbell);
void ih_sq_recover(IHQP *qp, const uint8_t *record);
void ih_sq_complete(IHQP *qp, IHSendWqe *wqe);
void ih_sq_flush(IHQP *qp, IHSyndrome first);
void ih_sq_discard(IHQP *qp);

/* rq.c */
bool ih_rq_doorbell(IHState *s, uint32_t uar, const uint8_t *doorbell);
unsigned ih_rq_waiting(IHQP *qp);
bool ih_rq_take(IHQP *qp);
IHSyndrome ih_rq_scatter(IHQP *qp, uint64_t offset, const uint8_t *buf,
                         size_t size);
void ih_rq_complete(IHQP *qp, const IHPacket *last, uint8_t *cqe);
void ih_rq_fail(IHQP *qp, IHSyndrome syndrome);
unsigned ih_rq_flush(IHQP *qp);

/* qp.c */
IHQP *ih_qp_new(IHState *s, uint32_t number);
void ih_qp_free(gpointer qp);
void ih_qp_enter_error(IHQP *qp);
void ih_qp_fail_send(IHQP *qp, IHSyndrome syndrome);
void ih_qp_migrate(IHQP *qp);
void ih_qp_flush_timer(void *opaque);

/* recovery.c */
void ih_recover_doorbells(void *opaque);

#endif
