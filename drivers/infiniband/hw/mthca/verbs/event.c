// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Passing the card's events to consumers, and making up those that it cannot send. */
#include "verbs/context.h"
#include "verbs/cq.h"
#include "verbs/device.h"
#include "verbs/event.h"
#include "verbs/fast_reg/fast_reg.h"
#include "verbs/qp.h"
#include "verbs/srq.h"

/**
 * mthca_report_port_event() - pass an event of a port or of the device to consumers
 * @dev: the device
 * @port_num: the port, or 0 for the device
 * @type: the event
 *
 * The core delivers these later, which is safe only while the device is
 * registered. At other times the event is dropped.
 *
 * Context: Any context.
 */
void mthca_report_port_event(struct mthca_dev *dev, u32 port_num, enum ib_event_type type)
{
	struct ib_event event = { .device = &dev->ibdev, .event = type };

	if (!ib_device_try_get(&dev->ibdev))
		return;
	event.element.port_num = port_num;
	ib_dispatch_event(&event);
	ib_device_put(&dev->ibdev);
}

/**
 * mthca_unpublish() - remove a CQ, QP or SRQ from its lookup table
 * @dev: the device
 * @objects: the table
 * @index: the object's index
 *
 * No event reaches the object once this returns, not even a stray one on
 * another EQ.
 *
 * Context: Process context. Takes &mthca_dev.objects_lock, then each
 * &mthca_eq.lock in turn.
 */
void mthca_unpublish(struct mthca_dev *dev, struct xarray *objects, u32 index)
{
	unsigned int vector;

	mutex_lock(&dev->objects_lock);
	xa_erase(objects, index);
	mutex_unlock(&dev->objects_lock);
	for (vector = 0; vector < dev->hca.vectors; vector++)
		mthca_eq_sync(&dev->hca.eqs[vector]);
}

/*
 * Whether an event is for the object with this @number. Other upper bits mean an
 * earlier owner of the table entry. But mem-free firmware is not known to report those
 * bits, since stock ignores them, so the bare index counts too.
 */
static bool mthca_event_names(const struct mthca_ids *ids, u32 number, u32 reported)
{
	return reported == number || reported == mthca_id_index(ids, number);
}

static struct mthca_cq *mthca_find_cq(struct mthca_dev *dev, u32 cqn)
{
	return xa_load(&dev->cqs, mthca_id_index(&dev->hca.cqs, cqn));
}

static void mthca_cq_notify(struct mthca_cq *cq)
{
	WRITE_ONCE(cq->armed, false);
	WRITE_ONCE(cq->arm_sequence, cq->arm_sequence + 1);
	if (cq->ibcq.comp_handler)
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
}

/*
 * An event can outlive its CQ, so an unknown index is no error. A lost event causes a
 * hang and a needless one is harmless, so a matching index is enough. The exception is
 * a kernel CQ that is not armed, whose consumer may not be ready for an event.
 */
static void mthca_completion_event(struct mthca_eq *eq, u32 cqn)
{
	struct mthca_cq *cq = mthca_find_cq(hca_to_dev(eq->hca), cqn);

	if (cq && (cq->cqn == cqn || cq->owner || READ_ONCE(cq->armed)))
		mthca_cq_notify(cq);
}

static void mthca_cq_error_event(struct mthca_dev *dev, u32 cqn, u32 syndrome)
{
	struct ib_event event = { .device = &dev->ibdev, .event = IB_EVENT_CQ_ERR };
	struct mthca_cq *cq = mthca_find_cq(dev, cqn);

	if (!cq || !mthca_event_names(&dev->hca.cqs, cq->cqn, cqn))
		return;
	WRITE_ONCE(cq->failed, true);
	ibdev_warn_ratelimited(&dev->ibdev, "CQ %#x failed: %s\n", cqn,
			       syndrome == MTHCA_CQ_FAULT_OVERRUN ? "overrun" :
								    "its ring is not writable");
	event.element.cq = &cq->ibcq;
	if (cq->ibcq.event_handler)
		cq->ibcq.event_handler(&event, cq->ibcq.cq_context);

	if (!cq->owner)
		WRITE_ONCE(dev->kernel_cq_failed, true);
}

static void mthca_srq_event(struct mthca_dev *dev, u32 srqn, enum ib_event_type type)
{
	struct ib_event event = { .device = &dev->ibdev, .event = type };
	struct mthca_srq *srq = xa_load(&dev->srqs, srqn);

	if (!srq)
		return;
	if (type == IB_EVENT_SRQ_ERR)
		srq->failed = true;
	else
		WRITE_ONCE(srq->limit_armed, false);
	event.element.srq = &srq->ibsrq;
	if (srq->ibsrq.event_handler)
		srq->ibsrq.event_handler(&event, srq->ibsrq.srq_context);
}

