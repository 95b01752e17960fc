/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: what the parts that read a topology share
 */

#ifndef READER_H
#define READER_H

#include "fabric.h"

#define MAX_NODE_PORTS 254
#define MAX_PORTS 200000

#define COMMENT "\\s*(?:#(?<comment>.*))?$"

/* A kind of line; a list of them ends with one that has no pattern */
typedef struct Kind {
    const char *pattern;
    void (*read)(const GMatchInfo *line);       /* may be NULL */
} Kind;

/* What earlier lines have set for those that follow */
typedef struct Context {
    const char *module;
    uint8_t width;
    IHSpeed speed;
} Context;

/* source.c; messages are about the line at @here */
extern Place here;
void source_read(FILE *file, void (*read_line)(const char *line));
void source_include(const char *name, void (*read_line)(const char *line));
void G_GNUC_PRINTF(1, 2) source_warn(const char *format, ...);
void source_skip(const char *why, const char *text);

/* pattern.c */
bool read_kind(const Kind *kinds, const char *text);
char *part(const GMatchInfo *line, const char *name);
char *find(const char *pattern, const char *text);
char *replace(const char *pattern, const char *text, const char *with);
uint64_t number(const char *what, const char *text, unsigned base,
                uint64_t least, uint64_t most);
uint64_t guid_part(const GMatchInfo *line, const char *name);
uint16_t lid_of(const char *text);
void rate_of(const char *text, uint8_t *width, IHSpeed *speed);
uint8_t node_type_of(const char *word);

/* wiring.c */
GPtrArray *wiring_begin(void);
Node *wiring_add_node(const char *module, const char *name, uint8_t type,
                      unsigned ports);
void wiring_add_alias(const char *module, const char *name, Port *port);
Node *wiring_find(const char *module, const char *name, unsigned *port);
Port *wiring_port(Node *node, unsigned port);
void wiring_join(Port *near, Port *far);
void wiring_give_guids(void);
void wiring_check_guids(void);

/* port_report.c */
void port_report_add(const GMatchInfo *line);
void port_report_build(void);

/* commands.c */
void commands_add(const char *command, const Context *context);
void commands_run(void);

#endif
