// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting receives, to a QP or an SRQ. */
#include "verbs/post.h"

/* Tavor mode: the WQEs that one doorbell will announce. */
struct batch {
	u32 count;
	u32 w0;
};

/* Mark every scatter position of a new slot as the end of its list. */
void mthca_end_scatter_lists(struct mthca_wqe_header *wqe, const struct mthca_wq_shape *shape)
{
	struct mthca_wqe_data *data, *end = (void *)wqe + BIT(shape->shift);

	for (data = (void *)(wqe + 1); data < end; data++)
		data->lkey = cpu_to_be32(MTHCA_LKEY_END);
}

/* Returns the WQE's size in units, or 0 if the request is bad. */
static __always_inline u32 write_scatter_list(struct mthca_wqe_header *wqe,
					      const struct mthca_wq_shape *shape,
					      const struct ib_recv_wr *wr, bool terminate)
{
	struct mthca_wqe_data *end;

	if (unlikely((u32)wr->num_sge > shape->max_sge))
		return 0;
	end = mthca_write_sges((void *)(wqe + 1), wr->sg_list, wr->num_sge);
	if (unlikely(!end))
		return 0;
	if (terminate && (void *)end < (void *)wqe + BIT(shape->shift))
		*end = (struct mthca_wqe_data){ .lkey = cpu_to_be32(MTHCA_LKEY_END) };
	return mthca_wqe_units(wqe, end);
}

static __always_inline void ring(struct ib_device *ibdev, u32 number, struct batch *batch)
{
	mthca_ring(to_hca(ibdev), MTHCA_UAR_RECV, batch->w0,
		   FIELD_PREP(MTHCA_RECV_W1_NUMBER, number) | (batch->count & MTHCA_RECV_W1_COUNT));
	batch->count = 0;
}

static __always_inline void add_to_batch(struct ib_device *ibdev, u32 number, struct batch *batch,
					 u32 w0)
{
	if (!batch->count)
		batch->w0 = w0;
	if (unlikely(++batch->count == MTHCA_RECV_MAX_BATCH))
		ring(ibdev, number, batch);
}

static __always_inline int post_to_qp(struct mthca_qp *qp, const struct ib_recv_wr *wr,
				      struct batch *batch, bool memfree)
{
	struct mthca_wq *rq = &qp->rq;
	u32 units, addr = mthca_slot_addr(&rq->shape, rq->next_slot);
	struct mthca_wqe_header *wqe;

	if (unlikely(qp->ibqp.srq || READ_ONCE(qp->state) == IB_QPS_RESET))
		return -EINVAL;
	if (unlikely(mthca_wq_full(rq)))
		return -ENOMEM;

	wqe = mthca_buf_at(&qp->mem.buf, addr);
	units = write_scatter_list(wqe, &rq->shape, wr, memfree);
	if (unlikely(!units))
		return -EINVAL;

	if (!memfree) {
		wqe->link_size = cpu_to_be32(MTHCA_LINK_DOORBELL);
		WRITE_ONCE(rq->last_wqe->link_size, cpu_to_be32(MTHCA_LINK_DOORBELL | units));
	}
	mthca_wq_advance(rq, wqe, wr->wr_id);
	if (!memfree)
		add_to_batch(qp->ibqp.device, qp->qpn, batch, addr | units);
	return 0;
}

static __always_inline int post_recv(struct mthca_qp *qp, const struct ib_recv_wr *wr,
				     const struct ib_recv_wr **bad_wr, bool memfree)
{
	struct batch batch = {};
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&qp->rq.lock, flags);
	for (; wr; wr = wr->next) {
		err = post_to_qp(qp, wr, &batch, memfree);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
	}
	if (memfree)
		mthca_publish_wqes(&qp->rq.record, qp->rq.posted);
	else if (likely(batch.count))
		ring(qp->ibqp.device, qp->qpn, &batch);
	spin_unlock_irqrestore(&qp->rq.lock, flags);

	mthca_notify_if_dead(to_mthca_dev(qp->ibqp.device));
	return err;
}

int mthca_tavor_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr)
{
	return post_recv(to_mthca_qp(ibqp), wr, bad_wr, false);
}

int mthca_memfree_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr)
{
	return post_recv(to_mthca_qp(ibqp), wr, bad_wr, true);
}

static __always_inline int post_to_srq(struct mthca_srq *srq, const struct ib_recv_wr *wr,
				       struct batch *batch, bool memfree)
{
	u32 slot = srq->first_free;
	struct mthca_wqe_header *wqe = mthca_wqe_at(&srq->mem, &srq->shape, slot);

	/* The card reads a WQE's link with it, and the last free slot has none yet. */
	if (unlikely(slot == srq->last_free))
		return -ENOMEM;
	if (unlikely(!write_scatter_list(wqe, &srq->shape, wr, true)))
		return -EINVAL;

	srq->slots[slot].wr_id = wr->wr_id;
	srq->first_free = srq->slots[slot].next_free;
	if (memfree) {
		srq->posted++;
		return 0;
	}

	wqe->link_size = 0;
	WRITE_ONCE(srq->last_wqe->link_size, cpu_to_be32(MTHCA_LINK_DOORBELL));
	srq->last_wqe = wqe;
	add_to_batch(srq->ibsrq.device, srq->srqn, batch, mthca_slot_addr(&srq->shape, slot));
	return 0;
}

static __always_inline int post_srq_recv(struct mthca_srq *srq, const struct ib_recv_wr *wr,
					 const struct ib_recv_wr **bad_wr, bool memfree)
{
	struct batch batch = {};
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&srq->lock, flags);
	for (; wr; wr = wr->next) {
		err = post_to_srq(srq, wr, &batch, memfree);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
	}
	if (memfree)
		mthca_publish_wqes(&srq->record, srq->posted);
	else if (likely(batch.count))
		ring(srq->ibsrq.device, srq->srqn, &batch);
	spin_unlock_irqrestore(&srq->lock, flags);
	return err;
}

int mthca_tavor_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			      const struct ib_recv_wr **bad_wr)
{
	return post_srq_recv(to_mthca_srq(ibsrq), wr, bad_wr, false);
}

int mthca_memfree_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
				const struct ib_recv_wr **bad_wr)
{
	return post_srq_recv(to_mthca_srq(ibsrq), wr, bad_wr, true);
}
