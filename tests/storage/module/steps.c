// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The steps of test_stale_keys.py, which holds and releases firmware's commands between
 * them. Writing a step's name to stale-keys in debugfs runs it, and fails if it does.
 */
#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/pci.h>

#include "rig.h"

MODULE_DESCRIPTION("Tests of fast registration");
MODULE_LICENSE("Dual BSD/GPL");

/* The key's low byte wraps twice. */
#define REUSES		600
#define QUIET_MS	300
/* Pages for a region. In Tavor mode fewer are offered, but RDS does not ask. */
#define TOO_MANY	511
#define NVME_SEGMENTS	256
#define NVME_REGIONS	(2 * 16128)

static bool prepare(struct ib_reg_wr *wr, u32 offset, u32 length)
{
	return prepare_registration(wr, &rig.grant, rig.mr, &rig.pages[0], offset, length,
				    AFTER_MAPPING);
}

static bool register_region(void)
{
	struct ib_reg_wr wr;

	return prepare(&wr, 0, REGION_BYTES) && register_now(&wr, &rig.grant);
}

static bool post_registration(void)
{
	struct ib_reg_wr wr;

	return prepare(&wr, 0, REGION_BYTES) && post_with_a_send(&wr.wr);
}

static bool post_invalidation(void)
{
	struct ib_send_wr wr = invalidation(rig.grant.key, IB_SEND_SIGNALED);

	return post_with_a_send(&wr);
}

static bool post_silent_invalidation(void)
{
	struct ib_send_wr wr = invalidation(rig.grant.key, 0);

	return post(&wr);
}

static bool nothing_completes(void)
{
	struct ib_wc wc;

	msleep(QUIET_MS);
	return holds(!ib_poll_cq(rig.owner.sends, 1, &wc)) &&
	       holds(!ib_poll_cq(rig.owner.receives, 1, &wc));
}

static bool invalidation_completes(void)
{
	return completes(rig.owner.sends, IB_WC_LOCAL_INV);
}

static bool invalidation_is_flushed(void)
{
	struct ib_wc wc;

	return await(rig.owner.sends, &wc) && holds(wc.status == IB_WC_WR_FLUSH_ERR);
}

static bool works(void)
{
	return key_works(&rig.grant);
}

static bool is_dead(void)
{
	return key_is_dead(&rig.grant);
}

static bool dma_is_off(void)
{
	u16 command;

	pci_read_config_word(to_pci_dev(rig.device->dma_device), PCI_COMMAND, &command);
	return holds(!(command & PCI_COMMAND_MASTER));
}

static bool post_invalidation_in_error(void)
{
	struct ib_send_wr wr = invalidation(rig.grant.key, IB_SEND_SIGNALED);
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	return holds(!ib_modify_qp(rig.owner.qp, &attr, IB_QP_STATE)) && post(&wr);
}

/* The core then polls the CQ itself, and the only completion is of its own request. */
static bool drain(void)
{
	rig.owner.sends->poll_ctx = IB_POLL_DIRECT;
	ib_drain_sq(rig.owner.qp);
	return true;
}

static bool destroy_qp(void)
{
	return holds(!ib_destroy_qp(xchg(&rig.owner.qp, NULL)));
}

static bool deregister(void)
{
	return holds(!ib_dereg_mr(xchg(&rig.mr, NULL)));
}

static bool post_long_write(void)
{
	return post_access(IB_WR_RDMA_WRITE, &rig.grant, 0, REGION_BYTES);
}

