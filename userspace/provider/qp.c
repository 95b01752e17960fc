// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creating, modifying and destroying queue pairs. */
#include <config.h>

#include "abi.h"
#include "wq.h"

/* The bytes of a send WQE that come before its data. */
static uint32_t send_overhead(enum ibv_qp_type type)
{
	return sizeof(struct mthca_wqe_header) +
	       (type == IBV_QPT_UD ? sizeof(struct mthca_wqe_ud) :
				     sizeof(struct mthca_wqe_remote));
}

/* Atomics and binds need no term of their own: they fit the smallest slot. */
static uint32_t send_size(enum ibv_qp_type type, const struct ibv_qp_cap *cap)
{
	return send_overhead(type) +
	       max_t(uint32_t, cap->max_send_sge * MTHCA_WQE_UNIT,
		     cap->max_inline_data + sizeof(struct mthca_wqe_inline));
}

static uint32_t recv_size(const struct ibv_qp_cap *cap)
{
	return (1 + cap->max_recv_sge) * MTHCA_WQE_UNIT;
}

static int check_capacities(struct mthca_context *ctx,
			    const struct ibv_qp_cap *cap)
{
	uint32_t sges = max(cap->max_send_sge, cap->max_recv_sge);
	uint32_t wrs = max(cap->max_send_wr, cap->max_recv_wr);
	struct ibv_context *ibctx = &ctx->verbs.context;

	if (wrs > (uint32_t)ctx->limits.max_qp_wr)
		return mthca_refuse(ibctx, EINVAL,
				    "%u requests exceed max_qp_wr, %d", wrs,
				    ctx->limits.max_qp_wr);
	if (sges > (uint32_t)ctx->limits.max_sge)
		return mthca_refuse(ibctx, EINVAL,
				    "%u entries exceed max_sge, %d", sges,
				    ctx->limits.max_sge);
	if (cap->max_inline_data > MTHCA_WQE_MAX_SIZE)
		return mthca_refuse(ibctx, EINVAL,
				    "no WQE holds %u bytes of inline data",
				    cap->max_inline_data);
	return 0;
}

static int check_request(struct mthca_context *ctx,
			 const struct ibv_qp_init_attr *attr)
{
	struct ibv_context *ibctx = &ctx->verbs.context;

	if (!mthca_opcodes_of(attr->qp_type))
		return mthca_refuse(ibctx, EOPNOTSUPP,
				    "QP type %d is not RC, UC or UD",
				    attr->qp_type);
	if (!attr->send_cq || attr->send_cq->context != ibctx ||
	    !attr->recv_cq || attr->recv_cq->context != ibctx)
		return mthca_refuse(ibctx, EINVAL,
				    "a QP needs a send CQ and a receive CQ of its own context");
	if (attr->srq && attr->srq->context != ibctx)
		return mthca_refuse(ibctx, EINVAL, "the SRQ is of another context");
	return check_capacities(ctx, &attr->cap);
}

static void qp_free(struct mthca_qp *qp, struct mthca_pd *pd)
{
	free(qp->draft.links);
	free(qp->rq.wr_ids);
	mthca_wq_free(&qp->sq);
	mthca_wq_free(&qp->rq);
	mthca_buf_free(&qp->buf);
	mthca_pd_put(pd);
	free(qp);
}

