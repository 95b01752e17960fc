// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Which send requests a QP takes, and what their WQEs hold (wqe.md section 2). */
#include <config.h>

#include "send.h"

#define UD_OPCODES (BIT(IBV_WR_SEND) | BIT(IBV_WR_SEND_WITH_IMM))
#define UC_OPCODES (UD_OPCODES | BIT(IBV_WR_RDMA_WRITE) |                      \
		    BIT(IBV_WR_RDMA_WRITE_WITH_IMM))
#define RC_OPCODES (UC_OPCODES | BIT(IBV_WR_RDMA_READ) |                       \
		    BIT(IBV_WR_ATOMIC_CMP_AND_SWP) |                           \
		    BIT(IBV_WR_ATOMIC_FETCH_AND_ADD))

#define SAME_BIT(op) (BIT(IBV_WR_##op) == IBV_QP_EX_WITH_##op)

static_assert(SAME_BIT(RDMA_WRITE) && SAME_BIT(ATOMIC_FETCH_AND_ADD),
	      "send_ops_flags has a bit for each opcode");

/* None for a transport that the card lacks. */
uint32_t mthca_opcodes_of(enum ibv_qp_type type)
{
	switch (type) {
	case IBV_QPT_RC:
		return RC_OPCODES;
	case IBV_QPT_UC:
		return UC_OPCODES;
	case IBV_QPT_UD:
		return UD_OPCODES;
	default:
		return 0;
	}
}

static const struct {
	uint8_t hw_opcode;
	uint8_t parts;
	bool may_be_inline;
} kinds[MTHCA_OPERATIONS] = {
	[IBV_WR_RDMA_WRITE] = { MTHCA_WQE_WRITE, MTHCA_PART_REMOTE, true },
	[IBV_WR_RDMA_WRITE_WITH_IMM] = { MTHCA_WQE_WRITE_IMM,
					 MTHCA_PART_REMOTE | MTHCA_PART_IMM, true },
	[IBV_WR_SEND] = { MTHCA_WQE_SEND, 0, true },
	[IBV_WR_SEND_WITH_IMM] = { MTHCA_WQE_SEND_IMM, MTHCA_PART_IMM, true },
	[IBV_WR_RDMA_READ] = { MTHCA_WQE_READ, MTHCA_PART_REMOTE, false },
	[IBV_WR_ATOMIC_CMP_AND_SWP] = { MTHCA_WQE_CMP_SWAP, MTHCA_PART_ATOMIC, false },
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = { MTHCA_WQE_FETCH_ADD, MTHCA_PART_ATOMIC, false },
};

static unsigned int data_offset(unsigned int parts)
{
	unsigned int offset = sizeof(struct mthca_wqe_header);

	if (parts & MTHCA_PART_ADDRESS)
		offset += sizeof(struct mthca_wqe_ud);
	if (parts & (MTHCA_PART_REMOTE | MTHCA_PART_ATOMIC))
		offset += sizeof(struct mthca_wqe_remote);
	if (parts & MTHCA_PART_ATOMIC)
		offset += sizeof(struct mthca_wqe_atomic);
	return offset;
}

void mthca_qp_init_operations(struct mthca_qp *qp)
{
	const struct ibv_device_attr *limits = &mthca_context_of(qp->sq.context)->limits;
	uint32_t opcodes = mthca_opcodes_of(qp->verbs.qp.qp_type);
	bool datagram = qp->verbs.qp.qp_type == IBV_QPT_UD;
	bool checksums = datagram && (limits->device_cap_flags & IBV_DEVICE_UD_IP_CSUM);

	/* Flags that verbs do not define are ignored, as with stock. */
	for (unsigned int i = 0; i < MTHCA_OPERATIONS; i++) {
		unsigned int parts = kinds[i].parts | (datagram ? MTHCA_PART_ADDRESS : 0);
		unsigned int lacking = (checksums ? 0 : IBV_SEND_IP_CSUM) |
				       (kinds[i].may_be_inline ? 0 : IBV_SEND_INLINE);

		qp->operations[i] = (struct mthca_operation){
			.bad_flags = opcodes & BIT(i) ? lacking : ~0U,
			.hw_opcode = kinds[i].hw_opcode,
			.parts = parts,
			.data_offset = data_offset(parts),
		};
	}
}
