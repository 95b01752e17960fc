// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * User access regions and the doorbell records in their contexts. A record
 * page stays mapped as long as its UAR lives. Tavor mode has no records, and there
 * asking for one succeeds and yields nothing.
 */
#include <linux/dma-mapping.h>
#include <linux/highmem.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "res/hca.h"
#include "res/uar.h"

/* Unmapped pages between the groups end the card's scan of the low one. */
#define GROUP_GAP	2

struct mthca_record_page {
	DECLARE_BITMAP(used, MTHCA_RECORDS_PER_PAGE);
	dma_addr_t dma;
	struct mthca_db_record *cpu;	/* the kernel's UAR */
	struct page *pinned;		/* a user's UAR */
	struct mm_struct *mm;		/* which is charged for it */
	u64 user_addr;
};

static u64 mthca_uar_page_icm_addr(const struct mthca_hca *hca, const struct mthca_uar *uar,
				   u32 page_num)
{
	return mthca_table_addr(hca, MTHCA_TABLE_UARC, uar->index) +
	       page_num * MTHCA_RECORD_PAGE_SIZE;
}

static void mthca_uar_free_page(struct mthca_hca *hca, struct mthca_record_page *page)
{
	if (page->cpu)
		dma_free_coherent(hca->fw.dev, MTHCA_RECORD_PAGE_SIZE, page->cpu, page->dma);
	if (page->pinned) {
		dma_unmap_page(hca->fw.dev, page->dma, MTHCA_RECORD_PAGE_SIZE, DMA_TO_DEVICE);
		unpin_user_page(page->pinned);
	}
	if (page->mm) {
		atomic64_dec(&page->mm->pinned_vm);
		mmdrop(page->mm);
	}
	kfree(page);
}

/* Counts against RLIMIT_MEMLOCK together with the process's regions. */
static bool mthca_uar_charge_page(struct mthca_record_page *page)
{
	page->mm = current->mm;
	mmgrab(page->mm);
	return atomic64_inc_return(&page->mm->pinned_vm) <= rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT ||
	       capable(CAP_IPC_LOCK);
}

/* Not ib_umem_get(), whose mapping would let the card write to the page. */
static int mthca_uar_pin_page(struct mthca_hca *hca, struct mthca_record_page *page, u64 addr)
{
	struct page *pinned;
	int n;

	if (!mthca_uar_charge_page(page)) {
		dev_dbg(hca->fw.dev, "a page of doorbell records would exceed RLIMIT_MEMLOCK\n");
		return -ENOMEM;
	}

	n = pin_user_pages_fast(addr & PAGE_MASK, 1, FOLL_WRITE | FOLL_LONGTERM, &pinned);
	if (n != 1)
		return n < 0 ? n : -EFAULT;

	page->dma = dma_map_page(hca->fw.dev, pinned, offset_in_page(addr),
				 MTHCA_RECORD_PAGE_SIZE, DMA_TO_DEVICE);
	if (dma_mapping_error(hca->fw.dev, page->dma)) {
		unpin_user_page(pinned);
		return -ENOMEM;
	}
	page->pinned = pinned;
	page->user_addr = addr;
	return 0;
}

static int mthca_uar_alloc_kernel_page(struct mthca_hca *hca, struct mthca_record_page *page)
{
	page->cpu = dma_alloc_coherent(hca->fw.dev, MTHCA_RECORD_PAGE_SIZE, &page->dma, GFP_KERNEL);
	return page->cpu ? 0 : -ENOMEM;
}

static u32 mthca_uar_count_unmapped(const struct mthca_uar *uar)
{
	u32 page_num, count = 0;

	for (page_num = 0; page_num < MTHCA_UARC_PAGES; page_num++)
		count += !uar->pages[page_num];
	return count;
}

