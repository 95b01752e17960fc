// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Atomics work on 64-bit numbers in host byte order, each exactly once. */
#include "conformance/end.h"

static const struct arithmetic {
	struct row row;
	enum ibv_wr_opcode opcode;
	uint64_t before, compare_add, swap, after;
} sums[] = {
	{ { .name = "add" }, IBV_WR_ATOMIC_FETCH_AND_ADD,
	  0x0102030405060708, 0x1020304050607080, 7, 0x1122334455667788 },
	{ { .name = "add_carries" }, IBV_WR_ATOMIC_FETCH_AND_ADD, UINT32_MAX, 1, 0, 1ULL << 32 },
	{ { .name = "add_wraps" }, IBV_WR_ATOMIC_FETCH_AND_ADD, UINT64_MAX, 3, 0, 2 },
	{ { .name = "swap" }, IBV_WR_ATOMIC_CMP_AND_SWP,
	  0x0102030405060708, 0x0102030405060708, 0x1020304050607080, 0x1020304050607080 },
	{ { .name = "swap_misses_high" }, IBV_WR_ATOMIC_CMP_AND_SWP, 1, 1 | 1ULL << 63, 9, 1 },
	{ { .name = "swap_misses_low" }, IBV_WR_ATOMIC_CMP_AND_SWP, 2, 3, 9, 2 },
};

static uint64_t *words(const struct end *end)
{
	return (uint64_t *)end->data;
}

static void result(void)
{
	const struct arithmetic *sum = rig.row;
	struct end *end = new_pair((struct shape){});
	struct work work;

	need_atomics();
	words(end->peer)[0] = sum->before;
	work_init(&work, end, sum->opcode, 1, 0, sizeof(uint64_t));
	work.wr.wr.atomic.compare_add = sum->compare_add;
	work.wr.wr.atomic.swap = sum->swap;
	submit(end, &work.wr);
	expect_done(end, &work.wr, sizeof(uint64_t));
	check_eq(words(end)[0], sum->before);
	check_eq(words(end->peer)[0], sum->after);
	check_poison(&words(end)[1], SLOT);
	check_poison(&words(end->peer)[1], SLOT);
}

/* Each of several QPs draws tickets from one counter: none may be drawn twice. */
static void tickets(void)
{
	enum { QPS = 4, TICKETS = QPS * DEFAULT_DEPTH };
	uint64_t *counter = memset(new_memory(sizeof(*counter)), 0, sizeof(*counter));
	struct ibv_mr *mr = new_mr(rig.pd, counter, sizeof(*counter), FULL_ACCESS);
	bool drawn[TICKETS] = {};
	struct end *ends[QPS];
	struct work work;

	need_atomics();
	for (unsigned int index = 0; index < QPS; index++)
		ends[index] = new_pair((struct shape){});
	for (unsigned int draw = 0; draw < TICKETS; draw++) {
		work_init(&work, ends[draw % QPS], IBV_WR_ATOMIC_FETCH_AND_ADD, draw,
			  draw * sizeof(*counter), sizeof(*counter));
		work.wr.wr.atomic.remote_addr = (uintptr_t)counter;
		work.wr.wr.atomic.rkey = mr->rkey;
		submit(ends[draw % QPS], &work.wr);
	}
	for (unsigned int draw = 0; draw < TICKETS; draw++) {
		uint64_t ticket;

		expect_ok(ends[draw % QPS]->send_cq, draw);
		ticket = words(ends[draw % QPS])[draw];
		check(ticket < TICKETS && !drawn[ticket]);
		drawn[ticket] = true;
	}
	check_eq(*counter, TICKETS);
}

static void misaligned(void)
{
	struct end *end = new_pair((struct shape){});
	struct ibv_send_wr *bad;
	struct work work;
	int error;

	need_atomics();
	work_init(&work, end, IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0, sizeof(uint64_t));
	work.wr.wr.atomic.remote_addr += sizeof(uint32_t);
	/* Either the requester or the responder may be the one to notice. */
	error = ibv_post_send(end->qp, &work.wr, &bad);
	if (error)
		check_errno(error, EINVAL);
	else
		expect(end->send_cq, 1, IBV_WC_REM_INV_REQ_ERR);
	check_poison(end->peer->data, SLOT);
}

const struct test_case atomic_cases[] = {
	{ CASE(result), ROWS(sums) },
	{ CASE(tickets) },
	{ CASE(misaligned) },
	{}
};
