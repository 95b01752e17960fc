// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Typed firmware commands: which parameter goes where. */
#include "fw/fw.h"

/* A command that describes object @number, or the card, in a mailbox. */
int mthca_fw_query(struct mthca_fw *fw, enum mthca_opcode opcode, u32 number,
		   void *out, size_t size)
{
	const struct mthca_cmd cmd = {
		.opcode = opcode, .modifier = number, .out = out, .out_size = size,
	};

	return mthca_cmd_run(fw, &cmd);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_fw_query);

/* A command that takes a mailbox and a number, and returns only a status. */
int mthca_fw_give(struct mthca_fw *fw, enum mthca_opcode opcode, u32 number,
		  const void *in, size_t size)
{
	const struct mthca_cmd cmd = {
		.opcode = opcode, .modifier = number, .in = in, .in_size = size,
	};

	return mthca_cmd_run(fw, &cmd);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_fw_give);

/* HW2SW of a queue. Firmware insists on returning the final context. */
void mthca_fw_take_back(struct mthca_fw *fw, enum mthca_opcode opcode, u32 number)
{
	u8 ignored;
	const struct mthca_cmd cmd = { .opcode = opcode, .modifier = number, .out = &ignored };

	mthca_cmd_revoke(fw, &cmd);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_fw_take_back);

/* A tear-down command that has no mailbox. */
void mthca_fw_stop(struct mthca_fw *fw, enum mthca_opcode opcode, u32 number)
{
	const struct mthca_cmd cmd = { .opcode = opcode, .modifier = number };

	mthca_cmd_revoke(fw, &cmd);
}

int mthca_fw_enable_system(struct mthca_fw *fw)
{
	u64 diagnosis = 0;
	const struct mthca_cmd cmd = { .opcode = MTHCA_OP_SYS_EN, .result = &diagnosis };
	int err = mthca_cmd_run(fw, &cmd);

	if (err == -ENOMEM)
		dev_err(fw->dev, "the memory in socket %u is unusable (cause %u)\n",
			u32_get_bits(diagnosis, MTHCA_SYS_EN_SOCKET),
			u32_get_bits(diagnosis, MTHCA_SYS_EN_CAUSE));
	return err;
}

int mthca_fw_enable_lam(struct mthca_fw *fw, bool *present, void *out, size_t size)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_ENABLE_LAM,
		.out = out,
		.out_size = size,
		.routine_status = MTHCA_STATUS_LAM_NOT_PRESENT,
	};
	int err = mthca_cmd_run(fw, &cmd);

	*present = !err;
	return err == -EAGAIN ? 0 : err;
}

int mthca_fw_run(struct mthca_fw *fw)
{
	const struct mthca_cmd cmd = { .opcode = MTHCA_OP_RUN_FW };

	return mthca_cmd_run(fw, &cmd);
}

int mthca_fw_set_icm_size(struct mthca_fw *fw, u64 bytes, u64 *aux_pages)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_SET_ICM_SIZE, .value = bytes, .result = aux_pages,
	};

	return mthca_cmd_run(fw, &cmd);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_fw_set_icm_size);

void mthca_fw_unmap_icm(struct mthca_fw *fw, u64 icm_addr, size_t bytes)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_UNMAP_ICM,
		.value = icm_addr,
		.modifier = bytes >> MTHCA_PAGE_SHIFT,
	};

	mthca_cmd_revoke(fw, &cmd);
}

int mthca_fw_map_events(struct mthca_fw *fw, u32 eqn, u64 events)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_MAP_EQ, .value = events, .modifier = eqn,
	};

	return mthca_cmd_run(fw, &cmd);
}

/* A failure does no harm, as taking the EQ back ends its events too. */
void mthca_fw_unmap_events(struct mthca_fw *fw, u32 eqn, u64 events)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_MAP_EQ, .value = events, .modifier = MTHCA_MAP_EQ_UNMAP | eqn,
	};

	mthca_cmd_run(fw, &cmd);
}

/* Fails with -EBUSY while windows are bound to the region. */
int mthca_fw_take_back_mpt(struct mthca_fw *fw, u32 index)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_HW2SW_MPT,
		.op_modifier = MTHCA_HW2SW_MPT_NO_OUTPUT,
		.modifier = index,
		.routine_status = MTHCA_STATUS_REG_BOUND,
	};

	return mthca_cmd_run(fw, &cmd);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_fw_take_back_mpt);

int mthca_fw_resize_cq(struct mthca_fw *fw, u32 cqn, u32 entries, u32 lkey)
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
EXPORT_SYMBOL_IF_KUNIT(mthca_fw_resize_cq);

int mthca_fw_arm_srq(struct mthca_fw *fw, u32 srqn, u16 limit)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_ARM_SRQ, .value = limit, .modifier = srqn,
	};

	return mthca_cmd_run(fw, &cmd);
}

/* The card enters SQE and ERR by itself, so a wrong state is no surprise. */
int mthca_fw_modify_qp(struct mthca_fw *fw, enum mthca_opcode opcode, u32 modifier,
		       const struct mthca_qpc *qpc)
{
	const struct mthca_cmd cmd = {
		.opcode = opcode,
		.modifier = modifier,
		.in = qpc,
		.in_size = sizeof(*qpc),
		.routine_status = MTHCA_STATUS_BAD_QP_STATE,
	};

	return mthca_cmd_run(fw, &cmd);
}

/* The output is of no use. These are the two forms that Linux has always sent. */
int mthca_fw_reset_qp(struct mthca_fw *fw, u32 qpn, bool destroying)
{
	u8 ignored;
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_2RST,
		.op_modifier = MTHCA_2RST_NO_FLUSH | (destroying ? 0 : MTHCA_2RST_NO_OUTPUT),
		.modifier = qpn,
		.out = &ignored,
	};

	return mthca_cmd_run(fw, &cmd);
}

int mthca_fw_close_port(struct mthca_fw *fw, u32 port_num)
{
	const struct mthca_cmd cmd = { .opcode = MTHCA_OP_CLOSE_IB, .modifier = port_num };

	return mthca_cmd_run(fw, &cmd);
}

/* Port 1 gets @qpn and port 2 the next. 0 turns the type off. */
int mthca_fw_set_special_qps(struct mthca_fw *fw, enum mthca_special_type type, u32 qpn)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_CONF_SPECIAL_QP, .op_modifier = type, .modifier = qpn,
	};

	return mthca_cmd_run(fw, &cmd);
}

int mthca_fw_hash_mgid(struct mthca_fw *fw, const u8 *gid, u32 *index)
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

/* Returns -EBADMSG if firmware has nothing to say to this MAD. */
int mthca_fw_mad(struct mthca_fw *fw, u32 modifier, u8 op_modifier,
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
