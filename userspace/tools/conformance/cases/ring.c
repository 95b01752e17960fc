// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Work queues keep their order when they wrap, fill up, or are as large as advertised. */
#include "conformance/end.h"

/* An end with a request and a receive for every place in its queues. */
struct lists {
	struct end *end;
	struct work *works;
	struct receive *receives;
	uint64_t next_id;
};

static struct lists new_lists(struct shape shape, struct ibv_srq *srq)
{
	struct shape theirs;
	struct lists lists = {
		.works = new_memory(shape.depth * sizeof(*lists.works)),
		.receives = new_memory(shape.depth * sizeof(*lists.receives)),
	};

	shape.size = (shape.depth + 1) * sizeof(lists.next_id);
	theirs = shape;
	theirs.srq = srq;
	lists.end = new_pair_of(shape, theirs);
	return lists;
}

/* Sends @count numbered messages, @per_post at a time. If @quiet, only the last is signalled. */
static void run_batch(struct lists *lists, uint32_t count, uint32_t per_post, bool quiet)
{
	struct end *end = lists->end, *peer = end->peer;
	const uint64_t first = lists->next_id;
	const size_t size = sizeof(first);

	for (uint32_t index = 0; index < count; index++) {
		struct work *work = &lists->works[index];

		((uint64_t *)end->data)[index] = first + index;
		receive_init(&lists->receives[index], peer, first + index, index * size, size);
		work_init(work, end, index % 3 ? IBV_WR_SEND : IBV_WR_SEND_WITH_IMM, first + index,
			  index * size, size);
		if (quiet && index != count - 1)
			work->wr.send_flags = 0;
		if (index % per_post) {
			work[-1].wr.next = &work->wr;
			lists->receives[index - 1].wr.next = &lists->receives[index].wr;
		}
	}
	for (uint32_t index = 0; index < count; index += per_post)
		submit_receive(peer, &lists->receives[index].wr);
	for (uint32_t index = 0; index < count; index += per_post)
		submit(end, &lists->works[index].wr);

	expect_run(peer->recv_cq, first, count, IBV_WC_SUCCESS);
	if (quiet)
		expect_ok(end->send_cq, first + count - 1);
	else
		expect_run(end->send_cq, first, count, IBV_WC_SUCCESS);
	check_bytes(peer->data, end->data, count * size);
	lists->next_id += count;
}

static void wrap_rings(bool selective)
{
	static const uint32_t depths[] = { 1, 2, 3, 5, 8 };

	for (size_t index = 0; index < ARRAY_SIZE(depths); index++) {
		struct shape shape = { .depth = depths[index], .selective = selective };
		struct lists lists = new_lists(shape, NULL);

		for (unsigned int batch = 0; batch < 12; batch++) {
			uint32_t count = batch % 2 ? shape.depth :
					 1 + random_below(&rig.random, shape.depth);

			during("depth %u, batch %u of %u", shape.depth, batch, count);
			run_batch(&lists, count, 1 + random_below(&rig.random, count), selective);
		}
	}
}

static void wrap(void)
{
	wrap_rings(false);
}

/* One completion frees the places of all the unsignalled requests before it. */
static void wrap_unsignalled(void)
{
	wrap_rings(true);
}

static void signal_all_overrides_flags(void)
{
	struct end *end = new_pair((struct shape){});
	struct work work;

	work_init(&work, end, IBV_WR_SEND, 1, 0, SLOT);
	work.wr.send_flags = 0;
	post_receive(end->peer, 1, 0, SLOT);
	submit(end, &work.wr);
	expect_done(end, &work.wr, SLOT);
}

/* Devices commonly announce lists in pieces of about 256. */
static void post_long_lists(struct ibv_srq *srq)
{
	static const uint32_t counts[] = { 255, 256, 257, 513 };
	struct lists lists = new_lists((struct shape){ .depth = 513 }, srq);

	for (size_t index = 0; index < ARRAY_SIZE(counts); index++) {
		during("%u requests", counts[index]);
		run_batch(&lists, counts[index], counts[index], false);
	}
}

static void long_lists(void)
{
	post_long_lists(NULL);
}

static void long_shared_lists(void)
{
	post_long_lists(new_srq(&(struct ibv_srq_attr){ .max_wr = 513, .max_sge = 2 }));
}

static void run_past_16_bits(struct ibv_srq *srq)
{
	struct lists lists = new_lists((struct shape){ .depth = 500, .selective = true }, srq);

	while (lists.next_id <= UINT16_MAX + 500)
		run_batch(&lists, 500, 100, true);
}

static void counter_wrap(void)
{
	run_past_16_bits(NULL);
}

static void shared_counter_wrap(void)
{
	run_past_16_bits(new_srq(&(struct ibv_srq_attr){ .max_wr = 500, .max_sge = 1 }));
}

/* Larger limits cost more memory than a test may assume. */
#define DEEPEST 65536

static void deepest(void)
{
	uint32_t depth = MIN(MIN(rig.port.device.max_qp_wr, rig.port.device.max_cqe), DEEPEST);
	struct lists lists = new_lists((struct shape){ .depth = depth, .selective = true }, NULL);

	run_batch(&lists, 3, 1, true);
	run_batch(&lists, depth, depth, true);
}

static void deepest_shared(void)
{
	const struct ibv_device_attr *device = &rig.port.device;
	uint32_t depth = MIN(MIN(device->max_srq_wr, device->max_qp_wr), DEEPEST);
	struct ibv_srq *srq = new_srq(&(struct ibv_srq_attr){ .max_wr = depth, .max_sge = 1 });
	struct lists lists = new_lists((struct shape){ .depth = depth, .selective = true }, srq);

	run_batch(&lists, 3, 1, true);
	run_batch(&lists, depth, depth, true);
}

const struct test_case ring_cases[] = {
	{ CASE(wrap), RC | UC | UD },
	{ CASE(wrap_unsignalled), RC | UC | UD },
	{ CASE(signal_all_overrides_flags), RC | UC | UD },
	{ CASE(long_lists), RC | UC | UD },
	{ CASE(long_shared_lists) },
	{ CASE(counter_wrap) },
	{ CASE(shared_counter_wrap) },
	{ CASE(deepest) },
	{ CASE(deepest_shared) },
	{}
};
