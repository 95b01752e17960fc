// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Polling, arming and sweeping the kernel's CQs, in both modes. */
#include "rig.h"
#include "verbs/event.h"

static void polling_and_arming(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	u8 *doorbell = rig->fake->uar + MTHCA_UAR_CQ;
	struct ib_wc wc[2];

	rig_post_sends(test, rig, 1);
	rig_produce(rig, golden_cqe_read);
	KUNIT_ASSERT_EQ(test, rig_poll(rig, 2, wc), 1);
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
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	struct ib_wc wc[4];

	rig_post_sends(test, rig, 3);
	rig_post_sends(test, rig, 1);
	rig_produce(rig, golden_cqe_send_error);
	KUNIT_ASSERT_EQ(test, rig_poll(rig, 4, wc), rig->memfree ? 1 : 3);
	KUNIT_EXPECT_EQ(test, wc[0].status, IB_WC_REM_ACCESS_ERR);
	KUNIT_EXPECT_EQ(test, wc[0].vendor_err, 0x77);
	KUNIT_EXPECT_EQ(test, rig->cq.consumer, 1);
	if (!rig->memfree)
		KUNIT_EXPECT_TRUE(test, wc[2].status == IB_WC_WR_FLUSH_ERR && wc[2].wr_id == 2);
}

static void nonsense_entries_are_skipped(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	struct ib_wc wc[4];

	rig_post_sends(test, rig, 2);
	rig_produce(rig, golden_cqe_read)->qpn = cpu_to_be32(GOLDEN_QPN ^ 0x10000);
	rig_produce(rig, golden_cqe_read)->wqe = cpu_to_be32(0x10000);
	rig_produce(rig, golden_cqe_read)->wqe = cpu_to_be32(0x280);
	rig_produce(rig, golden_cqe_read)->wqe = cpu_to_be32(0x240);
	KUNIT_ASSERT_EQ(test, rig_poll(rig, 4, wc), 1);
	KUNIT_EXPECT_EQ(test, wc->wr_id, 1);
}

static void good_completions_survive_an_unknown_qp(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	struct ib_wc wc[4];

	rig_post_sends(test, rig, 2);
	rig_produce(rig, golden_cqe_read);
	rig_produce(rig, golden_cqe_read)->wqe = cpu_to_be32(0x240);
	rig_produce(rig, golden_cqe_read)->qpn = cpu_to_be32(GOLDEN_QPN + 1);
	KUNIT_ASSERT_EQ(test, rig_poll(rig, 4, wc), 2);
	KUNIT_EXPECT_TRUE(test, wc[0].wr_id == 0 && wc[1].wr_id == 1);
	KUNIT_EXPECT_EQ(test, rig_poll(rig, 4, wc), 0);
}

static void each_opcode_completes_as_itself(struct kunit *test)
{
	static const struct {
		u8 hardware;
		enum ib_wc_opcode opcode;
		int flags;
	} sends[] = {
		{ MTHCA_WQE_SEND, IB_WC_SEND }, { MTHCA_WQE_SEND_IMM, IB_WC_SEND, IB_WC_WITH_IMM },
		{ MTHCA_WQE_WRITE, IB_WC_RDMA_WRITE },
		{ MTHCA_WQE_WRITE_IMM, IB_WC_RDMA_WRITE, IB_WC_WITH_IMM },
		{ MTHCA_WQE_CMP_SWAP, IB_WC_COMP_SWAP }, { MTHCA_WQE_FETCH_ADD, IB_WC_FETCH_ADD },
	};
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	struct ib_wc wc;
	int i;

	rig_post_sends(test, rig, ARRAY_SIZE(sends));
	for (i = 0; i < ARRAY_SIZE(sends); i++) {
		struct mthca_cqe *cqe = rig_produce(rig, golden_cqe_read);

		cqe->wqe = cpu_to_be32(0x200 + 0x40 * i);
		cqe->opcode = sends[i].hardware;
		KUNIT_ASSERT_EQ(test, rig_poll(rig, 1, &wc), 1);
		KUNIT_EXPECT_EQ(test, wc.opcode, sends[i].opcode);
		KUNIT_EXPECT_EQ(test, wc.wc_flags, sends[i].flags);
	}

	KUNIT_ASSERT_EQ(test, rig_post_recv(rig, 0), 0);
	rig_produce(rig, golden_cqe_datagram)->opcode = MTHCA_RECV_WRITE_ONLY_IMM;
	KUNIT_ASSERT_EQ(test, rig_poll(rig, 1, &wc), 1);
	KUNIT_EXPECT_EQ(test, wc.opcode, IB_WC_RECV_RDMA_WITH_IMM);
	KUNIT_EXPECT_EQ(test, wc.src_qp, GOLDEN_DEST_QPN);
	KUNIT_EXPECT_TRUE(test, wc.slid == 0x4321 && wc.sl == 9 && wc.dlid_path_bits == 5);
	KUNIT_EXPECT_TRUE(test, wc.wc_flags & IB_WC_GRH);
}

