// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Under callgrind, this only marks where each case ends. Run natively, it counts
 * what callgrind cannot tell apart: stores to the UAR, which is made read-only to
 * catch them, and fences, by stepping through a few calls with the trap flag.
 */
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <valgrind/callgrind.h>

#include "fake.h"
#include "meter.h"

#ifndef __x86_64__
#error "The benchmark counts x86-64 instructions."
#endif

#define TRAP_FLAG 0x100
/* Stepping is slow, and every call has the same fences. */
#define STEPPED_CALLS 2

static struct {
	unsigned long calls, fences, mmio;
} counts;

static bool native;
static atomic_bool in_call, stepping;
static void *open_page;

/* lfence, mfence and sfence are 0f ae, then e8, f0 or f8. */
static void on_step(int signal, siginfo_t *info, void *context)
{
	const uint8_t *next = info->si_addr;
	ucontext_t *cpu = context;

	if (!stepping)
		cpu->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
	else if (next[0] == 0x0f && next[1] == 0xae && next[2] >= 0xe8)
		counts.fences++;
	if (open_page)
		mprotect(open_page, FAKE_PAGE, PROT_READ);
	open_page = NULL;
}

/* Lets the store through; the step after it shuts the page again. */
static void on_store(int signal, siginfo_t *info, void *context)
{
	uint8_t *addr = info->si_addr;
	uint8_t *page = addr - (uintptr_t)addr % FAKE_PAGE;
	ucontext_t *cpu = context;

	CHECK(info->si_code == SEGV_ACCERR);
	CHECK(!mprotect(page, FAKE_PAGE, PROT_READ | PROT_WRITE));
	if (in_call) {
		cpu->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
		counts.mmio++;
		open_page = page;
	}
}

void meter_start(void)
{
	struct sigaction step = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };
	struct sigaction store = { .sa_sigaction = on_store, .sa_flags = SA_SIGINFO };

	native = !RUNNING_ON_VALGRIND;
	CHECK(!sigaction(SIGTRAP, &step, NULL) && !sigaction(SIGSEGV, &store, NULL));
}

/* The provider's mapping of the UAR is the only one that is write-only. */
static void *find_uar(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	void *start = NULL;
	char line[512];

	CHECK(maps);
	while (fgets(line, sizeof(line), maps))
		if (strstr(line, " -w-s "))
			CHECK(sscanf(line, "%p", &start) == 1);
	(void)fclose(maps);
	return start;
}

/*
 * Callgrind collects inside this function. It is one jump, which the report
 * subtracts, so the count runs from the provider's entry to its return.
 */
int meter_enter(uintptr_t a, uintptr_t b, uintptr_t c, verb_fn verb);
asm(".text\n.globl meter_enter\n.type meter_enter, @function\n"
	"meter_enter: jmp *%rcx\n.size meter_enter, . - meter_enter");

static int meter_one(uintptr_t a, uintptr_t b, uintptr_t c, verb_fn verb)
{
	static void *uar;
	int result;

	counts.calls++;
	if (!native)
		return meter_enter(a, b, c, verb);

	if (!uar)
		uar = find_uar();
	CHECK(uar && !mprotect(uar, FAKE_PAGE, PROT_READ));
	in_call = true;
	stepping = counts.calls <= STEPPED_CALLS;
	if (stepping)
		__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
	result = meter_enter(a, b, c, verb);
	stepping = false;
	in_call = false;
	return result;
}

int meter_call(uintptr_t a, uintptr_t b, uintptr_t c, verb_fn verb, int calls)
{
	int sum = 0;

	while (calls--)
		sum += meter_one(a, b, c, verb);
	return sum;
}

void meter_discard(void)
{
	memset(&counts, 0, sizeof(counts));
	CALLGRIND_ZERO_STATS;
}

void meter_report(const char *label)
{
	printf("%s\t%lu\t%g\t%g\n", label, counts.calls, (double)counts.mmio / (double)counts.calls,
	       (double)counts.fences / STEPPED_CALLS);
	CALLGRIND_DUMP_STATS_AT(label);
}
