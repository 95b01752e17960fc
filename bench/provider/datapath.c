// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * usage: datapath count|time tavor|memfree QPS ROUNDS
 *        datapath memory tavor|memfree QPS DEPTH
 *
 * Drives whichever provider it is linked with. Every round posts 16 requests, singly
 * or as a list, has the fake card complete them, and polls. Each case measures one step.
 */
#include <string.h>

#include <ccan/array_size.h>

#include "fake.h"
#include "memory.h"
#include "meter.h"
#include "timer.h"
#include "turn.h"

#define MAX_QPS 8
#define MAX_LIST 16
#define DEPTH 32
#define PAYLOAD 16
#define LONG_PAYLOAD 400
#define MAX_SGES 16
/* An empty poll or an arming is so short that 16 span only a step or two of the clock. */
#define TIMED_REPEATS 1024
#define FENCED_INLINE (IBV_SEND_FENCE | IBV_SEND_INLINE)

enum step { POST, POLL, IDLE, ARM };
enum queue { SQ, RQ, SRQ };

static const struct bench_case {
	const char *name;
	enum step metered;
	enum queue queue;
	int list;
	enum ibv_qp_type type;
	enum ibv_wr_opcode opcode;
	unsigned int flags;
	int extra_sges;
	bool is_long;
} cases[] = {
	{ "send", POST, SQ, 1, IBV_QPT_RC, IBV_WR_SEND },
	{ "RDMA write", POST, SQ, 1, IBV_QPT_RC, IBV_WR_RDMA_WRITE },
	{ "poll one send", POLL, SQ, 1, IBV_QPT_RC, IBV_WR_SEND },
	{ "poll one receive", POLL, RQ, 1, IBV_QPT_RC },
	{ "poll one UD receive", POLL, RQ, 1, IBV_QPT_UD },
	{ "poll one SRQ receive", POLL, SRQ, 1, IBV_QPT_RC },
	{ "poll one, immediate", POLL, RQ, 1, IBV_QPT_RC, IBV_WR_SEND_WITH_IMM },
	{ "empty poll", IDLE, SQ, 1, IBV_QPT_RC, IBV_WR_SEND },
	{ "receive", POST, RQ, 1, IBV_QPT_RC },
	{ "SRQ receive", POST, SRQ, 1, IBV_QPT_RC },
	{ "inline send", POST, SQ, 1, IBV_QPT_RC, IBV_WR_SEND, IBV_SEND_INLINE },
	{ "inline write", POST, SQ, 1, IBV_QPT_RC, IBV_WR_RDMA_WRITE, IBV_SEND_INLINE },
	{ "inline, 400 bytes", POST, SQ, 1, IBV_QPT_RC, IBV_WR_SEND, IBV_SEND_INLINE, 0, true },
	{ "UD send", POST, SQ, 1, IBV_QPT_UD, IBV_WR_SEND },
	{ "16 sends", POST, SQ, 16, IBV_QPT_RC, IBV_WR_SEND },
	{ "16 RDMA writes", POST, SQ, 16, IBV_QPT_RC, IBV_WR_RDMA_WRITE },
	{ "16 UD sends", POST, SQ, 16, IBV_QPT_UD, IBV_WR_SEND },
	{ "16 receives", POST, RQ, 16, IBV_QPT_RC },
	{ "16 SRQ receives", POST, SRQ, 16, IBV_QPT_RC },
	{ "poll 16 sends", POLL, SQ, 16, IBV_QPT_RC, IBV_WR_SEND },
	{ "poll 16 receives", POLL, RQ, 16, IBV_QPT_RC },
	{ "16 inline sends", POST, SQ, 16, IBV_QPT_RC, IBV_WR_SEND, IBV_SEND_INLINE },
	{ "RDMA read", POST, SQ, 1, IBV_QPT_RC, IBV_WR_RDMA_READ },
	{ "atomic", POST, SQ, 1, IBV_QPT_RC, IBV_WR_ATOMIC_FETCH_AND_ADD },
	{ "fenced send", POST, SQ, 1, IBV_QPT_RC, IBV_WR_SEND, IBV_SEND_FENCE },
	{ "fenced inline send", POST, SQ, 1, IBV_QPT_RC, IBV_WR_SEND, FENCED_INLINE },
	{ "0-entry send", POST, SQ, 1, IBV_QPT_RC, IBV_WR_SEND, 0, -1 },
	{ "2-entry send", POST, SQ, 1, IBV_QPT_RC, IBV_WR_SEND, 0, 1 },
	{ "2-entry UD send", POST, SQ, 1, IBV_QPT_UD, IBV_WR_SEND, 0, 1 },
	{ "2-entry inline send", POST, SQ, 1, IBV_QPT_RC, IBV_WR_SEND, IBV_SEND_INLINE, 1 },
	{ "2-entry receive", POST, RQ, 1, IBV_QPT_RC, 0, 0, 1 },
	{ "16-entry send", POST, SQ, 1, IBV_QPT_RC, IBV_WR_SEND, 0, 15 },
	{ "16-entry inline send", POST, SQ, 1, IBV_QPT_RC, IBV_WR_SEND, IBV_SEND_INLINE, 15 },
	{ "16-entry receive", POST, RQ, 1, IBV_QPT_RC, 0, 0, 15 },
	{ "16 RDMA reads", POST, SQ, 16, IBV_QPT_RC, IBV_WR_RDMA_READ },
	{ "16 atomics", POST, SQ, 16, IBV_QPT_RC, IBV_WR_ATOMIC_FETCH_AND_ADD },
	{ "16 writes, immediate", POST, SQ, 16, IBV_QPT_RC, IBV_WR_RDMA_WRITE_WITH_IMM },
	{ "16 inline, immediate", POST, SQ, 16, IBV_QPT_RC, IBV_WR_SEND_WITH_IMM, IBV_SEND_INLINE },
	{ "16 inline, 400 bytes", POST, SQ, 16, IBV_QPT_RC, IBV_WR_SEND, IBV_SEND_INLINE, 0, true },
	{ "16 fenced sends", POST, SQ, 16, IBV_QPT_RC, IBV_WR_SEND, IBV_SEND_FENCE },
	{ "16 fenced inline", POST, SQ, 16, IBV_QPT_RC, IBV_WR_RDMA_WRITE_WITH_IMM, FENCED_INLINE },
	{ "16 2-entry sends", POST, SQ, 16, IBV_QPT_RC, IBV_WR_SEND, 0, 1 },
	{ "16 2-entry reads", POST, SQ, 16, IBV_QPT_RC, IBV_WR_RDMA_READ, 0, 1 },
	{ "16 2-entry inline", POST, SQ, 16, IBV_QPT_RC, IBV_WR_SEND, IBV_SEND_INLINE, 1 },
	{ "16 2-entry receives", POST, RQ, 16, IBV_QPT_RC, 0, 0, 1 },
	{ "16 3-entry SRQ receives", POST, SRQ, 16, IBV_QPT_RC, 0, 0, 2 },
	{ "16 2-entry SRQ receives", POST, SRQ, 16, IBV_QPT_RC, 0, 0, 1 },
	{ "arm", ARM, SQ, 1, IBV_QPT_RC, IBV_WR_SEND },
};

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_ah *ah;
static struct ibv_cq *cq;
static struct ibv_srq *srq;
static struct ibv_qp *qps[MAX_QPS];
static uint32_t posted[MAX_QPS];
static int qp_count;
static bool timing;

