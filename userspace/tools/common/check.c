// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

static _Thread_local char activity[128];

void during(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(activity, sizeof(activity), format, args);
	va_end(args);
}

void fail(const char *format, ...)
{
	va_list args;

	flockfile(stdout);
	printf("# %s%s", activity, *activity ? ": " : "");
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
	fflush(stdout);
	_exit(EXIT_FAILURE);
}

void fail_errno_at(const char *where, const char *what)
{
	fail("%s: %s failed: %m", where, what);
}

void check_eq_at(const char *where, const char *what, uint64_t got, uint64_t want)
{
	if (got != want)
		fail("%s: %s is %" PRId64 " (%#" PRIx64 "), expected %" PRId64 " (%#" PRIx64 ")",
		     where, what, (int64_t)got, got, (int64_t)want, want);
}

#if !__GLIBC_PREREQ(2, 32)
#define strerrorname_np strerror
#endif

static const char *errno_name(int error)
{
	return error ? strerrorname_np(error) ?: "no errno" : "success";
}

void check_errno_at(const char *where, const char *what, int got, int want)
{
	if (want == ANY_ERRNO ? got <= 0 : got != want)
		fail("%s: %s gave %d (%s), expected %s", where, what, got, errno_name(got),
		     want == ANY_ERRNO ? "an errno" : errno_name(want));
}

void check_null_at(const char *where, const char *what, const void *object, int want)
{
	if (object)
		fail("%s: %s was accepted", where, what);
	if (!errno)
		fail("%s: %s failed and left errno unset", where, what);
	check_errno_at(where, what, errno, want);
}
