/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The verdicts of self-tests, which try what no earlier driver has used on the card. */
#ifndef MTHCA_RES_SELFTEST_H
#define MTHCA_RES_SELFTEST_H

#include "res/hca.h"

void mthca_pass_verdict(struct mthca_hca *hca, enum mthca_ability ability, int err);
int mthca_try_ability(struct mthca_hca *hca, enum mthca_ability ability,
		      int (*test)(struct mthca_hca *hca));

#endif /* MTHCA_RES_SELFTEST_H */
