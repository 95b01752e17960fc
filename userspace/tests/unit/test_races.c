// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Which calls take a lock, and what the empty poll, which takes none, makes of
 * other threads. Calls are single-stepped, so that "another thread" can run between
 * any two instructions.
 */
#include "stepping.h"

#ifdef CAN_STEP

#define RING 8

typedef void (*action_fn)(void);

static struct {
	int step;
	action_fn run;
} plan[2];

static int steps, locked_instructions;
static uint32_t completed, consumed;
static struct ibv_qp *doomed;

static void on_step(int signal, siginfo_t *info, void *context)
{
	ucontext_t *cpu = context;

	locked_instructions += *(const uint8_t *)info->si_addr == LOCK_PREFIX;

	/* From the poller's first try at the lock, others would have to wait. */
	if (locked_instructions)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(plan); i++)
		if (plan[i].run && plan[i].step == steps)
			plan[i].run();
	if (plan[1].run && plan[1].step == steps)
		cpu->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
	steps++;
}

static void start_stepping(void)
{
	on_each_step(on_step);
	steps = 0;
	locked_instructions = 0;
	set_stepping(true);
}

static void complete_one(void)
{
	CHECK(!post_sends(1, completed));
	fake_complete_send(t.qp, completed++, OP_SEND);
}

static void take(const struct ibv_wc *wc)
{
	if (wc->qp_num == t.qp->qp_num)
		CHECK(wc->wr_id == consumed++);
}

/* None of the actions ever leaves the CQ empty. */
static void advance(int entries)
{
	struct ibv_wc wc;

	while (entries--) {
		complete_one();
		CHECK(ibv_poll_cq(t.cq, 1, &wc) == 1);
		take(&wc);
	}
}

static void poll_one(void)
{
	advance(1);
}

static void poll_rest_of_lap(void)
{
	advance(RING - 1);
}

static void resize_and_back(void)
{
	CHECK(!ibv_resize_cq(t.cq, 2 * RING - 1) && !ibv_resize_cq(t.cq, RING - 1));
}

static void resize_between_two_sizes(void)
{
	CHECK(!ibv_resize_cq(t.cq, t.cq->cqe == RING - 1 ? 2 * RING - 1 : RING - 1));
}

static void destroy_qp(void)
{
	CHECK(!doomed || !ibv_destroy_qp(doomed));
	doomed = NULL;
}

/* The CQ starts with a doomed QP's completion, and then one that must arrive. */
static void race_once(void)
{
	struct ibv_wc wc;
	int polled;

	doomed = extra_qp();
	fake_complete_recv(doomed, 0, OP_RECEIVED);
	complete_one();

	start_stepping();
	polled = ibv_poll_cq(t.cq, 1, &wc);
	set_stepping(false);
	CHECK(polled == 1);

	do {
		take(&wc);
	} while (ibv_poll_cq(t.cq, 1, &wc) == 1);
	CHECK(consumed == completed);
	destroy_qp();
	CHECK(!ibv_resize_cq(t.cq, RING - 1));
}

static void race_at_every_pair_of_steps(int window)
{
	for (plan[0].step = 0; plan[0].step < window; plan[0].step++)
		for (plan[1].step = plan[0].step; plan[1].step < window; plan[1].step++)
			race_once();
}

TEST(poll_never_misses_a_completion)
{
	static const action_fn pairs[][2] = {
		{ poll_one, poll_rest_of_lap },
		{ destroy_qp, poll_rest_of_lap },
		{ resize_between_two_sizes, resize_between_two_sizes },
		{ resize_and_back, destroy_qp },
		{ destroy_qp, resize_and_back },
	};
	struct ibv_wc wc;
	int window;

	use_cq(RING - 1);
	use_qp(IBV_QPT_RC, RING, 1);
	start_stepping();
	CHECK(!ibv_poll_cq(t.cq, 1, &wc));
	set_stepping(false);
	window = steps;
	CHECK(window && !locked_instructions);

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		plan[0].run = pairs[i][0];
		plan[1].run = pairs[i][1];
		race_at_every_pair_of_steps(window);
	}
}

static void post_extended(struct ibv_qp_ex *qp)
{
	ibv_wr_start(qp);
	ibv_wr_send(qp);
	CHECK(!ibv_wr_complete(qp));
}