static int mthca_uar_add_page(struct mthca_hca *hca, struct mthca_uar *uar, u32 page_num,
			      u64 user_addr)
{
	struct mthca_record_page *page;
	struct mthca_map_entry entry;
	int err;

	/* A process chooses its own pages, and could leave the card's scan no end. */
	if (mthca_uar_count_unmapped(uar) <= GROUP_GAP)
		return -ENOMEM;
	page = kzalloc(sizeof(*page), GFP_KERNEL);
	if (!page)
		return -ENOMEM;

	err = uar == &hca->uar ? mthca_uar_alloc_kernel_page(hca, page) :
				 mthca_uar_pin_page(hca, page, user_addr);
	if (!err) {
		entry.icm_addr = cpu_to_be64(mthca_uar_page_icm_addr(hca, uar, page_num));
		entry.block = cpu_to_be64(page->dma);
		err = mthca_cmd_map_icm(&hca->fw, &entry, 1);
	}
	if (err) {
		mthca_uar_free_page(hca, page);
		return err;
	}
	/* Pairs with mthca_uar_get_page(), which takes no lock. */
	smp_store_release(&uar->pages[page_num], page);
	return 0;
}

int mthca_uar_alloc(struct mthca_hca *hca, struct mthca_uar *uar)
{
	mutex_init(&uar->lock);
	return mthca_id_alloc(&hca->uars, &uar->index, false);
}

void mthca_uar_free(struct mthca_hca *hca, struct mthca_uar *uar)
{
	u32 page_num;

	for (page_num = 0; page_num < MTHCA_UARC_PAGES; page_num++) {
		if (!uar->pages[page_num])
			continue;
		mthca_cmd_unmap_icm(&hca->fw, mthca_uar_page_icm_addr(hca, uar, page_num),
				    MTHCA_RECORD_PAGE_SIZE);
		mthca_uar_free_page(hca, uar->pages[page_num]);
	}
	mthca_id_free(&hca->uars, uar->index);
}

/* Adds a page to the end of a group, and returns its number. */
static int mthca_uar_extend_group(struct mthca_hca *hca, struct mthca_uar *uar, bool low,
				  u64 user_page)
{
	int page_num = low ? 0 : MTHCA_UARC_PAGES - 1;
	int step = low ? 1 : -1;
	int beyond, err;

	for (beyond = page_num + GROUP_GAP * step; beyond >= 0 && beyond < MTHCA_UARC_PAGES;
	     page_num += step, beyond += step) {
		if (uar->pages[page_num])
			continue;
		if (uar->pages[beyond])
			break;
		err = mthca_uar_add_page(hca, uar, page_num, user_page);
		return err ? err : page_num;
	}
	dev_dbg(hca->fw.dev, "UAR %u has no room for more doorbell records\n", uar->index);
	return -ENOMEM;
}

static bool mthca_is_record_page_addr(u64 addr)
{
	return IS_ALIGNED(addr, MTHCA_RECORD_PAGE_SIZE) && addr == (unsigned long)addr;
}

/**
 * mthca_uar_grow() - add a process's page to the doorbell records of its UAR
 * @hca: the card
 * @uar: the UAR
 * @low: add it to the group that grows from the first page, not from the last
 * @user_page: the address of the page in the calling process
 *
 * Several processes may share a UAR, so only the kernel knows which pages are
 * free.
 *
 * Context: Process context. Takes &mthca_uar.lock, and runs a command.
 * Return: The page's number in the UAR context, or a negative errno.
 */
int mthca_uar_grow(struct mthca_hca *hca, struct mthca_uar *uar, bool low, u64 user_page)
{
	if (!hca->memfree)
		return -EOPNOTSUPP;
	if (!mthca_is_record_page_addr(user_page))
		return -EINVAL;

	guard(mutex)(&uar->lock);
	return mthca_uar_extend_group(hca, uar, low, user_page);
}

/* The kernel's first page of a group that has a free record. */
static int mthca_uar_find_room(struct mthca_hca *hca, bool low)
{
	struct mthca_record_page **pages = hca->uar.pages;
	int page_num;

	for (page_num = low ? 0 : MTHCA_UARC_PAGES - 1; pages[page_num]; page_num += low ? 1 : -1)
		if (!bitmap_full(pages[page_num]->used, MTHCA_RECORDS_PER_PAGE))
			return page_num;
	return mthca_uar_extend_group(hca, &hca->uar, low, 0);
}

/**
 * mthca_record_alloc() - allocate a doorbell record for a kernel queue
 * @hca: the card
 * @record: filled in, and freed with mthca_record_free()
 * @type: what the record is for
 * @number: the queue's number
 *
 * Context: Process context. Takes &mthca_uar.lock, and may run a command.
 * Return: 0, or a negative errno. In Tavor mode there are no records, and this
 * succeeds.
 */
