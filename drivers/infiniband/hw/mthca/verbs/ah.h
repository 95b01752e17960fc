/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Address handles, and the routes that QP paths share with them. */
#ifndef MTHCA_VERBS_AH_H
#define MTHCA_VERBS_AH_H

#include "verbs/device.h"

struct mthca_ah {
	struct ib_ah ibah;
	struct mthca_av av;
	enum ib_rate rate;
	/* The copy that a Tavor-mode card reads, in host memory or else in DDR */
	u64 card_addr;
	struct mthca_av *host_copy;
	u32 ddr_index;
};

#define to_mthca_ah(ptr)	container_of(ptr, struct mthca_ah, ibah)

int mthca_encode_route(struct mthca_dev *dev, const struct rdma_ah_attr *attr, u32 port_num,
		       struct mthca_av *av);
void mthca_decode_route(struct mthca_dev *dev, const struct mthca_av *av, enum ib_rate rate,
			struct rdma_ah_attr *attr);
int mthca_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
		    struct ib_udata *udata);
int mthca_destroy_ah(struct ib_ah *ibah, u32 flags);
int mthca_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr);

#endif /* MTHCA_VERBS_AH_H */
