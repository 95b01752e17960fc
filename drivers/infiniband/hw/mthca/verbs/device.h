/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The verbs layer's state: the device that the RDMA core sees. */
#ifndef MTHCA_VERBS_DEVICE_H
#define MTHCA_VERBS_DEVICE_H

#include <linux/xarray.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#include "res/hca.h"
#include "verbs/port.h"

/* What an administrator can change in a device, and expects to find after a reset. */
struct mthca_identity {
	char name[IB_DEVICE_NAME_MAX];
	char node_desc[IB_DEVICE_NODE_DESC_MAX];
	bool has_node_desc;
	u64 net_cookie;			/* a reference would keep the namespace from ending */
};

/* Lives from one reset of the card to the next. */
struct mthca_dev {
	struct ib_device ibdev;
	struct mthca_hca hca;
	const char *hca_type;
	struct mthca_identity *identity;

	/* By table index. Event handlers look objects up under their EQ's lock. */
	struct xarray qps;
	struct xarray cqs;
	struct xarray srqs;
	struct mutex objects_lock;	/* keeps notify_work from objects that are leaving those */
	struct work_struct notify_work;
	unsigned long overflowed_eqs;
	struct xarray contexts;		/* by UAR index */
	bool flushing;			/* the card is dead, and none of its QPs moves data */
	bool kernel_cq_failed;

	struct mthca_port ports[MTHCA_MAX_PORTS];
	atomic_t smp_generation;
	struct ib_event_handler core_events;
	struct mutex desc_lock;		/* protects ibdev.node_desc */
	struct mutex trap_lock;		/* protects each port's trap_agents */
	int client_err;
	struct ib_node_info node;
	struct dma_pool *av_pool;
	struct mthca_fast_reg *fast_reg;	/* NULL if it is turned off */
};

#define to_mthca_dev(ptr)	container_of(ptr, struct mthca_dev, ibdev)
#define hca_to_dev(ptr)		container_of(ptr, struct mthca_dev, hca)

/* Evaluates to @err, and says why through dynamic debug. */
#define mthca_refuse(ibdev, err, fmt, ...)		\
({							\
	ibdev_dbg(ibdev, fmt, ##__VA_ARGS__);		\
	(err);						\
})

#define mthca_refuse_udata(ibdev, err) \
	mthca_refuse(ibdev, err, "%s: the provider's private data is unusable\n", __func__)

static inline struct mthca_hca *to_hca(struct ib_device *ibdev)
{
	return &to_mthca_dev(ibdev)->hca;
}

/* Whether software completes the kernel's work requests, as flushed */
static inline bool mthca_is_flushing(const struct mthca_dev *dev)
{
	/* Pairs with mthca_begin_flushing(): who sees this may give buffers back. */
	return smp_load_acquire(&dev->flushing);
}

/*
 * A dead card completes nothing, so software must tell consumers of new work.
 * Either this sees the death, or mthca_notify_work() sees the caller's stores.
 */
static __always_inline void mthca_notify_if_dead(struct mthca_dev *dev)
{
	if (unlikely(READ_ONCE(dev->hca.fw.dead)))
		queue_work(system_long_wq, &dev->notify_work);
}

static inline struct mthca_port *mthca_port(struct mthca_dev *dev, u32 port_num)
{
	return &dev->ports[port_num - 1];
}

extern struct ib_client mthca_client;

void mthca_format_version(u64 version, char *text);
void mthca_set_ops(struct mthca_dev *dev);
void mthca_dev_init(struct mthca_dev *dev);
struct net *mthca_get_net(const struct mthca_identity *identity);
int mthca_register_device(struct mthca_hca *hca);
void mthca_unregister_device(struct mthca_hca *hca);

#endif /* MTHCA_VERBS_DEVICE_H */
