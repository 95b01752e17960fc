/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Table entries as commands carry them (hardware reference: memory.md,
 * cq.md, srq.md, qp.md and multicast.md).
 */
#ifndef MTHCA_HW_CONTEXT_H
#define MTHCA_HW_CONTEXT_H

#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/stddef.h>
#include <linux/types.h>

#include "hw/wqe.h"

/* QP, CQ, SRQ and PD numbers, and PSNs */
#define MTHCA_NUMBER_MASK		GENMASK(23, 0)

struct mthca_mpt_entry {
	__be32 flags;
#define MTHCA_MPT_SOFTWARE_OWNED	GENMASK(31, 28)
#define MTHCA_MPT_MEMORY_CYCLES		BIT(17)
#define MTHCA_MPT_BINDABLE		BIT(15)
#define MTHCA_MPT_ATOMIC		BIT(14)
#define MTHCA_MPT_REMOTE_WRITE		BIT(13)
#define MTHCA_MPT_REMOTE_READ		BIT(12)
#define MTHCA_MPT_LOCAL_WRITE		BIT(11)
#define MTHCA_MPT_LOCAL_READ		BIT(10)
#define MTHCA_MPT_PHYSICAL		BIT(9)
#define MTHCA_MPT_REGION		BIT(8)
	__be32 log_pages;		/* page size, in firmware's pages */
	__be32 key;			/* table form */
/* With Sinai keys, the first of these bits must equal the second. */
#define MTHCA_KEY_SINAI_COPY		BIT(23)
#define MTHCA_KEY_SINAI_SOURCE		BIT(3)
	__be32 pd;
	__be64 start;
	__be64 length;
	__be32 window_lkey;
	__be32 windows;
	__be32 window_limit;
	__be32 mtt_hi;
	__be32 mtt_lo;
	__be32 reserved[3];
};

static_assert(sizeof(struct mthca_mpt_entry) == 0x40);

/* RESIZE_CQ takes this too, with only the size and the key. */
struct mthca_cqc {
	__be32 flags;
#define MTHCA_CQC_STATUS		GENMASK(31, 28)
#define MTHCA_CQC_OVERRUN		9
#define MTHCA_CQC_WRITE_FAILED		10
#define MTHCA_CQC_TRANSLATE		BIT(18)
	__be32 start[2];
	__be32 size_uar;
#define MTHCA_CQC_LOG_SIZE		GENMASK(28, 24)
#define MTHCA_CQC_UAR			GENMASK(23, 0)
	__be32 error_eq;
	__be32 completion_eq;
	__be32 pd;
	__be32 lkey;
	__be32 last_notified;
	__be32 last_solicited;
	__be32 consumer;
	__be32 producer;
	__be32 cqn;
	__be32 consumer_record;		/* mem-free */
	__be32 arm_record;		/* mem-free */
	__be32 reserved;
};

static_assert(sizeof(struct mthca_cqc) == 0x40);

#define MTHCA_SRQC_LIMIT		GENMASK(31, 16)
#define MTHCA_SRQC_STATE		GENMASK(31, 28)	/* in pd, or in size_srqn if mem-free */
#define MTHCA_SRQC_FAILED		1

struct mthca_srqc_tavor {
	__be32 base_hi;
	__be32 wqe_units;
	__be32 pd;
	__be32 lkey;
	__be32 uar;
	__be32 limit;
	__be32 reserved[2];
};

static_assert(sizeof(struct mthca_srqc_tavor) == 0x20);

struct mthca_srqc_memfree {
	__be32 size_srqn;
#define MTHCA_SRQC_LOG_SIZE		GENMASK(27, 24)
	__be32 lkey;
	__be32 record;
	__be32 stride_uar;
#define MTHCA_SRQC_LOG_UNITS		GENMASK(31, 29)
	__be32 base_hi;
	__be32 first_wqe;
	__be32 pd;
/* Reserved in the vendor's header, but silicon has been seen only with it set. */
#define MTHCA_SRQC_ONE			BIT(24)
	__be32 limit;
	__be32 wqe_counter;
	__be32 reserved[3];
};

static_assert(sizeof(struct mthca_srqc_memfree) == 0x30);

union mthca_srqc {
	struct mthca_srqc_tavor tavor;
	struct mthca_srqc_memfree memfree;
};

/* What an address path has in struct mthca_av instead of PD and size. */
#define MTHCA_PATH_PKEY_INDEX		GENMASK(6, 0)	/* port_pd */
#define MTHCA_PATH_RNR_RETRY		GENMASK(31, 29)	/* lid */
#define MTHCA_PATH_TIMEOUT		GENMASK(31, 27)	/* route */

enum mthca_qp_hw_state {
	MTHCA_QPS_RESET,
	MTHCA_QPS_INIT,
	MTHCA_QPS_RTR,
	MTHCA_QPS_RTS,
	MTHCA_QPS_SQE,
	MTHCA_QPS_SQD,
	MTHCA_QPS_ERR,
	MTHCA_QPS_DRAINING,
};

