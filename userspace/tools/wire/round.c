// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * One round: both hosts post WINDOW requests at once and check every effect.
 * Each request follows from the seed, so a host knows what its peer sends.
 */
#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "wire.h"

#define RECEIVE_ID 0x100

const struct part parts[PART_COUNT] = {
	{ "send", IBV_QPT_RC, { IBV_WR_SEND, IBV_WR_SEND_WITH_IMM } },
	{ "write", IBV_QPT_RC, { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM } },
	{ "read", IBV_QPT_RC, { IBV_WR_RDMA_READ, IBV_WR_RDMA_READ } },
	{ "atomic", IBV_QPT_RC, { IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP } },
	{ "ud", IBV_QPT_UD, { IBV_WR_SEND, IBV_WR_SEND_WITH_IMM } },
};

static const struct operation {
	enum ibv_wc_opcode completion;
	enum ibv_wc_opcode arrival;	/* 0: takes no receive */
	bool immediate;
	bool atomic;
} operations[] = {
	[IBV_WR_SEND] = { IBV_WC_SEND, .arrival = IBV_WC_RECV },
	[IBV_WR_SEND_WITH_IMM] = { IBV_WC_SEND, IBV_WC_RECV, .immediate = true },
	[IBV_WR_RDMA_WRITE] = { .completion = IBV_WC_RDMA_WRITE },
	[IBV_WR_RDMA_WRITE_WITH_IMM] = { IBV_WC_RDMA_WRITE, IBV_WC_RECV_RDMA_WITH_IMM,
					 .immediate = true },
	[IBV_WR_RDMA_READ] = { .completion = IBV_WC_RDMA_READ },
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = { IBV_WC_FETCH_ADD, .atomic = true },
	[IBV_WR_ATOMIC_CMP_AND_SWP] = { IBV_WC_COMP_SWAP, .atomic = true },
};

struct request {
	enum ibv_wr_opcode opcode;
	uint32_t size;
	uint64_t key;		/* contents, immediate data or atomic operand */
	uint64_t compare;
	uint64_t found;		/* what an atomic must return */
};

struct round {
	struct session *session;
	const struct part *part;
	struct ibv_qp *qp;
	uint32_t headroom;	/* in front of received data */
	struct request ours[WINDOW];
	struct request theirs[WINDOW];
};

static size_t source_offset(const struct session *session, unsigned int slot)
{
	return offsetof(struct memory, slots) + (size_t)slot * session->slot_size;
}

static size_t sink_offset(const struct session *session, unsigned int slot)
{
	return source_offset(session, WINDOW + slot);
}

static uint8_t *at(const struct session *session, size_t offset)
{
	return (uint8_t *)session->memory + offset;
}

static uint32_t choose_size(const struct round *round, unsigned int slot, uint64_t *random)
{
	const struct settings *settings = &round->session->settings;
	uint32_t mtu = mtu_bytes(settings->mtu);
	uint32_t limit = round->headroom ? MIN(mtu, settings->max_size) : settings->max_size;
	const uint32_t edges[] = { 0, 1, mtu - 1, mtu, mtu + 1, 2 * mtu, limit };
	uint32_t edge = (round->session->rounds_done + slot) % WINDOW;

	if (edge < ARRAY_SIZE(edges))
		return MIN(edges[edge], limit);
	return random_below(random, limit + 1);
}

