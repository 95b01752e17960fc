// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* User contexts and protection domains. */
#include "verbs/context.h"
#include "verbs/device.h"
#include "verbs/fast_reg/fast_reg.h"

struct mthca_alloc_ucontext_resp mthca_ucontext_resp(const struct mthca_hca *hca)
{
	return (struct mthca_alloc_ucontext_resp){
		.qp_tab_size = hca->sizes.num_qp,
		.uarc_size = hca->mode->uarc_size,
	};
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

	mutex_init(&context->lock);
	xa_init(&context->regions);
	err = mthca_uar_alloc(hca, &context->uar);
	if (err)
		return mthca_refuse(ibcontext->device, err, "alloc_ucontext: no free UAR\n");
	mthca_offer_count_contexts(hca_to_dev(hca), 1);
	return 0;
}

void mthca_dealloc_ucontext(struct ib_ucontext *ibcontext)
{
	mthca_offer_count_contexts(to_mthca_dev(ibcontext->device), -1);
	mthca_uar_free(to_hca(ibcontext->device), &to_mthca_ucontext(ibcontext)->uar);
}

/* The RDMA core revokes the doorbell mappings by itself, but only if this operation exists. */
void mthca_disassociate_ucontext(struct ib_ucontext *ibcontext)
{
}

int mthca_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma)
{
	resource_size_t uars = pci_resource_start(to_hca(ibcontext->device)->pdev, MTHCA_BAR_UAR);

	if (vma->vm_pgoff)
		return mthca_refuse(ibcontext->device, -EINVAL, "mmap: the offset must be 0\n");
	return rdma_user_mmap_io(ibcontext, vma,
				 (uars >> PAGE_SHIFT) + to_mthca_ucontext(ibcontext)->uar.index,
				 PAGE_SIZE, pgprot_noncached(vma->vm_page_prot), NULL);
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
	err = mthca_id_alloc_for(&hca->pds, &pd->pdn, udata);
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
