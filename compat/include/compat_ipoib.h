/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * IPoIB destroys its CQs and SRQ right after its datagram QP, without waiting
 * for the work item that destroys its connections. If that is late, all leak.
 * ../ipoib-teardown.patch cures that. No probe can tell whether a kernel has the
 * cure, and with it there is nothing to wait for. compat_ops.h explains the macro.
 */
#ifndef MTHCA_COMPAT_IPOIB_H
#define MTHCA_COMPAT_IPOIB_H

#include <linux/iopoll.h>

#define MTHCA_IPOIB_POLL_US	USEC_PER_MSEC
#define MTHCA_IPOIB_TIMEOUT_US	(30 * USEC_PER_SEC)

int __mthca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);

static inline int mthca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	const char *consumer = ibqp->res.kern_name;
	int users;

	if (ibqp->qp_type == IB_QPT_UD && consumer && !strcmp(consumer, "ib_ipoib"))
		read_poll_timeout(atomic_read, users, users <= 1, MTHCA_IPOIB_POLL_US,
				  MTHCA_IPOIB_TIMEOUT_US, false, &ibqp->send_cq->usecnt);
	return __mthca_destroy_qp(ibqp, udata);
}

#define mthca_destroy_qp(...)	__mthca_destroy_qp(__VA_ARGS__)

#endif /* MTHCA_COMPAT_IPOIB_H */
