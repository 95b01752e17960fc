// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* "What the kernel checks" in Documentation/abi.md, as a user without privileges. */
#include <err.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "checks.h"
#include "session.h"

#define KERNEL_ADDRESS 0xffff888000100000ULL

/* A good request, but for the assignments in @change */
#define REFUSED(session, verb, want, change) do {		\
	struct call call = prepare(session, verb);		\
								\
	(void)(change);						\
	expect(session, &call, want, #change);			\
} while (0)

static void foreign_objects(struct session *own, struct session *other)
{
	uint32_t key = newest(other, MR)->number, pdn = newest(other, PD)->number;

	REFUSED(own, CREATE_CQ, EINVAL, call.private_request.cq.pdn = pdn);
	REFUSED(own, CREATE_CQ, EINVAL, call.private_request.cq.lkey = key);
	REFUSED(own, CREATE_CQ, EINVAL,
		(call.private_request.cq.lkey = key, call.private_request.cq.pdn = pdn));
	REFUSED(own, CREATE_CQ, EINVAL, call.private_request.cq.lkey ^= 1 << 30);
	REFUSED(own, RESIZE_CQ, EINVAL, call.private_request.resize.lkey = key);
	REFUSED(own, CREATE_QP, EINVAL, call.private_request.qp.lkey = key);
	REFUSED(own, CREATE_SRQ, EINVAL, call.private_request.srq.lkey = key);
}

static void unfit_ring(struct session *own, uint64_t length, uint64_t iova, uint32_t access)
{
	struct call region = prepare(own, REG_MR);

	region.request.reg_mr.length = length;
	region.request.reg_mr.hca_va = iova;
	region.request.reg_mr.access_flags = access;
	expect(own, &region, 0, "a region that is no ring");
	REFUSED(own, CREATE_CQ, EINVAL, 0);
	succeed(own, DEREG_MR);
}

static void wild_records(struct session *own)
{
	void *read_only = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const uint64_t bad_pages[] = { 0, PAGE, KERNEL_ADDRESS, (uintptr_t)read_only };

	for (size_t i = 0; i < ARRAY_SIZE(bad_pages); i++) {
		REFUSED(own, CREATE_SRQ, EFAULT, (call.private_request.srq.db_index = RECORDS - 1,
						  call.private_request.srq.db_page = bad_pages[i]));
		REFUSED(own, ADD_DB_PAGE, EFAULT, call.request.db_page.address = bad_pages[i]);
	}
	REFUSED(own, ADD_DB_PAGE, EINVAL, call.request.db_page.address += 8);
	REFUSED(own, ADD_DB_PAGE, EINVAL, call.request.db_page.flags = 2);
	REFUSED(own, CREATE_SRQ, EINVAL, call.private_request.srq.db_index = RECORDS);
	REFUSED(own, CREATE_QP, EINVAL, call.private_request.qp.rq_db_index = UINT32_MAX);
	REFUSED(own, CREATE_CQ, EINVAL, call.private_request.cq.arm_db_page += 8);
	REFUSED(own, CREATE_CQ, EINVAL, call.private_request.cq.arm_db_page += PAGE);
	/* The session's first CQ has it. */
	REFUSED(own, CREATE_CQ, EINVAL, call.private_request.cq.arm_db_index = 0);
}

static void rings_stay(struct session *own)
{
	uint32_t old_ring = newest(own, MR)->handle;
	struct call release;

	REFUSED(own, DEREG_MR, EBUSY, 0);
	REFUSED(own, REREG_MR, EBUSY, 0);
	succeed(own, REG_MR);
	succeed(own, RESIZE_CQ);
	REFUSED(own, DEREG_MR, EBUSY, 0);

	release = prepare(own, DEREG_MR);
	SUBJECT(&release) = old_ring;
	expect(own, &release, 0, "the ring from before a resize");
}

/* The kernel counts these as two attachments, and the card as one. */
static void one_group_under_two_lids(struct session *own)
{
	struct call attach;

	stage(own, ATTACH_MCAST);
	attach = prepare(own, ATTACH_MCAST);
	expect(own, &attach, 0, "the first LID");
	attach.request.mcast.mlid++;
	expect(own, &attach, 0, "the second LID");
	succeed(own, DETACH_MCAST);
	succeed(own, DETACH_MCAST);
	succeed(own, DESTROY_QP);
}

static void wrong_mmap(int fd, size_t length, int protection, int flags, off_t offset)
{
	if (mmap(NULL, length, protection, flags, fd, offset) != MAP_FAILED || errno != EINVAL)
		errx(1, "mmap of %zu bytes at %ld with flags %#x: no EINVAL", length, offset, flags);
}

/* The status page has each port's width at byte 4, and their speeds at byte 6. */
static void expect_links(struct session *own, uint8_t *page)
{
	for (int port = 1; port <= 2; port++) {
		struct call call = prepare(own, QUERY_PORT);

		call.request.query_port.port_num = port;
		expect(own, &call, 0, "a good request");
		page[4 + port - 1] = call.reply.query_port.active_width;
		page[6 + port - 1] = call.reply.query_port.active_speed;
	}
}

static void status_page_is_read_only(struct session *own)
{
	struct call query = prepare(own, QUERY_STATUS_PAGE);
	uint8_t expected[PAGE] = {};
	off_t offset;
	void *page;

	expect_links(own, expected);
	expect(own, &query, 0, "a good request");
	offset = (off_t)query.reply.offset;
	wrong_mmap(own->fd, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, offset);
	wrong_mmap(own->fd, PAGE, PROT_READ, MAP_PRIVATE, offset);
	wrong_mmap(own->fd, 2 * PAGE, PROT_READ, MAP_SHARED, offset);
	wrong_mmap(own->fd, PAGE, PROT_READ, MAP_SHARED, offset + (off_t)PAGE);

	page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, own->fd, offset);
	if (page == MAP_FAILED || memcmp(page, expected, PAGE) != 0)
		errx(1, "the status page cannot be mapped, or has more or less than the links");
	if (!mprotect(page, PAGE, PROT_READ | PROT_WRITE))
		errx(1, "the status page can be made writable");
	munmap(page, PAGE);
}

void check_refusals(const long *numbers)
{
	struct session own, other;

	become_nobody();
	for (enum route route = 0; route < ROUTES; route++) {
		open_session(&own, route);
		open_session(&other, route);
		foreign_objects(&own, &other);
		unfit_ring(&own, PAGE, 0, IBV_ACCESS_LOCAL_WRITE);
		unfit_ring(&own, RING_SIZE, PAGE, IBV_ACCESS_LOCAL_WRITE);
		unfit_ring(&own, RING_SIZE, 0, 0);
		if (own.greeting.uarc_size)
			wild_records(&own);
		rings_stay(&own);
		one_group_under_two_lids(&own);
		wrong_mmap(own.fd, 2 * PAGE, PROT_WRITE, MAP_SHARED, 0);
		wrong_mmap(own.fd, PAGE, PROT_WRITE, MAP_PRIVATE, 0);
		status_page_is_read_only(&own);
		close_session(&other);
		close_session(&own);
	}
}
