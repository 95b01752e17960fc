/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the card as a PCI device
 */

#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "hw/pci/pcie.h"
#include "hw/qdev-properties.h"
#include "hw/qdev-properties-system.h"
#include "migration/blocker.h"
#include "qapi/error.h"
#include "qemu/main-loop.h"
#include "qemu/range.h"
#include "pci.h"

#define PCI_CLASS_INFINIBAND 0x0c06
#define DEFAULT_GUID 0x0002c90200000000ULL
#define MAX_HASH_BITS 16

static bool is_absent(const IHState *s)
{
    return s->faults.off_bus || ih_now() < s->chip.absent_until;
}

static uint32_t read_config(PCIDevice *pci, uint32_t offset, int size)
{
    return is_absent(INFINIHOST(pci)) ?
           UINT32_MAX : pci_default_read_config(pci, offset, size);
}

static void write_config(PCIDevice *pci, uint32_t offset, uint32_t value,
                         int size)
{
    IHState *s = INFINIHOST(pci);
    bool was_working = ih_working(s);

    if (is_absent(s)) {
        return;
    }
    ih_told_config(pci, offset, value, size);
    if (ranges_overlap(offset, size, CONFIG_WINDOW, CONFIG_WINDOW_SIZE)) {
        ih_violation(s, RULE_ALWAYS, "register",
                     "configuration word 0x%x has side effects", offset);
    }
    pci_default_write_config(pci, offset, value, size);
    if (s->aer) {
        pcie_aer_write_config(pci, offset, value, size);
    }
    if (!was_working && ih_working(s)) {
        ih_rc_resume(s);
        qemu_bh_schedule(s->scheduler);
    }
}

void ih_add_pcix_capability(PCIDevice *pci, unsigned size)
{
    pci_add_capability(pci, PCI_CAP_ID_PCIX, CAP_PCIX, size, &error_abort);
    if (size == PCI_CAP_PCIX_SIZEOF_V0) {
        pci_set_word(pci->wmask + CAP_PCIX + PCI_X_CMD,
                     PCI_X_CMD_ERO | PCI_X_CMD_MAX_READ | PCI_X_CMD_MAX_SPLIT);
        pci_set_long(pci->config + CAP_PCIX + PCI_X_STATUS,
                     PCI_X_STATUS_64BIT | PCI_X_STATUS_133MHZ |
                     PCI_X_STATUS_MAX_READ);
    }
}

static bool is_express(IHState *s)
{
    return s->variant->express &&
           pci_bus_is_express(pci_get_bus(PCI_DEVICE(s)));
}

/* Only the vectors can make this fail, and they have been checked */
static void add_capabilities(IHState *s)
{
    PCIDevice *pci = PCI_DEVICE(s);

    if (!s->variant->express) {
        ih_add_pcix_capability(pci, PCI_CAP_PCIX_SIZEOF_V0);
    }
    if (is_express(s)) {
        pcie_endpoint_cap_v1_init(pci, CAP_EXPRESS);
        pcie_cap_deverr_init(pci);
        pci_word_test_and_set_mask(pci->wmask + CAP_EXPRESS + PCI_EXP_DEVCTL,
                                   PCI_EXP_DEVCTL_READRQ);
    } else {
        pci->cap_present &= ~QEMU_PCI_CAP_EXPRESS;
    }
    if (s->aer) {
        pcie_aer_init(pci, PCI_ERR_VER, PCI_CONFIG_SPACE_SIZE, PCI_ERR_SIZEOF,
                      &error_abort);
    }
    /* A machine without MSI leaves the card with INTx */
    if (s->msix_vectors &&
        !msix_init(pci, s->msix_vectors, &s->regs, IH_BAR_REGS, REG_MSIX_TABLE,
                   &s->regs, IH_BAR_REGS, REG_MSIX_PBA,
                   s->variant->express ? CAP_EXPRESS_MSIX : CAP_TAVOR_MSIX,
                   NULL)) {
        for (int i = 0; i < s->msix_vectors; i++) {
            msix_vector_use(pci, i);
        }
    }
    if (s->variant->express) {
        pci_pm_init(pci, CAP_POWER, &error_abort);
        pci_set_word(pci->config + CAP_POWER + PCI_PM_PMC, PCI_PM_CAP_VER_1_1);
        pci_set_word(pci->wmask + CAP_POWER + PCI_PM_CTRL,
                     PCI_PM_CTRL_STATE_MASK);
    }
}

