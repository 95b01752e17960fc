// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Decoding completions, and arming. */
#include <endian.h>

#include "test.h"

TEST(poll_golden_send)
{
	const struct fake_object *cq;
	struct ibv_wc wc;

	use_cq(15);
	cq = fake_object(t.cq->handle);
	use_qp(IBV_QPT_RC, 8, 1);
	expect_empty();
	CHECK(!post_sends(1, 0x1122334455667788));
	fake_write_cqe(t.cq, golden_cqe_read);
	CHECK(ibv_poll_cq(t.cq, 0, &wc) == 0 && ibv_poll_cq(t.cq, -1, &wc) == 0);
	wc = expect_wc(0x1122334455667788, IBV_WC_SUCCESS);
	CHECK(wc.opcode == IBV_WC_RDMA_READ && wc.byte_len == GOLDEN_LENGTH);
	CHECK(!wc.wc_flags && !wc.vendor_err);
	CHECK(cq->region->addr[31] == 0x80);
	if (fake.memfree)
		CHECK_BYTES(cq->consumer_record, golden_consumer_record);
	else
		CHECK_BYTES(FAKE_CQ_DOORBELL, golden_consume_doorbell);
	expect_empty();
}

TEST(poll_golden_datagram)
{
	struct ibv_wc wc;

	use_qp(IBV_QPT_UD, 8, 1);
	CHECK(!post_recvs(1, 5));
	fake_write_cqe(t.cq, golden_cqe_datagram);
	wc = expect_wc(5, IBV_WC_SUCCESS);
	CHECK(wc.opcode == IBV_WC_RECV && wc.byte_len == GOLDEN_LENGTH);
	CHECK(wc.imm_data == htobe32(GOLDEN_IMM) && wc.src_qp == GOLDEN_DEST_QPN);
	CHECK(wc.slid == 0x4321 && wc.sl == 9 && wc.dlid_path_bits == 5);
	CHECK(!wc.pkey_index);
	CHECK(wc.wc_flags == (IBV_WC_GRH | IBV_WC_WITH_IMM |
			      (fake.memfree ? IBV_WC_IP_CSUM_OK : 0U)));
}

TEST(poll_golden_error)
{
	use_qp(IBV_QPT_RC, 8, 1);
	CHECK(!post_sends(1, 5));
	fake_write_cqe(t.cq, golden_cqe_send_error);
	CHECK(expect_wc(5, IBV_WC_REM_ACCESS_ERR).vendor_err == 0x77);
	expect_empty();

	CHECK(!post_recvs(2, 6));
	fake_fail(t.qp, false, 0, 0x07, 0);
	fake_fail(t.qp, false, 64, 0xff, 0);
	expect_wc(6, IBV_WC_GENERAL_ERR);
	expect_wc(7, IBV_WC_GENERAL_ERR);
}

TEST(poll_each_opcode)
{
	static const struct {
		bool send;
		uint8_t code;
		enum ibv_wc_opcode opcode;
		unsigned int flags;
	} rows[] = {
		{ true, 0x08, IBV_WC_RDMA_WRITE, 0 },
		{ true, 0x09, IBV_WC_RDMA_WRITE, IBV_WC_WITH_IMM },
		{ true, 0x0a, IBV_WC_SEND, 0 },
		{ true, 0x0b, IBV_WC_SEND, IBV_WC_WITH_IMM },
		{ true, 0x11, IBV_WC_COMP_SWAP, 0 },
		{ true, 0x12, IBV_WC_FETCH_ADD, 0 },
		{ false, 0x02, IBV_WC_RECV, 0 },
		{ false, 0x03, IBV_WC_RECV, IBV_WC_WITH_IMM },
		{ false, 0x24, IBV_WC_RECV, 0 },
		{ false, 0x25, IBV_WC_RECV, IBV_WC_WITH_IMM },
		{ false, 0x09, IBV_WC_RECV_RDMA_WITH_IMM, IBV_WC_WITH_IMM },
		{ false, 0x2b, IBV_WC_RECV_RDMA_WITH_IMM, IBV_WC_WITH_IMM },
	};

	use_qp(IBV_QPT_RC, 1, 1);
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct ibv_wc wc;

		CHECK(!(rows[i].send ? post_sends : post_recvs)(1, i));
		(rows[i].send ? fake_complete_send : fake_complete_recv)(t.qp, 0, rows[i].code);
		wc = expect_wc(i, IBV_WC_SUCCESS);
		CHECK(wc.opcode == rows[i].opcode && wc.wc_flags == rows[i].flags);
	}
}

