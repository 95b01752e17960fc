/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: reading a topology, as ibnetdiscover prints it or ibsim reads it
 */

#include "qemu/osdep.h"
#include <err.h>
#include "reader.h"

/* For nodes without one. Adapters get those that guests have without a file */
#define GUID_STEP 0x10000
#define FIRST_GUID(type) (0x0002c90100010000ULL + ((uint64_t)(type) << 32))
#define IBSIMS_FIRST_GUID(type) (0x100000ULL * (type))

#define EXTERNAL "(?:\\s*\\[ext\\s*\\d+\\])?+"
#define PORT_GUID(name) "(?:\\s*\\((?<" name ">(?:0x)?[0-9a-f]{1,16})\\))?+"
#define PORT "\\[\\s*(?<port>\\d+)\\s*\\]" EXTERNAL PORT_GUID("guid") \
             "\\s*\"(?<id>[^\"]+)\""
#define OPTIONS "(?<options>(?:\\s*(?:[a-z]=|\\d+x)\\w+)*+)"
/* ibsim needs no # before a comment. A bracket or quote there is a mistake. */
#define REST "\\s*+(?:#|$|(?=(?<bare>[^[(\"])))(?<comment>.*)"
#define REPORTED(name) "(?<" name ">(?:SW|CA|RT)\\s+\\d+\\s+\\d+\\s+0x\\w+)"
#define REPORTED_PORT "^" REPORTED("near") \
                      "\\s+(?<rate>(?:\\d\\d?x|\\?+)\\s+[\\w?]+)\\s+"

/* A cable's far end, which the file may describe only later */
typedef struct FarEnd {
    Port *from;
    Place place;
    const char *module;
    char *id;
    unsigned port;
    uint64_t guid;
} FarEnd;

/* For one type of node */
typedef struct Guids {
    uint64_t base, next;
    bool just_set;
} Guids;

static GArray *far_ends;
static Node *latest;

static struct {
    const char *module;
    Guids guids[NODE_TYPE_ROUTER + 1];
    uint64_t system_guid;       /* for the next node only */
    uint32_t vendor;
    uint16_t device_id;
    uint8_t width;
    IHSpeed speed, extended_speed;
} settings = { .module = "", .vendor = IH_MELLANOX_OUI };

static void read_line(const char *line);

/* ibsim takes PortInfo's mask, although its examples speak of 4 lanes as 4 */
static uint8_t width_option(const char *text)
{
    unsigned mask = number("the width", text, 10, 1, 31);

    return mask == 4 ? WIDTH_4X : ih_widest(mask);
}

/* The best in PortInfo's mask. To ibsim, 0 means QDR. */
static IHSpeed speed_option(const char *text)
{
    unsigned mask = number("the speed", text, 10, 0, 15);

    return mask ? MIN(32 - clz32(mask), SPEED_QDR) : SPEED_QDR;
}

static IHSpeed extended_speed_option(const char *text)
{
    unsigned mask = number("the extended speed", text, 10, 0, 31);

    return mask ? MIN(SPEED_FDR + 31 - clz32(mask), SPEED_XDR) : 0;
}

static void read_setting(const GMatchInfo *line)
{
    g_autofree char *typed = part(line, "name"), *value = part(line, "value");
    g_autofree char *name = g_ascii_strdown(typed, -1);

    if (g_str_equal(name, "sysimgguid")) {
        settings.system_guid = number(name, value, 10, 0, UINT64_MAX);
    } else if (g_str_equal(name, "vendid")) {
        settings.vendor = number(name, value, 10, 0, 0xffffff);
    } else if (g_str_equal(name, "devid")) {
        settings.device_id = number(name, value, 10, 0, UINT16_MAX);
    } else if (g_str_equal(name, "width")) {
        settings.width = width_option(value);
    } else if (g_str_equal(name, "speed")) {
        settings.speed = speed_option(value);
    } else if (g_str_equal(name, "extspeed")) {
        settings.extended_speed = extended_speed_option(value);
    } else if (!g_str_equal(name, "pdebug")) {
        source_skip("there is no such setting", typed);
    }
}

/* With a plus sign it counts from the last one that had none */
static void read_guid_setting(const GMatchInfo *line)
{
    g_autofree char *name = part(line, "name"), *value = part(line, "value");
    g_autofree char *plus = part(line, "plus");
    uint8_t type = node_type_of(name);
    Guids *guids = &settings.guids[type];
    uint64_t given = number(name, value, 10, !*plus, UINT64_MAX);

    guids->base = *plus ? guids->base ?: IBSIMS_FIRST_GUID(type) : given;
    guids->next = guids->base + (*plus ? given : 0);
    guids->just_set = true;
}

