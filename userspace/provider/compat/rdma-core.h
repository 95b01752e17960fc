/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The provider is written for the newest rdma-core, and as a part of it. This header
 * adapts it to older releases, and to being built on its own. The build puts it before
 * each source file; an overlay on a tree that needs none of it leaves it out.
 */
#ifndef MTHCA_COMPAT_RDMA_CORE_H
#define MTHCA_COMPAT_RDMA_CORE_H

#include <config.h>

#include "helpers.h"

/*
 * Release 33 has no dma-buf regions. The provider's function gets another name, and its
 * entry in the table of operations becomes a null pointer for device memory.
 */
#if IBVERBS_PABI_VERSION < 34
enum { mthca_mr_reg_dmabuf };
#define mthca_mr_reg_dmabuf(...) compat_unused_reg_dmabuf(__VA_ARGS__)
#define reg_dmabuf_mr reg_dm_mr
#define ibv_cmd_reg_dmabuf_mr(pd, offset, length, iova, fd, access, vmr, driver) \
	((void)(pd), (void)(offset), (void)(length), (void)(iova), (void)(fd),   \
	 (void)(access), (void)(vmr), (void)(driver), EOPNOTSUPP)
#endif

#include "../mthca.h"

void mthca_register_if_release_agrees(const struct verbs_device_ops *ops);

#ifdef MTHCA_STANDALONE
#undef verbs_register_driver
#define verbs_register_driver mthca_register_if_release_agrees
#endif

#ifdef MTHCA_COMPAT_LOG
#include <stdarg.h>
#include <stdio.h>

/* It heeds the variable that later releases do. Weak, since each source file gets a copy. */
__attribute__((weak)) void __verbs_log(struct verbs_context *ctx, uint32_t level,
				       const char *format, ...)
{
	const char *wanted = getenv("VERBS_LOG_LEVEL");
	int saved = errno;
	va_list args;

	if (wanted && level <= strtoul(wanted, NULL, 0)) {
		va_start(args, format);
		(void)fprintf(stderr, "%s: ", ctx->context.device->name);
		(void)vfprintf(stderr, format, args);
		va_end(args);
	}
	errno = saved;
}
#endif

/* Releases 34 to 56 share one private ABI, and one build of the provider serves 44 to 56. */
#if IBVERBS_PABI_VERSION < 57

#include <rdma/ib_user_ioctl_cmds.h>

/* The earlier of them do not name these. */
#define IBV_WR_FLUSH 14
#define IBV_WR_ATOMIC_WRITE 15

#define ibv_cmd_get_context(context, cmd, cmd_size, fds, resp, resp_size)      \
	((void)(fds), ibv_cmd_get_context(context, cmd, cmd_size, resp, resp_size))

#if IBVERBS_PABI_VERSION >= 34
/* The library's own function gained its last argument within that range. */
static inline int compat_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
				       uint64_t iova, int fd, int access, struct verbs_mr *vmr,
				       struct ibv_command_buffer *driver)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR, 9);
	struct ib_uverbs_attr *handle;
	int err;

	(void)driver;
	fill_attr_in_obj(cmd, UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE, pd->handle);
	fill_attr_in_uint32(cmd, UVERBS_ATTR_REG_DMABUF_MR_FD, fd);
	fill_attr_in_uint64(cmd, UVERBS_ATTR_REG_DMABUF_MR_OFFSET, offset);
	fill_attr_in_uint64(cmd, UVERBS_ATTR_REG_DMABUF_MR_IOVA, iova);
	fill_attr_in_uint64(cmd, UVERBS_ATTR_REG_DMABUF_MR_LENGTH, length);
	fill_attr_in_uint32(cmd, UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS, access);
	fill_attr_out_ptr(cmd, UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, &vmr->ibv_mr.lkey);
	fill_attr_out_ptr(cmd, UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, &vmr->ibv_mr.rkey);
	handle = fill_attr_out_obj(cmd, UVERBS_ATTR_REG_DMABUF_MR_HANDLE);
	err = execute_ioctl(pd->context, cmd);

	/* ibv_reg_dmabuf_mr() fills in the rest. */
	vmr->ibv_mr.handle = read_attr_obj(UVERBS_ATTR_REG_DMABUF_MR_HANDLE, handle);
	vmr->mr_type = IBV_MR_TYPE_DMABUF_MR;
	return err;
}

#define ibv_cmd_reg_dmabuf_mr compat_reg_dmabuf_mr
#endif

/* struct ibv_qp_ex grew in 45. A library that lays it out otherwise does not find ours. */
static inline struct ibv_qp *compat_create_qp_ex(struct ibv_context *ibctx,
						 struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp *ibqp = mthca_qp_create_ex(ibctx, attr);

	if (!ibqp || !(attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) || ibv_qp_to_qp_ex(ibqp))
		return ibqp;

	mthca_qp_destroy(ibqp);
	return mthca_fail(mthca_refuse(ibctx, EOPNOTSUPP,
				       "rebuild the provider for this release of libibverbs"));
}

static inline void compat_set_ops(struct verbs_context *ctx, const struct verbs_context_ops *ops)
{
	struct verbs_context_ops checked = *ops;

	if (ops->create_qp_ex)
		checked.create_qp_ex = compat_create_qp_ex;
	verbs_set_ops(ctx, &checked);
}

#define verbs_set_ops compat_set_ops

#endif
#endif
