// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creating and destroying objects. */
#include <sys/mman.h>
#include <unistd.h>

#include "test.h"

static struct ibv_qp_init_attr qp_attr(enum ibv_qp_type type, struct ibv_qp_cap cap)
{
	return (struct ibv_qp_init_attr){
		.send_cq = t.cq, .recv_cq = t.cq, .cap = cap, .qp_type = type,
	};
}

/* The examples of compat.md section 5. */
TEST(qp_geometry)
{
	static const struct {
		bool memfree;
		enum ibv_qp_type type;
		struct ibv_qp_cap asked, granted;
		uint32_t sq_base;
	} rows[] = {
		{ true, IBV_QPT_RC, { 100, 100, 1, 1, 0 }, { 128, 128, 2, 3, 28 }, 8192 },
		{ false, IBV_QPT_UD, { 10, 5, 1, 1, 0 }, { 10, 5, 4, 3, 60 }, 384 },
		{ true, IBV_QPT_RC, { 1, 0, 1, 4, 400 }, { 1, 0, 27, 7, 460 }, 0 },
	};

	use_qp(IBV_QPT_UD, 1, 1);
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct ibv_qp_init_attr attr = qp_attr(rows[i].type, rows[i].asked);

		if (rows[i].memfree != fake.memfree)
			continue;

		CHECK(!ibv_destroy_qp(t.qp));
		t.qp = ibv_create_qp(t.pd, &attr);
		CHECK(t.qp && !memcmp(&attr.cap, &rows[i].granted, sizeof(attr.cap)));
		set_state(t.qp, IBV_QPS_RTS);
		CHECK(!post_sends(1, 0));
		CHECK(fake_get32(fake_object(t.qp->handle)->sq.buffer + rows[i].sq_base + 8) == 9);
	}
}

TEST(requests_beyond_the_limits)
{
	static const struct ibv_qp_cap caps[] = {
		{ .max_send_wr = 16385 }, { .max_recv_wr = ~0U },
		{ .max_send_sge = 28 }, { .max_recv_sge = 1 << 28 },
		{ .max_inline_data = ~0U },
	};
	static const struct ibv_srq_attr srqs[] = { { 0, 1, 0 }, { ~0U, 1, 0 }, { 1, 28, 0 } };
	struct ibv_qp_init_attr attr;

	for (size_t i = 0; i < ARRAY_SIZE(caps); i++) {
		attr = qp_attr(IBV_QPT_RC, caps[i]);
		CHECK_FAILS(ibv_create_qp(t.pd, &attr), EINVAL);
	}
	attr = qp_attr(IBV_QPT_RAW_PACKET, t.cap);
	CHECK_FAILS(ibv_create_qp(t.pd, &attr), EOPNOTSUPP);
	attr = qp_attr(IBV_QPT_RC, t.cap);
	attr.recv_cq = NULL;
	CHECK_FAILS(ibv_create_qp(t.pd, &attr), EINVAL);

	for (size_t i = 0; i < ARRAY_SIZE(srqs); i++) {
		struct ibv_srq_init_attr srq = { .attr = srqs[i] };

		CHECK_FAILS(ibv_create_srq(t.pd, &srq), EINVAL);
	}
	CHECK_FAILS(ibv_create_cq(t.context, 0, NULL, NULL, 0), EINVAL);
	CHECK_FAILS(ibv_create_cq(t.context, -1, NULL, NULL, 0), EINVAL);
	CHECK_FAILS(ibv_create_cq(t.context, 131072, NULL, NULL, 0), EINVAL);
}

TEST(bad_address_handles)
{
	struct ibv_ah_attr attrs[3];

	for (size_t i = 0; i < ARRAY_SIZE(attrs); i++)
		attrs[i] = golden_ah_attr(true);
	attrs[0].port_num = 0;
	attrs[1].port_num = 3;
	attrs[2].grh.sgid_index = 32;
	for (size_t i = 0; i < ARRAY_SIZE(attrs); i++)
		CHECK_FAILS(ibv_create_ah(t.pd, &attrs[i]), EINVAL);
}

