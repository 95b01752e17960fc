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
 * Each NAME chooses a guest.  The program prints any warnings, the fabric and
 * the faults that the topology asks for, and then takes requests until its
 * input ends.  That is a socket with a message for each.  An empty line ends
 * each answer, and a line in place of nothing says what is wrong:
 *
 *   list                  a line for each node, followed by one for each cable,
 *                         and at the end one for each guest
 *   reasons               why the latest packets were dropped
 *   settle                nothing, unless a port is armed; clears the discards
 *   plug NODE PORT 0|1    nothing; NODE counts the nodes in the list
 *   cable NODE PORT NODE PORT    nothing
 *   fault NODE PORT TEXT  nothing
 *   connect GUEST         nothing; the message carries the guest's new sockets,
 *                         for the Ethernet, port 1 and port 2
 *
 * It has no access to the host's files.  For each that the topology includes,
 * it prints "include DEPTH NAME" and an empty line.  The next message has the
 * descriptor, or else says why not.
 */

enum { ARG_TOPOLOGY = 1, ARG_CAPTURE, ARG_REASONS, ARG_GUESTS, ARG_NAMES };

typedef struct Request {
    char text[256];
    size_t count;
    int descriptors[1 + GUEST_PORTS];
} Request;

static GPtrArray *nodes, *guests;

static void list_port(const Port *port)
{
    const Port *known = port->guest ? port->peer : port;
    g_autofree char *rate = ih_training_rate(&known->agent);

    printf("port %u %" PRIx64 " %u %d %" PRIu64 " %s %" PRIx64 " %u %d\n",
           port->number, port->guid, port->speed, !port->unplugged,
           known->guest ? 0 : port_get(known, PORT_STATE), rate,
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

/* NULL, with a line that says so, if there is none */
static Port *find_port(unsigned index, unsigned number)
{
    Port *port;

    if (index >= nodes->len) {
        errx(EXIT_FAILURE, "bad request: there is no node %u", index);
    }
    port = node_port(nodes->pdata[index], number);
    if (!port) {
        printf("\"%s\": there is no port %u\n",
               ((Node *)nodes->pdata[index])->id, number);
    }
    return port;
}

static void set_fault(Port *port, const char *setting)
{
    g_autofree char *error = port ? fault_set(port, setting) : NULL;

    if (error) {
        printf("\"%s\": %s\n", port->node->id, error);
    }
}

static void plug(Port *port, bool plugged)
{
    if (port && !port->peer) {
        printf("\"%s\" has no cable at port %u\n", port->node->id,
               port->number);
    } else if (port && port->unplugged == plugged) {
        port->unplugged = port->peer->unplugged = !plugged;
        link_restart(port);
    }
}

static bool takes_cable(const Port *port)
{
    if (port && !port->number) {
        printf("\"%s\": port 0 takes no cable\n", port->node->id);
    } else if (port && !port->guest &&
               g_ptr_array_find(guests, port->node, NULL)) {
        printf("\"%s\" is a guest, and can use only the ports that had cables "
               "at the start\n", port->node->id);
    } else {
        return port;
    }
    return false;
}

static void lay_cable(Port *near, Port *far)
{
    if (near && near == far) {
        puts("a cable cannot lead from a port to itself");
    } else if (takes_cable(near) && takes_cable(far)) {
        link_lay(near, far);
    }
}

/* The discards that the subnet's coming up has caused are forgotten */
static void settle(void)
{
    for (unsigned n = 0; n < nodes->len; n++) {
        Node *node = nodes->pdata[n];

        for (unsigned i = 0; i <= node->last_port; i++) {
            uint64_t *of = node->ports[i].counters.of;

            if (port_get(&node->ports[i], PORT_STATE) == PORT_ARMED) {
                puts("a port is armed");
                return;
            }
            of[COUNTER_TRANSMIT_DISCARDS] = of[COUNTER_INACTIVE] = 0;
            of[COUNTER_RELAY_ERRORS] = of[COUNTER_DLID_MAPPING] = 0;
        }
    }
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
        char space[CMSG_SPACE(sizeof(request->descriptors))];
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
    request->count = message.msg_controllen ?
                     (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    memcpy(request->descriptors, CMSG_DATA(&control.header),
           sizeof(request->descriptors));
    return true;
}

FILE *launcher_open(unsigned depth, const char *name, char **error)
{
    Request reply = { };

    printf("include %u %s\n", depth, name);
    end_answer();
    if (!read_request(&reply) || !reply.count) {
        *error = g_strdup(reply.text);
        return NULL;
    }
    return fdopen(reply.descriptors[0], "r");
}

static bool take_request(void)
{
    unsigned node, port, plugged, far, far_port;
    Request request = { };
    int rest;

    if (!read_request(&request)) {
        return false;
    }
    if (g_str_equal(request.text, "list")) {
        list();
    } else if (g_str_equal(request.text, "reasons")) {
        explain_list();
    } else if (g_str_equal(request.text, "settle")) {
        settle();
    } else if (sscanf(request.text, "fault %u %u%n", &node, &port,
                      &rest) == 2) {
        set_fault(find_port(node, port), request.text + rest);
    } else if (sscanf(request.text, "plug %u %u %u", &node, &port,
                      &plugged) == 3) {
        plug(find_port(node, port), plugged);
    } else if (sscanf(request.text, "cable %u %u %u %u", &node, &port, &far,
                      &far_port) == 4) {
        lay_cable(find_port(node, port), find_port(far, far_port));
    } else if (sscanf(request.text, "connect %u", &node) == 1 &&
               node < guests->len && request.count == 1 + GUEST_PORTS) {
        ethernet_connect(node, request.descriptors[0]);
        guest_connect(node, request.descriptors + 1);
    } else {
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
    if (atoi(argv[ARG_CAPTURE]) >= 0) {
        capture_open(atoi(argv[ARG_CAPTURE]));
    }
    if (atoi(argv[ARG_REASONS]) >= 0) {
        explain_open(atoi(argv[ARG_REASONS]));
    }
    list();
    commands_list_faults();
    end_answer();
    while (!channels_serve(mad_send_traps()) || take_request()) {
        continue;
    }
    return EXIT_SUCCESS;
}
