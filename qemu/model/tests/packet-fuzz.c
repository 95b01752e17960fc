/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: seeded malformed packets for the parser, run under ASan
 */

#include "qemu/osdep.h"
#include "../packet/packet.h"

#define ROUNDS 100000
#define SEED 1

static unsigned accepted, refused;

static uint32_t below(uint32_t limit)
{
    return g_random_int_range(0, limit);
}

static void fill(uint8_t *bytes, size_t size)
{
    while (size--) {
        bytes[size] = g_random_int();
    }
}

static void choose_opcode(IHPacket *p)
{
    static const uint8_t transports[] = { IB_RC, IB_RC, IB_UC, IB_UD };
    static const IHOperation highest[] = {
        [IB_RC] = IB_ATOMIC_ACK, [IB_UC] = IB_WRITE, [IB_UD] = IB_SEND,
    };
    bool invalidates, has_payload, segmented;

    p->transport = transports[below(ARRAY_SIZE(transports))];
    p->operation = 1 + below(highest[p->transport]);
    invalidates = p->operation == IB_SEND_INVALIDATE;
    has_payload = p->operation <= IB_WRITE || invalidates ||
                  p->operation == IB_READ_RESPONSE;
    segmented = has_payload && p->transport != IB_UD;
    p->first = !segmented || below(2);
    p->last = !segmented || invalidates || below(2);
    p->has_immediate = p->last && p->operation <= IB_WRITE && below(2);
    p->length = has_payload ? below(below(16) ? 40 : IH_MAX_MTU + 1) : 0;
}

static size_t sound_packet(uint8_t packet[IH_MAX_PACKET])
{
    uint8_t payload[IH_MAX_MTU];
    IHPacket p = {
        .global = below(2),
        .dlid = g_random_int(),
        .psn = g_random_int(),
        .dest_qpn = g_random_int(),
        .qkey = g_random_int(),
        .address = g_random_int(),
        .rkey = g_random_int(),
        .total_length = g_random_int(),
        .swap_add = g_random_int(),
        .compare = g_random_int(),
        .original = g_random_int(),
        .msn = g_random_int(),
        .immediate = g_random_int(),
        .payload = payload,
    };

    choose_opcode(&p);
    fill(p.grh, GRH_SIZE);
    fill(payload, p.length);
    return ih_packet_build(&p, packet);
}

/* Readers get heap blocks of the exact size, so that ASan sees overruns */
static void parse(const uint8_t *packet, size_t size)
{
    g_autofree uint8_t *exact = g_memdup2(packet, size);
    uint8_t rebuilt[IH_MAX_PACKET];
    IHPacket p;

    if (!ih_packet_parse(&p, exact, size)) {
        refused++;
        return;
    }
    accepted++;
    g_assert(p.payload + p.length + ICRC_SIZE <= exact + size);
    g_assert(ih_packet_build(&p, rebuilt) == size);
}

static void receive(const uint8_t *frame, size_t frame_size)
{
    g_autofree uint8_t *exact = g_memdup2(frame, frame_size);
    uint8_t packet[IH_MAX_PACKET];

    parse(exact, ih_frame_check(exact, frame_size));
    parse(packet, ih_roce_unwrap(packet, exact, frame_size));
}

/* Mostly the headers suffer; the length changes half of the time */
static size_t damage(uint8_t *bytes, size_t size, size_t room)
{
    size_t new_size = below(2) ? size : below(below(8) ? 128 : room + 1);

    if (new_size > size) {
        fill(bytes + size, new_size - size);
    }
    for (unsigned hits = below(4); new_size && hits; hits--) {
        bytes[below(MIN(new_size, 96))] ^= 1 << below(8);
    }
    return new_size;
}

