// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * ibv_post_send(). A request is checked and written into a free slot, and only
 * then linked and announced, so one that is refused never reaches the card.
 */
#include <config.h>

#include "send.h"

static inline bool has_address(const struct ibv_send_wr *wr, unsigned int variant)
{
	return !(variant & MTHCA_DATAGRAM) || likely(wr->wr.ud.ah);
}

static inline bool suits_atomic(const struct ibv_send_wr *wr)
{
	return wr->num_sge == 1 && wr->sg_list->length == MTHCA_ATOMIC_BYTES;
}

static inline const void *buffer_of(const struct ibv_sge *sge)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): as verbs define it */
	return (const void *)(uintptr_t)sge->addr;
}

/* Like mthca_put_sges(), but leaves room for the data itself. */
static inline ALWAYS_INLINE void *reserve_inline(const struct mthca_qp *qp, void *seg,
						 const struct ibv_sge *sge, size_t count)
{
	uint64_t total = 0;

	if (likely(count == 1))
		total = sge->length;
	else if (likely(count <= qp->sq.max_sge))
		while (count--)
			total += sge++->length;
	else
		return NULL;
	return likely(total <= qp->max_inline) ? mthca_end_inline(seg, total) : NULL;
}

/* Out of line, as its loop would take registers from every request of a list. */
static MTHCA_OUT_OF_LINE void gather_inline(void *to, const struct ibv_sge *sge, size_t count)
{
	for (const struct ibv_sge *end = sge + count; sge != end; sge++) {
		size_t length = sge->length;

		mthca_copy_inline(to, buffer_of(sge), length);
		to += length;
	}
}

static inline ALWAYS_INLINE void fill_inline(void *seg, const struct ibv_send_wr *wr)
{
	void *to = mthca_inline_payload(seg);

	if (mthca_rarely(wr->num_sge != 1))
		gather_inline(to, wr->sg_list, wr->num_sge);
	else
		mthca_copy_inline(to, buffer_of(wr->sg_list), wr->sg_list->length);
}

static inline ALWAYS_INLINE void *put_atomic(void *seg, const struct ibv_send_wr *wr)
{
	seg = mthca_put_remote(seg, wr->wr.atomic.remote_addr, wr->wr.atomic.rkey);
	if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		return mthca_put_atomic(seg, wr->wr.atomic.compare_add, 0);
	return mthca_put_atomic(seg, wr->wr.atomic.swap, wr->wr.atomic.compare_add);
}

/* Writes all that comes before the data, and returns its end. */
static inline ALWAYS_INLINE void *put_control(struct mthca_wqe_header *wqe,
					      const struct ibv_send_wr *wr,
					      unsigned int flags, unsigned int parts,
					      bool datagram)
{
	void *seg = mthca_put_header(wqe, flags);

	if (unlikely(parts & MTHCA_PART_IMM))
		wqe->imm = wr->imm_data;
	if (datagram) {
		mthca_ask_for_checksums(wqe, flags);
		return mthca_put_ud(seg, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
				    wr->wr.ud.remote_qkey);
	}
	if (parts & MTHCA_PART_REMOTE)
		return mthca_put_remote(seg, wr->wr.rdma.remote_addr, wr->wr.rdma.rkey);
	return unlikely(parts & MTHCA_PART_ATOMIC) ? put_atomic(seg, wr) : seg;
}

/*
 * Checks any request, and writes it into a free slot. The entries come first, as
 * they are checked while they are written. Inline data comes last, so that little
 * must be kept across a call to memcpy().
 */
static inline ALWAYS_INLINE bool write_any(const struct mthca_qp *qp,
					   const struct ibv_send_wr *wr,
					   struct mthca_wqe_header *wqe,
					   struct mthca_link *link, bool datagram)
{
	size_t count = (unsigned int)wr->num_sge;
	const struct mthca_operation *operation;
	void *data, *end;

	/* Any request may call itself inline if it has no data. */
	if (!mthca_qp_takes(qp, wr->opcode, wr->send_flags) &&
	    (count || !mthca_qp_takes(qp, wr->opcode, wr->send_flags & ~IBV_SEND_INLINE)))
		return false;
	operation = &qp->operations[wr->opcode];
	if (unlikely(datagram ? !wr->wr.ud.ah :
				(operation->parts & MTHCA_PART_ATOMIC) && !suits_atomic(wr)))
		return false;

