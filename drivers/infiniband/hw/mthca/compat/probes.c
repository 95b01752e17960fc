// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Compiled once for each PROBE_X, never linked. If it compiles, MTHCA_HAVE_X is defined. */
#include <net/devlink.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>

void probe(struct ib_device_ops *ops, struct uverbs_attr_bundle *attrs);

void probe(struct ib_device_ops *ops, struct uverbs_attr_bundle *attrs)
{
#ifdef PROBE_CQ_BUNDLE
	ops->create_cq(NULL, NULL, attrs);
#endif
#ifdef PROBE_DMABUF_BUNDLE
	ops->reg_user_mr_dmabuf(NULL, 0, 0, 0, 0, 0, attrs);
#endif
#ifdef PROBE_DMAH
	ops->reg_user_mr(NULL, 0, 0, 0, 0, NULL, NULL);
#endif
#ifdef PROBE_RESIZE_USER_CQ
	ops->resize_user_cq(NULL, 0, NULL);
#endif
#ifdef PROBE_UNSIGNED_RESIZE
	int (*resize)(struct ib_cq *cq, unsigned int cqe, struct ib_udata *udata) = NULL;

	ops->resize_user_cq = resize;
#endif
#ifdef PROBE_SRQ_DETAILS
	ops->fill_res_srq_entry(NULL, NULL);
#endif
#ifdef PROBE_UMEM_GET_VA
	ib_umem_get_va(NULL, 0, 0, 0);
#endif
#ifdef PROBE_REPORTER_PERIOD_IN_OPS
	devlink_health_reporter_create(NULL, NULL, NULL);
#endif
}
