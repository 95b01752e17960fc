/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Completion queues. */
#ifndef MTHCA_VERBS_CQ_H
#define MTHCA_VERBS_CQ_H

#include <linux/bitfield.h>
#include <linux/types.h>

#include "hw/cqe.h"
#include "verbs/queue.h"

struct mthca_qp;

struct mthca_cq_ring {
	struct mthca_queue_mem mem;
	u32 entries;
};

struct mthca_cq {
	struct ib_cq ibcq;
	spinlock_t lock;		/* serialises polling, and changes to the ring */
	struct mthca_cq_ring ring;
	struct mthca_cqe *next;		/* the entry at consumer */
	u32 consumer;
	u32 cqn;
	struct xarray qps;		/* attached kernel QPs, by number */
	struct mthca_qp **recent_qps;	/* a cache of qps, by the low bits of the QPN */
	u32 recent_mask;
	struct mthca_record consumer_record;
	struct mthca_record arm_record;
	u32 arm_sequence;
	bool armed;

	struct mutex resize_lock;	/* serialises a process's resizing */
	struct mthca_ucontext *owner;
	struct mthca_eq *eq;
	u32 pdn;
	bool enabled;			/* the card has it */
	bool failed;			/* its owner has been told so */

	/* Under the device's objects_lock */
	unsigned int work_queues;
	bool event_lost;
};

static __always_inline struct mthca_cqe *mthca_cqe_at(const struct mthca_cq_ring *ring, u32 count)
{
	return mthca_buf_at(&ring->mem.buf,
			    (count & (ring->entries - 1)) * sizeof(struct mthca_cqe));
}

static __always_inline void mthca_cq_seek(struct mthca_cq *cq, u32 consumer)
{
	WRITE_ONCE(cq->consumer, consumer);
	cq->next = mthca_cqe_at(&cq->ring, consumer);
}

static __always_inline bool mthca_cqe_ready(const struct mthca_cqe *cqe)
{
	return !(READ_ONCE(cqe->owner) & MTHCA_CQE_DEVICE_OWNED);
}

static __always_inline bool mthca_cqe_is_send(const struct mthca_cqe *cqe)
{
	if (unlikely(cqe->opcode >= MTHCA_CQE_RECV_ERROR))
		return cqe->opcode == MTHCA_CQE_SEND_ERROR;
	return cqe->queue & MTHCA_CQE_IS_SEND;
}

#define to_mthca_cq(ptr)	container_of(ptr, struct mthca_cq, ibcq)

int mthca_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		    struct uverbs_attr_bundle *attrs);
void mthca_cq_stop(struct mthca_cq *cq);
int mthca_cq_restart(struct mthca_cq *cq, struct mthca_eq *eq, u32 lkey, u32 ring_addr);
int mthca_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);
int mthca_resize_cq(struct ib_cq *ibcq, unsigned int cqe, struct ib_udata *udata);
void mthca_cq_sweep(struct mthca_cq *cq, struct mthca_qp *qp);
void mthca_cq_forget_sends(struct mthca_qp *qp);
int mthca_cq_attach(struct mthca_cq *cq, struct mthca_qp *qp);
void mthca_cq_detach(struct mthca_cq *cq, struct mthca_qp *qp);
bool mthca_cq_has_work(struct mthca_cq *cq);
void mthca_tavor_publish_cq(struct mthca_cq *cq, u32 consumed);
void mthca_memfree_publish_cq(struct mthca_cq *cq, u32 consumed);
int mthca_tavor_poll_cq(struct ib_cq *ibcq, int max, struct ib_wc *wc);
int mthca_memfree_poll_cq(struct ib_cq *ibcq, int max, struct ib_wc *wc);
int mthca_tavor_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);
int mthca_memfree_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);

#endif /* MTHCA_VERBS_CQ_H */
