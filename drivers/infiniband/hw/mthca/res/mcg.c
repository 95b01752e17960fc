// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The multicast hash table. The card searches it meanwhile, so the order of
 * writes keeps every chain valid at all times.
 */
#include <linux/string.h>
#include <linux/unaligned.h>

#include "res/hca.h"
#include "res/mcg.h"

/* The second pair of bytes in the GID of an IPoIB group (RFC 4391) */
#define IPV4_SIGNATURE	0x401b
#define IPV6_SIGNATURE	0x601b

struct mthca_group {
	struct mthca_mcg_entry entry;
	u32 index;
	u32 previous;		/* MTHCA_NO_NUMBER for the head of a chain */
};

static u32 mthca_mcg_next(const struct mthca_mcg_entry *entry)
{
	return be32_get_bits(entry->next, MTHCA_MCG_NEXT);
}

static bool mthca_mcg_has_gid(const struct mthca_group *group, const u8 *gid)
{
	return !memcmp(group->entry.gid, gid, sizeof(group->entry.gid));
}

/* Stops at the GID's entry, or else at the last of its chain. */
static int mthca_mcg_find_group(struct mthca_hca *hca, const u8 *gid, struct mthca_group *group)
{
	u32 steps;
	int err;

	group->previous = MTHCA_NO_NUMBER;
	err = mthca_cmd_mgid_hash(&hca->fw, gid, &group->index);
	if (err)
		return err;
	if (group->index >= hca->mcgs.first)
		return -EIO;

	for (steps = 0; steps < hca->mcgs.size; steps++) {
		err = mthca_cmd_read_mgm(&hca->fw, group->index, &group->entry);
		if (err || mthca_mcg_has_gid(group, gid) || !mthca_mcg_next(&group->entry))
			return err;
		group->previous = group->index;
		group->index = mthca_mcg_next(&group->entry);
		if (group->index < hca->mcgs.first || group->index >= hca->mcgs.size)
			break;
	}
	return -EIO;
}

/* Members are packed. Returns the QP's position, or else the first free one. */
static u32 mthca_mcg_find_member(const struct mthca_mcg_entry *entry, __be32 member)
{
	u32 pos = 0;

	while (pos < MTHCA_MCG_MEMBERS && entry->member[pos] && entry->member[pos] != member)
		pos++;
	return pos;
}

/* Stock reads each entry just before it writes it, and firmware may count on that. */
static int mthca_mcg_rewrite_entry(struct mthca_hca *hca, u32 index,
				   const struct mthca_mcg_entry *entry)
{
	struct mthca_mcg_entry old;
	int err;

	err = mthca_cmd_read_mgm(&hca->fw, index, &old);
	if (err)
		return err;
	return mthca_cmd_write_mgm(&hca->fw, index, entry);
}

static int mthca_mcg_add_group(struct mthca_hca *hca, struct mthca_group *tail, const u8 *gid,
			       __be32 member, bool user)
{
	struct mthca_mcg_entry entry = { .member = { member } };
	u32 index;
	int err;

	memcpy(entry.gid, gid, sizeof(entry.gid));
	if (!memchr_inv(tail->entry.gid, 0, sizeof(tail->entry.gid)))
		return mthca_cmd_write_mgm(&hca->fw, tail->index, &entry);

	err = mthca_id_alloc(&hca->mcgs, &index, user);
	if (err) {
		dev_dbg(hca->fw.dev, "the multicast table is full; see num_mcg\n");
		return err;
	}
	tail->entry.next = be32_encode_bits(index, MTHCA_MCG_NEXT);
	err = mthca_mcg_rewrite_entry(hca, index, &entry);
	if (err)
		goto err_free_index;
	err = mthca_mcg_rewrite_entry(hca, tail->index, &tail->entry);
	if (err)
		goto err_free_index;
	return 0;

err_free_index:
	mthca_id_free(&hca->mcgs, index);
	return err;
}

