// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The RDMA device: its attributes, sysfs files and operations. */
#include <linux/module.h>
#include <linux/unaligned.h>

#include "verbs/ah.h"
#include "verbs/context.h"
#include "verbs/cq.h"
#include "verbs/device.h"
#include "verbs/event.h"
#include "verbs/mad.h"
#include "verbs/mr.h"
#include "verbs/post.h"
#include "verbs/qp.h"
#include "verbs/restrack.h"
#include "verbs/srq.h"

/* If max_sge_rd is above this, the NFS client puts no more pages than that in a region. */
#define NFS_READ_SGES	16

static u64 mthca_capability_flags(u32 caps)
{
	static const struct {
		u32 cap;
		u64 flag;
	} table[] = {
		{ MTHCA_CAP_PKEY_COUNTER, IB_DEVICE_BAD_PKEY_CNTR },
		{ MTHCA_CAP_QKEY_COUNTER, IB_DEVICE_BAD_QKEY_CNTR },
		{ MTHCA_CAP_RAW_MULTICAST, IB_DEVICE_RAW_MULTI },
		{ MTHCA_CAP_MIGRATION, IB_DEVICE_AUTO_PATH_MIG },
		{ MTHCA_CAP_PORT_CHECK, IB_DEVICE_UD_AV_PORT_ENFORCE },
		{ MTHCA_CAP_CHECKSUM, IB_DEVICE_UD_IP_CSUM },
		{ MTHCA_CAP_WINDOWS, IB_DEVICE_MEM_WINDOW },
	};
	u64 flags = IB_DEVICE_CHANGE_PHY_PORT | IB_DEVICE_PORT_ACTIVE_EVENT |
		    IB_DEVICE_SYS_IMAGE_GUID | IB_DEVICE_RC_RNR_NAK_GEN;
	int i;

	for (i = 0; i < ARRAY_SIZE(table); i++)
		if (caps & table[i].cap)
			flags |= table[i].flag;
	return flags;
}

static u32 mthca_usable_entries(const struct mthca_hca *hca, enum mthca_table_id id)
{
	return hca->tables[id].entries - hca->tables[id].reserved;
}

static void mthca_report_limits(const struct mthca_hca *hca, struct ib_device_attr *attr)
{
	const struct mthca_limits *lim = &hca->limits;

	attr->max_pd = MTHCA_NUM_PDS - lim->reserved_pds;
	attr->max_mr = mthca_usable_entries(hca, MTHCA_TABLE_MPT);
	attr->max_mw = lim->caps & MTHCA_CAP_WINDOWS ? attr->max_mr : 0;
	attr->max_mr_size = U64_MAX;
	attr->page_size_cap = U32_MAX << lim->min_page_shift;
	attr->max_cq = mthca_usable_entries(hca, MTHCA_TABLE_CQC);
	attr->max_cqe = lim->cq_entries - 1;
	attr->max_qp = mthca_usable_entries(hca, MTHCA_TABLE_QPC);
	attr->max_qp_wr = lim->qp_wqes;
	attr->max_send_sge = lim->sges;
	attr->max_recv_sge = lim->sges;
	attr->max_sge_rd = lim->sges;
	attr->max_qp_init_rd_atom = lim->requester_depth;
	attr->max_qp_rd_atom = lim->responder_depth;
	attr->max_res_rd_atom = lim->responder_depth * attr->max_qp;
	attr->atomic_cap = lim->caps & MTHCA_CAP_ATOMIC ? IB_ATOMIC_HCA : IB_ATOMIC_NONE;
	if (lim->caps & MTHCA_CAP_SRQ) {
		attr->max_srq = mthca_usable_entries(hca, MTHCA_TABLE_SRQC);
		attr->max_srq_wr = lim->srq_wqes;
		attr->max_srq_sge = lim->srq_sges;
	}
	attr->max_mcast_grp = hca->sizes.num_mcg;
	attr->max_mcast_qp_attach = MTHCA_MCG_MEMBERS;
	attr->max_total_mcast_qp_attach = MTHCA_MCG_MEMBERS * hca->sizes.num_mcg;
	attr->max_pkeys = lim->pkeys;
	attr->local_ca_ack_delay = lim->ack_delay;
}

