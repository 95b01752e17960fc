// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Event queue rings. */
#include "res/doorbell.h"
#include "res/eq.h"
#include "res/hca.h"
#include "res/health.h"
#include "trace.h"

/* The card judges fullness by the published index, so publish this often. */
#define PUBLISH_INTERVAL	64
#define SPARE_ENTRIES		(2 * PUBLISH_INTERVAL)

#define COMMAND_ENTRIES		256
#define ASYNC_ENTRIES		1024
#define EXTRA_ENTRIES		4096

static struct mthca_eqe *mthca_eqe_at(const struct mthca_eq *eq, u32 count)
{
	return mthca_buf_at(&eq->buf, (count & (eq->entries - 1)) * sizeof(struct mthca_eqe));
}

/* An armed CQ has at most one event pending, and vector 0 can take them all. */
u32 mthca_eq_entries(const struct mthca_hca *hca, unsigned int vector)
{
	const struct mthca_table *cqs = &hca->tables[MTHCA_TABLE_CQC];

	switch (vector) {
	case MTHCA_VECTOR_COMPLETION:
		return min_t(u32, roundup_pow_of_two(cqs->entries - cqs->reserved + SPARE_ENTRIES),
			     MTHCA_EQ_MAX_ENTRIES);
	case MTHCA_VECTOR_ASYNC:
		return ASYNC_ENTRIES;
	case MTHCA_VECTOR_COMMAND:
		return COMMAND_ENTRIES;
	default:
		return EXTRA_ENTRIES;
	}
}

bool mthca_eq_has_room(const struct mthca_eq *eq)
{
	return eq->cqs + SPARE_ENTRIES < eq->entries;
}

static int mthca_eq_enable(struct mthca_eq *eq, unsigned int vector)
{
	struct mthca_hca *hca = eq->hca;
	struct mthca_eqc eqc = {
		.flags = cpu_to_be32(MTHCA_EQC_DEVICE_OWNED | MTHCA_EQC_TRANSLATE),
		.size_uar = be32_encode_bits(ilog2(eq->entries), MTHCA_EQC_LOG_SIZE),
		.interrupt = cpu_to_be32(hca->msix ? MTHCA_EQC_MSIX + vector : hca->int_pin),
		.lkey = cpu_to_be32(eq->buf.mpt.key),
	};

	if (hca->memfree) {
		eqc.flags |= be32_encode_bits(MTHCA_EQC_MEMFREE_ARMED, MTHCA_EQC_STATE);
		eqc.memfree_pd = cpu_to_be32(hca->pdn);
	} else {
		eqc.flags |= be32_encode_bits(MTHCA_EQC_TAVOR_ARMED, MTHCA_EQC_STATE);
		eqc.size_uar |= be32_encode_bits(hca->uar.index, MTHCA_EQC_UAR);
		eqc.tavor_pd = cpu_to_be32(hca->pdn);
	}
	return mthca_cmd_sw2hw_eq(&hca->fw, eq->eqn, &eqc);
}

int mthca_eq_create(struct mthca_hca *hca, unsigned int vector)
{
	struct mthca_eq *eq = &hca->eqs[vector];
	u32 i, entries = mthca_eq_entries(hca, vector);
	int err;

	err = mthca_buf_alloc_queue(hca, &eq->buf, entries * sizeof(struct mthca_eqe), hca->pdn,
				    MTHCA_MPT_LOCAL_WRITE);
	if (err)
		return err;

	eq->hca = hca;
	eq->eqn = hca->tables[MTHCA_TABLE_EQC].reserved + vector;
	eq->entries = entries;
	eq->consumer = 0;
	for (i = 0; i < entries; i++)
		mthca_eqe_at(eq, i)->owner = MTHCA_EQE_DEVICE_OWNED;

	err = mthca_eq_enable(eq, vector);
	if (err) {
		mthca_buf_free(hca, &eq->buf);
		eq->entries = 0;
	}
	return err;
}

void mthca_eq_destroy(struct mthca_eq *eq)
{
	if (!eq->entries)
		return;
	mthca_cmd_hw2sw_eq(&eq->hca->fw, eq->eqn);
	mthca_buf_free(eq->hca, &eq->buf);
	eq->entries = 0;
}

