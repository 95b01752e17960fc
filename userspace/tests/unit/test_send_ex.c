// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibv_wr_*(), which must leave what ibv_post_send() does. */
#include <config.h>

#include <endian.h>

#include "test.h"

static struct ibv_qp_ex *start(void)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(t.qp);

	ibv_wr_start(qp);
	qp->wr_id = 0;
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

static void build_send(struct ibv_qp_ex *qp)
{
	ibv_wr_send(qp);
	ibv_wr_set_sge_list(qp, 1, &golden_sge);
}

TEST(builders_match_the_golden_wqes)
{
	static const uint32_t links[] = {
		0x0a02, 0x0b02, 0x0803, 0x0903, 0x1003, 0x1104, 0x1204, 0x0a03,
	};
	struct ibv_data_buf text[] = { { "hello", 5 }, { NULL, 0 }, { ", world!", 8 } };
	struct ibv_qp_ex *qp;

	use_qp(IBV_QPT_RC, 16, 1);
	qp = start();
	build_send(qp);
	qp->wr_flags |= IBV_SEND_SOLICITED;
	ibv_wr_send_imm(qp, htobe32(GOLDEN_IMM));
	ibv_wr_set_sge(qp, GOLDEN_LKEY, GOLDEN_ADDR, GOLDEN_LENGTH);
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_write(qp, GOLDEN_RKEY, GOLDEN_RADDR);
	ibv_wr_set_sge_list(qp, 1, &golden_sge);
	ibv_wr_rdma_write_imm(qp, GOLDEN_RKEY, GOLDEN_RADDR, htobe32(GOLDEN_IMM));
	ibv_wr_set_sge_list(qp, 1, &golden_sge);
	ibv_wr_rdma_read(qp, GOLDEN_RKEY, GOLDEN_RADDR);
	ibv_wr_set_sge_list(qp, 1, &golden_sge);
	ibv_wr_atomic_cmp_swp(qp, GOLDEN_RKEY, GOLDEN_RADDR, GOLDEN_COMPARE, GOLDEN_SWAP);
	ibv_wr_set_sge(qp, GOLDEN_LKEY, GOLDEN_ADDR, 8);
	ibv_wr_atomic_fetch_add(qp, GOLDEN_RKEY, GOLDEN_RADDR, GOLDEN_COMPARE);
	ibv_wr_set_sge(qp, GOLDEN_LKEY, GOLDEN_ADDR, 8);
	ibv_wr_send(qp);
	ibv_wr_set_inline_data_list(qp, ARRAY_SIZE(text), text);
	CHECK(!fake_get32(FAKE_SEND_DOORBELL + 4));
	CHECK(!ibv_wr_complete(qp));

	CHECK_BYTES(fake_wqe(t.sq, 0) + 8, golden_send);
	CHECK_BYTES(fake_wqe(t.sq, 1) + 8, golden_send_imm_solicited);
	CHECK_BYTES(fake_wqe(t.sq, 2) + 8, golden_write_or_read);
	CHECK_BYTES(fake_wqe(t.sq, 3) + 8, golden_write_imm);
	CHECK_BYTES(fake_wqe(t.sq, 4) + 8, golden_write_or_read);
	CHECK_BYTES(fake_wqe(t.sq, 5) + 8, golden_cmp_swap);
	CHECK_BYTES(fake_wqe(t.sq, 6) + 8, golden_fetch_add);
	CHECK_BYTES(fake_wqe(t.sq, 7) + 8, golden_send_inline);
	for (uint32_t i = 0; i < ARRAY_SIZE(links); i++) {
		const uint8_t *prev = fake_wqe(t.sq, i + 15);
		uint32_t doorbell = !i || fake.memfree ? 0x80 : 0;

		CHECK(fake_get32(prev) == (fake_address(t.sq, i) | links[i] >> 8));
		CHECK(fake_get32(prev + 4) == (doorbell | (links[i] & 0xff)));
	}
}

/* A whole lap of a ring, and more than one mem-free doorbell holds. */
TEST(builders_leave_what_a_list_does)
{
	struct ibv_qp_ex *qp;
	uint64_t classic;

	use_qp(IBV_QPT_RC, 512, 1);
	CHECK(!post_sends(512, 0));
	classic = card_view();

	use_qp(IBV_QPT_RC, 512, 1);
	qp = start();
	for (; qp->wr_id < 512; qp->wr_id++)
		build_send(qp);
	CHECK(!ibv_wr_complete(qp));
	CHECK(card_view() == classic);
	fake_complete_send(t.qp, 300, OP_SEND);
	expect_wc(300, IBV_WC_SUCCESS);
	CHECK(post_sends(302, 0) == ENOMEM);
}

