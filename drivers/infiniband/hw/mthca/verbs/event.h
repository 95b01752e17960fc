/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Passing the card's events to consumers. */
#ifndef MTHCA_VERBS_EVENT_H
#define MTHCA_VERBS_EVENT_H

#include "verbs/device.h"

struct mthca_qp;

/*
 * A dead card completes nothing, so software must tell consumers of new work.
 * Either this sees the death, or mthca_notify_work() sees the caller's stores.
 */
static __always_inline void mthca_notify_if_dead(struct mthca_dev *dev)
{
	if (unlikely(READ_ONCE(dev->hca.fw.dead)))
		queue_work(system_long_wq, &dev->notify_work);
}

extern const struct mthca_listener mthca_verbs_listener;

void mthca_report_port_event(struct mthca_dev *dev, u32 port_num, enum ib_event_type type);
void mthca_unpublish(struct mthca_dev *dev, struct xarray *objects, u32 index);
void mthca_qp_count_on_cqs(struct mthca_qp *qp, int change);
void mthca_notify_work(struct work_struct *work);

/* lost_events.c */
void mthca_replace_async_events(struct mthca_dev *dev, bool overflowed);
void mthca_qp_expect_events(struct mthca_qp *qp, enum ib_qp_state from, enum ib_qp_state to,
			    bool rearmed);

#endif /* MTHCA_VERBS_EVENT_H */
