/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: credits, which make a guest wait for those that it sends to
 */

#include "qemu/osdep.h"
#include "fabric.h"

/*
 * A card spends credit on each frame, and only its QP0, its acknowledgements
 * and its signals go on without.  It gets the credit back unless it has sent
 * to a congested guest that has yet to catch up.
 *
 * So the fabric never has to stop reading, which would hold up management
 * packets and signals too.  Cards never stop reading either, so no cycle of
 * guests can wait for one another.
 */
#define CREDIT (256 * KiB)
#define CONGESTED (256 * KiB)

/*
 * Giving it back in pieces keeps the sender busy.  A piece goes along with a
 * packet if it can, and wakes the card by itself only when credit runs low.
 */
#define INSTALMENT (CREDIT / 8)
#define RUNNING_LOW (CREDIT * 3 / 4)

/* A card that has any credit left finishes its QP's turn */
#define OVERDRAFT (128 * KiB)

/* The most that can wait for one guest because credit allowed it */
static size_t paced_backlog = CONGESTED;

/* Each kind has room of its own, on top of the kinds that matter less */
#define MAX_FOR_UNPACED MAX(paced_backlog, 12 * MiB)
#define MAX_FOR_PACED (MAX_FOR_UNPACED + paced_backlog)
#define MAX_FOR_SIGNALS (MAX_FOR_PACED + 1 * MiB)

void flow_signal(Guest *to, IHSignal kind, uint32_t value)
{
    uint8_t frame[SIGNAL_SIZE];

    ih_signal_build(frame, kind, value);
    channel_send(to->channel, frame, sizeof(frame), MAX_FOR_SIGNALS);
}

static void give_credit_back(Guest *guest, uint64_t least)
{
    while (!guest->waits && guest->spent >= least) {
        uint32_t amount = MIN(guest->spent, UINT32_MAX);

        flow_signal(guest, SIGNAL_CREDIT, amount);
        guest->spent -= amount;
    }
}

void flow_charge(Guest *guest, size_t size)
{
    guest->spent += size;
    give_credit_back(guest, RUNNING_LOW);
}

bool flow_send(Guest *from, Guest *to, const uint8_t *frame, size_t size)
{
    if (from && channel_backlog(to->channel) > CONGESTED &&
        g_hash_table_add(to->waiters, from)) {
        from->waits++;
    }
    give_credit_back(to, INSTALMENT);
    return channel_send(to->channel, frame, size,
                        from ? MAX_FOR_PACED : MAX_FOR_UNPACED);
}

static gboolean stop_waiting(gpointer waiter, gpointer value, gpointer unused)
{
    Guest *guest = waiter;

    guest->waits--;
    give_credit_back(guest, INSTALMENT);
    return true;
}

/* It has caught up, or has lost its link and so will be sent no more */
void flow_release(void *opaque)
{
    Guest *guest = opaque;

    g_hash_table_foreach_remove(guest->waiters, stop_waiting, NULL);
}

/* @guest has gone, and its successor is not to wait for @peer */
void flow_forget(Guest *guest, Guest *peer)
{
    guest->waits -= g_hash_table_remove(peer->waiters, guest);
}

void flow_add(Guest *guest)
{
    guest->waiters = g_hash_table_new(NULL, NULL);
    channel_when_drained(guest->channel, flow_release);
    paced_backlog += CREDIT + OVERDRAFT;
}

void flow_start(Guest *guest)
{
    guest->spent = 0;
    flow_signal(guest, SIGNAL_CREDIT, CREDIT);
}
