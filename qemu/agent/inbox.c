// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Finds each of the launcher's messages once, whole and in order, among bytes
 * that may have gaps and repeats. qemu/launcher/outbox.py frames them.
 */
#include <stdbool.h>
#include <string.h>

#include "inbox.h"

#define BEGINS	0xd1c5a7e3
#define ENDS	0x9b3ef28d

struct mark {
	uint32_t word, number;
};

/* The data and a last mark follow. The second mark shows that the header is whole. */
struct opening {
	struct mark before;
	struct header header;
	struct mark after;
};

static bool skip_to(struct buffer *bytes, const struct mark *mark)
{
	char *found;

	if (bytes->size < sizeof(*mark))
		return false;
	found = memmem(bytes->data, bytes->size, mark, sizeof(*mark));
	/* The last few bytes may begin one. */
	if (!found)
		consume(bytes, bytes->size - sizeof(*mark) + 1);
	else if (found != bytes->data)
		consume(bytes, found - bytes->data);
	return found;
}

/* Returns how many bytes it has done with, or 0 if it needs more. */
static size_t take(struct inbox *inbox, void (*obey)(const struct header *header, char *data))
{
	struct mark begins = { BEGINS, inbox->awaited }, ends = { ENDS, inbox->awaited };
	struct buffer *bytes = &inbox->bytes;
	struct opening opening;
	size_t size;
	char *data;

	if (!skip_to(bytes, &begins) || bytes->size < sizeof(opening))
		return 0;
	memcpy(&opening, bytes->data, sizeof(opening));
	if (memcmp(&opening.after, &begins, sizeof(begins)))
		return 1;
	size = sizeof(opening) + opening.header.size + sizeof(ends);
	if (bytes->size < size)
		return 0;
	data = bytes->data + sizeof(opening);
	if (memcmp(data + opening.header.size, &ends, sizeof(ends)))
		return 1;
	inbox->awaited++;
	obey(&opening.header, data);
	return size;
}

void deliver(struct inbox *inbox, void (*obey)(const struct header *header, char *data))
{
	size_t size;

	while ((size = take(inbox, obey)))
		consume(&inbox->bytes, size);
}
