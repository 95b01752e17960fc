/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the rest of the driver sees of fast registration. */
#ifndef MTHCA_FAST_REG_H
#define MTHCA_FAST_REG_H

#include "verbs/qp.h"

/**
 * DOC: Fast registration
 *
 * The cards have no work request that registers or invalidates memory. The
 * driver imitates both for kernel consumers, by the commands that register any
 * region. consumers.c decides for which, and offer.c when the device says so.
 *
 * A post cannot wait for firmware. So it only notes what the region is to
 * become (region.c), and a work item runs the commands in numbered rounds
 * (round.c). Until that round has ended, the QP's later WQEs wait at its gate
 * (gate.c), where the card cannot see them. A signalled request is a NOP WQE
 * among those. Hence no send leaves before the key that it carries works, and
 * no invalidation completes, even as a flush, before its key is dead.
 */

/* What is needed to link a WQE later, and to report it if it is a NOP. */
struct mthca_held_wqe {
	u64 round;
	u8 opcode;
	u8 units;
	u8 wc_opcode;
	bool fence;
};

/* Of a kernel RC QP, under its send queue's lock. The held WQEs follow those posted. */
struct mthca_gate {
	struct mthca_qp *qp;
	struct list_head link;		/* in closed_gates, under that list's lock */
	u64 round;			/* which the next WQE must wait for */
	u64 ended;			/* the last round that is known to have ended */
	u32 held;
	struct mthca_wqe_slot *last_held;
	bool registers;			/* has had a REG_MR */
	bool met_invalidation;		/* its peer has probably sent with invalidate */
	struct mthca_held_wqe wqes[];	/* by slot */
};

/* @slot follows the held ones, and has the WQE for @wr. */
static inline void mthca_gate_hold(struct mthca_gate *gate, struct mthca_wqe_slot *slot,
				   const struct ib_send_wr *wr, int opcode, int units)
{
	slot->wr_id = wr->wr_id;
	gate->wqes[slot - gate->qp->sq.slots] = (struct mthca_held_wqe){
		.round = gate->round,
		.opcode = opcode,
		.units = units,
		.wc_opcode = wr->opcode == IB_WR_REG_MR ? IB_WC_REG_MR : IB_WC_LOCAL_INV,
		.fence = wr->send_flags & IB_SEND_FENCE,
	};
	gate->last_held = slot;
	gate->held++;
}

/* What the successful NOP at @addr stands for. */
static __always_inline enum ib_wc_opcode mthca_gate_wc_opcode(const struct mthca_qp *qp, u32 addr)
{
	u32 slot = (addr - qp->sq.shape.base) >> qp->sq.shape.shift;

	return qp->gate && slot < qp->sq.shape.slots ? qp->gate->wqes[slot].wc_opcode : IB_WC_SEND;
}

#ifdef CONFIG_INFINIBAND_MTHCA_FAST_REG
/* setup.c */
int mthca_start_fast_reg(struct mthca_hca *hca);
void mthca_stop_fast_reg(struct mthca_hca *hca);

/* offer.c */
void mthca_offer_end_registration(struct mthca_dev *dev);
void mthca_offer_count_contexts(struct mthca_dev *dev, int change);

/* consumers.c */
bool mthca_global_key_is_a_setting(const struct ib_pd *pd);
bool mthca_may_send_with_invalidate(const struct mthca_qp *qp);
int mthca_admit_pd(struct ib_pd *pd);
void mthca_dismiss_pd(struct ib_pd *pd);
int mthca_admit_qp(const struct mthca_qp *qp, const struct ib_qp_init_attr *init);

/* gate.c */
int mthca_gate_add_qp(struct mthca_qp *qp);
void mthca_gate_remove_qp(struct mthca_qp *qp);
void mthca_gate_pass(struct mthca_gate *gate);
void mthca_gate_wait_open(struct mthca_qp *qp);

/* region.c */
int mthca_request_key_change(struct mthca_gate *gate, const struct ib_send_wr *wr, bool signalled,
			     bool alone);

/* invalidation.c */
void mthca_explain_bad_request(const struct mthca_qp *qp);

/* selftest.c */
void mthca_test_nops_soon(struct mthca_dev *dev);
#else
static inline int mthca_start_fast_reg(struct mthca_hca *hca) { return 0; }
static inline void mthca_stop_fast_reg(struct mthca_hca *hca) {}
static inline void mthca_offer_end_registration(struct mthca_dev *dev) {}
static inline void mthca_offer_count_contexts(struct mthca_dev *dev, int change) {}
static inline bool mthca_global_key_is_a_setting(const struct ib_pd *pd) { return false; }
static inline bool mthca_may_send_with_invalidate(const struct mthca_qp *qp) { return false; }
static inline int mthca_admit_pd(struct ib_pd *pd) { return 0; }
static inline void mthca_dismiss_pd(struct ib_pd *pd) {}

static inline int mthca_admit_qp(const struct mthca_qp *qp, const struct ib_qp_init_attr *init)
{
	return 0;
}

static inline int mthca_gate_add_qp(struct mthca_qp *qp) { return 0; }
static inline void mthca_gate_remove_qp(struct mthca_qp *qp) {}
static inline void mthca_gate_pass(struct mthca_gate *gate) {}

static inline int mthca_request_key_change(struct mthca_gate *gate, const struct ib_send_wr *wr,
					   bool signalled, bool alone)
{
	return -EINVAL;
}

static inline void mthca_gate_wait_open(struct mthca_qp *qp) {}
static inline void mthca_explain_bad_request(const struct mthca_qp *qp) {}
static inline void mthca_test_nops_soon(struct mthca_dev *dev) {}
#endif

#endif /* MTHCA_FAST_REG_H */
