// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A bad request is refused with an errno and changes nothing; its neighbours are unharmed. */
#include "conformance/end.h"

#define LONGEST_LIST 256

static struct ibv_sge list[LONGEST_LIST];

static struct ibv_sge *fill_list(const struct end *end, uint32_t count, uint32_t length)
{
	check(count <= LONGEST_LIST);
	for (uint32_t index = 0; index < count; index++)
		list[index] = entry_at(end, 0, length);
	return list;
}

static void too_many_entries(const struct end *end, struct ibv_send_wr *wr)
{
	wr->num_sge = (int)end->cap.max_send_sge + 1;
	wr->sg_list = fill_list(end, wr->num_sge, 1);
}

static void negative_entries(const struct end *end, struct ibv_send_wr *wr)
{
	wr->num_sge = -1;
	wr->sg_list = fill_list(end, LONGEST_LIST, 1);
}

static void make_inline(const struct end *end, struct ibv_send_wr *wr, int count, uint32_t length)
{
	wr->send_flags |= IBV_SEND_INLINE;
	wr->num_sge = count;
	wr->sg_list = fill_list(end, count, length);
}

static void inline_too_long(const struct end *end, struct ibv_send_wr *wr)
{
	make_inline(end, wr, 1, end->cap.max_inline_data + 1);
}

static void inline_2_gib(const struct end *end, struct ibv_send_wr *wr)
{
	make_inline(end, wr, 1, 1U << 31);
}

static void inline_sum_wraps(const struct end *end, struct ibv_send_wr *wr)
{
	make_inline(end, wr, 2, sizeof(uint64_t));
	list[1].length = UINT32_MAX;
}

static void inline_result(const struct end *end, struct ibv_send_wr *wr)
{
	make_inline(end, wr, 1, sizeof(uint64_t));
}

static void two_entries(const struct end *end, struct ibv_send_wr *wr)
{
	wr->num_sge = 2;
	wr->sg_list = fill_list(end, 2, sizeof(uint32_t));
}

static void short_entry(const struct end *end, struct ibv_send_wr *wr)
{
	wr->sg_list = fill_list(end, 1, sizeof(uint32_t));
}

static void entry_over_2_gib(const struct end *end, struct ibv_send_wr *wr)
{
	wr->sg_list = fill_list(end, 1, (1U << 31) + 1);
}

static void no_handle(const struct end *end, struct ibv_send_wr *wr)
{
	check(wr->wr.ud.ah == end->ah);
	wr->wr.ud.ah = NULL;
}

static const struct bad_send {
	struct row row;
	enum ibv_wr_opcode opcode;
	void (*spoil)(const struct end *end, struct ibv_send_wr *wr);
} bad_sends[] = {
	{ { "too_many_entries", RC | UC | UD }, IBV_WR_SEND, too_many_entries },
	{ { "negative_entries", RC }, IBV_WR_SEND, negative_entries },
	{ { "entry_over_2_gib", RC }, IBV_WR_SEND, entry_over_2_gib },
	{ { "inline_too_long", RC | UC | UD }, IBV_WR_SEND, inline_too_long },
	{ { "inline_2_gib", RC }, IBV_WR_SEND, inline_2_gib },
	{ { "inline_sum_wraps", RC }, IBV_WR_SEND, inline_sum_wraps },
	{ { "inline_read", RC }, IBV_WR_RDMA_READ, inline_result },
	{ { "inline_atomic", RC }, IBV_WR_ATOMIC_FETCH_AND_ADD, inline_result },
	{ { "atomic_two_entries", RC }, IBV_WR_ATOMIC_CMP_AND_SWP, two_entries },
	{ { "atomic_short_entry", RC }, IBV_WR_ATOMIC_FETCH_AND_ADD, short_entry },
	{ { "no_handle", UD }, IBV_WR_SEND, no_handle },
	{ { "write", UD }, IBV_WR_RDMA_WRITE, NULL },
	{ { "read", UC | UD }, IBV_WR_RDMA_READ, NULL },
	{ { "atomic", UC | UD }, IBV_WR_ATOMIC_FETCH_AND_ADD, NULL },
	{ { "unknown_opcode", RC | UD }, 99, NULL },
};

