// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <err.h>
#include <fcntl.h>
#include <linux/udmabuf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "session.h"

#define NOBODY 65534
#define MAX_OBJECTS 65536

const struct kind_info kinds[KINDS] = {
	[PD] = { "pd", ALLOC_PD, DEALLOC_PD },
	[MR] = { "mr", REG_MR, DEREG_MR },
	[MW] = { "mw", ALLOC_MW, DEALLOC_MW },
	[CQ] = { "cq", CREATE_CQ, DESTROY_CQ },
	[SRQ] = { "srq", CREATE_SRQ, DESTROY_SRQ },
	[QP] = { "qp", CREATE_QP, DESTROY_QP },
	[MEMBER] = { "group", ATTACH_MCAST, DETACH_MCAST },
};

static const char *device;
static int exporter;

void use_device(const char *path)
{
	device = path;
	exporter = open("/dev/udmabuf", O_RDWR);
	if (mmap((void *)RECORD_PAGES, ARENA_SIZE, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED ||
	    madvise((void *)RECORD_PAGES, ARENA_SIZE, MADV_NOHUGEPAGE))
		err(1, "mmap");
}

void become_nobody(void)
{
	const struct rlimit locked = { 16 * MIB, 16 * MIB };

	/* The guests have no udev to open the device to all. */
	if (chmod(device, 0666) || setrlimit(RLIMIT_MEMLOCK, &locked) || setuid(NOBODY))
		err(1, "cannot drop privileges");
}

int open_device(void)
{
	int fd = open(device, O_RDWR);

	if (fd < 0)
		err(1, "%s", device);
	return fd;
}

int export_dmabuf(size_t size)
{
	int exported, memory = memfd_create("dmabuf", MFD_ALLOW_SEALING);
	struct udmabuf_create create = { .memfd = memory, .size = (size + PAGE - 1) / PAGE * PAGE };

	if (memory < 0 || ftruncate(memory, create.size) ||
	    fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK))
		err(1, "memfd");
	exported = ioctl(exporter, UDMABUF_CREATE, &create);
	if (exported < 0)
		err(1, "/dev/udmabuf");
	close(memory);
	return exported;
}

void open_session(struct session *session, enum route route)
{
	struct call call = blank_call(open_device(), GET_CONTEXT, BY_METHOD);

	if (send_call(&call))
		err(1, "no context");
	*session = (struct session){
		.fd = call.fd, .route = route, .greeting = call.private_reply.context,
	};
	for (enum kind kind = 0; kind < KINDS; kind++) {
		session->pools[kind].objects = calloc(MAX_OBJECTS, sizeof(struct object));
		if (!session->pools[kind].objects)
			err(1, "calloc");
	}
	succeed(session, ALLOC_PD);
	succeed(session, REG_MR);
	succeed(session, CREATE_CQ);
}

void close_session(struct session *session)
{
	close(session->fd);
	for (enum kind kind = 0; kind < KINDS; kind++)
		free(session->pools[kind].objects);
}

struct object *find(struct session *session, enum kind kind, uint32_t handle)
{
	struct pool *pool = &session->pools[kind];

	for (size_t i = pool->count; i--;)
		if (pool->objects[i].handle == handle)
			return &pool->objects[i];
	return NULL;
}

struct object *newest(struct session *session, enum kind kind)
{
	return &session->pools[kind].objects[session->pools[kind].count - 1];
}

static struct object *known(struct session *session, enum kind kind, uint32_t handle)
{
	struct object *object = find(session, kind, handle);

	if (!object)
		errx(1, "the kernel accepted %u, which is no %s", handle, kinds[kind].name);
	return object;
}

static void add(struct session *session, enum kind kind, struct object object)
{
	if (session->pools[kind].count++ == MAX_OBJECTS)
		errx(1, "the %s table is too large for this program", kinds[kind].name);
	*newest(session, kind) = object;
}

static void forget(struct session *session, enum kind kind, struct object *object)
{
	*object = *newest(session, kind);
	session->pools[kind].count--;
}

static struct object *find_member(struct session *session, const struct ib_uverbs_attach_mcast *is)
{
	struct pool *pool = &session->pools[MEMBER];

	for (size_t i = pool->count; i--;) {
		struct object *member = &pool->objects[i];

		if (member->handle == is->qp_handle && member->mlid == is->mlid &&
		    !memcmp(member->gid, is->gid, sizeof(is->gid)))
			return member;
	}
	return NULL;
}

/* Whatever else was asked, a queue must never be given a ring that is not the caller's. */
static const struct object *own_ring(struct session *session, const struct call *call)
{
	struct pool *regions = &session->pools[MR];

	for (size_t i = regions->count; i--;)
		if (regions->objects[i].number == call->private_request.cq.lkey)
			return &regions->objects[i];
	errx(1, "%s accepted the foreign key %#x", verbs[call->verb].name,
	     call->private_request.cq.lkey);
}

