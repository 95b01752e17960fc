/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: finding dropped mem-free doorbells in their records
 */

#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "queue.h"

/* False at a separator */
static bool recover(IHState *s, uint64_t address, const uint8_t *record)
{
    uint32_t number = ih_get(record, RECORD_NUMBER);
    IHRecordType type = ih_get(record, RECORD_TYPE);
    IHQP *qp = type == RECORD_SQ ? ih_qp_find(s, number) : NULL;
    IHCQ *cq = type == RECORD_CQ_ARM ? ih_cq_find(s, number) : NULL;

    if (qp && qp->sq.record.address == address) {
        ih_sq_recover(qp, record);
    }
    if (cq && cq->arm_record.address == address) {
        ih_cq_recover(s, cq, record);
    }
    return type != RECORD_SEPARATOR;
}

/* The low group ends at a separator, or at a page that is not mapped */
static void scan(IHState *s, uint32_t uar)
{
    uint64_t start = ih_table_entry(s, TABLE_UARC, uar);
    uint64_t end = start + s->open.tables[TABLE_UARC].entry_size;
    uint8_t records[IH_PAGE_SIZE];

    for (uint64_t page = start; page < end && ih_icm_page(s, page) &&
         ih_table_access(s, "doorbell record", page, records, sizeof(records),
                         false); page += IH_PAGE_SIZE) {
        for (size_t at = 0; at < sizeof(records); at += RECORD_SIZE) {
            if (!recover(s, page + at, records + at)) {
                return;
            }
        }
    }
}

void ih_recover_doorbells(void *opaque)
{
    IHState *s = opaque;

    for (unsigned uar = find_first_bit(s->open.overflowed_uars, IH_UARS);
         uar < IH_UARS;
         uar = find_next_bit(s->open.overflowed_uars, IH_UARS, uar + 1)) {
        clear_bit(uar, s->open.overflowed_uars);
        scan(s, uar);
        qemu_bh_schedule(s->scheduler);
    }
}
