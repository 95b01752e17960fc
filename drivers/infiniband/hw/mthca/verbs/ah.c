// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Address handles of kernel consumers, and the route that QP paths share with them. */
#include <linux/dmapool.h>

#include "verbs/ah.h"
#include "verbs/context.h"
#include "verbs/device.h"

/* The one code besides full rate that all firmware supports */
#define FALLBACK_RATE	1

/* Rates are multiples of 2.5 Gb/s, and @wanted is below the port's. */
static enum mthca_rate mthca_tavor_rate_code(int wanted)
{
	switch (mult_to_ib_rate(wanted)) {
	case IB_RATE_2_5_GBPS:
		return MTHCA_RATE_TAVOR_2_5_GBPS;
	case IB_RATE_5_GBPS:
		return MTHCA_RATE_TAVOR_5_GBPS;
	case IB_RATE_10_GBPS:
		return MTHCA_RATE_TAVOR_10_GBPS;
	default:
		return MTHCA_RATE_FULL;
	}
}

static enum mthca_rate mthca_memfree_rate_code(int wanted, int port_rate)
{
	if (port_rate <= 2 * wanted)
		return MTHCA_RATE_MEMFREE_HALF;
	if (port_rate <= 4 * wanted)
		return MTHCA_RATE_MEMFREE_QUARTER;
	return MTHCA_RATE_MEMFREE_EIGHTH;
}

static u32 mthca_rate_code(struct mthca_dev *dev, enum ib_rate rate, u32 port_num)
{
	int port_rate = READ_ONCE(mthca_port(dev, port_num)->rate);
	int wanted = ib_rate_to_mult(rate);
	enum mthca_rate code;

	if (wanted <= 0 || wanted >= port_rate)
		return MTHCA_RATE_FULL;
	code = dev->hca.memfree ? mthca_memfree_rate_code(wanted, port_rate) :
				  mthca_tavor_rate_code(wanted);
	return dev->hca.limits.rates & BIT(code) ? code : FALLBACK_RATE;
}

/* Fills a zeroed @av, except for its first word. A value that is too wide keeps its low bits. */
int mthca_encode_route(struct mthca_dev *dev, const struct rdma_ah_attr *attr, u32 port_num,
		       struct mthca_av *av)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);

	av->lid = be32_encode_bits(rdma_ah_get_path_bits(attr), MTHCA_AV_PATH_BITS) |
		  be32_encode_bits(rdma_ah_get_dlid(attr), MTHCA_AV_DLID);
	av->route = be32_encode_bits(mthca_rate_code(dev, rdma_ah_get_static_rate(attr), port_num),
				     MTHCA_AV_RATE);
	av->flow = be32_encode_bits(rdma_ah_get_sl(attr), MTHCA_AV_SL);
	if (!(rdma_ah_get_ah_flags(attr) & IB_AH_GRH))
		return 0;

	if (grh->sgid_index >= dev->hca.limits.gids)
		return mthca_refuse(&dev->ibdev, -EINVAL,
				    "sgid_index is %u, but a port has %u GIDs\n", grh->sgid_index,
				    dev->hca.limits.gids);
	av->lid |= cpu_to_be32(MTHCA_AV_GRH);
	av->route |= be32_encode_bits(grh->sgid_index, MTHCA_AV_GID_INDEX) |
		     be32_encode_bits(grh->hop_limit, MTHCA_AV_HOP_LIMIT);
	av->flow |= be32_encode_bits(grh->traffic_class, MTHCA_AV_TCLASS) |
		    be32_encode_bits(grh->flow_label, MTHCA_AV_FLOW_LABEL);
	memcpy(av->dgid, grh->dgid.raw, sizeof(av->dgid));
	return 0;
}

/* Fills a zeroed @attr. The rate's code is too coarse to give @rate back. */
void mthca_decode_route(struct mthca_dev *dev, const struct mthca_av *av, enum ib_rate rate,
			struct rdma_ah_attr *attr)
{
	u32 port_num = be32_get_bits(av->port_pd, MTHCA_AV_PORT);

	if (!rdma_is_port_valid(&dev->ibdev, port_num))
		return;