static int build_queues(struct mthca_qp *qp, struct mthca_pd *pd,
			const struct ibv_qp_init_attr *attr)
{
	const struct ibv_qp_cap *cap = &attr->cap;
	int err;

	mthca_wq_shape(&qp->rq, pd, cap->max_recv_wr, recv_size(cap), 0);
	mthca_wq_shape(&qp->sq, pd, cap->max_send_wr, send_size(attr->qp_type, cap),
		       mthca_wq_end(&qp->rq));

	qp->rq.wr_ids = mthca_alloc_wr_ids(qp->rq.slots + qp->sq.slots);
	if (!qp->rq.wr_ids)
		return ENOMEM;
	qp->sq.wr_ids = qp->rq.wr_ids + qp->rq.slots;

	err = mthca_buf_alloc(&qp->buf, pd, MTHCA_BUF_QP, mthca_wq_end(&qp->sq));
	if (!err)
		err = mthca_buf_register(&qp->buf, pd);
	if (!err)
		err = mthca_wq_init(&qp->sq, &qp->buf, MTHCA_RECORD_SQ);
	if (!err)
		err = mthca_wq_init(&qp->rq, &qp->buf, MTHCA_RECORD_RQ);
	return err;
}

/* The post routines trust the capacities, so they must suit our buffer. */
static bool kernel_agrees(const struct mthca_qp *qp,
			  const struct ibv_qp_init_attr *granted)
{
	const struct ibv_qp_cap *cap = &granted->cap;

	return cap->max_send_wr == qp->sq.capacity &&
	       cap->max_recv_wr == qp->rq.capacity &&
	       cap->max_send_sge && (cap->max_recv_sge || !cap->max_recv_wr) &&
	       send_size(granted->qp_type, cap) <= mthca_wq_stride(&qp->sq) &&
	       recv_size(cap) <= mthca_wq_stride(&qp->rq);
}

static int create_in_kernel(struct mthca_qp *qp, struct mthca_pd *pd,
			    struct ibv_qp_init_attr *attr)
{
	struct mthca_qp_cmd cmd = {
		.lkey = qp->buf.mr.ibv_mr.lkey,
		.sq_db_page = mthca_record_page(&qp->sq.record),
		.rq_db_page = mthca_record_page(&qp->rq.record),
		.sq_db_index = qp->sq.record.index,
		.rq_db_index = qp->rq.record.index,
	};
	struct ib_uverbs_create_qp_resp resp = {};
	int err;

	err = ibv_cmd_create_qp(&pd->ibv, &qp->verbs.qp, attr, &cmd.ibv_cmd,
				sizeof(cmd), &resp, sizeof(resp));
	if (err || kernel_agrees(qp, attr))
		return err;

	verbs_err(verbs_get_ctx(pd->ibv.context),
		  "the kernel's SQ (%u WRs, %u SGEs, %u inline) or RQ (%u WRs, %u SGEs) does not suit the buffer\n",
		  attr->cap.max_send_wr, attr->cap.max_send_sge,
		  attr->cap.max_inline_data, attr->cap.max_recv_wr,
		  attr->cap.max_recv_sge);
	ibv_cmd_destroy_qp(&qp->verbs.qp);
	return EPROTO;
}

/* A QP that the kernel knows, but that is in no table yet. */
static struct mthca_qp *qp_new(struct mthca_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct mthca_qp *qp = calloc(1, sizeof(*qp));
	int err;

	if (!qp)
		return NULL;

	atomic_fetch_add(&pd->users, 1);
	err = build_queues(qp, pd, attr);
	if (!err)
		err = create_in_kernel(qp, pd, attr);
	if (!err)
		return qp;

	qp_free(qp, pd);
	return mthca_fail(err);
}

static void destroy_aside(struct mthca_qp *aside, struct mthca_pd *pd)
{
	while (aside) {
		struct mthca_qp *qp = aside;

		aside = qp->next_aside;
		ibv_cmd_destroy_qp(&qp->verbs.qp);
		qp_free(qp, pd);
	}
}

/*
 * The table entry of a new QP may still belong to one that another thread is
 * destroying. That thread may be waiting for ours, to acknowledge an event or
 * to unlock a CQ, so we cannot wait for it. Instead the new QP is set aside,
 * which keeps the kernel from issuing that index again, and another is made.
 */
