// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Compiled once and never linked. Each line directive names a probe: if no
 * error is reported under that name, probe.sh defines it. An error under a
 * name that starts with MTHCA_NEEDS_ stops the build.
 */
#include <linux/mm.h>
#include <linux/pci.h>
#include <net/devlink.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

void probe(const struct ib_device_ops *ops, struct uverbs_attr_bundle *attrs);

void probe(const struct ib_device_ops *ops, struct uverbs_attr_bundle *attrs)
{
	int (*resize)(struct ib_cq *cq, unsigned int cqe, struct ib_udata *udata);

/* The latest additions that the driver cannot do without */
#line 1 "MTHCA_NEEDS_guard"
	guard(mutex)(NULL);
#line 1 "MTHCA_NEEDS_ib_init_query_mad"
	ib_init_query_mad(NULL);
#line 1 "MTHCA_NEEDS_ib_umem_dmabuf_get_pinned"
	ib_umem_dmabuf_get_pinned(NULL, 0, 0, 0, 0);
#line 1 "MTHCA_NEEDS_PCI_POSSIBLE_ERROR"
	(void)PCI_POSSIBLE_ERROR(0);
#line 1 "MTHCA_HAVE_CQ_BUNDLE"
	ops->create_cq(NULL, NULL, attrs);
#line 1 "MTHCA_HAVE_DMABUF_BUNDLE"
	ops->reg_user_mr_dmabuf(NULL, 0, 0, 0, 0, 0, attrs);
#line 1 "MTHCA_HAVE_DMAH"
	ops->reg_user_mr(NULL, 0, 0, 0, 0, NULL, NULL);
#line 1 "MTHCA_HAVE_RESIZE_USER_CQ"
	ops->resize_user_cq(NULL, 0, NULL);
#line 1 "MTHCA_HAVE_UNSIGNED_RESIZE"
	resize = ops->resize_user_cq;
#line 1 "MTHCA_HAVE_SRQ_DETAILS"
	ops->fill_res_srq_entry(NULL, NULL);
#line 1 "MTHCA_HAVE_UMEM_GET_VA"
	ib_umem_get_va(NULL, 0, 0, 0);
#line 1 "MTHCA_HAVE_NO_UDATA_IO"
	ib_no_udata_io(NULL);
#line 1 "MTHCA_HAVE_VM_FLAGS_MOD"
	vm_flags_mod(NULL, 0, 0);
#line 1 "MTHCA_HAVE_REPORTER_PERIOD_IN_OPS"
	devlink_health_reporter_create(NULL, NULL, NULL);
/* Headers are probed here too, since sparse lacks __has_include(). */
#line 1 "MTHCA_HAVE_LINUX_UNALIGNED"
#if !__has_include("linux/unaligned.h")
#error missing
#endif
#line 1 "MTHCA_HAVE_RDMA_ITER"
#if !__has_include("rdma/iter.h")
#error missing
#endif
#line 1 "MTHCA_HAVE_NOTHING"
	ops->no_kernel_has_this();
}
