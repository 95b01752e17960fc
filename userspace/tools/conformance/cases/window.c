// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Type 1 memory windows. */
#include "conformance/end.h"

#define BIND_ID 77

/* A window on the second slot of the peer's buffer, whose own key grants nothing remote. */
struct window {
	struct end *end;
	struct ibv_mw *mw;
	struct ibv_mw_bind bind;
};

static struct window new_window(void)
{
	struct window window = { .end = new_pair((struct shape){}) };
	struct end *owner = window.end->peer;

	need_flag(IBV_DEVICE_MEM_WINDOW, "memory windows");
	window.bind = (struct ibv_mw_bind){
		.wr_id = BIND_ID,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = {
			.mr = new_mr(rig.pd, owner->data, 4 * SLOT,
				     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND),
			.addr = (uintptr_t)owner->data + SLOT,
			.length = SLOT,
			.mw_access_flags = REMOTE_ACCESS,
		},
	};
	window.mw = own(MW, supported(ibv_alloc_mw(rig.pd, IBV_MW_TYPE_1), "memory windows"));
	return window;
}

static uint32_t bind_window(struct window *window)
{
	struct end *owner = window->end->peer;

	check_ok(ibv_bind_mw(owner->qp, window->mw, &window->bind));
	check_eq(expect_ok(owner->send_cq, BIND_ID).opcode, IBV_WC_BIND_MW);
	return window->mw->rkey;
}

/* Makes the pair's requests go through @rkey. */
static void use_key(struct window *window, uint32_t rkey)
{
	struct end *owner = window->end->peer;
	struct ibv_mr *keys = new_memory(sizeof(*keys));

	*keys = *owner->mr;
	keys->rkey = rkey;
	owner->mr = keys;
}

static void expect_denied(struct window *window, size_t offset, uint32_t length)
{
	struct end *end = window->end;

	memset(end->peer->data, POISON, 4 * SLOT);
	pattern_fill(end->data, 4 * SLOT, 1);
	post(end, IBV_WR_RDMA_WRITE, 1, offset, length);
	expect(end->send_cq, 1, IBV_WC_REM_ACCESS_ERR);
	check_poison(end->peer->data, 4 * SLOT);
	reconnect_pair(end);
}

static void grants_access(void)
{
	struct window window = new_window();

	use_key(&window, bind_window(&window));
	transfer(window.end, IBV_WR_RDMA_WRITE_WITH_IMM, SLOT, SLOT);
	transfer(window.end, IBV_WR_RDMA_WRITE_WITH_IMM, SLOT + 3, 5);
	if (rig.transport != IBV_QPT_RC)
		return;
	transfer(window.end, IBV_WR_RDMA_READ, SLOT, SLOT);
	post(window.end, IBV_WR_ATOMIC_FETCH_AND_ADD, 1, SLOT, sizeof(uint64_t));
	expect_ok(window.end->send_cq, 1);
}

static void bounds(void)
{
	struct window window = new_window();

	use_key(&window, bind_window(&window));
	expect_denied(&window, SLOT, SLOT + 1);
	expect_denied(&window, SLOT - 1, SLOT);
}

static void rights(void)
{
	struct window window = new_window();

	window.bind.bind_info.mw_access_flags = IBV_ACCESS_REMOTE_READ;
	use_key(&window, bind_window(&window));
	transfer(window.end, IBV_WR_RDMA_READ, SLOT, SLOT);
	expect_denied(&window, SLOT, SLOT);
}

static void unbound_grants_nothing(void)
{
	struct window window = new_window();

	use_key(&window, window.mw->rkey);
	expect_denied(&window, SLOT, SLOT);
}

/* Often enough for an 8-bit tag to come round. */
static void rebinding_revokes(void)
{
	struct window window = new_window();
	uint32_t old = bind_window(&window);

	for (unsigned int round = 0; round < 260; round++) {
		old = window.mw->rkey;
		check(bind_window(&window) != old);
	}
	use_key(&window, window.mw->rkey);
	transfer(window.end, IBV_WR_RDMA_WRITE, SLOT, SLOT);
	use_key(&window, old);
	expect_denied(&window, SLOT, SLOT);
}

static void empty_bind_revokes(void)
{
	struct window window = new_window();

	use_key(&window, bind_window(&window));
	window.bind.bind_info.length = 0;
	bind_window(&window);
	expect_denied(&window, SLOT, SLOT);
	release(window.bind.bind_info.mr);
}

static void freeing_revokes(void)
{
	struct window window = new_window();

	use_key(&window, bind_window(&window));
	release(window.mw);
	expect_denied(&window, SLOT, SLOT);
}

static void holds_its_region(void)
{
	struct window window = new_window();

	use_key(&window, bind_window(&window));
	check_errno(ibv_dereg_mr(window.bind.bind_info.mr), ANY_ERRNO);
	transfer(window.end, IBV_WR_RDMA_WRITE, SLOT, SLOT);
}

static const struct bad_bind {
	struct row row;
	unsigned int region_access;
	size_t region_length;
} bad_binds[] = {
	{ { .name = "not_bindable" }, IBV_ACCESS_LOCAL_WRITE, 4 * SLOT },
	{ { .name = "read_only_region" }, IBV_ACCESS_MW_BIND, 4 * SLOT },
	{ { .name = "past_region" }, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND, 2 * SLOT - 1 },
};

static void refuses(void)
{
	const struct bad_bind *bad = rig.row;
	struct window window = new_window();
	struct end *owner = window.end->peer;
	int error;

	window.bind.bind_info.mr = new_mr(rig.pd, owner->data, bad->region_length,
					  bad->region_access);
	/* Either the call or the device may be the one to notice. */
	error = ibv_bind_mw(owner->qp, window.mw, &window.bind);
	if (error)
		check_errno(error, ANY_ERRNO);
	else
		expect(owner->send_cq, BIND_ID, IBV_WC_MW_BIND_ERR);
	reconnect_pair(window.end);
	use_key(&window, window.mw->rkey);
	expect_denied(&window, SLOT, SLOT);
}

static void type_2_as_advertised(void)
{
	if (rig.port.device.device_cap_flags &
	    (IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B))
		own(MW, must(ibv_alloc_mw(rig.pd, IBV_MW_TYPE_2)));
	else
		check_refused(ibv_alloc_mw(rig.pd, IBV_MW_TYPE_2), EOPNOTSUPP);
}

const struct test_case window_cases[] = {
	{ CASE(grants_access), RC | UC },
	{ CASE(bounds) },
	{ CASE(rights) },
	{ CASE(unbound_grants_nothing) },
	{ CASE(rebinding_revokes) },
	{ CASE(empty_bind_revokes) },
	{ CASE(freeing_revokes) },
	{ CASE(holds_its_region) },
	{ CASE(refuses), ROWS(bad_binds) },
	{ CASE(type_2_as_advertised) },
	{}
};
