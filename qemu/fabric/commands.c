/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: the commands of ibsim's console that a topology gives with "do"
 */

#include "qemu/osdep.h"
#include "reader.h"

#define END(name, port) \
    "\\s*\"(?<" name ">[^\"]+)\"(?:\\s*\\[\\s*(?<" port ">\\w+)\\s*\\])?"
#define TARGET END("name", "port")
#define ALL_PORTS UINT_MAX

typedef struct Command {
    Place place;
    Context context;
    char text[];
} Command;

/* The ports from @first to @last */
typedef struct Target {
    Node *node;
    unsigned number, first, last;
} Target;

typedef struct Fault {
    const Port *port;
    char *setting;
} Fault;

/* They run in order once all of the nodes and cables are known */
static GQueue commands = G_QUEUE_INIT, faults = G_QUEUE_INIT;
static const Context *context;
/* The far ends that ports had before Unlink */
static GHashTable *unlinked;

static Target target_of(const GMatchInfo *line, const char *name_part,
                        const char *port_part)
{
    g_autofree char *name = part(line, name_part);
    g_autofree char *port = part(line, port_part);
    unsigned n = *port ? number("the port", port, 10, 0, MAX_NODE_PORTS) :
                         ALL_PORTS;
    Node *node = wiring_find(context->module, name, &n);

    if (n == ALL_PORTS) {
        return (Target) { node, n, 1, node->last_port };
    }
    if (n || node->type != NODE_TYPE_SWITCH) {
        wiring_port(node, n);
    }
    return (Target) { node, n, n, n };
}

static Port *port_of(const GMatchInfo *line, const char *name_part,
                     const char *port_part)
{
    Target target = target_of(line, name_part, port_part);

    if (target.number == ALL_PORTS) {
        topology_refuse(here, "this command needs a port of \"%s\"",
                        target.node->id);
    }
    return &target.node->ports[target.number];
}

static void run_link(const GMatchInfo *line)
{
    Port *ends[] = { port_of(line, "name", "port"),
                     port_of(line, "far_name", "far_port") };

    for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
        wiring_port(ends[i]->node, ends[i]->number);
        ends[i]->width = ends[i]->width ?: context->width;
        ends[i]->speed = ends[i]->speed ?: context->speed;
    }
    wiring_join(ends[0], ends[1]);
}

static void run_unlink(const GMatchInfo *line)
{
    g_autofree char *clear = part(line, "clear");
    Target target = target_of(line, "name", "port");

    for (unsigned i = target.first; i <= target.last; i++) {
        Port *port = &target.node->ports[i];

        if (port->peer) {
            g_hash_table_insert(unlinked, port, port->peer);
            g_hash_table_insert(unlinked, port->peer, port);
            port->peer->peer = NULL;
            port->peer = NULL;
        }
        if (*clear) {
            (target.number == ALL_PORTS ? end_port(port) : port)->lid = 0;
        }
    }
}

static void run_relink(const GMatchInfo *line)
{
    Target target = target_of(line, "name", "port");

    for (unsigned i = target.first; i <= target.last; i++) {
        Port *port = &target.node->ports[i];
        Port *far = g_hash_table_lookup(unlinked, port);

        if (far && (target.number != ALL_PORTS || !(port->peer || far->peer))) {
            wiring_join(port, far);
        }
    }
}

static void run_guid(const GMatchInfo *line)
{
    g_autofree char *value = part(line, "value");
    uint64_t guid = number("the GUID", value, 10, 1, UINT64_MAX);
    Target target = target_of(line, "name", "port");

    if (target.number == ALL_PORTS || target.node->type == NODE_TYPE_SWITCH) {
        target.node->guid = guid;
    } else {
        target.node->ports[target.number].guid = guid;
    }
}

static void run_base_lid(const GMatchInfo *line)
{
    g_autofree char *value = part(line, "value");

    end_port(port_of(line, "name", "port"))->lid = lid_of(value);
}

static void add_fault(const Port *port, const char *setting)
{
    Fault *fault;

    if (faults.length == MAX_PORTS) {
        topology_refuse(here, "a topology has at most %u faults", MAX_PORTS);
    }
    fault = g_new(Fault, 1);
    *fault = (Fault) { port, g_strdup(setting) };
    g_queue_push_tail(&faults, fault);
}

