// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* User contexts and protection domains. */
#include "verbs/verbs.h"

struct mthca_alloc_ucontext_resp mthca_ucontext_resp(const struct mthca_hca *hca)
{
	return (struct mthca_alloc_ucontext_resp){
		.qp_tab_size = hca->sizes.num_qp,
		.uarc_size = hca->mode->uarc_size,
	};
}

static int mthca_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	struct mthca_ucontext *context = to_mthca_ucontext(ibcontext);
	struct mthca_hca *hca = to_hca(ibcontext->device);
	struct mthca_alloc_ucontext_resp resp = mthca_ucontext_resp(hca);

	if (mthca_fw_dead(&hca->fw))
		return -EAGAIN;
	mutex_init(&context->lock);
	xa_init(&context->regions);
	return ib_is_udata_in_empty(udata) ?: ib_respond_udata(udata, resp) ?:
	       mthca_uar_alloc(hca, &context->uar);
}

static void mthca_dealloc_ucontext(struct ib_ucontext *ibcontext)
{
	mthca_uar_free(to_hca(ibcontext->device), &to_mthca_ucontext(ibcontext)->uar);
}

/* The core does the work, revoking the mapping, for drivers that have this. */
static void mthca_disassociate_ucontext(struct ib_ucontext *ibcontext)
{
}

static int mthca_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma)
{
	resource_size_t uars = pci_resource_start(to_hca(ibcontext->device)->pdev, MTHCA_BAR_UAR);

	if (vma->vm_pgoff)
		return -EINVAL;
	return rdma_user_mmap_io(ibcontext, vma,
				 (uars >> PAGE_SHIFT) + to_mthca_ucontext(ibcontext)->uar.index,
				 PAGE_SIZE, pgprot_noncached(vma->vm_page_prot), NULL);
}

static int mthca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct mthca_hca *hca = to_hca(ibpd->device);
	struct mthca_pd *pd = to_mthca_pd(ibpd);
	struct mthca_alloc_pd_resp resp = {};
	int err;

	err = ib_is_udata_in_empty(udata) ?: mthca_id_alloc_for(&hca->pds, &pd->pdn, udata);
	if (err)
		return err;

	resp.pdn = pd->pdn;
	err = udata ? ib_respond_udata(udata, resp) :
		      mthca_create_physical_region(hca, &pd->physical, pd->pdn);
	if (err)
		mthca_id_free(&hca->pds, pd->pdn);
	return err;
}

static int mthca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct mthca_hca *hca = to_hca(ibpd->device);
	struct mthca_pd *pd = to_mthca_pd(ibpd);

	if (pd->physical.enabled)
		mthca_mpt_revoke(hca, &pd->physical);
	mthca_id_free(&hca->pds, pd->pdn);
	return 0;
}

const struct ib_device_ops mthca_context_ops = {
	.alloc_pd = mthca_alloc_pd,
	.alloc_ucontext = mthca_alloc_ucontext,
	.dealloc_pd = mthca_dealloc_pd,
	.dealloc_ucontext = mthca_dealloc_ucontext,
	.disassociate_ucontext = mthca_disassociate_ucontext,
	.mmap = mthca_mmap,
	INIT_RDMA_OBJ_SIZE(ib_pd, mthca_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, mthca_ucontext, ibcontext),
};
