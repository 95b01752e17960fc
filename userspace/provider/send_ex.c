// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The ibv_wr_*() interface. Builders and setters fill free slots, which the card
 * cannot reach until ibv_wr_complete() links them, so there is nothing to undo.
 */
#include <config.h>

#include "send.h"

enum setter {
	SET_ADDRESS = 1 << 0,
	SET_POINTERS = 1 << 1,
	SET_INLINE = 1 << 2,
	SET_RESULT = 1 << 3,	/* the one pointer of an atomic */
	SET_DATA = SET_POINTERS | SET_INLINE | SET_RESULT,
};

static struct mthca_qp *qp_of(struct ibv_qp_ex *ibqp)
{
	return mthca_qp_of(&ibqp->qp_base);
}

/* Dooms the whole draft. The first error is the one reported. */
static void *spoil(struct mthca_draft *draft, int err, const char *why)
{
	struct mthca_qp *qp = container_of(draft, struct mthca_qp, draft);

	if (!draft->err)
		draft->err = mthca_refuse(qp->sq.context, err, "%s", why);
	draft->allowed = 0;
	return NULL;
}

/* Starts a WQE and returns the end of its header, or NULL. */
static __always_inline void *begin(struct mthca_qp *qp,
				   enum ibv_wr_opcode opcode,
				   enum mthca_wqe_opcode hw_opcode, __be32 imm)
{
	unsigned int flags = qp->verbs.qp_ex.wr_flags;
	struct mthca_draft *draft = &qp->draft;
	int err = mthca_check_flags(qp, flags);
	struct mthca_slot *slot;

	if (unlikely(err))
		return spoil(draft, err, "this QP lacks one of wr_flags");
	if (unlikely(draft->required))
		return spoil(draft, EINVAL, "the last request lacks a setter");
	if (unlikely(!(qp->opcodes & BIT(opcode))))
		return spoil(draft, EINVAL, "this type of QP has no such opcode");
	if (unlikely(draft->count == mthca_wq_room(&qp->sq)))
		return spoil(draft, ENOMEM, "the send queue is full");

	slot = draft->next;
	slot->wr_id = qp->verbs.qp_ex.wr_id;
	slot->draft.opcode = hw_opcode;
	slot->draft.fence = flags & IBV_SEND_FENCE;
	draft->slot = slot;
	draft->next = slot->next;
	draft->count++;
	return mthca_put_header(slot->wqe, flags, imm);
}

/* Records that the WQE now reaches to @end. */
static __always_inline void extend(struct mthca_draft *draft, void *end)
{
	draft->data = end;
	draft->slot->draft.units = mthca_units(draft->slot->wqe, end);
}

static __always_inline void await(struct mthca_draft *draft, void *data,
				  unsigned int allowed, unsigned int required)
{
	extend(draft, data);
	draft->allowed = allowed | required;
	draft->required = required;
}

static __always_inline void build_send(struct mthca_qp *qp, void *seg)
{
	if (!seg)
		return;

	if (qp->sq.variant & MTHCA_DATAGRAM)
		await(&qp->draft, seg + sizeof(struct mthca_wqe_ud),
		      SET_POINTERS | SET_INLINE, SET_ADDRESS);
	else
		await(&qp->draft, seg, SET_POINTERS | SET_INLINE, 0);
}

static __always_inline void build_rdma(struct mthca_qp *qp, void *seg,
				       uint32_t rkey, uint64_t addr,
				       unsigned int allowed)
{
	if (seg)
		await(&qp->draft, mthca_put_remote(seg, addr, rkey), allowed, 0);
}

static __always_inline void build_atomic(struct mthca_qp *qp, void *seg,
					 uint32_t rkey, uint64_t addr,
					 uint64_t swap_add, uint64_t compare)
{
	if (!seg)
		return;

	seg = mthca_put_remote(seg, addr, rkey);
	await(&qp->draft, mthca_put_atomic(seg, swap_add, compare), 0, SET_RESULT);
}

static void wr_send(struct ibv_qp_ex *ibqp)
{
	struct mthca_qp *qp = qp_of(ibqp);

	build_send(qp, begin(qp, IBV_WR_SEND, MTHCA_WQE_SEND, 0));
}

