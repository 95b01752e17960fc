// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Address translation (MTT) and protection (MPT) entries. */
#include <linux/io.h>
#include <linux/ktime.h>
#include <linux/slab.h>

#include "res/hca.h"
#include "res/icm.h"
#include "res/memory.h"

static u32 mthca_mtt_segments(const struct mthca_hca *hca, u32 entries)
{
	return DIV_ROUND_UP(entries, 1U << hca->segment_shift);
}

/* Puts ICM behind a run that has just been taken, or else gives the run back. */
static int mthca_mtt_back_run(struct mthca_hca *hca, struct mthca_mtt *mtt, u32 segments,
			      u32 entries)
{
	int err;

	err = mthca_table_get(hca, MTHCA_TABLE_MTT, mtt->segment, mthca_mtt_segments(hca, entries));
	if (err) {
		mthca_run_free(&hca->segments, mtt->segment, segments);
		return err;
	}
	mtt->segments = segments;
	mtt->entries = entries;
	return 0;
}

/**
 * mthca_mtt_alloc() - allocate a run of translation entries
 * @hca: the card
 * @mtt: filled in, and freed with mthca_mtt_free()
 * @entries: how many pages it must translate
 * @user: leave the kernel's reserve alone
 *
 * A run is a power of two long and aligned to its length. The vendor's headers
 * ask for neither, but no driver has given a real card anything else.
 *
 * Context: Process context. Takes &mthca_runs.lock, then &mthca_table.lock.
 * Return: 0, or a negative errno.
 */
int mthca_mtt_alloc(struct mthca_hca *hca, struct mthca_mtt *mtt, size_t entries, bool user)
{
	u32 segments;
	int err;

	if (entries > SZ_2G)
		return -ENOMEM;

	segments = roundup_pow_of_two(mthca_mtt_segments(hca, entries));
	err = mthca_run_alloc(&hca->segments, segments, user, &mtt->segment);
	if (err) {
		if (!user)
			dev_err_ratelimited(hca->fw.dev,
					    "num_mtt=%u leaves no room for a queue of the kernel: raise it\n",
					    hca->segments.size);
		else
			dev_dbg(hca->fw.dev, "no run of %u free MTT segments; see num_mtt\n",
				segments);
		return err;
	}
	return mthca_mtt_back_run(hca, mtt, segments, entries);
}

/* For a self-test: the run that ends just before segment @end. */
int mthca_mtt_alloc_below(struct mthca_hca *hca, struct mthca_mtt *mtt, u32 entries, u32 end)
{
	u32 segments = roundup_pow_of_two(mthca_mtt_segments(hca, entries));

	mtt->segment = end - segments;
	return mthca_run_take(&hca->segments, mtt->segment, segments) ?:
	       mthca_mtt_back_run(hca, mtt, segments, entries);
}

/* Does nothing to an MTT that is zeroed or already free. */
void mthca_mtt_free(struct mthca_hca *hca, struct mthca_mtt *mtt)
{
	if (!mtt->segments)
		return;
	mthca_table_put(hca, MTHCA_TABLE_MTT, mtt->segment, mthca_mtt_segments(hca, mtt->entries));
	mthca_run_free(&hca->segments, mtt->segment, mtt->segments);
	mtt->segments = 0;
}

/* Room for as many of @entries as one command takes. Free it with kfree(). */
struct mthca_write_mtt *mthca_mtt_batch_alloc(u32 entries)
{
	struct mthca_write_mtt *batch;

	return kmalloc(struct_size(batch, entry, min_t(u32, entries, MTHCA_WRITE_MTT_MAX)),
		       GFP_KERNEL);
}

/* Never allocates: if a command is needed, @batch becomes its request. */
int mthca_mtt_write(struct mthca_hca *hca, u64 first, struct mthca_write_mtt *batch, u32 count)
{
	struct mthca_table *table = &hca->tables[MTHCA_TABLE_MTT];
	u64 offset = first * sizeof(*batch->entry);

	if (hca->memfree) {
		mthca_table_write(table, offset, batch->entry, count);
		return 0;
	}
	if (hca->ddr_mtts) {
		__iowrite64_copy(hca->ddr_mtts + offset, batch->entry, count);
		return 0;
	}

	batch->addr = cpu_to_be64(table->base + offset);
	batch->reserved = 0;
	return mthca_cmd_write_mtt(&hca->fw, batch, count);
}

