// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibv_poll_cq(), and failed completions for both interfaces (cq.md sections 3 to 5). */
#include <config.h>

#include "decode.h"

const struct mthca_outcome mthca_send_outcomes[SEND_OPCODES] = {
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

/* False, with no queue changed, unless the CQE is a well-formed success. */
static inline ALWAYS_INLINE bool
decode_success(struct mthca_cq *cq, const struct mthca_cqe *cqe, struct ibv_wc *wc)
{
	struct mthca_qp *qp = find_qp(cq, cqe);

	if (unlikely(!qp))
		return false;

	wc->qp_num = qp->verbs.qp.qp_num;
	wc->byte_len = be32toh(cqe->byte_count);
	if (likely(cqe->queue & MTHCA_CQE_IS_SEND)) {
		size_t opcode = cqe->opcode;

		if (unlikely(!retire_send(qp, cqe, &wc->wr_id)))
			return false;
		wc->status = IBV_WC_SUCCESS;
		wc->vendor_err = 0;
		describe_send(opcode, wc);
		return true;
	}

	wc->status = IBV_WC_SUCCESS;
	wc->vendor_err = 0;
	describe_recv(cq, cqe, wc);
	return retire_recv(cq, qp, cqe, &wc->wr_id);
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
		.qp_num = qp->verbs.qp.qp_num,
	};
	describe_failure(cqe, wc);

	if (srq) {
		mthca_srq_retire(srq, slot, cq);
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

	mthca_backlog_make_room(cq, cq->unreported + 1);
	mthca_read_barrier();
	if (!decode_success(cq, cqe, wc) && !decode_failure(cq, cqe, wc, &kept))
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

/* Takes any one completion from a locked CQ, and counts it in cq->unreported. */
int mthca_cq_take(struct mthca_cq *cq, struct ibv_wc *wc)
{
	int err = try_take(cq, wc);

	if (err == EIO)
		discard(cq);
	return err;
}

/*
 * Takes over at the first CQE that is not a success, with @done entries filled
 * before @wc. So as not to lose those, a malformed one gets a call of its own.
 */
static MTHCA_OUT_OF_LINE int poll_rest(struct mthca_cq *cq, int max,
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
	if (!done && err == ENOENT && mthca_cq_has_ended(cq))
		err = mthca_refuse_stopped(cq->verbs.cq.context);

	mthca_cq_end_poll(cq, cq->variant);
	return !done && err == EIO ? -EIO : done;
}

static MTHCA_OUT_OF_LINE int poll_contended(struct mthca_cq *cq, int max,
					    struct ibv_wc *wc)
{
	mthca_cq_lock(cq, cq->variant);
	return poll_rest(cq, max, wc, 0);
}

/*
 * How many CQEs one barrier should serve: those that are ready from @cqe on, up to
 * @most and the ring's end. On x86, looking ahead would cost more than the barriers.
 */
static inline size_t run_length(const struct mthca_cq *cq, const struct mthca_cqe *cqe,
				size_t most)
{
	size_t length = 1;

	most = MTHCA_HOST_IS_X86 ? 1 : min_t(size_t, most, cq->ring_end - cqe);
	while (length != most && mthca_cqe_is_ready(cqe + length))
		length++;
	return length;
}

/* Goes on from poll_first(), which has filled @wc and seen that another CQE is ready. */
static MTHCA_OUT_OF_LINE int poll_more(struct mthca_cq *cq, int max,
				       struct ibv_wc *wc)
{
	struct mthca_cqe *cqe = mthca_cq_next(cq);
	size_t run = 0;
	int done = 1;

	mthca_backlog_make_room(cq, max);
	do {
		if (!run) {
			run = run_length(cq, cqe, max - done);
			mthca_read_barrier();
		}
		if (unlikely(!decode_success(cq, cqe, ++wc)))
			return poll_rest(cq, max, wc, done);
		cqe = mthca_cq_consume(cq, cqe);
	} while (++done != max && (--run || mthca_cqe_is_ready(cqe)));

	return mthca_cq_finish(cq, done, cq->variant);
}

/* The common case, one success. All else is a jump, so it saves few registers. */
static inline ALWAYS_INLINE int poll_first(struct mthca_cq *cq, int max,
					   struct ibv_wc *wc, unsigned int variant)
{
	struct mthca_cqe *cqe;

	if (unlikely(!mthca_cq_try_lock(cq, variant)))
		return poll_contended(cq, max, wc);

	cqe = mthca_cq_next(cq);
	if (unlikely(max <= 0) || unlikely(!mthca_cqe_is_ready(cqe)))
		return poll_rest(cq, max, wc, 0);

	mthca_read_barrier();
	if (unlikely(!decode_success(cq, cqe, wc)))
		return poll_rest(cq, max, wc, 0);

	cqe = mthca_cq_consume(cq, cqe);
	if (max != 1 && mthca_cqe_is_ready(cqe))
		return poll_more(cq, max, wc);

	return mthca_cq_finish(cq, 1, variant);
}

#define DEFINE_POLL(name, mode, variant)                                       \
	static int name##mode(struct mthca_cq *cq, int max, struct ibv_wc *wc) \
	{                                                                      \
		return poll_first(cq, max, wc, variant);                       \
	}

MTHCA_MODES(DEFINE_POLL, poll_unlocked, 0)
MTHCA_MODES(DEFINE_POLL, poll, MTHCA_LOCKED)

mthca_poll_fn *mthca_poll_routine(unsigned int variant)
{
	static mthca_poll_fn *const routines[] = {
		MTHCA_MODES(MTHCA_BY_VARIANT, poll_unlocked, 0)
		MTHCA_MODES(MTHCA_BY_VARIANT, poll, MTHCA_LOCKED)
	};

	return routines[variant];
}

int mthca_cq_poll(struct ibv_cq *ibcq, int max, struct ibv_wc *wc)
{
	struct mthca_cq *cq = mthca_cq_of(ibcq);

	return mthca_cq_is_idle(cq) ? 0 : cq->poll(cq, max, wc);
}
