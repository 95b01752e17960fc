// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The errors of the data path, and their reasons. */
#include <config.h>

#include "mthca.h"

static const struct {
	int err;
	const char *why;
} refusals[] = {
	[MTHCA_CARD_STOPPED] = { EIO, "the card has failed, or been reset or removed" },
	[MTHCA_TOO_MANY_ENTRIES] = { EINVAL,
		"it has more entries than max_send_sge, max_recv_sge or the SRQ's max_sge" },
	[MTHCA_ENTRY_TOO_LONG] = { EINVAL, "an entry is longer than 2 GiB" },

	[MTHCA_SEND_IN_RESET] = { EINVAL, "the QP is in RESET" },
	[MTHCA_SEND_QUEUE_FULL] = { ENOMEM, "the send queue is full" },
	[MTHCA_OPCODE_NOT_ON_CARD] = { EOPNOTSUPP, "the card has no such opcode" },
	[MTHCA_OPCODE_NOT_ON_QP] = { EINVAL, "this type of QP has no such opcode" },
	[MTHCA_CHECKSUM_NOT_ON_CARD] = { EOPNOTSUPP, "the card cannot insert checksums" },
	[MTHCA_CHECKSUM_NOT_ON_QP] = { EINVAL, "only a UD QP can insert checksums" },
	[MTHCA_NO_ADDRESS] = { EINVAL, "it has no address handle" },
	[MTHCA_BAD_ATOMIC] = { EINVAL, "an atomic needs one entry of 8 bytes" },
	[MTHCA_CANNOT_BE_INLINE] = { EINVAL, "only sends and writes can be inline" },
	[MTHCA_INLINE_TOO_LONG] = { EINVAL, "it has more data than max_inline_data" },
	[MTHCA_SETTER_MISSING] = { EINVAL, "it lacks a setter" },
	[MTHCA_SETTER_MISPLACED] = { EINVAL, "a setter is repeated, or does not suit it" },

	[MTHCA_RECV_IN_RESET] = { EINVAL, "the QP takes no receive while in RESET" },
	[MTHCA_RECV_BESIDE_SRQ] = { EINVAL, "the QP takes its receives from an SRQ" },
	[MTHCA_RECV_QUEUE_FULL] = { ENOMEM, "the receive queue is full" },
};

/* Logs the reason, and returns the error. */
int mthca_report_refusal(struct ibv_context *ibctx, const char *queue, uint32_t number,
			 enum mthca_refusal refusal)
{
	return mthca_refuse(ibctx, refusals[refusal].err, "%s %#x refuses a request: %s",
			    queue, number, refusals[refusal].why);
}