static void read_module(const GMatchInfo *line)
{
    g_autofree char *name = part(line, "name");

    settings.module = g_intern_string(name);
}

static void read_include(const GMatchInfo *line)
{
    g_autofree char *quoted = part(line, "name"), *bare = part(line, "word");

    source_include(*quoted ? quoted : bare, read_line);
}

static void read_command(const GMatchInfo *line)
{
    g_autofree char *command = part(line, "command");

    commands_add(command, &(Context) {
        settings.module, settings.width,
        settings.extended_speed ?: settings.speed
    });
}

/* After a setting they follow one another as in ibsim */
static void choose_guids(Node *node, const char *in_name)
{
    Guids *guids = &settings.guids[node->type];

    node->guid = in_name && !guids->just_set ?
                 number("the GUID", in_name, 16, 1, UINT64_MAX) :
                 guids->next ?: FIRST_GUID(node->type);
    node->system_guid = settings.system_guid ?: node->guid;
    guids->next = node->guid + (!guids->base ? GUID_STEP :
                                node->type == NODE_TYPE_SWITCH ? 1 :
                                node->last_port + 1);
    guids->just_set = false;
    settings.system_guid = 0;
}

static uint16_t own_lid(const char *pattern, const char *text)
{
    g_autofree char *lid = find(pattern, text);

    return lid_of(lid);
}

static char *comment_of(const GMatchInfo *line)
{
    g_autofree char *bare = part(line, "bare");
    char *comment = part(line, "comment");

    if (*bare) {
        g_autofree char *shown = g_strescape(comment, "\"");

        source_warn("ends with what is taken for a comment: %.60s", shown);
    }
    return comment;
}

/* Early dumps, which name their nodes by GUID too, have it without quotes */
static char *description_in(const char *comment, bool dump)
{
    return find("^\\s*\"(.*)\"", comment) ?: !dump ? NULL :
           find("^\\s*+(?!(?:base |enhanced )?port 0|lid )(.+?)"
                "(?:\\s+(?:(?:base |enhanced )?port 0|lid) |$)", comment);
}

static void read_node(const GMatchInfo *line)
{
    g_autofree char *type = part(line, "type"), *ports = part(line, "ports");
    g_autofree char *name = part(line, "id"), *comment = comment_of(line);
    g_autofree char *enhanced = find("(enhanced) port 0[^\"]*$", comment);
    g_autofree char *guid = find("^[SHR]-([0-9a-f]{16})$", name);
    Node *node = wiring_add_node(settings.module, name, node_type_of(type),
        number("the number of ports", ports, 10, 1, MAX_NODE_PORTS));

    node->description = description_in(comment, guid) ?: node->id;
    node->vendor = settings.vendor;
    node->device_id = settings.device_id;
    node->enhanced_port_0 = enhanced;
    choose_guids(node, guid);
    node->ports[0].lid = own_lid("\\blid (\\d+)[^\"]*$", comment);
    latest = node;
}

/* From ibsim's options, or else as in 4xNDR, or else from the settings */
static void read_rate(const GMatchInfo *line, Port *port, const char *comment)
{
    g_autofree char *options = part(line, "options");
    g_autofree char *w = find("w=(\\w+)", options);
    g_autofree char *s = find("s=(\\w+)", options);
    g_autofree char *e = find("e=(\\w+)", options);
    g_autofree char *rate = find("\\b(\\d\\d?x\\w+)", options) ?:
                            find("\\b(\\d\\d?x[A-Z]DR\\w*)[^\"]*$", comment);
    uint8_t width = settings.width;
    IHSpeed speed = settings.extended_speed ?: settings.speed;

    if (rate) {
        rate_of(rate, &width, &speed);
    }
    port->width = w ? width_option(w) : width;
    port->speed = (e ? extended_speed_option(e) : 0) ?:
                  s ? speed_option(s) : speed;
}

static Port *read_port(const GMatchInfo *line)
{
    g_autofree char *near = part(line, "port"), *comment = comment_of(line);
    Port *port;

    if (!latest) {
        topology_refuse(here, "a port comes before any node");
    }
    port = &latest->ports[number("the port", near, 10, 1, latest->last_port)];
    port->place = port->place.line ? port->place : here;
    port->guid = guid_part(line, "guid");
    port->lid = own_lid("^\\s*lid (\\d+) lmc", comment);
    read_rate(line, port, comment);
    return port;
}

