/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the cable, which is a netdev
 */

#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "system/runstate.h"
#include "link.h"
#include "../packet/urgency.h"

/* How often a port that is polling says so */
#define WATCH_INTERVAL (500 * SCALE_MS)

/*
 * QPs wait for a full socket, but SMPs, acknowledgements and signals do not.
 * These limit how many pile up before a peer that reads nothing.
 */
#define MAX_UNSENT_PACKETS 16384
#define MAX_UNSENT_SIGNALS (2 * MAX_UNSENT_PACKETS)

static NetClientState *client(const IHPort *port)
{
    return qemu_get_queue(port->link.nic);
}

static IHPhysicalState physical(const IHPort *port)
{
    return ih_port_get(port, PORT_PHYSICAL);
}

static bool is_connected(const IHPort *port)
{
    NetClientState *nc = client(port);

    return nc->peer && !nc->peer->link_down && !nc->link_down &&
           !ih_link_is_roce(port);
}

static bool has_native_peer(const IHPort *port)
{
    return is_connected(port) && port->link.plugged;
}

static void send_signal(IHPort *port, IHSignal kind, uint32_t value)
{
    uint8_t frame[SIGNAL_SIZE];

    if (is_connected(port) && port->link.unsent.length < MAX_UNSENT_SIGNALS) {
        ih_signal_build(frame, kind, value);
        ih_bundle_add(&port->link, frame, sizeof(frame));
    }
}

static void watch(void *opaque)
{
    IHPort *port = opaque;

    if (physical(port) == PHYSICAL_DISABLED || !client(port)->peer) {
        return;
    }
    if (physical(port) == PHYSICAL_POLLING) {
        if (port->link.plugged && !port->link.unsent.length) {
            send_signal(port, SIGNAL_POLLING, ih_training_offer(&port->agent));
        }
    } else if (!has_native_peer(port) && !ih_link_is_roce(port)) {
        ih_port_set_physical(port, PHYSICAL_POLLING);
        qemu_bh_schedule(port->dev->scheduler);
    }
    /* The scheduler will not, if the card has stopped since the probe came */
    ih_link_answer_probe(port);
    timer_mod(port->link.watch, ih_now() + WATCH_INTERVAL);
}

/*
 * A netdev does not tell its NIC when its socket closes or connects, but it
 * never does both in one turn of the main loop.
 */
static void notice_socket(IHPort *port)
{
    NetClientState *netdev = client(port)->peer;
    bool open = netdev && !netdev->link_down;

    if (open == port->link.socket_open) {
        return;
    }
    port->link.socket_open = open;
    if (!open) {
        port->link.answer_due = false;
        ih_socket_discard(&port->link);
    }
    watch(port);
}

static void each_turn(Notifier *notifier, void *data)
{
    IHPort *port = container_of(notifier, IHPort, link.each_turn);
    MainLoopPoll *sleep = data;

    if (sleep->state != MAIN_LOOP_POLL_FILL) {
        return;
    }
    notice_socket(port);
    if (port->link.socket_open) {
        ih_socket_keep_watched(&port->link);
        ih_bundle_before_sleep(&port->link, sleep);
    }
}

/*
 * While the machine sleeps, QEMU holds back a frame in each direction, and then
 * stops reading the socket.  Unlike a pause, a sleep never ends that by itself.
 */
static void on_wakeup(Notifier *notifier, void *data)
{
    NetClientState *nc = client(container_of(notifier, IHPort, link.wakeup));

    if (nc->peer) {
        qemu_flush_queued_packets(nc);
        qemu_flush_queued_packets(nc->peer);
    }
}

/* A link that is up retrains in no time, or the SM's answer would be lost */
void ih_link_train(IHPort *port)
{
    if (physical(port) == PHYSICAL_LINK_UP) {
        send_signal(port, SIGNAL_POLLING, ih_training_offer(&port->agent));
        ih_port_set_physical(port, PHYSICAL_LINK_UP);
    } else if (ih_partner_present(port) && port->link.plugged) {
        ih_port_set_physical(port, PHYSICAL_LINK_UP);
    } else {
        ih_port_set_physical(port, PHYSICAL_POLLING);
    }
    if (ih_partner_present(port)) {
        ih_training_settle(&port->agent, ih_training_offer(&port->partner));
        ih_training_settle(&port->partner, ih_training_offer(&port->agent));
    }
    watch(port);
}

void ih_link_disable(IHPort *port)
{
    if (physical(port) == PHYSICAL_LINK_UP) {
        send_signal(port, SIGNAL_DOWN, 0);
    }
    ih_port_set_physical(port, PHYSICAL_DISABLED);
}

void ih_link_plug(IHPort *port, bool plugged)
{
    bool restart = port->link.nic && plugged != port->link.plugged &&
                   physical(port) != PHYSICAL_DISABLED;

    if (restart) {
        ih_link_disable(port);
    }
    port->link.plugged = plugged;
    if (restart) {
        ih_link_train(port);
        qemu_bh_schedule(port->dev->scheduler);
    }
}

