// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibv_post_send() and ibv_bind_mw(). */
#include <endian.h>

#include "test.h"

#define WIDTH_4X 2

/* Checks the link that leads to send number @count. */
static void expect_link(uint32_t count, uint32_t opcode, uint32_t size)
{
	const uint8_t *prev = fake_wqe(t.sq, count + t.sq->slots - 1);

	CHECK(fake_get32(prev) == (fake_address(t.sq, count) | opcode));
	CHECK(fake_get32(prev + 4) == size);
}

static void expect_doorbell(uint32_t first, uint32_t count, uint32_t opcode,
			    uint32_t units)
{
	uint32_t where = fake.memfree ? count << 24 | (first & 0xffff) << 8 :
					fake_address(t.sq, first);

	CHECK(fake_get32(FAKE_SEND_DOORBELL) == (where | opcode));
	CHECK(fake_get32(FAKE_SEND_DOORBELL + 4) == (GOLDEN_QPN << 8 | units));
	CHECK(!fake.memfree || fake_get32(t.sq->record) == ((first + count) & 0xffff));
}

/* Posts @wr alone, first in a list and later in one. */
static void expect_wqe(struct ibv_send_wr wr, uint32_t opcode, uint32_t units,
		       size_t offset, const uint8_t *golden, size_t size)
{
	struct ibv_send_wr second = wr;

	set_state(t.qp, IBV_QPS_RESET);
	set_state(t.qp, IBV_QPS_RTS);
	if (t.qp->qp_type != IBV_QPT_UD)
		memset(fake_wqe(t.sq, 0), 0xee, 3 * (size_t)t.sq->stride);

	CHECK(!post_send(&wr));
	expect_doorbell(0, 1, opcode, units);
	wr.next = &second;
	CHECK(!post_send(&wr));
	expect_doorbell(1, 2, opcode, units);

	for (uint32_t i = 0; i < 3; i++) {
		CHECK(same_bytes(fake_wqe(t.sq, i) + offset, golden, size));
		expect_link(i, opcode, units | (i < 2 || fake.memfree ? 0x80 : 0));
	}
	CHECK(fake.memfree || !fake_get32(fake_wqe(t.sq, 2) + 4));
}

#define EXPECT_WQE(wr, opcode, units, golden) \
	expect_wqe(wr, opcode, units, 8, golden, sizeof(golden))

static void expect_refused(struct ibv_send_wr wr, int err)
{
	struct ibv_send_wr after = golden_wr(IBV_WR_SEND), *bad = NULL;
	uint64_t before = card_view();

	CHECK(post_send(&wr) == err);
	wr.next = &after;
	CHECK(ibv_post_send(t.qp, &wr, &bad) == err && bad == &wr);
	CHECK(card_view() == before);
}

TEST(send_each_opcode)
{
	struct ibv_send_wr wr;

	use_qp(IBV_QPT_RC, 8, 1);
	EXPECT_WQE(golden_wr(IBV_WR_SEND), 0x0a, 2, golden_send);
	EXPECT_WQE(golden_wr(IBV_WR_RDMA_WRITE), 0x08, 3, golden_write_or_read);
	EXPECT_WQE(golden_wr(IBV_WR_RDMA_WRITE_WITH_IMM), 0x09, 3, golden_write_imm);
	EXPECT_WQE(golden_wr(IBV_WR_RDMA_READ), 0x10, 3, golden_write_or_read);
	EXPECT_WQE(golden_wr(IBV_WR_ATOMIC_CMP_AND_SWP), 0x11, 4, golden_cmp_swap);
	EXPECT_WQE(golden_wr(IBV_WR_ATOMIC_FETCH_AND_ADD), 0x12, 4, golden_fetch_add);

	wr = golden_wr(IBV_WR_SEND_WITH_IMM);
	wr.send_flags |= IBV_SEND_SOLICITED;
	EXPECT_WQE(wr, 0x0b, 2, golden_send_imm_solicited);
	wr = golden_wr(IBV_WR_SEND);
	wr.send_flags = 0;
	EXPECT_WQE(wr, 0x0a, 2, golden_send_unsignalled);
}

