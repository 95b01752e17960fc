// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creating one host's verbs objects and connecting them to the other's. */
#include <endian.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "wire.h"

#define GUARD_BYTES 64

/* Close to the end of the sequence space, so that every run wraps it. */
#define FIRST_PSN(side) (PSN_MASK - 40 - (side))

struct hello {
	struct {
		__be64 seed;
		__be32 parts;
		__be32 rounds;
		__be32 max_size;
		__be32 mode;
	} agreed;
	union ibv_gid gid;
	union ibv_gid alternate_gid;
	__be64 memory;
	__be32 rkey;
	__be32 rc_qpn;
	__be32 ud_qpn;
	__be16 lid;
	__be16 alternate_lid;
	uint8_t mtu;
	uint8_t read_depth;
	uint8_t reserved[6];
};

_Static_assert(sizeof(struct hello) == 88, "hosts of any kind must agree on the layout");

static void await_port(struct port *port, struct ibv_context *context, uint8_t num)
{
	for (unsigned int waited = 0; waited <= options.patience; waited++) {
		port_query(port, context, num);
		if (port->attr.state == IBV_PORT_ACTIVE)
			return;
		sleep(1);
	}
	fail("port %u is %s; is a subnet manager running?", num,
	     ibv_port_state_str(port->attr.state));
}

