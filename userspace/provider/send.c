// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * ibv_post_send() and ibv_bind_mw(). A request is checked and written into a
 * free slot, and only then linked and announced, so one that is refused never
 * reaches the card.
 */
#include <config.h>

#include "send.h"

/* The bits of a window's key that the card does not use to find it. */
#define TAVOR_KEY_TAG GENMASK(31, 24)

static const uint8_t hw_opcodes[] = {
	[IBV_WR_RDMA_WRITE] = MTHCA_WQE_WRITE,
	[IBV_WR_RDMA_WRITE_WITH_IMM] = MTHCA_WQE_WRITE_IMM,
	[IBV_WR_SEND] = MTHCA_WQE_SEND,
	[IBV_WR_SEND_WITH_IMM] = MTHCA_WQE_SEND_IMM,
	[IBV_WR_RDMA_READ] = MTHCA_WQE_READ,
	[IBV_WR_ATOMIC_CMP_AND_SWP] = MTHCA_WQE_CMP_SWAP,
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = MTHCA_WQE_FETCH_ADD,
};

/* IBV_WR_FLUSH, which rdma-core 44 does not name */
#define WR_FLUSH 14

static int opcode_error(unsigned int opcode)
{
	switch (opcode) {
	case IBV_WR_LOCAL_INV:
	case IBV_WR_BIND_MW:
	case IBV_WR_SEND_WITH_INV:
	case IBV_WR_TSO:
	case WR_FLUSH:
	case IBV_WR_ATOMIC_WRITE:
		return EOPNOTSUPP;
	default:
		return EINVAL;
	}
}

static __always_inline bool is_send(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
}

static __always_inline bool has_address(const struct ibv_send_wr *wr,
					unsigned int variant)
{
	return !(variant & MTHCA_DATAGRAM) || likely(wr->wr.ud.ah);
}

static __always_inline bool fits_inline(const struct mthca_qp *qp,
					const struct ibv_sge *sge, size_t count)
{
	uint64_t total = 0;

	if (count > qp->sq.max_sge)
		return false;

	for (size_t i = 0; i < count; i++)
		total += sge[i].length;
	return total <= qp->max_inline;
}

/* Writes all that comes before the data, and returns where that goes. */
static __always_inline void *
write_control(struct mthca_wqe_header *wqe, const struct ibv_send_wr *wr,
	      enum ibv_wr_opcode opcode, unsigned int flags,
	      unsigned int variant)
{
	bool has_imm = opcode == IBV_WR_SEND_WITH_IMM ||
		       opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	void *seg = mthca_put_header(wqe, flags, has_imm ? wr->imm_data : 0);

	if (variant & MTHCA_DATAGRAM)
		return mthca_put_ud(seg, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
				    wr->wr.ud.remote_qkey);
	if (is_send(opcode))
		return seg;
	if (opcode <= IBV_WR_RDMA_READ)
		return mthca_put_remote(seg, wr->wr.rdma.remote_addr,
					wr->wr.rdma.rkey);

	seg = mthca_put_remote(seg, wr->wr.atomic.remote_addr,
			       wr->wr.atomic.rkey);
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		return mthca_put_atomic(seg, wr->wr.atomic.compare_add, 0);
	return mthca_put_atomic(seg, wr->wr.atomic.swap,
				wr->wr.atomic.compare_add);
}

static __always_inline const void *buffer_of(const struct ibv_sge *sge)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): as verbs define it */
	return (const void *)(uintptr_t)sge->addr;
}

static __always_inline void *gather_inline(void *seg, const struct ibv_sge *sge,
					   size_t count)
{
	void *payload = mthca_inline_payload(seg), *end = payload;

	for (; count; count--, sge++)
		if (likely(sge->length))
			end = mempcpy(end, buffer_of(sge), sge->length);
	return mthca_end_inline(seg, end - payload);
}

static __always_inline bool suits_opcode(const struct ibv_send_wr *wr,
					 enum ibv_wr_opcode opcode)
{
	return opcode <= IBV_WR_RDMA_READ ||
	       likely(wr->num_sge == 1 && wr->sg_list->length == MTHCA_ATOMIC_BYTES);
}

/* Where write_control() ends. */
static __always_inline void *data_of(struct mthca_wqe_header *wqe,
				     enum ibv_wr_opcode opcode,
				     unsigned int variant)
{
	void *seg = wqe + 1;

	if (variant & MTHCA_DATAGRAM)
		return seg + sizeof(struct mthca_wqe_ud);
	if (is_send(opcode))
		return seg;
	seg += sizeof(struct mthca_wqe_remote);
	return opcode <= IBV_WR_RDMA_READ ? seg : seg + sizeof(struct mthca_wqe_atomic);
}

