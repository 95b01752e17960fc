// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Data arrives whole and in the right place, for every opcode and transport. */
#include "conformance/end.h"

struct operation {
	struct row row;
	enum ibv_wr_opcode opcode;
};

static const struct operation operations[] = {
	{ { "send", RC | UC | UD }, IBV_WR_SEND },
	{ { "send_imm", RC | UC | UD }, IBV_WR_SEND_WITH_IMM },
	{ { "write", RC | UC }, IBV_WR_RDMA_WRITE },
	{ { "write_imm", RC | UC }, IBV_WR_RDMA_WRITE_WITH_IMM },
	{ { "read", RC }, IBV_WR_RDMA_READ },
};

static enum ibv_wr_opcode row_opcode(void)
{
	return ((const struct operation *)rig.row)->opcode;
}

static void sizes(void)
{
	uint32_t mtu = mtu_bytes(rig.port.attr.active_mtu);
	const uint32_t lengths[] = {
		0, 1, 2, 3, 4, 5, 63, 255, mtu - 1, mtu, mtu + 1, 2 * mtu, 2 * mtu + 3, 50001,
	};
	struct end *end = new_pair((struct shape){ .size = 65536 });

	for (size_t index = 0; index < ARRAY_SIZE(lengths); index++) {
		during("%u bytes", lengths[index]);
		if (rig.transport != IBV_QPT_UD || lengths[index] <= mtu)
			transfer(end, row_opcode(), 4090 + index, lengths[index]);
	}
}

static void path_mtus(void)
{
	struct end *end = new_idle_pair((struct shape){});

	for (enum ibv_mtu mtu = IBV_MTU_256; mtu <= rig.port.attr.active_mtu; mtu++) {
		during("MTU %u", mtu_bytes(mtu));
		end->attr.path_mtu = mtu;
		end->peer->attr.path_mtu = mtu;
		reconnect_pair(end);
		transfer(end, IBV_WR_SEND, 1, 3 * mtu_bytes(mtu) + 1);
		transfer(end, IBV_WR_RDMA_WRITE_WITH_IMM, 2, 3 * mtu_bytes(mtu));
		if (rig.transport == IBV_QPT_RC)
			transfer(end, IBV_WR_RDMA_READ, 3, 3 * mtu_bytes(mtu) - 1);
	}
}

static void large(void)
{
	const uint32_t length = (2 << 20) + 1;
	struct end *end = new_pair((struct shape){ .size = 3 << 20 });

	transfer(end, IBV_WR_SEND, 1, length);
	transfer(end, IBV_WR_RDMA_WRITE, 2, length);
	transfer(end, IBV_WR_RDMA_READ, 3, length);
}

#define MOST_ENTRIES 64
#define PIECE 7

/* Short pieces at odd addresses, running backwards through the buffer. */
static size_t piece_offset(uint32_t index)
{
	return (MOST_ENTRIES - index) * SLOT + index % 5;
}

static uint8_t *piece(const struct end *end, uint32_t index)
{
	return end->data + piece_offset(index);
}

static void scatter(struct ibv_sge *sges, const struct end *end, uint32_t count)
{
	for (uint32_t index = 0; index < count; index++)
		sges[index] = entry_at(end, piece_offset(index), PIECE);
}

static uint32_t entry_limit(void)
{
	return MIN(rig.port.device.max_sge, MOST_ENTRIES);
}

static void entry_lists(void)
{
	bool read = row_opcode() == IBV_WR_RDMA_READ;
	uint32_t limit = read ? MIN(entry_limit(), (uint32_t)rig.port.device.max_sge_rd) :
				entry_limit();
	struct end *end = new_pair((struct shape){ .entries = entry_limit() }), *peer = end->peer;
	struct ibv_sge sges[MOST_ENTRIES];
	struct work work;

	for (uint32_t count = limit; count; count--) {
		during("%u entries", count);
		pattern_fill(end->data, (MOST_ENTRIES + 1) * SLOT, count);
		pattern_fill(peer->data, (size_t)count * PIECE, ~count);
		work_init(&work, end, row_opcode(), count, 0, 0);
		scatter(sges, end, count);
		work.wr.sg_list = sges;
		work.wr.num_sge = (int)count;
		if (takes_receive(row_opcode()))
			post_receive(peer, count, 0, count * PIECE);
		submit(end, &work.wr);
		expect_done(end, &work.wr, count * PIECE);
		if (read)
			check_pattern(peer->data, (size_t)count * PIECE, ~count);
		for (size_t index = 0; index < count; index++)
			check_bytes(peer->data + index * PIECE, piece(end, index), PIECE);
	}
}