TEST(only_a_tavor_handle_keeps_its_pd)
{
	struct ibv_ah_attr attr = golden_ah_attr(false);
	struct ibv_pd *pd = ibv_alloc_pd(t.context);
	struct ibv_ah *ah = ibv_create_ah(pd, &attr);

	CHECK(ah && ibv_dealloc_pd(pd) == (fake.memfree ? 0 : EBUSY));
	CHECK(!ibv_destroy_ah(ah));
	CHECK(fake.memfree || !ibv_dealloc_pd(pd));
}

/* In Tavor mode each page of vectors is a region, and a range kept from fork(). */
TEST(address_handles_pin_only_the_pages_in_use)
{
	const unsigned int count = 3 * getpagesize() / 32, idle = fake.live;
	const unsigned int page = fake.memfree ? 0 : 2;
	struct ibv_ah_attr attr = golden_ah_attr(false);
	static struct ibv_ah *handles[3 * 65536 / 32];

	CHECK(count <= ARRAY_SIZE(handles));
	for (unsigned int step = 1; step <= 2; step++) {
		for (size_t i = 0; i < count; i += step) {
			CHECK(step == 1 || !ibv_destroy_ah(handles[i]));
			handles[i] = ibv_create_ah(t.pd, &attr);
			CHECK(handles[i]);
		}
		CHECK(fake.live == idle + 3 * page);
	}

	for (size_t i = 1; i < count; i++)
		CHECK(!ibv_destroy_ah(handles[i]));
	CHECK(fake.live == idle + page);
	CHECK(!ibv_destroy_ah(handles[0]) && fake.live == idle);
}

static bool is_mapped(void *page)
{
	unsigned char resident;

	return !mincore(page, 1, &resident);
}

/* Queues of one page share mappings. Each must start zeroed, and all must go with the last. */
TEST(small_queues_get_clean_pages_and_give_them_back)
{
	struct ibv_qp *qps[80];
	uint8_t *pages[ARRAY_SIZE(qps)];
	unsigned int mapped = 0;

	use_qp(IBV_QPT_UD, 1, 1);
	for (size_t step = 1; step <= 3; step += 2) {
		for (size_t i = 0; i < ARRAY_SIZE(qps); i += step) {
			CHECK(step == 1 || !ibv_destroy_qp(qps[i]));
			qps[i] = extra_qp();
			pages[i] = fake_object(qps[i]->handle)->sq.buffer;
			CHECK(!pages[i][FAKE_PAGE - 1]++);
		}
	}

	for (size_t i = 0; i < ARRAY_SIZE(qps); i++)
		CHECK(pages[i][FAKE_PAGE - 1] == 1 && !ibv_destroy_qp(qps[i]));
	for (size_t i = 0; i < ARRAY_SIZE(qps); i++)
		mapped += is_mapped(pages[i]);
	/* The fixture's own queues keep one block. */
	CHECK(mapped < 16);
}

#define CHECK_DISAGREES(call)                                                  \
	do {                                                                   \
		fake.errors_logged = 0;                                        \
		CHECK_FAILS(call, EPROTO);                                     \
		CHECK(fake.errors_logged == 1);                                \
	} while (0)

TEST(a_kernel_that_disagrees_is_refused)
{
	struct ibv_qp_init_attr attr = qp_attr(IBV_QPT_RC, t.cap);
	struct ibv_srq_init_attr srq_attr = { .attr = { 1, 3, 0 } };

	fake.overgrant = 1;
	CHECK_DISAGREES(ibv_create_qp(t.pd, &attr));
	CHECK_DISAGREES(ibv_create_srq(t.pd, &srq_attr));
	fake.overgrant = 0;

	use_qp(IBV_QPT_RC, 1, 1);
	fake.next_qpn = GOLDEN_QPN + 0x10000;
	CHECK_DISAGREES(ibv_create_qp(t.pd, &attr));
}

