// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Usage: mad-pipe DEVICE
 * Writes to port 1's umad file what it is given, right or wrong. Each word of
 * input is a struct ib_user_mad and its MAD, in hex; agent 0 is on QP0, and 1
 * and 2 (with RMPP) on QP1. Each line is answered by a word for each: "sent", an
 * errno's name, or, for one that has a timeout, the reply in hex.
 */
#include <errno.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <infiniband/umad_types.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/check.h"

#define MAD_BYTES	256

static union {
	struct ib_user_mad header;
	uint8_t bytes[8192];
} packet;

static size_t decode(const char *hex)
{
	size_t size = strlen(hex) / 2;

	check(size <= sizeof(packet));
	for (size_t i = 0; i < size; i++)
		packet.bytes[i] = strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	return size;
}

/* The kernel replaces the upper half. */
static uint32_t transaction(void)
{
	return be64toh(((struct umad_hdr *)packet.header.data)->tid);
}

static void print_reply(int fd)
{
	uint32_t wanted = transaction();

	/* RMPP's transfers time out unasked. */
	do
		check(read(fd, &packet, sizeof(packet)) > 0);
	while (transaction() != wanted);
	if (packet.header.status) {
		fputs(strerrorname_np(packet.header.status), stdout);
		return;
	}
	for (int i = 0; i < MAD_BYTES; i++)
		printf("%02x", packet.bytes[sizeof(packet.header) + i]);
}

static void send_word(int fd, const char *word)
{
	size_t size = decode(word);

	if (write(fd, &packet, size) < 0)
		fputs(strerrorname_np(errno), stdout);
	else if (packet.header.timeout_ms)
		print_reply(fd);
	else
		fputs("sent", stdout);
	putchar(' ');
}

int main(int argc, char **argv)
{
	char *line = NULL;
	size_t room;
	int fd;

	check(argc == 2);
	fd = umad_open_port(argv[1], 1);
	check(fd >= 0);
	check_eq(umad_register(fd, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL), 0);
	check_eq(umad_register(fd, UMAD_CLASS_PERF_MGMT, 1, 0, NULL), 1);
	check_eq(umad_register(fd, UMAD_CLASS_SUBN_ADM, 2, UMAD_RMPP_VERSION, NULL), 2);
	check_ok(fcntl(fd, F_SETFL, 0));

	while (getline(&line, &room, stdin) > 0) {
		for (char *word = strtok(line, "\n "); word; word = strtok(NULL, "\n "))
			send_word(fd, word);
		putchar('\n');
		fflush(stdout);
	}
	free(line);
	return 0;
}
