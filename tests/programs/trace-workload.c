// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Usage: trace-workload [STEP DEVICE:PORT...]
 *
 * Runs one step of the trace gate's workload on each device, or lists the steps. A step waits
 * for each request before it makes the next, so that the card is told the same things in the
 * same order every time. Only one step lets its queues wrap, as stock leaves stale bytes in used
 * slots.
 */
#include <infiniband/mad.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "conformance/end.h"

#define DEPTH 64
#define LONG_LIST 300		/* more than one doorbell can announce */
#define MAD_TIMEOUT_MS 60000
#define HUGE_PAGE_SIZE (2UL << 20)
#define MULTICAST_LID 0xc001

static const struct shape roomy = { .depth = DEPTH, .entries = 3, .inline_bytes = 64 };
static jmp_buf lacking;

/* What a driver lacks is simply missing from its trace. */
void skip(const char *missing)
{
	printf("%s lacks %s\n", options.device, missing);
	longjmp(lacking, 1);
}

static void mads(void)
{
	int classes[] = { IB_SMI_CLASS, IB_SMI_DIRECT_CLASS, IB_PERFORMANCE_CLASS };
	struct ibmad_port *port = must(mad_rpc_open_port((char *)options.device, options.port,
							 classes, ARRAY_SIZE(classes)));
	ib_portid_t neighbour = { .drpath = { .cnt = 1, .p = { 0, options.port } } };
	ib_portid_t local = { .lid = rig.port.address.lid };
	ib_portid_t global = { .lid = local.lid, .grh_present = 1, .sl = 1 };
	uint8_t reply[IB_MAD_SIZE] = {};

	memcpy(global.gid, rig.port.address.gid.raw, sizeof(global.gid));
	check(smp_query_via(reply, &neighbour, IB_ATTR_NODE_INFO, 0, MAD_TIMEOUT_MS, port));
	check(smp_query_via(reply, &local, IB_ATTR_PORT_INFO, options.port, MAD_TIMEOUT_MS, port));
	check(pma_query_via(reply, &local, options.port, MAD_TIMEOUT_MS, IB_GSI_PORT_COUNTERS,
			    port));
	check(pma_query_via(reply, &global, options.port, MAD_TIMEOUT_MS, IB_GSI_PORT_COUNTERS,
			    port));
	mad_rpc_close_port(port);
}

static void regions(void)
{
	static const unsigned int rights[] = {
		0, IBV_ACCESS_LOCAL_WRITE, IBV_ACCESS_REMOTE_READ,
		IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
		IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
	};
	uint8_t *memory = new_memory(65536);

	for (size_t i = 0; i < ARRAY_SIZE(rights); i++)
		new_mr(rig.pd, memory, 4096, rights[i]);
	new_mr(rig.pd, memory + 1, 1, 0);
	new_mr(new_pd(), memory + 4000, 30000, FULL_ACCESS);
	own(MR, must(ibv_reg_mr_iova(rig.pd, memory, 65536, 0, IBV_ACCESS_LOCAL_WRITE)));
}

static void large_pages(void)
{
	void *page = mmap(NULL, HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);

	check(page != MAP_FAILED);
	release(new_mr(rig.pd, page, HUGE_PAGE_SIZE, FULL_ACCESS));
	check_ok(munmap(page, HUGE_PAGE_SIZE));
}

/* Its entries end well before the run that holds them. All of its pages are the zero page. */
static void huge_region(void)
{
	size_t size = 260UL << 20;
	void *pages = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(pages != MAP_FAILED);
	check_ok(madvise(pages, size, MADV_NOHUGEPAGE));
	release(new_mr(rig.pd, pages, size, 0));
	check_ok(munmap(pages, size));
}

/* Stock has no fast registration. This is the region that tests/storage/module makes. */
static void yardstick(void)
{
	size_t size = 65536;

	new_mr(rig.pd, new_memory(size), size,
	       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE);
}

static void reregistration(void)
{
	struct ibv_mr *mr = new_mr(rig.pd, new_memory(SLOT), SLOT, 0);

	need(!ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS),
	     "re-registration");
}

