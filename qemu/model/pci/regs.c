/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the registers of BAR 0
 */

#include "qemu/osdep.h"
#include "pci.h"

#define EQ_SET_CI_STRIDE 8

static bool within(hwaddr offset, hwaddr start, hwaddr size)
{
    return offset - start < size;
}

/* A register that the firmware locates */
static hwaddr located(const IHState *s, IHField address)
{
    return ih_firmware(s, address) % IH_REGS_SIZE;
}

/* The bits that a write to one word of a 64-bit register sets */
static uint64_t widen(hwaddr offset, uint32_t value)
{
    return offset % 8 ? value : (uint64_t)value << 32;
}

static bool check_access(IHState *s, hwaddr offset, unsigned size)
{
    if (ih_now() < s->chip.quiet_until) {
        s->chip.quiet_until = 0;
        ih_violation(s, RULE_COMMANDS, "reset-delay",
                     "BAR 0 is used less than a second after a reset");
    }
    if (size != 4 || offset % 4) {
        ih_violation(s, RULE_ALWAYS, "register",
                     "a %u-byte access at 0x%" HWADDR_PRIx, size, offset);
        return false;
    }
    return true;
}

static void undocumented(IHState *s, const char *verb, hwaddr offset)
{
    ih_violation(s, RULE_COMMANDS, "register",
                 "there is nothing to %s at 0x%" HWADDR_PRIx, verb, offset);
}

static uint64_t regs_read(void *opaque, hwaddr offset, unsigned size)
{
    IHState *s = opaque;
    hwaddr in_buffer = offset - located(s, FW_ERROR_BUFFER);

    s->stats.mmio_reads++;
    if (s->faults.off_bus) {
        return UINT64_MAX;
    }
    if (!check_access(s, offset, size)) {
        return 0;
    }
    if (within(offset, REG_HCR, HCR_SIZE)) {
        return (uint32_t)ldl_be_p(s->chip.hcr + offset - REG_HCR);
    }
    if (in_buffer / 4 < ih_firmware(s, FW_ERROR_WORDS)) {
        return in_buffer > ERROR_BUFFER_SIZE - 4 ? 0 :
               (uint32_t)ldl_be_p(s->chip.error_buffer + in_buffer);
    }
    if (within(offset, REG_ECR, 8) && !ih_memfree(s)) {
        return extract64(s->chip.ecr, offset == REG_ECR ? 32 : 0, 32);
    }
    undocumented(s, "read", offset);
    return 0;
}

void ih_hcr_take(void *opaque)
{
    IHState *s = opaque;

    ih_command_submit(s, s->chip.hcr);
    if (ih_get(s->chip.hcr, HCR_EVENT)) {
        ih_set(s->chip.hcr, HCR_STATUS, ih_undefined(s));
        ih_set(s->chip.hcr, HCR_GO, 0);
    }
}

static void write_hcr(IHState *s, hwaddr offset, uint32_t value)
{
    uint8_t *hcr = s->chip.hcr;
    int64_t busy;

    if (ih_get(hcr, HCR_GO)) {
        ih_violation(s, RULE_ALWAYS, "hcr", "written while it is the device's");
        return;
    }
    stl_be_p(hcr + offset, value);
    if (offset != HCR_SIZE - 4) {
        return;
    }
    if (!ih_get(hcr, HCR_GO)) {
        ih_violation(s, RULE_ALWAYS, "hcr", "the last word is without go");
        return;
    }
    busy = (int64_t)s->faults.busy_ms * SCALE_MS +
           ih_unkind_delay(s, UNKIND_BUSY);
    if (ih_get(hcr, HCR_EVENT) && busy) {
        timer_mod(s->hcr_timer, ih_now() + busy);
    } else {
        ih_hcr_take(s);
    }
}

static void arm_eqs(IHState *s, uint64_t mask)
{
    for (; mask; mask &= mask - 1) {
        ih_eq_arm(s, ctz64(mask));
    }
}

static void regs_write(void *opaque, hwaddr offset, uint64_t value,
                       unsigned size)
{
    IHState *s = opaque;
    hwaddr clear = ih_memfree(s) ? located(s, FW_CLEAR_INT) : REG_CLEAR_INT;
    hwaddr indexes = located(s, FW_EQ_SET_CI);

    s->stats.mmio_writes++;
    if (s->faults.off_bus || !check_access(s, offset, size)) {
        return;
    }
    ih_told_register(s, offset, value);
    if (within(offset, REG_HCR, HCR_SIZE)) {
        write_hcr(s, offset - REG_HCR, value);
    } else if (offset == REG_RESET && value == 1) {
        ih_reboot(s);
    } else if (within(offset, clear, 8)) {
        if (widen(offset, value) & BIT_ULL(ih_inta_pin(s))) {
            pci_irq_deassert(PCI_DEVICE(s));
        }
    } else if (!ih_memfree(s) && within(offset, REG_ECR_CLEAR, 8)) {
        s->chip.ecr &= ~widen(offset, value);
    } else if (ih_memfree(s) && within(offset, located(s, FW_EQ_ARM), 8)) {
        arm_eqs(s, widen(offset, value));
    } else if (ih_memfree(s) && offset % EQ_SET_CI_STRIDE == 0 &&
               within(offset, indexes, IH_EQS * EQ_SET_CI_STRIDE)) {
        ih_eq_set_consumer(s, (offset - indexes) / EQ_SET_CI_STRIDE, value);
    } else {
        undocumented(s, "write", offset);
    }
}

const MemoryRegionOps ih_regs_ops = {
    .read = regs_read,
    .write = regs_write,
    .endianness = DEVICE_BIG_ENDIAN,
    .valid = { .min_access_size = 1, .max_access_size = 8, .unaligned = true },
    .impl = { .min_access_size = 1, .max_access_size = 8, .unaligned = true },
};
