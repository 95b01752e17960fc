// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Uses a card without reading asynchronous events, in the process that opened it, in one
 * that imported it and in forked children. It prints "ready", and exits with 0 once each
 * has learnt that the card has stopped. No port need be active.
 */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/check.h"
#include "common/options.h"
#include "common/port.h"

#define PAUSE_US	50000
#define UNPOLLED_ID	77

struct user {
	struct port port;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *idle_cq;
	struct ibv_cq *classic_cq;	/* these two hold a completion each */
	struct ibv_cq_ex *extended_cq;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
};

static struct ibv_qp *new_qp(struct user *user, struct ibv_cq *cq)
{
	struct ibv_qp_attr attr = qp_attr_towards(&user->port, &(struct address){ .lid = 1 });
	struct ibv_qp_init_attr_ex init = {
		.send_cq = cq, .recv_cq = cq, .cap = { 4, 4, 1, 1 }, .qp_type = IBV_QPT_UC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = user->pd, .send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct ibv_qp *qp = must(ibv_create_qp_ex(user->port.context, &init));

	attr.path_mtu = IBV_MTU_256;
	qp_raise(qp, attr, IBV_QPS_RTS);
	return qp;
}

static void leave_a_completion(struct user *user, struct ibv_cq *cq)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
	struct ibv_recv_wr *bad, wr = { .wr_id = UNPOLLED_ID };
	struct ibv_qp *qp = new_qp(user, cq);
	void *unused;

	check_ok(ibv_post_recv(qp, &wr, &bad));
	check_ok(ibv_req_notify_cq(cq, 0));
	check_ok(ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	check_ok(ibv_get_cq_event(user->channel, &cq, &unused));
}

static void set_up(struct user *user, struct ibv_context *context)
{
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 4, .max_sge = 1 } };
	struct ibv_cq_init_attr_ex cq = { .cqe = 4 };

	port_query(&user->port, context, options.port);
	user->pd = must(ibv_alloc_pd(context));
	user->channel = must(ibv_create_comp_channel(context));
	cq.channel = user->channel;
	user->idle_cq = must(ibv_create_cq(context, 4, NULL, user->channel, 0));
	user->classic_cq = must(ibv_create_cq(context, 4, NULL, user->channel, 0));
	user->extended_cq = must(ibv_create_cq_ex(context, &cq));
	user->srq = must(ibv_create_srq(user->pd, &srq));
	user->qp = new_qp(user, user->idle_cq);
	leave_a_completion(user, user->classic_cq);
	leave_a_completion(user, ibv_cq_ex_to_cq(user->extended_cq));
	check_ok(ibv_req_notify_cq(user->idle_cq, 0));
}

static void check_polls(struct user *user)
{
	struct ibv_cq_ex *cq = user->extended_cq;
	struct ibv_poll_cq_attr attr = {};
	struct ibv_wc wcs[2];

	check_eq(ibv_poll_cq(user->classic_cq, 2, wcs), 1);
	check_eq(wcs[0].wr_id, UNPOLLED_ID);
	check_errno(-ibv_poll_cq(user->classic_cq, 2, wcs), EIO);

	check_ok(ibv_start_poll(cq, &attr));
	check_eq(cq->wr_id, UNPOLLED_ID);
	check_errno(ibv_next_poll(cq), EIO);
	ibv_end_poll(cq);
	check_errno(ibv_start_poll(cq, &attr), EIO);
}

static void check_posts(struct user *user)
{
	struct ibv_send_wr *bad_send, send = { .opcode = IBV_WR_SEND };
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(user->qp);
	struct ibv_recv_wr *bad_receive, receive = {};

	check_errno(ibv_post_send(user->qp, &send, &bad_send), EIO);
	check_errno(ibv_post_recv(user->qp, &receive, &bad_receive), EIO);
	check_errno(ibv_post_srq_recv(user->srq, &receive, &bad_receive), EIO);
	ibv_wr_start(qp);
	ibv_wr_send(qp);
	check_errno(ibv_wr_complete(qp), EIO);
	check_errno(ibv_req_notify_cq(user->idle_cq, 0), EIO);
}

static void poll_until_stopped(struct user *user)
{
	struct ibv_wc wc;
	int count;

	while (!(count = ibv_poll_cq(user->idle_cq, 1, &wc)))
		usleep(PAUSE_US);
	check_errno(-count, EIO);
	check_posts(user);
}

/* The wait ends with an event if the card has died, and with an error if the device has gone. */
static void sleep_until_stopped(struct user *user)
{
	struct ibv_cq *cq;
	void *unused;

	ibv_get_cq_event(user->channel, &cq, &unused);
	poll_until_stopped(user);
}

static void in_child(const char *role, void (*run)(struct user *user), struct user *user)
{
	pid_t child = fork();

	check(child >= 0);
	if (child)
		return;
	during("%s", role);
	run(user);
	_exit(0);
}

static void import(struct user *opener)
{
	struct user user;

	set_up(&user, must(ibv_import_device(opener->port.context->cmd_fd)));
	puts("ready");
	poll_until_stopped(&user);
	check_polls(&user);
}

int main(int argc, char **argv)
{
	const struct argp parser = { .children = common_parsers };
	struct user user;
	int status;

	argp_parse(&parser, argc, argv, 0, NULL, NULL);
	setlinebuf(stdout);
	set_up(&user, device_open());
	in_child("an early child", poll_until_stopped, &user);
	in_child("a sleeper", sleep_until_stopped, &user);
	in_child("an importer", import, &user);

	poll_until_stopped(&user);
	check_polls(&user);
	in_child("a late child", poll_until_stopped, &user);
	while (wait(&status) > 0)
		check_eq(status, 0);
	return 0;
}