/* The card leaves the count undefined, and the fake puts another there. */
TEST(poll_gives_an_atomic_eight_bytes)
{
	use_qp(IBV_QPT_RC, 1, 1);
	for (uint8_t opcode = 0x11; opcode <= 0x12; opcode++) {
		CHECK(!post_sends(1, opcode));
		fake_complete_send(t.qp, 0, opcode);
		CHECK(expect_wc(opcode, IBV_WC_SUCCESS).byte_len == 8);
	}
}

TEST(poll_in_batches_round_the_ring)
{
	struct ibv_wc wcs[4];

	use_cq(3);
	use_qp(IBV_QPT_RC, 4, 1);
	for (uint32_t done = 0; done < 30; done += 3) {
		CHECK(!post_sends(3, done));
		for (uint32_t i = 0; i < 3; i++)
			fake_complete_send(t.qp, done + i, OP_SEND);
		CHECK(ibv_poll_cq(t.cq, 4, wcs) == 3);
		for (uint32_t i = 0; i < 3; i++)
			CHECK(wcs[i].wr_id == done + i);
		if (fake.memfree)
			CHECK(fake_get32(fake_object(t.cq->handle)->consumer_record) == done + 3);
		else
			CHECK(fake_get32(FAKE_CQ_DOORBELL + 4) == 2);
	}
}

TEST(poll_loses_nothing_to_a_malformed_cqe)
{
	struct ibv_wc wcs[8];
	struct ibv_qp stranger;

	use_qp(IBV_QPT_RC, 8, 1);
	stranger = *t.qp;
	stranger.qp_num += 0x10000;
	CHECK(!post_sends(3, 0));
	fake_complete_send(t.qp, 0, OP_SEND);
	fake_complete_send(t.qp, 1, OP_SEND);
	fake_complete_send(&stranger, 0, OP_SEND);
	fake_fail(t.qp, true, fake_address(t.sq, 7) + 64, SYND_FLUSH, 0);
	fake_complete_send(t.qp, 2, OP_SEND);

	CHECK(ibv_poll_cq(t.cq, 8, wcs) == 2 && wcs[1].wr_id == 1);
	CHECK(ibv_poll_cq(t.cq, 8, wcs) == -EIO);
	CHECK(ibv_poll_cq(t.cq, 8, wcs) == -EIO);
	expect_wc(2, IBV_WC_SUCCESS);
	CHECK(!fake.memfree || fake_get32(fake_object(t.cq->handle)->consumer_record) == 5);
}

/* Batches of 3, 1, 2 and 1; the CQE covers two doorbells after the first. */
TEST(poll_expands_a_send_flush)
{
	use_cq(15);
	use_qp(IBV_QPT_RC, 8, 1);
	CHECK(!post_sends(3, 0) && !post_sends(1, 3));
	CHECK(!post_sends(2, 4) && !post_sends(1, 6));
	fake_fail(t.qp, true, fake_address(t.sq, 1), SYND_LOC_PROT, 2);

	expect_wc(1, IBV_WC_LOC_PROT_ERR);
	CHECK(!fake_get32(FAKE_CQ_DOORBELL));
	for (uint64_t id = 2; id <= 5 && !fake.memfree; id++)
		expect_wc(id, IBV_WC_WR_FLUSH_ERR);
	expect_empty();
	if (!fake.memfree)
		CHECK_BYTES(FAKE_CQ_DOORBELL, golden_consume_doorbell);
}

TEST(poll_expands_a_receive_flush)
{
	struct ibv_wc wcs[8];

	use_qp(IBV_QPT_RC, 4, 1);
	CHECK(!post_recvs(4, 0));
	fake_complete_recv(t.qp, 0, OP_RECEIVED);
	expect_wc(0, IBV_WC_SUCCESS);
	CHECK(!post_recvs(1, 4));

	fake_fail(t.qp, false, 64, SYND_FLUSH, 3);
	CHECK(ibv_poll_cq(t.cq, 8, wcs) == (fake.memfree ? 1 : 4));
	CHECK(fake.memfree || (wcs[3].wr_id == 4 && wcs[3].status == IBV_WC_WR_FLUSH_ERR));
}