TEST(a_qp_survives_a_refused_destroy)
{
	union ibv_gid group = {};

	use_qp(IBV_QPT_UD, 1, 1);
	CHECK(!post_sends(1, 3) && !fake.ops.attach_mcast(t.qp, &group, 0xc000));
	fake_complete_send(t.qp, 0, OP_SEND);
	CHECK(ibv_destroy_qp(t.qp) == EBUSY);
	expect_wc(3, IBV_WC_SUCCESS);
	CHECK(!fake.ops.detach_mcast(t.qp, &group, 0xc000));
}

/* Gets as far as it can, and takes everything down again. */
static bool use_every_object(void)
{
	struct ibv_srq_init_attr srq_attr = { .attr = { 1, 1, 0 } };
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_UD };
	struct ibv_ah_attr ah_attr = golden_ah_attr(false);
	struct ibv_context *context = fake_open();
	struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
	struct ibv_cq *cq = pd ? ibv_create_cq(context, 1, NULL, NULL, 0) : NULL;
	struct ibv_srq *srq = cq ? ibv_create_srq(pd, &srq_attr) : NULL;
	struct ibv_ah *ah = srq ? ibv_create_ah(pd, &ah_attr) : NULL;
	struct ibv_mw *mw = ah ? ibv_alloc_mw(pd, IBV_MW_TYPE_1) : NULL;
	struct ibv_qp *qp;

	attr.send_cq = cq;
	attr.recv_cq = cq;
	qp = mw ? ibv_create_qp(pd, &attr) : NULL;
	CHECK(qp ? !ibv_destroy_qp(qp) : errno == ENOMEM);
	CHECK(!mw || !ibv_dealloc_mw(mw));
	CHECK(!ah || !ibv_destroy_ah(ah));
	CHECK(!srq || !ibv_destroy_srq(srq));
	CHECK(!cq || !ibv_destroy_cq(cq));
	CHECK(!pd || !ibv_dealloc_pd(pd));
	if (context)
		fake_close(context);
	return qp;
}

static void close_fixture(void)
{
	CHECK(!ibv_destroy_cq(t.cq) && !ibv_dealloc_pd(t.pd));
	fake_close(t.context);
}

static void reopen_fixture(void)
{
	t = (struct fixture){ .context = fake_open() };
	CHECK(t.context);
	t.pd = ibv_alloc_pd(t.context);
	use_cq(1);
}

TEST(every_failure_unwinds)
{
	unsigned int call = 0;

	close_fixture();
	do {
		CHECK(!fake.live);
		fake.fail_in = ++call;
	} while (!use_every_object());

	CHECK(call > 12 && fake.fail_in == 1);
	fake.fail_in = 0;
	reopen_fixture();
}

TEST(a_context_that_makes_no_sense_is_refused)
{
	close_fixture();
	fake.qp_table_size = 1000;
	CHECK_DISAGREES(fake_open());

	if (fake.memfree) {
		fake_reset(true);
		fake.record_bytes = FAKE_PAGE;
		CHECK_DISAGREES(fake_open());

		fake_reset(true);
		fake.record_page = 64;
		t.context = fake_open();
		CHECK_DISAGREES(ibv_create_cq(t.context, 1, NULL, NULL, 0));
		fake_close(t.context);
	}
	CHECK(!fake.live);
	fake_reset(fake.memfree);
	reopen_fixture();
}

