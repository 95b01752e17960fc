// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Whether a call of modify_qp is valid, and if not, why. */
#include "verbs/device.h"
#include "verbs/qp.h"

static const char * const mthca_state_names[] = {
	[IB_QPS_RESET] = "RESET", [IB_QPS_INIT] = "INIT", [IB_QPS_RTR] = "RTR",
	[IB_QPS_RTS] = "RTS", [IB_QPS_SQD] = "SQD", [IB_QPS_SQE] = "SQE", [IB_QPS_ERR] = "ERR",
};

/* By bit of enum ib_qp_attr_mask */
static const char * const mthca_attr_names[] = {
	"STATE", "CUR_STATE", "EN_SQD_ASYNC_NOTIFY", "ACCESS_FLAGS", "PKEY_INDEX", "PORT", "QKEY",
	"AV", "PATH_MTU", "TIMEOUT", "RETRY_CNT", "RNR_RETRY", "RQ_PSN", "MAX_QP_RD_ATOMIC",
	"ALT_PATH", "MIN_RNR_TIMER", "SQ_PSN", "MAX_DEST_RD_ATOMIC", "PATH_MIG_STATE", "CAP",
	"DEST_QPN",
};

static_assert(BIT(ARRAY_SIZE(mthca_attr_names) - 1) == IB_QP_DEST_QPN);

/* The core says only yes or no, so ask it whether one attribute makes the difference. */
static int mthca_refuse_mask(struct mthca_qp *qp, int mask, enum ib_qp_state from,
			     enum ib_qp_state to)
{
	int bit;

	for (bit = 0; bit < ARRAY_SIZE(mthca_attr_names); bit++)
		if (ib_modify_qp_is_ok(from, to, qp->ibqp.qp_type, mask ^ BIT(bit)))
			return mthca_refuse(qp->ibqp.device, -EINVAL,
					    "modify_qp of QP %#x: %s to %s %s IBV_QP_%s\n", qp->qpn,
					    mthca_state_names[from], mthca_state_names[to],
					    mask & BIT(bit) ? "does not take" : "needs",
					    mthca_attr_names[bit]);

	return mthca_refuse(qp->ibqp.device, -EINVAL,
			    "modify_qp of QP %#x: %s to %s is no valid transition, or mask %#x has several wrong attributes\n",
			    qp->qpn, mthca_state_names[from], mthca_state_names[to], mask);
}

/*
 * Counts, timers and numbers are not here. Programs give values that are too wide for
 * those, such as a retry_cnt of 20, and with stock the card takes their low bits.
 */
static int mthca_check_qp_ranges(struct mthca_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	const struct mthca_limits *lim = &to_hca(qp->ibqp.device)->limits;
	const struct {
		const char *name;
		int attribute;
		u32 value, min, max;
	} *range, ranges[] = {
		{ "port_num", IB_QP_PORT, attr->port_num, 1, lim->ports },
		{ "pkey_index", IB_QP_PKEY_INDEX, attr->pkey_index, 0, lim->pkeys - 1 },
		{ "path_mtu", IB_QP_PATH_MTU, attr->path_mtu, IB_MTU_256, IB_MTU_2048 },
		{ "max_rd_atomic", IB_QP_MAX_QP_RD_ATOMIC, attr->max_rd_atomic, 0,
		  lim->requester_depth },
		{ "max_dest_rd_atomic", IB_QP_MAX_DEST_RD_ATOMIC, attr->max_dest_rd_atomic, 0,
		  lim->responder_depth },
		{ "alt_port_num", IB_QP_ALT_PATH, attr->alt_port_num, 1, lim->ports },
		{ "alt_pkey_index", IB_QP_ALT_PATH, attr->alt_pkey_index, 0, lim->pkeys - 1 },
	};

	for (range = ranges; range < ranges + ARRAY_SIZE(ranges); range++) {
		if (!(mask & range->attribute) ||
		    (range->value >= range->min && range->value <= range->max))
			continue;
		return mthca_refuse(qp->ibqp.device, -EINVAL,
				    "modify_qp of QP %#x: %s is %u, but can be %u to %u%s\n",
				    qp->qpn, range->name, range->value, range->min, range->max,
				    range->attribute == IB_QP_PATH_MTU ? " (256 to 2048 bytes)" :
									 "");
	}
	return 0;
}

int mthca_check_qp_change(struct mthca_qp *qp, const struct ib_qp_attr *attr, int mask,
			  enum ib_qp_state from, enum ib_qp_state to)
{
	lockdep_assert_held(&qp->lock);
	if (from > IB_QPS_ERR || to > IB_QPS_ERR)
		return mthca_refuse(qp->ibqp.device, -EINVAL,
				    "modify_qp of QP %#x: no such state\n", qp->qpn);
	/* The card can leave other states by itself, but never RESET. */
	if (qp->state == IB_QPS_RESET && (from != IB_QPS_RESET || to == IB_QPS_ERR))
		return mthca_refuse(qp->ibqp.device, -EINVAL,
				    "modify_qp of QP %#x: it is in RESET, and can go only to INIT\n",
				    qp->qpn);
	if (!ib_modify_qp_is_ok(from, to, qp->ibqp.qp_type, mask))
		return mthca_refuse_mask(qp, mask, from, to);
	return mthca_check_qp_ranges(qp, attr, mask);
}
