/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: InfiniBand's two CRCs
 *
 * Every byte passes both at each end of each cable, and no library has a quick
 * form of the VCRC.  Both take the least significant bit first, so one method
 * serves for both.
 */

#include "qemu/osdep.h"
#include "packet.h"

#define SLICES 8

typedef struct Crc {
    unsigned width;
    uint32_t polynomial;        /* reflected, without its highest term */
    /* What a byte adds to the remainder if so many more follow it */
    uint32_t table[SLICES][256];
    /* The factors that move a block's halves on by one block, and by four */
    uint64_t near[2], far[2];
} Crc;

static Crc icrc = { 32, 0xedb88320 };
static Crc vcrc = { 16, 0xd008 };       /* x^16 + x^12 + x^3 + x + 1 */

static uint32_t by_table(const Crc *crc, uint32_t rest, const uint8_t *bytes,
                         size_t size)
{
    for (; size >= SLICES; size -= SLICES, bytes += SLICES) {
        uint64_t word = ldq_le_p(bytes) ^ rest;

        rest = 0;
#pragma GCC unroll 8
        for (int i = 0; i < SLICES; i++) {
            rest ^= crc->table[SLICES - 1 - i][(uint8_t)(word >> 8 * i)];
        }
    }
    while (size--) {
        rest = rest >> 8 ^ crc->table[0][(uint8_t)(rest ^ *bytes++)];
    }
    return rest;
}

#ifdef __x86_64__
#include <immintrin.h>

#define BLOCK sizeof(__m128i)
#define LANES 4
#define CARRYLESS __attribute__((target("pclmul")))

static __m128i load(const void *bytes)
{
    return _mm_loadu_si128(bytes);
}

static CARRYLESS __m128i move_on(__m128i block, const uint64_t factors[2])
{
    return _mm_clmulepi64_si128(block, load(factors), 0x00) ^
           _mm_clmulepi64_si128(block, load(factors), 0x11);
}

/* Fold all whole blocks into one that leaves the same remainder */
static CARRYLESS uint32_t by_folding(const Crc *crc, uint32_t rest,
                                     const uint8_t *bytes, size_t size)
{
    __m128i lanes[LANES], block;
    size_t at = sizeof(lanes);

    memcpy(lanes, bytes, sizeof(lanes));
    lanes[0] ^= _mm_cvtsi32_si128(rest);
    for (; at + sizeof(lanes) <= size; at += sizeof(lanes)) {
#pragma GCC unroll 4
        for (size_t i = 0; i < LANES; i++) {
            lanes[i] = move_on(lanes[i], crc->far) ^
                       load(bytes + at + i * BLOCK);
        }
    }
    block = lanes[0];
#pragma GCC unroll 4
    for (size_t i = 1; i < LANES; i++) {
        block = move_on(block, crc->near) ^ lanes[i];
    }
    for (; at + BLOCK <= size; at += BLOCK) {
        block = move_on(block, crc->near) ^ load(bytes + at);
    }
    rest = by_table(crc, 0, (const uint8_t *)&block, BLOCK);
    return by_table(crc, rest, bytes + at, size - at);
}
#endif

static uint32_t divide(const Crc *crc, uint32_t rest, const uint8_t *bytes,
                       size_t size)
{
#ifdef __x86_64__
    if (size >= LANES * BLOCK && __builtin_cpu_supports("pclmul")) {
        return by_folding(crc, rest, bytes, size);
    }
#endif
    return by_table(crc, rest, bytes, size);
}

uint32_t ih_icrc(uint32_t so_far, const uint8_t *bytes, size_t size)
{
    return ~divide(&icrc, ~so_far, bytes, size);
}

uint16_t ih_vcrc(const uint8_t *bytes, size_t size)
{
    return ~divide(&vcrc, UINT16_MAX, bytes, size);
}

static uint32_t times_x(const Crc *crc, uint32_t rest, unsigned power)
{
    while (power--) {
        rest = rest >> 1 ^ (rest & 1 ? crc->polynomial : 0);
    }
    return rest;
}

/* A product of reflected numbers comes out multiplied by x once more */
static uint64_t factor(const Crc *crc, unsigned bits)
{
    return (uint64_t)times_x(crc, BIT(crc->width - 1), bits - 1) <<
           (64 - crc->width);
}

static void prepare(Crc *crc)
{
    for (unsigned byte = 0; byte < 256; byte++) {
        uint32_t rest = byte;

        for (int i = 0; i < SLICES; i++) {
            crc->table[i][byte] = rest = times_x(crc, rest, 8);
        }
    }
    for (int half = 0; half < 2; half++) {
        crc->near[half] = factor(crc, 128 + 64 * !half);
        crc->far[half] = factor(crc, 4 * 128 + 64 * !half);
    }
}

static void __attribute__((constructor)) prepare_both(void)
{
    prepare(&icrc);
    prepare(&vcrc);
}