/* Returns the end of the WQE, or NULL for bad entries. */
static __always_inline void *
write_any(const struct mthca_qp *qp, struct mthca_wqe_header *wqe,
	  const struct ibv_send_wr *wr, enum ibv_wr_opcode opcode,
	  unsigned int variant)
{
	unsigned int flags = variant & MTHCA_DATAGRAM ? ~0U : MTHCA_PLAIN_FLAGS;
	void *end = NULL, *data = data_of(wqe, opcode, variant);
	size_t count = (unsigned int)wr->num_sge;

	if (!(wr->send_flags & IBV_SEND_INLINE))
		end = mthca_put_sges(&qp->sq, data, wr->sg_list, count);
	else if (opcode < IBV_WR_RDMA_READ && fits_inline(qp, wr->sg_list, count))
		end = gather_inline(data, wr->sg_list, count);

	if (likely(end))
		write_control(wqe, wr, opcode, wr->send_flags & flags, variant);
	return end;
}

/*
 * Most requests have one buffer that is not empty, and no flag but
 * MTHCA_PLAIN_FLAGS and @inline_flag. Of those, only the opcode is left to check.
 */
static __always_inline bool
is_simple(const struct mthca_qp *qp, const struct ibv_send_wr *wr,
	  unsigned int inline_flag, unsigned int variant)
{
	if (unlikely(wr->num_sge != 1) ||
	    unlikely((wr->send_flags & ~MTHCA_PLAIN_FLAGS) != inline_flag) ||
	    !has_address(wr, variant))
		return false;

	return likely(inline_flag ? wr->sg_list->length - 1 < qp->max_inline :
				    mthca_sge_is_plain(wr->sg_list));
}

static __always_inline struct mthca_link
write_simple(struct mthca_wqe_header *wqe, const struct ibv_send_wr *wr,
	     enum ibv_wr_opcode opcode, unsigned int inline_flag,
	     unsigned int variant)
{
	const struct ibv_sge *sge = wr->sg_list;
	void *data = write_control(wqe, wr, opcode,
				   wr->send_flags & MTHCA_PLAIN_FLAGS, variant);
	struct mthca_link link = { .opcode = hw_opcodes[opcode] };

	if (inline_flag) {
		memcpy(mthca_inline_payload(data), buffer_of(sge), sge->length);
		link.units = mthca_units(wqe, data) +
			     mthca_put_inline(data, wr->sg_list->length);
	} else {
		link.units = mthca_units(wqe, data) + 1;
		mthca_put_pointer(data, sge);
	}
	return link;
}

static __always_inline bool has_opcode(const struct mthca_qp *qp,
				       enum ibv_wr_opcode opcode,
				       unsigned int variant)
{
	if (is_send(opcode))
		return true;
	return !(variant & MTHCA_DATAGRAM) &&
	       (opcode < IBV_WR_RDMA_READ || likely(qp->verbs.qp.qp_type == IBV_QPT_RC));
}

/* Checks and writes a request whose opcode is known at compile time. */
static __always_inline int
write_as(enum ibv_wr_opcode opcode, const struct mthca_qp *qp,
	 struct mthca_wqe_header *wqe, const struct ibv_send_wr *wr,
	 struct mthca_link *link, unsigned int variant)
{
	void *end;
	int err;

	if (!has_opcode(qp, opcode, variant) || !has_address(wr, variant) ||
	    !suits_opcode(wr, opcode))
		return EINVAL;

	if (is_simple(qp, wr, 0, variant)) {
		*link = write_simple(wqe, wr, opcode, 0, variant);
		return 0;
	}
	if (opcode < IBV_WR_RDMA_READ && is_simple(qp, wr, IBV_SEND_INLINE, variant)) {
		*link = write_simple(wqe, wr, opcode, IBV_SEND_INLINE, variant);
		return 0;
	}

	err = mthca_check_flags(qp, wr->send_flags);
	if (err)
		return err;
	end = write_any(qp, wqe, wr, opcode, variant);
	if (!end)
		return EINVAL;

	*link = (struct mthca_link){
		.opcode = hw_opcodes[opcode],
		.units = mthca_units(wqe, end),
		.fence = wr->send_flags & IBV_SEND_FENCE,
	};
	return 0;
}

