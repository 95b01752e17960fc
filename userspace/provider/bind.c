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

	if (qp->sq.status->stopped)
		return mthca_refuse_stopped(ibctx);
	if (!qp->may_send || (qp->sq.variant & MTHCA_DATAGRAM) || mw->context != ibctx)
		return mthca_refuse(ibctx, EINVAL,
				    "binding needs an RC or UC QP out of RESET, of the window's context");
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

int mthca_mw_bind(struct ibv_qp *ibqp, struct ibv_mw *mw,
		  struct ibv_mw_bind *bind)
{
	struct mthca_qp *qp = mthca_qp_of(ibqp);
	struct mthca_link link = { .opcode = MTHCA_WQE_BIND };
	unsigned int variant = qp->sq.variant;
	int err = check_bind(qp, mw, bind);
	struct mthca_slot *slot;
	void *seg;

	if (err)
		return err;

	mthca_lock(&qp->sq.lock, variant);
	if (!mthca_wq_reserve(&qp->sq))
		return mthca_refuse(ibqp->context, ENOMEM, "the send queue is full");

	/* Mem-free keys are rotated, which puts the tag where verbs expect it. */
	mw->rkey = variant & MTHCA_MEMFREE ?
		ibv_inc_rkey(mw->rkey) : mw->rkey + FIELD_PREP(TAVOR_KEY_TAG, 1);

	slot = qp->sq.at.head;
	seg = mthca_put_header(slot->wqe, bind->send_flags & IBV_SEND_SIGNALED);
	seg = put_bind(seg, &bind->bind_info, mw->rkey);
	link.size = mthca_units(slot->wqe, seg) | mthca_fence_bit(bind->send_flags);
	slot->wr_id = bind->wr_id;
	mthca_sq_post_head(&qp->sq, link, variant);
	mthca_unlock(&qp->sq.lock);
	return 0;
}
