/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The steps of posting a send: check it, write its WQE, link that, and ring. */
#ifndef MTHCA_VERBS_SEND_H
#define MTHCA_VERBS_SEND_H

#include "res/doorbell.h"
#include "verbs/ah.h"
#include "verbs/post.h"
#include "verbs/qp.h"
#include "verbs/special.h"

#define SEND_FLAGS(bits) cpu_to_be32(MTHCA_WQE_SEND_ONE | (bits))

static const u8 mthca_wqe_opcodes[] = {
	[IB_WR_SEND] = MTHCA_WQE_SEND,
	[IB_WR_SEND_WITH_IMM] = MTHCA_WQE_SEND_IMM,
	/* The card cannot send that. See MTHCA_PEER_INVALIDATES for who may post it. */
	[IB_WR_SEND_WITH_INV] = MTHCA_WQE_SEND,
	[IB_WR_RDMA_WRITE] = MTHCA_WQE_WRITE,
	[IB_WR_RDMA_WRITE_WITH_IMM] = MTHCA_WQE_WRITE_IMM,
	[IB_WR_RDMA_READ] = MTHCA_WQE_READ,
	[IB_WR_ATOMIC_CMP_AND_SWP] = MTHCA_WQE_CMP_SWAP,
	[IB_WR_ATOMIC_FETCH_AND_ADD] = MTHCA_WQE_FETCH_ADD,
};

/* The WQEs that one doorbell will announce. */
struct mthca_send_batch {
	u32 count;
	u32 w0;
	u32 units;
};

static __always_inline bool mthca_opcode_is_in(const struct ib_send_wr *wr, u16 opcodes)
{
	u32 opcode = wr->opcode;

	return opcode < ARRAY_SIZE(mthca_wqe_opcodes) && (opcodes >> opcode & 1);
}

/* Returns the opcode for the WQE, or an error. */
static inline int mthca_wqe_opcode(const struct mthca_qp *qp, const struct ib_send_wr *wr)
{
	if (mthca_opcode_is_in(wr, qp->opcodes))
		return mthca_wqe_opcodes[wr->opcode];
	/* ib_drain_sq() marks the end of any queue with an empty write, to be flushed. */
	if (wr->opcode == IB_WR_RDMA_WRITE && !wr->num_sge && READ_ONCE(qp->state) == IB_QPS_ERR &&
	    mthca_may_use(to_hca(qp->ibqp.device), MTHCA_NOP_WQE))
		return MTHCA_WQE_NOP;
	return mthca_refuse(qp->ibqp.device, -EINVAL, "post_send: opcode %u does not suit QP %#x\n",
			    wr->opcode, qp->qpn);
}

static __always_inline int mthca_check_send(const struct mthca_qp *qp, const struct ib_send_wr *wr)
{
	if (unlikely(READ_ONCE(qp->state) == IB_QPS_RESET))
		return mthca_refuse(qp->ibqp.device, -EINVAL, "post_send: QP %#x is in RESET\n",
				    qp->qpn);
	if (unlikely((u32)wr->num_sge > qp->sq.shape.max_sge))
		return mthca_refuse(qp->ibqp.device, -EINVAL, "post_send: too many SGEs\n");
	if (unlikely(wr->send_flags & IB_SEND_INLINE))
		return mthca_refuse(qp->ibqp.device, -EINVAL,
				    "post_send: kernel QPs have no inline data\n");
	return 0;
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

/* Writes all but the link. Returns the size in units, or an error. */
static __always_inline int mthca_write_send_wqe(struct mthca_qp *qp, const struct ib_send_wr *wr,
						struct mthca_wqe_header *wqe, int opcode,
						bool memfree)
{
	static const __be32 flags[] = {
		[0] = SEND_FLAGS(0),
		[IB_SEND_SIGNALED] = SEND_FLAGS(MTHCA_WQE_SIGNALED),
		[IB_SEND_SOLICITED] = SEND_FLAGS(MTHCA_WQE_SOLICITED),
		[IB_SEND_SIGNALED | IB_SEND_SOLICITED] =
			SEND_FLAGS(MTHCA_WQE_SIGNALED | MTHCA_WQE_SOLICITED),
	};
	void *end = wqe + 1;

	wqe->flags = flags[wr->send_flags & (IB_SEND_SIGNALED | IB_SEND_SOLICITED)];
	wqe->imm = 0;

	switch (opcode) {
	case MTHCA_WQE_SEND_IMM:
		wqe->imm = wr->ex.imm_data;
		fallthrough;
	case MTHCA_WQE_SEND:
		if (qp->service == MTHCA_SERVICE_MLX)
			return mthca_write_special(qp, wr, wqe);
		if (qp->service != MTHCA_SERVICE_UD)
			break;
		if (memfree && (wr->send_flags & IB_SEND_IP_CSUM))
			wqe->flags |= cpu_to_be32(MTHCA_WQE_IP_CSUM | MTHCA_WQE_L4_CSUM);
		end = mthca_write_ud(end, ud_wr(wr), memfree);
		break;
	case MTHCA_WQE_WRITE_IMM:
		wqe->imm = wr->ex.imm_data;
		fallthrough;
	case MTHCA_WQE_WRITE:
	case MTHCA_WQE_READ:
		end = mthca_write_remote(end, rdma_wr(wr)->remote_addr, rdma_wr(wr)->rkey);
		break;
	case MTHCA_WQE_CMP_SWAP:
	case MTHCA_WQE_FETCH_ADD:
		if (wr->num_sge != 1 || wr->sg_list->length != MTHCA_ATOMIC_BYTES)
			return mthca_refuse(qp->ibqp.device, -EINVAL,
					    "post_send: an atomic needs one SGE of 8 bytes\n");
		end = mthca_write_atomic(end, atomic_wr(wr));
		break;
	}

	end = mthca_write_sges(end, wr->sg_list, wr->num_sge);
	if (unlikely(!end))
		return mthca_refuse(qp->ibqp.device, -EINVAL, "post_send: an SGE exceeds 2 GiB\n");
	return mthca_wqe_units(wqe, end);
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

#endif /* MTHCA_VERBS_SEND_H */
