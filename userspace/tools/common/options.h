/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Command-line options that all the programs take. */
#ifndef OPTIONS_H
#define OPTIONS_H

#include <argp.h>
#include <stdint.h>

#define NO_GID (-1)

struct common_options {
	const char *device;	/* NULL: the first */
	uint8_t port;
	int gid_index;
	uint64_t seed;
	unsigned int patience;	/* seconds before something awaited counts as lost */
};

extern struct common_options options;
extern const struct argp_child common_parsers[];

/* Ends the program with a usage error unless @text is a number from @min to @max. */
long long parse_number(const struct argp_state *state, const char *text,
		       long long min, long long max);

#endif
