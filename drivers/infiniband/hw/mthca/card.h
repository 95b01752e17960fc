/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The top layer: a card from probe to removal, through any number of resets. */
#ifndef MTHCA_CARD_H
#define MTHCA_CARD_H

#include "res/icm.h"
#include "verbs/device.h"

/**
 * DOC: Layers
 *
 * Each layer calls only those below it, and within a layer the files' calls form
 * no circle. Events travel up through &struct mthca_listener, and news of a
 * stopped card through &mthca_fw.died.
 *
 * - This folder has the PCI driver. &struct mthca_card lives from probe to removal.
 * - verbs/ has what the RDMA core calls. &struct mthca_dev lives from one reset
 *   of the chip to the next. Its folder fast_reg/ is optional.
 * - res/ manages the card's tables, memory and event queues, in &struct mthca_hca.
 * - fw/ runs firmware commands, in &struct mthca_fw.
 * - hw/ has only the card's layouts. Its comments name pages of the hardware
 *   reference, which is in Documentation/hardware/ of the mthca-ng project.
 */

/**
 * DOC: Modes
 *
 * The PCI ID says whether a card runs in Tavor mode or mem-free mode, and
 * &mthca_hca.memfree is the one thing that code tests to find out. Posting and
 * polling take it as a constant argument, and so are compiled once for each mode.
 */

/**
 * DOC: Lock order
 *
 * Outermost first. No lock is taken while a later one is held.
 *
 * 1. The devlink instance's lock, which devlink holds around a recovery
 * 2. &mthca_card.lock, then &mthca_card.reset_lock
 * 3. &mthca_fast_reg.nop_lock, then &mthca_fast_reg.gates_lock or &mthca_offer.lock;
 *    &mthca_qp.lock; &mthca_cq.resize_lock; &mthca_port.lock
 * 4. &mthca_dev.objects_lock, then &mthca_srq.arm_lock; &mthca_dev.trap_lock
 * 5. &mthca_hca.eq_lock, then &mthca_hca.mcg_lock, &mthca_uar.lock,
 *    &mthca_table.lock or &mthca_runs.lock
 * 6. &mthca_fw.free_contexts, then &mthca_fw.post_lock; &mthca_icm_remains.lock
 *
 * The rest are spinlocks.
 *
 * 7. &mthca_card.dev_lock; &mthca_eq.lock, then that of the asynchronous EQ.
 *    Consumers' handlers run under those
 * 8. &mthca_cq.lock, then &mthca_srq.lock; &mthca_wq.lock
 * 9. &mthca_fw.lock; &mthca_hca.doorbell_lock; &mthca_fast_reg.lock;
 *    &mthca_ids.lock; &mthca_ucontext.lock
 *
 * Event handlers take no references: see mthca_unpublish(). Posting and polling
 * share no lock, and meet only at &mthca_wq.posted and &mthca_wq.retired.
 */

/**
 * DOC: Glossary
 *
 * :AV: Address vector, the card's form of an address handle
 * :CQC, EQC, QPC, SRQC: The card's context for a CQ, EQ, QP or SRQ
 * :DDR: The memory on a card that runs in Tavor mode
 * :Doorbell record: Eight bytes of host memory, from which a mem-free card
 *     learns how far a queue has been filled or emptied
 * :EEC: End-to-end context, for reliable datagrams, which the driver does not use
 * :EQ: Event queue, a ring in which the card reports what it interrupts for
 * :EQPC: Extended QP context, a second table with an entry for each QP
 * :HCR: Host command register, through which firmware takes commands
 * :ICM: InfiniHost context memory, the host memory that holds a mem-free card's tables
 * :LAM: Locally attached memory, the DDR of a card that runs in mem-free mode
 * :MCG, MGM: Multicast group, and its entry in the card's table
 * :Mem-free mode: The card keeps its tables in ICM
 * :MLX: The transport of QP0 and QP1, for which software builds the packet headers
 * :MPT: Memory protection table, with an entry for each region and window
 * :MTT: Memory translation table, with the DMA address of each page of a region
 * :RDB: Responder database, where a QP remembers reads and atomics that it answers
 * :Slot: The place of one WQE in a work queue
 * :Stock: The ib_mthca of Linux 6.12, which has run on real cards for many years
 * :Tavor mode: The card keeps its tables in DDR
 * :UAR: User access region, a page of doorbell registers for one context
 * :UARC: UAR context, the pages that hold a UAR's doorbell records
 * :WQE: Work queue entry, the card's form of a work request
 */

