// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting sends. One body, with constant arguments, serves each mode and transport. */
#include "verbs/post.h"

#define SEND_FLAGS(bits) cpu_to_be32(MTHCA_WQE_SEND_ONE | (bits))

/* The WQEs that one doorbell will announce. */
struct mthca_send_batch {
	u32 count;
	u32 w0;
	u32 units;
};

static __always_inline int mthca_connected_opcode(enum ib_wr_opcode opcode,
						  enum mthca_service service)
{
	switch (opcode) {
	case IB_WR_SEND:
		return MTHCA_WQE_SEND;
	case IB_WR_SEND_WITH_IMM:
		return MTHCA_WQE_SEND_IMM;
	case IB_WR_RDMA_WRITE:
		return MTHCA_WQE_WRITE;
	case IB_WR_RDMA_WRITE_WITH_IMM:
		return MTHCA_WQE_WRITE_IMM;
	case IB_WR_RDMA_READ:
		return service == MTHCA_SERVICE_RC ? MTHCA_WQE_READ : -EINVAL;
	case IB_WR_ATOMIC_CMP_AND_SWP:
		return service == MTHCA_SERVICE_RC ? MTHCA_WQE_CMP_SWAP : -EINVAL;
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		return service == MTHCA_SERVICE_RC ? MTHCA_WQE_FETCH_ADD : -EINVAL;
	default:
		return -EINVAL;
	}
}

static __always_inline int mthca_wqe_opcode(const struct mthca_qp *qp, const struct ib_send_wr *wr,
					    enum mthca_service service)
{
	if (service == MTHCA_SERVICE_RC || service == MTHCA_SERVICE_UC)
		return mthca_connected_opcode(wr->opcode, service);
	if (wr->opcode == IB_WR_SEND)
		return MTHCA_WQE_SEND;
	if (wr->opcode == IB_WR_SEND_WITH_IMM)
		return MTHCA_WQE_SEND_IMM;
	/* ib_drain_sq() marks the end of any queue with an empty write, to be flushed. */
	if (wr->opcode == IB_WR_RDMA_WRITE && !wr->num_sge && READ_ONCE(qp->state) == IB_QPS_ERR &&
	    mthca_may_use(to_hca(qp->ibqp.device), MTHCA_NOP_WQE))
		return MTHCA_WQE_NOP;
	return -EINVAL;
}

static __always_inline void *mthca_write_remote(struct mthca_wqe_remote *remote, u64 addr, u32 rkey)
{
	remote->addr = cpu_to_be64(addr);
	remote->rkey = cpu_to_be32(rkey);
	remote->reserved = 0;
	return remote + 1;
}

static __always_inline void *mthca_write_atomic(void *segment, const struct ib_atomic_wr *wr)
{
	bool swap = wr->wr.opcode == IB_WR_ATOMIC_CMP_AND_SWP;
	struct mthca_wqe_atomic *operands;

	operands = mthca_write_remote(segment, wr->remote_addr, wr->rkey);
	operands->swap_add = cpu_to_be64(swap ? wr->swap : wr->compare_add);
	operands->compare = cpu_to_be64(swap ? wr->compare_add : 0);
	return operands + 1;
}

static __always_inline void *mthca_write_ud(struct mthca_wqe_ud *ud, const struct ib_ud_wr *wr,
					    bool memfree)
{
	const struct mthca_ah *ah = to_mthca_ah(wr->ah);

	if (memfree)
		ud->av = ah->av;
	else
		ud->av_pointer = (struct mthca_av_pointer){
			.lkey = cpu_to_be32(ah->ibah.pd->local_dma_lkey),
			.addr = cpu_to_be64(ah->card_addr),
		};
	ud->dest_qpn = cpu_to_be32(wr->remote_qpn & MTHCA_UD_DEST_QPN);
	ud->qkey = cpu_to_be32(wr->remote_qkey);
	memset(ud->reserved, 0, sizeof(ud->reserved));
	return ud + 1;
}

/* The segments between header and data. Returns their end. */
static __always_inline void *mthca_write_address(void *segment, const struct ib_send_wr *wr,
						 int opcode, enum mthca_service service,
						 bool memfree)
{
	switch (opcode) {
	case MTHCA_WQE_NOP:
		return segment;
	case MTHCA_WQE_SEND:
	case MTHCA_WQE_SEND_IMM:
		if (service == MTHCA_SERVICE_UD)
			return mthca_write_ud(segment, ud_wr(wr), memfree);
		return segment;
	case MTHCA_WQE_CMP_SWAP:
	case MTHCA_WQE_FETCH_ADD:
		return mthca_write_atomic(segment, atomic_wr(wr));
	default:
		return mthca_write_remote(segment, rdma_wr(wr)->remote_addr, rdma_wr(wr)->rkey);
	}
}

