// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The resident memory of QPs, in KiB: when new, when destroyed, and with every slot used. */
#include <sys/prctl.h>

#include "fake.h"
#include "memory.h"

/* Unlike statm, this is exact. */
static long resident_kib(void)
{
	FILE *rollup = fopen("/proc/self/smaps_rollup", "r");
	char line[128];
	long kib = -1;

	CHECK(rollup);
	while (fgets(line, sizeof(line), rollup) && sscanf(line, "Anonymous: %ld", &kib) != 1)
		;
	(void)fclose(rollup);
	CHECK(kib >= 0);
	return kib;
}

static struct ibv_qp *create_qp(struct ibv_pd *pd, struct ibv_cq *cq, uint32_t depth)
{
	struct ibv_qp_init_attr attr = { NULL, cq, cq, NULL, { depth, depth, 1, 1 }, IBV_QPT_RC };
	struct ibv_qp_attr ready = { .qp_state = IBV_QPS_RTS };
	struct ibv_qp *qp = ibv_create_qp(pd, &attr);

	CHECK(qp && !ibv_modify_qp(qp, &ready, IBV_QP_STATE));
	return qp;
}

static void fill(struct ibv_qp *qp, uint32_t depth)
{
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND }, *bad_send;
	struct ibv_recv_wr recv = {}, *bad_recv;

	while (depth--)
		CHECK(!ibv_post_send(qp, &send, &bad_send) && !ibv_post_recv(qp, &recv, &bad_recv));
}

void weigh_qps(struct ibv_pd *pd, int count, uint32_t depth)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, 1, NULL, NULL, 0);
	struct ibv_qp *qps[count];
	long before, created, left;

	CHECK(cq && !prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	before = resident_kib();
	for (int i = 0; i < count; i++)
		qps[i] = create_qp(pd, cq, depth);
	created = resident_kib() - before;

	/* The last one stays, as that would keep a heap from shrinking. */
	for (int i = 0; i < count - 1; i++)
		CHECK(!ibv_destroy_qp(qps[i]));
	left = resident_kib() - before;

	for (int i = 0; i < count - 1; i++)
		qps[i] = create_qp(pd, cq, depth);
	for (int i = 0; i < count; i++)
		fill(qps[i], depth);
	printf("%ld\t%ld\t%ld\n", created, resident_kib() - before, left);
}
