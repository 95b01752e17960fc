// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The ibv_wr_*() interface. Builders and setters write requests into free slots, and
 * ibv_wr_complete() appends them all and rings, unless one of them was refused.
 */
#include <config.h>

#include "send.h"

/* The setters that the latest request may still get. */
enum setter {
	SET_POINTERS = 1 << 0,
	SET_INLINE = 1 << 1,
	SET_RESULT = 1 << 2,	/* the one pointer of an atomic */
	SET_ADDRESS = 1 << 3,
	SET_DATA = SET_POINTERS | SET_INLINE | SET_RESULT,
	SET_REQUIRED = SET_RESULT | SET_ADDRESS,
};

static struct mthca_qp *qp_of(struct ibv_qp_ex *ibqp)
{
	return mthca_qp_of(&ibqp->qp_base);
}

static void spoil(struct mthca_draft *draft, enum mthca_refusal refusal)
{
	if (!draft->refusal)
		draft->refusal = refusal;
	draft->setters = 0;
}

/* Whether the requests so far are whole, and none of them has been refused. */
static enum mthca_refusal check_draft(const struct mthca_draft *draft)
{
	return draft->setters & SET_REQUIRED ? MTHCA_SETTER_MISSING : draft->refusal;
}

static unsigned int setters_of(const struct mthca_operation *operation)
{
	if (operation->parts & MTHCA_PART_ATOMIC)
		return SET_RESULT;
	return SET_POINTERS | (operation->bad_flags & IBV_SEND_INLINE ? 0 : SET_INLINE) |
	       (operation->parts & MTHCA_PART_ADDRESS ? SET_ADDRESS : 0);
}

/* Starts a WQE, and returns the end of its header, or NULL. */
static void *begin(struct ibv_qp_ex *ibqp, enum ibv_wr_opcode opcode, __be32 imm)
{
	/* Which setter is called decides whether the data is inline. */
	unsigned int flags = ibqp->wr_flags & ~IBV_SEND_INLINE;
	struct mthca_qp *qp = qp_of(ibqp);
	const struct mthca_operation *operation = &qp->operations[opcode];
	struct mthca_draft *draft = &qp->draft;
	enum mthca_refusal refusal = check_draft(draft);
	struct mthca_wq *sq = &qp->sq;
	struct mthca_wqe_header *wqe;

	if (!refusal)
		refusal = mthca_check_operation(qp, opcode, flags);
	if (!refusal && draft->count == min(mthca_wq_room(sq), sq->capacity))
		refusal = MTHCA_SEND_QUEUE_FULL;
	if (refusal) {
		spoil(draft, refusal);
		return NULL;
	}

	draft->slot = draft->count ? mthca_wq_next(sq, draft->slot) : sq->head;
	wqe = mthca_wq_wqe(sq, draft->slot);
	sq->wr_ids[draft->slot] = ibqp->wr_id;
	draft->setters = setters_of(operation);
	draft->data = (void *)wqe + operation->data_offset;
	draft->links[draft->count++] = mthca_link_to(wqe, draft->data, operation->hw_opcode, flags);

	mthca_put_header(wqe, flags);
	mthca_ask_for_checksums(wqe, flags);
	wqe->imm = imm;
	return wqe + 1;
}

static void build_rdma(struct ibv_qp_ex *ibqp, enum ibv_wr_opcode opcode, uint32_t rkey,
		       uint64_t addr, __be32 imm)
{
	void *seg = begin(ibqp, opcode, imm);

	if (seg)
		mthca_put_remote(seg, addr, rkey);
}

static void build_atomic(struct ibv_qp_ex *ibqp, enum ibv_wr_opcode opcode, uint32_t rkey,
			 uint64_t addr, uint64_t swap_add, uint64_t compare)
{
	void *seg = begin(ibqp, opcode, 0);

	if (seg)
		mthca_put_atomic(mthca_put_remote(seg, addr, rkey), swap_add, compare);
}

static void wr_send(struct ibv_qp_ex *ibqp)
{
	begin(ibqp, IBV_WR_SEND, 0);
}

static void wr_send_imm(struct ibv_qp_ex *ibqp, __be32 imm)
{
	begin(ibqp, IBV_WR_SEND_WITH_IMM, imm);
}

static void wr_write(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr)
{
	build_rdma(ibqp, IBV_WR_RDMA_WRITE, rkey, addr, 0);
}

static void wr_write_imm(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr, __be32 imm)
{
	build_rdma(ibqp, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, addr, imm);
}

static void wr_read(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr)
{
	build_rdma(ibqp, IBV_WR_RDMA_READ, rkey, addr, 0);
}

static void wr_cmp_swap(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr,
			uint64_t compare, uint64_t swap)
{
	build_atomic(ibqp, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, addr, swap, compare);
}

static void wr_fetch_add(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr, uint64_t add)
{
	build_atomic(ibqp, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, addr, add, 0);
}

