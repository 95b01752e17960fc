// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Paths: address handles, GRHs, static rates, P_Keys and alternate paths. */
#include "conformance/end.h"

#define GRH_VERSION 6
#define GRH_NEXT_HEADER_IBA 0x1b
#define PKEY_BASE 0x7fff

static void need_infiniband(void)
{
	need(rig.port.attr.link_layer != IBV_LINK_LAYER_ETHERNET, "an InfiniBand link");
}

static struct ibv_ah_attr global_path(void)
{
	struct ibv_ah_attr path = port_path_to(&rig.port, &rig.port.address);

	path.is_global = 1;
	path.grh = (struct ibv_global_route){
		.dgid = rig.port.address.gid,
		.sgid_index = MAX(rig.port.gid_index, 0),
		.flow_label = 0xabcde,
		.traffic_class = 0x94,
		.hop_limit = 3,
	};
	return path;
}

static struct end *new_pair_over(struct ibv_ah_attr path)
{
	struct ibv_ah *ah = rig.transport == IBV_QPT_UD ? new_ah(path) : NULL;
	struct end *end = new_idle_pair((struct shape){});

	end->ah = ah;
	end->attr.ah_attr = path;
	end->peer->attr.ah_attr = path;
	connect_pair(end);
	return end;
}

static void check_path(const struct ibv_ah_attr *got, const struct ibv_ah_attr *set)
{
	check_eq(got->dlid, set->dlid);
	check_eq(got->sl, set->sl);
	check_eq(got->port_num, set->port_num);
	check_eq(got->is_global, set->is_global);
	if (!set->is_global)
		return;
	check_bytes(&got->grh.dgid, &set->grh.dgid, sizeof(set->grh.dgid));
	check_eq(got->grh.sgid_index, set->grh.sgid_index);
	check_eq(got->grh.flow_label, set->grh.flow_label);
	check_eq(got->grh.traffic_class, set->grh.traffic_class);
	/* On RoCE the kernel takes this from the route. */
	if (rig.port.attr.link_layer != IBV_LINK_LAYER_ETHERNET)
		check_eq(got->grh.hop_limit, set->grh.hop_limit);
}

static void global_connection(void)
{
	struct end *end = new_pair_over(global_path());
	struct ibv_qp_attr attr = qp_query(end->qp, IBV_QP_AV);

	transfer(end, IBV_WR_SEND, 0, DEFAULT_SIZE);
	check_path(&attr.ah_attr, &end->attr.ah_attr);
}

static void grh_contents(void)
{
	struct ibv_ah_attr path = global_path();
	struct end *end = new_pair_over(path);
	const struct ibv_grh *grh = end->peer->grh;

	need_infiniband();
	deliver(end, 1, 1);
	check(expect_ok(end->peer->recv_cq, 1).wc_flags & IBV_WC_GRH);
	check_eq(be32toh(grh->version_tclass_flow),
		 GRH_VERSION << 28 | path.grh.traffic_class << 20 | path.grh.flow_label);
	check_eq(grh->next_hdr, GRH_NEXT_HEADER_IBA);
	check_eq(grh->hop_limit, path.grh.hop_limit);
	check_bytes(&grh->sgid, &rig.port.address.gid, sizeof(grh->sgid));
	check_bytes(&grh->dgid, &rig.port.address.gid, sizeof(grh->dgid));
}

static void reply_from_completion(void)
{
	const struct ibv_ah_attr paths[] = {
		port_path_to(&rig.port, &rig.port.address), global_path(),
	};

	for (size_t index = 0; index < ARRAY_SIZE(paths); index++) {
		struct end *end = new_pair_over(paths[index]), *peer = end->peer;
		struct ibv_wc wc;

		deliver(end, 1, 1);
		wc = expect_ok(peer->recv_cq, 1);
		peer->ah = must(ibv_create_ah_from_wc(rig.pd, &wc, peer->grh, rig.port.num));
		own(AH, peer->ah);
		peer->attr.dest_qp_num = wc.src_qp;
		exchange(peer);
	}
}

/* Handles are freed and made again out of order; each keeps its own service level. */
static void many_handles(void)
{
	struct end *end = new_pair((struct shape){});
	struct ibv_ah_attr path = end->attr.ah_attr;
	struct ibv_ah *handles[300];

	for (unsigned int step = 1; step <= 3; step += 2) {
		for (size_t index = 0; index < ARRAY_SIZE(handles); index += step) {
			if (step > 1)
				release(handles[index]);
			path.sl = index % 7;
			handles[index] = new_ah(path);
		}
	}
	for (size_t index = 0; index < ARRAY_SIZE(handles); index++) {
		struct ibv_wc wc;

		end->ah = handles[index];
		deliver(end, index, 1);
		wc = expect_ok(end->peer->recv_cq, index);
		if (rig.port.attr.link_layer != IBV_LINK_LAYER_ETHERNET)
			check_eq(wc.sl, index % 7);
	}
}

/* Handles may pin memory, but only for as long as they exist. */
static void handles_return_locked_memory(void)
{
	struct ibv_ah_attr path = port_path_to(&rig.port, &rig.port.address);
	unsigned long before = pinned_kib();
	struct ibv_ah *handles[300];

	for (size_t index = 0; index < ARRAY_SIZE(handles); index++)
		handles[index] = new_ah(path);
	for (size_t index = 0; index < ARRAY_SIZE(handles); index++)
		release(handles[index]);
	check_eq(pinned_kib(), before);
}

