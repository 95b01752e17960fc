// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* User contexts and protection domains. */
#include <linux/highmem.h>
#include <linux/mm.h>

#include "verbs/context.h"
#include "verbs/device.h"
#include "verbs/fast_reg/fast_reg.h"

struct mthca_alloc_ucontext_resp mthca_ucontext_resp(const struct mthca_hca *hca)
{
	return (struct mthca_alloc_ucontext_resp){
		.qp_tab_size = hca->sizes.num_qp,
		.uarc_size = hca->memfree ? MTHCA_UARC_SIZE : 0,
	};
}

static void mthca_mark_stopped(struct mthca_ucontext *context)
{
	struct mthca_status_page *status = page_address(context->status);

	/* A process that sees this must also see the card's last completions. */
	smp_store_release(&status->stopped, 1);
	flush_dcache_page(context->status);
}

/* For a dead card. Polling never enters the kernel, so nothing else would tell a process. */
void mthca_mark_contexts_stopped(struct mthca_dev *dev)
{
	struct mthca_ucontext *context;
	unsigned long index;

	xa_lock(&dev->contexts);
	xa_for_each(&dev->contexts, index, context)
		mthca_mark_stopped(context);
	xa_unlock(&dev->contexts);
}

static void mthca_show_links(struct mthca_dev *dev, struct mthca_ucontext *context)
{
	struct mthca_status_page *status = page_address(context->status);
	int i;

	for (i = 0; i < MTHCA_MAX_PORTS; i++) {
		WRITE_ONCE(status->active_width[i], dev->ports[i].active_width);
		WRITE_ONCE(status->active_speed[i], dev->ports[i].active_speed);
	}
	flush_dcache_page(context->status);
}

/* A provider needs these for each address handle that has a static rate. */
void mthca_publish_link(struct mthca_dev *dev, u32 port_num, u8 width, u8 speed)
{
	struct mthca_port *port = mthca_port(dev, port_num);
	struct mthca_ucontext *context;
	unsigned long index;

	xa_lock(&dev->contexts);
	if (port->active_width != width || port->active_speed != speed) {
		port->active_width = width;
		port->active_speed = speed;
		xa_for_each(&dev->contexts, index, context)
			mthca_show_links(dev, context);
	}
	xa_unlock(&dev->contexts);
}

static int mthca_status_create(struct mthca_dev *dev, struct mthca_ucontext *context)
{
	int err;

	context->status = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	if (!context->status)
		return -ENOMEM;
	err = xa_insert(&dev->contexts, context->uar.index, context, GFP_KERNEL);
	if (err) {
		put_page(context->status);
		return err;
	}

	xa_lock(&dev->contexts);
	mthca_show_links(dev, context);
	xa_unlock(&dev->contexts);

	/* The card may have died just before the context could be found. */
	if (mthca_is_flushing(dev))
		mthca_mark_stopped(context);
	return 0;
}

int mthca_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	struct mthca_ucontext *context = to_mthca_ucontext(ibcontext);
	struct mthca_hca *hca = to_hca(ibcontext->device);
	struct mthca_alloc_ucontext_resp resp = mthca_ucontext_resp(hca);
	int err;

	if (mthca_fw_dead(&hca->fw))
		return mthca_refuse(ibcontext->device, -EAGAIN,
				    "alloc_ucontext: the card is stopped\n");
	err = ib_is_udata_in_empty(udata);
	if (err)
		return mthca_refuse_udata(ibcontext->device, err);
	err = ib_respond_udata(udata, resp);
	if (err)
		return mthca_refuse_udata(ibcontext->device, err);

	spin_lock_init(&context->lock);
	err = mthca_uar_alloc(hca, &context->uar);
	if (err)
		return mthca_refuse(ibcontext->device, err, "alloc_ucontext: no free UAR\n");
	err = mthca_status_create(hca_to_dev(hca), context);
	if (err) {
		mthca_uar_free(hca, &context->uar);
		return err;
	}
	mthca_offer_count_contexts(hca_to_dev(hca), 1);
	return 0;
}

