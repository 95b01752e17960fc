// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Memory regions and windows. The kernel refuses what it does not offer. */
#include <config.h>

#include "abi.h"
#include "mthca.h"

/* The kernel counts the users of a PD, but has never heard of a parent domain. */
struct mthca_mr {
	struct verbs_mr verbs;
	struct mthca_pd *domain;	/* the parent domain, if any */
};

struct mthca_mw {
	struct ibv_mw ibv;
	struct mthca_pd *domain;
};

static struct mthca_mr *mr_of(struct verbs_mr *vmr)
{
	return container_of(vmr, struct mthca_mr, verbs);
}

static struct mthca_pd *get_domain(struct ibv_pd *ibpd)
{
	struct mthca_pd *pd = mthca_pd_of(ibpd);

	if (!pd->parent.pd)
		return NULL;

	atomic_fetch_add(&pd->users, 1);
	return pd;
}

static void put_domain(struct mthca_pd *domain)
{
	if (domain)
		mthca_pd_put(domain);
}

static void mr_free(struct mthca_mr *mr)
{
	put_domain(mr->domain);
	free(mr);
}

static struct ibv_mr *finish(struct mthca_mr *mr, struct ibv_pd *ibpd, int err)
{
	if (err) {
		free(mr);
		return mthca_fail(err);
	}

	mr->domain = get_domain(ibpd);
	return &mr->verbs.ibv_mr;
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
	struct mthca_mr *mr = calloc(1, sizeof(*mr));
	int err;

	if (!mr)
		return NULL;

	err = reg(&mr->verbs, ibpd, addr, length, iova, access);

	/* The stock kernel driver can issue the key that ends a scatter list. */
	if (!err && mr->verbs.ibv_mr.lkey == MTHCA_LKEY_END) {
		struct verbs_mr unusable = mr->verbs;

		err = reg(&mr->verbs, ibpd, addr, length, iova, access);
		ibv_cmd_dereg_mr(&unusable);
	}
	return finish(mr, ibpd, err);
}

struct ibv_mr *mthca_mr_reg_dmabuf(struct ibv_pd *ibpd, uint64_t offset,
				   size_t length, uint64_t iova, int fd,
				   int access)
{
	struct mthca_mr *mr = calloc(1, sizeof(*mr));
	int err;

	if (!mr)
		return NULL;

	err = ibv_cmd_reg_dmabuf_mr(ibpd, offset, length, iova, fd, access, &mr->verbs, NULL);
	return finish(mr, ibpd, mthca_ioctl_error(err));
}

int mthca_mr_rereg(struct verbs_mr *vmr, int flags, struct ibv_pd *ibpd,
		   void *addr, size_t length, int access)
{
	struct ib_uverbs_rereg_mr_resp resp = {};
	struct mthca_mr *mr = mr_of(vmr);
	struct ibv_rereg_mr cmd = {};
	int err;

	if ((flags & IBV_REREG_MR_CHANGE_PD) &&
	    (!ibpd || ibpd->context != vmr->ibv_mr.context))
		return mthca_refuse(vmr->ibv_mr.context, EINVAL,
				    "the new PD must be of the same context");

	err = ibv_cmd_rereg_mr(vmr, flags, addr, length, (uintptr_t)addr,
			       access, ibpd, &cmd, sizeof(cmd), &resp,
			       sizeof(resp));
	if (!err && (flags & IBV_REREG_MR_CHANGE_PD)) {
		put_domain(mr->domain);
		mr->domain = get_domain(ibpd);
	}
	return err;
}

/* ibv_cmd_query_mr() offers a size_t for the length, too little on 32-bit hosts. */
struct ibv_mr *mthca_mr_import(struct ibv_pd *ibpd, uint32_t handle)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR, 4);
	struct mthca_mr *mr = calloc(1, sizeof(*mr));
	struct verbs_mr *vmr;
	uint64_t length = 0;
	int err;

	if (!mr)
		return NULL;

	vmr = &mr->verbs;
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
	return finish(mr, ibpd, err);
}

void mthca_mr_unimport(struct ibv_mr *ibmr)
{
	mr_free(mr_of(verbs_get_mr(ibmr)));
}

int mthca_mr_dereg(struct verbs_mr *vmr)
{
	int err = ibv_cmd_dereg_mr(vmr);

	if (!err)
		mr_free(mr_of(vmr));
	return err;
}

static int check_window(struct ibv_context *ibctx, enum ibv_mw_type type)
{
	if (type != IBV_MW_TYPE_1)
		return mthca_refuse(ibctx, type == IBV_MW_TYPE_2 ? EOPNOTSUPP : EINVAL,
				    "the card has only windows of type 1");
	if (!(mthca_context_of(ibctx)->limits.device_cap_flags & IBV_DEVICE_MEM_WINDOW))
		return mthca_refuse(ibctx, EOPNOTSUPP,
				    "the kernel driver offers no windows");
	return 0;
}

struct ibv_mw *mthca_mw_alloc(struct ibv_pd *ibpd, enum ibv_mw_type type)
{
	struct ib_uverbs_alloc_mw_resp resp = {};
	struct ibv_alloc_mw cmd = {};
	struct mthca_mw *mw;
	int err;

	if (check_window(ibpd->context, type))
		return NULL;

	mw = calloc(1, sizeof(*mw));
	if (!mw)
		return NULL;

	err = ibv_cmd_alloc_mw(ibpd, type, &mw->ibv, &cmd, sizeof(cmd), &resp,
			       sizeof(resp));
	if (err) {
		free(mw);
		return mthca_fail(err);
	}

	mw->domain = get_domain(ibpd);
	return &mw->ibv;
}

int mthca_mw_dealloc(struct ibv_mw *ibmw)
{
	struct mthca_mw *mw = container_of(ibmw, struct mthca_mw, ibv);
	int err = ibv_cmd_dealloc_mw(ibmw);

	if (err)
		return err;

	put_domain(mw->domain);
	free(mw);
	return 0;
}
