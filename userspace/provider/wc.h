/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What a CQE says, as a work completion (cq.md sections 2 and 3). Both ways of
 * polling get every field but wr_id from here.
 */
#ifndef MTHCA_WC_H
#define MTHCA_WC_H

#include "cq.h"

#define SEND_OPCODES (MTHCA_LINK_OPCODE + 1)
#define GOOD_CHECKSUM 0xff

/* Sets of a receive CQE's opcodes */
#define RECV_BIT(opcode) (UINT32_C(1) << ((opcode) & MTHCA_CQE_RECV_OPCODE))
#define RECV_WRITES (RECV_BIT(MTHCA_RECV_WRITE_LAST_IMM) | RECV_BIT(MTHCA_RECV_WRITE_ONLY_IMM))
#define RECV_WITH_IMM (RECV_BIT(MTHCA_RECV_SEND_LAST_IMM) |                    \
		       RECV_BIT(MTHCA_RECV_SEND_ONLY_IMM) | RECV_WRITES)

/* What a send CQE's opcode means. */
static const struct meaning {
	uint16_t flags;
	uint8_t opcode;
	bool is_atomic;
} send_meanings[SEND_OPCODES] = {
	[MTHCA_WQE_WRITE] = { .opcode = IBV_WC_RDMA_WRITE },
	[MTHCA_WQE_WRITE_IMM] = { .opcode = IBV_WC_RDMA_WRITE, .flags = IBV_WC_WITH_IMM },
	[MTHCA_WQE_SEND] = { .opcode = IBV_WC_SEND },
	[MTHCA_WQE_SEND_IMM] = { .opcode = IBV_WC_SEND, .flags = IBV_WC_WITH_IMM },
	[MTHCA_WQE_READ] = { .opcode = IBV_WC_RDMA_READ },
	[MTHCA_WQE_CMP_SWAP] = { .opcode = IBV_WC_COMP_SWAP, .is_atomic = true },
	[MTHCA_WQE_FETCH_ADD] = { .opcode = IBV_WC_FETCH_ADD, .is_atomic = true },
	[MTHCA_WQE_BIND] = { .opcode = IBV_WC_BIND_MW },
};

/* The syndromes that are missing here become IBV_WC_GENERAL_ERR. */
static const uint8_t statuses[] = {
	[MTHCA_SYND_LOC_LEN] = IBV_WC_LOC_LEN_ERR,
	[MTHCA_SYND_LOC_QP_OP] = IBV_WC_LOC_QP_OP_ERR,
	[MTHCA_SYND_LOC_EEC_OP] = IBV_WC_LOC_EEC_OP_ERR,
	[MTHCA_SYND_LOC_PROT] = IBV_WC_LOC_PROT_ERR,
	[MTHCA_SYND_FLUSH] = IBV_WC_WR_FLUSH_ERR,
	[MTHCA_SYND_MW_BIND] = IBV_WC_MW_BIND_ERR,
	[MTHCA_SYND_BAD_RESP] = IBV_WC_BAD_RESP_ERR,
	[MTHCA_SYND_LOC_ACCESS] = IBV_WC_LOC_ACCESS_ERR,
	[MTHCA_SYND_REM_INV_REQ] = IBV_WC_REM_INV_REQ_ERR,
	[MTHCA_SYND_REM_ACCESS] = IBV_WC_REM_ACCESS_ERR,
	[MTHCA_SYND_REM_OP] = IBV_WC_REM_OP_ERR,
	[MTHCA_SYND_RETRY_EXC] = IBV_WC_RETRY_EXC_ERR,
	[MTHCA_SYND_RNR_RETRY_EXC] = IBV_WC_RNR_RETRY_EXC_ERR,
	[MTHCA_SYND_LOC_RDD_VIOL] = IBV_WC_LOC_RDD_VIOL_ERR,
	[MTHCA_SYND_REM_INV_RD_REQ] = IBV_WC_REM_INV_RD_REQ_ERR,
	[MTHCA_SYND_REM_ABORT] = IBV_WC_REM_ABORT_ERR,
	[MTHCA_SYND_INV_EECN] = IBV_WC_INV_EECN_ERR,
	[MTHCA_SYND_INV_EEC_STATE] = IBV_WC_INV_EEC_STATE_ERR,
};

static inline void describe_success(const struct mthca_cqe *cqe, struct ibv_wc *wc)
{
	wc->qp_num = be32toh(cqe->qpn);
	wc->byte_len = be32toh(cqe->byte_count);
	wc->status = IBV_WC_SUCCESS;
	wc->vendor_err = 0;
}

static inline void describe_send(const struct mthca_cqe *cqe, struct ibv_wc *wc)
{
	const struct meaning *meaning = &send_meanings[cqe->opcode];

	describe_success(cqe, wc);
	wc->opcode = meaning->opcode;
	wc->wc_flags = meaning->flags;
	/* The card leaves the count of an atomic undefined. */
	if (unlikely(meaning->is_atomic))
		wc->byte_len = MTHCA_ATOMIC_BYTES;
}

static inline bool checksum_is_good(const struct mthca_cqe *cqe)
{
	return unlikely(cqe->source & htobe32(MTHCA_CQE_IP_OK)) &&
	       FIELD_GET(MTHCA_CQE_CSUM_HI, be32toh(cqe->csum_hi)) == GOOD_CHECKSUM &&
	       FIELD_GET(MTHCA_CQE_CSUM_LO, be32toh(cqe->source_qp)) == GOOD_CHECKSUM;
}

static inline ALWAYS_INLINE void describe_recv(const struct mthca_cqe *cqe, struct ibv_wc *wc,
					       bool memfree)
{
	uint32_t source = be32toh(cqe->source), opcode = RECV_BIT(cqe->opcode);
	unsigned int flags = source & MTHCA_CQE_GRH ? IBV_WC_GRH : 0;

	if (memfree && checksum_is_good(cqe))
		flags |= IBV_WC_IP_CSUM_OK;

	describe_success(cqe, wc);
	wc->opcode = IBV_WC_RECV;
	if (opcode & RECV_WITH_IMM) {
		flags |= IBV_WC_WITH_IMM;
		wc->imm_data = cqe->imm;
		if (opcode & RECV_WRITES)
			wc->opcode = IBV_WC_RECV_RDMA_WITH_IMM;
	}
	wc->src_qp = FIELD_GET(MTHCA_CQE_SOURCE_QPN, be32toh(cqe->source_qp));
	wc->wc_flags = flags;
	wc->pkey_index = 0;	/* valid only on QP1, which no process can have */
	wc->slid = FIELD_GET(MTHCA_CQE_SLID, source);
	wc->sl = FIELD_GET(MTHCA_CQE_SL, source);
	wc->dlid_path_bits = FIELD_GET(MTHCA_CQE_PATH_BITS, source);
}

static inline void describe_failure(const struct mthca_cqe *cqe, struct ibv_wc *wc)
{
	uint32_t error = be32toh(cqe->error);
	uint32_t syndrome = FIELD_GET(MTHCA_CQE_SYNDROME, error);
	bool known = syndrome < sizeof(statuses) && statuses[syndrome];

	*wc = (struct ibv_wc){
		.status = known ? statuses[syndrome] : IBV_WC_GENERAL_ERR,
		.opcode = mthca_cqe_is_send(cqe) ? IBV_WC_SEND : IBV_WC_RECV,
		.vendor_err = FIELD_GET(MTHCA_CQE_VENDOR_ERR, error),
		.qp_num = be32toh(cqe->qpn),
	};
}

#endif
