/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* How cases are declared, and what each is given. */
#ifndef SUITE_H
#define SUITE_H

#include <endian.h>
#include <string.h>
#include <sys/param.h>

#include "common/check.h"
#include "common/options.h"
#include "common/pattern.h"
#include "common/port.h"

#define RC (1 << IBV_QPT_RC)
#define UC (1 << IBV_QPT_UC)
#define UD (1 << IBV_QPT_UD)

/* A case runs once for each of its transports and rows, as topic.case[.row][.transport]. */
struct test_case {
	const char *name;
	void (*run)(void);
	unsigned int transports;	/* 0: RC, left out of the name */
	const void *rows;
	size_t row_size;
	size_t row_count;
};

/* The first member of every row. */
struct row {
	const char *name;
	unsigned int transports;	/* 0: the case's */
};

#define CASE(function) .name = #function, .run = function
#define ROWS(table) .rows = table, .row_size = sizeof(*(table)), .row_count = ARRAY_SIZE(table)

/* The running case's device and parameters. */
struct rig {
	struct port port;
	struct ibv_context *context;
	struct ibv_pd *pd;
	enum ibv_qp_type transport;
	const void *row;
	uint64_t random;
};

extern struct rig rig;
extern bool without_link;

_Noreturn void skip(const char *missing);
void need(bool ability, const char *name);
void need_flag(unsigned int device_cap_flag, const char *name);
void need_atomics(void);
void need_link(void);

/* Like must(), but skips the case if the device lacks the verb. */
#define supported(call, name) \
	((call) ?: (need(errno != EOPNOTSUPP, name), fail_errno_at(HERE, #call), NULL))

enum kind { MEMORY, CONTEXT, PD, IMPORTED_PD, TD, MR, MW, AH, CHANNEL, CQ, SRQ, QP };

/* Owned objects are destroyed when the case ends, newest first, and that must succeed. */
void *own(enum kind kind, void *object);
void release(void *object);

/* The two steps of release(). Only the second may run in another thread. */
struct owned_object {
	enum kind kind;
	void *object;
};

struct owned_object disown(void *object);
void destroy(struct owned_object owned);

void rig_open(void);
void rig_close(void);

/* Page-aligned, and filled with POISON. */
void *new_memory(size_t length);
struct ibv_pd *new_pd(void);
struct ibv_mr *new_mr(struct ibv_pd *pd, void *start, size_t length, unsigned int access);
struct ibv_cq *new_cq(int entries);
struct ibv_srq *new_srq(struct ibv_srq_attr *attr);
struct ibv_ah *new_ah(struct ibv_ah_attr attr);

/* What the kernel counts against this process's memlock limit. */
unsigned long pinned_kib(void);

/* Waits for an asynchronous event about @object; events may come in any order. */
void expect_event(enum ibv_event_type type, const void *object);
void expect_no_event(enum ibv_event_type type);

/* Sleeps a little longer each time; false once the wait has lasted too long. */
bool keep_waiting(uint64_t *waited_us);

/* Gives something that must not happen the time to. */
void settle(void);

extern const struct test_case address_cases[], atomic_cases[], cq_cases[], datagram_cases[],
	device_cases[], error_cases[], extended_cases[], flush_cases[], memory_cases[],
	modify_cases[], multicast_cases[], notify_cases[], post_cases[], qp_cases[],
	random_cases[], rereg_cases[], resize_cases[], ring_cases[], srq_cases[], thread_cases[],
	transfer_cases[], window_cases[], import_cases[], replace_cases[];

#endif
