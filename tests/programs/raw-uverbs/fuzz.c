// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Random verbs on two contexts. Each request starts out right, so that objects
 * build up and QPs get far; two in five are then spoilt. The judges are the debug
 * kernel and the model.
 */
#include <stdio.h>
#include <stdlib.h>

#include "checks.h"
#include "session.h"

#define SESSION_LIFE	1000	/* calls, on average */
#define MOST_OF_A_KIND	16

static uint32_t below(uint32_t n)
{
	return random() % n;
}

static uint32_t foreign_number(const struct session *other)
{
	const struct pool *pool = &other->pools[below(KINDS)];

	return pool->count ? pool->objects[below(pool->count)].number : 0;
}

static void spoil_word(uint32_t *word, const struct session *other)
{
	static const uint32_t edges[] = { 0, 1, 0x100, RECORDS - 1, RECORDS, 1U << 31, UINT32_MAX };

	switch (below(5)) {
	case 0:
		*word = edges[below(ARRAY_SIZE(edges))];
		break;
	case 1:
		*word = foreign_number(other);
		break;
	case 2:
		((uint8_t *)word)[below(4)] = below(2) ? below(40) : below(256);
		break;
	case 3:
		*word += below(9) - 4;
		break;
	default:
		*word ^= 1U << below(32);
	}
}

static void spoil(struct call *call, const struct session *other)
{
	const struct verb_info *info = &verbs[call->verb];
	uint32_t what = below(info->extensible ? 6 : 1);

	if (what == 5) {
		call->private_size = below(info->private_request_size + 13);
	} else if (what == 4) {
		/* With less, the session would not learn the new object's number. */
		call->private_room = 4 + below(MAX_PRIVATE - 4);
	} else if (what >= 2 && call->private_size >= 4) {
		spoil_word(&call->private_request.words[below(call->private_size / 4)], other);
	} else {
		spoil_word(&call->request.words[below(info->request_size / 4)], other);
	}
}

/* Verbs that are mostly the core's work come seldom. */
static enum verb any_verb(void)
{
	static const uint8_t weights[VERBS] = {
		[GET_CONTEXT] = 1, [QUERY_PORT] = 1, [REG_DMABUF] = 1, [ALLOC_PD] = 4,
		[REG_MR] = 10, [REREG_MR] = 10, [ALLOC_MW] = 4, [CREATE_CQ] = 16, [RESIZE_CQ] = 10,
		[CREATE_SRQ] = 12, [MODIFY_SRQ] = 6, [QUERY_SRQ] = 2, [CREATE_QP] = 16,
		[MODIFY_QP] = 40, [QUERY_QP] = 4, [ATTACH_MCAST] = 8,
		[QUERY_CONTEXT] = 1, [QUERY_PD] = 2, [ADD_DB_PAGE] = 3, [QUERY_STATUS_PAGE] = 1,
	};
	enum verb verb;

	do
		verb = below(VERBS);
	while (below(weights[MODIFY_QP]) >= weights[verb]);
	return verb;
}

/* The more objects there are, the likelier that one goes instead. */
static enum verb next_verb(const struct session *session)
{
	enum verb verb = any_verb();

	for (enum kind kind = 0; kind < KINDS; kind++)
		if (verb == kinds[kind].make && below(MOST_OF_A_KIND) < session->pools[kind].count)
			return kinds[kind].destroy;
	return verb;
}

static void start(struct session *session)
{
	open_session(session, BY_WRITE);
	session->varied = true;
	session->next_record = below(RECORDS);
}

void fuzz(const long *numbers)
{
	unsigned long sent[VERBS] = {}, accepted[VERBS] = {}, arrivals[IBV_QPS_ERR + 1] = {};
	struct session sessions[2];

	srandom(numbers[0]);
	become_nobody();
	start(&sessions[0]);
	start(&sessions[1]);

	for (long n = 0; n < numbers[1]; n++) {
		uint32_t turn = below(2);
		struct session *session = &sessions[turn];
		struct call call;
		bool ok;

		if (!below(SESSION_LIFE)) {
			close_session(session);
			start(session);
		}
		session->route = below(ROUTES);
		call = prepare(session, next_verb(session));
		while (below(5) < 2)
			spoil(&call, &sessions[!turn]);
		ok = !perform(session, &call);
		sent[call.verb]++;
		accepted[call.verb] += ok;
		if (ok && call.verb == MODIFY_QP)
			arrivals[find(session, QP, call.request.modify_qp.qp_handle)->state]++;
	}

	for (enum verb verb = 0; verb < VERBS; verb++)
		printf("%s %lu of %lu\n", verbs[verb].name, accepted[verb], sent[verb]);
	printf("into INIT %lu, RTR %lu, RTS %lu, SQD %lu, ERR %lu\n", arrivals[IBV_QPS_INIT],
	       arrivals[IBV_QPS_RTR], arrivals[IBV_QPS_RTS], arrivals[IBV_QPS_SQD],
	       arrivals[IBV_QPS_ERR]);
}
