// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Asking for completion events (cq.md section 6). */
#include <config.h>

#include "cq.h"

#define FIRST_ARM_SEQUENCE 1

static struct mthca_arming tavor_arming(uint32_t cqn, enum mthca_cq_tavor_cmd cmd)
{
	return (struct mthca_arming){
		.doorbell = mthca_words(FIELD_PREP(MTHCA_CQ_W0_TAVOR_CMD, cmd) | cqn,
					MTHCA_CQ_TAVOR_ARM_HERE),
	};
}

static struct mthca_arming memfree_arming(uint32_t cqn, enum mthca_cq_memfree_cmd cmd)
{
	return (struct mthca_arming){
		.doorbell = mthca_words(FIELD_PREP(MTHCA_CQ_W0_MEMFREE_CMD, cmd) | cqn, 0),
		.tag = FIELD_PREP(MTHCA_RECORD_NUMBER, cqn) |
		       FIELD_PREP(MTHCA_RECORD_TYPE, MTHCA_RECORD_CQ_ARM) |
		       FIELD_PREP(MTHCA_RECORD_ARM_CMD, cmd),
	};
}

/* Once the CQ has its number. */
void mthca_cq_init_arming(struct mthca_cq *cq)
{
	if (cq->memfree) {
		atomic_init(&cq->arm_sequence, FIRST_ARM_SEQUENCE);
		cq->arming[false] = memfree_arming(cq->number, MTHCA_CQ_MEMFREE_ARM_NEXT);
		cq->arming[true] = memfree_arming(cq->number, MTHCA_CQ_MEMFREE_ARM_SOLICITED);
	} else {
		cq->arming[false] = tavor_arming(cq->number, MTHCA_CQ_TAVOR_ARM_NEXT);
		cq->arming[true] = tavor_arming(cq->number, MTHCA_CQ_TAVOR_ARM_SOLICITED);
	}
}

static inline int ring_tavor(struct mthca_cq *cq, bool solicited_only)
{
	mthca_doorbell(cq->doorbell, cq->arming[solicited_only].doorbell);
	return 0;
}

static MTHCA_NOINLINE int arm_with_care(struct mthca_cq *cq, int solicited_only)
{
	if (cq->status->stopped)
		return mthca_cq_refuse_stopped(cq);

	mthca_backlog_give_up(&cq->backlog);
	return ring_tavor(cq, solicited_only);
}

int mthca_cq_arm_tavor(struct ibv_cq *ibcq, int solicited_only)
{
	struct mthca_cq *cq = mthca_cq_of(ibcq);

	if (cq->status->stopped | mthca_backlog_untold(&cq->backlog))
		return arm_with_care(cq, solicited_only);
	return ring_tavor(cq, solicited_only);
}

/* The card must never see the new request with the old count. */
static void write_arm_record(struct mthca_db_record *record, uint32_t consumed, uint32_t tag)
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
	struct mthca_arming arming = cq->arming[!!solicited_only];
	uint32_t sequence = mthca_load(&cq->arm_sequence);
	uint32_t consumed = mthca_load(&cq->consumed);

	if (cq->status->stopped)
		return mthca_cq_refuse_stopped(cq);

	write_arm_record(cq->arm_record.words, consumed,
			 arming.tag | FIELD_PREP(MTHCA_RECORD_ARM_SEQ, sequence));
	udma_to_device_barrier();
	mthca_doorbell(cq->doorbell, arming.doorbell |
		       mthca_words(FIELD_PREP(MTHCA_CQ_W0_MEMFREE_SEQ, sequence), consumed));
	return 0;
}

/* No second event can come before this has counted the first. */
void mthca_cq_count_event(struct ibv_cq *ibcq)
{
	atomic_uint *sequence = &mthca_cq_of(ibcq)->arm_sequence;

	mthca_store(sequence, mthca_load(sequence) + 1);
}