static __always_inline int
write_request(const struct mthca_qp *qp, struct mthca_wqe_header *wqe,
	      const struct ibv_send_wr *wr, struct mthca_link *link,
	      unsigned int variant)
{
	if (likely(wr->opcode == IBV_WR_SEND))
		return write_as(IBV_WR_SEND, qp, wqe, wr, link, variant);
	if (likely(wr->opcode == IBV_WR_RDMA_WRITE))
		return write_as(IBV_WR_RDMA_WRITE, qp, wqe, wr, link, variant);

	switch (wr->opcode) {
	case IBV_WR_SEND_WITH_IMM:
		return write_as(IBV_WR_SEND_WITH_IMM, qp, wqe, wr, link, variant);
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return write_as(IBV_WR_RDMA_WRITE_WITH_IMM, qp, wqe, wr, link, variant);
	case IBV_WR_RDMA_READ:
		return write_as(IBV_WR_RDMA_READ, qp, wqe, wr, link, variant);
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		return write_as(IBV_WR_ATOMIC_CMP_AND_SWP, qp, wqe, wr, link, variant);
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return write_as(IBV_WR_ATOMIC_FETCH_AND_ADD, qp, wqe, wr, link, variant);
	default:
		return opcode_error(wr->opcode);
	}
}

/* Posting keeps no reasons, as that would cost the good requests time. */
static const char *why_refused(const struct mthca_qp *qp,
			       const struct ibv_send_wr *wr, int err)
{
	if (!qp->may_send)
		return "the QP has not reached RTS";
	if (err == ENOMEM)
		return "the send queue is full";
	if (wr->opcode >= sizeof(hw_opcodes) || !(qp->opcodes & BIT(wr->opcode)))
		return "this type of QP has no such opcode";
	if (!has_address(wr, qp->sq.variant))
		return "it has no address handle";
	if (!suits_opcode(wr, wr->opcode))
		return "an atomic needs one entry of 8 bytes";
	if (mthca_check_flags(qp, wr->send_flags))
		return "this QP lacks one of its flags";
	if ((unsigned int)wr->num_sge > qp->sq.max_sge)
		return "it has more entries than max_send_sge";
	if (wr->send_flags & IBV_SEND_INLINE)
		return "only sends and writes of up to max_inline_data can be inline";
	return "an entry is longer than 2 GiB";
}

static __out_of_line int refuse(struct mthca_qp *qp, struct ibv_send_wr *wr,
				struct ibv_send_wr **bad_wr, int err)
{
	verbs_debug(verbs_get_ctx(qp->sq.context), "QP %#x refuses a send: %s\n",
		    qp->verbs.qp.qp_num, why_refused(qp, wr, err));
	*bad_wr = wr;
	return err;
}

/* Posts what one doorbell can carry, and moves *@next past it. */
static __always_inline int
post_batch(struct mthca_qp *qp, struct ibv_send_wr **next, unsigned int variant)
{
	uint32_t room = mthca_batch_limit(mthca_wq_room(&qp->sq), variant);
	struct mthca_cursor from = qp->sq.at, at = from;
	uint32_t stop = at.posted + room;
	struct ibv_send_wr *wr = *next;
	struct mthca_link first, link;
	int err;

	err = room ? write_request(qp, at.head->wqe, wr, &first, variant) : ENOMEM;
	if (err)
		return err;
	at.head->wr_id = wr->wr_id;
	mthca_sq_append(&at, first, true, variant);

	for (wr = wr->next; wr && at.posted != stop; wr = wr->next) {
		err = write_request(qp, at.head->wqe, wr, &link, variant);
		if (err)
			break;
		at.head->wr_id = wr->wr_id;
		mthca_sq_append(&at, link, false, variant);
	}

	mthca_sq_announce(&qp->sq, &from, &at, first, variant);
	*next = wr;
	return err;
}

static __always_inline int
post_list(struct mthca_qp *qp, struct ibv_send_wr *wr,
	  struct ibv_send_wr **bad_wr, unsigned int variant)
{
	int err = 0;

	mthca_lock(&qp->sq.lock, variant);
	while (wr && !err)
		err = post_batch(qp, &wr, variant);
	mthca_unlock(&qp->sq.lock, variant);

	return unlikely(err) ? refuse(qp, wr, bad_wr, err) : 0;
}

/* Posts the slot at @from, now written, and drops the lock. */
static __always_inline void
post_head(struct mthca_wq *sq, struct mthca_cursor from, uint64_t wr_id,
	  struct mthca_link link, unsigned int variant)
{
	struct mthca_cursor at = from;

	from.head->wr_id = wr_id;
	mthca_sq_append(&at, link, true, variant);
	mthca_sq_announce(sq, &from, &at, link, variant);
	mthca_unlock(&sq->lock, variant);
}

