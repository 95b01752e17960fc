// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creating, resizing and destroying CQs, and sweeping out a QP's entries. */
#include <linux/slab.h>

#include "res/icm.h"
#include "res/irq.h"
#include "verbs/context.h"
#include "verbs/cq.h"
#include "verbs/device.h"
#include "verbs/lookup.h"
#include "verbs/qp.h"
#include "verbs/queue.h"
#include "verbs/shape.h"
#include "verbs/srq.h"

/* A larger CQ is likely to have more QPs. */
#define FEWEST_RECENT_QPS	64
#define MOST_RECENT_QPS		4096

#define FIRST_ARM_SEQUENCE	1

static int mthca_cq_alloc_ring(struct mthca_cq *cq)
{
	struct mthca_cq_ring *ring = &cq->ring;
	int err;
	u32 i;

	err = mthca_queue_mem_alloc(to_hca(cq->ibcq.device), &ring->mem,
				    ring->entries * sizeof(struct mthca_cqe), cq->pdn,
				    MTHCA_MPT_LOCAL_WRITE);
	if (err)
		return err;
	for (i = 0; i < ring->entries; i++)
		mthca_cqe_at(ring, i)->owner = MTHCA_CQE_DEVICE_OWNED;
	return 0;
}

static int mthca_cq_claim_ring(struct mthca_cq *cq, struct mthca_cq_ring *ring, u32 lkey)
{
	return mthca_queue_mem_claim(cq->owner, &ring->mem, lkey,
				     ring->entries * sizeof(struct mthca_cqe), cq->pdn,
				     MTHCA_MPT_LOCAL_WRITE);
}

static int mthca_cq_init_kernel(struct mthca_hca *hca, struct mthca_cq *cq)
{
	u32 recent = clamp_t(u32, cq->ring.entries, FEWEST_RECENT_QPS, MOST_RECENT_QPS);
	int err;

	cq->pdn = hca->pdn;
	cq->recent_mask = recent - 1;
	cq->recent_qps = kvcalloc(recent, sizeof(*cq->recent_qps), GFP_KERNEL);
	if (!cq->recent_qps)
		return -ENOMEM;
	err = mthca_record_alloc(hca, &cq->consumer_record, MTHCA_RECORD_CQ_CONSUMER, cq->cqn);
	if (err)
		goto err_free_cache;
	err = mthca_record_alloc(hca, &cq->arm_record, MTHCA_RECORD_CQ_ARM, cq->cqn);
	if (err)
		goto err_free_consumer_record;
	err = mthca_cq_alloc_ring(cq);
	if (err)
		goto err_free_arm_record;

	mthca_cq_seek(cq, 0);
	return 0;

err_free_arm_record:
	mthca_record_free(&hca->uar, &cq->arm_record);
err_free_consumer_record:
	mthca_record_free(&hca->uar, &cq->consumer_record);
err_free_cache:
	kvfree(cq->recent_qps);
	return err;
}

static int mthca_cq_init_user(struct mthca_hca *hca, struct mthca_cq *cq, struct ib_udata *udata)
{
	struct mthca_create_cq_resp resp = { .cqn = cq->cqn };
	struct mthca_uar *uar = &cq->owner->uar;
	struct mthca_create_cq req;
	int err;

	err = ib_copy_validate_udata_in(udata, req, set_db_index);
	if (err)
		return mthca_refuse_udata(cq->ibcq.device, err);

	cq->pdn = req.pdn;
	err = mthca_cq_claim_ring(cq, &cq->ring, req.lkey);
	if (err)
		return err;
	err = mthca_record_bind(hca, uar, &cq->consumer_record, req.set_db_index, req.set_db_page);
	if (err)
		goto err_release_ring;
	err = mthca_record_bind(hca, uar, &cq->arm_record, req.arm_db_index, req.arm_db_page);
	if (err)
		goto err_free_consumer_record;
	err = ib_respond_udata(udata, resp);
	if (err)
		goto err_free_arm_record;
	return 0;

err_free_arm_record:
	mthca_record_free(uar, &cq->arm_record);
err_free_consumer_record:
	mthca_record_free(uar, &cq->consumer_record);
err_release_ring:
	mthca_queue_mem_release(hca, &cq->ring.mem);
	return err;
}

