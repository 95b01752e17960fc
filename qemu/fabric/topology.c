/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: reading a topology, as ibnetdiscover prints it or ibsim reads it
 */

#include "qemu/osdep.h"
#include <err.h>
#include "fabric.h"

#define MAX_LINE 1024
#define MAX_LINES 1000000
#define MAX_NODES 20000
#define MAX_PORTS 200000
#define MAX_NODE_PORTS 254
#define MAX_WARNINGS 3

/* For nodes without one. Adapters get those that guests have without a file */
#define GUID_STEP 0x10000
#define FIRST_GUID(type) (0x0002c90100010000ULL + ((uint64_t)(type) << 32))

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define COMMENT "\\s*(?:#(?<comment>.*))?$"
#define EXTERNAL "(?:\\s*\\[ext\\s*\\d+\\])?"
#define PORT_GUID(name) "(?:\\s*\\((?<" name ">(?:0x)?[0-9a-f]{1,16})\\))?"

/* A cable's far end, which the file may describe only later */
typedef struct FarEnd {
    Port *from;
    char *id;
    unsigned line, port;
    uint64_t guid;
} FarEnd;

typedef struct Reader {
    unsigned line;
    GMatchInfo *match;
    GPtrArray *nodes;
    GHashTable *by_id;
    GArray *far_ends;
    unsigned ports;

    /* Settings for what follows; the first two are for the next node only */
    uint64_t guid, system_guid;
    uint64_t spare_guid[NODE_TYPE_ROUTER + 1];
    uint32_t vendor;
    uint16_t device_id;
    uint8_t width;
    IHSpeed speed, extended_speed;
    unsigned skipped;
} Reader;

void topology_refuse(unsigned line, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    errx(EXIT_FAILURE, "line %u: %s", line,
         g_strdup_vprintf(format, arguments));
}

/* Empty if that part of the line is absent */
static char *part(const Reader *r, const char *name)
{
    return g_match_info_fetch_named(r->match, name) ?: g_strdup("");
}

/*
 * Patterns are literals, so each is compiled once.  They ignore case, and a
 * dot takes any byte: GLib would end a line at 0x85, which UTF-8 is full of.
 */
static GRegex *regex_of(const char *pattern)
{
    static GHashTable *compiled;

    compiled = compiled ?: g_hash_table_new(NULL, NULL);
    if (!g_hash_table_contains(compiled, pattern)) {
        g_autofree char *with_flags = g_strconcat("(?is)", pattern, NULL);

        g_hash_table_insert(compiled, (void *)pattern,
                            g_regex_new(with_flags, G_REGEX_RAW, 0, NULL));
    }
    return g_hash_table_lookup(compiled, pattern);
}

/* The first group that @pattern finds in @text, or NULL */
static char *find(const char *pattern, const char *text)
{
    g_autoptr(GMatchInfo) match = NULL;

    return g_regex_match(regex_of(pattern), text, 0, &match) ?
           g_match_info_fetch(match, 1) : NULL;
}

static uint64_t number(const Reader *r, const char *what, const char *text,
                       unsigned base, uint64_t least, uint64_t most)
{
    bool hex = !g_ascii_strncasecmp(text, "0x", 2);
    guint64 value;

    if (!g_ascii_string_to_unsigned(text + 2 * hex, hex ? 16 : base, least,
                                    most, &value, NULL)) {
        topology_refuse(r->line, "%s is %s, not a number from %" PRIu64 " to %"
                        PRIu64, what, text, least, most);
    }
    return value;
}

static uint64_t guid_part(const Reader *r, const char *name)
{
    g_autofree char *text = part(r, name);

    return *text ? number(r, "the GUID", text, 16, 0, UINT64_MAX) : 0;
}

/* ibsim takes PortInfo's mask, although its examples speak of 4 lanes as 4 */
static uint8_t width_option(const Reader *r, const char *text)
{
    unsigned mask = number(r, "the width", text, 10, 1, 31);

    return mask == 4 ? WIDTH_4X : ih_widest(mask);
}

/* The best in PortInfo's mask. To ibsim, 0 means QDR. */
static IHSpeed speed_option(const Reader *r, const char *text)
{
    unsigned mask = number(r, "the speed", text, 10, 0, 15);

    return mask ? MIN(32 - clz32(mask), SPEED_QDR) : SPEED_QDR;
}

static IHSpeed extended_speed_option(const Reader *r, const char *text)
{
    unsigned mask = number(r, "the extended speed", text, 10, 0, 31);

    return mask ? MIN(SPEED_FDR + 31 - clz32(mask), SPEED_XDR) : 0;
}

