// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Asking for completion events (cq.md section 6). */
#include <config.h>

#include "cq.h"

static struct mthca_arm_request tavor_request(uint32_t number, uint32_t cmd)
{
	return (struct mthca_arm_request){
		.doorbell = mthca_words(FIELD_PREP(MTHCA_CQ_W0_TAVOR_CMD, cmd) | number,
					MTHCA_CQ_TAVOR_ARM_HERE),
	};
}

static struct mthca_arm_request memfree_request(uint32_t number, uint32_t cmd)
{
	return (struct mthca_arm_request){
		.doorbell = mthca_words(FIELD_PREP(MTHCA_CQ_W0_MEMFREE_CMD, cmd) | number, 0),
		.record = FIELD_PREP(MTHCA_RECORD_NUMBER, number) |
			  FIELD_PREP(MTHCA_RECORD_TYPE, MTHCA_RECORD_CQ_ARM) |
			  FIELD_PREP(MTHCA_RECORD_ARM_CMD, cmd),
	};
}

void mthca_cq_init_arming(struct mthca_cq *cq)
{
	if (cq->variant & MTHCA_MEMFREE) {
		cq->arm[false] = memfree_request(cq->number, MTHCA_CQ_MEMFREE_ARM_NEXT);
		cq->arm[true] = memfree_request(cq->number, MTHCA_CQ_MEMFREE_ARM_SOLICITED);
	} else {
		cq->arm[false] = tavor_request(cq->number, MTHCA_CQ_TAVOR_ARM_NEXT);
		cq->arm[true] = tavor_request(cq->number, MTHCA_CQ_TAVOR_ARM_SOLICITED);
	}
}

static inline ALWAYS_INLINE int ring_arm(struct mthca_cq *cq, int solicited_only)
{
	mthca_doorbell(cq->doorbell,
		       solicited_only ? cq->arm[true].doorbell : cq->arm[false].doorbell);
	return 0;
}

static MTHCA_OUT_OF_LINE int arm_after_backlog(struct mthca_cq *cq,
					       int solicited_only)
{
	mthca_backlog_give_up(cq);
	return ring_arm(cq, solicited_only);
}

int mthca_cq_arm_tavor(struct ibv_cq *ibcq, int solicited_only)
{
	struct mthca_cq *cq = mthca_cq_of(ibcq);

	if (unlikely(cq->status->stopped))
		return mthca_refuse_stopped(ibcq->context);
	if (unlikely(mthca_backlog_size(cq)))
		return arm_after_backlog(cq, solicited_only);
	return ring_arm(cq, solicited_only);
}

/* The card must never see the new request with the old count. */
static inline ALWAYS_INLINE void
write_arm_record(struct mthca_db_record *record, uint32_t consumed,
		 uint32_t tag)
{
#if SIZEOF_LONG == 8
	atomic_store_explicit((_Atomic(uint64_t) *)record,
			      (__force uint64_t)htobe64(mthca_words(consumed, tag)),
			      memory_order_relaxed);
#else
	mthca_publish(&record->counter, consumed);
	udma_to_device_barrier();
	mthca_publish(&record->tag, tag);
#endif
}

int mthca_cq_arm_memfree(struct ibv_cq *ibcq, int solicited_only)
{
	struct mthca_cq *cq = mthca_cq_of(ibcq);
	struct mthca_arm_request request = cq->arm[!!solicited_only];
	uint32_t sequence = mthca_count(&cq->arm_sequence);
	uint32_t consumed = mthca_count(&cq->consumed);

	if (unlikely(cq->status->stopped))
		return mthca_refuse_stopped(ibcq->context);

	write_arm_record(cq->arm_record.words, consumed,
			 request.record | FIELD_PREP(MTHCA_RECORD_ARM_SEQ, sequence));
	udma_to_device_barrier();
	mthca_doorbell(cq->doorbell, request.doorbell |
		       mthca_words(FIELD_PREP(MTHCA_CQ_W0_MEMFREE_SEQ, sequence), consumed));
	return 0;
}

/* No second event can come before this has counted the first. */
void mthca_cq_count_event(struct ibv_cq *ibcq)
{
	atomic_uint *sequence = &mthca_cq_of(ibcq)->arm_sequence;

	atomic_store_explicit(sequence, mthca_count(sequence) + 1,
			      memory_order_relaxed);
}
