// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Regions for fast registration: their keys, their page lists, and what is asked of them. */
#include <linux/slab.h>

#include "res/icm.h"
#include "verbs/context.h"
#include "verbs/fast_reg/state.h"

#define CONSUMER_BITS	GENMASK(7, 0)
#define ACCESS_FLAGS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | \
			 IB_ACCESS_REMOTE_ATOMIC | IB_ACCESS_OPTIONAL)

/*
 * A key's low byte is the consumer's. On a mem-free card that byte is tag. In Tavor mode
 * it is part of the index, so a consumer that increments it names the next entry. There a
 * region has an aligned pair of entries, and each mapping goes back to the first, with a
 * new tag.
 */
static u32 mthca_first_entry(const struct mthca_hca *hca, u32 key)
{
	return round_down(mthca_key_index(hca, key), hca->memfree ? 1 : 2);
}

static void mthca_reset_keys(struct mthca_fast_mr *fmr)
{
	fmr->mr.ibmr.lkey = fmr->base_key;
	fmr->mr.ibmr.rkey = fmr->base_key;
}

static int mthca_reserve_keys(struct mthca_hca *hca, struct mthca_fast_mr *fmr)
{
	int err;

	if (!hca->memfree)
		err = mthca_id_alloc_pair(&hca->keys, &fmr->mr.mpt.key);
	else
		err = mthca_mpt_reserve(hca, &fmr->mr.mpt, false);
	fmr->base_key = fmr->mr.mpt.key;
	mthca_reset_keys(fmr);
	return err;
}

static void mthca_release_keys(struct mthca_hca *hca, struct mthca_fast_mr *fmr)
{
	if (!hca->memfree)
		mthca_id_free_pair(&hca->keys, fmr->base_key);
	else
		mthca_mpt_release(hca, &fmr->mr.mpt);
}

/* Reserves all that a round will need, and gives the card nothing yet. */
struct ib_mr *mthca_alloc_fast_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	struct mthca_fast_reg *fast = to_fast_reg(pd->device);
	struct mthca_hca *hca = fast->hca;
	struct mthca_fast_mr *fmr;
	int err;

	if (type != IB_MR_TYPE_MEM_REG)
		return mthca_refuse(pd->device, ERR_PTR(-EOPNOTSUPP),
				    "alloc_mr: type %d is not supported\n", type);
	if (!max_pages || max_pages > MTHCA_WRITE_MTT_MAX)
		return mthca_refuse(pd->device, ERR_PTR(-EINVAL),
				    "alloc_mr: asked for %u pages, but a region has 1 to %u\n",
				    max_pages, MTHCA_WRITE_MTT_MAX);
	err = mthca_admit_region(pd);
	if (err)
		return ERR_PTR(err);
	err = mthca_gate_whole_pd(pd);
	if (err)
		return ERR_PTR(err);

	fmr = kzalloc(struct_size(fmr, pages, max_pages), GFP_KERNEL);
	if (!fmr)
		return ERR_PTR(-ENOMEM);
	fmr->mr.fast = true;
	fmr->mr.region.pdn = to_mthca_pd(pd)->pdn;
	fmr->mr.region.mtt = &fmr->mr.mapping.mtt;
	INIT_LIST_HEAD(&fmr->link);

	err = mthca_mtt_alloc(hca, &fmr->mr.mapping.mtt, max_pages, false);
	if (err)
		goto err_free;
	err = mthca_reserve_keys(hca, fmr);
	if (err)
		goto err_free;
	err = xa_insert(&fast->regions, mthca_first_entry(hca, fmr->base_key), fmr, GFP_KERNEL);
	if (err)
		goto err_release_keys;
	return &fmr->mr.ibmr;

err_release_keys:
	mthca_release_keys(hca, fmr);
err_free:
	mthca_mtt_free(hca, &fmr->mr.mapping.mtt);
	kfree(fmr);
	return mthca_refuse(pd->device, ERR_PTR(err),
			    "alloc_mr failed: %d; see num_mpt and num_mtt\n", err);
}

/* Returns the round after which the region has no live key. */
static u64 mthca_invalidate(struct mthca_fast_reg *fast, struct mthca_fast_mr *fmr)
{
	lockdep_assert_held(&fast->lock);
	if (fmr->registered)
		mthca_mark_dirty(fast, fmr);
	fmr->registered = false;
	fmr->wanted = false;
	return fmr->round;
}

