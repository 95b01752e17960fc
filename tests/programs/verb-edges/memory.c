// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Regions, windows and a QP's access flags, and what the card then really allows. */
#include <sys/mman.h>
#include <unistd.h>

#include "common/pattern.h"
#include "edges.h"

#define AREA_PAGES	16
#define WORD		sizeof(uint64_t)

enum verdict { DENIED, ALLOWED, WRONG_DATA };

/* Memory as a key should show it */
struct view {
	uint8_t *host;
	uint64_t iova;
	uint64_t length;
	uint32_t key;
};

struct prober {
	struct ibv_qp *qp;
	struct ibv_qp_attr attr;
	uint32_t scratch_key;
};

/* A page that cannot be read follows it. */
static uint8_t *map_area(bool writable)
{
	size_t page = getpagesize(), size = AREA_PAGES * page;
	uint8_t *area = mmap(NULL, size + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(area != MAP_FAILED);
	check_ok(mprotect(area, size, PROT_READ | PROT_WRITE));
	pattern_fill(area, size, 1);
	if (!writable)
		check_ok(mprotect(area, size, PROT_READ));
	return area;
}

static void unmap_area(uint8_t *area)
{
	check_ok(munmap(area, (AREA_PAGES + 1) * (size_t)getpagesize()));
}

static struct prober new_prober(struct ibv_mr *scratch)
{
	struct ibv_qp *qp = connected(new_qp(scratch->pd, IBV_QPT_RC, bench.cq, 1));

	return (struct prober){ qp, towards_itself(qp), scratch->lkey };
}

static bool passes(const struct prober *prober, struct ibv_send_wr wr)
{
	if (execute(prober->qp, wr) == IBV_WC_SUCCESS)
		return true;
	connect_with(prober->qp, prober->attr);
	return false;
}

/* Moves one byte between the view and the scratch buffer. */
static enum verdict copy(const struct prober *prober, const struct view *view, uint64_t offset,
			 bool remote, bool write)
{
	struct ibv_sge ours = { (uintptr_t)bench.scratch, 1, prober->scratch_key };
	struct ibv_sge theirs = { view->iova + offset, 1, view->key };
	struct ibv_send_wr wr = {
		.opcode = remote == write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
		.sg_list = remote ? &ours : &theirs, .num_sge = 1,
		.wr.rdma = { remote ? theirs.addr : ours.addr, remote ? theirs.lkey : ours.lkey },
	};
	bool inside = offset < view->length;

	bench.scratch[0] = inside ? ~view->host[offset] : 0;
	if (!passes(prober, wr))
		return DENIED;
	return inside && bench.scratch[0] == view->host[offset] ? ALLOWED : WRONG_DATA;
}

static enum verdict copy_ends(const struct prober *prober, const struct view *view, bool remote,
			      bool write)
{
	enum verdict first = copy(prober, view, 0, remote, write);

	if (first != ALLOWED)
		return first;
	return copy(prober, view, view->length - 1, remote, write) == ALLOWED ? ALLOWED :
										WRONG_DATA;
}

static void report_atomic(const struct prober *prober, const struct view *view)
{
	struct ibv_sge sge = { (uintptr_t)bench.scratch, WORD, prober->scratch_key };
	uint64_t offset = -view->iova % WORD;
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD, .sg_list = &sge, .num_sge = 1,
		.wr.atomic = { .remote_addr = view->iova + offset, .rkey = view->key },
	};

	if (offset + WORD <= view->length)
		report("atomic", passes(prober, wr));
}

static void report_remote_rights(const struct prober *prober, const struct view *view)
{
	report("overrun", copy(prober, view, view->length, true, false) != DENIED);
	if (!view->length)
		return;
	report("remote_read", copy_ends(prober, view, true, false));
	report("remote_write", copy_ends(prober, view, true, true));
	report_atomic(prober, view);
}

static void report_rights(const struct view *view, struct ibv_mr *scratch)
{
	struct prober prober = new_prober(scratch);

	report_remote_rights(&prober, view);
	if (view->length) {
		report("local_read", copy_ends(&prober, view, false, false));
		report("local_write", copy_ends(&prober, view, false, true));
	}
	check_ok(ibv_destroy_qp(prober.qp));
}

