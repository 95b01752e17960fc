// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The kernel's post and poll, in both modes, against the bytes that the provider is held to. */
#include "fake.h"
#include "golden.h"

#define SLOTS	8	/* which puts the send queue at 0x200 */

struct rig {
	struct fake *fake;
	const struct ib_device_ops *ops;
	bool memfree;
	struct mthca_pd pd;
	struct mthca_cq cq;
	struct mthca_srq srq;
	struct mthca_qp qp;
	u32 produced;
	int wakeups;
};

#define EXPECT_BYTES(test, at, name) \
	KUNIT_EXPECT_MEMEQ(test, (const u8 *)(at), golden_##name, sizeof(golden_##name))

static struct ib_sge buffer = { GOLDEN_ADDR, GOLDEN_LENGTH, GOLDEN_LKEY };

static void destroy_rig(void *data)
{
	struct rig *rig = data;

	mthca_qp_ops.destroy_qp(&rig->qp.ibqp, NULL);
	if (rig->qp.ibqp.srq)
		mthca_srq_ops.destroy_srq(&rig->srq.ibsrq, NULL);
	mthca_cq_ops.destroy_cq(&rig->cq.ibcq, NULL);
}

static void count_wakeup(struct ib_cq *ibcq, void *context)
{
	((struct rig *)context)->wakeups++;
}

static void next_number(struct mthca_ids *ids, u32 number)
{
	ids->first = number % ids->size;
	atomic_set(&ids->generation, number / ids->size);
}

static void add_queues(struct kunit *test, struct rig *rig, enum ib_qp_type type, bool shared)
{
	struct ib_device *ibdev = &rig->fake->dev.ibdev;
	struct ib_srq_init_attr srq = { .attr = { .max_wr = 3, .max_sge = 1 } };
	struct ib_cq_init_attr cq = { .cqe = 7 };
	struct ib_qp_init_attr qp = {
		.send_cq = &rig->cq.ibcq, .recv_cq = &rig->cq.ibcq, .qp_type = type,
		.srq = shared ? &rig->srq.ibsrq : NULL, .cap = { SLOTS, SLOTS, 1, 1 },
	};

	rig->cq.ibcq.device = ibdev;
	rig->cq.ibcq.comp_handler = count_wakeup;
	rig->cq.ibcq.cq_context = rig;
	KUNIT_ASSERT_EQ(test, mthca_cq_ops.create_cq(&rig->cq.ibcq, &cq, NULL), 0);

	rig->srq.ibsrq.device = ibdev;
	rig->srq.ibsrq.pd = &rig->pd.ibpd;
	if (shared)
		KUNIT_ASSERT_EQ(test, mthca_srq_ops.create_srq(qp.srq, &srq, NULL), 0);

	rig->qp.ibqp.device = ibdev;
	rig->qp.ibqp.pd = &rig->pd.ibpd;
	rig->qp.ibqp.qp_type = type;
	rig->qp.ibqp.send_cq = qp.send_cq;
	rig->qp.ibqp.recv_cq = qp.recv_cq;
	rig->qp.ibqp.srq = qp.srq;
	KUNIT_ASSERT_EQ(test, mthca_qp_ops.create_qp(&rig->qp.ibqp, &qp, NULL), 0);
	rig->qp.state = IB_QPS_RTS;
}

static const enum fake_card cards[] = { FAKE_TAVOR, FAKE_ARBEL };

static void name_card(const enum fake_card *card, char *name)
{
	strscpy(name, *card == FAKE_TAVOR ? "Tavor mode" : "mem-free", KUNIT_PARAM_DESC_SIZE);
}

KUNIT_ARRAY_PARAM(cards, cards, name_card);

static struct rig *create_rig(struct kunit *test, enum ib_qp_type type, bool shared)
{
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);
	enum fake_card card = *(const enum fake_card *)test->param_value;
	struct mthca_hca *hca;

	KUNIT_ASSERT_NOT_NULL(test, rig);
	rig->fake = fake_create(test, card);
	hca = &rig->fake->dev.hca;
	hca->sizes.num_mcg = FAKE_MCG_ENTRIES;
	fake_start(test, rig->fake);
	rig->ops = &rig->fake->dev.mode->data_path;
	rig->memfree = card != FAKE_TAVOR;
	rig->pd.pdn = GOLDEN_PDN;

	next_number(&hca->qps, GOLDEN_QPN);
	next_number(&hca->cqs, GOLDEN_CQN);
	next_number(&hca->srqs, GOLDEN_SRQN);
	add_queues(test, rig, type, shared);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_rig, rig), 0);
	return rig;
}