/* The peer keeps its queue full, and the pages are reused as soon as that is allowed. */
static bool invalidate_under_writes(void)
{
	struct ib_send_wr wr = invalidation(rig.grant.key, IB_SEND_SIGNALED);
	unsigned int i, late_writes = 0;
	bool reused = false;
	struct ib_wc wc, own;

	memset(rig.peers_pages.bytes, 0xff, REGION_BYTES);
	for (i = 0; i < DEPTH; i++)
		if (!post_long_write())
			return false;
	if (!post(&wr))
		return false;
	do {
		if (!reused && ib_poll_cq(rig.owner.sends, 1, &own) == 1) {
			memset(rig.grant.bytes, 0, REGION_BYTES);
			reused = true;
		}
		late_writes += reused;
		if (!holds(late_writes <= DEPTH + 1) || !await(rig.peer.sends, &wc))
			return false;
	} while (wc.status == IB_WC_SUCCESS && post_long_write());

	return holds(wc.status == IB_WC_REM_ACCESS_ERR) && connect_peer() &&
	       (reused ? holds(!memchr_inv(rig.grant.bytes, 0, REGION_BYTES)) :
			 invalidation_completes());
}

/* As iSER does it, in one chain, or as RDS does, one request at a time */
static bool reuse_once(const struct buffer *buffer, enum key_style style)
{
	struct ib_send_wr first = invalidation(rig.grant.key, 0);
	struct grant old = rig.grant;
	struct ib_reg_wr second;
	bool registered;

	if (!prepare_registration(&second, &rig.grant, rig.mr, buffer, 0, PAGE_SIZE + 1, style))
		return false;
	if (style == FROM_A_COUNTER) {
		registered = post(&first) && register_now(&second, &rig.grant);
	} else {
		first.next = &second.wr;
		registered = post_with_a_send(&first) && send_arrives();
	}

	memset(old.bytes, 0, old.length);
	return registered && is_allowed(IB_WR_RDMA_WRITE, &rig.grant, 0, rig.grant.length) &&
	       holds(!memchr_inv(old.bytes, 0, old.length)) &&
	       is_denied(IB_WR_RDMA_WRITE, &old, 0, 1);
}

static bool reuse(enum key_style style)
{
	struct grant neighbours;
	struct ib_reg_wr wr;
	int i;

	if (!prepare_registration(&wr, &neighbours, rig.neighbour, &rig.neighbours_pages, 0,
				  PAGE_SIZE, AFTER_MAPPING) || !register_now(&wr, &neighbours) ||
	    !prepare_registration(&wr, &rig.grant, rig.mr, &rig.pages[0], 0, PAGE_SIZE, style) ||
	    !register_now(&wr, &rig.grant))
		return false;
	for (i = 1; i <= REUSES; i++)
		if (!reuse_once(&rig.pages[i % 2], style))
			return false;
	return key_works(&neighbours);
}

static bool reuse_as_srp(void)
{
	return reuse(BEFORE_MAPPING);
}

static bool reuse_as_nvme(void)
{
	return reuse(AFTER_MAPPING);
}

static bool reuse_as_rds(void)
{
	return reuse(FROM_A_COUNTER);
}

/* NFS moves the address after mapping. */
static bool bounds_are_exact(void)
{
	const u32 length = 2 * PAGE_SIZE + 7;
	struct ib_reg_wr wr;

	if (!prepare(&wr, 100, length))
		return false;
	rig.mr->iova ^= 0x1234ULL << 32;
	rig.grant.start = rig.mr->iova;
	return register_now(&wr, &rig.grant) && key_works(&rig.grant) &&
	       is_denied(IB_WR_RDMA_WRITE, &rig.grant, -1, 1) &&
	       is_denied(IB_WR_RDMA_READ, &rig.grant, -1, 1) &&
	       is_denied(IB_WR_RDMA_WRITE, &rig.grant, length, 1) &&
	       is_denied(IB_WR_RDMA_READ, &rig.grant, length, 1);
}

static bool grants_only(int access, enum ib_wr_opcode allowed, enum ib_wr_opcode denied)
{
	struct ib_reg_wr wr;

	if (!prepare(&wr, 0, PAGE_SIZE))
		return false;
	wr.access = access;
	return register_now(&wr, &rig.grant) && is_allowed(allowed, &rig.grant, 0, PAGE_SIZE) &&
	       is_denied(denied, &rig.grant, 0, PAGE_SIZE);
}

