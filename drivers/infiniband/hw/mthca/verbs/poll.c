// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Polling and arming kernel CQs, and flushing them in software once the card is dead. */
#include "res/doorbell.h"
#include "verbs/cq.h"
#include "verbs/device.h"
#include "verbs/fast_reg/fast_reg.h"
#include "verbs/qp.h"
#include "verbs/queue.h"
#include "verbs/srq.h"

#define GOOD_CHECKSUM	0xff
#define CQES_PER_PAGE	(PAGE_SIZE / sizeof(struct mthca_cqe))

static enum ib_wc_status mthca_wc_status(u8 syndrome)
{
	static const u8 statuses[] = {
		[MTHCA_SYND_LOC_LEN] = IB_WC_LOC_LEN_ERR,
		[MTHCA_SYND_LOC_QP_OP] = IB_WC_LOC_QP_OP_ERR,
		[MTHCA_SYND_LOC_EEC_OP] = IB_WC_LOC_EEC_OP_ERR,
		[MTHCA_SYND_LOC_PROT] = IB_WC_LOC_PROT_ERR,
		[MTHCA_SYND_FLUSH] = IB_WC_WR_FLUSH_ERR,
		[MTHCA_SYND_MW_BIND] = IB_WC_MW_BIND_ERR,
		[MTHCA_SYND_BAD_RESP] = IB_WC_BAD_RESP_ERR,
		[MTHCA_SYND_LOC_ACCESS] = IB_WC_LOC_ACCESS_ERR,
		[MTHCA_SYND_REM_INV_REQ] = IB_WC_REM_INV_REQ_ERR,
		[MTHCA_SYND_REM_ACCESS] = IB_WC_REM_ACCESS_ERR,
		[MTHCA_SYND_REM_OP] = IB_WC_REM_OP_ERR,
		[MTHCA_SYND_RETRY_EXC] = IB_WC_RETRY_EXC_ERR,
		[MTHCA_SYND_RNR_RETRY_EXC] = IB_WC_RNR_RETRY_EXC_ERR,
		[MTHCA_SYND_LOC_RDD_VIOL] = IB_WC_LOC_RDD_VIOL_ERR,
		[MTHCA_SYND_REM_INV_RD_REQ] = IB_WC_REM_INV_RD_REQ_ERR,
		[MTHCA_SYND_REM_ABORT] = IB_WC_REM_ABORT_ERR,
		[MTHCA_SYND_INV_EECN] = IB_WC_INV_EECN_ERR,
		[MTHCA_SYND_INV_EEC_STATE] = IB_WC_INV_EEC_STATE_ERR,
	};

	if (syndrome >= ARRAY_SIZE(statuses) || !statuses[syndrome])
		return IB_WC_GENERAL_ERR;
	return statuses[syndrome];
}

static __always_inline u32 mthca_wq_outstanding(const struct mthca_wq *wq)
{
	/* Pairs with mthca_wq_advance(). */
	return smp_load_acquire(&wq->posted) - wq->retired;
}

/* A completion also retires the unsignalled WQEs before its own. */
static __always_inline bool mthca_wq_retire(struct mthca_wq *wq, struct mthca_wqe_slot *slot,
					    struct ib_wc *wc)
{
	u32 in_flight = mthca_wq_outstanding(wq), ordinal = slot->ordinal;

	if (unlikely(ordinal - wq->retired - 1 >= in_flight))
		return false;
	wc->wr_id = slot->wr_id;
	wq->last_retired = slot;
	/* Pairs with mthca_wq_full(): the slot can be rewritten from here on. */
	smp_store_release(&wq->retired, ordinal);
	return true;
}

