/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: a record of what software tells the card
 *
 * Bytes are recorded as they are, and left to the reader to decode.  What
 * software stores straight into memory is recorded when it is handed over.
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/pci/pci_bridge.h"
#include "command.h"
#include "recorder.h"
#include "../trace.h"

#define RECORDED_MTT_ENTRIES 64

static bool recording(void)
{
    return trace_event_get_state_backends(TRACE_INFINIHOST_TOLD);
}

static void G_GNUC_PRINTF(4, 5)
note(void *device, const void *bytes, size_t size, const char *format, ...)
{
    g_autoptr(GString) hex = qemu_hexdump_line(NULL, bytes, size, 0, 0);
    g_autofree char *what = NULL;
    va_list args;

    va_start(args, format);
    what = g_strdup_vprintf(format, args);
    va_end(args);
    trace_infinihost_told(DEVICE(device)->id ?: "-", what, hex->str);
}

void ih_told_config(PCIDevice *pci, uint32_t offset, uint32_t value, int size)
{
    uint8_t bytes[sizeof(uint64_t)];

    if (recording()) {
        stn_be_p(bytes, size, value);
        note(pci, bytes, size, "config offset=%u", offset);
    }
}

void ih_told_bridge_config(PCIDevice *pci, uint32_t offset, uint32_t value,
                           int size)
{
    ih_told_config(pci, offset, value, size);
    pci_bridge_write_config(pci, offset, value, size);
}

/* The HCR's words are recorded together, as a command */
void ih_told_register(IHState *s, hwaddr offset, uint32_t value)
{
    uint32_t word = cpu_to_be32(value);

    if (recording() && offset - REG_HCR >= HCR_SIZE) {
        note(s, &word, sizeof(word), "register offset=%u", (unsigned)offset);
    }
}

/* What software may have filled in, whether or not the model reads it */
static uint64_t mailbox_size(IHState *s, const IHCommandInfo *info,
                             const uint8_t *words)
{
    uint64_t count = ih_get(words, HCR_IN_MODIFIER);

    switch (info->opcode) {
    case OP_MAP_FA:
    case OP_MAP_ICM_AUX:
    case OP_MAP_ICM:
        return count * MAP_ENTRY_SIZE;
    case OP_WRITE_MTT:
        return WRITE_MTT_HEADER + count * MTT_SIZE;
    case OP_MAD_IFC:
        return ih_get(words, HCR_OP_MODIFIER) & MAD_IFC_HAS_SOURCE ?
               MAD_IFC_SIZE : MAD_SIZE;
    case OP_SW2HW_SRQ:
        return ih_memfree(s) ? MEMFREE_SRQC_SIZE : TAVOR_SRQC_SIZE;
    case OP_RTS2SQD:
    case OP_2ERR:
        return QP_BOX_SIZE;
    case OP_WRITE_MGM:
        return s->open.tables[TABLE_MGM].entry_size;
    default:
        return info->in_size;
    }
}

static void note_translations(IHState *s, const uint8_t *mpt)
{
    size_t size = MIN(ih_mtt_entries(mpt), RECORDED_MTT_ENTRIES) * MTT_SIZE;
    uint8_t entries[RECORDED_MTT_ENTRIES * MTT_SIZE];

    if (size && s->chip.stage == STAGE_OPEN &&
        ih_table_access(s, "MTT", ih_get(mpt, MPT_MTT), entries, size, false)) {
        note(s, entries, size, "mtt");
    }
}

static void note_mailbox(IHState *s, const IHCommandInfo *info,
                         const uint8_t *words)
{
    size_t size = MIN(mailbox_size(s, info, words), IH_MAILBOX_SIZE);
    uint64_t address = ih_get(words, HCR_IN_PARAM);
    uint8_t mailbox[IH_MAILBOX_SIZE];

    if (size && address && ih_bus_access(s, address, mailbox, size, false)) {
        note(s, mailbox, size, "mailbox");
        if (info->opcode == OP_SW2HW_MPT) {
            note_translations(s, mailbox);
        }
    }
}

