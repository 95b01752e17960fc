/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Assertions. A failed one prints a "# " line and ends the process. */
#ifndef CHECK_H
#define CHECK_H

#include <stdbool.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

#define STRINGIFY_TOKEN(token) #token
#define STRINGIFY(macro) STRINGIFY_TOKEN(macro)
#define HERE __FILE__ ":" STRINGIFY(__LINE__)

#define __printf(format_arg, first_arg) __attribute__((format(printf, format_arg, first_arg)))

_Noreturn __printf(1, 2) void fail(const char *format, ...);

/* Names what this thread is doing; a later failure repeats it. */
__printf(1, 2) void during(const char *format, ...);

void check_eq_at(const char *where, const char *what, uint64_t got, uint64_t want);
void check_errno_at(const char *where, const char *what, int got, int want);
void check_null_at(const char *where, const char *what, const void *object, int want);
_Noreturn void fail_errno_at(const char *where, const char *what);

#define check(condition) \
	((condition) ? (void)0 : fail("%s: not true: %s", HERE, #condition))
#define check_eq(got, want) check_eq_at(HERE, #got, got, want)

/* For verbs that return 0 or an errno. */
#define check_ok(call) check_errno_at(HERE, #call, call, 0)
#define check_errno(call, want) check_errno_at(HERE, #call, call, want)

/* The same, where programs also find the error in errno. */
#define check_sets_errno(call, want) \
	(errno = 0, check_errno(call, want), check_errno_at(HERE, "errno", errno, want))

/* For verbs that return an object, or NULL with errno set. */
#define must(call) ((call) ?: (fail_errno_at(HERE, #call), NULL))
#define check_refused(call, want) (errno = 0, check_null_at(HERE, #call, call, want))

/* As @want above: any errno will do. */
#define ANY_ERRNO (-1)

#endif
