// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "buffer.h"

void *resize(void *memory, size_t count, size_t size)
{
	memory = reallocarray(memory, count + 1, size);
	if (!memory)
		err(1, "allocating");
	return memory;
}

void append(struct buffer *buffer, const void *data, size_t size)
{
	buffer->data = resize(buffer->data, buffer->size + size, 1);
	memcpy(buffer->data + buffer->size, data, size);
	buffer->size += size;
}

void consume(struct buffer *buffer, size_t size)
{
	buffer->size -= size;
	memmove(buffer->data, buffer->data + size, buffer->size);
}
