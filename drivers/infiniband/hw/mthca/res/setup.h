/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The resource layer's stages of starting a card, each with its inverse. */
#ifndef MTHCA_RES_SETUP_H
#define MTHCA_RES_SETUP_H

#include "res/hca.h"

int mthca_start_firmware(struct mthca_hca *hca);
void mthca_stop_firmware(struct mthca_hca *hca);
int mthca_attach_tables(struct mthca_hca *hca);
void mthca_detach_tables(struct mthca_hca *hca);
int mthca_open_hca(struct mthca_hca *hca);
void mthca_close_hca(struct mthca_hca *hca);
int mthca_init_allocators(struct mthca_hca *hca);
void mthca_cleanup_allocators(struct mthca_hca *hca);
int mthca_init_kernel_uar(struct mthca_hca *hca);
void mthca_cleanup_kernel_uar(struct mthca_hca *hca);

#endif /* MTHCA_RES_SETUP_H */
