/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An InfiniBand fabric: switches, passive adapters, and cables to guests
 */

#ifndef FABRIC_H
#define FABRIC_H

#include "qemu/units.h"
#include "management/management.h"
#include "packet/reasons.h"
#include "packet/signal.h"

#define GUEST_PORTS 2

typedef struct Channel Channel;
typedef struct Guest Guest;
typedef struct Node Node;

/* A line of the topology, or of a file that it includes */
typedef struct Place {
    const char *file;           /* NULL for the topology itself */
    unsigned line;
} Place;

typedef struct Port {
    Node *node;
    unsigned number;
    struct Port *peer;
    bool unplugged;

    /* What the topology says; a width or speed of 0 is left open */
    Place place;
    uint64_t guid;
    uint16_t lid;
    uint8_t width;
    IHSpeed speed;

    /* A guest's port is in its QEMU, and has no agent here */
    Guest *guest;
    bool manages;               /* it is to run its subnet's manager */
    IHAgent agent;
    IHCounters counters;
    IHFault fault;
    /* The share of requests that the agents ignore; attribute 0 is any */
    double unanswered;
    uint16_t unanswered_attribute;
} Port;

typedef struct Switch {
    uint8_t info[SMP_DATA_SIZE];
    /* These grow as the subnet manager writes them */
    GByteArray *linear, *multicast, *sl_to_vl;
    uint64_t last_multicast;    /* the one that passed through most recently */
    uint64_t traps;
    /* Its place in line, while the latest trap is not repressed */
    GList trap_place;
    int64_t trap_due;
} Switch;

struct Node {
    char *id, *description;
    Place place;
    uint8_t type;
    uint32_t vendor;
    uint16_t device_id;
    uint64_t guid, system_guid;
    bool enhanced_port_0;
    Switch *sw;
    unsigned last_port;
    Port ports[];               /* only a switch uses port 0 */
};

/* One port of a guest's card, as the other end of its cable sees it */
struct Guest {
    Port *port;
    Channel *channel;
    bool next_is_looped;

    /* Its own probes */
    GHashTable *talked_to;      /* the Guests to which the next one goes */
    unsigned awaited;           /* how many have yet to echo the present one */
    uint32_t newest_probe, served_probe;

    /* Those that it has been sent: how many, and who awaits each last one */
    uint32_t probes;
    GQueue askers;

    /* Flow control */
    uint64_t spent;             /* credit that it has not been given back */
    unsigned waits;             /* for how many Guests to catch up */
    GHashTable *waiters;        /* the Guests that wait for this one */
};

typedef struct Packet {
    IHPacket ib;
    /* As a guest sent it, or NULL if the fabric has made or changed it */
    const uint8_t *frame;
    size_t size;                /* without the VCRC */
    unsigned hops;
} Packet;

static inline uint64_t port_get(const Port *port, IHField field)
{
    return ih_get(port->agent.port_info, field);
}

static inline Port *node_port(Node *node, unsigned number)
{
    return number <= node->last_port && (number || node->sw) ?
           &node->ports[number] : NULL;
}

/* Where the LID and the agents are for what arrives at @port */
static inline Port *end_port(Port *port)
{
    return port->node->type == NODE_TYPE_SWITCH ? &port->node->ports[0] : port;
}

/* main.c */
FILE *launcher_open(unsigned depth, const char *name, char **error);

/* topology.c; the nodes, in the file's order. It closes @file. */
GPtrArray *topology_read(FILE *file);

/* source.c */
const char *place_name(Place place);
G_NORETURN void G_GNUC_PRINTF(2, 3) topology_refuse(Place place,
                                                    const char *format, ...);

/* commands.c */
void commands_list_faults(void);

/* node.c */
void node_power_on(Node *node);

/* choice.c; @names ends with NULL */
GPtrArray *choose_guests(GPtrArray *nodes, unsigned count, char **names);
void choose_managers(GPtrArray *guests);

/* guest.c */
void guests_attach(GPtrArray *chosen);
void guest_connect(unsigned number, const int sockets[GUEST_PORTS]);

/* link.c */
bool link_is_up(const Port *port);
void link_restart(Port *port);
void link_lay(Port *near, Port *far);
void link_take_signal(Port *port, IHSignal kind, uint32_t offer);

/* fault.c */
char *fault_set(Port *port, const char *setting);
const char *fault_strikes(Port *port);
bool fault_silences(const Port *arrival, const uint8_t *mad);

/* probe.c */
void probe_note_traffic(Guest *from, Guest *to);
void probe_take(Guest *guest, uint32_t number);
void probe_take_echo(Guest *peer, uint32_t number);
void probe_give_up(Guest *peer);
void probe_forget(Guest *guest, Guest *peer);

/* flow.c; @from is NULL for a packet that need not wait for credit */
void flow_add(Guest *guest);
void flow_start(Guest *guest);
void flow_charge(Guest *guest, size_t size);
bool flow_send(Guest *from, Guest *to, const uint8_t *frame, size_t size);
void flow_signal(Guest *to, IHSignal kind, uint32_t value);
void flow_release(void *guest);
void flow_forget(Guest *guest, Guest *peer);

/* forward.c */
void forward_from_guest(Guest *guest, Packet *packet);
void forward_out(Port *port, Packet *packet);
void forward_from_node(Port *port, Packet *packet);

/* mad.c */
void mad_receive(Port *arrival, const IHPacket *p);
void mad_report_link(Node *node);
int mad_send_traps(void);

/* performance.c */
void count_packet(Port *port, const Packet *packet, bool sent);
void performance_answer(Port *arrival, uint8_t *mad);

/* switch.c */
void switch_init(Node *node);
Port *switch_route(Node *node, uint16_t lid);
bool switch_replicates(const Node *node, uint16_t lid, unsigned port);
bool switch_answer(Node *node, uint8_t *smp);

/* ethernet.c */
void ethernet_init(unsigned guests);
void ethernet_connect(unsigned guest, int socket);

/* explain.c */
void explain_open(int descriptor);
void explain_list(void);
void explain_drop(const Port *port, const IHPacket *p, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* capture.c */
void capture_open(int descriptor);
void capture_add(const Port *port, const uint8_t *frame, size_t size);

/* channel.c; @frame is NULL when the other end has gone */
typedef void ChannelReceiver(void *opaque, const uint8_t *frame, size_t size);
void channels_init(int requests);
bool channels_serve(int timeout_ms);
Channel *channel_new(ChannelReceiver *receive, void *opaque);
void channel_connect(Channel *channel, int socket);
size_t channel_backlog(const Channel *channel);
bool channel_send(Channel *channel, const uint8_t *frame, size_t size,
                  size_t max_backlog);
void channel_when_drained(Channel *channel, void (*drained)(void *opaque));

#endif
