/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: ports and their cables
 */

#ifndef HW_INFINIHOST_LINK_H
#define HW_INFINIHOST_LINK_H

#include "qemu/main-loop.h"
#include "../packet/signal.h"
#include "../queue/queue.h"

static inline bool ih_link_is_roce(const IHPort *port)
{
    return port->dev->roce && port->number == 1;
}

/* Whether QPs must wait. A link that is down takes everything, and drops it */
static inline bool ih_link_blocked(const IHPort *port)
{
    const IHLink *link = &port->link;

    return (link->unsent.length || (link->paced && link->credit <= 0)) &&
           ih_port_get(port, PORT_STATE) == PORT_ACTIVE;
}

/* port-state.c */
void ih_port_set_physical(IHPort *port, IHPhysicalState physical);
void ih_port_report_state(IHPort *port);

/* loopback.c */
void ih_loop_back(IHPort *port, const uint8_t *packet, size_t size);
void ih_deliver_looped(IHState *s);

/* partner.c */
void ih_partner_init(IHPort *port);
bool ih_partner_present(const IHPort *port);
bool ih_partner_receive(IHPort *port, const uint8_t *packet, size_t size);

/* port.c */
void ih_port_reset(IHPort *port);
bool ih_port_owns_lid(const IHPort *port, uint16_t lid);
uint16_t ih_port_path_bits(const IHPort *port, uint16_t lid);
uint16_t ih_port_slid(const IHPort *port, uint16_t path_bits);
void ih_port_address(const IHPort *port, IHPacket *p, const uint8_t *path);
void ih_port_send(IHPort *port, const IHPacket *p);
void ih_port_send_raw(IHPort *port, const uint8_t *packet, size_t size);

/* socket.c */
void ih_socket_send(IHLink *link, const uint8_t *frame, size_t size);
void ih_socket_resume(void *opaque);
void ih_socket_discard(IHLink *link);
void ih_socket_keep_watched(IHLink *link);

/* bundle.c */
void ih_bundle_add(IHLink *link, const uint8_t *frame, size_t size);
void ih_bundle_after_turns(IHLink *link);
void ih_bundle_before_sleep(IHLink *link, MainLoopPoll *sleep);

/* link.c */
void ih_link_realize(IHPort *port);
void ih_link_unrealize(IHPort *port);
void ih_link_train(IHPort *port);
void ih_link_disable(IHPort *port);
void ih_link_plug(IHPort *port, bool plugged);
void ih_link_transmit(IHPort *port, const uint8_t *packet, size_t size);
void ih_link_show_looped(IHPort *port, const uint8_t *packet, size_t size);
uint32_t ih_link_probe(IHPort *port);
bool ih_link_probe_returned(IHPort *port, uint32_t probe);
void ih_link_answer_probe(IHPort *port);

/* capture.c */
void ih_capture_open(Object *obj, const char *path, Error **errp);
void ih_capture_close(IHState *s);
void ih_capture(IHPort *port, const uint8_t *frame, size_t size);

#endif
