/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Times calls into a provider. */
#ifndef TIMER_H
#define TIMER_H

#include <x86intrin.h>

#include <util/compiler.h>

#include "meter.h"

void timer_add_round(long ticks, int calls);
void timer_report(const char *label);
void empty_the_caches(void);

static inline long timer_now(void)
{
	long stamp;

	_mm_lfence();
	stamp = (long)__rdtsc();
	_mm_lfence();
	return stamp;
}

/*
 * Times @calls in a row, and returns the sum of their results. It is inline so that each
 * verb is called from a place of its own, as in a program. The CPU predicts a call that
 * has had several targets more slowly, by an amount that differs from run to run.
 */
static inline ALWAYS_INLINE int timer_call(uintptr_t a, uintptr_t b, uintptr_t c, verb_fn verb,
					   int calls)
{
	long before, start, end;
	int sum = 0;

	/* The harness's own stores must not be left for the provider to wait for. */
	_mm_mfence();
	before = timer_now();
	start = timer_now();
	for (int i = 0; i < calls; i++)
		sum += ((int (*)(uintptr_t, uintptr_t, uintptr_t))verb)(a, b, c);
	end = timer_now();

	timer_add_round((end - start) - (start - before), calls);
	return sum;
}

#endif
