/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: directed routes, answers and traps
 */

#include "qemu/osdep.h"
#include "fabric.h"

#define GSI_QPN 1
#define GSI_QKEY 0x80010000
#define TRAP_INTERVAL G_USEC_PER_SEC
#define MAD_PACKET_SIZE (LRH_SIZE + BTH_SIZE + 8 + MAD_SIZE + ICRC_SIZE)

/* The switches whose traps have not been repressed, the next one due first */
static GQueue trapping;

static void cancel_trap(Switch *sw)
{
    if (sw->trap_place.data) {
        g_queue_unlink(&trapping, &sw->trap_place);
        sw->trap_place.data = NULL;
    }
}

static Packet smp_packet(const uint8_t *smp, uint16_t slid, uint16_t dlid)
{
    return (Packet) {
        .ib = {
            .vl = VL_MANAGEMENT,
            .slid = slid,
            .dlid = dlid,
            .transport = IB_UD,
            .operation = IB_SEND,
            .first = true,
            .last = true,
            .pkey = PKEY_DEFAULT,
            .payload = smp,
            .length = MAD_SIZE,
        },
        .size = MAD_PACKET_SIZE,
    };
}

static void send_by_lid(Port *port, const uint8_t *smp, uint16_t dlid)
{
    Packet packet = smp_packet(smp, port_get(end_port(port), PORT_LID), dlid);

    forward_from_node(port, &packet);
}

/* An adapter can only send back through the port by which a request came */
static void send_directed(Port *arrival, uint8_t *smp, int path, unsigned hop)
{
    Packet packet = smp_packet(smp, LID_PERMISSIVE, LID_PERMISSIVE);
    Port *exit = node_port(arrival->node, smp[path + hop]);

    ih_set(smp, SMP_HOP_POINTER, hop);
    if (exit && (arrival->node->sw || exit == arrival)) {
        forward_out(exit, &packet);
    } else {
        explain_drop(arrival, &packet.ib, "its directed route cannot leave by "
                     "port %u", smp[path + hop]);
    }
}

/* A route may begin and end with a part that goes by LID */
static void route_response(Port *arrival, uint8_t *smp)
{
    unsigned hop = ih_get(smp, SMP_HOP_POINTER);
    uint16_t origin = ih_get(smp, SMP_DIRECTED_SLID);

    if (hop > 1) {
        send_directed(arrival, smp, SMP_RETURN_PATH, hop - 1);
    } else if (hop && origin != LID_PERMISSIVE) {
        ih_set(smp, SMP_HOP_POINTER, 0);
        send_by_lid(arrival, smp, origin);
    }
}

/* Returns whether the request is for this node */
static bool route_request(Port *arrival, uint8_t *smp)
{
    unsigned hop = ih_get(smp, SMP_HOP_POINTER);
    unsigned count = ih_get(smp, SMP_HOP_COUNT);
    uint16_t target = ih_get(smp, SMP_DIRECTED_DLID);

    if (hop > count) {
        return true;
    }
    if (hop) {
        smp[SMP_RETURN_PATH + hop] = arrival->number;
    }
    if (hop < count) {
        if (arrival->node->sw) {
            send_directed(arrival, smp, SMP_INITIAL_PATH, hop + 1);
        } else {
            explain_drop(arrival, NULL, "an adapter relays no directed route");
        }
        return false;
    }
    ih_set(smp, SMP_HOP_POINTER, hop + 1);
    if (target == LID_PERMISSIVE ||
        target == port_get(end_port(arrival), PORT_LID)) {
        return true;
    }
    if (arrival->node->sw) {
        send_by_lid(arrival, smp, target);
    }
    return false;
}

