// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Requests as a provider would make them. */
#include <stdlib.h>
#include <string.h>

#include "session.h"

#define FIRST_MLID		0xc001
#define HIGH_GROUP		1
#define QP_MASK_BITS		21

/* Below @n; always 0 in a session that is not varied. */
static uint32_t choose(const struct session *session, uint32_t n)
{
	return session->varied ? random() % n : 0;
}

static const struct object *pick(struct session *session, enum kind kind)
{
	static const struct object none = { .handle = UINT32_MAX };
	size_t count = session->pools[kind].count;

	return count ? newest(session, kind) - choose(session, count) : &none;
}

/* Others depend on the older objects, which leaves the newer ones free to change or go. */
static const struct object *pick_base(struct session *session, enum kind kind)
{
	const struct pool *pool = &session->pools[kind];

	if (!pool->count || !choose(session, 8))
		return pick(session, kind);
	return pool->objects + choose(session, pool->count < 2 ? 1 : 2);
}

static const struct object *pick_ring_in(struct session *session, uint32_t pd)
{
	const struct object *ring = pick_base(session, MR);

	for (int tries = 0; tries < 4 && ring->pd != pd; tries++)
		ring = pick(session, MR);
	return ring;
}

static void place_record(struct session *session, __u32 *index, __u64 *page)
{
	if (!session->greeting.uarc_size)
		return;
	*index = session->next_record++ % RECORDS;
	*page = RECORD_PAGES + *index / RECORDS_PER_PAGE * PAGE;
}

static uint32_t access_flags(const struct session *session)
{
	return IBV_ACCESS_LOCAL_WRITE | choose(session, 2 * IBV_ACCESS_MW_BIND);
}

static void reg_mr(struct session *session, struct call *call)
{
	struct ib_uverbs_reg_mr *request = &call->request.reg_mr;

	request->start = choose(session, 4) * PAGE;
	request->length = RING_SIZE + choose(session, 2 * PAGE);
	request->pd_handle = pick_base(session, PD)->handle;
	request->access_flags = access_flags(session);
	if (call->verb == REG_DMABUF) {
		call->dmabuf = export_dmabuf(request->start + request->length);
		request->access_flags &= ~IBV_ACCESS_MW_BIND;
	} else {
		request->start += RINGS;
	}
}

static void rereg_mr(struct session *session, struct call *call)
{
	struct ib_uverbs_rereg_mr *request = &call->request.rereg_mr;

	request->mr_handle = pick(session, MR)->handle;
	request->flags = 1 + choose(session, IBV_REREG_MR_FLAGS_SUPPORTED);
	request->start = RINGS + choose(session, 4) * PAGE;
	request->length = 2 * RING_SIZE;
	request->pd_handle = pick_base(session, PD)->handle;
	request->access_flags = choose(session, 4) == 1 ? 0 : access_flags(session);
}

static void alloc_mw(struct session *session, struct call *call)
{
	call->request.alloc_mw.pd_handle = pick_base(session, PD)->handle;
	call->request.alloc_mw.mw_type = IBV_MW_TYPE_1;
}

static void create_cq(struct session *session, struct call *call)
{
	struct mthca_create_cq *private = &call->private_request.cq;
	const struct object *ring = pick_base(session, MR), *pd = find(session, PD, ring->pd);

	call->request.create_cq.cqe = 255 - choose(session, 255);
	call->request.create_cq.comp_vector = choose(session, 8) == 1;
	call->request.create_cq.comp_channel = -1;
	private->lkey = ring->number;
	private->pdn = pd ? pd->number : 0;
	place_record(session, &private->arm_db_index, &private->arm_db_page);
	place_record(session, &private->set_db_index, &private->set_db_page);
}