static void plan_atomic(struct request *request, uint64_t *counter)
{
	request->size = sizeof(*counter);
	request->found = *counter;
	/* Half of the comparisons miss. */
	request->compare = *counter ^ (request->key & 1);
	if (request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		*counter += request->key;
	else if (request->compare == *counter)
		*counter = request->key;
}

static void plan(struct round *round, struct request *requests, unsigned int side)
{
	struct session *session = round->session;
	uint64_t random = options.seed;

	random = random_next(&random) + 2 * session->rounds_done + side;
	for (unsigned int slot = 0; slot < WINDOW; slot++) {
		struct request *request = &requests[slot];

		request->opcode = round->part->opcodes[slot % 2];
		request->key = random_next(&random);
		if (operations[request->opcode].atomic)
			plan_atomic(request, &session->counters[side]);
		else
			request->size = choose_size(round, slot, &random);
	}
}

static void prepare_memory(const struct round *round)
{
	const struct session *session = round->session;

	for (unsigned int slot = 0; slot < WINDOW; slot++) {
		bool pulled = round->ours[slot].opcode == IBV_WR_RDMA_READ;
		const struct request *leaving = pulled ? &round->theirs[slot] : &round->ours[slot];

		pattern_fill(at(session, source_offset(session, slot)), leaving->size,
			     leaving->key);
		memset(at(session, sink_offset(session, slot)), POISON, session->slot_size);
	}
}

static void post_receives(const struct round *round, unsigned int first, unsigned int end)
{
	const struct session *session = round->session;

	for (unsigned int slot = first; slot < end; slot++) {
		struct ibv_sge sge = {
			.addr = (uintptr_t)at(session, sink_offset(session, slot)),
			.length = session->slot_size,
			.lkey = session->mr->lkey,
		};
		struct ibv_recv_wr wr = { RECEIVE_ID + slot, .sg_list = &sge, .num_sge = 1 }, *bad;

		if (operations[round->theirs[slot].opcode].arrival)
			check_ok(ibv_post_recv(round->qp, &wr, &bad));
	}
}

static void post_request(const struct round *round, unsigned int slot)
{
	const struct session *session = round->session;
	const struct request *request = &round->ours[slot];
	bool atomic = operations[request->opcode].atomic;
	bool pulls = atomic || request->opcode == IBV_WR_RDMA_READ;
	size_t source = source_offset(session, slot), sink = sink_offset(session, slot);
	struct ibv_sge sge = {
		.addr = (uintptr_t)at(session, pulls ? sink : source),
		.length = request->size,
		.lkey = session->mr->lkey,
	};
	struct ibv_send_wr *bad, wr = {
		.wr_id = slot,
		.sg_list = &sge,
		.num_sge = !!request->size,
		.opcode = request->opcode,
		.imm_data = htobe32(request->key),
	};

	if (round->qp == session->ud) {
		wr.wr.ud.ah = session->ah;
		wr.wr.ud.remote_qpn = session->peer.ud_qpn;
		wr.wr.ud.remote_qkey = QKEY;
	} else if (atomic) {
		wr.wr.atomic.remote_addr = session->peer.memory + offsetof(struct memory, counter);
		wr.wr.atomic.rkey = session->peer.rkey;
		wr.wr.atomic.compare_add =
			wr.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? request->compare : request->key;
		wr.wr.atomic.swap = request->key;
	} else {
		wr.wr.rdma.remote_addr = session->peer.memory + (pulls ? source : sink);
		wr.wr.rdma.rkey = session->peer.rkey;
	}
	check_ok(ibv_post_send(round->qp, &wr, &bad));
}

static void now_at(const struct round *round, const char *step, unsigned int slot)
{
	during("%s: round %" PRIu64 ", %s %u", round->part->name, round->session->rounds_done,
	       step, slot);
}

static void check_arrival(const struct round *round, unsigned int slot, const struct ibv_wc *wc)
{
	const struct session *session = round->session;
	const struct request *request = &round->theirs[slot];
	const struct operation *operation = &operations[request->opcode];

	now_at(round, "receive", slot);
	check_eq(wc->wr_id, RECEIVE_ID + slot);
	check_eq(wc->opcode, operation->arrival);
	check_eq(wc->byte_len, round->headroom + request->size);
	check_eq(!!(wc->wc_flags & IBV_WC_WITH_IMM), operation->immediate);
	if (operation->immediate)
		check_eq(be32toh(wc->imm_data), (uint32_t)request->key);
	if (round->qp != session->ud)
		return;
	check_eq(wc->src_qp, session->peer.ud_qpn);
	if (session->port.gid_index == NO_GID)
		check_eq(wc->slid, session->peer.address.lid);
	else
		check(wc->wc_flags & IBV_WC_GRH);
}

static unsigned int next_arrival(const struct round *round, unsigned int slot)
{
	while (slot < WINDOW && !operations[round->theirs[slot].opcode].arrival)
		slot++;
	return slot;
}

static void reap(const struct round *round)
{
	unsigned int sent = 0, arrived = next_arrival(round, 0);

	while (sent < WINDOW || arrived < WINDOW) {
		struct ibv_wc wc;

		if (sent < WINDOW)
			now_at(round, "request", sent);
		else
			now_at(round, "receive", arrived);
		wc = session_wait(round->session);
		if (wc.status)
			fail("wr_id %#" PRIx64 ": %s", wc.wr_id, ibv_wc_status_str(wc.status));
		check_eq(wc.qp_num, round->qp->qp_num);
		if (wc.wr_id >= RECEIVE_ID) {
			check(arrived < WINDOW);
			check_arrival(round, arrived, &wc);
			arrived = next_arrival(round, arrived + 1);
		} else {
			check_eq(wc.wr_id, sent);
			check_eq(wc.opcode, operations[round->part->opcodes[sent % 2]].completion);
			sent++;
		}
	}
}

static void check_memory(const struct round *round)
{
	struct session *session = round->session;

	for (unsigned int slot = 0; slot < WINDOW; slot++) {
		const struct request *request = &round->ours[slot];
		const uint8_t *data = at(session, sink_offset(session, slot)) + round->headroom;

		now_at(round, "data of request", slot);
		if (operations[request->opcode].atomic) {
			check_bytes(data, &request->found, sizeof(request->found));
		} else {
			if (request->opcode != IBV_WR_RDMA_READ)
				request = &round->theirs[slot];
			check_pattern(data, request->size, request->key);
		}
		check_poison(data + request->size,
			     session->slot_size - round->headroom - request->size);
		session->bytes += request->size;
	}
	check_eq(session->memory->counter, session->counters[!session->side]);
}

void run_round(struct session *session, const struct part *part)
{
	bool datagram = part->transport == IBV_QPT_UD;
	struct round round = {
		.session = session,
		.part = part,
		.qp = datagram ? session->ud : session->rc,
		.headroom = datagram ? GRH_BYTES : 0,
	};
	/* RC gets its last receives late, so that the peer sometimes has to retry. */
	unsigned int early = datagram ? WINDOW : WINDOW / 2;

	plan(&round, round.ours, session->side);
	plan(&round, round.theirs, !session->side);
	prepare_memory(&round);
	post_receives(&round, 0, early);
	tcp_both(session->socket, true);

	for (unsigned int slot = 0; slot < WINDOW; slot++)
		post_request(&round, slot);
	post_receives(&round, early, WINDOW);
	reap(&round);
	tcp_both(session->socket, true);

	check_memory(&round);
	session->rounds_done++;
}
