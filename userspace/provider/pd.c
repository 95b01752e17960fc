// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Protection, parent and thread domains. */
#include <config.h>

#include "abi.h"
#include "mthca.h"

/* In the count of a PD's users */
#define UNIMPORTED (1U << 31)

static struct mthca_td *td_of(struct ibv_td *ibtd)
{
	return container_of(ibtd, struct mthca_td, ibv);
}

struct ibv_td *mthca_td_alloc(struct ibv_context *ibctx,
			      struct ibv_td_init_attr *attr)
{
	struct mthca_td *td;

	if (attr->comp_mask)
		return mthca_fail(mthca_refuse(ibctx, EINVAL,
					       "comp_mask is not 0"));

	td = calloc(1, sizeof(*td));
	if (!td)
		return NULL;

	td->ibv.context = ibctx;
	return &td->ibv;
}

int mthca_td_dealloc(struct ibv_td *ibtd)
{
	struct mthca_td *td = td_of(ibtd);

	if (atomic_load(&td->users))
		return mthca_refuse(ibtd->context, EBUSY,
				    "a parent domain uses it");

	free(td);
	return 0;
}

static struct ibv_pd *finish(struct mthca_pd *pd, struct ibv_context *ibctx,
			     uint32_t number, int err)
{
	if (err) {
		free(pd);
		return mthca_fail(err);
	}

	pd->ibv.context = ibctx;
	pd->number = number;
	pd->base = pd;
	pthread_mutex_init(&pd->av_mutex, NULL);
	list_head_init(&pd->av_pages);
	return &pd->ibv;
}

struct ibv_pd *mthca_pd_alloc(struct ibv_context *ibctx)
{
	struct mthca_pd *pd = calloc(1, sizeof(*pd));
	struct mthca_pd_cmd_resp resp = {};
	struct ibv_alloc_pd cmd = {};
	int err;

	if (!pd)
		return NULL;

	err = ibv_cmd_alloc_pd(ibctx, &pd->ibv, &cmd, sizeof(cmd),
			       &resp.ibv_resp, sizeof(resp));
	return finish(pd, ibctx, resp.pdn, err);
}

struct ibv_pd *mthca_pd_import(struct ibv_context *ibctx, uint32_t handle)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_PD, MTHCA_METHOD_QUERY_PD, 2);
	struct mthca_pd *pd = calloc(1, sizeof(*pd));
	struct mthca_alloc_pd_resp resp = {};
	int err;

	if (!pd)
		return NULL;

	pd->ibv.handle = handle;
	fill_attr_in_obj(cmd, MTHCA_ATTR_QUERY_PD_HANDLE, handle);
	fill_attr_out_ptr(cmd, MTHCA_ATTR_QUERY_PD_RESP, &resp);
	err = mthca_ioctl_error(execute_ioctl(ibctx, cmd));
	return finish(pd, ibctx, resp.pdn, err);
}

/* This cannot fail, so a PD that still has users stays until the last is gone. */
void mthca_pd_unimport(struct ibv_pd *ibpd)
{
	struct mthca_pd *pd = mthca_pd_of(ibpd);

	if (!atomic_fetch_or(&pd->users, UNIMPORTED))
		free(pd);
}

void mthca_pd_put(struct mthca_pd *pd)
{
	if (atomic_fetch_sub(&pd->users, 1) == (UNIMPORTED | 1))
		free(pd);
}

static int check_parent(struct ibv_context *ibctx,
			const struct ibv_parent_domain_init_attr *attr)
{
	if (!check_comp_mask(attr->comp_mask,
			     IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT))
		return mthca_refuse(ibctx, EINVAL,
				    "comp_mask %#x is unknown",
				    attr->comp_mask);
	if (!attr->pd || attr->pd->context != ibctx ||
	    mthca_pd_of(attr->pd)->parent.pd)
		return mthca_refuse(ibctx, EINVAL,
				    "pd must be a plain PD of this context");
	if (attr->td && attr->td->context != ibctx)
		return mthca_refuse(ibctx, EINVAL, "td is of another context");
	if ((attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS) &&
	    (!attr->alloc || !attr->free))
		return mthca_refuse(ibctx, EINVAL,
				    "alloc and free are both needed");
	return 0;
}

struct ibv_pd *mthca_pd_alloc_parent(struct ibv_context *ibctx,
				     struct ibv_parent_domain_init_attr *attr)
{
	int err = check_parent(ibctx, attr);
	struct mthca_pd *pd;

	if (err)
		return mthca_fail(err);

	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return NULL;

	ibv_initialize_parent_domain(&pd->ibv, attr->pd);
	pd->base = mthca_pd_of(attr->pd);
	pd->number = pd->base->number;
	pd->parent.pd = attr->pd;
	pd->parent.td = attr->td;
	if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS) {
		pd->parent.alloc = attr->alloc;
		pd->parent.free = attr->free;
	}
	if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)
		pd->parent.pd_context = attr->pd_context;

	atomic_fetch_add(&pd->base->users, 1);
	if (attr->td)
		atomic_fetch_add(&td_of(attr->td)->users, 1);
	return &pd->ibv;
}

int mthca_pd_dealloc(struct ibv_pd *ibpd)
{
	struct mthca_pd *pd = mthca_pd_of(ibpd);
	int err;

	if (atomic_load(&pd->users))
		return mthca_refuse(ibpd->context, EBUSY,
				    "it still has objects, or a parent domain around it");

	if (pd->parent.pd) {
		if (pd->parent.td)
			atomic_fetch_sub(&td_of(pd->parent.td)->users, 1);
		mthca_pd_put(pd->base);
	} else {
		err = ibv_cmd_dealloc_pd(ibpd);
		if (err)
			return err;
	}

	free(pd);
	return 0;
}