static u8 *send_slot(struct rig *rig, u32 slot)
{
	return (u8 *)mthca_wqe_at(&rig->qp.mem, &rig->qp.sq.shape, slot);
}

static int post_send(struct rig *rig, const struct ib_send_wr *wr)
{
	const struct ib_send_wr *bad;

	return rig->ops->post_send(&rig->qp.ibqp, wr, &bad);
}

/* Posts over poison, and returns what follows the link. */
static u8 *sent(struct kunit *test, struct rig *rig, struct ib_send_wr *wr,
		enum ib_wr_opcode opcode)
{
	u8 *body = send_slot(rig, rig->qp.sq.next_slot) + 8;

	memset(body, 0x5a, BIT(rig->qp.sq.shape.shift) - 8);
	wr->opcode = opcode;
	KUNIT_EXPECT_EQ(test, post_send(rig, wr), 0);
	return body;
}

static int post_recv(struct rig *rig, u64 wr_id)
{
	struct ib_recv_wr wr = { .wr_id = wr_id, .sg_list = &buffer, .num_sge = 1 };
	const struct ib_recv_wr *bad;

	if (rig->qp.ibqp.srq)
		return rig->ops->post_srq_recv(rig->qp.ibqp.srq, &wr, &bad);
	return rig->ops->post_recv(&rig->qp.ibqp, &wr, &bad);
}

/* Sends with the IDs 0, 1, ..., behind one doorbell. */
static void post_sends(struct kunit *test, struct rig *rig, int count)
{
	struct ib_send_wr wrs[SLOTS] = {};
	int i;

	for (i = 0; i < count; i++) {
		wrs[i].wr_id = i;
		wrs[i].opcode = IB_WR_SEND;
		wrs[i].next = i + 1 < count ? &wrs[i + 1] : NULL;
	}
	KUNIT_ASSERT_EQ(test, post_send(rig, wrs), 0);
}

static struct mthca_cqe *produce(struct rig *rig, const u8 *bytes)
{
	return memcpy(mthca_cqe_at(&rig->cq.ring, rig->produced++), bytes,
		      sizeof(struct mthca_cqe));
}

static int poll(struct rig *rig, int max, struct ib_wc *wc)
{
	return rig->ops->poll_cq(&rig->cq.ibcq, max, wc);
}

static void connected_sends(struct kunit *test)
{
	struct rig *rig = create_rig(test, IB_QPT_RC, false);
	struct ib_sge sges[2] = { buffer, buffer };
	struct ib_rdma_wr rdma = { .wr = { .sg_list = sges, .num_sge = 1 },
				   .remote_addr = GOLDEN_RADDR, .rkey = GOLDEN_RKEY };
	struct ib_send_wr *wr = &rdma.wr;
	u8 *body;

	wr->ex.imm_data = cpu_to_be32(GOLDEN_IMM);
	wr->send_flags = IB_SEND_SIGNALED | IB_SEND_FENCE;
	body = sent(test, rig, wr, IB_WR_RDMA_WRITE);
	EXPECT_BYTES(test, body, write_or_read);
	EXPECT_BYTES(test, send_slot(rig, SLOTS - 1), send_link);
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
}

static void atomics(struct kunit *test)
{
	struct rig *rig = create_rig(test, IB_QPT_RC, false);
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
	KUNIT_EXPECT_EQ(test, post_send(rig, &wr.wr), -EINVAL);
}

static void datagrams(struct kunit *test)
{
	struct rig *rig = create_rig(test, IB_QPT_UD, false);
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

	KUNIT_ASSERT_EQ(test, post_recv(rig, 42), 0);
	produce(rig, golden_cqe_datagram);
	KUNIT_ASSERT_EQ(test, poll(rig, 1, &wc), 1);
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
	struct rig *rig = create_rig(test, IB_QPT_UC, false);
	struct ib_sge huge = { .length = SZ_2G + 1 };
	struct ib_rdma_wr bad[] = {
		{ .wr = { .opcode = IB_WR_SEND, .num_sge = 3 } },
		{ .wr = { .opcode = IB_WR_SEND, .num_sge = -1 } },
		{ .wr = { .opcode = IB_WR_SEND, .num_sge = 1, .sg_list = &huge } },
		{ .wr = { .opcode = IB_WR_SEND, .send_flags = IB_SEND_INLINE } },
		{ .wr = { .opcode = IB_WR_RDMA_READ } },
	};
	struct ib_rdma_wr good = { .wr = { .sg_list = &buffer, .num_sge = 1,
					   .send_flags = IB_SEND_FENCE } };
	int i;

	for (i = 0; i < ARRAY_SIZE(bad); i++)
		KUNIT_EXPECT_EQ(test, post_send(rig, &bad[i].wr), -EINVAL);
	KUNIT_EXPECT_NULL(test, memchr_inv(rig->fake->uar, 0, sizeof(rig->fake->uar)));
	sent(test, rig, &good.wr, IB_WR_RDMA_WRITE);
	EXPECT_BYTES(test, send_slot(rig, SLOTS - 1), send_link);

	post_sends(test, rig, SLOTS - 1);
	KUNIT_EXPECT_EQ(test, post_send(rig, &good.wr), -ENOMEM);
}

