/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Interrupts, and the EQs behind the completion vectors. */
#ifndef MTHCA_RES_IRQ_H
#define MTHCA_RES_IRQ_H

#include "res/hca.h"

static inline unsigned int mthca_comp_vectors(const struct mthca_hca *hca)
{
	return 1 + hca->vectors - MTHCA_VECTOR_EXTRA;
}

void mthca_eq_close(struct mthca_eq *eq);
int mthca_enable_msix(struct mthca_hca *hca);
int mthca_start_events(struct mthca_hca *hca);
void mthca_stop_events(struct mthca_hca *hca);
void mthca_free_irqs(struct mthca_hca *hca);
int mthca_eq_open(struct mthca_hca *hca, unsigned int vector);
struct mthca_eq *mthca_eq_get(struct mthca_hca *hca, unsigned int comp_vector, u32 cq_index);
void mthca_eq_put(struct mthca_eq *eq, u32 cq_index);

#endif /* MTHCA_RES_IRQ_H */