static void windows(void)
{
	struct end *end = new_pair(roomy);
	struct ibv_mw_bind bind = {
		.bind_info = { .addr = (uintptr_t)end->data, .length = SLOT,
			       .mw_access_flags = REMOTE_ACCESS },
	};

	bind.bind_info.mr = new_mr(rig.pd, end->data, SLOT,
				   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	need_flag(IBV_DEVICE_MEM_WINDOW, "type 1 MWs");
	check_ok(ibv_bind_mw(end->qp, own(MW, must(ibv_alloc_mw(rig.pd, IBV_MW_TYPE_1))), &bind));
	expect_ok(end->send_cq, 0);
}

static void notify_on(int vector)
{
	struct ibv_comp_channel *channel = own(CHANNEL, must(ibv_create_comp_channel(rig.context)));
	struct ibv_cq *cq = own(CQ, must(ibv_create_cq(rig.context, DEPTH, NULL, channel, vector)));
	struct end *end = new_pair_of(roomy, (struct shape){ .recv_cq = cq });
	struct work work;
	void *context;

	work_init(&work, end, IBV_WR_SEND, 0, 0, SLOT);
	work.wr.send_flags |= IBV_SEND_SOLICITED;
	for (int round = 0; round < 5; round++) {
		post_receive(end->peer, 0, 0, SLOT);
		check_ok(ibv_req_notify_cq(cq, round % 2));
		submit(end, &work.wr);
		check_ok(ibv_get_cq_event(channel, &cq, &context));
		ibv_ack_cq_events(cq, 1);
		expect_done(end, &work.wr, SLOT);
	}
}

static void notification(void)
{
	notify_on(0);
}

static void vectors(void)
{
	notify_on(rig.context->num_comp_vectors - 1);
}

static void resize(void)
{
	struct end *end = new_pair(roomy);
	struct ibv_cq *cq = end->peer->recv_cq;

	deliver(end, 0, 3);
	check_ok(ibv_resize_cq(cq, 1000));
	deliver(end, 3, 2);
	check_ok(ibv_resize_cq(cq, 7));
	expect_run(cq, 0, 5, IBV_WC_SUCCESS);
}

/* No field is 0, so that each shows. Nothing is sent along it. */
static struct ibv_ah_attr far_path(uint8_t port, enum ibv_rate rate)
{
	return (struct ibv_ah_attr){
		.grh = { .dgid.raw = { 0xfe, 0x80, [15] = 9 }, .flow_label = 0x12345,
			 .hop_limit = 7, .traffic_class = 0x5a },
		.dlid = 0x123, .sl = 5, .src_path_bits = 3, .static_rate = rate,
		.is_global = 1, .port_num = port,
	};
}

/* Each mask is for RC, UC and UD in turn. */
static void modify(struct end *end, enum ibv_qp_state state, int rc, int uc, int ud)
{
	int masks[] = { [IBV_QPT_RC] = rc, [IBV_QPT_UC] = uc, [IBV_QPT_UD] = ud };
	int mask = masks[rig.transport] | IBV_QP_STATE;

	if (end->qp->state + 1 == state)
		mask |= qp_required_mask(rig.transport, state);
	end->attr.qp_state = state;
	check_ok(ibv_modify_qp(end->qp, &end->attr, mask));
	expect_state(end, state);
}

static void transitions(void)
{
	enum {
		ACCESS = IBV_QP_ACCESS_FLAGS,
		PKEY = IBV_QP_PKEY_INDEX,
		QKEY_BIT = IBV_QP_QKEY,
		DRAINED = IBV_QP_EN_SQD_ASYNC_NOTIFY,
		UC_LIVE = ACCESS | IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE,
		RC_LIVE = UC_LIVE | IBV_QP_MIN_RNR_TIMER,
		RC_IDLE = IBV_QP_PORT | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			  IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC,
	};
	uint8_t other_port = options.port % rig.port.device.phys_port_cnt + 1;
	struct end *end = new_end(roomy);

	end->attr.pkey_index = 1;
	end->attr.ah_attr = far_path(options.port, IBV_RATE_2_5_GBPS);
	end->attr.alt_ah_attr = far_path(other_port, IBV_RATE_5_GBPS);
	end->attr.alt_port_num = other_port;
	end->attr.alt_pkey_index = 2;
	end->attr.alt_timeout = 12;
	end->attr.path_mig_state = IBV_MIG_REARM;
	end->attr.en_sqd_async_notify = 1;

	modify(end, IBV_QPS_INIT, 0, 0, 0);
	modify(end, IBV_QPS_INIT, 0, 0, 0);
	modify(end, IBV_QPS_INIT, PKEY | IBV_QP_PORT | ACCESS, ACCESS, PKEY | QKEY_BIT);
	modify(end, IBV_QPS_RTR, PKEY | IBV_QP_ALT_PATH, PKEY | ACCESS, QKEY_BIT);
	modify(end, IBV_QPS_RTS, RC_LIVE, UC_LIVE, QKEY_BIT);
	modify(end, IBV_QPS_RTS, 0, 0, 0);
	modify(end, IBV_QPS_RTS, RC_LIVE, UC_LIVE, QKEY_BIT);
	modify(end, IBV_QPS_SQD, DRAINED, DRAINED, DRAINED);
	modify(end, IBV_QPS_SQD, RC_LIVE | RC_IDLE | IBV_QP_AV | PKEY, UC_LIVE | PKEY, PKEY);
	end->attr.max_rd_atomic = 0;
	end->attr.max_dest_rd_atomic = 0;
	modify(end, IBV_QPS_SQD, RC_IDLE, 0, 0);
	modify(end, IBV_QPS_RTS, RC_LIVE, UC_LIVE, QKEY_BIT);
	modify(end, IBV_QPS_SQD, 0, 0, 0);
	modify(end, IBV_QPS_ERR, 0, 0, 0);
	modify(end, IBV_QPS_ERR, 0, 0, 0);
	modify(end, IBV_QPS_RESET, 0, 0, 0);
	modify(end, IBV_QPS_RESET, 0, 0, 0);
	modify(end, IBV_QPS_INIT, 0, 0, 0);
}

static bool carries(enum ibv_wr_opcode opcode)
{
	if (rig.transport == IBV_QPT_UD)
		return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
	return rig.transport == IBV_QPT_RC || (opcode != IBV_WR_RDMA_READ && !is_atomic(opcode));
}

/* The same request through ibv_wr_*(). Where that is missing, stock's WQE is the yardstick. */
static void submit_extended(struct end *end, struct ibv_send_wr *wr)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);
	uint64_t remote = wr->wr.rdma.remote_addr;
	uint32_t rkey = end->peer->mr->rkey;
	struct ibv_data_buf buffers[2];

	ibv_wr_start(qp);
	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags & ~IBV_SEND_INLINE;
	if (wr->opcode == IBV_WR_SEND)
		ibv_wr_send(qp);
	else if (wr->opcode == IBV_WR_SEND_WITH_IMM)
		ibv_wr_send_imm(qp, wr->imm_data);
	else if (wr->opcode == IBV_WR_RDMA_WRITE)
		ibv_wr_rdma_write(qp, rkey, remote);
	else if (wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		ibv_wr_rdma_write_imm(qp, rkey, remote, wr->imm_data);
	else if (wr->opcode == IBV_WR_RDMA_READ)
		ibv_wr_rdma_read(qp, rkey, remote);
	else if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
		ibv_wr_atomic_cmp_swp(qp, rkey, remote, wr->wr.atomic.compare_add,
				      wr->wr.atomic.swap);
	else
		ibv_wr_atomic_fetch_add(qp, rkey, remote, wr->wr.atomic.compare_add);
	if (end->ah)
		ibv_wr_set_ud_addr(qp, end->ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);

	for (int i = 0; i < wr->num_sge; i++)
		buffers[i] = (struct ibv_data_buf){ end->data, wr->sg_list[i].length };
	if (wr->send_flags & IBV_SEND_INLINE)
		ibv_wr_set_inline_data_list(qp, wr->num_sge, buffers);
	else
		ibv_wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
	check_ok(ibv_wr_complete(qp));
}