enum mthca_service {
	MTHCA_SERVICE_RC		= 0,
	MTHCA_SERVICE_UC		= 1,
	MTHCA_SERVICE_UD		= 3,
	MTHCA_SERVICE_MLX		= 7,
};

enum mthca_migration {
	MTHCA_MIGRATION_ARMED		= 0,
	MTHCA_MIGRATION_REARM		= 1,
	MTHCA_MIGRATION_DONE		= 3,
};

/* A QP context with the mask that precedes it in a mailbox. */
struct mthca_qpc {
	__be32 optional;
#define MTHCA_OPT_ALT_PATH		BIT(0)
#define MTHCA_OPT_ACCESS		GENMASK(3, 1)
#define MTHCA_OPT_PKEY_INDEX		BIT(4)
#define MTHCA_OPT_QKEY			BIT(5)
#define MTHCA_OPT_RNR_TIMER		BIT(6)
#define MTHCA_OPT_PATH			BIT(7)
#define MTHCA_OPT_REQUESTER_DEPTH	BIT(8)
#define MTHCA_OPT_RESPONDER_DEPTH	BIT(9)
#define MTHCA_OPT_MIGRATION		BIT(10)
#define MTHCA_OPT_PORT			BIT(11)
#define MTHCA_OPT_RETRY			BIT(12)
#define MTHCA_OPT_ALT_RNR_RETRY		BIT(13)
#define MTHCA_OPT_TIMEOUT		BIT(14)
#define MTHCA_OPT_RNR_RETRY		BIT(15)
#define MTHCA_OPT_SCHEDULE		BIT(16)
	__be32 reserved0;
	__be32 flags;
#define MTHCA_QPC_STATE			GENMASK(31, 28)
#define MTHCA_QPC_SERVICE		GENMASK(18, 16)
#define MTHCA_QPC_MIGRATION		GENMASK(12, 11)
#define MTHCA_QPC_WQE_EVENTS		BIT(8)
	__be32 tavor_schedule;
	__be32 sizes;
#define MTHCA_QPC_MTU			GENMASK(31, 29)
#define MTHCA_QPC_LOG_MESSAGE		GENMASK(28, 24)
#define MTHCA_QPC_LOG_RQ_SIZE		GENMASK(22, 19)	/* from here: mem-free */
#define MTHCA_QPC_LOG_RQ_UNITS		GENMASK(18, 16)
#define MTHCA_QPC_LOG_SQ_SIZE		GENMASK(14, 11)
#define MTHCA_QPC_LOG_SQ_UNITS		GENMASK(10, 8)
#define MTHCA_QPC_SCHEDULE		GENMASK(3, 0)
	__be32 uar;
	__be32 qpn;
	__be32 dest_qpn;
	__be32 reserved1[2];
	struct mthca_av path;
	struct mthca_av alt_path;
	__be32 rdd;
	__be32 pd;
	__be32 base_hi;
	__be32 lkey;
	__be32 requester;
#define MTHCA_QPC_LOG_ACK_INTERVAL	GENMASK(31, 28)
#define MTHCA_QPC_LOG_IN_FLIGHT		GENMASK(27, 24)
#define MTHCA_QPC_RETRY			GENMASK(18, 16)
	__be32 reserved2;
	__be32 send_psn;
	__be32 send_cqn;
	__be32 sq_base;			/* mem-free */
	__be32 sq_record;		/* mem-free */
	__be32 acked_psn;
	__be32 ssn;
	__be32 responder;
#define MTHCA_QPC_NO_CREDITS		BIT(4)
/* These are in both requester and responder. */
#define MTHCA_QPC_LOG_DEPTH		GENMASK(23, 21)
#define MTHCA_QPC_READ			BIT(15)
#define MTHCA_QPC_WRITE			BIT(14)
#define MTHCA_QPC_ATOMIC		BIT(13)
#define MTHCA_QPC_SIGNAL_ALL		BIT(3)
	__be32 recv_psn;
#define MTHCA_QPC_RNR_TIMER		GENMASK(28, 24)
	__be32 rdb;
	__be32 recv_cqn;
	__be32 rq_base;			/* mem-free */
	__be32 rq_record;		/* mem-free */
	__be32 qkey;
	__be32 srq;
#define MTHCA_QPC_HAS_SRQ		BIT(24)
	__be32 msn;
	__be32 wqe_counters;
};

static_assert(offsetof(struct mthca_qpc, requester) == 8 + 0x70);
static_assert(sizeof(struct mthca_qpc) == 8 + 0xb8);

#define MTHCA_MAX_READ_DEPTH		128
#define MTHCA_RDB_ENTRY_SIZE		32

#define MTHCA_MCG_MEMBERS		56

struct mthca_mcg_entry {
	__be32 next;
#define MTHCA_MCG_NEXT			GENMASK(31, 6)
	__be32 reserved[3];
	u8 gid[16];
	__be32 member[MTHCA_MCG_MEMBERS];
#define MTHCA_MCG_VALID			BIT(31)
};

static_assert(sizeof(struct mthca_mcg_entry) == 256);

#endif /* MTHCA_HW_CONTEXT_H */