static struct ibv_qp *create_qp(struct session *session, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr init = {
		.send_cq = session->cq,
		.recv_cq = session->cq,
		.cap = { WINDOW, WINDOW, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = type,
		.sq_sig_all = 1,
	};

	return must(ibv_create_qp(session->pd, &init));
}

static uint32_t slot_size(const struct session *session)
{
	return roundup(session->settings.max_size + GRH_BYTES + GUARD_BYTES, 8);
}

size_t session_memory_size(const struct session *session)
{
	return sizeof(*session->memory) + (size_t)slot_size(session) * 2 * WINDOW;
}

static void create_objects(struct session *session)
{
	struct ibv_context *context = session->port.context;
	size_t length = session_memory_size(session);

	session->slot_size = slot_size(session);
	session->pd = must(ibv_alloc_pd(context));
	session->mr = must(ibv_reg_mr(session->pd, session->memory, length, FULL_ACCESS));
	session->channel = must(ibv_create_comp_channel(context));
	session->cq = must(ibv_create_cq(context, 4 * WINDOW, NULL, session->channel, 0));
	session->rc = create_qp(session, IBV_QPT_RC);
	session->ud = create_qp(session, IBV_QPT_UD);
}

static struct hello introduce(const struct session *session)
{
	const struct settings *settings = &session->settings;
	struct ibv_qp_attr limits = qp_attr_towards(&session->port, &session->port.address);

	if (settings->mtu > limits.path_mtu)
		fail("the port's MTU is only %u", mtu_bytes(limits.path_mtu));

	return (struct hello){
		.agreed = {
			.seed = htobe64(options.seed),
			.parts = htobe32(settings->parts),
			.rounds = htobe32(settings->rounds),
			.max_size = htobe32(settings->max_size),
			.mode = htobe32(settings->mode),
		},
		.gid = session->port.address.gid,
		.alternate_gid = session->alternate.address.gid,
		.memory = htobe64((uintptr_t)session->memory),
		.rkey = htobe32(session->mr->rkey),
		.rc_qpn = htobe32(session->rc->qp_num),
		.ud_qpn = htobe32(session->ud->qp_num),
		.lid = htobe16(session->port.address.lid),
		.alternate_lid = htobe16(session->alternate.address.lid),
		.mtu = settings->mtu ?: limits.path_mtu,
		.read_depth = limits.max_dest_rd_atomic,
	};
}

static void load_alternate_path(struct session *session, const struct hello *theirs)
{
	struct address to = { theirs->alternate_gid, be16toh(theirs->alternate_lid) };
	struct ibv_qp_attr attr = {
		.alt_ah_attr = port_path_to(&session->alternate, &to),
		.alt_port_num = session->alternate.num,
		.alt_timeout = session->settings.ack_timeout,
		.path_mig_state = IBV_MIG_REARM,
	};

	check_ok(ibv_modify_qp(session->rc, &attr, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE));
}

static void connect_qps(struct session *session)
{
	struct hello ours = introduce(session), theirs;
	struct ibv_qp_attr attr;

	tcp_swap(session->socket, &ours, &theirs, sizeof(ours));
	if (memcmp(&ours.agreed, &theirs.agreed, sizeof(ours.agreed)) != 0)
		fail("the hosts differ in --seed, --parts, --rounds, --max-size, --migrate or --stream");

	session->peer.address = (struct address){ theirs.gid, be16toh(theirs.lid) };
	session->peer.memory = be64toh(theirs.memory);
	session->peer.rkey = be32toh(theirs.rkey);
	session->peer.ud_qpn = be32toh(theirs.ud_qpn);
	session->settings.mtu = MIN(ours.mtu, theirs.mtu);

	attr = qp_attr_towards(&session->port, &session->peer.address);
	attr.dest_qp_num = be32toh(theirs.rc_qpn);
	attr.sq_psn = FIRST_PSN(session->side);
	attr.rq_psn = FIRST_PSN(!session->side);
	attr.path_mtu = session->settings.mtu;
	attr.max_rd_atomic = MIN(ours.read_depth, theirs.read_depth);
	attr.timeout = session->settings.ack_timeout;
	qp_raise(session->rc, attr, IBV_QPS_RTS);
	qp_raise(session->ud, attr, IBV_QPS_RTS);
	session->ah = must(ibv_create_ah(session->pd, &attr.ah_attr));
	if (session->settings.mode == MIGRATE)
		load_alternate_path(session, &theirs);
}

void session_open(struct session *session)
{
	struct ibv_context *context = device_open();

	await_port(&session->port, context, options.port);
	if (session->settings.mode == MIGRATE) {
		if (!(session->port.device.device_cap_flags & IBV_DEVICE_AUTO_PATH_MIG))
			fail("the device cannot migrate paths");
		await_port(&session->alternate, context, options.port == 1 ? 2 : 1);
	}
	create_objects(session);
	session->side = !!session->settings.server;
	session->socket = tcp_join(session->settings.server, session->settings.tcp_port);
	connect_qps(session);
}

void session_close(struct session *session)
{
	tcp_both(session->socket, true);
	close(session->socket);
	check_ok(ibv_destroy_qp(session->ud));
	check_ok(ibv_destroy_qp(session->rc));
	check_ok(ibv_destroy_ah(session->ah));
	check_ok(ibv_destroy_cq(session->cq));
	check_ok(ibv_destroy_comp_channel(session->channel));
	check_ok(ibv_dereg_mr(session->mr));
	check_ok(ibv_dealloc_pd(session->pd));
	check_ok(ibv_close_device(session->port.context));
}

static bool poll_one(struct session *session, struct ibv_wc *wc)
{
	int count = ibv_poll_cq(session->cq, 1, wc);

	check(count >= 0);
	return count;
}

static void take_async_event(struct ibv_context *context)
{
	struct ibv_async_event event;

	check_ok(ibv_get_async_event(context, &event));
	ibv_ack_async_event(&event);
	if (event.event_type == IBV_EVENT_DEVICE_FATAL || event.event_type == IBV_EVENT_CQ_ERR)
		fail("%s", ibv_event_type_str(event.event_type));
}

/* A stream has no timeout: a fault that nothing reports must stall it, and so show. */
static void await_event(struct session *session)
{
	bool stream = session->settings.mode == STREAM;
	struct pollfd fds[] = {
		{ .fd = session->channel->fd, .events = POLLIN },
		{ .fd = session->socket, .events = POLLRDHUP },
		{ .fd = stream ? session->port.context->async_fd : -1, .events = POLLIN },
	};
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *context;

	if (poll(fds, ARRAY_SIZE(fds), stream ? -1 : (int)options.patience * 1000) <= 0)
		fail("no completion event in %u s; the CQ is %s", options.patience,
		     poll_one(session, &wc) ? "not empty" : "empty");
	if (fds[0].revents) {
		check_ok(ibv_get_cq_event(session->channel, &cq, &context));
		ibv_ack_cq_events(cq, 1);
	} else if (fds[2].revents) {
		take_async_event(session->port.context);
	} else {
		fail("the peer has gone");
	}
}

struct ibv_wc session_wait(struct session *session)
{
	struct ibv_wc wc;

	while (!poll_one(session, &wc)) {
		check_ok(ibv_req_notify_cq(session->cq, 0));
		if (poll_one(session, &wc))
			break;
		await_event(session);
	}
	return wc;
}
