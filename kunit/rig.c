// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rig.h"

const enum fake_card rig_cards[2] = { FAKE_TAVOR, FAKE_ARBEL };

static void count_wakeup(struct ib_cq *ibcq, void *context)
{
	((struct rig *)context)->wakeups++;
}

static void note_event(struct ib_event *event, void *context)
{
	struct rig *rig = context;

	rig->events++;
	rig->last_event = *event;
}

static void next_number(struct mthca_ids *ids, u32 number)
{
	ids->first = number % ids->size;
	if (ids->tag_mask)
		ids->next_tags[ids->first] = number / ids->size;
}

struct rig *rig_create_bare(struct kunit *test)
{
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);
	enum fake_card card = *(const enum fake_card *)test->param_value;
	struct mthca_hca *hca;

	KUNIT_ASSERT_NOT_NULL(test, rig);
	rig->fake = fake_create(test, card);
	hca = &rig->fake->dev.hca;
	hca->sizes.num_mcg = FAKE_MCG_ENTRIES;
	fake_start(test, rig->fake);
	rig->ops = &rig->fake->dev.ibdev.ops;
	rig->memfree = card != FAKE_TAVOR;
	rig->cqe = 7;
	rig->pd.pdn = GOLDEN_PDN;
	rig->pd.ibpd.device = &rig->fake->dev.ibdev;

	next_number(&hca->qps, GOLDEN_QPN);
	next_number(&hca->cqs, GOLDEN_CQN);
	next_number(&hca->srqs, GOLDEN_SRQN);
	return rig;
}

int rig_make_cq(struct rig *rig)
{
	struct ib_cq_init_attr init = { .cqe = rig->cqe };
	struct ib_cq *ibcq = &rig->cq.ibcq;

	memset(&rig->cq, 0, sizeof(rig->cq));
	ibcq->device = &rig->fake->dev.ibdev;
	ibcq->comp_handler = count_wakeup;
	ibcq->event_handler = note_event;
	ibcq->cq_context = rig;
	return mthca_create_cq(ibcq, &init, NULL);
}

int rig_make_srq(struct rig *rig)
{
	struct ib_srq_init_attr init = { .attr = { .max_wr = 3, .max_sge = 1 } };
	struct ib_srq *ibsrq = &rig->srq.ibsrq;

	memset(&rig->srq, 0, sizeof(rig->srq));
	ibsrq->device = &rig->fake->dev.ibdev;
	ibsrq->pd = &rig->pd.ibpd;
	ibsrq->event_handler = note_event;
	ibsrq->srq_context = rig;
	return mthca_create_srq(ibsrq, &init, NULL);
}

int rig_make_qp(struct rig *rig, enum ib_qp_type type, bool shared)
{
	struct ib_qp_init_attr init = {
		.send_cq = &rig->cq.ibcq, .recv_cq = &rig->cq.ibcq, .qp_type = type,
		.srq = shared ? &rig->srq.ibsrq : NULL, .cap = { RIG_SLOTS, RIG_SLOTS, 1, 1 },
	};
	struct ib_qp *ibqp = &rig->qp.ibqp;

	memset(&rig->qp, 0, sizeof(rig->qp));
	ibqp->device = &rig->fake->dev.ibdev;
	ibqp->pd = &rig->pd.ibpd;
	ibqp->qp_type = type;
	ibqp->send_cq = init.send_cq;
	ibqp->recv_cq = init.recv_cq;
	ibqp->srq = init.srq;
	ibqp->event_handler = note_event;
	ibqp->qp_context = rig;
	return mthca_create_qp(ibqp, &init, NULL);
}

void rig_destroy_queues(struct rig *rig)
{
	mthca_destroy_qp(&rig->qp.ibqp, NULL);
	if (rig->qp.ibqp.srq)
		mthca_destroy_srq(&rig->srq.ibsrq, NULL);
	mthca_destroy_cq(&rig->cq.ibcq, NULL);
}

static void destroy_at_end(void *rig)
{
	rig_destroy_queues(rig);
}

void rig_make_queues(struct kunit *test, struct rig *rig, enum ib_qp_type type, bool shared)
{
	KUNIT_ASSERT_EQ(test, rig_make_cq(rig), 0);
	if (shared)
		KUNIT_ASSERT_EQ(test, rig_make_srq(rig), 0);
	KUNIT_ASSERT_EQ(test, rig_make_qp(rig, type, shared), 0);
	rig->qp.state = IB_QPS_RTS;
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_at_end, rig), 0);
}

struct rig *rig_create(struct kunit *test, enum ib_qp_type type, bool shared)
{
	struct rig *rig = rig_create_bare(test);

	rig_make_queues(test, rig, type, shared);
	return rig;
}

int rig_post_send(struct rig *rig, const struct ib_send_wr *wr)
{
	const struct ib_send_wr *bad;

	return rig->ops->post_send(&rig->qp.ibqp, wr, &bad);
}

int rig_post_recv(struct rig *rig, u64 wr_id)
{
	struct ib_sge buffer = { GOLDEN_ADDR, GOLDEN_LENGTH, GOLDEN_LKEY };
	struct ib_recv_wr wr = { .wr_id = wr_id, .sg_list = &buffer, .num_sge = 1 };
	const struct ib_recv_wr *bad;

	if (rig->qp.ibqp.srq)
		return rig->ops->post_srq_recv(rig->qp.ibqp.srq, &wr, &bad);
	return rig->ops->post_recv(&rig->qp.ibqp, &wr, &bad);
}

void rig_post_sends(struct kunit *test, struct rig *rig, int count)
{
	struct ib_send_wr wrs[RIG_SLOTS] = {};
	int i;

	for (i = 0; i < count; i++) {
		wrs[i].wr_id = i;
		wrs[i].opcode = IB_WR_SEND;
		wrs[i].next = i + 1 < count ? &wrs[i + 1] : NULL;
	}
	KUNIT_ASSERT_EQ(test, rig_post_send(rig, wrs), 0);
}

struct mthca_cqe *rig_produce(struct rig *rig, const u8 *bytes)
{
	return memcpy(mthca_cqe_at(&rig->cq.ring, rig->produced++), bytes,
		      sizeof(struct mthca_cqe));
}

int rig_poll(struct rig *rig, int max, struct ib_wc *wc)
{
	return rig->ops->poll_cq(&rig->cq.ibcq, max, wc);
}