static __always_inline void mthca_decode_send(const struct mthca_qp *qp,
					      const struct mthca_cqe *cqe, struct ib_wc *wc)
{
	wc->wc_flags = 0;
	wc->byte_len = 0;
	wc->opcode = IB_WC_SEND;
	if (likely(cqe->opcode == MTHCA_WQE_SEND))
		return;

	switch (cqe->opcode) {
	case MTHCA_WQE_WRITE_IMM:
		wc->wc_flags = IB_WC_WITH_IMM;
		fallthrough;
	case MTHCA_WQE_WRITE:
		wc->opcode = IB_WC_RDMA_WRITE;
		break;
	case MTHCA_WQE_READ:
		wc->opcode = IB_WC_RDMA_READ;
		wc->byte_len = be32_to_cpu(cqe->byte_count);
		break;
	case MTHCA_WQE_CMP_SWAP:
	case MTHCA_WQE_FETCH_ADD:
		wc->opcode = cqe->opcode == MTHCA_WQE_CMP_SWAP ? IB_WC_COMP_SWAP : IB_WC_FETCH_ADD;
		wc->byte_len = MTHCA_ATOMIC_BYTES;
		break;
	case MTHCA_WQE_SEND_IMM:
		wc->wc_flags = IB_WC_WITH_IMM;
		break;
	case MTHCA_WQE_NOP:
		wc->opcode = mthca_gate_wc_opcode(qp, be32_to_cpu(cqe->wqe));
	}
}

static __always_inline void mthca_decode_sender(const struct mthca_cqe *cqe, struct ib_wc *wc,
						bool memfree)
{
	u32 source = be32_to_cpu(cqe->source);

	wc->src_qp = be32_get_bits(cqe->source_qp, MTHCA_CQE_SOURCE_QPN);
	wc->slid = FIELD_GET(MTHCA_CQE_SLID, source);
	wc->sl = FIELD_GET(MTHCA_CQE_SL, source);
	wc->dlid_path_bits = FIELD_GET(MTHCA_CQE_PATH_BITS, source);
	if (source & MTHCA_CQE_GRH)
		wc->wc_flags |= IB_WC_GRH;
	if (memfree && (source & MTHCA_CQE_IP_OK) &&
	    be32_get_bits(cqe->csum_hi & cqe->source_qp, MTHCA_CQE_CSUM_HI) == GOOD_CHECKSUM)
		wc->wc_flags |= IB_WC_IP_CSUM_OK;
}

static __always_inline void mthca_decode_recv(const struct mthca_qp *qp,
					      const struct mthca_cqe *cqe, struct ib_wc *wc,
					      bool memfree)
{
	wc->opcode = IB_WC_RECV;
	wc->byte_len = be32_to_cpu(cqe->byte_count);
	wc->wc_flags = 0;
	wc->pkey_index = 0;
	mthca_decode_sender(cqe, wc, memfree);

	/* The card passes the P_Key index off as immediate data. */
	if (unlikely(qp->service == MTHCA_SERVICE_MLX)) {
		wc->pkey_index = be32_get_bits(cqe->imm, MTHCA_CQE_PKEY_INDEX);
		wc->port_num = qp->port;
		return;
	}

	switch (cqe->opcode & MTHCA_CQE_RECV_OPCODE) {
	case MTHCA_RECV_WRITE_LAST_IMM:
	case MTHCA_RECV_WRITE_ONLY_IMM:
		wc->opcode = IB_WC_RECV_RDMA_WITH_IMM;
		fallthrough;
	case MTHCA_RECV_SEND_LAST_IMM:
	case MTHCA_RECV_SEND_ONLY_IMM:
		wc->wc_flags |= IB_WC_WITH_IMM;
		wc->ex.imm_data = cqe->imm;
	}
}