static void mthca_cq_free_bufs(struct mthca_hca *hca, struct mthca_cq *cq)
{
	struct mthca_uar *uar = mthca_uar_of(cq->ibcq.device, cq->owner);

	mthca_record_free(uar, &cq->arm_record);
	mthca_record_free(uar, &cq->consumer_record);
	mthca_queue_mem_release(hca, &cq->ring.mem);
	kvfree(cq->recent_qps);
}

/*
 * The vendor's mem-free header reserves the translate bit and the error EQ, but no
 * driver has run a translated ring without them. In Tavor mode the records are 0.
 */
static int mthca_cq_sw2hw(struct mthca_dev *dev, struct mthca_cq *cq, u32 lkey, u32 ring_addr)
{
	const struct mthca_cqc cqc = {
		.flags = cpu_to_be32(MTHCA_CQC_TRANSLATE),
		.start = { 0, cpu_to_be32(ring_addr) },
		.size_uar = be32_encode_bits(ilog2(cq->ring.entries), MTHCA_CQC_LOG_SIZE) |
			    be32_encode_bits(mthca_uar_of(&dev->ibdev, cq->owner)->index,
					     MTHCA_CQC_UAR),
		.error_eq = cpu_to_be32(dev->hca.eqs[MTHCA_VECTOR_ASYNC].eqn),
		.completion_eq = cpu_to_be32(cq->eq->eqn),
		.pd = cpu_to_be32(cq->pdn),
		.lkey = cpu_to_be32(lkey),
		.cqn = cpu_to_be32(cq->cqn),
		.consumer_record = cpu_to_be32(cq->consumer_record.index),
		.arm_record = cpu_to_be32(cq->arm_record.index),
	};
	int err = mthca_cmd_sw2hw_cq(&dev->hca.fw, cq->cqn, &cqc);

	WRITE_ONCE(cq->enabled, !err);
	return err;
}

static int mthca_cq_enable(struct mthca_dev *dev, struct mthca_cq *cq, unsigned int comp_vector)
{
	u32 index = mthca_id_index(&dev->hca.cqs, cq->cqn);
	int err;

	cq->eq = mthca_eq_get(&dev->hca, comp_vector, index);
	if (IS_ERR(cq->eq))
		return PTR_ERR(cq->eq);
	err = mthca_table_get(&dev->hca, MTHCA_TABLE_CQC, index, 1);
	if (err)
		goto err_put_eq;
	err = xa_insert(&dev->cqs, index, cq, GFP_KERNEL);
	if (err)
		goto err_put_table;
	err = mthca_cq_sw2hw(dev, cq, cq->ring.mem.lkey, 0);
	if (err)
		goto err_unpublish;
	return 0;

err_unpublish:
	mthca_unpublish(dev, &dev->cqs, index);
err_put_table:
	mthca_table_put(&dev->hca, MTHCA_TABLE_CQC, index, 1);
err_put_eq:
	mthca_eq_put(cq->eq, index);
	return err;
}

int mthca_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		    struct uverbs_attr_bundle *attrs)
{
	struct ib_udata *udata = attrs ? &attrs->driver_udata : NULL;
	struct mthca_dev *dev = to_mthca_dev(ibcq->device);
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	struct mthca_hca *hca = &dev->hca;
	int err;

	if (attr->flags)
		return mthca_refuse(ibcq->device, -EOPNOTSUPP,
				    "create_cq: flags %#x are not supported\n", attr->flags);
	if (attr->comp_vector >= mthca_comp_vectors(hca))
		return mthca_refuse(ibcq->device, -EINVAL,
				    "create_cq: there is no comp_vector %u\n", attr->comp_vector);
	err = mthca_shape_cq(hca, attr->cqe, &cq->ring.entries);
	if (err)
		return mthca_refuse(ibcq->device, err, "create_cq: cqe is %u, but can be 1 to %u\n",
				    attr->cqe, hca->limits.cq_entries - 1);
	err = mthca_id_alloc(&hca->cqs, &cq->cqn, udata);
	if (err)
		return mthca_refuse(ibcq->device, err,
				    "create_cq: no free CQ number; see num_cq\n");

	spin_lock_init(&cq->lock);
	mutex_init(&cq->resize_lock);
	xa_init(&cq->qps);
	cq->owner = mthca_caller(udata);
	cq->arm_sequence = FIRST_ARM_SEQUENCE;
	ibcq->cqe = cq->ring.entries - 1;

	if (udata)
		err = mthca_cq_init_user(hca, cq, udata);
	else
		err = mthca_cq_init_kernel(hca, cq);
	if (err)
		goto err_free_number;
	err = mthca_cq_enable(dev, cq, attr->comp_vector);
	if (err)
		goto err_free_bufs;
	return 0;

err_free_bufs:
	mthca_cq_free_bufs(hca, cq);
err_free_number:
	mthca_id_free(&hca->cqs, cq->cqn);
	return mthca_refuse(ibcq->device, err, "create_cq failed: %d\n", err);
}

