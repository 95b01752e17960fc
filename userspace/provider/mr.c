// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Memory regions and windows. The kernel refuses what it does not offer. */
#include <config.h>

#include "abi.h"
#include "mthca.h"

static struct ibv_mr *finish(struct verbs_mr *vmr, int err)
{
	if (!err)
		return &vmr->ibv_mr;

	free(vmr);
	return mthca_fail(err);
}

static int reg(struct verbs_mr *vmr, struct ibv_pd *ibpd, void *addr,
	       size_t length, uint64_t iova, int access)
{
	struct ib_uverbs_reg_mr_resp resp = {};
	struct mthca_mr_cmd cmd = {};

	return ibv_cmd_reg_mr(ibpd, addr, length, iova, access, vmr,
			      &cmd.ibv_cmd, sizeof(cmd), &resp, sizeof(resp));
}

struct ibv_mr *mthca_mr_reg(struct ibv_pd *ibpd, void *addr, size_t length,
			    uint64_t iova, int access)
{
	struct verbs_mr *vmr = calloc(1, sizeof(*vmr));
	int err;

	if (!vmr)
		return NULL;

	err = reg(vmr, ibpd, addr, length, iova, access);

	/* The stock kernel driver can issue the key that ends a scatter list. */
	if (!err && vmr->ibv_mr.lkey == MTHCA_LKEY_END) {
		struct verbs_mr unusable = *vmr;

		err = reg(vmr, ibpd, addr, length, iova, access);
		ibv_cmd_dereg_mr(&unusable);
	}
	return finish(vmr, err);
}

struct ibv_mr *mthca_mr_reg_dmabuf(struct ibv_pd *ibpd, uint64_t offset,
				   size_t length, uint64_t iova, int fd,
				   int access)
{
	struct verbs_mr *vmr = calloc(1, sizeof(*vmr));
	int err;

	if (!vmr)
		return NULL;

#ifdef MTHCA_DMABUF_LACKS_DRIVER_ARG
	err = ibv_cmd_reg_dmabuf_mr(ibpd, offset, length, iova, fd, access, vmr);
#else
	err = ibv_cmd_reg_dmabuf_mr(ibpd, offset, length, iova, fd, access, vmr,
				    NULL);
#endif
	return finish(vmr, mthca_ioctl_error(err));
}

int mthca_mr_rereg(struct verbs_mr *vmr, int flags, struct ibv_pd *ibpd,
		   void *addr, size_t length, int access)
{
	struct ib_uverbs_rereg_mr_resp resp = {};
	struct ibv_rereg_mr cmd = {};

	if ((flags & IBV_REREG_MR_CHANGE_PD) &&
	    (!ibpd || ibpd->context != vmr->ibv_mr.context))
		return mthca_error(EINVAL);

	return ibv_cmd_rereg_mr(vmr, flags, addr, length, (uintptr_t)addr,
				access, ibpd, &cmd, sizeof(cmd), &resp,
				sizeof(resp));
}

/* ibv_cmd_query_mr() offers a size_t for the length, too little on 32-bit hosts. */
struct ibv_mr *mthca_mr_import(struct ibv_pd *ibpd, uint32_t handle)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR, 4);
	struct verbs_mr *vmr = calloc(1, sizeof(*vmr));
	uint64_t length = 0;
	int err;

	if (!vmr)
		return NULL;

	fill_attr_in_obj(cmd, UVERBS_ATTR_QUERY_MR_HANDLE, handle);
	fill_attr_out_ptr(cmd, UVERBS_ATTR_QUERY_MR_RESP_LKEY, &vmr->ibv_mr.lkey);
	fill_attr_out_ptr(cmd, UVERBS_ATTR_QUERY_MR_RESP_RKEY, &vmr->ibv_mr.rkey);
	fill_attr_out_ptr(cmd, UVERBS_ATTR_QUERY_MR_RESP_LENGTH, &length);
	err = mthca_ioctl_error(execute_ioctl(ibpd->context, cmd));

	vmr->ibv_mr.context = ibpd->context;
	vmr->ibv_mr.pd = ibpd;
	vmr->ibv_mr.handle = handle;
	vmr->ibv_mr.length = length;
	vmr->mr_type = IBV_MR_TYPE_IMPORTED_MR;
	return finish(vmr, err);
}

void mthca_mr_unimport(struct ibv_mr *ibmr)
{
	free(verbs_get_mr(ibmr));
}

int mthca_mr_dereg(struct verbs_mr *vmr)
{
	int err = ibv_cmd_dereg_mr(vmr);

	if (!err)
		free(vmr);
	return err;
}

struct ibv_mw *mthca_mw_alloc(struct ibv_pd *ibpd, enum ibv_mw_type type)
{
	struct mthca_context *ctx = mthca_context_of(ibpd->context);
	struct ib_uverbs_alloc_mw_resp resp = {};
	struct ibv_alloc_mw cmd = {};
	struct ibv_mw *mw;
	int err;

	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		return mthca_fail(EINVAL);
	if (type != IBV_MW_TYPE_1 ||
	    !(ctx->limits.device_cap_flags & IBV_DEVICE_MEM_WINDOW))
		return mthca_fail(EOPNOTSUPP);

	mw = calloc(1, sizeof(*mw));
	if (!mw)
		return NULL;

	err = ibv_cmd_alloc_mw(ibpd, type, mw, &cmd, sizeof(cmd), &resp,
			       sizeof(resp));
	if (!err)
		return mw;

	free(mw);
	return mthca_fail(err);
}

int mthca_mw_dealloc(struct ibv_mw *mw)
{
	int err = ibv_cmd_dealloc_mw(mw);

	if (!err)
		free(mw);
	return err;
}