static void add_bars(IHState *s)
{
    const uint8_t wide = PCI_BASE_ADDRESS_MEM_TYPE_64;
    const uint8_t prefetchable = wide | PCI_BASE_ADDRESS_MEM_PREFETCH;
    PCIDevice *pci = PCI_DEVICE(s);

    memory_region_init_io(&s->regs, OBJECT(s), &ih_regs_ops, s,
                          "infinihost-regs", s->regs_size);
    memory_region_init_io(&s->uar, OBJECT(s), &ih_uar_ops, s,
                          "infinihost-uar", s->uar_size);
    pci_register_bar(pci, IH_BAR_REGS, wide, &s->regs);
    pci_register_bar(pci, IH_BAR_UAR, prefetchable, &s->uar);
    if (s->ddr_size && !s->hide_ddr) {
        pci_register_bar(pci, IH_BAR_DDR, prefetchable, &s->ddr);
    }
}

static const char *property_error(IHState *s)
{
    if (!s->best_speed || s->best_speed > SPEED_DDR) {
        return "link-speed must be sdr or ddr";
    }
    if (s->best_speed == SPEED_DDR && !s->variant->express) {
        return "an MT23108 has no link-speed but sdr";
    }
    if (!is_power_of_2(s->regs_size) || s->regs_size < IH_REGS_SIZE) {
        return "bar0-size must be a power of two, at least 1 MiB";
    }
    if (!is_power_of_2(s->uar_size) || s->uar_size < IH_PAGE_SIZE) {
        return "bar2-size must be a power of two, at least 4 KiB";
    }
    if (s->ddr_size &&
        (!is_power_of_2(s->ddr_size) || s->ddr_size < IH_FIRMWARE_DDR)) {
        return "ddr-size must be a power of two, at least 8 MiB";
    }
    if (s->msix_vectors > IH_MSIX_VECTORS) {
        return "msix-vectors is at most 32";
    }
    if (s->hash_bits > MAX_HASH_BITS) {
        return "mgid-hash-bits is at most 16";
    }
    if (s->aer && !is_express(s)) {
        return "aer needs a PCIe card on a PCIe bus";
    }
    if (s->variant->ports == 1 && s->ports[1].link.conf.peers.ncs[0]) {
        return "this card has no port for netdev2";
    }
    if (!s->partner_port || s->partner_port > s->variant->ports ||
        (s->roce && s->partner_port != 1)) {
        return "partner-port must be a port of this card, and 1 with roce";
    }
    return NULL;
}

static void identify(IHState *s)
{
    PCIDevice *pci = PCI_DEVICE(s);
    static uint64_t cards;

    s->guid = s->guid ?: DEFAULT_GUID + 4 * ++cards;
    pci_config_set_vendor_id(pci->config, s->vendor_id);
    pci_config_set_device_id(pci->config, s->device_id);
    pci_set_word(pci->config + PCI_SUBSYSTEM_VENDOR_ID, s->vendor_id);
    pci_set_word(pci->config + PCI_SUBSYSTEM_ID, s->device_id);
    pci_config_set_interrupt_pin(pci->config, 1);
}

static void make_timers(IHState *s)
{
    const QEMUClockType clock = QEMU_CLOCK_VIRTUAL;
    IHUnkind *unkind = &s->unkind;

    s->command_timer = timer_new_ns(clock, ih_command_timer, s);
    s->hcr_timer = timer_new_ns(clock, ih_hcr_take, s);
    s->flush_timer = timer_new_ns(clock, ih_qp_flush_timer, s);
    unkind->work_timer = timer_new_ns(clock, ih_schedule, s);
    unkind->event_timer = timer_new_ns(clock, ih_eq_late_events, s);
    unkind->interrupt_timer = timer_new_ns(clock, ih_eq_late_interrupts, s);
    unkind->recovery_timer = timer_new_ns(clock, ih_recover_doorbells, s);
}

