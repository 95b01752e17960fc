/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: a port's state, and the events that report it
 */

#include "qemu/osdep.h"
#include "link.h"
#include "../trace.h"

/* Only entering and leaving Active are events */
void ih_port_report_state(IHPort *port)
{
    bool active = ih_port_get(port, PORT_STATE) == PORT_ACTIVE;
    uint8_t eqe[ENTRY_SIZE] = { 0 };

    if (active != port->reported_active) {
        port->reported_active = active;
        ih_set(eqe, EQE_TYPE, EVENT_PORT_CHANGE);
        ih_set(eqe, EQE_SUBTYPE, active ? EQE_PORT_ACTIVE : EQE_PORT_DOWN);
        ih_set(eqe, EQE_PORT, port->number);
        ih_event_post(port->dev, eqe);
    }
}

void ih_port_set_physical(IHPort *port, IHPhysicalState physical)
{
    bool up = physical == PHYSICAL_LINK_UP;

    trace_infinihost_link(port->number, physical);
    if (!up && ih_port_get(port, PORT_PHYSICAL) == PHYSICAL_LINK_UP) {
        port->counters.of[COUNTER_LINK_DOWNED]++;
        if (physical == PHYSICAL_POLLING) {
            ih_explain_port(port, IH_CAUSE, "loses its link, since the cable "
                            "is pulled or its other end has gone down");
        }
    }
    ih_set(port->agent.port_info, PORT_PHYSICAL, physical);
    ih_set(port->agent.port_info, PORT_STATE, up ? PORT_INIT : PORT_DOWN);
    ih_set(port->partner.port_info, PORT_STATE, PORT_INIT);
    /* What was on the cable is lost, so there is no echo to wait for */
    port->link.probes_answered = port->link.probes_sent;
    ih_port_report_state(port);
}