static bool rights_change(void)
{
	return grants_only(IB_ACCESS_REMOTE_READ, IB_WR_RDMA_READ, IB_WR_RDMA_WRITE) &&
	       grants_only(READ_WRITE & ~IB_ACCESS_REMOTE_READ, IB_WR_RDMA_WRITE, IB_WR_RDMA_READ);
}

static const enum ib_wc_opcode mixture[] = { IB_WC_LOCAL_INV, IB_WC_REG_MR, IB_WC_SEND };
static unsigned int queued;

static int post_mixed(unsigned int n)
{
	struct ib_send_wr plain = invalidation(rig.grant.key, 0), *wr = &plain;
	struct ib_recv_wr receive = {};
	struct ib_reg_wr reg;

	if (mixture[n % 3] == IB_WC_REG_MR) {
		if (!prepare(&reg, 0, PAGE_SIZE))
			return -EIO;
		wr = &reg.wr;
	} else if (mixture[n % 3] == IB_WC_SEND) {
		if (ib_post_recv(rig.owner.qp, &receive, NULL))
			return -EIO;
		plain.opcode = IB_WR_SEND;
	}
	wr->wr_id = n;
	wr->send_flags = IB_SEND_SIGNALED;
	return ib_post_send(rig.owner.qp, wr, NULL);
}

static bool fill_queue(void)
{
	int err;

	ib_req_notify_cq(rig.owner.sends, IB_CQ_NEXT_COMP);
	for (queued = 0; queued < 4 * DEPTH; queued++) {
		err = post_mixed(queued);
		if (err)
			break;
	}
	return holds(err == -ENOMEM) && holds(queued >= DEPTH) && nothing_completes() &&
	       holds(!atomic_read(&rig.owner.events));
}

static bool queue_empties_in_order(void)
{
	struct ib_wc wc;
	unsigned int n;

	for (n = 0; n < queued; n++)
		if (!await(rig.owner.sends, &wc) || !holds(wc.status == IB_WC_SUCCESS) ||
		    !holds(wc.wr_id == n) || !holds(wc.opcode == mixture[n % 3]))
			return false;
	msleep(QUIET_MS);
	return holds(atomic_read(&rig.owner.events) == 1);
}

static bool change_100_times(void)
{
	struct ib_reg_wr wr;
	int i;

	for (i = 0; i < 100; i++)
		if (!post_silent_invalidation() || !prepare(&wr, 0, REGION_BYTES) || !post(&wr.wr))
			return false;
	return post_registration();
}

static struct ib_mr *many[NVME_REGIONS];
static unsigned int allocated;

static bool allocate_regions(unsigned int count, u32 pages)
{
	for (; allocated < count; allocated++) {
		many[allocated] = ib_alloc_mr(rig.pd, IB_MR_TYPE_MEM_REG, pages);
		if (!holds(!IS_ERR(many[allocated])))
			return false;
	}
	return true;
}

static bool free_many_regions(void)
{
	while (allocated)
		ib_dereg_mr(many[--allocated]);
	return true;
}

static bool post_many_registrations(void)
{
	struct ib_reg_wr wr;
	struct grant unused;
	int i;

	if (!allocate_regions(DEPTH, 1))
		return false;
	for (i = 0; i < DEPTH; i++)
		if (!prepare_registration(&wr, &unused, many[i], &rig.neighbours_pages, 0,
					  PAGE_SIZE, AFTER_MAPPING) || !post(&wr.wr))
			return false;
	return post_registration();
}

/* Of the size that the NVMe host chooses */
static bool nvme_regions_fit(void)
{
	u32 pages = min_t(u32, NVME_SEGMENTS + 1, rig.device->attrs.max_fast_reg_page_list_len);
	bool fit = allocate_regions(NVME_REGIONS, pages);

	return free_many_regions() && fit;
}

static bool is_refused(struct ib_send_wr *wr)
{
	const struct ib_send_wr *bad = NULL;

	return holds(ib_post_send(rig.owner.qp, wr, &bad) == -EINVAL) && holds(bad == wr);
}