static int locks_in_traffic(struct ibv_pd *pd, struct ibv_cq_init_attr_ex cq_attr)
{
	struct ibv_srq_init_attr srq_attr = { .attr.max_wr = 3 };
	struct ibv_qp_init_attr_ex attr = {
		.cap = { 4, 4, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct ibv_recv_wr recv = {}, *bad;
	struct ibv_cq_ex *cq = ibv_create_cq_ex(t.context, &cq_attr);
	struct ibv_srq *srq = ibv_create_srq(pd, &srq_attr);
	struct ibv_qp *on_srq;
	struct ibv_wc wcs[3];
	int locks;

	CHECK(cq && srq);
	attr.send_cq = attr.recv_cq = ibv_cq_ex_to_cq(cq);
	t.qp = ibv_create_qp_ex(t.context, &attr);
	attr.srq = srq;
	on_srq = ibv_create_qp_ex(t.context, &attr);
	CHECK(t.qp && on_srq);
	set_state(t.qp, IBV_QPS_RTS);

	start_stepping();
	CHECK(!post_sends(1, 0) && !post_sends(2, 1));
	post_extended(ibv_qp_to_qp_ex(t.qp));
	CHECK(!ibv_post_recv(t.qp, &recv, &bad) && !ibv_post_srq_recv(srq, &recv, &bad));
	set_stepping(false);
	locks = locked_instructions;

	fake_complete_send(t.qp, 0, OP_SEND);
	fake_complete_recv(t.qp, 0, OP_RECEIVED);
	fake_complete_recv(on_srq, 0, OP_RECEIVED);
	fake_complete_send(t.qp, 3, OP_SEND);
	start_stepping();
	CHECK(ibv_poll_cq(attr.send_cq, 3, wcs) == 3);
	CHECK(!ibv_start_poll(cq, &(struct ibv_poll_cq_attr){}));
	ibv_end_poll(cq);
	set_stepping(false);

	CHECK(!ibv_destroy_qp(t.qp) && !ibv_destroy_qp(on_srq));
	CHECK(!ibv_destroy_srq(srq) && !ibv_destroy_cq(attr.send_cq));
	t.qp = NULL;
	return locks + locked_instructions;
}

TEST(thread_domains_take_no_lock)
{
	struct ibv_cq_init_attr_ex plain = { .cqe = RING }, single = plain, in_domain = plain;
	struct ibv_parent_domain_init_attr parent = {
		.pd = t.pd,
		.td = ibv_alloc_td(t.context, &(struct ibv_td_init_attr){}),
	};
	struct ibv_pd *domain = ibv_alloc_parent_domain(t.context, &parent);

	CHECK(parent.td && domain);
	single.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS;
	single.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
	in_domain.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD;
	in_domain.parent_domain = domain;

	/* Five posts, two polls, and the tail of the SRQ. */
	CHECK(locks_in_traffic(t.pd, plain) == 8);
	CHECK(locks_in_traffic(t.pd, single) == 6);
	CHECK(!locks_in_traffic(domain, single));
	CHECK(!locks_in_traffic(domain, in_domain));
	CHECK(!ibv_dealloc_pd(domain) && !ibv_dealloc_td(parent.td));
}

static void use_bare_srq(void)
{
	t.srq = ibv_create_srq(t.pd, &(struct ibv_srq_init_attr){ .attr = { 3, 1, 0 } });
	CHECK(t.srq);
}

static struct ibv_qp *qp_on_srq(struct ibv_cq *cq)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.srq = t.srq,
		.cap.max_send_wr = 1,
		.qp_type = IBV_QPT_RC,
	};
	struct ibv_qp *qp = ibv_create_qp(t.pd, &attr);

	CHECK(qp);
	return qp;
}

static void complete_on_srq(struct ibv_qp *qp)
{
	struct ibv_recv_wr recv = { .wr_id = completed }, *bad;

	CHECK(!ibv_post_srq_recv(t.srq, &recv, &bad));
	fake_complete_recv(qp, completed++, OP_RECEIVED);
}

static int locks_to_poll(struct ibv_qp *qp)
{
	struct ibv_wc wc;

	complete_on_srq(qp);
	start_stepping();
	CHECK(ibv_poll_cq(qp->recv_cq, 1, &wc) == 1);
	set_stepping(false);
	CHECK(wc.wr_id == completed - 1);
	return locked_instructions;
}

TEST(an_srq_is_locked_only_between_cqs)
{
	struct ibv_cq *other = ibv_create_cq(t.context, RING, NULL, NULL, 0);
	struct ibv_qp *qps[3];

	use_bare_srq();
	qps[0] = qp_on_srq(t.cq);
	qps[1] = qp_on_srq(t.cq);
	CHECK(locks_to_poll(qps[0]) == 1 && locks_to_poll(qps[1]) == 1);

	CHECK(!ibv_destroy_qp(qps[1]));
	qps[1] = qp_on_srq(other);
	qps[2] = qp_on_srq(t.cq);
	for (size_t i = 0; i < ARRAY_SIZE(qps); i++)
		CHECK(locks_to_poll(qps[i]) == 2 && !ibv_destroy_qp(qps[i]));

	qps[0] = qp_on_srq(other);
	CHECK(locks_to_poll(qps[0]) == 1);
	CHECK(!ibv_destroy_qp(qps[0]) && !ibv_destroy_cq(other));
	qps[0] = qp_on_srq(t.cq);
	CHECK(locks_to_poll(qps[0]) == 1 && !ibv_destroy_qp(qps[0]));
}

TEST(an_srq_gains_a_cq_during_a_poll)
{
	struct ibv_cq_ex *cq = ibv_create_cq_ex(t.context,
						&(struct ibv_cq_init_attr_ex){ .cqe = RING });
	struct ibv_qp *first, *second;

	use_bare_srq();
	first = qp_on_srq(ibv_cq_ex_to_cq(cq));
	complete_on_srq(first);
	CHECK(!ibv_start_poll(cq, &(struct ibv_poll_cq_attr){}));
	second = qp_on_srq(t.cq);
	CHECK(locks_to_poll(second) == 2);
	ibv_end_poll(cq);
	CHECK(!ibv_destroy_qp(first) && !ibv_destroy_qp(second));
	CHECK(!ibv_destroy_cq(ibv_cq_ex_to_cq(cq)));
}

#endif