static __always_inline int post_any(struct mthca_qp *qp, struct ibv_send_wr *wr,
				    struct ibv_send_wr **bad_wr,
				    unsigned int variant)
{
	struct mthca_wq *sq = &qp->sq;
	struct mthca_link link;
	int err;

	mthca_lock(&sq->lock, variant);
	if (!mthca_wq_reserve(sq, variant))
		return refuse(qp, wr, bad_wr, ENOMEM);

	err = write_request(qp, sq->at.head->wqe, wr, &link, variant);
	if (unlikely(err)) {
		mthca_unlock(&sq->lock, variant);
		return refuse(qp, wr, bad_wr, err);
	}
	post_head(sq, sq->at, wr->wr_id, link, variant);
	return 0;
}

/* Leaves it to @otherwise to wait for the lock. */
static __always_inline int
post_simple(struct mthca_qp *qp, struct ibv_send_wr *wr,
	    struct ibv_send_wr **bad_wr, mthca_send_fn *otherwise,
	    enum ibv_wr_opcode opcode, unsigned int inline_flag,
	    unsigned int variant)
{
	struct mthca_wq *sq = &qp->sq;
	struct mthca_cursor from;
	struct mthca_link link;

	if (!has_opcode(qp, opcode, variant) || !suits_opcode(wr, opcode) ||
	    (inline_flag && opcode >= IBV_WR_RDMA_READ))
		return otherwise(&qp->verbs.qp, wr, bad_wr);
	if (unlikely(!mthca_try_lock(&sq->lock, variant)))
		return otherwise(&qp->verbs.qp, wr, bad_wr);
	if (!mthca_wq_reserve(sq, variant))
		return refuse(qp, wr, bad_wr, ENOMEM);

	from = sq->at;
	link = write_simple(from.head->wqe, wr, opcode, inline_flag, variant);
	post_head(sq, inline_flag ? sq->at : from, wr->wr_id, link, variant);
	return 0;
}

