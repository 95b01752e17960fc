// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The multicast hash table. The card searches it meanwhile, so the order of
 * writes keeps every chain valid at all times.
 */
#include <linux/string.h>

#include "res/hca.h"

struct group {
	struct mthca_mcg_entry entry;
	u32 index;
	u32 previous;		/* MTHCA_NO_NUMBER for the head of a chain */
};

static u32 next_of(const struct mthca_mcg_entry *entry)
{
	return be32_get_bits(entry->next, MTHCA_MCG_NEXT);
}

static bool has_gid(const struct group *group, const u8 *gid)
{
	return !memcmp(group->entry.gid, gid, sizeof(group->entry.gid));
}

/* Stops at the GID's entry, or else at the last of its chain. */
static int find_group(struct mthca_hca *hca, const u8 *gid, struct group *group)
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
		if (err || has_gid(group, gid) || !next_of(&group->entry))
			return err;
		group->previous = group->index;
		group->index = next_of(&group->entry);
		if (group->index < hca->mcgs.first || group->index >= hca->mcgs.size)
			break;
	}
	return -EIO;
}

/* Members are packed. Returns the QP's slot, or else the first free one. */
static u32 find_member(const struct mthca_mcg_entry *entry, __be32 member)
{
	u32 slot = 0;

	while (slot < MTHCA_MCG_MEMBERS && entry->member[slot] && entry->member[slot] != member)
		slot++;
	return slot;
}

/* Stock reads each entry just before it writes it, and firmware may count on that. */
static int rewrite_entry(struct mthca_hca *hca, u32 index, const struct mthca_mcg_entry *entry)
{
	struct mthca_mcg_entry old;
	int err;

	err = mthca_cmd_read_mgm(&hca->fw, index, &old);
	if (err)
		return err;
	return mthca_cmd_write_mgm(&hca->fw, index, entry);
}

static int add_group(struct mthca_hca *hca, struct group *tail, const u8 *gid, __be32 member,
		     bool user)
{
	struct mthca_mcg_entry entry = { .member = { member } };
	u32 index;
	int err;

	memcpy(entry.gid, gid, sizeof(entry.gid));
	if (!memchr_inv(tail->entry.gid, 0, sizeof(tail->entry.gid)))
		return mthca_cmd_write_mgm(&hca->fw, tail->index, &entry);

	err = mthca_id_alloc_for(&hca->mcgs, &index, user);
	if (err)
		return err;
	tail->entry.next = be32_encode_bits(index, MTHCA_MCG_NEXT);
	err = rewrite_entry(hca, index, &entry);
	if (err)
		goto err_free_index;
	err = rewrite_entry(hca, tail->index, &tail->entry);
	if (err)
		goto err_free_index;
	return 0;

err_free_index:
	mthca_id_free(&hca->mcgs, index);
	return err;
}

int mthca_mcg_attach(struct mthca_hca *hca, const u8 *gid, u32 qpn, bool user)
{
	__be32 member = cpu_to_be32(MTHCA_MCG_VALID | qpn);
	struct group group;
	u32 slot;
	int err;

	guard(mutex)(&hca->mcg_lock);
	err = find_group(hca, gid, &group);
	if (err)
		return err;
	if (!has_gid(&group, gid))
		return add_group(hca, &group, gid, member, user);

	slot = find_member(&group.entry, member);
	if (slot == MTHCA_MCG_MEMBERS)
		return -ENOMEM;
	group.entry.member[slot] = member;
	return mthca_cmd_write_mgm(&hca->fw, group.index, &group.entry);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_mcg_attach);

static int remove_group(struct mthca_hca *hca, const struct group *group)
{
	u32 successor = next_of(&group->entry);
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

	err = err ?: mthca_cmd_write_mgm(&hca->fw, target, &entry);
	if (!err)
		mthca_id_free(&hca->mcgs, freed);
	return err;
}

static int remove_member(struct mthca_hca *hca, struct group *group, __be32 member)
{
	u32 slot = find_member(&group->entry, member);
	u32 last = find_member(&group->entry, 0) - 1;
	int err;

	if (slot == MTHCA_MCG_MEMBERS || !group->entry.member[slot])
		return -EIO;
	group->entry.member[slot] = group->entry.member[last];
	group->entry.member[last] = 0;
	err = mthca_cmd_write_mgm(&hca->fw, group->index, &group->entry);
	return err || last ? err : remove_group(hca, group);
}

/*
 * The QP is a member. A failure is only logged, since the core would never destroy
 * a QP that could not leave. At worst it goes on receiving into its own buffers.
 */
void mthca_mcg_detach(struct mthca_hca *hca, const u8 *gid, u32 qpn)
{
	struct group group;

	guard(mutex)(&hca->mcg_lock);
	if ((find_group(hca, gid, &group) || !has_gid(&group, gid) ||
	     remove_member(hca, &group, cpu_to_be32(MTHCA_MCG_VALID | qpn))) &&
	    !mthca_fw_dead(&hca->fw))
		dev_err_ratelimited(hca->fw.dev, "QP %#x cannot leave multicast group %pI6c\n",
				    qpn, gid);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_mcg_detach);
