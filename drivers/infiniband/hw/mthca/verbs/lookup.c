// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Which queues events can reach. */
#include "verbs/cq.h"
#include "verbs/lookup.h"
#include "verbs/qp.h"

/**
 * mthca_unpublish() - remove a CQ, QP or SRQ from its lookup table
 * @dev: the device
 * @objects: the table
 * @index: the object's index
 *
 * No event reaches a QP or SRQ once this returns. A CQ's own EQ may still be
 * handling a completion, until mthca_eq_put().
 *
 * Context: Process context. Takes &mthca_dev.objects_lock, then the
 * asynchronous EQ's lock.
 */
void mthca_unpublish(struct mthca_dev *dev, struct xarray *objects, u32 index)
{
	mutex_lock(&dev->objects_lock);
	xa_erase(objects, index);
	mutex_unlock(&dev->objects_lock);
	mthca_eq_sync(&dev->hca.eqs[MTHCA_VECTOR_ASYNC]);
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
