// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* QP0 and QP1, whose packets software builds down to the last header bit. */
#include <rdma/ib_cache.h>
#include <rdma/ib_pack.h>

#include "verbs/ah.h"
#include "verbs/device.h"
#include "verbs/post.h"
#include "verbs/qp.h"
#include "verbs/special.h"

#define MAX_PAYLOAD	2048
#define MANAGEMENT_VL	15
#define USE_OWN_QKEY	BIT(31)

static void mthca_mlx_address_packet(const struct mthca_ah *ah, bool smi,
				     struct ib_ud_header *header)
{
	const struct mthca_av *av = &ah->av;

	header->lrh.virtual_lane = smi ? MANAGEMENT_VL : 0;
	header->lrh.service_level = be32_get_bits(av->flow, MTHCA_AV_SL);
	header->lrh.destination_lid = cpu_to_be16(be32_get_bits(av->lid, MTHCA_AV_DLID));
	/* Unless it is permissive, the card adds the port's base LID. */
	if (header->lrh.destination_lid == IB_LID_PERMISSIVE)
		header->lrh.source_lid = IB_LID_PERMISSIVE;
	else
		header->lrh.source_lid = cpu_to_be16(be32_get_bits(av->lid, MTHCA_AV_PATH_BITS));

	if (!header->grh_present)
		return;
	header->grh.traffic_class = be32_get_bits(av->flow, MTHCA_AV_TCLASS);
	header->grh.flow_label = av->flow & cpu_to_be32(MTHCA_AV_FLOW_LABEL);
	header->grh.hop_limit = be32_get_bits(av->route, MTHCA_AV_HOP_LIMIT);
	header->grh.source_gid = ah->ibah.sgid_attr->gid;
	memcpy(header->grh.destination_gid.raw, av->dgid, sizeof(av->dgid));
}

static int mthca_mlx_build_header(struct mthca_qp *qp, const struct ib_ud_wr *wr, u32 payload,
				  struct ib_ud_header *header)
{
	const struct mthca_ah *ah = to_mthca_ah(wr->ah);
	bool imm = wr->wr.opcode == IB_WR_SEND_WITH_IMM;
	bool smi = qp->ibqp.qp_type == IB_QPT_SMI;
	u16 pkey;
	int err;

	err = ib_get_cached_pkey(qp->ibqp.device, qp->port,
				 smi ? qp->settings.pkey_index : wr->pkey_index, &pkey);
	if (err)
		return err;

	/* The core leaves immediate data out of the lengths. */
	ib_ud_header_init(payload + (imm ? sizeof(header->immediate_data) : 0), true, false, false,
			  !!(ah->av.lid & cpu_to_be32(MTHCA_AV_GRH)), 0, false, imm, header);
	mthca_mlx_address_packet(ah, smi, header);
	header->bth.solicited_event = !!(wr->wr.send_flags & IB_SEND_SOLICITED);
	header->bth.pkey = cpu_to_be16(pkey);
	header->bth.destination_qpn = cpu_to_be32(wr->remote_qpn & MTHCA_NUMBER_MASK);
	header->bth.psn = cpu_to_be32(qp->send_psn++ & MTHCA_NUMBER_MASK);
	header->deth.qkey =
		cpu_to_be32(wr->remote_qkey & USE_OWN_QKEY ? qp->settings.qkey : wr->remote_qkey);
	header->deth.source_qpn = cpu_to_be32(qp->ibqp.qp_num);
	if (imm)
		header->immediate_data = wr->wr.ex.imm_data;
	return 0;
}

static void mthca_mlx_write_control(struct mthca_wqe_header *wqe, const struct ib_unpacked_lrh *lrh,
				    bool signaled)
{
	wqe->flags = cpu_to_be32(FIELD_PREP(MTHCA_MLX_SL, lrh->service_level) |
				 FIELD_PREP(MTHCA_MLX_VL15, lrh->virtual_lane == MANAGEMENT_VL) |
				 FIELD_PREP(MTHCA_MLX_KEEP_SLID,
					    lrh->source_lid == IB_LID_PERMISSIVE) |
				 FIELD_PREP(MTHCA_WQE_SIGNALED, signaled));
	wqe->imm = be32_encode_bits(be16_to_cpu(lrh->destination_lid), MTHCA_MLX_DLID);
}

/* Headers, the caller's data, then padding and room for the ICRC. Returns the units. */
int mthca_write_special(struct mthca_qp *qp, const struct ib_send_wr *wr,
			struct mthca_wqe_header *wqe)
{
	u32 offset = (qp->sq.head - qp->sq.slots) * MTHCA_HEADER_STRIDE;
	struct mthca_wqe_data *data = (void *)(wqe + 1);
	struct ib_ud_header header;
	u64 payload = 0;
	int i, err;

	for (i = 0; i < wr->num_sge; i++)
		payload += wr->sg_list[i].length;
	if (payload > MAX_PAYLOAD)
		return mthca_refuse(qp->ibqp.device, -EINVAL,
				    "post_send: %llu bytes exceed the MTU\n", payload);
	err = mthca_mlx_build_header(qp, ud_wr(wr), payload, &header);
	if (err)
		return mthca_refuse(qp->ibqp.device, err, "post_send: no P_Key at that index\n");

	mthca_mlx_write_control(wqe, &header.lrh, wr->send_flags & IB_SEND_SIGNALED);
	data->length = cpu_to_be32(ib_ud_header_pack(&header, mthca_buf_at(&qp->headers, offset)));
	data->lkey = cpu_to_be32(qp->ibqp.pd->local_dma_lkey);
	data->addr = cpu_to_be64(mthca_buf_dma(&qp->headers, offset));

	data = mthca_write_sges(data + 1, wr->sg_list, wr->num_sge);
	*data = (struct mthca_wqe_data){
		.length = cpu_to_be32(MTHCA_INLINE | (header.bth.pad_count + IB_ICRC_BYTES)),
	};
	return mthca_wqe_units(wqe, data + 1);
}

int mthca_enable_special_qps(struct mthca_hca *hca)
{
	int err;

	err = mthca_cmd_conf_special_qp(&hca->fw, MTHCA_SPECIAL_SMI, hca->first_special_qpn);
	if (err)
		return err;
	err = mthca_cmd_conf_special_qp(&hca->fw, MTHCA_SPECIAL_GSI,
					hca->first_special_qpn + MTHCA_MAX_PORTS);
	if (err)
		mthca_cmd_conf_special_qp(&hca->fw, MTHCA_SPECIAL_SMI, 0);
	return err;
}

void mthca_disable_special_qps(struct mthca_hca *hca)
{
	u32 port_num;

	for (port_num = 1; port_num <= hca->limits.ports; port_num++)
		mthca_close_port(hca_to_dev(hca), port_num);
	mthca_cmd_conf_special_qp(&hca->fw, MTHCA_SPECIAL_SMI, 0);
	mthca_cmd_conf_special_qp(&hca->fw, MTHCA_SPECIAL_GSI, 0);
}