static bool bad_registrations_are_refused(void)
{
	struct ib_reg_wr good, wr[4];
	struct grant unused;
	int i;

	if (!prepare_registration(&good, &unused, rig.neighbour, &rig.neighbours_pages, 0,
				  PAGE_SIZE, AFTER_MAPPING))
		return false;
	for (i = 0; i < ARRAY_SIZE(wr); i++)
		wr[i] = good;
	wr[0].wr.send_flags = IB_SEND_FENCE;
	wr[1].key ^= BIT(8);
	wr[2].access = IB_ACCESS_REMOTE_WRITE;
	wr[3].access |= IB_ACCESS_MW_BIND;
	for (i = 0; i < ARRAY_SIZE(wr); i++)
		if (!is_refused(&wr[i].wr))
			return false;

	rig.neighbour->length++;
	if (!is_refused(&good.wr))
		return false;
	rig.neighbour->length -= 2;
	rig.neighbour->iova++;
	return is_refused(&good.wr);
}

static bool bad_requests_are_refused(void)
{
	u32 offered = rig.device->attrs.max_fast_reg_page_list_len;
	struct ib_send_wr fenced = invalidation(rig.grant.key, IB_SEND_FENCE);
	struct ib_send_wr foreign = invalidation(rig.pd->local_dma_lkey, 0);
	struct ib_send_wr remote = invalidation(rig.grant.key, 0);

	remote.opcode = IB_WR_SEND_WITH_INV;
	return is_refused(&fenced) && is_refused(&foreign) && is_refused(&remote) &&
	       bad_registrations_are_refused() &&
	       holds(offered == TOO_MANY - 1 || offered == NVME_SEGMENTS) &&
	       holds(PTR_ERR(ib_alloc_mr(rig.pd, IB_MR_TYPE_MEM_REG, TOO_MANY)) == -EINVAL) &&
	       holds(PTR_ERR(ib_alloc_mr(rig.pd, IB_MR_TYPE_SG_GAPS, 1)) == -EOPNOTSUPP);
}

static bool global_key_is_refused(void)
{
	return holds(PTR_ERR(ib_alloc_pd(rig.device, IB_PD_UNSAFE_GLOBAL_RKEY)) == -EPERM);
}

#define STEP(function) { #function, function }

static const struct step {
	const char *name;
	bool (*run)(void);
} steps[] = {
	STEP(rig_open), STEP(rig_close), STEP(register_region), STEP(post_registration),
	STEP(post_invalidation), STEP(post_silent_invalidation), STEP(post_invalidation_in_error),
	STEP(nothing_completes), STEP(invalidation_completes), STEP(invalidation_is_flushed),
	STEP(send_arrives), STEP(works), STEP(is_dead), STEP(dma_is_off), STEP(drain),
	STEP(destroy_qp), STEP(deregister), STEP(invalidate_under_writes), STEP(reuse_as_srp),
	STEP(reuse_as_nvme), STEP(reuse_as_rds), STEP(bounds_are_exact), STEP(rights_change),
	STEP(fill_queue), STEP(queue_empties_in_order), STEP(change_100_times),
	STEP(bad_requests_are_refused), STEP(global_key_is_refused), STEP(post_many_registrations),
	STEP(free_many_regions), STEP(nvme_regions_fit), STEP(open_owner), STEP(open_region),
};

static ssize_t run_step(struct file *file, const char __user *text, size_t size, loff_t *position)
{
	const struct step *step;
	char name[64] = {};

	if (size >= sizeof(name) || copy_from_user(name, text, size))
		return -EINVAL;
	for (step = steps; step < steps + ARRAY_SIZE(steps); step++)
		if (sysfs_streq(name, step->name))
			return step->run() ? size : -EIO;
	return -ENOENT;
}

static const struct file_operations operations = { .owner = THIS_MODULE, .write = run_step };

static int __init load(void)
{
	debugfs_create_file("stale-keys", 0200, NULL, NULL, &operations);
	return 0;
}
module_init(load);
