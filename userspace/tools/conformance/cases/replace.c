// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Destroying an object waits until its events are acknowledged. Meanwhile the
 * thread that holds such an event can make a replacement, and use it.
 */
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "conformance/end.h"

/* Some providers deadlock here, and need not be given a whole case's time. */
#define CREATE_SECONDS 10
#define REPLACEMENTS 3

static void await(int fd)
{
	struct pollfd events = { .fd = fd, .events = POLLIN };

	check_eq(poll(&events, 1, (int)options.patience * 1000), 1);
}

static struct ibv_async_event hold_event(enum ibv_event_type type)
{
	struct ibv_async_event event;

	for (;;) {
		await(rig.context->async_fd);
		check_ok(ibv_get_async_event(rig.context, &event));
		if (event.event_type == type)
			return event;
		ibv_ack_async_event(&event);
	}
}

struct destroyer {
	pthread_t thread;
	struct owned_object doomed;
};

static void *run_destroyer(void *argument)
{
	destroy(((struct destroyer *)argument)->doomed);
	return NULL;
}

static struct end *new_pair_on_srq(void)
{
	struct ibv_srq_attr attr = { .max_wr = DEFAULT_DEPTH, .max_sge = 2 };

	return new_pair_of((struct shape){}, (struct shape){ .srq = new_srq(&attr) });
}

/* Each replacement has every kind of queue. Nothing tells when the destroyer has begun to wait. */
static struct end *replace(void *object, struct destroyer *destroyer)
{
	struct end *first = NULL;

	destroyer->doomed = disown(object);
	check_ok(pthread_create(&destroyer->thread, NULL, run_destroyer, destroyer));
	for (unsigned int count = 0; count < REPLACEMENTS; count++) {
		unsigned int seconds_left;
		struct end *end;

		settle();
		seconds_left = alarm(CREATE_SECONDS);
		end = new_pair_on_srq();
		alarm(seconds_left);
		deliver(end, 1, 1);
		first = first ?: end;
	}
	check_errno(pthread_tryjoin_np(destroyer->thread, NULL), EBUSY);
	return first;
}

/* The old object takes nothing of the new one's with it. */
static void finish(struct destroyer *destroyer, struct end *replacement)
{
	check_ok(pthread_join(destroyer->thread, NULL));
	expect_ok(replacement->peer->recv_cq, 1);
	exchange(replacement);
}

static void replace_then_acknowledge(struct ibv_async_event event, void *object)
{
	struct destroyer destroyer;
	struct end *replacement = replace(object, &destroyer);

	ibv_ack_async_event(&event);
	finish(&destroyer, replacement);
}

static void qp(void)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };
	struct end *end = new_pair((struct shape){});

	check_ok(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
	replace_then_acknowledge(hold_event(IBV_EVENT_SQ_DRAINED), end->qp);
}

static void srq(void)
{
	struct end *end = new_pair_on_srq();
	struct ibv_srq *shared = end->peer->qp->srq;
	struct ibv_async_event event;

	post_receive(end->peer, 0, 0, SLOT);
	post_receive(end->peer, 1, SLOT, SLOT);
	check_ok(ibv_modify_srq(shared, &(struct ibv_srq_attr){ .srq_limit = 2 }, IBV_SRQ_LIMIT));
	post(end, IBV_WR_SEND, 0, 0, SLOT);
	event = hold_event(IBV_EVENT_SRQ_LIMIT_REACHED);
	release(end->peer->qp);
	replace_then_acknowledge(event, shared);
}

static void cq(void)
{
	struct ibv_comp_channel *channel = own(CHANNEL, must(ibv_create_comp_channel(rig.context)));
	struct ibv_cq *notifying = own(CQ, must(ibv_create_cq(rig.context, 4, NULL, channel, 0)));
	struct end *end = new_pair_of((struct shape){}, (struct shape){ .recv_cq = notifying });
	struct destroyer destroyer;
	struct end *replacement;
	void *context;

	check_ok(ibv_req_notify_cq(notifying, 0));
	deliver(end, 0, 1);
	await(channel->fd);
	check_ok(ibv_get_cq_event(channel, &notifying, &context));
	release(end->peer->qp);
	replacement = replace(notifying, &destroyer);
	ibv_ack_cq_events(notifying, 1);
	finish(&destroyer, replacement);
}

const struct test_case replace_cases[] = {
	{ CASE(qp) },
	{ CASE(srq) },
	{ CASE(cq) },
	{}
};
