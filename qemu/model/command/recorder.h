/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: a record of what software tells the card
 */

#ifndef HW_INFINIHOST_RECORDER_H
#define HW_INFINIHOST_RECORDER_H

#include "../queue/queue.h"

/* Each does nothing unless the trace event infinihost_told is on */
void ih_told_config(PCIDevice *pci, uint32_t offset, uint32_t value, int size);
void ih_told_register(IHState *s, hwaddr offset, uint32_t value);
void ih_told_command(IHState *s, const uint8_t *words);
void ih_told_doorbell(IHState *s, uint32_t uar, hwaddr offset,
                      const uint8_t *doorbell);
void ih_told_send(IHQP *qp, const IHSendWqe *wqe);
void ih_told_receive(IHQP *qp, const IHReceiveWqe *wqe);

/* pci_bridge_write_config(), recorded */
void ih_told_bridge_config(PCIDevice *pci, uint32_t offset, uint32_t value,
                           int size);

#endif