/* The bad request stands alone, then in the middle of a list. */
static void refuses_send(void)
{
	const struct bad_send *row = rig.row;
	struct end *end = new_pair((struct shape){ .depth = 4, .inline_bytes = 16 });
	struct work before, spoilt, after;
	struct ibv_send_wr *bad = NULL;

	work_init(&before, end, IBV_WR_SEND, 1, 0, SLOT);
	work_init(&spoilt, end, row->opcode, 2, 0, sizeof(uint64_t));
	work_init(&after, end, IBV_WR_SEND, 3, 0, SLOT);
	if (row->spoil)
		row->spoil(end, &spoilt.wr);
	check_errno(ibv_post_send(end->qp, &spoilt.wr, &bad), EINVAL);
	check(bad == &spoilt.wr);
	exchange(end);

	before.wr.next = &spoilt.wr;
	spoilt.wr.next = &after.wr;
	bad = NULL;
	post_receive(end->peer, 1, 0, SLOT);
	check_errno(ibv_post_send(end->qp, &before.wr, &bad), EINVAL);
	check(bad == &spoilt.wr);
	expect_done(end, &before.wr, SLOT);
	for (unsigned int lap = 0; lap < 8; lap++)
		exchange(end);
}

static const struct receive_queue {
	struct row row;
	bool shared;
} receive_queues[] = {
	{ { "own", RC | UD }, false },
	{ { "shared", RC }, true },
};

/* Returns the sender; *@granted describes its peer's queue. */
static struct end *new_receiving_pair(struct ibv_srq_attr *granted)
{
	const struct receive_queue *queue = rig.row;
	struct shape theirs = { .depth = 5, .entries = 3 };
	struct end *end;

	*granted = (struct ibv_srq_attr){ .max_wr = theirs.depth, .max_sge = theirs.entries };
	if (queue->shared)
		theirs.srq = new_srq(granted);
	end = new_pair_of((struct shape){}, theirs);
	if (!queue->shared) {
		granted->max_wr = end->peer->cap.max_recv_wr;
		granted->max_sge = end->peer->cap.max_recv_sge;
	}
	return end;
}

static void refuses_long_receive(void)
{
	struct ibv_srq_attr granted;
	struct end *end = new_receiving_pair(&granted);
	struct ibv_recv_wr *bad = NULL, spoilt = {
		.sg_list = fill_list(end->peer, granted.max_sge + 1, SLOT),
		.num_sge = (int)granted.max_sge + 1,
	};
	struct receive before;

	receive_init(&before, end->peer, 1, 0, SLOT);
	before.wr.next = &spoilt;
	check_errno(try_receive(end->peer, &before.wr, &bad), EINVAL);
	check(bad == &spoilt);
	spoilt.num_sge = -1;
	check_errno(try_receive(end->peer, &spoilt, &bad), EINVAL);

	post(end, IBV_WR_SEND, 1, 0, SLOT);
	expect_ok(end->send_cq, 1);
	expect_ok(end->peer->recv_cq, 1);
	for (unsigned int lap = 0; lap <= granted.max_wr; lap++)
		exchange(end);
}

static void full_receive_queue(void)
{
	struct ibv_srq_attr granted;
	struct end *end = new_receiving_pair(&granted);
	struct ibv_recv_wr *bad = NULL;
	struct receive extra;

	receive_init(&extra, end->peer, UINT64_MAX, 0, SLOT);
	for (unsigned int id = 0; id < granted.max_wr; id++)
		post_receive(end->peer, id, 0, SLOT);
	for (unsigned int id = 0; id < 3 * granted.max_wr; id++) {
		check_errno(try_receive(end->peer, &extra.wr, &bad), ENOMEM);
		check(bad == &extra.wr);
		post(end, IBV_WR_SEND, id, 0, SLOT);
		expect_ok(end->send_cq, id);
		expect_ok(end->peer->recv_cq, id);
		post_receive(end->peer, id + granted.max_wr, 0, SLOT);
	}
}

