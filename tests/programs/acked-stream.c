// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Usage: acked-stream [OPTION...] [RECEIVER]
 *
 * An endless stream of numbered records over RC, in which a good completion is
 * a promise: the record is in the receiver's memory, whatever happens next. The
 * receiver checks each one that the sender says was acknowledged, and the
 * stream cannot get past a wrong one.
 *
 * Any fault ends the session's process. The next one goes on from the ledger,
 * which the parent keeps.
 */
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "wire/wire.h"

#define TCP_PORT		"18600"
#define SLOTS			16
#define MAX_RECORD		32768
#define ACK_TIMEOUT_67MS	14
#define PAUSE_US		400000

static struct ledger {
	_Atomic uint64_t records;	/* acknowledged, or at the receiver checked */
	uint8_t slots[SLOTS][MAX_RECORD];
} *ledger;

struct endpoint {
	struct address address;
	uint64_t slots;
	uint32_t rkey;
	uint32_t qpn;
};

struct stream {
	int socket;
	struct port port;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	struct ibv_qp *qp;
	struct endpoint peer;
};

/* At least a word, so that no record can pass for its slot's last one. */
static uint32_t length_of(uint64_t record)
{
	return sizeof(uint64_t) + random_below(&record, MAX_RECORD - sizeof(uint64_t));
}

static bool goes_by_send(uint64_t record)
{
	return record % 3 == 0;
}

static struct ibv_sge slot_of(const struct stream *stream, uint64_t record)
{
	return (struct ibv_sge){ (uintptr_t)ledger->slots[record % SLOTS], length_of(record),
				 stream->mr->lkey };
}

static void print_total(const char *what)
{
	static uint64_t record, bytes;

	while (record < ledger->records)
		bytes += length_of(record++);
	printf("%s %llu\n", what, (unsigned long long)bytes);
}

static void connect_to_peer(struct stream *stream)
{
	struct ibv_context *context = device_open();
	struct ibv_pd *pd = must(ibv_alloc_pd(context));
	struct ibv_qp_init_attr init = { .cap = { SLOTS, SLOTS, 1, 1 }, .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };
	struct ibv_qp_attr attr;
	struct endpoint ours;

	port_query(&stream->port, context, options.port);
	check_eq(stream->port.attr.state, IBV_PORT_ACTIVE);
	stream->channel = must(ibv_create_comp_channel(context));
	stream->cq = must(ibv_create_cq(context, SLOTS, NULL, stream->channel, 0));
	stream->mr = must(ibv_reg_mr(pd, ledger->slots, sizeof(ledger->slots), FULL_ACCESS));
	init.send_cq = stream->cq;
	init.recv_cq = stream->cq;
	stream->qp = must(ibv_create_qp(pd, &init));

	ours = (struct endpoint){ stream->port.address, (uintptr_t)ledger->slots, stream->mr->rkey,
				  stream->qp->qp_num };
	tcp_swap(stream->socket, &ours, &stream->peer, sizeof(ours));
	attr = qp_attr_towards(&stream->port, &stream->peer.address);
	attr.dest_qp_num = stream->peer.qpn;
	attr.timeout = ACK_TIMEOUT_67MS;
	qp_raise(stream->qp, attr, IBV_QPS_RTS);
}

static void take_async_event(struct ibv_context *context)
{
	struct ibv_async_event event;

	check_ok(ibv_get_async_event(context, &event));
	ibv_ack_async_event(&event);
	check(event.event_type != IBV_EVENT_DEVICE_FATAL && event.event_type != IBV_EVENT_CQ_ERR);
}

/* No timeout: a fault that nothing reports must stall the stream, and so show. */
static void await_event(struct stream *stream)
{
	struct pollfd sources[] = {
		{ stream->channel->fd, POLLIN },
		{ stream->port.context->async_fd, POLLIN },
		{ stream->socket, POLLRDHUP },
	};
	struct ibv_cq *cq;
	void *unused;

	check(poll(sources, ARRAY_SIZE(sources), -1) > 0);
	if (sources[0].revents)
		check_ok(ibv_get_cq_event(stream->channel, &cq, &unused));
	else if (sources[1].revents)
		take_async_event(stream->port.context);
	else
		fail("the peer has gone");
}

