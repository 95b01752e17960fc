/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: depending on what the card has left in its tables
 *
 * The model keeps each queue's state to itself.  A real card only caches it,
 * and goes wrong if software changes the context or the RDB in memory.
 */

#include "qemu/osdep.h"
#include "qemu/crc32c.h"
#include "memory.h"

/* The span that ih_back() has just added is for the card's own use */
void ih_store_state(IHState *s, IHBacking *backing)
{
    IHSpan *span = &backing->spans[backing->count - 1];
    g_autofree uint8_t *state = NULL;

    if (!ih_unkind(s, UNKIND_READ_BACK)) {
        ih_scribble_table(s, span->address, span->size);
        return;
    }
    state = g_malloc0(span->size);
    ih_junk(s, state, span->size);
    span->checksum = crc32c(0, state, span->size);
    span->stored = ih_table_access(s, "context", span->address, state,
                                   span->size, true);
}

bool ih_back_context(IHState *s, IHBacking *backing, int table,
                     uint32_t number)
{
    if (!ih_back_entry(s, backing, table, number)) {
        return false;
    }
    if (s->open.tables[table].entry_size) {
        ih_store_state(s, backing);
    }
    return true;
}

void ih_read_state_back(IHState *s, const IHBacking *backing)
{
    for (unsigned i = 0; i < backing->count; i++) {
        const IHSpan *span = &backing->spans[i];
        g_autofree uint8_t *state = span->stored ? g_malloc(span->size) : NULL;

        if (state &&
            ih_table_access(s, "context", span->address, state, span->size,
                            false) &&
            crc32c(0, state, span->size) != span->checksum) {
            ih_violation(s, RULE_ALWAYS, "lost-state", "software has changed "
                         "the card's state at 0x%" PRIx64, span->address);
        }
    }
}
