/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A stand-in for libibverbs, the kernel driver and the card, which runs any
 * InfiniHost provider that is linked with it. It follows compat.md, and uses
 * none of the provider's headers.
 */
#ifndef FAKE_H
#define FAKE_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <infiniband/driver.h>

#ifdef FAKE_MEMCHECK
#include <valgrind/memcheck.h>
#endif

#define CHECK(condition) fake_check(condition, #condition, __FILE__, __LINE__)

/* What fills the stack and the heap in a poisoned build. */
#define FAKE_POISON 0xfe

#define FAKE_PAGE 4096
#define FAKE_SEND_DOORBELL (fake.uar + 0x10)
#define FAKE_RECV_DOORBELL (fake.uar + 0x18)
#define FAKE_CQ_DOORBELL (fake.uar + 0x20)

struct fake_wq {
	uint8_t *buffer;
	uint32_t base;
	uint32_t slots;
	uint32_t stride;
	uint8_t *record;
	uint32_t record_index;
};

/* Whatever the kernel knows under one handle. */
struct fake_object {
	bool live;
	unsigned int users;
	uint32_t number;
	struct fake_object *region;	/* of a queue */
	uint8_t *addr;			/* of a region */
	size_t length;
	uint64_t iova;
	int access;
	struct fake_wq sq;
	struct fake_wq rq;		/* of a QP or SRQ */
	uint32_t entries;		/* of a CQ */
	uint32_t producer;
	uint8_t *consumer_record;
	uint8_t *arm_record;
};

struct fake {
	bool memfree;
	bool other_release;	/* libibverbs lays out struct verbs_qp differently */
	bool port_attr_has_room;	/* it is libibverbs' own struct ibv_port_attr */
	uint8_t *uar;
	uint32_t *stopped;	/* the first word of the status page */
	struct verbs_context_ops ops;
	unsigned int live;		/* objects, and ranges kept from fork() */
	unsigned int errors_logged;
	bool keeps_reasons;
	char reason[200];		/* the latest debug message */

	/* For tests to change. */
	bool lacks_status_page;
	unsigned int cap_flags;
	uint8_t port_speed;
	uint32_t next_qpn;
	uint32_t next_key;
	unsigned int fail_in;		/* if not 0, which call from now fails */
	uint32_t qp_table_size;
	uint32_t record_bytes;
	uint32_t record_page;		/* if not 0, where each doorbell page is put */
	uint32_t overgrant;		/* entries granted beyond the slot */
	void (*await_events)(void);	/* runs once the kernel has destroyed a QP */
};

extern struct fake fake;

static inline void fake_check(bool holds, const char *what, const char *file,
			      int line)
{
	if (holds)
		return;

	(void)fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
	_Exit(EXIT_FAILURE);
}

/* fake_verbs.c */
void fake_reset(bool memfree);
struct ibv_context *fake_open(void);
struct verbs_context *fake_import(struct ibv_context *context);
void fake_close(struct ibv_context *context);

/* fake_kernel.c */
int fake_call(void);
struct fake_object *fake_object(uint32_t handle);
void fake_write_cqe(struct ibv_cq *cq, const uint8_t *cqe);

/* fake_card.c */
uint32_t fake_get32(const uint8_t *bytes);
uint32_t fake_address(const struct fake_wq *wq, uint32_t count);
uint8_t *fake_wqe(const struct fake_wq *wq, uint32_t count);
void fake_complete_send(struct ibv_qp *qp, uint32_t count, uint8_t opcode);
void fake_complete_recv(struct ibv_qp *qp, uint32_t count, uint8_t opcode);
void fake_fail(struct ibv_qp *qp, bool send, uint32_t addr, uint8_t syndrome,
	       uint16_t doorbells);

#endif
