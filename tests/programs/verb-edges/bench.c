// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Ordinary objects and loopback traffic, with which cases try out what they have made. */
#include <stdlib.h>
#include <time.h>

#include "common/options.h"
#include "edges.h"

#define CQ_DEPTH	255

struct bench bench;

void bench_open(void)
{
	struct ibv_ah_attr path;

	bench.context = device_open();
	port_query(&bench.port, bench.context, options.port);
	bench.pd = must(ibv_alloc_pd(bench.context));
	bench.cq = must(ibv_create_cq(bench.context, CQ_DEPTH, NULL, NULL, 0));
	bench.scratch = must(aligned_alloc(SCRATCH_BYTES, SCRATCH_BYTES));
	bench.mr = must(ibv_reg_mr(bench.pd, bench.scratch, SCRATCH_BYTES, FULL_ACCESS));
	path = port_path_to(&bench.port, &bench.port.address);
	bench.ah = must(ibv_create_ah(bench.pd, &path));
}

struct ibv_qp *new_qp(struct ibv_pd *pd, enum ibv_qp_type type, struct ibv_cq *recv_cq,
		      unsigned int depth)
{
	struct ibv_qp_init_attr init = {
		.send_cq = bench.cq, .recv_cq = recv_cq, .qp_type = type,
		.cap = { .max_send_wr = 2, .max_recv_wr = depth,
			 .max_send_sge = 1, .max_recv_sge = 1 },
	};

	return must(ibv_create_qp(pd, &init));
}

struct ibv_qp_attr towards_itself(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = qp_attr_towards(&bench.port, &bench.port.address);

	attr.dest_qp_num = qp->qp_num;
	return attr;
}

void connect_with(struct ibv_qp *qp, struct ibv_qp_attr attr)
{
	attr.qp_state = IBV_QPS_RESET;
	check_ok(ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	qp_raise(qp, attr, IBV_QPS_RTS);
}

struct ibv_qp *connected(struct ibv_qp *qp)
{
	connect_with(qp, towards_itself(qp));
	return qp;
}

struct ibv_sge scratch_sge(uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)bench.scratch, length, bench.mr->lkey };
}

void post_receive(struct ibv_qp *qp, uint64_t id)
{
	struct ibv_sge sge = scratch_sge(SCRATCH_BYTES);
	struct ibv_recv_wr *bad, wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1 };

	check_ok(ibv_post_recv(qp, &wr, &bad));
}

struct ibv_wc next_completion(struct ibv_cq *cq)
{
	time_t deadline = time(NULL) + options.patience;
	struct ibv_wc wc;
	int count;

	while (!(count = ibv_poll_cq(cq, 1, &wc)))
		check(time(NULL) < deadline);
	check_eq(count, 1);
	return wc;
}

enum ibv_wc_status execute(struct ibv_qp *qp, struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad;

	wr.send_flags |= IBV_SEND_SIGNALED;
	check_ok(ibv_post_send(qp, &wr, &bad));
	return next_completion(qp->send_cq).status;
}
