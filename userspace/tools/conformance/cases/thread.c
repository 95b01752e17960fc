// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Verbs are safe to call from several threads at once, on the same objects. */
#include <pthread.h>
#include <stdatomic.h>

#include "conformance/end.h"

#define THREADS 4
#define EACH 300

struct worker {
	pthread_t thread;
	unsigned int index;
	struct end *end;
};

static atomic_bool finished;
static atomic_uint polled;
static atomic_uchar seen[THREADS * EACH];

static void start(struct worker *worker, void *(*body)(void *))
{
	/* Only the first thread can skip a case. */
	need_link();
	check_ok(pthread_create(&worker->thread, NULL, body, worker));
}

static void join(struct worker *worker)
{
	check_ok(pthread_join(worker->thread, NULL));
}

static void run_all(struct end **ends, void *(*body)(void *))
{
	struct worker workers[THREADS];

	polled = 0;
	for (size_t id = 0; id < ARRAY_SIZE(seen); id++)
		seen[id] = 0;
	for (unsigned int index = 0; index < THREADS; index++) {
		workers[index] = (struct worker){ .index = index, .end = ends[index] };
		start(&workers[index], body);
	}
	for (unsigned int index = 0; index < THREADS; index++)
		join(&workers[index]);
}

static void *ping(void *argument)
{
	const struct worker *worker = argument;
	struct end *end = worker->end;

	for (uint64_t id = 0; id < EACH; id++) {
		pattern_fill(end->data, SLOT, id * THREADS + worker->index);
		deliver(end, id, 1);
		expect_ok(end->peer->recv_cq, id);
		check_pattern(end->peer->data, SLOT, id * THREADS + worker->index);
	}
	return NULL;
}

static void own_queues(void)
{
	struct end *ends[THREADS];

	for (unsigned int index = 0; index < THREADS; index++)
		ends[index] = new_pair((struct shape){});
	run_all(ends, ping);
}

static void *post_share(void *argument)
{
	const struct worker *worker = argument;

	for (uint64_t step = 0; step < EACH; step++) {
		uint64_t id = step * THREADS + worker->index;

		post_receive(worker->end->peer, id, 0, 0);
		post(worker->end, IBV_WR_SEND_WITH_IMM, id, 0, 0);
	}
	return NULL;
}

static void tick_off(uint64_t id)
{
	check(id < ARRAY_SIZE(seen));
	check_eq(seen[id]++, 0);
}

/* Every receive is used once, and every thread's messages stay in its order. */
static void check_shares(struct ibv_cq *cq)
{
	uint32_t next[THREADS] = {};

	for (size_t count = 0; count < ARRAY_SIZE(seen); count++) {
		struct ibv_wc wc = next_completion(HERE, cq);
		uint32_t id = be32toh(wc.imm_data);

		check_eq(wc.status, IBV_WC_SUCCESS);
		check_eq(id / THREADS, next[id % THREADS]++);
		tick_off(wc.wr_id);
	}
}

static void one_qp(void)
{
	struct end *end = new_pair((struct shape){ .depth = THREADS * EACH });
	struct end *ends[THREADS] = { end, end, end, end };

	run_all(ends, post_share);
	check_shares(end->peer->recv_cq);
}

static void one_srq(void)
{
	struct shape theirs = {
		.srq = new_srq(&(struct ibv_srq_attr){ .max_wr = THREADS * EACH, .max_sge = 1 }),
		.recv_cq = new_cq(THREADS * EACH),
	};
	struct end *ends[THREADS];

	for (unsigned int index = 0; index < THREADS; index++)
		ends[index] = new_pair_of((struct shape){ .depth = EACH }, theirs);
	run_all(ends, post_share);
	check_shares(theirs.recv_cq);
}

static bool poll_some(struct ibv_cq *cq)
{
	struct ibv_wc wcs[3];
	int count = ibv_poll_cq(cq, ARRAY_SIZE(wcs), wcs);

	check(count >= 0);
	for (int index = 0; index < count; index++) {
		check_eq(wcs[index].status, IBV_WC_SUCCESS);
		tick_off(wcs[index].wr_id);
		polled++;
	}
	return count;
}

