// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Ports. Their attributes and tables come from firmware's subnet management agent. */
#include <rdma/ib_mad.h>

#include "verbs/context.h"
#include "verbs/device.h"

#define PKEYS_PER_BLOCK		(IB_SMP_DATA_SIZE / sizeof(__be16))
#define GUIDS_PER_BLOCK		(IB_SMP_DATA_SIZE / sizeof(__be64))

/* PortInfo packs most fields two to a byte. */
#define HIGH_NIBBLE		GENMASK(7, 4)
#define LOW_NIBBLE		GENMASK(3, 0)
#define PORT_INFO_LMC		GENMASK(2, 0)
#define PORT_INFO_TIMEOUT	GENMASK(4, 0)

/**
 * mthca_report_port_event() - pass an event of a port or of the device to consumers
 * @dev: the device
 * @port_num: the port, or 0 for the device
 * @type: the event
 *
 * The core delivers these later, which is safe only while the device is
 * registered. At other times the event is dropped.
 *
 * Context: Any context.
 */
void mthca_report_port_event(struct mthca_dev *dev, u32 port_num, enum ib_event_type type)
{
	struct ib_event event = { .device = &dev->ibdev, .event = type };

	if (!ib_device_try_get(&dev->ibdev))
		return;
	event.element.port_num = port_num;
	ib_dispatch_event(&event);
	ib_device_put(&dev->ibdev);
}

/*
 * The core reads the P_Key table again for each event, in work items that can overtake one
 * another, and keeps what the last to finish has read. So after any that overlapped it gets
 * one more event, alone.
 */
void mthca_report_pkey_change(struct mthca_dev *dev, u32 port_num)
{
	struct mthca_port *port = mthca_port(dev, port_num);

	/* An event that is dropped must not count. */
	if (!ib_device_try_get(&dev->ibdev))
		return;
	if (atomic_inc_return(&port->pkey_updates) > 1)
		WRITE_ONCE(port->pkey_updates_overlapped, true);
	mthca_report_port_event(dev, port_num, IB_EVENT_PKEY_CHANGE);
	ib_device_put(&dev->ibdev);
}

/* The core calls this once it has updated its cache for an event. */
void mthca_core_event_done(struct ib_event_handler *handler, struct ib_event *event)
{
	struct mthca_dev *dev = to_mthca_dev(handler->device);
	struct mthca_port *port;

	if (event->event != IB_EVENT_PKEY_CHANGE)
		return;
	port = mthca_port(dev, event->element.port_num);
	if (!atomic_dec_if_positive(&port->pkey_updates) &&
	    READ_ONCE(port->pkey_updates_overlapped)) {
		WRITE_ONCE(port->pkey_updates_overlapped, false);
		mthca_report_pkey_change(dev, event->element.port_num);
	}
}

/**
 * mthca_smp_get() - ask firmware's subnet management agent for an attribute
 * @dev: the device
 * @port_num: the port, counted from 1
 * @attr: IB_SMP_ATTR_*
 * @modifier: the attribute modifier
 * @data: where the attribute goes
 * @size: how many of its bytes are wanted
 *
 * Context: Process context. Runs a command.
 * Return: 0, or a negative errno.
 */
int mthca_smp_get(struct mthca_dev *dev, u32 port_num, __be16 attr, u32 modifier,
		  void *data, size_t size)
{
	struct mthca_mad_request request = {};
	struct ib_smp *smp = (struct ib_smp *)request.mad;
	int err;

	ib_init_query_mad(smp);
	smp->attr_id = attr;
	smp->attr_mod = cpu_to_be32(modifier);
	err = mthca_cmd_mad_ifc(&dev->hca.fw, port_num,
				MTHCA_MAD_IFC_NO_MKEY | MTHCA_MAD_IFC_NO_BKEY, &request, smp);
	if (err)
		return err;
	if (smp->status & ~IB_SMP_DIRECTION) {
		dev_err_ratelimited(dev->hca.fw.dev,
				    "firmware refuses attribute %#x of port %u: MAD status %#x\n",
				    be16_to_cpu(attr), port_num, be16_to_cpu(smp->status));
		return -EIO;
	}
	memcpy(data, smp->data, size);
	return 0;
}

