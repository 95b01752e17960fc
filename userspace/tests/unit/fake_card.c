// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The fake's card: it executes nothing, and completes what it is told to. */
#include <endian.h>
#include <string.h>

#include "fake.h"
#include "golden.h"

uint32_t fake_get32(const uint8_t *bytes)
{
	__be32 word;

	memcpy(&word, bytes, sizeof(word));
	return be32toh(word);
}

static void put32(uint8_t *bytes, uint32_t value)
{
	__be32 word = htobe32(value);

	memcpy(bytes, &word, sizeof(word));
}

/* Of the WQE that has @count others before it. */
uint32_t fake_address(const struct fake_wq *wq, uint32_t count)
{
	return wq->base + count % wq->slots * wq->stride;
}

uint8_t *fake_wqe(const struct fake_wq *wq, uint32_t count)
{
	return wq->buffer + fake_address(wq, count);
}

static void complete(struct ibv_qp *qp, bool send, uint32_t addr, uint8_t opcode,
		     uint32_t word_0x10)
{
	uint8_t cqe[32] = { [0x1c] = opcode };

	put32(cqe, qp->qp_num);
	put32(cqe + 0x10, word_0x10);
	put32(cqe + 0x14, GOLDEN_LENGTH);
	put32(cqe + 0x18, addr | (fake.memfree ? 0 : 2));

	/* An error CQE's queue bit is not valid, so it gets the wrong one. */
	if (send != (opcode >= 0xfe))
		cqe[0x1d] = 0x80;
	fake_write_cqe(send ? qp->send_cq : qp->recv_cq, cqe);
}

void fake_complete_send(struct ibv_qp *qp, uint32_t count, uint8_t opcode)
{
	complete(qp, true, fake_address(&fake_object(qp->handle)->sq, count),
		 opcode, 0);
}

void fake_complete_recv(struct ibv_qp *qp, uint32_t count, uint8_t opcode)
{
	uint32_t handle = qp->srq ? qp->srq->handle : qp->handle;

	complete(qp, false, fake_address(&fake_object(handle)->rq, count), opcode,
		 GOLDEN_IMM);
}

void fake_fail(struct ibv_qp *qp, bool send, uint32_t addr, uint8_t syndrome,
	       uint16_t doorbells)
{
	complete(qp, send, addr, send ? 0xff : 0xfe,
		 (uint32_t)syndrome << 24 | doorbells);
}
