// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A kernel consumer's objects: making them, their events, and address handles. */
#include <linux/dmapool.h>

#include "rig.h"
#include "verbs/event.h"

/* The first entry of the second chunk of ICM, in both tables */
#define SECOND_CHUNK	4096

static int make_qp_on_srq(struct rig *rig)
{
	return rig_make_qp(rig, IB_QPT_RC, true);
}

/* Fails each command of @make in turn, and leaves the object made. */
static void sweep(struct kunit *test, struct rig *rig, int (*make)(struct rig *rig))
{
	struct fake *fake = rig->fake;
	long icm_pages = fake->icm_pages;
	int nth, err;

	for (nth = 1; ; nth++) {
		fake_fail_next(fake, nth, MTHCA_STATUS_INTERNAL_ERR);
		err = make(rig);
		if (fake->commands < fake->fail_command)
			break;
		KUNIT_ASSERT_EQ(test, err, -EIO);
		KUNIT_EXPECT_EQ(test, fake->icm_pages, icm_pages);
	}
	fake->fail_command = 0;
	KUNIT_ASSERT_EQ(test, err, 0);
	KUNIT_EXPECT_GT(test, nth, 1);
}

/* The fake finds any number that is left taken. */
static void each_failed_command_unwinds(struct kunit *test)
{
	struct rig *rig = rig_create_bare(test);
	struct mthca_hca *hca = &rig->fake->dev.hca;

	/* Pages of doorbell records stay once they are mapped. */
	KUNIT_ASSERT_EQ(test, rig_make_cq(rig) ?: rig_make_srq(rig) ?: make_qp_on_srq(rig), 0);
	rig_destroy_queues(rig);

	hca->keys.first = SECOND_CHUNK;
	memset32(hca->segments.lowest_free, SECOND_CHUNK, ARRAY_SIZE(hca->segments.lowest_free));
	sweep(test, rig, rig_make_cq);
	sweep(test, rig, rig_make_srq);
	sweep(test, rig, make_qp_on_srq);
	rig_destroy_queues(rig);
	KUNIT_EXPECT_EQ(test, find_next_bit(hca->segments.used, hca->segments.size, SECOND_CHUNK),
			hca->segments.size);
	KUNIT_EXPECT_EQ(test, rig->fake->deaths, 0);
}

static void a_refused_reset_stops_the_card_only_if_the_qp_is_to_go(struct kunit *test)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RESET };
	struct rig *rig = rig_create_bare(test);

	KUNIT_ASSERT_EQ(test, rig_make_cq(rig), 0);
	KUNIT_ASSERT_EQ(test, rig_make_qp(rig, IB_QPT_RC, false), 0);
	rig->qp.state = IB_QPS_RTS;
	fake_fail_next(rig->fake, 1, MTHCA_STATUS_INTERNAL_ERR);
	KUNIT_EXPECT_EQ(test, mthca_modify_qp(&rig->qp.ibqp, &attr, IB_QP_STATE, NULL),
			-EIO);
	KUNIT_EXPECT_EQ(test, rig->qp.state, IB_QPS_RTS);
	KUNIT_EXPECT_EQ(test, rig->fake->halts, 0);

	fake_fail_next(rig->fake, 1, MTHCA_STATUS_INTERNAL_ERR);
	rig_destroy_queues(rig);
	KUNIT_EXPECT_EQ(test, rig->fake->halts, 1);
}

static void deliver(struct rig *rig, u8 type, u32 number)
{
	const struct mthca_eqe eqe = { .type = type, .object = cpu_to_be32(number) };
	struct mthca_hca *hca = &rig->fake->dev.hca;

	hca->listener->async(hca, &eqe);
}