static void bad_handles(void)
{
	struct ibv_ah_attr path = global_path();

	path.port_num = 0;
	check_refused(ibv_create_ah(rig.pd, &path), ANY_ERRNO);
	path.port_num = rig.port.device.phys_port_cnt + 1;
	check_refused(ibv_create_ah(rig.pd, &path), ANY_ERRNO);
	path = global_path();
	path.grh.sgid_index = MIN(rig.port.attr.gid_tbl_len, UINT8_MAX);
	check_refused(ibv_create_ah(rig.pd, &path), ANY_ERRNO);
}

/* A device may go slower than it was asked to, but not faster. */
static void static_rates(void)
{
	static const enum ibv_rate rates[] = {
		IBV_RATE_MAX, IBV_RATE_2_5_GBPS, IBV_RATE_5_GBPS, IBV_RATE_10_GBPS,
		IBV_RATE_20_GBPS, IBV_RATE_120_GBPS,
	};
	struct ibv_ah_attr path = port_path_to(&rig.port, &rig.port.address);

	for (size_t index = 0; index < ARRAY_SIZE(rates); index++) {
		enum ibv_rate rate;
		struct end *end;

		during("rate %d", rates[index]);
		path.static_rate = rates[index];
		end = new_pair_over(path);
		exchange(end);
		if (rig.transport == IBV_QPT_UD)
			continue;
		rate = qp_query(end->qp, IBV_QP_AV).ah_attr.static_rate;
		if (rates[index] == IBV_RATE_2_5_GBPS && rig.port.attr.active_width > 1)
			check_eq(rate, IBV_RATE_2_5_GBPS);
		if (rates[index] != IBV_RATE_MAX)
			check(ibv_rate_to_mbps(rate) <= ibv_rate_to_mbps(rates[index]));
	}
}

static uint16_t pkey_base(int index)
{
	__be16 pkey;

	check_ok(ibv_query_pkey(rig.context, rig.port.num, index, &pkey));
	return be16toh(pkey) & PKEY_BASE;
}

/* The table's last entry is usually empty, and matches nothing. */
static void foreign_pkey(void)
{
	struct end *end = new_idle_pair((struct shape){});

	end->attr.pkey_index = rig.port.attr.pkey_tbl_len - 1;
	need(pkey_base(end->attr.pkey_index) != pkey_base(0), "a second P_Key table entry");
	end->attr.timeout = 10;
	end->attr.retry_cnt = 1;
	connect_pair(end);
	check_eq(qp_query(end->qp, IBV_QP_PKEY_INDEX).pkey_index, end->attr.pkey_index);
	post_receive(end->peer, 1, 0, SLOT);
	post(end, IBV_WR_SEND, 1, 0, SLOT);
	expect(end->send_cq, 1,
	       rig.transport == IBV_QPT_RC ? IBV_WC_RETRY_EXC_ERR : IBV_WC_SUCCESS);
	expect_idle(end->peer->recv_cq);
}

static void load_alternate(struct end *end, struct ibv_ah_attr path)
{
	const int mask = IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE;
	struct ibv_qp_attr attr = {
		.alt_ah_attr = path,
		.alt_port_num = path.port_num,
		.alt_timeout = end->attr.timeout + 1,
		.path_mig_state = IBV_MIG_REARM,
	};

	check_ok(ibv_modify_qp(end->qp, &attr, mask));
	attr = qp_query(end->qp, mask);
	check_path(&attr.alt_ah_attr, &path);
	check_eq(attr.alt_port_num, path.port_num);
	check_eq(attr.alt_timeout, end->attr.timeout + 1);
	check(attr.path_mig_state != IBV_MIG_MIGRATED);
}

static enum ibv_mig_state migration_state(struct end *end)
{
	return qp_query(end->qp, IBV_QP_PATH_MIG_STATE).path_mig_state;
}

/* The alternate path differs only in its service level. One end moves, and the other follows. */
static void requested_migration(void)
{
	struct end *end = new_pair((struct shape){}), *peer = end->peer;
	struct ibv_qp_attr attr = { .path_mig_state = IBV_MIG_MIGRATED };
	struct ibv_ah_attr path = end->attr.ah_attr;
	uint64_t waited = 0;

	need_flag(IBV_DEVICE_AUTO_PATH_MIG, "path migration");
	check_eq(migration_state(end), IBV_MIG_MIGRATED);
	path.sl = 1;
	load_alternate(end, path);
	load_alternate(peer, path);
	while (migration_state(end) != IBV_MIG_ARMED || migration_state(peer) != IBV_MIG_ARMED) {
		exchange(end);
		exchange(peer);
		check(keep_waiting(&waited));
	}

	check_ok(ibv_modify_qp(end->qp, &attr, IBV_QP_PATH_MIG_STATE));
	exchange(end);
	expect_event(IBV_EVENT_PATH_MIG, peer->qp);
	exchange(peer);
	check_eq(migration_state(peer), IBV_MIG_MIGRATED);
	check_eq(qp_query(end->qp, IBV_QP_AV).ah_attr.sl, path.sl);
	check_eq(qp_query(peer->qp, IBV_QP_AV).ah_attr.sl, path.sl);
}

const struct test_case address_cases[] = {
	{ CASE(global_connection), RC | UC },
	{ CASE(grh_contents), UD },
	{ CASE(reply_from_completion), UD },
	{ CASE(many_handles), UD },
	{ CASE(handles_return_locked_memory) },
	{ CASE(bad_handles) },
	{ CASE(static_rates), RC | UD },
	{ CASE(foreign_pkey), RC | UD },
	{ CASE(requested_migration), RC | UC },
	{}
};
