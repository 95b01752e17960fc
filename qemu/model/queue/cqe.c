/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: writing the completions of a QP
 */

#include "qemu/osdep.h"
#include "queue.h"

/* What one real card left in the count that only Tavor mode defines */
#define MEMFREE_DOORBELLS 0xcc

/* What is defined of a CQE besides its QP, WQE, opcode and owner */
static void keep_error(IHQP *qp, uint8_t *to, const uint8_t *from)
{
    ih_copy_fields(to, from, IH_FIELDS(
        CQE_SYNDROME, CQE_NDS, ih_memfree(qp->dev) ? 0 : CQE_DOORBELLS));
}

static void keep_send(uint8_t *to, const uint8_t *from)
{
    unsigned opcode = ih_get(from, CQE_OPCODE);
    bool pulls = opcode >= WQE_OP_READ && opcode <= WQE_OP_FETCH_ADD;

    ih_copy_fields(to, from, IH_FIELDS(CQE_IS_SEND, pulls ? CQE_LENGTH : 0));
}

static void keep_receive(IHQP *qp, uint8_t *to, const uint8_t *from)
{
    /* Of the opcodes that end a message, the odd ones have an immediate */
    bool immediate = ih_get(from, CQE_OPCODE) % 2 ||
                     qp->transport == TRANSPORT_MLX;

    ih_copy_fields(to, from, IH_FIELDS(
        CQE_IS_SEND, CQE_LENGTH, CQE_GLOBAL, CQE_IP_OK,
        immediate ? CQE_IMMEDIATE : 0));
    if (qp->transport > TRANSPORT_UC) {
        ih_copy_fields(to, from, IH_FIELDS(CQE_SOURCE_QPN, CQE_SL,
                                           CQE_PATH_BITS, CQE_SLID));
    }
    if (ih_get(from, CQE_IP_OK)) {
        ih_copy_fields(to, from,
                       IH_FIELDS(CQE_CHECKSUM_HIGH, CQE_CHECKSUM_LOW));
    }
}

static void junk_cqe(IHQP *qp, uint8_t *cqe)
{
    uint8_t sound[ENTRY_SIZE];

    if (!ih_unkind(qp->dev, UNKIND_JUNK)) {
        return;
    }
    memcpy(sound, cqe, ENTRY_SIZE);
    ih_junk(qp->dev, cqe, ENTRY_SIZE);
    ih_copy_fields(cqe, sound, IH_FIELDS(CQE_VERSION, CQE_QPN, CQE_WQE,
                                         CQE_OPCODE, ENTRY_DEVICE_OWNED));
    if (ih_get(sound, CQE_OPCODE) >= CQE_OP_RECEIVE_ERROR) {
        keep_error(qp, cqe, sound);
    } else if (ih_get(sound, CQE_IS_SEND)) {
        keep_send(cqe, sound);
    } else {
        keep_receive(qp, cqe, sound);
    }
}

void ih_qp_complete(IHQP *qp, IHCQ *cq, uint8_t *cqe, bool solicited)
{
    ih_set(cqe, CQE_QPN, qp->number);
    if (ih_memfree(qp->dev) && ih_get(cqe, CQE_OPCODE) < CQE_OP_RECEIVE_ERROR) {
        ih_set(cqe, CQE_NDS, 0);
    }
    junk_cqe(qp, cqe);
    if (!ih_cq_push(qp->dev, cq, cqe, solicited)) {
        ih_because(qp->dev, "loses a completion, since CQ 0x%x, of %u entries, "
                   "%s", cq->number, cq->ring.size - 1,
                   ih_get(cq->context, CQC_STATUS) == RING_OVERFLOW ?
                   "has overflowed" : "cannot be written");
        ih_qp_explain_failure(qp, SYNDROME_NONE);
        ih_qp_doom(qp);
    }
}

void ih_qp_complete_error(IHQP *qp, bool send, uint32_t address_and_nds,
                          IHSyndrome syndrome, unsigned doorbells)
{
    bool memfree = ih_memfree(qp->dev);
    uint8_t cqe[ENTRY_SIZE] = { 0 };

    ih_set(cqe, CQE_SYNDROME, syndrome);
    ih_set(cqe, CQE_VENDOR_ERROR, syndrome >> 8);
    ih_set(cqe, CQE_DOORBELLS, memfree ? MEMFREE_DOORBELLS : doorbells);
    ih_set(cqe, CQE_SEND_ERROR_MARK, memfree && send);
    ih_set_address(cqe, CQE_WQE, address_and_nds);
    ih_set(cqe, CQE_NDS, address_and_nds);
    ih_set(cqe, CQE_OPCODE, send ? CQE_OP_SEND_ERROR : CQE_OP_RECEIVE_ERROR);
    ih_qp_complete(qp, send ? qp->send_cq : qp->receive_cq, cqe, true);
}
