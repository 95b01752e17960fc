// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting work on ends and checking its completions. */
#include <inttypes.h>

#include "end.h"

bool is_atomic(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

bool has_immediate(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

bool takes_receive(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND || has_immediate(opcode);
}

uint32_t headroom(void)
{
	return rig.transport == IBV_QPT_UD ? GRH_BYTES : 0;
}

struct ibv_sge entry_at(const struct end *end, size_t offset, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)end->data + offset, length, end->mr->lkey };
}

void work_init(struct work *work, const struct end *end, enum ibv_wr_opcode opcode, uint64_t id,
	       size_t offset, uint32_t length)
{
	const struct end *peer = end->peer;
	struct ibv_send_wr *wr = &work->wr;

	work->sge = entry_at(end, offset, length);
	*wr = (struct ibv_send_wr){
		.wr_id = id,
		.sg_list = &work->sge,
		.num_sge = !!length,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = htobe32(id),
	};
	if (rig.transport == IBV_QPT_UD) {
		wr->wr.ud.ah = end->ah;
		wr->wr.ud.remote_qpn = end->attr.dest_qp_num;
		wr->wr.ud.remote_qkey = QKEY;
	} else if (is_atomic(opcode)) {
		wr->wr.atomic.remote_addr = (uintptr_t)peer->data + offset;
		wr->wr.atomic.rkey = peer->mr->rkey;
		wr->wr.atomic.compare_add = 1;
	} else {
		wr->wr.rdma.remote_addr = (uintptr_t)peer->data + offset;
		wr->wr.rdma.rkey = peer->mr->rkey;
	}
}

void receive_init(struct receive *receive, const struct end *end, uint64_t id, size_t offset,
		  uint32_t length)
{
	struct ibv_recv_wr *wr = &receive->wr;

	*wr = (struct ibv_recv_wr){ .wr_id = id, .sg_list = receive->sges };
	if (headroom())
		receive->sges[wr->num_sge++] = entry_at(end, end->size, GRH_BYTES);
	if (length)
		receive->sges[wr->num_sge++] = entry_at(end, offset, length);
}

int try_receive(const struct end *end, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	if (end->qp->srq)
		return ibv_post_srq_recv(end->qp->srq, wr, bad);
	return ibv_post_recv(end->qp, wr, bad);
}

void submit_receive(const struct end *end, struct ibv_recv_wr *wr)
{
	struct ibv_recv_wr *bad;

	check_ok(try_receive(end, wr, &bad));
}

void post_receive(const struct end *end, uint64_t id, size_t offset, uint32_t length)
{
	struct receive receive;

	receive_init(&receive, end, id, offset, length);
	submit_receive(end, &receive.wr);
}

void submit(const struct end *end, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	need_link();
	check_ok(ibv_post_send(end->qp, wr, &bad));
}

void post(const struct end *end, enum ibv_wr_opcode opcode, uint64_t id, size_t offset,
	  uint32_t length)
{
	struct work work;

	work_init(&work, end, opcode, id, offset, length);
	submit(end, &work.wr);
}

struct ibv_wc next_completion(const char *where, struct ibv_cq *cq)
{
	uint64_t waited = 0;
	struct ibv_wc wc;
	int count;

	while (!(count = ibv_poll_cq(cq, 1, &wc)))
		if (!keep_waiting(&waited))
			fail("%s: no completion", where);
	check_eq_at(where, "ibv_poll_cq()", count, 1);
	return wc;
}

struct ibv_wc expect_at(const char *where, struct ibv_cq *cq, uint64_t id,
			enum ibv_wc_status status)
{
	struct ibv_wc wc = next_completion(where, cq);

	if (wc.wr_id != id || wc.status != status)
		fail("%s: request %" PRIu64 " ended in '%s', expected request %" PRIu64 " and '%s'",
		     where, wc.wr_id, ibv_wc_status_str(wc.status), id, ibv_wc_status_str(status));
	return wc;
}

