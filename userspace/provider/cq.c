// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creating, resizing, sweeping and destroying completion queues. */
#include <config.h>

#include "abi.h"
#include "cq.h"
#include "wq.h"

static uint32_t mask_of(unsigned int order)
{
	return (UINT32_C(1) << order) - 1;
}

/* The order of a ring for @cqe completions and a spare entry; 0 if refused. */
static unsigned int order_for(struct ibv_context *ibctx, uint32_t cqe)
{
	uint32_t most = min((uint32_t)mthca_context_of(ibctx)->limits.max_cqe,
			    mask_of(MTHCA_CQ_MAX_ORDER));

	if (cqe && cqe <= most)
		return mthca_order(cqe + 1);

	mthca_refuse(ibctx, EINVAL, "cqe is %u, not 1 to %u", cqe, most);
	return 0;
}

/*
 * Makes cq->rings[order] empty and registered. A ring that a resize leaves
 * behind keeps its addresses, for mthca_cq_is_idle(), and serves again if
 * that size returns.
 */
static int prepare_ring(struct mthca_cq *cq, struct mthca_context *ctx,
			unsigned int order)
{
	struct mthca_buf *buf = cq->rings[order];
	struct mthca_cqe *ring;
	int err;

	if (!buf) {
		buf = malloc(sizeof(*buf));
		if (!buf)
			return ENOMEM;

		err = mthca_buf_alloc(buf, cq->domain ? cq->domain : ctx->cq_pd, MTHCA_BUF_CQ,
				      sizeof(*ring) << order);
		if (err) {
			free(buf);
			return err;
		}
		cq->rings[order] = buf;
	}

	ring = buf->addr;
	for (uint32_t i = 0; i <= mask_of(order); i++)
		mthca_cqe_give_back(&ring[i]);

	err = mthca_buf_register(buf, ctx->cq_pd);
	if (err)
		mthca_buf_retire(buf);
	return err;
}

static void switch_ring(struct mthca_cq *cq, unsigned int order, uint32_t index)
{
	mthca_backlog_resize(&cq->backlog, mask_of(order));
	cq->order = order;
	cq->ring = cq->rings[order]->addr;
	cq->ring_end = cq->ring + mask_of(order) + 1;
	mthca_cq_set_next(cq, &cq->ring[index & mask_of(order)]);
}

static void cq_free(struct mthca_cq *cq, struct mthca_context *ctx)
{
	mthca_record_put(ctx, &cq->arm_record);
	mthca_record_put(ctx, &cq->consumer_record);
	for (unsigned int order = 0; order <= MTHCA_CQ_MAX_ORDER; order++) {
		if (cq->rings[order])
			mthca_buf_free(cq->rings[order]);
		free(cq->rings[order]);
	}
	if (cq->domain)
		mthca_pd_put(cq->domain);
	free(cq);
}

static int create_in_kernel(struct mthca_cq *cq, struct mthca_context *ctx,
			    const struct ibv_cq_init_attr_ex *attr)
{
	struct mthca_cq_cmd cmd = {
		.lkey = cq->rings[cq->order]->mr.ibv_mr.lkey,
		.pdn = ctx->cq_pd->number,
		.arm_db_page = mthca_record_page(&cq->arm_record),
		.set_db_page = mthca_record_page(&cq->consumer_record),
		.arm_db_index = cq->arm_record.index,
		.set_db_index = cq->consumer_record.index,
	};
	struct mthca_cq_cmd_resp resp = {};
	int cqe = (int)mask_of(cq->order);
	int err;

	err = ibv_cmd_create_cq(&ctx->verbs.context, cqe, attr->channel,
				(int)attr->comp_vector, &cq->verbs.cq,
				&cmd.ibv_cmd, sizeof(cmd), &resp.ibv_resp,
				sizeof(resp));
	if (err)
		return err;

	cq->number = FIELD_PREP(MTHCA_CQ_W0_CQN, resp.cqn);
	mthca_record_assign(&cq->arm_record, cq->number);
	mthca_record_assign(&cq->consumer_record, cq->number);
	mthca_cq_init_arming(cq);
	mthca_backlog_start(&cq->backlog, cq->doorbell, cq->number);
	return 0;
}

