// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting to RQs (wqe.md section 6) and SRQs (srq.md section 3). */
#include <config.h>

#include "wq.h"

/* Only a Tavor-mode RQ states sizes; the others end a list with a mark. */
static __always_inline bool marks_end(unsigned int variant)
{
	return variant & (MTHCA_MEMFREE | MTHCA_SHARED);
}

static __always_inline bool is_plain(const struct ibv_recv_wr *wr)
{
	return likely(wr->num_sge == 1) &&
	       likely(mthca_sge_is_plain(wr->sg_list));
}

/* The two writers return the size of the WQE. Every slot holds two entries. */
static __always_inline uint32_t write_plain(struct mthca_wqe_header *wqe,
					    const struct ibv_recv_wr *wr,
					    unsigned int variant)
{
	struct mthca_wqe_data *list = (void *)(wqe + 1);

	mthca_put_pointer(list, wr->sg_list);
	if (marks_end(variant))
		list[1] = mthca_list_end;
	return 2;
}

/* Returns 0 if the request is invalid. */
static __always_inline uint32_t
write_any(const struct mthca_wq *wq, struct mthca_wqe_header *wqe,
	  const struct ibv_recv_wr *wr, unsigned int variant)
{
	struct mthca_wqe_data *end = mthca_put_sges(wq, (void *)(wqe + 1), wr->sg_list,
						    (unsigned int)wr->num_sge);
	uint32_t units;

	if (unlikely(!end))
		return 0;

	units = mthca_units(wqe, end);
	if (marks_end(variant) && units <= wq->max_sge)
		*end = mthca_list_end;
	return units;
}

/* Tavor mode: ends the chain at @wqe and joins it to @prev, in that order. */
static __always_inline void chain(struct mthca_wqe_header *prev,
				  struct mthca_wqe_header *wqe, uint32_t units,
				  unsigned int variant)
{
	bool shared = variant & MTHCA_SHARED;

	wqe->link_size = htobe32(shared ? 0 : MTHCA_LINK_DOORBELL);
	mthca_publish(&prev->link_size,
		      MTHCA_LINK_DOORBELL | (shared ? 0 : units));
}

/* Writes the head slot and steps past it. Returns as the writers do. */
static __always_inline uint32_t
recv_append(const struct mthca_wq *wq, struct mthca_cursor *at,
	    const struct ibv_recv_wr *wr, bool plain, unsigned int variant)
{
	struct mthca_cursor was = *at;
	struct mthca_wqe_header *wqe = was.head->wqe;
	uint32_t units = likely(plain) ? write_plain(wqe, wr, variant) :
					 write_any(wq, wqe, wr, variant);

	if (unlikely(!units))
		return 0;

	if (!(variant & MTHCA_MEMFREE)) {
		chain(was.last, wqe, units, variant);
		at->last = wqe;
	}
	was.head->wr_id = wr->wr_id;
	if (!(variant & MTHCA_SHARED))
		was.head->ordinal = was.posted + 1;
	at->head = was.head->next;
	at->posted = was.posted + 1;
	return units;
}

