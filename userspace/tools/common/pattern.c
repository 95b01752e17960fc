// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "pattern.h"

/* SplitMix64: neighbouring seeds give unrelated streams, so a counter makes a good key. */
uint64_t random_next(uint64_t *state)
{
	uint64_t value = *state += 0x9e3779b97f4a7c15;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

uint32_t random_below(uint64_t *state, uint32_t bound)
{
	return random_next(state) % bound;
}

void pattern_fill(void *buffer, size_t length, uint64_t key)
{
	uint8_t *bytes = buffer;

	for (size_t done = 0; done < length; done += sizeof(uint64_t)) {
		uint64_t word = htole64(random_next(&key));

		if (length - done >= sizeof(word))
			memcpy(bytes + done, &word, sizeof(word));
		else
			memcpy(bytes + done, &word, length - done);
	}
}

void check_bytes(const void *buffer, const void *expected, size_t length)
{
	const uint8_t *got = buffer, *want = expected;
	size_t first = 0;

	if (!memcmp(got, want, length))
		return;
	while (first < length - 1 && got[first] == want[first])
		first++;
	fail("byte %zu of %zu is %#04x, expected %#04x (unwritten memory holds %#04x)",
	     first, length, got[first], want[first], POISON);
}

void check_pattern(const void *buffer, size_t length, uint64_t key)
{
	void *expected = must(malloc(length + 1));

	pattern_fill(expected, length, key);
	check_bytes(buffer, expected, length);
	free(expected);
}

void check_poison(const void *buffer, size_t length)
{
	void *expected = must(malloc(length + 1));

	memset(expected, POISON, length);
	check_bytes(buffer, expected, length);
	free(expected);
}
