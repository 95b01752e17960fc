/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Mailboxes of the bring-up commands (hardware reference: init.md). */
#ifndef MTHCA_HW_INIT_H
#define MTHCA_HW_INIT_H

#include <linux/stddef.h>

#include "hw/cmd.h"

struct mthca_query_fw {
	__be16 pages;			/* mem-free */
	__be16 major;
	__be16 subminor;
	__be16 minor;
	u8 reserved0[7];
	u8 log_max_commands;
	__be32 flags;
#define MTHCA_FW_CMD_DOORBELL		BIT(0)
	__be32 reserved1[3];
	union {
		__be64 ddr_area_start;	/* Tavor mode */
		__be64 clear_int;	/* mem-free */
	};
	__be64 ddr_area_end;
	__be64 error_buffer;
	__be32 error_words;
	__be32 reserved2;
	__be64 eq_arm;			/* mem-free */
	__be64 eq_consumer;		/* mem-free */
	__be16 doorbell_offset[MTHCA_CMD_DOORBELL_WORDS];
	__be64 doorbell_base;
};

static_assert(sizeof(struct mthca_query_fw) == 0x68);

struct mthca_query_ddr {
	__be64 start;
	__be64 end;
	__be32 flags;
#define MTHCA_DDR_INTEGRITY		GENMASK(1, 0)
#define MTHCA_DDR_CORRECTS		3
	__be32 reserved;
};

static_assert(sizeof(struct mthca_query_ddr) == 0x18);

/* Only the fields that the driver acts on have masks. */
struct mthca_query_limits {
	__be32 reserved0[4];
	__be32 qp;
#define MTHCA_LIM_LOG_SRQ_WQES		GENMASK(31, 24)
#define MTHCA_LIM_LOG_QP_WQES		GENMASK(23, 16)
#define MTHCA_LIM_LOG_RSVD_QPS		GENMASK(11, 8)
#define MTHCA_LIM_LOG_QPS		GENMASK(4, 0)
	__be32 srq;
#define MTHCA_LIM_LOG_RSVD_SRQS		GENMASK(31, 28)
#define MTHCA_LIM_LOG_SRQS		GENMASK(20, 16)
	__be32 cq;
#define MTHCA_LIM_LOG_CQES		GENMASK(23, 16)
#define MTHCA_LIM_LOG_RSVD_CQS		GENMASK(11, 8)
#define MTHCA_LIM_LOG_CQS		GENMASK(4, 0)
	__be32 eq;
#define MTHCA_LIM_LOG_MPTS		GENMASK(21, 16)
#define MTHCA_LIM_RSVD_EQS		GENMASK(11, 8)
	__be32 memory;
#define MTHCA_LIM_LOG_RSVD_MTTS		GENMASK(31, 28)
#define MTHCA_LIM_LOG_RSVD_MPTS		GENMASK(11, 8)
#define MTHCA_LIM_LOG_MTTS		GENMASK(5, 0)
	__be32 av;
	__be32 read_depth;
#define MTHCA_LIM_LOG_REQUESTER		GENMASK(21, 16)
	__be32 rdb;
	__be32 srq_resize;
	__be32 port;
#define MTHCA_LIM_ACK_DELAY		GENMASK(20, 16)
#define MTHCA_LIM_LINK			GENMASK(15, 4)	/* MTU, width, VLs */
#define MTHCA_LIM_PORTS			GENMASK(3, 0)
	__be32 gid;
#define MTHCA_LIM_LOG_GIDS		GENMASK(3, 0)
	__be32 pkey;
#define MTHCA_LIM_RATES			GENMASK(31, 16)
#define MTHCA_LIM_LOG_PKEYS		GENMASK(3, 0)
	__be32 reserved1;
	__be32 flags;
#define MTHCA_CAP_PORT_CHECK		BIT(20)
#define MTHCA_CAP_RAW_MULTICAST		BIT(19)
#define MTHCA_CAP_ATOMIC		BIT(18)
#define MTHCA_CAP_MIGRATION		BIT(17)
#define MTHCA_CAP_WINDOWS		BIT(16)
#define MTHCA_CAP_QKEY_COUNTER		BIT(9)
#define MTHCA_CAP_PKEY_COUNTER		BIT(8)
#define MTHCA_CAP_CHECKSUM		BIT(7)
#define MTHCA_CAP_SRQ			BIT(6)
	__be32 uar;
#define MTHCA_LIM_RSVD_UARS		GENMASK(31, 28)
#define MTHCA_LIM_LOG_UAR_MIB		GENMASK(21, 16)
#define MTHCA_LIM_LOG_PAGE		GENMASK(7, 0)
	__be32 reserved2;
	__be32 send_wqe;
	__be32 recv_wqe;		/* mem-free */
#define MTHCA_LIM_WQE_SGES		GENMASK(23, 16)
#define MTHCA_LIM_WQE_SIZE		GENMASK(15, 0)
	__be32 reserved3[2];
	__be32 multicast;
#define MTHCA_LIM_LOG_MCGS		GENMASK(7, 0)
	__be32 pd;
#define MTHCA_LIM_RSVD_PDS		GENMASK(31, 28)
	__be32 reserved4[6];
	__be16 eec_size;
	__be16 qpc_size;
	__be16 eeec_size;
	__be16 eqpc_size;
	__be16 eqc_size;
	__be16 cqc_size;
	__be16 srqc_size;
	__be16 uar_scratch_size;
	__be16 mtt_size;		/* mem-free */
	__be16 mpt_size;		/* mem-free */
	__be32 reserved5[3];
	__be64 max_icm_size;		/* mem-free */
};

