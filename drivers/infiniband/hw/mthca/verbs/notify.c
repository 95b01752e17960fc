// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Telling consumers what the card cannot, because it is dead or an EQ has overflowed. */
#include "verbs/context.h"
#include "verbs/cq.h"
#include "verbs/event.h"
#include "verbs/qp.h"

/*
 * Whether the CQ has been armed since its last event. In Tavor mode a process
 * arms unseen, and a needless event is harmless. A mem-free provider numbers its
 * requests by the events that it has had, modulo 4, and the card ignores a repeated
 * number: three events that nobody asked for would silence the CQ for good.
 */
static bool mthca_cq_is_armed(struct mthca_cq *cq)
{
	u32 tag;

	if (!cq->owner)
		return READ_ONCE(cq->armed);
	if (!to_hca(cq->ibcq.device)->memfree)
		return true;

	tag = mthca_record_tag(&cq->owner->uar, &cq->arm_record);
	return (tag & MTHCA_RECORD_ARM_CMD) &&
	       (tag & MTHCA_RECORD_ARM_SEQ) == FIELD_PREP(MTHCA_RECORD_ARM_SEQ, cq->arm_sequence);
}

/* After an overflow, even an empty CQ may have fired, and must be armed afresh. */
static void mthca_replace_lost_event(struct mthca_cq *cq, bool overflowed)
{
	struct mthca_eq *eq = cq->eq;

	mthca_eq_enter_handler(eq);
	if (overflowed)
		mthca_eq_ack_completion(eq, cq->cqn);
	if (mthca_cq_is_armed(cq) && (overflowed || mthca_cq_has_work(cq)))
		mthca_cq_notify(cq);
	mthca_eq_leave_handler(eq);
	cond_resched();
}

static void mthca_report_last_wqes(struct mthca_dev *dev)
{
	struct mthca_eq *eq = &dev->hca.eqs[MTHCA_VECTOR_ASYNC];
	unsigned long index;
	struct mthca_qp *qp;

	xa_for_each(&dev->qps, index, qp) {
		if (qp->owner || !qp->ibqp.srq || READ_ONCE(qp->state) != IB_QPS_ERR)
			continue;
		mthca_eq_enter_handler(eq);
		if (!test_bit(IB_EVENT_QP_LAST_WQE_REACHED, &qp->known_events))
			mthca_qp_event(dev, qp->qpn, IB_EVENT_QP_LAST_WQE_REACHED);
		mthca_eq_leave_handler(eq);
		cond_resched();
	}
}

/* Armed or not, since a process may be arming a CQ without having seen the card die. */
static void mthca_wake_processes(struct mthca_dev *dev)
{
	unsigned long index;
	struct mthca_cq *cq;

	guard(mutex)(&dev->objects_lock);
	xa_for_each(&dev->cqs, index, cq) {
		if (!cq->owner || !cq->work_queues)
			continue;
		mthca_eq_enter_handler(cq->eq);
		mthca_cq_notify(cq);
		mthca_eq_leave_handler(cq->eq);
	}
}

static void mthca_begin_flushing(struct mthca_dev *dev)
{
	unsigned long index;
	struct mthca_qp *qp;

	mthca_stop_all_qps(dev);
	mutex_lock(&dev->objects_lock);
	xa_for_each(&dev->qps, index, qp)
		if (!qp->owner)
			mthca_cq_forget_sends(qp);
	mutex_unlock(&dev->objects_lock);
	/* Pairs with mthca_is_flushing(). */
	smp_store_release(&dev->flushing, true);
	/* A barrier on every CPU, in place of one in each mthca_notify_if_dead(). */
	kick_all_cpus_sync();
	mthca_mark_contexts_stopped(dev);
	mthca_wake_processes(dev);
	mthca_report_port_event(dev, 0, IB_EVENT_DEVICE_FATAL);
}

/* Stands in for the interrupts of a dead card, and for those lost in an overflow. */
void mthca_notify_work(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, notify_work);
	unsigned long index, overflowed = xchg(&dev->overflowed_eqs, 0);
	bool dead = mthca_fw_dead(&dev->hca.fw);
	struct mthca_cq *cq;

	if (dead && !dev->flushing)
		mthca_begin_flushing(dev);

	mthca_replace_async_events(dev, overflowed & BIT(MTHCA_VECTOR_ASYNC));

	guard(mutex)(&dev->objects_lock);
	xa_for_each(&dev->cqs, index, cq) {
		if (overflowed & BIT(cq->eq - dev->hca.eqs))
			cq->event_lost = true;
		if (!cq->work_queues)
			continue;
		if (cq->event_lost || (dead && !cq->owner))
			mthca_replace_lost_event(cq, cq->event_lost);
		cq->event_lost = false;
	}
	if (dead)
		mthca_report_last_wqes(dev);
}
