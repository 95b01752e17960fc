/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The provider's objects. Documentation/provider.md explains the design. */
#ifndef MTHCA_PROVIDER_H
#define MTHCA_PROVIDER_H

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include <ccan/list.h>
#include <infiniband/driver.h>
#include <rdma/mthca-abi.h>

#include "backlog.h"
#include "datapath.h"
#include "lock.h"
#include "refusal.h"

/* The largest CQ ring has 2^17 entries. */
#define MTHCA_CQ_MAX_ORDER 17

/* The low half of the resource_type that a parent domain's allocator sees. */
enum mthca_buf_kind {
	MTHCA_BUF_INTERNAL,
	MTHCA_BUF_QP,
	MTHCA_BUF_SRQ,
	MTHCA_BUF_CQ,
};

struct mthca_page_pool {
	pthread_mutex_t mutex;		/* guards the list and its blocks */
	struct list_head blocks;	/* those that have room */
};

/* Zeroed whole pages for the card to read or write, kept out of fork(). */
struct mthca_buf {
	void *addr;
	size_t size;
	size_t length;			/* what the card may reach of it */
	struct mthca_pd *allocator;	/* NULL if the pages are our own */
	struct mthca_page_block *block;	/* if they are part of one */
	enum mthca_buf_kind kind;
	struct verbs_mr mr;
};

/* Tavor mode has no doorbell records, and leaves all but the type zero. */
struct mthca_record {
	struct mthca_db_record *words;
	uint32_t index;
	enum mthca_record_type type;
};

struct mthca_record_group {
	uint32_t pages;
	uint32_t free_count;
	uint32_t first_free;
};

struct mthca_record_pool {
	pthread_mutex_t mutex;		/* guards all the rest */
	uint32_t page_count;
	struct mthca_buf *pages;
	uint32_t *next_free;		/* by record index */
	struct mthca_record_group low;
	struct mthca_record_group high;
};

/* Finds the QP of a CQE. Pollers read it under their CQ's lock alone. */
struct mthca_qp_table {
	struct mthca_qp **entries;
	uint32_t mask;
	pthread_mutex_t mutex;		/* guards changes to the entries */
};

struct mthca_context {
	struct verbs_context verbs;
	bool memfree;			/* or else in Tavor mode */
	struct ibv_device_attr limits;
	void *uar;
	const struct mthca_status_page *status;
	struct mthca_pd *cq_pd;		/* a CQ has no PD, but its ring needs one */
	struct mthca_page_pool pages;
	struct mthca_qp_table qps;
	struct mthca_record_pool records;
};

struct mthca_td {
	struct ibv_td ibv;
	atomic_uint users;
};

/* A protection domain, or a parent domain wrapped around one. */
struct mthca_pd {
	struct ibv_pd ibv;
	uint32_t number;
	atomic_uint users;		/* those that the kernel cannot count */
	struct mthca_pd *base;		/* itself, unless a parent domain */
	struct ibv_parent_domain_init_attr parent;
	pthread_mutex_t av_mutex;	/* guards the pages of address vectors */
	struct list_head av_pages;	/* those that have room */
};

struct mthca_ah {
	struct ibv_ah ibv;
	struct mthca_av_home *home;	/* Tavor mode */
	/* The start of a UD segment, ready to copy in either mode. */
	union {
		struct mthca_av av;
		struct mthca_av_pointer av_pointer;
	};
};

/*
 * A send, receive or shared receive queue: WQEs in numbered slots. The slots of
 * an SQ or RQ are used in a circle, and those of an SRQ in order of completion.
 */
struct mthca_wq {
	struct mthca_lock lock;		/* between posters; pollers never take it */
	uint32_t head;			/* the slot to post next */
	uint32_t posted;
	struct mthca_wqe_header *last;	/* the WQE that links to the head */

	/* Only pollers change these two. */
	atomic_uint retired;
	uint32_t lap;			/* WQEs posted before the lap that is retiring */

	enum mthca_refusal barred;	/* why the QP takes no request, if so */
	bool memfree;
	bool shared;
	uint32_t slots;
	uint32_t capacity;
	uint32_t max_sge;
	uint32_t log_stride;
	uint32_t base;			/* of slot 0, as the card addresses it */
	uint32_t number;		/* QPN or SRQN */
	void *buffer;			/* address 0, to the card */
	uint64_t *wr_ids;		/* by slot; a QP's SQ continues its RQ's */
	void *doorbell;
	struct mthca_record record;
	const struct mthca_status_page *status;
	struct ibv_context *context;
};

