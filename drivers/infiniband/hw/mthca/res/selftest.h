/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Trying large pages and extra vectors on the card before they are used. */
#ifndef MTHCA_RES_SELFTEST_H
#define MTHCA_RES_SELFTEST_H

#include <linux/sizes.h>

struct mthca_hca;

/* The largest page that regions use. Its self-test needs twice as much, in one piece. */
#define MTHCA_MAX_PAGE_SIZE	SZ_2M

int mthca_run_self_tests(struct mthca_hca *hca);

#endif /* MTHCA_RES_SELFTEST_H */
