// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Registering with the RDMA core, and following what it does to the device afterwards. */
#include <linux/dmapool.h>

#include "verbs/verbs.h"

static int mthca_client_add(struct ib_device *ibdev)
{
	struct mthca_dev *dev;

	if (ibdev->ops.driver_id != RDMA_DRIVER_MTHCA)
		return -EOPNOTSUPP;
	dev = to_mthca_dev(ibdev);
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

static int identify(struct mthca_dev *dev)
{
	struct ib_device *ibdev = &dev->ibdev;
	int err;

	err = mthca_smp_get(dev, 1, IB_SMP_ATTR_NODE_INFO, 0, &dev->node, sizeof(dev->node)) ?:
	      mthca_smp_get(dev, 1, IB_SMP_ATTR_NODE_DESC, 0, ibdev->node_desc,
			    sizeof(ibdev->node_desc));
	if (err)
		return err;

	if (dev->mode->revision_from_node_info)
		dev->hca.revision = be32_to_cpu(dev->node.revision);
	ibdev->node_guid = dev->node.node_guid;
	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->phys_port_cnt = dev->hca.limits.ports;
	ibdev->num_comp_vectors = mthca_comp_vectors(&dev->hca);
	ibdev->dev.parent = dev->hca.fw.dev;
	return 0;
}

int mthca_register(struct mthca_hca *hca)
{
	struct mthca_dev *dev = hca_to_dev(hca);
	char name[IB_DEVICE_NAME_MAX];
	int err;

	err = identify(dev);
	if (err)
		return err;
	mthca_set_ops(dev);

	dev->av_pool = dma_pool_create("mthca_av", hca->fw.dev, sizeof(struct mthca_av),
				       sizeof(struct mthca_av), 0);
	if (!dev->av_pool)
		return -ENOMEM;

	snprintf(name, sizeof(name), "mthca%u", dev->name_index);
	err = ib_register_device(&dev->ibdev, name, hca->fw.dev);
	if (err == -ENFILE)
		err = ib_register_device(&dev->ibdev, "mthca%d", hca->fw.dev);
	if (err) {
		dma_pool_destroy(dev->av_pool);
		return err;
	}

	/* The core ignores its clients' errors, but a card without a MAD layer is of no use. */
	err = dev->client_err;
	if (err)
		mthca_unregister(hca);
	return err;
}

void mthca_unregister(struct mthca_hca *hca)
{
	struct mthca_dev *dev = hca_to_dev(hca);

	/* Consumers hear of a dead card before they are told to let go of it. */
	flush_work(&dev->notify_work);
	ib_unregister_device(&dev->ibdev);
	dma_pool_destroy(dev->av_pool);
}
