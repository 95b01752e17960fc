// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting to RQs (wqe.md section 6) and SRQs (srq.md section 3). */
#include <config.h>

#include "wq.h"

/* Only a Tavor-mode RQ states sizes; the others end a list with a mark. */
static inline ALWAYS_INLINE bool marks_end(unsigned int variant)
{
	return variant & (MTHCA_MEMFREE | MTHCA_SHARED);
}

static inline struct mthca_wqe_data *entries_of(struct mthca_wqe_header *wqe)
{
	return (void *)(wqe + 1);
}

/* Returns the end of the entries, or NULL if the request is invalid. */
static inline ALWAYS_INLINE struct mthca_wqe_data *
put_entries(const struct mthca_wq *wq, struct mthca_wqe_header *wqe,
	    const struct ibv_recv_wr *wr)
{
	return mthca_put_sges(wq, entries_of(wqe), wr->sg_list, (unsigned int)wr->num_sge);
}

static inline ALWAYS_INLINE void mark_end(const struct mthca_wq *wq,
					  struct mthca_wqe_header *wqe,
					  struct mthca_wqe_data *end, unsigned int variant)
{
	if (marks_end(variant) && likely(end != entries_of(wqe) + wq->max_sge))
		*end = mthca_list_end;
}

/* Tavor mode: ends the chain at @wqe and joins it to @prev, in that order. */
static inline ALWAYS_INLINE void chain(struct mthca_wqe_header *prev,
				       struct mthca_wqe_header *wqe,
				       uint32_t units, unsigned int variant)
{
	bool shared = variant & MTHCA_SHARED;

	wqe->link_size = htobe32(shared ? 0 : MTHCA_LINK_DOORBELL);
	mthca_publish(&prev->link_size,
		      MTHCA_LINK_DOORBELL | (shared ? 0 : units));
}

/* Completes the head slot, whose WQE has @units, and steps past it. */
static inline ALWAYS_INLINE void recv_append(struct mthca_cursor *at,
					     struct mthca_wqe_header *wqe, uint32_t units,
					     uint64_t wr_id, unsigned int variant)
{
	struct mthca_cursor was = *at;

	if (!(variant & MTHCA_MEMFREE)) {
		chain(was.last, wqe, units, variant);
		at->last = wqe;
	}
	was.head->wr_id = wr_id;
	if (!(variant & MTHCA_SHARED))
		was.head->ordinal = was.posted + 1;
	at->head = was.head->next;
	at->posted = was.posted + 1;
}

/* Hands the card what was posted since @from. Its first WQE has @units. */
static inline ALWAYS_INLINE void announce(struct mthca_wq *wq,
					  const struct mthca_cursor *from,
					  uint32_t units, unsigned int variant)
{
	uint32_t posted = wq->at.posted;

	if (variant & MTHCA_MEMFREE) {
		mthca_wq_update_record(wq, posted);
		return;
	}

	udma_to_device_barrier();
	mthca_doorbell(wq->doorbell, wq->number |
		       mthca_words(from->head->addr |
				   (variant & MTHCA_SHARED ? 0 : units),
				   FIELD_PREP(MTHCA_RECV_W1_COUNT,
					      posted - from->posted)));
}

static MTHCA_OUT_OF_LINE int refuse(struct mthca_wq *wq, struct ibv_recv_wr *wr,
				    struct ibv_recv_wr **bad_wr, int err)
{
	struct verbs_context *ctx = verbs_get_ctx(wq->context);

	if (err == ENOMEM)
		verbs_debug(ctx, "the receive queue is full\n");
	else
		verbs_debug(ctx, "a receive can have %u entries, of up to 2 GiB each\n",
			    wq->max_sge);
	*bad_wr = wr;
	return err;
}