static void request(struct end *end, enum ibv_wr_opcode opcode, int entries, unsigned int flags)
{
	struct ibv_sge sges[] = { entry_at(end, 0, 8), entry_at(end, SLOT, 21) };
	struct work work;

	work_init(&work, end, opcode, 7, 0, 0);
	work.wr.sg_list = sges;
	work.wr.num_sge = entries;
	work.wr.send_flags |= flags;
	if (is_atomic(opcode))
		work.wr.wr.atomic.swap = 2;
	if (takes_receive(opcode))
		post_receive(end->peer, 7, 0, entries ? SLOT : 0);
	if (ibv_qp_to_qp_ex(end->qp))
		submit_extended(end, &work.wr);
	else
		submit(end, &work.wr);
	expect_ok(end->send_cq, 7);
	if (takes_receive(opcode))
		expect_ok(end->peer->recv_cq, 7);
}

static void every_request(struct end *end)
{
	for (int opcode = IBV_WR_RDMA_WRITE; opcode <= IBV_WR_ATOMIC_FETCH_AND_ADD; opcode++) {
		if (!carries(opcode))
			continue;
		request(end, opcode, 1, 0);
		request(end, opcode, 1, rig.transport == IBV_QPT_RC ? IBV_SEND_FENCE : 0);
		if (is_atomic(opcode))
			continue;
		request(end, opcode, 0, 0);
		request(end, opcode, 2, takes_receive(opcode) ? IBV_SEND_SOLICITED : 0);
		if (opcode != IBV_WR_RDMA_READ)
			request(end, opcode, 2, IBV_SEND_INLINE);
	}
}

