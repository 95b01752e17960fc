// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Faults that the device finds: the status, the state afterwards, and memory left alone. */
#include "conformance/end.h"

#define WORD sizeof(uint64_t)

enum fault { STALE_KEY, OTHER_PD, BEFORE_START, PAST_END, NO_RIGHT };

struct violation {
	struct row row;
	enum ibv_wr_opcode opcode;
	enum fault fault;
	unsigned int access;	/* with NO_RIGHT: the one that is missing */
};

/* Returns a key that must not give access to the second word of @end's buffer. */
static uint32_t faulty_key(const struct end *end, bool remote)
{
	const struct violation *violation = rig.row;
	enum fault fault = violation->fault;
	unsigned int access = violation->access == IBV_ACCESS_LOCAL_WRITE ?
			      0 : FULL_ACCESS & ~violation->access;
	struct ibv_mr *mr = new_mr(fault == OTHER_PD ? new_pd() : rig.pd,
				   end->data + WORD + (fault == BEFORE_START),
				   WORD - (fault == PAST_END), access);
	uint32_t key = remote ? mr->rkey : mr->lkey;

	if (fault == STALE_KEY) {
		release(mr);
		/* Its successor may well take its place in the device's table. */
		new_mr(rig.pd, end->data + WORD, WORD, access);
	}
	return key;
}

static const struct violation local_violations[] = {
	{ { "stale_key", RC | UC | UD }, IBV_WR_SEND, STALE_KEY, 0 },
	{ { "other_pd", RC }, IBV_WR_SEND, OTHER_PD, 0 },
	{ { "before_start", RC }, IBV_WR_RDMA_WRITE, BEFORE_START, 0 },
	{ { "past_end", RC }, IBV_WR_RDMA_WRITE, PAST_END, 0 },
	{ { "read_into_read_only", RC }, IBV_WR_RDMA_READ, NO_RIGHT, IBV_ACCESS_LOCAL_WRITE },
};

/* The request is unsignalled: a failure is reported all the same. */
static void local_key(void)
{
	const struct violation *violation = rig.row;
	struct end *end = new_pair((struct shape){ .selective = true });
	struct work work, follower;

	work_init(&work, end, violation->opcode, 1, WORD, WORD);
	work_init(&follower, end, IBV_WR_SEND, 2, 0, WORD);
	work.wr.send_flags = 0;
	work.wr.next = &follower.wr;
	work.sge.lkey = faulty_key(end, false);
	pattern_fill(end->peer->data, SLOT, 1);
	submit(end, &work.wr);

	check_eq(expect(end->send_cq, 1, IBV_WC_LOC_PROT_ERR).qp_num, end->qp->qp_num);
	expect(end->send_cq, 2, IBV_WC_WR_FLUSH_ERR);
	check_poison(end->data, SLOT);
	check_pattern(end->peer->data, SLOT, 1);
	check_eq(qp_query(end->qp, IBV_QP_STATE).qp_state,
		 rig.transport == IBV_QPT_RC ? IBV_QPS_ERR : IBV_QPS_SQE);
	reconnect_pair(end);
	exchange(end);
}

static const struct violation remote_violations[] = {
	{ { "stale_key", RC | UC }, IBV_WR_RDMA_WRITE, STALE_KEY, 0 },
	{ { "other_pd", RC }, IBV_WR_RDMA_READ, OTHER_PD, 0 },
	{ { "before_start", RC }, IBV_WR_RDMA_WRITE, BEFORE_START, 0 },
	{ { "write_past_end", RC | UC }, IBV_WR_RDMA_WRITE, PAST_END, 0 },
	{ { "read_past_end", RC }, IBV_WR_RDMA_READ, PAST_END, 0 },
	{ { "atomic_past_end", RC }, IBV_WR_ATOMIC_FETCH_AND_ADD, PAST_END, 0 },
	{ { "no_write", RC | UC }, IBV_WR_RDMA_WRITE, NO_RIGHT, IBV_ACCESS_REMOTE_WRITE },
	{ { "no_read", RC }, IBV_WR_RDMA_READ, NO_RIGHT, IBV_ACCESS_REMOTE_READ },
	{ { "no_atomic", RC }, IBV_WR_ATOMIC_FETCH_AND_ADD, NO_RIGHT, IBV_ACCESS_REMOTE_ATOMIC },
};

