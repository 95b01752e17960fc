/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: access to bus addresses
 */

#include "qemu/osdep.h"
#include "hw/boards.h"
#include "memory.h"

/* Only payload is this long */
#define CORRUPTIBLE_SIZE 1024

uint64_t ih_bar_address(IHState *s, int bar)
{
    return pci_get_quad(s->parent_obj.config + PCI_BASE_ADDRESS_0 + 4 * bar) &
           PCI_BASE_ADDRESS_MEM_MASK;
}

/*
 * Pages and WQEs may overlap, so nothing else would limit how many of them a
 * guest has the model remember.  Honest software has room for each.
 */
uint64_t ih_memory_size(const IHState *s)
{
    return current_machine->maxram_size + s->ddr_size;
}

static bool in_ddr(const IHState *s, uint64_t address, size_t size)
{
    uint64_t offset = address - s->chip.ddr_base;

    return s->chip.ddr_base && offset < s->ddr_size &&
           size <= s->ddr_size - offset;
}

static void ddr_access(IHState *s, uint64_t address, void *buf, size_t size,
                       bool write)
{
    uint8_t *ddr = memory_region_get_ram_ptr(&s->ddr);

    ddr += address - s->chip.ddr_base;
    memcpy(write ? ddr : buf, write ? buf : ddr, size);
}

/* Registers are out of reach, so that DMA cannot re-enter the model */
static MemTxResult dma(PCIDevice *pci, uint64_t address, uint8_t *buf,
                       size_t size, DMADirection direction)
{
    return pci_dma_rw(pci, address, buf, size, direction,
                      (MemTxAttrs) { .memory = true });
}

/* Software polls the last byte of CQEs, EQEs and RDMA writes alike */
static MemTxResult write_last_byte_last(PCIDevice *pci, uint64_t address,
                                        uint8_t *buf, size_t size)
{
    size_t last = size - 1;

    return dma(pci, address, buf, last, DMA_DIRECTION_FROM_DEVICE) ?:
           dma(pci, address + last, buf + last, 1, DMA_DIRECTION_FROM_DEVICE);
}

static bool transfer(IHState *s, uint64_t address, void *buf, size_t size,
                     bool write)
{
    PCIDevice *pci = PCI_DEVICE(s);
    MemTxResult result;

    if (!size) {
        return true;
    }
    if (in_ddr(s, address, size)) {
        ddr_access(s, address, buf, size, write);
        return true;
    }
    if (!(pci->config[PCI_COMMAND] & PCI_COMMAND_MASTER)) {
        return false;
    }
    result = write ? write_last_byte_last(pci, address, buf, size) :
                     dma(pci, address, buf, size, DMA_DIRECTION_TO_DEVICE);
    if (write && s->faults.corrupt_writes && size >= CORRUPTIBLE_SIZE) {
        uint8_t wrong = ((uint8_t *)buf)[size / 2] ^ 1;

        dma(pci, address + size / 2, &wrong, 1, DMA_DIRECTION_FROM_DEVICE);
    }
    if (result != MEMTX_OK) {
        ih_violation(s, RULE_ALWAYS, "dma-failed",
                     "cannot %s %zu bytes at 0x%" PRIx64,
                     write ? "write" : "read", size, address);
    }
    return result == MEMTX_OK;
}

static void check_poison(IHState *s, uint64_t address, const uint8_t *buf,
                         size_t size)
{
    for (uint64_t rest = s->faults.poison_bytes; rest; rest >>= 8) {
        uint32_t poison = (uint8_t)rest * 0x01010101u;

        for (size_t at = -address % 4; at + 4 <= size; at += 4) {
            if (ldl_he_p(buf + at) == poison) {
                ih_violation(s, RULE_ALWAYS, "poison", "read 0x%08x at byte "
                             "%zu of %zu, from 0x%" PRIx64,
                             poison, at, size, address);
                return;
            }
        }
    }
}

bool ih_bus_access(IHState *s, uint64_t address, void *buf, size_t size,
                   bool write)
{
    if (!transfer(s, address, buf, size, write)) {
        return false;
    }
    if (!write) {
        check_poison(s, address, buf, size);
    }
    return true;
}
