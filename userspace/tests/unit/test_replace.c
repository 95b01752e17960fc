// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Creating a QP while another's destruction waits for an event to be
 * acknowledged. By then the kernel may issue the old QP's table index again.
 */
#include <unistd.h>

#include "test.h"

#define TABLE_SIZE 0x10000
#define DEADLOCK_SECONDS 20

static struct ibv_qp *second, *replacement;
static uint32_t reissued;

static void receive_on_replacement(void)
{
	struct ibv_recv_wr recv = {}, *bad;

	CHECK(!ibv_post_recv(replacement, &recv, &bad));
	fake_complete_recv(replacement, 0, OP_RECEIVED);
}

static void replace(void)
{
	fake.await_events = NULL;
	fake.next_qpn = reissued;
	replacement = extra_qp();
	receive_on_replacement();
}

static void destroy_second(void)
{
	fake.await_events = replace;
	CHECK(!ibv_destroy_qp(second));
}

static void replace_while_polling(void)
{
	struct ibv_cq_ex *cq = (struct ibv_cq_ex *)t.cq;

	CHECK(!ibv_start_poll(cq, &(struct ibv_poll_cq_attr){}));
	replace();
	ibv_end_poll(cq);
}

static void destroy_and(void (*meanwhile)(void), uint32_t tag)
{
	alarm(DEADLOCK_SECONDS);
	CHECK(!post_sends(2, 7));
	fake_complete_send(t.qp, 0, OP_SEND);
	fake_complete_send(t.qp, 1, OP_SEND);
	reissued = t.qp->qp_num + tag * TABLE_SIZE;
	fake.await_events = meanwhile;
	CHECK(!ibv_destroy_qp(t.qp));

	/* The old completions are gone, and the new one is not. */
	t.qp = replacement;
	expect_wc(0, IBV_WC_SUCCESS);
	expect_empty();
}

TEST(a_replacement_does_not_wait_for_the_old_qp)
{
	for (uint32_t tag = 0; tag < 2; tag++) {
		use_qp(IBV_QPT_RC, 2, 1);
		destroy_and(replace, tag);
	}
}

TEST(a_replacement_does_not_wait_for_two_old_qps)
{
	use_qp(IBV_QPT_RC, 2, 1);
	second = extra_qp();
	destroy_and(destroy_second, 1);
}

TEST(a_replacement_does_not_wait_for_the_cq)
{
	CHECK(!ibv_destroy_cq(t.cq));
	t.cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(t.context,
						&(struct ibv_cq_init_attr_ex){ .cqe = 7 }));
	use_qp(IBV_QPT_RC, 2, 1);
	destroy_and(replace_while_polling, 1);
}

static void fail_each_call(void)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = t.cq, .recv_cq = t.cq, .cap = t.cap, .qp_type = IBV_QPT_RC,
	};
	unsigned int live = fake.live, call = 0;

	fake.await_events = NULL;
	do {
		CHECK(fake.live == live && (!call || errno == ENOMEM));
		fake.next_qpn = reissued;
		fake.fail_in = ++call;
		replacement = ibv_create_qp(t.pd, &attr);
	} while (!replacement);
	fake.fail_in = 0;
	set_state(replacement, IBV_QPS_INIT);
	receive_on_replacement();
}

TEST(a_replacement_that_fails_leaves_nothing)
{
	use_qp(IBV_QPT_RC, 2, 1);
	destroy_and(fail_each_call, 1);
}
