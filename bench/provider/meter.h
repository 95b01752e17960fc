/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Counts what single calls into a provider execute. */
#ifndef METER_H
#define METER_H

#include <stdint.h>

/* Post, poll and arm all take at most three words and return an int. */
typedef void (*verb_fn)(void);

void meter_start(void);
/* Makes @calls in a row, and returns the sum of their results. */
int meter_call(uintptr_t a, uintptr_t b, uintptr_t c, verb_fn verb, int calls);
void meter_discard(void);
void meter_report(const char *label);

#endif