TEST(send_fenced)
{
	struct ibv_send_wr wr;

	use_qp(IBV_QPT_RC, 8, 1);
	wr = golden_wr(IBV_WR_RDMA_WRITE);
	wr.send_flags |= IBV_SEND_FENCE;
	CHECK(!post_send(&wr));
	CHECK_BYTES(fake_wqe(t.sq, 7), golden_send_link);
	if (fake.memfree) {
		CHECK_BYTES(FAKE_SEND_DOORBELL, golden_send_doorbell_memfree);
		CHECK_BYTES(t.sq->record, golden_sq_record);
		CHECK(fake_get32(fake_wqe(t.sq, 3)) == fake_address(t.sq, 4));
	} else {
		CHECK_BYTES(FAKE_SEND_DOORBELL, golden_send_doorbell_tavor);
	}
}

TEST(send_lengths_that_the_card_reads_otherwise)
{
	struct ibv_sge sges[] = { golden_sge, golden_sge };
	struct ibv_send_wr wr;

	use_qp(IBV_QPT_UC, 8, 2);
	wr = golden_wr(IBV_WR_SEND);
	wr.sg_list = sges;
	sges[0].length = 0;
	EXPECT_WQE(wr, 0x0a, 1, golden_send_empty);
	wr.num_sge = 2;
	EXPECT_WQE(wr, 0x0a, 2, golden_send);
	sges[1].length = 1U << 31;
	EXPECT_WQE(wr, 0x0a, 2, golden_send_2gib);
	sges[1].length++;
	expect_refused(wr, EINVAL);
	wr.num_sge = 0;
	wr.sg_list = NULL;
	EXPECT_WQE(wr, 0x0a, 1, golden_send_empty);
}

TEST(send_inline_from_any_address)
{
	static const char text[] = "hello, world!";
	struct ibv_sge sges[2];
	struct ibv_send_wr wr;
	char buffer[32];

	use_qp(IBV_QPT_RC, 8, 2);
	wr = golden_wr(IBV_WR_SEND);
	wr.send_flags |= IBV_SEND_INLINE;
	wr.sg_list = sges;
	for (uint32_t skew = 0; skew < 8; skew++) {
		uintptr_t addr = (uintptr_t)memcpy(buffer + skew, text, sizeof(text));

		sges[0] = (struct ibv_sge){ .addr = addr, .length = 13 };
		wr.num_sge = 1;
		EXPECT_WQE(wr, 0x0a, 3, golden_send_inline);
		sges[0].length = skew;
		sges[1] = (struct ibv_sge){ .addr = addr + skew, .length = 13 - skew };
		wr.num_sge = 2;
		EXPECT_WQE(wr, 0x0a, 3, golden_send_inline);
	}

	sges[0] = (struct ibv_sge){};
	wr.num_sge = 1;
	EXPECT_WQE(wr, 0x0a, 1, golden_send_empty);
}

TEST(send_inline_of_each_length)
{
	uint8_t bytes[200];
	struct ibv_sge sge = { .addr = (uintptr_t)bytes };
	struct ibv_send_wr first, second;
	uint32_t posted = 0;

	use_qp(IBV_QPT_RC, 4, 14);
	first = golden_wr(IBV_WR_SEND);
	first.send_flags |= IBV_SEND_INLINE;
	first.sg_list = &sge;
	second = first;
	first.next = &second;
	for (sge.length = 1; sge.length < sizeof(bytes); sge.length++) {
		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = (i + sge.length) | 1;
		CHECK(!post_send(&first) && !post_send(&second));
		for (int i = 0; i < 3; i++) {
			uint8_t *payload = fake_wqe(t.sq, posted % 4) + 20;

			CHECK(same_bytes(payload, bytes, sge.length) && !payload[sge.length]);
			fake_complete_send(t.qp, posted++, OP_SEND);
			expect_wc(0, IBV_WC_SUCCESS);
		}
	}
}

TEST(send_inline_to_the_limit)
{
	static const uint8_t data[29];
	struct ibv_sge sges[2] = { { .addr = (uintptr_t)data } };
	struct ibv_send_wr wr;

	use_qp(IBV_QPT_RC, 8, 1);
	wr = golden_wr(IBV_WR_RDMA_WRITE);
	wr.send_flags |= IBV_SEND_INLINE;
	wr.sg_list = sges;
	sges[0].length = t.cap.max_inline_data;
	CHECK(!post_send(&wr));
	expect_doorbell(0, 1, OP_WRITE, 4);

	sges[0].length++;
	expect_refused(wr, EINVAL);
	sges[0].length = 1U << 31;
	expect_refused(wr, EINVAL);
	sges[1] = sges[0];
	wr.num_sge = 2;
	expect_refused(wr, EINVAL);
}

