// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Address handles (wqe.md section 8). The kernel never hears of them. */
#include <config.h>

#include <string.h>

#include "mthca.h"

#define GIDS_PER_PORT 32
#define LANE_MBPS 2500
#define SPEED_SDR 1

/* No rate of verbs, but stock passes it on, and all firmware has this code. */
#define CARDS_SLOW_RATE 1

/* Tavor mode: a place in registered memory from which the card reads a vector. */
struct mthca_av_home {
	struct mthca_av_home *next_free;
	struct mthca_av_page *page;
};

/* It counts against the memlock limit, so it goes with its last handle. */
struct mthca_av_page {
	struct list_node entry;		/* in its PD's list, unless it is full */
	struct mthca_av_home *free;
	unsigned int used;
	struct mthca_buf buf;
	struct mthca_av_home homes[];
};

static void free_page(struct mthca_av_page *page)
{
	mthca_buf_free(&page->buf);
	free(page);
}

static int add_page(struct mthca_pd *pd)
{
	size_t count = mthca_page_size() / sizeof(struct mthca_av);
	struct mthca_av_page *page;
	int err;

	page = calloc(1, sizeof(*page) + count * sizeof(page->homes[0]));
	if (!page)
		return ENOMEM;

	err = mthca_buf_alloc(&page->buf, NULL, MTHCA_BUF_INTERNAL,
			      mthca_page_size());
	if (!err)
		err = mthca_buf_register(&page->buf, pd);
	if (err) {
		free_page(page);
		return err;
	}

	while (count--) {
		page->homes[count] = (struct mthca_av_home){ page->free, page };
		page->free = &page->homes[count];
	}
	list_add(&pd->av_pages, &page->entry);
	return 0;
}

static struct mthca_av_home *take_home(struct mthca_av_page *page)
{
	struct mthca_av_home *home = page->free;

	page->free = home->next_free;
	page->used++;
	if (!page->free)
		list_del(&page->entry);
	return home;
}

static void put_home(struct mthca_pd *pd, struct mthca_av_home *home)
{
	struct mthca_av_page *page = home->page;

	pthread_mutex_lock(&pd->av_mutex);
	if (!page->free)
		list_add(&pd->av_pages, &page->entry);
	home->next_free = page->free;
	page->free = home;
	if (!--page->used) {
		list_del(&page->entry);
		free_page(page);
	}
	pthread_mutex_unlock(&pd->av_mutex);
}

/* Moves the vector out of the handle and leaves a pointer in its place. */
static int house_vector(struct mthca_pd *pd, struct mthca_ah *ah)
{
	struct mthca_av_page *page;
	struct mthca_av *av;
	int err;

	pthread_mutex_lock(&pd->av_mutex);
	err = list_empty(&pd->av_pages) ? add_page(pd) : 0;
	if (!err)
		ah->home = take_home(list_top(&pd->av_pages, struct mthca_av_page, entry));
	pthread_mutex_unlock(&pd->av_mutex);
	if (err)
		return err;

	page = ah->home->page;
	av = (struct mthca_av *)page->buf.addr + (ah->home - page->homes);
	*av = ah->av;
	ah->av_pointer = (struct mthca_av_pointer){
		.lkey = htobe32(page->buf.mr.ibv_mr.lkey),
		.addr = htobe64((uintptr_t)av),
	};
	return 0;
}

/* In multiples of 2.5 Gb/s. Speeds are coded as their multiple, widths not. */
static unsigned int port_rate(const struct ibv_port_attr *port)
{
	static const uint8_t lanes[] = { [1] = 1, [2] = 4, [4] = 8, [8] = 12 };

	if (port->active_width >= sizeof(lanes))
		return 0;
	return lanes[port->active_width] * port->active_speed;
}

static enum mthca_rate memfree_rate(unsigned int wanted, unsigned int full)
{
	if (full <= 2 * wanted)
		return MTHCA_RATE_MEMFREE_HALF;
	if (full <= 4 * wanted)
		return MTHCA_RATE_MEMFREE_QUARTER;
	return MTHCA_RATE_MEMFREE_EIGHTH;
}

/* A link can retrain. Asking costs a firmware command, so our driver shows it instead. */
static int read_link(struct mthca_context *ctx, uint8_t number, struct ibv_port_attr *port)
{
	if (number <= sizeof(ctx->status->active_width)) {
		port->active_width = ctx->status->active_width[number - 1];
		port->active_speed = ctx->status->active_speed[number - 1];
	}
	if (port->active_width && port->active_speed)
		return 0;

	/* This call passes the structure's size, which differs between releases. */
	return ibv_query_port(&ctx->verbs.context, number, port);
}

