// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Shared receive queues. */
#include "conformance/end.h"

#define DEPTH 7

struct sharing {
	struct ibv_srq_attr granted;
	struct ibv_srq *srq;
	struct end *senders[3];
};

static struct sharing new_sharing(void)
{
	struct sharing sharing = { .granted = { .max_wr = DEPTH, .max_sge = 2 } };

	sharing.srq = new_srq(&sharing.granted);
	for (size_t index = 0; index < ARRAY_SIZE(sharing.senders); index++)
		sharing.senders[index] = new_pair_of((struct shape){},
						     (struct shape){ .srq = sharing.srq });
	return sharing;
}

static struct ibv_srq_attr query(struct ibv_srq *srq)
{
	struct ibv_srq_attr attr;

	check_ok(ibv_query_srq(srq, &attr));
	return attr;
}

static int set_limit(struct ibv_srq *srq, uint32_t limit)
{
	return ibv_modify_srq(srq, &(struct ibv_srq_attr){ .srq_limit = limit }, IBV_SRQ_LIMIT);
}

static void stock(const struct end *receiver, uint64_t first, unsigned int count)
{
	for (uint64_t id = first; id < first + count; id++)
		post_receive(receiver, id, id * SLOT, SLOT);
}

/* Sends into receives that are already there. */
static void consume(const struct end *end, uint64_t first, unsigned int count)
{
	for (uint64_t id = first; id < first + count; id++) {
		post(end, IBV_WR_SEND, id, 0, SLOT);
		expect_ok(end->send_cq, id);
		check_eq(expect_ok(end->peer->recv_cq, id).qp_num, end->peer->qp->qp_num);
	}
}

static void capacities(void)
{
	const struct ibv_device_attr *device = &rig.port.device;
	const uint32_t requests[][2] = {
		{ 1, 1 }, { 7, 3 }, { 8, 4 }, { 1, device->max_srq_sge },
		{ MIN(device->max_srq_wr, 65536), 1 },
	};

	for (size_t index = 0; index < ARRAY_SIZE(requests); index++) {
		struct ibv_srq_attr attr = { requests[index][0], .max_sge = requests[index][1] };
		struct ibv_srq *srq = new_srq(&attr);

		during("%u receives of %u entries", requests[index][0], requests[index][1]);
		check(attr.max_wr >= requests[index][0] && attr.max_sge >= requests[index][1]);
		check_eq(query(srq).max_wr, attr.max_wr);
		check_eq(query(srq).max_sge, attr.max_sge);
		check_eq(query(srq).srq_limit, 0);
	}
}

static void bad_sizes(void)
{
	const struct ibv_device_attr *device = &rig.port.device;
	const uint32_t requests[][2] = {
		{ device->max_srq_wr + 1, 1 }, { 1, device->max_srq_sge + 1 },
		{ UINT32_MAX, 1 }, { 1, UINT32_MAX },
	};

	need(device->max_srq, "shared receive queues");
	for (size_t index = 0; index < ARRAY_SIZE(requests); index++) {
		struct ibv_srq_init_attr init = {
			.attr = { .max_wr = requests[index][0], .max_sge = requests[index][1] },
		};

		during("%u receives of %u entries", requests[index][0], requests[index][1]);
		check_refused(ibv_create_srq(rig.pd, &init), EINVAL);
	}
}

static void in_use(void)
{
	struct sharing sharing = new_sharing();

	check_errno(ibv_destroy_srq(sharing.srq), EBUSY);
	exchange(sharing.senders[0]);
}

static void serves_several_qps(void)
{
	struct sharing sharing = new_sharing();
	struct end *owner = sharing.senders[0]->peer;

	for (unsigned int lap = 0; lap < 4; lap++) {
		stock(owner, 0, DEPTH);
		for (unsigned int id = 0; id < DEPTH; id++) {
			struct end *end = sharing.senders[random_below(&rig.random, 3)];

			pattern_fill(end->data, SLOT, lap * DEPTH + id);
			consume(end, id, 1);
			check_pattern(owner->data + id * SLOT, SLOT, lap * DEPTH + id);
		}
	}
}

/* Receives come back in the order in which CQs are polled, not that in which they were used. */
static void out_of_order_return(void)
{
	struct sharing sharing = new_sharing();
	uint32_t depth = sharing.granted.max_wr;

	for (unsigned int lap = 0; lap < 12; lap++) {
		stock(sharing.senders[0]->peer, 0, depth);
		for (unsigned int id = 0; id < depth; id++) {
			post(sharing.senders[id % 3], IBV_WR_SEND, id, 0, SLOT);
			expect_ok(sharing.senders[id % 3]->send_cq, id);
		}
		for (unsigned int turn = 0; turn < 3; turn++)
			for (unsigned int id = (2 * turn + lap) % 3; id < depth; id += 3)
				expect_ok(sharing.senders[id % 3]->peer->recv_cq, id);
	}
}