static void resize_cq(struct session *session, struct call *call)
{
	const struct object *cq = pick(session, CQ);

	call->request.resize_cq.cq_handle = cq->handle;
	call->request.resize_cq.cqe = 127 ^ choose(session, 256);
	call->private_request.resize.lkey = pick_ring_in(session, cq->pd)->number;
	call->private_request.resize.reserved = 0xdeadbeef;	/* as stock leaves it */
}

static void create_srq(struct session *session, struct call *call)
{
	struct mthca_create_srq *private = &call->private_request.srq;
	const struct object *ring = pick_base(session, MR);

	call->request.create_srq.pd_handle = ring->pd;
	call->request.create_srq.max_wr = 7 + choose(session, 24);
	call->request.create_srq.max_sge = 1 + choose(session, 8);
	private->lkey = ring->number;
	place_record(session, &private->db_index, &private->db_page);
}

static void modify_srq(struct session *session, struct call *call)
{
	call->request.modify_srq.srq_handle = pick(session, SRQ)->handle;
	call->request.modify_srq.attr_mask = IBV_SRQ_LIMIT;
	call->request.modify_srq.srq_limit = 1 + choose(session, 16);
}

static void create_qp(struct session *session, struct call *call)
{
	struct ib_uverbs_create_qp *request = &call->request.create_qp;
	struct mthca_create_qp *private = &call->private_request.qp;
	const struct object *ring = pick_base(session, MR);

	request->pd_handle = ring->pd;
	request->send_cq_handle = pick_base(session, CQ)->handle;
	request->recv_cq_handle = pick_base(session, CQ)->handle;
	request->srq_handle = pick_base(session, SRQ)->handle;
	request->is_srq = choose(session, 4) == 1;
	request->max_send_wr = 8 ^ choose(session, 16);
	request->max_recv_wr = 8 ^ choose(session, 16);
	request->max_send_sge = 1 ^ choose(session, 8);
	request->max_recv_sge = 1 ^ choose(session, 8);
	request->max_inline_data = choose(session, 256);
	request->sq_sig_all = choose(session, 2);
	request->qp_type = IBV_QPT_UD - choose(session, 3);
	private->lkey = ring->number;
	place_record(session, &private->sq_db_index, &private->sq_db_page);
	place_record(session, &private->rq_db_index, &private->rq_db_page);
}

static uint8_t next_state(const struct session *session, uint8_t state)
{
	static const uint8_t onward[] = {
		[IBV_QPS_RESET] = IBV_QPS_INIT, [IBV_QPS_INIT] = IBV_QPS_RTR,
		[IBV_QPS_RTR] = IBV_QPS_RTS, [IBV_QPS_RTS] = IBV_QPS_SQD,
		[IBV_QPS_SQD] = IBV_QPS_RTS, [IBV_QPS_SQE] = IBV_QPS_RTS,
		[IBV_QPS_ERR] = IBV_QPS_RESET,
	};

	if (choose(session, 8) == 1)
		return choose(session, IBV_QPS_ERR + 1);
	return choose(session, 6) == 1 ? state : onward[state];
}