static void events_reach_their_object_and_no_other(struct kunit *test)
{
	static const struct {
		u8 type;
		u32 number;
		enum ib_event_type event;
	} events[] = {
		{ MTHCA_EVENT_CQ_FAULT, GOLDEN_CQN, IB_EVENT_CQ_ERR },
		{ MTHCA_EVENT_SRQ_FAULT, GOLDEN_SRQN, IB_EVENT_SRQ_ERR },
		{ MTHCA_EVENT_SRQ_LIMIT, GOLDEN_SRQN, IB_EVENT_SRQ_LIMIT_REACHED },
		{ MTHCA_EVENT_MIGRATED, GOLDEN_QPN, IB_EVENT_PATH_MIG },
		{ MTHCA_EVENT_MIGRATION_FAILED, GOLDEN_QPN, IB_EVENT_PATH_MIG_ERR },
		{ MTHCA_EVENT_ESTABLISHED, GOLDEN_QPN, IB_EVENT_COMM_EST },
		{ MTHCA_EVENT_DRAINED, GOLDEN_QPN, IB_EVENT_SQ_DRAINED },
		{ MTHCA_EVENT_QP_FAULT, GOLDEN_QPN, IB_EVENT_QP_FATAL },
		{ MTHCA_EVENT_BAD_REQUEST, GOLDEN_QPN, IB_EVENT_QP_REQ_ERR },
		{ MTHCA_EVENT_BAD_ACCESS, GOLDEN_QPN, IB_EVENT_QP_ACCESS_ERR },
		{ MTHCA_EVENT_LAST_WQE, GOLDEN_QPN, IB_EVENT_QP_LAST_WQE_REACHED },
	};
	struct rig *rig = rig_create(test, IB_QPT_RC, true);
	int i;

	rig->qp.settings.alt_port = 2;
	for (i = 0; i < ARRAY_SIZE(events); i++) {
		/* Another entry of the table, and an earlier owner of this one */
		deliver(rig, events[i].type, events[i].number + 1);
		deliver(rig, events[i].type, events[i].number ^ BIT(23));
		KUNIT_EXPECT_EQ(test, rig->events, i);
		deliver(rig, events[i].type, events[i].number);
		KUNIT_EXPECT_EQ(test, rig->events, i + 1);
		KUNIT_EXPECT_EQ(test, rig->last_event.event, events[i].event);
	}
	KUNIT_EXPECT_EQ(test, rig->qp.port, 2);
}

static void a_busy_qp_gets_its_lost_events_later_and_once(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, true);
	__be32 failed = be32_encode_bits(MTHCA_SRQC_FAILED, MTHCA_SRQC_STATE);
	struct fake *fake = rig->fake;

	refcount_set(&fake->dev.ibdev.refcount, 1);
	fake->qpc.flags = be32_encode_bits(MTHCA_QPS_ERR, MTHCA_QPC_STATE);
	*(rig->memfree ? &fake->srqc.memfree.size_srqn : &fake->srqc.tavor.pd) = failed;

	mutex_lock(&rig->qp.lock);
	mthca_replace_async_events(&fake->dev, true);
	KUNIT_EXPECT_EQ(test, rig->events, 1);
	KUNIT_EXPECT_EQ(test, rig->last_event.event, IB_EVENT_SRQ_ERR);
	mutex_unlock(&rig->qp.lock);
	while (flush_work(&fake->dev.notify_work))
		;
	KUNIT_EXPECT_EQ(test, rig->events, 3);
	KUNIT_EXPECT_EQ(test, rig->last_event.event, IB_EVENT_QP_LAST_WQE_REACHED);

	/* The card's own event was only late. */
	deliver(rig, MTHCA_EVENT_LAST_WQE, GOLDEN_QPN);
	mthca_replace_async_events(&fake->dev, true);
	KUNIT_EXPECT_EQ(test, rig->events, 3);
}

static void a_queued_event_misses_the_next_srq(struct kunit *test)
{
	struct rig *rig = rig_create_bare(test);
	struct mthca_hca *hca = &rig->fake->dev.hca;
	struct mthca_eq *eq = &hca->eqs[MTHCA_VECTOR_ASYNC];
	struct mthca_eqe eqe = {
		.type = MTHCA_EVENT_SRQ_LIMIT, .object = cpu_to_be32(GOLDEN_SRQN),
	};
	struct mthca_page ring = { .cpu = &eqe };

	KUNIT_ASSERT_EQ(test, rig_make_srq(rig), 0);
	hca->eq_consumers = hca->doorbells;
	eq->hca = hca;
	eq->buf.pages = &ring;
	eq->entries = 1;
	mthca_destroy_srq(&rig->srq.ibsrq, NULL);

	KUNIT_EXPECT_EQ(test, eq->consumer, 1);
	KUNIT_EXPECT_EQ(test, rig->events, 0);
}

static void destroying_leaves_other_eqs_alone(struct kunit *test)
{
	struct rig *rig = rig_create_bare(test);
	struct mthca_eq *eqs = rig->fake->dev.hca.eqs;

	KUNIT_ASSERT_EQ(test, rig_make_cq(rig), 0);
	KUNIT_ASSERT_EQ(test, rig_make_srq(rig), 0);
	KUNIT_ASSERT_EQ(test, make_qp_on_srq(rig), 0);
	rig_destroy_queues(rig);
#ifdef CONFIG_LOCKDEP
	/* Lockdep fills this in when a lock is first taken. */
	KUNIT_EXPECT_NOT_NULL(test, eqs[MTHCA_VECTOR_COMPLETION].lock.dep_map.class_cache[0]);
	KUNIT_EXPECT_NOT_NULL(test, eqs[MTHCA_VECTOR_ASYNC].lock.dep_map.class_cache[0]);
	KUNIT_EXPECT_NULL(test, eqs[MTHCA_VECTOR_COMMAND].lock.dep_map.class_cache[0]);
#endif
	KUNIT_EXPECT_EQ(test, eqs[MTHCA_VECTOR_COMPLETION].cqs, 0);
}