/* Hands the card what was posted since @from. Its first WQE has @units. */
static __always_inline void announce(struct mthca_wq *wq,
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

static __out_of_line int refuse(struct mthca_wq *wq, struct ibv_recv_wr *wr,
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
static __always_inline int
post_batch(struct mthca_wq *wq, struct ibv_recv_wr **next, unsigned int variant)
{
	uint32_t room = mthca_wq_room(wq), units, stop;
	struct mthca_cursor from = wq->at, at = from;
	struct ibv_recv_wr *wr = *next;
	int err = 0;

	if (!room)
		return ENOMEM;
	if (!(variant & MTHCA_MEMFREE))
		room = min_t(uint32_t, room, MTHCA_RECV_MAX_BATCH);

	stop = at.posted + room;
	units = recv_append(wq, &at, wr, is_plain(wr), variant);
	if (!units)
		return EINVAL;

	while (likely((wr = wr->next) && at.posted != stop)) {
		if (!recv_append(wq, &at, wr, is_plain(wr), variant)) {
			err = EINVAL;
			break;
		}
	}

	wq->at = at;
	announce(wq, &from, units, variant);
	*next = wr;
	return err;
}

static __always_inline int
post_list(struct mthca_wq *wq, struct ibv_recv_wr *wr,
	  struct ibv_recv_wr **bad_wr, unsigned int variant)
{
	int err = 0;

	mthca_lock(&wq->lock, variant);
	while (wr && !err)
		err = post_batch(wq, &wr, variant);
	mthca_unlock(&wq->lock, variant);

	return unlikely(err) ? refuse(wq, wr, bad_wr, err) : 0;
}

/* Leaves it to @list to wait for the lock. */
static __always_inline int post_one(struct mthca_wq *wq, struct ibv_recv_wr *wr,
				    struct ibv_recv_wr **bad_wr,
				    mthca_recv_fn *list, bool plain,
				    unsigned int variant)
{
	struct mthca_cursor from;
	uint32_t units;

	if (unlikely(!mthca_try_lock(&wq->lock, variant)))
		return list(wq, wr, bad_wr);
	if (!mthca_wq_reserve(wq, variant))
		return refuse(wq, wr, bad_wr, ENOMEM);

	from = wq->at;
	units = recv_append(wq, &wq->at, wr, plain, variant);
	if (units)
		announce(wq, &from, units, variant);
	mthca_unlock(&wq->lock, variant);
	return units ? 0 : refuse(wq, wr, bad_wr, EINVAL);
}

#define DEFINE_RECV(name, variant)                                             \
	static __out_of_line int name##_list(struct mthca_wq *wq,              \
					     struct ibv_recv_wr *wr,           \
					     struct ibv_recv_wr **bad_wr)      \
	{                                                                      \
		return post_list(wq, wr, bad_wr, variant);                     \
	}                                                                      \
	static __out_of_line int name##_any(struct mthca_wq *wq,               \
					    struct ibv_recv_wr *wr,            \
					    struct ibv_recv_wr **bad_wr)       \
	{                                                                      \
		return post_one(wq, wr, bad_wr, name##_list, false, variant);  \
	}                                                                      \
	static int name(struct mthca_wq *wq, struct ibv_recv_wr *wr,           \
			struct ibv_recv_wr **bad_wr)                           \
	{                                                                      \
		return unlikely(!wr || wr->next) ?                             \
			name##_list(wq, wr, bad_wr) : is_plain(wr) ?           \
			post_one(wq, wr, bad_wr, name##_list, true, variant) : \
			name##_any(wq, wr, bad_wr);                            \
	}

MTHCA_VARIANTS(DEFINE_RECV, recv_rq, 0)
MTHCA_VARIANTS(DEFINE_RECV, recv_srq, MTHCA_SHARED)

mthca_recv_fn *mthca_recv_routine(unsigned int variant)
{
	static mthca_recv_fn *const routines[] = {
		MTHCA_VARIANTS(MTHCA_BY_VARIANT, recv_rq, 0)
		MTHCA_VARIANTS(MTHCA_BY_VARIANT, recv_srq, MTHCA_SHARED)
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

int mthca_qp_post_recv(struct ibv_qp *ibqp, struct ibv_recv_wr *wr,
		       struct ibv_recv_wr **bad_wr)
{
	struct mthca_qp *qp = mthca_qp_of(ibqp);

	return qp->post_recv(&qp->rq, wr, bad_wr);
}

int mthca_srq_post_recv(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr,
			struct ibv_recv_wr **bad_wr)
{
	struct mthca_srq *srq = mthca_srq_of(ibsrq);

	return srq->post(&srq->wq, wr, bad_wr);
}