/* Each slot is posted again as soon as it is free, which clears its link. */
static void a_tavor_flush_outruns_reposting(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	struct ib_wc wc;
	int i;

	rig_post_sends(test, rig, RIG_SLOTS);
	rig_produce(rig, golden_cqe_send_error);
	for (i = 0; i < (rig->memfree ? 1 : RIG_SLOTS); i++) {
		KUNIT_ASSERT_EQ(test, rig_poll(rig, 1, &wc), 1);
		KUNIT_EXPECT_EQ(test, wc.wr_id, i);
		rig_post_sends(test, rig, 1);
	}
	KUNIT_EXPECT_EQ(test, rig_poll(rig, 1, &wc), 0);
}

static void a_reset_sweeps_out_only_its_own_entries(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_UD, true);
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RESET };
	struct mthca_cqe *kept;
	int i;

	for (i = 0; i < 3; i++)
		KUNIT_ASSERT_EQ(test, rig_post_recv(rig, i), 0);
	rig_produce(rig, golden_cqe_datagram)->qpn = cpu_to_be32(GOLDEN_QPN + 1);
	rig_produce(rig, golden_cqe_datagram);
	KUNIT_ASSERT_EQ(test, mthca_modify_qp(&rig->qp.ibqp, &attr, IB_QP_STATE, NULL), 0);

	kept = mthca_cqe_at(&rig->cq.ring, rig->cq.consumer);
	KUNIT_EXPECT_EQ(test, rig->cq.consumer, 1);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(kept->qpn), GOLDEN_QPN + 1);
	/* The SRQ has the swept entry's slot back, and no other. */
	KUNIT_EXPECT_EQ(test, rig_post_recv(rig, 3), 0);
	KUNIT_EXPECT_EQ(test, rig_post_recv(rig, 4), -ENOMEM);
}

static void a_kernel_cq_keeps_its_size(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, false);

	KUNIT_EXPECT_EQ(test, mthca_resize_cq(&rig->cq.ibcq, 31, NULL), -EOPNOTSUPP);
	KUNIT_EXPECT_EQ(test, rig->cq.ibcq.cqe, 7);
}

static void a_dead_card_flushes_and_wakes(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	struct mthca_dev *dev = &rig->fake->dev;
	struct ib_wc wc[4];

	rig_post_sends(test, rig, 2);
	rig_produce(rig, golden_cqe_read);
	mthca_fw_kill(&dev->hca.fw, "test");
	KUNIT_EXPECT_EQ(test, rig_post_recv(rig, 9), 0);
	rig->ops->req_notify_cq(&rig->cq.ibcq, IB_CQ_NEXT_COMP);
	flush_work(&dev->notify_work);
	KUNIT_EXPECT_EQ(test, rig->wakeups, 1);

	KUNIT_ASSERT_EQ(test, rig_poll(rig, 4, wc), 3);
	KUNIT_EXPECT_EQ(test, wc[0].status, IB_WC_SUCCESS);
	KUNIT_EXPECT_TRUE(test, wc[1].status == IB_WC_WR_FLUSH_ERR && wc[1].wr_id == 1);
	KUNIT_EXPECT_TRUE(test, wc[2].status == IB_WC_WR_FLUSH_ERR && wc[2].wr_id == 9);

	rig->ops->req_notify_cq(&rig->cq.ibcq, IB_CQ_NEXT_COMP);
	flush_work(&dev->notify_work);
	KUNIT_EXPECT_EQ(test, rig->wakeups, 1);
}