static void mthca_tavor_ring_eq(struct mthca_hca *hca, u32 eqn, enum mthca_eq_tavor_cmd cmd,
				u32 param)
{
	mthca_ring_doorbell(hca, MTHCA_UAR_EQ,
			    FIELD_PREP(MTHCA_EQ_W0_CMD, cmd) | FIELD_PREP(MTHCA_EQ_W0_EQN, eqn),
			    param);
}

void mthca_arm_eqs(struct mthca_hca *hca, unsigned long eqns)
{
	unsigned int eqn;

	if (hca->memfree) {
		iowrite32be(eqns, hca->eq_arm + MTHCA_REG64_LOW);
		return;
	}
	for_each_set_bit(eqn, &eqns, MTHCA_NUM_EQS)
		mthca_tavor_ring_eq(hca, eqn, MTHCA_EQ_TAVOR_ARM, 0);
}

/* In Tavor mode a CQ that has fired cannot be armed again without this. */
void mthca_eq_ack_completion(struct mthca_eq *eq, u32 cqn)
{
	if (!eq->hca->memfree)
		mthca_tavor_ring_eq(eq->hca, eq->eqn, MTHCA_EQ_TAVOR_DISARM_CQ, cqn);
}

/* The event reports a single wrong bit, or that the card has lost track of its errors. */
static bool mthca_ecc_is_harmless(const struct mthca_hca *hca, const struct mthca_eqe *eqe)
{
	u32 cause = be32_to_cpu(eqe->ecc);

	if (eqe->subtype >= MTHCA_ECC_EVENT_FIRST_DEBUG)
		return true;
	if (cause & MTHCA_EQE_ECC_OVERFLOW)
		return false;
	return !(cause & MTHCA_EQE_ECC_WRONG_BIT) ||
	       be32_get_bits(hca->answers.ddr.flags, MTHCA_DDR_INTEGRITY) == MTHCA_DDR_CORRECTS;
}

static void mthca_handle_ecc(struct mthca_hca *hca, const struct mthca_eqe *eqe)
{
	/* The card's tables may now lead its DMA anywhere. */
	if (!mthca_ecc_is_harmless(hca, eqe))
		mthca_fw_kill(&hca->fw, "uncorrected error in its memory");
	dev_warn_ratelimited(hca->fw.dev, "memory ECC event, subtype %#x, cause %#x\n",
			     eqe->subtype, be32_to_cpu(eqe->ecc));
	mthca_check_health(hca);
}

static void mthca_eq_tell_listener(struct mthca_eq *eq, const struct mthca_eqe *eqe, u32 number)
{
	if (eqe->type == MTHCA_EVENT_COMPLETION)
		eq->hca->listener->completion(eq, number);
	else
		eq->hca->listener->async(eq->hca, eqe);
}

/*
 * Destroying a queue waits only for its own EQ and the asynchronous one. So an event that
 * comes on any other, or has outlived its CQ, is handled under the latter's lock.
 */
static void mthca_eq_deliver(struct mthca_eq *eq, const struct mthca_eqe *eqe, u32 number)
{
	struct mthca_hca *hca = eq->hca;
	struct mthca_eq *async = &hca->eqs[MTHCA_VECTOR_ASYNC], *own = async;

	if (eqe->type == MTHCA_EVENT_COMPLETION)
		own = &hca->eqs[READ_ONCE(hca->cq_vectors[mthca_id_index(&hca->cqs, number)])];
	if (likely(eq == own || eq == async)) {
		mthca_eq_tell_listener(eq, eqe, number);
		return;
	}
	spin_lock_nested(&async->lock, SINGLE_DEPTH_NESTING);
	mthca_eq_tell_listener(eq, eqe, number);
	spin_unlock(&async->lock);
}

