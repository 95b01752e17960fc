// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <netinet/in.h>
#include <string.h>
#include <sys/param.h>

#include "check.h"
#include "options.h"
#include "port.h"

#define HOP_LIMIT 64
#define ACK_TIMEOUT_1S 18
#define RNR_TIMER_1MS 14
#define READ_DEPTH 4

struct ibv_context *device_open(void)
{
	struct ibv_device **list = must(ibv_get_device_list(NULL));
	struct ibv_device **device = list;
	struct ibv_context *context;

	while (*device && options.device &&
	       strcmp(ibv_get_device_name(*device), options.device) != 0)
		device++;
	if (!*device)
		fail("no RDMA device %s", options.device ?: "found");
	context = must(ibv_open_device(*device));
	ibv_free_device_list(list);
	return context;
}

/* RoCE has no LIDs. Its link-local GID is often not configured, so prefer an IPv4 one. */
static int default_gid_index(const struct port *port)
{
	if (port->attr.link_layer != IBV_LINK_LAYER_ETHERNET)
		return NO_GID;

	for (int index = 0; index < port->attr.gid_tbl_len; index++) {
		union ibv_gid gid;

		if (!ibv_query_gid(port->context, port->num, index, &gid) &&
		    IN6_IS_ADDR_V4MAPPED(gid.raw))
			return index;
	}
	return 0;
}

void port_query(struct port *port, struct ibv_context *context, uint8_t num)
{
	*port = (struct port){ .context = context, .num = num };
	check_ok(ibv_query_device(context, &port->device));
	if (num > port->device.phys_port_cnt)
		fail("%s has no port %u", ibv_get_device_name(context->device), num);
	check_ok(ibv_query_port(context, num, &port->attr));

	port->gid_index = options.gid_index == NO_GID ? default_gid_index(port) : options.gid_index;
	port->address.lid = port->attr.lid;
	if (ibv_query_gid(context, num, MAX(port->gid_index, 0), &port->address.gid))
		fail("port %u has no GID %d", num, MAX(port->gid_index, 0));
}

struct ibv_ah_attr port_path_to(const struct port *port, const struct address *to)
{
	struct ibv_ah_attr path = { .dlid = to->lid, .port_num = port->num };

	if (port->gid_index != NO_GID) {
		path.is_global = 1;
		path.grh.dgid = to->gid;
		path.grh.sgid_index = port->gid_index;
		path.grh.hop_limit = HOP_LIMIT;
	}
	return path;
}

struct ibv_qp_attr qp_attr_towards(const struct port *port, const struct address *to)
{
	int depth = MIN(port->device.max_qp_rd_atom, port->device.max_qp_init_rd_atom);

	return (struct ibv_qp_attr){
		.port_num = port->num,
		.qkey = QKEY,
		.qp_access_flags = REMOTE_ACCESS,
		.ah_attr = port_path_to(port, to),
		.path_mtu = port->attr.active_mtu,
		.max_rd_atomic = MIN(depth, READ_DEPTH),
		.max_dest_rd_atomic = MIN(depth, READ_DEPTH),
		.min_rnr_timer = RNR_TIMER_1MS,
		.timeout = ACK_TIMEOUT_1S,
		.retry_cnt = RETRY_MAX,
		.rnr_retry = RETRY_MAX,
	};
}

int qp_required_mask(enum ibv_qp_type type, enum ibv_qp_state state)
{
	enum {
		PLACE = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
		PEER = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
		RESPONDER = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		REQUESTER = IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			    IBV_QP_TIMEOUT,
	};
	static const int required[][IBV_QPS_RTS + 1] = {
		[IBV_QPT_RC] = { 0, PLACE | IBV_QP_ACCESS_FLAGS, PEER | RESPONDER,
				 IBV_QP_SQ_PSN | REQUESTER },
		[IBV_QPT_UC] = { 0, PLACE | IBV_QP_ACCESS_FLAGS, PEER, IBV_QP_SQ_PSN },
		[IBV_QPT_UD] = { 0, PLACE | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN },
	};

	return IBV_QP_STATE | (state <= IBV_QPS_RTS ? required[type][state] : 0);
}

void qp_raise(struct ibv_qp *qp, struct ibv_qp_attr attr, enum ibv_qp_state state)
{
	while (qp->state < state) {
		int error;

		attr.qp_state = qp->state + 1;
		error = ibv_modify_qp(qp, &attr, qp_required_mask(qp->qp_type, attr.qp_state));
		if (error)
			fail("moving a QP to state %d: %s", attr.qp_state, strerror(error));
	}
}

struct ibv_qp_attr qp_query(struct ibv_qp *qp, int mask)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	check_ok(ibv_query_qp(qp, &attr, mask, &init));
	return attr;
}
