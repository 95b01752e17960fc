// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Registering memory. What a key forbids is in error.c. */
#include <fcntl.h>
#include <linux/udmabuf.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "conformance/end.h"

#define HUGE_PAGE ((size_t)2 << 20)

/* Writes to @iova under @mr, which must land at @host, and reads it back. */
static void probe(struct end *end, const struct ibv_mr *mr, uint64_t iova, const uint8_t *host,
		  uint32_t length)
{
	uint64_t key = random_next(&rig.random);
	struct work work;

	work_init(&work, end, IBV_WR_RDMA_WRITE, 1, 0, length);
	work.wr.wr.rdma.remote_addr = iova;
	work.wr.wr.rdma.rkey = mr->rkey;
	pattern_fill(end->data, length, key);
	submit(end, &work.wr);
	expect_ok(end->send_cq, 1);
	check_pattern(host, length, key);

	memset(end->data, POISON, length);
	work.wr.opcode = IBV_WR_RDMA_READ;
	submit(end, &work.wr);
	expect_ok(end->send_cq, 1);
	check_pattern(end->data, length, key);
}

static void *map(size_t length, int protection)
{
	void *start = mmap(NULL, length, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(start != MAP_FAILED);
	return start;
}

static void odd_bounds(void)
{
	const size_t page = getpagesize();
	const size_t bounds[][2] = {
		{ 0, 1 }, { page - 1, 1 }, { page - 1, 2 }, { 0, page }, { 1, page },
		{ 3, 8 * page - 3 }, { 3, 8 * page }, { page - 1, 16 * page + 2 },
	};
	struct end *end = new_pair((struct shape){ .size = 17 * page });
	uint8_t *memory = new_memory(19 * page);

	for (size_t index = 0; index < ARRAY_SIZE(bounds); index++) {
		uint8_t *start = memory + bounds[index][0];
		size_t length = bounds[index][1];
		struct ibv_mr *mr = new_mr(rig.pd, start, length, FULL_ACCESS);

		during("%zu bytes at %zu", length, bounds[index][0]);
		check(mr->addr == start && mr->length == length && mr->pd == rig.pd);
		memset(memory, POISON, 19 * page);
		probe(end, mr, (uintptr_t)start, start, length);
		check_poison(memory, start - memory);
		check_poison(start + length, page);
	}
}

/*
 * Where the kernel grants huge pages, a driver may translate in their size, but
 * only if the region's address agrees with them.
 */
static void huge_pages(void)
{
	const size_t length = 3 * HUGE_PAGE, page = getpagesize();
	const uint64_t iovas[] = { 0, page, HUGE_PAGE, 1ULL << 32, (1ULL << 63) - HUGE_PAGE };
	const size_t leads[] = { 0, 5 * page + 3 };
	struct end *end = new_pair((struct shape){});
	uint8_t *memory = own(MEMORY, must(aligned_alloc(HUGE_PAGE, length)));

	madvise(memory, length, MADV_HUGEPAGE);
	memset(memory, POISON, length);
	for (size_t index = 0; index < ARRAY_SIZE(iovas) * ARRAY_SIZE(leads); index++) {
		size_t lead = leads[index % ARRAY_SIZE(leads)], size = length - 2 * lead;
		uint64_t iova = iovas[index / ARRAY_SIZE(leads)] + lead;
		const size_t offsets[] = { 0, HUGE_PAGE - lead - 9, 2 * HUGE_PAGE - 9, size - 100 };
		struct ibv_mr *mr;

		during("address %#llx", (unsigned long long)iova);
		mr = own(MR, must(ibv_reg_mr_iova(rig.pd, memory + lead, size, iova, FULL_ACCESS)));
		for (size_t spot = 0; spot < ARRAY_SIZE(offsets); spot++)
			probe(end, mr, iova + offsets[spot], memory + lead + offsets[spot], 100);
		release(mr);
	}
}

static void ends_at_last_address(void)
{
	const size_t page = getpagesize();
	const uint64_t iova = -(uint64_t)page;
	struct end *end = new_pair((struct shape){ .size = page });
	uint8_t *memory = new_memory(page);
	struct ibv_mr *mr = own(MR, must(ibv_reg_mr_iova(rig.pd, memory, page, iova, FULL_ACCESS)));

	probe(end, mr, iova, memory, page);
	probe(end, mr, UINT64_MAX, memory + page - 1, 1);
}

/* Enough pages that a driver has to hand them to the device in several pieces. */
static void every_page(void)
{
	const size_t page = getpagesize(), pages = 1100;
	struct end *end = new_pair((struct shape){});
	uint8_t *memory = map(pages * page, PROT_READ | PROT_WRITE);
	struct ibv_mr *mr;

	madvise(memory, pages * page, MADV_NOHUGEPAGE);
	mr = new_mr(rig.pd, memory, pages * page, FULL_ACCESS);
	for (uint8_t *seam = memory + page; seam < memory + pages * page; seam += 2 * page)
		probe(end, mr, (uintptr_t)seam - 8, seam - 8, 16);
	release(mr);
	check_ok(munmap(memory, pages * page));
}

/* Whatever key a region gets, it must be good in a receive list. */
static void many_regions(void)
{
	struct ibv_srq *srq = new_srq(&(struct ibv_srq_attr){ .max_wr = 1, .max_sge = 2 });
	struct end *end = new_pair_of((struct shape){}, (struct shape){ .srq = srq });
	struct ibv_mr *mrs[300];

	for (size_t index = 0; index < ARRAY_SIZE(mrs); index++) {
		mrs[index] = new_mr(rig.pd, end->peer->data, end->size, FULL_ACCESS);
		for (size_t earlier = 0; earlier < index; earlier++)
			check(mrs[earlier]->lkey != mrs[index]->lkey);
	}
	for (size_t index = 0; index < ARRAY_SIZE(mrs); index++) {
		during("key %#x", mrs[index]->lkey);
		end->peer->mr = mrs[index];
		exchange(end);
	}
}

static void remote_write_needs_local_write(void)
{
	void *memory = new_memory(SLOT);

	check_refused(ibv_reg_mr(rig.pd, memory, SLOT, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	check_refused(ibv_reg_mr(rig.pd, memory, SLOT, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
}

static void bad_ranges(void)
{
	const size_t page = getpagesize();
	uint8_t *memory = map(2 * page, PROT_READ | PROT_WRITE);

	check_ok(mprotect(memory + page, page, PROT_NONE));
	check_refused(ibv_reg_mr(rig.pd, memory, page + 1, FULL_ACCESS), EFAULT);
	check_refused(ibv_reg_mr(rig.pd, memory, SIZE_MAX, FULL_ACCESS), ANY_ERRNO);
	check_refused(ibv_reg_mr_iova(rig.pd, memory, page, 1, FULL_ACCESS), EINVAL);
	check_ok(munmap(memory, 2 * page));
}

static void read_only_mapping(void)
{
	struct end *end = new_pair((struct shape){});
	uint8_t *memory = map(SLOT, PROT_READ | PROT_WRITE);

	pattern_fill(memory, SLOT, 1);
	check_ok(mprotect(memory, SLOT, PROT_READ));
	check_refused(ibv_reg_mr(rig.pd, memory, SLOT, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	end->data = memory;
	end->mr = new_mr(rig.pd, memory, SLOT, 0);
	deliver(end, 1, 1);
	expect_ok(end->peer->recv_cq, 1);
	check_pattern(end->peer->data, SLOT, 1);
	release(end->mr);
	check_ok(munmap(memory, SLOT));
}

/* A device that lacks an optional flag ignores it. */
static void optional_access(void)
{
	struct end *end = new_pair((struct shape){});

	end->peer->mr = new_mr(rig.pd, end->peer->data, end->size,
			       FULL_ACCESS | IBV_ACCESS_RELAXED_ORDERING);
	transfer(end, IBV_WR_RDMA_WRITE_WITH_IMM, 0, SLOT);
}

/* rdma-core 33 lacks this. NOLINTNEXTLINE(readability-redundant-declaration) */
__attribute__((weak)) struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset,
						       size_t length, uint64_t iova, int fd,
						       int access);

/* Returns a dma-buf of @length bytes, which are mapped at *@host. */
static int export_dmabuf(size_t length, uint8_t **host)
{
	int exporter = open("/dev/udmabuf", O_RDWR);
	int pages, dmabuf;

	need(exporter >= 0, "/dev/udmabuf");
	pages = memfd_create("conformance", MFD_ALLOW_SEALING);
	check_ok(ftruncate(pages, (off_t)length));
	check_ok(fcntl(pages, F_ADD_SEALS, F_SEAL_SHRINK));
	*host = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, pages, 0);
	dmabuf = ioctl(exporter, UDMABUF_CREATE,
		       &(struct udmabuf_create){ .memfd = pages, .size = length });
	check(*host != MAP_FAILED && dmabuf >= 0);
	close(pages);
	close(exporter);
	return dmabuf;
}

static void dmabuf(void)
{
	const size_t page = getpagesize(), offset = page + 8, length = 2 * page;
	const uint64_t iova = (1ULL << 40) + 8;
	struct end *end = new_pair((struct shape){ .size = length });
	uint8_t *host;
	int fd = export_dmabuf(4 * page, &host);
	struct ibv_mr *mr;

	need(ibv_reg_dmabuf_mr, "dma-buf regions");
	mr = ibv_reg_dmabuf_mr(rig.pd, offset, length, iova, fd, FULL_ACCESS);
	need(mr || (errno != EOPNOTSUPP && errno != EPROTONOSUPPORT), "dma-buf regions");
	own(MR, must(mr));
	check_refused(ibv_reg_dmabuf_mr(rig.pd, 0, 5 * page, 0, fd, FULL_ACCESS), EINVAL);
	close(fd);
	probe(end, mr, iova, host + offset, length);
	check_ok(munmap(host, 4 * page));
}

const struct test_case memory_cases[] = {
	{ CASE(odd_bounds) },
	{ CASE(huge_pages) },
	{ CASE(ends_at_last_address) },
	{ CASE(every_page) },
	{ CASE(many_regions) },
	{ CASE(remote_write_needs_local_write) },
	{ CASE(bad_ranges) },
	{ CASE(read_only_mapping) },
	{ CASE(optional_access) },
	{ CASE(dmabuf) },
	{}
};
