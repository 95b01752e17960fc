// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * usage: verbs CASE COUNT THREADS | verbs --around PROGRAM [ARGUMENT...]
 *
 * Meters COUNT turns of a control verb and its inverse, in threads that share a context.
 * The second form meters all that the guest does while a program runs.
 */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#include "marks.h"
#include "program.h"

#define PORT 1
#define MOST_THREADS 8
#define LARGE_REGION (16 * MIB)
#define MULTICAST_LID 0xc100

/* What a thread has before the meter starts */
struct rig {
	pthread_t thread;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_qp *rc, *ud;
	union ibv_gid group;
};

static struct ibv_context *context;
static struct ibv_port_attr port;
static struct ibv_pd *pd;
static void *memory;
static void (*turn)(struct rig *rig);
static size_t turns;

static struct ibv_qp *make_qp(struct rig *rig, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr init = {
		.send_cq = rig->cq, .recv_cq = rig->cq, .cap = { 16, 16, 1, 1 }, .qp_type = type,
	};

	return must(ibv_create_qp(pd, &init));
}

static struct ibv_qp *connected_to_itself(struct ibv_qp *qp)
{
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = { .dlid = port.lid, .port_num = PORT },
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num,
	};

	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		succeed(ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]), "modify_qp");
	return qp;
}

static struct ibv_srq *make_srq(void)
{
	struct ibv_srq_init_attr init = { .attr = { 63, 1 } };

	return must(ibv_create_srq(pd, &init));
}

static void open_context(struct rig *rig)
{
	succeed(ibv_close_device(must(ibv_open_device(context->device))), "close_device");
}

static void query_device(struct rig *rig)
{
	struct ibv_device_attr attr;

	succeed(ibv_query_device(context, &attr), "query_device");
}

static void query_port(struct rig *rig)
{
	struct ibv_port_attr attr;

	succeed(ibv_query_port(context, PORT, &attr), "query_port");
}

static void alloc_pd(struct rig *rig)
{
	succeed(ibv_dealloc_pd(must(ibv_alloc_pd(context))), "dealloc_pd");
}

static void region(size_t size)
{
	succeed(ibv_dereg_mr(must(ibv_reg_mr(pd, memory, size, IBV_ACCESS_LOCAL_WRITE))),
		"dereg_mr");
}

static void small_region(struct rig *rig)
{
	region(4 * KIB);
}

static void large_region(struct rig *rig)
{
	region(LARGE_REGION);
}

static void create_cq(struct rig *rig)
{
	succeed(ibv_destroy_cq(must(ibv_create_cq(context, 255, NULL, NULL, 0))), "destroy_cq");
}

static void resize_cq(struct rig *rig)
{
	succeed(ibv_resize_cq(rig->cq, 1023), "resize_cq");
	succeed(ibv_resize_cq(rig->cq, 255), "resize_cq");
}

static void create_srq(struct rig *rig)
{
	succeed(ibv_destroy_srq(make_srq()), "destroy_srq");
}

static void arm_srq(struct rig *rig)
{
	struct ibv_srq_attr attr = { .srq_limit = 8 };

	succeed(ibv_modify_srq(rig->srq, &attr, IBV_SRQ_LIMIT), "modify_srq");
	succeed(ibv_query_srq(rig->srq, &attr), "query_srq");
}

static void connect_qp(struct rig *rig)
{
	succeed(ibv_destroy_qp(connected_to_itself(make_qp(rig, IBV_QPT_RC))), "destroy_qp");
}

static void query_qp(struct rig *rig)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	succeed(ibv_query_qp(rig->rc, &attr, IBV_QP_STATE, &init), "query_qp");
}

static void create_ah(struct rig *rig)
{
	struct ibv_ah_attr attr = { .dlid = port.lid, .port_num = PORT };

	succeed(ibv_destroy_ah(must(ibv_create_ah(pd, &attr))), "destroy_ah");
}

