/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What CQs, QPs and SRQs share: their memory, and the slots of a work queue. */
#ifndef MTHCA_VERBS_QUEUE_H
#define MTHCA_VERBS_QUEUE_H

#include "verbs/device.h"

struct mthca_ucontext;

/* A queue's memory: the kernel's buffer, or a region of the owning process. */
struct mthca_queue_mem {
	struct mthca_buf buf;
	struct mthca_mr *mr;
	u32 lkey;
};

struct mthca_wq_shape {
	u32 slots;
	u32 shift;			/* log2 of the stride */
	u32 base;
	u32 max_sge;
};

/* What the host remembers about one WQE of a kernel queue. */
struct mthca_wqe_slot {
	u64 wr_id;
	struct mthca_wqe_slot *next;	/* in a circle, or an SRQ's free list */
	struct mthca_wqe_header *wqe;
	u32 addr;			/* of the WQE, as the card names it */
	u32 ordinal;			/* the queue's posted count just after this WQE */
};

/* Posting owns posted, head and last_wqe; the CQ's lock covers retirement. */
struct mthca_wq {
	spinlock_t lock;		/* serialises posting */
	struct mthca_wq_shape shape;
	u32 posted;
	u32 retired;
	struct mthca_wqe_slot *head;
	struct mthca_wqe_header *last_wqe;
	struct mthca_wqe_slot *last_retired;
	struct mthca_wqe_slot *slots;
	struct mthca_record record;
};

static __always_inline u32 mthca_slot_addr(const struct mthca_wq_shape *shape, u32 slot)
{
	return shape->base + (slot << shape->shift);
}

static __always_inline struct mthca_wqe_header *
mthca_wqe_at(const struct mthca_queue_mem *mem, const struct mthca_wq_shape *shape, u32 slot)
{
	return mthca_buf_at(&mem->buf, mthca_slot_addr(shape, slot));
}

static __always_inline u32 mthca_slot_after(const struct mthca_wq_shape *shape, u32 slot)
{
	return slot + 1 == shape->slots ? 0 : slot + 1;
}

static inline u32 mthca_log_units(const struct mthca_wq_shape *shape)
{
	return shape->shift - ilog2(MTHCA_WQE_UNIT);
}

/* The predecessor of the first WQE is the last slot. */
static inline void mthca_wq_rewind(struct mthca_wq *wq)
{
	wq->posted = 0;
	wq->retired = 0;
	if (wq->shape.slots) {
		wq->head = wq->slots;
		wq->last_retired = &wq->slots[wq->shape.slots - 1];
		wq->last_wqe = wq->last_retired->wqe;
	}
	if (wq->record.cpu)
		WRITE_ONCE(wq->record.cpu->counter, 0);
}

int mthca_queue_mem_alloc(struct mthca_hca *hca, struct mthca_queue_mem *mem, u32 size, u32 pdn,
			  u32 flags);
int mthca_queue_mem_claim(struct mthca_ucontext *owner, struct mthca_queue_mem *mem, u32 lkey,
			  u32 size, u32 pdn, u32 flags);
void mthca_queue_mem_release(struct mthca_hca *hca, struct mthca_queue_mem *mem);
struct mthca_wqe_slot *mthca_alloc_slots(const struct mthca_queue_mem *mem,
					 const struct mthca_wq_shape *shape);

#endif /* MTHCA_VERBS_QUEUE_H */
