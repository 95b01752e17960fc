/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: event queues and interrupts
 */

#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "command.h"
#include "unkind.h"
#include "trace.h"

#define MIN_LOG_SIZE 2
#define MAP_EQ_UNMAP BIT(31)

static IHEQ *find(IHState *s, unsigned eqn)
{
    return eqn < IH_EQS && s->open.eqs[eqn].live ? &s->open.eqs[eqn] : NULL;
}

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

void ih_eq_push(IHState *s, unsigned eqn, const uint8_t *event)
{
    uint8_t eqe[ENTRY_SIZE];
    IHEQ *eq = find(s, eqn);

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

/* Send an event to the EQ that MAP_EQ chose for its type */
void ih_event_post(IHState *s, const uint8_t *eqe)
{
    for (unsigned eqn = 0; eqn < IH_EQS; eqn++) {
        if (s->open.event_masks[eqn] & BIT_ULL(ih_get(eqe, EQE_TYPE))) {
            ih_eq_push(s, eqn, eqe);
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
    IHEQ *eq = find(s, eqn);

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
    IHEQ *eq = find(s, eqn);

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

bool ih_eq_doorbell(IHState *s, uint32_t uar, const uint8_t *doorbell)
{
    unsigned eqn = ih_get(doorbell, DB_EQ_NUMBER);
    uint32_t param = ih_get(doorbell, DB_PARAM);
    IHEQ *eq = find(s, eqn);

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
        ih_cq_disarm(s, param);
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

IHStatus ih_map_eq(IHState *s, IHCommand *cmd)
{
    unsigned eqn = cmd->in_modifier & ~MAP_EQ_UNMAP;
    bool unmap = cmd->in_modifier & MAP_EQ_UNMAP;

    if (!unmap && !find(s, eqn)) {
        return ih_command_absent(cmd);
    }
    for (unsigned i = 0; i < IH_EQS; i++) {
        s->open.event_masks[i] &= ~cmd->in_param;
    }
    if (!unmap) {
        s->open.event_masks[eqn] |= cmd->in_param;
    }
    return STATUS_OK;
}

static IHStatus check_context(IHState *s, IHCommand *cmd)
{
    unsigned log_size = ih_get(cmd->in, EQC_LOG_SIZE);
    unsigned line = ih_get(cmd->in, EQC_INTERRUPT);

    ih_command_check(cmd, EQC_SIZE, IH_FIELDS(
        EQC_OWNER, EQC_TRANSLATE, EQC_IGNORE_OVERRUN, EQC_STATE, EQC_START,
        EQC_LOG_SIZE, EQC_INTERRUPT, EQC_KEY,
        ih_memfree(s) ? EQC_MEMFREE_PD : EQC_TAVOR_PD,
        ih_memfree(s) ? 0 : EQC_TAVOR_UAR));
    if (log_size < MIN_LOG_SIZE ||
        log_size > (ih_limit(s, LIM_LOG_EQ_SIZE) ?: IH_LOG_OBJECTS) ||
        ih_get(cmd->in, EQC_START) % ENTRY_SIZE) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "ring size or alignment");
    }
    if (!ih_get(cmd->in, EQC_ARMING)) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "neither armed nor fired");
    }
    if (line >= EQC_INTERRUPT_MSIX + s->msix_vectors) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "interrupt 0x%x", line);
    }
    return STATUS_OK;
}

IHStatus ih_sw2hw_eq(IHState *s, IHCommand *cmd)
{
    const uint8_t *in = cmd->in;
    IHStatus status;
    IHEQ *eq;

    if (cmd->in_modifier >= s->open.tables[TABLE_EQC].count) {
        return ih_refuse(cmd, STATUS_BAD_INDEX, "EQ %u", cmd->in_modifier);
    }
    eq = &s->open.eqs[cmd->in_modifier];
    if (eq->live) {
        return ih_refuse(cmd, STATUS_BAD_RES_STATE, "EQ %u is taken",
                         cmd->in_modifier);
    }
    status = check_context(s, cmd);
    if (status) {
        return status;
    }
    eq->live = true;
    memcpy(eq->context, in, EQC_SIZE);
    if (ih_unkind_memfree(s, UNKIND_EQ_UNARMED) &&
        ih_get(in, EQC_ARMING) == EQ_ARMED) {
        ih_set(eq->context, EQC_ARMING, EQ_FIRED);
    }
    eq->ring = (IHRing) {
        .start = ih_get(in, EQC_START),
        .key = ih_get(in, EQC_KEY),
        .pd = ih_get(in, ih_memfree(s) ? EQC_MEMFREE_PD : EQC_TAVOR_PD),
        .translate = ih_get(in, EQC_TRANSLATE),
        .size = BIT(ih_get(in, EQC_LOG_SIZE)),
    };
    return STATUS_OK;
}

IHStatus ih_query_eq(IHState *s, IHCommand *cmd)
{
    IHEQ *eq = find(s, cmd->in_modifier);

    if (!eq) {
        return ih_command_absent(cmd);
    }
    memcpy(cmd->out, eq->context, EQC_SIZE);
    ih_set(cmd->out, EQC_OWNER, 1);
    ih_set(cmd->out, EQC_CONSUMER, eq->ring.consumer);
    ih_set(cmd->out, EQC_PRODUCER, eq->ring.producer);
    return STATUS_OK;
}

IHStatus ih_hw2sw_eq(IHState *s, IHCommand *cmd)
{
    IHStatus status = ih_query_eq(s, cmd);

    if (status) {
        return status;
    }
    if (s->open.event_masks[cmd->in_modifier]) {
        ih_violation(s, RULE_COMMANDS, "command-order",
                     "HW2SW_EQ with events mapped to EQ %u", cmd->in_modifier);
    }
    ih_set(cmd->out, EQC_OWNER, 0);
    s->open.eqs[cmd->in_modifier].live = false;
    s->open.late_interrupts &= ~BIT_ULL(cmd->in_modifier);
    return STATUS_OK;
}
