/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Trying what no earlier driver has used on the card, before it is used. */
#ifndef MTHCA_RES_SELFTEST_H
#define MTHCA_RES_SELFTEST_H

#include <linux/sizes.h>

#include "res/hca.h"

/* The largest page that regions use. Its self-test needs twice as much, in one piece. */
#define MTHCA_MAX_PAGE_SIZE	SZ_2M

int mthca_try_ability(struct mthca_hca *hca, enum mthca_ability ability,
		      int (*test)(struct mthca_hca *hca));
int mthca_run_self_tests(struct mthca_hca *hca);

#endif /* MTHCA_RES_SELFTEST_H */
