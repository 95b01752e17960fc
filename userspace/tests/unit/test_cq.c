// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Resizing and sweeping CQs. */
#include <sched.h>

#include "test.h"

#define RACE_ROUNDS 300

static uint32_t completed;

static void add_completions(uint32_t count)
{
	for (; count; count--, completed++) {
		CHECK(!post_sends(1, completed));
		fake_complete_send(t.qp, completed, OP_SEND);
	}
}

static void expect_latest(uint32_t count)
{
	for (; count; count--)
		expect_wc(completed - count, IBV_WC_SUCCESS);
	expect_empty();
}

/* Every position of every number of pending CQEs, growing and shrinking. */
TEST(resize_keeps_pending_completions)
{
	use_cq(7);
	use_qp(IBV_QPT_RC, 32, 1);
	for (uint32_t round = 0; round < 32 * 8 * 2; round++) {
		uint32_t skip = round / 16, pending = round / 2 % 8;
		int cqe = round % 2 ? 31 : 3;

		while (skip--) {
			add_completions(1);
			expect_latest(1);
		}
		add_completions(pending);
		if (pending > (uint32_t)cqe) {
			CHECK_RETURNS(ibv_resize_cq(t.cq, cqe), EINVAL);
			CHECK(t.cq->cqe == 7);
			expect_latest(pending);
			continue;
		}

		CHECK(!ibv_resize_cq(t.cq, cqe) && t.cq->cqe == cqe);
		add_completions(pending < 3);
		expect_latest(pending + (pending < 3));
		CHECK(!ibv_resize_cq(t.cq, 4) && t.cq->cqe == 7);
	}
}

TEST(resize_that_fails_changes_nothing)
{
	use_qp(IBV_QPT_RC, 8, 1);
	add_completions(2);
	CHECK_RETURNS(ibv_resize_cq(t.cq, 0), EINVAL);
	CHECK_RETURNS(ibv_resize_cq(t.cq, -1), EINVAL);
	CHECK_RETURNS(ibv_resize_cq(t.cq, 131072), EINVAL);
	for (unsigned int call = 1; call <= 3; call++) {
		fake.fail_in = call;
		CHECK_RETURNS(ibv_resize_cq(t.cq, 64 << call), ENOMEM);
		CHECK(t.cq->cqe == 63);
	}
	add_completions(1);
	expect_latest(3);
}

/* Every pattern of whose five CQEs are whose, all round the ring. */
TEST(sweep_keeps_the_order_of_the_rest)
{
	use_cq(7);
	use_qp(IBV_QPT_RC, 8, 1);
	for (uint32_t round = 0; round < 33 * 8; round++) {
		uint32_t pattern = round % 33 % 32, doomed = __builtin_popcount(pattern);
		struct ibv_qp *other = extra_qp();

		for (int i = 0; i < 5; i++) {
			if (pattern >> i & 1)
				fake_complete_recv(other, 0, OP_RECEIVED);
			else
				add_completions(1);
		}
		CHECK(!ibv_destroy_qp(other));
		CHECK(fake.memfree || !doomed || fake_get32(FAKE_CQ_DOORBELL + 4) == doomed - 1);
		expect_latest(5 - doomed);
		CHECK(!fake.memfree ||
		      fake_get32(fake_object(t.cq->handle)->consumer_record) == 5 * (round + 1));
	}
}

TEST(sweep_returns_srq_slots)
{
	use_srq(3, 1);
	CHECK(!post_recvs(3, 0) && !post_sends(2, 0));
	fake_complete_recv(t.qp, 0, OP_RECEIVED);
	fake_fail(t.qp, false, 64, SYND_FLUSH, 0);
	fake_complete_send(t.qp, 0, OP_SEND);
	fake_fail(t.qp, true, 64, SYND_FLUSH, 0);
	set_state(t.qp, IBV_QPS_RESET);
	expect_empty();
	CHECK(post_recvs(3, 0) == ENOMEM);
}

TEST(reset_rewinds_the_queues)
{
	use_qp(IBV_QPT_RC, 4, 1);
	CHECK(!post_recvs(3, 0));
	add_completions(3);
	set_state(t.qp, IBV_QPS_RESET);
	expect_empty();
	CHECK(!fake.memfree || (!fake_get32(t.sq->record) && !fake_get32(t.rq->record)));

	set_state(t.qp, IBV_QPS_RTS);
	completed = 0;
	add_completions(4);
	CHECK(post_recvs(5, 0) == ENOMEM);
	expect_latest(4);
}

static atomic_bool disturbing;

static void *disturb(void *unused)
{
	for (int round = 0; round < RACE_ROUNDS; round++) {
		struct ibv_qp *other = extra_qp();

		fake_complete_recv(other, 0, OP_RECEIVED);
		fake_complete_recv(other, 1, OP_RECEIVED);
		CHECK(!ibv_resize_cq(t.cq, 15 << round % 3));
		CHECK(!ibv_destroy_qp(other));
	}
	disturbing = false;
	return NULL;
}

/* The poller must neither fault on an old ring nor miss what is there. */
TEST(poll_during_resize_and_destroy)
{
	pthread_t thread;
	struct ibv_wc wc;

	use_qp(IBV_QPT_RC, 8, 1);
	disturbing = true;
	CHECK(!pthread_create(&thread, NULL, disturb, NULL));
	while (disturbing) {
		add_completions(1);
		do {
			CHECK(ibv_poll_cq(t.cq, 1, &wc) == 1);
		} while (wc.qp_num != t.qp->qp_num);
		CHECK(wc.wr_id == completed - 1);

		for (int i = 0; i < 20; i++)
			CHECK(ibv_poll_cq(t.cq, 1, &wc) == 0 || wc.qp_num != t.qp->qp_num);
	}
	CHECK(!pthread_join(thread, NULL));
}
