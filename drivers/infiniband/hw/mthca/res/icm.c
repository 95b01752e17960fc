// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ICM: host memory that a mem-free card uses, mapped behind its tables on demand. */
#include <linux/dma-mapping.h>
#include <linux/slab.h>

#include "res/hca.h"
#include "res/icm.h"

#define MAX_BLOCK	max_t(size_t, SZ_256K, PAGE_SIZE)

/* The DMA API zeroes a block, as firmware requires. */
struct mthca_icm_block {
	struct list_head link;
	void *cpu;
	dma_addr_t dma;
	size_t size;
};

struct mthca_icm {
	struct list_head blocks;	/* largest first */
	enum mthca_icm_use use;
	u64 addr;
	size_t mapped;
	unsigned int users;
};

static int mthca_icm_add_block(struct device *dev, struct mthca_icm *icm, size_t *size)
{
	struct mthca_icm_block *block = kzalloc(sizeof(*block), GFP_KERNEL);

	if (!block)
		return -ENOMEM;

	for (; *size >= PAGE_SIZE; *size /= 2) {
		gfp_t effort = *size > PAGE_SIZE ? __GFP_NORETRY | __GFP_NOWARN : 0;

		block->cpu = dma_alloc_coherent(dev, *size, &block->dma, GFP_KERNEL | effort);
		if (block->cpu) {
			block->size = *size;
			list_add_tail(&block->link, &icm->blocks);
			return 0;
		}
	}
	kfree(block);
	return -ENOMEM;
}

static int mthca_icm_map_entries(struct mthca_hca *hca, enum mthca_icm_use use,
				 const struct mthca_map_entry *entries, u32 count)
{
	if (use == MTHCA_ICM_FIRMWARE)
		return mthca_cmd_map_fa(&hca->fw, entries, count);
	if (use == MTHCA_ICM_AUX)
		return mthca_cmd_map_icm_aux(&hca->fw, entries, count);
	return mthca_cmd_map_icm(&hca->fw, entries, count);
}

/* Firmware wants each piece aligned to its size, and some IOMMUs align only to a page. */
static size_t mthca_icm_piece_size(const struct mthca_icm_block *block)
{
	return BIT(__ffs(block->size | (unsigned long)block->dma));
}

static int mthca_icm_map_blocks(struct mthca_hca *hca, struct mthca_icm *icm)
{
	struct mthca_map_entry *entries;
	struct mthca_icm_block *block;
	size_t offset = 0, within = 0;
	int n = 0, err = 0;

	entries = kcalloc(MTHCA_MAP_MAX_ENTRIES, sizeof(*entries), GFP_KERNEL);
	if (!entries)
		return -ENOMEM;

	block = list_first_entry(&icm->blocks, typeof(*block), link);
	while (!list_entry_is_head(block, &icm->blocks, link)) {
		size_t piece = mthca_icm_piece_size(block);

		if (icm->use == MTHCA_ICM_TABLE)
			entries[n].icm_addr = cpu_to_be64(icm->addr + offset);
		entries[n].block = cpu_to_be64(block->dma + within) |
				   be64_encode_bits(ilog2(piece) - MTHCA_PAGE_SHIFT,
						    MTHCA_MAP_LOG_PAGES);
		offset += piece;
		within += piece;
		if (within == block->size) {
			block = list_next_entry(block, link);
			within = 0;
		}
		if (++n < MTHCA_MAP_MAX_ENTRIES && !list_entry_is_head(block, &icm->blocks, link))
			continue;

		err = mthca_icm_map_entries(hca, icm->use, entries, n);
		if (err)
			break;
		icm->mapped = offset;
		n = 0;
	}
	kfree(entries);
	return err;
}

struct mthca_icm *mthca_icm_alloc(struct mthca_hca *hca, enum mthca_icm_use use, u64 addr,
				  size_t size)
{
	struct mthca_icm *icm = kzalloc(sizeof(*icm), GFP_KERNEL);
	size_t left, block_size = MAX_BLOCK;
	int err = 0;

	if (!icm)
		return ERR_PTR(-ENOMEM);
	INIT_LIST_HEAD(&icm->blocks);
	icm->use = use;
	icm->addr = addr;

	for (left = PAGE_ALIGN(size); left && !err; left -= block_size) {
		block_size = min_t(size_t, block_size, rounddown_pow_of_two(left));
		err = mthca_icm_add_block(hca->fw.dev, icm, &block_size);
	}
	if (!err)
		err = mthca_icm_map_blocks(hca, icm);
	if (err) {
		mthca_icm_free(hca, icm);
		return ERR_PTR(err);
	}
	return icm;
}

static void mthca_icm_unmap_blocks(struct mthca_hca *hca, const struct mthca_icm *icm)
{
	if (icm->use == MTHCA_ICM_FIRMWARE)
		mthca_cmd_unmap_fa(&hca->fw);
	else if (icm->use == MTHCA_ICM_AUX)
		mthca_cmd_unmap_icm_aux(&hca->fw);
	else
		mthca_cmd_unmap_icm(&hca->fw, icm->addr, icm->mapped);
}

static void mthca_icm_free_blocks(struct device *dev, struct list_head *blocks)
{
	struct mthca_icm_block *block, *next;

	list_for_each_entry_safe(block, next, blocks, link) {
		dma_free_coherent(dev, block->size, block->cpu, block->dma);
		kfree(block);
	}
	INIT_LIST_HEAD(blocks);
}

