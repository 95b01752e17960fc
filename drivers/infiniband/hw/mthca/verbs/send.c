// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting sends. The loop is compiled once for each mode, with "memfree" constant. */
#include "verbs/ah.h"
#include "verbs/fast_reg/fast_reg.h"
#include "verbs/send.h"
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

static __always_inline int mthca_check_room(const struct mthca_qp *qp, u32 held)
{
	if (unlikely(mthca_wq_full(&qp->sq, held)))
		return mthca_refuse(qp->ibqp.device, -ENOMEM, "post_send: QP %#x is full\n",
				    qp->qpn);
	return 0;
}

/* Writes a request's WQE, and holds it at the closed @gate, or else adds it to @batch. */
static __always_inline int mthca_send_one(struct mthca_qp *qp, const struct ib_send_wr *wr,
					  int opcode, struct mthca_gate *gate,
					  struct mthca_send_batch *batch, bool memfree)
{
	u32 held = gate ? gate->held : 0;
	struct mthca_wqe_slot *slot;
	int units, err;

	err = mthca_check_send(qp, wr) ?: mthca_check_room(qp, held);
	if (unlikely(err))
		return err;
	slot = held ? gate->last_held->next : qp->sq.head;
	units = mthca_write_send_wqe(qp, wr, slot->wqe, opcode, memfree);
	if (unlikely(units < 0))
		return units;

	if (gate)
		mthca_gate_hold(gate, slot, wr, opcode, units);
	else
		mthca_give_wqe(qp, slot, batch, wr->wr_id, opcode, units,
			       wr->send_flags & IB_SEND_FENCE, memfree);
	return 0;
}

static int mthca_hold_send(struct mthca_gate *gate, const struct ib_send_wr *wr, int opcode)
{
	struct mthca_qp *qp = gate->qp;

	if (opcode < 0)
		return opcode;
	return mthca_send_one(qp, wr, opcode, gate, NULL, to_hca(qp->ibqp.device)->memfree);
}

/* Only a signalled request takes a slot. Consumers leave its num_sge unset. */
static int mthca_hold_key_change(struct mthca_gate *gate, const struct ib_send_wr *wr, bool alone)
{
	const struct ib_send_wr nop = {
		.wr_id = wr->wr_id,
		.opcode = wr->opcode,
		.send_flags = IB_SEND_SIGNALED,
	};

	if (!gate->qp->signal_all && !(wr->send_flags & IB_SEND_SIGNALED))
		return mthca_request_key_change(gate, wr, false, alone);
	return mthca_check_room(gate->qp, gate->held) ?:
	       mthca_request_key_change(gate, wr, true, alone) ?:
	       mthca_hold_send(gate, &nop, MTHCA_WQE_NOP);
}

/* For a REG_MR or LOCAL_INV, which closes the gate, and any request while that is closed */
static noinline int mthca_send_at_gate(struct mthca_gate *gate, const struct ib_send_wr *wr,
				       bool first)
{
	int err;

	gate->qp->open_opcodes = 0;
	if (wr->opcode == IB_WR_REG_MR || wr->opcode == IB_WR_LOCAL_INV)
		err = mthca_hold_key_change(gate, wr, first && !wr->next);
	else
		err = mthca_hold_send(gate, wr, mthca_wqe_opcode(gate->qp, wr));
	if (err || !wr->next)
		mthca_gate_pass(gate);
	return err;
}

static __always_inline int mthca_post_send(struct mthca_qp *qp, const struct ib_send_wr *first,
					   const struct ib_send_wr **bad_wr, bool memfree)
{
	struct mthca_send_batch batch = {};
	struct mthca_wq *sq = &qp->sq;
	const struct ib_send_wr *wr;
	unsigned long flags;
	int opcode, err = 0;

	spin_lock_irqsave(&sq->lock, flags);
	for (wr = first; wr; wr = wr->next) {
		if (likely(mthca_opcode_is_in(wr, qp->open_opcodes))) {
			opcode = mthca_wqe_opcodes[wr->opcode];
		} else if (qp->gate) {
			if (batch.count)
				mthca_ring_send(qp, &batch, memfree);
			err = mthca_send_at_gate(qp->gate, wr, wr == first);
			if (err)
				break;
			continue;
		} else {
			opcode = mthca_wqe_opcode(qp, wr);
		}
		err = opcode < 0 ? opcode : mthca_send_one(qp, wr, opcode, NULL, &batch, memfree);
		if (unlikely(err))
			break;
	}
	if (unlikely(err))
		*bad_wr = wr;
	if (likely(batch.count))
		mthca_ring_send(qp, &batch, memfree);
	spin_unlock_irqrestore(&sq->lock, flags);

	mthca_notify_if_dead(to_mthca_dev(qp->ibqp.device));
	return err;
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
