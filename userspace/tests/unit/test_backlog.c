// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Telling a card in Tavor mode late what has been polled. One call may ring the
 * doorbell twice, so calls are single-stepped to catch each write.
 */
#include <string.h>

#include "stepping.h"

#ifdef CAN_STEP

#define CONSUME 1
#define DEPTH 4
#define ROOMY 31

#define WATCHED(call)                                                          \
	({                                                                     \
		set_stepping(true);                                            \
		typeof(call) result = (call);                                  \
		set_stepping(false);                                           \
		result;                                                        \
	})

/* Counts of CQEs. Those that have been taken have left their slots free. */
static uint32_t written, taken, told;
static uint32_t writes, told_when_armed;

static void on_step(int signal, siginfo_t *info, void *context)
{
	if (*FAKE_CQ_DOORBELL == CONSUME) {
		told += fake_get32(FAKE_CQ_DOORBELL + 4) + 1;
		writes++;
	} else if (*FAKE_CQ_DOORBELL) {
		told_when_armed = told;
	}
	memset(FAKE_CQ_DOORBELL, 0, 8);
}

/* False on a mem-free card, where telling costs no write. */
static bool use_watched_cq(int cqe)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = cqe };

	CHECK(!ibv_destroy_cq(t.cq));
	t.cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(t.context, &attr));
	use_qp(IBV_QPT_RC, DEPTH, 1);
	on_each_step(on_step);
	return !fake.memfree;
}

static void complete(uint32_t count)
{
	for (; count; count--, written++) {
		CHECK(!post_sends(1, written));
		fake_complete_send(t.qp, written, OP_SEND);
	}
}

static void take(int most)
{
	struct ibv_wc wcs[DEPTH];
	int count = WATCHED(ibv_poll_cq(t.cq, most, wcs));

	for (int i = 0; i < count; i++)
		CHECK(wcs[i].wr_id == taken++);
	CHECK(told <= taken);
}

static void pass_singly(uint32_t count)
{
	while (count--) {
		complete(1);
		take(1);
	}
}

/* The card could write a CQE for every slot of @qps QPs. */
static void expect_room_for(uint32_t qps)
{
	CHECK(told == taken || taken - told + qps * 2 * DEPTH <= (uint32_t)t.cq->cqe);
}

TEST(one_write_tells_of_many_polls)
{
	if (!use_watched_cq(1000))
		return;
	pass_singly(130);
	CHECK(writes == 2 && told == 128);
}

TEST(a_cq_that_its_queues_can_fill_is_told_at_once)
{
	if (!use_watched_cq(2 * DEPTH - 1))
		return;
	pass_singly(20);
	CHECK(writes == 20 && told == 20);
}

TEST(an_srq_counts_as_a_receive_queue)
{
	if (!use_watched_cq(ROOMY))
		return;
	use_srq(ROOMY, 1);
	pass_singly(5);
	CHECK(told == 5);
}

TEST(arming_tells_first_and_ends_the_backlog)
{
	if (!use_watched_cq(ROOMY))
		return;
	pass_singly(3);
	CHECK(!told && !WATCHED(ibv_req_notify_cq(t.cq, 0)) && told_when_armed == 3);
	pass_singly(2);
	CHECK(told == 5);
}

TEST(a_change_of_state_tells_the_card)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	if (!use_watched_cq(ROOMY))
		return;
	pass_singly(3);
	CHECK(!told && !WATCHED(ibv_modify_qp(t.qp, &attr, IBV_QP_STATE)) && told == 3);
}

/* The card works out from its consumer index how many entries to leave room for. */
TEST(a_resize_tells_the_card)
{
	if (!use_watched_cq(ROOMY))
		return;
	pass_singly(3);
	CHECK(!told && !WATCHED(ibv_resize_cq(t.cq, 2 * ROOMY)) && told == 3);
}

TEST(a_destroyed_qp_gives_its_room_back)
{
	struct ibv_qp *others[3];

	if (!use_watched_cq(ROOMY))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		others[i] = extra_qp();
	pass_singly(1);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		CHECK(!ibv_destroy_qp(others[i]));
	pass_singly(5);
	CHECK(told == 1);
}

/*
 * The program refills the queue as it goes, so the entries of the poll in progress
 * count as well. It also makes a QP and arms, which must not wait for the poll's lock.
 */
