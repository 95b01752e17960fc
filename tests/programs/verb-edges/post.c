// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* One request, posted in some state of a QP that then reaches RTS, and how it completes. */
#include "edges.h"

static struct ibv_qp *new_qp_in_state(enum ibv_qp_type type)
{
	struct ibv_cq *cq = must(ibv_create_cq(bench.context, 2, NULL, NULL, 0));
	struct ibv_qp *qp = new_qp(bench.pd, type, cq, 1);

	qp_raise(qp, towards_itself(qp), arg("state"));
	return qp;
}

static void destroy(struct ibv_qp *qp)
{
	struct ibv_cq *cq = qp->recv_cq;

	check_ok(ibv_destroy_qp(qp));
	check_ok(ibv_destroy_cq(cq));
}

static void post_send(void)
{
	struct ibv_sge sges[] = { scratch_sge(arg("length")), scratch_sge(arg("length")) };
	struct ibv_send_wr *bad, wr = {
		.sg_list = sges, .num_sge = (int)arg("entries"), .opcode = arg("opcode"),
		.send_flags = arg("flags") | IBV_SEND_SIGNALED,
		.wr.rdma = { sges->addr, bench.mr->rkey },
	};
	struct ibv_qp *qp = new_qp_in_state(arg("type"));

	if (wr.opcode >= IBV_WR_ATOMIC_CMP_AND_SWP)
		wr.wr.atomic.rkey = bench.mr->rkey;
	if (succeeds("status", ibv_post_send(qp, &wr, &bad))) {
		post_receive(qp, 0);
		qp_raise(qp, towards_itself(qp), IBV_QPS_RTS);
		report("completion", next_completion(qp->send_cq).status);
	}
	destroy(qp);
}

/* A receive that is lost makes the send fail. */
static void post_recv(void)
{
	struct ibv_qp *qp = new_qp_in_state(IBV_QPT_RC);
	struct ibv_qp_attr attr = towards_itself(qp);
	struct ibv_recv_wr *bad, wr = {};

	attr.rnr_retry = 0;
	if (succeeds("status", ibv_post_recv(qp, &wr, &bad))) {
		qp_raise(qp, attr, IBV_QPS_RTS);
		report("completion", execute(qp, (struct ibv_send_wr){ .opcode = IBV_WR_SEND }));
	}
	destroy(qp);
}

const struct verb post_verbs[] = {
	{ "post_send", post_send },
	{ "post_recv", post_recv },
	{}
};
