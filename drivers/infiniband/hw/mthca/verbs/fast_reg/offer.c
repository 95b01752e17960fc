// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * When the device claims IB_DEVICE_MEM_MGT_EXTENSIONS.
 *
 * Kernel consumers read that flag in the RDMA core's copy of the attributes. The core shows
 * the same copy to programs, which cannot use the feature, and stock's provider passes it on.
 * So unless fast_reg=1 asks for it, the flag is withdrawn while any program has the card open.
 * SRP must still see it, but looks only once, when it is given the device.
 *
 * At other times the flag brings the other clients as far as consumers.c, which tells them
 * the remedy. Without it they give up by themselves, and name none.
 */
#include <linux/module.h>

#include "verbs/fast_reg/state.h"

static void mthca_offer_update(struct mthca_fast_reg *fast)
{
	struct ib_device_attr *attrs = &hca_to_dev(fast->hca)->ibdev.attrs;
	const struct mthca_offer *offer = &fast->offer;
	u64 flags = attrs->device_cap_flags & ~IB_DEVICE_MEM_MGT_EXTENSIONS;

	lockdep_assert_held(&offer->lock);
	if (mthca_params.fast_reg == MTHCA_FAST_REG_ALL || !offer->contexts ||
	    offer->registering || offer->srp_expected)
		flags |= IB_DEVICE_MEM_MGT_EXTENSIONS;
	WRITE_ONCE(attrs->device_cap_flags, flags);
}

/* If SRP is loaded, it has been given the device by now. */
void mthca_offer_end_registration(struct mthca_dev *dev)
{
	struct mthca_fast_reg *fast = dev->fast_reg;

	if (!fast)
		return;
	guard(mutex)(&fast->offer.lock);
	fast->offer.registering = false;
	mthca_offer_update(fast);
}

void mthca_offer_count_contexts(struct mthca_dev *dev, int change)
{
	struct mthca_fast_reg *fast = dev->fast_reg;

	if (!fast)
		return;
	guard(mutex)(&fast->offer.lock);
	fast->offer.contexts += change;
	mthca_offer_update(fast);
}

/* SRP is @expected while it is loaded and does not have the device. */
void mthca_offer_expect_srp(struct mthca_fast_reg *fast, bool expected)
{
	guard(mutex)(&fast->offer.lock);
	fast->offer.srp_expected = expected;
	/* Otherwise the core may be filling in the attributes, and the flag stays on anyway. */
	if (!fast->offer.registering)
		mthca_offer_update(fast);
}

static int mthca_watch_module(struct notifier_block *watcher, unsigned long state, void *module)
{
#ifdef CONFIG_MODULES
	struct mthca_fast_reg *fast = container_of(watcher, typeof(*fast), offer.module_watcher);

	if (state != MODULE_STATE_LIVE && !strcmp(module_name((struct module *)module), "ib_srp"))
		mthca_offer_expect_srp(fast, state == MODULE_STATE_COMING);
#endif
	return NOTIFY_DONE;
}

void mthca_offer_start(struct mthca_fast_reg *fast)
{
	mutex_init(&fast->offer.lock);
	fast->offer.registering = true;
	fast->offer.module_watcher.notifier_call = mthca_watch_module;
	register_module_notifier(&fast->offer.module_watcher);
}

void mthca_offer_stop(struct mthca_fast_reg *fast)
{
	unregister_module_notifier(&fast->offer.module_watcher);
}
