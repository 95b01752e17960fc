// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Shared receive queues. */
#include <config.h>

#include "abi.h"
#include "wq.h"

static void srq_free(struct mthca_srq *srq, struct mthca_pd *pd)
{
	mthca_wq_free(&srq->wq);
	free(srq->wq.wr_ids);
	free(srq->successors);
	mthca_buf_free(&srq->buf);
	mthca_pd_put(pd);
	free(srq);
}

static int build_queue(struct mthca_srq *srq, struct mthca_pd *pd,
		       const struct ibv_srq_attr *attr)
{
	struct mthca_wq *wq = &srq->wq;
	int err;

	srq->tail_lock.needed = true;
	srq->qps_lock.needed = true;
	wq->shared = true;
	mthca_wq_shape(wq, pd, attr->max_wr + 1,
		       (1 + attr->max_sge) * MTHCA_WQE_UNIT, 0);

	wq->wr_ids = mthca_alloc_wr_ids(wq->slots);
	srq->successors = calloc(wq->slots, sizeof(*srq->successors));
	if (!wq->wr_ids || !srq->successors)
		return ENOMEM;
	for (srq->tail = 0; srq->tail < wq->slots - 1; srq->tail++)
		srq->successors[srq->tail] = srq->tail + 1;

	err = mthca_buf_alloc(&srq->buf, pd, MTHCA_BUF_SRQ, mthca_wq_end(wq));
	if (!err)
		err = mthca_buf_register(&srq->buf, pd);
	if (!err)
		err = mthca_wq_init(wq, &srq->buf, MTHCA_RECORD_SRQ);
	return err;
}

static int create_in_kernel(struct mthca_srq *srq, struct mthca_pd *pd,
			    struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr granted = {
		.attr = {
			.max_wr = attr->attr.max_wr,
			/* The card finds the end of an empty list in its first entry. */
			.max_sge = max(attr->attr.max_sge, 1U),
		},
	};
	struct mthca_srq_cmd cmd = {
		.lkey = srq->buf.mr.ibv_mr.lkey,
		.db_index = srq->wq.record.index,
		.db_page = mthca_record_page(&srq->wq.record),
	};
	struct mthca_srq_cmd_resp resp = {};
	int err;

	err = ibv_cmd_create_srq(&pd->ibv, &srq->verbs.srq, &granted,
				 &cmd.ibv_cmd, sizeof(cmd), &resp.ibv_resp,
				 sizeof(resp));
	if (err)
		return err;

	if (granted.attr.max_wr != srq->wq.capacity || !granted.attr.max_sge ||
	    granted.attr.max_sge >= mthca_wq_stride(&srq->wq) / MTHCA_WQE_UNIT) {
		verbs_err(verbs_get_ctx(pd->ibv.context),
			  "the kernel's SRQ (%u WRs, %u SGEs) does not suit the buffer\n",
			  granted.attr.max_wr, granted.attr.max_sge);
		ibv_cmd_destroy_srq(&srq->verbs.srq);
		return EPROTO;
	}

	attr->attr.max_wr = granted.attr.max_wr;
	attr->attr.max_sge = granted.attr.max_sge;
	mthca_wq_start(&srq->wq, resp.srqn, attr->attr.max_sge);
	return 0;
}

static int check_request(struct ibv_context *ibctx,
			 const struct ibv_srq_attr *attr)
{
	const struct ibv_device_attr *limits = &mthca_context_of(ibctx)->limits;

	if (!limits->max_srq)
		return mthca_refuse(ibctx, EOPNOTSUPP, "this firmware has no SRQs");
	if (!attr->max_wr || attr->max_wr > (uint32_t)limits->max_srq_wr)
		return mthca_refuse(ibctx, EINVAL, "max_wr is %u, not 1 to %d",
				    attr->max_wr, limits->max_srq_wr);
	if (attr->max_sge > (uint32_t)limits->max_srq_sge)
		return mthca_refuse(ibctx, EINVAL,
				    "%u entries exceed max_srq_sge, %d",
				    attr->max_sge, limits->max_srq_sge);
	return 0;
}

struct ibv_srq *mthca_srq_create(struct ibv_pd *ibpd,
				 struct ibv_srq_init_attr *attr)
{
	struct mthca_pd *pd = mthca_pd_of(ibpd);
	struct mthca_srq *srq;
	int err;

	err = check_request(ibpd->context, &attr->attr);
	if (err)
		return NULL;

	srq = calloc(1, sizeof(*srq));
	if (!srq)
		return NULL;

	atomic_fetch_add(&pd->users, 1);
	err = build_queue(srq, pd, &attr->attr);
	if (!err)
		err = create_in_kernel(srq, pd, attr);
	if (err) {
		srq_free(srq, pd);
		return mthca_fail(err);
	}

	return &srq->verbs.srq;
}

int mthca_srq_query(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr)
{
	struct ibv_query_srq cmd = {};

	return ibv_cmd_query_srq(ibsrq, attr, &cmd, sizeof(cmd));
}

int mthca_srq_modify(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr, int mask)
{
	/* libibverbs sends both fields, though the caller need not set both. */
	struct ibv_srq_attr chosen = {
		.max_wr = mask & IBV_SRQ_MAX_WR ? attr->max_wr : 0,
		.srq_limit = mask & IBV_SRQ_LIMIT ? attr->srq_limit : 0,
	};
	struct ibv_modify_srq cmd = {};

	return ibv_cmd_modify_srq(ibsrq, &chosen, mask, &cmd, sizeof(cmd));
}

int mthca_srq_destroy(struct ibv_srq *ibsrq)
{
	int err = ibv_cmd_destroy_srq(ibsrq);

	if (!err)
		srq_free(mthca_srq_of(ibsrq), mthca_pd_of(ibsrq->pd));
	return err;
}

/*
 * Usually all of an SRQ's QPs share one CQ, and then a poll needs no second lock.
 * An extended CQ cannot serve: this very thread may hold it, in ibv_start_poll().
 */
void mthca_srq_add_qp(struct mthca_srq *srq, struct mthca_cq *recv_cq)
{
	struct mthca_cq *only;

	mthca_lock(&srq->qps_lock);
	only = srq->only_cq;
	if (!srq->qp_count++) {
		srq->only_cq = recv_cq->verbs.cq_ex.start_poll ? NULL : recv_cq;
	} else if (only && only != recv_cq) {
		mthca_lock(&only->lock);
		srq->only_cq = NULL;
		mthca_unlock(&only->lock);
	}
	mthca_unlock(&srq->qps_lock);
}

/* Call this once the QP's completions are gone. */
void mthca_srq_remove_qp(struct mthca_srq *srq)
{
	mthca_lock(&srq->qps_lock);
	srq->qp_count--;
	mthca_unlock(&srq->qps_lock);
}