static void mthca_report_fast_reg(const struct mthca_hca *hca, struct ib_device_attr *attr)
{
	attr->device_cap_flags |= IB_DEVICE_MEM_MGT_EXTENSIONS;
	/*
	 * NVMe takes 257 pages if it may, which make a run of 512 entries. Only in Tavor mode
	 * is the MTT small enough for that to matter. RDS does not ask, and still gets its 257.
	 */
	attr->max_fast_reg_page_list_len = hca->memfree ? MTHCA_WRITE_MTT_MAX :
					   rounddown_pow_of_two(MTHCA_WRITE_MTT_MAX);
	if (mthca_params.fast_reg == MTHCA_FAST_REG_ALL)
		attr->max_sge_rd = min_t(int, attr->max_sge_rd, NFS_READ_SGES);
}

static int mthca_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			      struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca_dev(ibdev);

	if (udata && (udata->inlen || udata->outlen))
		return mthca_refuse_udata(ibdev, -EINVAL);

	memset(attr, 0, sizeof(*attr));
	attr->fw_ver = mthca_firmware_version(&dev->hca);
	attr->sys_image_guid = dev->node.sys_guid;
	attr->vendor_id = get_unaligned_be24(dev->node.vendor_id);
	attr->vendor_part_id = be16_to_cpu(dev->node.device_id);
	attr->hw_ver = be32_to_cpu(dev->node.revision);
	attr->device_cap_flags = mthca_capability_flags(dev->hca.limits.caps);
	mthca_report_limits(&dev->hca, attr);

	/* Programs cannot use it, so it is only in the copy that kernel consumers read. */
	if (dev->fast_reg && attr == &ibdev->attrs)
		mthca_report_fast_reg(&dev->hca, attr);
	return 0;
}

static int mthca_modify_device(struct ib_device *ibdev, int mask, struct ib_device_modify *change)
{
	struct mthca_dev *dev = to_mthca_dev(ibdev);

	if (mask & ~IB_DEVICE_MODIFY_NODE_DESC)
		return mthca_refuse(ibdev, -EOPNOTSUPP,
				    "modify_device: only node_desc can change\n");
	if (!mask)
		return 0;

	guard(mutex)(&dev->desc_lock);
	memcpy(ibdev->node_desc, change->node_desc, sizeof(ibdev->node_desc));
	memcpy(dev->identity->node_desc, change->node_desc, sizeof(ibdev->node_desc));
	dev->identity->has_node_desc = true;
	return 0;
}

void mthca_format_version(u64 version, char *text)
{
	snprintf(text, IB_FW_VERSION_NAME_MAX, "%u.%u.%u", upper_32_bits(version),
		 upper_16_bits(version), lower_16_bits(version));
}

static void mthca_get_dev_fw_str(struct ib_device *ibdev, char *text)
{
	mthca_format_version(mthca_firmware_version(to_hca(ibdev)), text);
}

static struct mthca_dev *mthca_sysfs_dev(struct device *device)
{
	return rdma_device_to_drv_device(device, struct mthca_dev, ibdev);
}

static ssize_t hw_rev_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%x\n", mthca_sysfs_dev(device)->hca.revision);
}
static DEVICE_ATTR_RO(hw_rev);

static ssize_t hca_type_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", mthca_sysfs_dev(device)->hca_type);
}
static DEVICE_ATTR_RO(hca_type);

static ssize_t board_id_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", mthca_sysfs_dev(device)->hca.board_id);
}
static DEVICE_ATTR_RO(board_id);

static struct attribute *identity_files[] = {
	&dev_attr_board_id.attr,
	&dev_attr_hca_type.attr,
	&dev_attr_hw_rev.attr,
	NULL
};

static const struct attribute_group identity_group = { .attrs = identity_files };

