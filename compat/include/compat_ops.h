/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Adapters for the operations whose signature or name has changed.
 *
 * Each takes the name of the driver's function, and a macro renames the driver's own.
 * The macro acts only where the name is followed by parentheses. So declarations
 * and calls get the driver's function, and the table of operations gets the adapter.
 */
#ifndef MTHCA_COMPAT_OPS_H
#define MTHCA_COMPAT_OPS_H

#include "compat_probed.h"

static inline struct uverbs_attr_bundle *mthca_compat_bundle(struct ib_udata *udata)
{
	return udata ? container_of(udata, struct uverbs_attr_bundle, driver_udata) : NULL;
}

#ifndef MTHCA_HAVE_CQ_BUNDLE
int __mthca_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		      struct uverbs_attr_bundle *attrs);

static inline int mthca_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
				  struct ib_udata *udata)
{
	return __mthca_create_cq(ibcq, attr, mthca_compat_bundle(udata));
}

#define mthca_create_cq(...)		__mthca_create_cq(__VA_ARGS__)
#endif

#ifndef MTHCA_HAVE_RESIZE_USER_CQ
#define resize_user_cq			resize_cq
#endif

#ifndef MTHCA_HAVE_UNSIGNED_RESIZE
int __mthca_resize_cq(struct ib_cq *ibcq, unsigned int cqe, struct ib_udata *udata);

static inline int mthca_resize_cq(struct ib_cq *ibcq, int cqe, struct ib_udata *udata)
{
	return __mthca_resize_cq(ibcq, cqe, udata);
}

#define mthca_resize_cq(...)		__mthca_resize_cq(__VA_ARGS__)
#endif

#ifndef MTHCA_HAVE_DMAH
struct ib_dmah;

struct ib_mr *__mthca_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				  struct ib_dmah *dmah, struct ib_udata *udata);
struct ib_mr *__mthca_reg_user_mr_dmabuf(struct ib_pd *pd, u64 offset, u64 length, u64 iova, int fd,
					 int access, struct ib_dmah *dmah,
					 struct uverbs_attr_bundle *attrs);

static inline struct ib_mr *mthca_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
					      int access, struct ib_udata *udata)
{
	return __mthca_reg_user_mr(pd, start, length, iova, access, NULL, udata);
}

#ifdef MTHCA_HAVE_DMABUF_BUNDLE
static inline struct ib_mr *mthca_reg_user_mr_dmabuf(struct ib_pd *pd, u64 offset, u64 length,
						     u64 iova, int fd, int access,
						     struct uverbs_attr_bundle *attrs)
{
	return __mthca_reg_user_mr_dmabuf(pd, offset, length, iova, fd, access, NULL, attrs);
}
#else
static inline struct ib_mr *mthca_reg_user_mr_dmabuf(struct ib_pd *pd, u64 offset, u64 length,
						     u64 iova, int fd, int access,
						     struct ib_udata *udata)
{
	return __mthca_reg_user_mr_dmabuf(pd, offset, length, iova, fd, access, NULL,
					  mthca_compat_bundle(udata));
}
#endif

#define mthca_reg_user_mr(...)		__mthca_reg_user_mr(__VA_ARGS__)
#define mthca_reg_user_mr_dmabuf(...)	__mthca_reg_user_mr_dmabuf(__VA_ARGS__)
#endif

#ifndef MTHCA_HAVE_DEVICE_IN_ACCESS_CHECK
static inline int mthca_compat_check_access(struct ib_device *ibdev, int access)
{
	return access & IB_ACCESS_ON_DEMAND ? -EOPNOTSUPP : ib_check_mr_access(access);
}

#define ib_check_mr_access		mthca_compat_check_access
#endif

#ifndef MTHCA_HAVE_REREG_RETURNING_MR
struct ib_mr *__mthca_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				    int access, struct ib_pd *pd, struct ib_udata *udata);

/* Such a core names a PD only if that changes. The driver never returns another region. */
static inline int mthca_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length,
				      u64 iova, int access, struct ib_pd *pd,
				      struct ib_udata *udata)
{
	int err = flags & IB_MR_REREG_ACCESS ? ib_check_mr_access(ibmr->device, access) : 0;

	return err ?: PTR_ERR_OR_ZERO(__mthca_rereg_user_mr(ibmr, flags, start, length, iova,
							    access, pd ?: ibmr->pd, udata));
}

#define mthca_rereg_user_mr(...)	__mthca_rereg_user_mr(__VA_ARGS__)
#endif

/* The table has no member for SRQs, so that entry goes to one that adds nothing. */
#ifndef MTHCA_HAVE_SRQ_DETAILS
static inline int mthca_fill_res_srq_entry(struct sk_buff *msg, struct rdma_cm_id *id)
{
	return 0;
}

#define fill_res_srq_entry		fill_res_cm_id_entry
#define mthca_fill_res_srq_entry(...)	__mthca_fill_res_srq_entry(__VA_ARGS__)
#endif

#endif /* MTHCA_COMPAT_OPS_H */
