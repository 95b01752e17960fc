// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Passing the card's events to consumers. */
#include "verbs/cq.h"
#include "verbs/device.h"
#include "verbs/event.h"
#include "verbs/fast_reg/fast_reg.h"
#include "verbs/qp.h"
#include "verbs/srq.h"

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

void mthca_cq_notify(struct mthca_cq *cq)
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

void mthca_qp_event(struct mthca_dev *dev, u32 qpn, enum ib_event_type type)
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
