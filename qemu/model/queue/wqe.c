/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: fetching and checking WQEs, and moving their data
 */

#include "qemu/osdep.h"
#include "queue.h"

#define RC BIT(TRANSPORT_RC)
#define CONNECTED (RC | BIT(TRANSPORT_UC))
#define ANY (CONNECTED | BIT(TRANSPORT_UD) | BIT(TRANSPORT_MLX))

#define HEADER_AND(...) IH_FIELDS( \
    LINK_WORDS, WQE_STRONG_ORDER, WQE_L4_CHECKSUM, WQE_IP_CHECKSUM, \
    WQE_SIGNALLED, WQE_EVENT, WQE_SOLICITED, WQE_ONE, WQE_IMMEDIATE, \
    ## __VA_ARGS__)

/* What comes before the data */
typedef struct Shape {
    unsigned units;
    const IHField *fields;
} Shape;

static const Shape plain_shape = { 1, HEADER_AND() };
static const Shape remote_shape = {
    2, HEADER_AND(WQE_REMOTE_ADDRESS, WQE_REMOTE_KEY)
};
static const Shape atomic_shape = {
    3, HEADER_AND(WQE_REMOTE_ADDRESS, WQE_REMOTE_KEY, WQE_SWAP_ADD, WQE_COMPARE)
};
static const Shape bind_shape = {
    3, HEADER_AND(WQE_BIND_RIGHTS, WQE_BIND_KEY, WQE_BIND_REGION,
                  WQE_BIND_START, WQE_BIND_LENGTH)
};
static const Shape tavor_ud_shape = {
    4, HEADER_AND(WQE_AV_KEY, WQE_AV_ADDRESS, WQE_DEST_QPN, WQE_QKEY)
};
static const Shape memfree_ud_shape = {
    4, HEADER_AND(WQE_AV, WQE_DEST_QPN, WQE_QKEY)
};
static const Shape mlx_shape = {
    1, IH_FIELDS(LINK_WORDS, MLX_VL15, MLX_KEEP_SLID, MLX_STATIC_RATE, MLX_SL,
                 WQE_SIGNALLED, WQE_EVENT, MLX_DLID)
};

static const struct {
    unsigned transports;
    const Shape *shape;
    IHOperation operation;
    IHField enable;
    bool has_immediate;
} opcodes[WQE_OP_COUNT] = {
    [WQE_OP_NOP] = { ANY, &plain_shape },
    [WQE_OP_WRITE] = { CONNECTED, &remote_shape, IB_WRITE, QPC_SEND_WRITE },
    [WQE_OP_WRITE_IMMEDIATE] = { CONNECTED, &remote_shape, IB_WRITE,
                                 QPC_SEND_WRITE, true },
    [WQE_OP_SEND] = { ANY, &plain_shape, IB_SEND },
    [WQE_OP_SEND_IMMEDIATE] = { ANY, &plain_shape, IB_SEND, 0, true },
    [WQE_OP_READ] = { RC, &remote_shape, IB_READ, QPC_SEND_READ },
    [WQE_OP_COMPARE_SWAP] = { RC, &atomic_shape, IB_COMPARE_SWAP,
                              QPC_SEND_ATOMIC },
    [WQE_OP_FETCH_ADD] = { RC, &atomic_shape, IB_FETCH_ADD, QPC_SEND_ATOMIC },
    [WQE_OP_BIND] = { CONNECTED, &bind_shape },
};

static bool is_inline(const uint8_t *segment)
{
    return ih_get(segment, DATA_INLINE);
}

static uint64_t segment_length(const IHDataList *list, const uint8_t *segment)
{
    uint64_t length = ih_get(segment, DATA_LENGTH);

    return length || is_inline(segment) || list->zero_is_empty ?
           length : 2 * GiB;
}

static uint64_t segment_size(const uint8_t *segment)
{
    return is_inline(segment) ?
           ROUND_UP(INLINE_HEADER + ih_get(segment, DATA_LENGTH), WQE_UNIT) :
           WQE_UNIT;
}

static IHAccess segment_access(const IHDataList *list, const uint8_t *segment,
                               bool write)
{
    return (IHAccess) {
        .key = ih_get(segment, DATA_KEY),
        .pd = list->pd,
        .right = write ? RIGHT_LOCAL_WRITE : RIGHT_LOCAL_READ,
        .address = ih_get(segment, DATA_ADDRESS),
        .size = segment_length(list, segment),
    };
}