/* As ibsim does, since a dump often has the tools' messages in it too */
static void skip(Reader *r, const char *why, const char *text)
{
    g_autofree char *shown = g_strescape(text, "\"");

    if (r->skipped++ < MAX_WARNINGS) {
        printf("warning line %u is skipped, as %s: %.60s\n", r->line, why,
               shown);
    }
}

static void read_setting(Reader *r)
{
    g_autofree char *typed = part(r, "name"), *value = part(r, "value");
    g_autofree char *name = g_ascii_strdown(typed, -1);
    static const char *const guids[] = {
        "switchguid", "switchguids", "caguid", "hcaguid", "hcaguids", "rtguid",
        NULL
    };

    if (g_strv_contains(guids, name)) {
        r->guid = number(r, name, value, 10, 1, UINT64_MAX);
    } else if (g_str_equal(name, "sysimgguid")) {
        r->system_guid = number(r, name, value, 10, 0, UINT64_MAX);
    } else if (g_str_equal(name, "vendid")) {
        r->vendor = number(r, name, value, 10, 0, 0xffffff);
    } else if (g_str_equal(name, "devid")) {
        r->device_id = number(r, name, value, 10, 0, UINT16_MAX);
    } else if (g_str_equal(name, "width")) {
        r->width = width_option(r, value);
    } else if (g_str_equal(name, "speed")) {
        r->speed = speed_option(r, value);
    } else if (g_str_equal(name, "extspeed")) {
        r->extended_speed = extended_speed_option(r, value);
    } else if (!g_str_equal(name, "pdebug")) {
        skip(r, "there is no such setting", typed);
    }
}

static void choose_guids(Reader *r, Node *node)
{
    g_autofree char *in_id = find("^[SHR]-([0-9a-f]{16})$", node->id);
    uint64_t *spare = &r->spare_guid[node->type];

    node->guid = r->guid ?: in_id ? number(r, "the GUID", in_id, 16, 1, -1) :
                            *spare ?: FIRST_GUID(node->type);
    node->system_guid = r->system_guid ?: node->guid;
    *spare = node->guid + GUID_STEP;
    r->guid = r->system_guid = 0;
}

/* A port keeps the LID that the dump shows. Newer ones show none as 65535. */
static uint16_t own_lid(const Reader *r, const char *pattern, const char *text)
{
    g_autofree char *lid = find(pattern, text);

    return !lid || g_str_equal(lid, "65535") ? 0 :
           number(r, "the LID", lid, 10, 0, LID_FIRST_MULTICAST - 1);
}

static void read_node(Reader *r)
{
    g_autofree char *type = part(r, "type"), *ports = part(r, "ports");
    g_autofree char *comment = part(r, "comment");
    g_autofree char *enhanced = find("(enhanced) port 0[^\"]*$", comment);
    unsigned count = number(r, "the number of ports", ports, 10, 1,
                            MAX_NODE_PORTS);
    Node *node = g_malloc0(sizeof(Node) + (count + 1) * sizeof(Port)), *other;

    r->ports += count;
    if (r->nodes->len == MAX_NODES || r->ports > MAX_PORTS) {
        topology_refuse(r->line, "a fabric has at most %u nodes and %u ports",
                        MAX_NODES, MAX_PORTS);
    }
    node->id = part(r, "id");
    other = g_hash_table_lookup(r->by_id, node->id);
    if (other) {
        topology_refuse(r->line, "line %u has a node \"%s\" already",
                        other->line, node->id);
    }
    node->line = r->line;
    node->description = find("^\\s*\"(.*)\"", comment) ?: node->id;
    node->type = strchr("Ss", *type) ? NODE_TYPE_SWITCH :
                 strchr("Rr", *type) ? NODE_TYPE_ROUTER : NODE_TYPE_CA;
    node->vendor = r->vendor;
    node->device_id = r->device_id;
    node->last_port = count;
    node->enhanced_port_0 = enhanced;
    choose_guids(r, node);
    for (unsigned i = 0; i <= count; i++) {
        node->ports[i].node = node;
        node->ports[i].number = i;
    }
    node->ports[0].lid = own_lid(r, "port 0 lid (\\d+)[^\"]*$", comment);
    g_hash_table_insert(r->by_id, node->id, node);
    g_ptr_array_add(r->nodes, node);
}

