// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Holds one of each verbs object and keeps checked RC traffic going to itself,
 * whatever happens to the card. It prints "ready", then "moved" as data arrives
 * and the name of each asynchronous event. SIGTERM makes it destroy everything.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/check.h"
#include "common/options.h"
#include "common/pattern.h"
#include "common/port.h"

#define CQ_DEPTH	8
#define SQ_DEPTH	64
#define PAUSE_US	20000
#define WRITES_PER_LINE	16

struct user {
	struct port port;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_mw *mw;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_qp *writer;
	struct ibv_qp *stalled;
	uint64_t writes;
};

static struct {
	char source[4096];
	char target[4096];
} memory;

static volatile sig_atomic_t leaving;
static unsigned int victims;
static bool overrun;

static struct ibv_qp *connect_to_self(struct user *user)
{
	struct ibv_qp_attr attr = qp_attr_towards(&user->port, &user->port.address);
	struct ibv_qp_init_attr init = {
		.send_cq = user->cq, .recv_cq = user->cq, .srq = user->srq,
		.cap = { .max_send_wr = SQ_DEPTH, .max_send_sge = 1 },
		.qp_type = IBV_QPT_RC, .sq_sig_all = 1,
	};
	struct ibv_qp *qp = must(ibv_create_qp(user->pd, &init));

	attr.dest_qp_num = qp->qp_num;
	qp_raise(qp, attr, IBV_QPS_RTS);
	return qp;
}

static void post(struct user *user, struct ibv_qp *qp, enum ibv_wr_opcode opcode)
{
	struct ibv_sge sge = { (uintptr_t)memory.source, sizeof(memory.source), user->mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge, .num_sge = 1, .opcode = opcode,
		.wr.rdma = { (uintptr_t)memory.target, user->mr->rkey },
	};
	int err = ibv_post_send(qp, &wr, &bad);

	/* The card may have stopped since the last completion. */
	if (err != EIO)
		check_ok(err);
}

static void start_write(struct user *user)
{
	pattern_fill(memory.source, sizeof(memory.source), user->writes);
	post(user, user->writer, IBV_WR_RDMA_WRITE);
}

static void arrive(struct user *user)
{
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_context *context = device_open();

	port_query(&user->port, context, options.port);
	user->pd = must(ibv_alloc_pd(context));
	user->mr = must(ibv_reg_mr(user->pd, &memory, sizeof(memory), FULL_ACCESS));
	user->mw = must(ibv_alloc_mw(user->pd, IBV_MW_TYPE_1));
	user->cq = must(ibv_create_cq(context, CQ_DEPTH, NULL, NULL,
				      context->num_comp_vectors - 1));
	user->srq = must(ibv_create_srq(user->pd, &srq));
	user->writer = connect_to_self(user);
	user->stalled = connect_to_self(user);

	/* No receive ever comes, so the card reads this memory until it is stopped. */
	post(user, user->stalled, IBV_WR_SEND);
	start_write(user);
}

static void leave(struct user *user)
{
	check_ok(ibv_destroy_qp(user->stalled));
	check_ok(ibv_destroy_qp(user->writer));
	check_ok(ibv_destroy_srq(user->srq));
	check_ok(ibv_destroy_cq(user->cq));
	check_ok(ibv_dealloc_mw(user->mw));
	check_ok(ibv_dereg_mr(user->mr));
	check_ok(ibv_dealloc_pd(user->pd));
	check_ok(ibv_close_device(user->port.context));
}

static void advance(struct user *user)
{
	struct ibv_wc wc;

	/* This rings a doorbell even when the card, and so the page, has gone. */
	ibv_req_notify_cq(user->cq, 0);
	if (overrun || ibv_poll_cq(user->cq, 1, &wc) != 1 || wc.status != IBV_WC_SUCCESS)
		return;

	check_pattern(memory.target, sizeof(memory.target), user->writes);
	if (++user->writes % WRITES_PER_LINE == 0)
		puts("moved");
	start_write(user);
}

static void print_event(struct ibv_context *context)
{
	struct ibv_async_event event;

	if (ibv_get_async_event(context, &event))
		return;
	puts(ibv_event_type_str(event.event_type));
	ibv_ack_async_event(&event);
}

static void keep_busy(void)
{
	struct user user = {};

	arrive(&user);
	check_ok(fcntl(user.port.context->async_fd, F_SETFL, O_NONBLOCK));
	puts("ready");
	for (int i = 0; overrun && i < user.cq->cqe; i++)
		start_write(&user);
	while (!leaving) {
		advance(&user);
		print_event(user.port.context);
		usleep(PAUSE_US);
	}
	leave(&user);
}

/* Returns how many microseconds it took. */
static uint32_t live_briefly(void)
{
	struct timespec start, end;
	struct user user = {};

	clock_gettime(CLOCK_MONOTONIC, &start);
	arrive(&user);
	advance(&user);
	leave(&user);
	clock_gettime(CLOCK_MONOTONIC, &end);
	return (end.tv_sec - start.tv_sec) * 1000000 + (end.tv_nsec - start.tv_nsec) / 1000;
}

static void kill_at_random(void)
{
	uint32_t lifetime;
	int status;

	/* The first life also loads the provider. */
	live_briefly();
	lifetime = live_briefly();
	for (unsigned int i = 0; i < victims; i++) {
		pid_t victim = fork();

		check(victim >= 0);
		while (!victim)
			live_briefly();
		usleep(random_below(&options.seed, 2 * lifetime));
		check_ok(kill(victim, SIGKILL));
		check_eq(waitpid(victim, &status, 0), victim);
		check(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
	}
}

static void ask_to_leave(int number)
{
	leaving = number;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	if (key == 'o')
		overrun = true;
	else if (key == 'k')
		victims = parse_number(state, text, 1, UINT32_MAX);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

int main(int argc, char **argv)
{
	static const struct argp_option help[] = {
		{ "overrun", 'o', .doc = "complete more work than the CQ holds" },
		{ "kill", 'k', "N", .doc = "instead, kill N short-lived users at random points" },
		{}
	};
	const struct argp parser = { help, parse_option, .children = common_parsers };

	argp_parse(&parser, argc, argv, 0, NULL, NULL);
	setlinebuf(stdout);
	signal(SIGTERM, ask_to_leave);
	if (victims)
		kill_at_random();
	else
		keep_busy();
	return 0;
}
