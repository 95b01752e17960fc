// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* How queues are described and prepared in each of the two modes. */
#include "verbs/context.h"
#include "verbs/cq.h"
#include "verbs/modes.h"
#include "verbs/post.h"
#include "verbs/qp.h"
#include "verbs/queue.h"
#include "verbs/srq.h"

static u32 mthca_log_units(const struct mthca_wq_shape *shape)
{
	return shape->shift - ilog2(MTHCA_WQE_UNIT);
}

static __be32 mthca_next_wqe_addr(const struct mthca_wq *wq, u32 slot)
{
	return cpu_to_be32(mthca_slot_addr(&wq->shape, mthca_slot_after(&wq->shape, slot)));
}

static __be32 mthca_srq_uar(const struct mthca_srq *srq)
{
	return cpu_to_be32(mthca_uar_of(srq->ibsrq.device, srq->owner)->index);
}

static void mthca_tavor_describe_qp(const struct mthca_qp *qp, struct mthca_qpc *qpc, u32 schedule)
{
	qpc->tavor_schedule = cpu_to_be32(schedule);
}

/* Erratum: even the last receive posted needs a valid next address. */
static void mthca_tavor_link_qp(struct mthca_qp *qp)
{
	u32 slot;

	for (slot = 0; slot < qp->rq.shape.slots; slot++)
		mthca_wqe_at(&qp->mem, &qp->rq.shape, slot)->link_addr =
			mthca_next_wqe_addr(&qp->rq, slot) | cpu_to_be32(MTHCA_LINK_RECV_ONE);
}

static void mthca_tavor_describe_srq(const struct mthca_srq *srq, union mthca_srqc *srqc)
{
	srqc->tavor.wqe_units = cpu_to_be32(BIT(mthca_log_units(&srq->shape)));
	srqc->tavor.pd = cpu_to_be32(to_mthca_pd(srq->ibsrq.pd)->pdn);
	srqc->tavor.lkey = cpu_to_be32(srq->mem.lkey);
	srqc->tavor.uar = mthca_srq_uar(srq);
}

static u32 mthca_tavor_srq_limit(const union mthca_srqc *srqc)
{
	return be32_get_bits(srqc->tavor.limit, MTHCA_SRQC_LIMIT);
}

static u32 mthca_tavor_srq_state(const union mthca_srqc *srqc)
{
	return be32_get_bits(srqc->tavor.pd, MTHCA_SRQC_STATE);
}

static enum mthca_rate mthca_tavor_rate_code(int wanted, int port_rate)
{
	switch (mult_to_ib_rate(wanted)) {
	case IB_RATE_2_5_GBPS:
		return MTHCA_RATE_TAVOR_2_5_GBPS;
	case IB_RATE_5_GBPS:
		return MTHCA_RATE_TAVOR_5_GBPS;
	case IB_RATE_10_GBPS:
		return MTHCA_RATE_TAVOR_10_GBPS;
	default:
		return MTHCA_RATE_FULL;
	}
}

const struct mthca_verbs_mode mthca_tavor_verbs = {
	.data_path = {
		.poll_cq = mthca_tavor_poll_cq,
		.post_recv = mthca_tavor_post_recv,
		.post_send = mthca_tavor_post_send,
		.post_srq_recv = mthca_tavor_post_srq_recv,
		.req_notify_cq = mthca_tavor_arm_cq,
	},
	.av_by_pointer = true,
	.publish_cq = mthca_tavor_publish_cq,
	.describe_qp = mthca_tavor_describe_qp,
	.link_qp = mthca_tavor_link_qp,
	.describe_srq = mthca_tavor_describe_srq,
	.srq_limit = mthca_tavor_srq_limit,
	.srq_state = mthca_tavor_srq_state,
	.rate_code = mthca_tavor_rate_code,
};

