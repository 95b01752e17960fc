// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The verdicts of self-tests. */
#include "res/health.h"
#include "res/selftest.h"

/* A test gives -EAGAIN if it could not be run, which says nothing about the card. */
void mthca_pass_verdict(struct mthca_hca *hca, enum mthca_ability ability, int err)
{
	mthca_check_health(hca);
	if (err == -EAGAIN)
		__set_bit(ability, &hca->inconclusive);
	else
		__set_bit(ability, err ? &hca->failed : &hca->passed);
}

/* Returns the test's result. If the card dies meanwhile, on_trial names the ability to blame. */
int mthca_try_ability(struct mthca_hca *hca, enum mthca_ability ability,
		      int (*test)(struct mthca_hca *hca))
{
	int err;

	hca->on_trial = BIT(ability);
	err = test(hca);
	mthca_pass_verdict(hca, ability, err);
	return err;
}