/* Posts what one doorbell can carry, and moves *@next past it. */
static inline ALWAYS_INLINE int
post_batch(struct mthca_wq *wq, struct ibv_recv_wr **next, unsigned int variant)
{
	uint32_t room = mthca_wq_room(wq), first = 0, units;
	struct mthca_cursor from = wq->at, at = from;
	struct ibv_recv_wr *wr = *next;

	if (unlikely(!room))
		return ENOMEM;
	if (!(variant & MTHCA_MEMFREE))
		room = min_t(uint32_t, room, MTHCA_RECV_MAX_BATCH);

	do {
		struct mthca_wqe_header *wqe = at.head->wqe;
		struct mthca_wqe_data *end = put_entries(wq, wqe, wr);

		if (unlikely(!end))
			break;
		mark_end(wq, wqe, end, variant);
		units = mthca_units(wqe, end);
		recv_append(&at, wqe, units, wr->wr_id, variant);
		first = first ?: units;
		wr = wr->next;
	} while (wr && likely(at.posted != from.posted + room));

	if (unlikely(at.posted == from.posted))
		return EINVAL;
	wq->at = at;
	announce(wq, &from, first, variant);
	*next = wr;
	return 0;
}

/* The general route, for any list of any requests. */
static inline ALWAYS_INLINE int post_any(struct mthca_wq *wq, struct ibv_recv_wr *wr,
					 struct ibv_recv_wr **bad_wr, unsigned int variant)
{
	int err = 0;

	mthca_lock(&wq->lock, wq->variant);
	while (wr && !err)
		err = post_batch(wq, &wr, variant);
	mthca_unlock(&wq->lock);

	return unlikely(err) ? refuse(wq, wr, bad_wr, err) : 0;
}

#define DEFINE_ANY(name, mode, variant)                                        \
	static MTHCA_OUT_OF_LINE int name##mode(struct mthca_wq *wq,           \
						struct ibv_recv_wr *wr,        \
						struct ibv_recv_wr **bad_wr)   \
	{                                                                      \
		return post_any(wq, wr, bad_wr, variant);                      \
	}

MTHCA_MODES(DEFINE_ANY, any_rq, 0)
MTHCA_MODES(DEFINE_ANY, any_srq, MTHCA_SHARED)

static mthca_recv_fn *const general_routes[] = {
	MTHCA_MODES(MTHCA_BY_VARIANT, any_rq, 0)
	MTHCA_MODES(MTHCA_BY_VARIANT, any_srq, MTHCA_SHARED)
};

/* Posts the head slot, whose @wqe is written up to @end. */
static inline ALWAYS_INLINE void post_head(struct mthca_wq *wq, struct mthca_wqe_header *wqe,
					   const void *end, uint64_t wr_id, unsigned int variant)
{
	uint32_t units = mthca_units(wqe, end);
	struct mthca_cursor from = wq->at;

	recv_append(&wq->at, wqe, units, wr_id, variant);
	announce(wq, &from, units, variant);
}

/* For a list of one, which needs no batches. It leaves it to those to wait or refuse. */
static MTHCA_OUT_OF_LINE int any_lone(struct mthca_wq *wq, struct ibv_recv_wr *wr,
				      struct ibv_recv_wr **bad_wr)
{
	struct mthca_wqe_header *wqe;
	struct mthca_wqe_data *end;

	if (unlikely(!mthca_try_lock(&wq->lock, wq->variant)) || !mthca_wq_reserve(wq))
		return general_routes[wq->variant & ~MTHCA_LOCKED](wq, wr, bad_wr);

	wqe = wq->at.head->wqe;
	end = put_entries(wq, wqe, wr);
	if (unlikely(!end)) {
		mthca_unlock(&wq->lock);
		return refuse(wq, wr, bad_wr, EINVAL);
	}

	mark_end(wq, wqe, end, wq->variant);
	post_head(wq, wqe, end, wr->wr_id, wq->variant);
	mthca_unlock(&wq->lock);
	return 0;
}

static inline ALWAYS_INLINE int post_common(struct mthca_wq *wq, struct ibv_recv_wr *wr,
					    struct ibv_recv_wr **bad_wr, unsigned int variant)
{
	struct mthca_wqe_header *wqe;
	struct mthca_wqe_data *data;

