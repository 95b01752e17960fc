/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The firmware layer: running commands, and declaring a card dead. */
#ifndef MTHCA_FW_H
#define MTHCA_FW_H

#include <linux/bitfield.h>
#include <linux/completion.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/semaphore.h>
#include <linux/spinlock.h>

#include "compat/kernel.h"
#include "hw/cmd.h"
#include "hw/context.h"
#include "hw/event.h"
#include "hw/init.h"
#include "hw/regs.h"

#define MTHCA_CMD_SLOTS		8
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

/* Owning the mailboxes lets a command run without allocating. */
struct mthca_slot {
	void *inbox;
	void *outbox;
	dma_addr_t inbox_dma;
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
	/* Told once, in any context, after DMA has stopped. */
	void (*died)(struct mthca_fw *fw);
	/* Handles the command events that wait in the EQ. Needed once there are events. */
	void (*poll_events)(struct mthca_fw *fw);
	bool dead;
	char cause[MTHCA_CAUSE_LEN];

	bool events;
	unsigned long timeout;
	struct semaphore free_slots;
	struct mutex post_lock;		/* one submitter at a time */
	spinlock_t lock;		/* slots, and the change to dead */
	struct mthca_slot slots[MTHCA_CMD_SLOTS];

	void __iomem *regs;
	void __iomem *doorbell_page;
	u16 doorbell_offset[MTHCA_CMD_DOORBELL_WORDS];
};

/* Mailboxes are copied, so they can be any memory; the rest is sent as zero. */
struct mthca_cmd {
	enum mthca_opcode opcode;
	u8 op_modifier;
	u32 modifier;
	u64 value;		/* immediate input, used if there is no @in */
	const void *in;
	size_t in_size;
	void *out;
	size_t out_size;
	u64 *result;		/* immediate output */
	u8 routine_status;	/* a failure that is not worth a message */
};

static inline bool mthca_fw_dead(const struct mthca_fw *fw)
{
	/* Pairs with mthca_fw_kill(): who sees this may release DMA memory. */
	return smp_load_acquire(&fw->dead);
}

/* cmd.c */
int mthca_fw_init(struct mthca_fw *fw);
void mthca_fw_cleanup(struct mthca_fw *fw);
int mthca_fw_test_event(struct mthca_fw *fw, bool by_interrupt);
int mthca_fw_use_events(struct mthca_fw *fw, unsigned int log_max_commands);
void mthca_fw_use_polling(struct mthca_fw *fw);
void mthca_fw_complete(struct mthca_fw *fw, u16 token, u8 status, u64 result);
__printf(2, 3) void mthca_fw_kill(struct mthca_fw *fw, const char *fmt, ...);
int mthca_cmd_run(struct mthca_fw *fw, const struct mthca_cmd *cmd);
void mthca_cmd_revoke(struct mthca_fw *fw, const struct mthca_cmd *cmd);

/* hcr.c */
extern const struct mthca_transport mthca_hcr_transport;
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

/* commands.c. Those that return nothing cannot fail: see mthca_cmd_revoke(). */
int mthca_fw_query(struct mthca_fw *fw, enum mthca_opcode opcode, u32 number,
		   void *out, size_t size);
int mthca_fw_give(struct mthca_fw *fw, enum mthca_opcode opcode, u32 number,
		  const void *in, size_t size);
void mthca_fw_take_back(struct mthca_fw *fw, enum mthca_opcode opcode, u32 number);
void mthca_fw_stop(struct mthca_fw *fw, enum mthca_opcode opcode, u32 number);
int mthca_fw_enable_system(struct mthca_fw *fw);
int mthca_fw_enable_lam(struct mthca_fw *fw, bool *present, void *out, size_t size);
int mthca_fw_run(struct mthca_fw *fw);
int mthca_fw_set_icm_size(struct mthca_fw *fw, u64 bytes, u64 *aux_pages);
void mthca_fw_unmap_icm(struct mthca_fw *fw, u64 icm_addr, size_t bytes);
int mthca_fw_map_events(struct mthca_fw *fw, u32 eqn, u64 events);
void mthca_fw_unmap_events(struct mthca_fw *fw, u32 eqn, u64 events);
int mthca_fw_take_back_mpt(struct mthca_fw *fw, u32 index);
int mthca_fw_resize_cq(struct mthca_fw *fw, u32 cqn, u32 entries, u32 lkey);
int mthca_fw_arm_srq(struct mthca_fw *fw, u32 srqn, u16 limit);
int mthca_fw_modify_qp(struct mthca_fw *fw, enum mthca_opcode opcode, u32 modifier,
		       const struct mthca_qpc *qpc);
int mthca_fw_reset_qp(struct mthca_fw *fw, u32 qpn, bool destroying);
int mthca_fw_close_port(struct mthca_fw *fw, u32 port_num);
int mthca_fw_set_special_qps(struct mthca_fw *fw, enum mthca_special_type type, u32 qpn);
int mthca_fw_hash_mgid(struct mthca_fw *fw, const u8 *gid, u32 *index);
int mthca_fw_mad(struct mthca_fw *fw, u32 modifier, u8 op_modifier,
		 const struct mthca_mad_request *request, void *reply);

#endif /* MTHCA_FW_H */