struct mthca_chip {
	const char *name;
	u64 newest_firmware;
	bool memfree;
	bool sinai;
};

struct mthca_failed_start {
	const char *task;
	int err;			/* 0 if the last start did not fail */
	struct mthca_answers answers;
};

/* What outlasts a reset, for devlink and debugfs to show. */
struct mthca_history {
	struct mthca_failed_start failed_start;
	u64 firmware;
	char board_id[MTHCA_BOARD_ID_LEN + 1];
	char cause[MTHCA_CAUSE_LEN];
	u32 error_report[MTHCA_ERROR_WORDS];
	u32 error_words;
};

struct mthca_card {
	struct pci_dev *pdev;
	const struct mthca_chip *chip;
	void __iomem *regs;
	struct mthca_config config;
	struct mthca_identity identity;
	struct list_head queue_link;	/* among the cards that are being probed */
	unsigned long forbidden;	/* abilities that the parameters turn off */
	unsigned long failed;		/* abilities that have failed a start */

	struct mutex lock;		/* serialises starting and stopping; protects history */
	spinlock_t dev_lock;		/* protects dev and starting; never held for long */
	struct mthca_dev *dev;		/* NULL while stopped */
	bool starting;			/* the stages are being run */
	bool paused;			/* stopped on purpose: do not recover */
	unsigned long started;		/* when the last start ended, in jiffies */
	unsigned int short_lives;	/* runs in a row that a fault ended early */
	struct work_struct recovery_work;
	struct work_struct wake_work;
	struct mthca_history history;
	struct mutex reset_lock;	/* held while the chip is being reset */
	struct mthca_icm_remains remains;

	struct work_struct unregister_work;
	bool unregistering;
	bool abandoned;			/* the host is going down, and consumers still hold dev */

	struct dentry *debugfs;
	struct dentry *debugfs_times;
	struct devlink *devlink;
	struct devlink_health_reporter *reporter;
};

static inline struct mthca_card *mthca_card_of(struct mthca_hca *hca)
{
	return pci_get_drvdata(hca->pdev);
}

/* stages.c */
int mthca_card_start(struct mthca_card *card);
void mthca_card_stop(struct mthca_card *card);
void mthca_card_free_remains(struct mthca_card *card);
bool mthca_card_keeps_failing(struct mthca_card *card);
int mthca_card_restart(struct mthca_card *card, bool automatic);

/* recovery.c */
void mthca_recovery_work(struct work_struct *work);
void mthca_card_pause(struct mthca_card *card, const char *fault);
void mthca_card_wake(struct mthca_card *card);
void mthca_wake_work(struct work_struct *work);
int mthca_card_resume(struct mthca_card *card);
extern const struct pci_error_handlers mthca_error_handlers;

/* order.c */
unsigned int mthca_cards_before(struct pci_dev *pdev, const struct pci_device_id *ids);
void mthca_join_queue(struct mthca_card *card);
void mthca_leave_queue(struct mthca_card *card);
int mthca_wait_for_turn(struct mthca_hca *hca);

/* shutdown.c */
int mthca_shutdown_init(void);
void mthca_shutdown_exit(void);
void mthca_unregister_or_abandon(struct mthca_hca *hca);
void mthca_card_shut_down(struct mthca_card *card);

/* debugfs.c */
void mthca_debugfs_init(void);
void mthca_debugfs_exit(void);
void mthca_debugfs_add(struct mthca_card *card);
void mthca_debugfs_remove(struct mthca_card *card);
void mthca_debugfs_keep_failure(struct mthca_card *card, int err);

/* devlink.c */
#ifdef CONFIG_NET_DEVLINK
int mthca_devlink_register(struct mthca_card *card);
void mthca_devlink_unregister(struct mthca_card *card);
void mthca_devlink_report(struct mthca_card *card, const char *cause);
void mthca_devlink_set_health(struct mthca_card *card, bool healthy);
#else
static inline int mthca_devlink_register(struct mthca_card *card)
{
	return 0;
}

static inline void mthca_devlink_unregister(struct mthca_card *card)
{
}

static inline void mthca_devlink_report(struct mthca_card *card, const char *cause)
{
	mthca_card_restart(card, true);
}

static inline void mthca_devlink_set_health(struct mthca_card *card, bool healthy)
{
}
#endif

#endif /* MTHCA_CARD_H */
