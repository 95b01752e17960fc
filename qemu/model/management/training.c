/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: agreeing on a link's width and speed
 */

#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "management.h"
#include "../packet/signal.h"

/* An offer has the bits in which a port differs from a 1x or 4x SDR one */
#define OFFER_WIDTHS_SHIFT 8
#define USUAL (IH_WIDTH_1X_4X << OFFER_WIDTHS_SHIFT | SPEED_SDR)

uint32_t ih_training_offer(const IHAgent *agent)
{
    const uint8_t *info = agent->port_info;
    unsigned widths = ih_get(info, PORT_WIDTH_ENABLED) &
                      ih_get(info, PORT_WIDTH_SUPPORTED);
    unsigned speeds = ih_get(info, PORT_SPEED_ENABLED) &
                      ih_get(info, PORT_SPEED_SUPPORTED);

    return (OFFER_BUNDLES | widths << OFFER_WIDTHS_SHIFT | speeds) ^ USUAL;
}

/* The best that both ends have */
void ih_training_settle(IHAgent *agent, uint32_t peer_offer)
{
    uint32_t both = (ih_training_offer(agent) ^ USUAL) & (peer_offer ^ USUAL);

    ih_set(agent->port_info, PORT_WIDTH_ACTIVE,
           pow2floor((uint8_t)(both >> OFFER_WIDTHS_SHIFT) | WIDTH_1X));
    ih_set(agent->port_info, PORT_SPEED_ACTIVE,
           pow2floor((uint8_t)both | SPEED_SDR));
}
