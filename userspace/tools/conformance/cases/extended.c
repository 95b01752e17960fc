// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The extended CQ, QP and SRQ interfaces, thread domains, and verbs that a device lacks. */
#include "conformance/end.h"

#define SENDS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define WRITES (IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM)
#define PULLS (IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | \
	       IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)

static struct ibv_cq_ex *new_cq_ex(struct ibv_cq_init_attr_ex attr)
{
	struct ibv_cq_ex *cq;

	attr.cqe = DEFAULT_DEPTH;
	attr.wc_flags = IBV_WC_STANDARD_FLAGS;
	cq = supported(ibv_create_cq_ex(rig.context, &attr), "extended CQs of this kind");
	own(CQ, ibv_cq_ex_to_cq(cq));
	return cq;
}

/* Steps to the next completion; *@open tells whether a batch has been started. */
static void advance(struct ibv_cq_ex *cq, bool *open)
{
	struct ibv_poll_cq_attr attr = {};
	uint64_t waited = 0;
	int error;

	while ((error = *open ? ibv_next_poll(cq) : ibv_start_poll(cq, &attr))) {
		check_errno(error, ENOENT);
		if (*open)
			ibv_end_poll(cq);
		*open = false;
		check(keep_waiting(&waited));
	}
	*open = true;
}

static void check_receive_fields(struct ibv_cq_ex *cq, const struct end *sender, uint32_t id)
{
	check_eq(cq->status, IBV_WC_SUCCESS);
	check_eq(cq->wr_id, id);
	check_eq(ibv_wc_read_opcode(cq), IBV_WC_RECV);
	check_eq(ibv_wc_read_byte_len(cq), headroom() + id);
	check_eq(ibv_wc_read_qp_num(cq), sender->peer->qp->qp_num);
	check_eq(!!(ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_IMM), id % 2);
	if (id % 2)
		check_eq(be32toh(ibv_wc_read_imm_data(cq)), id);
	if (rig.transport != IBV_QPT_UD)
		return;
	check_eq(ibv_wc_read_src_qp(cq), sender->qp->qp_num);
	check_eq(ibv_wc_read_slid(cq), rig.port.address.lid);
	check_eq(ibv_wc_read_sl(cq), 0);
	check_eq(ibv_wc_read_dlid_path_bits(cq), 0);
}

static void poll_receives(struct ibv_cq_ex *cq, struct ibv_pd *pd)
{
	struct end *end = new_pair_of((struct shape){ .pd = pd },
				      (struct shape){ .pd = pd, .recv_cq = ibv_cq_ex_to_cq(cq) });

	check_errno(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){}), ENOENT);
	for (uint32_t first = 0; first < 100; first += 10) {
		bool open = false;

		for (uint32_t id = first; id < first + 10; id++) {
			post_receive(end->peer, id, 0, id);
			post(end, id % 2 ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND, id, 0, id);
			expect_ok(end->send_cq, id);
		}
		/* A batch may end before the CQ is empty, and the old verb works on it too. */
		for (uint32_t id = first; id < first + 9; id++) {
			advance(cq, &open);
			check_receive_fields(cq, end, id);
		}
		ibv_end_poll(cq);
		expect_ok(ibv_cq_ex_to_cq(cq), first + 9);
	}
}

static void cq_receives(void)
{
	poll_receives(new_cq_ex((struct ibv_cq_init_attr_ex){}), rig.pd);
}

static void cq_single_threaded(void)
{
	poll_receives(new_cq_ex((struct ibv_cq_init_attr_ex){
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED,
	}), rig.pd);
}