static void mthca_memfree_describe_qp(const struct mthca_qp *qp, struct mthca_qpc *qpc,
				      u32 schedule)
{
	const struct mthca_wq_shape *sq = &qp->sq.shape, *rq = &qp->rq.shape;

	qpc->sizes |= be32_encode_bits(order_base_2(rq->slots), MTHCA_QPC_LOG_RQ_SIZE) |
		      be32_encode_bits(mthca_log_units(rq), MTHCA_QPC_LOG_RQ_UNITS) |
		      be32_encode_bits(order_base_2(sq->slots), MTHCA_QPC_LOG_SQ_SIZE) |
		      be32_encode_bits(mthca_log_units(sq), MTHCA_QPC_LOG_SQ_UNITS) |
		      be32_encode_bits(schedule, MTHCA_QPC_SCHEDULE);
	qpc->sq_base = cpu_to_be32(sq->base);
	qpc->sq_record = cpu_to_be32(qp->sq.record.index);
	qpc->rq_base = cpu_to_be32(rq->base);
	qpc->rq_record = cpu_to_be32(qp->rq.record.index);
}

static void mthca_memfree_link_qp(struct mthca_qp *qp)
{
	u32 slot;

	for (slot = 0; slot < qp->sq.shape.slots; slot++)
		mthca_wqe_at(&qp->mem, &qp->sq.shape, slot)->link_addr =
			mthca_next_wqe_addr(&qp->sq, slot);

	for (slot = 0; slot < qp->rq.shape.slots; slot++) {
		struct mthca_wqe_header *wqe = mthca_wqe_at(&qp->mem, &qp->rq.shape, slot);

		wqe->link_addr = mthca_next_wqe_addr(&qp->rq, slot);
		wqe->link_size = cpu_to_be32(1 + qp->rq.shape.max_sge);
		mthca_end_scatter_lists(wqe, &qp->rq.shape);
	}
}

static void mthca_memfree_describe_srq(const struct mthca_srq *srq, union mthca_srqc *srqc)
{
	srqc->memfree.size_srqn = be32_encode_bits(ilog2(srq->shape.slots), MTHCA_SRQC_LOG_SIZE) |
				  cpu_to_be32(srq->srqn);
	srqc->memfree.lkey = cpu_to_be32(srq->mem.lkey);
	srqc->memfree.record = cpu_to_be32(srq->record.index);
	srqc->memfree.stride_uar = be32_encode_bits(mthca_log_units(&srq->shape),
						    MTHCA_SRQC_LOG_UNITS) |
				   mthca_srq_uar(srq);
	srqc->memfree.pd = cpu_to_be32(MTHCA_SRQC_ONE | to_mthca_pd(srq->ibsrq.pd)->pdn);
}

static u32 mthca_memfree_srq_limit(const union mthca_srqc *srqc)
{
	return be32_get_bits(srqc->memfree.limit, MTHCA_SRQC_LIMIT);
}

static u32 mthca_memfree_srq_state(const union mthca_srqc *srqc)
{
	return be32_get_bits(srqc->memfree.size_srqn, MTHCA_SRQC_STATE);
}

static enum mthca_rate mthca_memfree_rate_code(int wanted, int port_rate)
{
	if (port_rate <= 2 * wanted)
		return MTHCA_RATE_MEMFREE_HALF;
	if (port_rate <= 4 * wanted)
		return MTHCA_RATE_MEMFREE_QUARTER;
	return MTHCA_RATE_MEMFREE_EIGHTH;
}

const struct mthca_verbs_mode mthca_memfree_verbs = {
	.data_path = {
		.poll_cq = mthca_memfree_poll_cq,
		.post_recv = mthca_memfree_post_recv,
		.post_send = mthca_memfree_post_send,
		.post_srq_recv = mthca_memfree_post_srq_recv,
		.req_notify_cq = mthca_memfree_arm_cq,
	},
	.revision_from_node_info = true,
	.publish_cq = mthca_memfree_publish_cq,
	.describe_qp = mthca_memfree_describe_qp,
	.link_qp = mthca_memfree_link_qp,
	.describe_srq = mthca_memfree_describe_srq,
	.srq_limit = mthca_memfree_srq_limit,
	.srq_state = mthca_memfree_srq_state,
	.rate_code = mthca_memfree_rate_code,
};