static void join_group(struct rig *rig)
{
	succeed(ibv_attach_mcast(rig->ud, &rig->group, MULTICAST_LID), "attach_mcast");
	succeed(ibv_detach_mcast(rig->ud, &rig->group, MULTICAST_LID), "detach_mcast");
}

/* An empty write needs no key. */
static void await_event(struct rig *rig)
{
	struct ibv_send_wr *bad, wr = {
		.opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED,
	};
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *unused;

	succeed(ibv_req_notify_cq(rig->cq, 0), "req_notify_cq");
	succeed(ibv_post_send(rig->rc, &wr, &bad), "post_send");
	succeed(ibv_get_cq_event(rig->channel, &cq, &unused) ? errno : 0, "get_cq_event");
	ibv_ack_cq_events(cq, 1);
	if (ibv_poll_cq(cq, 1, &wc) != 1 || wc.status)
		errx(EXIT_FAILURE, "the write has not succeeded");
}

#define CASE(function) { #function, function }

static const struct {
	const char *name;
	void (*turn)(struct rig *rig);
} cases[] = {
	CASE(open_context), CASE(query_device), CASE(query_port), CASE(alloc_pd),
	CASE(small_region), CASE(large_region), CASE(create_cq), CASE(resize_cq),
	CASE(create_srq), CASE(arm_srq), CASE(connect_qp), CASE(query_qp), CASE(create_ah),
	CASE(join_group), CASE(await_event), {}
};

static void *take_turns(void *rig)
{
	for (size_t i = 0; i < turns; i++)
		turn(rig);
	return NULL;
}

static void prepare(struct rig *rig, size_t number)
{
	rig->channel = must(ibv_create_comp_channel(context));
	rig->cq = must(ibv_create_cq(context, 255, NULL, rig->channel, 0));
	rig->srq = make_srq();
	rig->rc = connected_to_itself(make_qp(rig, IBV_QPT_RC));
	rig->ud = make_qp(rig, IBV_QPT_UD);
	rig->group = (union ibv_gid){ .raw = { 0xff, 0x12, [15] = number } };
}

static void meter_case(const char *name, size_t count, size_t threads)
{
	struct ibv_device **devices = must(ibv_get_device_list(NULL));
	static struct rig rigs[MOST_THREADS];

	for (size_t i = 0; cases[i].name; i++)
		if (!strcmp(cases[i].name, name))
			turn = cases[i].turn;
	if (!turn || !threads || threads > MOST_THREADS)
		errx(EXIT_FAILURE, "no such case or number of threads");
	turns = count / threads;

	context = must(ibv_open_device(must(devices[0])));
	succeed(ibv_query_port(context, PORT, &port), "query_port");
	pd = must(ibv_alloc_pd(context));
	memory = map(turn == large_region ? LARGE_REGION : 4 * KIB, 0);
	for (size_t i = 0; i < threads; i++)
		prepare(&rigs[i], i);

	mark(MARK_START);
	for (size_t i = 0; i < threads; i++)
		succeed(pthread_create(&rigs[i].thread, NULL, take_turns, &rigs[i]), "a thread");
	for (size_t i = 0; i < threads; i++)
		pthread_join(rigs[i].thread, NULL);
	mark(MARK_STOP);
}

static void meter_program(char **argv)
{
	int status = 0;

	mark(MARK_START);
	if (!fork()) {
		execvp(argv[0], argv);
		err(EXIT_FAILURE, "%s", argv[0]);
	}
	if (wait(&status) < 0 || status)
		errx(EXIT_FAILURE, "%s has failed", argv[0]);
	mark(MARK_STOP);
}

int main(int argc, char **argv)
{
	char label[LABEL_SIZE] = "verbs/1";

	if (argc > 2 && !strcmp(argv[1], "--around"))
		meter_program(argv + 2);
	else if (argc == 4)
		meter_case(argv[1], strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10));
	else
		errx(EXIT_FAILURE, "usage: verbs CASE COUNT THREADS | --around PROGRAM...");
	mark_report(label);
	return 0;
}
