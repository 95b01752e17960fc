// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The fake's libibverbs: it loads the provider and passes verbs on to it. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fake.h"
#include "golden.h"

/* The UAR, and then the status page */
#define FILE_SIZE (2L * getpagesize())

struct fake fake;

static const struct verbs_device_ops *provider;
static struct verbs_device *device;
static int uar_fd;

void verbs_register_driver(const struct verbs_device_ops *ops)
{
	provider = ops;
}

void fake_reset(bool memfree)
{
	fake = (struct fake){
		.memfree = memfree,
		.cap_flags = IBV_DEVICE_MEM_WINDOW |
			     (memfree ? IBV_DEVICE_UD_IP_CSUM : 0),
		.port_speed = 1,
		.next_qpn = GOLDEN_QPN,
		.next_key = 0x1000,
		.qp_table_size = 65536,
		.record_bytes = memfree ? 262144 : 0,
	};
}

static void release_device(void)
{
	provider->uninit_device(device);
	munmap(fake.uar, FILE_SIZE);
	close(uar_fd);
}

/* The provider maps its command file to reach the UAR, so a plain file will do. */
struct ibv_context *fake_open(void)
{
	struct verbs_sysfs_dev sysfs = { .match = provider->match_table };
	struct verbs_context *context;
	int err;

	while (sysfs.match->device != (fake.memfree ? 0x6282 : 0x5a44))
		sysfs.match++;
	device = provider->alloc_device(&sysfs);
	CHECK(device);

	uar_fd = memfd_create("uar", 0);
	CHECK(uar_fd >= 0 && !ftruncate(uar_fd, FILE_SIZE));
	fake.uar = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, uar_fd, 0);
	CHECK(fake.uar != MAP_FAILED);
	fake.stopped = (void *)fake.uar + getpagesize();

	context = provider->alloc_context(&device->device, uar_fd, NULL);
	if (context)
		return &context->context;

	err = errno;
	release_device();
	errno = err;
	return NULL;
}

struct verbs_context *fake_import(struct ibv_context *context)
{
	return provider->import_context(context->device, context->cmd_fd);
}

void fake_close(struct ibv_context *context)
{
	fake.ops.free_context(context);
	release_device();
}

void *_verbs_init_and_alloc_context(struct ibv_device *ibdev, int cmd_fd,
				    size_t alloc_size,
				    struct verbs_context *context_offset,
				    uint32_t driver_id)
{
	struct verbs_context *context = calloc(1, alloc_size);

	CHECK(context && !context_offset && driver_id == RDMA_DRIVER_MTHCA);
	context->sz = sizeof(*context);
	context->context.device = ibdev;
	context->context.cmd_fd = cmd_fd;
	context->context.abi_compat = __VERBS_ABI_IS_EXTENDED;
	return context;
}

void verbs_uninit_context(struct verbs_context *context)
{
}

/* Like a later release, whose structure has grown. */
static int query_port(struct ibv_context *context, uint8_t port,
		      struct ibv_port_attr *attr, size_t size)
{
	struct ibv_port_attr grown[2] = {};
	int err;

	fake.port_attr_has_room = true;
	err = fake.ops.query_port(context, port, grown);
	fake.port_attr_has_room = false;
	memcpy(attr, grown, size);
	return err;
}

/* What verbs.h falls back on for a context that is not extended. */
int (ibv_query_port)(struct ibv_context *context, uint8_t port_num,
		     struct _compat_ibv_port_attr *port_attr)
{
	return EOPNOTSUPP;
}

void verbs_set_ops(struct verbs_context *context,
		   const struct verbs_context_ops *ops)
{
	struct ibv_context_ops *classic = &context->context.ops;
	void *const *from = (void *const *)ops;
	void **to = (void **)&fake.ops;

	for (size_t i = 0; i < sizeof(*ops) / sizeof(void *); i++)
		if (from[i])
			to[i] = from[i];

	/* Those that verbs.h calls directly. */
	classic->alloc_mw = fake.ops.alloc_mw;
	classic->bind_mw = fake.ops.bind_mw;
	classic->dealloc_mw = fake.ops.dealloc_mw;
	classic->poll_cq = fake.ops.poll_cq;
	classic->post_recv = fake.ops.post_recv;
	classic->post_send = fake.ops.post_send;
	classic->post_srq_recv = fake.ops.post_srq_recv;
	classic->req_notify_cq = fake.ops.req_notify_cq;
	context->alloc_parent_domain = fake.ops.alloc_parent_domain;
	context->alloc_td = fake.ops.alloc_td;
	context->create_cq_ex = fake.ops.create_cq_ex;
	context->create_qp_ex = fake.ops.create_qp_ex;
	context->dealloc_td = fake.ops.dealloc_td;
	context->query_port = query_port;
}

void __verbs_log(struct verbs_context *ctx, uint32_t level, const char *fmt, ...)
{
	va_list args;

	if (level == VERBS_LOG_ERR)
		__atomic_fetch_add(&fake.errors_logged, 1, __ATOMIC_RELAXED);
	if (level != VERBS_LOG_DEBUG || !fake.keeps_reasons)
		return;

	va_start(args, fmt);
	(void)vsnprintf(fake.reason, sizeof(fake.reason), fmt, args);
	va_end(args);
}

int ibv_dontfork_range(void *base, size_t size)
{
	if (fake_call())
		return -1;

	__atomic_fetch_add(&fake.live, 1, __ATOMIC_RELAXED);
	return 0;
}

int ibv_dofork_range(void *base, size_t size)
{
	__atomic_fetch_sub(&fake.live, 1, __ATOMIC_RELAXED);
	return 0;
}

int ibv_rate_to_mbps(enum ibv_rate rate)
{
	switch (rate) {
	case IBV_RATE_2_5_GBPS:
		return 2500;
	case IBV_RATE_5_GBPS:
		return 5000;
	case IBV_RATE_10_GBPS:
		return 10000;
	case IBV_RATE_20_GBPS:
		return 20000;
	default:
		return -1;
	}
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	return fake.ops.alloc_pd(context);
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	return fake.ops.dealloc_pd(pd);
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct ibv_ah *ah = fake.ops.create_ah(pd, attr);

	if (ah) {
		ah->context = pd->context;
		ah->pd = pd;
	}
	return ah;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
	return fake.ops.destroy_ah(ah);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe,
			     void *cq_context, struct ibv_comp_channel *channel,
			     int comp_vector)
{
	return fake.ops.create_cq(context, cqe, channel, comp_vector);
}

int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	return fake.ops.resize_cq(cq, cqe);
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	return fake.ops.destroy_cq(cq);
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd,
			       struct ibv_srq_init_attr *srq_init_attr)
{
	struct ibv_srq *srq = fake.ops.create_srq(pd, srq_init_attr);

	if (srq)
		srq->pd = pd;
	return srq;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
	return fake.ops.destroy_srq(srq);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd,
			     struct ibv_qp_init_attr *qp_init_attr)
{
	return fake.ops.create_qp(pd, qp_init_attr);
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	struct verbs_qp *verbs = container_of(qp, struct verbs_qp, qp);

	return (verbs->comp_mask & VERBS_QP_EX) && !fake.other_release ? &verbs->qp_ex : NULL;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	return fake.ops.modify_qp(qp, attr, attr_mask);
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	return fake.ops.destroy_qp(qp);
}
