/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Times calls into a provider. */
#ifndef TIMER_H
#define TIMER_H

#include "meter.h"

int timer_call(uintptr_t a, uintptr_t b, uintptr_t c, verb_fn verb, int calls);
void timer_report(const char *label);
void empty_the_caches(void);

#endif
