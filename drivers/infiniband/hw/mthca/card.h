/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The top layer: a card from probe to removal, through any number of resets. */
#ifndef MTHCA_CARD_H
#define MTHCA_CARD_H

#include "verbs/device.h"
#include "verbs/modes.h"

struct mthca_chip {
	const char *name;
	const struct mthca_mode *mode;
	const struct mthca_verbs_mode *verbs;
	u64 newest_firmware;
	bool sinai;
};

/* What outlasts a reset, for devlink to show. */
struct mthca_history {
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
	unsigned long forbidden;	/* abilities that the parameters turn off */
	unsigned long failed;		/* abilities that have failed a start */

	struct mutex lock;		/* starting and stopping; history */
	spinlock_t dev_lock;		/* dev, for those who cannot wait for that */
	struct mthca_dev *dev;		/* NULL while stopped */
	bool starting;			/* under dev_lock */
	bool paused;			/* stopped on purpose: do not recover */
	unsigned long started;		/* jiffies */
	unsigned int short_lives;	/* in a row, each ended by a fault */
	struct work_struct recovery_work;
	struct mthca_history history;

	struct dentry *debugfs;
	struct devlink *devlink;
	struct devlink_health_reporter *reporter;
};

/* stages.c */
int mthca_card_start(struct mthca_card *card);
void mthca_card_stop(struct mthca_card *card);
bool mthca_card_keeps_failing(struct mthca_card *card);
int mthca_card_restart(struct mthca_card *card, bool automatic);

/* recovery.c */
void mthca_recovery_work(struct work_struct *work);
void mthca_card_pause(struct mthca_card *card, const char *fault);
void mthca_card_shut_down(struct mthca_card *card);
int mthca_card_resume(struct mthca_card *card);
extern const struct pci_error_handlers mthca_error_handlers;

/* debugfs.c */
void mthca_debugfs_init(void);
void mthca_debugfs_exit(void);
void mthca_debugfs_add(struct mthca_card *card);
void mthca_debugfs_remove(struct mthca_card *card);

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
