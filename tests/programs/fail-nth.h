/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Making the kernel fail one of this thread's allocations. Needs the debug kernel. */
#ifndef FAIL_NTH_H
#define FAIL_NTH_H

#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

static int fail_nth_file = -1;

/* With an @nth of 0, none fails. */
static inline void fail_nth_allocation(unsigned int nth)
{
	char text[16];

	if (nth && fail_nth_file < 0) {
		fail_nth_file = open("/proc/thread-self/fail-nth", O_RDWR);
		if (fail_nth_file < 0)
			err(1, "this kernel cannot inject faults");
	}
	if (nth && pwrite(fail_nth_file, text, sprintf(text, "%u", nth), 0) < 0)
		err(1, "fail-nth");
}

/* Whether the thread has got as far as the Nth. No later one will fail. */
static inline bool allocation_failed(void)
{
	char left = 0;

	if (fail_nth_file < 0)
		return false;
	if (pread(fail_nth_file, &left, 1, 0) < 0 || pwrite(fail_nth_file, "0", 1, 0) < 0)
		err(1, "fail-nth");
	close(fail_nth_file);
	fail_nth_file = -1;
	return left == '0';
}

#endif
