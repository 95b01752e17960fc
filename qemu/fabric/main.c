/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: the program, and what it says to the launcher
 */

#include "qemu/osdep.h"
#include <err.h>
#include <glib-unix.h>
#include "fabric.h"

/*
 * Usage: fabric TOPOLOGY CAPTURE [ETHERNET PORT1 PORT2]...
 *
 * The arguments are open descriptors, with three sockets for each guest.
 * CAPTURE may be -1.  The program lists the fabric, and then takes requests
 * until its input ends.  Each is a line, and an empty line ends each answer:
 *
 *   list                  a line for each node, followed by one for each cable
 *   plug NODE PORT 0|1    nothing; NODE counts the nodes in the list
 */

enum { ARG_TOPOLOGY = 1, ARG_CAPTURE, ARG_GUESTS };
#define GUEST_ARGS (1 + GUEST_PORTS)

static GPtrArray *nodes;

static void list_port(const Port *port)
{
    const Port *known = port->guest ? port->peer : port;

    printf("port %u %u %" PRIx64 " %u %d %" PRIu64 " %" PRIx64 " %u\n",
           port->number, port->line, port->guid, port->speed, !port->unplugged,
           known->guest ? 0 : port_get(known, PORT_STATE),
           port->peer->node->guid, port->peer->number);
}

static void list(void)
{
    for (unsigned n = 0; n < nodes->len; n++) {
        const Node *node = nodes->pdata[n];

        printf("node %u %" PRIx64 " %" PRIx64 " %s\"%s\n", node->type,
               node->guid, node->system_guid, node->id, node->description);
        for (unsigned i = 1; i <= node->last_port; i++) {
            if (node->ports[i].peer) {
                list_port(&node->ports[i]);
            }
        }
    }
}

static bool plug(unsigned node, unsigned number, bool plugged)
{
    Port *port = node < nodes->len ? node_port(nodes->pdata[node], number) :
                                     NULL;

    if (!port || !port->peer) {
        return false;
    }
    if (port->unplugged == plugged) {
        port->unplugged = port->peer->unplugged = !plugged;
        link_restart(port);
    }
    return true;
}

static void end_answer(void)
{
    putchar('\n');
    fflush(stdout);
}

/* The launcher awaits each answer, so stdio holds no second request back */
static gboolean take_request(int input, GIOCondition ready, gpointer loop)
{
    unsigned node, port, plugged;
    char line[64];

    if (!fgets(line, sizeof(line), stdin)) {
        g_main_loop_quit(loop);
        return G_SOURCE_REMOVE;
    }
    if (g_str_equal(line, "list\n")) {
        list();
    } else if (sscanf(line, "plug %u %u %u", &node, &port, &plugged) != 3 ||
               !plug(node, port, plugged)) {
        errx(EXIT_FAILURE, "bad request: %s", line);
    }
    end_answer();
    return G_SOURCE_CONTINUE;
}

static void start_links(Node *node)
{
    for (unsigned i = 1; i <= node->last_port; i++) {
        Port *port = &node->ports[i];

        /* Guests begin to poll when their drivers are ready */
        if (port->peer && !port->guest && !port->peer->guest &&
            !link_is_up(port)) {
            link_restart(port);
        }
    }
}

static void build(FILE *topology, char **descriptors, unsigned guests)
{
    int sockets[MAX_GUESTS][GUEST_PORTS];

    nodes = topology_read(topology);
    for (unsigned i = 0; i < guests; i++) {
        ethernet_attach(atoi(*descriptors++));
        for (unsigned port = 0; port < GUEST_PORTS; port++) {
            sockets[i][port] = atoi(*descriptors++);
        }
    }
    guests_attach(nodes, sockets, guests);
    for (unsigned i = 0; i < nodes->len; i++) {
        node_power_on(nodes->pdata[i]);
    }
    for (unsigned i = 0; i < nodes->len; i++) {
        start_links(nodes->pdata[i]);
    }
}

int main(int argc, char **argv)
{
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, false);
    int guests = (argc - ARG_GUESTS) / GUEST_ARGS;
    FILE *topology;

    if (guests < 1 || guests > MAX_GUESTS) {
        errx(2, "usage: fabric TOPOLOGY CAPTURE [ETHERNET PORT1 PORT2]...");
    }
    /* A capture may be a pipe to Wireshark, which the user may close */
    signal(SIGPIPE, SIG_IGN);
    topology = fdopen(atoi(argv[ARG_TOPOLOGY]), "r");
    if (!topology) {
        err(EXIT_FAILURE, "cannot read it");
    }
    build(topology, argv + ARG_GUESTS, guests);
    fclose(topology);
    if (atoi(argv[ARG_CAPTURE]) >= 0) {
        capture_open(atoi(argv[ARG_CAPTURE]));
    }
    list();
    end_answer();
    g_unix_fd_add(STDIN_FILENO, G_IO_IN, take_request, loop);
    g_main_loop_run(loop);
    return EXIT_SUCCESS;
}
