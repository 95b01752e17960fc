// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Relaying management datagrams between the wire and firmware's agents. */
#include <rdma/ib_mad.h>

#include "hw/cqe.h"
#include "verbs/device.h"
#include "verbs/mad.h"

#define MELLANOX_CLASS_1	0x09
#define MELLANOX_CLASS_2	0x0a
#define CLIENT_REREGISTER	BIT(7)

static bool mthca_is_smp(const struct ib_mad_hdr *hdr)
{
	return hdr->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
	       hdr->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
}

static bool mthca_firmware_handles(const struct ib_mad_hdr *hdr)
{
	bool get_or_set = hdr->method == IB_MGMT_METHOD_GET || hdr->method == IB_MGMT_METHOD_SET;

	if (mthca_is_smp(hdr))
		return (get_or_set || hdr->method == IB_MGMT_METHOD_TRAP_REPRESS) &&
		       hdr->attr_id != IB_SMP_ATTR_SM_INFO &&
		       (hdr->attr_id & IB_SMP_ATTR_VENDOR_MASK) != IB_SMP_ATTR_VENDOR_MASK;
	return get_or_set && (hdr->mgmt_class == IB_MGMT_CLASS_PERF_MGMT ||
			      hdr->mgmt_class == MELLANOX_CLASS_1 ||
			      hdr->mgmt_class == MELLANOX_CLASS_2);
}

static void mthca_describe_sender(struct mthca_mad_request *request, const struct ib_wc *wc,
				  const struct ib_grh *grh)
{
	request->local_qpn = cpu_to_be32(wc->qp->qp_num);
	request->source_qpn = cpu_to_be32(wc->src_qp & MTHCA_NUMBER_MASK);
	request->source = be32_encode_bits(wc->sl, MTHCA_CQE_SL) |
			  be32_encode_bits(wc->dlid_path_bits, MTHCA_CQE_PATH_BITS) |
			  be32_encode_bits(ib_lid_cpu16(wc->slid), MTHCA_CQE_SLID);
	request->pkey_index = cpu_to_be32(wc->pkey_index);
	if (grh && (wc->wc_flags & IB_WC_GRH)) {
		request->source |= cpu_to_be32(MTHCA_CQE_GRH);
		memcpy(request->grh, grh, sizeof(request->grh));
	}
}

static int mthca_mad_to_firmware(struct mthca_dev *dev, int flags, u32 port_num,
				 const struct ib_wc *wc, const struct ib_grh *grh,
				 const struct ib_mad *in, struct ib_mad *out)
{
	struct mthca_mad_request request = {};
	u32 modifier = port_num;
	u8 op_modifier = 0;

	memcpy(request.mad, in, sizeof(request.mad));
	/* A failed key check raises a trap that must name the sender. */
	if (!wc || (flags & IB_MAD_IGNORE_MKEY))
		op_modifier |= MTHCA_MAD_IFC_NO_MKEY;
	if (!wc || (flags & IB_MAD_IGNORE_BKEY))
		op_modifier |= MTHCA_MAD_IFC_NO_BKEY;
	if (wc) {
		mthca_describe_sender(&request, wc, grh);
		op_modifier |= MTHCA_MAD_IFC_HAS_SOURCE;
		modifier |= FIELD_PREP(MTHCA_MAD_IFC_SLID, ib_lid_cpu16(wc->slid));
	}
	return mthca_cmd_mad_ifc(&dev->hca.fw, modifier, op_modifier, &request, out);
}

/* What a Set is about to change, for which the card raises no event. */
struct mthca_set_snoop {
	u32 port_num;
	bool port_info;
	struct ib_port_info before;
};

static void mthca_snoop_set(struct mthca_dev *dev, u32 port_num, const struct ib_smp *smp,
			    struct mthca_set_snoop *snoop)
{
	snoop->port_num = port_num;
	if (smp->attr_id != IB_SMP_ATTR_PORT_INFO)
		return;
	if (rdma_is_port_valid(&dev->ibdev, be32_to_cpu(smp->attr_mod)))
		snoop->port_num = be32_to_cpu(smp->attr_mod);
	snoop->port_info = !mthca_read_port_info(dev, snoop->port_num, &snoop->before);
}

static void mthca_report_set(struct mthca_dev *dev, const struct ib_smp *smp,
			     const struct mthca_set_snoop *snoop)
{
	struct ib_port_info asked, now;

	if (smp->attr_id == IB_SMP_ATTR_PKEY_TABLE)
		mthca_report_pkey_change(dev, snoop->port_num);
	if (smp->attr_id == IB_SMP_ATTR_GUID_INFO)
		mthca_report_port_event(dev, snoop->port_num, IB_EVENT_GID_CHANGE);
	if (!snoop->port_info || mthca_read_port_info(dev, snoop->port_num, &now))
		return;

	memcpy(&asked, smp->data, sizeof(asked));
	if (now.gid_prefix != snoop->before.gid_prefix)
		mthca_report_port_event(dev, snoop->port_num, IB_EVENT_GID_CHANGE);
	if (asked.clientrereg_resv_subnetto & CLIENT_REREGISTER)
		mthca_report_port_event(dev, snoop->port_num, IB_EVENT_CLIENT_REREGISTER);
	if (now.lid != snoop->before.lid)
		mthca_report_port_event(dev, snoop->port_num, IB_EVENT_LID_CHANGE);
}

static void mthca_finish_smp(struct mthca_dev *dev, struct ib_smp *reply)
{
	/* Firmware's own description cannot be changed. */
	if (!reply->status && reply->attr_id == IB_SMP_ATTR_NODE_DESC) {
		mutex_lock(&dev->desc_lock);
		memcpy(reply->data, dev->ibdev.node_desc, sizeof(reply->data));
		mutex_unlock(&dev->desc_lock);
	}
	if (reply->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		reply->status |= IB_SMP_DIRECTION;
}

int mthca_process_mad(struct ib_device *ibdev, int flags, u32 port_num,
		      const struct ib_wc *wc, const struct ib_grh *grh,
		      const struct ib_mad *in, struct ib_mad *out, size_t *out_size,
		      u16 *out_pkey_index)
{
	const struct ib_mad_hdr *hdr = &in->mad_hdr;
	bool set = mthca_is_smp(hdr) && hdr->method == IB_MGMT_METHOD_SET;
	struct mthca_dev *dev = to_mthca_dev(ibdev);
	struct mthca_set_snoop snoop = {};
	int err;

	if (hdr->method == IB_MGMT_METHOD_TRAP && wc && !wc->slid) {
		mthca_forward_trap(dev, port_num, in);
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	}
	if (!mthca_firmware_handles(hdr))
		return IB_MAD_RESULT_SUCCESS;

	if (set)
		mthca_snoop_set(dev, port_num, (const struct ib_smp *)in, &snoop);
	err = mthca_mad_to_firmware(dev, flags, port_num, wc, grh, in, out);
	if (err)
		return err == -EBADMSG ? IB_MAD_RESULT_SUCCESS : IB_MAD_RESULT_FAILURE;
	if (hdr->method == IB_MGMT_METHOD_TRAP_REPRESS)
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;

	if (set)
		mthca_tables_changed(dev);
	if (set && !out->mad_hdr.status)
		mthca_report_set(dev, (const struct ib_smp *)in, &snoop);
	if (mthca_is_smp(hdr))
		mthca_finish_smp(dev, (struct ib_smp *)out);
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}
