// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The ibv_wr_*() interface. Builders and setters fill free slots, which the card
 * cannot reach until ibv_wr_complete() links them, so there is nothing to undo.
 */
#include <config.h>

#include "send.h"

/* The setters that the latest request may still get, and what the draft is like. */
enum draft_flag {
	SET_POINTERS = 1 << 0,
	SET_INLINE = 1 << 1,
	SET_RESULT = 1 << 2,	/* the one pointer of an atomic */
	SET_ADDRESS = 1 << 3,
	SET_ANY = SET_POINTERS | SET_INLINE,
	SET_DATA = SET_POINTERS | SET_INLINE | SET_RESULT,
	SET_REQUIRED = SET_RESULT | SET_ADDRESS,
	DRAFT_EMPTY = 1 << 4,
	DRAFT_LONE = 1 << 5,	/* one request, with no fence */
};

static struct mthca_qp *qp_of(struct ibv_qp_ex *ibqp)
{
	return mthca_qp_of(&ibqp->qp_base);
}

/* Dooms the whole draft. The first error is the one reported. */
static MTHCA_OUT_OF_LINE void spoil(struct mthca_qp *qp, int err, const char *why)
{
	struct mthca_draft_state *state = &qp->draft.state;

	if (!state->err)
		state->err = mthca_refuse(qp->sq.context, err, "%s", why);
	state->flags = 0;
}

/* Which setter is called decides whether the data is inline. */
static inline unsigned int flags_of(const struct mthca_qp *qp)
{
	return qp->verbs.qp_ex.wr_flags & ~IBV_SEND_INLINE;
}

/* Makes @slot the latest of @count requests. */
static inline ALWAYS_INLINE void *
take_slot(struct mthca_qp *qp, struct mthca_slot *slot, uint32_t count,
	  struct mthca_operation operation, unsigned int flags, unsigned int draft_flags)
{
	struct mthca_wqe_header *wqe = slot->wqe;
	struct mthca_draft *draft = &qp->draft;

	draft->state = (struct mthca_draft_state){
		.count = count,
		.flags = draft_flags,
		.link.opcode = operation.hw_opcode,
		.link.size = operation.data_offset / MTHCA_WQE_UNIT | mthca_fence_bit(flags),
	};
	draft->slot = slot;
	slot->wr_id = qp->verbs.qp_ex.wr_id;
	draft->data = (void *)wqe + operation.data_offset;
	return mthca_put_header(wqe, flags);
}

static MTHCA_OUT_OF_LINE void *refuse_builder(struct mthca_qp *qp, enum ibv_wr_opcode opcode)
{
	const char *why = NULL;
	int err = mthca_check_operation(qp, opcode, flags_of(qp), &why);

	if (err)
		spoil(qp, err, why);
	else if (qp->draft.state.flags & SET_REQUIRED)
		spoil(qp, EINVAL, "the last request lacks a setter");
	else
		spoil(qp, ENOMEM, "the send queue is full");
	return NULL;
}

/* The general route. Starts a WQE, and returns the end of its header, or NULL. */
static MTHCA_OUT_OF_LINE void *begin(struct mthca_qp *qp, enum ibv_wr_opcode opcode,
				     __be32 imm, unsigned int setters)
{
	struct mthca_draft *draft = &qp->draft;
	unsigned int flags = flags_of(qp);
	struct mthca_slot *slot = qp->sq.at.head;
	uint32_t count = draft->state.count;
	void *seg;

	if (unlikely(draft->state.err))
		return NULL;
	if (!mthca_qp_takes(qp, opcode, flags) || unlikely(draft->state.flags & SET_REQUIRED) ||
	    unlikely(count == mthca_wq_room(&qp->sq)))
		return refuse_builder(qp, opcode);

	if (count) {
		draft->slot->link = draft->state.link;
		slot = draft->slot->next;
	} else if (likely(!(flags & IBV_SEND_FENCE))) {
		setters |= DRAFT_LONE;
	}
	seg = take_slot(qp, slot, count + 1, qp->operations[opcode], flags, setters);
	slot->wqe->imm = imm;
	mthca_ask_for_checksums(slot->wqe, flags);
	return seg;
}

/* Whether a send would be the first request, and have no unusual flag. */
static inline bool is_common(struct mthca_qp *qp)
{
	return likely(qp->draft.state.flags & DRAFT_EMPTY) &&
	       likely(!(flags_of(qp) & ~MTHCA_PLAIN_FLAGS)) && likely(mthca_wq_room(&qp->sq));
}

static MTHCA_OUT_OF_LINE void build_rdma(struct mthca_qp *qp, uint32_t rkey, uint64_t addr,
					 __be32 imm, enum ibv_wr_opcode opcode,
					 unsigned int setters)
{
	void *seg = begin(qp, opcode, imm, setters);

	if (seg)
		mthca_put_remote(seg, addr, rkey);
}