static void wr_set_ud_addr(struct ibv_qp_ex *ibqp, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	struct mthca_qp *qp = qp_of(ibqp);
	struct mthca_draft *draft = &qp->draft;

	if (!ah || !(draft->setters & SET_ADDRESS)) {
		spoil(draft, ah ? MTHCA_SETTER_MISPLACED : MTHCA_NO_ADDRESS);
		return;
	}

	mthca_put_ud((void *)(mthca_wq_wqe(&qp->sq, draft->slot) + 1), ah, qpn, qkey);
	draft->setters &= ~SET_ADDRESS;
}

/* Records that the latest WQE has its data, which reaches to @end. */
static void end_data(struct mthca_draft *draft, const void *end)
{
	draft->links[draft->count - 1].size += mthca_units(draft->data, end);
	draft->setters &= ~SET_DATA;
}

static inline enum mthca_refusal check_pointers(const struct mthca_draft *draft, size_t count,
						const struct ibv_sge *sge)
{
	if (!(draft->setters & (SET_POINTERS | SET_RESULT)))
		return MTHCA_SETTER_MISPLACED;
	if ((draft->setters & SET_RESULT) && !mthca_suits_atomic(sge, count))
		return MTHCA_BAD_ATOMIC;
	return MTHCA_ACCEPTED;
}

static inline ALWAYS_INLINE void wr_set_sge_list(struct ibv_qp_ex *ibqp, size_t count,
						 const struct ibv_sge *sge)
{
	struct mthca_qp *qp = qp_of(ibqp);
	void *end = qp->draft.data;
	enum mthca_refusal refusal = check_pointers(&qp->draft, count, sge) ?:
				     mthca_put_sges(&qp->sq, &end, sge, count);

	if (refusal)
		spoil(&qp->draft, refusal);
	else
		end_data(&qp->draft, end);
}

static void wr_set_sge(struct ibv_qp_ex *ibqp, uint32_t lkey, uint64_t addr, uint32_t length)
{
	struct ibv_sge sge = { .addr = addr, .length = length, .lkey = lkey };

	wr_set_sge_list(ibqp, 1, &sge);
}

static inline void wr_set_inline_list(struct ibv_qp_ex *ibqp, size_t count,
				      const struct ibv_data_buf *buf)
{
	struct mthca_qp *qp = qp_of(ibqp);
	struct mthca_draft *draft = &qp->draft;
	size_t total = 0;

	if (!(draft->setters & SET_INLINE)) {
		spoil(draft, MTHCA_SETTER_MISPLACED);
		return;
	}

	for (; count; count--, buf++) {
		if (buf->length > qp->max_inline - total) {
			spoil(draft, MTHCA_INLINE_TOO_LONG);
			return;
		}
		mthca_copy_inline(mthca_inline_payload(draft->data) + total, buf->addr,
				  buf->length);
		total += buf->length;
	}
	end_data(draft, mthca_end_inline(draft->data, total));
}

static void wr_set_inline(struct ibv_qp_ex *ibqp, void *addr, size_t length)
{
	struct ibv_data_buf buf = { .addr = addr, .length = length };

	wr_set_inline_list(ibqp, 1, &buf);
}

static void wr_start(struct ibv_qp_ex *ibqp)
{
	struct mthca_qp *qp = qp_of(ibqp);

	mthca_lock(&qp->sq.lock);
	qp->draft.count = 0;
	qp->draft.refusal = MTHCA_ACCEPTED;
	qp->draft.setters = 0;
}

static void wr_abort(struct ibv_qp_ex *ibqp)
{
	mthca_unlock(&qp_of(ibqp)->sq.lock);
}

static inline ALWAYS_INLINE int complete(struct ibv_qp_ex *ibqp, bool memfree)
{
	struct mthca_draft *draft = &qp_of(ibqp)->draft;
	struct mthca_wq *sq = &qp_of(ibqp)->sq;
	enum mthca_refusal refusal = mthca_wq_check_open(sq) ?: check_draft(draft);
	const struct mthca_link *link = draft->links, *end = link + draft->count;

	while (!refusal && link != end) {
		struct mthca_batch batch = mthca_sq_start_batch(sq, memfree);

		do {
			mthca_sq_append(sq, &batch, mthca_wq_wqe(sq, batch.slot), *link++, memfree);
		} while (link != end && batch.count < batch.most);
		mthca_sq_ring(sq, &batch, memfree);
	}
	mthca_unlock(&sq->lock);
	return refusal ? mthca_wq_refuse(sq, refusal) : 0;
}

static int wr_complete_tavor(struct ibv_qp_ex *ibqp)
{
	return complete(ibqp, false);
}

static int wr_complete_memfree(struct ibv_qp_ex *ibqp)
{
	return complete(ibqp, true);
}

int mthca_qp_init_ex(struct mthca_qp *qp)
{
	struct ibv_qp_ex *ex = &qp->verbs.qp_ex;

	qp->draft.links = malloc(max(qp->sq.capacity, 1U) * sizeof(*qp->draft.links));
	if (!qp->draft.links)
		return ENOMEM;

	qp->verbs.comp_mask |= VERBS_QP_EX;
	ex->wr_start = wr_start;
	ex->wr_complete = qp->sq.memfree ? wr_complete_memfree : wr_complete_tavor;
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
	return 0;
}
