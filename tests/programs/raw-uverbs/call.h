/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* One uverbs call, and the ways in which it can reach the kernel. */
#ifndef CALL_H
#define CALL_H

#include <infiniband/verbs.h>
#include <rdma/mthca-abi.h>
#include <stdbool.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define MAX_PRIVATE 64

enum verb {
	GET_CONTEXT, QUERY_PORT,
	ALLOC_PD, DEALLOC_PD,
	REG_MR, REG_DMABUF, REREG_MR, DEREG_MR,
	ALLOC_MW, DEALLOC_MW,
	CREATE_CQ, RESIZE_CQ, DESTROY_CQ,
	CREATE_SRQ, MODIFY_SRQ, QUERY_SRQ, DESTROY_SRQ,
	CREATE_QP, MODIFY_QP, QUERY_QP, DESTROY_QP,
	ATTACH_MCAST, DETACH_MCAST,
	QUERY_CONTEXT, QUERY_PD, ADD_DB_PAGE, QUERY_STATUS_PAGE,	/* the driver's own methods */
	VERBS
};

/* A verb takes the nearest route that the kernel has for it. */
enum route {
	BY_WRITE,
	BY_INVOKE,	/* write()'s structures, through ioctl() */
	BY_METHOD,	/* ioctl()'s own attributes */
	ROUTES
};

struct verb_info {
	const char *name;
	uint32_t command;
	size_t request_size;
	size_t reply_size;
	bool extensible;	/* the driver sees its private data */
	size_t private_request_size;
	size_t private_reply_size;
};

extern const struct verb_info verbs[VERBS];
extern const char *const route_names[ROUTES];

union private_reply {
	uint8_t bytes[MAX_PRIVATE];
	uint32_t number;
	struct mthca_alloc_ucontext_resp context;
};

struct call {
	int fd;
	enum verb verb;
	enum route route;
	uint8_t poison;		/* what the replies hold beforehand */
	int dmabuf;

	union {
		uint64_t response;
		uint32_t words[32];
		struct ib_uverbs_query_port query_port;
		struct ib_uverbs_reg_mr reg_mr;		/* of a dma-buf too */
		struct ib_uverbs_rereg_mr rereg_mr;
		struct ib_uverbs_alloc_mw alloc_mw;
		struct ib_uverbs_create_cq create_cq;
		struct ib_uverbs_resize_cq resize_cq;
		struct ib_uverbs_create_srq create_srq;
		struct ib_uverbs_modify_srq modify_srq;
		struct ib_uverbs_create_qp create_qp;
		struct ib_uverbs_modify_qp modify_qp;
		struct ib_uverbs_attach_mcast mcast;
		struct {
			uint64_t response, address;
			uint32_t flags;
		} db_page;
	} request;
	union {
		uint8_t bytes[sizeof(struct ib_uverbs_query_qp_resp)];
		uint32_t handle;
		uint64_t offset;
		struct mthca_alloc_pd_resp query_pd;
		struct ib_uverbs_get_context_resp context;
		struct ib_uverbs_query_port_resp query_port;
		struct ib_uverbs_reg_mr_resp mr;
		struct ib_uverbs_alloc_mw_resp mw;
		struct ib_uverbs_create_cq_resp cq;
		struct ib_uverbs_create_srq_resp srq;
		struct ib_uverbs_create_qp_resp qp;
	} reply;

	size_t private_size;	/* write() rounds both down to whole words */
	size_t private_room;
	union {
		uint8_t bytes[MAX_PRIVATE];
		uint32_t words[MAX_PRIVATE / 4];
		struct mthca_reg_mr mr;
		struct mthca_create_cq cq;
		struct mthca_resize_cq resize;
		struct mthca_create_srq srq;
		struct mthca_create_qp qp;
	} private_request;
	union private_reply private_reply;
};

/* The handle, for a verb that takes nothing else but the address of its reply */
#define SUBJECT(call) ((call)->request.words[verbs[(call)->verb].reply_size ? 2 : 0])

struct call blank_call(int fd, enum verb verb, enum route route);
/* How many bytes of the private reply the driver is asked for */
size_t offered_room(const struct call *call);
/* Makes one system call, and returns its errno. */
int send_call(struct call *call);

#endif
