// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Usage: checked-io write|read SIZE COUNT SEED FILE
 *        checked-io write|read SIZE COUNT SEED OWN-ADDRESS SERVER
 *        checked-io serve OWN-ADDRESS FILE
 *
 * Writes COUNT blocks of SIZE bytes, or reads and checks them, and prints how many are
 * done after each. Each block is one direct I/O. With addresses, the file is one that
 * `serve` offers over RDS.
 *
 * Use fio where a whole file is written and then checked. This is for tests that must know
 * of each acknowledged write at once, and that treat RDS like the other consumers.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/check.h"
#include "common/pattern.h"
#include "rds.h"

static _Alignas(4096) uint8_t block[MAX_BLOCK];
static bool over_rds;

static void write_block(int fd, size_t size, off_t offset, uint64_t key)
{
	pattern_fill(block, size, key);
	if (over_rds)
		rds_write(fd, block, size, offset);
	else if (pwrite(fd, block, size, offset) != (ssize_t)size)
		fail("cannot write: %s", strerror(errno));
}

static void check_block(int fd, size_t size, off_t offset, uint64_t key)
{
	memset(block, POISON, size);
	if (over_rds)
		rds_read(fd, block, size, offset);
	else if (pread(fd, block, size, offset) != (ssize_t)size)
		fail("cannot read: %s", strerror(errno));
	check_pattern(block, size, key);
}

static int open_file(const char *path, bool reading)
{
	int fd = open(path, O_DIRECT | (reading ? O_RDONLY : O_WRONLY | O_CREAT | O_DSYNC), 0600);

	if (fd < 0)
		fail("cannot open %s: %s", path, strerror(errno));
	return fd;
}

int main(int argc, char **argv)
{
	uint64_t size, count, seed;
	bool reading;
	int fd;

	if (argc == 4 && !strcmp(argv[1], "serve"))
		rds_serve(argv[2], argv[3]);
	check(argc == 6 || argc == 7);
	reading = !strcmp(argv[1], "read");
	size = strtoull(argv[2], NULL, 0);
	count = strtoull(argv[3], NULL, 0);
	seed = strtoull(argv[4], NULL, 0);
	check(size && size <= MAX_BLOCK);
	over_rds = argc == 7;
	fd = over_rds ? rds_open(argv[5], argv[6]) : open_file(argv[5], reading);

	setlinebuf(stdout);
	for (uint64_t n = 0; n < count; n++) {
		during("block %llu", (unsigned long long)n);
		(reading ? check_block : write_block)(fd, size, (off_t)(n * size), seed << 32 | n);
		printf("%llu\n", (unsigned long long)n + 1);
	}
	return 0;
}