static void *post_and_poll(void *argument)
{
	const struct worker *worker = argument;
	uint64_t waited = 0;

	for (uint64_t step = 0; step < EACH; step++) {
		post(worker->end, IBV_WR_RDMA_WRITE, step * THREADS + worker->index, 0, SLOT);
		poll_some(worker->end->send_cq);
	}
	while (polled < ARRAY_SIZE(seen))
		check(poll_some(worker->end->send_cq) || keep_waiting(&waited));
	return NULL;
}

static void one_cq(void)
{
	struct shape shape = { .depth = EACH, .send_cq = new_cq(THREADS * EACH) };
	struct end *ends[THREADS];

	for (unsigned int index = 0; index < THREADS; index++)
		ends[index] = new_pair(shape);
	run_all(ends, post_and_poll);
	expect_idle(shape.send_cq);
}

/* Keeps a send queue full, and its CQ polled, until told to stop. */
static void *stream(void *argument)
{
	struct end *end = ((struct worker *)argument)->end;
	uint64_t posted = 0, done = 0;

	while (!finished || done < posted) {
		struct ibv_wc wc;

		while (!finished && posted < done + DEFAULT_DEPTH)
			post(end, IBV_WR_RDMA_WRITE, posted++, 0, SLOT);
		if (done == posted)
			break;
		wc = next_completion(HERE, end->send_cq);
		if (wc.status == IBV_WC_WR_FLUSH_ERR && wc.qp_num != end->qp->qp_num)
			continue;
		check_eq(wc.status, IBV_WC_SUCCESS);
		check_eq(wc.wr_id, done++);
	}
	return NULL;
}

static void disturb_stream(void (*disturb)(struct ibv_cq *cq))
{
	struct worker worker = { .end = new_pair((struct shape){ .send_cq = new_cq(255) }) };

	finished = false;
	start(&worker, stream);
	for (unsigned int round = 0; round < 40; round++)
		disturb(worker.end->send_cq);
	finished = true;
	join(&worker);
}

static void resize_once(struct ibv_cq *cq)
{
	check_ok(ibv_resize_cq(cq, DEFAULT_DEPTH << random_below(&rig.random, 6)));
}

static void resize_while_polling(void)
{
	disturb_stream(resize_once);
}

static void flush_and_destroy(struct ibv_cq *cq)
{
	struct end *end = new_end((struct shape){ .send_cq = cq, .recv_cq = cq });

	qp_raise(end->qp, end->attr, IBV_QPS_INIT);
	for (unsigned int id = 0; id < 4; id++)
		post_receive(end, id, 0, SLOT);
	move_to(end, IBV_QPS_ERR);
	release(end->qp);
}

static void destroy_while_polling(void)
{
	disturb_stream(flush_and_destroy);
}

/* The rig's list of objects is not for threads, so this keeps its own. */
static void *churn(void *argument)
{
	struct end end = *((struct worker *)argument)->end;

	end.peer = &end;
	for (unsigned int round = 0; round < 12; round++) {
		struct ibv_cq *cq = must(ibv_create_cq(rig.context, 4, NULL, NULL, 0));
		struct ibv_qp_init_attr init = plain_qp_init(cq);

		init.cap.max_recv_sge = 2;
		init.send_cq = end.send_cq;
		end.mr = must(ibv_reg_mr(rig.pd, end.data, end.size + GRH_BYTES, FULL_ACCESS));
		end.ah = must(ibv_create_ah(rig.pd, &end.attr.ah_attr));
		end.qp = must(ibv_create_qp(rig.pd, &init));
		aim(&end, &end);
		connect_pair(&end);
		deliver(&end, round, 1);
		expect_ok(cq, round);
		check_ok(ibv_destroy_qp(end.qp));
		check_ok(ibv_destroy_ah(end.ah));
		check_ok(ibv_dereg_mr(end.mr));
		check_ok(ibv_destroy_cq(cq));
	}
	return NULL;
}

static void create_and_destroy(void)
{
	struct end *ends[THREADS];

	for (unsigned int index = 0; index < THREADS; index++)
		ends[index] = new_end((struct shape){});
	run_all(ends, churn);
}

const struct test_case thread_cases[] = {
	{ CASE(own_queues), RC | UD },
	{ CASE(one_qp) },
	{ CASE(one_srq) },
	{ CASE(one_cq) },
	{ CASE(resize_while_polling) },
	{ CASE(destroy_while_polling) },
	{ CASE(create_and_destroy), RC | UD },
	{}
};