static void create_queues(const struct bench_case *bench)
{
	uint32_t sges = bench->extra_sges > 1 ? MAX_SGES : 2;
	uint32_t payload = bench->is_long ? LONG_PAYLOAD : PAYLOAD;
	struct ibv_srq_init_attr srq_attr = { .attr = { DEPTH - 1, sges } };
	struct ibv_qp_attr ready = { .qp_state = IBV_QPS_RTS };

	cq = ibv_create_cq(context, 2 * DEPTH * qp_count, NULL, NULL, 0);
	srq = bench->queue == SRQ ? ibv_create_srq(pd, &srq_attr) : NULL;
	CHECK(cq && (srq || bench->queue != SRQ));

	for (int i = 0; i < qp_count; i++) {
		struct ibv_qp_init_attr attr = {
			NULL, cq, cq, srq, { DEPTH, DEPTH, sges, sges, payload }, bench->type,
		};

		qps[i] = ibv_create_qp(pd, &attr);
		CHECK(qps[i] && !ibv_modify_qp(qps[i], &ready, IBV_QP_STATE));
		posted[i] = 0;
	}
}

static void destroy_queues(void)
{
	for (int i = 0; i < qp_count; i++)
		CHECK(!ibv_destroy_qp(qps[i]));
	CHECK(!srq || !ibv_destroy_srq(srq));
	CHECK(!ibv_destroy_cq(cq));
}

static int just_call(uintptr_t a, uintptr_t b, uintptr_t c, verb_fn verb, int calls)
{
	int sum = 0;

	while (calls--)
		sum += ((int (*)(uintptr_t, uintptr_t, uintptr_t))verb)(a, b, c);
	return sum;
}

static inline ALWAYS_INLINE int call(bool measured, uintptr_t a, uintptr_t b, uintptr_t c,
				     verb_fn verb, int calls)
{
	if (!measured)
		return just_call(a, b, c, verb, calls);
	return timing ? timer_call(a, b, c, verb, calls) : meter_call(a, b, c, verb, calls);
}

#define CALL(measured, calls, verb, a, b, c)                                   \
	call(measured, (uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c),         \
	     (verb_fn)context->ops.verb, calls)