TEST(what_the_kernel_lacks_is_refused)
{
	close_fixture();
	fake.cap_flags = 0;
	reopen_fixture();
	CHECK_FAILS(ibv_alloc_mw(t.pd, IBV_MW_TYPE_1), EOPNOTSUPP);
#if IBVERBS_PABI_VERSION >= 34
	CHECK_FAILS(fake.ops.reg_dmabuf_mr(t.pd, 0, 1, 0, 0, 0), EOPNOTSUPP);
#endif
	CHECK_FAILS(fake.ops.import_pd(t.context, t.pd->handle), EOPNOTSUPP);
	CHECK_FAILS(fake.ops.import_mr(t.pd, 0), EOPNOTSUPP);
}

TEST(importing_needs_a_doorbell_of_one_store)
{
#if defined(__i386__) || defined(__s390__)
	const bool one_store = true;
#else
	const bool one_store = sizeof(long) == 8;
#endif

	/* This shows whether the request got as far as the kernel. */
	fake.fail_in = 1;
	CHECK_FAILS(fake_import(t.context), one_store ? ENOMEM : EOPNOTSUPP);
	fake.fail_in = 0;
}

TEST(doorbell_records_are_distinct_and_reused)
{
	static bool taken[32768];
	struct ibv_qp *qps[600];

	use_qp(IBV_QPT_RC, 1, 1);
	for (int round = 0; round < 2 && fake.memfree; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(qps); i++) {
			const struct fake_object *qp;

			qps[i] = extra_qp();
			qp = fake_object(qps[i]->handle);
			CHECK(taken[qp->sq.record_index] == round);
			CHECK(taken[qp->rq.record_index] == round);
			taken[qp->sq.record_index] = !round;
			taken[qp->rq.record_index] = !round;
		}
		for (size_t i = 0; i < ARRAY_SIZE(qps); i++) {
			const uint8_t *record = fake_object(qps[i]->handle)->sq.record;

			CHECK(fake_get32(record + 4) == (qps[i]->qp_num << 8 | 0x60));
			CHECK(!ibv_destroy_qp(qps[i]) && !fake_get32(record + 4));
		}
	}
	CHECK(!t.sq->record == !fake.memfree);
}

TEST(regions_never_get_the_terminator_key)
{
	static char buffer[8];
	struct ibv_mr *mr;

	fake.next_key = 0x100;
	mr = fake.ops.reg_mr(t.pd, buffer, sizeof(buffer), 0, 0);
	CHECK(mr && mr->lkey == 0x101);
	CHECK(!fake.ops.rereg_mr(verbs_get_mr(mr), IBV_REREG_MR_CHANGE_TRANSLATION,
				 NULL, buffer, 1, 0));
	CHECK(fake_object(mr->handle)->iova == (uintptr_t)buffer);
	CHECK(!fake.ops.dereg_mr(verbs_get_mr(mr)));
}

/* The fake checks each request. What the verbs do not read is left unset. */
TEST(queries_send_no_unset_byte)
{
	struct ibv_qp_init_attr init_attr;
	struct ibv_device_attr_ex device;
	struct ibv_srq_attr srq_attr;
	struct ibv_port_attr port;
	struct ibv_qp_attr attr;

	use_srq(3, 1);
	CHECK(!fake.ops.query_device_ex(t.context, NULL, &device, sizeof(device)));
	CHECK(!strcmp(device.orig_attr.fw_ver, "4.8.200"));
	CHECK(!ibv_query_port(t.context, 1, &port));
	CHECK(!fake.ops.query_qp(t.qp, &attr, IBV_QP_STATE, &init_attr));
	CHECK(!fake.ops.query_srq(t.srq, &srq_attr));
	srq_attr.srq_limit = 3;
	CHECK(!fake.ops.modify_srq(t.srq, &srq_attr, IBV_SRQ_LIMIT));
}

static void *dirty_alloc(struct ibv_pd *pd, void *count, size_t size,
			 size_t alignment, uint64_t resource_type)
{
	CHECK(resource_type >> 32 == RDMA_DRIVER_MTHCA);
	++*(int *)count;
	return aligned_alloc(alignment, size);
}