/* Every Set passes through the driver, so it knows when a cached block is stale. */
void mthca_tables_changed(struct mthca_dev *dev)
{
	atomic_inc(&dev->smp_generation);
}

/* The core reads tables an entry at a time, in order. The caller holds the port's lock. */
static int mthca_smp_cache_load(struct mthca_dev *dev, u32 port_num, struct mthca_smp_cache *cache,
				__be16 attr, u32 block)
{
	int err, generation = atomic_read(&dev->smp_generation);

	if (cache->generation == generation && cache->block == block)
		return 0;
	err = mthca_smp_get(dev, port_num, attr, block, cache->data, sizeof(cache->data));
	if (err)
		return err;
	cache->generation = generation;
	cache->block = block;
	return 0;
}

/* Also notes what static rates and traps depend on. */
int mthca_read_port_info(struct mthca_dev *dev, u32 port_num, struct ib_port_info *info)
{
	struct mthca_port *port = mthca_port(dev, port_num);
	int err;

	guard(mutex)(&port->lock);
	port->info.generation = 0;
	err = mthca_smp_cache_load(dev, port_num, &port->info, IB_SMP_ATTR_PORT_INFO, port_num);
	if (err)
		return err;

	*info = port->info.port_info;
	port->sm_lid = be16_to_cpu(info->sm_lid);
	port->sm_sl = FIELD_GET(LOW_NIBBLE, info->neighbormtu_mastersmsl);
	WRITE_ONCE(port->rate, ib_width_enum_to_int(info->link_width_active) *
		   (int)FIELD_GET(HIGH_NIBBLE, info->linkspeedactive_enabled));
	mthca_publish_link(dev, port_num, info->link_width_active,
			   FIELD_GET(HIGH_NIBBLE, info->linkspeedactive_enabled));
	return 0;
}

int mthca_query_port(struct ib_device *ibdev, u32 port_num, struct ib_port_attr *attr)
{
	struct mthca_dev *dev = to_mthca_dev(ibdev);
	struct ib_port_info info;
	int err;

	err = mthca_read_port_info(dev, port_num, &info);
	if (err)
		return err;

	attr->subnet_prefix = be64_to_cpu(info.gid_prefix);
	attr->state = FIELD_GET(LOW_NIBBLE, info.linkspeed_portstate);
	attr->phys_state = FIELD_GET(HIGH_NIBBLE, info.portphysstate_linkdown);
	attr->max_mtu = FIELD_GET(LOW_NIBBLE, info.inittypereply_mtucap);
	attr->active_mtu = FIELD_GET(HIGH_NIBBLE, info.neighbormtu_mastersmsl);
	attr->active_width = info.link_width_active;
	attr->active_speed = FIELD_GET(HIGH_NIBBLE, info.linkspeedactive_enabled);
	attr->max_vl_num = FIELD_GET(HIGH_NIBBLE, info.vlcap_inittype);
	attr->init_type_reply = FIELD_GET(HIGH_NIBBLE, info.inittypereply_mtucap);
	attr->port_cap_flags = be32_to_cpu(info.cap_mask);
	attr->lid = be16_to_cpu(info.lid);
	attr->lmc = FIELD_GET(PORT_INFO_LMC, info.mkeyprot_resv_lmc);
	attr->sm_lid = be16_to_cpu(info.sm_lid);
	attr->sm_sl = FIELD_GET(LOW_NIBBLE, info.neighbormtu_mastersmsl);
	attr->subnet_timeout = FIELD_GET(PORT_INFO_TIMEOUT, info.clientrereg_resv_subnetto);
	attr->bad_pkey_cntr = be16_to_cpu(info.pkey_violations);
	attr->qkey_viol_cntr = be16_to_cpu(info.qkey_violations);
	attr->gid_tbl_len = dev->hca.limits.gids;
	attr->pkey_tbl_len = dev->hca.limits.pkeys;
	attr->max_msg_sz = SZ_2G;
	return 0;
}