static void remote_key(void)
{
	const struct violation *violation = rig.row;
	struct end *end = new_pair((struct shape){});
	struct work work;

	work_init(&work, end, violation->opcode, 1, WORD, WORD);
	if (is_atomic(violation->opcode)) {
		need_atomics();
		work.wr.wr.atomic.rkey = faulty_key(end->peer, true);
	} else {
		work.wr.wr.rdma.rkey = faulty_key(end->peer, true);
	}
	pattern_fill(end->data, SLOT, 1);
	submit(end, &work.wr);

	if (rig.transport == IBV_QPT_UC) {
		/* UC drops the message and carries on. */
		expect_done(end, &work.wr, WORD);
	} else {
		expect(end->send_cq, 1, IBV_WC_REM_ACCESS_ERR);
		expect_state(end, IBV_QPS_ERR);
		expect_state(end->peer, IBV_QPS_ERR);
	}
	check_pattern(end->data, SLOT, 1);
	check_poison(end->peer->data, SLOT);
}

/* With no receive to carry the news, the responder hears of it by event. */
static void access_event(void)
{
	struct end *end = new_pair((struct shape){});

	end->peer->mr = new_mr(rig.pd, end->peer->data, SLOT, 0);
	post(end, IBV_WR_RDMA_WRITE, 1, 0, SLOT);
	expect(end->send_cq, 1, IBV_WC_REM_ACCESS_ERR);
	expect_event(IBV_EVENT_QP_ACCESS_ERR, end->peer->qp);
}

static const struct violation disabled_operations[] = {
	{ { .name = "write" }, IBV_WR_RDMA_WRITE, NO_RIGHT, IBV_ACCESS_REMOTE_WRITE },
	{ { .name = "read" }, IBV_WR_RDMA_READ, NO_RIGHT, IBV_ACCESS_REMOTE_READ },
	{ { .name = "atomic" }, IBV_WR_ATOMIC_FETCH_AND_ADD, NO_RIGHT, IBV_ACCESS_REMOTE_ATOMIC },
};

static void disabled_on_qp(void)
{
	const struct violation *violation = rig.row;
	struct end *end = new_pair((struct shape){});
	struct ibv_qp_attr attr = { .qp_access_flags = REMOTE_ACCESS & ~violation->access };
	struct ibv_wc wc;

	if (is_atomic(violation->opcode))
		need_atomics();
	check_ok(ibv_modify_qp(end->peer->qp, &attr, IBV_QP_ACCESS_FLAGS));
	pattern_fill(end->data, SLOT, 1);
	post(end, violation->opcode, 1, 0, WORD);
	wc = next_completion(HERE, end->send_cq);
	/* Devices differ on which of the two this is. */
	if (wc.status != IBV_WC_REM_ACCESS_ERR)
		check_eq(wc.status, IBV_WC_REM_INV_REQ_ERR);
	check_pattern(end->data, SLOT, 1);
	check_poison(end->peer->data, SLOT);
}

static const struct violation receive_violations[] = {
	{ { "stale_key", RC | UC | UD }, IBV_WR_SEND, STALE_KEY, 0 },
	{ { "past_end", RC }, IBV_WR_SEND, PAST_END, 0 },
	{ { "read_only", RC }, IBV_WR_SEND, NO_RIGHT, IBV_ACCESS_LOCAL_WRITE },
};