static bool transfer(IHState *s, const IHDataList *list, uint64_t offset,
                     uint8_t *buf, size_t size, bool write)
{
    for (const uint8_t *at = list->start; size; at += segment_size(at)) {
        IHAccess a;

        assert(at < list->end);
        a = segment_access(list, at, write);
        if (offset >= a.size) {
            offset -= a.size;
            continue;
        }
        a.address += offset;
        a.size = MIN(size, a.size - offset);
        if (is_inline(at)) {
            memcpy(buf, at + INLINE_HEADER + offset, a.size);
        } else if (!(write ? ih_payload_write(s, &a, buf) :
                             ih_memory_read(s, &a, buf))) {
            return false;
        }
        buf += a.size;
        size -= a.size;
        offset = 0;
    }
    return true;
}

bool ih_data_gather(IHState *s, const IHDataList *list, uint64_t offset,
                    uint8_t *buf, size_t size)
{
    return transfer(s, list, offset, buf, size, false);
}

bool ih_data_scatter(IHState *s, const IHDataList *list, uint64_t offset,
                     const uint8_t *buf, size_t size)
{
    return transfer(s, list, offset, (uint8_t *)buf, size, true);
}

/* Add up the list; false if it is malformed */
static bool measure(IHState *s, IHDataList *list, bool allow_inline)
{
    list->zero_is_empty = ih_unkind_memfree(s, UNKIND_EMPTY_ENTRY);
    list->length = 0;
    for (const uint8_t *at = list->start; at < list->end;
         at += segment_size(at)) {
        if ((is_inline(at) && !allow_inline) ||
            segment_size(at) > list->end - at) {
            return false;
        }
        list->length += segment_length(list, at);
    }
    return true;
}

static bool has_empty_inline(const IHDataList *list)
{
    for (const uint8_t *at = list->start; at < list->end;
         at += segment_size(at)) {
        if (is_inline(at) && !ih_get(at, DATA_LENGTH)) {
            return true;
        }
    }
    return false;
}

static bool is_readable(IHState *s, const IHDataList *list)
{
    for (const uint8_t *at = list->start; at < list->end;
         at += segment_size(at)) {
        IHAccess a = segment_access(list, at, false);

        if (!is_inline(at) && a.size && !ih_memory_permits(s, &a)) {
            return false;
        }
    }
    return true;
}

bool ih_wqe_read(IHState *s, const IHWqeSpace *space, uint32_t address,
                 void *buf, size_t size)
{
    IHAccess a = {
        .key = space->key,
        .pd = space->pd,
        .right = RIGHT_LOCAL_READ,
        .address = deposit64(address, 32, 32, space->base_high),
        .size = size,
    };

    if (!ih_memory_read(s, &a, buf)) {
        ih_violation(s, RULE_QUEUES, "bad-key", "key 0x%x does not reach %zu "
                     "bytes of WQE at 0x%" PRIx64, a.key, size, a.address);
        return false;
    }
    return true;
}

static IHSyndrome malformed(IHQP *qp, const IHSendWqe *wqe, const char *why)
{
    ih_violation(qp->dev, RULE_QUEUES, "bad-wqe",
                 "QP 0x%x, WQE 0x%x, opcode 0x%x, %u units: %s",
                 qp->number, wqe->address, wqe->opcode, wqe->nds, why);
    ih_because(qp->dev, "the WQE is malformed: %s", why);
    return SYNDROME_LOCAL_OPERATION;
}

static const Shape *shape_of(const IHQP *qp, const IHSendWqe *wqe)
{
    if (wqe->operation && qp->transport == TRANSPORT_UD) {
        return ih_memfree(qp->dev) ? &memfree_ud_shape : &tavor_ud_shape;
    }
    return qp->transport == TRANSPORT_MLX ? &mlx_shape :
           opcodes[wqe->opcode].shape;
}

static IHSyndrome check_data(IHQP *qp, IHSendWqe *wqe)
{
    uint64_t longest = BIT_ULL(ih_qp_get(qp, QPC_LOG_MESSAGE));
    bool atomic = wqe->operation > IB_READ;

    if (!measure(qp->dev, &wqe->data, !ih_wqe_wants_data(wqe))) {
        return malformed(qp, wqe, "bad inline segment");
    }
    if (has_empty_inline(&wqe->data)) {
        malformed(qp, wqe, "an inline segment of 0 bytes");
        return SYNDROME_EMPTY_SEGMENT;
    }
    if (ih_unkind(qp->dev, UNKIND_EMPTY_WRITE) &&
        wqe->operation == IB_WRITE && !wqe->data.length) {
        ih_because(qp->dev, "unkind=empty-write refuses a write of 0 bytes");
        return SYNDROME_EMPTY_SEGMENT;
    }
    if (atomic && wqe->data.end - wqe->data.start != WQE_UNIT) {
        return malformed(qp, wqe, "an atomic takes one data pointer");
    }
    if ((atomic && wqe->data.length != ATOMIC_SIZE) ||
        wqe->data.length > longest) {
        ih_because(qp->dev, "the %s has %" PRIu64 " bytes, and %s %" PRIu64,
                   ih_operation_name(wqe->operation), wqe->data.length,
                   atomic ? "must have" : "this QP sends at most",
                   atomic ? ATOMIC_SIZE : longest);
        return SYNDROME_LOCAL_LENGTH;
    }
    return ih_wqe_wants_data(wqe) || is_readable(qp->dev, &wqe->data) ?
           SYNDROME_NONE : SYNDROME_LOCAL_PROTECTION;
}