static void a_failed_card_flushes_only_what_it_has_released(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	struct mthca_dev *dev = &rig->fake->dev;
	int commands = rig->fake->commands;
	struct ib_wc wc;

	rig_post_sends(test, rig, 1);
	mthca_fw_fail(&dev->hca.fw, "test");
	KUNIT_EXPECT_EQ(test, rig_poll(rig, 1, &wc), 0);

	mthca_notify_work(&dev->notify_work);
	KUNIT_EXPECT_EQ(test, rig->fake->words[MTHCA_HCR_CONTROL] & MTHCA_HCR_OPCODE,
			MTHCA_OP_2RST);
	KUNIT_EXPECT_EQ(test, rig->fake->commands, commands + 1);
	KUNIT_EXPECT_EQ(test, rig->fake->halts, 0);
	KUNIT_ASSERT_EQ(test, rig_poll(rig, 1, &wc), 1);
	KUNIT_EXPECT_EQ(test, wc.status, IB_WC_WR_FLUSH_ERR);
}

static void a_lazy_consumer_gets_no_success_after_the_death(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	struct mthca_dev *dev = &rig->fake->dev;
	struct ib_wc wc[2];

	rig->cq.ibcq.poll_ctx = IB_POLL_DIRECT;
	rig_post_sends(test, rig, 1);
	rig_produce(rig, golden_cqe_read);
	mthca_fw_kill(&dev->hca.fw, "test");
	mthca_notify_work(&dev->notify_work);
	KUNIT_ASSERT_EQ(test, rig_poll(rig, 2, wc), 1);
	KUNIT_EXPECT_EQ(test, wc[0].status, IB_WC_WR_FLUSH_ERR);
}

static void a_failed_card_that_keeps_a_qp_is_halted(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	struct mthca_dev *dev = &rig->fake->dev;

	mthca_fw_fail(&dev->hca.fw, "test");
	fake_fail_next(rig->fake, 1, MTHCA_STATUS_INTERNAL_ERR);
	mthca_notify_work(&dev->notify_work);
	KUNIT_EXPECT_EQ(test, rig->fake->halts, 1);
	KUNIT_EXPECT_EQ(test, rig->fake->deaths, 1);
	KUNIT_EXPECT_STREQ(test, dev->hca.fw.cause, "test");
}

static void a_dead_card_keeps_its_icm_until_a_reset(struct kunit *test)
{
	struct rig *rig = rig_create_bare(test);
	struct mthca_hca *hca = &rig->fake->dev.hca;
	u32 last = hca->sizes.num_qp - 1;

	KUNIT_ASSERT_EQ(test, mthca_table_get(hca, MTHCA_TABLE_QPC, last, 1), 0);
	mthca_table_put(hca, MTHCA_TABLE_QPC, last, 1);
	KUNIT_EXPECT_TRUE(test, list_empty(&hca->remains->blocks));

	KUNIT_ASSERT_EQ(test, mthca_table_get(hca, MTHCA_TABLE_QPC, last, 1), 0);
	mthca_fw_fail(&hca->fw, "test");
	mthca_table_put(hca, MTHCA_TABLE_QPC, last, 1);
	KUNIT_EXPECT_NE(test, list_empty(&hca->remains->blocks), rig->memfree);
}