static void limit_event(void)
{
	struct sharing sharing = new_sharing();
	struct end *end = sharing.senders[0];

	for (unsigned int lap = 0; lap < 2; lap++) {
		stock(end->peer, 0, 6);
		check_ok(set_limit(sharing.srq, 4));
		check_eq(query(sharing.srq).srq_limit, 4);
		consume(end, 0, 2);
		expect_no_event(IBV_EVENT_SRQ_LIMIT_REACHED);
		consume(end, 2, 1);
		expect_event(IBV_EVENT_SRQ_LIMIT_REACHED, sharing.srq);
		check_eq(query(sharing.srq).srq_limit, 0);
		consume(end, 3, 3);
		expect_no_event(IBV_EVENT_SRQ_LIMIT_REACHED);
	}
}

static void limit_range(void)
{
	struct sharing sharing = new_sharing();
	uint32_t depth = sharing.granted.max_wr;

	stock(sharing.senders[0]->peer, 0, depth);
	check_ok(set_limit(sharing.srq, depth));
	check_sets_errno(set_limit(sharing.srq, depth + 2), EINVAL);
	check_errno(set_limit(sharing.srq, (1 << 16) + 1), EINVAL);
	check_eq(query(sharing.srq).srq_limit, depth);
	check_ok(set_limit(sharing.srq, 0));
	consume(sharing.senders[0], 0, depth);
	expect_no_event(IBV_EVENT_SRQ_LIMIT_REACHED);
}

static void resize_as_advertised(void)
{
	struct sharing sharing = new_sharing();
	struct ibv_srq_attr attr = { .max_wr = 4 * DEPTH };
	int error;

	stock(sharing.senders[0]->peer, 0, 3);
	error = ibv_modify_srq(sharing.srq, &attr, IBV_SRQ_MAX_WR);
	if (rig.port.device.device_cap_flags & IBV_DEVICE_SRQ_RESIZE) {
		check_ok(error);
		check(query(sharing.srq).max_wr >= 4 * DEPTH);
	} else {
		check_errno(error, ANY_ERRNO);
		check_eq(query(sharing.srq).max_wr, sharing.granted.max_wr);
	}
	consume(sharing.senders[0], 0, 3);
}

/* A failed QP says when it has let go of the SRQ, and takes none of its receives along. */
static void last_wqe_event(void)
{
	struct sharing sharing = new_sharing();
	struct end *failing = sharing.senders[0]->peer;

	stock(failing, 0, 4);
	consume(sharing.senders[0], 0, 1);
	move_to(failing, IBV_QPS_ERR);
	expect_event(IBV_EVENT_QP_LAST_WQE_REACHED, failing->qp);
	expect_idle(failing->recv_cq);
	consume(sharing.senders[1], 1, 3);
}

/* Receives whose completions nobody will read must not be lost to the SRQ. */
static void destroyed_qp_returns_receives(void)
{
	struct sharing sharing = new_sharing();

	deliver(sharing.senders[0], 0, DEPTH);
	release(sharing.senders[0]->peer->qp);
	stock(sharing.senders[1]->peer, 0, sharing.granted.max_wr);
	consume(sharing.senders[1], 0, sharing.granted.max_wr);
}

static void error_spares_other_qps(void)
{
	struct sharing sharing = new_sharing();
	struct end *end = sharing.senders[0];

	stock(end->peer, 0, 2);
	post(end, IBV_WR_SEND, 0, 0, SLOT + 1);
	expect(end->peer->recv_cq, 0, IBV_WC_LOC_LEN_ERR);
	consume(sharing.senders[1], 1, 1);
	stock(end->peer, 0, sharing.granted.max_wr);
	consume(sharing.senders[1], 0, sharing.granted.max_wr);
}

static void empty_makes_sender_wait(void)
{
	struct end *end = new_sharing().senders[0];

	post(end, IBV_WR_SEND, 1, 0, SLOT);
	expect_idle(end->send_cq);
	stock(end->peer, 1, 1);
	expect_ok(end->send_cq, 1);
	expect_ok(end->peer->recv_cq, 1);
}

/* The receive capacities of a QP with an SRQ are ignored. */
static void qp_receive_sizes_ignored(void)
{
	struct sharing sharing = new_sharing();
	struct end *end = new_idle_pair((struct shape){}), *peer = end->peer;
	struct ibv_qp_init_attr init = plain_qp_init(peer->recv_cq);

	init.srq = sharing.srq;
	init.send_cq = peer->send_cq;
	init.cap.max_recv_wr = rig.port.device.max_qp_wr + 1;
	init.cap.max_recv_sge = rig.port.device.max_sge + 1;
	peer->qp = own(QP, must(ibv_create_qp(rig.pd, &init)));
	aim(end, peer);
	connect_pair(end);
	exchange(end);
	exchange(peer);
}

const struct test_case srq_cases[] = {
	{ CASE(capacities) },
	{ CASE(bad_sizes) },
	{ CASE(in_use) },
	{ CASE(serves_several_qps), RC | UD },
	{ CASE(out_of_order_return) },
	{ CASE(limit_event) },
	{ CASE(limit_range) },
	{ CASE(resize_as_advertised) },
	{ CASE(last_wqe_event), RC | UD },
	{ CASE(destroyed_qp_returns_receives) },
	{ CASE(error_spares_other_qps) },
	{ CASE(empty_makes_sender_wait) },
	{ CASE(qp_receive_sizes_ignored) },
	{}
};
