/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The table of operations, for kernels that have fewer members in it, and are told some
 * things by other means. The driver's tables get a type that has the kernel's members
 * and the missing ones, which takes -fms-extensions.
 */
#ifndef MTHCA_COMPAT_TABLE_H
#define MTHCA_COMPAT_TABLE_H

#include "compat_probed.h"

#define MTHCA_COMMAND(name)	BIT_ULL(IB_USER_VERBS_CMD_##name)
#define MTHCA_EX_COMMAND(name)	BIT_ULL(IB_USER_VERBS_EX_CMD_##name)

/*
 * Until Linux 5.11 each driver listed the commands that processes may send. The core still
 * leaves out those for which there is no operation. Posting, polling and address handles
 * must not be listed: those operations are for the kernel's own objects.
 */
static inline void mthca_compat_allow_commands(struct ib_device *ibdev)
{
#ifdef MTHCA_HAVE_COMMAND_MASKS
	ibdev->uverbs_cmd_mask |=
		MTHCA_COMMAND(GET_CONTEXT) | MTHCA_COMMAND(QUERY_DEVICE) |
		MTHCA_COMMAND(QUERY_PORT) | MTHCA_COMMAND(ALLOC_PD) | MTHCA_COMMAND(DEALLOC_PD) |
		MTHCA_COMMAND(REG_MR) | MTHCA_COMMAND(REREG_MR) | MTHCA_COMMAND(DEREG_MR) |
		MTHCA_COMMAND(ALLOC_MW) | MTHCA_COMMAND(DEALLOC_MW) |
		MTHCA_COMMAND(CREATE_COMP_CHANNEL) | MTHCA_COMMAND(CREATE_CQ) |
		MTHCA_COMMAND(RESIZE_CQ) | MTHCA_COMMAND(DESTROY_CQ) |
		MTHCA_COMMAND(CREATE_QP) | MTHCA_COMMAND(MODIFY_QP) | MTHCA_COMMAND(QUERY_QP) |
		MTHCA_COMMAND(DESTROY_QP) | MTHCA_COMMAND(ATTACH_MCAST) |
		MTHCA_COMMAND(DETACH_MCAST) | MTHCA_COMMAND(CREATE_SRQ) |
		MTHCA_COMMAND(CREATE_XSRQ) | MTHCA_COMMAND(MODIFY_SRQ) | MTHCA_COMMAND(QUERY_SRQ) |
		MTHCA_COMMAND(DESTROY_SRQ);
	ibdev->uverbs_ex_cmd_mask |= MTHCA_EX_COMMAND(QUERY_DEVICE) | MTHCA_EX_COMMAND(CREATE_CQ) |
				     MTHCA_EX_COMMAND(CREATE_QP) | MTHCA_EX_COMMAND(MODIFY_QP);
#endif
}

#if defined(MTHCA_HAVE_COMMAND_MASKS) || !defined(MTHCA_HAVE_DEVICE_GROUP) || \
	!defined(MTHCA_HAVE_DMABUF_OP)
struct mthca_compat_table {
	const struct ib_device_ops;
#ifndef MTHCA_HAVE_DEVICE_GROUP
	const struct attribute_group *device_group;
#endif
#ifndef MTHCA_HAVE_DMABUF_OP
	typeof(mthca_reg_user_mr_dmabuf) *reg_user_mr_dmabuf;
#endif
};

static inline void mthca_compat_set_ops(struct ib_device *ibdev,
					const struct mthca_compat_table *table)
{
	ib_set_device_ops(ibdev, (const struct ib_device_ops *)table);
#ifndef MTHCA_HAVE_DEVICE_GROUP
	if (table->device_group)
		rdma_set_device_sysfs_group(ibdev, table->device_group);
#endif
	mthca_compat_allow_commands(ibdev);
}

#define ib_device_ops		mthca_compat_table
#define ib_set_device_ops	mthca_compat_set_ops
#endif

#endif /* MTHCA_COMPAT_TABLE_H */