static void cq_sends_and_errors(void)
{
	static const enum ibv_wc_status statuses[] = {
		IBV_WC_SUCCESS, IBV_WC_REM_ACCESS_ERR, IBV_WC_WR_FLUSH_ERR, IBV_WC_WR_FLUSH_ERR,
	};
	struct ibv_cq_ex *cq = new_cq_ex((struct ibv_cq_init_attr_ex){});
	struct end *end = new_pair((struct shape){ .send_cq = ibv_cq_ex_to_cq(cq) });
	struct work works[ARRAY_SIZE(statuses)];
	bool open = false;

	for (size_t id = 0; id < ARRAY_SIZE(works); id++) {
		work_init(&works[id], end, IBV_WR_RDMA_READ, id, 0, SLOT);
		works[id].wr.next = id + 1 < ARRAY_SIZE(works) ? &works[id + 1].wr : NULL;
	}
	works[1].wr.wr.rdma.remote_addr--;
	submit(end, &works[0].wr);
	for (size_t id = 0; id < ARRAY_SIZE(works); id++) {
		advance(cq, &open);
		check_eq(cq->wr_id, id);
		check_eq(cq->status, statuses[id]);
		check_eq(ibv_wc_read_qp_num(cq), end->qp->qp_num);
		if (!id) {
			check_eq(ibv_wc_read_opcode(cq), IBV_WC_RDMA_READ);
			check_eq(ibv_wc_read_byte_len(cq), SLOT);
		}
	}
	check_errno(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
}

static struct end *new_pair_ex(struct ibv_pd *pd)
{
	static const uint64_t send_ops[] = {
		[IBV_QPT_RC] = SENDS | WRITES | PULLS,
		[IBV_QPT_UC] = SENDS | WRITES,
		[IBV_QPT_UD] = SENDS,
	};

	return new_pair((struct shape){ .pd = pd, .inline_bytes = SLOT, .selective = true,
					.send_ops = send_ops[rig.transport] });
}

/* Begins through the new interface what @wr describes, but for its data. */
static void build(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags;
	switch (wr->opcode) {
	case IBV_WR_SEND_WITH_IMM:
		ibv_wr_send_imm(qp, wr->imm_data);
		break;
	case IBV_WR_RDMA_WRITE:
		ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		break;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		ibv_wr_rdma_write_imm(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, wr->imm_data);
		break;
	case IBV_WR_RDMA_READ:
		ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		break;
	default:
		ibv_wr_send(qp);
	}
	if (rig.transport == IBV_QPT_UD)
		ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
}

enum form { ONE_ENTRY, ENTRY_LIST, INLINE, INLINE_LIST, FORMS };

static void set_data(const struct end *end, enum form form, size_t offset)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);
	uint8_t *data = end->data + offset;
	const struct ibv_sge sges[] = {
		entry_at(end, offset, 5), entry_at(end, offset + 5, SLOT - 5),
	};
	const struct ibv_data_buf buffers[] = { { data, 5 }, { data + 5, SLOT - 5 } };

	if (form == ONE_ENTRY)
		ibv_wr_set_sge(qp, end->mr->lkey, (uintptr_t)data, SLOT);
	else if (form == ENTRY_LIST)
		ibv_wr_set_sge_list(qp, ARRAY_SIZE(sges), sges);
	else if (form == INLINE)
		ibv_wr_set_inline_data(qp, data, SLOT);
	else
		ibv_wr_set_inline_data_list(qp, ARRAY_SIZE(buffers), buffers);
}

static const struct operation {
	struct row row;
	enum ibv_wr_opcode opcode;
	enum form forms;
} operations[] = {
	{ { "send", RC | UC | UD }, IBV_WR_SEND, FORMS },
	{ { "send_imm", RC | UD }, IBV_WR_SEND_WITH_IMM, FORMS },
	{ { "write", RC }, IBV_WR_RDMA_WRITE, FORMS },
	{ { "write_imm", RC | UC }, IBV_WR_RDMA_WRITE_WITH_IMM, FORMS },
	{ { "read", RC }, IBV_WR_RDMA_READ, INLINE },
};

