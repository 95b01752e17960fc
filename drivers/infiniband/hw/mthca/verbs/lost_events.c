// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * After the asynchronous EQ has overflowed, asking the card for the state of each port
 * and queue, and making up the events that would have announced it. A process can cause
 * an overflow, so this must not reset the card, nor tell anyone what is not so.
 */
#include <linux/delay.h>

#include "res/health.h"
#include "verbs/cq.h"
#include "verbs/event.h"
#include "verbs/qp.h"
#include "verbs/srq.h"

#define UNCHECKED	XA_MARK_0
#define QP_ERRORS	(BIT(IB_EVENT_QP_FATAL) | BIT(IB_EVENT_QP_REQ_ERR) | \
			 BIT(IB_EVENT_QP_ACCESS_ERR))

static struct mthca_eq *mthca_async_eq(struct mthca_dev *dev)
{
	return &dev->hca.eqs[MTHCA_VECTOR_ASYNC];
}

/* What the card has just said of an object may also be in an event that was not lost. */
static void mthca_begin_making_up(struct mthca_dev *dev)
	__acquires(&mthca_async_eq(dev)->lock)
{
	mthca_eq_poll(mthca_async_eq(dev));
	mthca_eq_enter_handler(mthca_async_eq(dev));
}

static void mthca_end_making_up(struct mthca_dev *dev)
	__releases(&mthca_async_eq(dev)->lock)
{
	mthca_eq_leave_handler(mthca_async_eq(dev));
}

static void mthca_make_up(struct mthca_dev *dev, enum mthca_event type, u32 number, u32 detail)
{
	const struct mthca_eqe eqe = {
		.type = type, .object = cpu_to_be32(number), .detail = cpu_to_be32(detail),
	};

	dev->hca.listener->async(&dev->hca, &eqe);
}

static void mthca_check_port(struct mthca_dev *dev, u32 port_num)
{
	struct mthca_eqe eqe = {
		.type = MTHCA_EVENT_PORT, .detail = be32_encode_bits(port_num, MTHCA_EQE_PORT),
	};
	struct mthca_port *port = mthca_port(dev, port_num);
	u32 events = READ_ONCE(port->events);
	struct ib_port_attr attr;
	bool active;

	if (mthca_query_port(&dev->ibdev, port_num, &attr))
		return;
	active = attr.state >= IB_PORT_ACTIVE;
	eqe.subtype = active ? MTHCA_PORT_EVENT_ACTIVE : MTHCA_PORT_EVENT_DOWN;

	mthca_begin_making_up(dev);
	/* An event that has come since may be newer than the answer. */
	if (port->events == events && port->active != active)
		dev->hca.listener->async(&dev->hca, &eqe);
	mthca_end_making_up(dev);
}

static void mthca_check_cq(struct mthca_dev *dev, void *object)
{
	struct mthca_cq *cq = object;
	struct mthca_cqc cqc;
	u32 status;

	if (!READ_ONCE(cq->enabled) || READ_ONCE(cq->failed) ||
	    mthca_cmd_query_cq(&dev->hca.fw, cq->cqn, &cqc))
		return;
	status = be32_get_bits(cqc.flags, MTHCA_CQC_STATUS);
	if (status != MTHCA_CQC_OVERRUN && status != MTHCA_CQC_WRITE_FAILED)
		return;

	mthca_begin_making_up(dev);
	if (!cq->failed)
		mthca_make_up(dev, MTHCA_EVENT_CQ_FAULT, cq->cqn,
			      status == MTHCA_CQC_OVERRUN ? MTHCA_CQ_FAULT_OVERRUN : 0);
	mthca_end_making_up(dev);
}

static void mthca_check_srq(struct mthca_dev *dev, void *object)
{
	struct mthca_srq *srq = object;
	bool failed;
	u32 limit;

	guard(mutex)(&srq->arm_lock);
	if (!READ_ONCE(srq->enabled) || mthca_srq_query_card(srq, &limit, &failed))
		return;

	mthca_begin_making_up(dev);
	if (srq->limit_armed && !limit)
		mthca_make_up(dev, MTHCA_EVENT_SRQ_LIMIT, srq->srqn, 0);
	if (failed && !srq->failed)
		mthca_make_up(dev, MTHCA_EVENT_SRQ_FAULT, srq->srqn, 0);
	mthca_end_making_up(dev);
}

