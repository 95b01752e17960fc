// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Making, resizing and arming CQs. */
#include "edges.h"

#define MOST_FILLED	130

/* Leaves @count completions in the QP's receive CQ, numbered from 0. */
static void fill(struct ibv_qp *qp, unsigned int count, unsigned int send_flags)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND, .send_flags = send_flags };

	for (unsigned int i = 0; i < count; i++) {
		post_receive(qp, i);
		check_eq(execute(qp, wr), IBV_WC_SUCCESS);
	}
}

static unsigned int count_in_order(struct ibv_cq *cq)
{
	unsigned int count = 0;
	struct ibv_wc wc;

	while (ibv_poll_cq(cq, 1, &wc) == 1 && wc.status == IBV_WC_SUCCESS && wc.wr_id == count)
		count++;
	return count;
}

static struct ibv_qp *feeder(struct ibv_cq *cq)
{
	return connected(new_qp(bench.pd, IBV_QPT_RC, cq, MOST_FILLED));
}

/* A small CQ is filled to the brim. */
static void report_size(struct ibv_qp *qp)
{
	struct ibv_cq *cq = qp->recv_cq;
	unsigned int count = cq->cqe <= MOST_FILLED ? cq->cqe : 1;

	report("cqe", cq->cqe);
	fill(qp, count, 0);
	report("lost", count - count_in_order(cq));
	check_ok(ibv_destroy_qp(qp));
	check_ok(ibv_destroy_cq(cq));
}

static void create_cq(void)
{
	struct ibv_cq *cq;

	if (makes(cq, ibv_create_cq(bench.context, arg("cqe"), NULL, NULL, arg("vector"))))
		report_size(feeder(cq));
}

static void create_cq_ex(void)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = arg("cqe"), .comp_mask = arg("comp_mask"), .flags = arg("flags"),
		.wc_flags = arg("wc_flags"),
	};
	struct ibv_cq_ex *cq;

	if (makes(cq, ibv_create_cq_ex(bench.context, &attr)))
		report_size(feeder(ibv_cq_ex_to_cq(cq)));
}

static void resize_cq(void)
{
	struct ibv_cq *cq = must(ibv_create_cq(bench.context, arg("old_cqe"), NULL, NULL, 0));
	struct ibv_qp *qp = feeder(cq);

	fill(qp, arg("consumed"), 0);
	check_eq(count_in_order(cq), arg("consumed"));
	fill(qp, arg("pending"), 0);
	succeeds("status", ibv_resize_cq(cq, arg("cqe")));
	report("kept", count_in_order(cq));
	report_size(qp);
}

static struct ibv_cq *next_event(struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq;
	void *context;

	check_ok(ibv_get_cq_event(channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
	return cq;
}

/* Events keep their order, so a later one from another CQ shows that none came. */
static void req_notify_cq(void)
{
	struct ibv_comp_channel *channel = must(ibv_create_comp_channel(bench.context));
	struct ibv_cq *cq = must(ibv_create_cq(bench.context, 1, NULL, channel, 0));
	struct ibv_cq *later = must(ibv_create_cq(bench.context, 1, NULL, channel, 0));
	struct ibv_qp *qp = feeder(cq), *later_qp = feeder(later);
	unsigned int events = 0;

	succeeds("status", ibv_req_notify_cq(cq, arg("solicited_only")));
	check_ok(ibv_req_notify_cq(later, 0));
	fill(qp, 1, arg("solicited") ? IBV_SEND_SOLICITED : 0);
	fill(later_qp, 1, 0);
	while (next_event(channel) != later)
		events++;
	report("events", events);

	check_ok(ibv_destroy_qp(later_qp));
	check_ok(ibv_destroy_qp(qp));
	check_ok(ibv_destroy_cq(later));
	check_ok(ibv_destroy_cq(cq));
	check_ok(ibv_destroy_comp_channel(channel));
}

const struct verb cq_verbs[] = {
	{ "create_cq", create_cq },
	{ "create_cq_ex", create_cq_ex },
	{ "resize_cq", resize_cq },
	{ "req_notify_cq", req_notify_cq },
	{}
};
