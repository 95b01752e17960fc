// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Commands for regions, queues, ports and multicast groups. */
#include "fw/cmd.h"
#include "fw/commands.h"

int mthca_cmd_sw2hw_mpt(struct mthca_fw *fw, u32 index, const struct mthca_mpt_entry *entry)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_SW2HW_MPT,
		.modifier = index,
		.in = entry,
		.in_size = sizeof(*entry),
	};

	return mthca_cmd_run(fw, &cmd);
}

/* Fails with -EBUSY while windows are bound to the region. */
int mthca_cmd_hw2sw_mpt(struct mthca_fw *fw, u32 index)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_HW2SW_MPT,
		.op_modifier = MTHCA_HW2SW_MPT_NO_OUTPUT,
		.modifier = index,
		.routine_status = MTHCA_STATUS_REG_BOUND,
	};

	return mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_sync_tpt(struct mthca_fw *fw)
{
	const struct mthca_cmd cmd = { .opcode = MTHCA_OP_SYNC_TPT };

	return mthca_cmd_run(fw, &cmd);
}

/*
 * Firmware is faster with an even count, so an empty entry may be added. A run has an
 * even length, so that entry is still inside it.
 */
int mthca_cmd_write_mtt(struct mthca_fw *fw, const struct mthca_write_mtt *request, u32 count)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_WRITE_MTT,
		.modifier = ALIGN(count, 2),
		.in = request,
		.in_size = struct_size(request, entry, count),
	};

	return mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_sw2hw_eq(struct mthca_fw *fw, u32 eqn, const struct mthca_eqc *eqc)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_SW2HW_EQ,
		.modifier = eqn,
		.in = eqc,
		.in_size = sizeof(*eqc),
	};

	return mthca_cmd_run(fw, &cmd);
}

void mthca_cmd_hw2sw_eq(struct mthca_fw *fw, u32 eqn)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_HW2SW_EQ,
		.modifier = eqn,
		.unwanted_out = true,
	};

	mthca_cmd_revoke(fw, &cmd);
}

int mthca_cmd_map_eq(struct mthca_fw *fw, u32 eqn, u64 events)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_MAP_EQ, .value = events, .modifier = eqn,
	};

	return mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_unmap_eq(struct mthca_fw *fw, u32 eqn, u64 events)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_MAP_EQ, .value = events, .modifier = MTHCA_MAP_EQ_UNMAP | eqn,
	};

	return mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_sw2hw_cq(struct mthca_fw *fw, u32 cqn, const struct mthca_cqc *cqc)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_SW2HW_CQ,
		.modifier = cqn,
		.in = cqc,
		.in_size = sizeof(*cqc),
	};

	return mthca_cmd_run(fw, &cmd);
}

void mthca_cmd_hw2sw_cq(struct mthca_fw *fw, u32 cqn)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_HW2SW_CQ,
		.modifier = cqn,
		.unwanted_out = true,
	};

	mthca_cmd_revoke(fw, &cmd);
}

int mthca_cmd_query_cq(struct mthca_fw *fw, u32 cqn, struct mthca_cqc *cqc)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_QUERY_CQ,
		.modifier = cqn,
		.out = cqc,
		.out_size = sizeof(*cqc),
	};

	return mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_resize_cq(struct mthca_fw *fw, u32 cqn, u32 entries, u32 lkey)
{
	const struct mthca_cqc cqc = {
		.size_uar = be32_encode_bits(ilog2(entries), MTHCA_CQC_LOG_SIZE),
		.lkey = cpu_to_be32(lkey),
	};
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_RESIZE_CQ,
		.op_modifier = MTHCA_RESIZE_CQ_KEEP_INDEX,
		.modifier = cqn,
		.in = &cqc,
		.in_size = sizeof(cqc),
		.routine_status = MTHCA_STATUS_BAD_SIZE,
	};

	return mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_sw2hw_srq(struct mthca_fw *fw, u32 srqn, const union mthca_srqc *srqc)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_SW2HW_SRQ,
		.modifier = srqn,
		.in = srqc,
		.in_size = sizeof(*srqc),
	};

	return mthca_cmd_run(fw, &cmd);
}

void mthca_cmd_hw2sw_srq(struct mthca_fw *fw, u32 srqn)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_HW2SW_SRQ,
		.modifier = srqn,
		.unwanted_out = true,
	};

	mthca_cmd_revoke(fw, &cmd);
}

int mthca_cmd_query_srq(struct mthca_fw *fw, u32 srqn, union mthca_srqc *srqc)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_QUERY_SRQ,
		.modifier = srqn,
		.out = srqc,
		.out_size = sizeof(*srqc),
	};

	return mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_arm_srq(struct mthca_fw *fw, u32 srqn, u16 limit)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_ARM_SRQ, .value = limit, .modifier = srqn,
	};

	return mthca_cmd_run(fw, &cmd);
}