	data = (void *)wqe + operation->data_offset;
	if (unlikely(wr->send_flags & IBV_SEND_INLINE))
		end = reserve_inline(qp, data, wr->sg_list, count);
	else
		end = mthca_put_sges(&qp->sq, data, wr->sg_list, count);
	if (unlikely(!end))
		return false;

	data = put_control(wqe, wr, wr->send_flags, operation->parts, datagram);
	link->opcode = operation->hw_opcode;
	link->size = mthca_units(wqe, end) | mthca_fence_bit(wr->send_flags);
	if (unlikely(wr->send_flags & IBV_SEND_INLINE))
		fill_inline(data, wr);
	return true;
}

/* Posting keeps no reasons, as that would cost the good requests time. */
static int find_fault(const struct mthca_qp *qp, const struct ibv_send_wr *wr,
		      const char **why)
{
	int err = mthca_check_operation(qp, wr->opcode, wr->send_flags, why);

	if (err)
		return err;
	if (!has_address(wr, qp->sq.variant))
		*why = "it has no address handle";
	else if ((qp->operations[wr->opcode].parts & MTHCA_PART_ATOMIC) && !suits_atomic(wr))
		*why = "an atomic needs one entry of 8 bytes";
	else if ((unsigned int)wr->num_sge > qp->sq.max_sge)
		*why = "it has more entries than max_send_sge";
	else if (wr->send_flags & IBV_SEND_INLINE)
		*why = "it has more data than max_inline_data";
	else
		*why = "an entry is longer than 2 GiB";
	return EINVAL;
}

static MTHCA_OUT_OF_LINE __attribute__((cold)) int
refuse(struct mthca_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr, int err)
{
	const char *why = "the send queue is full";

	if (!qp->may_send)
		why = "the QP is in RESET";
	else if (err != ENOMEM)
		err = find_fault(qp, wr, &why);
	verbs_debug(verbs_get_ctx(qp->sq.context), "QP %#x refuses a send: %s\n",
		    qp->verbs.qp.qp_num, why);
	*bad_wr = wr;
	return err;
}

/* Posts what one doorbell can carry, and returns the first request that is left. */
static inline ALWAYS_INLINE struct ibv_send_wr *
post_batch(struct mthca_qp *qp, struct ibv_send_wr *wr, uint32_t room, bool datagram)
{
	struct mthca_wq *sq = &qp->sq;
	struct mthca_cursor at = sq->at;
	uint32_t stop = at.posted + room;
	unsigned int variant = sq->variant;
	struct mthca_link link;

	do {
		bool is_first;

		if (unlikely(!write_any(qp, wr, at.head->wqe, &link, datagram)))
			break;
		at.head->wr_id = wr->wr_id;
		is_first = at.posted == sq->at.posted;
		if (unlikely(is_first))
			qp->batch_first = (struct mthca_short_link){ link.opcode, link.size };
		mthca_sq_append(&at, link, is_first, variant);
		wr = wr->next;
	} while (wr && likely(at.posted != stop));

	if (likely(at.posted != sq->at.posted)) {
		struct mthca_cursor from = sq->at;

		mthca_sq_announce(sq, &from, &at, mthca_widen(qp->batch_first), variant);
	}
	return wr;
}

/* The general route, for any list of any requests. */
static MTHCA_OUT_OF_LINE int send_list(struct mthca_qp *qp, struct ibv_send_wr *wr,
				       struct ibv_send_wr **bad_wr)
{
	struct mthca_wq *sq = &qp->sq;
	struct ibv_send_wr *before = NULL;
	uint32_t room = 0;

	mthca_lock(&sq->lock, sq->variant);
	while (wr && wr != before) {
		before = wr;
		room = mthca_batch_limit(mthca_wq_room(sq), sq->variant);
		if (likely(room))
			wr = post_batch(qp, wr, room, sq->variant & MTHCA_DATAGRAM);
	}
	mthca_unlock(&sq->lock);

	return unlikely(wr) ? refuse(qp, wr, bad_wr, room ? EINVAL : ENOMEM) : 0;
}

/* The same for a list of one, which needs no batches. */
static MTHCA_OUT_OF_LINE int send_lone(struct mthca_qp *qp, struct ibv_send_wr *wr,
				       struct ibv_send_wr **bad_wr)
{
	struct mthca_wq *sq = &qp->sq;
	struct mthca_link link;

