/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Doorbells and doorbell records (hardware reference: doorbells.md).
 *
 * A doorbell is two big-endian words, W0 at the lower address. Shared with the
 * provider on the same terms as wqe.h.
 */
#ifndef MTHCA_HW_DOORBELL_H
#define MTHCA_HW_DOORBELL_H

/* Offsets in a UAR page. */
#define MTHCA_UAR_SEND			0x10
#define MTHCA_UAR_RECV			0x18	/* Tavor mode */
#define MTHCA_UAR_CQ			0x20
#define MTHCA_UAR_EQ			0x28	/* Tavor mode */

/* Send: address, fence, opcode and units are those of the first WQE. */
#define MTHCA_SEND_W0_ADDR		GENMASK(31, 6)	/* Tavor mode */
#define MTHCA_SEND_W0_COUNT		GENMASK(31, 24)	/* mem-free */
#define MTHCA_SEND_W0_FIRST		GENMASK(23, 8)	/* mem-free */
#define MTHCA_SEND_W0_FENCE		BIT(5)
#define MTHCA_SEND_W0_OPCODE		GENMASK(4, 0)
#define MTHCA_SEND_W1_QPN		GENMASK(31, 8)
#define MTHCA_SEND_W1_UNITS		GENMASK(5, 0)
#define MTHCA_SEND_MAX_BATCH		255		/* mem-free */

/* Receive: 0 units mark an SRQ, and a count of 0 stands for 256. */
#define MTHCA_RECV_W0_ADDR		GENMASK(31, 6)
#define MTHCA_RECV_W0_UNITS		GENMASK(5, 0)
#define MTHCA_RECV_W1_NUMBER		GENMASK(31, 8)
#define MTHCA_RECV_W1_COUNT		GENMASK(7, 0)
#define MTHCA_RECV_MAX_BATCH		256

#define MTHCA_CQ_W0_TAVOR_CMD		GENMASK(31, 24)
#define MTHCA_CQ_W0_MEMFREE_SEQ		GENMASK(29, 28)
#define MTHCA_CQ_W0_MEMFREE_CMD		GENMASK(26, 24)
#define MTHCA_CQ_W0_CQN			GENMASK(23, 0)

enum mthca_cq_tavor_cmd {
	MTHCA_CQ_TAVOR_CONSUME		= 1,	/* W1: entries less one */
	MTHCA_CQ_TAVOR_ARM_NEXT		= 2,	/* W1: MTHCA_CQ_TAVOR_ARM_HERE */
	MTHCA_CQ_TAVOR_ARM_SOLICITED	= 3,
};

#define MTHCA_CQ_TAVOR_ARM_HERE		0xffffffff

/* W1 is the consumer count. */
enum mthca_cq_memfree_cmd {
	MTHCA_CQ_MEMFREE_ARM_SOLICITED	= 1,
	MTHCA_CQ_MEMFREE_ARM_NEXT	= 2,
};

#define MTHCA_EQ_W0_CMD			GENMASK(31, 24)
#define MTHCA_EQ_W0_EQN			GENMASK(5, 0)

enum mthca_eq_tavor_cmd {
	MTHCA_EQ_TAVOR_ARM		= 2,
	MTHCA_EQ_TAVOR_DISARM_CQ	= 3,	/* W1: CQN */
	MTHCA_EQ_TAVOR_SET_CONSUMER	= 4,	/* W1: index within the ring */
};

/* Mem-free only. Records live in pages of 4 KiB, whatever the host uses. */
struct mthca_db_record {
	__be32 counter;
#define MTHCA_RECORD_WQE_COUNT		GENMASK(15, 0)
	__be32 tag;
#define MTHCA_RECORD_NUMBER		GENMASK(31, 8)
#define MTHCA_RECORD_TYPE		GENMASK(7, 5)
#define MTHCA_RECORD_ARM_SEQ		GENMASK(4, 3)
#define MTHCA_RECORD_ARM_CMD		GENMASK(2, 0)
};

static_assert(sizeof(struct mthca_db_record) == 8, "doorbell record");

#define MTHCA_RECORD_PAGE_SIZE		4096
#define MTHCA_RECORDS_PER_PAGE		512

/* CQ_ARM and SQ fill a UAR context from the bottom, the rest from the top. */
enum mthca_record_type {
	MTHCA_RECORD_FREE		= 0,
	MTHCA_RECORD_CQ_CONSUMER	= 1,
	MTHCA_RECORD_CQ_ARM		= 2,
	MTHCA_RECORD_SQ			= 3,
	MTHCA_RECORD_RQ			= 4,
	MTHCA_RECORD_SRQ		= 5,
};

#endif /* MTHCA_HW_DOORBELL_H */