static_assert(offsetof(struct mthca_query_limits, flags) == 0x44);
static_assert(sizeof(struct mthca_query_limits) == 0xa8);

#define MTHCA_BOARD_ID_LEN		64

struct mthca_query_adapter {
	__be32 reserved0[2];
	__be32 revision;		/* Tavor mode */
	__be32 reserved1;
	u8 int_pin;
	u8 reserved2[15];
	/* Vendor data. Topspin marks both ends and has its own board ID. */
	__be16 first_mark;
#define MTHCA_TOPSPIN_MARK		0x05ad
	u8 reserved3[30];
	char topspin_id[MTHCA_BOARD_ID_LEN];
	u8 reserved4[112];
	union {
		u8 board_id[16];	/* each group of four is reversed */
		struct {
			u8 reserved5[14];
			__be16 last_mark;
		};
	};
};

static_assert(sizeof(struct mthca_query_adapter) == 0x100);

/* The bases of the QP, EE, SRQ, CQ and EQ tables hold log2(entries) too. */
struct mthca_init_hca {
	__be32 reserved0[3];
	__be32 key_flags;
#define MTHCA_HCA_SINAI_KEYS		BIT(0)
	__be32 reserved1;
	__be32 flags;
#define MTHCA_HCA_CHECKSUM		GENMASK(5, 3)
#define MTHCA_HCA_BIG_ENDIAN		BIT(1)
#define MTHCA_HCA_PORT_CHECK		BIT(0)
	__be64 reserved2[3];
	__be64 qpc;
	__be64 reserved3;
	__be64 eec;
	__be64 srqc;
	__be64 cqc;
	__be64 reserved4;
	__be64 eqpc;
	__be64 reserved5;
	__be64 eeec;
	__be64 reserved6;
	__be64 eqc;
	__be64 reserved7;
	__be64 rdb;
	__be64 reserved8[5];
	__be64 mcg;
	__be64 reserved9;
	__be32 log_mcg_entry_size;
	__be32 mcg_buckets;
	__be32 log_mcg_entries;
	__be32 reserved10[5];
	__be64 mpt;
	__be32 translation;
#define MTHCA_HCA_LOG_SEGMENT		GENMASK(18, 16)	/* Tavor mode */
#define MTHCA_HCA_MIN_SEGMENT_SHIFT	3
#define MTHCA_HCA_LOG_MPTS		GENMASK(5, 0)
	__be32 reserved11;
	__be64 mtt;
	__be64 reserved12[4];
	__be32 uar;
#define MTHCA_HCA_LOG_UARC_PAGES	GENMASK(21, 16)	/* mem-free */
#define MTHCA_HCA_LOG_UARS		GENMASK(11, 8)	/* mem-free */
#define MTHCA_HCA_LOG_UAR_PAGES		GENMASK(7, 0)
	__be32 reserved13;
	__be64 uar_scratch;
	__be64 uarc;			/* mem-free */
};

static_assert(offsetof(struct mthca_init_hca, mcg) == 0xc0);
static_assert(sizeof(struct mthca_init_hca) == 0x140);

struct mthca_init_port {
	__be32 link;			/* MTHCA_LIM_LINK */
	__be32 gids;
	__be32 pkeys;
};

static_assert(sizeof(struct mthca_init_port) == 12);

struct mthca_set_port {
	__be32 flags;
#define MTHCA_PORT_CLEAR_QKEY_COUNT	BIT(0)
	__be32 capabilities;
};

static_assert(sizeof(struct mthca_set_port) == 8);

#endif /* MTHCA_HW_INIT_H */