static void count_guarded_wakeup(struct ib_cq *ibcq, void *context)
{
	lockdep_assert_held(&to_hca(ibcq->device)->eqs[MTHCA_VECTOR_ASYNC].lock);
	((struct rig *)context)->wakeups++;
}

static void a_stray_completion_comes_under_the_asynchronous_lock(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	struct mthca_hca *hca = &rig->fake->dev.hca;
	struct mthca_eq *eq = &hca->eqs[MTHCA_VECTOR_COMMAND];
	struct mthca_eqe eqe = {
		.type = MTHCA_EVENT_COMPLETION, .object = cpu_to_be32(GOLDEN_CQN),
	};
	struct mthca_page ring = { .cpu = &eqe };

	rig->cq.ibcq.comp_handler = count_guarded_wakeup;
	hca->eq_consumers = hca->doorbells;
	eq->hca = hca;
	eq->buf.pages = &ring;
	eq->entries = 1;
	KUNIT_EXPECT_TRUE(test, mthca_eq_poll(eq));
	KUNIT_EXPECT_EQ(test, rig->wakeups, 1);
}

static void events_need_not_have_the_upper_bits(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_RC, false);
	struct mthca_hca *hca = &rig->fake->dev.hca;
	struct mthca_eq *eq = &hca->eqs[MTHCA_VECTOR_COMPLETION];
	u32 cq_index = mthca_id_index(&hca->cqs, GOLDEN_CQN);
	u32 qp_index = mthca_id_index(&hca->qps, GOLDEN_QPN);

	KUNIT_ASSERT_TRUE(test, cq_index != GOLDEN_CQN && qp_index != GOLDEN_QPN);
	hca->listener->completion(eq, cq_index);
	KUNIT_EXPECT_EQ(test, rig->wakeups, 0);
	rig->ops->req_notify_cq(&rig->cq.ibcq, IB_CQ_NEXT_COMP);
	hca->listener->completion(eq, cq_index);
	KUNIT_EXPECT_EQ(test, rig->wakeups, 1);

	deliver(rig, MTHCA_EVENT_ESTABLISHED, qp_index);
	deliver(rig, MTHCA_EVENT_CQ_FAULT, cq_index);
	KUNIT_EXPECT_EQ(test, rig->events, 2);
}

static void a_qp_stays_in_a_group_until_its_last_detach(struct kunit *test)
{
	struct rig *rig = rig_create(test, IB_QPT_UD, false);
	const __be32 *member = rig->fake->mcg[0].member;
	union ib_gid gid = { .raw = { 0xff } };
	struct ib_qp *ibqp = &rig->qp.ibqp;

	KUNIT_ASSERT_EQ(test, mthca_attach_mcast(ibqp, &gid, 0xc001), 0);
	KUNIT_ASSERT_EQ(test, mthca_attach_mcast(ibqp, &gid, 0xc002), 0);
	KUNIT_EXPECT_EQ(test, mthca_detach_mcast(ibqp, &gid, 0xc001), 0);
	KUNIT_EXPECT_TRUE(test, member[0] && !member[1]);
	KUNIT_EXPECT_EQ(test, mthca_detach_mcast(ibqp, &gid, 0xc002), 0);
	KUNIT_EXPECT_FALSE(test, member[0]);
	KUNIT_EXPECT_EQ(test, mthca_detach_mcast(ibqp, &gid, 0xc002), -EINVAL);
}

static void destroy_av_pool(void *data)
{
	struct mthca_dev *dev = data;

	dev->hca.ddr_avs = NULL;
	dma_pool_destroy(dev->av_pool);
}

/* On-board memory has room for one address vector, and starts out dirty. */
static struct rig *rig_for_handles(struct kunit *test)
{
	struct rig *rig = rig_create_bare(test);
	struct mthca_dev *dev = &rig->fake->dev;
	void *ddr = kunit_kmalloc(test, sizeof(struct mthca_av), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, ddr);
	dev->hca.ddr_avs = (void __force __iomem *)memset(ddr, 0x5a, sizeof(struct mthca_av));
	mthca_ids_cleanup(&dev->hca.avs);
	KUNIT_ASSERT_EQ(test, mthca_ids_init(&dev->hca.avs, 0, 1, 0, MTHCA_NO_NUMBER), 0);
	dev->av_pool = dma_pool_create("fake_av", dev->hca.fw.dev, sizeof(struct mthca_av),
				       sizeof(struct mthca_av), 0);
	KUNIT_ASSERT_NOT_NULL(test, dev->av_pool);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_av_pool, dev), 0);
	return rig;
}

