// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* mthca-speed: times an RDMA device in loopback, once. mthca-check repeats and compares. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/check.h"
#include "common/options.h"
#include "common/pattern.h"
#include "common/port.h"

#define SHORTEST_RUN_US 50000
#define POLLS_PER_CLOCK_READ 4096
#define DEPTH 64
#define SMALL sizeof(uint64_t)
#define LARGE ((size_t)64 << 10)
#define SMALL_REGION ((size_t)4 << 10)
#define LARGE_REGION ((size_t)16 << 20)
#define PSN 1

/* Each of the two QPs has LARGE bytes of the buffer. */
static struct {
	struct port port;
	struct ibv_pd *pd;
	struct ibv_cq *send_cq, *recv_cq;
	struct ibv_qp *qps[2];
	struct ibv_mr *mr;
	uint8_t *buffer;
} rig;

static double now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static struct ibv_qp *new_qp(void)
{
	struct ibv_qp_init_attr init = {
		.send_cq = rig.send_cq,
		.recv_cq = rig.recv_cq,
		.cap = { DEPTH, DEPTH, .max_send_sge = 1, .max_recv_sge = 1,
			 .max_inline_data = SMALL },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	return must(ibv_create_qp(rig.pd, &init));
}

static void connect_to(struct ibv_qp *qp, const struct ibv_qp *peer)
{
	struct ibv_qp_attr attr = qp_attr_towards(&rig.port, &rig.port.address);

	attr.dest_qp_num = peer->qp_num;
	attr.sq_psn = PSN;
	attr.rq_psn = PSN;
	qp_raise(qp, attr, IBV_QPS_RTS);
}

/* Waits for at least one completion, and returns how many it took. */
static int reap(struct ibv_cq *cq)
{
	struct ibv_wc wcs[DEPTH];
	double deadline = 0;
	int count;

	for (unsigned int polls = 1; !(count = ibv_poll_cq(cq, DEPTH, wcs)); polls++) {
		if (polls % POLLS_PER_CLOCK_READ)
			continue;
		if (!deadline)
			deadline = now_us() + options.patience * 1e6;
		if (now_us() > deadline)
			fail("no completion");
	}
	check(count > 0);
	for (int index = 0; index < count; index++)
		if (wcs[index].status != IBV_WC_SUCCESS)
			fail("a request ended in '%s'", ibv_wc_status_str(wcs[index].status));
	return count;
}

static void post(int side, enum ibv_wr_opcode opcode, const void *data, size_t length)
{
	struct ibv_sge sge = { (uintptr_t)data, length, rig.mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = length <= SMALL ? IBV_SEND_INLINE : 0,
		.wr.rdma = { (uintptr_t)rig.buffer + !side * LARGE, rig.mr->rkey },
	};

	check_ok(ibv_post_send(rig.qps[side], &wr, &bad));
}

static void post_receive(int side)
{
	struct ibv_sge sge = { (uintptr_t)rig.buffer + side * LARGE, SMALL, rig.mr->lkey };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

	check_ok(ibv_post_recv(rig.qps[side], &wr, &bad));
}

/* The QPs take turns, and each send waits until the one before has been received. */
static void send_in_turn(size_t length, uint64_t count)
{
	int unreaped = 0;

	for (uint64_t number = 0; number < count; number++) {
		int side = (int)(number % 2);

		post_receive(!side);
		post(side, IBV_WR_SEND, &number, length);
		reap(rig.recv_cq);
		check_bytes(rig.buffer + !side * LARGE, &number, length);
		if (++unreaped == DEPTH)
			unreaped -= reap(rig.send_cq);
	}
	while (unreaped)
		unreaped -= reap(rig.send_cq);
}

static void stream_writes(size_t length, uint64_t count)
{
	uint64_t posted = 0;

	pattern_fill(rig.buffer, length, count);
	for (uint64_t done = 0; done < count; done += reap(rig.send_cq))
		for (; posted < count && posted < done + DEPTH; posted++)
			post(0, IBV_WR_RDMA_WRITE, rig.buffer, length);
	check_pattern(rig.buffer + LARGE, length, count);
}

static void register_regions(size_t length, uint64_t count)
{
	while (count--)
		check_ok(ibv_dereg_mr(must(ibv_reg_mr(rig.pd, rig.buffer, length, FULL_ACCESS))));
}

static void connect_qps(size_t length __attribute__((unused)), uint64_t count)
{
	while (count--) {
		struct ibv_qp *qp = new_qp();

		connect_to(qp, qp);
		check_ok(ibv_destroy_qp(qp));
	}
}

/* It leaves the device alone, so it tells a change in the host's load from one in the driver. */
static void load_host(size_t length, uint64_t count)
{
	while (count--)
		pattern_fill(rig.buffer, length, count);
}

static const struct measure {
	const char *name;
	const char *unit;
	void (*run)(size_t length, uint64_t count);
	size_t length;
	bool traffic;
	double rate_factor;	/* from operations a microsecond; 0 if the unit is a time */
} measures[] = {
	{ "latency", "us", send_in_turn, SMALL, true },
	{ "message-rate", "k/s", stream_writes, SMALL, true, 1000 },
	{ "bandwidth", "MB/s", stream_writes, LARGE, true, LARGE },
	{ "register-4KiB", "us", register_regions, SMALL_REGION },
	{ "register-16MiB", "us", register_regions, LARGE_REGION },
	{ "connect", "us", connect_qps },
	{ "host", "us", load_host, LARGE },
};

/* The runs that are too short to count warm the caches. */
static double time_each_us(const struct measure *measure)
{
	measure->run(measure->length, 1);
	for (uint64_t count = 1;; count *= 2) {
		double start = now_us(), spent;

		measure->run(measure->length, count);
		spent = now_us() - start;
		if (spent >= SHORTEST_RUN_US)
			return spent / (double)count;
	}
}

static void open_rig(void)
{
	struct ibv_context *context = device_open();

	port_query(&rig.port, context, options.port);
	rig.pd = must(ibv_alloc_pd(context));
	rig.send_cq = must(ibv_create_cq(context, 2 * DEPTH, NULL, NULL, 0));
	rig.recv_cq = must(ibv_create_cq(context, 2 * DEPTH, NULL, NULL, 0));
	rig.buffer = memset(must(memalign(getpagesize(), LARGE_REGION)), POISON, LARGE_REGION);
	rig.mr = must(ibv_reg_mr(rig.pd, rig.buffer, 2 * LARGE, FULL_ACCESS));
	rig.qps[0] = new_qp();
	rig.qps[1] = new_qp();
	connect_to(rig.qps[0], rig.qps[1]);
	connect_to(rig.qps[1], rig.qps[0]);
}

int main(int argc, char **argv)
{
	static const struct argp parser = {
		.doc = "Time an RDMA device in loopback. Traffic needs an active port.",
		.children = common_parsers,
	};

	setlinebuf(stdout);
	argp_parse(&parser, argc, argv, 0, NULL, NULL);
	open_rig();
	for (const struct measure *each = measures; each < measures + ARRAY_SIZE(measures); each++) {
		double time;

		if (each->traffic && rig.port.attr.state != IBV_PORT_ACTIVE)
			continue;
		during("timing %s", each->name);
		time = time_each_us(each);
		printf("%s %s %.3f\n", each->name, each->unit,
		       each->rate_factor ? each->rate_factor / time : time);
	}
	return EXIT_SUCCESS;
}
