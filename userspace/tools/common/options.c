// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "options.h"

struct common_options options = {
	.port = 1,
	.gid_index = NO_GID,
	.seed = 1,
	.patience = 60,
};

long long parse_number(const struct argp_state *state, const char *text,
		       long long min, long long max)
{
	long long value;
	char *end;

	errno = 0;
	value = strtoll(text, &end, 0);
	if (errno || end == text || *end || value < min || value > max)
		argp_error(state, "'%s' is not a number from %lld to %lld", text, min, max);
	return value;
}

static error_t parse_common(int key, char *text, struct argp_state *state)
{
	switch (key) {
	case 'd':
		options.device = text;
		return 0;
	case 'i':
		options.port = parse_number(state, text, 1, UINT8_MAX);
		return 0;
	case 'g':
		options.gid_index = (int)parse_number(state, text, 0, UINT8_MAX);
		return 0;
	case 'S':
		options.seed = parse_number(state, text, 0, LLONG_MAX);
		return 0;
	case 'w':
		options.patience = parse_number(state, text, 1, 86400);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option common_help[] = {
	{ "device", 'd', "NAME", .doc = "RDMA device (default: the first)" },
	{ "ib-port", 'i', "N", .doc = "its port (default 1)" },
	{ "gid-index", 'g', "N", .doc = "address by this GID (default: by LID, if there is one)" },
	{ "seed", 'S', "N", .doc = "seed of all sizes and contents (default 1)" },
	{ "wait", 'w', "SECONDS", .doc = "how long to wait for anything (default 60)" },
	{}
};

static const struct argp common_parser = { .options = common_help, .parser = parse_common };

const struct argp_child common_parsers[] = { { .argp = &common_parser }, {} };