/* All but the link. Returns the size in units, or an error. */
static __always_inline int mthca_write_wqe(struct mthca_qp *qp, const struct ib_send_wr *wr,
					   struct mthca_wqe_header *wqe, int opcode, u32 sges,
					   enum mthca_service service, bool memfree)
{
	static const __be32 flags[] = {
		[0] = SEND_FLAGS(0),
		[IB_SEND_SIGNALED] = SEND_FLAGS(MTHCA_WQE_SIGNALED),
		[IB_SEND_SOLICITED] = SEND_FLAGS(MTHCA_WQE_SOLICITED),
		[IB_SEND_SIGNALED | IB_SEND_SOLICITED] =
			SEND_FLAGS(MTHCA_WQE_SIGNALED | MTHCA_WQE_SOLICITED),
	};
	void *end;

	if (service == MTHCA_SERVICE_MLX && opcode != MTHCA_WQE_NOP)
		return mthca_write_special(qp, wr, wqe);
	if ((opcode == MTHCA_WQE_CMP_SWAP || opcode == MTHCA_WQE_FETCH_ADD) &&
	    (sges != 1 || wr->sg_list->length != MTHCA_ATOMIC_BYTES))
		return -EINVAL;

	wqe->flags = flags[wr->send_flags & (IB_SEND_SIGNALED | IB_SEND_SOLICITED)];
	if (memfree && service == MTHCA_SERVICE_UD && (wr->send_flags & IB_SEND_IP_CSUM))
		wqe->flags |= cpu_to_be32(MTHCA_WQE_IP_CSUM | MTHCA_WQE_L4_CSUM);
	wqe->imm = opcode == MTHCA_WQE_SEND_IMM || opcode == MTHCA_WQE_WRITE_IMM ?
		   wr->ex.imm_data : 0;

	end = mthca_write_address(wqe + 1, wr, opcode, service, memfree);
	end = mthca_write_sges(end, wr->sg_list, sges);
	return likely(end) ? mthca_wqe_units(wqe, end) : -EINVAL;
}

static __always_inline void mthca_link_wqe(struct mthca_wq *sq, const struct mthca_wqe_slot *slot,
					   struct mthca_send_batch *batch, u32 opcode, u32 units,
					   bool fence, bool memfree)
{
	struct mthca_wqe_header *last = sq->last_wqe;
	u32 size = units | (fence ? MTHCA_LINK_FENCE : 0);

	/* A Tavor-mode card follows links until it finds an empty one. */
	if (!memfree) {
		slot->wqe->link_addr = 0;
		slot->wqe->link_size = 0;
	}
	if (memfree || !batch->count)
		size |= MTHCA_LINK_DOORBELL;

	last->link_addr = cpu_to_be32(slot->addr | opcode);
	/* The size makes the link valid, so it comes last. */
	dma_wmb();
	WRITE_ONCE(last->link_size, cpu_to_be32(size));

	if (!batch->count++) {
		batch->w0 = opcode | (fence ? MTHCA_SEND_W0_FENCE : 0) |
			    (memfree ? FIELD_PREP(MTHCA_SEND_W0_FIRST, sq->posted) : slot->addr);
		batch->units = units;
	}
}

static __always_inline void mthca_ring_send(struct mthca_qp *qp, struct mthca_send_batch *batch,
					    bool memfree)
{
	if (memfree) {
		mthca_publish_wqes(&qp->sq.record, qp->sq.posted);
		batch->w0 |= FIELD_PREP(MTHCA_SEND_W0_COUNT, batch->count);
	}
	mthca_ring_doorbell(to_hca(qp->ibqp.device), MTHCA_UAR_SEND, batch->w0,
			    FIELD_PREP(MTHCA_SEND_W1_QPN, qp->qpn) | batch->units);
	batch->count = 0;
}

static __always_inline int mthca_post_as(int opcode, u32 sges, struct mthca_qp *qp,
					 const struct ib_send_wr *wr,
					 struct mthca_send_batch *batch, enum mthca_service service,
					 bool memfree)
{
	struct mthca_wq *sq = &qp->sq;
	struct mthca_wqe_slot *slot;
	int units;

	if (unlikely(opcode < 0 || sges > sq->shape.max_sge || (wr->send_flags & IB_SEND_INLINE) ||
		     READ_ONCE(qp->state) == IB_QPS_RESET))
		return -EINVAL;
	if (unlikely(mthca_wq_full(sq)))
		return -ENOMEM;

	slot = sq->head;
	units = mthca_write_wqe(qp, wr, slot->wqe, opcode, sges, service, memfree);
	if (unlikely(units < 0))
		return units;

	mthca_link_wqe(sq, slot, batch, opcode, units, wr->send_flags & IB_SEND_FENCE, memfree);
	mthca_wq_advance(sq, slot, wr->wr_id);
	return 0;
}

