// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Matching cards, and opening and querying them. */
#include <config.h>

#include <stdio.h>
#include <sys/mman.h>

#include "abi.h"
#include "mthca.h"

#define VENDOR_MELLANOX 0x15b3
#define VENDOR_TOPSPIN 0x1867

#define FW_MAJOR GENMASK_ULL(47, 32)
#define FW_MINOR GENMASK_ULL(31, 16)
#define FW_SUBMINOR GENMASK_ULL(15, 0)

/* In place of the status page, with a kernel driver that has none */
static const struct mthca_status_page never_stopped;

struct mthca_mode {
	bool memfree;
	struct verbs_context_ops ops;
};

struct mthca_device {
	struct verbs_device verbs;
	const struct mthca_mode *mode;
};

static const struct mthca_mode tavor = {
	.ops.post_send = mthca_post_send_tavor,
	.ops.post_recv = mthca_post_recv_tavor,
	.ops.post_srq_recv = mthca_post_srq_recv_tavor,
	.ops.poll_cq = mthca_poll_cq_tavor,
	.ops.req_notify_cq = mthca_cq_arm_tavor,
};

static const struct mthca_mode memfree = {
	.memfree = true,
	.ops.post_send = mthca_post_send_memfree,
	.ops.post_recv = mthca_post_recv_memfree,
	.ops.post_srq_recv = mthca_post_srq_recv_memfree,
	.ops.poll_cq = mthca_poll_cq_memfree,
	.ops.req_notify_cq = mthca_cq_arm_memfree,
	.ops.cq_event = mthca_cq_count_event,
};

/* Only the PCI id tells the mode, so there is no match on the driver id. */
static const struct verbs_match_ent cards[] = {
	VERBS_PCI_MATCH(VENDOR_MELLANOX, 0x5a44, &tavor),	/* MT23108 */
	VERBS_PCI_MATCH(VENDOR_TOPSPIN, 0x5a44, &tavor),
	VERBS_PCI_MATCH(VENDOR_MELLANOX, 0x6278, &tavor),	/* MT25208 */
	VERBS_PCI_MATCH(VENDOR_TOPSPIN, 0x6278, &tavor),
	VERBS_PCI_MATCH(VENDOR_MELLANOX, 0x6282, &memfree),	/* MT25208 */
	VERBS_PCI_MATCH(VENDOR_TOPSPIN, 0x6282, &memfree),
	VERBS_PCI_MATCH(VENDOR_MELLANOX, 0x6274, &memfree),	/* MT25204 */
	VERBS_PCI_MATCH(VENDOR_TOPSPIN, 0x6274, &memfree),
	VERBS_PCI_MATCH(VENDOR_MELLANOX, 0x5e8c, &memfree),	/* MT24204 */
	VERBS_PCI_MATCH(VENDOR_TOPSPIN, 0x5e8c, &memfree),
	{},
};

static int query_device(struct ibv_context *ibctx,
			const struct ibv_query_device_ex_input *input,
			struct ibv_device_attr_ex *attr, size_t attr_size)
{
	struct ib_uverbs_ex_query_device_resp resp = {};
	size_t resp_size = sizeof(resp);
	int err;

	err = ibv_cmd_query_device_any(ibctx, input, attr, attr_size, &resp,
				       &resp_size);
	if (err)
		return err;

	/* With fast_reg=1 the kernel says what its own consumers can do. */
	attr->orig_attr.device_cap_flags &= ~IBV_DEVICE_MEM_MGT_EXTENSIONS;

	(void)snprintf(attr->orig_attr.fw_ver, sizeof(attr->orig_attr.fw_ver),
		       "%llu.%llu.%llu", FIELD_GET(FW_MAJOR, resp.base.fw_ver),
		       FIELD_GET(FW_MINOR, resp.base.fw_ver),
		       FIELD_GET(FW_SUBMINOR, resp.base.fw_ver));
	return 0;
}

static int query_port(struct ibv_context *ibctx, uint8_t port,
		      struct ibv_port_attr *attr)
{
	struct ibv_query_port cmd = {};

	return ibv_cmd_query_port(ibctx, port, attr, &cmd, sizeof(cmd));
}

