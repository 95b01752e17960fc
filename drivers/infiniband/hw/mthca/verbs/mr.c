// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Memory regions. */
#include <linux/slab.h>
#include <rdma/ib_umem.h>
#include <rdma/iter.h>

#include "verbs/context.h"
#include "verbs/device.h"
#include "verbs/mr.h"

u32 mthca_mpt_flags(const struct mthca_hca *hca, int access)
{
	u32 flags = MTHCA_MPT_REGION | MTHCA_MPT_LOCAL_READ;

	if (access & IB_ACCESS_LOCAL_WRITE)
		flags |= MTHCA_MPT_LOCAL_WRITE;
	if (access & IB_ACCESS_REMOTE_READ)
		flags |= MTHCA_MPT_REMOTE_READ;
	if (access & IB_ACCESS_REMOTE_WRITE)
		flags |= MTHCA_MPT_REMOTE_WRITE;
	if (access & IB_ACCESS_REMOTE_ATOMIC)
		flags |= MTHCA_MPT_ATOMIC;
	if ((access & IB_ACCESS_MW_BIND) && (hca->limits.caps & MTHCA_CAP_WINDOWS))
		flags |= MTHCA_MPT_BINDABLE;
	return flags;
}

static void mthca_mapping_free(struct mthca_hca *hca, struct mthca_mapping *mapping)
{
	mthca_mtt_free(hca, &mapping->mtt);
	ib_umem_release(mapping->umem);
}

/* 0 if the region cannot have this address. */
static unsigned long mthca_best_page_size(const struct mthca_hca *hca, struct ib_umem *umem,
					  u64 iova)
{
	/* An empty region has no last byte, but the core pins the page that it lies in. */
	if (!umem->length)
		return PAGE_SIZE;
	if (umem->length - 1 > U64_MAX - iova)
		return 0;
	return ib_umem_find_best_pgsz(umem, hca->page_sizes, iova);
}

static int mthca_mapping_write_mtt(struct mthca_hca *hca, struct mthca_mapping *mapping, u64 iova)
{
	unsigned long page_size = mthca_best_page_size(hca, mapping->umem, iova);
	struct mthca_mtt_writer writer;
	struct ib_block_iter block;
	int err;

	if (!page_size)
		return mthca_refuse(mapping->umem->ibdev, -EINVAL,
				    "iova %#llx has another page offset than the memory, or the region wraps\n",
				    iova);
	mapping->page_shift = ilog2(page_size);

	err = mthca_mtt_alloc(hca, &mapping->mtt, ib_umem_num_dma_blocks(mapping->umem, page_size),
			      true);
	if (err)
		return err;
	mthca_mtt_begin(&writer, hca, &mapping->mtt);
	rdma_umem_for_each_dma_block(mapping->umem, &block, page_size)
		mthca_mtt_append(&writer, rdma_block_iter_dma_address(&block));
	return mthca_mtt_end(&writer);
}

/* Takes over @umem, which may be an error. */
static int mthca_mapping_init(struct mthca_hca *hca, struct mthca_mapping *mapping,
			      struct ib_umem *umem, u64 iova)
{
	int err;

	if (IS_ERR(umem))
		return mthca_refuse(&hca_to_dev(hca)->ibdev, PTR_ERR(umem),
				    "cannot pin the memory (%pe): check its address, its protection and RLIMIT_MEMLOCK\n",
				    umem);
	mapping->umem = umem;
	err = mthca_mapping_write_mtt(hca, mapping, iova);
	if (err)
		mthca_mapping_free(hca, mapping);
	return err;
}

static void mthca_mr_describe(struct mthca_mr *mr, struct ib_pd *pd, u64 iova, int access)
{
	mr->access = access;
	mr->ibmr.iova = iova;
	mr->ibmr.length = mr->mapping.umem->length;
	mr->ibmr.page_size = BIT(mr->mapping.page_shift);
	mr->region = (struct mthca_region){
		.pdn = to_mthca_pd(pd)->pdn,
		.flags = mthca_mpt_flags(to_hca(pd->device), access),
		.start = iova,
		.length = mr->mapping.umem->length,
		.mtt = &mr->mapping.mtt,
		.page_shift = mr->mapping.page_shift,
		.user = true,
	};
}

static int mthca_mr_create_key(struct mthca_hca *hca, struct mthca_mr *mr)
{
	int err = mthca_mpt_create(hca, &mr->mpt, &mr->region);

	mr->ibmr.lkey = mr->mpt.key;
	mr->ibmr.rkey = mr->mpt.key;
	return err;
}

