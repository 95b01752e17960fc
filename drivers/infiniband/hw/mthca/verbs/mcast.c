// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A QP's multicast groups. The card finds a group by its GID alone, but the
 * core counts an attachment for each LID, and keeps the QP until all are undone.
 */
#include <linux/slab.h>

#include "res/mcg.h"
#include "verbs/device.h"
#include "verbs/qp.h"

struct mthca_membership {
	struct list_head link;
	union ib_gid gid;
	unsigned int attachments;
};

static struct mthca_membership *mthca_find_membership(struct mthca_qp *qp, const union ib_gid *gid)
{
	struct mthca_membership *member;

	list_for_each_entry(member, &qp->memberships, link)
		if (!memcmp(&member->gid, gid, sizeof(*gid)))
			return member;
	return NULL;
}

static int mthca_join_group(struct mthca_qp *qp, const union ib_gid *gid)
{
	struct mthca_membership *member = kzalloc(sizeof(*member), GFP_KERNEL);
	int err;

	if (!member)
		return -ENOMEM;
	err = mthca_mcg_attach(to_hca(qp->ibqp.device), gid->raw, qp->qpn, qp->owner);
	if (err) {
		kfree(member);
		return mthca_refuse(qp->ibqp.device, err, "attach_mcast failed: %d\n", err);
	}
	member->gid = *gid;
	member->attachments = 1;
	list_add(&member->link, &qp->memberships);
	return 0;
}

int mthca_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	struct mthca_membership *member;

	guard(mutex)(&qp->lock);
	member = mthca_find_membership(qp, gid);
	if (!member)
		return mthca_join_group(qp, gid);
	member->attachments++;
	return 0;
}

int mthca_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	struct mthca_membership *member;

	guard(mutex)(&qp->lock);
	member = mthca_find_membership(qp, gid);
	if (!member)
		return mthca_refuse(ibqp->device, -EINVAL, "detach_mcast: QP %#x is not in %pI6c\n",
				    qp->qpn, gid->raw);
	if (--member->attachments)
		return 0;

	mthca_mcg_detach(to_hca(ibqp->device), gid->raw, qp->qpn);
	list_del(&member->link);
	kfree(member);
	return 0;
}
