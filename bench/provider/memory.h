/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef MEMORY_H
#define MEMORY_H

#include <infiniband/verbs.h>

void weigh_qps(struct ibv_pd *pd, int count, uint32_t depth);

#endif
