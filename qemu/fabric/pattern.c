/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: taking a topology's lines apart
 */

#include "qemu/osdep.h"
#include "reader.h"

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

/* As the first kind that it matches; false if there is none */
bool read_kind(const Kind *kinds, const char *text)
{
    for (; kinds->pattern; kinds++) {
        g_autoptr(GMatchInfo) line = NULL;

        if (g_regex_match(regex_of(kinds->pattern), text, 0, &line)) {
            if (kinds->read) {
                kinds->read(line);
            }
            return true;
        }
    }
    return false;
}

/* Empty if that part of the line is absent */
char *part(const GMatchInfo *line, const char *name)
{
    return g_match_info_fetch_named(line, name) ?: g_strdup("");
}

/* The first group that @pattern finds in @text, or NULL */
char *find(const char *pattern, const char *text)
{
    g_autoptr(GMatchInfo) match = NULL;

    return g_regex_match(regex_of(pattern), text, 0, &match) ?
           g_match_info_fetch(match, 1) : NULL;
}

char *replace(const char *pattern, const char *text, const char *with)
{
    return g_regex_replace_literal(regex_of(pattern), text, -1, 0, with, 0,
                                   NULL);
}

uint64_t number(const char *what, const char *text, unsigned base,
                uint64_t least, uint64_t most)
{
    bool hex = !g_ascii_strncasecmp(text, "0x", 2);
    guint64 value;

    if (!g_ascii_string_to_unsigned(text + 2 * hex, hex ? 16 : base, least,
                                    most, &value, NULL)) {
        topology_refuse(here, "%s is %s, not a number from %" PRIu64 " to %"
                        PRIu64, what, text, least, most);
    }
    return value;
}

/* 0 if that part is absent */
uint64_t guid_part(const GMatchInfo *line, const char *name)
{
    g_autofree char *text = part(line, name);

    return *text ? number("the GUID", text, 16, 0, UINT64_MAX) : 0;
}

/* @text may be NULL. Newer ports show 65535 until they have a LID. */
uint16_t lid_of(const char *text)
{
    return !text || g_str_equal(text, "65535") ? 0 :
           number("the LID", text, 10, 0, LID_FIRST_MULTICAST - 1);
}

/* As in 4xNDR, or "4x NDR" */
void rate_of(const char *text, uint8_t *width, IHSpeed *speed)
{
    const char *name = strpbrk(text, "xX") + 1;

    *width = ih_width_of(atoi(text));
    *speed = ih_speed_named(name + strspn(name, " \t"));
    if (!*width || !*speed) {
        topology_refuse(here, "no link has the rate %s", text);
    }
}

/* Every name for a type of node has its own first letter */
uint8_t node_type_of(const char *word)
{
    return strchr("Ss", *word) ? NODE_TYPE_SWITCH :
           strchr("Rr", *word) ? NODE_TYPE_ROUTER : NODE_TYPE_CA;
}
