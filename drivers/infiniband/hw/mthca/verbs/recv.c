// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Posting receives, to a QP or an SRQ. The loops are inlined with constant arguments:
 * "memfree" gives each mode its own copy, and "lone" one for a single request with
 * a single SGE, which is how consumers refill a queue.
 */
#include "res/doorbell.h"
#include "verbs/device.h"
#include "verbs/post.h"
#include "verbs/qp.h"
#include "verbs/queue.h"
#include "verbs/srq.h"

/* What even the smallest slot has room for */
#define LEAST_ENTRIES	(MTHCA_WQE_MIN_STRIDE / MTHCA_WQE_UNIT - 1)

/* Tavor mode: the WQEs that one doorbell will announce. */
struct mthca_recv_batch {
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

/* Returns the end of the entries, or NULL if the request is bad. */
static __always_inline void *mthca_write_scatter_list(struct mthca_wqe_header *wqe,
						      const struct mthca_wq_shape *shape,
						      const struct ib_recv_wr *wr, u32 sges,
						      bool terminate)
{
	struct mthca_wqe_data *end;

	if (unlikely(sges > shape->max_sge))
		return NULL;
	end = mthca_write_sges((void *)(wqe + 1), wr->sg_list, sges);
	if (likely(end) && terminate &&
	    (sges < LEAST_ENTRIES || (void *)end < (void *)wqe + BIT(shape->shift)))
		*end = (struct mthca_wqe_data){ .lkey = cpu_to_be32(MTHCA_LKEY_END) };
	return end;
}

static __always_inline bool mthca_is_single_recv(const struct ib_recv_wr *wr)
{
	return likely(wr && !wr->next && wr->num_sge == 1);
}

static __always_inline void mthca_ring_recv(struct ib_device *ibdev, u32 number,
					    struct mthca_recv_batch *batch)
{
	mthca_ring_doorbell(to_hca(ibdev), MTHCA_UAR_RECV, batch->w0,
			    FIELD_PREP(MTHCA_RECV_W1_NUMBER, number) |
			    (batch->count & MTHCA_RECV_W1_COUNT));
	batch->count = 0;
}

static __always_inline void mthca_add_to_batch(struct ib_device *ibdev, u32 number,
					       struct mthca_recv_batch *batch, u32 w0)
{
	if (!batch->count)
		batch->w0 = w0;
	if (unlikely(++batch->count == MTHCA_RECV_MAX_BATCH))
		mthca_ring_recv(ibdev, number, batch);
}

static __always_inline int mthca_post_to_qp(struct mthca_qp *qp, const struct ib_recv_wr *wr,
					    u32 sges, struct mthca_recv_batch *batch, bool memfree)
{
	struct mthca_wq *rq = &qp->rq;
	struct mthca_wqe_slot *slot;
	u32 units;
	void *end;

	if (unlikely(mthca_wq_full(rq, 0)))
		return mthca_refuse(qp->ibqp.device, -ENOMEM, "post_recv: QP %#x is full\n",
				    qp->qpn);

	slot = rq->head;
	end = mthca_write_scatter_list(slot->wqe, &rq->shape, wr, sges, memfree);
	if (unlikely(!end))
		return mthca_refuse(qp->ibqp.device, -EINVAL,
				    "post_recv: too many SGEs, or one above 2 GiB\n");

	units = mthca_wqe_units(slot->wqe, end);
	if (!memfree) {
		slot->wqe->link_size = cpu_to_be32(MTHCA_LINK_DOORBELL);
		WRITE_ONCE(rq->last_wqe->link_size, cpu_to_be32(MTHCA_LINK_DOORBELL | units));
	}
	mthca_wq_advance(rq, slot, wr->wr_id);
	if (!memfree)
		mthca_add_to_batch(qp->ibqp.device, qp->qpn, batch, slot->addr | units);
	return 0;
}

static __always_inline int mthca_post_recv(struct mthca_qp *qp, const struct ib_recv_wr *wr,
					   const struct ib_recv_wr **bad_wr, bool lone,
					   bool memfree)
{
	struct mthca_recv_batch batch = {};
	unsigned long flags;
	int err = 0;

	if (unlikely(qp->ibqp.srq || READ_ONCE(qp->state) == IB_QPS_RESET)) {
		*bad_wr = wr;
		return mthca_refuse(qp->ibqp.device, -EINVAL,
				    "post_recv: QP %#x is in RESET, or has an SRQ\n", qp->qpn);
	}

	spin_lock_irqsave(&qp->rq.lock, flags);
	for (; wr; wr = lone ? NULL : wr->next) {
		err = lone || wr->num_sge == 1 ? mthca_post_to_qp(qp, wr, 1, &batch, memfree) :
		      mthca_post_to_qp(qp, wr, wr->num_sge, &batch, memfree);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
	}
	if (memfree)
		mthca_publish_wqes(&qp->rq.record, qp->rq.posted);
	else if (likely(batch.count))
		mthca_ring_recv(qp->ibqp.device, qp->qpn, &batch);
	spin_unlock_irqrestore(&qp->rq.lock, flags);

	mthca_notify_if_dead(to_mthca_dev(qp->ibqp.device));
	return err;
}

int mthca_tavor_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr)
{
	return mthca_is_single_recv(wr) ?
		       mthca_post_recv(to_mthca_qp(ibqp), wr, bad_wr, true, false) :
		       mthca_post_recv(to_mthca_qp(ibqp), wr, bad_wr, false, false);
}

