// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What becomes of outstanding work when a QP fails, is reset or is destroyed. */
#include "conformance/end.h"

#define DEPTH 8

/* Posts @count unsignalled sends in lists of random length. */
static void post_sends(struct end *end, uint64_t first, unsigned int count)
{
	struct work works[DEPTH];
	unsigned int start = 0;

	for (unsigned int index = 0; index < count; index++) {
		work_init(&works[index], end, IBV_WR_SEND, first + index, 0, SLOT);
		works[index].wr.send_flags = 0;
		if (index > start)
			works[index - 1].wr.next = &works[index].wr;
		if (index == count - 1 || !random_below(&rig.random, 3)) {
			submit(end, &works[start].wr);
			start = index + 1;
		}
	}
}

static void post_receives(struct end *end, uint64_t first, unsigned int count)
{
	for (uint64_t id = first; id < first + count; id++)
		post_receive(end, id, 0, SLOT);
}

/* Starts afresh with both queues @position places into their rings. */
static void wind_to(struct end *end, unsigned int position)
{
	during("from position %u", position);
	reconnect_pair(end);
	while (position--) {
		exchange(end);
		exchange(end->peer);
	}
}

static void receives(void)
{
	struct end *end = new_idle_pair((struct shape){ .depth = DEPTH });

	for (unsigned int position = 0; position <= DEPTH; position++) {
		unsigned int count = position % 2 ? position : DEPTH;

		wind_to(end, position);
		post_receives(end, 0, count);
		move_to(end, IBV_QPS_ERR);
		for (unsigned int id = 0; id < count; id++)
			check_eq(expect(end->recv_cq, id, IBV_WC_WR_FLUSH_ERR).qp_num,
				 end->qp->qp_num);
	}
	expect_idle(end->recv_cq);
}

/* The peer has no receives, so the sends are all still there. */
static void sends(void)
{
	struct end *end = new_idle_pair((struct shape){ .depth = DEPTH, .selective = true });

	for (unsigned int position = 0; position <= DEPTH; position++) {
		unsigned int count = position % 2 ? position : DEPTH;

		wind_to(end, position);
		post_sends(end, 0, count);
		move_to(end, IBV_QPS_ERR);
		expect_run(end->send_cq, 0, count, IBV_WC_WR_FLUSH_ERR);
		expect_idle(end->send_cq);
	}
}

static void from_init(void)
{
	struct end *end = new_end((struct shape){});

	qp_raise(end->qp, end->attr, IBV_QPS_INIT);
	post_receives(end, 0, 3);
	move_to(end, IBV_QPS_ERR);
	expect_run(end->recv_cq, 0, 3, IBV_WC_WR_FLUSH_ERR);
}

/* Draining a QP relies on this. New work arrives while older flushes are still being read. */
static void posted_in_error(void)
{
	struct end *end = new_pair((struct shape){ .depth = DEPTH, .selective = true });

	move_to(end, IBV_QPS_ERR);
	post_sends(end, 0, DEPTH);
	post_receives(end, 0, DEPTH);
	for (unsigned int id = 0; id < 4 * DEPTH; id += 2) {
		expect_run(end->send_cq, id, 2, IBV_WC_WR_FLUSH_ERR);
		expect_run(end->recv_cq, id, 2, IBV_WC_WR_FLUSH_ERR);
		if (id < 3 * DEPTH) {
			post_sends(end, id + DEPTH, 2);
			post_receives(end, id + DEPTH, 2);
		}
	}
	expect_idle(end->send_cq);
	expect_idle(end->recv_cq);
}

static void after_a_fault_in_a_list(void)
{
	struct end *end = new_pair((struct shape){ .depth = DEPTH });
	struct work works[DEPTH];

	for (unsigned int id = 0; id < DEPTH; id++) {
		work_init(&works[id], end, IBV_WR_RDMA_WRITE, id, id * SLOT, SLOT);
		works[id].wr.next = id + 1 < DEPTH ? &works[id + 1].wr : NULL;
	}
	works[3].wr.wr.rdma.remote_addr += end->peer->mr->length;
	pattern_fill(end->data, DEPTH * SLOT, 1);
	post_receives(end, 0, 2);
	submit(end, &works[0].wr);

	expect_run(end->send_cq, 0, 3, IBV_WC_SUCCESS);
	expect(end->send_cq, 3, IBV_WC_REM_ACCESS_ERR);
	expect_run(end->send_cq, 4, DEPTH - 4, IBV_WC_WR_FLUSH_ERR);
	expect_run(end->recv_cq, 0, 2, IBV_WC_WR_FLUSH_ERR);
	check_pattern(end->peer->data, 3 * SLOT, 1);
	check_poison(end->peer->data + 3 * SLOT, DEPTH * SLOT);
}

static void reset_discards_work(void)
{
	struct end *end = new_pair((struct shape){ .depth = DEPTH });

	exchange(end);
	post_receives(end, 0, DEPTH);
	if (rig.transport == IBV_QPT_RC)
		post_sends(end, 0, DEPTH);
	reconnect_pair(end);
	for (unsigned int lap = 0; lap <= DEPTH; lap++) {
		exchange(end);
		exchange(end->peer);
	}
}

static const struct ending {
	struct row row;
	bool destroy;
} endings[] = {
	{ { .name = "reset" }, false },
	{ { .name = "destroy" }, true },
};

/* Two QPs' completions alternate in a CQ, at every position of its ring; then one QP goes. */
static void purges_completions(void)
{
	const struct ending *ending = rig.row;
	struct shape sharing = { .recv_cq = new_cq(7) };
	struct end *stays = new_pair_of((struct shape){}, sharing);

	for (unsigned int round = 0; round < 8; round++) {
		struct end *goes = new_pair_of((struct shape){}, sharing);

		during("round %u", round);
		for (unsigned int id = 0; id < 7; id++)
			deliver(id % 2 == round % 2 ? stays : goes, id, 1);
		if (ending->destroy)
			release(goes->peer->qp);
		else
			move_to(goes->peer, IBV_QPS_RESET);
		for (unsigned int id = round % 2; id < 7; id += 2)
			expect_ok(sharing.recv_cq, id);
		exchange(stays);
		exchange(stays);
	}
}

/* Flushes that have been read only in part must not haunt the QP's next life. */
static void reset_amid_flushes(void)
{
	struct end *end = new_pair((struct shape){ .depth = DEPTH });

	post_sends(end, 0, DEPTH);
	post_receives(end, 0, DEPTH);
	move_to(end, IBV_QPS_ERR);
	expect_run(end->send_cq, 0, 3, IBV_WC_WR_FLUSH_ERR);
	expect_run(end->recv_cq, 0, 3, IBV_WC_WR_FLUSH_ERR);
	reconnect_pair(end);
	exchange(end);
	exchange(end->peer);
}

const struct test_case flush_cases[] = {
	{ CASE(receives), RC | UC | UD },
	{ CASE(sends) },
	{ CASE(from_init) },
	{ CASE(posted_in_error), RC | UC | UD },
	{ CASE(after_a_fault_in_a_list) },
	{ CASE(reset_discards_work), RC | UC | UD },
	{ CASE(purges_completions), ROWS(endings) },
	{ CASE(reset_amid_flushes) },
	{}
};
