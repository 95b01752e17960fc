// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Making and connecting ends. */
#include "end.h"

/* So that nearly every case wraps the sequence space. */
#define FIRST_PSN (PSN_MASK - 2)

struct ibv_qp_init_attr plain_qp_init(struct ibv_cq *cq)
{
	return (struct ibv_qp_init_attr){
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 1, 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = rig.transport,
	};
}

static void create_qp(struct end *end, const struct shape *shape)
{
	struct ibv_qp_init_attr_ex init = {
		.send_cq = end->send_cq,
		.recv_cq = end->recv_cq,
		.srq = shape->srq,
		.cap = {
			.max_send_wr = shape->depth,
			.max_recv_wr = shape->srq ? 0 : shape->depth,
			.max_send_sge = shape->entries,
			.max_recv_sge = shape->srq ? 0 : shape->entries,
			.max_inline_data = shape->inline_bytes,
		},
		.qp_type = rig.transport,
		.sq_sig_all = !shape->selective,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = shape->pd,
		.send_ops_flags = shape->send_ops,
	};

	if (shape->send_ops) {
		init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		end->qp = own(QP, supported(ibv_create_qp_ex(rig.context, &init), "extended QPs"));
	} else {
		/* With nothing but a PD, this is ibv_create_qp(). */
		end->qp = own(QP, must(ibv_create_qp_ex(rig.context, &init)));
	}
	end->cap = init.cap;
}

struct end *new_end(struct shape shape)
{
	struct end *end = new_memory(sizeof(*end));
	int cq_entries;

	shape.depth = shape.depth ?: DEFAULT_DEPTH;
	shape.entries = shape.entries ?: 2;
	shape.pd = shape.pd ?: rig.pd;
	/* The device may round the depth up. */
	cq_entries = MIN(2 * (int)shape.depth + DEFAULT_DEPTH, rig.port.device.max_cqe);

	*end = (struct end){
		.send_cq = shape.send_cq ?: new_cq(cq_entries),
		.recv_cq = shape.recv_cq ?: new_cq(cq_entries),
		.size = shape.size ?: DEFAULT_SIZE,
		.attr = qp_attr_towards(&rig.port, &rig.port.address),
	};
	end->attr.sq_psn = FIRST_PSN;
	end->attr.rq_psn = FIRST_PSN;
	end->data = new_memory(end->size + GRH_BYTES);
	end->grh = (struct ibv_grh *)(end->data + end->size);
	end->mr = new_mr(shape.pd, end->data, end->size + GRH_BYTES, FULL_ACCESS);
	if (rig.transport == IBV_QPT_UD)
		end->ah = own(AH, must(ibv_create_ah(shape.pd, &end->attr.ah_attr)));
	create_qp(end, &shape);
	aim(end, end);
	return end;
}

void aim(struct end *end, struct end *peer)
{
	end->peer = peer;
	end->attr.dest_qp_num = peer->qp->qp_num;
}

void connect_pair(struct end *end)
{
	need_link();
	qp_raise(end->peer->qp, end->peer->attr, IBV_QPS_RTS);
	qp_raise(end->qp, end->attr, IBV_QPS_RTS);
}

static struct end *new_idle_pair_of(struct shape ours, struct shape theirs)
{
	struct end *end = new_end(ours);

	aim(end, new_end(theirs));
	aim(end->peer, end);
	return end;
}

struct end *new_idle_pair(struct shape shape)
{
	return new_idle_pair_of(shape, shape);
}

struct end *new_pair_of(struct shape ours, struct shape theirs)
{
	struct end *end = new_idle_pair_of(ours, theirs);

	connect_pair(end);
	return end;
}

struct end *new_pair(struct shape shape)
{
	return new_pair_of(shape, shape);
}

void move_to(struct end *end, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	check_ok(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE));
}

void expect_state(struct end *end, enum ibv_qp_state state)
{
	uint64_t waited = 0;

	for (;;) {
		struct ibv_qp_attr attr = qp_query(end->qp, IBV_QP_STATE);

		if (attr.qp_state == state && !(state == IBV_QPS_SQD && attr.sq_draining))
			return;
		if (!keep_waiting(&waited))
			fail("the QP is in state %d, expected %d", attr.qp_state, state);
	}
}

void reconnect_pair(struct end *end)
{
	move_to(end, IBV_QPS_RESET);
	move_to(end->peer, IBV_QPS_RESET);
	connect_pair(end);
}
