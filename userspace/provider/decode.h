/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What a CQE says, and whose it is (cq.md sections 2 to 4). */
#ifndef MTHCA_DECODE_H
#define MTHCA_DECODE_H

#include "cq.h"
#include "wq.h"

#define SEND_OPCODES (MTHCA_LINK_OPCODE + 1)
#define GOOD_CHECKSUM 0xff

/* Sets of a receive CQE's opcodes */
#define RECV_BIT(opcode) (UINT32_C(1) << ((opcode) & MTHCA_CQE_RECV_OPCODE))
#define RECV_WRITES (RECV_BIT(MTHCA_RECV_WRITE_LAST_IMM) | RECV_BIT(MTHCA_RECV_WRITE_ONLY_IMM))
#define RECV_WITH_IMM (RECV_BIT(MTHCA_RECV_SEND_LAST_IMM) |                    \
		       RECV_BIT(MTHCA_RECV_SEND_ONLY_IMM) | RECV_WRITES)

/* What a send CQE's opcode means. */
struct mthca_outcome {
	uint16_t flags;
	uint8_t opcode;
	bool is_atomic;
};

extern const struct mthca_outcome mthca_send_outcomes[SEND_OPCODES]
	__attribute__((visibility("hidden")));

static inline ALWAYS_INLINE struct mthca_qp *find_qp(const struct mthca_cq *cq,
						     const struct mthca_cqe *cqe)
{
	uint32_t qpn = be32toh(cqe->qpn);
	struct mthca_qp *qp = cq->qps[qpn & cq->qp_mask];

	return likely(qp && qp->verbs.qp.qp_num == qpn) ? qp : NULL;
}

/* These two are false, with no queue changed, unless the CQE is a well-formed success. */
static inline ALWAYS_INLINE bool
retire_send(struct mthca_qp *qp, const struct mthca_cqe *cqe, uint64_t *wr_id)
{
	struct mthca_slot *slot;

	if (unlikely(cqe->opcode >= SEND_OPCODES) ||
	    !mthca_wq_find(&qp->sq, be32toh(cqe->wqe) - qp->sq.base, &slot))
		return false;

	*wr_id = slot->wr_id;
	mthca_wq_retire(&qp->sq, slot);
	return true;
}

/* Both kinds of receive queue start at 0. A QP with an SRQ has an empty RQ. */
static inline ALWAYS_INLINE bool
retire_recv(const struct mthca_cq *cq, struct mthca_qp *qp,
	    const struct mthca_cqe *cqe, uint64_t *wr_id)
{
	uint32_t offset = be32toh(cqe->wqe);
	struct mthca_slot *slot;
	struct mthca_srq *srq;

	if (unlikely(mthca_cqe_is_error(cqe)))
		return false;
	if (likely(mthca_wq_find(&qp->rq, offset, &slot))) {
		*wr_id = slot->wr_id;
		mthca_wq_retire(&qp->rq, slot);
		return true;
	}
	if (unlikely(!qp->verbs.qp.srq))
		return false;

	srq = mthca_srq_of(qp->verbs.qp.srq);
	if (!mthca_wq_find(&srq->wq, offset, &slot))
		return false;
	*wr_id = slot->wr_id;
	mthca_srq_retire(srq, slot, cq);
	return true;
}

static inline void describe_send(size_t opcode, struct ibv_wc *wc)
{
	const struct mthca_outcome *outcome = &mthca_send_outcomes[opcode];

	wc->opcode = outcome->opcode;
	wc->wc_flags = outcome->flags;
	/* The card leaves the count of an atomic undefined. */
	if (unlikely(outcome->is_atomic))
		wc->byte_len = MTHCA_ATOMIC_BYTES;
}

static inline bool checksum_is_good(const struct mthca_cqe *cqe)
{
	return (cqe->source & htobe32(MTHCA_CQE_IP_OK)) &&
	       FIELD_GET(MTHCA_CQE_CSUM_HI, be32toh(cqe->csum_hi)) == GOOD_CHECKSUM &&
	       FIELD_GET(MTHCA_CQE_CSUM_LO, be32toh(cqe->source_qp)) == GOOD_CHECKSUM;
}

static inline ALWAYS_INLINE void describe_recv(const struct mthca_cq *cq,
					       const struct mthca_cqe *cqe,
					       struct ibv_wc *wc)
{
	uint32_t source = be32toh(cqe->source);

	wc->opcode = IBV_WC_RECV;
	wc->pkey_index = 0;
	wc->src_qp = FIELD_GET(MTHCA_CQE_SOURCE_QPN, be32toh(cqe->source_qp));
	wc->slid = FIELD_GET(MTHCA_CQE_SLID, source);
	wc->sl = FIELD_GET(MTHCA_CQE_SL, source);
	wc->dlid_path_bits = FIELD_GET(MTHCA_CQE_PATH_BITS, source);
	wc->wc_flags = source & MTHCA_CQE_GRH ? IBV_WC_GRH : 0;
	if (unlikely(checksum_is_good(cqe)) && (cq->variant & MTHCA_MEMFREE))
		wc->wc_flags |= IBV_WC_IP_CSUM_OK;

	if (unlikely(RECV_BIT(cqe->opcode) & RECV_WITH_IMM)) {
		if (RECV_BIT(cqe->opcode) & RECV_WRITES)
			wc->opcode = IBV_WC_RECV_RDMA_WITH_IMM;
		wc->wc_flags |= IBV_WC_WITH_IMM;
		wc->imm_data = cqe->imm;
	}
}

static inline void describe_failure(const struct mthca_cqe *cqe, struct ibv_wc *wc)
{
	wc->opcode = mthca_cqe_is_send(cqe) ? IBV_WC_SEND : IBV_WC_RECV;
	wc->vendor_err = FIELD_GET(MTHCA_CQE_VENDOR_ERR, be32toh(cqe->error));
}

#endif
