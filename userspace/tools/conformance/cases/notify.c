// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Completion events: one for each arming, and none lost. */
#include <poll.h>

#include "conformance/end.h"

static struct ibv_comp_channel *new_channel(void)
{
	return own(CHANNEL, must(ibv_create_comp_channel(rig.context)));
}

/* Returns a sender whose peer's receives notify @channel. */
static struct end *new_notifying_pair(struct ibv_comp_channel *channel, int vector)
{
	struct ibv_cq *cq = must(ibv_create_cq(rig.context, DEFAULT_DEPTH, &rig, channel, vector));

	return new_pair_of((struct shape){}, (struct shape){ .recv_cq = own(CQ, cq) });
}

static bool has_event(struct ibv_comp_channel *channel, unsigned int seconds)
{
	struct pollfd events = { .fd = channel->fd, .events = POLLIN };

	return poll(&events, 1, (int)seconds * 1000) > 0;
}

static struct ibv_cq *take_event(struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq;
	void *context;

	if (!has_event(channel, options.patience))
		fail("no completion event");
	check_ok(ibv_get_cq_event(channel, &cq, &context));
	check(context == &rig);
	ibv_ack_cq_events(cq, 1);
	return cq;
}

static void expect_quiet(struct ibv_comp_channel *channel)
{
	settle();
	if (has_event(channel, 0))
		fail("unexpected completion event");
}

/* An event promises that the completion can already be polled. */
static void expect_notified(struct ibv_cq *cq, uint64_t id)
{
	struct ibv_wc wc;

	check(take_event(cq->channel) == cq);
	check_eq(ibv_poll_cq(cq, 1, &wc), 1);
	check_eq(wc.wr_id, id);
}

static void one_shot(void)
{
	struct end *end = new_notifying_pair(new_channel(), 0);
	struct ibv_cq *cq = end->peer->recv_cq;

	during("never armed");
	exchange(end);
	expect_quiet(cq->channel);

	during("armed twice");
	check_ok(ibv_req_notify_cq(cq, 0));
	check_ok(ibv_req_notify_cq(cq, 0));
	expect_quiet(cq->channel);
	deliver(end, 1, 1);
	expect_notified(cq, 1);

	during("fired");
	exchange(end);
	expect_quiet(cq->channel);
}

static void rearm(void)
{
	struct end *end = new_notifying_pair(new_channel(), 0);

	for (unsigned int id = 0; id < 100; id++) {
		during("arming %u", id);
		check_ok(ibv_req_notify_cq(end->peer->recv_cq, 0));
		deliver(end, id, 1);
		expect_notified(end->peer->recv_cq, id);
	}
}

static void post_solicited(struct end *end, enum ibv_wr_opcode opcode, uint64_t id)
{
	struct work work;

	work_init(&work, end, opcode, id, 0, SLOT);
	work.wr.send_flags |= IBV_SEND_SOLICITED;
	post_receive(end->peer, id, 0, SLOT);
	submit(end, &work.wr);
	expect_ok(end->send_cq, id);
}

static void solicited(void)
{
	struct end *end = new_notifying_pair(new_channel(), 0);
	struct ibv_cq *cq = end->peer->recv_cq;

	for (unsigned int id = 0; id < 2; id++) {
		bool write = id && rig.transport != IBV_QPT_UD;

		check_ok(ibv_req_notify_cq(cq, 1));
		exchange(end);
		expect_quiet(cq->channel);
		post_solicited(end, write ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_SEND, id);
		expect_notified(cq, id);
	}
}

static void errors_are_solicited(void)
{
	struct end *end = new_notifying_pair(new_channel(), 0);

	check_ok(ibv_req_notify_cq(end->peer->recv_cq, 1));
	post_receive(end->peer, 1, 0, SLOT);
	move_to(end->peer, IBV_QPS_ERR);
	expect_notified(end->peer->recv_cq, 1);
}

static void widening(void)
{
	struct end *end = new_notifying_pair(new_channel(), 0);

	check_ok(ibv_req_notify_cq(end->peer->recv_cq, 1));
	check_ok(ibv_req_notify_cq(end->peer->recv_cq, 0));
	deliver(end, 1, 1);
	expect_notified(end->peer->recv_cq, 1);
}

static void survives_resize(void)
{
	struct end *end = new_notifying_pair(new_channel(), 0);
	struct ibv_cq *cq = end->peer->recv_cq;

	exchange(end);
	check_ok(ibv_req_notify_cq(cq, 0));
	check_ok(ibv_resize_cq(cq, 4 * cq->cqe));
	deliver(end, 1, 1);
	expect_notified(cq, 1);
}

/* Two CQs on each vector, all on one channel and all firing together. */
static void every_vector(void)
{
	struct ibv_comp_channel *channel = new_channel();
	struct end *ends[64];
	int count = MIN(2 * rig.context->num_comp_vectors, (int)ARRAY_SIZE(ends));

	for (int index = 0; index < count; index++) {
		ends[index] = new_notifying_pair(channel, index / 2);
		check_ok(ibv_req_notify_cq(ends[index]->peer->recv_cq, 0));
	}
	for (int index = 0; index < count; index++)
		deliver(ends[index], index, 1);
	for (int taken = 0; taken < count; taken++) {
		struct ibv_cq *cq = take_event(channel);
		struct ibv_wc wc;

		check_eq(ibv_poll_cq(cq, 1, &wc), 1);
		check(wc.wr_id < (uint64_t)count && ends[wc.wr_id]->peer->recv_cq == cq);
	}
	expect_quiet(channel);
}

/* An event that nobody has read goes with its CQ. */
static void destroy_with_event_pending(void)
{
	struct ibv_comp_channel *channel = new_channel();
	struct end *end = new_notifying_pair(channel, 0);

	check_ok(ibv_req_notify_cq(end->peer->recv_cq, 0));
	deliver(end, 1, 1);
	check(has_event(channel, options.patience));
	check_errno(ibv_destroy_comp_channel(channel), EBUSY);
	release(end->peer->qp);
	release(end->peer->recv_cq);
	expect_quiet(channel);
}

const struct test_case notify_cases[] = {
	{ CASE(one_shot) },
	{ CASE(rearm) },
	{ CASE(solicited), RC | UC | UD },
	{ CASE(errors_are_solicited) },
	{ CASE(widening) },
	{ CASE(survives_resize) },
	{ CASE(every_vector) },
	{ CASE(destroy_with_event_pending) },
	{}
};