static void opcodes(void)
{
	every_request(new_pair(roomy));
}

static void wrap(void)
{
	struct shape shape = roomy;

	shape.depth = 4;
	every_request(new_pair(shape));
}

static void checksums(void)
{
	struct end *end = new_pair(roomy);
	struct work work;

	work_init(&work, end, IBV_WR_SEND, 1, 0, SLOT);
	work.wr.send_flags |= IBV_SEND_IP_CSUM;
	need(!ibv_post_send(end->qp, &work.wr, &(struct ibv_send_wr *){ NULL }), "checksums");
	expect_ok(end->send_cq, 1);
}

static void extended(void)
{
	struct shape shape = roomy;

	/* Only a provider with extended QPs has thread domains, and those cost no command. */
	struct ibv_td *domain = ibv_alloc_td(rig.context, &(struct ibv_td_init_attr){});

	for (int opcode = 0; domain && opcode <= IBV_WR_ATOMIC_FETCH_AND_ADD; opcode++)
		shape.send_ops |= (uint64_t)carries(opcode) << opcode;
	if (domain)
		own(TD, domain);
	every_request(new_pair(shape));
}

/* Only the last send is signalled. */
static void send_list(struct end *end, unsigned int count)
{
	static struct receive receives[LONG_LIST];
	static struct work works[LONG_LIST];

	for (unsigned int i = 0; i < count; i++) {
		bool last = i == count - 1;

		receive_init(&receives[i], end->peer, i, 0, SLOT);
		work_init(&works[i], end, IBV_WR_SEND, i, 0, SLOT);
		receives[i].wr.next = last ? NULL : &receives[i + 1].wr;
		works[i].wr.next = last ? NULL : &works[i + 1].wr;
		works[i].wr.send_flags = last ? IBV_SEND_SIGNALED : i == 1 ? IBV_SEND_FENCE : 0;
	}
	submit_receive(end->peer, &receives[0].wr);
	submit(end, &works[0].wr);
	expect_ok(end->send_cq, count - 1);
	expect_run(end->peer->recv_cq, 0, count, IBV_WC_SUCCESS);
}

static void lists(void)
{
	struct end *end = new_pair((struct shape){ .depth = 400, .selective = true });

	send_list(end, 3);
	send_list(end, LONG_LIST);
}

static void srq(void)
{
	struct ibv_srq_attr attr = { .max_wr = 400, .max_sge = 2 };
	struct ibv_srq *shared = new_srq(&attr);
	struct end *end = new_pair_of((struct shape){ .depth = 400, .selective = true },
				      (struct shape){ .depth = 400, .srq = shared });

	attr.srq_limit = 2;
	check_ok(ibv_modify_srq(shared, &attr, IBV_SRQ_LIMIT));
	check_ok(ibv_query_srq(shared, &attr));
	request(end, IBV_WR_SEND, 0, 0);
	send_list(end, rig.transport == IBV_QPT_RC ? LONG_LIST : 3);
	move_to(end->peer, IBV_QPS_ERR);
}

static void send_along(struct end *end, struct ibv_ah_attr path)
{
	end->ah = new_ah(path);
	post(end, IBV_WR_SEND, 1, 0, SLOT);
	expect_ok(end->send_cq, 1);
}

static void addresses(void)
{
	send_along(new_pair(roomy), far_path(options.port, IBV_RATE_MAX));
}

static void rates(void)
{
	struct end *end = new_pair(roomy);

	send_along(end, far_path(options.port, IBV_RATE_2_5_GBPS));
	send_along(end, far_path(options.port, IBV_RATE_5_GBPS));
	send_along(end, far_path(options.port, IBV_RATE_10_GBPS));
}

