/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Shared receive queues. */
#ifndef MTHCA_VERBS_SRQ_H
#define MTHCA_VERBS_SRQ_H

#include "verbs/queue.h"

struct mthca_srq {
	struct ib_srq ibsrq;
	spinlock_t lock;		/* protects the free list, and serialises posting */
	struct mthca_wq_shape shape;
	struct mthca_queue_mem mem;
	struct mthca_wqe_slot *slots;
	struct mthca_wqe_slot *first_free;
	struct mthca_wqe_slot *last_free;
	u32 posted;
	struct mthca_wqe_header *last_wqe;
	struct mthca_record record;
	u32 srqn;
	bool enabled;			/* the card has it */
	bool failed;			/* its owner has been told so */
	struct mutex arm_lock;		/* held from a change to limit_armed to its command */
	bool limit_armed;		/* and its event has not come yet */
	struct mthca_ucontext *owner;
};

static __always_inline void mthca_srq_link(struct mthca_wqe_slot *slot, struct mthca_wqe_slot *next)
{
	slot->next = next;
	slot->wqe->link_addr = cpu_to_be32(next->addr | MTHCA_LINK_RECV_ONE);
}

/* Called with interrupts off. */
static __always_inline void mthca_srq_recycle(struct mthca_srq *srq, struct mthca_wqe_slot *slot)
{
	spin_lock(&srq->lock);
	mthca_srq_link(srq->last_free, slot);
	srq->last_free = slot;
	spin_unlock(&srq->lock);
}

#define to_mthca_srq(ptr)	container_of(ptr, struct mthca_srq, ibsrq)

int mthca_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
		     struct ib_udata *udata);
int mthca_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata);
int mthca_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
		     enum ib_srq_attr_mask mask, struct ib_udata *udata);
int mthca_srq_query_card(struct mthca_srq *srq, u32 *limit, bool *failed);
int mthca_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr);

#endif /* MTHCA_VERBS_SRQ_H */
