/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: resets, and leaving the bus
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_bridge.h"
#include "pci.h"

/* An unkind card stays off the bus for longer than software first waits */
#define SLOW_RESET_MS_MIN 1100
#define SLOW_RESET_MS_MAX 1400

/* A second, less what the guest's clock may be off by */
#define RESET_DELAY (900 * SCALE_MS)

void ih_reset_hold(Object *obj, ResetType type)
{
    IHState *s = INFINIHOST(obj);

    ih_hca_discard(s);
    g_hash_table_remove_all(s->icm);
    g_queue_clear_full(&s->late_commands, g_free);
    g_queue_clear_full(&s->held_commands, g_free);
    timer_del(s->hcr_timer);
    memset(&s->chip, 0, sizeof(s->chip));
    pci_irq_deassert(PCI_DEVICE(s));
    if (pci_is_express(PCI_DEVICE(s))) {
        pci_set_word(PCI_DEVICE(s)->config + CAP_EXPRESS + PCI_EXP_DEVCTL,
                     PCI_EXP_DEVCTL_READRQ_512B);
    }
}

/* The reset register: configuration space is lost too, the bridge's included */
void ih_reboot(IHState *s)
{
    PCIDevice *bridge = pci_bridge_get_device(pci_get_bus(PCI_DEVICE(s)));
    bool own = object_dynamic_cast(OBJECT(bridge), TYPE_INFINIHOST_BRIDGE);

    s->stats.resets++;
    ih_faults_reset(s);
    pci_device_reset(own ? bridge : PCI_DEVICE(s));
    s->chip.quiet_until = ih_now() + RESET_DELAY;
    if (ih_unkind(s, UNKIND_SLOW_RESET) && !own) {
        s->chip.absent_until = ih_now() + (int64_t)SCALE_MS *
            g_rand_int_range(s->random, SLOW_RESET_MS_MIN, SLOW_RESET_MS_MAX);
    }
}

/* The BARs of a card that has left stay mapped, to read as all ones */
void ih_set_on_bus(IHState *s, bool on_bus)
{
    PCIDevice *pci = PCI_DEVICE(s);

    if (on_bus != s->faults.off_bus) {
        return;
    }
    s->faults.off_bus = !on_bus;
    if (on_bus) {
        pci_device_reset(pci);
    } else {
        pci_default_write_config(pci, PCI_COMMAND, PCI_COMMAND_MEMORY, 2);
        ih_reset_hold(OBJECT(s), RESET_TYPE_COLD);
    }
}
