/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Starting a card, where Tavor mode and mem-free mode have nothing in common. */
#ifndef MTHCA_RES_MODE_H
#define MTHCA_RES_MODE_H

#include "res/hca.h"

int mthca_tavor_start(struct mthca_hca *hca);
void mthca_tavor_stop(struct mthca_hca *hca);
void mthca_tavor_read_limits(struct mthca_hca *hca, const struct mthca_query_limits *raw);
int mthca_tavor_attach_tables(struct mthca_hca *hca);
void mthca_tavor_detach_tables(struct mthca_hca *hca);

int mthca_memfree_start(struct mthca_hca *hca);
void mthca_memfree_stop(struct mthca_hca *hca);
void mthca_memfree_read_limits(struct mthca_hca *hca, const struct mthca_query_limits *raw);
int mthca_memfree_attach_tables(struct mthca_hca *hca);
void mthca_memfree_detach_tables(struct mthca_hca *hca);

#endif /* MTHCA_RES_MODE_H */
