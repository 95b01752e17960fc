// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibv_bind_mw(), which posts a WQE of its own kind. */
#include <config.h>

#include "send.h"

/* The bits of a window's key that the card does not use to find it. */
#define TAVOR_KEY_TAG GENMASK(31, 24)

static int check_bind(const struct mthca_qp *qp, const struct ibv_mw *mw,
		      const struct ibv_mw_bind *bind)
{
	const struct ibv_mw_bind_info *info = &bind->bind_info;
	struct ibv_context *ibctx = qp->verbs.qp.context;

	if (qp->verbs.qp.qp_type == IBV_QPT_UD || mw->context != ibctx)
		return mthca_refuse(ibctx, EINVAL,
				    "binding needs an RC or UC QP of the window's context");
	if (!check_comp_mask(bind->send_flags, MTHCA_PLAIN_FLAGS | IBV_SEND_FENCE))
		return mthca_refuse(ibctx, EINVAL, "a bind cannot have flags %#x",
				    bind->send_flags);
	if (info->mw_access_flags & IBV_ACCESS_ZERO_BASED)
		return mthca_refuse(ibctx, EOPNOTSUPP, "a window cannot be zero-based");

	/* Callers often pass on the region's flags; local ones mean nothing. */
	if (!check_comp_mask(info->mw_access_flags,
			     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND |
			     IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
			     IBV_ACCESS_REMOTE_ATOMIC))
		return mthca_refuse(ibctx, EINVAL, "a window cannot have access %#x",
				    info->mw_access_flags);
	return 0;
}

static void *put_bind(struct mthca_wqe_bind *seg,
		      const struct ibv_mw_bind_info *info, uint32_t rkey)
{
	unsigned int access = info->mw_access_flags;
	uint32_t rights =
		(access & IBV_ACCESS_REMOTE_ATOMIC ? MTHCA_BIND_ATOMIC : 0) |
		(access & IBV_ACCESS_REMOTE_WRITE ? MTHCA_BIND_WRITE : 0) |
		(access & IBV_ACCESS_REMOTE_READ ? MTHCA_BIND_READ : 0);

	*seg = (struct mthca_wqe_bind){
		.access = htobe32(rights),
		.new_rkey = htobe32(rkey),
		.region_lkey = htobe32(info->mr ? info->mr->lkey : 0),
		.start = htobe64(info->addr),
		.length = htobe64(info->length),
	};
	return seg + 1;
}

/* The SQ is locked, and has room. */
static void post_bind(struct mthca_wq *sq, struct ibv_mw *mw, const struct ibv_mw_bind *bind)
{
	struct mthca_wqe_header *wqe = mthca_wq_wqe(sq, sq->head);
	struct mthca_batch batch = mthca_sq_start_batch(sq, sq->memfree);
	void *seg;

	/* Mem-free keys are rotated, which puts the tag where verbs expect it. */
	mw->rkey = sq->memfree ? ibv_inc_rkey(mw->rkey) :
				 mw->rkey + FIELD_PREP(TAVOR_KEY_TAG, 1);

	seg = mthca_put_header(wqe, bind->send_flags & IBV_SEND_SIGNALED);
	seg = put_bind(seg, &bind->bind_info, mw->rkey);
	sq->wr_ids[sq->head] = bind->wr_id;
	mthca_sq_append(sq, &batch, wqe,
			mthca_link_to(wqe, seg, MTHCA_WQE_BIND, bind->send_flags), sq->memfree);
	mthca_sq_ring(sq, &batch, sq->memfree);
}

int mthca_mw_bind(struct ibv_qp *ibqp, struct ibv_mw *mw,
		  struct ibv_mw_bind *bind)
{
	struct mthca_qp *qp = mthca_qp_of(ibqp);
	struct mthca_wq *sq = &qp->sq;
	int err = check_bind(qp, mw, bind);
	enum mthca_refusal refusal;

	if (err)
		return err;

	mthca_lock(&sq->lock);
	refusal = mthca_wq_check_open(sq);
	if (!refusal && !mthca_wq_room(sq))
		refusal = MTHCA_SEND_QUEUE_FULL;
	if (!refusal)
		post_bind(sq, mw, bind);
	mthca_unlock(&sq->lock);
	return refusal ? mthca_wq_refuse(sq, refusal) : 0;
}
