// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Objects that stay while a scenario looks at them from outside. */
#include <err.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "checks.h"
#include "session.h"

static void hold_region(enum verb verb, uint64_t start, uint64_t length)
{
	struct session session;
	struct call call;

	open_session(&session, BY_WRITE);
	call = prepare(&session, verb);
	call.request.reg_mr.start = start;
	call.request.reg_mr.length = length;
	if (verb == REG_DMABUF)
		call.dmabuf = export_dmabuf(start + length);
	expect(&session, &call, 0, "the region to hold");
	puts("ready");
	pause();
	close_session(&session);
}

void hold_huge_region(const long *numbers)
{
	size_t length = numbers[0] * MIB;
	void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "no huge pages");
	hold_region(REG_MR, (uintptr_t)memory, length);
}

void hold_dmabuf_region(const long *numbers)
{
	hold_region(REG_DMABUF, PAGE, MIB - PAGE);
}
