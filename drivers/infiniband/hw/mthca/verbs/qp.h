/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Queue pairs. */
#ifndef MTHCA_VERBS_QP_H
#define MTHCA_VERBS_QP_H

#include "verbs/queue.h"

/* Attributes that the card's QP context does not hold, or not exactly. */
struct mthca_qp_settings {
	int access;
	u32 qkey;
	u32 first_recv_psn;
	u16 pkey_index;
	u8 requester_depth;
	u8 responder_depth;
	u8 rate;
	u8 alt_rate;
	u8 alt_port;
	bool drain_event;
	bool may_migrate;
};

struct mthca_qp {
	struct ib_qp ibqp;
	struct mthca_wq sq;
	struct mthca_wq rq;
	struct mthca_queue_mem mem;
	u32 qpn;
	u16 opcodes;			/* a bit for each that it can send */
	u16 open_opcodes;		/* the same, or none while its gate is closed */
	enum mthca_service service;
	enum ib_qp_state state;
	u8 port;
	bool signal_all;
	bool stopped;			/* a dead card has been made to forget it */

	struct mutex lock;		/* protects state, stopped, settings and memberships */
	struct mthca_qp_settings settings;
	struct list_head memberships;
	struct mthca_ucontext *owner;
	u32 max_inline;
	struct mthca_gate *gate;	/* once its PD has a region for fast registration */
	struct hlist_node pd_link;	/* in its PD's kernel_qps */

	/* By enum ib_event_type */
	unsigned long known_events;	/* its owner needs no news of these */
	unsigned long made_up_events;	/* the card may yet send these */

	/* Special QPs build their own packet headers. */
	struct mthca_buf headers;
	u32 send_psn;
};

#define to_mthca_qp(ptr)	container_of(ptr, struct mthca_qp, ibqp)

void mthca_qp_capacity(const struct mthca_qp *qp, struct ib_qp_cap *cap);
int mthca_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata);
int mthca_qp_reset(struct mthca_qp *qp, bool destroying);
void mthca_stop_all_qps(struct mthca_dev *dev);
int mthca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);
int mthca_check_qp_change(struct mthca_qp *qp, const struct ib_qp_attr *attr, int mask,
			  enum ib_qp_state from, enum ib_qp_state to);
int mthca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata);
int mthca_qp_query_card(struct mthca_qp *qp, struct ib_qp_attr *attr);
int mthca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_qp_init_attr *init);
int mthca_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
int mthca_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);

#endif /* MTHCA_VERBS_QP_H */