TEST(send_inline_entries_share_the_limit)
{
	static const uint8_t data[64];
	struct ibv_sge sges[2] = {
		{ .addr = (uintptr_t)data, .length = 2 },
		{ .addr = (uintptr_t)data },
	};
	struct ibv_send_wr wr;

	use_qp(IBV_QPT_RC, 8, 2);
	wr = golden_wr(IBV_WR_RDMA_WRITE);
	wr.send_flags |= IBV_SEND_INLINE;
	wr.sg_list = sges;
	wr.num_sge = 2;
	CHECK(t.cap.max_inline_data <= sizeof(data));

	sges[1].length = t.cap.max_inline_data - 1;
	expect_refused(wr, EINVAL);
	sges[1].length--;
	CHECK(!post_send(&wr));
}

/* The vector that the card would use for the first send. */
static const uint8_t *first_av(void)
{
	const uint8_t *seg = fake_wqe(t.sq, 0) + 16;
	static const uint8_t zeros[16];
	uint64_t addr;

	if (fake.memfree)
		return seg;

	CHECK(!fake_get32(seg) && same_bytes(seg + 16, zeros, sizeof(zeros)));
	addr = (uint64_t)fake_get32(seg + 8) << 32 | fake_get32(seg + 12);
	for (uint32_t handle = 0;; handle++) {
		const struct fake_object *region = fake_object(handle);

		if (region->addr && region->number == fake_get32(seg + 4)) {
			CHECK(addr % 32 == 0 && addr - region->iova < region->length);
			return region->addr + (addr - region->iova);
		}
	}
}

static void send_datagram(struct ibv_ah_attr attr)
{
	CHECK(!ibv_destroy_ah(t.ah));
	t.ah = ibv_create_ah(t.pd, &attr);
	CHECK(t.ah);
	expect_wqe(golden_wr(IBV_WR_SEND), 0x0a, 5, 48, golden_ud_tail,
		   sizeof(golden_ud_tail));
}

TEST(send_datagrams)
{
	use_qp(IBV_QPT_UD, 8, 1);
	send_datagram(golden_ah_attr(true));
	CHECK_BYTES(first_av(), golden_av_global);
	send_datagram(golden_ah_attr(false));
	CHECK_BYTES(first_av(), golden_av_local);
}

TEST(send_with_an_address_that_is_too_wide)
{
	use_qp(IBV_QPT_UD, 8, 1);
	for (int global = 0; global < 2; global++) {
		struct ibv_ah_attr attr = golden_ah_attr(global);

		attr.sl |= 0xf0;
		attr.src_path_bits |= 0x80;
		attr.grh.flow_label |= 0xfff00000;
		send_datagram(attr);
		CHECK(same_bytes(first_av(), global ? golden_av_global : golden_av_local, 32));
	}
}

TEST(send_at_a_static_rate)
{
	static const struct {
		uint8_t wanted;
		uint8_t port_speed;
		uint8_t codes[2];	/* Tavor mode, mem-free */
	} rows[] = {
		{ IBV_RATE_2_5_GBPS, 1, { 1, 1 } },
		{ IBV_RATE_5_GBPS, 1, { 1, 1 } },
		{ IBV_RATE_10_GBPS, 1, { 0, 0 } },
		{ IBV_RATE_20_GBPS, 1, { 0, 0 } },
		{ IBV_RATE_2_5_GBPS, 2, { 1, 2 } },
		{ IBV_RATE_5_GBPS, 2, { 1, 1 } },
		{ IBV_RATE_10_GBPS, 2, { 1, 3 } },
		{ 1, 1, { 1, 1 } },
		{ 200, 1, { 0, 0 } },
	};
	struct ibv_ah_attr attr = golden_ah_attr(false);
	uint8_t *links = (uint8_t *)(fake.stopped + 1);

	use_qp(IBV_QPT_UD, 8, 1);
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		attr.static_rate = rows[i].wanted;
		for (int shown = 0; shown < 2; shown++) {
			/* The kernel is asked only if the status page lacks port 2's link. */
			links[1] = shown ? WIDTH_4X : 0;
			links[3] = shown ? rows[i].port_speed : 0;
			fake.port_speed = shown ? 0 : rows[i].port_speed;
			send_datagram(attr);
			CHECK(first_av()[0x0a] == (0x30 | rows[i].codes[fake.memfree]));
		}
	}
}

