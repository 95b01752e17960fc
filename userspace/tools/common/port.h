/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The port under test, and connecting QPs through it. */
#ifndef PORT_H
#define PORT_H

#include <errno.h>
#include <infiniband/verbs.h>

#define QKEY 0x1badcafe
#define PSN_MASK 0xffffff
#define GRH_BYTES 40
#define RETRY_MAX 7		/* for RNR retries: without end */
#define REMOTE_ACCESS \
	(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
#define FULL_ACCESS (IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS)

struct address {
	union ibv_gid gid;
	uint16_t lid;
};

struct port {
	struct ibv_context *context;
	struct ibv_device_attr device;
	struct ibv_port_attr attr;
	struct address address;
	int gid_index;		/* NO_GID: packets carry no GRH */
	uint8_t num;
};

static inline uint32_t mtu_bytes(enum ibv_mtu mtu)
{
	return 128U << mtu;
}

/* Opens the device that the options name. */
struct ibv_context *device_open(void);
void port_query(struct port *port, struct ibv_context *context, uint8_t num);
struct ibv_ah_attr port_path_to(const struct port *port, const struct address *to);

/* Every attribute from RESET to RTS, but for the peer's QP number and the PSNs. */
struct ibv_qp_attr qp_attr_towards(const struct port *port, const struct address *to);

/* The attributes that the specification requires on the way up to @state. */
int qp_required_mask(enum ibv_qp_type type, enum ibv_qp_state state);

/* Steps from the QP's present state, RESET or later, up to @state. */
void qp_raise(struct ibv_qp *qp, struct ibv_qp_attr attr, enum ibv_qp_state state);
struct ibv_qp_attr qp_query(struct ibv_qp *qp, int mask);

#endif
