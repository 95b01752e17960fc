// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* When a card is stopped and started again: its own death, PCI errors and resets. */
#include "card.h"

/* Copies the cause into the history, under card->lock. False unless there was a fault. */
static bool mthca_record_fault(struct mthca_card *card)
{
	struct mthca_history *history = &card->history;
	struct mthca_hca *hca;

	if (!card->dev || !mthca_fw_dead(&card->dev->hca.fw) || !card->dev->hca.fw.cause[0])
		return false;

	hca = &card->dev->hca;
	strscpy(history->cause, hca->fw.cause, sizeof(history->cause));
	memcpy(history->error_report, hca->error_report, sizeof(history->error_report));
	history->error_words = hca->error_words;
	return true;
}

/* A death during a start that failed, or during a stop, needs no recovery. */
static bool mthca_needs_recovery(struct mthca_card *card, char *cause)
{
	guard(mutex)(&card->lock);
	if (READ_ONCE(card->paused) || !mthca_record_fault(card))
		return false;
	strscpy(cause, card->history.cause, MTHCA_CAUSE_LEN);
	return true;
}

void mthca_recovery_work(struct work_struct *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, recovery_work);
	char cause[MTHCA_CAUSE_LEN];

	if (mthca_needs_recovery(card, cause))
		mthca_devlink_report(card, cause);
}

/*
 * Ends a start that is under way. It holds card->lock, and silent firmware could make
 * it do so for minutes.
 */
static void mthca_card_cancel_start(struct mthca_card *card)
{
	WRITE_ONCE(card->paused, true);
	spin_lock(&card->dev_lock);
	if (card->starting)
		mthca_fw_kill(&card->dev->hca.fw, "its start was cancelled");
	spin_unlock(&card->dev_lock);
}

/**
 * mthca_card_pause() - stop the card, and keep it stopped until mthca_card_resume()
 * @card: the card
 * @fault: why the card must not be sent commands, or NULL to close it in good order
 *
 * Context: Process context. Takes &mthca_card.lock, and waits for the recovery
 * work.
 */
void mthca_card_pause(struct mthca_card *card, const char *fault)
{
	WRITE_ONCE(card->paused, true);
	if (!fault && !pci_device_is_present(card->pdev))
		fault = "it has left the bus";

	spin_lock(&card->dev_lock);
	if (fault && card->dev)
		mthca_fw_kill(&card->dev->hca.fw, "%s", fault);
	spin_unlock(&card->dev_lock);
	mthca_card_cancel_start(card);

	mutex_lock(&card->lock);
	if (mthca_record_fault(card))
		mthca_devlink_set_health(card, false);
	mthca_card_stop(card);
	mutex_unlock(&card->lock);
	cancel_work_sync(&card->recovery_work);
	cancel_work_sync(&card->wake_work);
}

/*
 * Consumers cannot let go of the device while tasks are frozen. So for a sleep the card is
 * only halted, and it is replaced once they run again.
 */
void mthca_card_wake(struct mthca_card *card)
{
	WRITE_ONCE(card->paused, false);
	queue_work(system_freezable_wq, &card->wake_work);
}

void mthca_wake_work(struct work_struct *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, wake_work);

	mthca_devlink_set_health(card, !mthca_card_restart(card, false));
}

static int mthca_card_unpause(struct mthca_card *card, bool after_fault)
{
	int err = 0;

	guard(mutex)(&card->lock);
	WRITE_ONCE(card->paused, false);
	if (!after_fault)
		card->short_lives = 0;
	else if (mthca_card_keeps_failing(card))
		err = -EIO;
	if (!err && !card->dev)
		err = mthca_card_start(card);
	mthca_devlink_set_health(card, !err);
	return err;
}

int mthca_card_resume(struct mthca_card *card)
{
	return mthca_card_unpause(card, false);
}

static pci_ers_result_t mthca_pci_error_detected(struct pci_dev *pdev, pci_channel_state_t state)
{
	/* The link still works. If the card has suffered, its error buffer will say so. */
	if (state == pci_channel_io_normal)
		return PCI_ERS_RESULT_CAN_RECOVER;

	mthca_card_pause(pci_get_drvdata(pdev), "PCI error");
	return state == pci_channel_io_perm_failure ? PCI_ERS_RESULT_DISCONNECT :
						      PCI_ERS_RESULT_NEED_RESET;
}

/*
 * A neighbour may have asked for this reset, so the card may not be stopped yet.
 * Starting it resets it again and restores its configuration.
 */
static pci_ers_result_t mthca_pci_slot_reset(struct pci_dev *pdev)
{
	mthca_card_pause(pci_get_drvdata(pdev), "PCI error");
	return PCI_ERS_RESULT_RECOVERED;
}

static void mthca_pci_resume(struct pci_dev *pdev)
{
	struct mthca_card *card = pci_get_drvdata(pdev);

	if (READ_ONCE(card->paused))
		mthca_card_unpause(card, true);
}

static void mthca_pci_reset_prepare(struct pci_dev *pdev)
{
	mthca_card_pause(pci_get_drvdata(pdev), NULL);
}

static void mthca_pci_reset_done(struct pci_dev *pdev)
{
	mthca_card_resume(pci_get_drvdata(pdev));
}

const struct pci_error_handlers mthca_error_handlers = {
	.error_detected = mthca_pci_error_detected,
	.slot_reset = mthca_pci_slot_reset,
	.resume = mthca_pci_resume,
	.reset_prepare = mthca_pci_reset_prepare,
	.reset_done = mthca_pci_reset_done,
};