/* With an attribute, or at a switch's port 0, it is the agents that fail */
static void run_error(const GMatchInfo *line)
{
    g_autofree char *rate = part(line, "value"), *setting = NULL;
    g_autofree char *text = part(line, "attribute");
    unsigned percent = number("the error rate", rate, 10, 0, 100);
    unsigned attribute = *text ? number("the attribute", text, 10, 0,
                                        UINT16_MAX) : 0;
    Target target = target_of(line, "name", "port");

    setting = attribute ? g_strdup_printf("unanswered=%u:0x%x", percent,
                                          attribute) :
              g_strdup_printf("%s=%u", target.number ? "corruption" :
                              "unanswered", percent);
    for (unsigned i = target.first ?: 1;
         i <= (target.last ?: target.node->last_port); i++) {
        if (target.first == target.last || target.node->ports[i].peer) {
            add_fault(&target.node->ports[i], setting);
        }
    }
}

static void run_performance_set(const GMatchInfo *line)
{
    g_autofree char *field = part(line, "field"), *value = part(line, "value");
    uint64_t count = number("the count", value, 10, 0, UINT64_MAX);
    const Port *port = port_of(line, "name", "port");
    /* The one that ibsim and perfquery spell differently */
    bool malformed = !g_ascii_strcasecmp(field, "PortMalformedPacketErrors");
    g_autofree char *setting = g_strdup_printf("%s=%" PRIu64,
        malformed ? "PortMalformedPktErrors" : field, MIN(count, INT64_MAX));
    g_autofree char *error = ih_fault_set(&(IHFault) { }, &(IHCounters) { },
                                          true, setting);

    if (error) {
        source_skip("no port has that counter", field);
    } else {
        add_fault(port, setting);
    }
}

static void refuse_misspelling(const GMatchInfo *line)
{
    topology_refuse(here, "this command is incomplete or misspelt: %.60s",
                    g_strescape(g_match_info_get_string(line), "\""));
}

static const Kind kinds[] = {
    { "^Link" TARGET END("far_name", "far_port") COMMENT, run_link },
    { "^(?:Unlink|(?<clear>Clear))" TARGET COMMENT, run_unlink },
    { "^ReLink" TARGET COMMENT, run_relink },
    { "^Guid" TARGET "\\s+(?<value>\\w+)" COMMENT, run_guid },
    /* The LMC is the subnet manager's to set */
    { "^Baselid" TARGET "\\s*(?<value>\\w+)(?:\\s+\\w+)?" COMMENT,
      run_base_lid },
    { "^Error" TARGET "\\s+(?<value>\\w+)(?:\\s+(?<attribute>\\w+))?" COMMENT,
      run_error },
    { "^PerformanceSet" TARGET "\\s+\\w+\\.(?<field>\\w+)\\s*=\\s*"
      "(?<value>\\w+)" COMMENT, run_performance_set },
    { "^(?:(?:Un|Re)?link|Clear|Guid|Baselid|Error|PerformanceSet)\\b",
      refuse_misspelling },
    /* These concern only ibsim's own process */
    { "^(?:$|[#?]|(?:Start|Dump|Route|Verbose|Wait|Attached|X|Help|Quit)\\b)" },
    { }
};

static void add_command(const char *text)
{
    g_autofree char *file = find("^!\\s*(.+)", text);
    Command *command;

    if (file) {
        source_include(file, add_command);
        return;
    }
    command = g_malloc(sizeof(Command) + strlen(text) + 1);
    command->place = here;
    command->context = *context;
    memcpy(command->text, text, strlen(text) + 1);
    g_queue_push_tail(&commands, command);
}

void commands_add(const char *command, const Context *its_context)
{
    context = its_context;
    add_command(command);
}

void commands_run(void)
{
    unlinked = g_hash_table_new(NULL, NULL);
    for (const GList *item = commands.head; item; item = item->next) {
        const Command *command = item->data;

        here = command->place;
        context = &command->context;
        if (!read_kind(kinds, command->text)) {
            source_skip("ibsim has no such command", command->text);
        }
    }
    g_queue_clear_full(&commands, g_free);
}

void commands_list_faults(void)
{
    for (const GList *item = faults.head; item; item = item->next) {
        const Fault *fault = item->data;

        printf("fault %" PRIx64 " %u %s\n", fault->port->node->guid,
               fault->port->number, fault->setting);
    }
}