/* The events that a QP with these attributes must have caused. The cause of an error is lost. */
static unsigned long mthca_implied_events(const struct mthca_qp *qp, const struct ib_qp_attr *attr)
{
	const struct mthca_qp_settings *settings = &qp->settings;
	unsigned long events = 0;

	if (settings->may_migrate && attr->path_mig_state == IB_MIG_MIGRATED)
		events |= BIT(IB_EVENT_PATH_MIG);
	if (attr->qp_state == IB_QPS_RTR && qp->service < MTHCA_SERVICE_UD &&
	    attr->rq_psn != settings->first_recv_psn)
		events |= BIT(IB_EVENT_COMM_EST);
	if (attr->qp_state == IB_QPS_SQD && !attr->sq_draining && settings->drain_event)
		events |= BIT(IB_EVENT_SQ_DRAINED);
	if (attr->qp_state == IB_QPS_ERR && !(qp->known_events & QP_ERRORS))
		events |= BIT(IB_EVENT_QP_FATAL);
	if (attr->qp_state == IB_QPS_ERR && qp->ibqp.srq)
		events |= BIT(IB_EVENT_QP_LAST_WQE_REACHED);
	return events;
}

static void mthca_make_up_qp_events(struct mthca_dev *dev, struct mthca_qp *qp,
				    const struct ib_qp_attr *attr)
{
	static const struct {
		enum ib_event_type verb;
		enum mthca_event card;
	} *event, events[] = {
		{ IB_EVENT_COMM_EST, MTHCA_EVENT_ESTABLISHED },
		{ IB_EVENT_PATH_MIG, MTHCA_EVENT_MIGRATED },
		{ IB_EVENT_SQ_DRAINED, MTHCA_EVENT_DRAINED },
		{ IB_EVENT_QP_FATAL, MTHCA_EVENT_QP_FAULT },
		{ IB_EVENT_QP_LAST_WQE_REACHED, MTHCA_EVENT_LAST_WQE },
	};
	unsigned long lost;

	mthca_begin_making_up(dev);
	lost = mthca_implied_events(qp, attr) & ~qp->known_events;
	for (event = events; event < events + ARRAY_SIZE(events); event++) {
		if (!(lost & BIT(event->verb)))
			continue;
		mthca_make_up(dev, event->card, qp->qpn, 0);
		set_bit(event->verb, &qp->made_up_events);
	}
	mthca_end_making_up(dev);
}

static void mthca_check_qp(struct mthca_dev *dev, void *object)
{
	struct ib_qp_attr attr = {};
	struct mthca_qp *qp = object;

	/* This is against the lock order, so a busy QP waits for the next pass. */
	if (!mutex_trylock(&qp->lock))
		return;
	if (qp->state != IB_QPS_RESET && !mthca_qp_query_card(qp, &attr))
		mthca_make_up_qp_events(dev, qp, &attr);
	mutex_unlock(&qp->lock);
	xa_clear_mark(&dev->qps, mthca_id_index(&dev->hca.qps, qp->qpn), UNCHECKED);
}

static void mthca_mark_qp(struct mthca_dev *dev, void *object)
{
	const struct mthca_qp *qp = object;

	xa_set_mark(&dev->qps, mthca_id_index(&dev->hca.qps, qp->qpn), UNCHECKED);
}

/* Others can create and destroy queues between one object and the next. */
static void mthca_visit(struct mthca_dev *dev, struct xarray *objects, xa_mark_t filter,
			void (*visit)(struct mthca_dev *dev, void *object))
{
	unsigned long index;
	void *object;

	for (index = 0; !mthca_fw_dead(&dev->hca.fw); index++) {
		cond_resched();
		guard(mutex)(&dev->objects_lock);
		object = xa_find(objects, &index, ULONG_MAX, filter);
		if (!object)
			return;
		visit(dev, object);
	}
}

/**
 * mthca_replace_async_events() - tell consumers what an overflow has kept from them
 * @dev: the device
 * @overflowed: the EQ has overflowed since the last call
 *
 * If a QP is busy, &mthca_dev.notify_work is queued again for it.
 *
 * Context: &mthca_dev.notify_work. Takes &mthca_dev.objects_lock, and runs commands.
 */
void mthca_replace_async_events(struct mthca_dev *dev, bool overflowed)
{
	u32 port_num;

	if (!overflowed && !xa_marked(&dev->qps, UNCHECKED))
		return;
	/* The reference keeps the card from being closed meanwhile. */
	if (mthca_fw_dead(&dev->hca.fw) || !ib_device_try_get(&dev->ibdev))
		return;

	if (overflowed) {
		mthca_check_health(&dev->hca);
		mthca_tables_changed(dev);
		for (port_num = 1; port_num <= dev->hca.limits.ports; port_num++)
			mthca_check_port(dev, port_num);
		mthca_visit(dev, &dev->cqs, XA_PRESENT, mthca_check_cq);
		mthca_visit(dev, &dev->srqs, XA_PRESENT, mthca_check_srq);
		mthca_visit(dev, &dev->qps, XA_PRESENT, mthca_mark_qp);
	} else {
		fsleep(USEC_PER_MSEC);
	}
	mthca_visit(dev, &dev->qps, UNCHECKED, mthca_check_qp);
	if (xa_marked(&dev->qps, UNCHECKED))
		queue_work(system_long_wq, &dev->notify_work);
	ib_device_put(&dev->ibdev);
}