/* Also undoes a context_setup() that stopped half way. */
static void context_free(struct ibv_context *ibctx)
{
	struct mthca_context *ctx = mthca_context_of(ibctx);

	/* If CQs were left behind, the kernel reclaims the PD with them. */
	if (ctx->cq_pd && mthca_pd_dealloc(&ctx->cq_pd->ibv))
		free(ctx->cq_pd);
	if (ctx->uar)
		munmap(ctx->uar, mthca_page_size());
	if (ctx->status != &never_stopped)
		munmap((void *)ctx->status, mthca_page_size());
	mthca_record_pool_free(&ctx->records);
	mthca_qp_table_free(&ctx->qps);
	verbs_uninit_context(&ctx->verbs);
	free(ctx);
}

static const struct verbs_context_ops common_ops = {
	.alloc_mw = mthca_mw_alloc,
	.alloc_parent_domain = mthca_pd_alloc_parent,
	.alloc_pd = mthca_pd_alloc,
	.alloc_td = mthca_td_alloc,
	.attach_mcast = ibv_cmd_attach_mcast,
	.bind_mw = mthca_mw_bind,
	.create_ah = mthca_ah_create,
	.create_cq = mthca_cq_create,
	.create_cq_ex = mthca_cq_create_ex,
	.create_qp = mthca_qp_create,
	.create_qp_ex = mthca_qp_create_ex,
	.create_srq = mthca_srq_create,
	.dealloc_mw = mthca_mw_dealloc,
	.dealloc_pd = mthca_pd_dealloc,
	.dealloc_td = mthca_td_dealloc,
	.dereg_mr = mthca_mr_dereg,
	.destroy_ah = mthca_ah_destroy,
	.destroy_cq = mthca_cq_destroy,
	.destroy_qp = mthca_qp_destroy,
	.destroy_srq = mthca_srq_destroy,
	.detach_mcast = ibv_cmd_detach_mcast,
	.free_context = context_free,
	.import_mr = mthca_mr_import,
	.import_pd = mthca_pd_import,
	.modify_qp = mthca_qp_modify,
	.modify_srq = mthca_srq_modify,
	.query_device_ex = query_device,
	.query_port = query_port,
	.query_qp = mthca_qp_query,
	.query_srq = mthca_srq_query,
	.reg_dmabuf_mr = mthca_mr_reg_dmabuf,
	.reg_mr = mthca_mr_reg,
	.rereg_mr = mthca_mr_rereg,
	.resize_cq = mthca_cq_resize,
	.unimport_mr = mthca_mr_unimport,
	.unimport_pd = mthca_pd_unimport,
};

/* How a context comes by its kernel half: it makes one, or joins one. */
typedef int attach_fn(struct mthca_context *ctx,
		      struct mthca_alloc_ucontext_resp *sizes);

static int context_get(struct mthca_context *ctx,
		       struct mthca_alloc_ucontext_resp *sizes)
{
	struct mthca_context_cmd_resp resp = {};
	struct ibv_get_context cmd = {};
	int err;

	err = ibv_cmd_get_context(&ctx->verbs, &cmd, sizeof(cmd), NULL,
				  &resp.ibv_resp, sizeof(resp));
	*sizes = resp.drv_payload;
	return err;
}

static int context_query(struct mthca_context *ctx,
			 struct mthca_alloc_ucontext_resp *sizes)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_DEVICE,
			       UVERBS_METHOD_QUERY_CONTEXT, 1);

	fill_attr_out_ptr(cmd, MTHCA_ATTR_QUERY_CONTEXT_RESP, sizes);
	return mthca_ioctl_error(ibv_cmd_query_context(&ctx->verbs.context, cmd));
}

static int map_status(struct mthca_context *ctx)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_DEVICE, MTHCA_METHOD_QUERY_STATUS_PAGE, 1);
	struct ibv_context *ibctx = &ctx->verbs.context;
	uint64_t offset = 0;
	void *page;
	int err;

	fill_attr_out_ptr(cmd, MTHCA_ATTR_QUERY_STATUS_PAGE_OFFSET, &offset);
	err = mthca_ioctl_error(execute_ioctl(ibctx, cmd));
	if (err)
		return err == EOPNOTSUPP ? 0 : err;

	page = mmap(NULL, mthca_page_size(), PROT_READ, MAP_SHARED, ibctx->cmd_fd,
		    (off_t)offset);
	if (page == MAP_FAILED)
		return errno;
	ctx->status = page;
	return 0;
}

