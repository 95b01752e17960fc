// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Many objects, one after another or all at once. The caller looks for leaks. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "checks.h"
#include "session.h"

#define MAX_CONTEXTS 4096

/* The card first hears of a QP when it leaves RESET. */
static const enum verb cycle[] = {
	GET_CONTEXT, ALLOC_PD, DEALLOC_PD, REG_MR, DEREG_MR, REG_DMABUF, DEREG_MR,
	ALLOC_MW, DEALLOC_MW, CREATE_CQ, DESTROY_CQ, CREATE_SRQ, DESTROY_SRQ,
	CREATE_QP, MODIFY_QP, ATTACH_MCAST, DETACH_MCAST, DESTROY_QP,
};

void cycle_objects(const long *numbers)
{
	struct session session;

	open_session(&session, BY_WRITE);
	for (long n = 0; n < numbers[0]; n++) {
		session.route = n % ROUTES;
		/* Records 0 and 1 are the first CQ's, and the driver keeps two pages unmapped. */
		if (session.next_record > RECORDS - 2 * RECORDS_PER_PAGE - 16)
			session.next_record = 2;
		for (size_t i = 0; i < ARRAY_SIZE(cycle); i++)
			succeed(&session, cycle[i]);
	}
	close_session(&session);
}

static void check_full(int err, const char *table)
{
	if (err != ENOMEM)
		errx(1, "a full %s table gives errno %d", table, err);
}

static size_t exhaust_contexts(void)
{
	const struct rlimit files = { 2 * MAX_CONTEXTS, 2 * MAX_CONTEXTS };
	int fds[MAX_CONTEXTS], failure = 0;
	size_t opened = 0;

	if (setrlimit(RLIMIT_NOFILE, &files))
		err(1, "setrlimit");
	while (!failure && opened < MAX_CONTEXTS) {
		struct call call = blank_call(open_device(), GET_CONTEXT, BY_METHOD);

		fds[opened++] = call.fd;
		failure = send_call(&call);
	}
	check_full(failure, "context");
	for (size_t i = 0; i < opened; i++)
		close(fds[i]);
	return opened - 1;
}

/* A full table must take one more as soon as one has gone. Closing releases the rest. */
static size_t exhaust(enum kind kind)
{
	struct session session;
	struct call call;
	size_t count;
	int failure;

	open_session(&session, BY_WRITE);
	stage(&session, kinds[kind].make);
	do {
		call = prepare(&session, kinds[kind].make);
		failure = perform(&session, &call);
	} while (!failure);
	check_full(failure, kinds[kind].name);
	count = session.pools[kind].count;

	succeed(&session, kinds[kind].destroy);
	succeed(&session, kinds[kind].make);
	close_session(&session);
	return count;
}

void exhaust_tables(const long *numbers)
{
	printf("context %zu\n", exhaust_contexts());
	for (enum kind kind = 0; kind < KINDS; kind++)
		printf("%s %zu\n", kinds[kind].name, exhaust(kind));
}

void use_second_vector(const long *numbers)
{
	struct session session;
	struct call call;

	open_session(&session, BY_WRITE);
	call = prepare(&session, CREATE_CQ);
	call.request.create_cq.comp_vector = 1;
	expect(&session, &call, 0, "on vector 1");
	close_session(&session);
}