/* From ibsim's options, or else as in 4xNDR, or else from the settings */
static void read_rate(const Reader *r, Port *port, const char *comment)
{
    g_autofree char *options = part(r, "options");
    g_autofree char *w = find("w=(\\w+)", options);
    g_autofree char *s = find("s=(\\w+)", options);
    g_autofree char *e = find("e=(\\w+)", options);
    g_autofree char *rate = find("\\b(\\d\\d?x\\w+)", options) ?:
                            find("\\b(\\d\\d?x[A-Z]DR\\w*)[^\"]*$", comment);
    uint8_t width = rate ? ih_width_of(atoi(rate)) : 0;
    IHSpeed speed = rate ? ih_speed_named(strpbrk(rate, "xX") + 1) : 0;

    if (rate && (!width || !speed)) {
        topology_refuse(r->line, "no link has the rate %s", rate);
    }
    port->width = w ? width_option(r, w) : width ?: r->width;
    port->speed = (e ? extended_speed_option(r, e) : 0) ?:
                  s ? speed_option(r, s) :
                  speed ?: r->extended_speed ?: r->speed;
}

static void read_port(Reader *r)
{
    g_autofree char *near = part(r, "port"), *far = part(r, "far_port");
    g_autofree char *comment = part(r, "comment");
    FarEnd end = { .line = r->line };
    Node *node;
    Port *port;

    if (!r->nodes->len) {
        topology_refuse(r->line, "a port comes before any node");
    }
    node = r->nodes->pdata[r->nodes->len - 1];
    port = &node->ports[number(r, "the port", near, 10, 1, node->last_port)];
    if (port->line) {
        topology_refuse(r->line, "line %u has this port already", port->line);
    }
    port->line = r->line;
    port->guid = guid_part(r, "guid");
    port->lid = own_lid(r, "^\\s*lid (\\d+) lmc", comment);
    read_rate(r, port, comment);

    end.from = port;
    end.id = part(r, "id");
    end.port = *far ? number(r, "the far port", far, 10, 1, MAX_NODE_PORTS) : 1;
    end.guid = guid_part(r, "far_guid");
    g_array_append_val(r->far_ends, end);
}

static void refuse_directive(Reader *r)
{
    topology_refuse(r->line, "ibsim's include, module and do, and its aliases, "
                    "are not supported; write the fabric out in one file");
}

static void refuse_port_report(Reader *r)
{
    topology_refuse(r->line, "this is the report of ibnetdiscover -p, which "
                    "does not say what ports an adapter has; run it without -p");
}

/* Skipping it would lose a cable, or give a node's ports to another */
static void refuse_misspelling(Reader *r)
{
    topology_refuse(r->line, "this is no node, port or setting: %.60s",
                    g_strescape(g_match_info_get_string(r->match), "\""));
}

static const struct {
    const char *pattern;
    void (*read)(Reader *r);
} kinds[] = {
    { "^(?:|Non-Chassis Nodes|Chassis \\d.*|Hostname:.*)" COMMENT, NULL },
    { "^\\[\\s*(?<port>\\d+)\\s*\\]" EXTERNAL PORT_GUID("guid")
      "\\s*\"(?<id>[^\"]+)\"(?:\\s*\\[\\s*(?<far_port>\\d+)\\s*\\])?" EXTERNAL
      PORT_GUID("far_guid") "(?<options>(?:\\s*(?:[a-z]=|\\d+x)\\w+)*+)"
      COMMENT, read_port },
    { "^(?<type>Switch|Ca|Hca|Rt)\\s+(?<ports>\\d+)\\s*\"(?<id>[^\"]+)\""
      COMMENT, read_node },
    { "^(?:@|(?:include|module|do)\\b)", refuse_directive },
    { "^(?<name>[a-z]+)\\s*=\\s*(?<value>\\w+)" PORT_GUID("guid") COMMENT,
      read_setting },
    { "^DR path .* -> ", NULL },        /* the progress of ibnetdiscover -s */
    { "^(?:SW|CA|RT) +\\d+ +\\d+ 0x", refuse_port_report },
    { "^(?:\\[|\\w+\\s+\\d+\\s*(?:\"|$)|(?:Switch|Ca|Hca|Rt)\\s).*",
      refuse_misspelling },
};

static void read_line(Reader *r, const char *line)
{
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        g_autoptr(GMatchInfo) match = NULL;

        if (g_regex_match(regex_of(kinds[i].pattern), line, 0, &match)) {
            r->match = match;
            if (kinds[i].read) {
                kinds[i].read(r);
            }
            return;
        }
    }
    skip(r, "it is no node, port or setting", line);
}

