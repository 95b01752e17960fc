// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A turn of a ping-pong: post a receive, send, and poll both completions, as
 * ibv_rc_pingpong does. The time includes the program's own few steps. The fake card
 * writes the completions beforehand, so that a turn can be timed in one piece.
 */
#include "fake.h"
#include "timer.h"
#include "turn.h"

#define DEPTH 32
#define WARM_TURNS 16
#define LKEY 1
#define OPCODE_SEND 0x0a
#define OPCODE_RECEIVED 0x04
/* Emptying the caches takes far longer than a turn. */
#define COLD_ROUNDS 15

enum { SEND_ID = 1, RECV_ID = 2 };

static uint8_t payload[16];

static inline int post_receive(struct ibv_qp *qp)
{
	struct ibv_sge sge = { (uintptr_t)payload, sizeof(payload), LKEY };
	struct ibv_recv_wr wr = { RECV_ID, NULL, &sge, 1 }, *bad;

	return ibv_post_recv(qp, &wr, &bad);
}

static inline int post_classic(struct ibv_qp *qp)
{
	struct ibv_sge sge = { (uintptr_t)payload, sizeof(payload), LKEY };
	struct ibv_send_wr wr, *bad;

	/* Clearing the whole request would take about as long as posting it. */
	wr.wr_id = SEND_ID;
	wr.next = NULL;
	wr.sg_list = &sge;
	wr.num_sge = 1;
	wr.opcode = IBV_WR_SEND;
	wr.send_flags = IBV_SEND_SIGNALED;
	return post_receive(qp) ?: ibv_post_send(qp, &wr, &bad);
}

static inline int post_extended(struct ibv_qp *qp, struct ibv_qp_ex *qp_ex)
{
	if (post_receive(qp))
		return -1;

	ibv_wr_start(qp_ex);
	qp_ex->wr_id = SEND_ID;
	qp_ex->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_send(qp_ex);
	ibv_wr_set_sge(qp_ex, LKEY, (uintptr_t)payload, sizeof(payload));
	return ibv_wr_complete(qp_ex);
}

static int classic_turn(struct ibv_qp *qp)
{
	struct ibv_wc wcs[2];

	CHECK(!post_classic(qp) && ibv_poll_cq(qp->send_cq, 2, wcs) == 2);
	CHECK(!wcs[0].status && wcs[0].wr_id == SEND_ID);
	CHECK(!wcs[1].status && wcs[1].wr_id == RECV_ID);
	return 1;
}

static int extended_turn(struct ibv_qp *qp, struct ibv_qp_ex *qp_ex, struct ibv_cq_ex *cq)
{
	struct ibv_poll_cq_attr attr = {};

	CHECK(!post_extended(qp, qp_ex) && !ibv_start_poll(cq, &attr));
	CHECK(!cq->status && cq->wr_id == SEND_ID);
	CHECK(!ibv_next_poll(cq));
	CHECK(!cq->status && cq->wr_id == RECV_ID);
	ibv_end_poll(cq);
	return 1;
}

static void time_on(const char *label, struct ibv_qp *qp, struct ibv_qp_ex *qp_ex, int rounds,
		    bool cold)
{
	verb_fn turn = qp_ex ? (verb_fn)extended_turn : (verb_fn)classic_turn;
	struct ibv_qp_attr ready = { .qp_state = IBV_QPS_RTS };
	struct ibv_cq *cq = qp->send_cq;
	int turns = cold ? 1 : WARM_TURNS;
	uint32_t done = 0;

	CHECK(!ibv_modify_qp(qp, &ready, IBV_QP_STATE));
	while (rounds--) {
		for (int i = 0; i < turns; i++, done++) {
			fake_complete_send(qp, done, OPCODE_SEND);
			fake_complete_recv(qp, done, OPCODE_RECEIVED);
		}
		if (cold)
			empty_the_caches();
		CHECK(timer_call((uintptr_t)qp, (uintptr_t)qp_ex, (uintptr_t)cq, turn,
				 turns) == turns);
	}
	timer_report(label);
	CHECK(!ibv_destroy_qp(qp) && !ibv_destroy_cq(cq));
}

static void time_classic(const char *label, struct ibv_pd *pd, int rounds, bool cold)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, 2 * DEPTH, NULL, NULL, 0);
	struct ibv_qp_init_attr attr = { NULL, cq, cq, NULL, { DEPTH, DEPTH, 1, 1 }, IBV_QPT_RC };
	struct ibv_qp *qp;

	CHECK(cq);
	qp = ibv_create_qp(pd, &attr);
	CHECK(qp);
	time_on(label, qp, NULL, rounds, cold);
}

static void time_extended(const char *label, struct ibv_pd *pd, int rounds)
{
	struct ibv_parent_domain_init_attr parent = {
		.pd = pd,
		.td = ibv_alloc_td(pd->context, &(struct ibv_td_init_attr){}),
	};
	struct ibv_cq_init_attr_ex cq_attr = {
		.cqe = 2 * DEPTH,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
	};
	struct ibv_qp_init_attr_ex attr = {
		.cap = { DEPTH, DEPTH, 1, 1 },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct ibv_qp *qp;

	/* Stock has neither thread domains nor these calls. */
	if (!parent.td)
		return;

	attr.pd = ibv_alloc_parent_domain(pd->context, &parent);
	cq_attr.parent_domain = attr.pd;
	attr.send_cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(pd->context, &cq_attr));
	attr.recv_cq = attr.send_cq;
	qp = ibv_create_qp_ex(pd->context, &attr);
	CHECK(qp);
	time_on(label, qp, ibv_qp_to_qp_ex(qp), rounds, false);
}

void time_turns(struct ibv_pd *pd, int rounds)
{
	time_classic("turn", pd, rounds, false);
	time_extended("extended turn", pd, rounds);
	time_classic("cold turn", pd, COLD_ROUNDS, true);
}
