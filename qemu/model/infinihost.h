/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the state of the device, which all layers share
 */

#ifndef HW_INFINIHOST_H
#define HW_INFINIHOST_H

#include "hw/pci/pci_device.h"
#include "qemu/bitmap.h"
#include "layout/context.h"
#include "layout/device.h"
#include "layout/queue.h"
#include "packet/reasons.h"
#include "port.h"

#define TYPE_INFINIHOST "infinihost"
#define TYPE_INFINIHOST_BRIDGE "mt23108-bridge"
OBJECT_DECLARE_TYPE(IHState, IHClass, INFINIHOST)

#define IH_VENDOR_MELLANOX 0x15b3
#define IH_VENDOR_TOPSPIN 0x1867

/* The model's own limits; the firmware's answers may set lower ones */
enum {
    IH_LOG_EQS = 6,
    IH_EQS = 1 << IH_LOG_EQS,
    IH_MSIX_VECTORS = 32,
    IH_LOG_OBJECTS = 24,
    IH_LOG_DEPTH = 7,
};

#define IH_FIRMWARE_DDR (6 * MiB)
#define IH_MAX_ICM (16 * TiB)

typedef struct IHVersion {
    uint16_t major, minor, subminor;
} IHVersion;

struct IHVariant {
    const char *type;
    const char *description;
    const char *board_id;
    uint16_t device_id;
    uint8_t revision;
    bool memfree;
    bool express;
    bool key_option;
    uint8_t ports;
    uint8_t vls;
    uint8_t eqpc_size;
    IHVersion firmware;
};

/* The firmware's descriptions of the card; later ones depend on the DDR */
typedef enum IHAnswer {
    ANSWER_DDR,
    ANSWER_FW,
    ANSWER_DEV_LIM,
    ANSWER_ADAPTER,
    ANSWER_COUNT,
} IHAnswer;

typedef enum IHStage { STAGE_BOOT, STAGE_RUNNING, STAGE_OPEN } IHStage;

typedef struct IHTable {
    const char *name;
    uint64_t base;
    uint64_t entry_size;
    uint32_t count;
    uint32_t reserved;
} IHTable;

enum {
    TABLE_QPC,
    TABLE_EQPC,
    TABLE_SRQC,
    TABLE_CQC,
    TABLE_EQC,
    TABLE_MPT,
    TABLE_MTT,                  /* only its reserved entries */
    TABLE_MGM,
    TABLE_UARC,
    TABLE_COUNT,
};

typedef struct IHSpan {
    uint64_t address, size;
    bool stored;                /* see memory/read-back.c */
    uint32_t checksum;
} IHSpan;

/* The table memory that an object needs for as long as it lives */
typedef struct IHBacking {
    unsigned count;
    IHSpan spans[5];
} IHBacking;

typedef struct IHLateEvent {
    unsigned eqn;
    uint8_t eqe[ENTRY_SIZE];
} IHLateEvent;

/* A ring of CQEs or EQEs; both indexes run freely */
typedef struct IHRing {
    uint64_t start;
    uint32_t key, pd;
    bool translate;
    uint32_t size;
    uint32_t producer, consumer;
} IHRing;

typedef struct IHEQ {
    bool live;
    uint8_t context[EQC_SIZE];
    IHRing ring;
} IHEQ;

/* A doorbell of which one word has arrived */
typedef struct IHHalfDoorbell {
    uint32_t offset;            /* 0 if there is none */
    uint32_t word;
} IHHalfDoorbell;

/* Everything that INIT_HCA sets up and CLOSE_HCA discards */
typedef struct IHOpenState {
    uint8_t config[HCA_SIZE];
    IHTable tables[TABLE_COUNT];
    IHEQ eqs[IH_EQS];
    uint64_t event_masks[IH_EQS];
    IHEQ *first_command_eq;
    uint32_t special_qpn[2];
    IHHalfDoorbell half_doorbells[IH_UARS];
    DECLARE_BITMAP(overflowed_uars, IH_UARS);
    uint64_t late_interrupts;   /* by EQ */
    IHLateEvent late_events[64];
    unsigned late_event_count;
    GTree *held_spans;          /* of all IHBackings; NULL until the first */
} IHOpenState;

/* Host memory that the firmware has to itself, and its first few blocks */
typedef struct IHArea {
    uint64_t pages;
    unsigned count;
    struct {
        uint64_t bus_address, pages;
    } blocks[64];
} IHArea;

/* Everything else that a reset zeroes */
typedef struct IHChipState {
    IHStage stage;
    bool halted;
    uint8_t hcr[HCR_SIZE];
    uint8_t command_doorbell[CMD_DOORBELL_SIZE];
    unsigned command_doorbell_fill;
    uint8_t error_buffer[ERROR_BUFFER_SIZE];
    uint64_t ecr;
    uint64_t ddr_base;
    IHArea firmware_area, aux_area;
    uint64_t icm_size;
    uint64_t waiting_wqes;
    int64_t quiet_until, absent_until;
} IHChipState;

/* One word of a command's output, replaced */
typedef struct IHBentAnswer {
    uint32_t opcode, offset, value;
} IHBentAnswer;

/* What stock software never relies on, so that a real card may lack it */
typedef enum IHAbility {
    ABILITY_MOVING_COMMAND_EVENTS,
    ABILITY_LARGE_PAGES,
    ABILITY_LARGE_PAGE_INDEX,
    ABILITY_EXTRA_CQ_EVENTS,
    ABILITY_LARGE_MTT,
    ABILITY_SENDS_ON_CLOSED_PORT,
    ABILITY_NOP_WQE_ORDER,
    ABILITY_COUNT,
} IHAbility;