static IHSyndrome decode_send(IHQP *qp, IHSendWqe *wqe)
{
    IHField enable = opcodes[wqe->opcode].enable;
    unsigned size = wqe->nds * WQE_UNIT;
    IHState *s = qp->dev;
    const Shape *shape;

    if (!(opcodes[wqe->opcode].transports & BIT(qp->transport))) {
        return malformed(qp, wqe, "not an opcode of this transport");
    }
    wqe->operation = opcodes[wqe->opcode].operation;
    wqe->has_immediate = opcodes[wqe->opcode].has_immediate;
    shape = shape_of(qp, wqe);
    if (wqe->nds < shape->units || size > ih_limit(s, LIM_SQ_WQE_SIZE) ||
        (ih_memfree(s) && wqe->nds > BIT(ih_qp_get(qp, QPC_LOG_SQ_UNITS)))) {
        return malformed(qp, wqe, "wrong size");
    }
    ih_check_reserved(s, RULE_QUEUES, "send WQE", wqe->bytes,
                      shape->units * WQE_UNIT, shape->fields);
    if (enable && !ih_qp_get(qp, enable)) {
        ih_because(s, "the QP may send no %s, as when max_rd_atomic is 0",
                   ih_operation_name(wqe->operation));
        return SYNDROME_NOT_ENABLED;
    }
    wqe->data.start = wqe->bytes + shape->units * WQE_UNIT;
    wqe->data.end = wqe->bytes + size;
    wqe->data.pd = qp->space.pd;
    return check_data(qp, wqe);
}

bool ih_wqe_prefetch_send(IHQP *qp, IHSendWqe *wqe)
{
    size_t size = MAX(wqe->nds, 1) * WQE_UNIT;
    g_autofree uint8_t *bytes = g_malloc(size);

    if (!ih_wqe_read(qp->dev, &qp->space, wqe->address, bytes, size)) {
        return false;
    }
    wqe->bytes = g_steal_pointer(&bytes);
    return true;
}

/* A faulty WQE fails only once it is the oldest, so it keeps the cause */
void ih_wqe_judge(IHQP *qp, IHSendWqe *wqe, IHSyndrome syndrome)
{
    wqe->syndrome = syndrome;
    wqe->cause = syndrome ? g_strdup(qp->dev->cause) : NULL;
}

/* False if it cannot be read; any other fault is left in wqe->syndrome */
bool ih_wqe_fetch_send(IHQP *qp, IHSendWqe *wqe)
{
    if (!wqe->bytes && !ih_wqe_prefetch_send(qp, wqe)) {
        return false;
    }
    wqe->decoded = true;
    ih_wqe_judge(qp, wqe, decode_send(qp, wqe));
    qp->dev->callbacks->fetched_send(qp, wqe);
    return true;
}

/* In Tavor mode the terminator's key can also be that of a real region */
static bool ends_list(IHState *s, const uint8_t *segment, bool shared)
{
    return ih_get(segment, DATA_KEY) == KEY_TERMINATOR &&
           (ih_memfree(s) || (shared && !ih_get(segment, DATA_LENGTH)));
}

bool ih_wqe_fetch_receive(IHState *s, const IHWqeSpace *space,
                          IHReceiveWqe *wqe, bool shared)
{
    const uint8_t *limit = wqe->bytes + wqe->nds * WQE_UNIT;
    IHDataList *list = &wqe->data;

    if (!ih_wqe_read(s, space, wqe->address, wqe->bytes, limit - wqe->bytes)) {
        return false;
    }
    ih_check_reserved(s, RULE_QUEUES, "receive WQE", wqe->bytes, WQE_UNIT,
                      IH_FIELDS(LINK_NDA, LINK_RECEIVE_ONE, LINK_DBD,
                                WQE_SIGNALLED, WQE_EVENT, WQE_IMMEDIATE,
                                shared ? 0 : LINK_NDS));
    list->pd = space->pd;
    list->start = list->end = wqe->bytes + WQE_UNIT;
    while (list->end < limit && !ends_list(s, list->end, shared)) {
        list->end += WQE_UNIT;
    }
    if (!measure(s, list, false)) {
        ih_violation(s, RULE_QUEUES, "bad-wqe",
                     "receive WQE 0x%x has an inline segment", wqe->address);
        list->length = 0;
    }
    return true;
}