	if (unlikely(!mthca_try_lock(&wq->lock, variant)) || !mthca_wq_reserve(wq))
		return general_routes[variant & ~MTHCA_LOCKED](wq, wr, bad_wr);

	wqe = wq->at.head->wqe;
	data = entries_of(wqe);
	mthca_put_pointer(data, wr->sg_list);
	/* Every slot has room for two entries. */
	if (marks_end(variant))
		data[1] = mthca_list_end;
	post_head(wq, wqe, data + 1, wr->wr_id, variant);
	/* Whether an SRQ has a lock is no constant, so it is not worth asking. */
	if (variant & (MTHCA_LOCKED | MTHCA_SHARED))
		mthca_unlock(&wq->lock);
	return 0;
}

/* The common request is a lone one, of one buffer. */
static inline ALWAYS_INLINE int choose_route(struct mthca_wq *wq, struct ibv_recv_wr *wr,
					     struct ibv_recv_wr **bad_wr, unsigned int variant)
{
	if (unlikely(!wr || wr->next))
		return general_routes[variant & ~MTHCA_LOCKED](wq, wr, bad_wr);
	if (unlikely(wr->num_sge != 1) || unlikely(!mthca_sge_is_plain(wr->sg_list)))
		return any_lone(wq, wr, bad_wr);

	/* Too few SRQs lack a lock to earn a copy of their own. */
	if (variant & MTHCA_SHARED)
		variant |= wq->variant & MTHCA_LOCKED;
	return post_common(wq, wr, bad_wr, variant);
}

#define DEFINE_RECV(name, mode, variant)                                       \
	static int name##mode(struct mthca_wq *wq, struct ibv_recv_wr *wr,     \
			      struct ibv_recv_wr **bad_wr)                     \
	{                                                                      \
		return choose_route(wq, wr, bad_wr, variant);                  \
	}

MTHCA_MODES(DEFINE_RECV, recv_rq_unlocked, 0)
MTHCA_MODES(DEFINE_RECV, recv_rq, MTHCA_LOCKED)
MTHCA_MODES(DEFINE_RECV, recv_srq, MTHCA_SHARED)

mthca_recv_fn *mthca_recv_routine(unsigned int variant)
{
	static mthca_recv_fn *const routines[] = {
		MTHCA_MODES(MTHCA_BY_VARIANT, recv_rq_unlocked, 0)
		MTHCA_MODES(MTHCA_BY_VARIANT, recv_rq, MTHCA_LOCKED)
		MTHCA_MODES(MTHCA_BY_VARIANT, recv_srq, MTHCA_SHARED)
		MTHCA_MODES(MTHCA_BY_VARIANT, recv_srq, MTHCA_SHARED | MTHCA_LOCKED)
	};

	return routines[variant];
}

int mthca_refuse_recv(struct mthca_wq *wq, struct ibv_recv_wr *wr,
		      struct ibv_recv_wr **bad_wr)
{
	verbs_debug(verbs_get_ctx(wq->context),
		    "a QP takes no receive while in RESET, or if it has an SRQ\n");
	*bad_wr = wr;
	return EINVAL;
}

static inline int post_with(mthca_recv_fn *post, struct mthca_wq *wq,
			    struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	if (unlikely(wq->status->stopped)) {
		*bad_wr = wr;
		return mthca_refuse_stopped(wq->context);
	}
	return post(wq, wr, bad_wr);
}

int mthca_qp_post_recv(struct ibv_qp *ibqp, struct ibv_recv_wr *wr,
		       struct ibv_recv_wr **bad_wr)
{
	struct mthca_qp *qp = mthca_qp_of(ibqp);

	return post_with(qp->post_recv, &qp->rq, wr, bad_wr);
}

int mthca_srq_post_recv(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr,
			struct ibv_recv_wr **bad_wr)
{
	struct mthca_srq *srq = mthca_srq_of(ibsrq);

	return post_with(srq->post, &srq->wq, wr, bad_wr);
}
