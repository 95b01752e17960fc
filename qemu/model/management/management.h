/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: a port's management agents; independent of the device
 */

#ifndef HW_INFINIHOST_MANAGEMENT_H
#define HW_INFINIHOST_MANAGEMENT_H

#include "../layout/mad.h"
#include "../packet/packet.h"

#define IH_LOG_GIDS 5
#define IH_GIDS (1 << IH_LOG_GIDS)
#define IH_LOG_PKEYS 6
#define IH_PKEYS (1 << IH_LOG_PKEYS)
#define IH_MTU_2048 4
#define IH_WIDTH_1X_4X (WIDTH_1X | WIDTH_4X)
#define IH_MELLANOX_OUI 0x0002c9

/* What a port is, before any subnet manager has changed it */
typedef struct IHIdentity {
    const char *description;
    uint64_t system_guid, node_guid, port_guid;
    uint32_t vendor;
    uint16_t device_id;
    uint8_t type, revision, ports, port;
    uint8_t vls, widths, speeds;
} IHIdentity;

/* What a subnet manager sees of one port, attribute by attribute */
typedef struct IHAgent {
    uint8_t description[SMP_DATA_SIZE];
    uint8_t node_info[SMP_DATA_SIZE];
    uint8_t port_info[SMP_DATA_SIZE];
    uint8_t guids[IH_GIDS * sizeof(uint64_t)];
    uint8_t pkeys[IH_PKEYS * sizeof(uint16_t)];
    uint8_t sl_to_vl[SMP_DATA_SIZE];
    uint8_t arbitration[4 * SMP_DATA_SIZE];
    uint8_t led[SMP_DATA_SIZE];
    /* Where the last Set asked the link to go, for the port to act on */
    IHPhysicalState link_request;
} IHAgent;

/* sma.c */
void ih_sma_init(IHAgent *agent, const IHIdentity *identity);
bool ih_sma_key_admits(const IHAgent *agent, const uint8_t *smp);
void ih_sma_answer(IHAgent *agent, uint8_t *smp, bool check_key);
void ih_sma_trap(const IHAgent *agent, uint8_t *mad, unsigned type,
                 unsigned trap, uint64_t transaction);

/* training.c; an offer is the widths and speeds that a port has enabled */
uint32_t ih_training_offer(const IHAgent *agent);
void ih_training_settle(IHAgent *agent, uint32_t peer_offer);

/* pma.c */
void ih_count(uint8_t *buf, IHField counter, uint32_t amount);
void ih_pma_answer(uint8_t *mad, uint8_t *counters);

#endif