static int make_handle(struct rig *rig, struct mthca_ah *ah, struct rdma_ah_attr *attr)
{
	struct rdma_ah_init_attr init = { .ah_attr = attr };

	*ah = (struct mthca_ah){ .ibah = { .device = &rig->fake->dev.ibdev, .pd = &rig->pd.ibpd } };
	return mthca_create_ah(&ah->ibah, &init, NULL);
}

static void handles_read_back_wherever_they_are_kept(struct kunit *test)
{
	struct rig *rig = rig_for_handles(test);
	struct rdma_ah_attr set, got;
	struct mthca_ah ahs[2];
	int i;

	memset(&set, 0, sizeof(set));
	set.type = RDMA_AH_ATTR_TYPE_IB;
	rdma_ah_set_port_num(&set, 2);
	rdma_ah_set_dlid(&set, 0x1234);
	rdma_ah_set_sl(&set, 9);
	rdma_ah_set_static_rate(&set, IB_RATE_5_GBPS);
	for (i = 0; i < ARRAY_SIZE(ahs); i++) {
		KUNIT_ASSERT_EQ(test, make_handle(rig, &ahs[i], &set), 0);
		KUNIT_EXPECT_EQ(test, mthca_query_ah(&ahs[i].ibah, &got), 0);
		KUNIT_EXPECT_MEMEQ(test, &got, &set, sizeof(set));
		rdma_ah_set_grh(&set, NULL, 0xabcde, 3, 7, 11);
	}
	if (!rig->memfree) {
		KUNIT_EXPECT_MEMEQ(test, (void __force *)rig->fake->dev.hca.ddr_avs,
				   &ahs[0].av, sizeof(struct mthca_av));
		KUNIT_EXPECT_MEMEQ(test, ahs[1].host_copy, &ahs[1].av, sizeof(struct mthca_av));
	}
	for (i = 0; i < ARRAY_SIZE(ahs); i++)
		mthca_destroy_ah(&ahs[i].ibah, 0);

	rdma_ah_set_grh(&set, NULL, 0, rig->fake->dev.hca.limits.gids, 0, 0);
	KUNIT_EXPECT_EQ(test, make_handle(rig, ahs, &set), -EINVAL);
}

static void static_rates_become_the_cards_codes(struct kunit *test)
{
	static const struct {
		enum ib_rate rate;
		enum mthca_rate tavor, memfree;
	} rates[] = {
		{ IB_RATE_2_5_GBPS, MTHCA_RATE_TAVOR_2_5_GBPS, MTHCA_RATE_MEMFREE_EIGHTH },
		{ IB_RATE_5_GBPS, MTHCA_RATE_TAVOR_5_GBPS, MTHCA_RATE_MEMFREE_QUARTER },
		{ IB_RATE_10_GBPS, MTHCA_RATE_TAVOR_10_GBPS, MTHCA_RATE_MEMFREE_HALF },
		{ IB_RATE_20_GBPS, MTHCA_RATE_FULL, MTHCA_RATE_FULL },
	};
	struct rdma_ah_attr attr = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = 1 };
	struct rig *rig = rig_for_handles(test);
	struct mthca_ah ah;
	int i;

	rig->fake->dev.ports[0].rate = ib_rate_to_mult(IB_RATE_20_GBPS);
	rig->fake->dev.hca.limits.rates = GENMASK(3, 0);
	for (i = 0; i < ARRAY_SIZE(rates); i++) {
		rdma_ah_set_static_rate(&attr, rates[i].rate);
		KUNIT_ASSERT_EQ(test, make_handle(rig, &ah, &attr), 0);
		KUNIT_EXPECT_EQ(test, be32_get_bits(ah.av.route, MTHCA_AV_RATE),
				rig->memfree ? rates[i].memfree : rates[i].tavor);
		mthca_destroy_ah(&ah.ibah, 0);
	}
}

RIG_MODES();

static struct kunit_case object_cases[] = {
	RIG_CASE(each_failed_command_unwinds),
	RIG_CASE(a_refused_reset_stops_the_card_only_if_the_qp_is_to_go),
	RIG_CASE(events_reach_their_object_and_no_other),
	RIG_CASE(a_busy_qp_gets_its_lost_events_later_and_once),
	RIG_CASE(a_queued_event_misses_the_next_srq),
	RIG_CASE(destroying_leaves_other_eqs_alone),
	RIG_CASE(a_stray_completion_comes_under_the_asynchronous_lock),
	RIG_CASE(events_need_not_have_the_upper_bits),
	RIG_CASE(a_qp_stays_in_a_group_until_its_last_detach),
	RIG_CASE(handles_read_back_wherever_they_are_kept),
	RIG_CASE(static_rates_become_the_cards_codes),
	{}
};

static struct kunit_suite object_suite = {
	.name = "mthca_object",
	.test_cases = object_cases,
};

kunit_test_suite(object_suite);
