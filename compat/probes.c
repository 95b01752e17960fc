// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Compiled once and never linked. Each line directive names a probe: if no
 * error is reported under that name, probe.sh defines it. An error under a
 * name that starts with MTHCA_NEEDS_ stops the build.
 */
#include <linux/highmem.h>
#include <linux/interrupt.h>
#include <linux/mm.h>
#include <linux/pci.h>
#include <net/devlink.h>
#include <net/net_namespace.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#define UVERBS_MODULE_NAME probe
#include <rdma/uverbs_named_ioctl.h>

static void __used probe(const struct ib_device_ops *ops, struct uverbs_attr_bundle *attrs)
{
	int (*resize)(struct ib_cq *cq, unsigned int cqe, struct ib_udata *udata);
	int (*query_pkey)(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey);

/* The latest additions that the driver cannot do without */
#line 1 "MTHCA_NEEDS_ib_register_device"
	ib_register_device(NULL, "", NULL);
#line 1 "MTHCA_NEEDS_ib_umem_num_dma_blocks"
	ib_umem_num_dma_blocks(NULL, 0);
#line 1 "MTHCA_NEEDS_ib_umem_get"
	(void)sizeof(((struct ib_umem *)NULL)->ibdev);
#line 1 "MTHCA_NEEDS_alloc_mw"
	ops->alloc_mw((struct ib_mw *)NULL, NULL);
#line 1 "MTHCA_NEEDS_sysfs_emit"
	sysfs_emit(NULL, " ");
/* What compat/ can supply or leave out */
#line 1 "MTHCA_HAVE_MUTEX_GUARD"
	guard(mutex)(NULL);
#line 1 "MTHCA_HAVE_16_BITS"
	(void)upper_16_bits(0);
#line 1 "MTHCA_HAVE_KMAP_LOCAL"
	kmap_local_page(NULL);
#line 1 "MTHCA_HAVE_UPDATE_AFFINITY_HINT"
	irq_update_affinity_hint(0, NULL);
#line 1 "MTHCA_HAVE_NET_COOKIE"
	(void)(init_net.net_cookie == 0);
#line 1 "MTHCA_HAVE_STATIC_PM_OPS"
	{ DEFINE_SIMPLE_DEV_PM_OPS(pm, NULL, NULL); static const void *constant = &pm; }
#line 1 "MTHCA_HAVE_DEVICE_IN_DEVLINK_REGISTER"
	devlink_register(NULL, NULL);
#line 1 "MTHCA_HAVE_DEVL_LOCK"
	devl_lock(NULL);
#line 1 "MTHCA_HAVE_DEVLINK_RELOAD_DISABLE"
	devlink_reload_disable(NULL);
#line 1 "MTHCA_HAVE_COMMAND_MASKS"
	(void)sizeof(((struct ib_device *)NULL)->uverbs_ex_cmd_mask);
#line 1 "MTHCA_HAVE_CLASHING_METHOD_LISTS"
	{ int UVERBS_OBJECT_METHODS(probe); (void)_object_methods_probe; }
#line 1 "MTHCA_HAVE_DEVICE_GROUP"
	(void)ops->device_group;
#line 1 "MTHCA_HAVE_WIDE_PORTS"
	query_pkey = ops->query_pkey;
#line 1 "MTHCA_HAVE_INIT_QUERY_MAD"
	ib_init_query_mad(NULL);
#line 1 "MTHCA_HAVE_CORE_ALLOCATED_QP"
	(void)ops->size_ib_qp;
#line 1 "MTHCA_HAVE_QP_STANDARD_BITS"
	(void)IB_QP_ATTR_STANDARD_BITS;
#line 1 "MTHCA_HAVE_DEVICE_IN_ACCESS_CHECK"
	ib_check_mr_access(NULL, 0);
#line 1 "MTHCA_HAVE_REREG_RETURNING_MR"
	(void)ops->rereg_user_mr(NULL, 0, 0, 0, 0, 0, NULL, NULL)->pd;
#line 1 "MTHCA_HAVE_SGT_APPEND"
	(void)sizeof(((struct ib_umem *)NULL)->sgt_append);
#line 1 "MTHCA_HAVE_UMEM_DMABUF"
	(void)sizeof(struct ib_umem_dmabuf);
#line 1 "MTHCA_HAVE_PINNED_DMABUF"
	ib_umem_dmabuf_get_pinned(NULL, 0, 0, 0, 0);
#line 1 "MTHCA_HAVE_DMABUF_OP"
	(void)ops->reg_user_mr_dmabuf;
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
#line 1 "MTHCA_HAVE_LINUX_CLEANUP"
#if !__has_include("linux/cleanup.h")
#error missing
#endif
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