static void receive_key(void)
{
	struct end *end = new_pair((struct shape){}), *peer = end->peer;
	struct receive receive;

	receive_init(&receive, peer, 1, WORD, WORD);
	receive.sges[receive.wr.num_sge - 1].lkey = faulty_key(peer, false);
	submit_receive(peer, &receive.wr);
	post_receive(peer, 2, 0, SLOT);
	pattern_fill(end->data, SLOT, 1);
	post(end, IBV_WR_SEND, 1, WORD, WORD);

	expect(peer->recv_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect(peer->recv_cq, 2, IBV_WC_WR_FLUSH_ERR);
	expect(end->send_cq, 1, rig.transport == IBV_QPT_RC ? IBV_WC_REM_OP_ERR : IBV_WC_SUCCESS);
	check_poison(peer->data, SLOT);
}

static void receive_too_short(void)
{
	struct end *end = new_pair((struct shape){}), *peer = end->peer;

	pattern_fill(end->data, SLOT, 1);
	post_receive(peer, 1, 0, SLOT - 1);
	post(end, IBV_WR_SEND, 1, 0, SLOT);
	expect(peer->recv_cq, 1, IBV_WC_LOC_LEN_ERR);
	expect(end->send_cq, 1,
	       rig.transport == IBV_QPT_RC ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_SUCCESS);
	check_poison(peer->data + SLOT - 1, SLOT);
}

static void receiver_not_ready(void)
{
	struct end *end = new_pair((struct shape){});

	for (unsigned int write = 0; write < 2; write++) {
		struct work work;

		work_init(&work, end, write ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_SEND, write, 0,
			  DEFAULT_SIZE);
		pattern_fill(end->data, DEFAULT_SIZE, write);
		submit(end, &work.wr);
		expect_idle(end->send_cq);
		post_receive(end->peer, write, 0, DEFAULT_SIZE);
		expect_done(end, &work.wr, DEFAULT_SIZE);
		check_pattern(end->peer->data, DEFAULT_SIZE, write);
	}
}

static void receiver_never_ready(void)
{
	struct end *end = new_idle_pair((struct shape){});

	for (end->attr.rnr_retry = 0; end->attr.rnr_retry < RETRY_MAX; end->attr.rnr_retry += 3) {
		reconnect_pair(end);
		post(end, IBV_WR_SEND, 1, 0, SLOT);
		expect(end->send_cq, 1, IBV_WC_RNR_RETRY_EXC_ERR);
		expect_state(end, IBV_QPS_ERR);
		expect_state(end->peer, IBV_QPS_RTS);
	}
}

static void responder_gone(void)
{
	struct end *end = new_idle_pair((struct shape){});

	end->attr.timeout = 10;
	end->attr.retry_cnt = 2;
	connect_pair(end);
	release(end->peer->qp);
	post(end, IBV_WR_SEND, 1, 0, SLOT);
	post(end, IBV_WR_RDMA_READ, 2, 0, SLOT);
	expect(end->send_cq, 1, IBV_WC_RETRY_EXC_ERR);
	expect(end->send_cq, 2, IBV_WC_WR_FLUSH_ERR);
	expect_state(end, IBV_QPS_ERR);
}

/* A send error stops only the send queue of an unreliable QP, and it can be restarted. */
static void send_queue_error(void)
{
	struct end *end = new_pair((struct shape){});
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS, .cur_qp_state = IBV_QPS_SQE };

	exchange(end);
	post(end, IBV_WR_SEND, 1, end->mr->length, SLOT);
	expect(end->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	post(end, IBV_WR_SEND, 2, 0, SLOT);
	expect(end->send_cq, 2, IBV_WC_WR_FLUSH_ERR);
	exchange(end->peer);

	check_eq(qp_query(end->qp, IBV_QP_STATE).qp_state, IBV_QPS_SQE);
	check_ok(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_CUR_STATE));
	for (unsigned int lap = 0; lap <= end->cap.max_send_wr; lap++)
		exchange(end);
}

const struct test_case error_cases[] = {
	{ CASE(local_key), ROWS(local_violations) },
	{ CASE(remote_key), ROWS(remote_violations) },
	{ CASE(access_event) },
	{ CASE(disabled_on_qp), ROWS(disabled_operations) },
	{ CASE(receive_key), ROWS(receive_violations) },
	{ CASE(receive_too_short), RC | UC },
	{ CASE(receiver_not_ready) },
	{ CASE(receiver_never_ready) },
	{ CASE(responder_gone) },
	{ CASE(send_queue_error), UC | UD },
	{}
};
