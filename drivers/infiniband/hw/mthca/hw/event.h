/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Event queues and their entries (hardware reference: eq.md). */
#ifndef MTHCA_HW_EVENT_H
#define MTHCA_HW_EVENT_H

#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/types.h>

#define MTHCA_EQ_MAX_ENTRIES		BIT(17)

struct mthca_eqc {
	__be32 flags;
#define MTHCA_EQC_DEVICE_OWNED		BIT(24)
#define MTHCA_EQC_TRANSLATE		BIT(18)
#define MTHCA_EQC_STATE			GENMASK(11, 8)
#define MTHCA_EQC_TAVOR_ARMED		1
#define MTHCA_EQC_MEMFREE_ARMED		9
	__be32 start[2];
	__be32 size_uar;
#define MTHCA_EQC_LOG_SIZE		GENMASK(28, 24)
#define MTHCA_EQC_UAR			GENMASK(23, 0)	/* Tavor mode */
	__be32 tavor_pd;
	__be32 interrupt;		/* a pin, or this plus a vector: */
#define MTHCA_EQC_MSIX			0x80
#define MTHCA_EQC_PINS			64
	__be32 memfree_pd;
	__be32 lkey;
	__be32 reserved0[2];
	__be32 consumer;
	__be32 producer;
	__be32 reserved1[4];
};

static_assert(sizeof(struct mthca_eqc) == 0x40);

enum mthca_event {
	MTHCA_EVENT_COMPLETION		= 0x00,
	MTHCA_EVENT_MIGRATED		= 0x01,
	MTHCA_EVENT_ESTABLISHED		= 0x02,
	MTHCA_EVENT_DRAINED		= 0x03,
	MTHCA_EVENT_CQ_FAULT		= 0x04,
	MTHCA_EVENT_QP_FAULT		= 0x05,
	MTHCA_EVENT_EE_FAULT		= 0x06,
	MTHCA_EVENT_MIGRATION_FAILED	= 0x07,
	MTHCA_EVENT_CATASTROPHE		= 0x08,
	MTHCA_EVENT_PORT		= 0x09,
	MTHCA_EVENT_COMMAND		= 0x0a,
	MTHCA_EVENT_ECC			= 0x0e,
	MTHCA_EVENT_OVERFLOW		= 0x0f,
	MTHCA_EVENT_BAD_REQUEST		= 0x10,
	MTHCA_EVENT_BAD_ACCESS		= 0x11,
	MTHCA_EVENT_SRQ_FAULT		= 0x12,
	MTHCA_EVENT_LAST_WQE		= 0x13,
	MTHCA_EVENT_SRQ_LIMIT		= 0x14,
};

#define MTHCA_COMMAND_EVENTS		BIT_ULL(MTHCA_EVENT_COMMAND)	/* for MAP_EQ */

struct mthca_eqe {
	u8 reserved0;
	u8 type;
	u8 reserved1;
	u8 subtype;
#define MTHCA_PORT_EVENT_DOWN		1
#define MTHCA_PORT_EVENT_ACTIVE		4
#define MTHCA_ECC_EVENT_FIRST_DEBUG	0xf0	/* from here up, not about memory */
	__be32 object;
#define MTHCA_EQE_NUMBER		GENMASK(23, 0)	/* QP, CQ or SRQ */
#define MTHCA_EQE_TOKEN			GENMASK(15, 0)
	__be32 reserved2;
	__be32 detail;
#define MTHCA_EQE_PORT			GENMASK(29, 28)
#define MTHCA_EQE_STATUS		GENMASK(7, 0)	/* command or CQ */
#define MTHCA_CQ_FAULT_OVERRUN		1
	union {
		__be64 result;
		struct {
			__be32 reserved4;
			__be32 ecc;
#define MTHCA_EQE_ECC_OVERFLOW		BIT(31)
#define MTHCA_EQE_ECC_WRONG_BIT		(BIT(3) | BIT(0))	/* in either half */
		};
	};
	u8 reserved3[7];
	u8 owner;
#define MTHCA_EQE_DEVICE_OWNED		BIT(7)
};

static_assert(sizeof(struct mthca_eqe) == 32);

#endif /* MTHCA_HW_EVENT_H */