static int setup(struct mthca_cq *cq, struct mthca_context *ctx,
		 const struct ibv_cq_init_attr_ex *attr, unsigned int order)
{
	int err;

	cq->memfree = ctx->memfree;
	cq->status = ctx->status;
	cq->qps = ctx->qps.entries;
	cq->qp_mask = ctx->qps.mask;
	cq->doorbell = ctx->uar + MTHCA_UAR_CQ;

	err = prepare_ring(cq, ctx, order);
	if (err)
		return err;
	switch_ring(cq, order, 0);

	err = mthca_record_get(ctx, &cq->arm_record, MTHCA_RECORD_CQ_ARM);
	if (!err)
		err = mthca_record_get(ctx, &cq->consumer_record,
				       MTHCA_RECORD_CQ_CONSUMER);
	return err ? err : create_in_kernel(cq, ctx, attr);
}

static uint32_t flags_of(const struct ibv_cq_init_attr_ex *attr)
{
	return attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
}

static struct mthca_cq *create(struct ibv_context *ibctx,
			       const struct ibv_cq_init_attr_ex *attr, bool extended)
{
	struct mthca_context *ctx = mthca_context_of(ibctx);
	unsigned int order = order_for(ibctx, attr->cqe);
	struct mthca_cq *cq;
	int err;

	if (!order)
		return mthca_fail(EINVAL);

	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return NULL;

	cq->lock.needed = true;
	if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) {
		cq->domain = mthca_pd_of(attr->parent_domain);
		cq->lock.needed = mthca_pd_needs_locks(cq->domain);
		atomic_fetch_add(&cq->domain->users, 1);
	}
	if (flags_of(attr) & IBV_CREATE_CQ_ATTR_SINGLE_THREADED)
		cq->lock.needed = false;
	if (!ctx->memfree)
		mthca_backlog_init(&cq->backlog, extended ? NULL : &cq->lock);

	err = setup(cq, ctx, attr, order);
	if (!err)
		return cq;

	cq_free(cq, ctx);
	return mthca_fail(err);
}

struct ibv_cq *mthca_cq_create(struct ibv_context *ibctx, int cqe,
			       struct ibv_comp_channel *channel, int vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = cqe,
		.channel = channel,
		.comp_vector = vector,
	};
	struct mthca_cq *cq = create(ibctx, &attr, false);

	return cq ? &cq->verbs.cq : NULL;
}

static int check_extensions(struct ibv_context *ibctx,
			    const struct ibv_cq_init_attr_ex *attr)
{
	if (!check_comp_mask(attr->comp_mask, IBV_CQ_INIT_ATTR_MASK_FLAGS |
					      IBV_CQ_INIT_ATTR_MASK_PD))
		return mthca_refuse(ibctx, EOPNOTSUPP, "comp_mask %#x is unknown",
				    attr->comp_mask);
	if (!check_comp_mask(flags_of(attr), IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		return mthca_refuse(ibctx, EOPNOTSUPP,
				    "the only flag is IBV_CREATE_CQ_ATTR_SINGLE_THREADED");
	/* These name the ibv_wc_read_*() calls that the program will make. */
	if (!check_comp_mask(attr->wc_flags, IBV_WC_STANDARD_FLAGS))
		return mthca_refuse(ibctx, EOPNOTSUPP,
				    "wc_flags goes beyond IBV_WC_STANDARD_FLAGS");
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) &&
	    (!attr->parent_domain || attr->parent_domain->context != ibctx ||
	     !mthca_pd_of(attr->parent_domain)->parent.pd))
		return mthca_refuse(ibctx, EINVAL,
				    "parent_domain is no parent domain of this context");
	return 0;
}

struct ibv_cq_ex *mthca_cq_create_ex(struct ibv_context *ibctx,
				     struct ibv_cq_init_attr_ex *attr)
{
	struct mthca_cq *cq;

	if (check_extensions(ibctx, attr))
		return NULL;

	cq = create(ibctx, attr, true);
	if (!cq)
		return NULL;

	mthca_cq_init_ex(cq);
	return &cq->verbs.cq_ex;
}

int mthca_cq_destroy(struct ibv_cq *ibcq)
{
	int err = ibv_cmd_destroy_cq(ibcq);

	if (!err)
		cq_free(mthca_cq_of(ibcq), mthca_context_of(ibcq->context));
	return err;
}

/* The entry @offset places after the next one to poll. */
static struct mthca_cqe *pending_entry(struct mthca_cq *cq, uint32_t offset)
{
	uint32_t index = mthca_cq_next(cq) - cq->ring;

	return &cq->ring[(index + offset) & mask_of(cq->order)];
}

