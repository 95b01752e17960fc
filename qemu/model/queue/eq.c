/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: event queues and interrupts
 */

#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "queue.h"
#include "../trace.h"

/* Timers run unguarded, and the guest could aim a vector at our registers */
static void send_message(IHState *s, unsigned vector)
{
    MemReentrancyGuard *guard = &DEVICE(s)->mem_reentrancy_guard;
    bool engaged = guard->engaged_in_io;

    guard->engaged_in_io = true;
    msix_notify(PCI_DEVICE(s), vector);
    guard->engaged_in_io = engaged;
}

static void deliver_interrupt(IHState *s, unsigned eqn)
{
    unsigned line = ih_get(s->open.eqs[eqn].context, EQC_INTERRUPT);
    PCIDevice *pci = PCI_DEVICE(s);

    if (line >= EQC_INTERRUPT_MSIX) {
        if (msix_enabled(pci) && !s->faults.mute_msix &&
            line - EQC_INTERRUPT_MSIX < s->faults.mute_msix_from) {
            send_message(s, line - EQC_INTERRUPT_MSIX);
        }
    } else if (line == ih_inta_pin(s) && !s->faults.mute_intx) {
        pci_irq_assert(pci);
    }
}

void ih_eq_late_interrupts(void *opaque)
{
    IHState *s = opaque;
    uint64_t *late = &s->open.late_interrupts;

    for (; *late; *late &= *late - 1) {
        deliver_interrupt(s, ctz64(*late));
    }
}

static void interrupt(IHState *s, unsigned eqn, bool for_command)
{
    s->stats.interrupts++;
    s->chip.ecr |= BIT_ULL(eqn);
    if (for_command && s->faults.lost_command_interrupts) {
        s->faults.lost_command_interrupts--;
    } else if (ih_put_off(s, UNKIND_LATE_INTERRUPTS,
                          s->unkind.interrupt_timer)) {
        s->open.late_interrupts |= BIT_ULL(eqn);
    } else {
        deliver_interrupt(s, eqn);
    }
}

static void fire_if_armed(IHState *s, unsigned eqn, bool for_command)
{
    uint8_t *context = s->open.eqs[eqn].context;

    if (ih_get(context, EQC_ARMING) == EQ_FIRED) {
        return;
    }
    if (ih_get(context, EQC_ARMING) == EQ_ARMED) {
        ih_set(context, EQC_ARMING, EQ_FIRED);
    }
    interrupt(s, eqn, for_command);
}

/* Stock software would not notice if the upper bits of a number were lost */
static void cut_to_index(IHState *s, uint8_t *eqe)
{
    int table;

    switch (ih_get(eqe, EQE_TYPE)) {
    case EVENT_COMPLETION:
        table = TABLE_CQC;
        break;
    case EVENT_MIGRATED ... EVENT_DRAINED:
    case EVENT_QP_FATAL:
    case EVENT_MIGRATION_FAILED:
    case EVENT_INVALID_REQUEST:
    case EVENT_ACCESS_VIOLATION:
    case EVENT_LAST_WQE:
        table = TABLE_QPC;
        break;
    default:
        return;
    }
    ih_set(eqe, EQE_NUMBER,
           GPOINTER_TO_UINT(ih_slot(s, table, ih_get(eqe, EQE_NUMBER))));
}

static void write_event(IHState *s, unsigned eqn, const uint8_t *event)
{
    uint8_t eqe[ENTRY_SIZE];
    IHEQ *eq = ih_eq_find(s, eqn);

    memcpy(eqe, event, ENTRY_SIZE);
    trace_infinihost_event(eqn, ih_get(eqe, EQE_TYPE), ih_get(eqe, EQE_NUMBER));
    if (!eq || !(PCI_DEVICE(s)->config[PCI_COMMAND] & PCI_COMMAND_MASTER)) {
        return;
    }
    /* The last free slot is kept for saying that events are being lost */
    if (!ih_get(eq->context, EQC_IGNORE_OVERRUN) &&
        ih_ring_used(&eq->ring) >= eq->ring.size - 1) {
        if (ih_ring_used(&eq->ring) >= eq->ring.size) {
            return;
        }
        memset(eqe, 0, ENTRY_SIZE);
        ih_set(eqe, EQE_TYPE, EVENT_EQ_OVERFLOW);
    }
    if (ih_unkind_memfree(s, UNKIND_EVENT_INDEX)) {
        cut_to_index(s, eqe);
    }
    ih_junk_eqe(s, eqe);
    if (!ih_ring_push(s, &eq->ring, RULE_COMMANDS, eqe)) {
        ih_set(eq->context, EQC_STATUS, RING_WRITE_FAILED);
        ih_violation(s, RULE_ALWAYS, "bad-key", "EQ %u cannot be written", eqn);
        return;
    }
    fire_if_armed(s, eqn, ih_get(eqe, EQE_TYPE) == EVENT_COMMAND);
}

