/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A command in its raw form. Code outside fw/ uses commands.h instead. */
#ifndef MTHCA_CMD_H
#define MTHCA_CMD_H

#include "fw/fw.h"

/* Mailboxes are copied, so they can be any memory; the rest is sent as zero. */
struct mthca_cmd {
	enum mthca_opcode opcode;
	u8 op_modifier;
	u32 modifier;
	u64 value;		/* immediate input, used if there is no @in */
	const void *in;
	size_t in_size;
	void *out;
	size_t out_size;
	bool unwanted_out;	/* firmware insists on an outbox, which nobody reads */
	u64 *result;		/* immediate output */
	u8 routine_status;	/* a failure that is not worth a message */
};

int mthca_cmd_run(struct mthca_fw *fw, const struct mthca_cmd *cmd);
void mthca_cmd_revoke(struct mthca_fw *fw, const struct mthca_cmd *cmd);

#endif /* MTHCA_CMD_H */