TEST(builders_fence_and_address)
{
	struct ibv_qp_ex *qp;

	use_qp(IBV_QPT_RC, 8, 1);
	qp = start();
	qp->wr_flags |= IBV_SEND_FENCE;
	ibv_wr_rdma_write(qp, GOLDEN_RKEY, GOLDEN_RADDR);
	ibv_wr_set_inline_data(qp, "x", 1);
	CHECK(!ibv_wr_complete(qp));
	CHECK_BYTES(fake_wqe(t.sq, 7), golden_send_link);

	use_qp(IBV_QPT_UD, 8, 1);
	build_send(start());
	CHECK(ibv_wr_complete(ibv_qp_to_qp_ex(t.qp)) == EINVAL);
	qp = start();
	build_send(qp);
	ibv_wr_set_ud_addr(qp, t.ah, GOLDEN_DEST_QPN, GOLDEN_QKEY);
	CHECK(!ibv_wr_complete(qp));
	CHECK_BYTES(fake_wqe(t.sq, 0) + 48, golden_ud_tail);
	CHECK(fake_get32(FAKE_SEND_DOORBELL + 4) == (GOLDEN_QPN << 8 | 5));
}

static void expect_nothing_posted(struct ibv_qp_ex *qp, int err)
{
	CHECK(ibv_wr_complete(qp) == err);
	CHECK(!fake_get32(FAKE_SEND_DOORBELL + 4));
	for (uint32_t i = 0; i < t.sq->slots; i++)
		CHECK(!fake_get32(fake_wqe(t.sq, i) + 4));
	start();
}

TEST(builders_post_nothing_after_a_mistake)
{
	struct ibv_sge sges[] = { golden_sge, golden_sge, golden_sge };
	struct ibv_qp_ex *qp;

	use_qp(IBV_QPT_RC, 2, 1);
	qp = start();
	build_send(qp);
	ibv_wr_abort(qp);
	expect_nothing_posted(start(), 0);

	for (int i = 0; i < 3; i++)
		build_send(qp);
	expect_nothing_posted(qp, ENOMEM);
	ibv_wr_set_sge_list(qp, 1, sges);
	expect_nothing_posted(qp, EINVAL);
	ibv_wr_set_sge_list(qp, 1, sges);
	build_send(qp);
	expect_nothing_posted(qp, EINVAL);
	build_send(qp);
	ibv_wr_set_sge_list(qp, 1, sges);
	expect_nothing_posted(qp, EINVAL);
	ibv_wr_send(qp);
	ibv_wr_set_sge_list(qp, 3, sges);
	expect_nothing_posted(qp, EINVAL);
	ibv_wr_send(qp);
	ibv_wr_set_inline_data(qp, sges, 1U << 31);
	expect_nothing_posted(qp, EINVAL);
	ibv_wr_rdma_read(qp, 0, 0);
	ibv_wr_set_inline_data(qp, sges, 1);
	expect_nothing_posted(qp, EINVAL);
	ibv_wr_atomic_fetch_add(qp, 0, 0, 0);
	build_send(qp);
	expect_nothing_posted(qp, EINVAL);
	ibv_wr_atomic_fetch_add(qp, 0, 0, 0);
	ibv_wr_set_sge_list(qp, 2, sges);
	expect_nothing_posted(qp, EINVAL);
	ibv_wr_abort(qp);

	set_state(t.qp, IBV_QPS_RESET);
	build_send(start());
	expect_nothing_posted(qp, EINVAL);
	ibv_wr_abort(qp);
}

TEST(inline_buffers_share_the_limit)
{
	static uint8_t data[64];
	struct ibv_data_buf bufs[] = { { data, 2 }, { data, 0 } };
	struct ibv_qp_ex *qp;

	use_qp(IBV_QPT_RC, 2, 1);
	CHECK(t.cap.max_inline_data <= sizeof(data));
	qp = start();
	bufs[1].length = t.cap.max_inline_data - 1;
	ibv_wr_send(qp);
	ibv_wr_set_inline_data_list(qp, ARRAY_SIZE(bufs), bufs);
	expect_nothing_posted(qp, EINVAL);

	bufs[1].length--;
	ibv_wr_send(qp);
	ibv_wr_set_inline_data_list(qp, ARRAY_SIZE(bufs), bufs);
	CHECK(!ibv_wr_complete(qp));
}

/* Only releases up to 56 differ in this under one private ABI. */
#if IBVERBS_PABI_VERSION < 57
TEST(builders_are_refused_under_another_release)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = 1, .max_send_sge = 1 },
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};

	use_qp(IBV_QPT_RC, 16, 1);
	attr.pd = t.qp->pd;
	attr.send_cq = t.cq;
	attr.recv_cq = t.cq;
	fake.other_release = true;
	CHECK(!ibv_create_qp_ex(t.qp->context, &attr) && errno == EOPNOTSUPP);
}
#endif
