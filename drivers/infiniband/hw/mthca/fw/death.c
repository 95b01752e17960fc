// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Declaring a card dead. While its firmware answers, a dead card is closed by commands,
 * as stock closes it. Cutting off its DMA is the last resort, because mem-free firmware
 * runs from host memory, and nobody knows what it does without that.
 */
#include "fw/fw.h"

/* Consumers are waiting, and no traffic is left to keep firmware busy. */
#define DEAD_COMMAND_TIMEOUT	(10 * HZ)

static void mthca_fw_cut_off(struct mthca_fw *fw)
{
	int i;

	lockdep_assert_held(&fw->lock);
	fw->transport->halt(fw);
	/* Pairs with mthca_fw_halted(). */
	smp_store_release(&fw->halted, true);
	for (i = 0; i < MTHCA_CMD_CONTEXTS; i++) {
		fw->contexts[i].waiting = false;
		complete(&fw->contexts[i].done);
	}
}

/* Only the first @cause is kept. Without one, nothing is logged. */
static void mthca_fw_stop(struct mthca_fw *fw, bool halt, struct va_format *cause)
{
	unsigned long flags;
	bool first;

	spin_lock_irqsave(&fw->lock, flags);
	first = !fw->dead;
	halt = halt && !fw->halted;
	if (first && cause)
		snprintf(fw->cause, sizeof(fw->cause), "%pV", cause);
	WRITE_ONCE(fw->timeout, min_t(unsigned long, fw->timeout, DEAD_COMMAND_TIMEOUT));
	/* Pairs with mthca_fw_dead(). */
	smp_store_release(&fw->dead, true);
	if (halt)
		mthca_fw_cut_off(fw);
	spin_unlock_irqrestore(&fw->lock, flags);

	if (cause && (first || halt))
		dev_err(fw->dev, "%s: %pV\n", first ? "card stopped" : "cannot close the card",
			cause);
	if (first)
		fw->died(fw);
}

/**
 * mthca_fw_fail() - declare a card dead whose firmware may still answer
 * @fw: the card's firmware
 * @fmt: the cause, for the log and for devlink
 * @...: arguments for @fmt
 *
 * Memory is still the card's until a command has released it.
 *
 * Context: Any context. Takes &mthca_fw.lock, and calls &mthca_fw.died without
 * it.
 */
void mthca_fw_fail(struct mthca_fw *fw, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	mthca_fw_stop(fw, false, &(struct va_format){ fmt, &args });
	va_end(args);
}

/**
 * mthca_fw_kill() - stop the card's DMA, and fail every command from now on
 * @fw: the card's firmware
 * @fmt: the cause, for the log and for devlink
 * @...: arguments for @fmt
 *
 * Once this has returned, memory that the card was using may be freed.
 *
 * Context: As for mthca_fw_fail().
 */
void mthca_fw_kill(struct mthca_fw *fw, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	mthca_fw_stop(fw, true, &(struct va_format){ fmt, &args });
	va_end(args);
}

/* As mthca_fw_kill(), when there is no fault to report. */
void mthca_fw_halt(struct mthca_fw *fw)
{
	mthca_fw_stop(fw, true, NULL);
}