void ih_eq_late_events(void *opaque)
{
    IHState *s = opaque;

    for (unsigned i = 0; i < s->open.late_event_count; i++) {
        write_event(s, s->open.late_events[i].eqn, s->open.late_events[i].eqe);
    }
    s->open.late_event_count = 0;
}

/* Only a command's completion overtakes an event that has been put off */
void ih_eq_push(IHState *s, unsigned eqn, const uint8_t *event)
{
    IHOpenState *open = &s->open;

    if (ih_get(event, EQE_TYPE) == EVENT_COMMAND ||
        (!open->late_event_count &&
         !ih_put_off(s, UNKIND_LATE_EVENTS, s->unkind.event_timer))) {
        write_event(s, eqn, event);
        return;
    }
    open->late_events[open->late_event_count].eqn = eqn;
    memcpy(open->late_events[open->late_event_count++].eqe, event, ENTRY_SIZE);
    if (open->late_event_count == ARRAY_SIZE(open->late_events)) {
        ih_eq_late_events(s);
    }
}

/* Send an event to the EQ that MAP_EQ chose for its type */
void ih_event_post(IHState *s, const uint8_t *eqe)
{
    IHEQ *first = s->open.first_command_eq;
    bool stuck = ih_lacks(s, ABILITY_MOVING_COMMAND_EVENTS) && first &&
                 ih_get(eqe, EQE_TYPE) == EVENT_COMMAND;

    for (unsigned eqn = 0; eqn < IH_EQS; eqn++) {
        if (s->open.event_masks[eqn] & BIT_ULL(ih_get(eqe, EQE_TYPE))) {
            ih_eq_push(s, stuck ? first - s->open.eqs : eqn, eqe);
        }
    }
}

void ih_event(IHState *s, IHEvent type, uint32_t number)
{
    uint8_t eqe[ENTRY_SIZE] = { 0 };

    ih_set(eqe, EQE_TYPE, type);
    ih_set(eqe, EQE_NUMBER, number);
    ih_event_post(s, eqe);
}

static void arm(IHState *s, unsigned eqn, unsigned how)
{
    IHEQ *eq = ih_eq_find(s, eqn);

    if (!eq || ih_get(eq->context, EQC_ARMING) == EQ_ALWAYS_ARMED) {
        return;
    }
    ih_set(eq->context, EQC_ARMING, how);
    if (ih_ring_used(&eq->ring)) {
        fire_if_armed(s, eqn, false);
    }
}

void ih_eq_arm(IHState *s, unsigned eqn)
{
    arm(s, eqn, EQ_ARMED);
}

void ih_eq_set_consumer(IHState *s, unsigned eqn, uint32_t index)
{
    IHEQ *eq = ih_eq_find(s, eqn);

    if (!eq) {
        return;
    }
    if (ih_memfree(s) ? eq->ring.producer - index > eq->ring.size :
                        index >= eq->ring.size) {
        ih_violation(s, RULE_COMMANDS, "consumer-index",
                     "%u for EQ %u, whose producer is at %u of %u",
                     index, eqn, eq->ring.producer, eq->ring.size);
    }
    ih_ring_set_consumer(&eq->ring, index);
}

static void disarm_cq(IHState *s, uint32_t number)
{
    IHCQ *cq = ih_cq_find(s, number);

    if (cq) {
        cq->fired = false;
    }
}

bool ih_eq_doorbell(IHState *s, uint32_t uar, const uint8_t *doorbell)
{
    unsigned eqn = ih_get(doorbell, DB_EQ_NUMBER);
    uint32_t param = ih_get(doorbell, DB_PARAM);
    IHEQ *eq = ih_eq_find(s, eqn);

    if (!eq || ih_get(eq->context, EQC_TAVOR_UAR) != uar) {
        return false;
    }
    ih_check_reserved(s, RULE_COMMANDS, "EQ doorbell", doorbell, DOORBELL_SIZE,
                      IH_FIELDS(DB_TAVOR_COMMAND, DB_EQ_NUMBER, DB_PARAM));
    switch (ih_get(doorbell, DB_TAVOR_COMMAND)) {
    case TAVOR_EQ_ADVANCE:
        ih_ring_set_consumer(&eq->ring, eq->ring.consumer + 1);
        return true;
    case TAVOR_EQ_ARM:
        arm(s, eqn, EQ_ARMED);
        return true;
    case TAVOR_EQ_DISARM_CQ:
        disarm_cq(s, param);
        return true;
    case TAVOR_EQ_SET_CONSUMER:
        ih_eq_set_consumer(s, eqn, param);
        return true;
    case TAVOR_EQ_ALWAYS_ARM:
        arm(s, eqn, EQ_ALWAYS_ARMED);
        return true;
    default:
        return false;
    }
}
