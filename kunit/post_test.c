// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting in the kernel, in both modes, against the bytes that the provider is held to. */
#include <linux/unaligned.h>

#include "rig.h"

static struct ib_sge buffer = { GOLDEN_ADDR, GOLDEN_LENGTH, GOLDEN_LKEY };

static u8 *send_slot(struct rig *rig, u32 slot)
{
	return (u8 *)mthca_wqe_at(&rig->qp.mem, &rig->qp.sq.shape, slot);
}

/* Posts over poison, and returns what follows the link. */
static u8 *sent(struct kunit *test, struct rig *rig, struct ib_send_wr *wr,
		enum ib_wr_opcode opcode)
{
	u8 *body = (u8 *)rig->qp.sq.head->wqe + 8;

	memset(body, 0x5a, BIT(rig->qp.sq.shape.shift) - 8);
	wr->opcode = opcode;
	KUNIT_EXPECT_EQ(test, rig_post_send(rig, wr), 0);
	return body;
}

static void connected_sends(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	struct ib_sge sges[2] = { buffer, buffer };
	struct ib_rdma_wr rdma = { .wr = { .sg_list = sges, .num_sge = 1 },
				   .remote_addr = GOLDEN_RADDR, .rkey = GOLDEN_RKEY };
	struct ib_send_wr *wr = &rdma.wr;
	u8 *body;

	wr->ex.imm_data = cpu_to_be32(GOLDEN_IMM);
	wr->send_flags = IB_SEND_SIGNALED | IB_SEND_FENCE;
	body = sent(test, rig, wr, IB_WR_RDMA_WRITE);
	EXPECT_BYTES(test, body, write_or_read);
	EXPECT_BYTES(test, send_slot(rig, RIG_SLOTS - 1), send_link);
	if (rig->memfree) {
		EXPECT_BYTES(test, rig->fake->uar + MTHCA_UAR_SEND, send_doorbell_memfree);
		EXPECT_BYTES(test, rig->qp.sq.record.cpu, sq_record);
	} else {
		EXPECT_BYTES(test, rig->fake->uar + MTHCA_UAR_SEND, send_doorbell_tavor);
	}

	body = sent(test, rig, wr, IB_WR_RDMA_WRITE_WITH_IMM);
	EXPECT_BYTES(test, body, write_imm);
	sges[0].length = SZ_2G;
	body = sent(test, rig, wr, IB_WR_SEND);
	EXPECT_BYTES(test, body, send_2gib);
	sges[0].length = 0;
	wr->num_sge = 2;
	body = sent(test, rig, wr, IB_WR_SEND);
	EXPECT_BYTES(test, body, send);
	wr->send_flags = IB_SEND_SIGNALED | IB_SEND_SOLICITED;
	body = sent(test, rig, wr, IB_WR_SEND_WITH_IMM);
	EXPECT_BYTES(test, body, send_imm_solicited);

	/* A lone empty entry is a message of no bytes: the WQE is only its header. */
	wr->num_sge = 1;
	sent(test, rig, wr, IB_WR_SEND);
	KUNIT_EXPECT_EQ(test, send_slot(rig, rig->qp.sq.posted - 2)[7] & MTHCA_LINK_UNITS, 1);
}

static void atomics(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	struct ib_sge sge = { GOLDEN_ADDR, 8, GOLDEN_LKEY };
	struct ib_atomic_wr wr = {
		.wr = { .sg_list = &sge, .num_sge = 1, .send_flags = IB_SEND_SIGNALED },
		.remote_addr = GOLDEN_RADDR, .rkey = GOLDEN_RKEY,
		.compare_add = GOLDEN_COMPARE, .swap = GOLDEN_SWAP,
	};
	u8 *body;

	body = sent(test, rig, &wr.wr, IB_WR_ATOMIC_CMP_AND_SWP);
	EXPECT_BYTES(test, body, cmp_swap);
	body = sent(test, rig, &wr.wr, IB_WR_ATOMIC_FETCH_AND_ADD);
	EXPECT_BYTES(test, body, fetch_add);
	wr.wr.num_sge = 2;
	KUNIT_EXPECT_EQ(test, rig_post_send(rig, &wr.wr), -EINVAL);
}