static void build_atomic(struct mthca_qp *qp, uint32_t rkey, uint64_t addr,
			 uint64_t swap_add, uint64_t compare, enum ibv_wr_opcode opcode)
{
	void *seg = begin(qp, opcode, 0, SET_RESULT);

	if (seg)
		mthca_put_atomic(mthca_put_remote(seg, addr, rkey), swap_add, compare);
}

static void wr_send(struct ibv_qp_ex *ibqp)
{
	const struct mthca_operation send = {
		.hw_opcode = MTHCA_WQE_SEND,
		.data_offset = sizeof(struct mthca_wqe_header),
	};
	struct mthca_qp *qp = qp_of(ibqp);

	if (is_common(qp))
		take_slot(qp, qp->sq.at.head, 1, send, ibqp->wr_flags & MTHCA_PLAIN_FLAGS,
			  SET_ANY | DRAFT_LONE);
	else
		begin(qp, IBV_WR_SEND, 0, SET_ANY);
}

static void wr_send_imm(struct ibv_qp_ex *ibqp, __be32 imm)
{
	begin(qp_of(ibqp), IBV_WR_SEND_WITH_IMM, imm, SET_ANY);
}

static void wr_datagram(struct ibv_qp_ex *ibqp)
{
	begin(qp_of(ibqp), IBV_WR_SEND, 0, SET_ANY | SET_ADDRESS);
}

static void wr_datagram_imm(struct ibv_qp_ex *ibqp, __be32 imm)
{
	begin(qp_of(ibqp), IBV_WR_SEND_WITH_IMM, imm, SET_ANY | SET_ADDRESS);
}

static void wr_write(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr)
{
	build_rdma(qp_of(ibqp), rkey, addr, 0, IBV_WR_RDMA_WRITE, SET_ANY);
}

static void wr_write_imm(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr,
			 __be32 imm)
{
	build_rdma(qp_of(ibqp), rkey, addr, imm, IBV_WR_RDMA_WRITE_WITH_IMM, SET_ANY);
}

static void wr_read(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr)
{
	build_rdma(qp_of(ibqp), rkey, addr, 0, IBV_WR_RDMA_READ, SET_POINTERS);
}

static void wr_cmp_swap(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr,
			uint64_t compare, uint64_t swap)
{
	build_atomic(qp_of(ibqp), rkey, addr, swap, compare, IBV_WR_ATOMIC_CMP_AND_SWP);
}

static void wr_fetch_add(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr,
			 uint64_t add)
{
	build_atomic(qp_of(ibqp), rkey, addr, add, 0, IBV_WR_ATOMIC_FETCH_AND_ADD);
}

static MTHCA_OUT_OF_LINE void refuse_setter(struct mthca_qp *qp)
{
	spoil(qp, EINVAL, "a setter does not suit its request, or exceeds the QP's capacities");
}

/* Records that the latest WQE has its data, which reaches to @end. */
static inline void end_data(struct mthca_draft *draft, const void *end)
{
	draft->state.link.size += (size_t)(end - draft->data) / MTHCA_WQE_UNIT;
	draft->state.flags &= ~SET_DATA;
}

static void wr_set_ud_addr(struct ibv_qp_ex *ibqp, struct ibv_ah *ah,
			   uint32_t qpn, uint32_t qkey)
{
	struct mthca_qp *qp = qp_of(ibqp);

	if (unlikely(!ah || !(qp->draft.state.flags & SET_ADDRESS))) {
		refuse_setter(qp);
		return;
	}

	mthca_put_ud((void *)(qp->draft.slot->wqe + 1), ah, qpn, qkey);
	qp->draft.state.flags &= ~SET_ADDRESS;
}

static void wr_set_sge_list(struct ibv_qp_ex *ibqp, size_t count,
			    const struct ibv_sge *sge)
{
	struct mthca_qp *qp = qp_of(ibqp);
	struct mthca_draft *draft = &qp->draft;
	void *end = NULL;

	if (likely(draft->state.flags & SET_POINTERS) ||
	    ((draft->state.flags & SET_RESULT) && count == 1 &&
	     sge->length == MTHCA_ATOMIC_BYTES))
		end = mthca_put_sges(&qp->sq, draft->data, sge, count);

	if (likely(end))
		end_data(draft, end);
	else
		refuse_setter(qp);
}

static MTHCA_OUT_OF_LINE void set_any_sge(struct ibv_qp_ex *ibqp, uint32_t lkey,
					  uint64_t addr, uint32_t length)
{
	struct ibv_sge sge = { .addr = addr, .length = length, .lkey = lkey };

	wr_set_sge_list(ibqp, 1, &sge);
}

static void wr_set_sge(struct ibv_qp_ex *ibqp, uint32_t lkey, uint64_t addr,
		       uint32_t length)
{
	struct ibv_sge sge = { .addr = addr, .length = length, .lkey = lkey };
	struct mthca_draft *draft = &qp_of(ibqp)->draft;
	struct mthca_wqe_data *data = draft->data;

	if (unlikely(!(draft->state.flags & SET_POINTERS) || !mthca_sge_is_plain(&sge))) {
		set_any_sge(ibqp, lkey, addr, length);
		return;
	}

	end_data(draft, data + 1);
	mthca_put_pointer(data, &sge);
}

