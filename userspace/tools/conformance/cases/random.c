// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A seeded sequence of requests on overlapping remote memory, played on a copy
 * of both buffers as well. After each batch, the buffers must equal the copies.
 */
#include "conformance/end.h"

#define BATCHES 120
#define ENTRIES 3
#define INLINE_BYTES 60
#define LONGEST 5000
#define REMOTE_SPAN 16384

/* Each request of a batch has a stretch of the local buffer to itself. */
#define STRETCH ((size_t)LONGEST + 2 * SLOT)
#define BUFFER (DEFAULT_DEPTH * STRETCH)

struct step {
	struct work work;
	struct ibv_sge sges[ENTRIES];
	uint32_t length;
	size_t remote;
};

struct play {
	struct end *end;
	uint8_t *local;
	uint8_t *remote;
	bool pulling;	/* a read or atomic may still be under way */
	struct step steps[DEFAULT_DEPTH];
};

static uint32_t below(uint32_t bound)
{
	return random_below(&rig.random, bound);
}

static enum ibv_wr_opcode choose_opcode(void)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
		IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP,
	};
	static const uint32_t usable[] = { [IBV_QPT_RC] = 7, [IBV_QPT_UC] = 4, [IBV_QPT_UD] = 2 };

	return opcodes[below(usable[rig.transport])];
}

static void play_atomic(struct play *play, struct step *step, size_t local)
{
	struct ibv_send_wr *wr = &step->work.wr;
	uint64_t *target = (uint64_t *)(play->remote + step->remote);

	wr->sg_list[0] = entry_at(play->end, local, sizeof(*target));
	wr->wr.atomic.compare_add = below(2) ? *target : random_next(&rig.random);
	wr->wr.atomic.swap = random_next(&rig.random);
	memcpy(play->local + local, target, sizeof(*target));
	if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		*target += wr->wr.atomic.compare_add;
	else if (*target == wr->wr.atomic.compare_add)
		*target = wr->wr.atomic.swap;
}

static void play_copy(struct play *play, struct step *step, size_t local)
{
	struct ibv_send_wr *wr = &step->work.wr;
	uint8_t *remote = play->remote + step->remote;

	wr->sg_list = step->sges;
	wr->num_sge = 0;
	for (uint32_t left = step->length; left;) {
		uint32_t piece = wr->num_sge == ENTRIES - 1 || below(2) ? left : 1 + below(left);

		local += below(16);
		step->sges[wr->num_sge++] = entry_at(play->end, local, piece);
		if (wr->opcode == IBV_WR_RDMA_READ)
			memcpy(play->local + local, remote, piece);
		else
			memcpy(remote, play->local + local, piece);
		local += piece;
		remote += piece;
		left -= piece;
	}
	if (wr->opcode != IBV_WR_RDMA_READ && step->length <= INLINE_BYTES && below(2))
		wr->send_flags |= IBV_SEND_INLINE;
}

static void plan_step(struct play *play, unsigned int id, enum ibv_wr_opcode opcode)
{
	uint32_t longest = headroom() ? mtu_bytes(rig.port.attr.active_mtu) : LONGEST;
	struct step *step = &play->steps[id];

	step->length = below(below(2) ? INLINE_BYTES + 1 : longest + 1);
	step->remote = below(REMOTE_SPAN);
	if (is_atomic(opcode)) {
		step->length = sizeof(uint64_t);
		step->remote -= step->remote % sizeof(uint64_t);
	}
	work_init(&step->work, play->end, opcode, id, step->remote, step->length);
	step->work.wr.send_flags = below(2) ? IBV_SEND_SIGNALED : 0;

	/* Without a fence, a request may change what an earlier read has yet to see. */
	if (play->pulling && opcode != IBV_WR_RDMA_READ)
		step->work.wr.send_flags |= IBV_SEND_FENCE;
	play->pulling = opcode == IBV_WR_RDMA_READ || is_atomic(opcode);

	if (is_atomic(opcode))
		play_atomic(play, step, id * STRETCH);
	else
		play_copy(play, step, id * STRETCH);
	if (takes_receive(opcode))
		post_receive(play->end->peer, id, step->remote, step->length + below(2));
}

static void reap_step(const struct play *play, const struct step *step)
{
	const struct ibv_send_wr *wr = &step->work.wr;

	if (wr->send_flags & IBV_SEND_SIGNALED)
		expect_ok(play->end->send_cq, wr->wr_id);
	if (takes_receive(wr->opcode))
		check_eq(expect_ok(play->end->peer->recv_cq, wr->wr_id).byte_len,
			 headroom() + step->length);
}

static void run_batch(struct play *play)
{
	unsigned int last = below(DEFAULT_DEPTH), start = 0;
	uint64_t key = random_next(&rig.random);

	pattern_fill(play->local, (last + 1) * STRETCH, key);
	memcpy(play->end->data, play->local, (last + 1) * STRETCH);

	/* A signalled send comes last, so that both ends know when all is done. */
	for (unsigned int id = 0; id <= last; id++)
		plan_step(play, id, id == last ? IBV_WR_SEND : choose_opcode());
	play->steps[last].work.wr.send_flags |= IBV_SEND_SIGNALED;

	for (unsigned int id = 0; id <= last; id++) {
		if (id < last && below(3)) {
			play->steps[id].work.wr.next = &play->steps[id + 1].work.wr;
		} else {
			submit(play->end, &play->steps[start].work.wr);
			start = id + 1;
		}
	}
	for (unsigned int id = 0; id <= last; id++)
		reap_step(play, &play->steps[id]);
	check_bytes(play->end->data, play->local, BUFFER);
	check_bytes(play->end->peer->data, play->remote, REMOTE_SPAN + STRETCH);
}

static void sequence(void)
{
	struct play play = {
		.end = new_pair((struct shape){ .entries = ENTRIES, .inline_bytes = INLINE_BYTES,
						.size = BUFFER, .selective = true }),
		.local = new_memory(BUFFER),
		.remote = new_memory(BUFFER),
	};

	if (rig.transport == IBV_QPT_RC)
		need_atomics();
	for (unsigned int batch = 0; batch < BATCHES; batch++) {
		during("batch %u", batch);
		run_batch(&play);
		if (!below(16))
			reconnect_pair(play.end);
		if (!below(16))
			check_ok(ibv_resize_cq(play.end->send_cq, DEFAULT_DEPTH << below(4)));
	}
}

const struct test_case random_cases[] = {
	{ CASE(sequence), RC | UC | UD },
	{}
};
