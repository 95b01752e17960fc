/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Work queue entries and address vectors (hardware reference: wqe.md).
 *
 * The provider includes this file too, so it includes nothing itself: the
 * includer supplies __be32, __be64, __u8, BIT(), GENMASK() and static_assert().
 */
#ifndef MTHCA_HW_WQE_H
#define MTHCA_HW_WQE_H

/* WQE sizes are counted in units, and a slot is at least MIN_STRIDE bytes. */
#define MTHCA_WQE_UNIT			16
#define MTHCA_WQE_MIN_STRIDE		64
#define MTHCA_WQE_MAX_SIZE		1008

enum mthca_wqe_opcode {
	MTHCA_WQE_NOP			= 0x00,
	MTHCA_WQE_WRITE			= 0x08,
	MTHCA_WQE_WRITE_IMM		= 0x09,
	MTHCA_WQE_SEND			= 0x0a,
	MTHCA_WQE_SEND_IMM		= 0x0b,
	MTHCA_WQE_READ			= 0x10,
	MTHCA_WQE_CMP_SWAP		= 0x11,
	MTHCA_WQE_FETCH_ADD		= 0x12,
	MTHCA_WQE_BIND			= 0x18,
};

/* Starts every WQE. The two link words describe the WQE after this one. */
struct mthca_wqe_header {
	__be32 link_addr;
#define MTHCA_LINK_ADDR			GENMASK(31, 6)
#define MTHCA_LINK_OPCODE		GENMASK(4, 0)
/* Erratum: word 0 of a Tavor-mode receive, or any SRQ WQE, must not be 0. */
#define MTHCA_LINK_RECV_ONE		BIT(0)
	__be32 link_size;
#define MTHCA_LINK_DOORBELL		BIT(7)
#define MTHCA_LINK_FENCE		BIT(6)
#define MTHCA_LINK_UNITS		GENMASK(5, 0)
	__be32 flags;
#define MTHCA_WQE_L4_CSUM		BIT(5)
#define MTHCA_WQE_IP_CSUM		BIT(4)
#define MTHCA_WQE_SIGNALED		BIT(3)
#define MTHCA_WQE_SOLICITED		BIT(1)
#define MTHCA_WQE_SEND_ONE		BIT(0)
/* Special QPs have these beside MTHCA_WQE_SIGNALED, and no others. */
#define MTHCA_MLX_VL15			BIT(17)
#define MTHCA_MLX_KEEP_SLID		BIT(16)
#define MTHCA_MLX_SL			GENMASK(11, 8)
	__be32 imm;
/* Special QPs have this in place of immediate data. */
#define MTHCA_MLX_DLID			GENMASK(31, 16)
};

static_assert(sizeof(struct mthca_wqe_header) == 16, "WQE header");

struct mthca_wqe_data {
	__be32 length;
/* 0 stands for 2 GiB, so an empty entry must be left out. */
#define MTHCA_DATA_LENGTH		GENMASK(30, 0)
	__be32 lkey;
/* Ends a scatter list that does not fill its slot. */
#define MTHCA_LKEY_END			0x100
	__be64 addr;
};

static_assert(sizeof(struct mthca_wqe_data) == 16, "data pointer");

/* The payload follows, padded to a whole unit. */
struct mthca_wqe_inline {
	__be32 length;
#define MTHCA_INLINE			BIT(31)
#define MTHCA_INLINE_LENGTH		GENMASK(9, 0)
};

static_assert(sizeof(struct mthca_wqe_inline) == 4, "inline header");

struct mthca_wqe_remote {
	__be64 addr;
	__be32 rkey;
	__be32 reserved;
};

static_assert(sizeof(struct mthca_wqe_remote) == 16, "remote address");

/* The one data pointer of an atomic has this length. */
#define MTHCA_ATOMIC_BYTES		8

struct mthca_wqe_atomic {
	__be64 swap_add;
	__be64 compare;
};

static_assert(sizeof(struct mthca_wqe_atomic) == 16, "atomic operands");

struct mthca_wqe_bind {
	__be32 access;
#define MTHCA_BIND_ATOMIC		BIT(31)
#define MTHCA_BIND_WRITE		BIT(30)
#define MTHCA_BIND_READ			BIT(29)
	__be32 reserved;
	__be32 new_rkey;
	__be32 region_lkey;
	__be64 start;
	__be64 length;
};

static_assert(sizeof(struct mthca_wqe_bind) == 32, "bind segment");

/* Static rate codes, which mean different rates in the two modes. */
enum mthca_rate {
	MTHCA_RATE_FULL			= 0,
	MTHCA_RATE_TAVOR_2_5_GBPS	= 1,
	MTHCA_RATE_TAVOR_10_GBPS	= 2,
	MTHCA_RATE_TAVOR_5_GBPS		= 3,
	MTHCA_RATE_MEMFREE_QUARTER	= 1,
	MTHCA_RATE_MEMFREE_EIGHTH	= 2,
	MTHCA_RATE_MEMFREE_HALF		= 3,
};

/* Address vector. A QP's address path shares the layout and most fields. */
struct mthca_av {
	__be32 port_pd;
#define MTHCA_AV_PORT			GENMASK(25, 24)
#define MTHCA_AV_PD			GENMASK(23, 0)
	__be32 lid;
#define MTHCA_AV_GRH			BIT(23)
#define MTHCA_AV_PATH_BITS		GENMASK(22, 16)
#define MTHCA_AV_DLID			GENMASK(15, 0)
	__be32 route;
#define MTHCA_AV_GID_INDEX		GENMASK(21, 16)
#define MTHCA_AV_MAX_MSG		GENMASK(13, 12)
#define MTHCA_AV_MAX_MSG_2048		3
#define MTHCA_AV_RATE			GENMASK(10, 8)
#define MTHCA_AV_HOP_LIMIT		GENMASK(7, 0)
	__be32 flow;
#define MTHCA_AV_SL			GENMASK(31, 28)
#define MTHCA_AV_TCLASS			GENMASK(27, 20)
#define MTHCA_AV_FLOW_LABEL		GENMASK(19, 0)
	__be32 dgid[4];
/* MT25208 erratum: the last word of dgid when there is no GRH. */
#define MTHCA_AV_NO_GRH_DGID		2
};

static_assert(sizeof(struct mthca_av) == 32, "address vector");

/* Tavor mode fetches the address vector when it executes the WQE. */
struct mthca_av_pointer {
	__be32 reserved0;
	__be32 lkey;
	__be64 addr;
	__be32 reserved1[4];
};

static_assert(sizeof(struct mthca_av_pointer) == 32, "address vector pointer");

struct mthca_wqe_ud {
	union {
		struct mthca_av av;			/* mem-free */
		struct mthca_av_pointer av_pointer;	/* Tavor mode */
	};
	__be32 dest_qpn;
#define MTHCA_UD_DEST_QPN		GENMASK(23, 0)
	__be32 qkey;
	__be32 reserved[2];
};

static_assert(sizeof(struct mthca_wqe_ud) == 48, "UD segment");

#endif /* MTHCA_HW_WQE_H */