/*
 * A probe is echoed once the peer has read all that came before it, and each
 * of its waiting QPs has had a turn.  That tells loss from a slow host.
 */
uint32_t ih_link_probe(IHPort *port)
{
    IHLink *link = &port->link;

    link->probes_sent++;
    if (physical(port) == PHYSICAL_LINK_UP && is_connected(port)) {
        send_signal(port, SIGNAL_PROBE, link->probes_sent);
    } else {
        link->probes_answered = link->probes_sent;
    }
    return link->probes_sent;
}

bool ih_link_probe_returned(IHPort *port, uint32_t probe)
{
    return ih_probe_covers(port->link.probes_answered, probe);
}

static void serve_newest_probe(IHPort *port)
{
    port->link.answer_due = true;
    port->link.served_probe = port->link.newest_probe;
    port->link.answer_after_ticket = port->tickets;
}

static bool all_have_had_turns(IHPort *port)
{
    IHQP *next = QTAILQ_FIRST(&port->ready);

    return !next || next->ticket > port->link.answer_after_ticket ||
           !ih_working(port->dev);
}

void ih_link_answer_probe(IHPort *port)
{
    IHLink *link = &port->link;

    while (link->answer_due && all_have_had_turns(port)) {
        link->answer_due = false;
        send_signal(port, SIGNAL_ECHO, link->served_probe);
        if (link->newest_probe != link->served_probe) {
            serve_newest_probe(port);
        }
    }
}

static void take_probe(IHPort *port, uint32_t probe)
{
    port->link.newest_probe = probe;
    if (!port->link.answer_due) {
        serve_newest_probe(port);
    }
    ih_link_answer_probe(port);
}

static bool is_listening(const IHPort *port)
{
    return port->link.plugged && physical(port) != PHYSICAL_DISABLED;
}

static void settle(IHPort *port, uint32_t offer)
{
    ih_training_settle(&port->agent, offer);
    port->link.bundle.welcome = offer & OFFER_BUNDLES;
}

static void take_training(IHPort *port, IHSignal kind, uint32_t value)
{
    switch (kind) {
    case SIGNAL_POLLING:
        settle(port, value);
        ih_port_set_physical(port, PHYSICAL_LINK_UP);
        send_signal(port, SIGNAL_TRAINED, ih_training_offer(&port->agent));
        break;
    case SIGNAL_TRAINED:
        settle(port, value);
        if (physical(port) == PHYSICAL_POLLING) {
            ih_port_set_physical(port, PHYSICAL_LINK_UP);
        }
        break;
    case SIGNAL_DOWN:
        ih_port_set_physical(port, PHYSICAL_POLLING);
        break;
    default:
        break;
    }
}

/* The peer waits for echoes and counts its credit whatever the port's state */
static void take_signal(IHPort *port, const uint8_t *frame)
{
    IHSignal kind = ih_get(frame, SIGNAL_KIND);
    uint32_t value = ih_get(frame, SIGNAL_VALUE);
    IHLink *link = &port->link;

    if (kind == SIGNAL_PROBE) {
        take_probe(port, value);
    } else if (kind == SIGNAL_ECHO) {
        if (ih_probe_covers(value, link->probes_answered)) {
            link->probes_answered = value;
        }
    } else if (kind == SIGNAL_CREDIT) {
        link->paced = true;
        link->credit += value;
    } else if (is_listening(port)) {
        take_training(port, kind, value);
    }
}

/* Management is spared, so that the subnet stays up */
static bool loses(IHState *s, const uint8_t *packet)
{
    return s->faults.drop_percent && ih_get(packet, LRH_VL) != VL_MANAGEMENT &&
           g_rand_int_range(s->random, 0, 100) < s->faults.drop_percent;
}

void ih_link_transmit(IHPort *port, const uint8_t *packet, size_t size)
{
    uint16_t dlid = ih_get(packet, LRH_DLID);
    bool roce = ih_link_is_roce(port);
    uint8_t frame[IH_MAX_FRAME];
    size_t frame_size;

    if (port->link.unsent.length >= MAX_UNSENT_PACKETS) {
        port->counters.of[COUNTER_TRANSMIT_DISCARDS]++;
        ih_explain_port(port, IH_CAUSE, "drops a packet for LID %u, since its "
                        "cable takes nothing", dlid);
        return;
    }
    port->counters.of[COUNTER_TRANSMIT_PACKETS]++;
    port->counters.of[COUNTER_TRANSMIT_WORDS] += size / 4;
    if (loses(port->dev, packet)) {
        port->dev->stats.dropped_packets++;
        ih_explain_port(port, IH_CAUSE, "drops a packet for LID %u, as "
                        "drop-percent asks", dlid);
        return;
    }
    frame_size = roce ? ih_roce_wrap(frame, packet, size) :
                        ih_frame_seal(frame, packet, size);
    if (frame_size) {
        ih_capture(port, frame, frame_size);
        ih_bundle_add(&port->link, frame, frame_size);
    }
    if (!client(port)->peer && ih_get(packet, LRH_VL) != VL_MANAGEMENT) {
        ih_explain_port(port, ih_lid_is_multicast(dlid) ? IH_ROUTINE : IH_CAUSE,
                        "drops a packet for LID %u, since its own LID is %"
                        PRIu64 " and it has no cable", dlid,
                        ih_port_get(port, PORT_LID));
    }
    if (ih_partner_present(port) && ih_partner_receive(port, packet, size)) {
        ih_link_train(port);
    }
}

