/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: reporting what would break a real card
 */

#ifndef HW_INFINIHOST_CHECKER_H
#define HW_INFINIHOST_CHECKER_H

#include "../infinihost.h"

/* check.c */
typedef enum IHRule {
    RULE_ALWAYS,                /* silicon would break */
    RULE_COMMANDS,              /* only with strict-commands */
    RULE_QUEUES,                /* only with strict-queues */
} IHRule;

bool ih_enforces(const IHState *s, IHRule rule);
void ih_violation(IHState *s, IHRule rule, const char *name,
                  const char *format, ...) G_GNUC_PRINTF(4, 5);
void ih_check_reserved(IHState *s, IHRule rule, const char *what,
                       const uint8_t *buf, size_t size, const IHField *fields);

/* explain.c */
bool ih_because(IHState *s, const char *format, ...) G_GNUC_PRINTF(2, 3);
void ih_explain(IHState *s, IHWeight weight, uint32_t qpn,
                const char *format, ...) G_GNUC_PRINTF(4, 5);
void ih_explain_drop(IHState *s, IHWeight weight, const IHPacket *p,
                     const char *format, ...) G_GNUC_PRINTF(4, 5);
void ih_explain_port(IHPort *port, IHWeight weight, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void ih_explain_init(IHState *s);
void ih_explain_end(IHState *s);

/* statistics.c */
void ih_statistics_init(IHState *s);

#endif
