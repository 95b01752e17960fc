/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: the lines of a topology and of the files that it includes
 */

#include "qemu/osdep.h"
#include <err.h>
#include "reader.h"

#define MAX_LINE 1024
#define MAX_LINES 1000000
#define MAX_FILES 20000
#define MAX_DEPTH 16
#define MAX_WARNINGS 3

/* A byte-order mark, or a terminal's colour code */
#define INVISIBLE "^\xef\xbb\xbf|\x1b\\[[0-9;]*[mK]"
#define NO_BREAK_SPACE "\xc2\xa0"
#define CACHE_MAGIC "\x2b\x83\xe7\x8f"

Place here;

const char *place_name(Place place)
{
    g_autofree char *name = place.file ?
        g_strdup_printf("line %u of \"%s\"", place.line, place.file) :
        g_strdup_printf("line %u", place.line);

    return g_intern_string(name);
}

void topology_refuse(Place place, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    errx(EXIT_FAILURE, "%s: %s", place_name(place),
         g_strdup_vprintf(format, arguments));
}

void source_warn(const char *format, ...)
{
    static unsigned warnings;
    va_list arguments;

    if (warnings++ < MAX_WARNINGS) {
        va_start(arguments, format);
        printf("warning %s ", place_name(here));
        vprintf(format, arguments);
        putchar('\n');
        va_end(arguments);
    }
}

/* As ibsim does, since a dump often has the tools' messages in it too */
void source_skip(const char *why, const char *text)
{
    g_autofree char *shown = g_strescape(text, "\"");

    source_warn("is skipped, as %s: %.60s", why, shown);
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

static bool next_line(FILE *file, char line[MAX_LINE + 1])
{
    static unsigned lines;
    size_t length = 0;
    int c;

    here.line++;
    if (++lines > MAX_LINES) {
        topology_refuse(here, "a topology has at most %u lines", MAX_LINES);
    }
    while ((c = next_byte(file)) != EOF && c != '\n') {
        if (length == MAX_LINE) {
            topology_refuse(here, "a line has at most %u bytes", MAX_LINE);
        }
        line[length++] = c;
        if (!c) {
            topology_refuse(here, g_str_has_prefix(line, CACHE_MAGIC) ?
                            "this is a cache of ibnetdiscover; give what it "
                            "prints with --load-cache" :
                            "this is binary data, or text in UTF-16");
        }
    }
    if (ferror(file)) {
        topology_refuse(here, "cannot read it: %s", strerror(errno));
    }
    line[length] = '\0';
    return length || c != EOF;
}

void source_read(FILE *file, void (*read_line)(const char *line))
{
    char line[MAX_LINE + 1];

    while (next_line(file, line)) {
        g_autofree char *visible = replace(INVISIBLE, line, "");
        g_autofree char *plain = replace(NO_BREAK_SPACE, visible, " ");

        read_line(g_strstrip(plain));
    }
    fclose(file);
}

void source_include(const char *name, void (*read_line)(const char *line))
{
    static unsigned depth, files;
    g_autofree char *error = NULL;
    Place including = here;
    FILE *file;

    if (++depth > MAX_DEPTH) {
        topology_refuse(here, "files are nested more than %u deep; does \"%s\" "
                        "include itself?", MAX_DEPTH, name);
    }
    if (++files > MAX_FILES) {
        topology_refuse(here, "a topology includes at most %u files",
                        MAX_FILES);
    }
    file = launcher_open(depth, name, &error);
    if (!file) {
        topology_refuse(here, "cannot include \"%s\": %s", name, error);
    }
    here = (Place) { .file = g_intern_string(name) };
    source_read(file, read_line);
    here = including;
    depth--;
}
