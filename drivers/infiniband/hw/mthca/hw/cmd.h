/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The firmware command interface (hardware reference: commands.md). */
#ifndef MTHCA_HW_CMD_H
#define MTHCA_HW_CMD_H

#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/types.h>

/* The host command register. A command doorbell takes the same words. */
enum mthca_hcr_word {
	MTHCA_HCR_IN_HI,
	MTHCA_HCR_IN_LO,
	MTHCA_HCR_MODIFIER,
	MTHCA_HCR_OUT_HI,
	MTHCA_HCR_OUT_LO,
	MTHCA_HCR_TOKEN,
	MTHCA_HCR_CONTROL,
	MTHCA_HCR_WORDS
};

#define MTHCA_HCR_TOKEN_VALUE		GENMASK(31, 16)
#define MTHCA_POLLED_TOKEN		0xffff
#define MTHCA_HCR_STATUS		GENMASK(31, 24)
#define MTHCA_HCR_GO			BIT(23)
#define MTHCA_HCR_EVENT			BIT(22)
#define MTHCA_HCR_OP_MODIFIER		GENMASK(15, 12)
#define MTHCA_HCR_OPCODE		GENMASK(11, 0)

#define MTHCA_CMD_DOORBELL_WORDS	8
#define MTHCA_MAILBOX_SIZE		4096

enum mthca_opcode {
	MTHCA_OP_SYS_EN			= 0x001,
	MTHCA_OP_SYS_DIS		= 0x002,
	MTHCA_OP_QUERY_DEV_LIM		= 0x003,
	MTHCA_OP_QUERY_FW		= 0x004,
	MTHCA_OP_QUERY_DDR		= 0x005,
	MTHCA_OP_QUERY_ADAPTER		= 0x006,
	MTHCA_OP_INIT_HCA		= 0x007,
	MTHCA_OP_CLOSE_HCA		= 0x008,
	MTHCA_OP_INIT_IB		= 0x009,
	MTHCA_OP_CLOSE_IB		= 0x00a,
	MTHCA_OP_SET_IB			= 0x00c,
	MTHCA_OP_SW2HW_MPT		= 0x00d,
	MTHCA_OP_HW2SW_MPT		= 0x00f,
	MTHCA_OP_WRITE_MTT		= 0x011,
	MTHCA_OP_MAP_EQ			= 0x012,
	MTHCA_OP_SW2HW_EQ		= 0x013,
	MTHCA_OP_HW2SW_EQ		= 0x014,
	MTHCA_OP_SW2HW_CQ		= 0x016,
	MTHCA_OP_HW2SW_CQ		= 0x017,
	MTHCA_OP_QUERY_CQ		= 0x018,
	MTHCA_OP_RST2INIT		= 0x019,
	MTHCA_OP_INIT2RTR		= 0x01a,
	MTHCA_OP_RTR2RTS		= 0x01b,
	MTHCA_OP_RTS2RTS		= 0x01c,
	MTHCA_OP_SQERR2RTS		= 0x01d,
	MTHCA_OP_2ERR			= 0x01e,
	MTHCA_OP_RTS2SQD		= 0x01f,
	MTHCA_OP_SQD2RTS		= 0x020,
	MTHCA_OP_2RST			= 0x021,
	MTHCA_OP_QUERY_QP		= 0x022,
	MTHCA_OP_CONF_SPECIAL_QP	= 0x023,
	MTHCA_OP_MAD_IFC		= 0x024,
	MTHCA_OP_READ_MGM		= 0x025,
	MTHCA_OP_WRITE_MGM		= 0x026,
	MTHCA_OP_MGID_HASH		= 0x027,
	MTHCA_OP_RESIZE_CQ		= 0x02c,
	MTHCA_OP_INIT2INIT		= 0x02d,
	MTHCA_OP_SYNC_TPT		= 0x02f,
	MTHCA_OP_NOP			= 0x031,
	MTHCA_OP_SW2HW_SRQ		= 0x035,
	MTHCA_OP_HW2SW_SRQ		= 0x036,
	MTHCA_OP_QUERY_SRQ		= 0x037,
	MTHCA_OP_SQD2SQD		= 0x038,
	MTHCA_OP_ARM_SRQ		= 0x040,
	MTHCA_OP_RUN_FW			= 0xff6,
	MTHCA_OP_ENABLE_LAM		= 0xff8,
	MTHCA_OP_UNMAP_ICM		= 0xff9,
	MTHCA_OP_MAP_ICM		= 0xffa,
	MTHCA_OP_UNMAP_ICM_AUX		= 0xffb,
	MTHCA_OP_MAP_ICM_AUX		= 0xffc,
	MTHCA_OP_SET_ICM_SIZE		= 0xffd,
	MTHCA_OP_UNMAP_FA		= 0xffe,
	MTHCA_OP_MAP_FA			= 0xfff,
};

