/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A card that exists only behind the command transport. */
#ifndef MTHCA_KUNIT_FAKE_H
#define MTHCA_KUNIT_FAKE_H

#include <kunit/test.h>

#include "res/icm.h"
#include "res/mode.h"
#include "res/setup.h"
#include "verbs/device.h"

#define FAKE_MCG_ENTRIES	8
#define FAKE_SMALL_RAM		(SZ_2G / PAGE_SIZE)

enum fake_card { FAKE_TAVOR, FAKE_ARBEL, FAKE_SINAI };

struct fake {
	struct mthca_dev dev;
	struct mthca_icm_remains remains;
	struct mthca_query_limits limits;	/* what a real card says */
	u8 uar[64] __aligned(8);

	/* The last command */
	u32 words[MTHCA_HCR_WORDS];
	u8 inbox[MTHCA_MAILBOX_SIZE];
	u8 status;
	u64 result;

	int commands;
	int fail_command;		/* its number, counted as in commands */
	u8 fail_status;
	bool silent;
	bool interrupt_lost;		/* the event waits until it is looked for */
	bool busy;			/* takes no command */
	int halts;
	int deaths;
	long icm_pages;
	long area_pages;		/* all that the firmware and auxiliary areas have had */
	int misaligned_entries;		/* of any mapping command */
	u64 aux_pages;			/* the answer to SET_ICM_SIZE */
	u32 mgid_hash;			/* of every group, so that all are in one chain */
	struct mthca_qpc qpc;		/* the answer to QUERY_QP */
	union mthca_srqc srqc;		/* and to QUERY_SRQ */
	struct mthca_mcg_entry mcg[FAKE_MCG_ENTRIES];
};

/* Ready for commands, with default sizes that can still be changed. */
struct fake *fake_create(struct kunit *test, enum fake_card card);
/* Ready for objects. When the test ends, all must be gone. */
void fake_start(struct kunit *test, struct fake *fake);

static inline void fake_fail_next(struct fake *fake, int nth, u8 status)
{
	fake->fail_command = fake->commands + nth;
	fake->fail_status = status;
}

#endif /* MTHCA_KUNIT_FAKE_H */
