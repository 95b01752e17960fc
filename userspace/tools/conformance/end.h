/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* An end is a QP with its CQs and a registered buffer; most cases connect two in loopback. */
#ifndef END_H
#define END_H

#include "suite.h"

#define DEFAULT_DEPTH 16
#define DEFAULT_SIZE 16384

/* Cases with several messages in flight keep message n at offset n * SLOT. */
#define SLOT ((size_t)64)

/* Zero means a default. */
struct shape {
	uint32_t depth;
	uint32_t entries;	/* scatter/gather entries; at least 2, one being for the GRH */
	uint32_t inline_bytes;
	size_t size;
	bool selective;		/* only signalled sends complete */
	struct ibv_pd *pd;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_srq *srq;
	uint64_t send_ops;	/* makes an extended QP */
};

struct end {
	struct ibv_qp *qp;
	struct ibv_qp_cap cap;
	struct ibv_qp_attr attr;	/* what connecting will set */
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	uint8_t *data;
	size_t size;
	struct ibv_grh *grh;		/* where datagrams' first 40 bytes go */
	struct end *peer;
};

struct ibv_qp_init_attr plain_qp_init(struct ibv_cq *cq);

/* In RESET, and aimed at itself. */
struct end *new_end(struct shape shape);
void aim(struct end *end, struct end *peer);
void connect_pair(struct end *end);

/* These return one end of two that are aimed at each other. */
struct end *new_idle_pair(struct shape shape);
struct end *new_pair(struct shape shape);
struct end *new_pair_of(struct shape ours, struct shape theirs);

void move_to(struct end *end, enum ibv_qp_state state);
void expect_state(struct end *end, enum ibv_qp_state state);
void reconnect_pair(struct end *end);

/* A signalled request between the same offset of both ends' buffers. Its id is its immediate. */
struct work {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

struct receive {
	struct ibv_recv_wr wr;
	struct ibv_sge sges[2];
};

struct ibv_sge entry_at(const struct end *end, size_t offset, uint32_t length);
void work_init(struct work *work, const struct end *end, enum ibv_wr_opcode opcode, uint64_t id,
	       size_t offset, uint32_t length);
void receive_init(struct receive *receive, const struct end *end, uint64_t id, size_t offset,
		  uint32_t length);

/* Receives go to the end's SRQ if it has one. */
int try_receive(const struct end *end, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
void submit_receive(const struct end *end, struct ibv_recv_wr *wr);
void post_receive(const struct end *end, uint64_t id, size_t offset, uint32_t length);
void submit(const struct end *end, struct ibv_send_wr *wr);
void post(const struct end *end, enum ibv_wr_opcode opcode, uint64_t id, size_t offset,
	  uint32_t length);

bool is_atomic(enum ibv_wr_opcode opcode);
bool takes_receive(enum ibv_wr_opcode opcode);
bool has_immediate(enum ibv_wr_opcode opcode);

/* What a receive's length has in addition to the message. */
uint32_t headroom(void);

struct ibv_wc next_completion(const char *where, struct ibv_cq *cq);
struct ibv_wc expect_at(const char *where, struct ibv_cq *cq, uint64_t id,
			enum ibv_wc_status status);
void expect_idle_at(const char *where, struct ibv_cq *cq);

#define expect(cq, id, status) expect_at(HERE, cq, id, status)
#define expect_ok(cq, id) expect_at(HERE, cq, id, IBV_WC_SUCCESS)
#define expect_idle(cq) expect_idle_at(HERE, cq)

/* Waits for @wr's completions, at both ends, and checks their fields. */
void expect_done(const struct end *end, const struct ibv_send_wr *wr, uint32_t length);

/* Moves fresh data with one request and checks all of it. */
void transfer(const struct end *end, enum ibv_wr_opcode opcode, size_t offset, uint32_t length);

/* Shows that a pair still works. */
void exchange(const struct end *end);

/* Sends ids @first onwards and reaps the sends; the receive completions stay in the peer's CQ. */
void deliver(const struct end *end, uint64_t first, unsigned int count);
void expect_run(struct ibv_cq *cq, uint64_t first, unsigned int count, enum ibv_wc_status status);

#endif
