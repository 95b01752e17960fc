// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The device of the running case, the objects made on it, and its asynchronous events. */
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "suite.h"

#define SETTLE_US 30000
#define SHORTEST_SLEEP_US 50
#define LONGEST_SLEEP_US 10000

struct rig rig;
bool without_link;

static struct owned {
	struct owned *older;
	struct owned_object held;
} *newest;

static struct ibv_async_event unclaimed[64];
static size_t unclaimed_count;

void need(bool ability, const char *name)
{
	if (!ability)
		skip(name);
}

void need_flag(unsigned int device_cap_flag, const char *name)
{
	need(rig.port.device.device_cap_flags & device_cap_flag, name);
}

void need_atomics(void)
{
	need(rig.port.device.atomic_cap != IBV_ATOMIC_NONE, "atomics");
}

void need_link(void)
{
	need(!without_link, "an active port");
}

void *own(enum kind kind, void *object)
{
	struct owned *entry = must(malloc(sizeof(*entry)));

	*entry = (struct owned){ newest, { kind, object } };
	newest = entry;
	return object;
}

void destroy(struct owned_object owned)
{
	void *object = owned.object;

	switch (owned.kind) {
	case MEMORY:
		free(object);
		break;
	case CONTEXT:
		check_ok(ibv_close_device(object));
		break;
	case PD:
		check_ok(ibv_dealloc_pd(object));
		break;
	case IMPORTED_PD:
		ibv_unimport_pd(object);
		break;
	case TD:
		check_ok(ibv_dealloc_td(object));
		break;
	case MR:
		check_ok(ibv_dereg_mr(object));
		break;
	case MW:
		check_ok(ibv_dealloc_mw(object));
		break;
	case AH:
		check_ok(ibv_destroy_ah(object));
		break;
	case CHANNEL:
		check_ok(ibv_destroy_comp_channel(object));
		break;
	case CQ:
		check_ok(ibv_destroy_cq(object));
		break;
	case SRQ:
		check_ok(ibv_destroy_srq(object));
		break;
	case QP:
		check_ok(ibv_destroy_qp(object));
		break;
	}
}

struct owned_object disown(void *object)
{
	struct owned **link = &newest, *entry;
	struct owned_object held;

	while (*link && (*link)->held.object != object)
		link = &(*link)->older;
	entry = must(*link);
	*link = entry->older;
	held = entry->held;
	free(entry);
	return held;
}

void release(void *object)
{
	destroy(disown(object));
}

void rig_open(void)
{
	rig.context = device_open();
	port_query(&rig.port, rig.context, options.port);
	if (rig.port.attr.state != IBV_PORT_ACTIVE && !without_link)
		fail("port %u is %s; is a subnet manager running?", rig.port.num,
		     ibv_port_state_str(rig.port.attr.state));
	rig.pd = new_pd();
}

void rig_close(void)
{
	while (newest)
		release(newest->held.object);
	unclaimed_count = 0;
	check_ok(ibv_close_device(rig.context));
}

void *new_memory(size_t length)
{
	void *memory = must(memalign(getpagesize(), length));

	return own(MEMORY, memset(memory, POISON, length));
}

struct ibv_pd *new_pd(void)
{
	return own(PD, must(ibv_alloc_pd(rig.context)));
}

struct ibv_mr *new_mr(struct ibv_pd *pd, void *start, size_t length, unsigned int access)
{
	return own(MR, must(ibv_reg_mr(pd, start, length, access)));
}

struct ibv_cq *new_cq(int entries)
{
	return own(CQ, must(ibv_create_cq(rig.context, entries, NULL, NULL, 0)));
}

struct ibv_srq *new_srq(struct ibv_srq_attr *attr)
{
	struct ibv_srq_init_attr init = { .attr = *attr };
	struct ibv_srq *srq;

	need(rig.port.device.max_srq, "shared receive queues");
	srq = must(ibv_create_srq(rig.pd, &init));
	*attr = init.attr;
	return own(SRQ, srq);
}

struct ibv_ah *new_ah(struct ibv_ah_attr attr)
{
	return own(AH, must(ibv_create_ah(rig.pd, &attr)));
}

unsigned long pinned_kib(void)
{
	static const char field[] = "VmPin:";
	FILE *status = must(fopen("/proc/self/status", "r"));
	char line[256];

	do {
		check(fgets(line, sizeof(line), status));
	} while (strncmp(line, field, strlen(field)) != 0);
	fclose(status);
	return strtoul(line + strlen(field), NULL, 10);
}

bool keep_waiting(uint64_t *waited_us)
{
	uint64_t sleep_us = MIN(SHORTEST_SLEEP_US + *waited_us / 4, LONGEST_SLEEP_US);

	usleep(sleep_us);
	*waited_us += sleep_us;
	return *waited_us < options.patience * 1000000ULL;
}

void settle(void)
{
	usleep(SETTLE_US);
}

static bool collect_event(int timeout_ms)
{
	struct pollfd events = { .fd = rig.context->async_fd, .events = POLLIN };

	if (poll(&events, 1, timeout_ms) <= 0)
		return false;
	check(unclaimed_count < ARRAY_SIZE(unclaimed));
	check_ok(ibv_get_async_event(rig.context, &unclaimed[unclaimed_count]));
	ibv_ack_async_event(&unclaimed[unclaimed_count++]);
	return true;
}

void expect_event(enum ibv_event_type type, const void *object)
{
	for (size_t index = 0;; index++) {
		struct ibv_async_event *event = &unclaimed[index];

		if (index == unclaimed_count && !collect_event((int)options.patience * 1000))
			fail("no event '%s'; the last other was '%s'", ibv_event_type_str(type),
			     index ? ibv_event_type_str(unclaimed[index - 1].event_type) : "none");
		/* Every member of the union but the port number is a pointer. */
		if (event->event_type == type && event->element.qp == object) {
			*event = unclaimed[--unclaimed_count];
			return;
		}
	}
}

void expect_no_event(enum ibv_event_type type)
{
	while (collect_event(SETTLE_US / 1000))
		continue;
	for (size_t index = 0; index < unclaimed_count; index++)
		if (unclaimed[index].event_type == type)
			fail("unexpected event '%s'", ibv_event_type_str(type));
}