/* Errors are kept for mthca_mtt_end(), which must always be called. */
void mthca_mtt_begin(struct mthca_mtt_writer *writer, struct mthca_hca *hca,
		     const struct mthca_mtt *mtt)
{
	writer->hca = hca;
	writer->first = (u64)mtt->segment << hca->segment_shift;
	writer->count = 0;
	writer->room = mtt->entries;
	writer->batch = mthca_mtt_batch_alloc(mtt->entries);
	writer->size = writer->batch ? min_t(u32, mtt->entries, MTHCA_WRITE_MTT_MAX) : 0;
	writer->err = writer->batch ? 0 : -ENOMEM;
}

/* Makes room for the next entry, if there can be one. */
bool mthca_mtt_next_batch(struct mthca_mtt_writer *writer)
{
	if (writer->err || WARN_ON_ONCE(writer->size == writer->room))
		return false;
	writer->err = mthca_mtt_write(writer->hca, writer->first, writer->batch, writer->count);
	if (writer->err)
		return false;
	writer->first += writer->count;
	writer->room -= writer->count;
	writer->size = min_t(u32, writer->room, MTHCA_WRITE_MTT_MAX);
	writer->count = 0;
	cond_resched();
	return true;
}

int mthca_mtt_end(struct mthca_mtt_writer *writer)
{
	int err = writer->err;

	/* Entries left unwritten would still point at their last user's pages. */
	if (!err && WARN_ON_ONCE(writer->count != writer->room))
		err = -EINVAL;
	if (!err && writer->count)
		err = mthca_mtt_write(writer->hca, writer->first, writer->batch, writer->count);
	kfree(writer->batch);
	return err;
}

u32 mthca_key_index(const struct mthca_hca *hca, u32 key)
{
	return ror32(key, mthca_key_rotation(hca)) & (hca->keys.size - 1);
}

int mthca_mpt_enable(struct mthca_hca *hca, struct mthca_mpt *mpt,
		     const struct mthca_region *region)
{
	struct mthca_mpt_entry entry = {
		.flags = cpu_to_be32(MTHCA_MPT_SOFTWARE_OWNED | MTHCA_MPT_MEMORY_CYCLES |
				     region->flags),
		.key = cpu_to_be32(mpt->table_key),
		.pd = cpu_to_be32(region->pdn),
		.start = cpu_to_be64(region->start),
		.length = cpu_to_be64(region->length),
	};
	int err;

	if (region->mtt) {
		u64 addr = mthca_table_addr(hca, MTHCA_TABLE_MTT, region->mtt->segment);

		entry.log_pages = cpu_to_be32(region->page_shift - MTHCA_PAGE_SHIFT);
		entry.mtt_hi = cpu_to_be32(upper_32_bits(addr));
		entry.mtt_lo = cpu_to_be32(lower_32_bits(addr));
	}

	err = mthca_cmd_sw2hw_mpt(&hca->fw, mthca_key_index(hca, mpt->key), &entry);
	mpt->enabled = !err;
	return err;
}

/**
 * mthca_mpt_disable() - take an MPT entry from the card, and keep its key
 * @hca: the card
 * @mpt: the entry, which may be disabled already
 *
 * Context: Process context. Runs a command.
 * Return: 0, or a negative errno. A failure changes nothing. It is -EBUSY while
 * windows are bound to the region.
 */
int mthca_mpt_disable(struct mthca_hca *hca, struct mthca_mpt *mpt)
{
	int err = 0;

	if (mpt->enabled)
		err = mthca_cmd_hw2sw_mpt(&hca->fw, mthca_key_index(hca, mpt->key));
	if (!err)
		mpt->enabled = false;
	return err;
}

/* Allocates a key and the ICM behind its entry, and gives the card nothing. */
int mthca_mpt_reserve(struct mthca_hca *hca, struct mthca_mpt *mpt, bool user)
{
	int err;

	err = mthca_id_alloc(&hca->keys, &mpt->table_key, user);
	if (err) {
		dev_dbg(hca->fw.dev, "no free memory key; see num_mpt\n");
		return err;
	}
	if (hca->sinai_keys && (mpt->table_key & MTHCA_KEY_SINAI_SOURCE))
		mpt->table_key |= MTHCA_KEY_SINAI_COPY;
	mpt->key = rol32(mpt->table_key, mthca_key_rotation(hca));
	mpt->enabled = false;

	err = mthca_table_get(hca, MTHCA_TABLE_MPT, mthca_key_index(hca, mpt->key), 1);
	if (err)
		mthca_id_free(&hca->keys, mthca_key_index(hca, mpt->key));
	return err;
}

