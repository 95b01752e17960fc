/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: a port's subnet and performance management agents
 */

#ifndef HW_INFINIHOST_MANAGEMENT_H
#define HW_INFINIHOST_MANAGEMENT_H

#include "../infinihost.h"

/* sma.c */
void ih_sma_init(IHAgent *agent, const IHVariant *variant, uint64_t node_guid,
                 unsigned port);
bool ih_sma_key_admits(const IHAgent *agent, const uint8_t *smp);
void ih_sma_answer(IHAgent *agent, uint8_t *smp, bool check_key);

/* pma.c */
void ih_count(uint8_t *buf, IHField counter, uint32_t amount);
void ih_pma_answer(IHPort *port, uint8_t *mad);

#endif
