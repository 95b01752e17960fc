// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The order of several cards. They are probed in parallel, as each reset takes a second. But
 * ib0, uverbs0 and a program's first device go to whichever registers first, so they take turns.
 */
#include "card.h"

static DECLARE_WAIT_QUEUE_HEAD(mthca_turn_wait);
static DEFINE_SPINLOCK(mthca_queue_lock);
static LIST_HEAD(mthca_queue);

/* The PCI core lists devices as they were found, which hot-plug puts out of order. */
static u64 mthca_pci_position(struct pci_dev *pdev)
{
	return (u64)pci_domain_nr(pdev->bus) << 16 | pci_dev_id(pdev);
}

/* The number for a card's name. Cards that another driver holds do not count. */
unsigned int mthca_cards_before(struct pci_dev *pdev, const struct pci_device_id *ids)
{
	struct pci_dev *other = NULL;
	unsigned int count = 0;

	for_each_pci_dev(other) {
		const struct device_driver *driver = READ_ONCE(other->dev.driver);

		if (mthca_pci_position(other) < mthca_pci_position(pdev) &&
		    pci_match_id(ids, other) && (!driver || driver == pdev->dev.driver))
			count++;
	}
	return count;
}

/* A probe joins at its start, and so a whole reset before any other can register. */
void mthca_join_queue(struct mthca_card *card)
{
	spin_lock(&mthca_queue_lock);
	list_add(&card->queue_link, &mthca_queue);
	spin_unlock(&mthca_queue_lock);
}

void mthca_leave_queue(struct mthca_card *card)
{
	spin_lock(&mthca_queue_lock);
	list_del_init(&card->queue_link);
	spin_unlock(&mthca_queue_lock);
	wake_up_all(&mthca_turn_wait);
}

static bool mthca_has_turn(struct mthca_card *card)
{
	struct mthca_card *other;
	bool first = true;

	/* A recovery waits for nobody. */
	if (list_empty(&card->queue_link))
		return true;
	spin_lock(&mthca_queue_lock);
	list_for_each_entry(other, &mthca_queue, queue_link)
		first &= mthca_pci_position(other->pdev) >= mthca_pci_position(card->pdev);
	spin_unlock(&mthca_queue_lock);
	return first;
}

/* A card with silent firmware can take minutes to fail, and that is no hung task here. */
int mthca_wait_for_turn(struct mthca_hca *hca)
{
	wait_event_idle(mthca_turn_wait, mthca_has_turn(mthca_card_of(hca)));
	return 0;
}
