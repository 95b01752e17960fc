// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Taking completions from a CQ (cq.md sections 4 and 5), and ibv_poll_cq(). */
#include <config.h>

#include "cq.h"
#include "wc.h"
#include "wq.h"

/* What has become of a CQE that was ready. */
enum outcome {
	CONSUMED,
	KEPT,		/* it gave a completion, and has more to give */
	MALFORMED,
};

static inline struct mthca_qp *find_qp(const struct mthca_cq *cq, const struct mthca_cqe *cqe)
{
	uint32_t qpn = be32toh(cqe->qpn);
	struct mthca_qp *qp = cq->qps[qpn & cq->qp_mask];

	return qp && qp->verbs.qp.qp_num == qpn ? qp : NULL;
}

/* Gives the completion its request's wr_id, and frees the request's slot. */
static inline ALWAYS_INLINE enum outcome complete(struct mthca_cq *cq, struct mthca_wq *wq,
						  uint32_t addr, bool shared, struct ibv_wc *wc)
{
	uint32_t slot = mthca_wq_slot_at(wq, addr);

	if (unlikely(slot >= wq->slots))
		return MALFORMED;

	wc->wr_id = wq->wr_ids[slot];
	if (shared)
		mthca_srq_retire(wq, slot, cq);
	else
		mthca_wq_retire(wq, slot);
	return CONSUMED;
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

static __attribute__((cold)) enum outcome take_failure(struct mthca_cq *cq, struct mthca_qp *qp,
						       struct mthca_cqe *cqe, struct ibv_wc *wc)
{
	struct mthca_wq *wq = mthca_cqe_is_send(cqe) ? &qp->sq : mthca_qp_recv_queue(qp);
	uint32_t addr = be32toh(cqe->wqe), slot;
	bool has_more;

	/* Erratum: some firmware puts the RQ's last slot just before its first. */
	if (wq == &qp->rq && (int32_t)addr < 0)
		addr += mthca_wq_end(wq);
	slot = mthca_wq_slot_at(wq, addr);
	if (slot >= wq->slots)
		return MALFORMED;

	describe_failure(cqe, wc);
	/* Once the slot is free, another thread may post over the link that this reads. */
	has_more = !cq->memfree && !wq->shared && continue_flush(cqe, mthca_wq_wqe(wq, slot));
	complete(cq, wq, addr, wq->shared, wc);
	return has_more ? KEPT : CONSUMED;
}

static inline ALWAYS_INLINE enum outcome take_cqe(struct mthca_cq *cq, struct mthca_cqe *cqe,
						  struct ibv_wc *wc, bool memfree)
{
	struct mthca_qp *qp = find_qp(cq, cqe);
	uint32_t addr = be32toh(cqe->wqe);

	if (unlikely(!qp))
		return MALFORMED;
	if (mthca_cqe_is_error(cqe))
		return take_failure(cq, qp, cqe, wc);

	if (mthca_cqe_is_send(cqe)) {
		if (unlikely(cqe->opcode >= SEND_OPCODES))
			return MALFORMED;
		describe_send(cqe, wc);
		return complete(cq, &qp->sq, addr, false, wc);
	}

	describe_recv(cqe, wc, memfree);
	if (unlikely(qp->verbs.qp.srq))
		return complete(cq, mthca_qp_recv_queue(qp), addr, true, wc);
	return complete(cq, &qp->rq, addr, false, wc);
}

static __attribute__((cold)) int discard(struct mthca_cq *cq, struct mthca_cqe *cqe)
{
	verbs_err(verbs_get_ctx(cq->verbs.cq.context),
		  "CQ %#x: dropped a completion for unknown QP %#x or WQE %#x\n",
		  cq->number, be32toh(cqe->qpn), be32toh(cqe->wqe));
	mthca_cq_consume(cq, cqe);
	return EIO;
}

/* Whether the card has stopped, and all that it wrote has been polled. */
static inline bool has_ended(struct mthca_cq *cq)
{
	if (!cq->status->stopped)
		return false;

	mthca_read_barrier();
	return !mthca_cqe_is_ready(mthca_cq_next(cq));
}

/*
 * Takes up to @max completions from a locked CQ, and returns their number or -EIO.
 * An error would hide those taken before it, so it waits for the next call. Adds the
 * entries that were consumed to *@taken, for the caller to hand back.
 */
static inline ALWAYS_INLINE int take(struct mthca_cq *cq, int max, struct ibv_wc *wc,
				     uint32_t *taken, bool memfree)
{
	struct mthca_cqe *cqe = mthca_cq_next(cq);
	int done;

	for (done = 0; done < max; done++, wc++) {
		enum outcome outcome;

		if (!mthca_cqe_is_ready(cqe))
			return !done && has_ended(cq) ? -mthca_cq_refuse_stopped(cq) : done;
		if (!memfree)
			mthca_backlog_make_room(&cq->backlog, *taken + 1);

		mthca_read_barrier();
		outcome = take_cqe(cq, cqe, wc, memfree);
		if (outcome == MALFORMED) {
			if (done)
				break;
			++*taken;
			return -discard(cq, cqe);
		}
		if (outcome == CONSUMED) {
			++*taken;
			cqe = mthca_cq_consume(cq, cqe);
		}
	}
	return done;
}

/* A step of the extended interface. */
int mthca_cq_step(struct mthca_cq *cq, struct ibv_wc *wc)
{
	return take(cq, 1, wc, &cq->taken, cq->memfree);
}

static inline ALWAYS_INLINE int poll_cq(struct mthca_cq *cq, int max, struct ibv_wc *wc,
					bool memfree)
{
	uint32_t taken = 0;
	int done;

	mthca_cq_lock(cq);
	done = take(cq, max, wc, &taken, memfree);
	mthca_cq_hand_back(cq, taken, memfree);
	mthca_cq_unlock(cq);
	return done;
}

/* Defines a mode's ibv_poll_cq(), from two variants of poll_cq(). */
#define DEFINE_POLL(name, memfree)								\
	static MTHCA_NOINLINE int name##_single(struct mthca_cq *cq, struct ibv_wc *wc)		\
	{											\
		return poll_cq(cq, 1, wc, memfree);						\
	}											\
	static MTHCA_NOINLINE int name##_many(struct mthca_cq *cq, int max, struct ibv_wc *wc)	\
	{											\
		return poll_cq(cq, max, wc, memfree);						\
	}											\
	int name(struct ibv_cq *ibcq, int max, struct ibv_wc *wc)				\
	{											\
		struct mthca_cq *cq = mthca_cq_of(ibcq);					\
												\
		if (mthca_cq_is_idle(cq))							\
			return 0;								\
		return max == 1 ? name##_single(cq, wc) : name##_many(cq, max, wc);		\
	}

DEFINE_POLL(mthca_poll_cq_tavor, false)
DEFINE_POLL(mthca_poll_cq_memfree, true)
