/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: the nodes of a topology, their names, and the cables between them
 */

#include "qemu/osdep.h"
#include "reader.h"

#define MAX_NODES 20000

static GPtrArray *nodes;
static GHashTable *by_id, *aliases;

GPtrArray *wiring_begin(void)
{
    by_id = g_hash_table_new(g_str_hash, g_str_equal);
    aliases = g_hash_table_new(g_str_hash, g_str_equal);
    nodes = g_ptr_array_new();
    return nodes;
}

/* Outside its module, a node is MODULE#NAME and an alias is MODULE@NAME */
static char *id_in(const char *module, const char *name)
{
    return g_strconcat(module, *module ? "#" : "", name, NULL);
}

Node *wiring_add_node(const char *module, const char *name, uint8_t type,
                      unsigned ports)
{
    static unsigned all_ports;
    Node *node = g_malloc0(sizeof(Node) + (ports + 1) * sizeof(Port)), *other;

    all_ports += ports;
    g_ptr_array_add(nodes, node);
    if (nodes->len > MAX_NODES || all_ports > MAX_PORTS) {
        topology_refuse(here, "a fabric has at most %u nodes and %u ports",
                        MAX_NODES, MAX_PORTS);
    }
    node->description = node->id = id_in(module, name);
    other = g_hash_table_lookup(by_id, node->id);
    if (other) {
        topology_refuse(here, "%s has a node \"%s\" already",
                        place_name(other->place), node->id);
    }
    node->place = here;
    node->type = type;
    node->vendor = IH_MELLANOX_OUI;
    node->last_port = ports;
    for (unsigned i = 0; i <= ports; i++) {
        node->ports[i].node = node;
        node->ports[i].number = i;
    }
    g_hash_table_insert(by_id, node->id, node);
    return node;
}

void wiring_add_alias(const char *module, const char *name, Port *port)
{
    g_autofree char *alias = g_strconcat(module, "@", name, NULL);
    const Port *other = g_hash_table_lookup(aliases, alias);

    if (other) {
        topology_refuse(here, "%s has an alias \"%s\" already",
                        place_name(other->place), alias);
    }
    g_hash_table_insert(aliases, g_steal_pointer(&alias), port);
}

/* An alias names a port too, and then changes @port */
Node *wiring_find(const char *module, const char *name, unsigned *port)
{
    g_autofree char *alias = g_strconcat(*name == '@' ? module : "", name,
                                         NULL);
    g_autofree char *id = id_in(module, name);
    const Port *aliased = g_hash_table_lookup(aliases, alias);
    Node *node = g_hash_table_lookup(by_id, id) ?:
                 g_hash_table_lookup(by_id, name);

    if (aliased) {
        *port = aliased->number;
        return aliased->node;
    }
    if (!node) {
        topology_refuse(here, "there is no %s \"%s\"",
                        strchr(name, '@') ? "alias" : "node", name);
    }
    return node;
}

/* One that can take a cable */
Port *wiring_port(Node *node, unsigned port)
{
    if (!port || port > node->last_port) {
        topology_refuse(here, "\"%s\" has no port %u", node->id, port);
    }
    return &node->ports[port];
}

static uint8_t narrower(uint8_t a, uint8_t b)
{
    return a && b ? ih_widest(ih_widths_up_to(a) & ih_widths_up_to(b)) : a | b;
}

/* One end's line is enough for a cable, but two must agree */
void wiring_join(Port *near, Port *far)
{
    if (far == near) {
        /* A loopback plug, which OpenSM would take for a duplicate GUID */
        source_warn("is skipped, as its cable leads from a port to itself");
        return;
    }
    if (near->peer != far && (near->peer || far->peer)) {
        topology_refuse(here, "this cable contradicts %s",
                        place_name((near->peer ?: far->peer)->place));
    }
    near->peer = far;
    far->peer = near;
    near->place = near->place.line ? near->place : here;
    far->place = far->place.line ? far->place : here;
    near->width = far->width = narrower(near->width, far->width);
    near->speed = far->speed = MIN_NON_ZERO(near->speed, far->speed);
}

/* To the ports that have none */
void wiring_give_guids(void)
{
    for (unsigned n = 0; n < nodes->len; n++) {
        Node *node = nodes->pdata[n];

        for (unsigned i = 0; i <= node->last_port; i++) {
            Port *port = &node->ports[i];

            port->guid = node->type == NODE_TYPE_SWITCH ? node->guid :
                         port->guid ?: node->guid + i;
        }
    }
}

static void claim_guid(GHashTable *owners, uint64_t *guid, Node *node)
{
    Node *other = g_hash_table_lookup(owners, guid);

    if (other) {
        topology_refuse(node->place, "the node of %s has the GUID 0x%" PRIx64
                        " already", place_name(other->place), *guid);
    }
    g_hash_table_insert(owners, guid, node);
}

/* Two ports or two nodes with one GUID would stop the subnet manager */
void wiring_check_guids(void)
{
    g_autoptr(GHashTable) of_nodes = g_hash_table_new(g_int64_hash,
                                                      g_int64_equal);
    g_autoptr(GHashTable) of_ports = g_hash_table_new(g_int64_hash,
                                                      g_int64_equal);

    for (unsigned n = 0; n < nodes->len; n++) {
        Node *node = nodes->pdata[n];

        claim_guid(of_nodes, &node->guid, node);
        for (unsigned i = 0; i <= node->last_port; i++) {
            Port *port = &node->ports[i];

            if (node->type == NODE_TYPE_SWITCH ? !i : !!port->peer) {
                claim_guid(of_ports, &port->guid, node);
            }
        }
    }
}
