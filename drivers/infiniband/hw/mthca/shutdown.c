// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Rebooting and powering off, which must not wait for a consumer. The kernel takes each
 * device's lock for that, and an unbind, a reset or a PCI error's handler holds the lock
 * while consumers let go of the card. So those give up when the host is going down.
 */
#include <linux/reboot.h>

#include "card.h"
#include "res/irq.h"

static DECLARE_WAIT_QUEUE_HEAD(mthca_unregister_wait);
static bool mthca_host_going_down;
static bool mthca_any_abandoned;

static void mthca_unregister_work(struct work_struct *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, unregister_work);

	mthca_unregister_device(&card->dev->hca);
	WRITE_ONCE(card->unregistering, false);
	wake_up_all(&mthca_unregister_wait);
}

/**
 * mthca_unregister_or_abandon() - wait for consumers to let go, unless the host is going down
 * @hca: the card
 *
 * An abandoned card is halted and has no interrupts. Nothing else of it may be
 * freed, and it cannot be started again.
 *
 * Context: Process context. &mthca_card.lock is held.
 */
void mthca_unregister_or_abandon(struct mthca_hca *hca)
{
	struct mthca_card *card = mthca_card_of(hca);

	card->unregistering = true;
	INIT_WORK(&card->unregister_work, mthca_unregister_work);
	queue_work(system_long_wq, &card->unregister_work);
	wait_event(mthca_unregister_wait,
		   !READ_ONCE(card->unregistering) || READ_ONCE(mthca_host_going_down));
	if (!READ_ONCE(card->unregistering)) {
		flush_work(&card->unregister_work);
		return;
	}

	card->abandoned = true;
	WRITE_ONCE(mthca_any_abandoned, true);
	WRITE_ONCE(card->paused, true);
	mthca_fw_halt(&hca->fw);
	mthca_free_irqs(hca);
	pci_free_irq_vectors(hca->pdev);
}

/* Ends the card's DMA, and leaves the rest to the reset that its next start begins with. */
void mthca_card_shut_down(struct mthca_card *card)
{
	WRITE_ONCE(card->paused, true);
	/* A recovery may have the chip off the bus, or be about to turn bus mastering on. */
	guard(mutex)(&card->reset_lock);
	spin_lock(&card->dev_lock);
	if (card->dev)
		mthca_fw_halt(&card->dev->hca.fw);
	spin_unlock(&card->dev_lock);
}

static int mthca_notice_reboot(struct notifier_block *block, unsigned long action, void *command)
{
	WRITE_ONCE(mthca_host_going_down, true);
	wake_up_all(&mthca_unregister_wait);
	return NOTIFY_DONE;
}

static struct notifier_block mthca_reboot_notifier = { .notifier_call = mthca_notice_reboot };

int mthca_shutdown_init(void)
{
	return register_reboot_notifier(&mthca_reboot_notifier);
}

/* Consumers can still call an abandoned card's verbs, so the module must then stay. */
void mthca_shutdown_exit(void)
{
	wait_event_idle(mthca_unregister_wait, !READ_ONCE(mthca_any_abandoned));
	unregister_reboot_notifier(&mthca_reboot_notifier);
}