/* Takes the CQ from the card, if that has it. */
void mthca_cq_stop(struct mthca_cq *cq)
{
	struct mthca_hca *hca = to_hca(cq->ibcq.device);

	if (!cq->enabled)
		return;
	mthca_cmd_hw2sw_cq(&hca->fw, cq->cqn);
	WRITE_ONCE(cq->enabled, false);
	/* An event that is still queued could reach the next CQ at this index. */
	mthca_eq_poll(cq->eq);
	mthca_eq_poll(&hca->eqs[MTHCA_VECTOR_ASYNC]);
}

/**
 * mthca_cq_restart() - give a self-test's CQ to the card again, with other memory as its ring
 * @cq: a stopped CQ of the kernel, which has never been polled
 * @eq: for its events, until it is stopped again
 * @lkey: the region of the ring, in the driver's own PD
 * @ring_addr: the ring's address in that region
 *
 * Context: Process context. Runs a command.
 * Return: 0, or a negative errno.
 */
int mthca_cq_restart(struct mthca_cq *cq, struct mthca_eq *eq, u32 lkey, u32 ring_addr)
{
	WRITE_ONCE(cq->eq, eq);
	WRITE_ONCE(cq->armed, false);
	WRITE_ONCE(cq->arm_sequence, FIRST_ARM_SEQUENCE);
	if (cq->arm_record.cpu)
		cq->arm_record.cpu->tag &= cpu_to_be32(MTHCA_RECORD_NUMBER | MTHCA_RECORD_TYPE);
	return mthca_cq_sw2hw(to_mthca_dev(cq->ibcq.device), cq, lkey, ring_addr);
}

int mthca_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca_dev(ibcq->device);
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	u32 index = mthca_id_index(&dev->hca.cqs, cq->cqn);

	mthca_unpublish(dev, &dev->cqs, index);
	mthca_cq_stop(cq);
	mthca_table_put(&dev->hca, MTHCA_TABLE_CQC, index, 1);
	mthca_eq_put(cq->eq, index);
	mthca_cq_free_bufs(&dev->hca, cq);
	mthca_id_free(&dev->hca.cqs, cq->cqn);
	return 0;
}

/* The provider moves the entries from the old ring to the new one. */
int mthca_resize_cq(struct ib_cq *ibcq, unsigned int cqe, struct ib_udata *udata)
{
	struct mthca_hca *hca = to_hca(ibcq->device);
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	struct mthca_cq_ring ring = {};
	struct mthca_resize_cq req;
	int err;

	if (!udata)
		return mthca_refuse(ibcq->device, -EOPNOTSUPP,
				    "resize_cq: only a process can resize its CQ\n");
	err = mthca_shape_cq(hca, cqe, &ring.entries);
	if (err)
		return mthca_refuse(ibcq->device, err, "resize_cq: cqe is %u, but can be 1 to %u\n",
				    cqe, hca->limits.cq_entries - 1);
	err = ib_copy_validate_udata_in(udata, req, reserved) ?: ib_respond_empty_udata(udata);
	if (err)
		return mthca_refuse_udata(ibcq->device, err);

	guard(mutex)(&cq->resize_lock);
	if (ring.entries == cq->ring.entries)
		return 0;
	err = mthca_cq_claim_ring(cq, &ring, req.lkey);
	if (err)
		return err;
	err = mthca_cmd_resize_cq(&hca->fw, cq->cqn, ring.entries, req.lkey);
	if (!err)
		swap(cq->ring, ring);
	ibcq->cqe = cq->ring.entries - 1;
	mthca_queue_mem_release(hca, &ring.mem);
	if (err)
		return mthca_refuse(ibcq->device, err, "resize_cq of CQ %#x failed: %d\n", cq->cqn,
				    err);
	return 0;
}

