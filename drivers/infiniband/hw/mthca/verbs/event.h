/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Passing the card's events to consumers. */
#ifndef MTHCA_VERBS_EVENT_H
#define MTHCA_VERBS_EVENT_H

#include "verbs/device.h"

struct mthca_cq;

/* event.c. Its functions are called under an EQ's lock. */
extern const struct mthca_listener mthca_verbs_listener;
void mthca_cq_notify(struct mthca_cq *cq);
void mthca_qp_event(struct mthca_dev *dev, u32 qpn, enum ib_event_type type);

/* lost_events.c */
void mthca_replace_async_events(struct mthca_dev *dev, bool overflowed);

/* notify.c */
void mthca_notify_work(struct work_struct *work);

#endif /* MTHCA_VERBS_EVENT_H */
