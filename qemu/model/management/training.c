/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: a link's widths and speeds, and agreeing on them
 */

#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "management.h"
#include "../packet/signal.h"

/*
 * An offer has a bit for each width, as PortInfo has them, and one for each
 * IHSpeed.  On the cable it has those in which it differs from 1x or 4x SDR.
 */
#define OFFER_WIDTHS_SHIFT 16
#define USUAL (IH_WIDTH_1X_4X << OFFER_WIDTHS_SHIFT | BIT(SPEED_SDR - 1))

#define MOST_LANES 12

static const char *const speed_names[SPEED_COUNT] = {
    [SPEED_SDR] = "SDR", [SPEED_DDR] = "DDR", [SPEED_QDR] = "QDR",
    [SPEED_FDR10] = "FDR10", [SPEED_FDR] = "FDR", [SPEED_EDR] = "EDR",
    [SPEED_HDR] = "HDR", [SPEED_NDR] = "NDR", [SPEED_XDR] = "XDR",
};

/* Speeds came in four generations, and each has fields of its own */
static const struct {
    IHSpeed first, last;
    bool vendors;
    IHField supported, enabled, active;
} generations[] = {
    { SPEED_SDR, SPEED_QDR, false, PORT_SPEED_SUPPORTED, PORT_SPEED_ENABLED,
      PORT_SPEED_ACTIVE },
    { SPEED_FDR10, SPEED_FDR10, true, VENDOR_SPEED_SUPPORTED,
      VENDOR_SPEED_ENABLED, VENDOR_SPEED_ACTIVE },
    { SPEED_FDR, SPEED_NDR, false, PORT_EXTENDED_SUPPORTED,
      PORT_EXTENDED_ENABLED, PORT_EXTENDED_ACTIVE },
    { SPEED_XDR, SPEED_XDR, false, PORT_EXTENDED_2_SUPPORTED,
      PORT_EXTENDED_2_ENABLED, PORT_EXTENDED_2_ACTIVE },
};

/* 0 if it names none */
IHSpeed ih_speed_named(const char *name)
{
    for (IHSpeed speed = SPEED_SDR; speed < SPEED_COUNT; speed++) {
        if (!g_ascii_strcasecmp(name, speed_names[speed])) {
            return speed;
        }
    }
    return 0;
}

/* 0 if no link has so many */
uint8_t ih_width_of(unsigned lanes)
{
    static const uint8_t widths[] = {
        [1] = WIDTH_1X, [2] = WIDTH_2X, [4] = WIDTH_4X, [8] = WIDTH_8X,
        [12] = WIDTH_12X,
    };

    return lanes < ARRAY_SIZE(widths) ? widths[lanes] : 0;
}

/* @best and those that are narrower. 2x came last, and has the highest bit. */
uint8_t ih_widths_up_to(uint8_t best)
{
    return best == WIDTH_1X ? WIDTH_1X :
           WIDTH_2X | (best == WIDTH_2X ? WIDTH_1X : 2 * best - 1);
}

uint8_t ih_widest(uint8_t widths)
{
    unsigned wide = widths & (WIDTH_4X | WIDTH_8X | WIDTH_12X);

    return pow2floor(wide) ?: widths & WIDTH_2X ?: WIDTH_1X;
}

void ih_training_support(IHAgent *agent, IHSpeed best)
{
    for (size_t i = 0; i < ARRAY_SIZE(generations); i++) {
        uint8_t *info = generations[i].vendors ? agent->vendor_info :
                                                 agent->port_info;
        int count = MIN(best, generations[i].last) + 1 - generations[i].first;

        if (count > 0) {
            ih_set(info, generations[i].supported, BIT(count) - 1);
            ih_set(info, generations[i].enabled, BIT(count) - 1);
        }
    }
}

uint32_t ih_training_offer(const IHAgent *agent)
{
    const IHFault *fault = agent->fault;
    unsigned widths = ih_get(agent->port_info, PORT_WIDTH_ENABLED);
    unsigned speeds = 0;

    for (size_t i = 0; i < ARRAY_SIZE(generations); i++) {
        const uint8_t *info = generations[i].vendors ? agent->vendor_info :
                                                       agent->port_info;
        unsigned enabled = ih_get(info, generations[i].enabled);

        if (enabled != EXTENDED_DISABLED) {
            speeds |= enabled << (generations[i].first - 1);
        }
    }
    if (fault && fault->width) {
        widths &= ih_widths_up_to(fault->width);
    }
    if (fault && fault->speed) {
        speeds &= BIT(fault->speed) - 1;
    }
    return (OFFER_BUNDLES | widths << OFFER_WIDTHS_SHIFT | speeds) ^ USUAL;
}

/* The best that both ends have */
void ih_training_settle(IHAgent *agent, uint32_t peer_offer)
{
    uint32_t both = (ih_training_offer(agent) ^ USUAL) & (peer_offer ^ USUAL);
    IHSpeed speed = 32 - clz32((uint16_t)both | 1);

    ih_set(agent->port_info, PORT_WIDTH_ACTIVE,
           ih_widest(both >> OFFER_WIDTHS_SHIFT));
    for (size_t i = 0; i < ARRAY_SIZE(generations); i++) {
        IHSpeed first = generations[i].first, last = generations[i].last;
        /* Tools take the latest generation that is active; FDR10 is not one */
        bool active = speed >= first &&
                      (speed <= last || !generations[i].vendors);

        ih_set(generations[i].vendors ? agent->vendor_info : agent->port_info,
               generations[i].active,
               active ? BIT(MIN(speed, last) - first) : 0);
    }
}

/* What it has settled on, as in 4xNDR */
char *ih_training_rate(const IHAgent *agent)
{
    uint8_t width = ih_get(agent->port_info, PORT_WIDTH_ACTIVE);
    IHSpeed speed = SPEED_SDR;
    unsigned lanes = 1;

    while (lanes < MOST_LANES && ih_width_of(lanes) != width) {
        lanes++;
    }
    for (size_t i = 0; i < ARRAY_SIZE(generations); i++) {
        const uint8_t *info = generations[i].vendors ? agent->vendor_info :
                                                       agent->port_info;
        unsigned active = ih_get(info, generations[i].active);

        speed = active ? generations[i].first + ctz32(active) : speed;
    }
    return g_strdup_printf("%ux%s", lanes, speed_names[speed]);
}
