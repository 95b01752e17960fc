// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Resizing a CQ keeps its completions, in order. */
#include <limits.h>

#include "conformance/end.h"

static const struct change {
	struct row row;
	int from, to;
} changes[] = {
	{ { .name = "grow" }, 7, 31 },
	{ { .name = "shrink" }, 15, 7 },
	{ { .name = "same" }, 7, 7 },
};

static struct end *new_pair_into(struct ibv_cq *cq)
{
	return new_pair_of((struct shape){}, (struct shape){ .depth = 64, .recv_cq = cq });
}

/* The pending run starts at each place of two laps of the old ring. */
static void keeps_pending(void)
{
	const struct change *change = rig.row;
	unsigned int most = MIN(change->from, change->to);

	for (int position = 0; position < 2 * (change->from + 1); position++) {
		struct ibv_cq *cq = new_cq(change->from);
		struct end *end = new_pair_into(cq);
		unsigned int pending = position % 2 ? most : random_below(&rig.random, most);

		during("%u pending from position %d", pending, position);
		for (int step = 0; step < position; step++)
			exchange(end);
		deliver(end, 0, pending);
		check_ok(ibv_resize_cq(cq, change->to));
		check(cq->cqe >= change->to);
		deliver(end, pending, change->to - pending);
		expect_run(cq, 0, change->to, IBV_WC_SUCCESS);
		exchange(end);
	}
}

static void below_pending(void)
{
	struct ibv_cq *cq = new_cq(31);
	struct end *end = new_pair_into(cq);
	int size = cq->cqe;

	deliver(end, 0, 20);
	check_sets_errno(ibv_resize_cq(cq, 3), EINVAL);
	check_eq(cq->cqe, size);
	deliver(end, 20, 5);
	expect_run(cq, 0, 25, IBV_WC_SUCCESS);
}

static void limits(void)
{
	const int requests[] = { rig.port.device.max_cqe + 1, INT_MAX, 0, -1 };
	struct ibv_cq *cq = new_cq(3);
	struct end *end = new_pair_into(cq);

	deliver(end, 0, 2);
	for (size_t index = 0; index < ARRAY_SIZE(requests); index++) {
		during("%d entries", requests[index]);
		check_errno(ibv_resize_cq(cq, requests[index]), EINVAL);
	}
	during("the largest size");
	check_ok(ibv_resize_cq(cq, rig.port.device.max_cqe));
	expect_run(cq, 0, 2, IBV_WC_SUCCESS);
	exchange(end);
}

/* Completions keep arriving while the call runs. */
static void under_traffic(void)
{
	struct ibv_cq *cq = new_cq(2 * DEFAULT_DEPTH);
	struct end *end = new_pair((struct shape){ .send_cq = cq });
	uint64_t posted = 0, done = 0;

	for (unsigned int round = 0; round < 40; round++) {
		unsigned int count = 1 + random_below(&rig.random, DEFAULT_DEPTH);

		during("round %u", round);
		while (posted < done + DEFAULT_DEPTH)
			post(end, IBV_WR_RDMA_WRITE, posted++, 0, DEFAULT_SIZE);
		check_ok(ibv_resize_cq(cq, DEFAULT_DEPTH << random_below(&rig.random, 4)));
		expect_run(cq, done, count, IBV_WC_SUCCESS);
		done += count;
	}
	expect_run(cq, done, posted - done, IBV_WC_SUCCESS);
	expect_idle(cq);
}

static void amid_flushes(void)
{
	struct ibv_cq *cq = new_cq(15);
	struct end *end = new_pair_into(cq)->peer;

	for (unsigned int id = 0; id < 12; id++)
		post_receive(end, id, 0, SLOT);
	move_to(end, IBV_QPS_ERR);
	expect_run(cq, 0, 5, IBV_WC_WR_FLUSH_ERR);
	check_ok(ibv_resize_cq(cq, 100));
	expect_run(cq, 5, 7, IBV_WC_WR_FLUSH_ERR);
	expect_idle(cq);
}

const struct test_case resize_cases[] = {
	{ CASE(keeps_pending), ROWS(changes) },
	{ CASE(below_pending) },
	{ CASE(limits) },
	{ CASE(under_traffic) },
	{ CASE(amid_flushes) },
	{}
};