static void datagrams(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_UD, false);
	struct mthca_ah ah = { .ibah.pd = &rig->pd.ibpd, .card_addr = GOLDEN_ADDR };
	struct ib_ud_wr wr = { .wr = { .sg_list = &buffer, .num_sge = 1 }, .ah = &ah.ibah,
			       .remote_qpn = GOLDEN_DEST_QPN, .remote_qkey = GOLDEN_QKEY };
	static const u8 pointer[32] = { GOLDEN_ZERO4, GOLDEN_KEY_ADDR };
	struct ib_wc wc;
	u8 *body;

	rig->pd.ibpd.local_dma_lkey = GOLDEN_LKEY;
	memcpy(&ah.av, golden_av_global, sizeof(ah.av));
	body = sent(test, rig, &wr.wr, IB_WR_SEND);
	KUNIT_EXPECT_MEMEQ(test, body + 8, rig->memfree ? golden_av_global : pointer, 32);
	EXPECT_BYTES(test, body + 40, ud_tail);

	KUNIT_ASSERT_EQ(test, rig_post_recv(rig, 42), 0);
	rig_produce(rig, golden_cqe_datagram);
	KUNIT_ASSERT_EQ(test, rig_poll(rig, 1, &wc), 1);
	KUNIT_EXPECT_EQ(test, wc.wr_id, 42);
	KUNIT_EXPECT_EQ(test, wc.byte_len, GOLDEN_LENGTH);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(wc.ex.imm_data), GOLDEN_IMM);
	KUNIT_EXPECT_EQ(test, wc.src_qp, GOLDEN_DEST_QPN);
	KUNIT_EXPECT_TRUE(test, wc.slid == 0x4321 && wc.sl == 9 && wc.dlid_path_bits == 5);
	KUNIT_EXPECT_EQ(test, wc.wc_flags,
			IB_WC_GRH | IB_WC_WITH_IMM | (rig->memfree ? IB_WC_IP_CSUM_OK : 0));
}

static void a_rejected_send_changes_nothing(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_UC, false);
	struct ib_sge huge = { .length = SZ_2G + 1 }, largest = { .length = SZ_2G };
	struct ib_rdma_wr bad[] = {
		{ .wr = { .opcode = IB_WR_SEND, .num_sge = 3 } },
		{ .wr = { .opcode = IB_WR_SEND, .num_sge = -1 } },
		{ .wr = { .opcode = IB_WR_SEND, .num_sge = 1, .sg_list = &huge } },
		{ .wr = { .opcode = IB_WR_SEND, .send_flags = IB_SEND_INLINE } },
		{ .wr = { .opcode = IB_WR_SEND, .send_flags = IB_SEND_INLINE, .num_sge = 1,
			  .sg_list = &largest } },
		{ .wr = { .opcode = IB_WR_RDMA_READ } },
		{ .wr = { .opcode = IB_WR_ATOMIC_CMP_AND_SWP } },
		{ .wr = { .opcode = IB_WR_ATOMIC_FETCH_AND_ADD } },
		{ .wr = { .opcode = IB_WR_LOCAL_INV } },
	};
	struct ib_rdma_wr good = { .wr = { .sg_list = &buffer, .num_sge = 1,
					   .send_flags = IB_SEND_FENCE } };
	const struct ib_send_wr *blamed;
	int i;

	for (i = 0; i < ARRAY_SIZE(bad); i++) {
		KUNIT_EXPECT_EQ(test, rig->ops->post_send(&rig->qp.ibqp, &bad[i].wr, &blamed),
				-EINVAL);
		KUNIT_EXPECT_TRUE(test, blamed == &bad[i].wr);
	}
	KUNIT_EXPECT_NULL(test, memchr_inv(rig->fake->uar, 0, sizeof(rig->fake->uar)));
	sent(test, rig, &good.wr, IB_WR_RDMA_WRITE);
	EXPECT_BYTES(test, send_slot(rig, RIG_SLOTS - 1), send_link);

	/* What comes before it in a list is posted. */
	good.wr.next = &bad[0].wr;
	KUNIT_EXPECT_EQ(test, rig->ops->post_send(&rig->qp.ibqp, &good.wr, &blamed), -EINVAL);
	KUNIT_EXPECT_TRUE(test, blamed == &bad[0].wr);

	rig_post_sends(test, rig, RIG_SLOTS - 2);
	KUNIT_EXPECT_EQ(test, rig_post_send(rig, &good.wr), -ENOMEM);
}

static void a_datagram_qp_only_sends(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_UD, false);
	struct ib_rdma_wr wr = { .wr.opcode = IB_WR_RDMA_WRITE };

	KUNIT_EXPECT_EQ(test, rig_post_send(rig, &wr.wr), -EINVAL);
	/* But for the marker of ib_drain_sq(). */
	rig->qp.state = IB_QPS_ERR;
	KUNIT_EXPECT_EQ(test, rig_post_send(rig, &wr.wr), 0);
	KUNIT_EXPECT_EQ(test, send_slot(rig, RIG_SLOTS - 1)[3] % 32, MTHCA_WQE_NOP);
}