/* In Tavor mode an error CQE stands for a run of WQEs: make it name the next, if any. */
static bool mthca_tavor_advance_error_cqe(struct mthca_cqe *cqe, const struct mthca_wqe_header *wqe)
{
	u32 doorbells = be32_get_bits(cqe->error, MTHCA_CQE_DOORBELLS);
	u32 link = be32_to_cpu(READ_ONCE(wqe->link_size));

	if (!(link & MTHCA_LINK_UNITS))
		return false;
	if (link & MTHCA_LINK_DOORBELL) {
		if (!doorbells)
			return false;
		doorbells--;
	}

	cqe->error = be32_encode_bits(MTHCA_SYND_FLUSH, MTHCA_CQE_SYNDROME) |
		     be32_encode_bits(doorbells, MTHCA_CQE_DOORBELLS);
	cqe->wqe = (wqe->link_addr & cpu_to_be32(MTHCA_LINK_ADDR)) |
		   cpu_to_be32(link & MTHCA_LINK_UNITS);
	return true;
}

enum mthca_cqe_outcome {
	CQE_REPORTED,
	CQE_REPORTED_AND_KEPT,
	CQE_NONSENSE,
};

static __always_inline bool mthca_complete_on_srq(struct mthca_srq *srq, u32 addr, struct ib_wc *wc)
{
	u32 slot = addr >> srq->shape.shift;

	if (unlikely(slot >= srq->shape.slots))
		return false;
	wc->wr_id = srq->slots[slot].wr_id;
	mthca_srq_recycle(srq, &srq->slots[slot]);
	return true;
}

static __always_inline u32 mthca_cqe_wqe_addr(const struct mthca_cqe *cqe)
{
	return be32_to_cpu(cqe->wqe) & MTHCA_CQE_WQE_ADDR;
}

static enum mthca_cqe_outcome mthca_complete_failed(struct mthca_qp *qp, struct mthca_cqe *cqe,
						    struct ib_wc *wc, bool memfree)
{
	bool send = mthca_cqe_is_send(cqe), kept = false;
	struct mthca_wq *wq = send ? &qp->sq : &qp->rq;
	u32 offset = mthca_cqe_wqe_addr(cqe) - wq->shape.base;
	u32 slot = offset >> wq->shape.shift;

	*wc = (struct ib_wc){
		.qp = &qp->ibqp,
		.opcode = send ? IB_WC_SEND : IB_WC_RECV,
		.status = mthca_wc_status(be32_get_bits(cqe->error, MTHCA_CQE_SYNDROME)),
		.vendor_err = be32_get_bits(cqe->error, MTHCA_CQE_VENDOR_ERR),
	};
	if (!send && qp->ibqp.srq)
		return mthca_complete_on_srq(to_mthca_srq(qp->ibqp.srq), mthca_cqe_wqe_addr(cqe),
					     wc) ?
			       CQE_REPORTED :
			       CQE_NONSENSE;

	/* Erratum: some firmware puts the last receive slot just below the first. */
	if (!send && (s32)offset < 0)
		slot = wq->shape.slots - 1;
	if (slot >= wq->shape.slots)
		return CQE_NONSENSE;

	/* Read the WQE's link before retiring it, as a poster may then overwrite it. */
	if (!memfree)
		kept = mthca_tavor_advance_error_cqe(cqe, wq->slots[slot].wqe);
	if (!mthca_wq_retire(wq, &wq->slots[slot], wc))
		return CQE_NONSENSE;
	return kept ? CQE_REPORTED_AND_KEPT : CQE_REPORTED;
}

static __always_inline bool mthca_complete_on_wq(struct mthca_wq *wq, u32 addr, struct ib_wc *wc)
{
	u32 slot = (addr - wq->shape.base) >> wq->shape.shift;

	return likely(slot < wq->shape.slots) && mthca_wq_retire(wq, &wq->slots[slot], wc);
}

/* False, with no queue changed, unless this is a sound success of a recent QP. */
static __always_inline bool mthca_complete_wqe(struct mthca_cq *cq, const struct mthca_cqe *cqe,
					       struct ib_wc *wc, bool memfree)
{
	u32 qpn = be32_get_bits(cqe->qpn, MTHCA_CQE_QPN);
	struct mthca_qp *qp = cq->recent_qps[qpn & cq->recent_mask];