struct mthca_srq {
	struct verbs_srq verbs;
	struct mthca_wq wq;
	uint32_t *successors;		/* the list of free slots, from the head */
	uint32_t tail;			/* its last, which cannot be posted */
	struct mthca_lock tail_lock;	/* between the pollers of several CQs */
	struct mthca_cq *only_cq;	/* if set, its lock guards the tail instead */
	struct mthca_lock qps_lock;	/* for changing only_cq and qp_count */
	unsigned int qp_count;
	struct mthca_buf buf;
};

/* A send WQE does not describe itself. The WQE before it holds this. */
struct mthca_link {
	uint32_t opcode;
	uint32_t size;			/* units, and MTHCA_LINK_FENCE */
};

/* The requests built since ibv_wr_start(). */
struct mthca_draft {
	uint32_t count;
	enum mthca_refusal refusal;	/* the first, which dooms them all */
	struct mthca_link *links;	/* one for each request */

	/* Of the latest request */
	uint32_t slot;
	unsigned int setters;		/* a set of enum setter */
	void *data;			/* where its data goes */
};

/* What an ibv_wr_opcode means on one QP. */
struct mthca_operation {
	uint32_t bad_flags;		/* all, if the QP lacks the opcode */
	uint8_t hw_opcode;
	uint8_t parts;			/* a set of enum mthca_wqe_part */
	uint8_t data_offset;		/* in the WQE */
};

#define MTHCA_OPERATIONS (IBV_WR_ATOMIC_FETCH_AND_ADD + 1)

struct mthca_qp {
	struct verbs_qp verbs;
	struct mthca_wq sq;
	struct mthca_wq rq;
	struct mthca_operation operations[MTHCA_OPERATIONS];
	uint32_t max_inline;
	bool dying;			/* under the QP table's mutex */
	struct mthca_qp *next_aside;	/* see qp_new_in_table() */
	struct mthca_draft draft;
	struct mthca_buf buf;
};

/* What is the same in every request to arm a CQ. */
struct mthca_arming {
	uint64_t doorbell;
	uint32_t tag;			/* of a mem-free card's record */
};

struct mthca_cq {
	struct verbs_cq verbs;
	struct mthca_lock lock;
	struct mthca_cqe *_Atomic next;	/* to poll; also read without the lock */
	struct mthca_cqe *ring;
	struct mthca_cqe *ring_end;
	uint32_t qp_mask;
	struct mthca_qp **qps;		/* the context's table */
	const struct mthca_status_page *status;
	void *doorbell;
	uint32_t number;
	bool memfree;

	/* Mem-free */
	atomic_uint consumed;		/* as in the record */
	atomic_uint arm_sequence;
	struct mthca_record consumer_record;
	struct mthca_record arm_record;

	struct mthca_backlog backlog;	/* Tavor mode */
	struct mthca_arming arming[2];	/* by whether for solicited completions only */

	/* Between ibv_start_poll() and ibv_end_poll() */
	struct ibv_wc current;
	uint32_t taken;			/* entries that are yet to be handed back */

	struct mthca_pd *domain;	/* the parent domain, if any */
	unsigned int order;
	struct mthca_buf *rings[MTHCA_CQ_MAX_ORDER + 1];	/* by order */
};

static inline struct mthca_context *mthca_context_of(struct ibv_context *ibctx)
{
	return container_of(ibctx, struct mthca_context, verbs.context);
}

static inline struct mthca_pd *mthca_pd_of(struct ibv_pd *ibpd)
{
	return container_of(ibpd, struct mthca_pd, ibv);
}

static inline struct mthca_ah *mthca_ah_of(struct ibv_ah *ibah)
{
	return container_of(ibah, struct mthca_ah, ibv);
}

static inline struct mthca_cq *mthca_cq_of(struct ibv_cq *ibcq)
{
	return container_of(ibcq, struct mthca_cq, verbs.cq);
}

static inline struct mthca_qp *mthca_qp_of(struct ibv_qp *ibqp)
{
	return container_of(ibqp, struct mthca_qp, verbs.qp);
}

static inline struct mthca_srq *mthca_srq_of(struct ibv_srq *ibsrq)
{
	return container_of(ibsrq, struct mthca_srq, verbs.srq);
}

