// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Sharing a context, with its PDs and regions, within a process and between two. */
#include <sys/wait.h>
#include <unistd.h>

#include "conformance/end.h"

#define NO_SUCH_HANDLE 0x7fffffff

static struct ibv_context *import_context(void)
{
	int descriptor = dup(rig.context->cmd_fd);

	check(descriptor >= 0);
	return own(CONTEXT, supported(ibv_import_device(descriptor), "importing"));
}

static struct ibv_pd *import_pd(void)
{
	return own(IMPORTED_PD, must(ibv_import_pd(import_context(), rig.pd->handle)));
}

static struct end *new_end_in(struct ibv_pd *pd)
{
	struct ibv_context *original = rig.context;
	struct end *end;

	rig.context = pd->context;
	end = new_end((struct shape){ .pd = pd });
	rig.context = original;
	return end;
}

static struct end *new_pair_across(struct ibv_pd *ours, struct ibv_pd *theirs)
{
	struct end *end = new_end_in(ours);

	aim(end, new_end_in(theirs));
	aim(end->peer, end);
	connect_pair(end);
	return end;
}

static void queues(void)
{
	struct end *first = new_pair_across(import_pd(), rig.pd);
	struct end *second = new_pair_across(rig.pd, import_pd());

	exchange(first);
	exchange(second);
}

static void region(void)
{
	struct ibv_pd *pd = import_pd();
	struct end *end = new_pair_across(pd, rig.pd);
	struct ibv_mr *original = new_mr(rig.pd, end->data, end->size, FULL_ACCESS);
	struct ibv_mr *imported = must(ibv_import_mr(pd, original->handle));

	check_eq(imported->lkey, original->lkey);
	check_eq(imported->rkey, original->rkey);
	check_eq(imported->length, original->length);

	end->mr = imported;
	transfer(end, IBV_WR_RDMA_WRITE, 0, SLOT);
	ibv_unimport_mr(imported);
	end->mr = original;
	transfer(end->peer, IBV_WR_RDMA_READ, 0, SLOT);
}

static void bad_handles(void)
{
	struct ibv_pd *pd = import_pd();
	struct ibv_cq *cq = new_cq(1);

	check_refused(ibv_import_pd(pd->context, NO_SUCH_HANDLE), ANY_ERRNO);
	check_refused(ibv_import_pd(pd->context, cq->handle), ANY_ERRNO);
	check_refused(ibv_import_mr(pd, NO_SUCH_HANDLE), ANY_ERRNO);
	check_refused(ibv_import_mr(pd, cq->handle), ANY_ERRNO);
}

/* After fork(), both are likely to put their queues at the same addresses. */
static void two_processes(void)
{
	struct ibv_context *imported = import_context();
	struct ibv_pd *pd;
	int status;
	pid_t child;

	need_link();
	child = fork();
	check(child >= 0);
	if (!child) {
		/* What it leaves behind goes with the context. */
		pd = must(ibv_alloc_pd(imported));
		exchange(new_pair_across(pd, pd));
		_exit(0);
	}

	check_eq(waitpid(child, &status, 0), child);
	check_eq(status, 0);
	exchange(new_pair((struct shape){}));
}

const struct test_case import_cases[] = {
	{ CASE(queues), RC | UD },
	{ CASE(region) },
	{ CASE(bad_handles) },
	{ CASE(two_processes) },
	{}
};
