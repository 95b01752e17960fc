/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What differs between kernels in the RDMA core and devlink. See kernel.h. */
#ifndef MTHCA_COMPAT_RDMA_H
#define MTHCA_COMPAT_RDMA_H

#include <linux/uaccess.h>
#include <rdma/ib_umem.h>
#include <rdma/uverbs_ioctl.h>

#include "compat_probed.h"

#ifdef MTHCA_HAVE_RDMA_ITER
#include <rdma/iter.h>
#endif

#ifndef MTHCA_HAVE_UMEM_GET_VA
#define ib_umem_get_va			ib_umem_get
#endif

/* Before Linux 6.17, a device always starts in the first network namespace. */
#ifndef ib_alloc_device_with_net
#define ib_alloc_device_with_net(type, member, net)	((void)(net), ib_alloc_device(type, member))
#endif

#ifdef MTHCA_HAVE_CQ_BUNDLE
#define mthca_compat_cq_caller		uverbs_attr_bundle
#define mthca_compat_cq_udata		mthca_compat_bundle_udata
#else
#define mthca_compat_cq_caller		ib_udata
#define mthca_compat_cq_udata(udata)	(udata)
#endif

#if defined(MTHCA_HAVE_DMABUF_BUNDLE) || defined(MTHCA_HAVE_DMAH)
#define mthca_compat_dmabuf_caller	uverbs_attr_bundle
#define mthca_compat_dmabuf_udata	mthca_compat_bundle_udata
#else
#define mthca_compat_dmabuf_caller	ib_udata
#define mthca_compat_dmabuf_udata(udata) (udata)
#endif

static inline struct ib_udata *mthca_compat_bundle_udata(struct uverbs_attr_bundle *attrs)
{
	return attrs ? &attrs->driver_udata : NULL;
}

/* The last parameters of the registration verbs. No DMA handle can exist for this device. */
#ifdef MTHCA_HAVE_DMAH
#define MTHCA_COMPAT_DMAH_AND(last)	struct ib_dmah *dmah, last
#else
#define MTHCA_COMPAT_DMAH_AND(last)	last
#endif

#ifdef MTHCA_HAVE_RESIZE_USER_CQ
#define mthca_compat_resize_cq		resize_user_cq
#else
#define mthca_compat_resize_cq		resize_cq
#endif

#ifdef MTHCA_HAVE_UNSIGNED_RESIZE
#define mthca_compat_cqe_t		u32
#else
#define mthca_compat_cqe_t		s32
#endif

#ifdef MTHCA_HAVE_REPORTER_PERIOD_IN_OPS
#define mthca_compat_create_reporter	devlink_health_reporter_create
#else
#define mthca_compat_create_reporter(devlink, ops, priv) \
	devlink_health_reporter_create(devlink, ops, 0, priv)
#endif

#ifndef ib_copy_validate_udata_in
static inline int mthca_compat_copy_in(struct ib_udata *udata, void *req, size_t size, size_t least)
{
	int err;

	if (udata->inlen < least)
		return -EINVAL;
	err = copy_struct_from_user(req, size, udata->inbuf, udata->inlen);
	return err == -E2BIG ? -EOPNOTSUPP : err;
}

#define ib_copy_validate_udata_in(udata, req, last) \
	mthca_compat_copy_in(udata, &(req), sizeof(req), offsetofend(typeof(req), last))
#endif

#ifndef ib_respond_udata
static inline int mthca_compat_respond(struct ib_udata *udata, const void *resp, size_t size)
{
	size = min(size, udata->outlen);
	if (copy_to_user(udata->outbuf, resp, size) ||
	    clear_user(udata->outbuf + size, udata->outlen - size))
		return -EFAULT;
	return 0;
}

#define ib_respond_udata(udata, resp)	mthca_compat_respond(udata, &(resp), sizeof(resp))
#endif

#ifndef MTHCA_HAVE_NO_UDATA_IO
static inline int mthca_compat_no_request(struct ib_udata *udata)
{
	int zeroed = udata ? check_zeroed_user(udata->inbuf, udata->inlen) : 1;

	return zeroed > 0 ? 0 : zeroed ?: -EOPNOTSUPP;
}

static inline int mthca_compat_no_reply(struct ib_udata *udata)
{
	return udata && clear_user(udata->outbuf, udata->outlen) ? -EFAULT : 0;
}

static inline int mthca_compat_no_io(struct ib_udata *udata)
{
	return mthca_compat_no_request(udata) ?: mthca_compat_no_reply(udata);
}

#define ib_is_udata_in_empty		mthca_compat_no_request
#define ib_respond_empty_udata		mthca_compat_no_reply
#define ib_no_udata_io			mthca_compat_no_io
#endif

#endif /* MTHCA_COMPAT_RDMA_H */