/* Long lists come first, so that short ones land on what those left in the queue. */
static void scatter_into(struct end *end, uint32_t limit)
{
	struct end *peer = end->peer;
	uint32_t first = !!headroom();
	struct ibv_sge sges[MOST_ENTRIES] = { entry_at(peer, peer->size, GRH_BYTES) };

	for (uint32_t count = limit - first; count; count--) {
		struct ibv_recv_wr wr = { count, .sg_list = sges, .num_sge = (int)(first + count) };

		during("%u entries", count);
		memset(peer->data, POISON, (MOST_ENTRIES + 1) * SLOT);
		pattern_fill(end->data, (size_t)count * PIECE, count);
		scatter(sges + first, peer, count);
		submit_receive(peer, &wr);
		post(end, IBV_WR_SEND, count, 0, count * PIECE);
		expect_ok(end->send_cq, count);
		check_eq(expect_ok(peer->recv_cq, count).byte_len, headroom() + count * PIECE);
		for (size_t index = 0; index < count; index++) {
			check_bytes(piece(peer, index), end->data + index * PIECE, PIECE);
			check_poison(piece(peer, index) + PIECE, PIECE);
		}
	}
}

static void receive_lists(void)
{
	struct shape shape = { .depth = 2, .entries = entry_limit() };

	scatter_into(new_pair(shape), shape.entries);
}

static void shared_receive_lists(void)
{
	uint32_t limit = MIN(rig.port.device.max_srq_sge, MOST_ENTRIES);
	struct ibv_srq *srq = new_srq(&(struct ibv_srq_attr){ .max_wr = 2, .max_sge = limit });

	scatter_into(new_pair_of((struct shape){}, (struct shape){ .srq = srq }), limit);
}

/* Inline data needs no key or alignment, and its buffer is free once the post returns. */
static void send_inline(struct end *end, enum ibv_wr_opcode opcode, uint32_t length)
{
	uint8_t *source = end->data + length % 8;
	uint32_t split = length / 3;
	struct ibv_sge sges[] = {
		{ .addr = (uintptr_t)source, .length = split },
		{ .addr = (uintptr_t)source + split, .length = length - split },
	};
	struct work work;

	during("%u bytes", length);
	work_init(&work, end, opcode, length, 0, 0);
	work.wr.send_flags |= IBV_SEND_INLINE;
	work.wr.num_sge = length % 2 ? 2 : 1;
	work.wr.sg_list = sges;
	if (work.wr.num_sge == 1)
		sges[0].length = length;
	pattern_fill(source, length, length);
	post_receive(end->peer, length, 0, length);
	submit(end, &work.wr);
	memset(source, 0, length);
	expect_done(end, &work.wr, length);
	check_pattern(end->peer->data, length, length);
	check_poison(end->peer->data + length, SLOT);
}

static void inline_data(void)
{
	struct end *end = new_pair((struct shape){ .inline_bytes = 128 });

	check(end->cap.max_inline_data >= 128);
	for (uint32_t length = 1; length <= end->cap.max_inline_data; length++) {
		bool write = rig.transport != IBV_QPT_UD && length % 3 == 0;

		send_inline(end, write ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_SEND, length);
	}
}

static void empty_inline(void)
{
	send_inline(new_pair((struct shape){ .inline_bytes = 128 }),
		    rig.transport == IBV_QPT_UD ? IBV_WR_SEND : IBV_WR_RDMA_WRITE_WITH_IMM, 0);
}