void mthca_dealloc_ucontext(struct ib_ucontext *ibcontext)
{
	struct mthca_ucontext *context = to_mthca_ucontext(ibcontext);
	struct mthca_dev *dev = to_mthca_dev(ibcontext->device);

	mthca_offer_count_contexts(dev, -1);
	xa_erase(&dev->contexts, context->uar.index);
	put_page(context->status);
	mthca_uar_free(&dev->hca, &context->uar);
}

/* By now the RDMA core has destroyed the context's queues, and revoked its doorbells. */
void mthca_disassociate_ucontext(struct ib_ucontext *ibcontext)
{
	mthca_mark_stopped(to_mthca_ucontext(ibcontext));
}

/*
 * Each mapping holds a reference, so the page outlives the context and the module. One
 * that the core revokes would give SIGBUS to a child that is forked afterwards.
 */
static int mthca_mmap_status(struct mthca_ucontext *context, struct vm_area_struct *vma)
{
	if (vma_pages(vma) != 1 || (vma->vm_flags & (VM_SHARED | VM_WRITE)) != VM_SHARED)
		return mthca_refuse(context->ibcontext.device, -EINVAL,
				    "mmap: the status is one page, shared and read-only\n");
	vm_flags_mod(vma, VM_DONTEXPAND, VM_MAYWRITE);
	return vm_insert_page(vma, vma->vm_start, context->status);
}

int mthca_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma)
{
	resource_size_t uars = pci_resource_start(to_hca(ibcontext->device)->pdev, MTHCA_BAR_UAR);
	struct mthca_ucontext *context = to_mthca_ucontext(ibcontext);

	switch (vma->vm_pgoff) {
	case MTHCA_MMAP_UAR:
		return rdma_user_mmap_io(ibcontext, vma, (uars >> PAGE_SHIFT) + context->uar.index,
					 PAGE_SIZE, pgprot_noncached(vma->vm_page_prot), NULL);
	case MTHCA_MMAP_STATUS:
		return mthca_mmap_status(context, vma);
	default:
		return mthca_refuse(ibcontext->device, -EINVAL, "mmap: there is no page %lu\n",
				    vma->vm_pgoff);
	}
}

/* A global key lets any peer of the PD's QPs read and write all of the host's memory. */
static int mthca_check_global_key(const struct ib_pd *ibpd)
{
	if (!(ibpd->flags & IB_PD_UNSAFE_GLOBAL_RKEY) ||
	    mthca_params.fast_reg == MTHCA_FAST_REG_OFF || mthca_global_key_is_a_setting(ibpd))
		return 0;
	ibdev_warn_ratelimited(ibpd->device,
			       "%s: refusing a key to all of the host's memory: load ib_mthca with fast_reg=0 to allow that\n",
			       ibpd->res.kern_name);
	return -EPERM;
}

int mthca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct mthca_hca *hca = to_hca(ibpd->device);
	struct mthca_pd *pd = to_mthca_pd(ibpd);
	struct mthca_alloc_pd_resp resp = {};
	int err;

	err = ib_is_udata_in_empty(udata);
	if (err)
		return mthca_refuse_udata(ibpd->device, err);
	err = mthca_check_global_key(ibpd) ?: mthca_admit_pd(ibpd);
	if (err)
		return err;
	err = mthca_id_alloc(&hca->pds, &pd->pdn, udata);
	if (err)
		return mthca_refuse(ibpd->device, err, "alloc_pd: no free PD number\n");

	resp.pdn = pd->pdn;
	if (udata)
		err = ib_respond_udata(udata, resp);
	else
		err = mthca_create_physical_region(hca, &pd->physical, pd->pdn);
	if (err) {
		mthca_id_free(&hca->pds, pd->pdn);
		return mthca_refuse(ibpd->device, err, "alloc_pd failed: %d\n", err);
	}
	return 0;
}

int mthca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct mthca_hca *hca = to_hca(ibpd->device);
	struct mthca_pd *pd = to_mthca_pd(ibpd);

	mthca_dismiss_pd(ibpd);
	if (pd->physical.enabled)
		mthca_mpt_revoke(hca, &pd->physical);
	mthca_id_free(&hca->pds, pd->pdn);
	return 0;
}
