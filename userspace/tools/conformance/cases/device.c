// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Queries, contexts and protection domains. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conformance/end.h"

#define DEFAULT_PKEY_BASE 0x7fff

static void attributes(void)
{
	const struct ibv_device_attr *device = &rig.port.device;

	check(device->node_guid);
	check_eq(device->node_guid, ibv_get_device_guid(rig.context->device));
	check(memchr(device->fw_ver, 0, sizeof(device->fw_ver)));
	check(device->max_qp > 0 && device->max_qp_wr > 0 && device->max_sge > 0);
	check(device->max_cq > 0 && device->max_cqe > 0);
	check(device->max_mr > 0 && device->max_pd > 0 && device->max_pkeys > 0);
	check(device->max_res_rd_atom >= device->max_qp_rd_atom);
	check(device->page_size_cap);
	check(rig.context->num_comp_vectors > 0);
	check_eq(device->max_mw > 0, !!(device->device_cap_flags & IBV_DEVICE_MEM_WINDOW));
}

static void extended_attributes(void)
{
	const struct ibv_device_attr *device = &rig.port.device;
	struct ibv_device_attr_ex extended;

	check_ok(ibv_query_device_ex(rig.context, NULL, &extended));
	check(!strcmp(extended.orig_attr.fw_ver, device->fw_ver));
	check_eq(extended.orig_attr.node_guid, device->node_guid);
	check_eq(extended.orig_attr.max_qp_wr, device->max_qp_wr);
	check_eq(extended.orig_attr.device_cap_flags, device->device_cap_flags);
	check_eq(extended.orig_attr.phys_port_cnt, device->phys_port_cnt);
}

static void ports(void)
{
	struct ibv_port_attr attr;

	for (unsigned int num = 1; num <= rig.port.device.phys_port_cnt; num++) {
		check_ok(ibv_query_port(rig.context, num, &attr));
		check(attr.state >= IBV_PORT_DOWN && attr.state <= IBV_PORT_ACTIVE_DEFER);
		check(attr.max_mtu >= IBV_MTU_256 && attr.max_mtu <= IBV_MTU_4096);
		check(attr.active_mtu <= attr.max_mtu);
		check(attr.gid_tbl_len > 0 && attr.pkey_tbl_len > 0 && attr.max_msg_sz > 0);
	}
	check_errno(ibv_query_port(rig.context, 0, &attr), EINVAL);
	check_errno(ibv_query_port(rig.context, rig.port.device.phys_port_cnt + 1, &attr), EINVAL);
}

static void gid_table(void)
{
	int index = MAX(rig.port.gid_index, 0);
	struct ibv_gid_entry entry;

	check_ok(ibv_query_gid_ex(rig.context, rig.port.num, index, &entry, 0));
	check(entry.gid.global.interface_id);
	check_bytes(&entry.gid, &rig.port.address.gid, sizeof(entry.gid));
	check(ibv_query_gid(rig.context, rig.port.num, rig.port.attr.gid_tbl_len, &entry.gid));
}

static void pkey_table(void)
{
	__be16 pkey;

	check_ok(ibv_query_pkey(rig.context, rig.port.num, 0, &pkey));
	check(be16toh(pkey) & DEFAULT_PKEY_BASE);
	check_eq(ibv_get_pkey_index(rig.context, rig.port.num, pkey), 0);
	check_ok(ibv_query_pkey(rig.context, rig.port.num, rig.port.attr.pkey_tbl_len - 1, &pkey));
	check(ibv_query_pkey(rig.context, rig.port.num, rig.port.attr.pkey_tbl_len, &pkey));
}

struct target {
	uint32_t qpn;
	uint32_t rkey;
};

/* Offers @memory through a context of its own, until it is killed. */
static _Noreturn void serve(int channel, struct ibv_qp_attr attr, void *memory)
{
	struct end *end;
	struct target target;

	check_ok(prctl(PR_SET_PDEATHSIG, SIGKILL));
	rig_open();
	end = new_end((struct shape){});
	qp_raise(end->qp, attr, IBV_QPS_RTS);
	target.qpn = end->qp->qp_num;
	target.rkey = new_mr(rig.pd, memory, SLOT, FULL_ACCESS)->rkey;
	check_eq(write(channel, &target, sizeof(target)), sizeof(target));
	for (;;)
		pause();
}

/* A process's QPs and keys die with it, and other processes carry on. */
static void killed_process(void)
{
	void *memory = mmap(NULL, SLOT, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct end *end = new_end((struct shape){});
	struct target target;
	struct work work;
	int channel[2];
	pid_t child;

	check(memory != MAP_FAILED);
	check_ok(pipe(channel));
	child = fork();
	if (!child)
		serve(channel[1], end->attr, memory);
	close(channel[1]);
	check_eq(read(channel[0], &target, sizeof(target)), sizeof(target));
	close(channel[0]);

	end->attr.dest_qp_num = target.qpn;
	end->attr.retry_cnt = 0;
	qp_raise(end->qp, end->attr, IBV_QPS_RTS);
	work_init(&work, end, IBV_WR_RDMA_WRITE, 1, 0, SLOT);
	work.wr.wr.rdma.remote_addr = (uintptr_t)memory;
	work.wr.wr.rdma.rkey = target.rkey;
	pattern_fill(end->data, SLOT, 1);
	submit(end, &work.wr);
	expect_ok(end->send_cq, 1);

	check_ok(kill(child, SIGKILL));
	check_eq(waitpid(child, NULL, 0), child);
	pattern_fill(end->data, SLOT, 2);
	submit(end, &work.wr);
	expect(end->send_cq, 1, IBV_WC_RETRY_EXC_ERR);
	check_pattern(memory, SLOT, 1);
	check_ok(munmap(memory, SLOT));
	exchange(new_pair((struct shape){}));
}

static void many_contexts(void)
{
	struct ibv_context *contexts[16];

	for (size_t index = 0; index < ARRAY_SIZE(contexts); index++)
		contexts[index] = device_open();
	exchange(new_pair((struct shape){}));
	for (size_t index = 0; index < ARRAY_SIZE(contexts); index++)
		check_ok(ibv_close_device(contexts[index]));
}

static void pd_in_use(void)
{
	struct ibv_qp_init_attr init = plain_qp_init(new_cq(1));
	struct ibv_pd *pd = new_pd();
	struct ibv_mr *mr = new_mr(pd, new_memory(SLOT), SLOT, 0);

	check_sets_errno(ibv_dealloc_pd(pd), EBUSY);
	release(mr);
	own(QP, must(ibv_create_qp(pd, &init)));
	check_sets_errno(ibv_dealloc_pd(pd), EBUSY);
}

static void separate_pds(void)
{
	struct end *end = new_pair_of((struct shape){ .pd = new_pd() }, (struct shape){});

	exchange(end);
	exchange(end->peer);
}

const struct test_case device_cases[] = {
	{ CASE(attributes) },
	{ CASE(extended_attributes) },
	{ CASE(ports) },
	{ CASE(gid_table) },
	{ CASE(pkey_table) },
	{ CASE(killed_process) },
	{ CASE(many_contexts) },
	{ CASE(pd_in_use) },
	{ CASE(separate_pds), RC | UC | UD },
	{}
};