void expect_idle_at(const char *where, struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count;

	settle();
	count = ibv_poll_cq(cq, 1, &wc);
	if (count > 0)
		fail("%s: unexpected completion of request %" PRIu64 ": '%s'", where, wc.wr_id,
		     ibv_wc_status_str(wc.status));
	check_eq_at(where, "ibv_poll_cq()", count, 0);
}

static void expect_arrival(const struct end *end, const struct ibv_send_wr *wr, uint32_t length)
{
	struct ibv_wc wc = expect_ok(end->recv_cq, wr->wr_id);
	bool write = wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;

	check_eq(wc.qp_num, end->qp->qp_num);
	check_eq(wc.opcode, write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
	check_eq(wc.byte_len, headroom() + length);
	check_eq(!!(wc.wc_flags & IBV_WC_WITH_IMM), has_immediate(wr->opcode));
	if (has_immediate(wr->opcode))
		check_eq(wc.imm_data, wr->imm_data);
}

void expect_done(const struct end *end, const struct ibv_send_wr *wr, uint32_t length)
{
	static const enum ibv_wc_opcode completions[] = {
		[IBV_WR_SEND] = IBV_WC_SEND,
		[IBV_WR_SEND_WITH_IMM] = IBV_WC_SEND,
		[IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
		[IBV_WR_RDMA_READ] = IBV_WC_RDMA_READ,
		[IBV_WR_ATOMIC_CMP_AND_SWP] = IBV_WC_COMP_SWAP,
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = IBV_WC_FETCH_ADD,
	};
	struct ibv_wc wc = expect_ok(end->send_cq, wr->wr_id);

	check_eq(wc.qp_num, end->qp->qp_num);
	check_eq(wc.opcode, completions[wr->opcode]);
	if (wr->opcode == IBV_WR_RDMA_READ || is_atomic(wr->opcode))
		check_eq(wc.byte_len, length);

	if (takes_receive(wr->opcode))
		expect_arrival(end->peer, wr, length);
	else if (rig.transport == IBV_QPT_UC)
		/* Nothing acknowledges a UC write, but a later send cannot overtake it. */
		exchange(end);
}

void transfer(const struct end *end, enum ibv_wr_opcode opcode, size_t offset, uint32_t length)
{
	const struct end *source = opcode == IBV_WR_RDMA_READ ? end->peer : end;
	const struct end *sink = opcode == IBV_WR_RDMA_READ ? end : end->peer;
	size_t before = MIN(offset, SLOT), after = MIN(sink->size - offset - length, SLOT);
	uint64_t key = random_next(&rig.random);
	struct work work;

	pattern_fill(source->data + offset, length, key);
	memset(sink->data + offset - before, POISON, before + length + after);
	if (takes_receive(opcode))
		post_receive(sink, key, offset, length + after);
	work_init(&work, end, opcode, key, offset, length);
	submit(end, &work.wr);
	expect_done(end, &work.wr, length);

	check_poison(sink->data + offset - before, before);
	check_pattern(sink->data + offset, length, key);
	check_poison(sink->data + offset + length, after);
}

/* It uses the last slot, which cases leave alone. */
void exchange(const struct end *end)
{
	size_t offset = MIN(end->size, end->peer->size) - SLOT;
	uint64_t key = random_next(&rig.random);

	pattern_fill(end->data + offset, SLOT, key);
	post_receive(end->peer, key, offset, SLOT);
	post(end, IBV_WR_SEND, key, offset, SLOT);
	expect_ok(end->send_cq, key);
	check_eq(expect_ok(end->peer->recv_cq, key).byte_len, headroom() + SLOT);
	check_pattern(end->peer->data + offset, SLOT, key);
}

void deliver(const struct end *end, uint64_t first, unsigned int count)
{
	for (uint64_t id = first; id < first + count; id++) {
		post_receive(end->peer, id, 0, SLOT);
		post(end, IBV_WR_SEND, id, 0, SLOT);
		expect_ok(end->send_cq, id);
	}
}

void expect_run(struct ibv_cq *cq, uint64_t first, unsigned int count, enum ibv_wc_status status)
{
	for (uint64_t id = first; id < first + count; id++)
		expect(cq, id, status);
}
