// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Which transitions and attributes a QP accepts, and that what is set reads back as set. */
#include "conformance/end.h"

#define STATE(name) (1U << IBV_QPS_##name)

/* Besides RESET, which is always allowed. Only the device can enter SQE. */
static const unsigned int successors[] = {
	[IBV_QPS_RESET] = STATE(INIT),
	[IBV_QPS_INIT] = STATE(INIT) | STATE(RTR) | STATE(ERR),
	[IBV_QPS_RTR] = STATE(RTS) | STATE(ERR),
	[IBV_QPS_RTS] = STATE(RTS) | STATE(SQD) | STATE(ERR),
	[IBV_QPS_SQD] = STATE(RTS) | STATE(SQD) | STATE(ERR),
	[IBV_QPS_ERR] = STATE(ERR),
};

static void enter(struct end *end, enum ibv_qp_state state)
{
	move_to(end, IBV_QPS_RESET);
	qp_raise(end->qp, end->attr, MIN(state, IBV_QPS_RTS));
	if (state > IBV_QPS_RTS)
		move_to(end, state);
	expect_state(end, state);
}

static int try_move(struct end *end, enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = end->attr;

	attr.qp_state = state;
	return ibv_modify_qp(end->qp, &attr, mask);
}

static void transitions(void)
{
	struct end *end = new_end((struct shape){});

	for (enum ibv_qp_state from = IBV_QPS_RESET; from <= IBV_QPS_ERR; from++) {
		if (from == IBV_QPS_SQE)
			continue;
		for (enum ibv_qp_state to = IBV_QPS_RESET; to <= IBV_QPS_ERR; to++) {
			bool legal = to == IBV_QPS_RESET || successors[from] & 1U << to;
			int mask = to > from ? qp_required_mask(rig.transport, to) : IBV_QP_STATE;

			during("state %d to %d", from, to);
			enter(end, from);
			check_errno(try_move(end, to, mask), legal ? 0 : EINVAL);
			expect_state(end, legal ? to : from);
		}
	}
}

static void required_attributes(void)
{
	struct end *end = new_end((struct shape){});

	for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++) {
		int required = qp_required_mask(rig.transport, to);
		int stray = to == IBV_QPS_RTS ? IBV_QP_RQ_PSN : IBV_QP_SQ_PSN;

		for (int bit = IBV_QP_STATE << 1; bit <= required; bit <<= 1) {
			during("to state %d without %#x", to, bit);
			if (required & bit)
				check_errno(try_move(end, to, required & ~bit), EINVAL);
		}
		during("to state %d", to);
		check_errno(try_move(end, to, required | stray), EINVAL);
		expect_state(end, to - 1);
		check_ok(try_move(end, to, required));
	}
}

struct field {
	uint16_t offset;
	uint16_t size;
};

#define FIELD(member) \
	{ offsetof(struct ibv_qp_attr, member), sizeof(((struct ibv_qp_attr *)NULL)->member) }

static uint32_t get_field(const struct ibv_qp_attr *attr, struct field field)
{
	const void *place = (const void *)attr + field.offset;

	if (field.size == sizeof(uint8_t))
		return *(const uint8_t *)place;
	return field.size == sizeof(uint16_t) ? *(const uint16_t *)place : *(const uint32_t *)place;
}

static void set_field(struct ibv_qp_attr *attr, struct field field, uint32_t value)
{
	void *place = (void *)attr + field.offset;

	if (field.size == sizeof(uint8_t))
		*(uint8_t *)place = value;
	else if (field.size == sizeof(uint16_t))
		*(uint16_t *)place = value;
	else
		*(uint32_t *)place = value;
}

static const struct bad_value {
	struct row row;
	enum ibv_qp_state state;
	struct field field;
	uint32_t value;
} bad_values[] = {
	{ { .name = "port_0" }, IBV_QPS_INIT, FIELD(port_num), 0 },
	{ { .name = "port" }, IBV_QPS_INIT, FIELD(port_num), 200 },
	{ { .name = "pkey_index" }, IBV_QPS_INIT, FIELD(pkey_index), UINT16_MAX },
	{ { .name = "mtu_0" }, IBV_QPS_RTR, FIELD(path_mtu), 0 },
	{ { .name = "mtu" }, IBV_QPS_RTR, FIELD(path_mtu), IBV_MTU_4096 + 1 },
	{ { .name = "max_dest_rd_atomic" }, IBV_QPS_RTR, FIELD(max_dest_rd_atomic), UINT8_MAX },
	{ { .name = "max_rd_atomic" }, IBV_QPS_RTS, FIELD(max_rd_atomic), UINT8_MAX },
};

