// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The driver's own ioctl methods. Most let processes share a context, by ibv_import_device(). */
#include "verbs/context.h"
#include "verbs/device.h"

#define UVERBS_MODULE_NAME mthca
#include <rdma/uverbs_named_ioctl.h>

static_assert(BIT(UVERBS_ID_NS_SHIFT) == MTHCA_IOCTL_FIRST_ID);

static int mthca_query_ucontext(struct ib_ucontext *ibcontext, struct uverbs_attr_bundle *attrs)
{
	struct mthca_alloc_ucontext_resp resp = mthca_ucontext_resp(to_hca(ibcontext->device));

	return uverbs_copy_to_struct_or_zero(attrs, MTHCA_ATTR_QUERY_CONTEXT_RESP, &resp,
					     sizeof(resp));
}

ADD_UVERBS_ATTRIBUTES_SIMPLE(mthca_query_context, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT,
			     UVERBS_ATTR_PTR_OUT(MTHCA_ATTR_QUERY_CONTEXT_RESP,
						 UVERBS_ATTR_TYPE(struct mthca_alloc_ucontext_resp),
						 UA_MANDATORY));

static int UVERBS_HANDLER(MTHCA_METHOD_QUERY_PD)(struct uverbs_attr_bundle *attrs)
{
	struct ib_pd *ibpd = uverbs_attr_get_obj(attrs, MTHCA_ATTR_QUERY_PD_HANDLE);
	struct mthca_alloc_pd_resp resp = { .pdn = to_mthca_pd(ibpd)->pdn };

	return uverbs_copy_to_struct_or_zero(attrs, MTHCA_ATTR_QUERY_PD_RESP, &resp, sizeof(resp));
}

DECLARE_UVERBS_NAMED_METHOD(MTHCA_METHOD_QUERY_PD,
			    UVERBS_ATTR_IDR(MTHCA_ATTR_QUERY_PD_HANDLE, UVERBS_OBJECT_PD,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(MTHCA_ATTR_QUERY_PD_RESP,
						UVERBS_ATTR_TYPE(struct mthca_alloc_pd_resp),
						UA_MANDATORY));

ADD_UVERBS_METHODS(mthca_pd_methods, UVERBS_OBJECT_PD, &UVERBS_METHOD(MTHCA_METHOD_QUERY_PD));

/* Each process brings its own pages, and only the kernel sees them all. */
static int UVERBS_HANDLER(MTHCA_METHOD_ADD_DB_PAGE)(struct uverbs_attr_bundle *attrs)
{
	struct ib_ucontext *ibcontext = ib_uverbs_get_ucontext(attrs);
	int page_num, err;
	u32 flags;
	u64 page;

	if (IS_ERR(ibcontext))
		return PTR_ERR(ibcontext);
	err = uverbs_copy_from(&page, attrs, MTHCA_ATTR_ADD_DB_PAGE_ADDR);
	if (err)
		return err;
	err = uverbs_get_flags32(&flags, attrs, MTHCA_ATTR_ADD_DB_PAGE_FLAGS, MTHCA_DB_PAGE_HIGH);
	if (err)
		return err;

	page_num = mthca_uar_grow(to_hca(ibcontext->device), &to_mthca_ucontext(ibcontext)->uar,
				  !(flags & MTHCA_DB_PAGE_HIGH), page);
	if (page_num < 0)
		return mthca_refuse(ibcontext->device, page_num,
				    "cannot add a page of doorbell records: %d\n", page_num);
	return uverbs_copy_to_struct_or_zero(attrs, MTHCA_ATTR_ADD_DB_PAGE_NUMBER, &page_num,
					     sizeof(page_num));
}

DECLARE_UVERBS_NAMED_METHOD(MTHCA_METHOD_ADD_DB_PAGE,
			    UVERBS_ATTR_PTR_IN(MTHCA_ATTR_ADD_DB_PAGE_ADDR, UVERBS_ATTR_TYPE(u64),
					       UA_MANDATORY),
			    UVERBS_ATTR_FLAGS_IN(MTHCA_ATTR_ADD_DB_PAGE_FLAGS,
						 enum mthca_db_page_flags, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(MTHCA_ATTR_ADD_DB_PAGE_NUMBER,
						UVERBS_ATTR_TYPE(u32), UA_MANDATORY));

/* A provider cannot just try the offset, as the stock driver maps the UAR at any. */
static int UVERBS_HANDLER(MTHCA_METHOD_QUERY_STATUS_PAGE)(struct uverbs_attr_bundle *attrs)
{
	u64 offset = MTHCA_MMAP_STATUS * PAGE_SIZE;

	return uverbs_copy_to_struct_or_zero(attrs, MTHCA_ATTR_QUERY_STATUS_PAGE_OFFSET, &offset,
					     sizeof(offset));
}

DECLARE_UVERBS_NAMED_METHOD(MTHCA_METHOD_QUERY_STATUS_PAGE,
			    UVERBS_ATTR_PTR_OUT(MTHCA_ATTR_QUERY_STATUS_PAGE_OFFSET,
						UVERBS_ATTR_TYPE(u64), UA_MANDATORY));

ADD_UVERBS_METHODS(mthca_device_methods, UVERBS_OBJECT_DEVICE,
		   &UVERBS_METHOD(MTHCA_METHOD_ADD_DB_PAGE),
		   &UVERBS_METHOD(MTHCA_METHOD_QUERY_STATUS_PAGE));

static const struct uapi_definition mthca_import_uapi[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &mthca_query_context),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &mthca_device_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_PD, &mthca_pd_methods),
	{}
};

void mthca_enable_import(struct ib_device *ibdev)
{
	static const struct ib_device_ops ops = { .query_ucontext = mthca_query_ucontext };

	ib_set_device_ops(ibdev, &ops);
	ibdev->driver_def = mthca_import_uapi;
}
