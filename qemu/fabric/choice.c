/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: which adapters are the guests, and which of them manage a subnet
 */

#include "qemu/osdep.h"
#include <err.h>
#include "fabric.h"

/* The adapter inside a switch, which adds up data for collectives */
static bool is_aggregation_node(const Node *node)
{
    return strstr(node->description, "Aggregation Node");
}

static bool has_name(const Node *node, const char *name)
{
    return !g_ascii_strcasecmp(node->description, name) ||
           !g_ascii_strcasecmp(node->id, name);
}

/* A description usually begins with the host's name */
static bool is_on_host(const Node *node, const char *name)
{
    return !g_ascii_strncasecmp(node->description, name, strlen(name)) &&
           node->description[strlen(name)] == ' ';
}

static bool has_guid(const Node *node, const char *name)
{
    g_auto(GStrv) groups = g_strsplit(name, ":", -1);
    g_autofree char *digits = g_strjoinv(NULL, groups);
    char *end;
    uint64_t guid = g_ascii_strtoull(digits, &end, 16);
    bool found = guid == node->guid;

    for (unsigned i = 1; i <= node->last_port; i++) {
        found |= node->ports[i].peer && guid == node->ports[i].guid;
    }
    return found && !*end;
}

static Node *adapter_named(GPtrArray *nodes, const char *name)
{
    static bool (*const ways[])(const Node *, const char *) = {
        has_name, is_on_host, has_guid,
    };
    Node *found = NULL;

    for (size_t way = 0; way < ARRAY_SIZE(ways) && !found; way++) {
        for (unsigned i = 0; i < nodes->len; i++) {
            Node *node = nodes->pdata[i];

            if (node->type != NODE_TYPE_CA || !ways[way](node, name)) {
                continue;
            }
            if (found) {
                errx(EXIT_FAILURE, "the adapters of %s and %s are both \"%s\"; "
                     "give a GUID, such as 0x%" PRIx64,
                     place_name(found->place), place_name(node->place), name,
                     found->guid);
            }
            found = node;
        }
    }
    if (!found) {
        errx(EXIT_FAILURE, "no adapter has the description or GUID \"%s\"",
             name);
    }
    return found;
}

/* Those that are named, and then the first of the others */
GPtrArray *choose_guests(GPtrArray *nodes, unsigned count, char **names)
{
    GPtrArray *chosen = g_ptr_array_new();

    for (; *names; names++) {
        Node *node = adapter_named(nodes, *names);

        if (g_ptr_array_find(chosen, node, NULL)) {
            errx(EXIT_FAILURE, "\"%s\" is a guest already", *names);
        }
        g_ptr_array_add(chosen, node);
    }
    for (unsigned i = 0; i < nodes->len && chosen->len < count; i++) {
        Node *node = nodes->pdata[i];

        if (node->type == NODE_TYPE_CA && !is_aggregation_node(node) &&
            !g_ptr_array_find(chosen, node, NULL)) {
            g_ptr_array_add(chosen, node);
        }
    }
    if (chosen->len < count) {
        errx(EXIT_FAILURE, "it has %u adapter(s), too few for %u guest(s)",
             chosen->len, count);
    }
    return chosen;
}

/* Add the ports that cables and switches lead to from @start */
static void add_subnet(GHashTable *found, Port *start)
{
    GQueue exits = G_QUEUE_INIT;

    for (Port *port = start; port; port = g_queue_pop_head(&exits)) {
        Port *peer = port->peer;

        if (peer && g_hash_table_add(found, end_port(peer)) &&
            peer->node->type == NODE_TYPE_SWITCH) {
            for (unsigned i = 1; i <= peer->node->last_port; i++) {
                g_queue_push_tail(&exits, &peer->node->ports[i]);
            }
        }
    }
}

/* In each subnet, the first port of a guest */
void choose_managers(GPtrArray *guests)
{
    g_autoptr(GHashTable) managed = g_hash_table_new(NULL, NULL);

    for (unsigned n = 0; n < guests->len; n++) {
        Node *node = guests->pdata[n];

        for (unsigned i = 1; i <= node->last_port; i++) {
            Port *port = &node->ports[i];

            if (port->peer && g_hash_table_add(managed, port)) {
                port->manages = true;
                add_subnet(managed, port);
            }
        }
    }
}
