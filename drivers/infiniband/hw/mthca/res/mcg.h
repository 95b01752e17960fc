/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The multicast table. */
#ifndef MTHCA_RES_MCG_H
#define MTHCA_RES_MCG_H

#include <linux/types.h>

struct mthca_hca;

int mthca_mcg_attach(struct mthca_hca *hca, const u8 *gid, u32 qpn, bool user);
void mthca_mcg_detach(struct mthca_hca *hca, const u8 *gid, u32 qpn);

#endif /* MTHCA_RES_MCG_H */
