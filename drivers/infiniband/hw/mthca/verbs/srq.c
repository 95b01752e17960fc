// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Shared receive queues. Their slots return in any order, so they form a list. */
#include <linux/slab.h>

#include "res/icm.h"
#include "verbs/context.h"
#include "verbs/device.h"
#include "verbs/lookup.h"
#include "verbs/post.h"
#include "verbs/queue.h"
#include "verbs/shape.h"
#include "verbs/srq.h"

static u32 mthca_srq_buffer_size(const struct mthca_srq *srq)
{
	return mthca_slot_addr(&srq->shape, srq->shape.slots);
}

static int mthca_srq_init_kernel(struct mthca_hca *hca, struct mthca_srq *srq)
{
	struct mthca_wqe_slot *slot;
	int err;

	err = mthca_queue_mem_alloc(hca, &srq->mem, mthca_srq_buffer_size(srq),
				    to_mthca_pd(srq->ibsrq.pd)->pdn, 0);
	if (err)
		return err;
	err = mthca_record_alloc(hca, &srq->record, MTHCA_RECORD_SRQ, srq->srqn);
	if (err)
		goto err_free_mem;
	srq->slots = mthca_alloc_slots(&srq->mem, &srq->shape);
	if (!srq->slots) {
		err = -ENOMEM;
		goto err_free_record;
	}

	srq->first_free = srq->slots;
	srq->last_free = &srq->slots[srq->shape.slots - 1];
	srq->last_wqe = srq->last_free->wqe;
	for (slot = srq->slots; slot <= srq->last_free; slot++) {
		mthca_end_scatter_lists(slot->wqe, &srq->shape);
		if (slot != srq->last_free)
			mthca_srq_link(slot, slot + 1);
	}
	return 0;

err_free_record:
	mthca_record_free(&hca->uar, &srq->record);
err_free_mem:
	mthca_queue_mem_release(hca, &srq->mem);
	return err;
}

static int mthca_srq_init_user(struct mthca_hca *hca, struct mthca_srq *srq, struct ib_udata *udata)
{
	struct mthca_create_srq_resp resp = { .srqn = srq->srqn };
	struct mthca_create_srq req;
	int err;

	err = ib_copy_validate_udata_in(udata, req, db_page);
	if (err)
		return mthca_refuse_udata(srq->ibsrq.device, err);
	err = mthca_queue_mem_claim(srq->owner, &srq->mem, req.lkey, mthca_srq_buffer_size(srq),
				    to_mthca_pd(srq->ibsrq.pd)->pdn, 0);
	if (err)
		return err;
	err = mthca_record_bind(hca, &srq->owner->uar, &srq->record, req.db_index, req.db_page);
	if (err)
		goto err_release_mem;
	err = ib_respond_udata(udata, resp);
	if (err)
		goto err_free_record;
	return 0;

err_free_record:
	mthca_record_free(&srq->owner->uar, &srq->record);
err_release_mem:
	mthca_queue_mem_release(hca, &srq->mem);
	return err;
}

static void mthca_srq_free_bufs(struct mthca_hca *hca, struct mthca_srq *srq)
{
	mthca_record_free(mthca_uar_of(srq->ibsrq.device, srq->owner), &srq->record);
	mthca_queue_mem_release(hca, &srq->mem);
	kvfree(srq->slots);
}

static __be32 mthca_srq_uar(const struct mthca_srq *srq)
{
	return cpu_to_be32(mthca_uar_of(srq->ibsrq.device, srq->owner)->index);
}

static void mthca_tavor_describe_srq(const struct mthca_srq *srq, union mthca_srqc *srqc)
{
	srqc->tavor.wqe_units = cpu_to_be32(BIT(mthca_log_units(&srq->shape)));
	srqc->tavor.pd = cpu_to_be32(to_mthca_pd(srq->ibsrq.pd)->pdn);
	srqc->tavor.lkey = cpu_to_be32(srq->mem.lkey);
	srqc->tavor.uar = mthca_srq_uar(srq);
}

static void mthca_memfree_describe_srq(const struct mthca_srq *srq, union mthca_srqc *srqc)
{
	srqc->memfree.size_srqn = be32_encode_bits(ilog2(srq->shape.slots), MTHCA_SRQC_LOG_SIZE) |
				  cpu_to_be32(srq->srqn);
	srqc->memfree.lkey = cpu_to_be32(srq->mem.lkey);
	srqc->memfree.record = cpu_to_be32(srq->record.index);
	srqc->memfree.stride_uar = be32_encode_bits(mthca_log_units(&srq->shape),
						    MTHCA_SRQC_LOG_UNITS) |
				   mthca_srq_uar(srq);
	srqc->memfree.pd = cpu_to_be32(MTHCA_SRQC_ONE | to_mthca_pd(srq->ibsrq.pd)->pdn);
}

