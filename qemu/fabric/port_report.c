/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: reading the report of ibnetdiscover -p
 */

#include "qemu/osdep.h"
#include "reader.h"

/*
 * It has a line for each port, in any order, and none for a node.  A node has
 * as many ports as it is seen to have, and the GUID of the lowest of them.
 */

/* Tools ask only these and later devices whether a link is FDR10 */
#define SWITCH_X 0xc738
#define CONNECT_X_3 0x1003

typedef struct Seen {
    Place place;
    char *description;
    uint8_t type;
    unsigned first_port, last_port;
    uint64_t guid;
    Node *node;
} Seen;

typedef struct End {
    Seen *of;
    unsigned port;
    uint16_t lid;
    uint64_t guid;
} End;

typedef struct Row {
    Place place;
    End near, far;
    uint8_t width;
    IHSpeed speed;
} Row;

static GQueue rows = G_QUEUE_INIT;

/* Ports are one adapter's if they share its description and count up */
static Seen *node_of(const End *end, uint8_t type, const char *description)
{
    static GHashTable *seen;
    g_autofree char *key = type == NODE_TYPE_SWITCH ?
        g_strdup_printf("%" PRIx64, end->guid) :
        g_strdup_printf("%" PRIx64 " %s", end->guid - end->port, description);
    Seen *node;

    seen = seen ?: g_hash_table_new(g_str_hash, g_str_equal);
    node = g_hash_table_lookup(seen, key);
    if (!node) {
        node = g_new(Seen, 1);
        *node = (Seen) { here, g_strdup(description), type, MAX_NODE_PORTS };
        g_hash_table_insert(seen, g_steal_pointer(&key), node);
    }
    if (end->port <= node->first_port) {
        node->first_port = end->port;
        node->guid = end->guid;
    }
    node->last_port = MAX(node->last_port, end->port);
    return node;
}

static void read_end(End *end, const char *text, const char *description)
{
    g_autofree char *lid = find("^\\w+\\s+(\\d+)", text);
    g_autofree char *port = find("(\\d+)\\s+0x", text);
    g_autofree char *guid = find("(0x\\w+)", text);

    end->lid = lid_of(lid);
    end->port = number("the port", port, 10, 1, MAX_NODE_PORTS);
    end->guid = number("the GUID", guid, 16, 1, UINT64_MAX);
    end->of = node_of(end, node_type_of(text), description);
}

void port_report_add(const GMatchInfo *line)
{
    g_autofree char *near = part(line, "near"), *far = part(line, "far");
    g_autofree char *name = part(line, "name");
    g_autofree char *far_name = part(line, "far_name");
    g_autofree char *rate = part(line, "rate");
    Row *row = g_new0(Row, 1);

    g_queue_push_tail(&rows, row);
    row->place = here;
    read_end(&row->near, near, name);
    if (*far) {
        read_end(&row->far, far, far_name);
    }
    if (*far && !strchr(rate, '?')) {
        rate_of(rate, &row->width, &row->speed);
    }
}

static void add_node(Seen *seen)
{
    static const char letters[] = {
        [NODE_TYPE_CA] = 'H', [NODE_TYPE_SWITCH] = 'S', [NODE_TYPE_ROUTER] = 'R'
    };
    g_autofree char *id = g_strdup_printf("%c-%016" PRIx64, letters[seen->type],
                                          seen->guid);

    here = seen->place;
    seen->node = wiring_add_node("", id, seen->type, seen->last_port);
    seen->node->description = *seen->description ? seen->description :
                                                   seen->node->id;
    seen->node->guid = seen->node->system_guid = seen->guid;
}

static Port *add_port(const Row *row, const End *end)
{
    Port *port;

    if (!end->of->node) {
        add_node(end->of);
    }
    port = &end->of->node->ports[end->port];
    end_port(port)->lid = end->lid;
    port->guid = end->guid;
    port->width = row->width;
    port->speed = row->speed;
    if (row->speed == SPEED_FDR10) {
        port->node->device_id = port == end_port(port) ? CONNECT_X_3 : SWITCH_X;
    }
    return port;
}

void port_report_build(void)
{
    for (const GList *item = rows.head; item; item = item->next) {
        const Row *row = item->data;
        Port *near = add_port(row, &row->near);

        if (row->far.of) {
            Port *far = add_port(row, &row->far);

            here = row->place;
            wiring_join(near, far);
        }
    }
    g_queue_clear_full(&rows, g_free);
}
