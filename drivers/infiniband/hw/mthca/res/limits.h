/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the card can do, by its firmware's account. */
#ifndef MTHCA_RES_LIMITS_H
#define MTHCA_RES_LIMITS_H

#include <linux/minmax.h>

#include "hw/init.h"

struct mthca_hca;

struct mthca_limits {
	u32 caps;		/* MTHCA_CAP_* */
	u32 link;		/* MTHCA_LIM_LINK, in place */
	u32 qp_wqes;
	u32 srq_wqes;
	u32 cq_entries;
	u32 wqe_size;
	u32 sges;
	u32 srq_sges;
	u32 requester_depth;
	u32 responder_depth;
	u32 reserved_pds;
	u32 min_page_shift;
	u32 log_mtt_entries;		/* mem-free */
	u16 rates;
	u16 gids;
	u16 pkeys;
	u8 ports;
	u8 ack_delay;
};

/* Firmware's logarithms can be anything. */
static inline u32 mthca_pow2_capped(u32 log, u32 max_log)
{
	return 1U << min(log, max_log);
}

int mthca_read_limits(struct mthca_hca *hca, const struct mthca_query_limits *raw);

#endif /* MTHCA_RES_LIMITS_H */