TEST(a_long_poll_leaves_the_card_room)
{
	struct ibv_cq_ex *cq;
	struct ibv_qp *other;

	if (!use_watched_cq(ROOMY))
		return;
	cq = (struct ibv_cq_ex *)t.cq;
	pass_singly(10);
	complete(1);
	CHECK(!WATCHED(ibv_start_poll(cq, NULL)));
	for (taken++; taken < ROOMY; taken++) {
		expect_room_for(1);
		complete(1);
		CHECK(!WATCHED(ibv_next_poll(cq)) && cq->wr_id == taken);
	}
	other = WATCHED(extra_qp());
	CHECK(!WATCHED(ibv_req_notify_cq(t.cq, 0)));
	ibv_end_poll(cq);
	CHECK(!ibv_destroy_qp(other));
}

TEST(a_new_qp_leaves_room_for_the_poll_in_progress)
{
	struct ibv_cq_ex *cq;
	struct ibv_qp *other;

	if (!use_watched_cq(ROOMY))
		return;
	cq = (struct ibv_cq_ex *)t.cq;
	pass_singly(2);
	complete(1);
	CHECK(!ibv_start_poll(cq, NULL));
	for (int i = 0; i < 14; i++) {
		complete(1);
		CHECK(!WATCHED(ibv_next_poll(cq)));
	}
	other = WATCHED(extra_qp());
	CHECK(told == 2);
	ibv_end_poll(cq);
	CHECK(!ibv_destroy_qp(other));
}

static struct ibv_qp *newcomers[3];
static int steps_left;

/* Another thread makes QPs that need all the room, unless it would have to wait for a lock. */
static void crowd_in(int signal, siginfo_t *info, void *context)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = t.cq, .recv_cq = t.cq, .cap = t.cap, .qp_type = IBV_QPT_RC,
	};

	on_step(signal, info, context);
	if (*(const uint8_t *)info->si_addr == LOCK_PREFIX && steps_left > 0)
		steps_left = 1;
	if (--steps_left)
		return;

	for (size_t i = 0; i < ARRAY_SIZE(newcomers); i++) {
		newcomers[i] = ibv_create_qp(t.pd, &attr);
		CHECK(newcomers[i]);
		on_step(signal, info, context);
	}
}

static void race_a_poll(int step)
{
	struct ibv_wc wc;

	on_each_step(on_step);
	pass_singly(2);
	CHECK(told < taken);
	complete(1);

	steps_left = step;
	on_each_step(crowd_in);
	taken += WATCHED(ibv_poll_cq(t.cq, 1, &wc));
	CHECK(told == written && taken == written);
	for (size_t i = 0; i < ARRAY_SIZE(newcomers); i++)
		CHECK(!ibv_destroy_qp(newcomers[i]));
}

/* The CQ has no lock of its own, so this reaches each instruction up to the backlog's. */
TEST(a_poll_that_races_with_a_new_qp_leaves_nothing_untold)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = ROOMY,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED,
	};

	CHECK(!ibv_destroy_cq(t.cq));
	t.cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(t.context, &attr));
	use_qp(IBV_QPT_RC, DEPTH, 1);
	for (int step = 1; step < 500 && !fake.memfree; step++)
		race_a_poll(step);
}

TEST(the_card_always_has_room)
{
	struct ibv_qp *others[4];
	unsigned int seed = 1;
	uint32_t count = 0;

	if (!use_watched_cq(ROOMY))
		return;
	for (int i = 0; i < 600; i++) {
		int choice = rand_r(&seed) % 40;

		if (choice == 0 && count < ARRAY_SIZE(others)) {
			others[count++] = WATCHED(extra_qp());
		} else if (choice == 1 && count) {
			CHECK(!ibv_destroy_qp(others[--count]));
		} else if (choice == 2) {
			CHECK(!WATCHED(ibv_resize_cq(t.cq, t.cq->cqe == ROOMY ? 15 : ROOMY)));
			CHECK(told == taken);
		} else if (choice < 20) {
			complete(DEPTH - (written - taken));
		} else {
			take(1 + choice % DEPTH);
		}
		expect_room_for(1 + count);
	}
	CHECK(writes && writes < taken / 2);
}

#endif
