// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The memory of a CQ, QP or SRQ. */
#include <linux/slab.h>

#include "verbs/context.h"
#include "verbs/device.h"
#include "verbs/mr.h"
#include "verbs/queue.h"

int mthca_queue_mem_alloc(struct mthca_hca *hca, struct mthca_queue_mem *mem, u32 size, u32 pdn,
			  u32 flags)
{
	int err = mthca_buf_alloc_queue(hca, &mem->buf, size, pdn, flags);

	mem->lkey = mem->buf.mpt.key;
	return err;
}

static int mthca_check_queue_region(struct ib_device *ibdev, const struct mthca_mr *mr, u32 lkey,
				    u32 size, u32 pdn, u32 flags)
{
	if (!mr)
		return mthca_refuse(ibdev, -EINVAL,
				    "queue lkey %#x is no region of this context at iova 0\n",
				    lkey);
	if (mr->region.pdn != pdn)
		return mthca_refuse(ibdev, -EINVAL, "queue lkey %#x belongs to another PD\n", lkey);
	if (mr->region.length < size)
		return mthca_refuse(ibdev, -EINVAL,
				    "queue lkey %#x must cover %u bytes from iova 0\n", lkey, size);
	if ((mr->region.flags & flags) != flags)
		return mthca_refuse(ibdev, -EINVAL, "queue lkey %#x lacks local write access\n",
				    lkey);
	return 0;
}

/**
 * mthca_queue_mem_claim() - use a process's region as the memory of a queue
 * @owner: the context that creates the queue
 * @mem: filled in, and released with mthca_queue_mem_release()
 * @lkey: names the region, and is not yet checked
 * @size: how many bytes the queue needs
 * @pdn: the protection domain that the region must be in
 * @flags: MTHCA_MPT_* access that the region must have
 *
 * The card checks a key only against the PD in the queue's context, and for a
 * CQ the process names both. So the region must be the process's own. Until it
 * is released, it can be neither changed nor deregistered, which also keeps its
 * PD alive.
 *
 * Context: Process context. Takes &mthca_ucontext.lock.
 * Return: 0 or -EINVAL.
 */
int mthca_queue_mem_claim(struct mthca_ucontext *owner, struct mthca_queue_mem *mem, u32 lkey,
			  u32 size, u32 pdn, u32 flags)
{
	struct ib_device *ibdev = owner->ibcontext.device;
	struct mthca_mr *mr;
	int err;

	spin_lock(&owner->lock);
	hash_for_each_possible(owner->regions, mr, link, lkey)
		if (mr->mpt.key == lkey)
			break;
	err = mthca_check_queue_region(ibdev, mr, lkey, size, pdn, flags);
	if (!err) {
		mr->queues++;
		mem->mr = mr;
		mem->lkey = lkey;
	}
	spin_unlock(&owner->lock);
	return err;
}

void mthca_queue_mem_release(struct mthca_hca *hca, struct mthca_queue_mem *mem)
{
	if (!mem->mr) {
		mthca_buf_free(hca, &mem->buf);
		return;
	}

	spin_lock(&mem->mr->owner->lock);
	mem->mr->queues--;
	spin_unlock(&mem->mr->owner->lock);
}

/* The slots of a kernel queue, in a circle. Free them with kvfree(). */
struct mthca_wqe_slot *mthca_alloc_slots(const struct mthca_queue_mem *mem,
					 const struct mthca_wq_shape *shape)
{
	struct mthca_wqe_slot *slots = kvcalloc(shape->slots, sizeof(*slots), GFP_KERNEL);
	u32 i;

	for (i = 0; slots && i < shape->slots; i++) {
		slots[i].next = &slots[mthca_slot_after(shape, i)];
		slots[i].wqe = mthca_wqe_at(mem, shape, i);
		slots[i].addr = mthca_slot_addr(shape, i);
	}
	return slots;
}
