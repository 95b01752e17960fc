/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Each test runs once for each mode, in a process of its own. */
#ifndef TEST_H
#define TEST_H

#include <string.h>

#include <ccan/array_size.h>

#include "fake.h"
#include "golden.h"

struct test {
	const char *name;
	void (*run)(void);
	struct test *next;
};

void test_register(struct test *test);

#define TEST(name)                                                             \
	static void name(void);                                                \
	static __attribute__((__constructor__)) void register_##name(void)     \
	{                                                                      \
		static struct test test = { #name, name, NULL };               \
									       \
		test_register(&test);                                          \
	}                                                                      \
	static void name(void)

#define CHECK_BYTES(actual, golden) CHECK(same_bytes(actual, golden, sizeof(golden)))
#define CHECK_FAILS(call, err) CHECK((errno = 0, !(call)) && errno == (err))
#define CHECK_RETURNS(call, err) CHECK((errno = 0, (call) == (err)) && errno == (err))

/* Opcodes in WQEs and CQEs, and syndromes. */
enum {
	OP_WRITE = 0x08,
	OP_SEND = 0x0a,
	OP_RECEIVED = 0x04,
	SYND_LOC_PROT = 0x04,
	SYND_FLUSH = 0x05,
};

/*
 * Ready when a test starts. Whatever is here when it ends is destroyed, after
 * which nothing may be left. The helpers below act on the QP here.
 */
struct fixture {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_ah *ah;
	struct ibv_qp *qp;
	struct ibv_qp_cap cap;
	struct fake_wq *sq;
	struct fake_wq *rq;
};

extern struct fixture t;
extern struct ibv_sge golden_sge;

bool same_bytes(const uint8_t *actual, const uint8_t *expected, size_t size);
struct ibv_ah_attr golden_ah_attr(bool global);
struct ibv_send_wr golden_wr(enum ibv_wr_opcode opcode);

void set_state(struct ibv_qp *qp, enum ibv_qp_state state);
struct ibv_qp *extra_qp(void);
void use_qp(enum ibv_qp_type type, uint32_t depth, uint32_t sges);
void use_srq(uint32_t depth, uint32_t sges);
void use_cq(int cqe);
struct ibv_cq_ex *use_extended_cq(uint32_t flags);

int post_send(struct ibv_send_wr *wr);
int post_recv(struct ibv_recv_wr *wr);
int post_sends(uint32_t count, uint64_t first_id);
int post_recvs(uint32_t count, uint64_t first_id);
struct ibv_wc expect_wc(uint64_t wr_id, enum ibv_wc_status status);
void expect_empty(void);

/* A digest of all that the card can see of the QP. */
uint64_t card_view(void);

#endif
