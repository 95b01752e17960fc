// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Queue geometry. Providers work the same numbers out for themselves, so this
 * arithmetic is ABI.
 */
#include "res/hca.h"
#include "verbs/queue.h"
#include "verbs/shape.h"

#define HEADER		((u32)sizeof(struct mthca_wqe_header))
#define UNIT		MTHCA_WQE_UNIT
#define INLINE_HEADER	((u32)sizeof(struct mthca_wqe_inline))

/* The packet headers and the ICRC */
#define SPECIAL_SGES	2

static u32 mthca_send_overhead(enum mthca_service service)
{
	switch (service) {
	case MTHCA_SERVICE_UD:
		return HEADER + sizeof(struct mthca_wqe_ud);
	case MTHCA_SERVICE_MLX:
		return HEADER + SPECIAL_SGES * UNIT;
	default:
		return HEADER + sizeof(struct mthca_wqe_remote);
	}
}

/* The least stride also holds an atomic or a bind. */
static u32 mthca_wqe_shift(u32 wqe_size)
{
	return order_base_2(max_t(u32, wqe_size, MTHCA_WQE_MIN_STRIDE));
}

static u32 mthca_wq_slots(const struct mthca_hca *hca, u32 wrs)
{
	return wrs && hca->memfree ? roundup_pow_of_two(wrs) : wrs;
}

/* Sizes a queue, and returns how many bytes of a WQE are left for data. */
static int mthca_shape_wq(const struct mthca_hca *hca, struct mthca_wq_shape *wq, u32 wrs,
			  u32 overhead, u32 units)
{
	const struct mthca_limits *lim = &hca->limits;
	u32 room, size = overhead + units * UNIT;

	if (wrs > lim->qp_wqes || size > lim->wqe_size)
		return -EINVAL;
	wq->slots = mthca_wq_slots(hca, wrs);
	wq->shift = mthca_wqe_shift(size);
	room = min(lim->wqe_size, 1U << wq->shift) - overhead;
	wq->max_sge = min(lim->sges, room / UNIT);
	return room;
}

int mthca_shape_qp(const struct mthca_hca *hca, enum mthca_service service, bool user,
		   const struct ib_qp_cap *want, struct mthca_qp_shape *shape)
{
	u32 extra_sges = service == MTHCA_SERVICE_MLX ? SPECIAL_SGES : 0;
	const struct mthca_limits *lim = &hca->limits;
	u32 send_units;
	int room;

	if ((u64)want->max_send_sge + extra_sges > lim->sges || want->max_recv_sge > lim->sges ||
	    want->max_inline_data > (user ? lim->wqe_size : 0))
		return -EINVAL;

	if (mthca_shape_wq(hca, &shape->rq, want->max_recv_wr, HEADER, want->max_recv_sge) < 0)
		return -EINVAL;
	send_units = max(want->max_send_sge,
			 DIV_ROUND_UP(want->max_inline_data + INLINE_HEADER, UNIT));
	room = mthca_shape_wq(hca, &shape->sq, want->max_send_wr, mthca_send_overhead(service),
			      send_units);
	if (room < 0)
		return room;

	shape->max_inline = user ? room - INLINE_HEADER : 0;
	shape->rq.base = 0;
	shape->sq.base = ALIGN(shape->rq.slots << shape->rq.shift, 1U << shape->sq.shift);
	shape->length = mthca_slot_addr(&shape->sq, shape->sq.slots);
	return 0;
}

int mthca_shape_srq(const struct mthca_hca *hca, const struct ib_srq_attr *want,
		    struct mthca_wq_shape *shape)
{
	if (!want->max_wr || want->max_wr > hca->limits.srq_wqes ||
	    want->max_sge > hca->limits.srq_sges)
		return -EINVAL;

	shape->slots = mthca_wq_slots(hca, want->max_wr + 1);
	shape->shift = mthca_wqe_shift(HEADER + want->max_sge * UNIT);
	shape->base = 0;
	shape->max_sge = want->max_sge;
	return 0;
}

int mthca_shape_cq(const struct mthca_hca *hca, unsigned int cqe, u32 *entries)
{
	if (!cqe || cqe >= hca->limits.cq_entries)
		return -EINVAL;
	*entries = roundup_pow_of_two(cqe + 1);
	return 0;
}
