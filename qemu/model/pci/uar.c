/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the doorbell pages of BAR 2
 */

#include "qemu/osdep.h"
#include "qemu/log.h"
#include "pci.h"
#include "../trace.h"

static hwaddr command_word_place(const IHState *s, unsigned index)
{
    return ih_firmware(s, FW_DOORBELL_BASE) % IH_UAR_SIZE +
           ih_firmware(s, IH_AT(2 * index, FW_DOORBELL_OFFSET));
}

static bool is_command_word(const IHState *s, hwaddr offset)
{
    for (unsigned index = 0; index < CMD_DOORBELL_SIZE / 4; index++) {
        if (offset == command_word_place(s, index)) {
            return ih_firmware(s, FW_HAS_DOORBELL);
        }
    }
    return false;
}

static void write_command_word(IHState *s, hwaddr offset, uint32_t word)
{
    IHChipState *chip = &s->chip;
    unsigned fill = chip->command_doorbell_fill;

    if (offset != command_word_place(s, fill / 4)) {
        ih_violation(s, RULE_ALWAYS, "hcr",
                     "command doorbell word %u was skipped", fill / 4);
        chip->command_doorbell_fill = 0;
        return;
    }
    stl_be_p(chip->command_doorbell + fill, word);
    chip->command_doorbell_fill = (fill + 4) % CMD_DOORBELL_SIZE;
    if (chip->command_doorbell_fill) {
        return;
    }
    if (word || !ih_get(chip->command_doorbell, HCR_GO) ||
        !ih_get(chip->command_doorbell, HCR_EVENT)) {
        ih_violation(s, RULE_ALWAYS, "hcr",
                     "a command doorbell needs go, e and a last word of 0");
        return;
    }
    s->stats.doorbell_commands++;
    ih_command_submit(s, chip->command_doorbell);
}

static bool dispatch(IHState *s, uint32_t uar, hwaddr offset,
                     const uint8_t *doorbell)
{
    switch (offset) {
    case UAR_SEND:
        return ih_sq_doorbell(s, uar, doorbell);
    case UAR_CQ:
        return ih_cq_doorbell(s, uar, doorbell);
    case UAR_RECEIVE:
        return !ih_memfree(s) && (ih_get(doorbell, DB_RECEIVE_NDS) ?
                                  ih_rq_doorbell(s, uar, doorbell) :
                                  ih_srq_doorbell(s, uar, doorbell));
    case UAR_EQ:
        return !ih_memfree(s) && ih_eq_doorbell(s, uar, doorbell);
    default:
        return false;
    }
}

/* Any process can write nonsense to its page, so that is no violation */
static void ring(IHState *s, uint32_t uar, hwaddr offset, uint64_t value)
{
    uint8_t doorbell[DOORBELL_SIZE];

    trace_infinihost_doorbell(uar, offset, value);
    stq_be_p(doorbell, value);
    ih_told_doorbell(s, uar, offset, doorbell);
    if (!dispatch(s, uar, offset, doorbell)) {
        s->stats.bad_doorbells++;
        qemu_log_mask(LOG_GUEST_ERROR, "infinihost: dropped doorbell 0x%016"
                      PRIx64 " at 0x%" HWADDR_PRIx " of UAR %u\n",
                      value, offset, uar);
    }
    if (!ih_put_off(s, UNKIND_LATE_WORK, s->unkind.work_timer)) {
        ih_schedule(s);
    }
}

static void write_half(IHState *s, uint32_t uar, hwaddr offset, uint32_t word)
{
    IHHalfDoorbell *half = &s->open.half_doorbells[uar];

    if (offset % DOORBELL_SIZE == 0) {
        *half = (IHHalfDoorbell) { offset, word };
    } else if (half->offset == offset - 4) {
        half->offset = 0;
        ring(s, uar, offset - 4, deposit64(word, 32, 32, half->word));
    } else {
        ih_violation(s, RULE_QUEUES, "bad-doorbell",
                     "the two words of a doorbell on UAR %u were parted", uar);
    }
}

static void uar_write(void *opaque, hwaddr offset, uint64_t value,
                      unsigned size)
{
    IHState *s = opaque;
    uint64_t page_size = IH_PAGE_SIZE << ih_config(s, HCA_LOG_UAR_PAGES);

    s->stats.mmio_writes++;
    if (s->faults.off_bus) {
        return;
    }
    if (size == 4 && is_command_word(s, offset)) {
        write_command_word(s, offset, value);
    } else if (s->chip.stage != STAGE_OPEN || offset >= IH_UAR_SIZE) {
        s->stats.bad_doorbells++;
    } else if (!ih_working(s) && offset % page_size < UAR_CQ) {
        /* A halted card reads no WQEs, but its EQs still need tending */
        s->stats.bad_doorbells++;
    } else if (size == DOORBELL_SIZE) {
        ring(s, offset / page_size, offset % page_size, value);
    } else {
        write_half(s, offset / page_size, offset % page_size, value);
    }
}

static uint64_t uar_read(void *opaque, hwaddr offset, unsigned size)
{
    IHState *s = opaque;

    s->stats.mmio_reads++;
    return 0;
}

const MemoryRegionOps ih_uar_ops = {
    .read = uar_read,
    .write = uar_write,
    .endianness = DEVICE_BIG_ENDIAN,
    .valid = { .min_access_size = 4, .max_access_size = 8 },
    .impl = { .min_access_size = 4, .max_access_size = 8 },
};