void mthca_icm_free(struct mthca_hca *hca, struct mthca_icm *icm)
{
	if (icm->mapped)
		mthca_icm_unmap_blocks(hca, icm);
	if (mthca_fw_dead(&hca->fw)) {
		guard(mutex)(&hca->remains->lock);
		list_splice_init(&icm->blocks, &hca->remains->blocks);
	}
	mthca_icm_free_blocks(hca->fw.dev, &icm->blocks);
	kfree(icm);
}

void mthca_icm_init_remains(struct mthca_icm_remains *remains)
{
	mutex_init(&remains->lock);
	INIT_LIST_HEAD(&remains->blocks);
}

/* Once the chip has been reset, or is out of reach */
void mthca_icm_free_remains(struct device *dev, struct mthca_icm_remains *remains)
{
	guard(mutex)(&remains->lock);
	mthca_icm_free_blocks(dev, &remains->blocks);
}

static u32 mthca_table_chunk_at(const struct mthca_table *table, u64 offset)
{
	return offset >> ilog2(table->chunk_size);
}

/* The chunks from *first up to, but not including, the result hold the entries. */
static u32 mthca_table_chunk_range(const struct mthca_table *table, u32 entry, u32 count,
				   u32 *first)
{
	*first = mthca_table_chunk_at(table, (u64)entry * table->entry_size);
	return mthca_table_chunk_at(table, ((u64)entry + count) * table->entry_size - 1) + 1;
}

static void mthca_table_put_chunks(struct mthca_hca *hca, struct mthca_table *table, u32 first,
				   u32 end)
{
	struct mthca_icm **chunk;

	for (chunk = table->chunks + first; chunk < table->chunks + end; chunk++) {
		if (--(*chunk)->users)
			continue;
		mthca_icm_free(hca, *chunk);
		*chunk = NULL;
	}
}

/**
 * mthca_table_get() - make sure that ICM is mapped behind entries of a table
 * @hca: the card
 * @id: which table
 * @first: the first entry
 * @count: how many entries
 *
 * Chunks of ICM are counted, so each call needs its mthca_table_put(). In Tavor
 * mode this does nothing.
 *
 * Context: Process context. Takes &mthca_table.lock, and may run commands.
 * Return: 0, or a negative errno.
 */
int mthca_table_get(struct mthca_hca *hca, enum mthca_table_id id, u32 first, u32 count)
{
	struct mthca_table *table = &hca->tables[id];
	u32 i, start, end;

	if (!hca->memfree || !count)
		return 0;
	end = mthca_table_chunk_range(table, first, count, &start);

	guard(mutex)(&table->lock);
	for (i = start; i < end; i++) {
		u64 addr = table->base + (u64)i * table->chunk_size;
		struct mthca_icm *icm = table->chunks[i];

		if (!icm)
			icm = mthca_icm_alloc(hca, MTHCA_ICM_TABLE, addr, table->chunk_size);
		if (IS_ERR(icm)) {
			mthca_table_put_chunks(hca, table, start, i);
			return PTR_ERR(icm);
		}
		icm->users++;
		table->chunks[i] = icm;
	}
	return 0;
}

/**
 * mthca_table_put() - undo mthca_table_get(), unmapping ICM that is no longer used
 * @hca: the card
 * @id: which table
 * @first: the first entry
 * @count: how many entries
 *
 * Context: Process context. Takes &mthca_table.lock, and may run commands.
 */
void mthca_table_put(struct mthca_hca *hca, enum mthca_table_id id, u32 first, u32 count)
{
	struct mthca_table *table = &hca->tables[id];
	u32 start, end;

	if (!hca->memfree || !count)
		return;
	end = mthca_table_chunk_range(table, first, count, &start);

	guard(mutex)(&table->lock);
	mthca_table_put_chunks(hca, table, start, end);
}

/* Even after a failure, mthca_table_cleanup() must be called. */
int mthca_table_init(struct mthca_hca *hca, enum mthca_table_id id, u32 chunk_size, u32 pinned)
{
	struct mthca_table *table = &hca->tables[id];
	int err;

	mutex_init(&table->lock);
	table->chunk_size = chunk_size;
	table->chunks = kvcalloc(mthca_table_chunk_at(table, table->size), sizeof(*table->chunks),
				 GFP_KERNEL);
	if (!table->chunks)
		return -ENOMEM;

	err = mthca_table_get(hca, id, 0, pinned);
	if (!err)
		table->pinned = pinned;
	return err;
}

void mthca_table_cleanup(struct mthca_hca *hca, enum mthca_table_id id)
{
	struct mthca_table *table = &hca->tables[id];

	mthca_table_put(hca, id, 0, table->pinned);
	kvfree(table->chunks);
	table->chunks = NULL;
}

/* How many bytes follow contiguously at *cpu. The caller holds the chunk. */
static size_t mthca_table_cpu_addr(const struct mthca_table *table, u64 offset, void **cpu)
{
	const struct mthca_icm *icm = table->chunks[mthca_table_chunk_at(table, offset)];
	struct mthca_icm_block *block = list_first_entry(&icm->blocks, typeof(*block), link);
	size_t within = offset & (table->chunk_size - 1);

	for (; within >= block->size; block = list_next_entry(block, link))
		within -= block->size;
	*cpu = block->cpu + within;
	return block->size - within;
}

void mthca_table_write(struct mthca_table *table, u64 offset, const __be64 *words, u32 count)
{
	while (count) {
		void *cpu;
		size_t room = mthca_table_cpu_addr(table, offset, &cpu);
		u32 n = min_t(size_t, count, room / sizeof(*words));

		memcpy(cpu, words, n * sizeof(*words));
		offset += n * sizeof(*words);
		words += n;
		count -= n;
	}
}
