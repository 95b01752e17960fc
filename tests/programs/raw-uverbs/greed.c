// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A user without privileges who takes all that can be had. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "checks.h"
#include "session.h"

void hoard(const long *numbers)
{
	/* Windows would leave no key for a ring, so they come last. */
	static const enum kind order[] = { MEMBER, SRQ, QP, CQ, PD, MW };
	struct session session;
	struct call call;
	int failure;

	become_nobody();
	open_session(&session, BY_WRITE);
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		if (order[i] == MEMBER)
			stage(&session, ATTACH_MCAST);
		do {
			call = prepare(&session, kinds[order[i]].make);
			failure = perform(&session, &call);
		} while (!failure);
		if (failure != ENOMEM)
			errx(1, "a full %s table gives errno %d", kinds[order[i]].name, failure);
	}
	puts("ready");
	pause();
	close_session(&session);
}

void map_record_pages(const long *numbers)
{
	const struct rlimit locked = { numbers[0] * PAGE, numbers[0] * PAGE };
	struct session session;
	uint32_t pages;
	int failure = 0;

	become_nobody();
	if (setrlimit(RLIMIT_MEMLOCK, &locked))
		err(1, "setrlimit");
	/* Twice, since closing the first context must give its pages back. */
	for (int round = 0; round < 2; round++) {
		open_session(&session, BY_WRITE);
		for (pages = 1; pages < RECORDS / RECORDS_PER_PAGE; pages++) {
			struct call call;

			session.next_record = pages * RECORDS_PER_PAGE;
			call = prepare(&session, CREATE_SRQ);
			failure = perform(&session, &call);
			if (failure)
				break;
		}
		printf("%u pages, errno %d\n", pages, failure);
		close_session(&session);
	}
}
