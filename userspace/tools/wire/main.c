// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* mthca-wire: checked traffic between two hosts, over any RDMA devices. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "wire.h"

#define LARGEST_MESSAGE (64 << 20)

static uint32_t parse_parts(const struct argp_state *state, char *list)
{
	uint32_t chosen = 0;

	while (list) {
		const char *name = strsep(&list, ",");
		unsigned int index = 0;

		while (index < PART_COUNT && strcasecmp(name, parts[index].name) != 0)
			index++;
		if (index == PART_COUNT)
			argp_error(state, "no part is called '%s'", name);
		chosen |= 1U << index;
	}
	return chosen;
}

static enum ibv_mtu parse_mtu(const struct argp_state *state, const char *text)
{
	long long bytes = parse_number(state, text, 256, 4096);

	for (enum ibv_mtu mtu = IBV_MTU_256; mtu <= IBV_MTU_4096; mtu++)
		if (mtu_bytes(mtu) == bytes)
			return mtu;
	argp_error(state, "an MTU is a power of two");
	return 0;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct settings *settings = state->input;

	switch (key) {
	case 'P':
		settings->parts = parse_parts(state, text);
		return 0;
	case 'n':
		settings->rounds = parse_number(state, text, 1, INT32_MAX);
		return 0;
	case 's':
		settings->max_size = parse_number(state, text, 0, LARGEST_MESSAGE);
		return 0;
	case 'm':
		settings->mtu = parse_mtu(state, text);
		return 0;
	case 't':
		settings->ack_timeout = parse_number(state, text, 0, 31);
		return 0;
	case 'p':
		settings->tcp_port = text;
		return 0;
	case 'M':
	case 'E':
		if (settings->mode == (key == 'M' ? STREAM : MIGRATE))
			argp_error(state, "--migrate and --stream exclude each other");
		settings->mode = key == 'M' ? MIGRATE : STREAM;
		return 0;
	case ARGP_KEY_ARG:
		settings->server = text;
		return state->arg_num ? ARGP_ERR_UNKNOWN : 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option help[] = {
	{ "parts", 'P', "LIST", .doc = "some of send,write,read,atomic,ud (default: all)" },
	{ "rounds", 'n', "N", .doc = "rounds of 16 requests each way in a part (default 8)" },
	{ "max-size", 's', "BYTES", .doc = "largest message (default 16384)" },
	{ "mtu", 'm', "BYTES", .doc = "path MTU (default: the largest that both ports have)" },
	{ "ack-timeout", 't', "N", .doc = "retry after 4.096 us * 2^N (default 17)" },
	{ "tcp-port", 'p', "PORT", .doc = "where the server listens (default 18520)" },
	{ "migrate", 'M', .doc = "arm a path on the other port; run RC until it is in use" },
	{ "stream", 'E', .doc = "send checked RC records without end, reconnecting after faults" },
	{}
};

static const struct argp parser = {
	.options = help,
	.parser = parse_option,
	.args_doc = "[SERVER]",
	.doc = "Exchange checked RDMA traffic with another host. Without SERVER, be the server.",
	.children = common_parsers,
};

static void run_part(struct session *session, const struct part *part)
{
	session->bytes = 0;
	for (unsigned int round = 0; round < session->settings.rounds; round++)
		run_round(session, part);
	printf("%s: ok, %" PRIu64 " requests each way, %" PRIu64 " bytes checked, MTU %u\n",
	       part->name, (uint64_t)session->settings.rounds * WINDOW, session->bytes,
	       mtu_bytes(session->settings.mtu));
}

int main(int argc, char **argv)
{
	struct session session = {
		.settings = {
			.tcp_port = "18520",
			.parts = (1U << PART_COUNT) - 1,
			.rounds = 8,
			.max_size = 16384,
			.ack_timeout = 17,
		},
	};

	setlinebuf(stdout);
	argp_parse(&parser, argc, argv, 0, NULL, &session.settings);
	if (session.settings.mode == STREAM)
		run_stream(&session);

	session.memory = must(calloc(1, session_memory_size(&session)));
	session_open(&session);
	if (session.settings.mode == MIGRATE) {
		run_migration(&session);
	} else {
		for (unsigned int index = 0; index < PART_COUNT; index++)
			if (session.settings.parts & 1U << index)
				run_part(&session, &parts[index]);
	}
	during("closing");
	session_close(&session);
	free(session.memory);
	return 0;
}