static __always_inline int mthca_post_listed(struct mthca_qp *qp, const struct ib_send_wr *wr,
					     struct mthca_send_batch *batch,
					     enum mthca_service service, bool memfree)
{
	if (likely(wr->opcode == IB_WR_SEND))
		return mthca_post_as(MTHCA_WQE_SEND, wr->num_sge, qp, wr, batch, service, memfree);
	if (service == MTHCA_SERVICE_RC && likely(wr->opcode == IB_WR_RDMA_WRITE))
		return mthca_post_as(MTHCA_WQE_WRITE, wr->num_sge, qp, wr, batch, service, memfree);
	return mthca_post_as(mthca_wqe_opcode(qp, wr, service), wr->num_sge, qp, wr, batch, service,
			     memfree);
}

static __always_inline int mthca_post_list(struct mthca_qp *qp, const struct ib_send_wr *wr,
					   const struct ib_send_wr **bad_wr,
					   enum mthca_service service, bool memfree)
{
	struct mthca_send_batch batch = {};
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&qp->sq.lock, flags);
	for (; wr; wr = wr->next) {
		err = mthca_post_listed(qp, wr, &batch, service, memfree);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
		if (memfree && unlikely(batch.count == MTHCA_SEND_MAX_BATCH))
			mthca_ring_send(qp, &batch, memfree);
	}
	if (likely(batch.count))
		mthca_ring_send(qp, &batch, memfree);
	spin_unlock_irqrestore(&qp->sq.lock, flags);

	mthca_notify_if_dead(to_mthca_dev(qp->ibqp.device));
	return err;
}

static __always_inline int mthca_post_lone(int opcode, struct mthca_qp *qp,
					   const struct ib_send_wr *wr,
					   const struct ib_send_wr **bad_wr,
					   enum mthca_service service, bool memfree)
{
	struct mthca_send_batch batch = {};
	unsigned long flags;
	int err;

	spin_lock_irqsave(&qp->sq.lock, flags);
	err = mthca_post_as(opcode, 1, qp, wr, &batch, service, memfree);
	if (likely(!err))
		mthca_ring_send(qp, &batch, memfree);
	else
		*bad_wr = wr;
	spin_unlock_irqrestore(&qp->sq.lock, flags);

	mthca_notify_if_dead(to_mthca_dev(qp->ibqp.device));
	return err;
}

static __always_inline int mthca_post_any(struct mthca_qp *qp, const struct ib_send_wr *wr,
					  const struct ib_send_wr **bad_wr, bool memfree)
{
	if (qp->service == MTHCA_SERVICE_RC)
		return mthca_post_list(qp, wr, bad_wr, MTHCA_SERVICE_RC, memfree);
	if (qp->service == MTHCA_SERVICE_UD)
		return mthca_post_list(qp, wr, bad_wr, MTHCA_SERVICE_UD, memfree);
	return mthca_post_list(qp, wr, bad_wr, qp->service, memfree);
}

static __always_inline int mthca_post_send(struct mthca_qp *qp, const struct ib_send_wr *wr,
					   const struct ib_send_wr **bad_wr, bool memfree)
{
	bool lone = wr && !wr->next && wr->num_sge == 1;

	if (likely(lone && qp->service == MTHCA_SERVICE_RC)) {
		if (likely(wr->opcode == IB_WR_SEND))
			return mthca_post_lone(MTHCA_WQE_SEND, qp, wr, bad_wr, MTHCA_SERVICE_RC,
					       memfree);
		if (wr->opcode == IB_WR_RDMA_WRITE)
			return mthca_post_lone(MTHCA_WQE_WRITE, qp, wr, bad_wr, MTHCA_SERVICE_RC,
					       memfree);
		return mthca_post_lone(mthca_connected_opcode(wr->opcode, MTHCA_SERVICE_RC), qp, wr,
				       bad_wr, MTHCA_SERVICE_RC, memfree);
	}
	if (lone && qp->service == MTHCA_SERVICE_UD && wr->opcode == IB_WR_SEND)
		return mthca_post_lone(MTHCA_WQE_SEND, qp, wr, bad_wr, MTHCA_SERVICE_UD, memfree);
	return mthca_post_any(qp, wr, bad_wr, memfree);
}

int mthca_tavor_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr)
{
	return mthca_post_send(to_mthca_qp(ibqp), wr, bad_wr, false);
}

int mthca_memfree_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			    const struct ib_send_wr **bad_wr)
{
	return mthca_post_send(to_mthca_qp(ibqp), wr, bad_wr, true);
}
