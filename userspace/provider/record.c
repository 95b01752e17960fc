// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Doorbell records of mem-free cards (doorbells.md section 7). The kernel binds
 * a page for the life of the context, so pages are only ever added.
 */
#include <config.h>

#include "abi.h"
#include "mthca.h"

/* Unmapped pages between the groups end the card's scan of the low one. */
#define GAP_PAGES 2

int mthca_record_pool_init(struct mthca_context *ctx, uint32_t bytes)
{
	struct mthca_record_pool *pool = &ctx->records;
	uint32_t count = bytes / MTHCA_RECORD_PAGE_SIZE;

	if (count <= GAP_PAGES) {
		verbs_err(&ctx->verbs,
			  "the kernel offers only %u bytes of doorbell records\n",
			  bytes);
		return EPROTO;
	}

	pool->pages = calloc(count, sizeof(*pool->pages));
	pool->next_free = calloc(count, MTHCA_RECORDS_PER_PAGE *
					sizeof(*pool->next_free));
	if (!pool->pages || !pool->next_free)
		return ENOMEM;

	pool->page_count = count;
	return pthread_mutex_init(&pool->mutex, NULL);
}

void mthca_record_pool_free(struct mthca_record_pool *pool)
{
	for (uint32_t i = 0; i < pool->page_count; i++)
		mthca_buf_free(&pool->pages[i]);
	free(pool->pages);
	free(pool->next_free);
}

static struct mthca_record_group *group_of(struct mthca_record_pool *pool,
					   enum mthca_record_type type)
{
	bool has_register = type == MTHCA_RECORD_CQ_ARM ||
			    type == MTHCA_RECORD_SQ;

	return has_register ? &pool->low : &pool->high;
}

static void push_free(struct mthca_record_pool *pool,
		      struct mthca_record_group *group, uint32_t index)
{
	pool->next_free[index] = group->first_free;
	group->first_free = index;
	group->free_count++;
}

/*
 * Other processes may share the context, so the kernel says which page is next.
 * The stock driver cannot, but neither can its contexts be shared.
 */
static int place_page(struct mthca_context *ctx, const struct mthca_buf *buf,
		      bool upward, uint32_t *page)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_DEVICE, MTHCA_METHOD_ADD_DB_PAGE, 3);
	struct mthca_record_pool *pool = &ctx->records;
	int err;

	*page = upward ? pool->low.pages : pool->page_count - 1 - pool->high.pages;
	fill_attr_in_uint64(cmd, MTHCA_ATTR_ADD_DB_PAGE_ADDR, (uintptr_t)buf->addr);
	fill_attr_in_uint32(cmd, MTHCA_ATTR_ADD_DB_PAGE_FLAGS,
			    upward ? 0 : MTHCA_DB_PAGE_HIGH);
	fill_attr_out_ptr(cmd, MTHCA_ATTR_ADD_DB_PAGE_NUMBER, page);
	err = mthca_ioctl_error(execute_ioctl(&ctx->verbs.context, cmd));
	if (err && err != EOPNOTSUPP)
		return err;
	if (*page < pool->page_count && !pool->pages[*page].addr)
		return 0;

	verbs_err(&ctx->verbs,
		  "the kernel chose doorbell page %u, which is in use or out of range\n",
		  *page);
	return EPROTO;
}

static int grow(struct mthca_context *ctx, struct mthca_record_group *group)
{
	struct mthca_record_pool *pool = &ctx->records;
	bool upward = group == &pool->low;
	struct mthca_buf buf;
	uint32_t page;
	int err;

	if (pool->low.pages + pool->high.pages + GAP_PAGES >= pool->page_count)
		return mthca_refuse(&ctx->verbs.context, ENOMEM,
				    "this context has used all of its doorbell records");

	err = mthca_buf_alloc(&buf, NULL, MTHCA_BUF_INTERNAL, MTHCA_RECORD_PAGE_SIZE);
	if (err)
		return err;
	err = place_page(ctx, &buf, upward, &page);
	if (err) {
		mthca_buf_free(&buf);
		return err;
	}

	pool->pages[page] = buf;
	group->pages++;
	for (uint32_t i = 0; i < MTHCA_RECORDS_PER_PAGE; i++)
		push_free(pool, group, page * MTHCA_RECORDS_PER_PAGE +
			  (upward ? MTHCA_RECORDS_PER_PAGE - 1 - i : i));
	return 0;
}

/* In Tavor mode the record stays empty, and the functions below ignore it. */
int mthca_record_get(struct mthca_context *ctx, struct mthca_record *record,
		     enum mthca_record_type type)
{
	struct mthca_record_pool *pool = &ctx->records;
	struct mthca_record_group *group = group_of(pool, type);
	int err = 0;

	record->type = type;
	if (!pool->page_count)
		return 0;

	pthread_mutex_lock(&pool->mutex);
	if (!group->free_count)
		err = grow(ctx, group);
	if (!err) {
		uint32_t index = group->first_free;
		struct mthca_db_record *page =
			pool->pages[index / MTHCA_RECORDS_PER_PAGE].addr;

		group->first_free = pool->next_free[index];
		group->free_count--;
		record->words = &page[index % MTHCA_RECORDS_PER_PAGE];
		record->index = index;
	}
	pthread_mutex_unlock(&pool->mutex);
	return err;
}

uint64_t mthca_record_page(const struct mthca_record *record)
{
	return align_down((uintptr_t)record->words, MTHCA_RECORD_PAGE_SIZE);
}

void mthca_record_assign(struct mthca_record *record, uint32_t number)
{
	if (record->words)
		mthca_publish(&record->words->tag,
			      FIELD_PREP(MTHCA_RECORD_NUMBER, number) |
			      FIELD_PREP(MTHCA_RECORD_TYPE, record->type));
}

void mthca_record_put(struct mthca_context *ctx, struct mthca_record *record)
{
	struct mthca_record_pool *pool = &ctx->records;

	if (!record->words)
		return;

	*record->words = (struct mthca_db_record){};
	pthread_mutex_lock(&pool->mutex);
	push_free(pool, group_of(pool, record->type), record->index);
	pthread_mutex_unlock(&pool->mutex);
}