static void refuses(void)
{
	const struct bad_value *bad = rig.row;
	struct end *end = new_pair((struct shape){});
	struct ibv_qp_attr attr = end->attr;

	enter(end, bad->state - 1);
	attr.qp_state = bad->state;
	set_field(&attr, bad->field, bad->value);
	check_errno(ibv_modify_qp(end->qp, &attr, qp_required_mask(rig.transport, bad->state)),
		    EINVAL);
	expect_state(end, bad->state - 1);
	connect_pair(end);
	exchange(end);
}

/* Published programs give such values. Only the low bits count. */
static const struct wide_value {
	struct row row;
	struct field field;
	uint32_t low;		/* 0: what the field has anyway */
	uint32_t excess;
} wide_values[] = {
	{ { .name = "retry_cnt_13" }, FIELD(retry_cnt), 5, 8 },
	{ { .name = "retry_cnt_20" }, FIELD(retry_cnt), 4, 16 },
	{ { .name = "retry_cnt_255" }, FIELD(retry_cnt), 7, 248 },
	{ { .name = "rnr_retry_13" }, FIELD(rnr_retry), 5, 8 },
	{ { .name = "rnr_retry_20" }, FIELD(rnr_retry), 4, 16 },
	{ { .name = "timeout" }, FIELD(timeout), 0, 0xe0 },
	{ { .name = "min_rnr_timer" }, FIELD(min_rnr_timer), 0, 0xe0 },
	{ { .name = "dest_qp_num" }, FIELD(dest_qp_num), 0, 0xff000000 },
	{ { .name = "service_level" }, FIELD(ah_attr.sl), 1, 0xf0 },
};

static void too_wide(void)
{
	const struct wide_value *wide = rig.row;
	struct end *end = new_idle_pair((struct shape){});
	struct ibv_qp_attr meant, got;

	/* A spill into its neighbour would not show at the greatest depth. */
	end->attr.max_rd_atomic = 1;
	if (wide->low)
		set_field(&end->attr, wide->field, wide->low);
	meant = end->attr;
	set_field(&end->attr, wide->field, get_field(&meant, wide->field) | wide->excess);
	connect_pair(end);

	got = qp_query(end->qp, qp_required_mask(IBV_QPT_RC, IBV_QPS_RTR) |
				qp_required_mask(IBV_QPT_RC, IBV_QPS_RTS));
	for (size_t index = 0; index < ARRAY_SIZE(wide_values); index++) {
		struct field field = wide_values[index].field;

		during("reading back %s", wide_values[index].row.name);
		check_eq(get_field(&got, field), get_field(&meant, field));
	}
	during("using the QP");
	check_eq(got.max_rd_atomic, meant.max_rd_atomic);
	exchange(end);
	transfer(end, IBV_WR_RDMA_READ, 0, DEFAULT_SIZE);
}

static const struct setting {
	struct row row;
	int mask;
	struct field field;
	uint32_t values[2];
	/* A state in which it can also be changed alone; RESET if there is none. */
	enum ibv_qp_state changes_in;
} settings[] = {
	{ { "qkey", UD }, IBV_QP_QKEY, FIELD(qkey), { 0x7fffffff, 1 }, IBV_QPS_RTS },
	{ { "access", RC }, IBV_QP_ACCESS_FLAGS, FIELD(qp_access_flags),
	  { REMOTE_ACCESS, IBV_ACCESS_REMOTE_READ }, IBV_QPS_RTS },
	{ { "access_in_init", RC }, IBV_QP_ACCESS_FLAGS, FIELD(qp_access_flags),
	  { 0, REMOTE_ACCESS }, IBV_QPS_INIT },
	{ { "write_access", UC }, IBV_QP_ACCESS_FLAGS, FIELD(qp_access_flags),
	  { 0, IBV_ACCESS_REMOTE_WRITE }, IBV_QPS_RTS },
	{ { "path_mtu", RC | UC }, IBV_QP_PATH_MTU, FIELD(path_mtu),
	  { IBV_MTU_256, IBV_MTU_1024 }, IBV_QPS_RESET },
	{ { "dest_qp_num", RC | UC }, IBV_QP_DEST_QPN, FIELD(dest_qp_num),
	  { 2, 0xfedcba }, IBV_QPS_RESET },
	{ { "rq_psn", RC | UC }, IBV_QP_RQ_PSN, FIELD(rq_psn), { 0, PSN_MASK }, IBV_QPS_RESET },
	{ { "sq_psn", RC | UC | UD }, IBV_QP_SQ_PSN, FIELD(sq_psn),
	  { 0, PSN_MASK }, IBV_QPS_RESET },
	{ { "service_level", RC }, IBV_QP_AV, FIELD(ah_attr.sl), { 15, 1 }, IBV_QPS_SQD },
	/* Linux adds the port to every change of path, and then refuses that for UC. */
	{ { "service_level", UC }, IBV_QP_AV, FIELD(ah_attr.sl), { 15, 1 }, IBV_QPS_RESET },
	{ { "min_rnr_timer", RC }, IBV_QP_MIN_RNR_TIMER, FIELD(min_rnr_timer),
	  { 0, 31 }, IBV_QPS_RTS },
	{ { "timeout", RC }, IBV_QP_TIMEOUT, FIELD(timeout), { 0, 31 }, IBV_QPS_SQD },
	{ { "retry_cnt", RC }, IBV_QP_RETRY_CNT, FIELD(retry_cnt), { 0, 6 }, IBV_QPS_SQD },
	{ { "rnr_retry", RC }, IBV_QP_RNR_RETRY, FIELD(rnr_retry), { 0, 6 }, IBV_QPS_SQD },
	{ { "max_rd_atomic", RC }, IBV_QP_MAX_QP_RD_ATOMIC, FIELD(max_rd_atomic),
	  { 0, 2 }, IBV_QPS_SQD },
	{ { "max_dest_rd_atomic", RC }, IBV_QP_MAX_DEST_RD_ATOMIC, FIELD(max_dest_rd_atomic),
	  { 0, 2 }, IBV_QPS_SQD },
};