	if (unlikely(!qp || qp->qpn != qpn || cqe->opcode >= MTHCA_CQE_RECV_ERROR))
		return false;

	wc->qp = &qp->ibqp;
	wc->status = IB_WC_SUCCESS;
	wc->vendor_err = 0;
	if (cqe->queue & MTHCA_CQE_IS_SEND) {
		mthca_decode_send(qp, cqe, wc);
		return mthca_complete_on_wq(&qp->sq, be32_to_cpu(cqe->wqe), wc);
	}

	mthca_decode_recv(qp, cqe, wc, memfree);
	if (qp->ibqp.srq)
		return mthca_complete_on_srq(to_mthca_srq(qp->ibqp.srq), be32_to_cpu(cqe->wqe), wc);
	return mthca_complete_on_wq(&qp->rq, be32_to_cpu(cqe->wqe), wc);
}

static enum mthca_cqe_outcome mthca_complete_any(struct mthca_cq *cq, struct mthca_cqe *cqe,
						 struct ib_wc *wc, bool memfree)
{
	u32 qpn = be32_get_bits(cqe->qpn, MTHCA_CQE_QPN);
	struct mthca_qp **recent = &cq->recent_qps[qpn & cq->recent_mask];

	if (!*recent || (*recent)->qpn != qpn)
		*recent = xa_load(&cq->qps, qpn);
	if (!*recent)
		return CQE_NONSENSE;
	if (cqe->opcode >= MTHCA_CQE_RECV_ERROR)
		return mthca_complete_failed(*recent, cqe, wc, memfree);
	return mthca_complete_wqe(cq, cqe, wc, memfree) ? CQE_REPORTED : CQE_NONSENSE;
}

static void mthca_warn_bad_cqe(struct mthca_cq *cq, const struct mthca_cqe *cqe)
{
	ibdev_warn_ratelimited(cq->ibcq.device,
			       "CQ %#x: dropped an entry for unknown WQE %#x of QP %#x\n", cq->cqn,
			       mthca_cqe_wqe_addr(cqe), be32_to_cpu(cqe->qpn));
}

/*
 * The connection manager takes a flushed MAD for one that was cancelled, and tells nobody.
 * A consumer that waits for its disconnection, as NFS does, would never let go of the device.
 */
static enum ib_wc_status mthca_flush_status(const struct mthca_qp *qp, const struct mthca_wq *wq)
{
	return qp->service == MTHCA_SERVICE_MLX && wq == &qp->sq ? IB_WC_GENERAL_ERR :
								   IB_WC_WR_FLUSH_ERR;
}

static int mthca_flush_wq(struct mthca_qp *qp, struct mthca_wq *wq, int max, struct ib_wc *wc)
{
	int n;

	for (n = 0; n < max && mthca_wq_outstanding(wq); n++, wc++) {
		*wc = (struct ib_wc){
			.qp = &qp->ibqp,
			.opcode = wq == &qp->sq ? IB_WC_SEND : IB_WC_RECV,
			.status = mthca_flush_status(qp, wq),
		};
		mthca_wq_retire(wq, wq->last_retired->next, wc);
	}
	return n;
}

static int mthca_flush_in_software(struct mthca_cq *cq, int max, struct ib_wc *wc)
{
	struct mthca_qp *qp;
	unsigned long qpn;
	int n = 0;

	xa_for_each(&cq->qps, qpn, qp) {
		if (qp->ibqp.send_cq == &cq->ibcq)
			n += mthca_flush_wq(qp, &qp->sq, max - n, wc + n);
		if (qp->ibqp.recv_cq == &cq->ibcq)
			n += mthca_flush_wq(qp, &qp->rq, max - n, wc + n);
		if (n == max)
			break;
	}
	return n;
}

