/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Event queues, and how their events reach the layer above. */
#ifndef MTHCA_RES_EQ_H
#define MTHCA_RES_EQ_H

#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "hw/event.h"
#include "res/buf.h"

#define MTHCA_NUM_EQS	32

/* Vector 0 takes completions, as do those from MTHCA_VECTOR_EXTRA up. */
enum mthca_vector {
	MTHCA_VECTOR_COMPLETION,
	MTHCA_VECTOR_ASYNC,
	MTHCA_VECTOR_COMMAND,
	MTHCA_VECTOR_EXTRA,
};

struct mthca_eq {
	struct mthca_hca *hca;
	spinlock_t lock;		/* held while its events are handled */
	struct mthca_buf buf;
	u32 entries;			/* 0 until it is made */
	u32 consumer;
	u32 eqn;
	u32 cqs;
	u32 false_alarms;		/* in a row */
	bool throttled;			/* a false alarm delays arming by a tick */
	struct delayed_work arm_work;
	int irq;			/* 0 if it has none of its own */
	char name[48];
};

/*
 * The layer above. Called in interrupt context, under the EQ's lock. The asynchronous EQ's
 * lock is held too, unless the event is a completion that has come on its CQ's own EQ.
 */
struct mthca_listener {
	void (*completion)(struct mthca_eq *eq, u32 cqn);
	void (*async)(struct mthca_hca *hca, const struct mthca_eqe *eqe);
	void (*overflow)(struct mthca_eq *eq);
};

u32 mthca_eq_entries(const struct mthca_hca *hca, unsigned int vector);
bool mthca_eq_has_room(const struct mthca_eq *eq);
int mthca_eq_create(struct mthca_hca *hca, unsigned int vector);
void mthca_eq_destroy(struct mthca_eq *eq);
void mthca_arm_eqs(struct mthca_hca *hca, unsigned long eqns);
void mthca_eq_ack_completion(struct mthca_eq *eq, u32 cqn);
bool mthca_eq_drain(struct mthca_eq *eq);
void mthca_eq_enter_handler(struct mthca_eq *eq) __acquires(&eq->lock);
void mthca_eq_leave_handler(struct mthca_eq *eq) __releases(&eq->lock);
bool mthca_eq_poll(struct mthca_eq *eq);
void mthca_eq_sync(struct mthca_eq *eq);

#endif /* MTHCA_RES_EQ_H */