static void wr_send_imm(struct ibv_qp_ex *ibqp, __be32 imm)
{
	struct mthca_qp *qp = qp_of(ibqp);

	build_send(qp, begin(qp, IBV_WR_SEND_WITH_IMM, MTHCA_WQE_SEND_IMM, imm));
}

static void wr_write(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr)
{
	struct mthca_qp *qp = qp_of(ibqp);
	void *seg = begin(qp, IBV_WR_RDMA_WRITE, MTHCA_WQE_WRITE, 0);

	build_rdma(qp, seg, rkey, addr, SET_POINTERS | SET_INLINE);
}

static void wr_write_imm(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr,
			 __be32 imm)
{
	struct mthca_qp *qp = qp_of(ibqp);
	void *seg = begin(qp, IBV_WR_RDMA_WRITE_WITH_IMM, MTHCA_WQE_WRITE_IMM, imm);

	build_rdma(qp, seg, rkey, addr, SET_POINTERS | SET_INLINE);
}

static void wr_read(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr)
{
	struct mthca_qp *qp = qp_of(ibqp);
	void *seg = begin(qp, IBV_WR_RDMA_READ, MTHCA_WQE_READ, 0);

	build_rdma(qp, seg, rkey, addr, SET_POINTERS);
}

static void wr_cmp_swap(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr,
			uint64_t compare, uint64_t swap)
{
	struct mthca_qp *qp = qp_of(ibqp);
	void *seg = begin(qp, IBV_WR_ATOMIC_CMP_AND_SWP, MTHCA_WQE_CMP_SWAP, 0);

	build_atomic(qp, seg, rkey, addr, swap, compare);
}

static void wr_fetch_add(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr,
			 uint64_t add)
{
	struct mthca_qp *qp = qp_of(ibqp);
	void *seg = begin(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, MTHCA_WQE_FETCH_ADD, 0);

	build_atomic(qp, seg, rkey, addr, add, 0);
}

/* Lets a @valid setter go ahead, and rules out those that it @settles. */
static __always_inline bool admit(struct mthca_draft *draft, bool valid,
				  unsigned int settles)
{
	if (unlikely(!valid)) {
		spoil(draft, EINVAL,
		      "a setter does not suit its request, or exceeds the QP's capacities");
		return false;
	}

	draft->allowed &= ~settles;
	draft->required &= ~settles;
	return true;
}

static void wr_set_ud_addr(struct ibv_qp_ex *ibqp, struct ibv_ah *ah,
			   uint32_t qpn, uint32_t qkey)
{
	struct mthca_draft *draft = &qp_of(ibqp)->draft;

	if (admit(draft, ah && (draft->allowed & SET_ADDRESS), SET_ADDRESS))
		mthca_put_ud((void *)(draft->slot->wqe + 1), ah, qpn, qkey);
}

static __always_inline void set_pointers(struct mthca_qp *qp, size_t count,
					 const struct ibv_sge *sge)
{
	struct mthca_draft *draft = &qp->draft;
	void *end = NULL;

	if (likely(draft->allowed & SET_POINTERS) ||
	    ((draft->allowed & SET_RESULT) && count == 1 &&
	     sge->length == MTHCA_ATOMIC_BYTES))
		end = mthca_put_sges(&qp->sq, draft->data, sge, count);

	if (admit(draft, end, SET_DATA))
		extend(draft, end);
}

static void wr_set_sge_list(struct ibv_qp_ex *ibqp, size_t count,
			    const struct ibv_sge *sge)
{
	set_pointers(qp_of(ibqp), count, sge);
}

static void wr_set_sge(struct ibv_qp_ex *ibqp, uint32_t lkey, uint64_t addr,
		       uint32_t length)
{
	struct ibv_sge sge = { .addr = addr, .length = length, .lkey = lkey };

	set_pointers(qp_of(ibqp), 1, &sge);
}

static __always_inline bool fits_inline(size_t room, size_t count,
					const struct ibv_data_buf *bufs)
{
	for (size_t i = 0; i < count; i++) {
		if (bufs[i].length > room)
			return false;
		room -= bufs[i].length;
	}
	return true;
}