static void free_timers(IHState *s)
{
    timer_free(s->unkind.recovery_timer);
    timer_free(s->unkind.interrupt_timer);
    timer_free(s->unkind.event_timer);
    timer_free(s->unkind.work_timer);
    timer_free(s->flush_timer);
    timer_free(s->hcr_timer);
    timer_free(s->command_timer);
}

static void realize(PCIDevice *pci, Error **errp)
{
    IHState *s = INFINIHOST(pci);
    const char *error;

    s->variant = INFINIHOST_GET_CLASS(s)->variant;
    s->device_id = s->device_id ?: s->variant->device_id;
    s->best_speed = ih_speed_named(s->link_speed ?: "sdr");
    if (!ih_personality_realize(s, errp)) {
        return;
    }
    error = property_error(s);
    if (error) {
        error_setg(errp, "%s", error);
        return;
    }
    if (s->ddr_size &&
        !memory_region_init_ram_nomigrate(&s->ddr, OBJECT(s), "infinihost-ddr",
                                          s->ddr_size, errp)) {
        return;
    }
    /* Unlike .unmigratable, this lets a state saved without the card load */
    error_setg(&s->migration_blocker, "an InfiniHost's state cannot be saved");
    if (migrate_add_blocker(&s->migration_blocker, errp) < 0) {
        return;
    }
    identify(s);
    add_bars(s);
    add_capabilities(s);

    s->random = g_rand_new_with_seed(s->seed ^ s->guid);
    make_timers(s);
    s->scheduler = qemu_bh_new_guarded(ih_schedule, s,
                                       &DEVICE(s)->mem_reentrancy_guard);
    for (int i = 0; i < s->variant->ports; i++) {
        ih_link_realize(&s->ports[i]);
        ih_port_reset(&s->ports[i]);
    }
}

static void unrealize(PCIDevice *pci)
{
    IHState *s = INFINIHOST(pci);

    ih_reset_hold(OBJECT(s), RESET_TYPE_COLD);
    for (int i = 0; i < s->variant->ports; i++) {
        ih_link_unrealize(&s->ports[i]);
    }
    migrate_del_blocker(&s->migration_blocker);
    qemu_bh_delete(s->scheduler);
    free_timers(s);
    g_rand_free(s->random);
    if (s->aer) {
        pcie_aer_exit(pci);
    }
    msix_uninit(pci, &s->regs, &s->regs);
}

static GHashTable *new_table(GDestroyNotify destroy)
{
    return g_hash_table_new_full(NULL, NULL, NULL, destroy);
}

static const IHCallbacks callbacks = {
    .receive = ih_port_receive,
    .schedule = ih_schedule,
    .rc_timeout = ih_rc_timer,
    .fetched_send = ih_told_send,
    .fetched_receive = ih_told_receive,
};

static void instance_init(Object *obj)
{
    IHState *s = INFINIHOST(obj);

    PCI_DEVICE(s)->cap_present |= QEMU_PCI_CAP_EXPRESS;
    s->callbacks = &callbacks;
    s->reports = g_hash_table_new(g_str_hash, g_str_equal);
    s->icm = new_table(g_free);
    s->regions = new_table(g_free);
    s->cqs = new_table(g_free);
    s->srqs = new_table(g_free);
    s->groups = new_table(g_free);
    s->qps = new_table(ih_qp_free);
    s->unkind.cache = new_table(g_free);
    QTAILQ_INIT(&s->flushing);
    for (int i = 0; i < IH_MAX_PORTS; i++) {
        s->ports[i].dev = s;
        s->ports[i].number = i + 1;
        s->ports[i].link.plugged = true;
        QTAILQ_INIT(&s->ports[i].ready);
    }
    ih_faults_init(s);
    ih_lacks_init(s);
    ih_unkind_init(s);
    ih_removal_init(s);
    ih_statistics_init(s);
    ih_explain_init(s);
    object_property_add_str(obj, "queue-pairs", ih_describe_qps, NULL);
    object_property_add_str(obj, "capture", NULL, ih_capture_open);
}

static void instance_finalize(Object *obj)
{
    IHState *s = INFINIHOST(obj);

    g_hash_table_unref(s->qps);
    g_hash_table_unref(s->groups);
    g_hash_table_unref(s->srqs);
    g_hash_table_unref(s->cqs);
    g_hash_table_unref(s->regions);
    g_hash_table_unref(s->icm);
    g_hash_table_unref(s->unkind.cache);
    g_hash_table_unref(s->reports);
    g_array_unref(s->faults.answers);
    ih_capture_close(s);
    ih_explain_end(s);
}

