// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * usage: stale-datagram [--device NAME]
 *
 * Runs a job of 256 datagram QPs twice. The second must get none of the first's
 * QP numbers, and none of the datagrams that are sent to them.
 */
#include <unistd.h>

#include "common/check.h"
#include "common/options.h"
#include "common/port.h"

#define JOB_QPS 256

static struct port port;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_mr *mr;

static struct ibv_qp *listening_qp(void)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_UD,
		.cap = { JOB_QPS + 1, 1, 1, 1 },
	};
	struct ibv_sge sge = { (uintptr_t)mr->addr, mr->length, mr->lkey };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };
	struct ibv_qp *qp = must(ibv_create_qp(pd, &init));

	qp_raise(qp, qp_attr_towards(&port, &port.address), IBV_QPS_RTS);
	check_ok(ibv_post_recv(qp, &wr, &bad));
	return qp;
}

static void send_to(struct ibv_qp *sender, struct ibv_ah *ah, uint32_t qpn)
{
	struct ibv_send_wr *bad, wr = { .opcode = IBV_WR_SEND, .wr.ud = { ah, qpn, QKEY } };

	check_ok(ibv_post_send(sender, &wr, &bad));
}

int main(int argc, char **argv)
{
	const struct argp parser = { .children = common_parsers };
	struct ibv_qp *sender, *job[JOB_QPS];
	static char buffer[GRH_BYTES];
	uint32_t old[JOB_QPS];
	struct ibv_ah_attr path;
	struct ibv_ah *ah;
	struct ibv_wc wc;

	argp_parse(&parser, argc, argv, 0, NULL, NULL);
	port_query(&port, device_open(), options.port);
	pd = must(ibv_alloc_pd(port.context));
	cq = must(ibv_create_cq(port.context, 2 * JOB_QPS, NULL, NULL, 0));
	mr = must(ibv_reg_mr(pd, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE));
	path = port_path_to(&port, &port.address);
	ah = must(ibv_create_ah(pd, &path));
	sender = listening_qp();

	for (int i = 0; i < JOB_QPS; i++) {
		job[i] = listening_qp();
		old[i] = job[i]->qp_num;
	}
	for (int i = 0; i < JOB_QPS; i++)
		check_ok(ibv_destroy_qp(job[i]));
	for (int i = 0; i < JOB_QPS; i++) {
		job[i] = listening_qp();
		for (int j = 0; j < JOB_QPS; j++)
			check(job[i]->qp_num != old[j]);
	}

	/* The sender's datagram to itself comes last, so it must be the first to arrive. */
	for (int i = 0; i < JOB_QPS; i++)
		send_to(sender, ah, old[i]);
	send_to(sender, ah, sender->qp_num);
	while (!ibv_poll_cq(cq, 1, &wc))
		usleep(1000);
	check_eq(wc.status, IBV_WC_SUCCESS);
	check_eq(wc.qp_num, sender->qp_num);
	return 0;
}
