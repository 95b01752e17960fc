/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef EDGES_H
#define EDGES_H

#include <stddef.h>

#include "common/check.h"
#include "common/port.h"

#define SCRATCH_BYTES	256

/* A file's verbs are in a table that ends with an empty entry. */
struct verb {
	const char *name;
	void (*run)(void);
};

extern const struct verb device_verbs[], memory_verbs[], cq_verbs[], queue_verbs[],
	modify_verbs[], datagram_verbs[], post_verbs[];

/* main.c: a case's arguments, and its results */
bool has_arg(const char *name);
uint64_t arg(const char *name);
void report(const char *name, uint64_t value);
bool report_status(const char *name, int status);
void report_object(const char *name, const void *object);

/* For calls that return 0 or an error, and for those that return an object or NULL. */
#define succeeds(name, call) (errno = 0, report_status(name, call))
#define makes(object, call) (errno = 0, object = (call), report_object("status", object), object)

/* bench.c: what all cases share */
extern struct bench {
	struct port port;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	struct ibv_ah *ah;
	uint8_t *scratch;
} bench;

void bench_open(void);
struct ibv_qp *new_qp(struct ibv_pd *pd, enum ibv_qp_type type, struct ibv_cq *recv_cq,
		      unsigned int depth);
struct ibv_qp_attr towards_itself(struct ibv_qp *qp);
void connect_with(struct ibv_qp *qp, struct ibv_qp_attr attr);
struct ibv_qp *connected(struct ibv_qp *qp);
struct ibv_sge scratch_sge(uint32_t length);
void post_receive(struct ibv_qp *qp, uint64_t id);
struct ibv_wc next_completion(struct ibv_cq *cq);
enum ibv_wc_status execute(struct ibv_qp *qp, struct ibv_send_wr wr);

#endif
