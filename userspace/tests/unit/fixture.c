// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the tests share. */
#include <endian.h>

#include "test.h"

struct fixture t;
struct ibv_sge golden_sge = { GOLDEN_ADDR, GOLDEN_LENGTH, GOLDEN_LKEY };

bool same_bytes(const uint8_t *actual, const uint8_t *expected, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (actual[i] == expected[i])
			continue;
		(void)fprintf(stderr, "byte %zu is %#04x, not %#04x\n", i,
			      actual[i], expected[i]);
		return false;
	}
	return true;
}

struct ibv_ah_attr golden_ah_attr(bool global)
{
	struct ibv_ah_attr attr = {
		.grh = { .flow_label = 0xcdef1, .sgid_index = 3, .hop_limit = 64,
			 .traffic_class = 0xab },
		.dlid = 0x4321,
		.sl = 9,
		.src_path_bits = 5,
		.is_global = global,
		.port_num = 2,
	};

	for (size_t i = 0; i < sizeof(attr.grh.dgid.raw); i++)
		attr.grh.dgid.raw[i] = 0xf0 + i;
	return attr;
}

/* Signalled, with every field set that the opcode and t.qp could use. */
struct ibv_send_wr golden_wr(enum ibv_wr_opcode opcode)
{
	static struct ibv_sge result = { GOLDEN_ADDR, 8, GOLDEN_LKEY };
	struct ibv_send_wr wr = {
		.sg_list = &golden_sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = htobe32(GOLDEN_IMM),
	};

	if (t.qp->qp_type == IBV_QPT_UD) {
		wr.wr.ud.ah = t.ah;
		wr.wr.ud.remote_qpn = GOLDEN_DEST_QPN;
		wr.wr.ud.remote_qkey = GOLDEN_QKEY;
	} else if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
		   opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.sg_list = &result;
		wr.wr.atomic.remote_addr = GOLDEN_RADDR;
		wr.wr.atomic.compare_add = GOLDEN_COMPARE;
		wr.wr.atomic.swap = GOLDEN_SWAP;
		wr.wr.atomic.rkey = GOLDEN_RKEY;
	} else {
		wr.wr.rdma.remote_addr = GOLDEN_RADDR;
		wr.wr.rdma.rkey = GOLDEN_RKEY;
	}
	return wr;
}

void set_state(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	CHECK(!ibv_modify_qp(qp, &attr, IBV_QP_STATE));
}

static struct ibv_qp *ready_qp(enum ibv_qp_type type, struct ibv_qp_cap *cap)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = t.cq,
		.recv_cq = t.cq,
		.srq = t.srq,
		.cap = *cap,
		.qp_type = type,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = t.pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct ibv_qp *qp = ibv_create_qp_ex(t.context, &attr);

	CHECK(qp);
	set_state(qp, IBV_QPS_RTS);
	*cap = attr.cap;
	return qp;
}

/* Like t.qp, but for the caller to destroy. */
struct ibv_qp *extra_qp(void)
{
	struct ibv_qp_cap cap = t.cap;

	return ready_qp(t.qp->qp_type, &cap);
}

void use_qp(enum ibv_qp_type type, uint32_t depth, uint32_t sges)
{
	struct ibv_ah_attr ah_attr = golden_ah_attr(false);

	CHECK(!t.qp || !ibv_destroy_qp(t.qp));
	fake.next_qpn = GOLDEN_QPN;
	t.cap = (struct ibv_qp_cap){ depth, depth, sges, sges, 0 };
	t.qp = ready_qp(type, &t.cap);
	t.sq = &fake_object(t.qp->handle)->sq;
	t.rq = &fake_object(t.srq ? t.srq->handle : t.qp->handle)->rq;
	if (type == IBV_QPT_UD && !t.ah) {
		t.ah = ibv_create_ah(t.pd, &ah_attr);
		CHECK(t.ah);
	}
}

void use_srq(uint32_t depth, uint32_t sges)
{
	struct ibv_srq_init_attr attr = { .attr = { depth, sges, 0 } };

	t.srq = ibv_create_srq(t.pd, &attr);
	CHECK(t.srq);
	use_qp(IBV_QPT_RC, 8, 1);
}

void use_cq(int cqe)
{
	CHECK(!t.cq || !ibv_destroy_cq(t.cq));
	t.cq = ibv_create_cq(t.context, cqe, NULL, NULL, 0);
	CHECK(t.cq);
}

struct ibv_cq_ex *use_extended_cq(uint32_t flags)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 7,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = flags,
	};
	struct ibv_cq_ex *cq = ibv_create_cq_ex(t.context, &attr);

	CHECK(cq && !ibv_destroy_cq(t.cq));
	t.cq = ibv_cq_ex_to_cq(cq);
	return cq;
}

/* These two are for lists that succeed, or fail at their last request. */
int post_send(struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad = NULL;
	int err = ibv_post_send(t.qp, wr, &bad);

	while (wr && wr->next)
		wr = wr->next;
	CHECK(bad == (err ? wr : NULL));
	return err;
}

int post_recv(struct ibv_recv_wr *wr)
{
	struct ibv_recv_wr *bad = NULL;
	int err = t.srq ? ibv_post_srq_recv(t.srq, wr, &bad) :
			  ibv_post_recv(t.qp, wr, &bad);

	while (wr && wr->next)
		wr = wr->next;
	CHECK(bad == (err ? wr : NULL));
	return err;
}

int post_sends(uint32_t count, uint64_t first_id)
{
	struct ibv_send_wr list[count];

	for (uint32_t i = 0; i < count; i++) {
		list[i] = golden_wr(IBV_WR_SEND);
		list[i].wr_id = first_id + i;
		list[i].next = i + 1 < count ? &list[i + 1] : NULL;
	}
	return post_send(list);
}

int post_recvs(uint32_t count, uint64_t first_id)
{
	struct ibv_recv_wr list[count];

	for (uint32_t i = 0; i < count; i++)
		list[i] = (struct ibv_recv_wr){
			first_id + i, i + 1 < count ? &list[i + 1] : NULL,
			&golden_sge, 1,
		};
	return post_recv(list);
}

struct ibv_wc expect_wc(uint64_t wr_id, enum ibv_wc_status status)
{
	struct ibv_wc wc;

	CHECK(ibv_poll_cq(t.cq, 1, &wc) == 1);
	CHECK(wc.wr_id == wr_id);
	CHECK(wc.status == status);
	CHECK(wc.qp_num == t.qp->qp_num);
	return wc;
}

void expect_empty(void)
{
	struct ibv_wc wc;

	CHECK(ibv_poll_cq(t.cq, 1, &wc) == 0);
}

static uint64_t digest(uint64_t sum, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; bytes && i < size; i++)
		sum = sum * 1099511628211ULL + bytes[i];
	return sum;
}

uint64_t card_view(void)
{
	const struct fake_wq *queues[] = { t.sq, t.rq };
	uint64_t sum = digest(1, fake.uar, FAKE_PAGE);

	for (size_t i = 0; i < ARRAY_SIZE(queues); i++) {
		const struct fake_wq *wq = queues[i];

		sum = digest(sum, wq->buffer + wq->base, (size_t)wq->slots * wq->stride);
		sum = digest(sum, wq->record, 8);
	}
	return sum;
}