static void record_creation(struct session *session, const struct call *call)
{
	struct object made = { .handle = call->reply.handle, .number = call->private_reply.number };

	switch (call->verb) {
	case ALLOC_PD:
		add(session, PD, made);
		break;
	case REG_MR:
	case REG_DMABUF:
		made.number = call->reply.mr.lkey;
		made.pd = call->request.reg_mr.pd_handle;
		add(session, MR, made);
		break;
	case ALLOC_MW:
		made.number = call->reply.mw.rkey;
		add(session, MW, made);
		break;
	case CREATE_CQ:
		made.pd = own_ring(session, call)->pd;
		add(session, CQ, made);
		break;
	case CREATE_SRQ:
		own_ring(session, call);
		add(session, SRQ, made);
		break;
	case CREATE_QP:
		own_ring(session, call);
		made.number = call->reply.qp.qpn;
		made.type = call->request.create_qp.qp_type;
		made.port = 1;
		add(session, QP, made);
		break;
	default:
		break;
	}
}

static void record_change(struct session *session, const struct call *call)
{
	const struct ib_uverbs_attach_mcast *mcast = &call->request.mcast;
	const struct ib_uverbs_modify_qp *modify = &call->request.modify_qp;
	const struct ib_uverbs_rereg_mr *rereg = &call->request.rereg_mr;

	if (call->verb == REREG_MR && (rereg->flags & IBV_REREG_MR_CHANGE_PD))
		known(session, MR, rereg->mr_handle)->pd = rereg->pd_handle;
	if (call->verb == MODIFY_QP && (modify->attr_mask & IBV_QP_STATE))
		known(session, QP, modify->qp_handle)->state = modify->qp_state;
	if (call->verb == MODIFY_QP && (modify->attr_mask & IBV_QP_PORT))
		known(session, QP, modify->qp_handle)->port = modify->port_num;
	if (call->verb == ATTACH_MCAST && !find_member(session, mcast)) {
		add(session, MEMBER, (struct object){ mcast->qp_handle, .mlid = mcast->mlid });
		memcpy(newest(session, MEMBER)->gid, mcast->gid, sizeof(mcast->gid));
	}
}

static void record_destruction(struct session *session, const struct call *call)
{
	struct object *member;

	for (enum kind kind = 0; kind < MEMBER; kind++)
		if (call->verb == kinds[kind].destroy)
			forget(session, kind, known(session, kind, SUBJECT(call)));
	member = call->verb == DETACH_MCAST ? find_member(session, &call->request.mcast) : NULL;
	if (member)
		forget(session, MEMBER, member);
}

void record(struct session *session, const struct call *call, int err)
{
	/* A further context is not kept, nor its file of events. */
	if (call->verb == GET_CONTEXT)
		close(call->fd);
	if (call->verb == REG_DMABUF)
		close(call->dmabuf);
	if (err)
		return;
	/* DMA debugging is slow to report a page mapped twice, so take new ones. */
	if (call->verb == REG_MR || call->verb == REREG_MR)
		madvise((void *)RECORD_PAGES, ARENA_SIZE, MADV_DONTNEED);
	if (call->verb == GET_CONTEXT)
		close(call->reply.handle);
	record_creation(session, call);
	record_change(session, call);
	record_destruction(session, call);
}

int perform(struct session *session, struct call *call)
{
	int err = send_call(call);

	record(session, call, err);
	return err;
}

void expect(struct session *session, struct call *call, int want, const char *what)
{
	int got = perform(session, call);

	if (got != want)
		errx(1, "%s by %s, %s: %s instead of %s", verbs[call->verb].name,
		     route_names[call->route], what, strerror(got), strerror(want));
}

void succeed(struct session *session, enum verb verb)
{
	struct call call = prepare(session, verb);

	expect(session, &call, 0, "a good request");
}

void stage(struct session *session, enum verb verb)
{
	static const enum verb needs[VERBS] = {
		[DEALLOC_PD] = ALLOC_PD, [REREG_MR] = REG_MR, [DEREG_MR] = REG_MR,
		[DEALLOC_MW] = ALLOC_MW, [RESIZE_CQ] = CREATE_CQ, [DESTROY_CQ] = CREATE_CQ,
		[MODIFY_SRQ] = CREATE_SRQ, [QUERY_SRQ] = CREATE_SRQ, [DESTROY_SRQ] = CREATE_SRQ,
		[MODIFY_QP] = CREATE_QP, [QUERY_QP] = MODIFY_QP, [DESTROY_QP] = MODIFY_QP,
		[ATTACH_MCAST] = MODIFY_QP, [DETACH_MCAST] = ATTACH_MCAST,
	};

	if (!needs[verb])
		return;
	stage(session, needs[verb]);
	succeed(session, needs[verb]);
}