static void reads_back(void)
{
	const struct setting *setting = rig.row;
	enum ibv_qp_state state = setting->changes_in ?: IBV_QPS_RTS;
	struct end *end = new_end((struct shape){});
	struct ibv_qp_attr attr;

	for (unsigned int index = 0; index < 2; index++) {
		during("on the way to state %d", state);
		set_field(&end->attr, setting->field, setting->values[index]);
		enter(end, state);
		attr = qp_query(end->qp, setting->mask);
		check_eq(get_field(&attr, setting->field), setting->values[index]);
		if (!setting->changes_in)
			continue;

		during("in state %d", state);
		set_field(&end->attr, setting->field, setting->values[!index]);
		check_ok(try_move(end, state, IBV_QP_STATE | setting->mask));
		expect_state(end, state);
		attr = qp_query(end->qp, setting->mask);
		check_eq(get_field(&attr, setting->field), setting->values[!index]);
	}
}

/* Attributes that a call does not name keep their effect, whatever the structure holds. */
static void keeps_the_rest(void)
{
	struct end *end = new_pair((struct shape){});
	struct ibv_qp_attr attr = { .min_rnr_timer = 1 };

	check_ok(ibv_modify_qp(end->peer->qp, &attr, IBV_QP_MIN_RNR_TIMER));
	move_to(end, IBV_QPS_SQD);
	expect_state(end, IBV_QPS_SQD);
	check_ok(try_move(end, IBV_QPS_SQD, IBV_QP_STATE | IBV_QP_AV));
	expect_state(end, IBV_QPS_SQD);
	move_to(end, IBV_QPS_RTS);

	attr = qp_query(end->qp, IBV_QP_TIMEOUT | IBV_QP_RNR_RETRY | IBV_QP_PORT | IBV_QP_PATH_MTU);
	check_eq(attr.timeout, end->attr.timeout);
	check_eq(attr.rnr_retry, end->attr.rnr_retry);
	check_eq(attr.port_num, end->attr.port_num);
	check_eq(attr.path_mtu, end->attr.path_mtu);
	transfer(end, IBV_WR_RDMA_READ, 0, DEFAULT_SIZE);
	transfer(end, IBV_WR_RDMA_WRITE, 0, DEFAULT_SIZE);
}

static void sequence_numbers_advance(void)
{
	struct end *end = new_pair((struct shape){});
	uint32_t next = (end->attr.sq_psn + 5) & PSN_MASK;

	transfer(end, IBV_WR_SEND, 0, SLOT);
	transfer(end, IBV_WR_SEND, 0, 3 * mtu_bytes(end->attr.path_mtu) + 1);
	check_eq(qp_query(end->qp, IBV_QP_SQ_PSN).sq_psn, next);
	check_eq(qp_query(end->peer->qp, IBV_QP_RQ_PSN).rq_psn, next);
}

const struct test_case modify_cases[] = {
	{ CASE(transitions), RC | UC | UD },
	{ CASE(required_attributes), RC | UC | UD },
	{ CASE(refuses), ROWS(bad_values) },
	{ CASE(too_wide), ROWS(wide_values) },
	{ CASE(reads_back), ROWS(settings) },
	{ CASE(keeps_the_rest) },
	{ CASE(sequence_numbers_advance), RC | UC },
	{}
};
