// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Checked RC traffic that carries on while somebody cuts the primary path. */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <time.h>

#include "wire.h"

static void run_rc_parts(struct session *session)
{
	for (unsigned int index = 0; index < PART_COUNT; index++)
		if (session->settings.parts & 1U << index && parts[index].transport == IBV_QPT_RC)
			run_round(session, &parts[index]);
}

static bool is_armed(struct session *session)
{
	return qp_query(session->rc, IBV_QP_PATH_MIG_STATE).path_mig_state == IBV_MIG_ARMED;
}

static bool saw_migration(struct session *session)
{
	struct ibv_context *context = session->port.context;
	struct pollfd events = { .fd = context->async_fd, .events = POLLIN };

	while (poll(&events, 1, 0) > 0) {
		struct ibv_async_event event;

		check_ok(ibv_get_async_event(context, &event));
		ibv_ack_async_event(&event);
		check(event.event_type != IBV_EVENT_PATH_MIG_ERR);
		if (event.event_type == IBV_EVENT_PATH_MIG) {
			check(event.element.qp == session->rc);
			return true;
		}
	}
	return false;
}

static void run_until(struct session *session, bool (*reached)(struct session *), const char *goal)
{
	time_t deadline = time(NULL) + options.patience;
	bool here = false;

	do {
		run_rc_parts(session);
		here = here || reached(session);
		during("migrate");
		if (!here && time(NULL) > deadline)
			fail("the path was not %s in %u s", goal, options.patience);
	} while (!tcp_both(session->socket, here));
	printf("migrate: %s\n", goal);
}

void run_migration(struct session *session)
{
	struct ibv_qp_attr attr;

	run_until(session, is_armed, "armed");
	run_until(session, saw_migration, "migrated");

	attr = qp_query(session->rc, IBV_QP_STATE | IBV_QP_PATH_MIG_STATE | IBV_QP_AV);
	check_eq(attr.qp_state, IBV_QPS_RTS);
	check_eq(attr.path_mig_state, IBV_MIG_MIGRATED);
	check_eq(attr.ah_attr.port_num, session->alternate.num);

	for (unsigned int round = 0; round < session->settings.rounds; round++)
		run_rc_parts(session);
	printf("migrate: ok, %" PRIu64 " requests each way, %" PRIu64 " bytes checked\n",
	       session->rounds_done * WINDOW, session->bytes);
}