typedef struct IHFaults {
    uint32_t lacks;             /* by IHAbility */
    uint8_t drop_percent;
    uint32_t silent_resets;
    uint32_t delay_ms, busy_ms;
    uint32_t lost_command_interrupts;
    uint64_t page_limit, icm_limit;
    uint8_t mute_msix_from;
    uint32_t fail_command;
    const struct IHCommandInfo *hold_command;
    uint64_t poison_bytes;
    uint8_t fail_status;
    bool fail_cqe, fail_nop_wqes;
    bool mute_msix, mute_intx;
    bool corrupt_writes;
    bool off_bus, unseated;
    GArray *answers;
} IHFaults;

typedef struct IHUnkind {
    uint32_t chosen;            /* by IHUnkindness */
    GHashTable *cache;
    QEMUTimer *work_timer, *event_timer, *interrupt_timer, *recovery_timer;
} IHUnkind;

typedef struct IHStatistics {
    uint64_t commands, doorbell_commands, failed_opcode;
    uint64_t mmio_reads, mmio_writes, bad_doorbells, dropped_doorbells;
    uint64_t interrupts, resets, violations;
    uint64_t dropped_packets, retries, migrations, checksums;
    uint64_t mtt_entries;
} IHStatistics;

typedef struct IHSendWqe IHSendWqe;
typedef struct IHReceiveWqe IHReceiveWqe;

/* Calls go down the layers.  These, and timers, are the only ways back up. */
typedef struct IHCallbacks {
    /* A packet has come in by @port */
    void (*receive)(IHPort *port, const uint8_t *packet, size_t size);
    /* Give their turns to the QPs that have been woken */
    void (*schedule)(void *dev);
    /* A QP's retry timer has run out */
    void (*rc_timeout)(void *qp);
    /* For the recorder */
    void (*fetched_send)(IHQP *qp, const IHSendWqe *wqe);
    void (*fetched_receive)(IHQP *qp, const IHReceiveWqe *wqe);
} IHCallbacks;

struct IHState {
    PCIDevice parent_obj;

    const IHVariant *variant;
    const IHCallbacks *callbacks;
    uint8_t answers[ANSWER_COUNT][QUERY_SIZE];
    MemoryRegion regs, uar, ddr;

    /* Properties */
    uint64_t guid, system_guid;
    char *description, *link_speed, *label;
    IHSpeed best_speed;
    uint16_t vendor_id, device_id;
    uint64_t regs_size, uar_size, ddr_size;
    bool hide_ddr;
    uint8_t msix_vectors;
    bool aer;
    bool checksum_offload;
    uint8_t hash_bits;
    bool compact_flush;
    bool strict_commands, strict_queues;
    bool partner, roce, show_loopback;
    uint8_t partner_port;
    uint32_t seed;
    char *personality, *given_answers[ANSWER_COUNT];

    IHChipState chip;
    IHOpenState open;
    IHPort ports[IH_MAX_PORTS];
    IHFaults faults;
    IHUnkind unkind;
    IHStatistics stats;
    GHashTable *reports;        /* how often each violation was printed */
    IHReasons reasons;
    char cause[REASON_SIZE];    /* of the fault that was found last */

    /* By page number, and by table index */
    GHashTable *icm;
    GHashTable *regions, *cqs, *srqs, *qps, *groups;

    GQueue late_commands, held_commands;
    QEMUTimer *command_timer, *hcr_timer;
    QTAILQ_HEAD(, IHQP) flushing;
    QEMUTimer *flush_timer;
    GQueue loopback;
    QEMUBH *scheduler;
    GRand *random;
    FILE *capture;
    Error *migration_blocker;
};

struct IHClass {
    PCIDeviceClass parent_class;

    const IHVariant *variant;
};

static inline bool ih_memfree(const IHState *s)
{
    return s->variant->memfree;
}

static inline bool ih_lacks(const IHState *s, IHAbility ability)
{
    return s->faults.lacks & BIT(ability);
}

static inline uint64_t ih_firmware(const IHState *s, IHField f)
{
    return ih_get(s->answers[ANSWER_FW], f);
}

static inline uint64_t ih_limit(const IHState *s, IHField f)
{
    return ih_get(s->answers[ANSWER_DEV_LIM], f);
}

static inline unsigned ih_inta_pin(const IHState *s)
{
    return ih_get(s->answers[ANSWER_ADAPTER], ADAPTER_INTA_PIN);
}

/* Old firmware does not say which static rates it has */
static inline bool ih_has_rate(const IHState *s, unsigned code)
{
    unsigned assumed = s->variant->key_option ? 0xf : 0x3;

    return (ih_limit(s, LIM_STATIC_RATES) ?: assumed) & BIT(code);
}

static inline uint64_t ih_config(const IHState *s, IHField f)
{
    return ih_get(s->open.config, f);
}

static inline int64_t ih_now(void)
{
    return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

/* Whether queues are being served */
static inline bool ih_working(const IHState *s)
{
    return s->chip.stage == STAGE_OPEN && !s->chip.halted &&
           (s->parent_obj.config[PCI_COMMAND] & PCI_COMMAND_MASTER);
}

/* The key of object @number in the hash table that mirrors @table */
static inline gpointer ih_slot(const IHState *s, int table, uint32_t number)
{
    return GUINT_TO_POINTER(number & (s->open.tables[table].count - 1));
}

#endif