int mthca_record_alloc(struct mthca_hca *hca, struct mthca_record *record,
		       enum mthca_record_type type, u32 number)
{
	bool low = type == MTHCA_RECORD_CQ_ARM || type == MTHCA_RECORD_SQ;
	struct mthca_record_page *page;
	int page_num, nth, at;

	if (!hca->memfree)
		return 0;

	guard(mutex)(&hca->uar.lock);
	page_num = mthca_uar_find_room(hca, low);
	if (page_num < 0)
		return page_num;

	page = hca->uar.pages[page_num];
	for (nth = 0; ; nth++) {
		at = low ? nth : MTHCA_RECORDS_PER_PAGE - 1 - nth;
		if (!test_and_set_bit_lock(at, page->used))
			break;
	}

	record->index = page_num * MTHCA_RECORDS_PER_PAGE + at;
	record->cpu = &page->cpu[at];
	record->cpu->tag = be32_encode_bits(number, MTHCA_RECORD_NUMBER) |
			   be32_encode_bits(type, MTHCA_RECORD_TYPE);
	record->allocated = true;
	return 0;
}

/* Only threads that need a new page wait for another's command. */
static struct mthca_record_page *mthca_uar_get_page(struct mthca_hca *hca, struct mthca_uar *uar,
						    u32 page_num, u64 user_addr)
{
	/* Pairs with mthca_uar_add_page(). */
	struct mthca_record_page *page = smp_load_acquire(&uar->pages[page_num]);
	int err;

	if (page)
		return page;
	guard(mutex)(&uar->lock);
	err = uar->pages[page_num] ? 0 : mthca_uar_add_page(hca, uar, page_num, user_addr);
	return err ? ERR_PTR(err) : uar->pages[page_num];
}

/**
 * mthca_record_bind() - reserve the doorbell record that a provider has chosen
 * @hca: the card
 * @uar: the UAR
 * @record: filled in, and freed with mthca_record_free()
 * @index: its place in the UAR context, not yet checked
 * @user_page: the address of its page in the calling process, not yet checked
 *
 * Context: Process context. For a new page it takes &mthca_uar.lock, pins the
 * page and runs a command.
 * Return: 0, or a negative errno. In Tavor mode there are no records, and this
 * succeeds.
 */
int mthca_record_bind(struct mthca_hca *hca, struct mthca_uar *uar, struct mthca_record *record,
		      u32 index, u64 user_page)
{
	struct mthca_record_page *page;

	if (!hca->memfree)
		return 0;
	if (index >= MTHCA_UARC_RECORDS || !mthca_is_record_page_addr(user_page)) {
		dev_dbg(hca->fw.dev,
			"doorbell record %u is out of range, or its page is unaligned\n", index);
		return -EINVAL;
	}

	page = mthca_uar_get_page(hca, uar, index / MTHCA_RECORDS_PER_PAGE, user_page);
	if (IS_ERR(page))
		return PTR_ERR(page);
	if (page->user_addr != user_page ||
	    test_and_set_bit_lock(index % MTHCA_RECORDS_PER_PAGE, page->used)) {
		dev_dbg(hca->fw.dev, "doorbell record %u is in use, or is in another page\n",
			index);
		return -EINVAL;
	}

	record->index = index;
	record->allocated = true;
	return 0;
}

/* What a process has last written to the second word of its record. */
u32 mthca_record_tag(const struct mthca_uar *uar, const struct mthca_record *record)
{
	const struct mthca_record_page *page = uar->pages[record->index / MTHCA_RECORDS_PER_PAGE];
	struct mthca_db_record *records = kmap_local_page(page->pinned) +
					  offset_in_page(page->user_addr);
	u32 tag = be32_to_cpu(READ_ONCE(records[record->index % MTHCA_RECORDS_PER_PAGE].tag));

	kunmap_local(records);
	return tag;
}

void mthca_record_free(struct mthca_uar *uar, struct mthca_record *record)
{
	if (!record->allocated)
		return;

	if (record->cpu)
		memset(record->cpu, 0, sizeof(*record->cpu));
	clear_bit_unlock(record->index % MTHCA_RECORDS_PER_PAGE,
			 uar->pages[record->index / MTHCA_RECORDS_PER_PAGE]->used);
	record->allocated = false;
}
