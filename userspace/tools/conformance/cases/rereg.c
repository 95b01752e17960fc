// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Changing a region's rights, PD or memory in place. */
#include <sys/mman.h>
#include <unistd.h>

#include "conformance/end.h"

static void change(struct ibv_mr *mr, int what, struct ibv_pd *pd, void *start, size_t length,
		   int access)
{
	int result = ibv_rereg_mr(mr, what, pd, start, length, access);

	need(!result || errno != EOPNOTSUPP, "re-registration");
	if (result)
		fail("ibv_rereg_mr() gave %d: %m", result);
}

static void expect_write_denied(struct end *end, size_t offset)
{
	post(end, IBV_WR_RDMA_WRITE, 1, offset, SLOT);
	expect(end->send_cq, 1, IBV_WC_REM_ACCESS_ERR);
	reconnect_pair(end);
}

static void rights(void)
{
	struct end *end = new_pair((struct shape){}), *peer = end->peer;

	/* The pages were pinned for reading only, and must now be pinned for writing. */
	peer->mr = new_mr(rig.pd, peer->data, peer->size, IBV_ACCESS_REMOTE_READ);
	change(peer->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS);
	transfer(end, IBV_WR_RDMA_WRITE, 0, peer->size);
	change(peer->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, IBV_ACCESS_REMOTE_READ);
	transfer(end, IBV_WR_RDMA_READ, 0, peer->size);
	expect_write_denied(end, 0);
}

/* Makes the peer's buffer one new page, untouched, at @address unless that is NULL. */
static void map_page(struct end *peer, void *address, int flags)
{
	peer->size = getpagesize();
	peer->data = mmap(address, peer->size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS,
			  -1, 0);
	check(peer->data != MAP_FAILED);
}

static const struct page_kind {
	struct row row;
	int sharing;
	bool written;
} page_kinds[] = {
	{ { "written" }, MAP_PRIVATE, true },
	{ { "untouched" }, MAP_PRIVATE },
	{ { "shared" }, MAP_SHARED },
};

static void write_access_keeps_pages(void)
{
	const struct page_kind *kind = rig.row;
	struct end *end = new_pair((struct shape){}), *peer = end->peer;

	map_page(peer, NULL, kind->sharing);
	if (kind->written)
		memset(peer->data, POISON, peer->size);
	peer->mr = new_mr(rig.pd, peer->data, peer->size, IBV_ACCESS_REMOTE_READ);
	change(peer->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS);
	transfer(end, IBV_WR_RDMA_READ, 0, SLOT);
}

static void expect_stuck_on_old_page(struct end *end, uint64_t key)
{
	struct end *peer = end->peer;

	check(ibv_rereg_mr(peer->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS));
	need(errno != EOPNOTSUPP, "re-registration");
	check_errno(errno, EACCES);
	memset(end->data, POISON, SLOT);
	post(end, IBV_WR_RDMA_READ, 1, 0, SLOT);
	expect_ok(end->send_cq, 1);
	check_pattern(end->data, SLOT, key);
}

/* The region's address has changed hands, and then belongs to nothing. */
static void write_access_never_moves_it(void)
{
	struct end *end = new_pair((struct shape){}), *peer = end->peer;

	map_page(peer, NULL, MAP_PRIVATE);
	pattern_fill(peer->data, SLOT, 1);
	peer->mr = new_mr(rig.pd, peer->data, peer->size, IBV_ACCESS_REMOTE_READ);
	map_page(peer, peer->data, MAP_PRIVATE | MAP_FIXED);
	pattern_fill(peer->data, SLOT, 2);
	expect_stuck_on_old_page(end, 1);
	check_ok(munmap(peer->data, peer->size));
	expect_stuck_on_old_page(end, 1);
}

static void empty_region_grows(void)
{
	const size_t offset = 5;
	struct end *end = new_pair((struct shape){}), *peer = end->peer;

	/* This skips the case before a device that lacks the verb can refuse an empty region. */
	change(peer->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS);
	peer->mr = new_mr(rig.pd, peer->data + offset, 0, IBV_ACCESS_REMOTE_READ);
	change(peer->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS);
	change(peer->mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, peer->data + offset, 1, 0);
	transfer(end, IBV_WR_RDMA_READ, offset, 1);
}

static void domain(void)
{
	struct ibv_pd *other = new_pd();
	struct end *end = new_pair((struct shape){});

	change(end->peer->mr, IBV_REREG_MR_CHANGE_PD, other, NULL, 0, 0);
	check_errno(ibv_dealloc_pd(other), EBUSY);
	expect_write_denied(end, 0);
	change(end->peer->mr, IBV_REREG_MR_CHANGE_PD, rig.pd, NULL, 0, 0);
	transfer(end, IBV_WR_RDMA_WRITE, 0, DEFAULT_SIZE);
}

static void translation(void)
{
	static const size_t lengths[] = { 200000, SLOT, 70000 };
	struct end *end = new_pair((struct shape){ .size = 262144 }), *peer = end->peer;

	peer->mr = new_mr(rig.pd, peer->data, SLOT, FULL_ACCESS);
	for (size_t index = 0; index < ARRAY_SIZE(lengths); index++) {
		size_t offset = 5001 * (index + 1);

		during("%zu bytes", lengths[index]);
		change(peer->mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, peer->data + offset,
		       lengths[index], 0);
		transfer(end, IBV_WR_RDMA_WRITE, offset, lengths[index]);
		expect_write_denied(end, offset - 1);
		expect_write_denied(end, offset + lengths[index] - SLOT + 1);
	}
}

static void all_at_once(void)
{
	struct ibv_pd *other = new_pd();
	struct end *end = new_pair((struct shape){}), *peer = end->peer;

	peer->mr = new_mr(other, new_memory(SLOT), SLOT, 0);
	change(peer->mr, IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_PD |
	       IBV_REREG_MR_CHANGE_ACCESS, rig.pd, peer->data, peer->size, FULL_ACCESS);
	release(other);
	transfer(end, IBV_WR_SEND, 0, peer->size);
}

static void bad_request_changes_nothing(void)
{
	struct end *end = new_pair((struct shape){});
	struct ibv_mr *mr = end->peer->mr;

	change(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS);
	check(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, IBV_ACCESS_REMOTE_WRITE));
	/* No process has memory at the second byte of its address space. */
	check(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, (void *)1, SLOT, 0));
	transfer(end, IBV_WR_RDMA_WRITE, 0, DEFAULT_SIZE);
}

const struct test_case rereg_cases[] = {
	{ CASE(rights) },
	{ CASE(write_access_keeps_pages), ROWS(page_kinds) },
	{ CASE(write_access_never_moves_it) },
	{ CASE(empty_region_grows) },
	{ CASE(domain) },
	{ CASE(translation) },
	{ CASE(all_at_once) },
	{ CASE(bad_request_changes_nothing) },
	{}
};