/* The port whose attribute is meant; NULL if there is none such */
static Port *subject_of(Port *arrival, const uint8_t *smp)
{
    uint32_t modifier = ih_get(smp, MAD_MODIFIER);
    Node *node = arrival->node;

    switch (ih_get(smp, MAD_ATTRIBUTE)) {
    case ATTR_PORT_INFO:
    case ATTR_VENDOR_PORT_INFO:
        return node->sw || (uint8_t)modifier ?
               node_port(node, (uint8_t)modifier) : arrival;
    case ATTR_PKEY_TABLE:
        return node->sw ? node_port(node, modifier >> 16) : arrival;
    case ATTR_VL_ARBITRATION:
        return node->sw ? node_port(node, (uint8_t)modifier) : arrival;
    default:
        return end_port(arrival);
    }
}

static void answer_attribute(Port *arrival, Port *subject, uint8_t *smp)
{
    if (!subject) {
        ih_set(smp, MAD_STATUS, MAD_BAD_VALUE);
        ih_set(smp, MAD_METHOD, METHOD_GET_RESPONSE);
    } else if (!arrival->node->sw || !switch_answer(arrival->node, smp)) {
        ih_set(subject->agent.node_info, NODE_LOCAL_PORT, arrival->number);
        ih_set(subject->agent.port_info, PORT_NUMBER, arrival->number);
        ih_sma_answer(&subject->agent, smp, true);
    }
}

static void answer_smp(Port *arrival, uint8_t *smp, uint16_t slid)
{
    IHAgent *guard = &end_port(arrival)->agent;
    Port *subject = subject_of(arrival, smp);
    bool directed = ih_get(smp, MAD_CLASS) == CLASS_SM_DIRECTED;

    if (!ih_sma_key_admits(guard, smp)) {
        ih_count(guard->port_info, PORT_MKEY_VIOLATIONS, 1);
        explain_drop(arrival, NULL, "its M_Key is wrong");
        return;
    }
    answer_attribute(arrival, subject, smp);
    ih_set(smp, SMP_RETURNING, directed);
    if (directed && (ih_get(smp, SMP_DIRECTED_DLID) == LID_PERMISSIVE ||
                     slid == LID_PERMISSIVE)) {
        route_response(arrival, smp);
    } else {
        send_by_lid(arrival, smp, slid);
    }
    /* Only now, as the answer may have needed the link */
    if (subject && subject->number && subject->agent.link_request) {
        ih_set(subject->agent.port_info, PORT_PHYSICAL,
               subject->agent.link_request);
        subject->agent.link_request = 0;
        link_restart(subject);
    }
}

static bool is_request(const uint8_t *mad)
{
    return ih_get(mad, MAD_METHOD) == METHOD_GET ||
           ih_get(mad, MAD_METHOD) == METHOD_SET;
}

static void take_smp(Port *arrival, uint8_t *smp, uint16_t slid)
{
    Switch *sw = arrival->node->sw;

    if (ih_get(smp, MAD_CLASS) == CLASS_SM_DIRECTED) {
        if (ih_get(smp, SMP_HOP_COUNT) > SMP_MAX_HOPS ||
            ih_get(smp, SMP_HOP_POINTER) > ih_get(smp, SMP_HOP_COUNT) + 1) {
            explain_drop(arrival, NULL, "its directed route is malformed");
            return;
        }
        if (ih_get(smp, SMP_RETURNING)) {
            if (sw) {
                route_response(arrival, smp);
            }
            return;
        }
        if (!route_request(arrival, smp)) {
            return;
        }
    }
    if (is_request(smp) && !fault_silences(arrival, smp)) {
        answer_smp(arrival, smp, slid);
    } else if (sw && ih_get(smp, MAD_METHOD) == METHOD_TRAP_REPRESS &&
               ih_get(smp, MAD_TRANSACTION) == sw->traps) {
        cancel_trap(sw);
    }
}

/* The entry of the port's table that @pkey matches, or 0 */
static uint16_t own_pkey(const Port *port, uint16_t pkey)
{
    for (unsigned i = 0; i < IH_PKEYS; i++) {
        uint16_t entry = lduw_be_p(port->agent.pkeys + i * sizeof(entry));

        if (ih_pkeys_match(pkey, entry)) {
            return entry;
        }
    }
    return 0;
}

