/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: links coming up and going down
 */

#include "qemu/osdep.h"
#include "fabric.h"

/* Of a guest's port, only the other end knows */
bool link_is_up(const Port *port)
{
    const Port *known = port->guest ? port->peer : port;

    return known && port_get(known, PORT_PHYSICAL) == PHYSICAL_LINK_UP;
}

static bool is_disabled(const Port *port)
{
    return !port->guest && port_get(port, PORT_PHYSICAL) == PHYSICAL_DISABLED;
}

static void come_up(Port *port, uint32_t peer_offer)
{
    ih_training_settle(&port->agent, peer_offer);
    ih_set(port->agent.port_info, PORT_PHYSICAL, PHYSICAL_LINK_UP);
    ih_set(port->agent.port_info, PORT_STATE, PORT_INIT);
    mad_report_link(port->node);
}

static void go_down(Port *port)
{
    Guest *guest = port->guest ?: port->peer->guest;

    if (port->guest) {
        flow_signal(port->guest, SIGNAL_DOWN, 0);
    } else if (port_get(port, PORT_STATE) != PORT_DOWN) {
        if (!is_disabled(port)) {
            ih_set(port->agent.port_info, PORT_PHYSICAL, PHYSICAL_POLLING);
        }
        ih_set(port->agent.port_info, PORT_STATE, PORT_DOWN);
        port->counters.of[COUNTER_LINK_DOWNED]++;
        mad_report_link(port->node);
    }
    if (guest) {
        flow_release(guest);
        probe_give_up(guest);
    }
}

static void train(Port *port)
{
    Port *peer = port->peer;

    if (port->guest) {
        return;
    }
    if (peer->guest) {
        flow_signal(peer->guest, SIGNAL_POLLING,
                    ih_training_offer(&port->agent));
    } else {
        come_up(port, ih_training_offer(&peer->agent));
    }
}

/* Take the link down, and bring it up again if nothing forbids that now */
void link_restart(Port *port)
{
    Port *peer = port->peer;

    if (!peer) {
        return;
    }
    go_down(port);
    go_down(peer);
    if (!port->unplugged && !is_disabled(port) && !is_disabled(peer)) {
        train(port);
        train(peer);
    }
}

/* The far end is left with no cable, which to a guest is a pulled one */
static void take_cable_away(Port *port)
{
    Port *peer = port->peer;

    if (peer) {
        port->unplugged = peer->unplugged = true;
        link_restart(port);
        port->peer = peer->peer = NULL;
    }
}

/* A new cable, in place of any that the two ports have */
void link_lay(Port *near, Port *far)
{
    take_cable_away(near);
    take_cable_away(far);
    near->peer = far;
    far->peer = near;
    near->unplugged = far->unplugged = false;
    link_restart(near);
}

/* From the guest that @port faces */
void link_take_signal(Port *port, IHSignal kind, uint32_t offer)
{
    if (is_disabled(port)) {
        return;
    }
    if (kind == SIGNAL_POLLING) {
        come_up(port, offer);
        flow_signal(port->peer->guest, SIGNAL_TRAINED,
                    ih_training_offer(&port->agent));
    } else if (kind == SIGNAL_TRAINED && !link_is_up(port)) {
        come_up(port, offer);
    } else if (kind == SIGNAL_DOWN) {
        go_down(port);
    }
}
