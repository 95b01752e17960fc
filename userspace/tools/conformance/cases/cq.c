// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creating and polling CQs. */
#include <limits.h>

#include "conformance/end.h"

static void sizes(void)
{
	const int requests[] = { 1, 2, 3, 4, 127, 128, 129, rig.port.device.max_cqe };

	for (size_t index = 0; index < ARRAY_SIZE(requests); index++) {
		struct ibv_cq *cq;
		struct ibv_wc wc;

		during("%d entries", requests[index]);
		cq = must(ibv_create_cq(rig.context, requests[index], &rig, NULL, 0));
		check(cq->cqe >= requests[index] && cq->cq_context == &rig);
		check_eq(ibv_poll_cq(cq, 1, &wc), 0);
		check_ok(ibv_destroy_cq(cq));
	}
}

static void bad_sizes(void)
{
	const int requests[] = { rig.port.device.max_cqe + 1, INT_MAX, 0, -1, INT_MIN };

	for (size_t index = 0; index < ARRAY_SIZE(requests); index++) {
		during("%d entries", requests[index]);
		check_refused(ibv_create_cq(rig.context, requests[index], NULL, NULL, 0), EINVAL);
	}
}

static void bad_vectors(void)
{
	check_refused(ibv_create_cq(rig.context, 1, NULL, NULL, -1), EINVAL);
	check_refused(ibv_create_cq(rig.context, 1, NULL, NULL, rig.context->num_comp_vectors),
		      EINVAL);
}

static void in_use(void)
{
	struct end *end = new_pair((struct shape){});

	check_errno(ibv_destroy_cq(end->send_cq), EBUSY);
	check_errno(ibv_destroy_cq(end->peer->recv_cq), EBUSY);
	exchange(end);
}

/* It holds as many as it says, wherever in its ring they start. */
static void fills_exactly(void)
{
	struct ibv_cq *cq = new_cq(5);
	struct end *end = new_pair_of((struct shape){}, (struct shape){ .recv_cq = cq });

	for (int lap = 0; lap <= cq->cqe + 1; lap++) {
		deliver(end, 0, cq->cqe);
		expect_run(cq, 0, cq->cqe, IBV_WC_SUCCESS);
	}
	expect_no_event(IBV_EVENT_CQ_ERR);
}

/* A provider may be slow to tell the card of polls, but only while no queue needs the room. */
static void fills_after_a_qp_joins(void)
{
	struct ibv_cq *cq = new_cq(2 * DEFAULT_DEPTH);
	struct end *first = new_pair_of((struct shape){}, (struct shape){ .recv_cq = cq });
	struct end *second;

	exchange(first);
	exchange(first);
	second = new_pair_of((struct shape){ .depth = cq->cqe },
			     (struct shape){ .depth = cq->cqe, .recv_cq = cq });
	deliver(second, 0, cq->cqe);
	expect_run(cq, 0, cq->cqe, IBV_WC_SUCCESS);
	expect_no_event(IBV_EVENT_CQ_ERR);
}

static void batches(void)
{
	struct end *end = new_pair((struct shape){});
	struct ibv_wc wcs[DEFAULT_DEPTH + 1];

	for (int limit = 1; limit <= DEFAULT_DEPTH; limit += 3) {
		uint64_t waited = 0;

		deliver(end, 0, DEFAULT_DEPTH);
		check_eq(ibv_poll_cq(end->peer->recv_cq, 0, wcs), 0);
		for (unsigned int id = 0; id < DEFAULT_DEPTH;) {
			int count;

			memset(wcs, POISON, sizeof(wcs));
			count = ibv_poll_cq(end->peer->recv_cq, limit, wcs);
			check(count >= 0 && count <= limit);
			check(count || keep_waiting(&waited));
			check_poison(&wcs[limit], sizeof(*wcs));
			for (int index = 0; index < count; index++) {
				check_eq(wcs[index].status, IBV_WC_SUCCESS);
				check_eq(wcs[index].wr_id, id++);
			}
		}
	}
}

/* Each of many queues keeps its own order in one CQ. */
static void shared(void)
{
	enum { PAIRS = 8, EACH = 6, RECEIVER = PAIRS };
	struct ibv_cq *cq = new_cq(2 * PAIRS * EACH);
	struct shape sharing = { .send_cq = cq, .recv_cq = cq };
	unsigned int next[2 * PAIRS] = {};
	struct end *ends[2 * PAIRS];

	for (unsigned int pair = 0; pair < PAIRS; pair++) {
		ends[pair] = new_pair(sharing);
		ends[RECEIVER + pair] = ends[pair]->peer;
	}
	for (uint64_t step = 0; step < EACH; step++) {
		for (uint64_t pair = 0; pair < PAIRS; pair++) {
			post_receive(ends[pair]->peer, (RECEIVER + pair) * EACH + step, 0, SLOT);
			post(ends[pair], IBV_WR_SEND, pair * EACH + step, 0, SLOT);
		}
	}
	for (unsigned int count = 0; count < 2 * PAIRS * EACH; count++) {
		struct ibv_wc wc = next_completion(HERE, cq);
		uint64_t queue = wc.wr_id / EACH;

		check_eq(wc.status, IBV_WC_SUCCESS);
		check(queue < ARRAY_SIZE(ends));
		check_eq(wc.wr_id % EACH, next[queue]++);
		check_eq(wc.qp_num, ends[queue]->qp->qp_num);
		check_eq(wc.opcode, queue < RECEIVER ? IBV_WC_SEND : IBV_WC_RECV);
	}
}

/* More CQs than fit a page of doorbell records. */
static void many(void)
{
	struct ibv_cq *cqs[520];

	for (size_t index = 0; index < ARRAY_SIZE(cqs); index++)
		cqs[index] = new_cq(1);
	for (size_t index = 0; index < ARRAY_SIZE(cqs) / 2; index += 64) {
		struct end *end = new_pair((struct shape){
			.send_cq = cqs[index], .recv_cq = cqs[ARRAY_SIZE(cqs) - 1 - index] });

		for (unsigned int lap = 0; lap < 4; lap++)
			exchange(end);
	}
}

static void overrun(void)
{
	struct ibv_cq *cq = new_cq(3);
	struct end *end = new_pair((struct shape){ .depth = 2 * cq->cqe + 2, .send_cq = cq });

	for (int id = 0; id < 2 * cq->cqe + 2; id++)
		post(end, IBV_WR_RDMA_WRITE, id, 0, SLOT);
	expect_event(IBV_EVENT_CQ_ERR, cq);
	exchange(new_pair((struct shape){}));
}

const struct test_case cq_cases[] = {
	{ CASE(sizes) },
	{ CASE(bad_sizes) },
	{ CASE(bad_vectors) },
	{ CASE(in_use) },
	{ CASE(fills_exactly) },
	{ CASE(fills_after_a_qp_joins) },
	{ CASE(batches) },
	{ CASE(shared), RC | UD },
	{ CASE(many) },
	{ CASE(overrun) },
	{}
};