static void reg_mr(void)
{
	uint8_t *area = map_area(arg("writable")), *start = area + arg("offset");
	uint64_t iova = has_arg("iova") ? arg("iova") : (uintptr_t)start;
	struct ibv_mr *mr;

	if (makes(mr, ibv_reg_mr_iova2(bench.pd, start, arg("length"), iova, arg("access")))) {
		struct view view = { start, iova, arg("length"), mr->lkey };

		report_rights(&view, bench.mr);
		check_ok(ibv_dereg_mr(mr));
	}
	unmap_area(area);
}

/* Reports the rights over what the region should now be: the old one, after a refusal. */
static void rereg_mr(void)
{
	uint8_t *area = map_area(arg("writable")), *start = area + arg("offset");
	struct ibv_pd *pd = must(ibv_alloc_pd(bench.context));
	struct ibv_mr *scratch = must(ibv_reg_mr(pd, bench.scratch, SCRATCH_BYTES, FULL_ACCESS));
	struct ibv_mr *mr = must(ibv_reg_mr_iova2(bench.pd, area, SCRATCH_BYTES, (uintptr_t)area,
						  arg("old_access")));
	int flags = arg("flags");
	struct view view;

	if (!succeeds("status", ibv_rereg_mr(mr, flags, pd, start, arg("length"), arg("access"))))
		flags = 0;
	view = (struct view){
		.host = mr->addr, .length = mr->length, .key = mr->lkey,
		.iova = (uintptr_t)mr->addr,
	};
	report_rights(&view, flags & IBV_REREG_MR_CHANGE_PD ? scratch : bench.mr);
	check_ok(ibv_dereg_mr(mr));
	check_ok(ibv_dereg_mr(scratch));
	check_ok(ibv_dealloc_pd(pd));
	unmap_area(area);
}

static void alloc_mw(void)
{
	struct ibv_mw *mw;

	if (makes(mw, ibv_alloc_mw(bench.pd, arg("type"))))
		check_ok(ibv_dealloc_mw(mw));
}

static void bind_and_report(struct ibv_mw *mw, struct ibv_mr *mr)
{
	uint8_t *start = (uint8_t *)mr->addr + arg("offset");
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { mr, (uintptr_t)start, arg("length"), arg("access") },
	};
	struct prober prober = new_prober(bench.mr);

	if (succeeds("post", ibv_bind_mw(prober.qp, mw, &bind))) {
		struct view view = {
			start, (uintptr_t)start, arg("length"), mw->rkey,
		};
		bool bound = next_completion(bench.cq).status == IBV_WC_SUCCESS;

		report("bound", bound);
		if (bound)
			report_remote_rights(&prober, &view);
	}
	check_ok(ibv_destroy_qp(prober.qp));
}

static void bind_mw(void)
{
	uint8_t *area = map_area(true);
	struct ibv_mr *mr = must(ibv_reg_mr_iova2(bench.pd, area, arg("region_length"),
						  (uintptr_t)area, arg("region_access")));
	struct ibv_mw *mw;

	if (makes(mw, ibv_alloc_mw(bench.pd, IBV_MW_TYPE_1))) {
		bind_and_report(mw, mr);
		check_ok(ibv_dealloc_mw(mw));
	}
	check_ok(ibv_dereg_mr(mr));
	unmap_area(area);
}

static void qp_access(void)
{
	struct view view = {
		bench.scratch + WORD, (uintptr_t)bench.scratch + WORD, SCRATCH_BYTES - WORD,
		bench.mr->rkey,
	};
	struct prober prober = new_prober(bench.mr);

	prober.attr.qp_access_flags = arg("access");
	prober.attr.max_dest_rd_atomic = arg("max_dest_rd_atomic");
	errno = 0;
	if (report_status("status", ibv_modify_qp(prober.qp, &prober.attr, IBV_QP_ACCESS_FLAGS))) {
		connect_with(prober.qp, prober.attr);
		report_remote_rights(&prober, &view);
	}
	check_ok(ibv_destroy_qp(prober.qp));
}

const struct verb memory_verbs[] = {
	{ "reg_mr", reg_mr },
	{ "rereg_mr", rereg_mr },
	{ "alloc_mw", alloc_mw },
	{ "bind_mw", bind_mw },
	{ "qp_access", qp_access },
	{}
};