	mthca_lock(&sq->lock, sq->variant);
	if (!mthca_wq_reserve(sq))
		return refuse(qp, wr, bad_wr, ENOMEM);
	if (unlikely(!write_any(qp, wr, sq->at.head->wqe, &link, sq->variant & MTHCA_DATAGRAM))) {
		mthca_unlock(&sq->lock);
		return refuse(qp, wr, bad_wr, EINVAL);
	}

	sq->at.head->wr_id = wr->wr_id;
	mthca_sq_post_head(sq, link, sq->variant);
	mthca_unlock(&sq->lock);
	return 0;
}

/* Leaves it to the general route to wait for the lock, or to refuse. */
static inline ALWAYS_INLINE int
post_common(struct mthca_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr,
	    enum mthca_wqe_opcode opcode, unsigned int parts, unsigned int variant)
{
	struct mthca_wq *sq = &qp->sq;
	struct mthca_wqe_header *wqe;
	struct mthca_wqe_data *data;

	if (unlikely(!mthca_try_lock(&sq->lock, sq->variant)) || !mthca_wq_reserve(sq))
		return send_lone(qp, wr, bad_wr);

	wqe = sq->at.head->wqe;
	sq->at.head->wr_id = wr->wr_id;
	data = put_control(wqe, wr, wr->send_flags & MTHCA_PLAIN_FLAGS, parts,
			   variant & MTHCA_DATAGRAM);
	mthca_put_pointer(data, wr->sg_list);
	mthca_sq_post_head(sq, (struct mthca_link){ opcode, mthca_units(wqe, data + 1) },
			   variant);
	mthca_unlock(&sq->lock);
	return 0;
}

/* The common request is a lone send or RDMA write of one buffer, with no unusual flag. */
static inline ALWAYS_INLINE int choose_route(struct mthca_qp *qp, struct ibv_send_wr *wr,
					     struct ibv_send_wr **bad_wr,
					     unsigned int variant)
{
	if (unlikely(!wr || wr->next))
		return send_list(qp, wr, bad_wr);
	if (unlikely(wr->num_sge != 1) || unlikely(wr->send_flags & ~MTHCA_PLAIN_FLAGS) ||
	    unlikely(!mthca_sge_is_plain(wr->sg_list)) || !has_address(wr, variant))
		return send_lone(qp, wr, bad_wr);

	if (likely(wr->opcode == IBV_WR_SEND))
		return post_common(qp, wr, bad_wr, MTHCA_WQE_SEND, 0, variant);
	if (!(variant & MTHCA_DATAGRAM) && likely(wr->opcode == IBV_WR_RDMA_WRITE))
		return post_common(qp, wr, bad_wr, MTHCA_WQE_WRITE, MTHCA_PART_REMOTE, variant);
	return send_lone(qp, wr, bad_wr);
}

#define DEFINE_SEND(name, mode, variant)                                       \
	static int name##mode(struct ibv_qp *ibqp, struct ibv_send_wr *wr,     \
			      struct ibv_send_wr **bad_wr)                     \
	{                                                                      \
		return choose_route(mthca_qp_of(ibqp), wr, bad_wr, variant);   \
	}

MTHCA_MODES(DEFINE_SEND, send_connected, 0)
MTHCA_MODES(DEFINE_SEND, send_datagram, MTHCA_DATAGRAM)

mthca_send_fn *mthca_send_routine(unsigned int variant)
{
	static mthca_send_fn *const routines[] = {
		MTHCA_MODES(MTHCA_BY_VARIANT, send_connected, 0)
		MTHCA_MODES(MTHCA_BY_VARIANT, send_datagram, MTHCA_DATAGRAM)
	};

	return routines[variant & ~MTHCA_LOCKED];
}

int mthca_refuse_send(struct ibv_qp *ibqp, struct ibv_send_wr *wr,
		      struct ibv_send_wr **bad_wr)
{
	return refuse(mthca_qp_of(ibqp), wr, bad_wr, EINVAL);
}

int mthca_qp_post_send(struct ibv_qp *ibqp, struct ibv_send_wr *wr,
		       struct ibv_send_wr **bad_wr)
{
	struct mthca_qp *qp = mthca_qp_of(ibqp);

	if (unlikely(qp->sq.status->stopped)) {
		*bad_wr = wr;
		return mthca_refuse_stopped(ibqp->context);
	}
	return qp->post_send(ibqp, wr, bad_wr);
}
