// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Sending firmware's traps to the subnet manager, as firmware cannot send packets. */
#include <rdma/ib_mad.h>

#include "verbs/device.h"
#include "verbs/mad.h"

static void mthca_free_trap(struct ib_mad_send_buf *trap)
{
	if (!IS_ERR(trap->ah))
		rdma_destroy_ah(trap->ah, RDMA_DESTROY_AH_SLEEPABLE);
	ib_free_send_mad(trap);
}

static void mthca_trap_sent(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	mthca_free_trap(wc->send_buf);
}

/* Firmware repeats a trap until it is repressed, so losing one is fine. */
void mthca_forward_trap(struct mthca_dev *dev, u32 port_num, const struct ib_mad *mad)
{
	u8 class = mad->mad_hdr.mgmt_class;
	u32 qpn = class == IB_MGMT_CLASS_SUBN_LID_ROUTED ? MTHCA_SPECIAL_SMI : MTHCA_SPECIAL_GSI;
	struct rdma_ah_attr route = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = port_num };
	struct mthca_port *port = mthca_port(dev, port_num);
	struct ib_mad_send_buf *trap;
	struct ib_mad_agent *agent;

	/* Traps are never directed-route, and the core would hand one straight back to us. */
	if (class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		return;

	mutex_lock(&port->lock);
	rdma_ah_set_dlid(&route, port->sm_lid);
	rdma_ah_set_sl(&route, port->sm_sl);
	mutex_unlock(&port->lock);

	guard(mutex)(&dev->trap_lock);
	agent = port->trap_agents[qpn];
	if (!agent || !rdma_ah_get_dlid(&route))
		return;

	trap = ib_create_send_mad(agent, qpn, 0, false, IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA,
				  GFP_KERNEL, IB_MGMT_BASE_VERSION);
	if (IS_ERR(trap))
		return;
	memcpy(trap->mad, mad, sizeof(*mad));

	trap->ah = rdma_create_ah(agent->qp->pd, &route, RDMA_CREATE_AH_SLEEPABLE);
	if (IS_ERR(trap->ah) || ib_post_send_mad(trap, NULL))
		mthca_free_trap(trap);
}

static void mthca_replace_agent(struct mthca_dev *dev, u32 port_num, int qpn,
				struct ib_mad_agent *agent)
{
	mutex_lock(&dev->trap_lock);
	swap(mthca_port(dev, port_num)->trap_agents[qpn], agent);
	mutex_unlock(&dev->trap_lock);
	if (agent)
		ib_unregister_mad_agent(agent);
}

void mthca_stop_traps(struct mthca_dev *dev)
{
	u32 port_num;
	int qpn;

	rdma_for_each_port(&dev->ibdev, port_num)
		for (qpn = 0; qpn < MTHCA_SPECIAL_TYPES; qpn++)
			mthca_replace_agent(dev, port_num, qpn, NULL);
}

int mthca_start_traps(struct mthca_dev *dev)
{
	struct ib_mad_agent *agent;
	enum ib_qp_type type;
	u32 port_num;
	int qpn;

	rdma_for_each_port(&dev->ibdev, port_num) {
		for (qpn = 0; qpn < MTHCA_SPECIAL_TYPES; qpn++) {
			type = qpn == MTHCA_SPECIAL_SMI ? IB_QPT_SMI : IB_QPT_GSI;
			agent = ib_register_mad_agent(&dev->ibdev, port_num, type, NULL, 0,
						      mthca_trap_sent, NULL, NULL, 0);
			if (IS_ERR(agent)) {
				mthca_stop_traps(dev);
				return PTR_ERR(agent);
			}
			mthca_replace_agent(dev, port_num, qpn, agent);
		}
	}
	return 0;
}
