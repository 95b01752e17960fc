// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creating QPs, and what they do in each state. */
#include "conformance/end.h"

static void capacities(void)
{
	static const struct ibv_qp_cap requests[] = {
		{ 1, 1, 1, 1, 0 }, { 100, 100, 1, 1, 0 }, { 10, 5, 1, 4, 0 }, { 3, 7, 5, 2, 64 },
		{ 1, 0, 1, 0, 200 }, { 0, 1, 0, 1, 0 },
	};
	struct ibv_cq *cq = new_cq(1);

	for (size_t index = 0; index < ARRAY_SIZE(requests); index++) {
		const struct ibv_qp_cap *ask = &requests[index];
		struct ibv_qp_init_attr init = plain_qp_init(cq), queried;
		struct ibv_qp_attr attr;
		struct ibv_qp *qp;

		during("request %zu", index);
		init.cap = *ask;
		init.sq_sig_all = (int)ask->max_send_wr % 2;
		init.qp_context = &init;
		qp = own(QP, must(ibv_create_qp(rig.pd, &init)));
		check(init.cap.max_send_wr >= ask->max_send_wr);
		check(init.cap.max_recv_wr >= ask->max_recv_wr);
		check(init.cap.max_send_sge >= ask->max_send_sge);
		check(init.cap.max_recv_sge >= ask->max_recv_sge);
		check(init.cap.max_inline_data >= ask->max_inline_data);

		check_ok(ibv_query_qp(qp, &attr, IBV_QP_STATE | IBV_QP_CAP, &queried));
		check_eq(attr.qp_state, IBV_QPS_RESET);
		check_bytes(&attr.cap, &init.cap, sizeof(init.cap));
		check_bytes(&queried.cap, &init.cap, sizeof(init.cap));
		check_eq(queried.qp_type, rig.transport);
		check_eq(queried.sq_sig_all, init.sq_sig_all);
		check(queried.send_cq == cq && queried.recv_cq == cq && !queried.srq);
		check(queried.qp_context == &init);

		/* What was granted can be asked for. */
		own(QP, must(ibv_create_qp(rig.pd, &init)));
	}
}

#define CAP(member) .row.name = #member, .field = offsetof(struct ibv_qp_cap, member)

static const struct limit {
	struct row row;
	size_t field;
	size_t device_limit;	/* 0: not advertised */
} limits[] = {
	{ CAP(max_send_wr), offsetof(struct ibv_device_attr, max_qp_wr) },
	{ CAP(max_recv_wr), offsetof(struct ibv_device_attr, max_qp_wr) },
	{ CAP(max_send_sge), offsetof(struct ibv_device_attr, max_sge) },
	{ CAP(max_recv_sge), offsetof(struct ibv_device_attr, max_sge) },
	{ CAP(max_inline_data), 0 },
};

static void beyond(void)
{
	const struct limit *limit = rig.row;
	uint32_t values[] = { 1 << 24, INT32_MAX, 1U << 31, UINT32_MAX - 3, UINT32_MAX };
	struct ibv_cq *cq = new_cq(1);

	if (limit->device_limit)
		values[0] = *(int *)((void *)&rig.port.device + limit->device_limit) + 1;
	for (size_t index = 0; index < ARRAY_SIZE(values); index++) {
		struct ibv_qp_init_attr init = plain_qp_init(cq);

		during("asking for %u", values[index]);
		*(uint32_t *)((void *)&init.cap + limit->field) = values[index];
		check_refused(ibv_create_qp(rig.pd, &init), EINVAL);
	}
}

static void unknown_type(void)
{
	struct ibv_qp_init_attr init = plain_qp_init(new_cq(1));

	init.qp_type = IBV_QPT_UD + 2; /* NOLINT(*EnumCastOutOfRange): the point of the case */
	check_refused(ibv_create_qp(rig.pd, &init), ANY_ERRNO);
}

static void one_way(void)
{
	struct end *end = new_idle_pair((struct shape){}), *peer = end->peer;
	struct ibv_qp_init_attr sender = plain_qp_init(end->send_cq);
	struct ibv_qp_init_attr receiver = plain_qp_init(peer->recv_cq);

	sender.cap = (struct ibv_qp_cap){ .max_send_wr = 1, .max_send_sge = 1 };
	receiver.cap = (struct ibv_qp_cap){ .max_recv_wr = 1, .max_recv_sge = 2 };
	end->qp = own(QP, must(ibv_create_qp(rig.pd, &sender)));
	peer->qp = own(QP, must(ibv_create_qp(rig.pd, &receiver)));
	aim(end, peer);
	aim(peer, end);
	connect_pair(end);
	exchange(end);
	exchange(end);
}

