/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Watching firmware's error buffer. */
#ifndef MTHCA_RES_HEALTH_H
#define MTHCA_RES_HEALTH_H

struct mthca_hca;

void mthca_check_health(struct mthca_hca *hca);
int mthca_start_health(struct mthca_hca *hca);
void mthca_stop_health(struct mthca_hca *hca);

#endif /* MTHCA_RES_HEALTH_H */
