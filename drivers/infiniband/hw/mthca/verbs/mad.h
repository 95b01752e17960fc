/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Management datagrams and traps. */
#ifndef MTHCA_VERBS_MAD_H
#define MTHCA_VERBS_MAD_H

#include "verbs/device.h"

int mthca_process_mad(struct ib_device *ibdev, int flags, u32 port_num,
		      const struct ib_wc *wc, const struct ib_grh *grh,
		      const struct ib_mad *in, struct ib_mad *out, size_t *out_size,
		      u16 *out_pkey_index);
void mthca_forward_trap(struct mthca_dev *dev, u32 port_num, const struct ib_mad *mad);
void mthca_stop_traps(struct mthca_dev *dev);
int mthca_start_traps(struct mthca_dev *dev);

#endif /* MTHCA_VERBS_MAD_H */