/* More QPs than fit a page of doorbell records or of a number table. */
static void many(void)
{
	struct end *end = new_idle_pair((struct shape){}), *peer = end->peer;
	struct ibv_qp *qps[280];

	for (size_t index = 0; index < ARRAY_SIZE(qps); index++) {
		struct ibv_qp_init_attr init = plain_qp_init(end->send_cq);

		init.recv_cq = peer->recv_cq;
		qps[index] = own(QP, must(ibv_create_qp(rig.pd, &init)));
		check(qps[index]->qp_num > 1 && qps[index]->qp_num < PSN_MASK);
		for (size_t earlier = 0; earlier < index; earlier++)
			check(qps[earlier]->qp_num != qps[index]->qp_num);
	}
	for (size_t index = 0; index < ARRAY_SIZE(qps) / 2; index += 3) {
		end->qp = qps[index];
		peer->qp = qps[ARRAY_SIZE(qps) - 1 - index];
		aim(end, peer);
		aim(peer, end);
		connect_pair(end);
		transfer(end, IBV_WR_SEND, 0, SLOT);
	}
}

/* A receive may be posted in INIT, and in RTR the QP answers. */
static void receives_before_rts(void)
{
	struct end *end = new_idle_pair((struct shape){}), *peer = end->peer;

	qp_raise(peer->qp, peer->attr, IBV_QPS_INIT);
	post_receive(peer, 1, 0, SLOT);
	qp_raise(peer->qp, peer->attr, IBV_QPS_RTR);
	qp_raise(end->qp, end->attr, IBV_QPS_RTS);
	post(end, IBV_WR_SEND, 1, 0, SLOT);
	expect_ok(peer->recv_cq, 1);
	expect_ok(end->send_cq, 1);
}

static void established_event(void)
{
	struct end *end = new_idle_pair((struct shape){});

	qp_raise(end->peer->qp, end->peer->attr, IBV_QPS_RTR);
	qp_raise(end->qp, end->attr, IBV_QPS_RTS);
	exchange(end);
	expect_event(IBV_EVENT_COMM_EST, end->peer->qp);
	exchange(end);
	expect_no_event(IBV_EVENT_COMM_EST);
}

/* The requester tries again until the responder is ready. */
static void late_responder(void)
{
	struct end *end = new_idle_pair((struct shape){}), *peer = end->peer;

	qp_raise(peer->qp, peer->attr, IBV_QPS_INIT);
	post_receive(peer, 1, 0, SLOT);
	qp_raise(end->qp, end->attr, IBV_QPS_RTS);
	post(end, IBV_WR_SEND, 1, 0, SLOT);
	expect_idle(peer->recv_cq);
	qp_raise(peer->qp, peer->attr, IBV_QPS_RTR);
	expect_ok(peer->recv_cq, 1);
	expect_ok(end->send_cq, 1);
}

static void start_draining(struct end *end)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };

	check_ok(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
}

static void drained_holds_sends(void)
{
	struct end *end = new_pair((struct shape){});

	exchange(end);
	start_draining(end);
	expect_event(IBV_EVENT_SQ_DRAINED, end->qp);
	expect_state(end, IBV_QPS_SQD);
	for (unsigned int id = 0; id < 3; id++) {
		post_receive(end->peer, id, 0, SLOT);
		post(end, IBV_WR_SEND, id, 0, SLOT);
	}
	expect_idle(end->peer->recv_cq);
	exchange(end->peer);

	move_to(end, IBV_QPS_RTS);
	expect_run(end->send_cq, 0, 3, IBV_WC_SUCCESS);
	expect_run(end->peer->recv_cq, 0, 3, IBV_WC_SUCCESS);
}

static void drained_event_only_on_request(void)
{
	struct end *end = new_pair((struct shape){});

	move_to(end, IBV_QPS_SQD);
	expect_state(end, IBV_QPS_SQD);
	expect_no_event(IBV_EVENT_SQ_DRAINED);
}

/* Wherever the drain catches the queue, nothing is lost or repeated. */
static void drain_under_traffic(void)
{
	struct end *end = new_pair((struct shape){});

	for (unsigned int round = 0; round < 4; round++) {
		for (unsigned int id = 0; id < DEFAULT_DEPTH; id++) {
			post_receive(end->peer, id, 0, DEFAULT_SIZE);
			post(end, IBV_WR_SEND, id, 0, DEFAULT_SIZE);
		}
		start_draining(end);
		expect_event(IBV_EVENT_SQ_DRAINED, end->qp);
		move_to(end, IBV_QPS_RTS);
		expect_run(end->send_cq, 0, DEFAULT_DEPTH, IBV_WC_SUCCESS);
		expect_run(end->peer->recv_cq, 0, DEFAULT_DEPTH, IBV_WC_SUCCESS);
	}
}

const struct test_case qp_cases[] = {
	{ CASE(capacities), RC | UC | UD },
	{ CASE(beyond), ROWS(limits) },
	{ CASE(unknown_type) },
	{ CASE(one_way), RC | UC | UD },
	{ CASE(many) },
	{ CASE(receives_before_rts), RC | UC | UD },
	{ CASE(established_event), RC | UC },
	{ CASE(late_responder) },
	{ CASE(drained_holds_sends), RC | UC | UD },
	{ CASE(drained_event_only_on_request) },
	{ CASE(drain_under_traffic) },
	{}
};