/* For any valid transition but one to RESET. @drain_event applies from RTS to SQD. */
int mthca_cmd_modify_qp(struct mthca_fw *fw, u32 qpn, enum mthca_qp_hw_state from,
			enum mthca_qp_hw_state to, const struct mthca_qpc *qpc, bool drain_event)
{
	static const u16 opcodes[MTHCA_QPS_ERR][MTHCA_QPS_ERR] = {
		[MTHCA_QPS_RESET][MTHCA_QPS_INIT] = MTHCA_OP_RST2INIT,
		[MTHCA_QPS_INIT][MTHCA_QPS_INIT] = MTHCA_OP_INIT2INIT,
		[MTHCA_QPS_INIT][MTHCA_QPS_RTR] = MTHCA_OP_INIT2RTR,
		[MTHCA_QPS_RTR][MTHCA_QPS_RTS] = MTHCA_OP_RTR2RTS,
		[MTHCA_QPS_RTS][MTHCA_QPS_RTS] = MTHCA_OP_RTS2RTS,
		[MTHCA_QPS_RTS][MTHCA_QPS_SQD] = MTHCA_OP_RTS2SQD,
		[MTHCA_QPS_SQD][MTHCA_QPS_SQD] = MTHCA_OP_SQD2SQD,
		[MTHCA_QPS_SQD][MTHCA_QPS_RTS] = MTHCA_OP_SQD2RTS,
		[MTHCA_QPS_SQE][MTHCA_QPS_RTS] = MTHCA_OP_SQERR2RTS,
	};
	struct mthca_cmd cmd = {
		.opcode = to == MTHCA_QPS_ERR ? MTHCA_OP_2ERR : opcodes[from][to],
		.modifier = qpn,
		.in = qpc,
		.in_size = sizeof(*qpc),
		/* The card enters SQE and ERR by itself, so a wrong state is no surprise. */
		.routine_status = MTHCA_STATUS_BAD_QP_STATE,
	};

	if (cmd.opcode == MTHCA_OP_RTS2SQD && drain_event)
		cmd.modifier |= MTHCA_RTS2SQD_EVENT;
	return mthca_cmd_run(fw, &cmd);
}

/* Stock asks for the final context only when it destroys the QP, so this does too. */
int mthca_cmd_2rst(struct mthca_fw *fw, u32 qpn, bool destroying)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_2RST,
		.op_modifier = MTHCA_2RST_NO_FLUSH | (destroying ? 0 : MTHCA_2RST_NO_OUTPUT),
		.modifier = qpn,
		.unwanted_out = true,
	};

	return mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_query_qp(struct mthca_fw *fw, u32 qpn, struct mthca_qpc *qpc)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_QUERY_QP,
		.modifier = qpn,
		.out = qpc,
		.out_size = sizeof(*qpc),
	};

	return mthca_cmd_run(fw, &cmd);
}

/* Port 1 gets @qpn and port 2 the next. 0 turns the type off. */
int mthca_cmd_conf_special_qp(struct mthca_fw *fw, enum mthca_special_type type, u32 qpn)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_CONF_SPECIAL_QP, .op_modifier = type, .modifier = qpn,
	};

	return mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_init_ib(struct mthca_fw *fw, u32 port_num, const struct mthca_init_port *init)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_INIT_IB,
		.modifier = port_num,
		.in = init,
		.in_size = sizeof(*init),
	};

	return mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_close_ib(struct mthca_fw *fw, u32 port_num)
{
	const struct mthca_cmd cmd = { .opcode = MTHCA_OP_CLOSE_IB, .modifier = port_num };

	return mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_set_ib(struct mthca_fw *fw, u32 port_num, const struct mthca_set_port *set)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_SET_IB,
		.modifier = port_num,
		.in = set,
		.in_size = sizeof(*set),
	};

	return mthca_cmd_run(fw, &cmd);
}

/* Returns -EBADMSG if firmware has nothing to say to this MAD. */
int mthca_cmd_mad_ifc(struct mthca_fw *fw, u32 modifier, u8 op_modifier,
		      const struct mthca_mad_request *request, void *reply)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_MAD_IFC,
		.op_modifier = op_modifier,
		.modifier = modifier,
		.in = request,
		.in_size = sizeof(*request),
		.out = reply,
		.out_size = MTHCA_MAD_SIZE,
		.routine_status = MTHCA_STATUS_BAD_PKT,
	};

	return mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_read_mgm(struct mthca_fw *fw, u32 index, struct mthca_mcg_entry *entry)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_READ_MGM,
		.modifier = index,
		.out = entry,
		.out_size = sizeof(*entry),
	};

	return mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_write_mgm(struct mthca_fw *fw, u32 index, const struct mthca_mcg_entry *entry)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_WRITE_MGM,
		.modifier = index,
		.in = entry,
		.in_size = sizeof(*entry),
	};

	return mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_mgid_hash(struct mthca_fw *fw, const u8 *gid, u32 *index)
{
	u64 hash = 0;
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_MGID_HASH,
		.in = gid,
		.in_size = sizeof_field(struct mthca_mcg_entry, gid),
		.result = &hash,
	};
	int err = mthca_cmd_run(fw, &cmd);

	*index = FIELD_GET(MTHCA_MGID_HASH_INDEX, hash);
	return err;
}