static uint32_t required_attributes(const struct object *qp, uint8_t to)
{
	const uint32_t path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	bool reliable = qp->type == IBV_QPT_RC, datagram = qp->type == IBV_QPT_UD;

	if (qp->state == IBV_QPS_RESET && to == IBV_QPS_INIT)
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	if (qp->state == IBV_QPS_INIT && to == IBV_QPS_RTR && !datagram)
		return path | (reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
	if (qp->state == IBV_QPS_RTR && to == IBV_QPS_RTS)
		return IBV_QP_SQ_PSN | (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
					IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0);
	return 0;
}

static struct ib_uverbs_qp_dest destination(const struct session *session, uint8_t port)
{
	return (struct ib_uverbs_qp_dest){
		.dgid = { 0xfe, 0x80, [15] = 1 }, .dlid = 1 + choose(session, 8),
		.flow_label = choose(session, 1 << 20), .sl = choose(session, 16),
		.static_rate = choose(session, 12), .is_global = choose(session, 2),
		.port_num = port,
	};
}

static void modify_qp(struct session *session, struct call *call)
{
	const struct object *qp = pick(session, QP);
	uint8_t to = next_state(session, qp->state), other_port = 1 + choose(session, 2);

	call->request.modify_qp = (struct ib_uverbs_modify_qp){
		.qp_handle = qp->handle, .qp_state = to, .cur_qp_state = qp->state,
		.attr_mask = IBV_QP_STATE | required_attributes(qp, to),
		.dest = destination(session, qp->port),
		.alt_dest = destination(session, other_port), .alt_port_num = other_port,
		.port_num = qp->state == IBV_QPS_RESET ? other_port : qp->port,
		.qkey = 1, .dest_qp_num = qp->number, .path_mtu = IBV_MTU_256 + choose(session, 4),
		.qp_access_flags = choose(session, 16), .path_mig_state = choose(session, 3),
		.en_sqd_async_notify = choose(session, 2), .max_rd_atomic = choose(session, 5),
		.max_dest_rd_atomic = choose(session, 5), .timeout = choose(session, 32),
	};
	while (choose(session, 3) == 1)
		call->request.modify_qp.attr_mask |= 1 << choose(session, QP_MASK_BITS);
}

static void attach_mcast(struct session *session, struct call *call)
{
	uint32_t group = session->varied ? choose(session, 64) : session->next_group++;
	const struct object *qp = pick(session, QP);

	for (int tries = 0; tries < 16 && qp->type != IBV_QPT_UD; tries++)
		qp = pick(session, QP);
	call->request.mcast = (struct ib_uverbs_attach_mcast){
		.gid = { 0xff, 0x12, [14] = group >> 8, [15] = group },
		.qp_handle = qp->handle, .mlid = FIRST_MLID + choose(session, 2),
	};
}

static void detach_mcast(struct session *session, struct call *call)
{
	const struct object *member = pick(session, MEMBER);

	call->request.mcast.qp_handle = member->handle;
	call->request.mcast.mlid = member->mlid;
	memcpy(call->request.mcast.gid, member->gid, sizeof(member->gid));
}

static void query_port(struct session *session, struct call *call)
{
	call->request.query_port.port_num = 1 + choose(session, 2);
}

static void add_db_page(struct session *session, struct call *call)
{
	call->request.db_page.address = RECORD_PAGES + (RECORDS / RECORDS_PER_PAGE - 1) * PAGE;
	call->request.db_page.flags = HIGH_GROUP ^ choose(session, 2);
}

struct call prepare(struct session *session, enum verb verb)
{
	static void (*const builders[VERBS])(struct session *session, struct call *call) = {
		[QUERY_PORT] = query_port, [REG_MR] = reg_mr, [REG_DMABUF] = reg_mr,
		[REREG_MR] = rereg_mr, [ALLOC_MW] = alloc_mw, [CREATE_CQ] = create_cq,
		[RESIZE_CQ] = resize_cq, [CREATE_SRQ] = create_srq, [MODIFY_SRQ] = modify_srq,
		[CREATE_QP] = create_qp, [MODIFY_QP] = modify_qp, [ATTACH_MCAST] = attach_mcast,
		[DETACH_MCAST] = detach_mcast, [ADD_DB_PAGE] = add_db_page,
	};
	struct call call = blank_call(verb == GET_CONTEXT ? open_device() : session->fd, verb,
				      session->route);

	if (builders[verb])
		builders[verb](session, &call);
	if (verb == QUERY_PD)
		SUBJECT(&call) = pick(session, PD)->handle;
	if (verb == QUERY_SRQ || verb == QUERY_QP)
		SUBJECT(&call) = pick(session, verb == QUERY_QP ? QP : SRQ)->handle;
	for (enum kind kind = 0; kind < MEMBER; kind++)
		if (verb == kinds[kind].destroy)
			SUBJECT(&call) = pick(session, kind)->handle;
	return call;
}
