// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Turning CQEs into work completions (cq.md sections 2 to 5). */
#include <config.h>

#include "cq.h"
#include "wq.h"

#define SEND_OPCODES (MTHCA_LINK_OPCODE + 1)
#define GOOD_CHECKSUM 0xff
#define RECV_BIT(opcode) (UINT32_C(1) << ((opcode) & MTHCA_CQE_RECV_OPCODE))

static const struct {
	enum ibv_wc_opcode opcode;
	unsigned int flags;
} send_outcomes[SEND_OPCODES] = {
	[MTHCA_WQE_WRITE] = { IBV_WC_RDMA_WRITE, 0 },
	[MTHCA_WQE_WRITE_IMM] = { IBV_WC_RDMA_WRITE, IBV_WC_WITH_IMM },
	[MTHCA_WQE_SEND] = { IBV_WC_SEND, 0 },
	[MTHCA_WQE_SEND_IMM] = { IBV_WC_SEND, IBV_WC_WITH_IMM },
	[MTHCA_WQE_READ] = { IBV_WC_RDMA_READ, 0 },
	[MTHCA_WQE_CMP_SWAP] = { IBV_WC_COMP_SWAP, 0 },
	[MTHCA_WQE_FETCH_ADD] = { IBV_WC_FETCH_ADD, 0 },
	[MTHCA_WQE_BIND] = { IBV_WC_BIND_MW, 0 },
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

static __always_inline struct mthca_qp *find_qp(const struct mthca_cq *cq,
						const struct mthca_cqe *cqe)
{
	uint32_t qpn = be32toh(cqe->qpn);
	struct mthca_qp *qp = cq->qps[qpn & cq->qp_mask];

	return likely(qp && qp->verbs.qp.qp_num == qpn) ? qp : NULL;
}

static __always_inline bool
decode_send(struct mthca_qp *qp, const struct mthca_cqe *cqe, struct ibv_wc *wc)
{
	size_t opcode = cqe->opcode;
	struct mthca_slot *slot;

	/* One test sets aside atomics, binds and both kinds of error. */
	if (unlikely(opcode > MTHCA_WQE_READ)) {
		if (opcode >= SEND_OPCODES)
			return false;
		/* The card leaves the count of an atomic undefined. */
		if (opcode == MTHCA_WQE_CMP_SWAP || opcode == MTHCA_WQE_FETCH_ADD)
			wc->byte_len = MTHCA_ATOMIC_BYTES;
	}
	if (!mthca_wq_find(&qp->sq, be32toh(cqe->wqe) - qp->sq.base, &slot))
		return false;

	wc->status = IBV_WC_SUCCESS;
	wc->opcode = send_outcomes[opcode].opcode;
	wc->vendor_err = 0;
	wc->wc_flags = send_outcomes[opcode].flags;
	wc->wr_id = slot->wr_id;
	mthca_wq_retire(&qp->sq, slot);
	return true;
}

/* For a field within one byte, which is cheaper to load than to extract. */
static __always_inline unsigned int small_field(const __be32 *word, uint32_t mask)
{
	unsigned int lowest = __builtin_ctz(mask);
	const uint8_t *bytes = (const uint8_t *)word;

	return (bytes[sizeof(*word) - 1 - lowest / 8] >> (lowest % 8)) & (mask >> lowest);
}

static __always_inline bool checksum_is_good(const struct mthca_cqe *cqe)
{
	return small_field(&cqe->source, MTHCA_CQE_IP_OK) &&
	       small_field(&cqe->csum_hi, MTHCA_CQE_CSUM_HI) == GOOD_CHECKSUM &&
	       small_field(&cqe->source_qp, MTHCA_CQE_CSUM_LO) == GOOD_CHECKSUM;
}

static __always_inline void decode_sender(const struct mthca_cqe *cqe,
					  struct ibv_wc *wc, unsigned int flags,
					  unsigned int variant)
{
	wc->src_qp = FIELD_GET(MTHCA_CQE_SOURCE_QPN, be32toh(cqe->source_qp));
	wc->slid = FIELD_GET(MTHCA_CQE_SLID, be32toh(cqe->source));
	wc->sl = small_field(&cqe->source, MTHCA_CQE_SL);
	wc->dlid_path_bits = small_field(&cqe->source, MTHCA_CQE_PATH_BITS);
	wc->wc_flags = flags | small_field(&cqe->source, MTHCA_CQE_GRH) * IBV_WC_GRH;
	if ((variant & MTHCA_MEMFREE) && unlikely(checksum_is_good(cqe)))
		wc->wc_flags |= IBV_WC_IP_CSUM_OK;
}

/* Both kinds of receive queue start at 0. A QP with an SRQ has an empty RQ. */
static __always_inline bool retire_recv(struct mthca_qp *qp,
					const struct mthca_cqe *cqe,
					struct ibv_wc *wc, unsigned int variant)
{
	uint32_t offset = be32toh(cqe->wqe);
	struct mthca_slot *slot;
	struct mthca_srq *srq;

	if (likely(mthca_wq_find(&qp->rq, offset, &slot))) {
		wc->wr_id = slot->wr_id;
		mthca_wq_retire(&qp->rq, slot);
		return true;
	}
	if (unlikely(!qp->verbs.qp.srq))
		return false;

	srq = mthca_srq_of(qp->verbs.qp.srq);
	if (!mthca_wq_find(&srq->wq, offset, &slot))
		return false;
	wc->wr_id = slot->wr_id;
	mthca_srq_retire(srq, slot, variant);
	return true;
}

static __always_inline bool
decode_message(struct mthca_qp *qp, const struct mthca_cqe *cqe,
	       struct ibv_wc *wc, enum ibv_wc_opcode opcode, unsigned int flags,
	       unsigned int variant)
{
	wc->status = IBV_WC_SUCCESS;
	wc->opcode = opcode;
	wc->vendor_err = 0;
	wc->pkey_index = 0;
	wc->slid = 0;
	if (qp->verbs.qp.qp_type == IBV_QPT_UD) {
		decode_sender(cqe, wc, flags, variant);
	} else {
		wc->src_qp = 0;
		wc->wc_flags = flags;
		wc->sl = 0;
		wc->dlid_path_bits = 0;
	}
	return retire_recv(qp, cqe, wc, variant);
}

static __always_inline bool decode_recv(struct mthca_qp *qp,
					const struct mthca_cqe *cqe,
					struct ibv_wc *wc, unsigned int variant)
{
	const uint32_t writes = RECV_BIT(MTHCA_RECV_WRITE_LAST_IMM) |
				RECV_BIT(MTHCA_RECV_WRITE_ONLY_IMM);
	const uint32_t with_imm = RECV_BIT(MTHCA_RECV_SEND_LAST_IMM) |
				  RECV_BIT(MTHCA_RECV_SEND_ONLY_IMM) | writes;
	const uint32_t errors = RECV_BIT(MTHCA_CQE_RECV_ERROR) |
				RECV_BIT(MTHCA_CQE_SEND_ERROR);
	unsigned int opcode = cqe->opcode;

	if (likely(!(RECV_BIT(opcode) & (with_imm | errors))))
		return decode_message(qp, cqe, wc, IBV_WC_RECV, 0, variant);
	if (unlikely(!(RECV_BIT(opcode) & with_imm)))
		return false;

	wc->imm_data = cqe->imm;
	return decode_message(qp, cqe, wc,
			      RECV_BIT(opcode) & writes ? IBV_WC_RECV_RDMA_WITH_IMM :
							  IBV_WC_RECV,
			      IBV_WC_WITH_IMM, variant);
}

/* False, with no queue changed, unless the CQE is a well-formed success. */
static __always_inline bool
decode_success(struct mthca_cq *cq, const struct mthca_cqe *cqe,
	       struct ibv_wc *wc, unsigned int variant)
{
	struct mthca_qp *qp = find_qp(cq, cqe);

	if (unlikely(!qp))
		return false;

	wc->qp_num = qp->verbs.qp.qp_num;
	wc->byte_len = be32toh(cqe->byte_count);
	if (likely(cqe->queue & MTHCA_CQE_IS_SEND))
		return decode_send(qp, cqe, wc);
	return decode_recv(qp, cqe, wc, variant);
}

/*
 * In Tavor mode one error CQE stands for a run of WQEs. If the run goes on
 * after @wqe, rewrites the CQE as the flush of the next one.
 */
static bool continue_flush(struct mthca_cqe *cqe,
			   const struct mthca_wqe_header *wqe)
{
	uint32_t error = be32toh(cqe->error);
	uint32_t doorbells = FIELD_GET(MTHCA_CQE_DOORBELLS, error);
	uint32_t link = be32toh(mthca_peek(&wqe->link_size));

	if (!(link & MTHCA_LINK_UNITS))
		return false;
	if (link & MTHCA_LINK_DOORBELL) {
		if (!doorbells)
			return false;
		doorbells--;
	}

	cqe->wqe = (wqe->link_addr & htobe32(MTHCA_LINK_ADDR)) |
		   htobe32(link & MTHCA_LINK_UNITS);
	cqe->error = htobe32(FIELD_PREP(MTHCA_CQE_SYNDROME, MTHCA_SYND_FLUSH) |
			     (error & MTHCA_CQE_VENDOR_ERR) | doorbells);
	return true;
}

static bool find_failed(struct mthca_qp *qp, struct mthca_wq *wq,
			const struct mthca_cqe *cqe, struct mthca_slot **slot)
{
	uint32_t offset = be32toh(cqe->wqe) - wq->base;

	/* Erratum: some firmware puts the RQ's last slot just before its first. */
	if (wq == &qp->rq && (int32_t)offset < 0)
		offset += wq->slot_count << wq->log_stride;
	return mthca_wq_find(wq, offset, slot);
}

static enum ibv_wc_status status_of(unsigned int syndrome)
{
	return syndrome < sizeof(statuses) && statuses[syndrome] ?
		statuses[syndrome] : IBV_WC_GENERAL_ERR;
}

/* False if the CQE is malformed. Sets *@kept if it has more to report. */
static bool decode_failure(struct mthca_cq *cq, struct mthca_cqe *cqe,
			   struct ibv_wc *wc, bool *kept)
{
	struct mthca_qp *qp = find_qp(cq, cqe);
	uint32_t error = be32toh(cqe->error);
	struct mthca_srq *srq = NULL;
	struct mthca_slot *slot;
	struct mthca_wq *wq;

	if (!qp || !mthca_cqe_is_error(cqe))
		return false;

	wq = mthca_cqe_is_send(cqe) ? &qp->sq : &qp->rq;
	if (wq == &qp->rq && qp->verbs.qp.srq) {
		srq = mthca_srq_of(qp->verbs.qp.srq);
		wq = &srq->wq;
	}

	if (!find_failed(qp, wq, cqe, &slot))
		return false;

	*wc = (struct ibv_wc){
		.wr_id = slot->wr_id,
		.status = status_of(FIELD_GET(MTHCA_CQE_SYNDROME, error)),
		.opcode = wq == &qp->sq ? IBV_WC_SEND : IBV_WC_RECV,
		.vendor_err = FIELD_GET(MTHCA_CQE_VENDOR_ERR, error),
		.qp_num = qp->verbs.qp.qp_num,
	};

	if (srq) {
		mthca_srq_retire(srq, slot, cq->variant);
		return true;
	}

	/* Once the slot is retired, another thread may post over its link. */
	*kept = !(cq->variant & MTHCA_MEMFREE) && continue_flush(cqe, slot->wqe);
	mthca_wq_retire(wq, slot);
	return true;
}

/* Returns ENOENT if there is no CQE, and EIO, leaving it, for a malformed one. */
static int try_take(struct mthca_cq *cq, struct ibv_wc *wc)
{
	struct mthca_cqe *cqe = mthca_cq_next(cq);
	bool kept = false;

	if (!mthca_cqe_is_ready(cqe))
		return ENOENT;

	udma_from_device_barrier();
	if (!decode_success(cq, cqe, wc, cq->variant) &&
	    !decode_failure(cq, cqe, wc, &kept))
		return EIO;

	if (!kept) {
		mthca_cq_consume(cq, cqe);
		cq->unreported++;
	}
	return 0;
}

static void discard(struct mthca_cq *cq)
{
	struct mthca_cqe *cqe = mthca_cq_next(cq);

	verbs_err(verbs_get_ctx(cq->verbs.cq.context),
		  "CQ %#x: dropped a completion for unknown QP %#x or WQE %#x\n",
		  cq->number, be32toh(cqe->qpn), be32toh(cqe->wqe));
	mthca_cq_consume(cq, cqe);
	cq->unreported++;
}

/* Takes any one completion from a locked CQ; mthca_cq_finish() must follow. */
int mthca_cq_take(struct mthca_cq *cq, struct ibv_wc *wc)
{
	int err = try_take(cq, wc);

	if (err == EIO)
		discard(cq);
	return err;
}

void mthca_cq_finish(struct mthca_cq *cq)
{
	if (cq->unreported)
		mthca_cq_report(cq, cq->unreported, cq->variant);
	cq->unreported = 0;
	mthca_cq_unlock(cq, cq->variant);
}

/*
 * Takes over at the first CQE that is not a success, with @done entries filled
 * before @wc. So as not to lose those, a malformed one gets a call of its own.
 */
static __out_of_line int poll_rest(struct mthca_cq *cq, int max,
				   struct ibv_wc *wc, int done)
{
	int err = 0;

	cq->unreported = done;
	while (done < max) {
		err = done ? try_take(cq, wc) : mthca_cq_take(cq, wc);
		if (err)
			break;
		done++;
		wc++;
	}

	mthca_cq_finish(cq);
	return !done && err == EIO ? -EIO : done;
}

static __out_of_line int poll_contended(struct mthca_cq *cq, int max,
					struct ibv_wc *wc)
{
	mthca_lock(&cq->lock, cq->variant);
	return poll_rest(cq, max, wc, 0);
}

static __always_inline int poll_done(struct mthca_cq *cq, int done,
				     unsigned int variant)
{
	mthca_cq_report(cq, done, variant);
	mthca_cq_unlock(cq, variant);
	return done;
}

/* Goes on from poll_first() when a second CQE is ready and wanted. */
static __always_inline int poll_more(struct mthca_cq *cq, int max,
				     struct ibv_wc *wc, unsigned int variant)
{
	struct mthca_cqe *cqe = mthca_cq_next(cq);
	int done = 1;

	do {
		udma_from_device_barrier();
		if (unlikely(!decode_success(cq, cqe, ++wc, variant)))
			return poll_rest(cq, max, wc, done);
		cqe = mthca_cq_consume(cq, cqe);
	} while (likely(++done != max) && likely(mthca_cqe_is_ready(cqe)));

	return poll_done(cq, done, variant);
}

static __always_inline int poll_first(struct ibv_cq *ibcq, int max,
				      struct ibv_wc *wc, mthca_poll_fn *more,
				      unsigned int variant)
{
	struct mthca_cq *cq = mthca_cq_of(ibcq);
	struct mthca_cqe *cqe;

	if (unlikely(!mthca_try_lock(&cq->lock, variant)))
		return poll_contended(cq, max, wc);

	cqe = mthca_cq_next(cq);
	if (unlikely(max <= 0) || unlikely(!mthca_cqe_is_ready(cqe)))
		return poll_rest(cq, max, wc, 0);

	udma_from_device_barrier();
	if (unlikely(!decode_success(cq, cqe, wc, variant)))
		return poll_rest(cq, max, wc, 0);

	cqe = mthca_cq_consume(cq, cqe);
	if (max != 1 && mthca_cqe_is_ready(cqe))
		return more(ibcq, max, wc);
	return poll_done(cq, 1, variant);
}

#define DEFINE_POLL(name, variant)                                             \
	static __out_of_line int name##_more(struct ibv_cq *ibcq, int max,     \
					     struct ibv_wc *wc)                \
	{                                                                      \
		return poll_more(mthca_cq_of(ibcq), max, wc, variant);         \
	}                                                                      \
	static int name(struct ibv_cq *ibcq, int max, struct ibv_wc *wc)       \
	{                                                                      \
		return poll_first(ibcq, max, wc, name##_more, variant);        \
	}

MTHCA_VARIANTS(DEFINE_POLL, poll, 0)

mthca_poll_fn *mthca_poll_routine(unsigned int variant)
{
	static mthca_poll_fn *const routines[] = {
		MTHCA_VARIANTS(MTHCA_BY_VARIANT, poll, 0)
	};

	return routines[variant];
}

int mthca_cq_poll(struct ibv_cq *ibcq, int max, struct ibv_wc *wc)
{
	struct mthca_cq *cq = mthca_cq_of(ibcq);

	return mthca_cq_is_idle(cq) ? 0 : cq->poll(ibcq, max, wc);
}
