// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * usage: odd-regions [--device NAME] upgraded|remapped|empty|topmost
 *
 * Regions at the edges of what can be registered, and regions whose address
 * has changed hands. Each is tried with an RDMA read in loopback.
 */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/check.h"
#include "common/options.h"
#include "common/port.h"

#define PAGE		4096
#define READ_ONLY	IBV_ACCESS_REMOTE_READ

static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_qp *qp;
static struct ibv_mr *landing;

static char *page_of(char fill, void *at, int flags)
{
	char *page = mmap(at, PAGE, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

	check(page != MAP_FAILED);
	return fill ? memset(page, fill, PAGE) : page;
}

static void connect_to_self(void)
{
	struct ibv_qp_init_attr init = {
		.cap = { .max_send_wr = 1, .max_send_sge = 1 },
		.qp_type = IBV_QPT_RC, .sq_sig_all = 1,
	};
	struct ibv_qp_attr attr;
	struct port port;

	port_query(&port, device_open(), options.port);
	pd = must(ibv_alloc_pd(port.context));
	cq = must(ibv_create_cq(port.context, 1, NULL, NULL, 0));
	landing = must(ibv_reg_mr(pd, page_of(0, NULL, MAP_PRIVATE), PAGE, FULL_ACCESS));
	init.send_cq = cq;
	init.recv_cq = cq;
	qp = must(ibv_create_qp(pd, &init));
	attr = qp_attr_towards(&port, &port.address);
	attr.dest_qp_num = qp->qp_num;
	qp_raise(qp, attr, IBV_QPS_RTS);
}

/* The last byte that arrived. */
static char read_from(const struct ibv_mr *mr, uint64_t address, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)landing->addr, length, landing->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_RDMA_READ,
		.wr.rdma = { address, mr->rkey },
	};
	struct ibv_wc wc;

	check_ok(ibv_post_send(qp, &wr, &bad));
	while (!ibv_poll_cq(cq, 1, &wc))
		usleep(1000);
	check_eq(wc.status, IBV_WC_SUCCESS);
	return ((char *)landing->addr)[length - 1];
}

static int allow_writes(struct ibv_mr *mr)
{
	return ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS) ? errno : 0;
}

static void write_access_keeps_the_pages(int sharing, char fill)
{
	char *page = page_of(fill, NULL, sharing);
	struct ibv_mr *mr = must(ibv_reg_mr(pd, page, PAGE, READ_ONLY));

	check_ok(allow_writes(mr));
	page[0] = 'n';
	check_eq(read_from(mr, (uintptr_t)page, 1), 'n');
	check_ok(ibv_dereg_mr(mr));
}

static void write_access_never_moves_a_region(void)
{
	char *page = page_of('o', NULL, MAP_PRIVATE);
	struct ibv_mr *mr = must(ibv_reg_mr(pd, page, PAGE, READ_ONLY));

	page_of('n', page, MAP_PRIVATE | MAP_FIXED);
	check_errno(allow_writes(mr), EACCES);
	check_eq(read_from(mr, (uintptr_t)page, PAGE), 'o');

	check(!munmap(page, PAGE));
	check_errno(allow_writes(mr), EACCES);
	check_eq(read_from(mr, (uintptr_t)page, PAGE), 'o');
	check_ok(ibv_dereg_mr(mr));
}

static void an_empty_region_can_grow(void)
{
	char *byte = page_of('e', NULL, MAP_PRIVATE) + 5;
	struct ibv_mr *mr = must(ibv_reg_mr(pd, byte, 0, READ_ONLY));

	check_ok(allow_writes(mr));
	check(!ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, byte, 1, 0));
	check_eq(read_from(mr, (uintptr_t)byte, 1), 'e');
	check_ok(ibv_dereg_mr(mr));
}

static void a_region_can_end_at_the_last_address(void)
{
	char *page = page_of('t', NULL, MAP_PRIVATE);
	struct ibv_mr *mr;

	page[PAGE - 1] = 'z';
	mr = must(ibv_reg_mr_iova(pd, page, PAGE, -(uint64_t)PAGE, READ_ONLY));
	check_eq(read_from(mr, -(uint64_t)PAGE, PAGE), 'z');
	check_eq(read_from(mr, UINT64_MAX, 1), 'z');
	check_ok(ibv_dereg_mr(mr));
}

int main(int argc, char **argv)
{
	const struct argp parser = { .children = common_parsers };
	int first;

	argp_parse(&parser, argc, argv, 0, &first, NULL);
	check(first == argc - 1);
	connect_to_self();
	if (!strcmp(argv[first], "upgraded")) {
		write_access_keeps_the_pages(MAP_PRIVATE, 'o');
		write_access_keeps_the_pages(MAP_PRIVATE, 0);
		write_access_keeps_the_pages(MAP_SHARED, 0);
	} else if (!strcmp(argv[first], "remapped")) {
		write_access_never_moves_a_region();
	} else if (!strcmp(argv[first], "empty")) {
		an_empty_region_can_grow();
	} else if (!strcmp(argv[first], "topmost")) {
		a_region_can_end_at_the_last_address();
	} else {
		fail("unknown kind of region %s", argv[first]);
	}
	return 0;
}
