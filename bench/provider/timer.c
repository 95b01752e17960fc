// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The time stamp counter may advance in steps that are longer than a call, and
 * reading it around a single call errs by a third of a short one. So a round times
 * several calls in a row, and the result is the mean of many rounds.
 */
#include <string.h>
#include <sys/mman.h>

#include <ccan/array_size.h>

#include "fake.h"
#include "timer.h"

#define CACHE_LINE 64

static long rounds[1 << 16];
static size_t round_count;
static int calls_per_round;

void timer_add_round(long ticks, int calls)
{
	CHECK(round_count < ARRAY_SIZE(rounds));
	rounds[round_count++] = ticks;
	calls_per_round = calls;
}

static int compare(const void *first, const void *second)
{
	long a = *(const long *)first, b = *(const long *)second;

	return (a > b) - (a < b);
}

void timer_report(const char *label)
{
	long median, sum = 0, kept = 0;

	qsort(rounds, round_count, sizeof(*rounds), compare);
	median = rounds[round_count / 2];
	for (size_t i = 0; i < round_count; i++) {
		/* The other rounds were interrupted. */
		if (labs(rounds[i] - median) <= median) {
			sum += rounds[i];
			kept++;
		}
	}
	printf("%s\t%.2f\n", label, (double)sum / (double)kept / calls_per_round);
	round_count = 0;
}

static __attribute__((target("clflushopt"))) void flush_range(char *start, const char *end)
{
	for (char *page = start; page < end; page += FAKE_PAGE) {
		unsigned char resident;

		if (mincore(page, FAKE_PAGE, &resident) || !(resident & 1))
			continue;
		for (int offset = 0; offset < FAKE_PAGE; offset += CACHE_LINE)
			_mm_clflushopt(page + offset);
	}
}

/* Of all the process's code and data. The kernel's own mappings are named [v...]. */
void empty_the_caches(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	struct { void *start, *end; } ranges[256];
	char line[512], readable;
	size_t count = 0;

	CHECK(maps);
	while (fgets(line, sizeof(line), maps)) {
		CHECK(count < ARRAY_SIZE(ranges));
		CHECK(sscanf(line, "%p-%p %c", &ranges[count].start, &ranges[count].end,
			     &readable) == 3);
		count += readable == 'r' && !strstr(line, "[v");
	}
	(void)fclose(maps);

	while (count--)
		flush_range(ranges[count].start, ranges[count].end);
	_mm_mfence();
}