int mthca_dereg_any_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct mthca_fast_reg *fast = to_fast_reg(ibmr->device);
	struct mthca_fast_mr *fmr;
	bool busy;

	if (!to_mthca_mr(ibmr)->fast)
		return mthca_dereg_mr(ibmr, udata);

	fmr = to_mthca_fast_mr(ibmr);
	xa_erase(&fast->regions, mthca_first_entry(fast->hca, fmr->base_key));
	spin_lock_irq(&fast->lock);
	busy = mthca_invalidate(fast, fmr) > fast->ended;
	spin_unlock_irq(&fast->lock);
	if (busy)
		flush_work(&fast->round_work);

	mthca_release_keys(fast->hca, fmr);
	mthca_mtt_free(fast->hca, &fmr->mr.mapping.mtt);
	kfree(fmr);
	return 0;
}

static int mthca_add_page(struct ib_mr *ibmr, u64 addr)
{
	struct mthca_fast_mr *fmr = to_mthca_fast_mr(ibmr);

	if (fmr->count == fmr->mr.mapping.mtt.entries)
		return -ENOMEM;
	fmr->pages[fmr->count++] = cpu_to_be64(addr | MTHCA_MTT_PRESENT);
	return 0;
}

static bool mthca_page_size_works(const struct mthca_hca *hca, u32 size)
{
	return is_power_of_2(size) && size >= BIT(hca->limits.min_page_shift) &&
	       (size <= PAGE_SIZE || (size & hca->page_sizes));
}

/* A registration of the old pages that still waits is dropped. */
int mthca_map_fast_mr(struct ib_mr *ibmr, struct scatterlist *sg, int sg_nents,
		      unsigned int *sg_offset)
{
	struct mthca_fast_reg *fast = to_fast_reg(ibmr->device);
	struct mthca_fast_mr *fmr = to_mthca_fast_mr(ibmr);
	unsigned long flags;
	int mapped;

	if (!fmr->mr.fast)
		return mthca_refuse(ibmr->device, -EINVAL,
				    "map_mr_sg: the region is not from alloc_mr\n");
	if (!mthca_page_size_works(fast->hca, ibmr->page_size))
		return mthca_refuse(ibmr->device, -EINVAL,
				    "map_mr_sg: pages of %u bytes are not supported\n",
				    ibmr->page_size);

	spin_lock_irqsave(&fast->lock, flags);
	fmr->wanted = false;
	spin_unlock_irqrestore(&fast->lock, flags);

	fmr->count = 0;
	mapped = ib_sg_to_pages(ibmr, sg, sg_nents, sg_offset, mthca_add_page);
	fmr->mr.mapping.page_shift = ilog2(ibmr->page_size);
	fmr->first_byte = ibmr->iova & (ibmr->page_size - 1);
	if (!fast->hca->memfree) {
		fmr->base_key = mthca_id_retag(&fast->hca->keys, fmr->base_key);
		mthca_reset_keys(fmr);
	}
	return mapped;
}

/* Consumers may change the address after mapping. The card would not notice an overrun. */
static int mthca_check_registration(struct ib_qp *ibqp, const struct ib_reg_wr *wr)
{
	const struct mthca_fast_mr *fmr = to_mthca_fast_mr(wr->mr);
	u64 iova = wr->mr->iova, length = wr->mr->length;
	unsigned int shift = fmr->mr.mapping.page_shift;

	if (wr->mr->pd != ibqp->pd || !fmr->mr.fast)
		return mthca_refuse(ibqp->device, -EINVAL,
				    "REG_MR: the region is not from alloc_mr in the QP's PD\n");
	if ((wr->access & ~ACCESS_FLAGS) || ib_check_mr_access(ibqp->device, wr->access))
		return mthca_refuse(ibqp->device, -EINVAL, "REG_MR: access %#x is not valid\n",
				    wr->access);
	if (!fmr->count || !length || length - 1 > U64_MAX - iova ||
	    (iova & (BIT(shift) - 1)) != fmr->first_byte ||
	    length > ((u64)fmr->count << shift) - fmr->first_byte)
		return mthca_refuse(ibqp->device, -EINVAL,
				    "REG_MR: %llu bytes at %#llx are not what was mapped\n", length,
				    iova);
	return 0;
}

/*
 * RDS sets the low byte from a counter, which in Tavor mode names another region. But it
 * reads the key only after the completion, so a @lone request's key can be corrected.
 */
