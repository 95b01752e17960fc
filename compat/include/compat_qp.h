/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Adapters for creating and destroying a QP. compat_ops.h explains the macros. */
#ifndef MTHCA_COMPAT_QP_H
#define MTHCA_COMPAT_QP_H

#include <linux/iopoll.h>
#include <linux/slab.h>

#include "compat_probed.h"

#define MTHCA_IPOIB_POLL_US	USEC_PER_MSEC
#define MTHCA_IPOIB_TIMEOUT_US	(30 * USEC_PER_SEC)

/* Until Linux 5.15 the driver allocated a QP, and the core filled it in afterwards. */
#ifndef MTHCA_HAVE_CORE_ALLOCATED_QP
/* The table has no member for a QP's size, so that goes to one which the core never reads. */
#define size_ib_qp	size_ib_xrcd

int __mthca_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata);

static inline struct ib_qp *mthca_create_qp(struct ib_pd *pd, struct ib_qp_init_attr *init,
					    struct ib_udata *udata)
{
	struct ib_qp *ibqp = kzalloc(pd->device->ops.size_ib_qp, GFP_KERNEL);
	int err;

	if (!ibqp)
		return ERR_PTR(-ENOMEM);
	ibqp->device = pd->device;
	ibqp->pd = pd;
	ibqp->real_qp = ibqp;
	ibqp->qp_type = init->qp_type;
	ibqp->qp_context = init->qp_context;
	ibqp->send_cq = init->send_cq;
	ibqp->recv_cq = init->recv_cq;
	ibqp->srq = init->srq;

	err = __mthca_create_qp(ibqp, init, udata);
	if (!err)
		return ibqp;
	kfree(ibqp);
	return ERR_PTR(err);
}

#define mthca_create_qp(...)	__mthca_create_qp(__VA_ARGS__)
#endif

/*
 * IPoIB destroys its CQs and SRQ right after its datagram QP, without waiting
 * for the work item that destroys its connections. If that is late, all leak.
 * ../ipoib-teardown.patch cures that. No probe can tell whether a kernel has the
 * cure, and with it there is nothing to wait for.
 */
static inline void mthca_compat_wait_for_ipoib(struct ib_qp *ibqp)
{
	const char *consumer = ibqp->res.kern_name;
	int users;

	if (ibqp->qp_type == IB_QPT_UD && consumer && !strcmp(consumer, "ib_ipoib"))
		read_poll_timeout(atomic_read, users, users <= 1, MTHCA_IPOIB_POLL_US,
				  MTHCA_IPOIB_TIMEOUT_US, false, &ibqp->send_cq->usecnt);
}

int __mthca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);

static inline int mthca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	int err;

	mthca_compat_wait_for_ipoib(ibqp);
	err = __mthca_destroy_qp(ibqp, udata);
#ifndef MTHCA_HAVE_CORE_ALLOCATED_QP
	if (!err)
		kfree(ibqp);
#endif
	return err;
}

#define mthca_destroy_qp(...)	__mthca_destroy_qp(__VA_ARGS__)

#endif /* MTHCA_COMPAT_QP_H */