static void test_malformed(void)
{
    uint8_t packet[IH_MAX_FRAME], frame[IH_MAX_FRAME];

    for (int round = 0; round < ROUNDS; round++) {
        size_t size = damage(packet, sound_packet(packet), sizeof(packet));
        g_autofree uint8_t *exact = NULL;

        if (size >= LRH_SIZE && below(2)) {
            ih_set(packet, LRH_WORDS, size / 4);
        }
        parse(packet, size);

        /* With good CRCs, and then without */
        exact = g_memdup2(packet, size);
        size = (below(2) ? ih_frame_seal : ih_roce_wrap)(frame, exact, size);
        receive(frame, size);
        receive(frame, damage(frame, size, sizeof(frame)));
    }
    g_assert(accepted > ROUNDS / 4);
    g_assert(refused > ROUNDS / 4);
}

static void test_round_trip(void)
{
    uint8_t packet[IH_MAX_PACKET], again[IH_MAX_PACKET], frame[IH_MAX_FRAME];

    for (int round = 0; round < ROUNDS / 10; round++) {
        size_t size = sound_packet(packet);
        size_t frame_size = ih_frame_seal(frame, packet, size);
        IHPacket p;

        g_assert(ih_frame_check(frame, frame_size) == size);
        g_assert(ih_packet_parse(&p, frame, size));
        g_assert(ih_packet_build(&p, again) == size);
        g_assert(!memcmp(again, packet, size));

        frame[below(frame_size)] ^= 1 << below(8);
        g_assert(ih_frame_check(frame, frame_size) == 0);
    }
}

/* The worked example of a local packet in the InfiniBand specification */
static void test_crcs(void)
{
    static const uint8_t example[] = {
        0x70, 0x12, 0x37, 0x5c, 0x00, 0x0e, 0x17, 0xd2,
        0x0a, 0x20, 0x24, 0x87, 0x00, 0x87, 0xb1, 0xb3, 0x00, 0x0d, 0xec, 0x2a,
        0x01, 0x71, 0x0a, 0x1c, 0x01, 0x5d, 0x40, 0x02,
        0x38, 0xf2, 0x7a, 0x05, 0x00, 0x00, 0x00, 0x0e,
        0xbb, 0x88, 0x4d, 0x85, 0xfd, 0x5c, 0xfb, 0xa4,
        0x72, 0x8b, 0xc0, 0x69, 0x0e, 0xd4, 0x00, 0x00,
        0x96, 0x25, 0xb7, 0x5a, 0x45, 0xfa,
    };
    uint8_t frame[IH_MAX_FRAME];
    size_t size = ih_frame_seal(frame, example, sizeof(example) - VCRC_SIZE);

    g_assert(size == sizeof(example) && !memcmp(frame, example, size));
}

static uint32_t bit_by_bit(uint32_t polynomial, uint32_t ones,
                           const uint8_t *bytes, size_t size)
{
    uint32_t rest = ones;

    for (size_t bit = 0; bit < 8 * size; bit++) {
        bool odd = (rest ^ bytes[bit / 8] >> bit % 8) & 1;

        rest = rest >> 1 ^ (odd ? polynomial : 0);
    }
    return rest ^ ones;
}

static void test_crcs_of_every_length(void)
{
    for (size_t size = 1; size <= IH_MAX_FRAME; size++) {
        g_autofree uint8_t *bytes = g_malloc(size);
        size_t cut = below(size);

        fill(bytes, size);
        g_assert(ih_vcrc(bytes, size) ==
                 bit_by_bit(0xd008, UINT16_MAX, bytes, size));
        g_assert(ih_icrc(ih_icrc(0, bytes, cut), bytes + cut, size - cut) ==
                 bit_by_bit(0xedb88320, UINT32_MAX, bytes, size));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_random_set_seed(SEED);
    g_test_add_func("/packet/round-trip", test_round_trip);
    g_test_add_func("/packet/malformed", test_malformed);
    g_test_add_func("/packet/crcs", test_crcs);
    g_test_add_func("/packet/crcs-of-every-length", test_crcs_of_every_length);
    return g_test_run();
}
