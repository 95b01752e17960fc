// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The means of the self-tests. A datagram QP goes to ERR with one receive posted, and the
 * card flushes that into a CQ. IPoIB does the same whenever it stops, and it needs no link.
 */
#include <linux/dma-mapping.h>
#include <linux/interrupt.h>

#include "verbs/trial.h"

#define RING_ENTRIES	2
#define RING_SIZE	(RING_ENTRIES * sizeof(struct mthca_cqe))
#define TARGET_ENTRY	1
#define TIMEOUT		(2 * HZ)

static bool mthca_trial_block_alloc(struct mthca_hca *hca, struct mthca_page *block, size_t size)
{
	block->cpu = dma_alloc_coherent(hca->fw.dev, size, &block->dma,
					GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);
	if (!block->cpu)
		return false;
	/* Wherever a completion lands, that entry is the card's. */
	memset(block->cpu, MTHCA_CQE_DEVICE_OWNED, size);
	/* A card may take a large page for a larger one, and drop an address bit. */
	return size == 2 * PAGE_SIZE || IS_ALIGNED(block->dma, size);
}

/* Writes the entries of @memory's MTT, which is allocated. */
int mthca_trial_map(struct mthca_hca *hca, const struct mthca_trial_memory *memory)
{
	struct mthca_mtt_writer writer;
	u32 i;

	mthca_mtt_begin(&writer, hca, &memory->mtt);
	for (i = 0; i < memory->mtt.entries; i++)
		mthca_mtt_append(&writer,
				 i == TARGET_ENTRY ? memory->target.dma : memory->decoy.dma);
	return mthca_mtt_end(&writer);
}

void mthca_trial_memory_free(struct mthca_hca *hca, struct mthca_trial_memory *memory)
{
	mthca_mtt_free(hca, &memory->mtt);
	if (memory->decoy.cpu)
		dma_free_coherent(hca->fw.dev, memory->size, memory->decoy.cpu, memory->decoy.dma);
	if (memory->target.cpu)
		dma_free_coherent(hca->fw.dev, memory->size, memory->target.cpu,
				  memory->target.dma);
}

/* The memory serves for pages of up to @page_size. */
int mthca_trial_memory_alloc(struct mthca_hca *hca, struct mthca_trial_memory *memory,
			     u32 page_size)
{
	int err = -ENOMEM;

	*memory = (struct mthca_trial_memory){ .size = 2 * page_size };
	if (mthca_trial_block_alloc(hca, &memory->target, memory->size) &&
	    mthca_trial_block_alloc(hca, &memory->decoy, memory->size))
		err = mthca_mtt_alloc(hca, &memory->mtt, memory->size / MTHCA_PAGE_SIZE, true);
	if (!err)
		err = mthca_trial_map(hca, memory);
	if (err)
		mthca_trial_memory_free(hca, memory);
	return err;
}

static void mthca_trial_notify(struct ib_cq *ibcq, void *context)
{
	struct mthca_trial *trial = context;

	complete(&trial->event);
}

static void mthca_trial_notify_error(struct ib_event *event, void *context)
{
	mthca_trial_notify(event->element.cq, context);
}

static int mthca_trial_move_qp(struct mthca_trial *trial, enum ib_qp_state state, int mask)
{
	struct ib_qp_attr attr = { .qp_state = state, .port_num = 1 };

	return mthca_modify_qp(&trial->qp.ibqp, &attr, IB_QP_STATE | mask, NULL);
}

static int mthca_trial_flush(struct mthca_trial *trial, struct ib_sge *buffer)
{
	const struct ib_recv_wr wr = { .sg_list = buffer, .num_sge = 1 };

	return mthca_trial_move_qp(trial, IB_QPS_INIT,
				   IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY) ?:
	       ib_post_recv(&trial->qp.ibqp, &wr, NULL) ?:
	       mthca_trial_move_qp(trial, IB_QPS_ERR, 0);
}

/* The completion is never polled, so each arming brings an event. */
static int mthca_trial_await_event(struct mthca_trial *trial)
{
	struct mthca_eq *eq = trial->cq.eq;
	u32 before = READ_ONCE(eq->consumer);

	reinit_completion(&trial->event);
	ib_req_notify_cq(&trial->cq.ibcq, IB_CQ_NEXT_COMP);
	if (!wait_for_completion_timeout(&trial->event, TIMEOUT))
		return -ETIMEDOUT;

	/* The next event is to need an interrupt of its own. */
	if (eq->irq)
		synchronize_irq(eq->irq);
	mthca_eq_sync(eq);
	/* Any EQ can notify a CQ. */
	return READ_ONCE(eq->consumer) == before || eq->throttled ? -EIO : 0;
}

static int mthca_trial_observe(struct mthca_trial *trial, const struct mthca_cqe *cqe,
			       unsigned int vector)
{
	int err = mthca_trial_await_event(trial);

	/* Only a second interrupt shows that an EQ can be armed again. */
	if (!err && vector >= MTHCA_VECTOR_EXTRA)
		err = mthca_trial_await_event(trial);
	if (err)
		return err;
	if (!mthca_cqe_ready(cqe) || be32_get_bits(cqe->qpn, MTHCA_CQE_QPN) != trial->qp.qpn)
		return -EFAULT;
	return 0;
}