static inline struct mthca_wq *mthca_qp_recv_queue(struct mthca_qp *qp)
{
	return qp->verbs.qp.srq ? &mthca_srq_of(qp->verbs.qp.srq)->wq : &qp->rq;
}

/* The queues of a thread domain are used by one thread at a time. */
static inline bool mthca_pd_needs_locks(const struct mthca_pd *pd)
{
	return !pd->parent.td;
}

/* How a verb that returns a pointer fails. */
static inline void *mthca_fail(int err)
{
	errno = err;
	return NULL;
}

/* How a control verb that returns an error fails. Programs read errno too. */
static inline int mthca_error(int err)
{
	errno = err;
	return err;
}

/* Says why a verb is refused, at VERBS_LOG_LEVEL=4. Sets errno, and is @err. */
#define mthca_refuse(ibctx, err, format, ...)                                  \
	({                                                                     \
		verbs_debug(verbs_get_ctx(ibctx), format "\n", ##__VA_ARGS__); \
		mthca_error(err);                                              \
	})

/* The core has two ways to say that the driver lacks an ioctl method. */
static inline int mthca_ioctl_error(int err)
{
	return err == EPROTONOSUPPORT || err == ENOTTY ? EOPNOTSUPP : err;
}

/* The least n for which 2^n >= count. */
static inline unsigned int mthca_order(uint32_t count)
{
	return count > 1 ? ilog32(count - 1) : 0;
}

/* Unless they say otherwise, functions that return int return 0 or an errno. */

/* pages.c */
size_t mthca_page_size(void);
void mthca_page_pool_init(struct mthca_page_pool *pool);
void *mthca_pages_get(struct mthca_page_pool *pool, size_t size, struct mthca_page_block **block);
void mthca_pages_put(void *addr, size_t size, struct mthca_page_block *block);

/* buf.c */
int mthca_buf_alloc(struct mthca_buf *buf, struct mthca_pd *domain,
		    enum mthca_buf_kind kind, size_t length);
int mthca_buf_register(struct mthca_buf *buf, struct mthca_pd *pd);
void mthca_buf_retire(struct mthca_buf *buf);
void mthca_buf_free(struct mthca_buf *buf);

/* record.c */
int mthca_record_pool_init(struct mthca_context *ctx, uint32_t bytes);
void mthca_record_pool_free(struct mthca_record_pool *pool);
int mthca_record_get(struct mthca_context *ctx, struct mthca_record *record,
		     enum mthca_record_type type);
uint64_t mthca_record_page(const struct mthca_record *record);
void mthca_record_assign(struct mthca_record *record, uint32_t number);
void mthca_record_put(struct mthca_context *ctx, struct mthca_record *record);

/* qp_table.c */
int mthca_qp_table_init(struct mthca_context *ctx, uint32_t size);
void mthca_qp_table_free(struct mthca_qp_table *table);
int mthca_qp_table_add(struct mthca_qp_table *table, struct mthca_qp *qp);
void mthca_qp_table_set_dying(struct mthca_qp_table *table, struct mthca_qp *qp,
			      bool dying);
void mthca_qp_table_remove(struct mthca_qp_table *table, struct mthca_qp *qp);

/* pd.c */
struct ibv_pd *mthca_pd_alloc(struct ibv_context *ibctx);
struct ibv_pd *mthca_pd_alloc_parent(struct ibv_context *ibctx,
				     struct ibv_parent_domain_init_attr *attr);
struct ibv_pd *mthca_pd_import(struct ibv_context *ibctx, uint32_t handle);
void mthca_pd_unimport(struct ibv_pd *ibpd);
void mthca_pd_put(struct mthca_pd *pd);
int mthca_pd_dealloc(struct ibv_pd *ibpd);
struct ibv_td *mthca_td_alloc(struct ibv_context *ibctx,
			      struct ibv_td_init_attr *attr);
int mthca_td_dealloc(struct ibv_td *ibtd);

/* mr.c */
struct ibv_mr *mthca_mr_reg(struct ibv_pd *ibpd, void *addr, size_t length,
			    uint64_t iova, int access);
struct ibv_mr *mthca_mr_reg_dmabuf(struct ibv_pd *ibpd, uint64_t offset,
				   size_t length, uint64_t iova, int fd,
				   int access);
int mthca_mr_rereg(struct verbs_mr *vmr, int flags, struct ibv_pd *ibpd,
		   void *addr, size_t length, int access);
struct ibv_mr *mthca_mr_import(struct ibv_pd *ibpd, uint32_t handle);
void mthca_mr_unimport(struct ibv_mr *ibmr);
int mthca_mr_dereg(struct verbs_mr *vmr);
struct ibv_mw *mthca_mw_alloc(struct ibv_pd *ibpd, enum ibv_mw_type type);
int mthca_mw_dealloc(struct ibv_mw *ibmw);

/* ah.c */
struct ibv_ah *mthca_ah_create(struct ibv_pd *ibpd, struct ibv_ah_attr *attr);
int mthca_ah_destroy(struct ibv_ah *ibah);

/* cq.c */
struct ibv_cq *mthca_cq_create(struct ibv_context *ibctx, int cqe,
			       struct ibv_comp_channel *channel, int vector);
struct ibv_cq_ex *mthca_cq_create_ex(struct ibv_context *ibctx,
				     struct ibv_cq_init_attr_ex *attr);
int mthca_cq_resize(struct ibv_cq *ibcq, int cqe);
int mthca_cq_destroy(struct ibv_cq *ibcq);
void mthca_cq_sweep(struct mthca_cq *cq, struct mthca_qp *qp);

/* notify.c */
void mthca_cq_init_arming(struct mthca_cq *cq);
int mthca_cq_arm_tavor(struct ibv_cq *ibcq, int solicited_only);
int mthca_cq_arm_memfree(struct ibv_cq *ibcq, int solicited_only);
void mthca_cq_count_event(struct ibv_cq *ibcq);

/* poll.c */
int mthca_poll_cq_tavor(struct ibv_cq *ibcq, int max, struct ibv_wc *wc);
int mthca_poll_cq_memfree(struct ibv_cq *ibcq, int max, struct ibv_wc *wc);
int mthca_cq_step(struct mthca_cq *cq, struct ibv_wc *wc);

/* poll_ex.c */
void mthca_cq_init_ex(struct mthca_cq *cq);

/* qp.c */
struct ibv_qp *mthca_qp_create(struct ibv_pd *ibpd,
			       struct ibv_qp_init_attr *attr);
struct ibv_qp *mthca_qp_create_ex(struct ibv_context *ibctx,
				  struct ibv_qp_init_attr_ex *attr);
int mthca_qp_query(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask,
		   struct ibv_qp_init_attr *init_attr);
int mthca_qp_modify(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask);
int mthca_qp_destroy(struct ibv_qp *ibqp);

/* srq.c */
struct ibv_srq *mthca_srq_create(struct ibv_pd *ibpd,
				 struct ibv_srq_init_attr *attr);
int mthca_srq_query(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr);
int mthca_srq_modify(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr,
		     int mask);
int mthca_srq_destroy(struct ibv_srq *ibsrq);
void mthca_srq_add_qp(struct mthca_srq *srq, struct mthca_cq *recv_cq);
void mthca_srq_remove_qp(struct mthca_srq *srq);

/* operation.c */
uint32_t mthca_opcodes_of(enum ibv_qp_type type);
void mthca_qp_init_operations(struct mthca_qp *qp);

/* send.c */
int mthca_post_send_tavor(struct ibv_qp *ibqp, struct ibv_send_wr *wr,
			  struct ibv_send_wr **bad_wr);
int mthca_post_send_memfree(struct ibv_qp *ibqp, struct ibv_send_wr *wr,
			    struct ibv_send_wr **bad_wr);

/* bind.c */
int mthca_mw_bind(struct ibv_qp *ibqp, struct ibv_mw *mw,
		  struct ibv_mw_bind *bind);

/* send_ex.c */
int mthca_qp_init_ex(struct mthca_qp *qp);

/* recv.c */
int mthca_post_recv_tavor(struct ibv_qp *ibqp, struct ibv_recv_wr *wr,
			  struct ibv_recv_wr **bad_wr);
int mthca_post_recv_memfree(struct ibv_qp *ibqp, struct ibv_recv_wr *wr,
			    struct ibv_recv_wr **bad_wr);
int mthca_post_srq_recv_tavor(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr,
			      struct ibv_recv_wr **bad_wr);
int mthca_post_srq_recv_memfree(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr,
				struct ibv_recv_wr **bad_wr);

#endif
