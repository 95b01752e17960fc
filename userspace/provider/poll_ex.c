// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The ibv_start_poll() interface: the steps of ibv_poll_cq(), one call for each. */
#include <config.h>

#include "cq.h"

static struct mthca_cq *cq_of(struct ibv_cq_ex *ibcq)
{
	return container_of(ibcq, struct mthca_cq, verbs.cq_ex);
}

static int next_poll(struct ibv_cq_ex *ibcq)
{
	struct mthca_cq *cq = cq_of(ibcq);
	int done = mthca_cq_step(cq, &cq->current);

	if (done <= 0)
		return done ? -done : ENOENT;

	ibcq->status = cq->current.status;
	ibcq->wr_id = cq->current.wr_id;
	return 0;
}

static void end_poll(struct ibv_cq_ex *ibcq)
{
	struct mthca_cq *cq = cq_of(ibcq);

	mthca_cq_hand_back(cq, cq->taken, cq->memfree);
	cq->taken = 0;
	mthca_cq_unlock(cq);
}

static int start_poll(struct ibv_cq_ex *ibcq, struct ibv_poll_cq_attr *attr)
{
	struct mthca_cq *cq = cq_of(ibcq);
	int err;

	if (attr && attr->comp_mask)
		return mthca_refuse(ibcq->context, EINVAL, "comp_mask is not 0");
	if (mthca_cq_is_idle(cq))
		return ENOENT;

	mthca_cq_lock(cq);
	err = next_poll(ibcq);
	/* The program ends only a poll that has started. */
	if (err)
		end_poll(ibcq);
	return err;
}

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *ibcq)
{
	return cq_of(ibcq)->current.opcode;
}

static uint32_t read_vendor_err(struct ibv_cq_ex *ibcq)
{
	return cq_of(ibcq)->current.vendor_err;
}

static uint32_t read_byte_len(struct ibv_cq_ex *ibcq)
{
	return cq_of(ibcq)->current.byte_len;
}

static __be32 read_imm_data(struct ibv_cq_ex *ibcq)
{
	return cq_of(ibcq)->current.imm_data;
}

static uint32_t read_qp_num(struct ibv_cq_ex *ibcq)
{
	return cq_of(ibcq)->current.qp_num;
}

static uint32_t read_src_qp(struct ibv_cq_ex *ibcq)
{
	return cq_of(ibcq)->current.src_qp;
}

static unsigned int read_wc_flags(struct ibv_cq_ex *ibcq)
{
	return cq_of(ibcq)->current.wc_flags;
}

static uint32_t read_slid(struct ibv_cq_ex *ibcq)
{
	return cq_of(ibcq)->current.slid;
}

static uint8_t read_sl(struct ibv_cq_ex *ibcq)
{
	return cq_of(ibcq)->current.sl;
}

static uint8_t read_dlid_path_bits(struct ibv_cq_ex *ibcq)
{
	return cq_of(ibcq)->current.dlid_path_bits;
}

void mthca_cq_init_ex(struct mthca_cq *cq)
{
	struct ibv_cq_ex *ex = &cq->verbs.cq_ex;

	ex->start_poll = start_poll;
	ex->next_poll = next_poll;
	ex->end_poll = end_poll;
	ex->read_opcode = read_opcode;
	ex->read_vendor_err = read_vendor_err;
	ex->read_byte_len = read_byte_len;
	ex->read_imm_data = read_imm_data;
	ex->read_qp_num = read_qp_num;
	ex->read_src_qp = read_src_qp;
	ex->read_wc_flags = read_wc_flags;
	ex->read_slid = read_slid;
	ex->read_sl = read_sl;
	ex->read_dlid_path_bits = read_dlid_path_bits;
}