/* CR and CR LF both come as LF */
static int next_byte(FILE *file)
{
    int c = getc(file);

    if (c != '\r') {
        return c;
    }
    c = getc(file);
    if (c != '\n') {
        ungetc(c, file);
    }
    return '\n';
}

static bool next_line(Reader *r, FILE *file, char line[MAX_LINE + 1])
{
    size_t length = 0;
    int c;

    if (++r->line > MAX_LINES) {
        topology_refuse(r->line, "a topology has at most %u lines", MAX_LINES);
    }
    while ((c = next_byte(file)) != EOF && c != '\n') {
        if (!c) {
            topology_refuse(r->line, "this is binary data, or text in UTF-16");
        }
        if (length == MAX_LINE) {
            topology_refuse(r->line, "a line has at most %u bytes", MAX_LINE);
        }
        line[length++] = c;
    }
    if (ferror(file)) {
        err(EXIT_FAILURE, "cannot read it");
    }
    line[length] = '\0';
    return length || c != EOF;
}

static uint8_t narrower(uint8_t a, uint8_t b)
{
    return a && b ? ih_widest(ih_widths_up_to(a) & ih_widths_up_to(b)) : a | b;
}

/* One end's line is enough for a cable, but two must agree */
static void connect_cable(const Reader *r, const FarEnd *end)
{
    Node *node = g_hash_table_lookup(r->by_id, end->id);
    Port *near = end->from, *far;

    if (!node) {
        topology_refuse(end->line, "there is no node \"%s\"", end->id);
    }
    if (end->port > node->last_port) {
        topology_refuse(end->line, "\"%s\" has no port %u", end->id, end->port);
    }
    far = &node->ports[end->port];
    if (far == near) {
        topology_refuse(end->line, "a cable leads from this port to itself");
    }
    if ((near->peer && near->peer != far) || (far->peer && far->peer != near)) {
        topology_refuse(end->line, "this cable contradicts line %u",
                        (near->peer ?: far->peer)->line);
    }
    near->peer = far;
    far->peer = near;
    far->line = far->line ?: end->line;
    far->guid = far->guid ?: end->guid;
    near->width = far->width = narrower(near->width, far->width);
    near->speed = far->speed = MIN_NON_ZERO(near->speed, far->speed);
}

/* Two ports or two nodes with one GUID would stop the subnet manager */
static void claim_guid(GHashTable *owners, uint64_t *guid, Node *node)
{
    Node *other = g_hash_table_lookup(owners, guid);

    if (other) {
        topology_refuse(node->line, "the node of line %u has the GUID 0x%"
                        PRIx64 " already", other->line, *guid);
    }
    g_hash_table_insert(owners, guid, node);
}

static void settle_guids(GPtrArray *nodes)
{
    g_autoptr(GHashTable) of_nodes = g_hash_table_new(g_int64_hash,
                                                      g_int64_equal);
    g_autoptr(GHashTable) of_ports = g_hash_table_new(g_int64_hash,
                                                      g_int64_equal);

    for (unsigned n = 0; n < nodes->len; n++) {
        Node *node = nodes->pdata[n];
        bool is_switch = node->type == NODE_TYPE_SWITCH;

        claim_guid(of_nodes, &node->guid, node);
        for (unsigned i = 0; i <= node->last_port; i++) {
            Port *port = &node->ports[i];

            port->guid = is_switch ? node->guid : port->guid ?: node->guid + i;
            if (is_switch ? !i : !!port->peer) {
                claim_guid(of_ports, &port->guid, node);
            }
        }
    }
}

GPtrArray *topology_read(FILE *file)
{
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) far_ends = g_array_new(false, false, sizeof(FarEnd));
    Reader r = {
        .nodes = g_ptr_array_new(),
        .by_id = by_id,
        .far_ends = far_ends,
        .vendor = IH_MELLANOX_OUI,
    };
    char line[MAX_LINE + 1];

    while (next_line(&r, file, line)) {
        size_t mark = g_str_has_prefix(line, BYTE_ORDER_MARK) ?
                      strlen(BYTE_ORDER_MARK) : 0;

        read_line(&r, g_strstrip(line + mark));
    }
    for (unsigned i = 0; i < far_ends->len; i++) {
        FarEnd *end = &g_array_index(far_ends, FarEnd, i);

        connect_cable(&r, end);
        g_free(end->id);
    }
    settle_guids(r.nodes);
    return r.nodes;
}