TEST(poll_forgives_the_negative_address_erratum)
{
	use_qp(IBV_QPT_RC, 4, 1);
	CHECK(!post_recvs(4, 0));
	fake_fail(t.qp, false, -64, SYND_FLUSH, 0);
	expect_wc(3, IBV_WC_WR_FLUSH_ERR);
}

TEST(arm)
{
	const struct fake_object *cq = fake_object(t.cq->handle);

	use_qp(IBV_QPT_RC, 8, 1);
	CHECK(!post_sends(1, 0));
	fake_complete_send(t.qp, 0, OP_SEND);
	expect_wc(0, IBV_WC_SUCCESS);

	CHECK(!ibv_req_notify_cq(t.cq, 1));
	CHECK(same_bytes(FAKE_CQ_DOORBELL, fake.memfree ? golden_arm_solicited_memfree :
							  golden_arm_solicited_tavor, 8));
	CHECK(!ibv_req_notify_cq(t.cq, 0));
	if (!fake.memfree) {
		CHECK_BYTES(FAKE_CQ_DOORBELL, golden_arm_next_tavor);
		return;
	}

	CHECK_BYTES(FAKE_CQ_DOORBELL, golden_arm_next_memfree);
	CHECK_BYTES(cq->arm_record, golden_arm_next_record);
	for (int sequence = 2; sequence < 7; sequence++) {
		fake.ops.cq_event(t.cq);
		CHECK(!ibv_req_notify_cq(t.cq, 0));
		CHECK(*FAKE_CQ_DOORBELL == (sequence % 4 << 4 | 2));
		CHECK(cq->arm_record[7] == (0x42 | sequence % 4 << 3));
	}
}

TEST(poll_extended)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 7,
		.wc_flags = IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_CVLAN,
	};
	struct ibv_poll_cq_attr how = {};
	struct ibv_cq_ex *cq;

	CHECK_FAILS(ibv_create_cq_ex(t.context, &attr), EOPNOTSUPP);
	attr.wc_flags = IBV_WC_STANDARD_FLAGS;
	cq = ibv_create_cq_ex(t.context, &attr);
	CHECK(cq && !ibv_destroy_cq(t.cq));
	t.cq = ibv_cq_ex_to_cq(cq);
	use_qp(IBV_QPT_UD, 8, 1);
	CHECK(ibv_start_poll(cq, &how) == ENOENT);

	CHECK(!post_recvs(1, 5) && !post_sends(1, 6));
	fake_write_cqe(t.cq, golden_cqe_datagram);
	fake_write_cqe(t.cq, golden_cqe_send_error);
	CHECK(!ibv_start_poll(cq, &how) && cq->wr_id == 5 && !cq->status);
	CHECK(ibv_wc_read_opcode(cq) == IBV_WC_RECV);
	CHECK(ibv_wc_read_byte_len(cq) == GOLDEN_LENGTH);
	CHECK(ibv_wc_read_imm_data(cq) == htobe32(GOLDEN_IMM));
	CHECK(ibv_wc_read_qp_num(cq) == GOLDEN_QPN);
	CHECK(ibv_wc_read_src_qp(cq) == GOLDEN_DEST_QPN);
	CHECK(ibv_wc_read_wc_flags(cq) & IBV_WC_GRH);
	CHECK(ibv_wc_read_slid(cq) == 0x4321 && ibv_wc_read_sl(cq) == 9);
	CHECK(ibv_wc_read_dlid_path_bits(cq) == 5);
	CHECK(!ibv_next_poll(cq) && cq->wr_id == 6);
	CHECK(cq->status == IBV_WC_REM_ACCESS_ERR && ibv_wc_read_vendor_err(cq) == 0x77);
	CHECK(ibv_next_poll(cq) == ENOENT);
	ibv_end_poll(cq);

	if (fake.memfree)
		CHECK(fake_get32(fake_object(t.cq->handle)->consumer_record) == 2);
	else
		CHECK(fake_get32(FAKE_CQ_DOORBELL + 4) == 1);
	expect_empty();
}