/* More groups than the model has hash values, so that chains form. */
static void multicast(void)
{
	enum { GROUPS = 20 };
	struct end *end = new_pair(roomy);
	struct ibv_qp *qps[] = { end->qp, end->peer->qp };
	union ibv_gid gid = { .raw = { 0xff, 0x12 } };

	for (int i = 0; i < 2 * GROUPS; i++) {
		gid.raw[15] = 1 + i % GROUPS;
		check_ok(ibv_attach_mcast(qps[i / GROUPS], &gid, MULTICAST_LID));
	}
	for (int i = 0; i < 2 * GROUPS; i++) {
		gid.raw[15] = 1 + i * 7 % GROUPS;
		check_ok(ibv_detach_mcast(qps[i / GROUPS], &gid, MULTICAST_LID));
	}
}

static void errors(void)
{
	struct end *end = new_pair(roomy);
	struct work work;

	post_receive(end, 0, 0, SLOT);
	post_receive(end, 1, 0, SLOT);
	work_init(&work, end, IBV_WR_SEND, 1, end->size, 2 * SLOT);
	submit(end, &work.wr);
	expect(end->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	if (rig.transport != IBV_QPT_RC) {
		expect_state(end, IBV_QPS_SQE);
		modify(end, IBV_QPS_RTS, 0, IBV_QP_ACCESS_FLAGS, IBV_QP_QKEY);
		move_to(end, IBV_QPS_ERR);
	}
	expect_run(end->recv_cq, 0, 2, IBV_WC_WR_FLUSH_ERR);
	post(end, IBV_WR_SEND, 2, 0, SLOT);
	expect(end->send_cq, 2, IBV_WC_WR_FLUSH_ERR);

	/* The reset sweeps this one's completion away. */
	post(end, IBV_WR_SEND, 3, 0, SLOT);
	reconnect_pair(end);
	exchange(end);
}

/* Under stock these end in an error, so each has a pair of its own. */
static void write_entry(uint32_t length, unsigned int flags)
{
	struct end *end = new_pair(roomy);
	struct work work;

	work_init(&work, end, IBV_WR_RDMA_WRITE, 1, 0, length);
	work.wr.num_sge = 1;
	work.wr.send_flags |= flags;
	submit(end, &work.wr);
	next_completion(HERE, end->send_cq);
}

static void empty_entries(void)
{
	struct end *end = new_pair(roomy);
	struct ibv_sge sges[] = { entry_at(end->peer, 0, SLOT), entry_at(end->peer, SLOT, 0) };

	submit_receive(end->peer, &(struct ibv_recv_wr){ .sg_list = sges, .num_sge = 2 });
	post(end, IBV_WR_SEND, 1, 0, 8);
	expect_ok(end->send_cq, 1);

	write_entry(0, 0);
	write_entry(0, IBV_SEND_INLINE);
}

static void largest_entry(void)
{
	write_entry(1U << 31, 0);
}

static const struct test_case steps[] = {
	{ CASE(mads), RC },		{ CASE(regions), RC },
	{ CASE(large_pages), RC },	{ CASE(reregistration), RC },
	{ CASE(windows), RC },		{ CASE(notification), RC },
	{ CASE(vectors), RC },		{ CASE(resize), RC },
	{ CASE(lists), RC },		{ CASE(srq), RC | UD },
	{ CASE(addresses), UD },	{ CASE(rates), UD },
	{ CASE(multicast), UD },	{ CASE(errors), RC | UC | UD },
	{ CASE(opcodes), RC | UC | UD }, { CASE(extended), RC | UC | UD },
	{ CASE(empty_entries), RC },	{ CASE(largest_entry), RC },
	{ CASE(transitions), RC | UC | UD }, { CASE(wrap), RC | UC | UD },
	{ CASE(huge_region), RC },	{ CASE(checksums), UD },
	{ CASE(yardstick), RC },
};

static void run_once(const struct test_case *step)
{
	rig_open();
	if (!setjmp(lacking))
		step->run();
	rig_close();
}

static void run(const struct test_case *step, char *port)
{
	const char *device = strsep(&port, ":");

	options.device = device;
	options.port = (uint8_t)strtoul(must(port), NULL, 10);
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		rig = (struct rig){ .transport = type };
		during("%s on %s, QP type %d", step->name, device, type);
		if (step->transports & 1U << type)
			run_once(step);
	}
}

int main(int argc, char **argv)
{
	for (const struct test_case *step = steps; step < steps + ARRAY_SIZE(steps); step++) {
		if (argc == 1) {
			puts(step->name);
		} else if (!strcmp(argv[1], step->name)) {
			for (int i = 2; i < argc; i++)
				run(step, argv[i]);
			return 0;
		}
	}
	if (argc > 1)
		fail("no step is called %s", argv[1]);
	return 0;
}
