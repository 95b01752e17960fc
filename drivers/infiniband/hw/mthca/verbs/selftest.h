/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The self-tests that run at each start. */
#ifndef MTHCA_VERBS_SELFTEST_H
#define MTHCA_VERBS_SELFTEST_H

struct mthca_hca;

int mthca_run_self_tests(struct mthca_hca *hca);

#endif /* MTHCA_VERBS_SELFTEST_H */
