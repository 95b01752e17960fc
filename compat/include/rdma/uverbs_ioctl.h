/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The RDMA core's helpers that older kernels lack. Every file of verbs includes this. */
#ifndef MTHCA_COMPAT_RDMA_UVERBS_IOCTL_H
#define MTHCA_COMPAT_RDMA_UVERBS_IOCTL_H

#include_next <rdma/uverbs_ioctl.h>
#include <linux/mm.h>
#include <linux/uaccess.h>
#include <net/net_namespace.h>

#include "compat_ops.h"
#include "compat_ports.h"
#include "compat_probed.h"
#include "compat_qp.h"
#include "compat_table.h"

/* Before Linux 6.17, a device always starts in the first network namespace. */
#ifndef ib_alloc_device_with_net
#define ib_alloc_device_with_net(type, member, net)	((void)(net), ib_alloc_device(type, member))

/* So it does no harm that a namespace without a cookie is known by a mere random number. */
#ifndef MTHCA_HAVE_NET_COOKIE
#define net_cookie	hash_mix
#endif
#endif

#ifndef MTHCA_HAVE_QP_STANDARD_BITS
#define IB_QP_ATTR_STANDARD_BITS	((int)GENMASK(20, 0))
#endif

#ifndef MTHCA_HAVE_VM_FLAGS_MOD
static inline void vm_flags_mod(struct vm_area_struct *vma, unsigned long set, unsigned long clear)
{
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
}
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

#endif /* MTHCA_COMPAT_RDMA_UVERBS_IOCTL_H */
