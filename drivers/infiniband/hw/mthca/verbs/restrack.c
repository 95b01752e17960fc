// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The card's own numbers, for "rdma resource show -dd". Any user can read them, so
 * they include no part of a key, such as a region's index in the MPT.
 */
#include <net/netlink.h>
#include <rdma/restrack.h>
#include <uapi/rdma/rdma_netlink.h>

#include "verbs/context.h"
#include "verbs/cq.h"
#include "verbs/device.h"
#include "verbs/mr.h"
#include "verbs/qp.h"
#include "verbs/restrack.h"
#include "verbs/srq.h"

struct mthca_res_detail {
	const char *name;
	u32 value;
};

static int mthca_put_res_details(struct sk_buff *msg, const struct mthca_res_detail *details,
				 size_t count)
{
	struct nlattr *nest = nla_nest_start_noflag(msg, RDMA_NLDEV_ATTR_DRIVER);

	if (!nest)
		return -EMSGSIZE;
	for (; count; count--, details++) {
		if (rdma_nl_put_driver_u32(msg, details->name, details->value)) {
			nla_nest_cancel(msg, nest);
			return -EMSGSIZE;
		}
	}
	nla_nest_end(msg, nest);
	return 0;
}

int mthca_fill_res_qp_entry(struct sk_buff *msg, struct ib_qp *ibqp)
{
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	const struct mthca_res_detail details[] = {
		{ "hw_qpn", qp->qpn },
		{ "hw_pdn", to_mthca_pd(ibqp->pd)->pdn },
		{ "uar", mthca_uar_of(ibqp->device, qp->owner)->index },
		{ "sq_slots", qp->sq.shape.slots },
		{ "sq_stride", BIT(qp->sq.shape.shift) },
		{ "rq_slots", qp->rq.shape.slots },
		{ "rq_stride", BIT(qp->rq.shape.shift) },
	};

	return mthca_put_res_details(msg, details, ARRAY_SIZE(details));
}

int mthca_fill_res_cq_entry(struct sk_buff *msg, struct ib_cq *ibcq)
{
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	const struct mthca_res_detail details[] = {
		{ "hw_cqn", cq->cqn },
		{ "eqn", cq->eq->eqn },
		{ "uar", mthca_uar_of(ibcq->device, cq->owner)->index },
	};

	return mthca_put_res_details(msg, details, ARRAY_SIZE(details));
}

int mthca_fill_res_mr_entry(struct sk_buff *msg, struct ib_mr *ibmr)
{
	struct mthca_mr *mr = to_mthca_mr(ibmr);
	const struct mthca_res_detail details[] = {
		{ "page_size", ibmr->page_size },
		{ "mtt_entries", mr->mapping.mtt.entries },
	};

	return mthca_put_res_details(msg, details, ARRAY_SIZE(details));
}

int mthca_fill_res_srq_entry(struct sk_buff *msg, struct ib_srq *ibsrq)
{
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	const struct mthca_res_detail details[] = {
		{ "hw_srqn", srq->srqn },
		{ "slots", srq->shape.slots },
		{ "stride", BIT(srq->shape.shift) },
	};

	return mthca_put_res_details(msg, details, ARRAY_SIZE(details));
}
