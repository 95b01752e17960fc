// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Lets signals end waits for locks in the shared folder. See qemu/share/waiters.h. */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lock-waits.h"
#include "waiters.h"

#define PAUSE_MICROSECONDS 200000

/* FUSE sleeps interruptibly until a signal comes, and from then on in state D. */
static bool was_signalled(uint64_t thread)
{
	char path[64], status[128] = "";
	const char *name_end;
	ssize_t size;
	int fd;

	snprintf(path, sizeof(path), "/proc/%" PRIu64 "/task/%" PRIu64 "/stat", thread, thread);
	fd = open(path, O_RDONLY);
	if (fd < 0)
		return false;
	size = read(fd, status, sizeof(status) - 1);
	close(fd);
	name_end = strrchr(status, ')');
	return size > 0 && name_end && !strncmp(name_end, ") D", 3);
}

void watch_lock_waits(const char *folder)
{
	static struct ShareWaiters waiters;
	int fd = open(folder, O_RDONLY | O_DIRECTORY);

	if (fd < 0 || daemon(0, 0))
		err(1, "watching %s", folder);
	while (!ioctl(fd, SHARE_EXCHANGE_WAITERS, &waiters)) {
		uint64_t count = waiters.count;

		usleep(PAUSE_MICROSECONDS);
		waiters.count = 0;
		for (uint64_t i = 0; i < count; i++)
			if (was_signalled(waiters.each[i].thread))
				waiters.each[waiters.count++] = waiters.each[i];
	}
	exit(1);
}