static int choose_rate(struct mthca_context *ctx,
		       const struct ibv_ah_attr *attr, enum mthca_rate *rate)
{
	int mbps = ibv_rate_to_mbps(attr->static_rate);
	struct ibv_port_attr port = {};
	unsigned int wanted;
	int err;

	*rate = attr->static_rate == CARDS_SLOW_RATE ? CARDS_SLOW_RATE : MTHCA_RATE_FULL;
	if (mbps < LANE_MBPS)
		return 0;

	err = read_link(ctx, attr->port_num, &port);
	if (err)
		return err;

	wanted = mbps / LANE_MBPS;
	if (wanted >= port_rate(&port))
		return 0;

	/*
	 * Only the kernel knows which codes the firmware has. All have 2.5 Gb/s
	 * on an SDR link, and we infer from a DDR link that a mem-free card's
	 * firmware is recent enough to have the rest.
	 */
	if (!ctx->memfree)
		*rate = MTHCA_RATE_TAVOR_2_5_GBPS;
	else if (port.active_speed == SPEED_SDR)
		*rate = MTHCA_RATE_MEMFREE_QUARTER;
	else
		*rate = memfree_rate(wanted, port_rate(&port));
	return 0;
}

static int check_route(struct mthca_context *ctx, const struct ibv_ah_attr *attr)
{
	struct ibv_context *ibctx = &ctx->verbs.context;

	if (!attr->port_num || attr->port_num > ctx->limits.phys_port_cnt)
		return mthca_refuse(ibctx, EINVAL, "there is no port %u",
				    attr->port_num);
	if (attr->is_global && attr->grh.sgid_index >= GIDS_PER_PORT)
		return mthca_refuse(ibctx, EINVAL, "there is no GID of index %u",
				    attr->grh.sgid_index);
	return 0;
}

/* A value that is too wide for its field keeps its low bits. */
static void encode(struct mthca_av *av, const struct ibv_ah_attr *attr,
		   uint32_t pdn, enum mthca_rate rate)
{
	const struct ibv_global_route *grh = &attr->grh;
	uint32_t gid_index;

	av->port_pd = htobe32(FIELD_PREP(MTHCA_AV_PORT, attr->port_num) |
			      FIELD_PREP(MTHCA_AV_PD, pdn));
	av->lid = htobe32(FIELD_PREP(MTHCA_AV_PATH_BITS, attr->src_path_bits) |
			  FIELD_PREP(MTHCA_AV_DLID, attr->dlid));
	av->route = htobe32(FIELD_PREP(MTHCA_AV_MAX_MSG, MTHCA_AV_MAX_MSG_2048) |
			    FIELD_PREP(MTHCA_AV_RATE, rate));
	av->flow = htobe32(FIELD_PREP(MTHCA_AV_SL, attr->sl));
	if (!attr->is_global) {
		av->dgid[3] = htobe32(MTHCA_AV_NO_GRH_DGID);
		return;
	}

	gid_index = (attr->port_num - 1) * GIDS_PER_PORT + grh->sgid_index;
	av->lid |= htobe32(MTHCA_AV_GRH);
	av->route |= htobe32(FIELD_PREP(MTHCA_AV_GID_INDEX, gid_index) |
			     FIELD_PREP(MTHCA_AV_HOP_LIMIT, grh->hop_limit));
	av->flow |= htobe32(FIELD_PREP(MTHCA_AV_TCLASS, grh->traffic_class) |
			    FIELD_PREP(MTHCA_AV_FLOW_LABEL, grh->flow_label));
	memcpy(av->dgid, grh->dgid.raw, sizeof(av->dgid));
}

struct ibv_ah *mthca_ah_create(struct ibv_pd *ibpd, struct ibv_ah_attr *attr)
{
	struct mthca_context *ctx = mthca_context_of(ibpd->context);
	struct mthca_pd *pd = mthca_pd_of(ibpd);
	enum mthca_rate rate;
	struct mthca_ah *ah;
	int err;

	if (check_route(ctx, attr))
		return NULL;

	err = choose_rate(ctx, attr, &rate);
	if (err)
		return mthca_fail(err);

	ah = calloc(1, sizeof(*ah));
	if (!ah)
		return NULL;

	encode(&ah->av, attr, pd->number, rate);
	/* Such a handle needs nothing more of its PD, which may be freed first. */
	if (ctx->memfree)
		return &ah->ibv;

	err = house_vector(pd->base, ah);
	if (err) {
		free(ah);
		return mthca_fail(err);
	}

	atomic_fetch_add(&pd->users, 1);
	return &ah->ibv;
}

int mthca_ah_destroy(struct ibv_ah *ibah)
{
	struct mthca_pd *pd = mthca_pd_of(ibah->pd);
	struct mthca_ah *ah = mthca_ah_of(ibah);

	if (ah->home) {
		put_home(pd->base, ah->home);
		mthca_pd_put(pd);
	}
	free(ah);
	return 0;
}
