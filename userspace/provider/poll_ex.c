// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The ibv_start_poll() interface. A step points at its CQE, to decode what is asked
 * for. The card cannot reuse that entry before the poll has ended.
 */
#include <config.h>

#include "decode.h"

static struct mthca_cq *cq_of(struct ibv_cq_ex *ibcq)
{
	return container_of(ibcq, struct mthca_cq, verbs.cq_ex);
}

/* The general route, for any ready CQE. If the @first step fails, no end follows. */
static MTHCA_OUT_OF_LINE int step_to_any(struct mthca_cq *cq, bool first)
{
	struct ibv_wc wc;
	int err;

	/* A CQE that stands for several flushes is rewritten. */
	mthca_cq_copy_current(cq);
	err = mthca_cq_take(cq, &wc);
	if (!err) {
		cq->verbs.cq_ex.status = wc.status;
		cq->verbs.cq_ex.wr_id = wc.wr_id;
	} else if (first) {
		ibv_end_poll(&cq->verbs.cq_ex);
	}
	return err;
}

static inline ALWAYS_INLINE int step(struct mthca_cq *cq, bool first)
{
	struct mthca_cqe *cqe = mthca_cq_next(cq);
	struct ibv_cq_ex *ibcq = &cq->verbs.cq_ex;
	struct mthca_qp *qp;

	if (unlikely(!mthca_cqe_is_ready(cqe))) {
		bool ended = mthca_cq_has_ended(cq);

		if (first)
			mthca_cq_unlock(cq, cq->variant);
		return ended ? mthca_refuse_stopped(ibcq->context) : ENOENT;
	}

	mthca_read_barrier();
	cq->current = cqe;
	qp = find_qp(cq, cqe);
	if (unlikely(!qp))
		return step_to_any(cq, first);
	if (!first && unlikely(cq->unreported >= MTHCA_SHORT_POLL) &&
	    unlikely(!mthca_backlog_has_room(cq, cq->unreported + 1)))
		return step_to_any(cq, first);

	if (likely(cqe->queue & MTHCA_CQE_IS_SEND)) {
		if (unlikely(!retire_send(qp, cqe, &ibcq->wr_id)))
			return step_to_any(cq, first);
	} else if (unlikely(!retire_recv(cq, qp, cqe, &ibcq->wr_id))) {
		return step_to_any(cq, first);
	}

	ibcq->status = IBV_WC_SUCCESS;
	cq->unreported = first ? 1 : cq->unreported + 1;
	mthca_cq_consume(cq, cqe);
	return 0;
}

static MTHCA_OUT_OF_LINE int refuse_start(struct ibv_cq_ex *ibcq)
{
	return mthca_refuse(ibcq->context, EINVAL, "comp_mask is not 0");
}

/* Also the start for a CQ that has no lock. */
static MTHCA_OUT_OF_LINE int start_owned(struct ibv_cq_ex *ibcq,
					 struct ibv_poll_cq_attr *attr)
{
	if (likely(attr) && unlikely(attr->comp_mask))
		return refuse_start(ibcq);

	return step(cq_of(ibcq), true);
}

static int start_locked(struct ibv_cq_ex *ibcq, struct ibv_poll_cq_attr *attr)
{
	if (likely(attr) && unlikely(attr->comp_mask))
		return refuse_start(ibcq);
	if (mthca_cq_is_idle(cq_of(ibcq)))
		return ENOENT;

	mthca_cq_lock(cq_of(ibcq), MTHCA_LOCKED);
	return start_owned(ibcq, NULL);
}

static int next_poll(struct ibv_cq_ex *ibcq)
{
	return step(cq_of(ibcq), false);
}

#define DEFINE_END(name, mode, variant)                                        \
	static void name##mode(struct ibv_cq_ex *ibcq)                         \
	{                                                                      \
		mthca_cq_end_poll(cq_of(ibcq), variant);                       \
	}

MTHCA_MODES(DEFINE_END, end_poll_unlocked, 0)
MTHCA_MODES(DEFINE_END, end_poll, MTHCA_LOCKED)

/* The compiler keeps only what its caller uses. */
static inline ALWAYS_INLINE struct ibv_wc describe(struct ibv_cq_ex *ibcq)
{
	const struct mthca_cq *cq = cq_of(ibcq);
	const struct mthca_cqe *cqe = cq->current;
	struct ibv_wc wc = { .qp_num = be32toh(cqe->qpn) };

	if (unlikely(mthca_cqe_is_error(cqe))) {
		describe_failure(cqe, &wc);
		return wc;
	}

	wc.byte_len = be32toh(cqe->byte_count);
	if (mthca_cqe_is_send(cqe))
		describe_send(cqe->opcode, &wc);
	else
		describe_recv(cq, cqe, &wc);
	return wc;
}

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *ibcq)
{
	return describe(ibcq).opcode;
}

static uint32_t read_vendor_err(struct ibv_cq_ex *ibcq)
{
	return describe(ibcq).vendor_err;
}

static uint32_t read_byte_len(struct ibv_cq_ex *ibcq)
{
	return describe(ibcq).byte_len;
}

static __be32 read_imm_data(struct ibv_cq_ex *ibcq)
{
	return describe(ibcq).imm_data;
}

static uint32_t read_qp_num(struct ibv_cq_ex *ibcq)
{
	return describe(ibcq).qp_num;
}

static uint32_t read_src_qp(struct ibv_cq_ex *ibcq)
{
	return describe(ibcq).src_qp;
}

static unsigned int read_wc_flags(struct ibv_cq_ex *ibcq)
{
	return describe(ibcq).wc_flags;
}

static uint32_t read_slid(struct ibv_cq_ex *ibcq)
{
	return describe(ibcq).slid;
}

static uint8_t read_sl(struct ibv_cq_ex *ibcq)
{
	return describe(ibcq).sl;
}

static uint8_t read_dlid_path_bits(struct ibv_cq_ex *ibcq)
{
	return describe(ibcq).dlid_path_bits;
}

void mthca_cq_init_ex(struct mthca_cq *cq)
{
	static void (*const enders[])(struct ibv_cq_ex *) = {
		MTHCA_MODES(MTHCA_BY_VARIANT, end_poll_unlocked, 0)
		MTHCA_MODES(MTHCA_BY_VARIANT, end_poll, MTHCA_LOCKED)
	};
	struct ibv_cq_ex *ex = &cq->verbs.cq_ex;

	ex->start_poll = cq->variant & MTHCA_LOCKED ? start_locked : start_owned;
	ex->next_poll = next_poll;
	ex->end_poll = enders[cq->variant];
	ex->read_opcode = read_opcode;
	ex->read_vendor_err = read_vendor_err;
	ex->read_byte_len = read_byte_len;
	ex->read_imm_data = read_imm_data;
	ex->read_qp_num = read_qp_num;
	ex->read_src_qp = read_src_qp;
	ex->read_wc_flags = read_wc_flags;
	ex->read_slid = read_slid;
	ex->read_sl = read_sl;
	ex->read_dlid_path_bits = read_dlid_path_bits;
}