/* The peer has no receives, so nothing leaves the queue. */
static void full_send_queue(void)
{
	struct end *end = new_pair((struct shape){ .depth = 5 });
	struct ibv_send_wr *bad = NULL;
	struct work last, extra;

	for (unsigned int id = 1; id < end->cap.max_send_wr; id++)
		post(end, IBV_WR_SEND, id, 0, SLOT);
	work_init(&last, end, IBV_WR_SEND, end->cap.max_send_wr, 0, SLOT);
	work_init(&extra, end, IBV_WR_SEND, 0, 0, SLOT);
	last.wr.next = &extra.wr;
	check_errno(ibv_post_send(end->qp, &last.wr, &bad), ENOMEM);
	check(bad == &extra.wr);

	for (unsigned int id = 1; id <= end->cap.max_send_wr; id++)
		post_receive(end->peer, id, 0, SLOT);
	expect_run(end->send_cq, 1, end->cap.max_send_wr, IBV_WC_SUCCESS);
	expect_run(end->peer->recv_cq, 1, end->cap.max_send_wr, IBV_WC_SUCCESS);
	exchange(end);
}

static void empty_send_entries(void)
{
	struct end *end = new_pair((struct shape){ .entries = 3 });
	struct work work;

	for (uint32_t length = 0; length <= SLOT; length += SLOT) {
		work_init(&work, end, IBV_WR_SEND, 1, 0, 0);
		work.wr.num_sge = length ? 3 : 1;
		work.wr.sg_list = fill_list(end, 3, 0);
		list[1].length = length;
		pattern_fill(end->data, length, 1);
		post_receive(end->peer, 1, 0, SLOT);
		submit(end, &work.wr);
		expect_done(end, &work.wr, length);
		check_pattern(end->peer->data, length, 1);
	}
}

static void empty_receive_entries(void)
{
	struct ibv_srq_attr granted;
	struct end *end = new_receiving_pair(&granted), *peer = end->peer;
	struct ibv_sge sges[] = {
		entry_at(peer, 0, 0), entry_at(peer, SLOT - headroom(), headroom() + SLOT),
		entry_at(peer, 0, 0),
	};
	struct ibv_recv_wr wr = { 1, .sg_list = sges, .num_sge = ARRAY_SIZE(sges) };

	pattern_fill(end->data, SLOT, 1);
	submit_receive(peer, &wr);
	post(end, IBV_WR_SEND, 1, 0, SLOT);
	expect_ok(peer->recv_cq, 1);
	check_poison(peer->data, SLOT - headroom());
	check_pattern(peer->data + SLOT, SLOT, 1);
}

static void send_in_reset(void)
{
	struct end *end = new_idle_pair((struct shape){});
	struct ibv_send_wr *bad = NULL;
	struct work work;

	work_init(&work, end, IBV_WR_SEND, 1, 0, SLOT);
	check_errno(ibv_post_send(end->qp, &work.wr, &bad), EINVAL);
	check(bad == &work.wr);
	connect_pair(end);
	exchange(end);
}

/* It may be refused, but must not be lost. */
static void receive_in_reset(void)
{
	struct end *end = new_idle_pair((struct shape){});
	struct ibv_recv_wr *bad = NULL;
	struct receive receive;
	int error;

	receive_init(&receive, end->peer, 1, 0, SLOT);
	error = try_receive(end->peer, &receive.wr, &bad);
	end->attr.rnr_retry = 0;
	connect_pair(end);
	if (error) {
		check_errno(error, EINVAL);
		check(bad == &receive.wr);
	} else {
		post(end, IBV_WR_SEND, 1, 0, SLOT);
		expect_ok(end->send_cq, 1);
		expect_ok(end->peer->recv_cq, 1);
	}
	exchange(end);
}

static void receive_beside_srq(void)
{
	struct ibv_srq *srq = new_srq(&(struct ibv_srq_attr){ .max_wr = 1, .max_sge = 1 });
	struct end *end = new_pair((struct shape){ .srq = srq });
	struct ibv_recv_wr *bad = NULL, wr = {};

	check_errno(ibv_post_recv(end->qp, &wr, &bad), ANY_ERRNO);
	check(bad == &wr);
	exchange(end);
}

const struct test_case post_cases[] = {
	{ CASE(refuses_send), ROWS(bad_sends) },
	{ CASE(refuses_long_receive), ROWS(receive_queues) },
	{ CASE(full_receive_queue), ROWS(receive_queues) },
	{ CASE(full_send_queue) },
	{ CASE(empty_send_entries), RC | UC | UD },
	{ CASE(empty_receive_entries), ROWS(receive_queues) },
	{ CASE(send_in_reset), RC | UD },
	{ CASE(receive_in_reset) },
	{ CASE(receive_beside_srq) },
	{}
};
