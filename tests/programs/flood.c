// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Usage: flood [OPTION...] rc|uc|ud COUNT BYTES TCP-PORT [RECEIVER]
 *
 * The receiver posts a receive for every message, so InfiniBand would lose none,
 * and fails unless all arrive whole and in order. The sender says "ready", and
 * posts them all once its standard input has ended. RC has no retry to spare.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "wire/wire.h"

#define ACK_TIMEOUT_67MS	14
#define PATTERN			1
#define POLL_US			10000

enum { TRANSPORT, COUNT, BYTES, TCP_PORT, RECEIVER };

struct endpoint {
	struct address address;
	uint32_t qpn;
};

static uint32_t count, bytes;
static struct endpoint peer;
static struct ibv_qp *qp;
static struct ibv_ah *ah;
static int side;

static void connect_to_peer(enum ibv_qp_type type)
{
	struct ibv_context *context = device_open();
	struct ibv_pd *pd = must(ibv_alloc_pd(context));
	struct ibv_cq *cq = must(ibv_create_cq(context, (int)count, NULL, NULL, 0));
	struct ibv_qp_init_attr init = { .send_cq = cq, .recv_cq = cq, .qp_type = type,
					 .cap = { count, count, 1, 1 }, .sq_sig_all = 1 };
	struct ibv_qp_attr attr;
	struct endpoint ours;
	struct port port;

	port_query(&port, context, options.port);
	qp = must(ibv_create_qp(pd, &init));
	ours = (struct endpoint){ port.address, qp->qp_num };
	tcp_swap(side, &ours, &peer, sizeof(ours));
	attr = qp_attr_towards(&port, &peer.address);
	attr.dest_qp_num = peer.qpn;
	attr.timeout = ACK_TIMEOUT_67MS;
	attr.retry_cnt = 0;
	qp_raise(qp, attr, IBV_QPS_RTS);
	ah = must(ibv_create_ah(pd, &attr.ah_attr));
}

static struct ibv_mr *buffer_of(size_t size)
{
	return must(ibv_reg_mr(qp->pd, malloc(size), size, IBV_ACCESS_LOCAL_WRITE));
}

/* A @deadline of 0 is none. */
static struct ibv_wc next_completion(uint32_t number, time_t deadline)
{
	struct ibv_wc wc;

	during("message %u of %u", number, count);
	while (!ibv_poll_cq(qp->send_cq, 1, &wc)) {
		if (deadline && time(NULL) > deadline)
			fail("it has not arrived");
		usleep(POLL_US);
	}
	check_eq(wc.status, IBV_WC_SUCCESS);
	return wc;
}

static void send_all(void)
{
	struct ibv_mr *mr = buffer_of(bytes);
	struct ibv_sge sge = { (uintptr_t)mr->addr, bytes, mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge, .num_sge = 1,
					.opcode = IBV_WR_SEND_WITH_IMM,
					.wr.ud = { ah, peer.qpn, QKEY } };

	pattern_fill(mr->addr, bytes, PATTERN);
	tcp_both(side, true);
	puts("ready");
	while (getchar() != EOF)
		;
	for (; wr.imm_data < count; wr.imm_data++)
		check_ok(ibv_post_send(qp, &wr, &bad));
	for (uint32_t i = 0; i < count; i++)
		next_completion(i, 0);
	tcp_both(side, true);
}

static void receive_all(void)
{
	uint32_t skip = qp->qp_type == IBV_QPT_UD ? GRH_BYTES : 0;
	size_t stride = skip + bytes;
	struct ibv_mr *mr = buffer_of(stride * count);
	uint8_t *slots = mr->addr;

	for (uint32_t i = 0; i < count; i++) {
		struct ibv_sge sge = { (uintptr_t)(slots + i * stride), stride, mr->lkey };
		struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

		check_ok(ibv_post_recv(qp, &wr, &bad));
	}
	tcp_both(side, true);
	/* The sender has had all of its completions. */
	tcp_both(side, true);
	for (uint32_t i = 0; i < count; i++) {
		struct ibv_wc wc = next_completion(i, time(NULL) + options.patience);

		check_eq(wc.imm_data, i);
		check_eq(wc.byte_len, stride);
		check_pattern(slots + i * stride + skip, bytes, PATTERN);
	}
	printf("%u arrived\n", count);
}

int main(int argc, char **argv)
{
	const struct argp parser = { .children = common_parsers };
	int first;

	argp_parse(&parser, argc, argv, 0, &first, NULL);
	check(argc - first > TCP_PORT);
	argv += first;
	setlinebuf(stdout);
	count = strtoul(argv[COUNT], NULL, 0);
	bytes = strtoul(argv[BYTES], NULL, 0);
	side = tcp_join(argv[RECEIVER], argv[TCP_PORT]);
	connect_to_peer(!strcmp(argv[TRANSPORT], "rc") ? IBV_QPT_RC :
			!strcmp(argv[TRANSPORT], "uc") ? IBV_QPT_UC : IBV_QPT_UD);
	(argv[RECEIVER] ? send_all : receive_all)();
	return 0;
}