int mthca_query_pkey(struct ib_device *ibdev, u32 port_num, u16 index, u16 *pkey)
{
	struct mthca_dev *dev = to_mthca_dev(ibdev);
	struct mthca_port *port = mthca_port(dev, port_num);
	int err;

	if (index >= dev->hca.limits.pkeys)
		return mthca_refuse(ibdev, -EINVAL, "query_pkey: there is no index %u\n", index);

	guard(mutex)(&port->lock);
	err = mthca_smp_cache_load(dev, port_num, &port->pkeys, IB_SMP_ATTR_PKEY_TABLE,
				   index / PKEYS_PER_BLOCK);
	if (!err)
		*pkey = be16_to_cpu(port->pkeys.pkeys[index % PKEYS_PER_BLOCK]);
	return err;
}

int mthca_query_gid(struct ib_device *ibdev, u32 port_num, int index, union ib_gid *gid)
{
	struct mthca_dev *dev = to_mthca_dev(ibdev);
	struct mthca_port *port = mthca_port(dev, port_num);
	int err;

	if (index < 0 || index >= dev->hca.limits.gids)
		return mthca_refuse(ibdev, -EINVAL, "query_gid: there is no index %d\n", index);

	guard(mutex)(&port->lock);
	err = mthca_smp_cache_load(dev, port_num, &port->info, IB_SMP_ATTR_PORT_INFO, port_num);
	if (err)
		return err;
	err = mthca_smp_cache_load(dev, port_num, &port->guids, IB_SMP_ATTR_GUID_INFO,
				   index / GUIDS_PER_BLOCK);
	if (err)
		return err;
	gid->global.subnet_prefix = port->info.port_info.gid_prefix;
	gid->global.interface_id = port->guids.guids[index % GUIDS_PER_BLOCK];
	return 0;
}

int mthca_modify_port(struct ib_device *ibdev, u32 port_num, int mask,
		      struct ib_port_modify *change)
{
	struct mthca_dev *dev = to_mthca_dev(ibdev);
	struct mthca_set_port set = {};
	struct ib_port_info info;
	int err;

	/* SET_IB replaces the whole capability mask. */
	guard(mutex)(&mthca_port(dev, port_num)->lock);
	err = mthca_smp_get(dev, port_num, IB_SMP_ATTR_PORT_INFO, port_num, &info, sizeof(info));
	if (err)
		return err;

	if (mask & IB_PORT_RESET_QKEY_CNTR)
		set.flags = cpu_to_be32(MTHCA_PORT_CLEAR_QKEY_COUNT);
	set.capabilities = (info.cap_mask | cpu_to_be32(change->set_port_cap_mask)) &
			   ~cpu_to_be32(change->clr_port_cap_mask);
	return mthca_cmd_set_ib(&dev->hca.fw, port_num, &set);
}

int mthca_get_port_immutable(struct ib_device *ibdev, u32 port_num,
			     struct ib_port_immutable *immutable)
{
	immutable->pkey_tbl_len = to_hca(ibdev)->limits.pkeys;
	immutable->gid_tbl_len = to_hca(ibdev)->limits.gids;
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

int mthca_open_port(struct mthca_dev *dev, u32 port_num)
{
	const struct mthca_init_port init = {
		.link = cpu_to_be32(dev->hca.limits.link),
		.gids = cpu_to_be32(dev->hca.limits.gids),
		.pkeys = cpu_to_be32(dev->hca.limits.pkeys),
	};
	struct mthca_port *port = mthca_port(dev, port_num);
	int err;

	/* A move to another network namespace makes QP0 afresh, and leaves the port open. */
	mthca_close_port(dev, port_num);
	guard(mutex)(&port->lock);
	err = mthca_cmd_init_ib(&dev->hca.fw, port_num, &init);
	port->open = !err;
	mthca_tables_changed(dev);
	return err;
}

void mthca_close_port(struct mthca_dev *dev, u32 port_num)
{
	struct mthca_port *port = mthca_port(dev, port_num);

	guard(mutex)(&port->lock);
	if (port->open)
		mthca_cmd_close_ib(&dev->hca.fw, port_num);
	port->open = false;
}
