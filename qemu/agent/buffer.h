/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef BUFFER_H
#define BUFFER_H

#include <stddef.h>

struct buffer {
	char *data;
	size_t size;
};

/* Leaves room for one more. These end the agent if memory runs out. */
void *resize(void *memory, size_t count, size_t size);
void append(struct buffer *buffer, const void *data, size_t size);
void consume(struct buffer *buffer, size_t size);

#endif
