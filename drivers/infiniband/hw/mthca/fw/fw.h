/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The firmware layer: running commands, and declaring a card dead. */
#ifndef MTHCA_FW_H
#define MTHCA_FW_H

#include <linux/bitfield.h>
#include <linux/cleanup.h>
#include <linux/completion.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/semaphore.h>
#include <linux/spinlock.h>

#include "hw/cmd.h"
#include "hw/context.h"
#include "hw/event.h"
#include "hw/init.h"
#include "hw/regs.h"

#define MTHCA_CMD_CONTEXTS		8
#define MTHCA_CAUSE_LEN		64

struct mthca_fw;

/* All that the command layer knows of the hardware. */
struct mthca_transport {
	/* Submit the MTHCA_HCR_WORDS of one command, or return -EAGAIN if busy. */
	int (*post)(struct mthca_fw *fw, const u32 *words);
	/* Fetch the result of a polled command, or return -EINPROGRESS. */
	int (*poll)(struct mthca_fw *fw, u8 *status, u64 *result);
	/* Stop all DMA before returning. Must not sleep. */
	void (*halt)(struct mthca_fw *fw);
};

/* One command in flight. It has its own mailboxes, so that no command allocates. */
struct mthca_cmd_ctx {
	void *inbox;
	void *outbox;
	dma_addr_t inbox_dma;
	size_t inbox_used;		/* the rest is zero */
	struct completion done;
	u64 result;
	u16 token;
	u8 status;
	bool busy;
	bool waiting;
	bool answered;
};

struct mthca_fw {
	struct device *dev;
	const struct mthca_transport *transport;
	/* Called once, in any context. Queues may still be running, unless halted is set. */
	void (*died)(struct mthca_fw *fw);
	/* Handles the command events that wait in the EQ. Needed once there are events. */
	void (*poll_events)(struct mthca_fw *fw);
	bool dead;			/* only a reset will make the card work again */
	bool halted;			/* it is dead, makes no DMA and is sent no commands */
	char cause[MTHCA_CAUSE_LEN];

	bool events;
	unsigned long timeout;
	struct semaphore free_contexts;
	struct mutex post_lock;		/* one submitter at a time */
	spinlock_t lock;		/* protects contexts, and changes to dead and halted */
	struct mthca_cmd_ctx contexts[MTHCA_CMD_CONTEXTS];

	void __iomem *regs;
	void __iomem *doorbell_page;
	u16 doorbell_offset[MTHCA_CMD_DOORBELL_WORDS];
};

static inline bool mthca_fw_dead(const struct mthca_fw *fw)
{
	/* Pairs with mthca_fw_stop(), which has written the cause. */
	return smp_load_acquire(&fw->dead);
}

static inline bool mthca_fw_halted(const struct mthca_fw *fw)
{
	/* Pairs with mthca_fw_stop(): who sees this may release DMA memory. */
	return smp_load_acquire(&fw->halted);
}

/* cmd.c */
int mthca_fw_init(struct mthca_fw *fw);
void mthca_fw_cleanup(struct mthca_fw *fw);
int mthca_fw_use_events(struct mthca_fw *fw, unsigned int log_max_commands);
void mthca_fw_use_polling(struct mthca_fw *fw);
void mthca_fw_complete(struct mthca_fw *fw, u16 token, u8 status, u64 result);

/* death.c */
__printf(2, 3) void mthca_fw_fail(struct mthca_fw *fw, const char *fmt, ...);
__printf(2, 3) void mthca_fw_kill(struct mthca_fw *fw, const char *fmt, ...);
void mthca_fw_halt(struct mthca_fw *fw);

/* hcr.c */
extern const struct mthca_transport mthca_hcr_transport;
void __iomem *mthca_fw_reg_addr(struct mthca_fw *fw, __be64 bus_addr, u32 size);
int mthca_hcr_map_doorbell(struct mthca_fw *fw, const struct mthca_query_fw *info);
void mthca_hcr_unmap_doorbell(struct mthca_fw *fw);

/* reset.c */
struct mthca_config {
	struct pci_saved_state *adapter;
	struct pci_dev *bridge;
	u32 bridge_header[PCI_STD_HEADER_SIZEOF / 4];
	u32 bridge_split[2];
	u8 bridge_pcix;
};

int mthca_config_save(struct pci_dev *pdev, struct mthca_config *config);
void mthca_config_free(struct mthca_config *config);
int mthca_reset_chip(struct pci_dev *pdev, void __iomem *regs, const struct mthca_config *config);

#endif /* MTHCA_FW_H */
