// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * usage: cq-waiter VECTOR [MORE_CQS]
 *
 * Has one CQ with a completion channel. Prints its QP's number, and then obeys
 * lines of input, echoing each when it is done:
 *
 * arm       asks for an event
 * complete  causes a completion, and polls it
 * wait      takes an event
 * quiet     checks that no event is waiting
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/check.h"
#include "common/port.h"

#define PATIENCE_MS 60000

static struct ibv_comp_channel *channel;
static struct ibv_cq *cq;
static struct ibv_qp *qp;

/* In ERR, each send completes without a port. */
static void create_failed_qp(struct ibv_pd *pd)
{
	struct ibv_srq_init_attr srq = { .attr = { 3, 1 } };
	struct ibv_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.srq = must(ibv_create_srq(pd, &srq)),
		.cap = { .max_send_wr = 4, .max_send_sge = 1 },
		.qp_type = IBV_QPT_UC,
	};
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };

	qp = must(ibv_create_qp(pd, &init));
	check_ok(ibv_modify_qp(qp, &attr, qp_required_mask(IBV_QPT_UC, IBV_QPS_INIT)));
	attr.qp_state = IBV_QPS_ERR;
	check_ok(ibv_modify_qp(qp, &attr, IBV_QP_STATE));
}

static void complete(void)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND }, *bad;
	struct ibv_wc wc;

	check_ok(ibv_post_send(qp, &wr, &bad));
	while (!ibv_poll_cq(cq, 1, &wc))
		poll(NULL, 0, 1);
	check_eq(wc.status, IBV_WC_WR_FLUSH_ERR);
}

static bool event_within(int milliseconds)
{
	return poll(&(struct pollfd){ .fd = channel->fd, .events = POLLIN }, 1, milliseconds);
}

static void take_event(void)
{
	void *context;

	check(event_within(PATIENCE_MS));
	check_ok(ibv_get_cq_event(channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
}

static void obey(const char *line)
{
	if (!strcmp(line, "arm\n"))
		check_ok(ibv_req_notify_cq(cq, 0));
	else if (!strcmp(line, "complete\n"))
		complete();
	else if (!strcmp(line, "wait\n"))
		take_event();
	else if (!strcmp(line, "quiet\n"))
		check(!event_within(0));
	else
		fail("unknown command %s", line);
}

int main(int argc, char **argv)
{
	struct ibv_context *context = device_open();
	char line[16];
	int vector;

	check(argc == 2 || argc == 3);
	vector = atoi(argv[1]);
	channel = must(ibv_create_comp_channel(context));
	cq = must(ibv_create_cq(context, 7, NULL, channel, vector));
	for (int more = argc == 3 ? atoi(argv[2]) : 0; more > 0; more--)
		must(ibv_create_cq(context, 1, NULL, NULL, vector));
	create_failed_qp(must(ibv_alloc_pd(context)));

	setlinebuf(stdout);
	printf("%u\n", qp->qp_num);
	while (fgets(line, sizeof(line), stdin)) {
		obey(line);
		fputs(line, stdout);
	}
	return 0;
}