void mthca_mpt_release(struct mthca_hca *hca, const struct mthca_mpt *mpt)
{
	u32 index = mthca_key_index(hca, mpt->key);

	mthca_table_put(hca, MTHCA_TABLE_MPT, index, 1);
	mthca_id_free(&hca->keys, index);
}

/**
 * mthca_mpt_create() - allocate a key, and pass its MPT entry to the card
 * @hca: the card
 * @mpt: filled in
 * @region: what the entry says
 *
 * Context: Process context. Runs commands.
 * Return: 0, or a negative errno.
 */
int mthca_mpt_create(struct mthca_hca *hca, struct mthca_mpt *mpt,
		     const struct mthca_region *region)
{
	int err = mthca_mpt_reserve(hca, mpt, region->user);

	if (err)
		return err;
	err = mthca_mpt_enable(hca, mpt, region);
	if (err)
		mthca_mpt_release(hca, mpt);
	return err;
}

static struct mthca_region mthca_physical_region(u32 pdn)
{
	return (struct mthca_region){
		.pdn = pdn,
		.flags = MTHCA_MPT_REGION | MTHCA_MPT_PHYSICAL | MTHCA_MPT_LOCAL_READ |
			 MTHCA_MPT_LOCAL_WRITE,
		.length = U64_MAX,
	};
}

/*
 * Stock creates a region like this in each of the kernel's PDs. This driver does not
 * use them, but firmware has not been seen to work without them.
 */
int mthca_create_physical_region(struct mthca_hca *hca, struct mthca_mpt *mpt, u32 pdn)
{
	const struct mthca_region region = mthca_physical_region(pdn);

	return mthca_mpt_create(hca, mpt, &region);
}

/* Fails as mthca_mpt_disable() does, and then changes nothing. */
int mthca_mpt_destroy(struct mthca_hca *hca, struct mthca_mpt *mpt)
{
	int err = mthca_mpt_disable(hca, mpt);

	if (!err)
		mthca_mpt_release(hca, mpt);
	return err;
}

/**
 * mthca_mpt_revoke() - destroy an MPT entry whose memory is about to be freed
 * @hca: the card
 * @mpt: the entry, to which no window is bound
 *
 * If firmware refuses, the card is stopped.
 *
 * Context: Process context. Runs commands.
 */
void mthca_mpt_revoke(struct mthca_hca *hca, struct mthca_mpt *mpt)
{
	if (mthca_mpt_disable(hca, mpt)) {
		mthca_fw_kill(&hca->fw, "firmware would not release a key");
		mpt->enabled = false;
	}
	mthca_mpt_destroy(hca, mpt);
}

/**
 * mthca_time_mpt_commands() - run each command that a registration may need, once
 * @hca: the card
 * @total: their times are added to this
 *
 * The region is in the driver's own PD, and nothing uses it. SYNC_TPT only empties
 * a cache, and stock sent it under traffic up to Linux 5.7.
 *
 * Context: Process context. Runs commands.
 * Return: 0, or a negative errno.
 */
int mthca_time_mpt_commands(struct mthca_hca *hca, struct mthca_mpt_times *total)
{
	const struct mthca_region region = mthca_physical_region(hca->pdn);
	u64 start, enabled, disabled;
	struct mthca_mpt mpt;
	int err;

	err = mthca_mpt_reserve(hca, &mpt, true);
	if (err)
		return err;

	start = ktime_get_ns();
	err = mthca_mpt_enable(hca, &mpt, &region);
	enabled = ktime_get_ns();
	err = err ?: mthca_mpt_disable(hca, &mpt);
	disabled = ktime_get_ns();
	err = err ?: mthca_cmd_sync_tpt(&hca->fw);
	total->sync_tpt += ktime_get_ns() - disabled;
	total->hw2sw_mpt += disabled - enabled;
	total->sw2hw_mpt += enabled - start;

	mthca_mpt_revoke(hca, &mpt);
	return err;
}