TEST(send_with_checksum_offload)
{
	struct ibv_send_wr wr;

	use_qp(IBV_QPT_UD, 8, 1);
	wr = golden_wr(IBV_WR_SEND);
	wr.send_flags |= IBV_SEND_IP_CSUM;
	if (!fake.memfree) {
		expect_refused(wr, EOPNOTSUPP);
		return;
	}

	CHECK(!post_send(&wr));
	CHECK(fake_get32(fake_wqe(t.sq, 0) + 8) == 0x39);
}

TEST(send_with_flags_that_mean_nothing)
{
	struct ibv_send_wr wr;

	use_qp(IBV_QPT_RC, 8, 1);
	wr = golden_wr(IBV_WR_SEND);
	wr.send_flags |= ~0U << 5;
	EXPECT_WQE(wr, 0x0a, 2, golden_send);

	wr = golden_wr(IBV_WR_RDMA_READ);
	wr.send_flags |= IBV_SEND_INLINE;
	wr.num_sge = 0;
	CHECK(!post_send(&wr));
	expect_link(3, 0x10, 0x82);
}

TEST(send_bad_requests)
{
	struct ibv_sge sges[] = { { GOLDEN_ADDR, 8, 1 }, golden_sge, golden_sge };
	struct ibv_send_wr wr;

	use_qp(IBV_QPT_RC, 8, 1);
	expect_refused(golden_wr(IBV_WR_SEND_WITH_INV), EOPNOTSUPP);
	expect_refused(golden_wr(15 /* IBV_WR_ATOMIC_WRITE */), EOPNOTSUPP);
	expect_refused(golden_wr(14 /* IBV_WR_FLUSH */), EOPNOTSUPP);
	expect_refused(golden_wr(IBV_WR_DRIVER1), EINVAL);

	wr = golden_wr(IBV_WR_SEND);
	wr.sg_list = sges;
	wr.num_sge = (int)t.cap.max_send_sge + 1;
	expect_refused(wr, EINVAL);
	wr.num_sge = -1;
	expect_refused(wr, EINVAL);
	wr.num_sge = 1;
	wr.send_flags = IBV_SEND_IP_CSUM;
	expect_refused(wr, EINVAL);
	wr.send_flags = IBV_SEND_INLINE;
	wr.opcode = IBV_WR_RDMA_READ;
	expect_refused(wr, EINVAL);

	wr = golden_wr(IBV_WR_ATOMIC_CMP_AND_SWP);
	wr.sg_list = sges;
	wr.num_sge = 2;
	expect_refused(wr, EINVAL);
	wr.sg_list = &golden_sge;
	wr.num_sge = 1;
	expect_refused(wr, EINVAL);

	CHECK(!post_send(NULL));
	CHECK(!post_sends(1, 0));
	expect_link(0, OP_SEND, 0x82);
}

TEST(send_refused_half_way_leaves_a_usable_slot)
{
	struct ibv_sge sges[] = { golden_sge, { .length = 0x80000001 } };
	struct ibv_send_wr wr;

	use_qp(IBV_QPT_RC, 8, 2);
	wr = golden_wr(IBV_WR_RDMA_WRITE);
	wr.sg_list = sges;
	wr.num_sge = 2;
	CHECK(post_send(&wr) == EINVAL);
	CHECK(!fake_get32(FAKE_SEND_DOORBELL + 4) && !fake_get32(fake_wqe(t.sq, 7) + 4));
	EXPECT_WQE(golden_wr(IBV_WR_SEND), 0x0a, 2, golden_send);
}

TEST(send_opcodes_that_the_transport_lacks)
{
	struct ibv_send_wr wr;

	use_qp(IBV_QPT_UC, 8, 1);
	expect_refused(golden_wr(IBV_WR_RDMA_READ), EINVAL);
	expect_refused(golden_wr(IBV_WR_ATOMIC_FETCH_AND_ADD), EINVAL);

	use_qp(IBV_QPT_UD, 8, 1);
	expect_refused(golden_wr(IBV_WR_RDMA_WRITE), EINVAL);
	expect_refused(golden_wr(IBV_WR_RDMA_WRITE_WITH_IMM), EINVAL);
	wr = golden_wr(IBV_WR_SEND);
	wr.wr.ud.ah = NULL;
	expect_refused(wr, EINVAL);
}

