// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Makes single calls, so that a scenario can set a fault just before each. It
 * takes pairs of lines, and answers each line:
 *
 *   VERB VECTOR   "ready", in a fresh context that has what the verb needs
 *   NTH           "ERRNO HIT", from the call, whose Nth allocation fails
 *
 * A call that failed is repeated before the next, and must then succeed.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "../fail-nth.h"
#include "checks.h"
#include "session.h"

/* Entries in a chunk of ICM */
#define KEYS_PER_CHUNK	4096
#define CQS_PER_CHUNK	4096
#define QPS_PER_CHUNK	2048

#define KEY_ROTATION	8

static void fill_chunk(struct session *session, enum kind kind, uint32_t entries, int shift)
{
	do
		succeed(session, kinds[kind].make);
	while (((newest(session, kind)->number >> shift) + 1) % entries);
}

/* Leave room for a new session alone, so that its next object needs more ICM. */
static void add_ballast(struct session *ballast)
{
	struct session placeholder;

	open_session(&placeholder, BY_WRITE);
	open_session(ballast, BY_WRITE);
	if (ballast->greeting.uarc_size) {
		fill_chunk(ballast, MW, KEYS_PER_CHUNK, KEY_ROTATION);
		fill_chunk(ballast, CQ, CQS_PER_CHUNK, 0);
		fill_chunk(ballast, QP, QPS_PER_CHUNK, 0);
	}
	close_session(&placeholder);
}

static enum verb verb_named(const char *name)
{
	for (enum verb verb = 0; verb < VERBS; verb++)
		if (!strcmp(verbs[verb].name, name))
			return verb;
	errx(1, "no verb is called %s", name);
}

static void take_step(enum verb verb, uint32_t vector)
{
	struct session session;
	unsigned int nth;
	struct call call;
	int failure;
	bool hit;

	open_session(&session, BY_METHOD);
	stage(&session, verb);
	/* Its records go in a page that has yet to be pinned. */
	session.next_record = RECORDS / 2;
	call = prepare(&session, verb);
	if (verb == CREATE_CQ)
		call.request.create_cq.comp_vector = vector;
	puts("ready");
	if (scanf("%u", &nth) != 1)
		errx(1, "a number must follow the verb");

	fail_nth_allocation(nth);
	failure = send_call(&call);
	hit = allocation_failed();
	record(&session, &call, failure);
	printf("%d %d\n", failure, hit);

	/* The scenario takes its fault away before it writes again. */
	if (scanf(" ") != 0 && !feof(stdin))
		err(1, "standard input");
	session.next_record = RECORDS / 2;
	if (failure)
		succeed(&session, verb);
	close_session(&session);
}

void take_steps(const long *numbers)
{
	struct session ballast;
	unsigned int vector;
	char name[32];

	add_ballast(&ballast);
	while (scanf("%31s %u", name, &vector) == 2)
		take_step(verb_named(name), vector);
	close_session(&ballast);
}