static inline ALWAYS_INLINE void set_inline(struct mthca_qp *qp, size_t count,
					    const struct ibv_data_buf *bufs)
{
	struct mthca_draft *draft = &qp->draft;
	size_t total = 0;

	if (unlikely(!(draft->state.flags & SET_INLINE))) {
		refuse_setter(qp);
		return;
	}

	for (const struct ibv_data_buf *end = bufs + count; bufs != end; bufs++) {
		size_t length = bufs->length;

		if (unlikely(length > qp->max_inline - total)) {
			refuse_setter(qp);
			return;
		}
		mthca_copy_inline(mthca_inline_payload(draft->data) + total, bufs->addr, length);
		total += length;
	}
	end_data(draft, mthca_end_inline(draft->data, total));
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

/* Also the start for a queue that has no lock. */
static void wr_start_owned(struct ibv_qp_ex *ibqp)
{
	qp_of(ibqp)->draft.state = (struct mthca_draft_state){ .flags = DRAFT_EMPTY };
}

static void wr_start_locked(struct ibv_qp_ex *ibqp)
{
	mthca_lock(&qp_of(ibqp)->sq.lock, MTHCA_LOCKED);
	wr_start_owned(ibqp);
}

static void wr_abort(struct ibv_qp_ex *ibqp)
{
	struct mthca_wq *sq = &qp_of(ibqp)->sq;

	mthca_unlock(&sq->lock);
}

static MTHCA_OUT_OF_LINE int complete_any(struct mthca_qp *qp)
{
	struct mthca_wq *sq = &qp->sq;
	uint32_t left = qp->draft.state.count;
	unsigned int variant = sq->variant;
	int err = qp->draft.state.err;

	if (unlikely(sq->status->stopped))
		err = mthca_refuse_stopped(sq->context);
	if (unlikely(!err && ((qp->draft.state.flags & SET_REQUIRED) || !qp->may_send)))
		err = mthca_refuse(sq->context, EINVAL, "%s",
				   qp->may_send ? "the last request lacks a setter" :
						  "the QP is in RESET");

	if (left)
		qp->draft.slot->link = qp->draft.state.link;
	while (left && likely(!err)) {
		uint32_t count = mthca_batch_limit(left, variant);
		struct mthca_cursor from = sq->at, at = from;
		struct mthca_link first = mthca_widen(at.head->link);

		left -= count;
		mthca_sq_append(&at, first, true, variant);
		while (--count)
			mthca_sq_append(&at, mthca_widen(at.head->link), false, variant);
		mthca_sq_announce(sq, &from, &at, first, variant);
	}

	mthca_unlock(&sq->lock);
	return err;
}

static inline ALWAYS_INLINE int complete(struct mthca_qp *qp, unsigned int variant)
{
	const struct mthca_draft_state *state = &qp->draft.state;
	struct mthca_link link = mthca_widen(state->link);

	if (unlikely((state->flags & (DRAFT_LONE | SET_REQUIRED)) != DRAFT_LONE) ||
	    unlikely(!qp->may_send) || unlikely(qp->sq.status->stopped))
		return complete_any(qp);

	link.size &= MTHCA_LINK_UNITS;
	mthca_sq_post_head(&qp->sq, link, variant);
	if (variant & MTHCA_LOCKED)
		mthca_unlock(&qp->sq.lock);
	return 0;
}

#define DEFINE_COMPLETE(name, mode, variant)                                   \
	static int wr_##name##mode(struct ibv_qp_ex *ibqp)                     \
	{                                                                      \
		return complete(qp_of(ibqp), variant);                         \
	}

MTHCA_MODES(DEFINE_COMPLETE, complete_unlocked, 0)
MTHCA_MODES(DEFINE_COMPLETE, complete, MTHCA_LOCKED)

void mthca_qp_init_ex(struct mthca_qp *qp)
{
	static int (*const completers[])(struct ibv_qp_ex *) = {
		MTHCA_MODES(MTHCA_BY_VARIANT, wr_complete_unlocked, 0)
		MTHCA_MODES(MTHCA_BY_VARIANT, wr_complete, MTHCA_LOCKED)
	};
	bool datagram = qp->sq.variant & MTHCA_DATAGRAM;
	struct ibv_qp_ex *ex = &qp->verbs.qp_ex;

	qp->verbs.comp_mask |= VERBS_QP_EX;
	ex->wr_start = qp->sq.variant & MTHCA_LOCKED ? wr_start_locked : wr_start_owned;
	ex->wr_complete = completers[qp->sq.variant & ~MTHCA_DATAGRAM];
	ex->wr_abort = wr_abort;
	ex->wr_send = datagram ? wr_datagram : wr_send;
	ex->wr_send_imm = datagram ? wr_datagram_imm : wr_send_imm;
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
