// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Commands that start, describe and stop the card, and give it memory. */
#include "fw/cmd.h"
#include "fw/commands.h"

int mthca_cmd_sys_en(struct mthca_fw *fw)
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

void mthca_cmd_sys_dis(struct mthca_fw *fw)
{
	const struct mthca_cmd cmd = { .opcode = MTHCA_OP_SYS_DIS };

	mthca_cmd_revoke(fw, &cmd);
}

int mthca_cmd_enable_lam(struct mthca_fw *fw, struct mthca_answers *answers)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_ENABLE_LAM,
		.out = answers->ddr_bytes,
		.out_size = MTHCA_ANSWER_SIZE,
		.routine_status = MTHCA_STATUS_LAM_NOT_PRESENT,
	};
	int err = mthca_cmd_run(fw, &cmd);

	answers->has_ddr = !err;
	return err == -EAGAIN ? 0 : err;
}

/* Other drivers send SYS_DIS for this and ignore the answer. No host memory is at stake. */
void mthca_cmd_disable_lam(struct mthca_fw *fw)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_SYS_DIS,
		.routine_status = MTHCA_STATUS_BAD_OP,
	};

	mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_run_fw(struct mthca_fw *fw)
{
	const struct mthca_cmd cmd = { .opcode = MTHCA_OP_RUN_FW };

	return mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_query_fw(struct mthca_fw *fw, struct mthca_answers *answers)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_QUERY_FW,
		.out = answers->fw_bytes,
		.out_size = MTHCA_ANSWER_SIZE,
	};
	int err = mthca_cmd_run(fw, &cmd);

	answers->has_fw = !err;
	return err;
}

int mthca_cmd_query_ddr(struct mthca_fw *fw, struct mthca_answers *answers)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_QUERY_DDR,
		.out = answers->ddr_bytes,
		.out_size = MTHCA_ANSWER_SIZE,
	};
	int err = mthca_cmd_run(fw, &cmd);

	answers->has_ddr = !err;
	return err;
}

int mthca_cmd_query_dev_lim(struct mthca_fw *fw, struct mthca_answers *answers)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_QUERY_DEV_LIM,
		.out = answers->dev_lim_bytes,
		.out_size = MTHCA_ANSWER_SIZE,
	};
	int err = mthca_cmd_run(fw, &cmd);

	answers->has_dev_lim = !err;
	return err;
}

int mthca_cmd_query_adapter(struct mthca_fw *fw, struct mthca_answers *answers)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_QUERY_ADAPTER,
		.out = answers->adapter_bytes,
		.out_size = MTHCA_ANSWER_SIZE,
	};
	int err = mthca_cmd_run(fw, &cmd);

	answers->has_adapter = !err;
	return err;
}

int mthca_cmd_init_hca(struct mthca_fw *fw, const struct mthca_init_hca *init)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_INIT_HCA,
		.in = init,
		.in_size = sizeof(*init),
	};

	return mthca_cmd_run(fw, &cmd);
}

void mthca_cmd_close_hca(struct mthca_fw *fw)
{
	const struct mthca_cmd cmd = { .opcode = MTHCA_OP_CLOSE_HCA };

	mthca_cmd_revoke(fw, &cmd);
}

int mthca_cmd_map_fa(struct mthca_fw *fw, const struct mthca_map_entry *entries, u32 count)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_MAP_FA,
		.modifier = count,
		.in = entries,
		.in_size = count * sizeof(*entries),
	};

	return mthca_cmd_run(fw, &cmd);
}

void mthca_cmd_unmap_fa(struct mthca_fw *fw)
{
	const struct mthca_cmd cmd = { .opcode = MTHCA_OP_UNMAP_FA };

	mthca_cmd_revoke(fw, &cmd);
}

int mthca_cmd_set_icm_size(struct mthca_fw *fw, u64 bytes, u64 *aux_pages)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_SET_ICM_SIZE, .value = bytes, .result = aux_pages,
	};

	return mthca_cmd_run(fw, &cmd);
}

int mthca_cmd_map_icm_aux(struct mthca_fw *fw, const struct mthca_map_entry *entries, u32 count)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_MAP_ICM_AUX,
		.modifier = count,
		.in = entries,
		.in_size = count * sizeof(*entries),
	};

	return mthca_cmd_run(fw, &cmd);
}

void mthca_cmd_unmap_icm_aux(struct mthca_fw *fw)
{
	const struct mthca_cmd cmd = { .opcode = MTHCA_OP_UNMAP_ICM_AUX };

	mthca_cmd_revoke(fw, &cmd);
}

int mthca_cmd_map_icm(struct mthca_fw *fw, const struct mthca_map_entry *entries, u32 count)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_MAP_ICM,
		.modifier = count,
		.in = entries,
		.in_size = count * sizeof(*entries),
	};

	return mthca_cmd_run(fw, &cmd);
}

void mthca_cmd_unmap_icm(struct mthca_fw *fw, u64 icm_addr, size_t bytes)
{
	const struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_UNMAP_ICM,
		.value = icm_addr,
		.modifier = bytes >> MTHCA_PAGE_SHIFT,
	};

	mthca_cmd_revoke(fw, &cmd);
}