static void polling_crosses_pages_and_wraps(struct kunit *test)
{
	const u32 entries = 2 * PAGE_SIZE / sizeof(struct mthca_cqe);
	struct rig *rig = rig_create_bare(test);
	struct ib_wc wc;
	u32 i;

	rig->cqe = entries - 1;
	rig_make_queues(test, rig, IB_QPT_RC, false);
	for (i = 0; i <= entries; i++) {
		rig_post_sends(test, rig, 1);
		rig_produce(rig, golden_cqe_read)->wqe =
			cpu_to_be32(mthca_slot_addr(&rig->qp.sq.shape, i % RIG_SLOTS));
		KUNIT_ASSERT_EQ(test, rig_poll(rig, 1, &wc), 1);
		KUNIT_ASSERT_PTR_EQ(test, rig->cq.next, mthca_cqe_at(&rig->cq.ring, i + 1));
	}
}

/* It may have fired and been polled since, and then only an event gets it armed again. */
static void an_overflow_wakes_an_armed_cq_once(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	int overflows;

	for (overflows = 0; overflows < 3; overflows++) {
		if (overflows == 1)
			rig->ops->req_notify_cq(&rig->cq.ibcq, IB_CQ_NEXT_COMP);
		rig->fake->dev.hca.listener->overflow(rig->cq.eq);
		flush_work(&rig->fake->dev.notify_work);
		KUNIT_EXPECT_EQ(test, rig->wakeups, min(overflows, 1));
	}
}

/* The core may be in the middle of making or freeing it. */
static void an_overflow_leaves_a_cq_alone_until_it_has_a_qp(struct kunit *test)
{
	struct rig *rig = rig_create_bare(test);
	struct mthca_dev *dev = &rig->fake->dev;
	int round;

	KUNIT_ASSERT_EQ(test, rig_make_cq(rig), 0);
	for (round = 0; round < 2; round++) {
		rig->ops->req_notify_cq(&rig->cq.ibcq, IB_CQ_NEXT_COMP);
		dev->hca.listener->overflow(rig->cq.eq);
		flush_work(&dev->notify_work);
		KUNIT_EXPECT_EQ(test, rig->wakeups, round);

		KUNIT_ASSERT_EQ(test, rig_make_qp(rig, IB_QPT_RC, false), 0);
		flush_work(&dev->notify_work);
		KUNIT_EXPECT_EQ(test, rig->wakeups, round + 1);
		mthca_destroy_qp(&rig->qp.ibqp, NULL);
	}
	mthca_destroy_cq(&rig->cq.ibcq, NULL);
}

RIG_MODES();

static struct kunit_case poll_cases[] = {
	RIG_CASE(polling_and_arming),
	RIG_CASE(a_tavor_error_stands_for_its_batch),
	RIG_CASE(nonsense_entries_are_skipped),
	RIG_CASE(good_completions_survive_an_unknown_qp),
	RIG_CASE(each_opcode_completes_as_itself),
	RIG_CASE(a_tavor_flush_outruns_reposting),
	RIG_CASE(a_reset_sweeps_out_only_its_own_entries),
	RIG_CASE(a_kernel_cq_keeps_its_size),
	RIG_CASE(a_dead_card_flushes_and_wakes),
	RIG_CASE(a_failed_card_flushes_only_what_it_has_released),
	RIG_CASE(a_lazy_consumer_gets_no_success_after_the_death),
	RIG_CASE(a_failed_card_that_keeps_a_qp_is_halted),
	RIG_CASE(a_dead_card_keeps_its_icm_until_a_reset),
	RIG_CASE(polling_crosses_pages_and_wraps),
	RIG_CASE(an_overflow_wakes_an_armed_cq_once),
	RIG_CASE(an_overflow_leaves_a_cq_alone_until_it_has_a_qp),
	{}
};

static struct kunit_suite poll_suite = {
	.name = "mthca_poll",
	.test_cases = poll_cases,
};

kunit_test_suite(poll_suite);