static uint32_t count_pending(struct mthca_cq *cq)
{
	uint32_t count = 0;

	while (count < mask_of(cq->order) &&
	       mthca_cqe_is_ready(pending_entry(cq, count)))
		count++;

	mthca_read_barrier();
	return count;
}

/* The card has switched rings and left room for these (cq.md section 8). */
static void move_pending(struct mthca_cq *cq, unsigned int order)
{
	struct mthca_cqe *ring = cq->rings[order]->addr;
	uint32_t count = count_pending(cq);
	uint32_t first;

	/* In Tavor mode it keeps the producer index, reduced to the old size. */
	if (cq->memfree)
		first = atomic_load(&cq->consumed);
	else
		first = (uint32_t)(pending_entry(cq, count) - cq->ring) - count;

	for (uint32_t i = 0; i < count; i++)
		ring[(first + i) & mask_of(order)] = *pending_entry(cq, i);
	switch_ring(cq, order, first);
}

static int check_pending(struct mthca_cq *cq, unsigned int order)
{
	uint32_t pending = count_pending(cq);

	if (pending <= mask_of(order))
		return 0;
	return mthca_refuse(cq->verbs.cq.context, EINVAL,
			    "the %u pending completions would not fit", pending);
}

static int resize_locked(struct mthca_cq *cq, unsigned int order)
{
	struct ibv_cq *ibcq = &cq->verbs.cq;
	struct mthca_buf *unused = cq->rings[cq->order];
	struct ib_uverbs_resize_cq_resp resp = {};
	struct mthca_resize_cmd cmd = {};
	int err;

	err = check_pending(cq, order);
	if (err)
		return err;

	err = prepare_ring(cq, mthca_context_of(ibcq->context), order);
	if (err)
		return err;

	/* The card must count the pending entries as we do, even in the middle of a poll. */
	mthca_cq_hand_back(cq, cq->taken, cq->memfree);
	cq->taken = 0;
	mthca_backlog_tell(&cq->backlog);
	cmd.lkey = cq->rings[order]->mr.ibv_mr.lkey;
	err = ibv_cmd_resize_cq(ibcq, (int)mask_of(order), &cmd.ibv_cmd,
				sizeof(cmd), &resp, sizeof(resp));
	if (err)
		unused = cq->rings[order];
	else
		move_pending(cq, order);
	mthca_buf_retire(unused);

	/* Completions came in meanwhile; the stock kernel driver says ENOMEM. */
	return err && check_pending(cq, order) ? EINVAL : err;
}

int mthca_cq_resize(struct ibv_cq *ibcq, int cqe)
{
	unsigned int order = order_for(ibcq->context, cqe);
	struct mthca_cq *cq = mthca_cq_of(ibcq);
	int err = 0;

	if (!order)
		return mthca_error(EINVAL);

	mthca_cq_lock(cq);
	if (order != cq->order)
		err = resize_locked(cq, order);
	mthca_cq_unlock(cq);
	return err ? mthca_error(err) : 0;
}

static void reclaim_srq_slot(struct mthca_cq *cq, struct mthca_qp *qp,
			     const struct mthca_cqe *cqe)
{
	struct mthca_wq *wq = mthca_qp_recv_queue(qp);
	uint32_t slot = mthca_wq_slot_at(wq, be32toh(cqe->wqe));

	if (wq->shared && !mthca_cqe_is_send(cqe) && slot < wq->slots)
		mthca_srq_retire(wq, slot, cq);
}

/* Removes the CQEs of a QP that the card has let go of (cq.md section 9). */
void mthca_cq_sweep(struct mthca_cq *cq, struct mthca_qp *qp)
{
	uint32_t removed = 0, pending;

	mthca_cq_lock(cq);
	pending = count_pending(cq);
	mthca_backlog_make_room(&cq->backlog, cq->taken + pending);
	for (uint32_t i = pending; i--;) {
		struct mthca_cqe *cqe = pending_entry(cq, i);

		if (be32toh(cqe->qpn) == qp->verbs.qp.qp_num) {
			reclaim_srq_slot(cq, qp, cqe);
			removed++;
		} else if (removed) {
			*pending_entry(cq, i + removed) = *cqe;
		}
	}

	for (uint32_t i = 0; i < removed; i++)
		mthca_cq_consume(cq, mthca_cq_next(cq));
	mthca_cq_hand_back(cq, removed, cq->memfree);
	mthca_cq_unlock(cq);
}