static __always_inline bool mthca_cq_is_flushing(const struct mthca_cq *cq)
{
	return mthca_is_flushing(to_mthca_dev(cq->ibcq.device));
}

/* Whether polling would yield anything. Called with interrupts off. */
bool mthca_cq_has_work(struct mthca_cq *cq)
{
	bool flushing = mthca_cq_is_flushing(cq);
	struct mthca_qp *qp;
	unsigned long qpn;
	bool work;

	spin_lock(&cq->lock);
	work = mthca_cqe_ready(cq->next);
	xa_for_each(&cq->qps, qpn, qp) {
		if (work || !flushing)
			break;
		work = (qp->ibqp.send_cq == &cq->ibcq && mthca_wq_outstanding(&qp->sq)) ||
		       (qp->ibqp.recv_cq == &cq->ibcq && mthca_wq_outstanding(&qp->rq));
	}
	spin_unlock(&cq->lock);
	return work;
}

static __always_inline void mthca_cq_publish(struct mthca_cq *cq, u32 consumed, bool memfree)
{
	/* Be done reading the entries before the card may overwrite them. */
	dma_rmb();
	if (memfree) {
		/* A store to an owner bit must not land after the card has reused the entry. */
		dma_wmb();
		WRITE_ONCE(cq->consumer_record.cpu->counter, cpu_to_be32(cq->consumer));
	} else {
		mthca_ring_doorbell(to_hca(cq->ibcq.device), MTHCA_UAR_CQ,
				    FIELD_PREP(MTHCA_CQ_W0_TAVOR_CMD, MTHCA_CQ_TAVOR_CONSUME) |
				    cq->cqn,
				    consumed - 1);
	}
}

void mthca_tavor_publish_cq(struct mthca_cq *cq, u32 consumed)
{
	mthca_cq_publish(cq, consumed, false);
}

void mthca_memfree_publish_cq(struct mthca_cq *cq, u32 consumed)
{
	mthca_cq_publish(cq, consumed, true);
}

/*
 * Returns an entry to the card. The next one follows it in memory, unless a page or
 * the ring ends here.
 */
static __always_inline void mthca_cq_consume(struct mthca_cq *cq, struct mthca_cqe *cqe)
{
	u32 consumer = cq->consumer + 1;

	WRITE_ONCE(cqe->owner, MTHCA_CQE_DEVICE_OWNED);
	if (likely(consumer & (cq->ring.entries - 1) & (CQES_PER_PAGE - 1))) {
		WRITE_ONCE(cq->consumer, consumer);
		cq->next = cqe + 1;
	} else {
		mthca_cq_seek(cq, consumer);
	}
}

/*
 * Continues after the first @n entries, when mthca_poll_fast() has met an error, a QP
 * that is not cached or a dead card.
 */
static noinline int mthca_poll_slow(struct mthca_cq *cq, int max, struct ib_wc *wc, int n,
				    bool memfree)
{
	/* Read this before the ring: only a card that had stopped already can add no entry. */
	bool flushing = mthca_cq_is_flushing(cq);
	u32 consumed = n;

	while (n < max) {
		struct mthca_cqe *cqe = cq->next;
		enum mthca_cqe_outcome outcome;

		if (!mthca_cqe_ready(cqe)) {
			if (flushing)
				n += mthca_flush_in_software(cq, max - n, wc + n);
			break;
		}
		/* The owner bit before the entry, and before received data. */
		dma_rmb();

		outcome = mthca_complete_any(cq, cqe, wc + n, memfree);
		if (outcome == CQE_NONSENSE)
			mthca_warn_bad_cqe(cq, cqe);
		else
			n++;
		if (outcome != CQE_REPORTED_AND_KEPT) {
			mthca_cq_consume(cq, cqe);
			consumed++;
		}
	}
	if (consumed)
		mthca_cq_publish(cq, consumed, memfree);
	return n;
}

