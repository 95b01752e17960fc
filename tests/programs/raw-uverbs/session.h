/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A context, the objects that live in it, and requests that are right for them. */
#ifndef SESSION_H
#define SESSION_H

#include "call.h"

#define PAGE		4096
#define MIB		(1 << 20)
#define RECORDS		32768
#define RECORDS_PER_PAGE	512
#define RING_SIZE	(2 * PAGE)

/* Zeroed memory, far from any other, so that a spoilt address finds nothing else. */
#define RECORD_PAGES	0x155500000000ULL
#define RINGS		(RECORD_PAGES + MIB)
#define ARENA_SIZE	(2 * MIB)

enum kind { PD, MR, MW, CQ, SRQ, QP, MEMBER, KINDS };

struct kind_info {
	const char *name;
	enum verb make;
	enum verb destroy;
};

extern const struct kind_info kinds[KINDS];

struct object {
	uint32_t handle;	/* of a member: its QP's */
	uint32_t number;	/* the card's; of a region or window: the key */
	uint32_t pd;		/* of a region or CQ: its PD's handle */
	uint8_t type, state, port;
	uint8_t gid[16];	/* of a member */
	uint16_t mlid;
};

struct pool {
	struct object *objects;
	size_t count;
};

struct session {
	int fd;
	enum route route;
	bool varied;		/* choose at random, instead of the newest and plainest */
	struct mthca_alloc_ucontext_resp greeting;
	uint32_t next_record;
	uint32_t next_group;
	struct pool pools[KINDS];
};

/* session.c */
void use_device(const char *path);
void become_nobody(void);
int open_device(void);
int export_dmabuf(size_t size);
/* It starts with a PD, a region and a CQ. */
void open_session(struct session *session, enum route route);
void close_session(struct session *session);
struct object *find(struct session *session, enum kind kind, uint32_t handle);
struct object *newest(struct session *session, enum kind kind);
/* Takes note of what a call that has been sent did. */
void record(struct session *session, const struct call *call, int err);
int perform(struct session *session, struct call *call);
/* Ends the program unless the errno is @want. */
void expect(struct session *session, struct call *call, int want, const char *what);
void succeed(struct session *session, enum verb verb);
/* Makes a fresh object for @verb to act on, if it needs one. */
void stage(struct session *session, enum verb verb);

/* request.c */
struct call prepare(struct session *session, enum verb verb);

#endif
