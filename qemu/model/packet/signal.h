/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: what the two ends of a cable exchange besides packets
 */

#ifndef HW_INFINIHOST_SIGNAL_H
#define HW_INFINIHOST_SIGNAL_H

#include "../layout/field.h"

/* A signal begins with an LRH version that no packet has */
enum {
    SIGNAL_MARK = IH_BITS(0, 31, 24),
    SIGNAL_KIND = IH_BITS(0, 7, 0),
    SIGNAL_VALUE = IH_WORD(4),
    SIGNAL_SIZE = 8,
    SIGNAL_MARK_VALUE = 0xff,
    BUNDLE_PREFIX_SIZE = 2,
};

typedef enum IHSignal {
    /* These stand in for link training; the value is the sender's offer */
    SIGNAL_POLLING = 1,
    SIGNAL_TRAINED,
    SIGNAL_DOWN,
    /* These tell loss from a slow host; the value numbers the probe */
    SIGNAL_PROBE,
    SIGNAL_ECHO,
    /* The peer may send frames of so many more bytes, signals included */
    SIGNAL_CREDIT,
    /* Frames follow, each behind its length. Only they cost credit */
    SIGNAL_BUNDLE,
    /* The next frame has not left its card, and is only for the capture */
    SIGNAL_LOOPED,
} IHSignal;

/* In an offer: the sender can take bundles apart */
#define OFFER_BUNDLES BIT(31)

/* An echo answers its own probe and all earlier ones; the numbers wrap */
static inline bool ih_probe_covers(uint32_t echo, uint32_t probe)
{
    return (int32_t)(echo - probe) >= 0;
}

static inline void ih_signal_build(uint8_t frame[SIGNAL_SIZE], IHSignal kind,
                                   uint32_t value)
{
    memset(frame, 0, SIGNAL_SIZE);
    ih_set(frame, SIGNAL_MARK, SIGNAL_MARK_VALUE);
    ih_set(frame, SIGNAL_KIND, kind);
    ih_set(frame, SIGNAL_VALUE, value);
}

static inline bool ih_is_signal(const uint8_t *frame, size_t size)
{
    return size >= SIGNAL_SIZE &&
           ih_get(frame, SIGNAL_MARK) == SIGNAL_MARK_VALUE;
}

typedef void IHFrameTaker(void *opaque, const uint8_t *frame, size_t size);

/* Pass on a frame, or the whole ones in it if it is a bundle */
static inline void ih_unbundle(const uint8_t *frame, size_t size,
                               IHFrameTaker *take, void *opaque)
{
    if (!ih_is_signal(frame, size) ||
        ih_get(frame, SIGNAL_KIND) != SIGNAL_BUNDLE) {
        take(opaque, frame, size);
        return;
    }
    for (size_t at = SIGNAL_SIZE; at + BUNDLE_PREFIX_SIZE <= size;) {
        size_t part = lduw_be_p(frame + at);

        at += BUNDLE_PREFIX_SIZE + part;
        if (at <= size) {
            take(opaque, frame + at - part, part);
        }
    }
}

#endif