static void answer_performance(Port *arrival, const IHPacket *p, uint8_t *mad)
{
    Packet reply = smp_packet(mad, p->dlid, p->slid);
    Port *port = end_port(arrival);

    if (fault_silences(arrival, mad)) {
        return;
    }
    reply.ib.pkey = own_pkey(port, p->pkey);
    if (!reply.ib.pkey) {
        ih_count(port->agent.port_info, PORT_PKEY_VIOLATIONS, 1);
        explain_drop(port, p, "no partition here matches its P_Key 0x%04x",
                     p->pkey);
        return;
    }
    performance_answer(arrival, mad);
    reply.ib.vl = p->vl;
    reply.ib.sl = p->sl;
    reply.ib.qkey = GSI_QKEY;
    reply.ib.source_qpn = GSI_QPN;
    reply.ib.dest_qpn = p->source_qpn;
    forward_from_node(arrival, &reply);
}

/* A packet has reached a node that has agents, and nothing else */
void mad_receive(Port *arrival, const IHPacket *p)
{
    uint8_t mad[MAD_SIZE];
    unsigned class;

    if (p->transport != IB_UD || p->length != MAD_SIZE ||
        ih_get(p->payload, MAD_BASE_VERSION) != 1) {
        explain_drop(arrival, p, "this is no guest, and takes only MADs");
        return;
    }
    memcpy(mad, p->payload, MAD_SIZE);
    class = ih_get(mad, MAD_CLASS);
    if (p->vl == VL_MANAGEMENT && !p->dest_qpn &&
        (class == CLASS_SM || class == CLASS_SM_DIRECTED)) {
        take_smp(arrival, mad, p->slid);
    } else if (p->vl != VL_MANAGEMENT && p->dest_qpn == GSI_QPN &&
               p->qkey == GSI_QKEY && class == CLASS_PERFORMANCE &&
               is_request(mad)) {
        answer_performance(arrival, p, mad);
    } else {
        explain_drop(arrival, p, "no agent here takes this MAD of class 0x%x",
                     class);
    }
}

static void send_trap(Node *node)
{
    Port *port = &node->ports[0];
    uint8_t mad[MAD_SIZE] = { 0 };

    ih_sma_trap(&port->agent, mad, NOTICE_TYPE_URGENT, TRAP_LINK_STATE,
                node->sw->traps);
    ih_set(mad + MAD_DATA, NOTICE_SWITCH_LID, port_get(port, PORT_LID));
    send_by_lid(port, mad, port_get(port, PORT_SM_LID));
}

/*
 * Each goes again and again until it is repressed, as its route may be the
 * broken one.  Returns the milliseconds until the next, or -1 if there is none.
 */
int mad_send_traps(void)
{
    Node *node;

    while ((node = g_queue_peek_head(&trapping))) {
        int64_t now = g_get_monotonic_time();

        if (node->sw->trap_due > now) {
            return DIV_ROUND_UP(node->sw->trap_due - now, 1000);
        }
        node->sw->trap_due = now + TRAP_INTERVAL;
        g_queue_push_tail_link(&trapping, g_queue_pop_head_link(&trapping));
        send_trap(node);
    }
    return -1;
}

/* One of the node's links has come up or gone down */
void mad_report_link(Node *node)
{
    Switch *sw = node->sw;

    if (!sw) {
        return;
    }
    ih_set(sw->info, SWITCH_PORT_CHANGED, 1);
    if (port_get(&node->ports[0], PORT_SM_LID)) {
        sw->traps++;
        cancel_trap(sw);
        sw->trap_due = 0;
        sw->trap_place.data = node;
        g_queue_push_head_link(&trapping, &sw->trap_place);
    }
}
