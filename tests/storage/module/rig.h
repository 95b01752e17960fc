/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A kernel consumer that tries keys out. */
#ifndef STALE_KEYS_RIG_H
#define STALE_KEYS_RIG_H

#include <rdma/ib_verbs.h>

#define REGION_PAGES	16
#define REGION_BYTES	(REGION_PAGES * PAGE_SIZE)
#define DEPTH		32
#define READ_WRITE	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE)

/* Each function that returns bool has logged the cause if it returns false. */
#define holds(condition) ({						\
	bool result = (condition);					\
									\
	if (!result)							\
		pr_err("stale-keys: %s: not true: %s\n", __func__, #condition); \
	result;								\
})

struct buffer {
	u8 *bytes;
	dma_addr_t addr;
};

struct queue {
	struct ib_qp *qp;
	struct ib_cq *sends, *receives;
	atomic_t events;		/* of sends */
};

/* A registration, as a peer would know it */
struct grant {
	u32 key;
	u64 start, length;
	u8 *bytes;
};

/* When consumers change a key's low byte */
enum key_style { BEFORE_MAPPING, AFTER_MAPPING, FROM_A_COUNTER };

struct rig {
	struct ib_device *device;
	struct ib_pd *pd;
	struct queue owner;		/* registers, invalidates, and sends to itself */
	struct queue peer, responder;	/* the two ends that use the keys */
	struct ib_mr *mr, *neighbour;
	struct buffer pages[2], neighbours_pages, peers_pages;
	struct grant grant;		/* the latest of mr */
};

extern struct rig rig;

bool open_owner(void);
bool open_region(void);
bool rig_open(void);
bool rig_close(void);

bool prepare_registration(struct ib_reg_wr *wr, struct grant *grant, struct ib_mr *mr,
			  const struct buffer *buffer, u32 offset, u32 length,
			  enum key_style style);
bool register_now(struct ib_reg_wr *wr, struct grant *grant);
struct ib_send_wr invalidation(u32 key, int flags);
bool post(struct ib_send_wr *wr);
bool post_with_a_send(struct ib_send_wr *wr);
bool await(struct ib_cq *cq, struct ib_wc *wc);
bool completes(struct ib_cq *cq, enum ib_wc_opcode opcode);
bool send_arrives(void);

bool post_access(enum ib_wr_opcode opcode, const struct grant *grant, s64 offset, u32 length);
bool connect_peer(void);
bool is_allowed(enum ib_wr_opcode opcode, const struct grant *grant, s64 offset, u32 length);
bool is_denied(enum ib_wr_opcode opcode, const struct grant *grant, s64 offset, u32 length);
bool key_works(const struct grant *grant);
bool key_is_dead(const struct grant *grant);

#endif