/* Each batch has every way of giving data, and the old verb is used between batches. */
static void run_batches(struct end *end, const struct operation *operation)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);
	bool read = operation->opcode == IBV_WR_RDMA_READ;
	struct work works[FORMS];

	for (unsigned int lap = 0; lap < 12; lap++) {
		pattern_fill(read ? end->peer->data : end->data, operation->forms * SLOT, lap);
		for (enum form form = 0; form < operation->forms; form++)
			if (takes_receive(operation->opcode))
				post_receive(end->peer, form, form * SLOT, SLOT);
		ibv_wr_start(qp);
		for (enum form form = 0; form < operation->forms; form++) {
			work_init(&works[form], end, operation->opcode, form, form * SLOT, SLOT);
			build(qp, &works[form].wr);
			set_data(end, form, form * SLOT);
		}
		check_ok(ibv_wr_complete(qp));
		for (enum form form = 0; form < operation->forms; form++)
			expect_done(end, &works[form].wr, SLOT);
		check_pattern(read ? end->data : end->peer->data, operation->forms * SLOT, lap);
		exchange(end);
	}
}

static void qp_posts(void)
{
	run_batches(new_pair_ex(rig.pd), rig.row);
}

static void qp_atomics(void)
{
	struct end *end = new_pair_ex(rig.pd);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);
	uint64_t *target = (uint64_t *)end->peer->data, *results = (uint64_t *)end->data;

	*target = 40;
	ibv_wr_start(qp);
	qp->wr_flags = 0;
	ibv_wr_atomic_fetch_add(qp, end->peer->mr->rkey, (uintptr_t)target, 2);
	ibv_wr_set_sge(qp, end->mr->lkey, (uintptr_t)&results[0], sizeof(*results));
	qp->wr_id = 1;
	qp->wr_flags = IBV_SEND_SIGNALED | IBV_SEND_FENCE;
	ibv_wr_atomic_cmp_swp(qp, end->peer->mr->rkey, (uintptr_t)target, 42, 7);
	ibv_wr_set_sge(qp, end->mr->lkey, (uintptr_t)&results[1], sizeof(*results));
	check_ok(ibv_wr_complete(qp));
	check_eq(expect_ok(end->send_cq, 1).opcode, IBV_WC_COMP_SWAP);
	check_eq(results[0], 40);
	check_eq(results[1], 42);
	check_eq(*target, 7);
}

static struct ibv_qp_ex *start_writes(struct end *end, unsigned int count)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);
	struct work work;

	pattern_fill(end->data, SLOT, 1);
	ibv_wr_start(qp);
	while (count--) {
		work_init(&work, end, IBV_WR_RDMA_WRITE, count, 0, SLOT);
		build(qp, &work.wr);
		set_data(end, ONE_ENTRY, 0);
	}
	return qp;
}

/* None of a batch that is abandoned or refused is executed, now or later. */
static void expect_no_trace(struct end *end)
{
	for (unsigned int lap = 0; lap <= end->cap.max_send_wr; lap++)
		exchange(end);
	check_poison(end->peer->data, SLOT);
}

static void qp_abort(void)
{
	struct end *end = new_pair_ex(rig.pd);

	exchange(end);
	ibv_wr_abort(start_writes(end, 3));
	check_ok(ibv_wr_complete(start_writes(end, 0)));
	expect_no_trace(end);
}

static void qp_overfull_batch(void)
{
	struct end *end = new_pair_ex(rig.pd);

	check_errno(ibv_wr_complete(start_writes(end, end->cap.max_send_wr + 1)), ENOMEM);
	expect_no_trace(end);
}

static void qp_bad_batch(void)
{
	struct end *end = new_pair_ex(rig.pd);
	struct ibv_qp_ex *qp = start_writes(end, 2);

	ibv_wr_send(qp);
	ibv_wr_set_inline_data(qp, end->data, end->cap.max_inline_data + 1);
	check_errno(ibv_wr_complete(qp), ANY_ERRNO);
	expect_no_trace(end);
}

