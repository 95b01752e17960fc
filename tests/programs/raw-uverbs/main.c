// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Talks to the driver through write() and ioctl(), with no provider between. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checks.h"
#include "session.h"

#define MAX_NUMBERS 2

static const struct {
	const char *name;
	void (*run)(const long *numbers);
	int numbers;
	const char *help;
} tasks[] = {
	{ "refusals", check_refusals, 0, "name what is not the caller's" },
	{ "extension", check_extension, 1, "ROUTE: send short and long requests" },
	{ "replies", check_replies, 1, "ROUTE: check each byte of each reply" },
	{ "fuzz", fuzz, 2, "SEED CALLS: print, per verb, how many succeeded of how many" },
	{ "cycle", cycle_objects, 1, "COUNT: create and destroy each kind of object" },
	{ "exhaust", exhaust_tables, 0, "fill each table, and print how much it took" },
	{ "hoard", hoard, 0, "fill the tables as a plain user, and wait" },
	{ "record-pages", map_record_pages, 1, "MEMLOCK-PAGES: map doorbell pages until refused" },
	{ "steps", take_steps, 0, "make single calls on demand; see steps.c" },
	{ "huge-region", hold_huge_region, 1, "MIB: register huge pages, and wait" },
	{ "dmabuf-region", hold_dmabuf_region, 0, "register most of a dma-buf, and wait" },
	{ "second-vector", use_second_vector, 0, "make a CQ on completion vector 1" },
};

int main(int argc, char **argv)
{
	long numbers[MAX_NUMBERS] = {};

	setlinebuf(stdout);
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++) {
		if (argc != 3 + tasks[i].numbers || strcmp(argv[2], tasks[i].name))
			continue;
		for (int n = 3; n < argc; n++)
			numbers[n - 3] = strtol(argv[n], NULL, 0);
		use_device(argv[1]);
		tasks[i].run(numbers);
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		fprintf(stderr, "%-14s %s\n", tasks[i].name, tasks[i].help);
	errx(2, "usage: raw-uverbs /dev/infiniband/uverbsN TASK [NUMBER...]");
}
