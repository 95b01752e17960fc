// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* From QPN to QP in one step. Pages of the table cost memory once used. */
#include <config.h>

#include <sys/mman.h>

#include "mthca.h"

int mthca_qp_table_init(struct mthca_context *ctx, uint32_t size)
{
	struct mthca_qp_table *table = &ctx->qps;
	void *entries;

	if (!size || (size & (size - 1))) {
		verbs_err(&ctx->verbs,
			  "the kernel's QP table has %u entries, not a power of two\n",
			  size);
		return EPROTO;
	}

	/* Once a context has been closed, calloc() would clear all of it. */
	entries = mmap(NULL, size * sizeof(struct mthca_qp *),
		       PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (entries == MAP_FAILED)
		return ENOMEM;

	table->entries = entries;
	table->mask = size - 1;
	pthread_mutex_init(&table->mutex, NULL);
	return 0;
}

void mthca_qp_table_free(struct mthca_qp_table *table)
{
	if (table->entries)
		munmap(table->entries,
		       (table->mask + 1) * sizeof(struct mthca_qp *));
}

static struct mthca_qp **entry_of(struct mthca_qp_table *table,
				  const struct mthca_qp *qp)
{
	return &table->entries[qp->verbs.qp.qp_num & table->mask];
}

/*
 * Returns EAGAIN if the entry's QP is being destroyed: the kernel issues its
 * index again at once, but its completions are still in its CQs.
 */
int mthca_qp_table_add(struct mthca_qp_table *table, struct mthca_qp *qp)
{
	struct mthca_qp **entry = entry_of(table, qp);
	int err = 0;

	pthread_mutex_lock(&table->mutex);
	if (!*entry) {
		*entry = qp;
	} else if ((*entry)->dying) {
		err = EAGAIN;
	} else {
		verbs_err(verbs_get_ctx(qp->verbs.qp.context),
			  "the kernel gave QP %#x the table index of QP %#x\n",
			  qp->verbs.qp.qp_num, (*entry)->verbs.qp.qp_num);
		err = EPROTO;
	}
	pthread_mutex_unlock(&table->mutex);
	return err;
}

void mthca_qp_table_set_dying(struct mthca_qp_table *table, struct mthca_qp *qp,
			      bool dying)
{
	pthread_mutex_lock(&table->mutex);
	qp->dying = dying;
	pthread_mutex_unlock(&table->mutex);
}

void mthca_qp_table_remove(struct mthca_qp_table *table, struct mthca_qp *qp)
{
	pthread_mutex_lock(&table->mutex);
	*entry_of(table, qp) = NULL;
	pthread_mutex_unlock(&table->mutex);
}