static struct mthca_qp *qp_new_in_table(struct mthca_pd *pd,
					struct ibv_qp_init_attr *attr)
{
	struct mthca_qp_table *table = &mthca_context_of(pd->ibv.context)->qps;
	const struct ibv_qp_cap asked = attr->cap;
	struct mthca_qp *qp, *aside = NULL;
	int err;

	do {
		attr->cap = asked;
		qp = qp_new(pd, attr);
		err = qp ? mthca_qp_table_add(table, qp) : errno;
		if (qp && err) {
			qp->next_aside = aside;
			aside = qp;
		}
	} while (qp && err == EAGAIN);

	destroy_aside(aside, pd);
	return err ? mthca_fail(err) : qp;
}

/*
 * The card knows no QP in RESET, and would drop its doorbells. A mem-free receive has
 * no doorbell, and works as it does with stock, but rdma-core's tests require an
 * extended QP to refuse it.
 */
static void follow_state(struct mthca_qp *qp, enum ibv_qp_state state)
{
	bool early_recv = qp->rq.memfree && !(qp->verbs.comp_mask & VERBS_QP_EX);
	bool reset = state == IBV_QPS_RESET;

	qp->sq.barred = reset ? MTHCA_SEND_IN_RESET : MTHCA_ACCEPTED;
	if (qp->verbs.qp.srq)
		qp->rq.barred = MTHCA_RECV_BESIDE_SRQ;
	else
		qp->rq.barred = reset && !early_recv ? MTHCA_RECV_IN_RESET : MTHCA_ACCEPTED;
}

/* Each WQE may come to need a CQE. @sign is 1 for a new QP, and -1 for one that goes. */
static void reserve_cqes(struct mthca_qp *qp, int64_t sign)
{
	struct ibv_qp *ibqp = &qp->verbs.qp;

	mthca_backlog_reserve(&mthca_cq_of(ibqp->send_cq)->backlog, sign * qp->sq.capacity);
	mthca_backlog_reserve(&mthca_cq_of(ibqp->recv_cq)->backlog,
			      sign * mthca_qp_recv_queue(qp)->capacity);
}

static void start(struct mthca_qp *qp, const struct ibv_qp_cap *cap)
{
	struct ibv_qp *ibqp = &qp->verbs.qp;

	qp->max_inline = cap->max_inline_data;
	mthca_qp_init_operations(qp);

	mthca_wq_start(&qp->sq, ibqp->qp_num, cap->max_send_sge);
	mthca_wq_start(&qp->rq, ibqp->qp_num, cap->max_recv_sge);
	follow_state(qp, IBV_QPS_RESET);
	reserve_cqes(qp, 1);
	if (ibqp->srq)
		mthca_srq_add_qp(mthca_srq_of(ibqp->srq), mthca_cq_of(ibqp->recv_cq));
}

struct ibv_qp *mthca_qp_create(struct ibv_pd *ibpd,
			       struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr request = *attr;
	struct mthca_qp *qp;
	int err;

	/* Verbs ignore these with an SRQ, but the kernel would lay them out. */
	if (request.srq) {
		request.cap.max_recv_wr = 0;
		request.cap.max_recv_sge = 0;
	}

	err = check_request(mthca_context_of(ibpd->context), &request);
	if (err)
		return mthca_fail(err);

	qp = qp_new_in_table(mthca_pd_of(ibpd), &request);
	if (!qp)
		return NULL;

	start(qp, &request.cap);
	attr->cap = request.cap;
	return &qp->verbs.qp;
}