int mthca_memfree_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr)
{
	return mthca_is_single_recv(wr) ?
		       mthca_post_recv(to_mthca_qp(ibqp), wr, bad_wr, true, true) :
		       mthca_post_recv(to_mthca_qp(ibqp), wr, bad_wr, false, true);
}

static __always_inline int mthca_post_to_srq(struct mthca_srq *srq, const struct ib_recv_wr *wr,
					     u32 sges, struct mthca_recv_batch *batch, bool memfree)
{
	struct mthca_wqe_slot *slot = srq->first_free;
	struct mthca_wqe_header *wqe = slot->wqe;

	/* The card reads a WQE's link with it, and the last free slot has none yet. */
	if (unlikely(slot == srq->last_free))
		return mthca_refuse(srq->ibsrq.device, -ENOMEM, "post_srq_recv: the SRQ is full\n");
	if (unlikely(!mthca_write_scatter_list(wqe, &srq->shape, wr, sges, true)))
		return mthca_refuse(srq->ibsrq.device, -EINVAL,
				    "post_srq_recv: too many SGEs, or one above 2 GiB\n");

	slot->wr_id = wr->wr_id;
	srq->first_free = slot->next;
	if (memfree) {
		srq->posted++;
		return 0;
	}

	wqe->link_size = 0;
	WRITE_ONCE(srq->last_wqe->link_size, cpu_to_be32(MTHCA_LINK_DOORBELL));
	srq->last_wqe = wqe;
	mthca_add_to_batch(srq->ibsrq.device, srq->srqn, batch, slot->addr);
	return 0;
}

static __always_inline int mthca_post_srq_recv(struct mthca_srq *srq, const struct ib_recv_wr *wr,
					       const struct ib_recv_wr **bad_wr, bool lone,
					       bool memfree)
{
	struct mthca_recv_batch batch = {};
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&srq->lock, flags);
	for (; wr; wr = lone ? NULL : wr->next) {
		err = lone || wr->num_sge == 1 ? mthca_post_to_srq(srq, wr, 1, &batch, memfree) :
		      mthca_post_to_srq(srq, wr, wr->num_sge, &batch, memfree);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
	}
	if (memfree)
		mthca_publish_wqes(&srq->record, srq->posted);
	else if (likely(batch.count))
		mthca_ring_recv(srq->ibsrq.device, srq->srqn, &batch);
	spin_unlock_irqrestore(&srq->lock, flags);
	return err;
}

int mthca_tavor_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			      const struct ib_recv_wr **bad_wr)
{
	return mthca_is_single_recv(wr) ?
		       mthca_post_srq_recv(to_mthca_srq(ibsrq), wr, bad_wr, true, false) :
		       mthca_post_srq_recv(to_mthca_srq(ibsrq), wr, bad_wr, false, false);
}

int mthca_memfree_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
				const struct ib_recv_wr **bad_wr)
{
	return mthca_is_single_recv(wr) ?
		       mthca_post_srq_recv(to_mthca_srq(ibsrq), wr, bad_wr, true, true) :
		       mthca_post_srq_recv(to_mthca_srq(ibsrq), wr, bad_wr, false, true);
}
