/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Running a handler after each instruction, by x86's trap flag, which valgrind lacks. */
#ifndef STEPPING_H
#define STEPPING_H

#include <signal.h>

#include "test.h"

#if defined(__x86_64__) && !defined(FAKE_MEMCHECK)
#define CAN_STEP
#define TRAP_FLAG 0x100
#define LOCK_PREFIX 0xf0

/* Out of line, as the flags pass through the stack. */
static __attribute__((__noinline__)) void set_stepping(bool on)
{
	uint64_t flags = __builtin_ia32_readeflags_u64();

	__builtin_ia32_writeeflags_u64(on ? flags | TRAP_FLAG : flags & ~TRAP_FLAG);
}

static inline void on_each_step(void (*handler)(int signal, siginfo_t *info, void *context))
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO };

	CHECK(!sigaction(SIGTRAP, &action, NULL));
}
#endif

#endif