enum mthca_status {
	MTHCA_STATUS_OK			= 0x00,
	MTHCA_STATUS_INTERNAL_ERR	= 0x01,
	MTHCA_STATUS_BAD_OP		= 0x02,
	MTHCA_STATUS_BAD_PARAM		= 0x03,
	MTHCA_STATUS_BAD_SYS_STATE	= 0x04,
	MTHCA_STATUS_BAD_RESOURCE	= 0x05,
	MTHCA_STATUS_RESOURCE_BUSY	= 0x06,
	MTHCA_STATUS_DDR_MEM_ERR	= 0x07,
	MTHCA_STATUS_EXCEED_LIM		= 0x08,
	MTHCA_STATUS_BAD_RES_STATE	= 0x09,
	MTHCA_STATUS_BAD_INDEX		= 0x0a,
	MTHCA_STATUS_BAD_NVMEM		= 0x0b,
	MTHCA_STATUS_BAD_QP_STATE	= 0x10,
	MTHCA_STATUS_BAD_SEG_PARAM	= 0x20,
	MTHCA_STATUS_REG_BOUND		= 0x21,
	MTHCA_STATUS_LAM_NOT_PRESENT	= 0x22,
	MTHCA_STATUS_BAD_PKT		= 0x30,
	MTHCA_STATUS_BAD_SIZE		= 0x40,
};

/* Input modifiers */
#define MTHCA_NOP_NO_DELAY		0x1f
#define MTHCA_MAP_EQ_UNMAP		BIT(31)
#define MTHCA_RTS2SQD_EVENT		BIT(31)
#define MTHCA_MAD_IFC_SLID		GENMASK(31, 16)
#define MTHCA_MAD_IFC_PORT		GENMASK(7, 0)

/* Opcode modifiers */
#define MTHCA_HW2SW_MPT_NO_OUTPUT	1
#define MTHCA_RESIZE_CQ_KEEP_INDEX	1
#define MTHCA_2RST_NO_OUTPUT		BIT(0)
#define MTHCA_2RST_NO_FLUSH		BIT(1)
#define MTHCA_MAD_IFC_NO_MKEY		BIT(0)
#define MTHCA_MAD_IFC_NO_BKEY		BIT(1)
#define MTHCA_MAD_IFC_HAS_SOURCE	BIT(2)

enum mthca_special_type {
	MTHCA_SPECIAL_SMI		= 0,
	MTHCA_SPECIAL_GSI		= 1,
	MTHCA_SPECIAL_TYPES
};

/* Immediate results */
#define MTHCA_MGID_HASH_INDEX		GENMASK(15, 0)
#define MTHCA_SYS_EN_CAUSE		GENMASK(9, 6)
#define MTHCA_SYS_EN_SOCKET		GENMASK(5, 4)

/* Firmware counts host memory in these pages, whatever the host's size. */
#define MTHCA_PAGE_SHIFT		12
#define MTHCA_PAGE_SIZE			BIT(MTHCA_PAGE_SHIFT)

/* One naturally aligned block of MAP_FA, MAP_ICM_AUX or MAP_ICM. */
struct mthca_map_entry {
	__be64 icm_addr;
	__be64 block;
#define MTHCA_MAP_LOG_PAGES		GENMASK_ULL(5, 0)
};

static_assert(sizeof(struct mthca_map_entry) == 16);

#define MTHCA_MAP_MAX_ENTRIES		256

#define MTHCA_WRITE_MTT_MAX		510

struct mthca_write_mtt {
	__be64 addr;
	__be64 reserved;
	__be64 entry[];
#define MTHCA_MTT_PRESENT		BIT_ULL(0)
};

static_assert(sizeof(struct mthca_write_mtt) + MTHCA_WRITE_MTT_MAX * sizeof(__be64) ==
	      MTHCA_MAILBOX_SIZE);

#define MTHCA_MAD_SIZE			256

/* Input of MAD_IFC. All but the MAD says who sent it, for traps. */
struct mthca_mad_request {
	u8 mad[MTHCA_MAD_SIZE];
	__be32 local_qpn;
	__be32 reserved0;
	__be32 source_qpn;
	__be32 source;		/* as in a CQE */
	__be32 pkey_index;
	__be32 reserved1[11];
	u8 grh[40];
};

static_assert(sizeof(struct mthca_mad_request) == 0x168);

#endif /* MTHCA_HW_CMD_H */