static void mthca_eq_dispatch(struct mthca_eq *eq, const struct mthca_eqe *eqe)
{
	u32 number = be32_get_bits(eqe->object, MTHCA_EQE_NUMBER);
	struct mthca_hca *hca = eq->hca;

	trace_mthca_event(hca->fw.dev, eq->eqn, eqe->type, eqe->subtype, number);
	switch (eqe->type) {
	case MTHCA_EVENT_COMPLETION:
		/* First, because the consumer may arm the CQ again. */
		mthca_eq_ack_completion(eq, number);
		mthca_eq_deliver(eq, eqe, number);
		break;
	case MTHCA_EVENT_COMMAND:
		mthca_fw_complete(&hca->fw, be32_get_bits(eqe->object, MTHCA_EQE_TOKEN),
				  be32_get_bits(eqe->detail, MTHCA_EQE_STATUS),
				  be64_to_cpu(eqe->result));
		break;
	case MTHCA_EVENT_CATASTROPHE:
		/* No driver has acted on this event alone, so the error buffer decides. */
		dev_warn_ratelimited(hca->fw.dev, "catastrophic error event\n");
		mthca_check_health(hca);
		break;
	case MTHCA_EVENT_ECC:
		mthca_handle_ecc(hca, eqe);
		break;
	case MTHCA_EVENT_OVERFLOW:
		dev_warn_ratelimited(hca->fw.dev, "EQ %u overflowed and lost events\n", eq->eqn);
		hca->listener->overflow(eq);
		break;
	default:
		mthca_eq_deliver(eq, eqe, number);
	}
}

static void mthca_eq_publish(struct mthca_eq *eq)
{
	/* A late store to an owner bit would wipe out the entry's next event. */
	dma_wmb();
	if (eq->hca->memfree)
		iowrite32be(eq->consumer, eq->hca->eq_consumers + eq->eqn * MTHCA_REG64_SIZE);
	else
		mthca_tavor_ring_eq(eq->hca, eq->eqn, MTHCA_EQ_TAVOR_SET_CONSUMER,
				    eq->consumer & (eq->entries - 1));
}

/* Handle at most one lap; arming interrupts again if more is left. */
static bool mthca_eq_consume(struct mthca_eq *eq)
{
	u32 handled = 0;

	lockdep_assert_held(&eq->lock);
	while (handled < eq->entries) {
		struct mthca_eqe *eqe = mthca_eqe_at(eq, eq->consumer);

		if (READ_ONCE(eqe->owner) & MTHCA_EQE_DEVICE_OWNED)
			break;
		/* The owner bit before the entry, and before what it announces. */
		dma_rmb();
		mthca_eq_dispatch(eq, eqe);
		WRITE_ONCE(eqe->owner, MTHCA_EQE_DEVICE_OWNED);
		eq->consumer++;
		if (++handled % PUBLISH_INTERVAL == 0)
			mthca_eq_publish(eq);
	}
	if (handled % PUBLISH_INTERVAL)
		mthca_eq_publish(eq);
	if (handled)
		WRITE_ONCE(eq->false_alarms, 0);
	return handled;
}

/* For the interrupt handler. Returns whether there were events. */
bool mthca_eq_drain(struct mthca_eq *eq)
{
	bool found;

	spin_lock(&eq->lock);
	found = mthca_eq_consume(eq);
	spin_unlock(&eq->lock);
	return found;
}

/**
 * mthca_eq_enter_handler() - let a process call consumers' handlers as the EQ's interrupt would
 * @eq: the EQ
 *
 * Handlers expect interrupts to be off, and softirqs to run afterwards. Only the
 * lock may turn interrupts off, because it sleeps on PREEMPT_RT.
 *
 * Context: Process context. Takes &mthca_eq.lock, until mthca_eq_leave_handler().
 */
void mthca_eq_enter_handler(struct mthca_eq *eq) __acquires(&eq->lock)
{
	local_bh_disable();
	spin_lock_irq(&eq->lock);
}

void mthca_eq_leave_handler(struct mthca_eq *eq) __releases(&eq->lock)
{
	spin_unlock_irq(&eq->lock);
	local_bh_enable();
}

/**
 * mthca_eq_poll() - handle the events that the card has written so far
 * @eq: the EQ
 *
 * Context: Process context. Takes &mthca_eq.lock, and calls consumers' handlers
 * as an interrupt would.
 * Return: Whether there were any.
 */
bool mthca_eq_poll(struct mthca_eq *eq)
{
	bool found;

	mthca_eq_enter_handler(eq);
	found = mthca_eq_consume(eq);
	mthca_eq_leave_handler(eq);
	return found;
}

/**
 * mthca_eq_sync() - wait until the EQ's current handler has returned
 * @eq: the EQ
 *
 * Handlers take no references, so one may still be using an object that has
 * just left its lookup table.
 *
 * Context: Interrupts are on. Takes &mthca_eq.lock.
 */
void mthca_eq_sync(struct mthca_eq *eq)
{
	spin_lock_irq(&eq->lock);
	spin_unlock_irq(&eq->lock);
}