static int check_extensions(struct ibv_context *ibctx,
			    const struct ibv_qp_init_attr_ex *attr)
{
	if (!check_comp_mask(attr->comp_mask,
			     IBV_QP_INIT_ATTR_PD |
			     IBV_QP_INIT_ATTR_CREATE_FLAGS |
			     IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		return mthca_refuse(ibctx, EOPNOTSUPP,
				    "comp_mask %#x asks for more than the card has",
				    attr->comp_mask);
	if ((attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) &&
	    attr->create_flags)
		return mthca_refuse(ibctx, EOPNOTSUPP,
				    "the card has no create_flags");
	if ((attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) &&
	    !check_comp_mask(attr->send_ops_flags, mthca_opcodes_of(attr->qp_type)))
		return mthca_refuse(ibctx, EOPNOTSUPP,
				    "send_ops_flags has an operation that this QP type lacks");
	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd ||
	    attr->pd->context != ibctx)
		return mthca_refuse(ibctx, EINVAL,
				    "a QP needs a PD of its own context");
	return 0;
}

struct ibv_qp *mthca_qp_create_ex(struct ibv_context *ibctx,
				  struct ibv_qp_init_attr_ex *attr)
{
	int err = check_extensions(ibctx, attr);
	struct ibv_qp *ibqp;

	if (err)
		return mthca_fail(err);

	/* As libibverbs knows, the extended attributes begin with the classic. */
	ibqp = mthca_qp_create(attr->pd, (struct ibv_qp_init_attr *)attr);
	if (!ibqp || !(attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		return ibqp;

	err = mthca_qp_init_ex(mthca_qp_of(ibqp));
	if (err) {
		mthca_qp_destroy(ibqp);
		return mthca_fail(err);
	}
	follow_state(mthca_qp_of(ibqp), IBV_QPS_RESET);
	return ibqp;
}

int mthca_qp_query(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask,
		   struct ibv_qp_init_attr *init_attr)
{
	struct ibv_query_qp cmd = {};

	return ibv_cmd_query_qp(ibqp, attr, mask, init_attr, &cmd, sizeof(cmd));
}

/* Afterwards no CQE names the QP, and no poller is still looking at it. */
static void sweep_cqs(struct mthca_qp *qp)
{
	struct ibv_qp *ibqp = &qp->verbs.qp;

	mthca_cq_sweep(mthca_cq_of(ibqp->send_cq), qp);
	if (ibqp->recv_cq != ibqp->send_cq)
		mthca_cq_sweep(mthca_cq_of(ibqp->recv_cq), qp);
}

int mthca_qp_modify(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask)
{
	struct mthca_qp *qp = mthca_qp_of(ibqp);
	struct ibv_modify_qp cmd = {};
	int err;

	err = ibv_cmd_modify_qp(ibqp, attr, mask, &cmd, sizeof(cmd));
	if (err)
		return mthca_refuse(ibqp->context, err,
				    "the kernel refuses to modify QP %#x (error %d); ib_mthca's dynamic debug messages say why",
				    ibqp->qp_num, err);
	if (!(mask & IBV_QP_STATE))
		return 0;

	mthca_backlog_catch_up(&mthca_cq_of(ibqp->send_cq)->backlog);
	mthca_backlog_catch_up(&mthca_cq_of(ibqp->recv_cq)->backlog);
	follow_state(qp, attr->qp_state);
	if (attr->qp_state == IBV_QPS_RESET) {
		sweep_cqs(qp);
		mthca_wq_rewind(&qp->sq);
		mthca_wq_rewind(&qp->rq);
	}
	return 0;
}

int mthca_qp_destroy(struct ibv_qp *ibqp)
{
	struct mthca_qp_table *table = &mthca_context_of(ibqp->context)->qps;
	struct mthca_qp *qp = mthca_qp_of(ibqp);
	int err;

	mthca_qp_table_set_dying(table, qp, true);
	err = ibv_cmd_destroy_qp(ibqp);
	if (err) {
		mthca_qp_table_set_dying(table, qp, false);
		return err;
	}

	sweep_cqs(qp);
	reserve_cqes(qp, -1);
	if (ibqp->srq)
		mthca_srq_remove_qp(mthca_srq_of(ibqp->srq));
	mthca_qp_table_remove(table, qp);
	qp_free(qp, mthca_pd_of(ibqp->pd));
	return 0;
}
