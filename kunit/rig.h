/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A kernel consumer's queues on the fake card, with the numbers of the golden bytes. */
#ifndef MTHCA_KUNIT_RIG_H
#define MTHCA_KUNIT_RIG_H

#include "fake.h"
#include "golden.h"
#include "verbs/ah.h"
#include "verbs/context.h"
#include "verbs/cq.h"
#include "verbs/qp.h"
#include "verbs/srq.h"

#define RIG_SLOTS	8	/* which puts the send queue at 0x200 */

#define EXPECT_BYTES(test, at, name) \
	KUNIT_EXPECT_MEMEQ(test, (const u8 *)(at), golden_##name, sizeof(golden_##name))

struct rig {
	struct fake *fake;
	const struct ib_device_ops *ops;
	bool memfree;
	struct mthca_pd pd;
	struct mthca_cq cq;
	struct mthca_srq srq;
	struct mthca_qp qp;
	u32 cqe;			/* the size that its CQ is made with */
	u32 produced;
	int wakeups;
	int events;
	struct ib_event last_event;
};

extern const enum fake_card rig_cards[2];

static inline void rig_name_card(const enum fake_card *card, char *name)
{
	strscpy(name, *card == FAKE_TAVOR ? "Tavor mode" : "mem-free", KUNIT_PARAM_DESC_SIZE);
}

/* A case that has a rig runs in both modes. Its suite declares these parameters. */
#define RIG_MODES()	KUNIT_ARRAY_PARAM(modes, rig_cards, rig_name_card)
#define RIG_CASE(name)	KUNIT_CASE_PARAM(name, modes_gen_params)

/* A rig without queues, and the steps that make them. */
struct rig *rig_create_bare(struct kunit *test);
int rig_make_cq(struct rig *rig);
int rig_make_srq(struct rig *rig);
int rig_make_qp(struct rig *rig, enum ib_qp_type type, bool shared);
void rig_destroy_queues(struct rig *rig);

/* The QP is in RTS, and @shared puts it on an SRQ of three requests. */
void rig_make_queues(struct kunit *test, struct rig *rig, enum ib_qp_type type, bool shared);
struct rig *rig_create(struct kunit *test, enum ib_qp_type type, bool shared);

int rig_post_send(struct rig *rig, const struct ib_send_wr *wr);
int rig_post_recv(struct rig *rig, u64 wr_id);
/* Sends with the IDs 0, 1, ..., behind one doorbell. */
void rig_post_sends(struct kunit *test, struct rig *rig, int count);
struct mthca_cqe *rig_produce(struct rig *rig, const u8 *bytes);
int rig_poll(struct rig *rig, int max, struct ib_wc *wc);

#endif /* MTHCA_KUNIT_RIG_H */
