/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef INBOX_H
#define INBOX_H

#include <stdint.h>

#include "buffer.h"

struct header {
	uint32_t kind, job, size;
	int32_t value;
};

struct inbox {
	struct buffer bytes;
	uint32_t awaited;	/* the number of the next message */
};

void deliver(struct inbox *inbox, void (*obey)(const struct header *header, char *data));

#endif