void ih_told_command(IHState *s, const uint8_t *words)
{
    const IHCommandInfo *info;

    if (!recording()) {
        return;
    }
    info = ih_command_find(s, ih_get(words, HCR_OPCODE));
    note(s, words, HCR_SIZE, "command name=%s by_doorbell=%d",
         info ? info->name : "unknown", words != s->chip.hcr);
    if (info) {
        note_mailbox(s, info, words);
    }
}

static void note_record(IHState *s, const IHRecord *record, const char *name)
{
    uint8_t bytes[RECORD_SIZE];

    if (ih_memfree(s) && ih_table_access(s, "doorbell record", record->address,
                                         bytes, sizeof(bytes), false)) {
        note(s, bytes, sizeof(bytes), "%s", name);
    }
}

/* The link that leads into a batch, and the record that counts it */
static void note_batch(IHQP *qp)
{
    uint8_t link[LINK_SIZE];

    if (qp->sq.has_last && ih_wqe_read(qp->dev, &qp->space, qp->sq.last_address,
                                       link, sizeof(link))) {
        note(qp->dev, link, sizeof(link), "link");
    }
    note_record(qp->dev, &qp->sq.record, "record");
}

void ih_told_doorbell(IHState *s, uint32_t uar, hwaddr offset,
                      const uint8_t *doorbell)
{
    IHQP *qp;
    IHCQ *cq;

    if (!recording()) {
        return;
    }
    note(s, doorbell, DOORBELL_SIZE, "doorbell uar=%u offset=%u", uar,
         (unsigned)offset);
    qp = ih_qp_find(s, ih_get(doorbell, DB_QUEUE));
    cq = ih_cq_find(s, ih_get(doorbell, DB_CQ_NUMBER));
    if (offset == UAR_SEND && qp) {
        note_batch(qp);
    } else if (offset == UAR_CQ && cq) {
        note_record(s, &cq->arm_record, "record");
        note_record(s, &cq->consumer_record, "consumer");
    }
}

static void note_vector(IHQP *qp, const uint8_t *wqe)
{
    IHAccess a = {
        .key = ih_get(wqe, WQE_AV_KEY),
        .pd = qp->space.pd,
        .right = RIGHT_LOCAL_READ,
        .address = ih_get(wqe, WQE_AV_ADDRESS),
        .size = PATH_SIZE,
    };
    uint8_t av[PATH_SIZE];

    if (ih_memory_read(qp->dev, &a, av)) {
        note(qp->dev, av, sizeof(av), "av in_ddr=%d",
             a.address - qp->dev->chip.ddr_base < qp->dev->ddr_size);
    }
}

static void note_packet(IHState *s, const IHDataList *data)
{
    size_t size = MIN(data->length, IH_MAX_PACKET);
    uint8_t packet[IH_MAX_PACKET];

    if (size && ih_data_gather(s, data, 0, packet, size)) {
        note(s, packet, size, "packet");
    }
}

void ih_told_send(IHQP *qp, const IHSendWqe *wqe)
{
    if (!recording()) {
        return;
    }
    note(qp->dev, wqe->bytes, MAX(wqe->nds, 1) * WQE_UNIT,
         "send uar=%u st=%u opcode=%u", (unsigned)ih_qp_get(qp, QPC_UAR),
         qp->transport, wqe->opcode);
    if (wqe->syndrome || !wqe->operation) {
        return;
    }
    if (qp->transport == TRANSPORT_MLX) {
        note_packet(qp->dev, &wqe->data);
    } else if (qp->transport == TRANSPORT_UD && !ih_memfree(qp->dev)) {
        note_vector(qp, wqe->bytes);
    }
}

void ih_told_receive(IHQP *qp, const IHReceiveWqe *wqe)
{
    if (recording()) {
        note(qp->dev, wqe->bytes, wqe->nds * WQE_UNIT,
             "receive uar=%u st=%u srq=%d", (unsigned)ih_qp_get(qp, QPC_UAR),
             qp->transport, qp->srq != NULL);
        note_record(qp->dev, qp->srq ? &qp->srq->record : &qp->rq.record,
                    "record");
    }
}