/* Gives each opcode of a lone, simple request a copy of post_simple(). */
static __always_inline int
try_simple(struct ibv_qp *ibqp, struct ibv_send_wr *wr,
	   struct ibv_send_wr **bad_wr, mthca_send_fn *otherwise,
	   unsigned int inline_flag, unsigned int variant)
{
	struct mthca_qp *qp = mthca_qp_of(ibqp);

	if (!is_simple(qp, wr, inline_flag, variant))
		return otherwise(ibqp, wr, bad_wr);

	if (likely(wr->opcode == IBV_WR_SEND))
		return post_simple(qp, wr, bad_wr, otherwise, IBV_WR_SEND,
				   inline_flag, variant);
	if (likely(wr->opcode == IBV_WR_RDMA_WRITE))
		return post_simple(qp, wr, bad_wr, otherwise, IBV_WR_RDMA_WRITE,
				   inline_flag, variant);
	if (wr->opcode == IBV_WR_SEND_WITH_IMM)
		return post_simple(qp, wr, bad_wr, otherwise, IBV_WR_SEND_WITH_IMM,
				   inline_flag, variant);
	if (wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		return post_simple(qp, wr, bad_wr, otherwise, IBV_WR_RDMA_WRITE_WITH_IMM,
				   inline_flag, variant);
	if (wr->opcode == IBV_WR_RDMA_READ)
		return post_simple(qp, wr, bad_wr, otherwise, IBV_WR_RDMA_READ,
				   inline_flag, variant);
	if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	    wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		return post_simple(qp, wr, bad_wr, otherwise, wr->opcode,
				   inline_flag, variant);
	return otherwise(ibqp, wr, bad_wr);
}

#define SEND_ARGS struct ibv_qp *ibqp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr

/* A lone request falls through these from the last, the cheapest, upward. */
#define DEFINE_SEND(name, variant)                                             \
	static __out_of_line int name##_list(SEND_ARGS)                        \
	{                                                                      \
		return post_list(mthca_qp_of(ibqp), wr, bad_wr, variant);      \
	}                                                                      \
	static __out_of_line int name##_any(SEND_ARGS)                         \
	{                                                                      \
		return post_any(mthca_qp_of(ibqp), wr, bad_wr, variant);       \
	}                                                                      \
	static __out_of_line int name##_inline(SEND_ARGS)                      \
	{                                                                      \
		return try_simple(ibqp, wr, bad_wr, name##_any,                \
				  IBV_SEND_INLINE, variant);                   \
	}                                                                      \
	static int name(SEND_ARGS)                                             \
	{                                                                      \
		return unlikely(!wr || wr->next) ?                             \
			name##_list(ibqp, wr, bad_wr) :                        \
			try_simple(ibqp, wr, bad_wr, name##_inline, 0, variant); \
	}

MTHCA_VARIANTS(DEFINE_SEND, send_connected, 0)
MTHCA_VARIANTS(DEFINE_SEND, send_datagram, MTHCA_DATAGRAM)

mthca_send_fn *mthca_send_routine(unsigned int variant)
{
	static mthca_send_fn *const routines[] = {
		MTHCA_VARIANTS(MTHCA_BY_VARIANT, send_connected, 0)
		MTHCA_VARIANTS(MTHCA_BY_VARIANT, send_datagram, MTHCA_DATAGRAM)
	};

	return routines[variant];
}

int mthca_refuse_send(struct ibv_qp *ibqp, struct ibv_send_wr *wr,
		      struct ibv_send_wr **bad_wr)
{
	return refuse(mthca_qp_of(ibqp), wr, bad_wr, EINVAL);
}

int mthca_qp_post_send(struct ibv_qp *ibqp, struct ibv_send_wr *wr,
		       struct ibv_send_wr **bad_wr)
{
	return mthca_qp_of(ibqp)->post_send(ibqp, wr, bad_wr);
}

static int check_bind(const struct mthca_qp *qp, const struct ibv_mw *mw,
		      const struct ibv_mw_bind *bind)
{
	const struct ibv_mw_bind_info *info = &bind->bind_info;
	struct ibv_context *ibctx = qp->verbs.qp.context;

	if (!qp->may_send || (qp->sq.variant & MTHCA_DATAGRAM) || mw->context != ibctx)
		return mthca_refuse(ibctx, EINVAL,
				    "binding needs an RC or UC QP in RTS, of the window's context");
	if (!check_comp_mask(bind->send_flags, MTHCA_PLAIN_FLAGS | IBV_SEND_FENCE))
		return mthca_refuse(ibctx, EINVAL, "a bind cannot have flags %#x",
				    bind->send_flags);
	if (info->mw_access_flags & IBV_ACCESS_ZERO_BASED)
		return mthca_refuse(ibctx, EOPNOTSUPP, "a window cannot be zero-based");

	/* Callers often pass on the region's flags; local ones mean nothing. */
	if (!check_comp_mask(info->mw_access_flags,
			     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND |
			     IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
			     IBV_ACCESS_REMOTE_ATOMIC))
		return mthca_refuse(ibctx, EINVAL, "a window cannot have access %#x",
				    info->mw_access_flags);
	return 0;
}

static void *put_bind(struct mthca_wqe_bind *seg,
		      const struct ibv_mw_bind_info *info, uint32_t rkey)
{
	unsigned int access = info->mw_access_flags;
	uint32_t rights =
		(access & IBV_ACCESS_REMOTE_ATOMIC ? MTHCA_BIND_ATOMIC : 0) |
		(access & IBV_ACCESS_REMOTE_WRITE ? MTHCA_BIND_WRITE : 0) |
		(access & IBV_ACCESS_REMOTE_READ ? MTHCA_BIND_READ : 0);

	*seg = (struct mthca_wqe_bind){
		.access = htobe32(rights),
		.new_rkey = htobe32(rkey),
		.region_lkey = htobe32(info->mr ? info->mr->lkey : 0),
		.start = htobe64(info->addr),
		.length = htobe64(info->length),
	};
	return seg + 1;
}

int mthca_mw_bind(struct ibv_qp *ibqp, struct ibv_mw *mw,
		  struct ibv_mw_bind *bind)
{
	struct mthca_qp *qp = mthca_qp_of(ibqp);
	struct mthca_link link = { .opcode = MTHCA_WQE_BIND };
	unsigned int variant = qp->sq.variant;
	int err = check_bind(qp, mw, bind);
	struct mthca_slot *slot;
	void *seg;

	if (err)
		return err;

	mthca_lock(&qp->sq.lock, variant);
	if (!mthca_wq_reserve(&qp->sq, variant))
		return mthca_refuse(ibqp->context, ENOMEM, "the send queue is full");

	/* Mem-free keys are rotated, which puts the tag where verbs expect it. */
	mw->rkey = variant & MTHCA_MEMFREE ?
		ibv_inc_rkey(mw->rkey) : mw->rkey + FIELD_PREP(TAVOR_KEY_TAG, 1);

	slot = qp->sq.at.head;
	seg = mthca_put_header(slot->wqe, bind->send_flags & IBV_SEND_SIGNALED, 0);
	seg = put_bind(seg, &bind->bind_info, mw->rkey);
	link.units = mthca_units(slot->wqe, seg);
	link.fence = bind->send_flags & IBV_SEND_FENCE;
	post_head(&qp->sq, qp->sq.at, bind->wr_id, link, variant);
	return 0;
}
