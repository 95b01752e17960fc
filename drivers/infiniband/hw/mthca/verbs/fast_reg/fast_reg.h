/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the rest of the driver sees of fast registration. */
#ifndef MTHCA_FAST_REG_H
#define MTHCA_FAST_REG_H

#include "verbs/qp.h"

/**
 * DOC: Fast registration
 *
 * The cards have no work request that registers or invalidates memory. With
 * fast_reg=1 the driver imitates both for kernel consumers, by the commands
 * that register any region.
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
	bool peer_checks_invalidation;
	bool registers;			/* has had a REG_MR */
	struct mthca_held_wqe wqes[];	/* by slot */
};

/* What the successful NOP at @addr stands for. */
static __always_inline enum ib_wc_opcode mthca_gate_wc_opcode(const struct mthca_qp *qp, u32 addr)
{
	u32 slot = (addr - qp->sq.shape.base) >> qp->sq.shape.shift;

	return qp->gate && slot < qp->sq.shape.slots ? qp->gate->wqes[slot].wc_opcode : IB_WC_SEND;
}

#ifdef CONFIG_INFINIBAND_MTHCA_FAST_REG
int mthca_start_fast_reg(struct mthca_hca *hca);
void mthca_stop_fast_reg(struct mthca_hca *hca);
int mthca_gate_create(struct mthca_qp *qp);
void mthca_gate_wait_open(struct mthca_qp *qp);
void mthca_gate_explain_bad_request(const struct mthca_qp *qp);
#else
static inline int mthca_start_fast_reg(struct mthca_hca *hca)
{
	return 0;
}

static inline void mthca_stop_fast_reg(struct mthca_hca *hca)
{
}

static inline int mthca_gate_create(struct mthca_qp *qp)
{
	return 0;
}

static inline void mthca_gate_wait_open(struct mthca_qp *qp)
{
}

static inline void mthca_gate_explain_bad_request(const struct mthca_qp *qp)
{
}
#endif

#endif /* MTHCA_FAST_REG_H */
