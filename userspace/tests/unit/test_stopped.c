// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Once the kernel says that the card has stopped, the data path fails with EIO. */
#include "stepping.h"
#include "test.h"

static void stop_after_two_of_three(void)
{
	use_qp(IBV_QPT_RC, 4, 1);
	CHECK(!post_sends(3, 0));
	fake_complete_send(t.qp, 0, OP_SEND);
	fake_complete_send(t.qp, 1, OP_SEND);
	*fake.stopped = 1;
}

TEST(a_poll_fails_after_the_last_completion)
{
	struct ibv_wc wcs[4];

	stop_after_two_of_three();
	CHECK(ibv_poll_cq(t.cq, 4, wcs) == 2 && wcs[1].wr_id == 1);
	CHECK(ibv_poll_cq(t.cq, 4, wcs) == -EIO);
	CHECK(ibv_poll_cq(t.cq, 1, wcs) == -EIO);
}

static void poll_to_the_end(struct ibv_cq_ex *cq)
{
	stop_after_two_of_three();
	CHECK(!ibv_start_poll(cq, NULL) && cq->wr_id == 0);
	CHECK(!ibv_next_poll(cq) && cq->wr_id == 1);
	CHECK(ibv_next_poll(cq) == EIO);
	ibv_end_poll(cq);
	/* The second would hang if the first had kept the lock. */
	CHECK(ibv_start_poll(cq, NULL) == EIO);
	CHECK(ibv_start_poll(cq, NULL) == EIO);
}

TEST(an_extended_poll_fails_after_the_last_completion)
{
	poll_to_the_end(use_extended_cq(0));
}

TEST(an_unlocked_poll_fails_after_the_last_completion)
{
	poll_to_the_end(use_extended_cq(IBV_CREATE_CQ_ATTR_SINGLE_THREADED));
}

static int post_extended(int count)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(t.qp);

	ibv_wr_start(qp);
	while (count--)
		ibv_wr_send(qp);
	return ibv_wr_complete(qp);
}

TEST(a_stopped_card_is_given_no_work)
{
	struct ibv_mw *mw = ibv_alloc_mw(t.pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = {};
	uint64_t before;

	use_qp(IBV_QPT_RC, 4, 1);
	before = card_view();
	*fake.stopped = 1;
	CHECK(post_sends(1, 0) == EIO && post_recvs(1, 0) == EIO);
	CHECK(mw && ibv_bind_mw(t.qp, mw, &bind) == EIO);
	CHECK(ibv_req_notify_cq(t.cq, 0) == EIO);
	CHECK(card_view() == before);
	CHECK(post_extended(1) == EIO && post_extended(2) == EIO);
	CHECK(!fake_get32(FAKE_SEND_DOORBELL + 4));

	use_srq(4, 1);
	CHECK(post_recvs(1, 0) == EIO);
	CHECK(!ibv_dealloc_mw(mw));
}

TEST(a_driver_without_the_status_page_serves_too)
{
	CHECK(!ibv_destroy_cq(t.cq) && !ibv_dealloc_pd(t.pd));
	fake_close(t.context);
	fake.lacks_status_page = true;
	t = (struct fixture){ .context = fake_open() };
	CHECK(t.context);
	t.pd = ibv_alloc_pd(t.context);
	use_cq(7);

	stop_after_two_of_three();
	expect_wc(0, IBV_WC_SUCCESS);
	expect_wc(1, IBV_WC_SUCCESS);
	expect_empty();
	CHECK(!post_sends(1, 3));
}

#ifdef CAN_STEP
static volatile int steps_left;

static void complete_and_stop(int signal, siginfo_t *info, void *context)
{
	if (--steps_left)
		return;
	fake_complete_send(t.qp, 0, OP_SEND);
	*fake.stopped = 1;
}

static int poll_extended(struct ibv_cq_ex *cq)
{
	int err = ibv_start_poll(cq, NULL);

	if (err)
		return err == ENOENT ? 0 : -err;
	ibv_end_poll(cq);
	return 1;
}

/* The card writes its last completion and stops, after each instruction of a poll in turn. */
TEST(the_error_never_overtakes_a_completion)
{
	struct ibv_cq_ex *cq = use_extended_cq(IBV_CREATE_CQ_ATTR_SINGLE_THREADED);

	use_qp(IBV_QPT_RC, 1, 1);
	on_each_step(complete_and_stop);
	for (int extended = 0; extended < 2; extended++) {
		steps_left = 0;
		for (int step = 1; steps_left <= 0; step++) {
			struct ibv_wc wc;
			int found;

			*fake.stopped = 0;
			set_state(t.qp, IBV_QPS_RESET);
			set_state(t.qp, IBV_QPS_RTS);
			CHECK(!post_sends(1, 0));
			steps_left = step;
			set_stepping(true);
			found = extended ? poll_extended(cq) : ibv_poll_cq(t.cq, 1, &wc);
			set_stepping(false);
			CHECK(found >= 0);
		}
	}
}
#endif
