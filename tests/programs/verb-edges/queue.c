// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Making QPs and SRQs, and changing SRQs. */
#include <string.h>

#include "edges.h"

static struct ibv_srq *new_srq(uint32_t max_wr)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = max_wr, .max_sge = 1 } };

	return must(ibv_create_srq(bench.pd, &init));
}

/* Counts the completions of an unsignalled write, which a signalled one follows. */
static void report_signalling(struct ibv_qp *qp)
{
	struct ibv_send_wr *bad, second = {
		.wr_id = 1, .opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED,
	};
	struct ibv_send_wr first = { .opcode = IBV_WR_RDMA_WRITE, .next = &second };
	unsigned int count = 0;

	check_ok(ibv_post_send(connected(qp), &first, &bad));
	while (next_completion(bench.cq).wr_id != second.wr_id)
		count++;
	report("signals_all", count);
}

static void report_qp(struct ibv_qp *qp, const struct ibv_qp_cap *cap)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	report("send_wr", cap->max_send_wr);
	report("recv_wr", cap->max_recv_wr);
	report("send_sge", cap->max_send_sge);
	report("recv_sge", cap->max_recv_sge);
	report("inline", cap->max_inline_data);
	check_ok(ibv_query_qp(qp, &attr, IBV_QP_CAP, &init));
	report("query_agrees", !memcmp(&init.cap, cap, sizeof(*cap)));
	report("sig_all", init.sq_sig_all);
	if (qp->qp_type == IBV_QPT_RC && cap->max_send_wr >= 2)
		report_signalling(qp);
	check_ok(ibv_destroy_qp(qp));
}

static void create_qp(void)
{
	struct ibv_qp_init_attr init = {
		.send_cq = arg("send_cq") ? bench.cq : NULL,
		.recv_cq = arg("recv_cq") ? bench.cq : NULL,
		.srq = arg("srq") ? new_srq(1) : NULL,
		.cap = { arg("send_wr"), arg("recv_wr"), arg("send_sge"), arg("recv_sge"),
			 arg("inline") },
		.qp_type = arg("type"), .sq_sig_all = arg("sig_all"),
	};
	struct ibv_qp *qp;

	if (makes(qp, ibv_create_qp(bench.pd, &init)))
		report_qp(qp, &init.cap);
	if (init.srq)
		check_ok(ibv_destroy_srq(init.srq));
}

static void create_qp_ex(void)
{
	struct ibv_qp_init_attr_ex init = {
		.send_cq = bench.cq, .recv_cq = bench.cq, .pd = bench.pd, .cap = { 2, 2, 1, 1 },
		.qp_type = arg("type"), .comp_mask = arg("comp_mask"),
		.create_flags = arg("flags"), .send_ops_flags = arg("send_ops"),
	};
	struct ibv_qp *qp;

	if (makes(qp, ibv_create_qp_ex(bench.context, &init)))
		report_qp(qp, &init.cap);
}

static void report_srq(struct ibv_srq *srq)
{
	struct ibv_srq_attr attr;

	check_ok(ibv_query_srq(srq, &attr));
	report("max_wr", attr.max_wr);
	report("max_sge", attr.max_sge);
	report("limit", attr.srq_limit);
	check_ok(ibv_destroy_srq(srq));
}

static void create_srq(void)
{
	struct ibv_srq_init_attr init = { .attr = { arg("max_wr"), arg("max_sge"), arg("limit") } };
	struct ibv_srq *srq;

	if (!makes(srq, ibv_create_srq(bench.pd, &init)))
		return;
	report("granted_wr", init.attr.max_wr);
	report("granted_sge", init.attr.max_sge);
	report_srq(srq);
}

static void create_srq_ex(void)
{
	struct ibv_srq_init_attr_ex init = {
		.attr = { .max_wr = 1, .max_sge = 1 }, .pd = bench.pd, .cq = bench.cq,
		.comp_mask = arg("comp_mask"), .srq_type = arg("type"),
	};
	struct ibv_srq *srq;

	if (makes(srq, ibv_create_srq_ex(bench.context, &init)))
		report_srq(srq);
}

/* The SRQ is full, so that no limit is reached as soon as it is set. */
static void modify_srq(void)
{
	struct ibv_srq_attr attr = { .max_wr = arg("max_wr"), .srq_limit = arg("limit") };
	struct ibv_srq *srq = new_srq(arg("size"));
	struct ibv_sge sge = scratch_sge(1);
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };
	unsigned int posted = 0;

	while (!ibv_post_srq_recv(srq, &wr, &bad))
		posted++;
	succeeds("status", ibv_modify_srq(srq, &attr, arg("mask")));
	report("posted", posted);
	report_srq(srq);
}

const struct verb queue_verbs[] = {
	{ "create_qp", create_qp },
	{ "create_qp_ex", create_qp_ex },
	{ "create_srq", create_srq },
	{ "create_srq_ex", create_srq_ex },
	{ "modify_srq", modify_srq },
	{}
};
