/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: ports, their management agents and their links
 */

#ifndef HW_INFINIHOST_PORT_H
#define HW_INFINIHOST_PORT_H

#include "net/net.h"
#include "qemu/queue.h"
#include "qemu/timer.h"
#include "layout-mad.h"
#include "packet.h"

#define IH_MAX_PORTS 2
#define IH_LOG_GIDS 5
#define IH_GIDS (1 << IH_LOG_GIDS)
#define IH_LOG_PKEYS 6
#define IH_PKEYS (1 << IH_LOG_PKEYS)
#define IH_MTU_2048 4
#define IH_WIDTH_1X_4X 3

typedef struct IHState IHState;
typedef struct IHVariant IHVariant;
typedef struct IHQP IHQP;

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

typedef struct IHLink {
    NICConf conf;
    NICState *nic;
    QEMUTimer *watch;
    bool plugged;
    bool blocked;               /* the netdev is holding frames back */
    bool stalled;               /* for so long that packets are discarded */
    int64_t blocked_since;

    uint32_t probes_sent, probes_answered;
    int64_t silent_since;
    uint32_t probe_to_answer;
    bool answer_due;
    uint64_t answer_at_turn;
} IHLink;

typedef struct IHPort {
    IHState *dev;
    unsigned number;
    bool reported_active;
    IHAgent agent;
    IHAgent partner;
    uint8_t counters[COUNTERS_SIZE];
    uint64_t traps;
    IHLink link;

    /* QPs with something to send, served in turn */
    QTAILQ_HEAD(, IHQP) ready;
    unsigned ready_count;
    uint64_t turns;
} IHPort;

static inline uint64_t ih_port_get(const IHPort *port, IHField f)
{
    return ih_get(port->agent.port_info, f);
}

static inline uint16_t ih_port_pkey(const IHPort *port, unsigned index)
{
    return lduw_be_p(port->agent.pkeys + index % IH_PKEYS * sizeof(uint16_t));
}

static inline uint64_t ih_port_guid(const IHPort *port, unsigned index)
{
    return ldq_be_p(port->agent.guids + index % IH_GIDS * sizeof(uint64_t));
}

/* sma.c */
void ih_sma_init(IHAgent *agent, const IHVariant *variant, uint64_t node_guid,
                 unsigned port);
bool ih_sma_key_admits(const IHAgent *agent, const uint8_t *smp);
void ih_sma_answer(IHAgent *agent, uint8_t *smp, bool check_key);

/* pma.c */
void ih_count(uint8_t *buf, IHField counter, uint32_t amount);
void ih_pma_answer(IHPort *port, uint8_t *mad);

/* partner.c */
void ih_partner_init(IHPort *port);
bool ih_partner_present(const IHPort *port);
void ih_partner_receive(IHPort *port, const uint8_t *packet, size_t size);

/* port.c */
void ih_port_reset(IHPort *port);
void ih_port_set_physical(IHPort *port, IHPhysicalState physical);
void ih_port_report_state(IHPort *port);
uint16_t ih_port_path_bits(const IHPort *port, uint16_t lid);
uint16_t ih_port_slid(const IHPort *port, uint16_t path_bits);
void ih_port_address(const IHPort *port, IHPacket *p, const uint8_t *path);
void ih_port_send(IHPort *port, const IHPacket *p);
void ih_port_send_raw(IHPort *port, const uint8_t *packet, size_t size);
void ih_port_receive(IHPort *port, const uint8_t *packet, size_t size);

/* link.c */
void ih_link_realize(IHPort *port);
void ih_link_unrealize(IHPort *port);
void ih_link_train(IHPort *port);
void ih_link_disable(IHPort *port);
void ih_link_plug(IHPort *port, bool plugged);
void ih_link_transmit(IHPort *port, const uint8_t *packet, size_t size);
uint32_t ih_link_probe(IHPort *port);
bool ih_link_probe_returned(IHPort *port, uint32_t probe);
void ih_link_answer_probe(IHPort *port);
bool ih_link_is_roce(const IHPort *port);

/* capture.c */
void ih_capture_open(Object *obj, const char *path, Error **errp);
void ih_capture_close(IHState *s);
void ih_capture(IHPort *port, const uint8_t *frame, size_t size);

#endif
