// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* One transition of a new QP, and what a query says after it. */
#include "edges.h"

#define PEER_QPN	0x4321
#define PEER_LID	0x321

struct field {
	const char *name;
	size_t offset;
	size_t size;
};

#define NAMED(name, member) \
	{ name, offsetof(struct ibv_qp_attr, member), sizeof(((struct ibv_qp_attr *)0)->member) }
#define FIELD(member) NAMED(#member, member)

static const struct field fields[] = {
	FIELD(qp_state), FIELD(cur_qp_state), FIELD(path_mtu), FIELD(path_mig_state), FIELD(qkey),
	FIELD(rq_psn), FIELD(sq_psn), FIELD(dest_qp_num), FIELD(qp_access_flags),
	FIELD(pkey_index), FIELD(alt_pkey_index),
	FIELD(max_rd_atomic), FIELD(max_dest_rd_atomic), FIELD(min_rnr_timer), FIELD(port_num),
	FIELD(timeout), FIELD(retry_cnt), FIELD(rnr_retry), FIELD(alt_port_num),
	FIELD(alt_timeout),

	NAMED("dlid", ah_attr.dlid), NAMED("alt_dlid", alt_ah_attr.dlid),
	NAMED("sl", ah_attr.sl), NAMED("alt_sl", alt_ah_attr.sl),
	NAMED("path_bits", ah_attr.src_path_bits),
	NAMED("alt_path_bits", alt_ah_attr.src_path_bits),
	NAMED("rate", ah_attr.static_rate), NAMED("alt_rate", alt_ah_attr.static_rate),
	NAMED("port", ah_attr.port_num), NAMED("alt_port", alt_ah_attr.port_num),
	NAMED("is_global", ah_attr.is_global), NAMED("alt_is_global", alt_ah_attr.is_global),
	NAMED("flow", ah_attr.grh.flow_label), NAMED("alt_flow", alt_ah_attr.grh.flow_label),
	NAMED("sgid", ah_attr.grh.sgid_index), NAMED("alt_sgid", alt_ah_attr.grh.sgid_index),
	NAMED("hops", ah_attr.grh.hop_limit), NAMED("alt_hops", alt_ah_attr.grh.hop_limit),
	NAMED("tclass", ah_attr.grh.traffic_class),
	NAMED("alt_tclass", alt_ah_attr.grh.traffic_class),
	NAMED("dgid", ah_attr.grh.dgid.raw[15]), NAMED("alt_dgid", alt_ah_attr.grh.dgid.raw[15]),
};

static uint32_t get(const struct ibv_qp_attr *attr, const struct field *field)
{
	const void *at = (const char *)attr + field->offset;

	if (field->size == sizeof(uint32_t))
		return *(const uint32_t *)at;
	return field->size == sizeof(uint16_t) ? *(const uint16_t *)at : *(const uint8_t *)at;
}

static void set(struct ibv_qp_attr *attr, const struct field *field, uint32_t value)
{
	void *at = (char *)attr + field->offset;

	if (field->size == sizeof(uint32_t))
		*(uint32_t *)at = value;
	else if (field->size == sizeof(uint16_t))
		*(uint16_t *)at = value;
	else
		*(uint8_t *)at = value;
}

static void fail_a_send(struct ibv_qp *qp)
{
	struct ibv_sge sge = scratch_sge(2 * SCRATCH_BYTES);
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_SEND, .sg_list = &sge, .num_sge = 1,
		.wr.ud = { bench.ah, PEER_QPN, QKEY },
	};

	check_eq(execute(qp, wr), IBV_WC_LOC_PROT_ERR);
}

static void bring_to(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = qp_attr_towards(&bench.port, &(struct address){ .lid = PEER_LID });

	attr.dest_qp_num = PEER_QPN;
	qp_raise(qp, attr, state < IBV_QPS_RTS ? state : IBV_QPS_RTS);
	attr.qp_state = state;
	if (state == IBV_QPS_SQE)
		fail_a_send(qp);
	else if (state > IBV_QPS_RTS)
		check_ok(ibv_modify_qp(qp, &attr, IBV_QP_STATE));
}

/* Reports what was given, if it was accepted, and whatever else has changed. */
static void modify_qp(void)
{
	struct ibv_qp *qp = new_qp(bench.pd, arg("type"), bench.cq, 1);
	struct ibv_qp_attr before, after, attr = {
		/* No query returns this. */
		.en_sqd_async_notify = has_arg("notify") ? arg("notify") : 0,
	};
	bool accepted;

	bring_to(qp, arg("state"));
	before = qp_query(qp, IBV_QP_RATE_LIMIT - 1);
	check_eq(before.qp_state, arg("state"));
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (has_arg(fields[i].name))
			set(&attr, &fields[i], arg(fields[i].name));

	accepted = succeeds("status", ibv_modify_qp(qp, &attr, arg("mask")));
	after = qp_query(qp, IBV_QP_RATE_LIMIT - 1);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if ((accepted && has_arg(fields[i].name)) ||
		    get(&after, &fields[i]) != get(&before, &fields[i]))
			report(fields[i].name, get(&after, &fields[i]));
	check_ok(ibv_destroy_qp(qp));
}

static void query_qp(void)
{
	struct ibv_qp *qp = new_qp(bench.pd, arg("type"), bench.cq, 1);
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	bring_to(qp, arg("state"));
	if (succeeds("status", ibv_query_qp(qp, &attr, arg("mask"), &init)))
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			report(fields[i].name, get(&attr, &fields[i]));
	check_ok(ibv_destroy_qp(qp));
}

const struct verb modify_verbs[] = {
	{ "modify_qp", modify_qp },
	{ "query_qp", query_qp },
	{}
};