static int context_setup(struct mthca_context *ctx, attach_fn *attach)
{
	struct mthca_alloc_ucontext_resp sizes = {};
	struct ibv_context *ibctx = &ctx->verbs.context;
	struct ibv_device_attr_ex attr = {};
	struct ibv_pd *ibpd;
	void *uar;
	int err;

	err = attach(ctx, &sizes);
	if (!err)
		err = mthca_qp_table_init(ctx, sizes.qp_tab_size);
	if (!err && ctx->memfree)
		err = mthca_record_pool_init(ctx, sizes.uarc_size);
	if (err)
		return err;

	err = query_device(ibctx, NULL, &attr, sizeof(attr.orig_attr));
	if (err)
		return err;
	ctx->limits = attr.orig_attr;

	uar = mmap(NULL, mthca_page_size(), PROT_WRITE, MAP_SHARED,
		   ibctx->cmd_fd, 0);
	if (uar == MAP_FAILED)
		return errno;
	ctx->uar = uar;
	err = map_status(ctx);
	if (err)
		return err;

	ibpd = mthca_pd_alloc(ibctx);
	if (!ibpd)
		return errno;
	ctx->cq_pd = mthca_pd_of(ibpd);
	return 0;
}

static struct verbs_context *context_open(struct ibv_device *ibdev, int cmd_fd,
					  attach_fn *attach)
{
	const struct mthca_mode *mode =
		container_of(ibdev, struct mthca_device, verbs.device)->mode;
	struct mthca_context *ctx;
	int err;

	ctx = verbs_init_and_alloc_context(ibdev, cmd_fd, ctx, verbs,
					   RDMA_DRIVER_MTHCA);
	if (!ctx)
		return NULL;

	ctx->memfree = mode->memfree;
	ctx->status = &never_stopped;
	mthca_page_pool_init(&ctx->pages);
	err = context_setup(ctx, attach);
	if (err) {
		context_free(&ctx->verbs.context);
		return mthca_fail(err);
	}

	verbs_set_ops(&ctx->verbs, &common_ops);
	verbs_set_ops(&ctx->verbs, &mode->ops);
	return &ctx->verbs;
}

static struct verbs_context *context_alloc(struct ibv_device *ibdev, int cmd_fd,
					   void *private_data)
{
	(void)private_data;
	return context_open(ibdev, cmd_fd, context_get);
}

/* Elsewhere mmio_write64_be() makes two stores, under a lock of this process. */
static bool doorbell_is_one_store(void)
{
#if defined(__i386__)
	return __builtin_cpu_supports("sse");
#elif defined(__s390__)
	return true;
#else
	return SIZEOF_LONG == 8;
#endif
}

static struct verbs_context *context_import(struct ibv_device *ibdev, int cmd_fd)
{
	/* Processes share the UAR, and no doorbell may come between another's halves. */
	if (!doorbell_is_one_store())
		return mthca_fail(EOPNOTSUPP);

	return context_open(ibdev, cmd_fd, context_query);
}

static struct verbs_device *device_alloc(struct verbs_sysfs_dev *sysfs_dev)
{
	struct mthca_device *dev = calloc(1, sizeof(*dev));

	if (!dev)
		return NULL;

	dev->mode = sysfs_dev->match->driver_data;
	return &dev->verbs;
}

static void device_free(struct verbs_device *verbs)
{
	free(container_of(verbs, struct mthca_device, verbs));
}

static const struct verbs_device_ops mthca_device_ops = {
	.name = "mthca",
	.match_table = cards,
	.match_max_abi_version = MTHCA_UVERBS_ABI_VERSION,
	.alloc_context = context_alloc,
	.import_context = context_import,
	.alloc_device = device_alloc,
	.uninit_device = device_free,
};

PROVIDER_DRIVER(mthca, mthca_device_ops);
