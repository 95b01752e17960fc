/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the programs in the guest share. Any failure ends them. */
#ifndef PROGRAM_H
#define PROGRAM_H

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define must(call) ((call) ?: (err(EXIT_FAILURE, "%s", #call), NULL))

static inline void succeed(int result, const char *what)
{
	if (result)
		errx(EXIT_FAILURE, "%s: %s", what, strerror(result));
}

static inline void *map(size_t size, int flags)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE | flags, -1, 0);

	if (start == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	return start;
}

#endif