void ih_link_show_looped(IHPort *port, const uint8_t *packet, size_t size)
{
    bool to_fabric = port->dev->show_loopback && has_native_peer(port) &&
                     port->link.unsent.length < MAX_UNSENT_PACKETS;
    uint8_t frame[IH_MAX_FRAME];

    size = to_fabric || port->dev->capture ?
           ih_frame_seal(frame, packet, size) : 0;
    if (size) {
        ih_capture(port, frame, size);
    }
    if (size && to_fabric) {
        send_signal(port, SIGNAL_LOOPED, 0);
        ih_bundle_add(&port->link, frame, size);
    }
}

static void take_packet(IHPort *port, const uint8_t *packet, size_t size)
{
    port->counters.of[COUNTER_RECEIVE_PACKETS]++;
    port->counters.of[COUNTER_RECEIVE_WORDS] += size / 4;
    port->dev->callbacks->receive(port, packet, size);
}

static void take_native(IHPort *port, const uint8_t *frame, size_t frame_size)
{
    const char *fate = ih_fault_strikes(&port->fault, &port->counters,
                                        port->dev->random);
    size_t size = ih_frame_check(frame, frame_size);

    if (fate) {
        ih_explain_port(port, IH_CAUSE, "drops a packet: %s", fate);
        return;
    }
    if (!size) {
        port->counters.of[COUNTER_RECEIVE_ERRORS]++;
        ih_explain_port(port, IH_CAUSE, "drops a packet with a bad CRC");
        return;
    }
    ih_capture(port, frame, size + VCRC_SIZE);
    take_packet(port, frame, size);
}

/* Ethernet has no LIDs: all its traffic seems to come from the partner */
static void take_roce(IHPort *port, const uint8_t *frame, size_t frame_size)
{
    uint8_t packet[IH_MAX_PACKET];
    size_t size = ih_roce_unwrap(packet, frame, frame_size);

    if (size) {
        ih_set(packet, LRH_DLID, ih_port_get(port, PORT_LID));
        ih_set(packet, LRH_SLID, ih_get(port->partner.port_info, PORT_LID));
        take_packet(port, packet, size);
    }
}

static void take_frame(void *opaque, const uint8_t *frame, size_t size)
{
    IHPort *port = opaque;
    bool roce = ih_link_is_roce(port);

    if (!roce && ih_is_signal(frame, size)) {
        take_signal(port, frame);
    } else if (physical(port) == PHYSICAL_LINK_UP && ih_working(port->dev)) {
        (roce ? take_roce : take_native)(port, frame, size);
    } else if (!roce) {
        ih_explain_port(port, IH_CAUSE, "drops a packet, since %s",
                        ih_working(port->dev) ? "the link is down" :
                        "the card is not running");
    }
    port->dev->callbacks->schedule(port->dev);
}

static ssize_t receive(NetClientState *nc, const uint8_t *frame, size_t size)
{
    IHPort *port = qemu_get_nic_opaque(nc);

    if (ih_link_is_roce(port)) {
        take_frame(port, frame, size);
    } else {
        ih_unbundle(frame, size, take_frame, port);
    }
    return size;
}

static NetClientInfo link_info = {
    .type = NET_CLIENT_DRIVER_NIC,
    .size = sizeof(NICState),
    .receive = receive,
};

void ih_link_realize(IHPort *port)
{
    DeviceState *dev = DEVICE(port->dev);

    port->link.nic = qemu_new_nic(&link_info, &port->link.conf, TYPE_INFINIHOST,
                                  NULL, &dev->mem_reentrancy_guard, port);
    port->link.watch = timer_new_ns(QEMU_CLOCK_VIRTUAL, watch, port);
    port->link.resume = qemu_bh_new_guarded(ih_socket_resume, port,
                                            &dev->mem_reentrancy_guard);
    port->link.each_turn.notify = each_turn;
    main_loop_poll_add_notifier(&port->link.each_turn);
    port->link.wakeup.notify = on_wakeup;
    qemu_register_wakeup_notifier(&port->link.wakeup);
    ih_ask_for_short_turns();
}

void ih_link_unrealize(IHPort *port)
{
    main_loop_poll_remove_notifier(&port->link.each_turn);
    notifier_remove(&port->link.wakeup);
    timer_free(port->link.watch);
    ih_socket_discard(&port->link);
    qemu_del_nic(port->link.nic);
    port->link.nic = NULL;
    qemu_bh_delete(port->link.resume);
    g_clear_pointer(&port->link.reader, g_source_unref);
}