struct ib_mr *mthca_get_dma_mr(struct ib_pd *pd, int access)
{
	struct mthca_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	struct mthca_hca *hca = to_hca(pd->device);
	int err;

	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->region.pdn = to_mthca_pd(pd)->pdn;
	mr->region.flags = mthca_mpt_flags(hca, access) | MTHCA_MPT_PHYSICAL;
	mr->region.length = U64_MAX;
	err = mthca_mr_create_key(hca, mr);
	if (err) {
		kfree(mr);
		return ERR_PTR(err);
	}
	return &mr->ibmr;
}

/* Lets queues claim the region, if it starts at address 0 as theirs must. */
static void mthca_mr_offer(struct mthca_mr *mr)
{
	if (!mr->owner || mr->region.start)
		return;
	spin_lock(&mr->owner->lock);
	hash_add(mr->owner->regions, &mr->link, mr->mpt.key);
	spin_unlock(&mr->owner->lock);
}

/* Changes nothing, and returns false, if a queue has claimed the region. */
static bool mthca_mr_withdraw(struct mthca_mr *mr)
{
	bool unclaimed;

	spin_lock(&mr->owner->lock);
	unclaimed = !mr->queues;
	if (unclaimed)
		hash_del(&mr->link);
	spin_unlock(&mr->owner->lock);
	return unclaimed;
}

/*
 * The card has no such flag: a region is zero-based if its I/O address is 0. Stock ignores
 * it, which does harm only if an offset could be taken for an address within the region.
 */
static int mthca_mr_check_base(struct ib_device *ibdev, u64 iova, u64 length, int access)
{
	if ((access & IB_ZERO_BASED) && iova && iova < length)
		return mthca_refuse(ibdev, -EOPNOTSUPP, "a zero-based region needs iova 0\n");
	return 0;
}

/* Takes over @umem, which may be an error. */
static struct ib_mr *mthca_register_umem(struct ib_pd *pd, struct ib_umem *umem, u64 iova,
					 int access, struct ib_udata *udata)
{
	struct mthca_hca *hca = to_hca(pd->device);
	struct mthca_mapping mapping = {};
	struct mthca_mr *mr;
	int err;

	err = mthca_mapping_init(hca, &mapping, umem, iova);
	if (err)
		return ERR_PTR(err);
	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr) {
		err = -ENOMEM;
		goto err_free;
	}

	mr->mapping = mapping;
	mr->owner = mthca_caller(udata);
	mthca_mr_describe(mr, pd, iova, access);
	err = mthca_mr_create_key(hca, mr);
	if (err)
		goto err_free;
	mthca_mr_offer(mr);
	return &mr->ibmr;

err_free:
	kfree(mr);
	mthca_mapping_free(hca, &mapping);
	ibdev_dbg(pd->device, "reg_mr failed: %d\n", err);
	return ERR_PTR(err);
}

static int mthca_mr_check_request(struct ib_udata *udata)
{
	struct mthca_reg_mr req;
	int err;

	if (!udata)
		return 0;
	err = ib_copy_validate_udata_in(udata, req, reserved);
	if (err)
		return err;
	return req.reserved || (req.mr_attrs & ~MTHCA_MR_DMASYNC) ? -EOPNOTSUPP : 0;
}

struct ib_mr *mthca_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				int access, struct ib_dmah *dmah, struct ib_udata *udata)
{
	int err;

	err = mthca_mr_check_request(udata);
	if (err)
		return mthca_refuse_udata(pd->device, ERR_PTR(err));
	err = mthca_mr_check_base(pd->device, iova, length, access);
	if (err)
		return ERR_PTR(err);
	err = ib_respond_empty_udata(udata);
	if (err)
		return mthca_refuse_udata(pd->device, ERR_PTR(err));
	return mthca_register_umem(pd, ib_umem_get_va(pd->device, start, length, access), iova,
				   access, udata);
}

struct ib_mr *mthca_reg_user_mr_dmabuf(struct ib_pd *pd, u64 offset, u64 length, u64 iova, int fd,
				       int access, struct ib_dmah *dmah,
				       struct uverbs_attr_bundle *attrs)
{
	int err = mthca_mr_check_base(pd->device, iova, length, access);
	struct ib_umem_dmabuf *dmabuf;

	if (err)
		return ERR_PTR(err);
	/* The card cannot fault, so the exporter must not move the buffer. */
	dmabuf = ib_umem_dmabuf_get_pinned(pd->device, offset, length, fd, access);
	if (IS_ERR(dmabuf))
		return mthca_refuse(pd->device, ERR_CAST(dmabuf), "cannot pin the dma-buf: %pe\n",
				    dmabuf);
	return mthca_register_umem(pd, &dmabuf->umem, iova, access, &attrs->driver_udata);
}