static __always_inline void set_inline(struct mthca_qp *qp, size_t count,
				       const struct ibv_data_buf *bufs)
{
	struct mthca_draft *draft = &qp->draft;
	uint32_t length = 0;

	if (!admit(draft, (draft->allowed & SET_INLINE) &&
		   fits_inline(qp->max_inline, count, bufs), SET_DATA))
		return;

	for (size_t i = 0; i < count; i++) {
		if (bufs[i].length)
			memcpy(mthca_inline_payload(draft->data) + length,
			       bufs[i].addr, bufs[i].length);
		length += bufs[i].length;
	}
	extend(draft, mthca_end_inline(draft->data, length));
}

static void wr_set_inline_list(struct ibv_qp_ex *ibqp, size_t count,
			       const struct ibv_data_buf *bufs)
{
	set_inline(qp_of(ibqp), count, bufs);
}

static void wr_set_inline(struct ibv_qp_ex *ibqp, void *addr, size_t length)
{
	struct ibv_data_buf buf = { .addr = addr, .length = length };

	set_inline(qp_of(ibqp), 1, &buf);
}

static void wr_start(struct ibv_qp_ex *ibqp)
{
	struct mthca_qp *qp = qp_of(ibqp);

	mthca_lock(&qp->sq.lock, qp->sq.variant);
	qp->draft = (struct mthca_draft){ .next = qp->sq.at.head };
}

static void wr_abort(struct ibv_qp_ex *ibqp)
{
	struct mthca_wq *sq = &qp_of(ibqp)->sq;

	mthca_unlock(&sq->lock, sq->variant);
}

static __always_inline struct mthca_link link_of(const struct mthca_slot *slot)
{
	return (struct mthca_link){
		slot->draft.opcode, slot->draft.units, slot->draft.fence,
	};
}

static __always_inline int complete(struct mthca_qp *qp, unsigned int variant)
{
	uint32_t left = qp->draft.count;
	int err = qp->draft.err;

	if (unlikely(!err && (qp->draft.required || !qp->may_send)))
		err = mthca_refuse(qp->sq.context, EINVAL, "%s",
				   qp->may_send ? "the last request lacks a setter" :
						  "the QP has not reached RTS");

	while (left && likely(!err)) {
		uint32_t count = mthca_batch_limit(left, variant);
		struct mthca_cursor from = qp->sq.at, at = from;
		struct mthca_link first = link_of(at.head);

		left -= count;
		mthca_sq_append(&at, first, true, variant);
		while (--count)
			mthca_sq_append(&at, link_of(at.head), false, variant);
		mthca_sq_announce(&qp->sq, &from, &at, first, variant);
	}

	mthca_unlock(&qp->sq.lock, variant);
	return err;
}

#define DEFINE_COMPLETE(name, variant)                                         \
	static int wr_##name(struct ibv_qp_ex *ibqp)                           \
	{                                                                      \
		return complete(qp_of(ibqp), variant);                         \
	}

MTHCA_VARIANTS(DEFINE_COMPLETE, complete, 0)

void mthca_qp_init_ex(struct mthca_qp *qp)
{
	static int (*const completers[])(struct ibv_qp_ex *) = {
		MTHCA_VARIANTS(MTHCA_BY_VARIANT, wr_complete, 0)
	};
	struct ibv_qp_ex *ex = &qp->verbs.qp_ex;

	qp->verbs.comp_mask |= VERBS_QP_EX;
	ex->wr_start = wr_start;
	ex->wr_complete = completers[qp->sq.variant & ~MTHCA_DATAGRAM];
	ex->wr_abort = wr_abort;
	ex->wr_send = wr_send;
	ex->wr_send_imm = wr_send_imm;
	ex->wr_rdma_write = wr_write;
	ex->wr_rdma_write_imm = wr_write_imm;
	ex->wr_rdma_read = wr_read;
	ex->wr_atomic_cmp_swp = wr_cmp_swap;
	ex->wr_atomic_fetch_add = wr_fetch_add;
	ex->wr_set_ud_addr = wr_set_ud_addr;
	ex->wr_set_sge = wr_set_sge;
	ex->wr_set_sge_list = wr_set_sge_list;
	ex->wr_set_inline_data = wr_set_inline;
	ex->wr_set_inline_data_list = wr_set_inline_list;
}
