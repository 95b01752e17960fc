// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Multicast groups. Messages come back through the sending port, so no switch need know them. */
#include "conformance/end.h"

#define MULTICAST_QPN 0xffffff
#define GROUP_LID 0xc0fe

/* The port's GUID is part of it, as the host at the cable's other end may be running this too. */
static union ibv_gid group_gid(unsigned int group)
{
	union ibv_gid gid = { .raw = { 0xff, 0x12, 0x4d, 0x54 } };

	gid.global.interface_id = htobe64(0x1000 + group);
	memcpy(&gid.raw[4], &rig.port.address.gid.global.interface_id, sizeof(__be64));
	return gid;
}

static int attach(const struct end *end, unsigned int group)
{
	union ibv_gid gid = group_gid(group);

	need(rig.port.device.max_mcast_grp, "multicast");
	return ibv_attach_mcast(end->qp, &gid, GROUP_LID);
}

static int detach(const struct end *end, unsigned int group)
{
	union ibv_gid gid = group_gid(group);

	return ibv_detach_mcast(end->qp, &gid, GROUP_LID);
}

static struct end *new_member(void)
{
	struct end *end = new_end((struct shape){ .size = 4 * SLOT });

	connect_pair(end);
	post_receive(end, 0, SLOT, SLOT);
	return end;
}

static void send_to_group(struct end *end, unsigned int group)
{
	struct ibv_ah_attr path = end->attr.ah_attr;
	struct work work;

	need(rig.port.attr.link_layer != IBV_LINK_LAYER_ETHERNET, "an InfiniBand link");
	path.dlid = GROUP_LID;
	path.is_global = 1;
	path.grh.dgid = group_gid(group);
	work_init(&work, end, IBV_WR_SEND_WITH_IMM, group, 0, SLOT);
	work.wr.wr.ud.ah = new_ah(path);
	work.wr.wr.ud.remote_qpn = MULTICAST_QPN;
	pattern_fill(end->data, SLOT, group);
	submit(end, &work.wr);
	expect_ok(end->send_cq, group);
	release(work.wr.wr.ud.ah);
}

/* A stray or second copy of an earlier message would be found here in its place. */
static void expect_from_group(struct end *end, unsigned int group)
{
	struct ibv_wc wc = expect_ok(end->recv_cq, 0);
	union ibv_gid gid = group_gid(group);

	check_eq(be32toh(wc.imm_data), group);
	check(wc.wc_flags & IBV_WC_GRH);
	check_bytes(&end->grh->dgid, &gid, sizeof(gid));
	check_pattern(end->data + SLOT, SLOT, group);
	post_receive(end, 0, SLOT, SLOT);
}

static void reaches_members_only(void)
{
	struct end *sender = new_member(), *member = new_member(), *outsider = new_member();

	send_to_group(sender, 0);
	check_ok(attach(sender, 1));
	check_ok(attach(member, 1));
	check_ok(attach(outsider, 2));
	send_to_group(sender, 1);
	expect_from_group(sender, 1);
	expect_from_group(member, 1);

	check_ok(detach(sender, 1));
	send_to_group(sender, 1);
	expect_from_group(member, 1);
	expect_idle(sender->recv_cq);
	expect_idle(outsider->recv_cq);
	check_ok(detach(member, 1));
	check_ok(detach(outsider, 2));
}

static void attaching_twice_is_once(void)
{
	struct end *end = new_member();

	send_to_group(end, 0);
	post_receive(end, 0, SLOT, SLOT);
	check_ok(attach(end, 1));
	check_ok(attach(end, 1));
	send_to_group(end, 1);
	expect_from_group(end, 1);
	check_ok(detach(end, 1));
	send_to_group(end, 1);
	expect_idle(end->recv_cq);
}

/* Enough groups to collide in a device's hash table; they leave and return in random order. */
static void many_groups(void)
{
	enum { GROUPS = 300 };
	struct end *end = new_member();
	bool joined[GROUPS] = {};

	need(rig.port.device.max_mcast_grp >= 2 * GROUPS, "600 multicast groups");
	send_to_group(end, GROUPS);
	for (unsigned int round = 0; round < 3; round++) {
		for (unsigned int step = 0; step < GROUPS; step++) {
			unsigned int group = round ? random_below(&rig.random, GROUPS) : step;

			during("round %u, changing group %u", round, group);
			check_ok(joined[group] ? detach(end, group) : attach(end, group));
			joined[group] = !joined[group];
		}
		for (unsigned int group = 0; group < GROUPS; group++) {
			during("round %u, sending to group %u", round, group);
			send_to_group(end, group);
			if (joined[group])
				expect_from_group(end, group);
		}
	}
	expect_idle(end->recv_cq);
	for (unsigned int group = 0; group < GROUPS; group++)
		if (joined[group])
			check_ok(detach(end, group));
}

static void full_group(void)
{
	int limit = rig.port.device.max_mcast_qp_attach;
	struct end *extra = new_member(), *members[256] = {};

	need(limit > 1 && limit <= (int)ARRAY_SIZE(members), "a group limit within 256 QPs");
	send_to_group(extra, 0);
	for (int index = 0; index < limit; index++) {
		members[index] = new_member();
		check_ok(attach(members[index], 1));
	}
	check_errno(attach(extra, 1), ENOMEM);
	check_ok(detach(members[limit / 2], 1));
	members[limit / 2] = extra;
	check_ok(attach(extra, 1));

	send_to_group(extra, 1);
	for (int index = 0; index < limit; index++)
		expect_from_group(members[index], 1);
	for (int index = 0; index < limit; index++)
		check_ok(detach(members[index], 1));
}

static void bad_requests(void)
{
	struct end *end = new_member();

	check_ok(attach(end, 1));
	check_errno(ibv_attach_mcast(end->qp, &rig.port.address.gid, GROUP_LID), EINVAL);
	check_errno(detach(end, 2), EINVAL);
	check_errno(ibv_destroy_qp(end->qp), EBUSY);
	check_ok(detach(end, 1));
	check_errno(detach(end, 1), EINVAL);
}

static void only_datagrams(void)
{
	check_errno(attach(new_member(), 1), EINVAL);
}

const struct test_case multicast_cases[] = {
	{ CASE(reaches_members_only), UD },
	{ CASE(attaching_twice_is_once), UD },
	{ CASE(many_groups), UD },
	{ CASE(full_group), UD },
	{ CASE(bad_requests), UD },
	{ CASE(only_datagrams), RC | UC },
	{}
};