/* Processes must leave IPoIB room in its groups, for an interface on each port. */
static u32 mthca_mcg_member_limit(const u8 *gid, bool user)
{
	u16 signature = get_unaligned_be16(gid + 2);

	if (user && (signature == IPV4_SIGNATURE || signature == IPV6_SIGNATURE))
		return MTHCA_MCG_MEMBERS - MTHCA_MAX_PORTS;
	return MTHCA_MCG_MEMBERS;
}

/**
 * mthca_mcg_attach() - add a QP to a multicast group
 * @hca: the card
 * @gid: the group's GID
 * @qpn: the QP's number
 * @user: leave the kernel's reserve alone
 *
 * Context: Process context. Takes &mthca_hca.mcg_lock, and runs commands.
 * Return: 0, or a negative errno.
 */
int mthca_mcg_attach(struct mthca_hca *hca, const u8 *gid, u32 qpn, bool user)
{
	__be32 member = cpu_to_be32(MTHCA_MCG_VALID | qpn);
	struct mthca_group group;
	u32 pos;
	int err;

	guard(mutex)(&hca->mcg_lock);
	err = mthca_mcg_find_group(hca, gid, &group);
	if (err)
		return err;
	if (!mthca_mcg_has_gid(&group, gid))
		return mthca_mcg_add_group(hca, &group, gid, member, user);

	pos = mthca_mcg_find_member(&group.entry, member);
	if (pos >= mthca_mcg_member_limit(gid, user)) {
		dev_dbg(hca->fw.dev, "group %pI6c has %u members, which is the limit\n", gid, pos);
		return -ENOMEM;
	}
	group.entry.member[pos] = member;
	return mthca_cmd_write_mgm(&hca->fw, group.index, &group.entry);
}

static int mthca_mcg_remove_group(struct mthca_hca *hca, const struct mthca_group *group)
{
	u32 successor = mthca_mcg_next(&group->entry);
	struct mthca_mcg_entry entry = {};
	u32 target, freed;
	int err;

	if (group->previous != MTHCA_NO_NUMBER) {
		target = group->previous;
		freed = group->index;
		err = mthca_cmd_read_mgm(&hca->fw, target, &entry);
		entry.next = group->entry.next;
	} else if (successor) {
		target = group->index;
		freed = successor;
		err = mthca_cmd_read_mgm(&hca->fw, successor, &entry);
	} else {
		return mthca_cmd_write_mgm(&hca->fw, group->index, &entry);
	}

	if (err)
		return err;
	err = mthca_cmd_write_mgm(&hca->fw, target, &entry);
	if (!err)
		mthca_id_free(&hca->mcgs, freed);
	return err;
}

static int mthca_mcg_remove_member(struct mthca_hca *hca, struct mthca_group *group, __be32 member)
{
	u32 pos = mthca_mcg_find_member(&group->entry, member);
	u32 last = mthca_mcg_find_member(&group->entry, 0) - 1;
	int err;

	if (pos == MTHCA_MCG_MEMBERS || !group->entry.member[pos])
		return -EIO;
	group->entry.member[pos] = group->entry.member[last];
	group->entry.member[last] = 0;
	err = mthca_cmd_write_mgm(&hca->fw, group->index, &group->entry);
	return err || last ? err : mthca_mcg_remove_group(hca, group);
}

/**
 * mthca_mcg_detach() - remove a QP from a multicast group that it is in
 * @hca: the card
 * @gid: the group's GID
 * @qpn: the QP's number
 *
 * A failure is only logged, since the RDMA core would never destroy a QP that
 * could not leave. At worst the QP goes on receiving into its own buffers.
 *
 * Context: Process context. Takes &mthca_hca.mcg_lock, and runs commands.
 */
void mthca_mcg_detach(struct mthca_hca *hca, const u8 *gid, u32 qpn)
{
	struct mthca_group group;

	guard(mutex)(&hca->mcg_lock);
	if ((mthca_mcg_find_group(hca, gid, &group) || !mthca_mcg_has_gid(&group, gid) ||
	     mthca_mcg_remove_member(hca, &group, cpu_to_be32(MTHCA_MCG_VALID | qpn))) &&
	    !mthca_fw_dead(&hca->fw))
		dev_err_ratelimited(hca->fw.dev, "QP %#x cannot leave multicast group %pI6c\n",
				    qpn, gid);
}