static void dirty_free(struct ibv_pd *pd, void *count, void *ptr,
		       uint64_t resource_type)
{
	--*(int *)count;
	free(ptr);
}

static void use_domain(struct ibv_pd *domain)
{
	struct ibv_cq_init_attr_ex cq = {
		.cqe = 7,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
		.parent_domain = domain,
	};
	struct ibv_srq_init_attr_ex srq = {
		.attr = { 7, 3, 0 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
		.pd = domain,
	};

	t = (struct fixture){ .context = t.context, .pd = domain };
	t.cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(t.context, &cq));
	t.srq = ibv_create_srq_ex(t.context, &srq);
	CHECK(t.cq && t.srq);
	use_qp(IBV_QPT_RC, 8, 1);
}

TEST(regions_and_windows_keep_their_parent_domain)
{
	struct ibv_parent_domain_init_attr attr = { .pd = t.pd };
	struct ibv_pd *first = ibv_alloc_parent_domain(t.context, &attr);
	struct ibv_pd *second = ibv_alloc_parent_domain(t.context, &attr);
	static char buffer[8];
	struct verbs_mr *mr;
	struct ibv_mw *mw;

	CHECK(first && second);
	mw = ibv_alloc_mw(first, IBV_MW_TYPE_1);
	CHECK(mw);
	CHECK_RETURNS(ibv_dealloc_pd(first), EBUSY);
	CHECK(!ibv_dealloc_mw(mw));

	mr = verbs_get_mr(fake.ops.reg_mr(first, buffer, sizeof(buffer), 0, 0));
	fake.fail_in = 1;
	CHECK(fake.ops.rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, second, NULL, 0, 0) == ENOMEM);
	CHECK_RETURNS(ibv_dealloc_pd(first), EBUSY);
	CHECK(!fake.ops.rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, second, NULL, 0, 0));
	CHECK(!ibv_dealloc_pd(first));
	CHECK_RETURNS(ibv_dealloc_pd(second), EBUSY);
	CHECK(!fake.ops.dereg_mr(mr) && !ibv_dealloc_pd(second));
}

TEST(thread_domain_with_its_own_allocator)
{
	struct ibv_td_init_attr td_attr = {};
	struct fixture outer = t;
	int buffers = 0;
	struct ibv_parent_domain_init_attr attr = {
		t.pd, ibv_alloc_td(t.context, &td_attr),
		IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		dirty_alloc, dirty_free, &buffers,
	};
	struct ibv_pd *domain = ibv_alloc_parent_domain(t.context, &attr);

	CHECK(attr.td && domain);
	use_domain(domain);
	CHECK(buffers == 3);
	CHECK_RETURNS(ibv_dealloc_td(attr.td), EBUSY);
	CHECK_RETURNS(ibv_dealloc_pd(domain), EBUSY);
	CHECK_RETURNS(ibv_dealloc_pd(outer.pd), EBUSY);

	/* With a lock, this would never return. */
	ibv_wr_start(ibv_qp_to_qp_ex(t.qp));
	CHECK(!post_sends(1, 1) && !post_recvs(1, 2));
	ibv_wr_abort(ibv_qp_to_qp_ex(t.qp));
	CHECK_BYTES(fake_wqe(t.sq, 0) + 8, golden_send);
	CHECK_BYTES(fake_wqe(t.rq, 0), golden_recv_srq);
	fake_complete_send(t.qp, 0, OP_SEND);
	fake_complete_recv(t.qp, 0, OP_RECEIVED);
	CHECK(!ibv_resize_cq(t.cq, 15));
	expect_wc(1, IBV_WC_SUCCESS);
	expect_wc(2, IBV_WC_SUCCESS);

	CHECK(!ibv_destroy_qp(t.qp) && !ibv_destroy_srq(t.srq) && !ibv_destroy_cq(t.cq));
	CHECK(!buffers && !ibv_dealloc_pd(domain) && !ibv_dealloc_td(attr.td));
	t = outer;
}