/* Takes a process's region from the card, unless a queue or a window depends on it. */
static int mthca_mr_disable(struct mthca_hca *hca, struct mthca_mr *mr, bool destroying)
{
	int err;

	if (!mthca_mr_withdraw(mr))
		return mthca_refuse(mr->ibmr.device, -EBUSY, "region %#x holds a queue\n",
				    mr->mpt.key);
	err = mthca_mpt_disable(hca, &mr->mpt);
	/* A process that is exiting cannot be refused, so mthca_mpt_revoke() will insist. */
	if (!err || (destroying && err != -EBUSY))
		return 0;

	mthca_mr_offer(mr);
	if (err == -EBUSY)
		return mthca_refuse(mr->ibmr.device, err, "a window is bound to region %#x\n",
				    mr->mpt.key);
	return err;
}

static int mthca_mr_enable(struct mthca_hca *hca, struct mthca_mr *mr)
{
	int err = mthca_mpt_enable(hca, &mr->mpt, &mr->region);

	if (!err)
		mthca_mr_offer(mr);
	return err;
}

static bool mthca_same_pages(struct ib_umem *a, struct ib_umem *b)
{
	struct sg_page_iter in_a, in_b;

	__sg_page_iter_start(&in_b, b->sgt_append.sgt.sgl, b->sgt_append.sgt.orig_nents, 0);
	for_each_sgtable_page(&a->sgt_append.sgt, &in_a, 0)
		if (!__sg_page_iter_next(&in_b) ||
		    sg_page_iter_page(&in_a) != sg_page_iter_page(&in_b))
			return false;
	return true;
}

/*
 * Pages that were pinned for reading must be pinned again before the card may
 * write to them. The caller may by now have other pages at that address, or be
 * another process, and the region must not move to those.
 */
static struct ib_umem *mthca_pin_for_writing(struct ib_umem *old, int access)
{
	struct ib_umem *umem = ib_umem_get_va(old->ibdev, old->address, old->length, access);

	if (IS_ERR(umem))
		return PTR_ERR(umem) == -EFAULT ? ERR_PTR(-EACCES) : umem;
	if (mthca_same_pages(old, umem))
		return umem;
	ib_umem_release(umem);
	ibdev_dbg(old->ibdev, "rereg_mr: other pages are now mapped at the region's address\n");
	return ERR_PTR(-EACCES);
}

/* The key stays. If firmware fails the last step, the region can only be deregistered. */
struct ib_mr *mthca_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length,
				  u64 iova, int access, struct ib_pd *pd,
				  struct ib_udata *udata)
{
	struct mthca_hca *hca = to_hca(ibmr->device);
	struct mthca_mr *mr = to_mthca_mr(ibmr);
	struct ib_umem *umem = mr->mapping.umem;
	struct mthca_mapping spare = {};
	int err;

	if (umem->is_dmabuf || !mthca_may_use(hca, MTHCA_REREGISTRATION))
		return mthca_refuse(ibmr->device, ERR_PTR(-EOPNOTSUPP),
				    "rereg_mr: the region is a dma-buf, or proven_only is set\n");
	err = ib_no_udata_io(udata);
	if (err)
		return mthca_refuse_udata(ibmr->device, ERR_PTR(err));
	if (!(flags & IB_MR_REREG_ACCESS))
		access = mr->access;
	if (!(flags & IB_MR_REREG_TRANS)) {
		iova = mr->region.start;
		length = mr->region.length;
	}
	err = mthca_mr_check_base(pd->device, iova, length, access);
	if (err)
		return ERR_PTR(err);

	if (flags & IB_MR_REREG_TRANS)
		err = mthca_mapping_init(hca, &spare,
					 ib_umem_get_va(ibmr->device, start, length, access), iova);
	else if (ib_access_writable(access) && !umem->writable)
		err = mthca_mapping_init(hca, &spare, mthca_pin_for_writing(umem, access), iova);
	if (err)
		return ERR_PTR(err);

	err = mthca_mr_disable(hca, mr, false);
	if (!err) {
		if (spare.umem)
			swap(mr->mapping, spare);
		mthca_mr_describe(mr, pd, iova, access);
		err = mthca_mr_enable(hca, mr);
	}
	mthca_mapping_free(hca, &spare);
	return err ? ERR_PTR(err) : NULL;
}

int mthca_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct mthca_hca *hca = to_hca(ibmr->device);
	struct mthca_mr *mr = to_mthca_mr(ibmr);
	int err;

	if (mr->owner) {
		err = mthca_mr_disable(hca, mr, true);
		if (err)
			return err;
	}
	mthca_mpt_revoke(hca, &mr->mpt);
	mthca_mapping_free(hca, &mr->mapping);
	kfree(mr);
	return 0;
}