/* Only a CQ that has no lock can be changed in the middle of a poll. */
static struct ibv_cq_ex *use_unlocked_cq(void)
{
	return use_extended_cq(IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
}

TEST(connected_receives_name_their_sender)
{
	struct ibv_cq_ex *cq = use_unlocked_cq();

	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UC; type++) {
		struct ibv_wc wc;

		use_qp(type, 1, 1);
		CHECK(!post_recvs(1, 5));
		fake_write_cqe(t.cq, golden_cqe_datagram);
		wc = expect_wc(5, IBV_WC_SUCCESS);
		CHECK(wc.src_qp == GOLDEN_DEST_QPN && (wc.wc_flags & IBV_WC_GRH));
		CHECK(wc.slid == 0x4321 && wc.sl == 9 && wc.dlid_path_bits == 5);

		CHECK(!post_recvs(1, 6));
		fake_write_cqe(t.cq, golden_cqe_datagram);
		CHECK(!ibv_start_poll(cq, NULL));
		CHECK(ibv_wc_read_src_qp(cq) == GOLDEN_DEST_QPN);
		CHECK(ibv_wc_read_wc_flags(cq) & IBV_WC_GRH);
		CHECK(ibv_wc_read_slid(cq) == 0x4321 && ibv_wc_read_sl(cq) == 9);
		CHECK(ibv_wc_read_dlid_path_bits(cq) == 5);
		ibv_end_poll(cq);
	}
}

TEST(the_current_completion_outlasts_a_sweep)
{
	struct ibv_cq_ex *cq = use_unlocked_cq();
	uint8_t *entry = fake_object(t.cq->handle)->region->addr;
	struct ibv_qp *other;

	use_qp(IBV_QPT_UD, 8, 1);
	other = extra_qp();
	CHECK(!post_recvs(1, 5));
	fake_write_cqe(t.cq, golden_cqe_datagram);
	CHECK(!ibv_start_poll(cq, NULL) && !ibv_destroy_qp(other));

	/* A sweep may hand entries back, and the card reuses the oldest first. */
	memset(entry, 0, sizeof(golden_cqe_datagram) - 1);
	CHECK(ibv_wc_read_byte_len(cq) == GOLDEN_LENGTH);
	CHECK(ibv_wc_read_src_qp(cq) == GOLDEN_DEST_QPN);
	ibv_end_poll(cq);
}

TEST(a_resize_in_the_middle_of_a_poll_loses_nothing)
{
	struct ibv_cq_ex *cq = use_unlocked_cq();

	use_qp(IBV_QPT_RC, 8, 1);
	CHECK(!post_sends(3, 0));
	fake_complete_send(t.qp, 0, OP_SEND);
	fake_complete_send(t.qp, 1, OP_SEND);
	CHECK(!ibv_start_poll(cq, NULL) && !ibv_resize_cq(t.cq, 31));
	CHECK(!cq->wr_id && ibv_wc_read_qp_num(cq) == t.qp->qp_num);
	fake_complete_send(t.qp, 2, OP_SEND);
	CHECK(!ibv_next_poll(cq) && cq->wr_id == 1);
	CHECK(!ibv_next_poll(cq) && cq->wr_id == 2);
	ibv_end_poll(cq);

	/* Ending a poll that never started is a mistake, but a harmless one. */
	CHECK(ibv_start_poll(cq, NULL) == ENOENT);
	ibv_end_poll(cq);
	CHECK(!fake.memfree || fake_get32(fake_object(t.cq->handle)->consumer_record) == 3);
}

#ifdef FAKE_MEMCHECK
static bool is_undefined(const void *addr)
{
	uint8_t bits = 0;

	CHECK(VALGRIND_GET_VBITS(addr, &bits, 1) == 1);
	return bits;
}

/* The provider is silent without hiding the application's own mistakes. */
TEST(memcheck_follows_what_the_application_left_unset)
{
	struct ibv_send_wr wr;
	struct ibv_wc wc;

	use_qp(IBV_QPT_RC, 8, 1);
	wr = golden_wr(IBV_WR_SEND);
	(void)VALGRIND_MAKE_MEM_UNDEFINED(&wr.wr_id, sizeof(wr.wr_id));
	(void)VALGRIND_MAKE_MEM_UNDEFINED(&wr.imm_data, sizeof(wr.imm_data));
	CHECK(!post_send(&wr));
	CHECK_BYTES(fake_wqe(t.sq, 0) + 8, golden_send);

	fake_complete_send(t.qp, 0, OP_SEND);
	CHECK(ibv_poll_cq(t.cq, 1, &wc) == 1);
	CHECK(is_undefined(&wc.wr_id) && is_undefined(&wc.imm_data));
	CHECK(!is_undefined(&wc.status) && !is_undefined(&wc.opcode));
}
#endif