static void receives(struct kunit *test)
{
	struct rig *rig = create_rig(test, IB_QPT_RC, false);
	u8 *wqe = mthca_buf_at(&rig->qp.mem.buf, 0);

	KUNIT_ASSERT_EQ(test, post_recv(rig, 0), 0);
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
	struct rig *rig = create_rig(test, IB_QPT_UD, true);
	struct ib_wc wc;

	KUNIT_ASSERT_EQ(test, post_recv(rig, 10), 0);
	EXPECT_BYTES(test, mthca_buf_at(&rig->srq.mem.buf, 0), recv_srq);
	if (rig->memfree)
		EXPECT_BYTES(test, rig->srq.record.cpu, srq_record);
	else
		EXPECT_BYTES(test, rig->fake->uar + MTHCA_UAR_RECV, srq_doorbell);

	KUNIT_EXPECT_EQ(test, post_recv(rig, 11) ?: post_recv(rig, 12), 0);
	KUNIT_EXPECT_EQ(test, post_recv(rig, 13), -ENOMEM);
	produce(rig, golden_cqe_datagram)->wqe = cpu_to_be32(0x40);
	KUNIT_ASSERT_EQ(test, poll(rig, 1, &wc), 1);
	KUNIT_EXPECT_EQ(test, wc.wr_id, 11);
	KUNIT_EXPECT_EQ(test, post_recv(rig, 13), 0);
	/* The spare slot was posted, and leads to the one that came back. */
	KUNIT_EXPECT_EQ(test, get_unaligned_be32(mthca_buf_at(&rig->srq.mem.buf, 0xc0)), 0x41);
}

static void polling_and_arming(struct kunit *test)
{
	struct rig *rig = create_rig(test, IB_QPT_RC, false);
	u8 *doorbell = rig->fake->uar + MTHCA_UAR_CQ;
	struct ib_wc wc[2];

	post_sends(test, rig, 1);
	produce(rig, golden_cqe_read);
	KUNIT_ASSERT_EQ(test, poll(rig, 2, wc), 1);
	KUNIT_EXPECT_EQ(test, wc->status, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, wc->opcode, IB_WC_RDMA_READ);
	KUNIT_EXPECT_EQ(test, wc->byte_len, GOLDEN_LENGTH);
	if (rig->memfree)
		EXPECT_BYTES(test, rig->cq.consumer_record.cpu, consumer_record);
	else
		EXPECT_BYTES(test, doorbell, consume_doorbell);

	rig->ops->req_notify_cq(&rig->cq.ibcq, IB_CQ_SOLICITED);
	KUNIT_EXPECT_MEMEQ(test, doorbell, rig->memfree ? golden_arm_solicited_memfree :
							  golden_arm_solicited_tavor, 8);
	rig->ops->req_notify_cq(&rig->cq.ibcq, IB_CQ_NEXT_COMP);
	KUNIT_EXPECT_MEMEQ(test, doorbell, rig->memfree ? golden_arm_next_memfree :
							  golden_arm_next_tavor, 8);
	if (rig->memfree)
		EXPECT_BYTES(test, rig->cq.arm_record.cpu, arm_next_record);
}

static void a_tavor_error_stands_for_its_batch(struct kunit *test)
{
	struct rig *rig = create_rig(test, IB_QPT_RC, false);
	struct ib_wc wc[4];

	post_sends(test, rig, 3);
	post_sends(test, rig, 1);
	produce(rig, golden_cqe_send_error);
	KUNIT_ASSERT_EQ(test, poll(rig, 4, wc), rig->memfree ? 1 : 3);
	KUNIT_EXPECT_EQ(test, wc[0].status, IB_WC_REM_ACCESS_ERR);
	KUNIT_EXPECT_EQ(test, wc[0].vendor_err, 0x77);
	KUNIT_EXPECT_EQ(test, rig->cq.consumer, 1);
	if (!rig->memfree)
		KUNIT_EXPECT_TRUE(test, wc[2].status == IB_WC_WR_FLUSH_ERR && wc[2].wr_id == 2);
}