/**
 * mthca_trial_run() - see whether a completion and its event arrive where they should
 * @trial: the trial
 * @memory: what holds the CQ's ring
 * @page_size: of the ring's region
 * @vector: the EQ for the event, which is open
 *
 * The region starts just before the end of its first page, and the ring lies at the
 * end of the second. Their distance is less than a page, so a card that counts pages
 * from the start of a region takes the wrong entry.
 *
 * Context: Process context. Runs commands.
 * Return: 0 if they do, -EAGAIN if the trial could not be made, or another errno.
 */
int mthca_trial_run(struct mthca_trial *trial, const struct mthca_trial_memory *memory,
		    u32 page_size, unsigned int vector)
{
	struct mthca_cqe *ring = memory->target.cpu + page_size - RING_SIZE;
	struct mthca_hca *hca = trial->hca;
	const struct mthca_region region = {
		.pdn = hca->pdn,
		.flags = MTHCA_MPT_REGION | MTHCA_MPT_LOCAL_READ | MTHCA_MPT_LOCAL_WRITE,
		.start = page_size - sizeof(*ring),
		.length = page_size + sizeof(*ring),
		.mtt = &memory->mtt,
		.page_shift = ilog2(page_size),
	};
	struct ib_sge unused = { .addr = region.start, .length = sizeof(*ring) };
	struct mthca_mpt mpt;
	int err;

	if (mthca_mpt_reserve(hca, &mpt, false))
		return -EAGAIN;
	err = mthca_mpt_enable(hca, &mpt, &region);
	if (err)
		goto revoke;

	memset(ring, MTHCA_CQE_DEVICE_OWNED, RING_SIZE);
	unused.lkey = mpt.key;
	if (mthca_cq_restart(&trial->cq, &hca->eqs[vector], mpt.key, 2 * page_size - RING_SIZE) ||
	    mthca_trial_flush(trial, &unused))
		err = -EAGAIN;
	else
		err = mthca_trial_observe(trial, ring, vector);

	mutex_lock(&trial->qp.lock);
	mthca_qp_reset(&trial->qp, true);
	mutex_unlock(&trial->qp.lock);
	mthca_cq_stop(&trial->cq);
	trial->cq.eq = &hca->eqs[MTHCA_VECTOR_COMPLETION];
revoke:
	mthca_mpt_revoke(hca, &mpt);
	return err;
}

static int mthca_trial_create_queues(struct mthca_trial *trial)
{
	const struct ib_cq_init_attr cq_init = { .cqe = RING_ENTRIES - 1 };
	struct ib_device *ibdev = &hca_to_dev(trial->hca)->ibdev;
	struct ib_cq *ibcq = &trial->cq.ibcq;
	struct ib_qp *ibqp = &trial->qp.ibqp;
	struct ib_qp_init_attr qp_init = {
		.send_cq = ibcq,
		.recv_cq = ibcq,
		.cap = { .max_send_wr = 1, .max_recv_wr = 2, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IB_QPT_UD,
	};
	int err;

	trial->pd.pdn = trial->hca->pdn;
	trial->pd.ibpd.device = ibdev;
	trial->pd.ibpd.res.kern_name = KBUILD_MODNAME;
	ibcq->device = ibdev;
	ibcq->comp_handler = mthca_trial_notify;
	ibcq->event_handler = mthca_trial_notify_error;
	ibcq->cq_context = trial;
	err = mthca_create_cq(ibcq, &cq_init, NULL);
	if (err)
		return err;
	mthca_cq_stop(&trial->cq);

	ibqp->device = ibdev;
	ibqp->pd = &trial->pd.ibpd;
	ibqp->qp_type = qp_init.qp_type;
	ibqp->send_cq = ibcq;
	ibqp->recv_cq = ibcq;
	err = mthca_create_qp(ibqp, &qp_init, NULL);
	if (err)
		mthca_destroy_cq(ibcq, NULL);
	return err;
}

/**
 * mthca_trial_open() - prepare for trials, and make one that every card should pass
 * @trial: zeroed, but for its hca
 *
 * Unless that passes, a failed trial would say nothing about an ability. Then
 * &mthca_trial.ready stays false.
 *
 * Context: Process context. Runs commands.
 */
void mthca_trial_open(struct mthca_trial *trial)
{
	init_completion(&trial->event);
	if (mthca_trial_memory_alloc(trial->hca, &trial->memory, PAGE_SIZE))
		return;
	if (mthca_trial_create_queues(trial)) {
		mthca_trial_memory_free(trial->hca, &trial->memory);
		return;
	}

	trial->ready = true;
	if (mthca_trial_run(trial, &trial->memory, PAGE_SIZE, MTHCA_VECTOR_COMPLETION))
		mthca_trial_close(trial);
}

void mthca_trial_close(struct mthca_trial *trial)
{
	if (!trial->ready)
		return;
	trial->ready = false;
	mthca_destroy_qp(&trial->qp.ibqp, NULL);
	mthca_destroy_cq(&trial->cq.ibcq, NULL);
	mthca_trial_memory_free(trial->hca, &trial->memory);
	/* No other CQ has existed yet. */
	WRITE_ONCE(hca_to_dev(trial->hca)->kernel_cq_failed, false);
}