static int mthca_choose_key(struct mthca_hca *hca, const struct ib_reg_wr *wr, bool lone, u32 *key)
{
	struct mthca_fast_mr *fmr = to_mthca_fast_mr(wr->mr);
	u32 changed = wr->key ^ fmr->base_key;

	*key = wr->key;
	if (changed & ~CONSUMER_BITS)
		return mthca_refuse(wr->mr->device, -EINVAL,
				    "REG_MR: key %#x is not the region's\n", wr->key);
	if (hca->memfree || changed <= 1)
		return 0;
	if (!lone)
		return mthca_refuse(wr->mr->device, -EINVAL,
				    "REG_MR: in Tavor mode key %#x can only be incremented, once\n",
				    fmr->base_key);
	mthca_reset_keys(fmr);
	*key = fmr->base_key;
	return 0;
}

/* Sets @round to the one after which the new key works, and the old one is dead. */
static int mthca_request_registration(struct ib_qp *ibqp, const struct ib_reg_wr *wr, bool lone,
				      u64 *round)
{
	struct mthca_fast_reg *fast = to_fast_reg(ibqp->device);
	struct mthca_fast_mr *fmr = to_mthca_fast_mr(wr->mr);
	struct mthca_region *region = &fmr->mr.region;
	u32 key;
	int err;

	err = mthca_check_registration(ibqp, wr);
	if (err)
		return err;
	err = mthca_choose_key(fast->hca, wr, lone, &key);
	if (err)
		return err;

	spin_lock(&fast->lock);
	region->flags = mthca_mpt_flags(fast->hca, wr->access);
	region->start = wr->mr->iova;
	region->length = wr->mr->length;
	region->page_shift = fmr->mr.mapping.page_shift;
	fmr->key = key;
	fmr->registered = true;
	fmr->wanted = true;
	mthca_mark_dirty(fast, fmr);
	*round = fmr->round;
	spin_unlock(&fast->lock);
	return 0;
}

/* @key is any of the region's, as iSER names the old one after it has made the new. */
static int mthca_request_invalidation(struct ib_qp *ibqp, u32 key, u64 *round)
{
	struct mthca_fast_reg *fast = to_fast_reg(ibqp->device);
	struct mthca_fast_mr *fmr;
	bool found;

	/* The lock also keeps a region that is found from being freed. */
	spin_lock(&fast->lock);
	fmr = xa_load(&fast->regions, mthca_first_entry(fast->hca, key));
	found = fmr && fmr->mr.region.pdn == to_mthca_pd(ibqp->pd)->pdn;
	if (found)
		*round = mthca_invalidate(fast, fmr);
	spin_unlock(&fast->lock);

	if (!found)
		return mthca_refuse(ibqp->device, -EINVAL,
				    "LOCAL_INV: key %#x is not from alloc_mr in the PD\n", key);
	return 0;
}

static int mthca_check_key_change(struct mthca_qp *qp, const struct ib_send_wr *wr, bool signalled)
{
	struct ib_device *ibdev = qp->ibqp.device;

	if (READ_ONCE(qp->state) == IB_QPS_RESET)
		return mthca_refuse(ibdev, -EINVAL, "post_send: QP %#x is in RESET\n", qp->qpn);
	/* A round does not know when earlier WQEs have finished. */
	if (wr->send_flags & IB_SEND_FENCE)
		return mthca_refuse(ibdev, -EINVAL,
				    "post_send: REG_MR and LOCAL_INV cannot be fenced\n");
	if (signalled && !mthca_nops_may_be_posted(qp))
		return mthca_refuse(ibdev, -EOPNOTSUPP,
				    "post_send: a signalled REG_MR or LOCAL_INV needs NOP WQEs\n");
	return 0;
}

/**
 * mthca_request_key_change() - have a round carry out a REG_MR or LOCAL_INV
 * @gate: of the QP to which it was posted. Later WQEs wait there for that round
 * @wr: the request, which is not used after the return
 * @signalled: it is to have a completion
 * @alone: it is all that was posted
 *
 * Context: &mthca_wq.lock is held. Takes &mthca_fast_reg.lock.
 * Return: 0, or a negative errno with nothing changed.
 */
int mthca_request_key_change(struct mthca_gate *gate, const struct ib_send_wr *wr, bool signalled,
			     bool alone)
{
	struct mthca_qp *qp = gate->qp;
	u64 round;
	int err;

	err = mthca_check_key_change(qp, wr, signalled);
	if (err)
		return err;
	if (wr->opcode == IB_WR_REG_MR)
		err = mthca_request_registration(&qp->ibqp, reg_wr(wr), alone && signalled, &round);
	else
		err = mthca_request_invalidation(&qp->ibqp, wr->ex.invalidate_rkey, &round);
	if (err)
		return err;

	if (wr->opcode == IB_WR_REG_MR)
		WRITE_ONCE(gate->registers, true);
	gate->round = max(gate->round, round);
	return 0;
}