static void nonsense_entries_are_skipped(struct kunit *test)
{
	struct rig *rig = create_rig(test, IB_QPT_RC, false);
	struct ib_wc wc[4];

	post_sends(test, rig, 2);
	produce(rig, golden_cqe_read)->qpn = cpu_to_be32(GOLDEN_QPN ^ 0x10000);
	produce(rig, golden_cqe_read)->wqe = cpu_to_be32(0x10000);
	produce(rig, golden_cqe_read)->wqe = cpu_to_be32(0x280);
	produce(rig, golden_cqe_read)->wqe = cpu_to_be32(0x240);
	KUNIT_ASSERT_EQ(test, poll(rig, 4, wc), 1);
	KUNIT_EXPECT_EQ(test, wc->wr_id, 1);
}

static void resizing_keeps_entries_that_wrap(struct kunit *test)
{
	struct rig *rig = create_rig(test, IB_QPT_RC, false);
	struct ib_wc wc[4];
	int i;

	rig->cq.consumer = 14;
	rig->produced = 14;
	post_sends(test, rig, 4);
	for (i = 0; i < 3; i++)
		produce(rig, golden_cqe_read)->wqe = cpu_to_be32(0x200 + 0x40 * i);
	KUNIT_ASSERT_EQ(test, mthca_cq_ops.mthca_compat_resize_cq(&rig->cq.ibcq, 31, NULL), 0);

	if (!rig->memfree)
		rig->produced %= 8;
	produce(rig, golden_cqe_read)->wqe = cpu_to_be32(0x2c0);
	KUNIT_ASSERT_EQ(test, poll(rig, 4, wc), 4);
	for (i = 0; i < 4; i++)
		KUNIT_EXPECT_EQ(test, wc[i].wr_id, i);
}

static void a_dead_card_flushes_and_wakes(struct kunit *test)
{
	struct rig *rig = create_rig(test, IB_QPT_RC, false);
	struct mthca_dev *dev = &rig->fake->dev;
	struct ib_wc wc[4];

	post_sends(test, rig, 2);
	produce(rig, golden_cqe_read);
	mthca_fw_kill(&dev->hca.fw, "test");
	KUNIT_EXPECT_EQ(test, post_recv(rig, 9), 0);
	rig->ops->req_notify_cq(&rig->cq.ibcq, IB_CQ_NEXT_COMP);
	flush_work(&dev->notify_work);
	KUNIT_EXPECT_EQ(test, rig->wakeups, 1);

	KUNIT_ASSERT_EQ(test, poll(rig, 4, wc), 3);
	KUNIT_EXPECT_EQ(test, wc[0].status, IB_WC_SUCCESS);
	KUNIT_EXPECT_TRUE(test, wc[1].status == IB_WC_WR_FLUSH_ERR && wc[1].wr_id == 1);
	KUNIT_EXPECT_TRUE(test, wc[2].status == IB_WC_WR_FLUSH_ERR && wc[2].wr_id == 9);

	rig->ops->req_notify_cq(&rig->cq.ibcq, IB_CQ_NEXT_COMP);
	flush_work(&dev->notify_work);
	KUNIT_EXPECT_EQ(test, rig->wakeups, 1);
}

static struct kunit_case queue_cases[] = {
	KUNIT_CASE_PARAM(connected_sends, cards_gen_params),
	KUNIT_CASE_PARAM(atomics, cards_gen_params),
	KUNIT_CASE_PARAM(datagrams, cards_gen_params),
	KUNIT_CASE_PARAM(a_rejected_send_changes_nothing, cards_gen_params),
	KUNIT_CASE_PARAM(receives, cards_gen_params),
	KUNIT_CASE_PARAM(shared_receives_return_in_any_order, cards_gen_params),
	KUNIT_CASE_PARAM(polling_and_arming, cards_gen_params),
	KUNIT_CASE_PARAM(a_tavor_error_stands_for_its_batch, cards_gen_params),
	KUNIT_CASE_PARAM(nonsense_entries_are_skipped, cards_gen_params),
	KUNIT_CASE_PARAM(resizing_keeps_entries_that_wrap, cards_gen_params),
	KUNIT_CASE_PARAM(a_dead_card_flushes_and_wakes, cards_gen_params),
	{}
};

static struct kunit_suite queue_suite = {
	.name = "mthca_queue",
	.test_cases = queue_cases,
};

kunit_test_suite(queue_suite);
