/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: multicast groups
 */

#include "qemu/osdep.h"
#include <zlib.h>
#include "transport.h"

/* NULL for an entry that was never written, which reads as zeroes */
const uint8_t *ih_group_at(IHState *s, uint32_t index)
{
    return g_hash_table_lookup(s->groups, GUINT_TO_POINTER(index));
}

/* Few bits by default, so that software's chains get some use */
uint32_t ih_group_hash(const IHState *s, const uint8_t *gid)
{
    return crc32(0, gid, GID_SIZE) % BIT(s->hash_bits) %
           ih_config(s, HCA_MGM_BUCKETS);
}

static const uint8_t *find_group(IHState *s, const uint8_t *gid)
{
    const uint8_t *entry = ih_group_at(s, ih_group_hash(s, gid));

    for (uint32_t steps = 0; entry; steps++) {
        uint32_t next = ih_get(entry, MGM_NEXT);

        if (!memcmp(entry + ih_offset(MGM_GID), gid, GID_SIZE)) {
            return entry;
        }
        if (steps == s->open.tables[TABLE_MGM].count) {
            ih_violation(s, RULE_ALWAYS, "multicast-chain",
                         "entry %u is part of a loop", next);
            break;
        }
        entry = next ? ih_group_at(s, next) : NULL;
    }
    return NULL;
}

void ih_multicast_receive(IHPort *port, const IHPacket *p)
{
    IHState *s = port->dev;
    size_t entry_size = s->open.tables[TABLE_MGM].entry_size;
    const uint8_t *group = find_group(s, p->grh + ih_offset(GRH_DGID));

    if (!group) {
        ih_explain_drop(s, IH_ROUTINE, p, "no QP is attached to its group");
    }
    for (size_t at = MGM_MEMBERS;
         group && at < entry_size && ih_get(group + at, MEMBER_VALID);
         at += MEMBER_SIZE) {
        IHQP *qp = ih_qp_find(s, ih_get(group + at, MEMBER_QPN));

        if (qp) {
            ih_datagram_receive(qp, port, p);
        }
    }
}
