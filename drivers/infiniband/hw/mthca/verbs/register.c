// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Registering with the RDMA core, and following what it does to the device afterwards. */
#include <linux/dmapool.h>
#include <linux/rtnetlink.h>
#include <net/net_namespace.h>

#include "res/irq.h"
#include "verbs/device.h"
#include "verbs/fast_reg/fast_reg.h"
#include "verbs/mad.h"

static int mthca_client_add(struct ib_device *ibdev)
{
	struct mthca_dev *dev;

	if (ibdev->ops.driver_id != RDMA_DRIVER_MTHCA)
		return -EOPNOTSUPP;
	dev = to_mthca_dev(ibdev);
	dev->identity->net_cookie = read_pnet(&ibdev->coredev.rdma_net)->net_cookie;
	dev->client_err = mthca_start_traps(dev);
	return dev->client_err;
}

static void mthca_client_remove(struct ib_device *ibdev, void *client_data)
{
	mthca_stop_traps(to_mthca_dev(ibdev));
}

/*
 * To move a device to another network namespace, the core removes all of its
 * clients and adds them again. The trap agents must come and go with the MAD
 * layer, which is one of those, so the driver is a client of its own devices.
 */
struct ib_client mthca_client = {
	.name = KBUILD_MODNAME,
	.add = mthca_client_add,
	.remove = mthca_client_remove,
};

/*
 * Returns a reference to the namespace that the card was last in, or to the initial
 * one if that has ended.
 */
struct net *mthca_get_net(const struct mthca_identity *identity)
{
	struct net *net, *found = NULL;
	struct list_head *link;

	/* for_each_net() takes the list's head for a misaligned struct net, which UBSAN reports. */
	down_read(&net_rwsem);
	list_for_each(link, &net_namespace_list) {
		net = list_entry(link, struct net, list);
		if (net->net_cookie == identity->net_cookie)
			found = maybe_get_net(net);
	}
	up_read(&net_rwsem);
	return found ? found : get_net(&init_net);
}

static int mthca_init_node_data(struct mthca_dev *dev)
{
	struct ib_device *ibdev = &dev->ibdev;
	int err;

	err = mthca_smp_get(dev, 1, IB_SMP_ATTR_NODE_INFO, 0, &dev->node, sizeof(dev->node));
	if (err)
		return err;
	err = mthca_smp_get(dev, 1, IB_SMP_ATTR_NODE_DESC, 0, ibdev->node_desc,
			    sizeof(ibdev->node_desc));
	if (err)
		return err;

	if (dev->identity->has_node_desc)
		memcpy(ibdev->node_desc, dev->identity->node_desc, sizeof(ibdev->node_desc));
	if (dev->hca.memfree)
		dev->hca.revision = be32_to_cpu(dev->node.revision);
	ibdev->node_guid = dev->node.node_guid;
	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->phys_port_cnt = dev->hca.limits.ports;
	ibdev->num_comp_vectors = mthca_comp_vectors(&dev->hca);
	ibdev->dev.parent = dev->hca.fw.dev;
	return 0;
}

/* The core takes the name as a format, and an administrator may have put % in it. */
static int mthca_register_as(struct mthca_dev *dev, const char *name)
{
	char format[2 * IB_DEVICE_NAME_MAX], *end = format;

	for (; *name; name++) {
		if (*name == '%')
			*end++ = '%';
		*end++ = *name;
	}
	*end = '\0';
	return ib_register_device(&dev->ibdev, format, dev->hca.fw.dev);
}

/**
 * mthca_register_device() - register a started card with the RDMA core
 * @hca: the card
 *
 * Context: Process context. &mthca_card.lock is held. The core's clients call
 * verbs before this returns.
 * Return: 0, or a negative errno.
 */
int mthca_register_device(struct mthca_hca *hca)
{
	struct mthca_dev *dev = hca_to_dev(hca);
	int err;

	err = mthca_init_node_data(dev);
	if (err)
		return err;
	mthca_set_ops(dev);

	dev->av_pool = dma_pool_create("mthca_av", hca->fw.dev, sizeof(struct mthca_av),
				       sizeof(struct mthca_av), 0);
	if (!dev->av_pool)
		return -ENOMEM;

	INIT_IB_EVENT_HANDLER(&dev->core_events, &dev->ibdev, mthca_core_event_done);
	ib_register_event_handler(&dev->core_events);
	err = mthca_register_as(dev, dev->identity->name);
	if (err == -ENFILE)
		err = ib_register_device(&dev->ibdev, "mthca%d", hca->fw.dev);
	if (err) {
		ib_unregister_event_handler(&dev->core_events);
		dma_pool_destroy(dev->av_pool);
		return err;
	}

	mthca_offer_end_registration(dev);

	/* The core ignores its clients' errors, but a card without a MAD layer is of no use. */
	err = dev->client_err;
	if (err)
		mthca_unregister_device(hca);
	return err;
}

/**
 * mthca_unregister_device() - take the device from its consumers
 * @hca: the card
 *
 * Context: Process context. &mthca_card.lock is held. Waits for kernel
 * consumers, but for no process.
 */
void mthca_unregister_device(struct mthca_hca *hca)
{
	struct mthca_dev *dev = hca_to_dev(hca);

	/*
	 * The consumer of a failed CQ would wait for ever to drain it. Stopping the
	 * card makes the driver flush its work in software.
	 */
	if (READ_ONCE(dev->kernel_cq_failed))
		mthca_fw_fail(&hca->fw, "a CQ of the kernel has failed");

	/* Consumers hear of a dead card before they are told to let go of it. */
	flush_work(&dev->notify_work);
	if (mthca_is_flushing(dev))
		flush_workqueue(ib_wq);
	ib_unregister_device(&dev->ibdev);
	ib_unregister_event_handler(&dev->core_events);
	strscpy(dev->identity->name, dev_name(&dev->ibdev.dev), sizeof(dev->identity->name));
	dma_pool_destroy(dev->av_pool);
}
