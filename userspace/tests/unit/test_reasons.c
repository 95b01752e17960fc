// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A refusal says why, at libibverbs' debug level. */
#include "test.h"

#define CHECK_REASON(refused, text) CHECK((refused) && strstr(fake.reason, text))

TEST(control_verbs_say_why)
{
	struct ibv_qp_init_attr qp = {
		.send_cq = t.cq,
		.recv_cq = t.cq,
		.qp_type = IBV_QPT_RC,
		.cap.max_send_sge = 1000,
	};
	struct ibv_srq_init_attr srq = {};
	struct ibv_ah_attr ah = golden_ah_attr(false);

	fake.keeps_reasons = true;
	CHECK_REASON(!ibv_create_qp(t.pd, &qp), "1000 entries exceed max_sge");
	CHECK_REASON(!ibv_create_srq(t.pd, &srq), "max_wr is 0");
	CHECK_REASON(!ibv_create_cq(t.context, 0, NULL, NULL, 0), "cqe is 0");
	ah.port_num = 3;
	CHECK_REASON(!ibv_create_ah(t.pd, &ah), "there is no port 3");
}

TEST(posts_say_why)
{
	struct ibv_send_wr wr;

	fake.keeps_reasons = true;
	use_qp(IBV_QPT_UC, 4, 1);
	wr = golden_wr(IBV_WR_RDMA_READ);
	CHECK_REASON(post_send(&wr), "no such opcode");
	wr.opcode = IBV_WR_SEND;
	wr.num_sge = 100;
	CHECK_REASON(post_send(&wr), "more entries than max_send_sge");
	CHECK_REASON(post_sends(5, 0), "the send queue is full");
	CHECK_REASON(post_recvs(5, 0), "the receive queue is full");
	set_state(t.qp, IBV_QPS_RESET);
	CHECK_REASON(post_send(&wr), "is in RESET");
	CHECK_REASON(post_recvs(1, 0), "while in RESET");
}