/* No memory is touched, so no key is checked. */
static void empty_rdma_needs_no_key(void)
{
	struct end *end = new_pair((struct shape){});
	struct work work;

	for (unsigned int read = 0; read < 2; read++) {
		work_init(&work, end, read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, read, 0, 0);
		work.wr.wr.rdma.rkey = 0;
		work.wr.wr.rdma.remote_addr = 0;
		submit(end, &work.wr);
		expect_done(end, &work.wr, 0);
	}
}

static void write_imm_leaves_receive_buffer(void)
{
	struct end *end = new_pair((struct shape){});

	pattern_fill(end->data, SLOT, 1);
	post_receive(end->peer, 1, SLOT, 1);
	post(end, IBV_WR_RDMA_WRITE_WITH_IMM, 1, 0, SLOT);
	check_eq(expect_ok(end->peer->recv_cq, 1).byte_len, SLOT);
	check_pattern(end->peer->data, SLOT, 1);
	check_poison(end->peer->data + SLOT, SLOT);
}

/* The send forwards what the read brings in, so it must not start before the read ends. */
static void fence(void)
{
	const uint32_t length = DEFAULT_SIZE / 2;
	struct end *end = new_pair((struct shape){});
	struct work read, send;

	for (unsigned int as_list = 0; as_list < 2; as_list++) {
		pattern_fill(end->peer->data, length, as_list);
		post_receive(end->peer, 2, length, length);
		work_init(&read, end, IBV_WR_RDMA_READ, 1, 0, length);
		work_init(&send, end, IBV_WR_SEND, 2, 0, length);
		send.wr.send_flags |= IBV_SEND_FENCE;
		read.wr.next = as_list ? &send.wr : NULL;
		submit(end, &read.wr);
		if (!as_list)
			submit(end, &send.wr);
		expect_done(end, &read.wr, length);
		expect_done(end, &send.wr, length);
		check_pattern(end->peer->data + length, length, as_list);
	}
}

/* More reads may be posted than may be in flight. */
static void read_depths(void)
{
	const struct ibv_device_attr *device = &rig.port.device;
	struct end *end = new_idle_pair((struct shape){});
	const size_t length = DEFAULT_SIZE / DEFAULT_DEPTH;
	int deepest = MIN(device->max_qp_rd_atom, device->max_qp_init_rd_atom);

	for (int depth = deepest; depth; depth /= 2) {
		during("depth %d", depth);
		end->attr.max_rd_atomic = depth;
		end->peer->attr.max_dest_rd_atomic = depth;
		reconnect_pair(end);
		pattern_fill(end->peer->data, DEFAULT_SIZE, depth);
		for (unsigned int id = 0; id < DEFAULT_DEPTH; id++)
			post(end, IBV_WR_RDMA_READ, id, id * length, length);
		expect_run(end->send_cq, 0, DEFAULT_DEPTH, IBV_WC_SUCCESS);
		check_pattern(end->data, DEFAULT_SIZE, depth);
	}
}

static void to_itself(void)
{
	struct end *end = new_end((struct shape){});

	connect_pair(end);
	pattern_fill(end->data, SLOT, 1);
	post_receive(end, 1, SLOT, SLOT);
	post(end, IBV_WR_SEND, 2, 0, SLOT);
	expect_ok(end->recv_cq, 1);
	expect_ok(end->send_cq, 2);
	check_pattern(end->data + SLOT, SLOT, 1);
}

const struct test_case transfer_cases[] = {
	{ CASE(sizes), ROWS(operations) },
	{ CASE(entry_lists), ROWS(operations) },
	{ CASE(receive_lists), RC | UC | UD },
	{ CASE(shared_receive_lists), RC | UD },
	{ CASE(inline_data), RC | UC | UD },
	{ CASE(empty_inline), RC | UC | UD },
	{ CASE(path_mtus), RC | UC },
	{ CASE(large) },
	{ CASE(empty_rdma_needs_no_key) },
	{ CASE(write_imm_leaves_receive_buffer), RC | UC },
	{ CASE(fence) },
	{ CASE(read_depths) },
	{ CASE(to_itself), RC | UC | UD },
	{}
};
