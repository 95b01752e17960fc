// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * An endless stream of numbered records over RC, from the client to the server. A good
 * completion is a promise that the record is in the server's memory, whatever happens
 * next. The server checks each record that the client says was acknowledged.
 *
 * Each session has a process of its own, which any fault ends. The next one goes on
 * from the ledger and the slots, which the parent keeps.
 */
#include <endian.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "wire.h"

#define PAUSE_US 400000

static volatile struct ledger {
	uint64_t records;	/* acknowledged, or on the server checked */
	bool connected;		/* ever */
	bool checking;		/* a failure now means wrong data */
} *ledger;

/* At least a word, so that no record can pass for its slot's last one. */
static uint32_t length_of(const struct session *session, uint64_t record)
{
	uint32_t length = random_below(&record, session->settings.max_size + 1);

	return MAX(length, sizeof(uint64_t));
}

static bool goes_by_send(uint64_t record)
{
	return record % 3 == 0;
}

static size_t offset_of(const struct session *session, uint64_t record)
{
	return offsetof(struct memory, slots) + record % WINDOW * session->slot_size;
}

static void *slot_of(const struct session *session, uint64_t record)
{
	return (uint8_t *)session->memory + offset_of(session, record);
}

static struct ibv_sge entry_of(const struct session *session, uint64_t record)
{
	return (struct ibv_sge){ (uintptr_t)slot_of(session, record), length_of(session, record),
				 session->mr->lkey };
}

static void print_total(const struct session *session, const char *what)
{
	static uint64_t record, bytes;

	while (record < ledger->records)
		bytes += length_of(session, record++);
	printf("%s %" PRIu64 "\n", what, bytes);
}

/* The server learns from this how many records the client has had acknowledged. */
static uint64_t swap_counts(struct session *session)
{
	__be64 ours = htobe64(ledger->records), theirs;

	tcp_swap(session->socket, &ours, &theirs, sizeof(ours));
	return be64toh(theirs);
}

static void begin_check(uint64_t record)
{
	during("BROKEN: acknowledged record %" PRIu64, record);
	ledger->checking = true;
}

static void end_check(void)
{
	ledger->checking = false;
	during("stream");
}

static void await_completion(struct session *session, uint64_t record)
{
	struct ibv_wc wc = session_wait(session);

	if (wc.status)
		fail("%s", ibv_wc_status_str(wc.status));
	begin_check(record);
	check_eq(wc.wr_id, record);
	if (wc.opcode == IBV_WC_RECV)
		check_eq(wc.byte_len, length_of(session, record));
	end_check();
}

static void post_record(struct session *session, uint64_t record)
{
	struct ibv_sge sge = entry_of(session, record);
	struct ibv_send_wr *bad, wr = {
		.wr_id = record, .sg_list = &sge, .num_sge = 1,
		.opcode = goes_by_send(record) ? IBV_WR_SEND : IBV_WR_RDMA_WRITE,
		.wr.rdma = { session->peer.memory + offset_of(session, record),
			     session->peer.rkey },
	};

	pattern_fill(slot_of(session, record), sge.length, record);
	check_ok(ibv_post_send(session->rc, &wr, &bad));
}

static void send_batch(struct session *session)
{
	uint64_t first = ledger->records;

	swap_counts(session);
	/* The server has checked the slots, so they may be used again. */
	tcp_both(session->socket, true);
	for (uint64_t record = first; record < first + WINDOW; record++)
		post_record(session, record);
	for (; ledger->records < first + WINDOW; ledger->records++)
		await_completion(session, ledger->records);
	print_total(session, "acknowledged");

	/* Faults mostly fall here, between a promise and its check. */
	usleep(PAUSE_US);
}

static void receive_batch(struct session *session)
{
	uint64_t first = swap_counts(session), record;

	for (; (record = ledger->records) < first; ledger->records++) {
		begin_check(record);
		check_pattern(slot_of(session, record), length_of(session, record), record);
		end_check();
	}
	print_total(session, "checked");

	for (record = first; record < first + WINDOW; record++) {
		struct ibv_sge sge = entry_of(session, record);
		struct ibv_recv_wr *bad, wr = { .wr_id = record, .sg_list = &sge, .num_sge = 1 };

		if (goes_by_send(record))
			check_ok(ibv_post_recv(session->rc, &wr, &bad));
	}
	tcp_both(session->socket, true);
	for (record = first; record < first + WINDOW; record++)
		if (goes_by_send(record))
			await_completion(session, record);
}

static _Noreturn void run_session(struct session *session)
{
	/* So that it can be killed, as one more fault, while the parent is spared. */
	prctl(PR_SET_NAME, "wire-session");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	end_check();
	session_open(session);
	ledger->connected = true;
	for (;;)
		(session->settings.server ? send_batch : receive_batch)(session);
}

static void *shared_memory(size_t size)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	check(start != MAP_FAILED);
	return start;
}

void run_stream(struct session *session)
{
	ledger = shared_memory(sizeof(*ledger));
	session->memory = shared_memory(session_memory_size(session));
	for (;; sleep(1)) {
		pid_t child = fork();
		int status;

		check(child >= 0);
		if (!child)
			run_session(session);
		check_eq(waitpid(child, &status, 0), child);
		if (WIFEXITED(status) && (ledger->checking || !ledger->connected))
			exit(EXIT_FAILURE);
	}
}