static void await_completion(struct stream *stream, uint64_t record)
{
	struct ibv_wc wc;
	int found;

	for (bool armed = false; !(found = ibv_poll_cq(stream->cq, 1, &wc)); armed = !armed) {
		if (armed)
			await_event(stream);
		else
			check_ok(ibv_req_notify_cq(stream->cq, 0));
	}
	check_eq(found, 1);
	check_eq(wc.status, IBV_WC_SUCCESS);
	if (wc.wr_id != record || (wc.opcode == IBV_WC_RECV && wc.byte_len != length_of(record)))
		fail("BROKEN: wrong completion for record %llu", (unsigned long long)record);
}

static void post_record(struct stream *stream, uint64_t record)
{
	struct ibv_sge sge = slot_of(stream, record);
	struct ibv_send_wr *bad, wr = {
		.wr_id = record, .sg_list = &sge, .num_sge = 1,
		.opcode = goes_by_send(record) ? IBV_WR_SEND : IBV_WR_RDMA_WRITE,
		.wr.rdma = { stream->peer.slots + record % SLOTS * MAX_RECORD, stream->peer.rkey },
	};

	pattern_fill(ledger->slots[record % SLOTS], sge.length, record);
	check_ok(ibv_post_send(stream->qp, &wr, &bad));
}

static void send_batch(struct stream *stream)
{
	uint64_t first = ledger->records, unused;

	tcp_swap(stream->socket, &first, &unused, sizeof(first));
	/* The receiver has checked the slots, so they may be used again. */
	tcp_both(stream->socket, true);
	for (uint64_t record = first; record < first + SLOTS; record++)
		post_record(stream, record);
	for (; ledger->records < first + SLOTS; ledger->records++)
		await_completion(stream, ledger->records);
	print_total("acknowledged");

	/* Faults mostly fall here, between a promise and its check. */
	usleep(PAUSE_US);
}

/* Returns the first record of the next batch. */
static uint64_t check_acknowledged(struct stream *stream)
{
	uint64_t acknowledged, unused = 0;

	tcp_swap(stream->socket, &unused, &acknowledged, sizeof(acknowledged));
	for (; ledger->records < acknowledged; ledger->records++) {
		uint64_t record = ledger->records;

		during("BROKEN: acknowledged record %llu", (unsigned long long)record);
		check_pattern(ledger->slots[record % SLOTS], length_of(record), record);
	}
	during("receiving");
	print_total("checked");
	return acknowledged;
}

static void receive_batch(struct stream *stream)
{
	uint64_t first = check_acknowledged(stream), record;

	for (record = first; record < first + SLOTS; record++) {
		struct ibv_sge sge = slot_of(stream, record);
		struct ibv_recv_wr *bad, wr = { .wr_id = record, .sg_list = &sge, .num_sge = 1 };

		if (goes_by_send(record))
			check_ok(ibv_post_recv(stream->qp, &wr, &bad));
	}
	tcp_both(stream->socket, true);
	for (record = first; record < first + SLOTS; record++)
		if (goes_by_send(record))
			await_completion(stream, record);
}

static _Noreturn void run_session(const char *receiver)
{
	struct stream stream = { .socket = tcp_join(receiver, TCP_PORT) };

	/* So that a test can kill it and spare the parent. */
	prctl(PR_SET_NAME, "acked-session");
	connect_to_peer(&stream);
	for (;;)
		(receiver ? send_batch : receive_batch)(&stream);
}

int main(int argc, char **argv)
{
	const struct argp parser = { .children = common_parsers };
	int operand;

	argp_parse(&parser, argc, argv, 0, &operand, NULL);
	setlinebuf(stdout);
	ledger = mmap(NULL, sizeof(*ledger), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		      -1, 0);
	check(ledger != MAP_FAILED);
	for (;; sleep(1)) {
		if (!fork())
			run_session(argv[operand]);
		wait(NULL);
	}
}