static void read_cable(const GMatchInfo *line)
{
    g_autofree char *far = part(line, "far_port");
    FarEnd end = { read_port(line), here, settings.module };

    end.port = *far ? number("the far port", far, 10, 1, MAX_NODE_PORTS) : 1;
    end.guid = guid_part(line, "far_guid");
    end.id = part(line, "id");
    g_array_append_val(far_ends, end);
}

static void read_alias(const GMatchInfo *line)
{
    g_autofree char *name = part(line, "id");

    wiring_add_alias(settings.module, name, read_port(line));
}

static void refuse_list(const GMatchInfo *line)
{
    topology_refuse(here, "this is a list of nodes, which shows no cables; run "
                    "ibnetdiscover without -l, -H, -S or -R");
}

static void refuse_differences(const GMatchInfo *line)
{
    topology_refuse(here, "this shows only how two fabrics differ; run "
                    "ibnetdiscover without --diff");
}

/* Skipping it would lose a cable, or give a node's ports to another */
static void refuse_misspelling(const GMatchInfo *line)
{
    topology_refuse(here, "this is no node, port or setting: %.60s",
                    g_strescape(g_match_info_get_string(line), "\""));
}

static const Kind kinds[] = {
    { "^(?:|Non-Chassis Nodes|Chassis \\d.*|Hostname:.*)" COMMENT },
    { "^" PORT "(?:\\s*\\[\\s*(?<far_port>\\d+)\\s*\\])?+" EXTERNAL
      PORT_GUID("far_guid") OPTIONS REST, read_cable },
    { "^@" PORT OPTIONS REST, read_alias },
    { "^(?<type>Switch|Ca|Hca|Rt)\\s*(?<ports>\\d+)\\s*\"(?<id>[^\"]+)\"" REST,
      read_node },
    { "^(?<name>(?:switch|h?ca|rt)guids?)\\s*(?:=|(?<plus>\\+))\\s*"
      "(?<value>\\w+)" PORT_GUID("guid") COMMENT, read_guid_setting },
    { "^module\\s*=\\s*\"(?<name>[^\"]*)\"" COMMENT, read_module },
    { "^include(?:[\\s=]*\"(?<name>[^\"]+)\"|\\s+(?<word>[^\\s\"]+))" COMMENT,
      read_include },
    { "^do(?:\\s+|(?=!))(?<command>.*)", read_command },
    { "^(?:@|module\\s*[=\"]|include\\s*\")", refuse_misspelling },
    { "^(?<name>[a-z]+)\\s*=\\s*(?<value>\\w+)" COMMENT, read_setting },
    { "^DR path .* -> " },              /* the progress of ibnetdiscover -s */
    { REPORTED_PORT "-\\s+" REPORTED("far")
      "\\s+\\(\\s+'(?<name>.*?)'\\s+-\\s+'(?<far_name>.*)'\\s+\\)$",
      port_report_add },
    { REPORTED_PORT "'(?<name>.*)'$", port_report_add },
    { "^(?:Switch|Ca|Router)\\s+: 0x", refuse_list },
    { "^[<>] (?:\\[\\d|(?:Switch|Ca|Rt)\\s+\\d|numports)", refuse_differences },
    { "^(?:\\[|\\w+\\s+\\d+\\s*(?:\"|$)|(?:Switch|Ca|Hca|Rt)\\s|SW\\s+\\d)",
      refuse_misspelling },
    { }
};

static void read_line(const char *line)
{
    if (!read_kind(kinds, line)) {
        source_skip("it is no node, port or setting", line);
    }
}

static void connect_cable(FarEnd *end)
{
    Node *node;
    Port *far;

    here = end->place;
    node = wiring_find(end->module, end->id, &end->port);
    far = wiring_port(node, end->port);
    wiring_join(end->from, far);
    far->guid = far->guid ?: end->guid;
    g_clear_pointer(&end->id, g_free);
}

GPtrArray *topology_read(FILE *file)
{
    GPtrArray *nodes = wiring_begin();

    far_ends = g_array_new(false, false, sizeof(FarEnd));
    source_read(file, read_line);
    port_report_build();
    if (!nodes->len) {
        errx(EXIT_FAILURE, "it has no node; give what ibnetdiscover prints, or "
             "a file for ibsim");
    }
    for (unsigned i = 0; i < far_ends->len; i++) {
        connect_cable(&g_array_index(far_ends, FarEnd, i));
    }
    g_array_unref(far_ends);
    wiring_give_guids();
    commands_run();
    wiring_check_guids();
    return nodes;
}