static void post(const struct bench_case *bench, struct ibv_qp *qp, int count, int calls)
{
	static uint8_t payload[LONG_PAYLOAD];
	uint32_t length = bench->extra_sges || bench->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ?
			  PAYLOAD / 2 : bench->is_long ? LONG_PAYLOAD : PAYLOAD;
	struct ibv_sge sges[MAX_SGES];
	struct ibv_send_wr sends[MAX_LIST], *bad_send;
	struct ibv_recv_wr recvs[MAX_LIST], *bad_recv;
	bool metered = bench->metered == POST;

	for (int i = 0; i < MAX_SGES; i++)
		sges[i] = (struct ibv_sge){ (uintptr_t)payload, length, 1 };
	for (int i = 0; i < count; i++) {
		bool more = i + 1 < count;

		recvs[i] = (struct ibv_recv_wr){
			1, more ? &recvs[i + 1] : NULL, sges, 1 + bench->extra_sges,
		};
		sends[i] = (struct ibv_send_wr){
			1, more ? &sends[i + 1] : NULL, sges, 1 + bench->extra_sges,
			bench->opcode, bench->flags | IBV_SEND_SIGNALED,
			.wr.ud.ah = ah,
		};
	}

	if (bench->queue == SQ)
		CHECK(!CALL(metered, calls, post_send, qp, sends, &bad_send));
	else if (bench->queue == RQ)
		CHECK(!CALL(metered, calls, post_recv, qp, recvs, &bad_recv));
	else
		CHECK(!CALL(metered, calls, post_srq_recv, srq, recvs, &bad_recv));
}

/* An SRQ whose WQEs complete in order is a ring, shared by all the QPs. */
static void post_and_complete(const struct bench_case *bench, int index, int count, int calls)
{
	uint32_t *total = &posted[srq ? 0 : index];

	post(bench, qps[index], count, calls);
	for (int i = 0; i < count * calls; i++) {
		if (bench->queue == SQ)
			fake_complete_send(qps[index], (*total)++, 0x0a);
		else
			fake_complete_recv(qps[index], (*total)++,
					   bench->opcode == IBV_WR_SEND_WITH_IMM ? 0x05 : 0x04);
	}
}

static void run_round(const struct bench_case *bench, int round)
{
	int list = bench->list, calls = MAX_LIST / list;
	int repeats = timing ? TIMED_REPEATS : MAX_LIST;
	struct ibv_wc wcs[MAX_LIST];

	if (bench->metered == POST)
		post_and_complete(bench, round % qp_count, list, calls);
	else
		for (int i = 0; i < MAX_LIST; i++)
			post_and_complete(bench, (round + i) % qp_count, 1, 1);

	CHECK(CALL(bench->metered == POLL, calls, poll_cq, cq, list, wcs) == MAX_LIST);
	for (int i = 0; i < list; i++)
		CHECK(wcs[i].wr_id == 1 && wcs[i].status == IBV_WC_SUCCESS);

	CHECK(!CALL(bench->metered == IDLE, bench->metered == IDLE ? repeats : 1, poll_cq, cq, 1,
		    wcs));
	if (bench->metered == ARM)
		CHECK(!CALL(true, repeats, req_notify_cq, cq, 0, 0));
}

static void count_case(const struct bench_case *bench, int rounds)
{
	/* The first call pays for lazy binding. */
	run_round(bench, 0);
	meter_discard();
	for (int round = 1; round <= rounds; round++)
		run_round(bench, round);
	meter_report(bench->name);
}

static void time_case(const struct bench_case *bench, int rounds)
{
	for (int round = 0; round < rounds; round++)
		run_round(bench, round);
	timer_report(bench->name);
}

int main(int argc, char **argv)
{
	struct ibv_ah_attr ah_attr = { .dlid = 1, .port_num = 1 };
	int rounds;

	CHECK(argc == 5);
	timing = !strcmp(argv[1], "time");
	qp_count = (int)strtol(argv[3], NULL, 10);
	rounds = (int)strtol(argv[4], NULL, 10);
	CHECK(qp_count > 0 && rounds > 0);

	fake_reset(!strcmp(argv[2], "memfree"));
	context = fake_open();
	CHECK(context);
	pd = ibv_alloc_pd(context);
	CHECK(pd);
	if (!strcmp(argv[1], "memory")) {
		weigh_qps(pd, qp_count, rounds);
		return 0;
	}

	CHECK(qp_count <= MAX_QPS);
	ah = ibv_create_ah(pd, &ah_attr);
	CHECK(ah);

	if (!timing)
		meter_start();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		create_queues(&cases[i]);
		(timing ? time_case : count_case)(&cases[i], rounds);
		destroy_queues();
	}
	if (timing)
		time_turns(pd, rounds);
	return 0;
}
