// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * usage: event-maker
 *
 * Has queues that can each cause an asynchronous event. Prints a line when they are
 * ready, and then answers each line of input with a line:
 *
 * cause     causes the events, and answers when the card has acted
 * N         waits for N events, and names those and any others that have come
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/check.h"
#include "common/port.h"

#define PATIENCE_MS 60000
#define WRONG_KEY 0xbad

static struct port port;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_srq *srq;
static struct ibv_qp *sender, *listener, *intruder, *victim, *draining, *leaving, *migrating;
static struct ibv_qp *overrunning;

/* An object's context is its name. */
static struct ibv_qp *new_qp(const char *name, struct ibv_cq *its_cq, struct ibv_srq *its_srq)
{
	struct ibv_qp_init_attr init = {
		.qp_context = (void *)name,
		.send_cq = its_cq,
		.recv_cq = its_cq,
		.srq = its_srq,
		.cap = { .max_send_wr = 8, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1,
			 .max_inline_data = 1 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	return must(ibv_create_qp(pd, &init));
}

static void connect_to(struct ibv_qp *qp, const struct ibv_qp *peer, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = qp_attr_towards(&port, &port.address);

	attr.dest_qp_num = peer->qp_num;
	qp_raise(qp, attr, state);
}

static struct ibv_qp *new_loop(const char *name, struct ibv_cq *its_cq, struct ibv_srq *its_srq)
{
	struct ibv_qp *qp = new_qp(name, its_cq, its_srq);

	connect_to(qp, qp, IBV_QPS_RTS);
	return qp;
}

static void move(struct ibv_qp *qp, enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = { .qp_state = state, .en_sqd_async_notify = 1 };

	check_ok(ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask));
}

static void set_migration(struct ibv_qp *qp, enum ibv_mig_state state, int mask)
{
	struct ibv_qp_attr attr = {
		.path_mig_state = state,
		.alt_ah_attr = port_path_to(&port, &port.address),
		.alt_port_num = port.num,
		.alt_timeout = 14,
	};

	check_ok(ibv_modify_qp(qp, &attr, IBV_QP_PATH_MIG_STATE | mask));
}

static void post(struct ibv_qp *qp, enum ibv_wr_opcode opcode, int bytes)
{
	struct ibv_sge byte = { .addr = (uintptr_t)"", .length = 1 };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &byte,
		.num_sge = bytes,
		.opcode = opcode,
		.send_flags = IBV_SEND_INLINE,
		.wr.rdma.rkey = WRONG_KEY,
	};

	check_ok(ibv_post_send(qp, &wr, &bad));
}

static void complete(struct ibv_qp *qp, enum ibv_wr_opcode opcode, int bytes)
{
	struct ibv_wc wc = {};

	post(qp, opcode, bytes);
	while (wc.qp_num != qp->qp_num)
		if (!ibv_poll_cq(cq, 1, &wc))
			poll(NULL, 0, 1);
}

static void prepare(void)
{
	struct ibv_srq_init_attr shared = { .srq_context = "srq", .attr = { 3, 1 } };
	struct ibv_srq_attr limit = { .srq_limit = 1 };
	struct ibv_recv_wr *bad, receive = {};

	pd = must(ibv_alloc_pd(port.context));
	cq = must(ibv_create_cq(port.context, 63, "cq", NULL, 0));
	srq = must(ibv_create_srq(pd, &shared));
	check_ok(ibv_post_srq_recv(srq, &receive, &bad));
	check_ok(ibv_modify_srq(srq, &limit, IBV_SRQ_LIMIT));

	sender = new_qp("sender", cq, NULL);
	listener = new_qp("listener", cq, srq);
	connect_to(sender, listener, IBV_QPS_RTS);
	connect_to(listener, sender, IBV_QPS_RTR);
	intruder = new_qp("intruder", cq, NULL);
	victim = new_qp("victim", cq, NULL);
	connect_to(intruder, victim, IBV_QPS_RTS);
	connect_to(victim, intruder, IBV_QPS_RTS);
	draining = new_loop("draining", cq, NULL);
	leaving = new_loop("leaving", cq, srq);
	overrunning = new_loop("overrunning",
			       must(ibv_create_cq(port.context, 1, "small-cq", NULL, 0)), NULL);
	migrating = new_loop("migrating", cq, NULL);
	set_migration(migrating, IBV_MIG_REARM, IBV_QP_ALT_PATH);
	complete(migrating, IBV_WR_RDMA_WRITE, 0);

	/* Nothing happens to these. */
	new_qp("unused", cq, srq);
	connect_to(new_qp("unanswered", cq, NULL), sender, IBV_QPS_RTR);
	must(ibv_create_srq(pd, &shared));
}

static void cause(void)
{
	complete(sender, IBV_WR_SEND, 0);
	complete(intruder, IBV_WR_RDMA_WRITE, 1);
	/* Its owner knows of its failure. */
	move(intruder, IBV_QPS_ERR, 0);
	move(draining, IBV_QPS_SQD, IBV_QP_EN_SQD_ASYNC_NOTIFY);
	move(leaving, IBV_QPS_ERR, 0);
	set_migration(migrating, IBV_MIG_MIGRATED, 0);
	for (int count = 0; count < 8; count++)
		post(overrunning, IBV_WR_RDMA_WRITE, 0);
	while (qp_query(overrunning, IBV_QP_STATE).qp_state != IBV_QPS_ERR)
		poll(NULL, 0, 1);
}

static const char *subject_of(const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		return event->element.cq->cq_context;
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		return event->element.srq->srq_context;
	case IBV_EVENT_QP_FATAL ... IBV_EVENT_PATH_MIG_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		return event->element.qp->qp_context;
	default:
		return "port";
	}
}

static void name_events(long count)
{
	struct pollfd waiting = { .fd = port.context->async_fd, .events = POLLIN };
	struct ibv_async_event event;

	for (; poll(&waiting, 1, count > 0 ? PATIENCE_MS : 0) > 0; count--) {
		check_ok(ibv_get_async_event(port.context, &event));
		printf("%s: %s;", subject_of(&event), ibv_event_type_str(event.event_type));
		ibv_ack_async_event(&event);
	}
}

int main(void)
{
	char line[16];

	port_query(&port, device_open(), 1);
	prepare();
	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		if (!strcmp(line, "cause\n"))
			cause();
		else
			name_events(strtol(line, NULL, 0));
		puts("");
	}
	return 0;
}