static const Property properties[] = {
    DEFINE_PROP_UINT64("guid", IHState, guid, 0),
    DEFINE_PROP_UINT64("system-guid", IHState, system_guid, 0),
    DEFINE_PROP_UINT64("port1-guid", IHState, ports[0].guid, 0),
    DEFINE_PROP_UINT64("port2-guid", IHState, ports[1].guid, 0),
    DEFINE_PROP_STRING("description", IHState, description),
    DEFINE_PROP_STRING("label", IHState, label),
    DEFINE_PROP_STRING("link-speed", IHState, link_speed),
    DEFINE_PROP_NETDEV("netdev1", IHState, ports[0].link.conf.peers),
    DEFINE_PROP_NETDEV("netdev2", IHState, ports[1].link.conf.peers),
    DEFINE_PROP_BOOL("partner", IHState, partner, false),
    DEFINE_PROP_UINT8("partner-port", IHState, partner_port, 1),
    DEFINE_PROP_BOOL("roce", IHState, roce, false),
    DEFINE_PROP_BOOL("show-loopback", IHState, show_loopback, false),
    DEFINE_PROP_BOOL("strict-commands", IHState, strict_commands, false),
    DEFINE_PROP_BOOL("strict-queues", IHState, strict_queues, false),
    DEFINE_PROP_UINT16("vendor-id", IHState, vendor_id, IH_VENDOR_MELLANOX),
    DEFINE_PROP_UINT16("device-id", IHState, device_id, 0),
    DEFINE_PROP_SIZE("bar0-size", IHState, regs_size, IH_REGS_SIZE),
    DEFINE_PROP_SIZE("bar2-size", IHState, uar_size, IH_UAR_SIZE),
    DEFINE_PROP_SIZE("ddr-size", IHState, ddr_size, 0),
    DEFINE_PROP_BOOL("hide-ddr", IHState, hide_ddr, false),
    DEFINE_PROP_UINT8("msix-vectors", IHState, msix_vectors, IH_MSIX_VECTORS),
    DEFINE_PROP_BOOL("aer", IHState, aer, false),
    DEFINE_PROP_BOOL("checksum-offload", IHState, checksum_offload, false),
    DEFINE_PROP_UINT8("mgid-hash-bits", IHState, hash_bits, 4),
    DEFINE_PROP_BOOL("compact-flush", IHState, compact_flush, true),
    DEFINE_PROP_UINT32("seed", IHState, seed, 1),
    DEFINE_PROP_STRING("personality", IHState, personality),
    DEFINE_PROP_STRING("query-ddr", IHState, given_answers[ANSWER_DDR]),
    DEFINE_PROP_STRING("query-fw", IHState, given_answers[ANSWER_FW]),
    DEFINE_PROP_STRING("query-dev-lim", IHState, given_answers[ANSWER_DEV_LIM]),
    DEFINE_PROP_STRING("query-adapter", IHState, given_answers[ANSWER_ADAPTER]),
};

static void class_init(ObjectClass *klass, void *data)
{
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(klass);
    DeviceClass *dc = DEVICE_CLASS(klass);

    pc->realize = realize;
    pc->exit = unrealize;
    pc->config_read = read_config;
    pc->config_write = write_config;
    pc->vendor_id = IH_VENDOR_MELLANOX;
    pc->class_id = PCI_CLASS_INFINIBAND;
    RESETTABLE_CLASS(klass)->phases.hold = ih_reset_hold;
    device_class_set_props(dc, properties);
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);
}

static const TypeInfo types[] = {
    {
        .name = TYPE_INFINIHOST,
        .parent = TYPE_PCI_DEVICE,
        .abstract = true,
        .instance_size = sizeof(IHState),
        .instance_init = instance_init,
        .instance_finalize = instance_finalize,
        .class_size = sizeof(IHClass),
        .class_init = class_init,
        .interfaces = (InterfaceInfo[]) {
            { INTERFACE_PCIE_DEVICE },
            { INTERFACE_CONVENTIONAL_PCI_DEVICE },
            { }
        },
    },
};

DEFINE_TYPES(types)
