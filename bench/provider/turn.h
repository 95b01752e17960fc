/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef TURN_H
#define TURN_H

#include <infiniband/verbs.h>

void time_turns(struct ibv_pd *pd, int rounds);

#endif
