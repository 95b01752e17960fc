/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: lines that say why a request failed or a packet was dropped
 */

#ifndef HW_INFINIHOST_REASONS_H
#define HW_INFINIHOST_REASONS_H

#include "packet.h"

#define REASON_SIZE 256

typedef enum IHWeight {
    IH_CAUSE,
    /* It comes in floods after a cause, or in healthy runs. Only logs get it */
    IH_ROUTINE,
} IHWeight;

typedef struct IHReason {
    int64_t time;               /* the host's monotonic microseconds */
    char text[REASON_SIZE];
} IHReason;

typedef struct IHReasons {
    FILE *log;                  /* gets every line, if there is one */
    IHReason latest[8];         /* each is different */
} IHReasons;

static inline bool ih_reason_wanted(const IHReasons *reasons, IHWeight weight)
{
    return weight == IH_CAUSE || reasons->log;
}

void ih_reason_add(IHReasons *reasons, IHWeight weight, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* A line for each of the latest, which begins with its time */
char *ih_reasons_list(const IHReasons *reasons);
const char *ih_operation_name(IHOperation operation);

#endif
