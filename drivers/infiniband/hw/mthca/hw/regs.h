/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* PCI resources and control registers (hardware reference: pci.md). */
#ifndef MTHCA_HW_REGS_H
#define MTHCA_HW_REGS_H

#include <linux/sizes.h>

#define MTHCA_BAR_REGS			0
#define MTHCA_BAR_UAR			2
#define MTHCA_BAR_DDR			4

#define MTHCA_REGS_SIZE			SZ_1M
#define MTHCA_REG_HCR			0x80680
#define MTHCA_REG_RESET			0xf0010
#define MTHCA_RESET_CHIP		1

/* Tavor mode. Mem-free firmware says where its own registers are. */
#define MTHCA_REG_CAUSE			0x80704
#define MTHCA_REG_CAUSE_CLEAR		0x8070c
#define MTHCA_REG_CLEAR_INT		0xf00d8

/* Bits 0 to 31 of a 64-bit register are in its second word. */
#define MTHCA_REG64_SIZE		8
#define MTHCA_REG64_LOW			4

/* The bridge inside an MT23108 has the adapter's device ID plus this. */
#define MTHCA_BRIDGE_ID_OFFSET		2

/* First word of the catastrophic error buffer. */
#define MTHCA_CATAS_CAUSE		GENMASK(31, 24)

enum mthca_catas_cause {
	MTHCA_CATAS_FIRMWARE		= 0,
	MTHCA_CATAS_UAR			= 2,
	MTHCA_CATAS_BUS			= 3,
	MTHCA_CATAS_DDR			= 4,
	MTHCA_CATAS_PARITY		= 5,
	MTHCA_CATAS_EQ			= 6,
};

#endif /* MTHCA_HW_REGS_H */