static void qp_foreign_operations(void)
{
	struct ibv_qp_init_attr_ex init = {
		.send_cq = new_pair_ex(rig.pd)->send_cq,
		.recv_cq = new_cq(1),
		.cap = { .max_send_wr = 1, .max_send_sge = 1 },
		.qp_type = rig.transport,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = rig.pd,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_READ,
	};

	check_refused(ibv_create_qp_ex(rig.context, &init), EOPNOTSUPP);
}

static void srq(void)
{
	struct ibv_srq_init_attr_ex init = {
		.attr = { .max_wr = 4, .max_sge = 2 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
		.srq_type = IBV_SRQT_BASIC,
		.pd = rig.pd,
	};
	struct shape theirs = {
		.srq = own(SRQ, supported(ibv_create_srq_ex(rig.context, &init), "extended SRQs")),
	};

	check(init.attr.max_wr >= 4);
	exchange(new_pair_of((struct shape){}, theirs));
}

static struct ibv_pd *new_parent_domain(void)
{
	struct ibv_td_init_attr td = {};
	struct ibv_parent_domain_init_attr attr = {
		.pd = rig.pd,
		.td = own(TD, supported(ibv_alloc_td(rig.context, &td), "thread domains")),
	};
	struct ibv_pd *parent = own(PD, must(ibv_alloc_parent_domain(rig.context, &attr)));

	check_sets_errno(ibv_dealloc_td(attr.td), EBUSY);
	return parent;
}

/* A parent domain stands in for its PD in every verb, and shares that PD's keys. */
static void parent_domain(void)
{
	struct ibv_pd *parent = new_parent_domain();
	struct end *end = new_pair_ex(parent);

	end->mr = new_mr(rig.pd, end->data, end->mr->length, FULL_ACCESS);
	run_batches(end, &operations[0]);
	check_sets_errno(ibv_dealloc_pd(parent), EBUSY);
	poll_receives(new_cq_ex((struct ibv_cq_init_attr_ex){
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
		.parent_domain = parent,
	}), parent);
}

static void unadvertised(void)
{
	struct ibv_qp_init_attr init = plain_qp_init(new_cq(1));
	struct ibv_cq_init_attr_ex stamped = {
		.cqe = 1,
		.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP,
	};
	struct ibv_modify_cq_attr moderation = { IBV_CQ_ATTR_MODERATE, { 2, 2 } };
	struct ibv_device_attr_ex device;

	check_ok(ibv_query_device_ex(rig.context, NULL, &device));
	if (!device.completion_timestamp_mask)
		check_refused(ibv_create_cq_ex(rig.context, &stamped), EOPNOTSUPP);
	if (!device.cq_mod_caps.max_cq_count)
		check_errno(ibv_modify_cq(init.send_cq, &moderation), EOPNOTSUPP);
	if (!(device.odp_caps.general_caps & IBV_ODP_SUPPORT))
		check_refused(ibv_reg_mr(rig.pd, new_memory(SLOT), SLOT, IBV_ACCESS_ON_DEMAND),
			      ANY_ERRNO);
	init.qp_type = IBV_QPT_RAW_PACKET;
	if (rig.port.attr.link_layer != IBV_LINK_LAYER_ETHERNET)
		check_refused(ibv_create_qp(rig.pd, &init), ANY_ERRNO);
}

const struct test_case extended_cases[] = {
	{ CASE(cq_receives), RC | UD },
	{ CASE(cq_single_threaded) },
	{ CASE(cq_sends_and_errors) },
	{ CASE(qp_posts), ROWS(operations) },
	{ CASE(qp_atomics) },
	{ CASE(qp_abort) },
	{ CASE(qp_overfull_batch) },
	{ CASE(qp_bad_batch) },
	{ CASE(qp_foreign_operations), UC | UD },
	{ CASE(srq) },
	{ CASE(parent_domain), RC | UD },
	{ CASE(unadvertised) },
	{}
};
