/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Seeded numbers and message contents, the same on hosts of either byte order. */
#ifndef PATTERN_H
#define PATTERN_H

#include <stddef.h>
#include <stdint.h>

/* What memory holds until something is meant to write it. */
#define POISON 0xa5

uint64_t random_next(uint64_t *state);
uint32_t random_below(uint64_t *state, uint32_t bound);

void pattern_fill(void *buffer, size_t length, uint64_t key);
void check_pattern(const void *buffer, size_t length, uint64_t key);
void check_poison(const void *buffer, size_t length);
void check_bytes(const void *buffer, const void *expected, size_t length);

#endif
