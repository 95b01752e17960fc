/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: named fields of big-endian structures
 */

#ifndef HW_INFINIHOST_FIELD_H
#define HW_INFINIHOST_FIELD_H

#include "qemu/bitops.h"
#include "qemu/bswap.h"

/*
 * A field carries its place as well as its width, so that a layout is one
 * enum and a set of fields is a plain array.  The upper half is the distance
 * in bits from the start of the structure, the lower half the width.
 */
typedef uint32_t IHField;

/* Bits @hi to @lo of the 32-bit word, or of the byte, at @offset */
#define IH_BITS(offset, hi, lo) \
    (((offset) * 8 + 31 - (hi)) << 16 | ((hi) - (lo) + 1))
#define IH_BYTE_BITS(offset, hi, lo) IH_BITS(offset, (hi) + 24, (lo) + 24)
#define IH_BIT(offset, bit) IH_BITS(offset, bit, bit)
#define IH_BYTES(offset, count) ((offset) * 8 << 16 | (count) * 8)
#define IH_WORD(offset) IH_BYTES(offset, 4)
#define IH_QUAD(offset) IH_BYTES(offset, 8)

/* @field of a structure that is embedded at @offset */
#define IH_AT(offset, field) ((field) + ((offset) * 8 << 16))

/* A set of fields; ends with 0 */
#define IH_FIELDS(...) ((const IHField[]) { __VA_ARGS__, 0 })

static inline unsigned ih_width(IHField f)
{
    return f & 0xffff;
}

static inline unsigned ih_offset(IHField f)
{
    return (f >> 16) / 8;
}

static inline unsigned ih_shift(IHField f)
{
    return 32 - (f >> 16) % 32 - ih_width(f);
}

static inline uint64_t ih_get(const uint8_t *buf, IHField f)
{
    const uint8_t *word = buf + QEMU_ALIGN_DOWN(ih_offset(f), 4);

    if (ih_width(f) == 64) {
        return ldq_be_p(word);
    }
    return extract32(ldl_be_p(word), ih_shift(f), ih_width(f));
}

static inline void ih_set(uint8_t *buf, IHField f, uint64_t value)
{
    uint8_t *word = buf + QEMU_ALIGN_DOWN(ih_offset(f), 4);

    if (ih_width(f) == 64) {
        stq_be_p(word, value);
    } else {
        stl_be_p(word,
                 deposit32(ldl_be_p(word), ih_shift(f), ih_width(f), value));
    }
}

/* For fields that hold the upper bits of an aligned address, in place */
static inline uint32_t ih_get_address(const uint8_t *buf, IHField f)
{
    return ih_get(buf, f) << ih_shift(f);
}

static inline void ih_set_address(uint8_t *buf, IHField f, uint32_t address)
{
    ih_set(buf, f, address >> ih_shift(f));
}

static inline void ih_copy_fields(uint8_t *to, const uint8_t *from,
                                  const IHField *fields)
{
    for (; fields && *fields; fields++) {
        IHField f = *fields;

        if (ih_width(f) > 32) {
            memcpy(to + ih_offset(f), from + ih_offset(f), ih_width(f) / 8);
        } else {
            ih_set(to, f, ih_get(from, f));
        }
    }
}

#endif