static u32 mthca_cq_count_pending(const struct mthca_cq *cq)
{
	u32 n = 0, most = cq->ring.entries - 1;

	while (n < most && mthca_cqe_ready(mthca_cqe_at(&cq->ring, cq->consumer + n)))
		n++;
	/* The owner bits before the entries. */
	dma_rmb();
	return n;
}

static void mthca_discard_cqe(struct mthca_qp *qp, const struct mthca_cqe *cqe)
{
	struct mthca_srq *srq;
	u32 slot;

	if (!qp->ibqp.srq || mthca_cqe_is_send(cqe))
		return;
	srq = to_mthca_srq(qp->ibqp.srq);
	slot = be32_to_cpu(cqe->wqe) >> srq->shape.shift;
	if (slot < srq->shape.slots)
		mthca_srq_recycle(srq, &srq->slots[slot]);
}

static void mthca_cq_remove_entries(struct mthca_cq *cq, struct mthca_qp *qp, bool only_sends)
{
	u32 i, removed = 0;

	/* Newest first, moving the others up, so that the holes end at the front. */
	for (i = mthca_cq_count_pending(cq); i--; ) {
		struct mthca_cqe *cqe = mthca_cqe_at(&cq->ring, cq->consumer + i);

		if (be32_get_bits(cqe->qpn, MTHCA_CQE_QPN) == qp->qpn &&
		    (!only_sends || mthca_cqe_is_send(cqe))) {
			mthca_discard_cqe(qp, cqe);
			removed++;
		} else if (removed) {
			*mthca_cqe_at(&cq->ring, cq->consumer + i + removed) = *cqe;
		}
	}
	if (!removed)
		return;

	for (i = 0; i < removed; i++)
		mthca_cqe_at(&cq->ring, cq->consumer + i)->owner = MTHCA_CQE_DEVICE_OWNED;
	mthca_cq_seek(cq, cq->consumer + removed);
	if (to_hca(cq->ibcq.device)->memfree)
		mthca_memfree_publish_cq(cq, removed);
	else
		mthca_tavor_publish_cq(cq, removed);
}

/**
 * mthca_cq_sweep() - drop the completions of a kernel QP that has just been reset
 * @cq: the CQ
 * @qp: the QP
 *
 * Context: Process context. &mthca_qp.lock is held. Takes &mthca_cq.lock.
 */
void mthca_cq_sweep(struct mthca_cq *cq, struct mthca_qp *qp)
{
	spin_lock_irq(&cq->lock);
	mthca_cq_remove_entries(cq, qp, false);
	if (qp->ibqp.send_cq == &cq->ibcq)
		mthca_wq_rewind(&qp->sq);
	if (qp->ibqp.recv_cq == &cq->ibcq)
		mthca_wq_rewind(&qp->rq);
	spin_unlock_irq(&cq->lock);
}

/**
 * mthca_cq_forget_sends() - have a dead card's unpolled sends reported as flushed
 * @qp: a kernel QP, which the card no longer serves
 *
 * SRP polls its sends only when it needs a buffer. If it cannot make a new QP, it
 * takes all buffers back, and a later success would put one on its free list twice.
 *
 * Context: Process context. Takes &mthca_cq.lock.
 */
void mthca_cq_forget_sends(struct mthca_qp *qp)
{
	struct mthca_cq *cq = to_mthca_cq(qp->ibqp.send_cq);

	spin_lock_irq(&cq->lock);
	if (cq->ibcq.poll_ctx == IB_POLL_DIRECT)
		mthca_cq_remove_entries(cq, qp, true);
	spin_unlock_irq(&cq->lock);
}

/* Attaching twice, for both queues of a QP, is like attaching once. */
int mthca_cq_attach(struct mthca_cq *cq, struct mthca_qp *qp)
{
	return xa_err(xa_store(&cq->qps, qp->qpn, qp, GFP_KERNEL));
}

void mthca_cq_detach(struct mthca_cq *cq, struct mthca_qp *qp)
{
	xa_erase(&cq->qps, qp->qpn);
	spin_lock_irq(&cq->lock);
	cq->recent_qps[qp->qpn & cq->recent_mask] = NULL;
	spin_unlock_irq(&cq->lock);
}
