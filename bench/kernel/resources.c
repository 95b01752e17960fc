// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * usage: resources objects COUNT | handles COUNT | huge MIB | repeat GIB
 *
 * objects  meters making COUNT QPs and then destroying them; also CQs and MRs
 * handles  makes COUNT address handles with a static rate
 * huge     registers 2 MiB pages, says so, and holds them until its input ends
 * repeat   registers one buffer over and over, and prints how many GiB fitted
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <infiniband/verbs.h>

#include "marks.h"
#include "program.h"

#define SMALL_PAGE (4 * KIB)
#define REGION_SIZE (64 * KIB)
#define REPEATED_SIZE (256 * MIB)

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static void *memory;

/* The card first hears of a QP when it leaves RESET. */
static void *create_qp(void)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = { 16, 16, 1, 1 }, .qp_type = IBV_QPT_RC,
	};
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_qp *qp = must(ibv_create_qp(pd, &init));

	succeed(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX |
					 IBV_QP_ACCESS_FLAGS), "ibv_modify_qp");
	return qp;
}

static int destroy_qp(void *qp)
{
	return ibv_destroy_qp(qp);
}

static void *create_cq(void)
{
	return must(ibv_create_cq(context, 63, NULL, NULL, 0));
}

static int destroy_cq(void *object)
{
	return ibv_destroy_cq(object);
}

static void *create_mr(void)
{
	return must(ibv_reg_mr(pd, memory, REGION_SIZE, 0));
}

static int destroy_mr(void *mr)
{
	return ibv_dereg_mr(mr);
}

static void meter_objects(const char *kind, void *(*create)(void), int (*destroy)(void *),
			  size_t count)
{
	void **objects = must(calloc(count, sizeof(*objects)));
	char label[LABEL_SIZE];

	mark(MARK_START);
	for (size_t i = 0; i < count; i++)
		objects[i] = create();
	for (size_t i = 0; i < count; i++)
		succeed(destroy(objects[i]), kind);
	mark(MARK_STOP);

	snprintf(label, sizeof(label), "%s/%zu", kind, count);
	mark_report(label);
	free(objects);
}

static void objects(size_t count)
{
	/*
	 * Neighbouring pages are cheaper to register, and how many a process gets is chance.
	 * Here each is the zero page, and so none has a neighbour, which is our worst case.
	 */
	memory = mmap(NULL, REGION_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		      -1, 0);
	cq = create_cq();
	meter_objects("QP", create_qp, destroy_qp, count);
	meter_objects("CQ", create_cq, destroy_cq, count);
	meter_objects("MR", create_mr, destroy_mr, count);
}

static void handles(size_t count)
{
	struct ibv_ah_attr attr = { .dlid = 1, .static_rate = IBV_RATE_2_5_GBPS, .port_num = 1 };

	while (count--)
		must(ibv_create_ah(pd, &attr));
}

static void huge(size_t size)
{
	must(ibv_reg_mr(pd, map(size, MAP_HUGETLB), size, IBV_ACCESS_LOCAL_WRITE));
	puts("registered");
	fflush(stdout);
	getchar();
}

/* Huge pages are quick to pin. The odd address makes the card translate them as small ones. */
static void repeat(size_t wanted)
{
	size_t total = 0;

	memory = map(REPEATED_SIZE, MAP_HUGETLB);
	while (total < wanted &&
	       ibv_reg_mr_iova(pd, memory, REPEATED_SIZE, SMALL_PAGE, IBV_ACCESS_LOCAL_WRITE))
		total += REPEATED_SIZE;
	if (total < wanted && errno != ENOMEM)
		err(EXIT_FAILURE, "ibv_reg_mr_iova");
	printf("%g\n", (double)total / GIB);
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = must(ibv_get_device_list(NULL));
	size_t number = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;

	if (!devices[0])
		errx(EXIT_FAILURE, "there is no RDMA device");
	context = must(ibv_open_device(devices[0]));
	pd = must(ibv_alloc_pd(context));

	if (number && !strcmp(argv[1], "objects"))
		objects(number);
	else if (number && !strcmp(argv[1], "handles"))
		handles(number);
	else if (number && !strcmp(argv[1], "huge"))
		huge(number * MIB);
	else if (number && !strcmp(argv[1], "repeat"))
		repeat(number * GIB);
	else
		errx(EXIT_FAILURE,
		     "usage: resources objects COUNT | handles COUNT | huge MIB | repeat GIB");
	return 0;
}
