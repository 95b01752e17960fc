/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Why the data path refuses a request. refusal.c has the error and the words for each. */
#ifndef MTHCA_REFUSAL_H
#define MTHCA_REFUSAL_H

#include <infiniband/verbs.h>

enum mthca_refusal {
	MTHCA_ACCEPTED,
	MTHCA_CARD_STOPPED,
	MTHCA_TOO_MANY_ENTRIES,
	MTHCA_ENTRY_TOO_LONG,

	MTHCA_SEND_IN_RESET,
	MTHCA_SEND_QUEUE_FULL,
	MTHCA_OPCODE_NOT_ON_CARD,
	MTHCA_OPCODE_NOT_ON_QP,
	MTHCA_CHECKSUM_NOT_ON_CARD,
	MTHCA_CHECKSUM_NOT_ON_QP,
	MTHCA_NO_ADDRESS,
	MTHCA_BAD_ATOMIC,
	MTHCA_CANNOT_BE_INLINE,
	MTHCA_INLINE_TOO_LONG,
	MTHCA_SETTER_MISSING,
	MTHCA_SETTER_MISPLACED,

	MTHCA_RECV_IN_RESET,
	MTHCA_RECV_BESIDE_SRQ,
	MTHCA_RECV_QUEUE_FULL,
};

__attribute__((cold)) int mthca_report_refusal(struct ibv_context *ibctx, const char *queue,
					       uint32_t number, enum mthca_refusal refusal);

#endif
