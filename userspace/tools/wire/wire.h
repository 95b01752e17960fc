/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef WIRE_H
#define WIRE_H

#include "common/check.h"
#include "common/options.h"
#include "common/pattern.h"
#include "common/port.h"

/* Requests that each host has outstanding in one round. */
#define WINDOW 16

enum mode { ROUNDS, MIGRATE, STREAM };

struct settings {
	const char *server;	/* NULL on the server itself */
	const char *tcp_port;
	uint32_t parts;		/* bit n: parts[n] */
	uint32_t rounds;
	uint32_t max_size;
	enum ibv_mtu mtu;	/* 0: the largest that both ports have */
	uint8_t ack_timeout;
	enum mode mode;
};

/* One host's registered memory: WINDOW slots that data leaves from, and WINDOW that it enters. */
struct memory {
	uint64_t counter;	/* the target of the peer's atomics */
	uint8_t slots[];
};

struct session {
	struct settings settings;
	int socket;
	unsigned int side;	/* 0 on the server, 1 on the client */

	struct port port;
	struct port alternate;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *rc;
	struct ibv_qp *ud;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	struct memory *memory;
	uint32_t slot_size;

	struct {
		struct address address;
		uint64_t memory;
		uint32_t rkey;
		uint32_t ud_qpn;
	} peer;

	uint64_t rounds_done;
	uint64_t counters[2];	/* what each side's atomics should have made of their target */
	uint64_t bytes;
};

struct part {
	const char *name;
	enum ibv_qp_type transport;
	enum ibv_wr_opcode opcodes[2];	/* of even and odd requests */
};

#define PART_COUNT 5
extern const struct part parts[PART_COUNT];

/* tcp.c */
int tcp_join(const char *server, const char *service);
void tcp_swap(int socket, const void *ours, void *theirs, size_t length);
bool tcp_both(int socket, bool ours);

/* session.c */
size_t session_memory_size(const struct session *session);
/* The caller provides session->memory, zeroed, and session_close() leaves it. */
void session_open(struct session *session);
void session_close(struct session *session);
struct ibv_wc session_wait(struct session *session);

/* round.c */
void run_round(struct session *session, const struct part *part);

/* migrate.c */
void run_migration(struct session *session);

/* stream.c */
_Noreturn void run_stream(struct session *session);

#endif
