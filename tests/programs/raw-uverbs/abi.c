// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The rules of Documentation/abi.md for the lengths of requests and replies. */
#include <err.h>
#include <errno.h>

#include "checks.h"
#include "session.h"

#define TAIL 12
#define DEFAULT_QPS 65536

static void with_each_verb(long route, void (*check)(struct session *session, enum verb verb))
{
	struct session session;

	if (route < 0 || route >= ROUTES)
		errx(2, "there is no route %ld", route);
	open_session(&session, route);
	for (enum verb verb = 0; verb < VERBS; verb++)
		if (verbs[verb].extensible)
			check(&session, verb);
	close_session(&session);
}

static struct call staged(struct session *session, enum verb verb)
{
	stage(session, verb);
	return prepare(session, verb);
}

static void check_lengths(struct session *session, enum verb verb)
{
	size_t size = verbs[verb].private_request_size, step = session->route == BY_WRITE ? 4 : 1;
	struct call call;

	for (size_t length = 0; length <= size + TAIL; length += step) {
		call = staged(session, verb);
		call.private_size = length;
		if (length < size)
			expect(session, &call, EINVAL, "cut short");
		else
			expect(session, &call, 0, "with a zero tail");
	}
	for (size_t at = size; at < size + TAIL; at++) {
		call = staged(session, verb);
		call.private_size = size + TAIL;
		call.private_request.bytes[at] = 1;
		expect(session, &call, EOPNOTSUPP, "with a non-zero tail");
	}
}

static void check_reserved(struct session *session, enum verb verb)
{
	struct call call;

	if (verb != REG_MR && verb != CREATE_QP)
		return;
	call = prepare(session, verb);
	call.private_request.words[1] = 1;
	expect(session, &call, EOPNOTSUPP, "with a reserved word set");
	if (verb != REG_MR)
		return;
	call = prepare(session, verb);
	call.private_request.mr.mr_attrs = MTHCA_MR_DMASYNC << 1;
	expect(session, &call, EOPNOTSUPP, "with an unknown attribute");
}

void check_extension(const long *numbers)
{
	with_each_verb(numbers[0], check_lengths);
	with_each_verb(numbers[0], check_reserved);
}

static struct call answered(struct session *session, enum verb verb, size_t room, uint8_t poison)
{
	struct call call = staged(session, verb);

	call.private_room = room;
	call.poison = poison;
	expect(session, &call, 0, "a good request");
	return call;
}

static void complain(const struct call *call, const char *part, size_t at, const char *fault)
{
	errx(1, "%s by %s: byte %zu of the %s reply %s", verbs[call->verb].name,
	     route_names[call->route], at, part, fault);
}

/* A byte that keeps two different poisons has not been written. */
static void check_written(const struct call *a, const struct call *b)
{
	for (size_t at = 0; at < verbs[a->verb].reply_size; at++)
		if (a->reply.bytes[at] == a->poison && b->reply.bytes[at] == b->poison)
			complain(a, "core", at, "is not written");

	for (size_t at = 0; at < MAX_PRIVATE; at++) {
		bool kept = a->private_reply.bytes[at] == a->poison &&
			    b->private_reply.bytes[at] == b->poison;

		if (kept != (at >= offered_room(a)))
			complain(a, "private", at, kept ? "is not written" : "is past its room");
	}
}

/* Replies are a number of 24 bits and then zeroes, except for a context's. */
static void check_content(const struct session *session, const struct call *call)
{
	union private_reply want = {};

	if (call->verb == GET_CONTEXT)
		want.context = (struct mthca_alloc_ucontext_resp){
			.qp_tab_size = DEFAULT_QPS,
			.uarc_size = session->greeting.uarc_size ? 8 * RECORDS : 0,
		};
	else if (verbs[call->verb].private_reply_size)
		want.number = call->private_reply.number & 0xffffff;

	for (size_t at = 0; at < offered_room(call); at++)
		if (call->private_reply.bytes[at] != want.bytes[at])
			complain(call, "private", at, "is wrong");
}

static void check_rooms(struct session *session, enum verb verb)
{
	size_t size = verbs[verb].private_reply_size;
	const size_t rooms[] = { size ? 4 : 0, size + 1, size + TAIL, size };

	for (size_t i = 0; i < ARRAY_SIZE(rooms); i++) {
		struct call a = answered(session, verb, rooms[i], 0xa5);
		struct call b = answered(session, verb, rooms[i], 0x5a);

		check_written(&a, &b);
		check_content(session, &a);
	}
}

static void check_own_methods(void)
{
	struct session session;

	open_session(&session, BY_METHOD);
	for (enum verb verb = QUERY_CONTEXT; verb < VERBS; verb++) {
		struct call a, b;

		if (verb == ADD_DB_PAGE && !session.greeting.uarc_size)
			continue;
		a = answered(&session, verb, 0, 0xa5);
		b = answered(&session, verb, 0, 0x5a);
		check_written(&a, &b);
		if (verb == QUERY_PD && a.reply.query_pd.reserved)
			complain(&a, "core", 4, "is wrong");
	}
	close_session(&session);
}

void check_replies(const long *numbers)
{
	with_each_verb(numbers[0], check_rooms);
	if (numbers[0] == BY_METHOD)
		check_own_methods();
}
