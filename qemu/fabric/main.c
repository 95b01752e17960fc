/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: the program, and what it says to the launcher
 */

#include "qemu/osdep.h"
#include <err.h>
#include "fabric.h"

/*
 * Usage: fabric TOPOLOGY CAPTURE REASONS GUESTS [NAME...]
 *
 * The first three are open descriptors, and CAPTURE and REASONS may be -1.
 * Each NAME chooses a guest.  The program prints any warnings and lists the
 * fabric, and then takes requests until its input ends.  That is a socket with
 * a message for each.  An empty line ends each answer:
 *
 *   list                  a line for each node, followed by one for each cable,
 *                         and at the end one for each guest
 *   reasons               why the latest packets were dropped
 *   plug NODE PORT 0|1    nothing; NODE counts the nodes in the list
 *   fault NODE PORT TEXT  a line if TEXT is no fault
 *   connect GUEST         nothing; the message carries the guest's new sockets,
 *                         for the Ethernet, port 1 and port 2
 */

enum { ARG_TOPOLOGY = 1, ARG_CAPTURE, ARG_REASONS, ARG_GUESTS, ARG_NAMES };

typedef struct Request {
    char text[256];
    bool has_sockets;
    int sockets[1 + GUEST_PORTS];
} Request;

static GPtrArray *nodes, *guests;

static void list_port(const Port *port)
{
    const Port *known = port->guest ? port->peer : port;

    printf("port %u %u %" PRIx64 " %u %d %" PRIu64 " %" PRIx64 " %u %d\n",
           port->number, port->line, port->guid, port->speed, !port->unplugged,
           known->guest ? 0 : port_get(known, PORT_STATE),
           port->peer->node->guid, port->peer->number, port->manages);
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
    for (unsigned n = 0; n < guests->len; n++) {
        printf("guest %" PRIx64 "\n", ((Node *)guests->pdata[n])->guid);
    }
}

static Port *find_port(unsigned node, unsigned number)
{
    return node < nodes->len ? node_port(nodes->pdata[node], number) : NULL;
}

static void set_fault(unsigned node, unsigned number, const char *setting)
{
    Port *port = find_port(node, number);
    g_autofree char *error = port && number ? link_set_fault(port, setting) :
                             g_strdup_printf("there is no port %u", number);

    if (error) {
        puts(error);
    }
}

static bool plug(unsigned node, unsigned number, bool plugged)
{
    Port *port = find_port(node, number);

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

/* False once the launcher has closed its end */
static bool read_request(Request *request)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(request->sockets))];
    } control = { };
    struct msghdr message = {
        .msg_iov = &(struct iovec) { request->text, sizeof(request->text) - 1 },
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };

    if (recvmsg(STDIN_FILENO, &message, 0) <= 0) {
        return false;
    }
    if (message.msg_flags & MSG_CTRUNC) {
        errx(EXIT_FAILURE, "too many open files; raise `ulimit -n`");
    }
    request->has_sockets = control.header.cmsg_len ==
                           CMSG_LEN(sizeof(request->sockets));
    memcpy(request->sockets, CMSG_DATA(&control.header),
           sizeof(request->sockets));
    return true;
}

static bool take_request(void)
{
    unsigned node, port, plugged;
    Request request = { };
    int rest;

    if (!read_request(&request)) {
        return false;
    }
    if (g_str_equal(request.text, "list")) {
        list();
    } else if (g_str_equal(request.text, "reasons")) {
        explain_list();
    } else if (sscanf(request.text, "fault %u %u%n", &node, &port,
                      &rest) == 2) {
        set_fault(node, port, request.text + rest);
    } else if (sscanf(request.text, "connect %u", &node) == 1 &&
               node < guests->len && request.has_sockets) {
        ethernet_connect(node, request.sockets[0]);
        guest_connect(node, request.sockets + 1);
    } else if (sscanf(request.text, "plug %u %u %u", &node, &port,
                      &plugged) != 3 || !plug(node, port, plugged)) {
        errx(EXIT_FAILURE, "bad request: %s", request.text);
    }
    end_answer();
    return true;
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

static void build(FILE *topology, unsigned count, char **names)
{
    nodes = topology_read(topology);
    guests = choose_guests(nodes, count, names);
    ethernet_init(guests->len);
    guests_attach(guests);
    choose_managers(guests);
    for (unsigned i = 0; i < nodes->len; i++) {
        node_power_on(nodes->pdata[i]);
    }
    for (unsigned i = 0; i < nodes->len; i++) {
        start_links(nodes->pdata[i]);
    }
}

int main(int argc, char **argv)
{
    FILE *topology;

    if (argc < ARG_NAMES || atoi(argv[ARG_GUESTS]) < 1) {
        errx(2, "usage: fabric TOPOLOGY CAPTURE REASONS GUESTS [NAME...]");
    }
    channels_init(STDIN_FILENO);
    /* A capture may be a pipe to Wireshark, which the user may close */
    signal(SIGPIPE, SIG_IGN);
    topology = fdopen(atoi(argv[ARG_TOPOLOGY]), "r");
    if (!topology) {
        err(EXIT_FAILURE, "cannot read it");
    }
    build(topology, atoi(argv[ARG_GUESTS]), argv + ARG_NAMES);
    fclose(topology);
    if (atoi(argv[ARG_CAPTURE]) >= 0) {
        capture_open(atoi(argv[ARG_CAPTURE]));
    }
    if (atoi(argv[ARG_REASONS]) >= 0) {
        explain_open(atoi(argv[ARG_REASONS]));
    }
    list();
    end_answer();
    while (!channels_serve(mad_send_traps()) || take_request()) {
        continue;
    }
    return EXIT_SUCCESS;
}
