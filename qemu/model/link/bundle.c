/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: gathering frames, so that many share one system call
 *
 * Each write to the socket wakes the fabric and then the peer, which costs the
 * host far more than a frame does.  So frames wait in a bundle until the main
 * loop is about to sleep, or a doorbell's work is done.  Their order and their
 * bytes stay as they are.
 */

#include "qemu/osdep.h"
#include "hw/core/cpu.h"
#include "link.h"

/*
 * A guest that keeps replying promptly is expected to do so again, and a lone
 * acknowledgement then waits to travel with the reply.  Trust grows with each
 * prompt reply, shrinks with a late one, and ends when one fails to come.
 */
#define PROMPT (200 * SCALE_US)
#define ENOUGH_TRUST 16
#define MOST_TRUST 32
#define COST_OF_LATENESS 4
#define LONGEST_WAIT_MS 1

static void send_bundle(IHLink *link)
{
    IHBundle *bundle = &link->bundle;

    if (bundle->size) {
        ih_signal_build(bundle->bytes, SIGNAL_BUNDLE, 0);
        ih_socket_send(link, bundle->bytes, bundle->size);
    }
    bundle->size = 0;
    bundle->pressing = bundle->lone_ack = false;
}

void ih_bundle_add(IHLink *link, const uint8_t *frame, size_t size)
{
    IHBundle *bundle = &link->bundle;
    bool alone = ih_is_signal(frame, size) || !bundle->welcome;

    link->credit -= size;
    if (alone ||
        bundle->size + BUNDLE_PREFIX_SIZE + size > sizeof(bundle->bytes)) {
        send_bundle(link);
    }
    /* What waits for a full socket is limited by counting frames */
    if (alone || link->unsent.length) {
        ih_socket_send(link, frame, size);
        return;
    }
    bundle->lone_ack = !bundle->size && ih_packet_is_ack(frame);
    if (bundle->lone_ack) {
        bundle->trust = bundle->acked_at ? 0 : bundle->trust;
        bundle->acked_at = get_clock();
    }
    bundle->size = bundle->size ?: SIGNAL_SIZE;
    stw_be_p(bundle->bytes + bundle->size, size);
    memcpy(bundle->bytes + bundle->size + BUNDLE_PREFIX_SIZE, frame, size);
    bundle->size += BUNDLE_PREFIX_SIZE + size;
}

/* The QPs have had their turns. After a doorbell, the main loop is asleep */
void ih_bundle_after_turns(IHLink *link)
{
    IHBundle *bundle = &link->bundle;

    if (!current_cpu || !bundle->pressing) {
        bundle->pressing = false;
        return;
    }
    if (bundle->acked_at) {
        bundle->trust = get_clock() - bundle->acked_at <= PROMPT ?
                        MIN(bundle->trust + 1, MOST_TRUST) :
                        MAX(bundle->trust - COST_OF_LATENESS, 0);
        bundle->acked_at = 0;
    }
    send_bundle(link);
}

void ih_bundle_before_sleep(IHLink *link, MainLoopPoll *sleep)
{
    IHBundle *bundle = &link->bundle;

    if (bundle->lone_ack && bundle->trust >= ENOUGH_TRUST &&
        get_clock() - bundle->acked_at <= PROMPT) {
        sleep->timeout = MIN(sleep->timeout, LONGEST_WAIT_MS);
    } else {
        send_bundle(link);
    }
}
