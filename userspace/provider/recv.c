// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting to RQs (wqe.md section 6) and SRQs (srq.md section 3). */
#include <config.h>

#include "wq.h"

/* Only a Tavor-mode RQ states sizes; the others end a list with a mark. */
MTHCA_BODY bool marks_end(unsigned int variant)
{
	return variant & (MTHCA_MEMFREE | MTHCA_SHARED);
}

MTHCA_BODY void put_end(struct mthca_wqe_data *data)
{
	*data = (struct mthca_wqe_data){ .lkey = htobe32(MTHCA_LKEY_END) };
}

MTHCA_BODY bool is_plain(const struct ibv_recv_wr *wr)
{
	return likely(wr->num_sge == 1) &&
	       likely(mthca_sge_is_plain(wr->sg_list));
}

/* The two writers return the size of the WQE. Every slot holds two entries. */
MTHCA_BODY uint32_t write_plain(struct mthca_wqe_header *wqe,
				const struct ibv_recv_wr *wr,
				unsigned int variant)
{
	struct mthca_wqe_data *list = (void *)(wqe + 1);

	mthca_put_plain_sge(list, wr->sg_list);
	if (marks_end(variant))
		put_end(list + 1);
	return 2;
}

/* Returns 0, having written nothing, if the request is invalid. */
MTHCA_BODY uint32_t write_any(const struct mthca_wq *wq,
			      struct mthca_wqe_header *wqe,
			      const struct ibv_recv_wr *wr, unsigned int variant)
{
	struct mthca_wqe_data *list = (void *)(wqe + 1);
	struct mthca_wqe_data *end;

	if (!mthca_sges_are_valid(wq, wr->sg_list, wr->num_sge))
		return 0;

	end = mthca_put_sges(list, wr->sg_list, wr->num_sge);
	if (marks_end(variant) && end < list + wq->max_sge)
		put_end(end);
	return mthca_units(wqe, end);
}

/* Tavor mode: ends the chain at @wqe and joins it to @prev, in that order. */
MTHCA_BODY void chain(struct mthca_wqe_header *prev,
		      struct mthca_wqe_header *wqe, uint32_t units,
		      unsigned int variant)
{
	bool shared = variant & MTHCA_SHARED;

	wqe->link_size = htobe32(shared ? 0 : MTHCA_LINK_DOORBELL);
	mthca_publish(&prev->link_size,
		      MTHCA_LINK_DOORBELL | (shared ? 0 : units));
}

MTHCA_BODY void append(struct mthca_cursor *at, uint64_t wr_id, uint32_t units,
		       unsigned int variant)
{
	if (!(variant & MTHCA_MEMFREE))
		chain(at->last->wqe, at->head->wqe, units, variant);
	at->head->wr_id = wr_id;
	mthca_cursor_step(at, variant);
}

/* Hands a batch to the card. Its first WQE has @units. */
MTHCA_BODY void announce(struct mthca_wq *wq, const struct mthca_cursor *from,
			 const struct mthca_cursor *to, uint32_t units,
			 unsigned int variant)
{
	wq->at = *to;
	if (variant & MTHCA_MEMFREE) {
		mthca_wq_update_record(wq, to->posted);
		return;
	}

	udma_to_device_barrier();
	mthca_doorbell(wq->doorbell,
		       from->head->addr | (variant & MTHCA_SHARED ? 0 : units),
		       wq->number | FIELD_PREP(MTHCA_RECV_W1_COUNT,
					       to->posted - from->posted));
}

/* Posts what one doorbell can carry, and moves *@next past it. */
MTHCA_BODY int post_batch(struct mthca_wq *wq, struct ibv_recv_wr **next,
			  unsigned int variant)
{
	uint32_t room = mthca_wq_room(wq), first_units = 0, stop;
	struct mthca_cursor from = wq->at, at = from;
	struct ibv_recv_wr *wr = *next;
	int err = 0;

	if (!room)
		return ENOMEM;
	if (!(variant & MTHCA_MEMFREE))
		room = min_t(uint32_t, room, MTHCA_RECV_MAX_BATCH);

	stop = at.posted + room;
	do {
		uint32_t units;

		/* Only an SRQ can be made with no room for an entry. */
		if (is_plain(wr) && (!(variant & MTHCA_SHARED) || wq->max_sge))
			units = write_plain(at.head->wqe, wr, variant);
		else
			units = write_any(wq, at.head->wqe, wr, variant);
		if (!units) {
			err = EINVAL;
			break;
		}

		if (!first_units)
			first_units = units;
		append(&at, wr->wr_id, units, variant);
		wr = wr->next;
	} while (wr && at.posted != stop);

	if (at.posted != from.posted)
		announce(wq, &from, &at, first_units, variant);
	*next = wr;
	return err;
}

MTHCA_BODY int post_list(struct mthca_wq *wq, struct ibv_recv_wr *wr,
			 struct ibv_recv_wr **bad_wr, unsigned int variant)
{
	int err = 0;

	mthca_lock(&wq->lock, variant);
	while (wr && !err)
		err = post_batch(wq, &wr, variant);
	mthca_unlock(&wq->lock, variant);

	if (err)
		*bad_wr = wr;
	return err;
}

MTHCA_BODY int post_plain(struct mthca_wq *wq, struct ibv_recv_wr *wr,
			  struct ibv_recv_wr **bad_wr, unsigned int variant)
{
	struct mthca_cursor from, at;
	uint32_t units;

	mthca_lock(&wq->lock, variant);
	if (unlikely(!mthca_wq_room(wq))) {
		mthca_unlock(&wq->lock, variant);
		*bad_wr = wr;
		return ENOMEM;
	}

	from = wq->at;
	at = from;
	units = write_plain(at.head->wqe, wr, variant);
	append(&at, wr->wr_id, units, variant);
	announce(wq, &from, &at, units, variant);
	mthca_unlock(&wq->lock, variant);
	return 0;
}

#define DEFINE_RECV(name, variant)                                             \
	MTHCA_APART int name##_list(struct mthca_wq *wq,                       \
				    struct ibv_recv_wr *wr,                    \
				    struct ibv_recv_wr **bad_wr)               \
	{                                                                      \
		return post_list(wq, wr, bad_wr, variant);                     \
	}                                                                      \
	static int name(struct mthca_wq *wq, struct ibv_recv_wr *wr,           \
			struct ibv_recv_wr **bad_wr)                           \
	{                                                                      \
		return likely(wr && !wr->next && is_plain(wr)) ?               \
			post_plain(wq, wr, bad_wr, variant) :                  \
			name##_list(wq, wr, bad_wr);                           \
	}

MTHCA_VARIANTS(DEFINE_RECV, recv_rq, 0)
MTHCA_VARIANTS(DEFINE_RECV, recv_srq, MTHCA_SHARED)

static int recv_without_buffers(struct mthca_wq *wq, struct ibv_recv_wr *wr,
				struct ibv_recv_wr **bad_wr)
{
	return post_list(wq, wr, bad_wr, wq->variant);
}

mthca_recv_fn *mthca_recv_routine(const struct mthca_wq *wq)
{
	static mthca_recv_fn *const routines[] = {
		MTHCA_VARIANTS(MTHCA_BY_VARIANT, recv_rq, 0)
		MTHCA_VARIANTS(MTHCA_BY_VARIANT, recv_srq, MTHCA_SHARED)
	};

	return wq->max_sge ? routines[wq->variant] : recv_without_buffers;
}

int mthca_refuse_recv(struct mthca_wq *wq, struct ibv_recv_wr *wr,
		      struct ibv_recv_wr **bad_wr)
{
	(void)wq;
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