static __always_inline int mthca_poll_fast(struct mthca_cq *cq, int max, struct ib_wc *wc,
					   bool memfree)
{
	int n;

	for (n = 0; n < max; n++) {
		struct mthca_cqe *cqe = cq->next;

		if (!mthca_cqe_ready(cqe)) {
			if (unlikely(mthca_cq_is_flushing(cq)))
				return mthca_poll_slow(cq, max, wc, n, memfree);
			break;
		}
		/* The owner bit before the entry, and before received data. */
		dma_rmb();

		if (unlikely(!mthca_complete_wqe(cq, cqe, wc + n, memfree)))
			return mthca_poll_slow(cq, max, wc, n, memfree);
		mthca_cq_consume(cq, cqe);
	}
	if (n)
		mthca_cq_publish(cq, n, memfree);
	return n;
}

static __always_inline int mthca_poll_cq(struct mthca_cq *cq, int max, struct ib_wc *wc,
					 bool memfree)
{
	unsigned long flags;
	int n;

	spin_lock_irqsave(&cq->lock, flags);
	n = mthca_poll_fast(cq, max, wc, memfree);
	spin_unlock_irqrestore(&cq->lock, flags);
	return n;
}

int mthca_tavor_poll_cq(struct ib_cq *ibcq, int max, struct ib_wc *wc)
{
	return mthca_poll_cq(to_mthca_cq(ibcq), max, wc, false);
}

int mthca_memfree_poll_cq(struct ib_cq *ibcq, int max, struct ib_wc *wc)
{
	return mthca_poll_cq(to_mthca_cq(ibcq), max, wc, true);
}

static bool mthca_solicited_only(enum ib_cq_notify_flags flags)
{
	return (flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED;
}

/* The card fires at once for entries that are already there, so none is ever missed. */
static int mthca_cq_arm(struct mthca_cq *cq, u32 w0, u32 w1)
{
	struct mthca_dev *dev = to_mthca_dev(cq->ibcq.device);

	WRITE_ONCE(cq->armed, true);
	mthca_ring_doorbell(&dev->hca, MTHCA_UAR_CQ, w0 | cq->cqn, w1);
	mthca_notify_if_dead(dev);
	return 0;
}

int mthca_tavor_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	u32 cmd = mthca_solicited_only(flags) ? MTHCA_CQ_TAVOR_ARM_SOLICITED :
						MTHCA_CQ_TAVOR_ARM_NEXT;

	return mthca_cq_arm(to_mthca_cq(ibcq), FIELD_PREP(MTHCA_CQ_W0_TAVOR_CMD, cmd),
			    MTHCA_CQ_TAVOR_ARM_HERE);
}

int mthca_memfree_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	u32 cmd = mthca_solicited_only(flags) ? MTHCA_CQ_MEMFREE_ARM_SOLICITED :
					  MTHCA_CQ_MEMFREE_ARM_NEXT;
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	struct mthca_db_record *record = cq->arm_record.cpu;
	u32 sequence = READ_ONCE(cq->arm_sequence);
	u32 consumer = READ_ONCE(cq->consumer);

	WRITE_ONCE(record->counter, cpu_to_be32(consumer));
	/* The card must not pair the new command with the old count. */
	dma_wmb();
	WRITE_ONCE(record->tag,
		   cpu_to_be32(FIELD_PREP(MTHCA_RECORD_NUMBER, cq->cqn) |
			       FIELD_PREP(MTHCA_RECORD_TYPE, MTHCA_RECORD_CQ_ARM) |
			       FIELD_PREP(MTHCA_RECORD_ARM_SEQ, sequence) |
			       FIELD_PREP(MTHCA_RECORD_ARM_CMD, cmd)));
	return mthca_cq_arm(cq, FIELD_PREP(MTHCA_CQ_W0_MEMFREE_SEQ, sequence) |
			    FIELD_PREP(MTHCA_CQ_W0_MEMFREE_CMD, cmd), consumer);
}