TEST(send_list_stops_at_a_bad_request)
{
	struct ibv_send_wr good, bad;

	use_qp(IBV_QPT_RC, 8, 1);
	good = golden_wr(IBV_WR_SEND);
	bad = golden_wr(IBV_WR_DRIVER1);
	good.next = &bad;
	CHECK(post_send(&good) == EINVAL);
	expect_doorbell(0, 1, OP_SEND, 2);
	CHECK(!post_sends(1, 0));
	expect_link(1, OP_SEND, 0x82);
}

TEST(send_follows_the_state)
{
	use_qp(IBV_QPT_RC, 8, 1);
	for (enum ibv_qp_state state = IBV_QPS_RESET; state <= IBV_QPS_ERR; state++) {
		set_state(t.qp, state);
		CHECK(post_sends(1, 0) == (state < IBV_QPS_INIT ? EINVAL : 0));
		CHECK(post_recvs(1, 0) == (state < IBV_QPS_INIT ? EINVAL : 0));
	}
}

TEST(send_fills_the_queue_lap_after_lap)
{
	for (uint32_t depth = 1; depth <= 5; depth++) {
		use_qp(IBV_QPT_RC, depth, 1);
		for (uint32_t sent = 0; sent < 20; sent += t.sq->slots) {
			uint32_t last = sent + t.sq->slots - 1;

			CHECK(post_sends(t.sq->slots + 1, sent) == ENOMEM);
			expect_doorbell(sent, t.sq->slots, OP_SEND, 2);
			expect_refused(golden_wr(IBV_WR_SEND), ENOMEM);
			fake_complete_send(t.qp, last, OP_SEND);
			expect_wc(last, IBV_WC_SUCCESS);
		}
	}

	use_qp(IBV_QPT_RC, 0, 0);
	CHECK(post_sends(1, 0) == ENOMEM && post_recvs(1, 0) == ENOMEM);
}

TEST(send_long_lists_past_the_counter_wrap)
{
	use_qp(IBV_QPT_RC, 512, 1);
	for (uint32_t sent = 0; sent < 66000; sent += 300) {
		CHECK(!post_sends(300, sent));
		if (fake.memfree)
			expect_doorbell(sent + 255, 45, OP_SEND, 2);
		else
			expect_doorbell(sent, 300, OP_SEND, 2);
		fake_complete_send(t.qp, sent + 299, OP_SEND);
		expect_wc(sent + 299, IBV_WC_SUCCESS);
	}
}

TEST(bind_a_window)
{
	static const uint8_t golden_tail[] = {
		GOLDEN_KEY_ADDR, GOLDEN_ZERO4, 0x00, 0x00, 0x12, 0x34,
	};
	struct ibv_mr mr = { .pd = t.pd, .lkey = GOLDEN_LKEY };
	struct ibv_mw_bind bind = {
		7, IBV_SEND_SIGNALED,
		{ &mr, GOLDEN_ADDR, GOLDEN_LENGTH,
		  IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC },
	};
	const uint8_t *wqe;
	struct ibv_mw *mw;

	use_qp(IBV_QPT_RC, 1, 1);
	CHECK_FAILS(ibv_alloc_mw(t.pd, IBV_MW_TYPE_2), EOPNOTSUPP);
	fake.next_key = 0xff1234ff;
	mw = ibv_alloc_mw(t.pd, IBV_MW_TYPE_1);
	CHECK(mw && !ibv_bind_mw(t.qp, mw, &bind));
	CHECK(ibv_bind_mw(t.qp, mw, &bind) == ENOMEM);
	CHECK(mw->rkey == (fake.memfree ? 0xff123400 : 0x001234ff));

	wqe = fake_wqe(t.sq, 0);
	expect_doorbell(0, 1, 0x18, 3);
	CHECK(fake_get32(wqe + 8) == 0x09 && fake_get32(wqe + 16) == 0xa0000000);
	CHECK(!fake_get32(wqe + 20) && fake_get32(wqe + 24) == mw->rkey);
	CHECK_BYTES(wqe + 28, golden_tail);
	fake_complete_send(t.qp, 0, 0x18);
	CHECK(expect_wc(7, IBV_WC_SUCCESS).opcode == IBV_WC_BIND_MW);

	bind.bind_info.mw_access_flags = IBV_ACCESS_ZERO_BASED;
	CHECK(ibv_bind_mw(t.qp, mw, &bind) == EOPNOTSUPP);
	use_qp(IBV_QPT_UD, 1, 1);
	CHECK(ibv_bind_mw(t.qp, mw, &bind) == EINVAL);
	CHECK(!ibv_dealloc_mw(mw));
}