	attr->type = RDMA_AH_ATTR_TYPE_IB;
	rdma_ah_set_port_num(attr, port_num);
	rdma_ah_set_dlid(attr, be32_get_bits(av->lid, MTHCA_AV_DLID));
	rdma_ah_set_path_bits(attr, be32_get_bits(av->lid, MTHCA_AV_PATH_BITS));
	rdma_ah_set_sl(attr, be32_get_bits(av->flow, MTHCA_AV_SL));
	rdma_ah_set_static_rate(attr, rate);
	if (!(av->lid & cpu_to_be32(MTHCA_AV_GRH)))
		return;

	rdma_ah_set_grh(attr, NULL, be32_get_bits(av->flow, MTHCA_AV_FLOW_LABEL),
			be32_get_bits(av->route, MTHCA_AV_GID_INDEX) % dev->hca.limits.gids,
			be32_get_bits(av->route, MTHCA_AV_HOP_LIMIT),
			be32_get_bits(av->flow, MTHCA_AV_TCLASS));
	memcpy(rdma_ah_retrieve_grh(attr)->dgid.raw, av->dgid, sizeof(av->dgid));
}

/* The card reads its own memory faster than the host's. */
static int mthca_tavor_place_av(struct mthca_dev *dev, struct mthca_ah *ah, gfp_t gfp)
{
	struct mthca_hca *hca = &dev->hca;
	dma_addr_t dma;

	if (hca->ddr_avs && !mthca_id_alloc(&hca->avs, &ah->ddr_index, false)) {
		__iowrite32_copy(hca->ddr_avs + ah->ddr_index * sizeof(ah->av), &ah->av,
				 sizeof(ah->av) / sizeof(u32));
		ah->card_addr = mthca_table_addr(hca, MTHCA_TABLE_AV, ah->ddr_index);
		return 0;
	}

	ah->host_copy = dma_pool_alloc(dev->av_pool, gfp, &dma);
	if (!ah->host_copy)
		return -ENOMEM;
	*ah->host_copy = ah->av;
	ah->card_addr = dma;
	return 0;
}

int mthca_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
		    struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca_dev(ibah->device);
	u32 port_num = rdma_ah_get_port_num(init->ah_attr);
	struct mthca_ah *ah = to_mthca_ah(ibah);
	struct mthca_av *av = &ah->av;
	int err;

	err = mthca_encode_route(dev, init->ah_attr, port_num, av);
	if (err)
		return err;

	ah->rate = rdma_ah_get_static_rate(init->ah_attr);
	av->port_pd = be32_encode_bits(port_num, MTHCA_AV_PORT) |
		      be32_encode_bits(to_mthca_pd(ibah->pd)->pdn, MTHCA_AV_PD);
	av->route |= be32_encode_bits(MTHCA_AV_MAX_MSG_2048, MTHCA_AV_MAX_MSG);
	/* Unlike a QP's path, this indexes the GID tables of both ports as one. */
	if (av->lid & cpu_to_be32(MTHCA_AV_GRH))
		av->route |= be32_encode_bits((port_num - 1) * dev->hca.limits.gids,
					      MTHCA_AV_GID_INDEX);
	else
		av->dgid[3] = cpu_to_be32(MTHCA_AV_NO_GRH_DGID);

	if (dev->hca.memfree)
		return 0;
	return mthca_tavor_place_av(dev, ah, init->flags & RDMA_CREATE_AH_SLEEPABLE ? GFP_KERNEL :
									       GFP_ATOMIC);
}

int mthca_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	struct mthca_dev *dev = to_mthca_dev(ibah->device);
	struct mthca_ah *ah = to_mthca_ah(ibah);

	if (ah->host_copy)
		dma_pool_free(dev->av_pool, ah->host_copy, ah->card_addr);
	else if (!dev->hca.memfree)
		mthca_id_free(&dev->hca.avs, ah->ddr_index);
	return 0;
}

int mthca_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	struct mthca_ah *ah = to_mthca_ah(ibah);

	memset(attr, 0, sizeof(*attr));
	mthca_decode_route(to_mthca_dev(ibah->device), &ah->av, ah->rate, attr);
	return 0;
}