static void a_rejected_receive_changes_nothing(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	struct ib_sge huge = { .length = SZ_2G + 1 };
	const struct ib_recv_wr *blamed, bad[] = {
		{ .num_sge = 4 }, { .num_sge = -1 }, { .num_sge = 1, .sg_list = &huge },
	};
	u8 *queue = mthca_buf_at(&rig->qp.mem.buf, 0), before[RIG_SLOTS * 0x40];
	int i;

	KUNIT_ASSERT_EQ(test, rig_post_recv(rig, 0), 0);
	memcpy(before, queue, sizeof(before));
	for (i = 0; i < ARRAY_SIZE(bad); i++) {
		KUNIT_EXPECT_EQ(test, rig->ops->post_recv(&rig->qp.ibqp, &bad[i], &blamed),
				-EINVAL);
		KUNIT_EXPECT_TRUE(test, blamed == &bad[i]);
	}
	KUNIT_EXPECT_MEMEQ(test, queue, before, sizeof(before));

	for (i = 1; i < RIG_SLOTS; i++)
		KUNIT_EXPECT_EQ(test, rig_post_recv(rig, i), 0);
	KUNIT_EXPECT_EQ(test, rig_post_recv(rig, i), -ENOMEM);
	rig->qp.state = IB_QPS_RESET;
	KUNIT_EXPECT_EQ(test, rig_post_recv(rig, i), -EINVAL);
}

static void an_empty_receive_entry_is_left_out(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, true);
	struct mthca_wqe_data *first = mthca_buf_at(&rig->srq.mem.buf, MTHCA_WQE_UNIT);
	struct ib_sge empty[2] = { { GOLDEN_ADDR, 0, GOLDEN_LKEY } };
	struct ib_recv_wr wr = { .sg_list = empty, .num_sge = 2 };
	const struct ib_recv_wr *blamed;

	KUNIT_EXPECT_EQ(test, rig->ops->post_srq_recv(&rig->srq.ibsrq, &wr, &blamed), -EINVAL);
	wr.num_sge = 1;
	KUNIT_EXPECT_EQ(test, rig->ops->post_recv(&rig->qp.ibqp, &wr, &blamed), -EINVAL);
	KUNIT_EXPECT_EQ(test, rig->ops->post_srq_recv(&rig->srq.ibsrq, &wr, &blamed), 0);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(first->lkey), MTHCA_LKEY_END);
}

static void receives(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	u8 *wqe = mthca_buf_at(&rig->qp.mem.buf, 0);

	KUNIT_ASSERT_EQ(test, rig_post_recv(rig, 0), 0);
	if (rig->memfree) {
		EXPECT_BYTES(test, wqe, recv_memfree);
		EXPECT_BYTES(test, rig->qp.rq.record.cpu, rq_record);
	} else {
		wqe[11] |= MTHCA_WQE_SIGNALED;	/* only providers set it */
		EXPECT_BYTES(test, wqe, recv_tavor);
		EXPECT_BYTES(test, rig->fake->uar + MTHCA_UAR_RECV, recv_doorbell);
	}
}

static void shared_receives_return_in_any_order(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_UD, true);
	struct ib_wc wc;

	KUNIT_ASSERT_EQ(test, rig_post_recv(rig, 10), 0);
	EXPECT_BYTES(test, mthca_buf_at(&rig->srq.mem.buf, 0), recv_srq);
	if (rig->memfree)
		EXPECT_BYTES(test, rig->srq.record.cpu, srq_record);
	else
		EXPECT_BYTES(test, rig->fake->uar + MTHCA_UAR_RECV, srq_doorbell);

	KUNIT_EXPECT_EQ(test, rig_post_recv(rig, 11) ?: rig_post_recv(rig, 12), 0);
	KUNIT_EXPECT_EQ(test, rig_post_recv(rig, 13), -ENOMEM);
	rig_produce(rig, golden_cqe_datagram)->wqe = cpu_to_be32(0x40);
	KUNIT_ASSERT_EQ(test, rig_poll(rig, 1, &wc), 1);
	KUNIT_EXPECT_EQ(test, wc.wr_id, 11);
	KUNIT_EXPECT_EQ(test, rig_post_recv(rig, 13), 0);
	/* The spare slot was posted, and leads to the one that came back. */
	KUNIT_EXPECT_EQ(test, get_unaligned_be32(mthca_buf_at(&rig->srq.mem.buf, 0xc0)), 0x41);
}

RIG_MODES();

static struct kunit_case post_cases[] = {
	RIG_CASE(connected_sends),
	RIG_CASE(atomics),
	RIG_CASE(datagrams),
	RIG_CASE(a_rejected_send_changes_nothing),
	RIG_CASE(a_datagram_qp_only_sends),
	RIG_CASE(a_rejected_receive_changes_nothing),
	RIG_CASE(an_empty_receive_entry_is_left_out),
	RIG_CASE(receives),
	RIG_CASE(shared_receives_return_in_any_order),
	{}
};

static struct kunit_suite post_suite = {
	.name = "mthca_post",
	.test_cases = post_cases,
};

kunit_test_suite(post_suite);
