// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Zeroed pages for queues. They are mapped, not taken from the heap, which would not
 * give them back. Mapping and unmapping a single page would be a sixth of the cost of
 * its queue, so those come in blocks.
 */
#include <config.h>

#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mthca.h"

#define BLOCK_PAGES 16
#define ALL_FREE ((1U << BLOCK_PAGES) - 1)

struct mthca_page_block {
	struct list_node entry;		/* in the pool's list, unless it is full */
	struct mthca_page_pool *pool;
	void *addr;
	unsigned int free;		/* a bit for each page */
};

size_t mthca_page_size(void)
{
	return sysconf(_SC_PAGESIZE);
}

static void *map(size_t size, int flags)
{
	void *addr = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	return addr == MAP_FAILED ? NULL : addr;
}

static struct mthca_page_block *add_block(struct mthca_page_pool *pool)
{
	struct mthca_page_block *block = malloc(sizeof(*block));

	if (!block)
		return NULL;

	*block = (struct mthca_page_block){
		.pool = pool,
		.addr = map(BLOCK_PAGES * mthca_page_size(), 0),
		.free = ALL_FREE,
	};
	if (!block->addr) {
		free(block);
		return NULL;
	}
	list_add(&pool->blocks, &block->entry);
	return block;
}

static void remove_block(struct mthca_page_block *block)
{
	list_del(&block->entry);
	munmap(block->addr, BLOCK_PAGES * mthca_page_size());
	free(block);
}

static void *take_page(struct mthca_page_block *block)
{
	int page = ffs((int)block->free) - 1;

	block->free &= ~(1U << page);
	if (!block->free)
		list_del(&block->entry);
	return block->addr + page * mthca_page_size();
}

/* With no @pool, or more than a page, the mapping is the caller's alone, and *@block NULL. */
void *mthca_pages_get(struct mthca_page_pool *pool, size_t size, struct mthca_page_block **block)
{
	void *addr = NULL;

	*block = NULL;
	/* All of them are about to be pinned, and one fault for each would cost more. */
	if (!pool || size > mthca_page_size())
		return map(size, MAP_POPULATE);

	pthread_mutex_lock(&pool->mutex);
	*block = list_top(&pool->blocks, struct mthca_page_block, entry) ?: add_block(pool);
	if (*block)
		addr = take_page(*block);
	pthread_mutex_unlock(&pool->mutex);
	return addr ? memset(addr, 0, size) : NULL;
}

void mthca_pages_put(void *addr, size_t size, struct mthca_page_block *block)
{
	struct mthca_page_pool *pool;

	if (!block) {
		munmap(addr, size);
		return;
	}

	pool = block->pool;
	pthread_mutex_lock(&pool->mutex);
	if (!block->free)
		list_add(&pool->blocks, &block->entry);
	block->free |= 1U << ((size_t)(addr - block->addr) / size);
	if (block->free == ALL_FREE)
		remove_block(block);
	pthread_mutex_unlock(&pool->mutex);
}

/* An empty pool holds nothing, so this has no inverse. */
void mthca_page_pool_init(struct mthca_page_pool *pool)
{
	pthread_mutex_init(&pool->mutex, NULL);
	list_head_init(&pool->blocks);
}
