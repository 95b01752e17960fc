// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Usage: tcp-stream [SERVER]
 *
 * Swaps numbered blocks with a peer over one TCP connection, without end, and
 * checks every byte. A broken connection is a failure.
 */
#include <stdio.h>
#include <unistd.h>

#include "wire/wire.h"

#define TCP_PORT	"18601"
#define BLOCK_SIZE	16384
#define PAUSE_US	400000

int main(int argc, char **argv)
{
	static uint8_t ours[BLOCK_SIZE], theirs[BLOCK_SIZE];
	bool client = argc > 1;
	int socket = tcp_join(argv[1], TCP_PORT);

	setlinebuf(stdout);
	during("BROKEN");
	for (unsigned long long block = 1;; block++) {
		pattern_fill(ours, BLOCK_SIZE, 2 * block + client);
		tcp_swap(socket, ours, theirs, BLOCK_SIZE);
		check_pattern(theirs, BLOCK_SIZE, 2 * block + !client);
		printf("checked %llu\n", block * BLOCK_SIZE);
		usleep(PAUSE_US);
	}
}