static void mthca_qp_event(struct mthca_dev *dev, u32 qpn, enum ib_event_type type)
{
	struct mthca_qp *qp = xa_load(&dev->qps, mthca_id_index(&dev->hca.qps, qpn));
	struct ib_event event = { .device = &dev->ibdev, .event = type };

	if (!qp || !mthca_event_names(&dev->hca.qps, qp->qpn, qpn))
		return;
	/* It was only late, not lost. */
	if (test_and_clear_bit(type, &qp->made_up_events))
		return;
	set_bit(type, &qp->known_events);
	if (type == IB_EVENT_QP_REQ_ERR)
		mthca_explain_bad_request(qp);
	if (type == IB_EVENT_PATH_MIG && qp->settings.alt_port) {
		WRITE_ONCE(qp->port, qp->settings.alt_port);
		WRITE_ONCE(qp->settings.rate, qp->settings.alt_rate);
	}
	event.element.qp = &qp->ibqp;
	if (qp->ibqp.event_handler)
		qp->ibqp.event_handler(&event, qp->ibqp.qp_context);
}

static void mthca_port_event(struct mthca_dev *dev, const struct mthca_eqe *eqe)
{
	u32 port_num = be32_get_bits(eqe->detail, MTHCA_EQE_PORT);
	struct mthca_port *port;

	if (!port_num || port_num > dev->hca.limits.ports)
		return;
	port = mthca_port(dev, port_num);
	port->active = eqe->subtype == MTHCA_PORT_EVENT_ACTIVE;
	WRITE_ONCE(port->events, port->events + 1);
	mthca_tables_changed(dev);
	if (eqe->subtype == MTHCA_PORT_EVENT_ACTIVE)
		mthca_test_nops_soon(dev);
	mthca_report_port_event(dev, port_num, eqe->subtype == MTHCA_PORT_EVENT_ACTIVE ?
				IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
}

static void mthca_async_event(struct mthca_hca *hca, const struct mthca_eqe *eqe)
{
	static const u8 qp_events[] = {
		[MTHCA_EVENT_MIGRATED] = IB_EVENT_PATH_MIG,
		[MTHCA_EVENT_ESTABLISHED] = IB_EVENT_COMM_EST,
		[MTHCA_EVENT_DRAINED] = IB_EVENT_SQ_DRAINED,
		[MTHCA_EVENT_QP_FAULT] = IB_EVENT_QP_FATAL,
		[MTHCA_EVENT_MIGRATION_FAILED] = IB_EVENT_PATH_MIG_ERR,
		[MTHCA_EVENT_BAD_REQUEST] = IB_EVENT_QP_REQ_ERR,
		[MTHCA_EVENT_BAD_ACCESS] = IB_EVENT_QP_ACCESS_ERR,
		[MTHCA_EVENT_LAST_WQE] = IB_EVENT_QP_LAST_WQE_REACHED,
	};
	u32 number = be32_get_bits(eqe->object, MTHCA_EQE_NUMBER);
	struct mthca_dev *dev = hca_to_dev(hca);

	if (eqe->type < ARRAY_SIZE(qp_events) && qp_events[eqe->type])
		mthca_qp_event(dev, number, qp_events[eqe->type]);
	else if (eqe->type == MTHCA_EVENT_CQ_FAULT)
		mthca_cq_error_event(dev, number, be32_get_bits(eqe->detail, MTHCA_EQE_STATUS));
	else if (eqe->type == MTHCA_EVENT_SRQ_LIMIT)
		mthca_srq_event(dev, number, IB_EVENT_SRQ_LIMIT_REACHED);
	else if (eqe->type == MTHCA_EVENT_SRQ_FAULT)
		mthca_srq_event(dev, number, IB_EVENT_SRQ_ERR);
	else if (eqe->type == MTHCA_EVENT_PORT)
		mthca_port_event(dev, eqe);
	else
		dev_warn_ratelimited(hca->fw.dev, "unexpected event %#x, subtype %#x\n",
				     eqe->type, eqe->subtype);
}

static void mthca_eq_overflow_event(struct mthca_eq *eq)
{
	struct mthca_dev *dev = hca_to_dev(eq->hca);

	set_bit(eq - dev->hca.eqs, &dev->overflowed_eqs);
	queue_work(system_long_wq, &dev->notify_work);
}

const struct mthca_listener mthca_verbs_listener = {
	.completion = mthca_completion_event,
	.async = mthca_async_event,
	.overflow = mthca_eq_overflow_event,
};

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

/*
 * The core takes a CQ without QPs to be silent, and may still be setting it up or
 * already freeing it. So an event that is owed to one waits for its next QP.
 */
void mthca_qp_count_on_cqs(struct mthca_qp *qp, int change)
{
	struct mthca_cq *send_cq = to_mthca_cq(qp->ibqp.send_cq);
	struct mthca_cq *recv_cq = to_mthca_cq(qp->ibqp.recv_cq);
	struct mthca_dev *dev = to_mthca_dev(qp->ibqp.device);

	guard(mutex)(&dev->objects_lock);
	send_cq->work_queues += change;
	recv_cq->work_queues += change;
	if (send_cq->event_lost || recv_cq->event_lost)
		queue_work(system_long_wq, &dev->notify_work);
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
