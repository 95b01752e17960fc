/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: a port's management agents; independent of the device
 */

#ifndef HW_INFINIHOST_MANAGEMENT_H
#define HW_INFINIHOST_MANAGEMENT_H

#include "../layout/mad.h"
#include "../packet/packet.h"
#include "counters.h"

#define IH_LOG_GIDS 5
#define IH_GIDS (1 << IH_LOG_GIDS)
#define IH_LOG_PKEYS 6
#define IH_PKEYS (1 << IH_LOG_PKEYS)
#define IH_MTU_2048 4
#define IH_WIDTH_1X_4X (WIDTH_1X | WIDTH_4X)
#define IH_MELLANOX_OUI 0x0002c9

typedef enum IHSpeed {
    SPEED_NONE,
    SPEED_SDR,
    SPEED_DDR,
    SPEED_QDR,
    SPEED_FDR10,
    SPEED_FDR,
    SPEED_EDR,
    SPEED_HDR,
    SPEED_NDR,
    SPEED_XDR,
    SPEED_COUNT,
} IHSpeed;

/* What is wrong with a port's cable; all 0 for a good one */
typedef struct IHFault {
    double loss, corruption;    /* in percent of the packets that arrive */
    uint8_t width;              /* the best at which it trains */
    IHSpeed speed;
} IHFault;

/* What a port is, before any subnet manager has changed it */
typedef struct IHIdentity {
    const char *description;
    uint64_t system_guid, node_guid, port_guid;
    uint32_t vendor;
    uint16_t device_id;
    uint8_t type, revision, ports, port;
    uint8_t vls, widths;
    IHSpeed speed;              /* the best */
    bool has_vendor_info;
    const IHFault *fault;       /* may be NULL */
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
    uint8_t vendor_info[SMP_DATA_SIZE];
    bool has_vendor_info;
    const IHFault *fault;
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
IHSpeed ih_speed_named(const char *name);
uint8_t ih_width_of(unsigned lanes);
uint8_t ih_widths_up_to(uint8_t best);
uint8_t ih_widest(uint8_t widths);
void ih_training_support(IHAgent *agent, IHSpeed best);
uint32_t ih_training_offer(const IHAgent *agent);
void ih_training_settle(IHAgent *agent, uint32_t peer_offer);
char *ih_training_rate(const IHAgent *agent);

/* pma.c */
void ih_count(uint8_t *buf, IHField counter, uint64_t amount);
void ih_pma_answer(uint8_t *mad, IHCounters *const *ports,
                   uint16_t capabilities);

/* fault.c */
char *ih_fault_percent(double *percent, const char *name, const char *value);
char *ih_fault_set(IHFault *fault, IHCounters *counters, bool modern,
                   const char *setting);
const char *ih_fault_strikes(const IHFault *fault, IHCounters *counters,
                             GRand *random);

#endif