static const struct ib_device_ops mthca_device_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_MTHCA,
	.uverbs_abi_ver = MTHCA_UVERBS_ABI_VERSION,
	/* Providers take the mode from the PCI ID, so they must match on that. */
	.uverbs_no_driver_id_binding = 1,

	.alloc_pd = mthca_alloc_pd,
	.alloc_ucontext = mthca_alloc_ucontext,
	.attach_mcast = mthca_attach_mcast,
	.create_ah = mthca_create_ah,
	.create_cq = mthca_create_cq,
	.create_qp = mthca_create_qp,
	.dealloc_pd = mthca_dealloc_pd,
	.dealloc_ucontext = mthca_dealloc_ucontext,
	.dereg_mr = mthca_dereg_mr,
	.destroy_ah = mthca_destroy_ah,
	.destroy_cq = mthca_destroy_cq,
	.destroy_qp = mthca_destroy_qp,
	.detach_mcast = mthca_detach_mcast,
	.device_group = &identity_group,
	.disassociate_ucontext = mthca_disassociate_ucontext,
	.fill_res_cq_entry = mthca_fill_res_cq_entry,
	.fill_res_mr_entry = mthca_fill_res_mr_entry,
	.fill_res_qp_entry = mthca_fill_res_qp_entry,
	.fill_res_srq_entry = mthca_fill_res_srq_entry,
	.get_dev_fw_str = mthca_get_dev_fw_str,
	.get_dma_mr = mthca_get_dma_mr,
	.get_port_immutable = mthca_get_port_immutable,
	.mmap = mthca_mmap,
	.modify_device = mthca_modify_device,
	.modify_port = mthca_modify_port,
	.modify_qp = mthca_modify_qp,
	.process_mad = mthca_process_mad,
	.query_ah = mthca_query_ah,
	.query_device = mthca_query_device,
	.query_gid = mthca_query_gid,
	.query_pkey = mthca_query_pkey,
	.query_port = mthca_query_port,
	.query_qp = mthca_query_qp,
	.reg_user_mr = mthca_reg_user_mr,
	.reg_user_mr_dmabuf = mthca_reg_user_mr_dmabuf,
	.rereg_user_mr = mthca_rereg_user_mr,
	.resize_user_cq = mthca_resize_cq,

	INIT_RDMA_OBJ_SIZE(ib_ah, mthca_ah, ibah),
	INIT_RDMA_OBJ_SIZE(ib_cq, mthca_cq, ibcq),
	INIT_RDMA_OBJ_SIZE(ib_pd, mthca_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_qp, mthca_qp, ibqp),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, mthca_ucontext, ibcontext),
};

static const struct ib_device_ops mthca_srq_ops = {
	.create_srq = mthca_create_srq,
	.destroy_srq = mthca_destroy_srq,
	.modify_srq = mthca_modify_srq,
	.query_srq = mthca_query_srq,

	INIT_RDMA_OBJ_SIZE(ib_srq, mthca_srq, ibsrq),
};

static const struct ib_device_ops mthca_mw_ops = {
	.alloc_mw = mthca_alloc_mw,
	.dealloc_mw = mthca_dealloc_mw,

	INIT_RDMA_OBJ_SIZE(ib_mw, mthca_mw, ibmw),
};

static const struct ib_device_ops mthca_tavor_ops = {
	.poll_cq = mthca_tavor_poll_cq,
	.post_recv = mthca_tavor_post_recv,
	.post_send = mthca_tavor_post_send,
	.post_srq_recv = mthca_tavor_post_srq_recv,
	.req_notify_cq = mthca_tavor_arm_cq,
};

static const struct ib_device_ops mthca_memfree_ops = {
	.poll_cq = mthca_memfree_poll_cq,
	.post_recv = mthca_memfree_post_recv,
	.post_send = mthca_memfree_post_send,
	.post_srq_recv = mthca_memfree_post_srq_recv,
	.req_notify_cq = mthca_memfree_arm_cq,
};

void mthca_set_ops(struct mthca_dev *dev)
{
	ib_set_device_ops(&dev->ibdev, &mthca_device_ops);
	if (IS_ENABLED(CONFIG_INFINIBAND_USER_ACCESS))
		mthca_enable_import(&dev->ibdev);
	if (dev->hca.limits.caps & MTHCA_CAP_SRQ)
		ib_set_device_ops(&dev->ibdev, &mthca_srq_ops);
	if (dev->hca.limits.caps & MTHCA_CAP_WINDOWS)
		ib_set_device_ops(&dev->ibdev, &mthca_mw_ops);
}

/* Everything that must work before the first stage, as the card can die in any. */
void mthca_dev_init(struct mthca_dev *dev)
{
	int i;

	ib_set_device_ops(&dev->ibdev, dev->hca.memfree ? &mthca_memfree_ops : &mthca_tavor_ops);
	dev->hca.listener = &mthca_verbs_listener;
	xa_init(&dev->qps);
	xa_init(&dev->cqs);
	xa_init(&dev->srqs);
	xa_init(&dev->contexts);
	mutex_init(&dev->objects_lock);
	mutex_init(&dev->desc_lock);
	mutex_init(&dev->trap_lock);
	INIT_WORK(&dev->notify_work, mthca_notify_work);
	atomic_set(&dev->smp_generation, 1);
	for (i = 0; i < MTHCA_MAX_PORTS; i++)
		mutex_init(&dev->ports[i].lock);
}
