/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the state of a port, its management agents and its link
 */

#ifndef HW_INFINIHOST_PORT_H
#define HW_INFINIHOST_PORT_H

#include "net/net.h"
#include "qemu/queue.h"
#include "qemu/timer.h"
#include "management/management.h"

#define IH_MAX_PORTS 2

typedef struct IHState IHState;
typedef struct IHVariant IHVariant;
typedef struct IHQP IHQP;

/* Room for a QP's turn; a Unix socket takes this much whole or not at all */
#define IH_BUNDLE_SIZE (16 * IH_MAX_FRAME)

typedef struct IHBundle {
    bool welcome;               /* the peer has said so in training */
    bool pressing;              /* nothing else is sure to wake the main loop */
    bool lone_ack;
    int64_t acked_at;           /* on the host's clock; 0 after a reply */
    int trust;                  /* that a reply will follow */
    size_t size;
    uint8_t bytes[IH_BUNDLE_SIZE];
} IHBundle;

typedef struct IHLink {
    NICConf conf;
    NICState *nic;
    QEMUTimer *watch;
    Notifier each_turn;         /* of the main loop */
    Notifier wakeup;            /* of the machine, from a sleep state */
    bool plugged, socket_open;

    IHBundle bundle;
    GQueue unsent;              /* frames that the socket has not taken yet */
    bool on_offer;              /* the netdev has a copy of the first */
    QEMUBH *resume;
    GSource *reader;            /* the netdev's watch on its socket */
    bool paced;                 /* the peer gives credit, as the fabric does */
    int64_t credit;             /* in bytes */

    uint32_t probes_sent, probes_answered;
    /* The peer's probes: the last that came, and the one being served */
    uint32_t newest_probe, served_probe;
    bool answer_due;
    uint64_t answer_after_ticket;
} IHLink;

typedef struct IHPort {
    IHState *dev;
    unsigned number;
    uint64_t guid;              /* a property; 0 follows the node's */
    bool opened;                /* by INIT_IB */
    bool reported_active;
    IHAgent agent;
    IHAgent partner;
    IHCounters counters;
    IHFault fault;
    uint64_t traps;
    IHLink link;

    /* QPs with something to send, served in turn */
    QTAILQ_HEAD(, IHQP) ready;
    uint64_t tickets;           /* numbers the places in that line */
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

#endif