static int mthca_srq_enable(struct mthca_dev *dev, struct mthca_srq *srq)
{
	union mthca_srqc srqc;
	int err;

	err = mthca_table_get(&dev->hca, MTHCA_TABLE_SRQC, srq->srqn, 1);
	if (err)
		return err;

	err = xa_insert(&dev->srqs, srq->srqn, srq, GFP_KERNEL);
	if (err)
		goto err_put_table;

	memset(&srqc, 0, sizeof(srqc));
	if (dev->hca.memfree)
		mthca_memfree_describe_srq(srq, &srqc);
	else
		mthca_tavor_describe_srq(srq, &srqc);
	err = mthca_cmd_sw2hw_srq(&dev->hca.fw, srq->srqn, &srqc);
	if (err)
		goto err_unpublish;
	WRITE_ONCE(srq->enabled, true);
	return 0;

err_unpublish:
	mthca_unpublish(dev, &dev->srqs, srq->srqn);
err_put_table:
	mthca_table_put(&dev->hca, MTHCA_TABLE_SRQC, srq->srqn, 1);
	return err;
}

int mthca_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
		     struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca_dev(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	struct mthca_hca *hca = &dev->hca;
	int err;

	if (init->srq_type != IB_SRQT_BASIC)
		return mthca_refuse(ibsrq->device, -EOPNOTSUPP,
				    "create_srq: type %d is not supported\n", init->srq_type);
	err = mthca_shape_srq(hca, &init->attr, &srq->shape);
	if (err)
		return mthca_refuse(ibsrq->device, err,
				    "create_srq: asked for %u requests of %u SGEs; the limits are 1 to %u, and %u\n",
				    init->attr.max_wr, init->attr.max_sge, hca->limits.srq_wqes,
				    hca->limits.srq_sges);
	err = mthca_id_alloc(&hca->srqs, &srq->srqn, udata);
	if (err)
		return mthca_refuse(ibsrq->device, err, "create_srq: no free SRQ number\n");

	spin_lock_init(&srq->lock);
	mutex_init(&srq->arm_lock);
	srq->owner = mthca_caller(udata);
	if (udata)
		err = mthca_srq_init_user(hca, srq, udata);
	else
		err = mthca_srq_init_kernel(hca, srq);
	if (err)
		goto err_free_number;
	err = mthca_srq_enable(dev, srq);
	if (err)
		goto err_free_bufs;

	init->attr.max_wr = srq->shape.slots - 1;
	return 0;

err_free_bufs:
	mthca_srq_free_bufs(hca, srq);
err_free_number:
	mthca_id_free(&hca->srqs, srq->srqn);
	return mthca_refuse(ibsrq->device, err, "create_srq failed: %d\n", err);
}

int mthca_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca_dev(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);

	mthca_unpublish(dev, &dev->srqs, srq->srqn);
	mthca_cmd_hw2sw_srq(&dev->hca.fw, srq->srqn);
	/* The number has no tag, so an event that is still queued would reach its next owner. */
	mthca_eq_poll(&dev->hca.eqs[MTHCA_VECTOR_ASYNC]);
	mthca_table_put(&dev->hca, MTHCA_TABLE_SRQC, srq->srqn, 1);
	mthca_srq_free_bufs(&dev->hca, srq);
	mthca_id_free(&dev->hca.srqs, srq->srqn);
	return 0;
}

static int mthca_srq_arm(struct mthca_dev *dev, struct mthca_srq *srq, u32 limit)
{
	bool was_armed;
	int err;

	/* A check for lost events must not come between the flag and the command. */
	guard(mutex)(&srq->arm_lock);
	was_armed = READ_ONCE(srq->limit_armed);
	WRITE_ONCE(srq->limit_armed, !!limit);
	err = mthca_cmd_arm_srq(&dev->hca.fw, srq->srqn, limit);
	if (err)
		WRITE_ONCE(srq->limit_armed, was_armed);
	return err;
}

int mthca_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
		     enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	int err = ib_no_udata_io(udata);

	if (err)
		return mthca_refuse_udata(ibsrq->device, err);
	if (mask & IB_SRQ_MAX_WR)
		return mthca_refuse(ibsrq->device, -EINVAL,
				    "modify_srq: only the limit can change\n");
	if (!(mask & IB_SRQ_LIMIT))
		return 0;
	/* In Tavor mode stock lets the limit count the spare slot. */
	if (attr->srq_limit > srq->shape.slots - to_hca(ibsrq->device)->memfree)
		return mthca_refuse(ibsrq->device, -EINVAL,
				    "modify_srq: srq_limit %u is above max_wr %u\n",
				    attr->srq_limit, srq->shape.slots - 1);
	return mthca_srq_arm(to_mthca_dev(ibsrq->device), srq, attr->srq_limit);
}

int mthca_srq_query_card(struct mthca_srq *srq, u32 *limit, bool *failed)
{
	struct mthca_hca *hca = to_hca(srq->ibsrq.device);
	union mthca_srqc srqc;
	int err;

	err = mthca_cmd_query_srq(&hca->fw, srq->srqn, &srqc);
	if (err)
		return err;
	*limit = be32_get_bits(hca->memfree ? srqc.memfree.limit : srqc.tavor.limit,
			       MTHCA_SRQC_LIMIT);
	*failed = be32_get_bits(hca->memfree ? srqc.memfree.size_srqn : srqc.tavor.pd,
				MTHCA_SRQC_STATE) == MTHCA_SRQC_FAILED;
	return 0;
}

int mthca_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	bool failed;

	attr->max_wr = srq->shape.slots - 1;
	attr->max_sge = srq->shape.max_sge;
	return mthca_srq_query_card(srq, &attr->srq_limit, &failed);
}
