// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The fake's kernel driver, behind libibverbs' ibv_cmd_*() calls. */
#include <config.h>

#include <string.h>
#include <unistd.h>

#include <ccan/minmax.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/mthca-abi.h>
#include <util/util.h>

#include "fake.h"
#include "golden.h"

#define MAX_OBJECTS 4096
#define MAX_DESCRIPTOR 496U
#define MAX_SGE 27U

static struct fake_object objects[MAX_OBJECTS];
static pthread_mutex_t card_mutex = PTHREAD_MUTEX_INITIALIZER;

int fake_call(void)
{
	return fake.fail_in && !--fake.fail_in ? ENOMEM : 0;
}

/* A request starts with @core_size bytes that are libibverbs' to fill. */
static int accept_request(const void *request, size_t core_size, size_t size)
{
	static const uint8_t poison[] = {
		FAKE_POISON, FAKE_POISON, FAKE_POISON, FAKE_POISON,
	};
	const uint8_t *bytes = request;

#ifdef FAKE_MEMCHECK
	(void)VALGRIND_CHECK_MEM_IS_DEFINED(request, size);
#endif
	if (!FAKE_AUDITS)
		return fake_call();

	for (size_t i = 0; i < core_size; i++)
		CHECK(bytes[i] != FAKE_POISON);
	for (size_t i = core_size; i < size; i += sizeof(poison))
		CHECK(memcmp(bytes + i, poison, sizeof(poison)) != 0);
	return fake_call();
}

#define ACCEPT(cmd, size) accept_request(cmd, sizeof(*(cmd)), size)
#define PRIVATE(type, core) ((struct type *)((core) + 1))

struct fake_object *fake_object(uint32_t handle)
{
	CHECK(handle < MAX_OBJECTS && objects[handle].live);
	return &objects[handle];
}

static struct fake_object *object_new(uint32_t *handle, uint32_t number)
{
	for (*handle = 0; objects[*handle].live; ++*handle)
		CHECK(*handle + 1 < MAX_OBJECTS);

	fake.live++;
	objects[*handle] = (struct fake_object){ .live = true, .number = number };
	return &objects[*handle];
}

static int object_free(uint32_t handle)
{
	struct fake_object *object = fake_object(handle);

	if (object->users)
		return EBUSY;
	if (object->region)
		object->region->users--;
	object->live = false;
	fake.live--;
	return 0;
}

/* Makes the region with @lkey the buffer of a queue. */
static uint8_t *attach(struct fake_object *queue, uint32_t lkey, size_t length,
		       int access)
{
	struct fake_object *region = objects;

	while (!region->live || !region->addr || region->number != lkey)
		CHECK(++region < objects + MAX_OBJECTS);
	CHECK(!region->iova && region->length >= length && region->access == access);
	CHECK((uintptr_t)region->addr % FAKE_PAGE == 0);

	if (queue->region)
		queue->region->users--;
	queue->region = region;
	region->users++;
	return region->addr;
}

static uint8_t *record_at(uint64_t page, uint32_t index, bool low_group)
{
	if (!fake.memfree) {
		CHECK(!page && !index);
		return NULL;
	}

	CHECK(page && page % FAKE_PAGE == 0 && index < 32768);
	CHECK(low_group == (index < 16384));
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): as the ABI defines it */
	return (uint8_t *)(uintptr_t)page + (size_t)(index % 512) * 8;
}

static uint32_t pow2(uint32_t value)
{
	uint32_t power = 1;

	while (power < value)
		power *= 2;
	return power;
}

static struct fake_wq shape(uint32_t slots, uint32_t size)
{
	return (struct fake_wq){
		.slots = slots && fake.memfree ? pow2(slots) : slots,
		.stride = max(64U, pow2(size)),
	};
}

int ibv_cmd_get_context(struct verbs_context *context,
			struct ibv_get_context *cmd, size_t cmd_size,
#if IBVERBS_PABI_VERSION >= 57
			struct ibv_fd_arr *fds,
#endif
			struct ib_uverbs_get_context_resp *resp, size_t resp_size)
{
	*PRIVATE(mthca_alloc_ucontext_resp, resp) =
		(struct mthca_alloc_ucontext_resp){ fake.qp_table_size, fake.record_bytes };
	return ACCEPT(cmd, cmd_size);
}

/* Like the stock driver, it cannot share a context, unless a test asks. */
int execute_ioctl(struct ibv_context *context, struct ibv_command_buffer *cmd)
{
	size_t size = (cmd->next_attr - cmd->hdr.attrs) * sizeof(*cmd->next_attr);

	if (fake.record_page && cmd->hdr.method_id == MTHCA_METHOD_ADD_DB_PAGE) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): as the ABI defines it */
		*(uint32_t *)(uintptr_t)cmd->next_attr[-1].data = fake.record_page;
		return 0;
	}
	if (!fake.lacks_status_page && cmd->hdr.object_id == UVERBS_OBJECT_DEVICE &&
	    cmd->hdr.method_id == MTHCA_METHOD_QUERY_STATUS_PAGE) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): as the ABI defines it */
		*(uint64_t *)(uintptr_t)cmd->next_attr[-1].data = getpagesize();
		return fake_call();
	}
	return accept_request(cmd->hdr.attrs, 0, size) ?: EPROTONOSUPPORT;
}

int ibv_cmd_query_context(struct ibv_context *context, struct ibv_command_buffer *driver)
{
	return execute_ioctl(context, driver);
}

int ibv_cmd_query_device_any(struct ibv_context *context,
			     const struct ibv_query_device_ex_input *input,
			     struct ibv_device_attr_ex *attr, size_t attr_size,
			     struct ib_uverbs_ex_query_device_resp *resp,
			     size_t *resp_size)
{
	attr->orig_attr = (struct ibv_device_attr){
		.device_cap_flags = fake.cap_flags,
		.max_qp_wr = 16384,
		.max_sge = MAX_SGE,
		.max_cqe = 131071,
		.max_srq = 1024,
		.max_srq_wr = 16384,
		.max_srq_sge = MAX_SGE,
		.phys_port_cnt = 2,
	};
	resp->base.fw_ver = 0x0004000800c8ULL;
	return fake_call();
}

int ibv_cmd_query_port(struct ibv_context *context, uint8_t port_num,
		       struct ibv_port_attr *port_attr,
		       struct ibv_query_port *cmd, size_t cmd_size)
{
	CHECK(fake.port_attr_has_room);
	port_attr->active_width = 2;
	port_attr->active_speed = fake.port_speed;
	return ACCEPT(cmd, cmd_size);
}

int ibv_cmd_alloc_pd(struct ibv_context *context, struct ibv_pd *pd,
		     struct ibv_alloc_pd *cmd, size_t cmd_size,
		     struct ib_uverbs_alloc_pd_resp *resp, size_t resp_size)
{
	if (ACCEPT(cmd, cmd_size))
		return ENOMEM;

	pd->context = context;
	PRIVATE(mthca_alloc_pd_resp, resp)->pdn =
		object_new(&pd->handle, GOLDEN_PDN)->number;
	return 0;
}

int ibv_cmd_dealloc_pd(struct ibv_pd *pd)
{
	return object_free(pd->handle);
}

int ibv_cmd_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t hca_va,
		   int access, struct verbs_mr *vmr, struct ibv_reg_mr *cmd,
		   size_t cmd_size, struct ib_uverbs_reg_mr_resp *resp,
		   size_t resp_size)
{
	struct fake_object *region;

	CHECK(cmd_size == sizeof(*cmd) + sizeof(struct mthca_reg_mr));
	if (ACCEPT(cmd, cmd_size))
		return ENOMEM;

	region = object_new(&vmr->ibv_mr.handle, fake.next_key++);
	region->region = fake_object(pd->handle);
	region->region->users++;
	region->addr = addr;
	region->length = length;
	region->iova = hca_va;
	region->access = access;
	vmr->ibv_mr.context = pd->context;
	vmr->ibv_mr.lkey = region->number;
	vmr->ibv_mr.rkey = region->number;
	return 0;
}

#if IBVERBS_PABI_VERSION >= 57
int ibv_cmd_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
			  int fd, int access, struct verbs_mr *vmr,
			  struct ibv_command_buffer *driver)
{
	return EPROTONOSUPPORT;
}
#endif

int ibv_cmd_rereg_mr(struct verbs_mr *vmr, uint32_t flags, void *addr,
		     size_t length, uint64_t hca_va, int access,
		     struct ibv_pd *pd, struct ibv_rereg_mr *cmd, size_t cmd_sz,
		     struct ib_uverbs_rereg_mr_resp *resp, size_t resp_sz)
{
	fake_object(vmr->ibv_mr.handle)->iova = hca_va;
	return ACCEPT(cmd, cmd_sz);
}

int ibv_cmd_dereg_mr(struct verbs_mr *vmr)
{
	return object_free(vmr->ibv_mr.handle);
}

int ibv_cmd_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type, struct ibv_mw *mw,
		     struct ibv_alloc_mw *cmd, size_t cmd_size,
		     struct ib_uverbs_alloc_mw_resp *resp, size_t resp_size)
{
	if (ACCEPT(cmd, cmd_size))
		return ENOMEM;

	*mw = (struct ibv_mw){ .context = pd->context, .pd = pd, .type = type };
	mw->rkey = object_new(&mw->handle, fake.next_key++)->number;
	return 0;
}

int ibv_cmd_dealloc_mw(struct ibv_mw *mw)
{
	return object_free(mw->handle);
}

static void attach_ring(struct fake_object *cq, uint32_t lkey, int cqe)
{
	uint8_t *ring;

	CHECK(cqe > 0 && pow2(cqe + 1) == (uint32_t)cqe + 1);
	cq->entries = cqe + 1;
	ring = attach(cq, lkey, (size_t)cq->entries * 32, IBV_ACCESS_LOCAL_WRITE);
	for (size_t i = 0; i < cq->entries; i++)
		CHECK(ring[i * 32 + 31] == 0x80);
}

int ibv_cmd_create_cq(struct ibv_context *context, int cqe,
		      struct ibv_comp_channel *channel, int comp_vector,
		      struct ibv_cq *cq, struct ibv_create_cq *cmd,
		      size_t cmd_size, struct ib_uverbs_create_cq_resp *resp,
		      size_t resp_size)
{
	struct mthca_create_cq *request = PRIVATE(mthca_create_cq, cmd);
	struct fake_object *object;

	if (ACCEPT(cmd, cmd_size))
		return ENOMEM;

	CHECK(request->pdn == GOLDEN_PDN);
	object = object_new(&cq->handle, GOLDEN_CQN);
	attach_ring(object, request->lkey, cqe);
	object->arm_record = record_at(request->arm_db_page,
				       request->arm_db_index, true);
	object->consumer_record = record_at(request->set_db_page,
					    request->set_db_index, false);
	PRIVATE(mthca_create_cq_resp, resp)->cqn = object->number;
	cq->context = context;
	cq->cqe = cqe;
	return 0;
}

int ibv_cmd_resize_cq(struct ibv_cq *cq, int cqe, struct ibv_resize_cq *cmd,
		      size_t cmd_size, struct ib_uverbs_resize_cq_resp *resp,
		      size_t resp_size)
{
	struct fake_object *object = fake_object(cq->handle);

	if (ACCEPT(cmd, cmd_size))
		return ENOMEM;

	pthread_mutex_lock(&card_mutex);
	if (!fake.memfree)
		object->producer %= object->entries;
	attach_ring(object, PRIVATE(mthca_resize_cq, cmd)->lkey, cqe);
	pthread_mutex_unlock(&card_mutex);
	cq->cqe = cqe;
	return 0;
}

void fake_write_cqe(struct ibv_cq *cq, const uint8_t *cqe)
{
	struct fake_object *object = fake_object(cq->handle);
	uint8_t *entry;

	pthread_mutex_lock(&card_mutex);
	entry = object->region->addr +
		(size_t)(object->producer++ % object->entries) * 32;
	CHECK(entry[31] == 0x80);
	memcpy(entry, cqe, 31);
	__atomic_store_n(&entry[31], cqe[31], __ATOMIC_RELEASE);
	pthread_mutex_unlock(&card_mutex);
}

int ibv_cmd_destroy_cq(struct ibv_cq *cq)
{
	return object_free(cq->handle);
}

int ibv_cmd_create_srq(struct ibv_pd *pd, struct ibv_srq *srq,
		       struct ibv_srq_init_attr *attr, struct ibv_create_srq *cmd,
		       size_t cmd_size, struct ib_uverbs_create_srq_resp *resp,
		       size_t resp_size)
{
	struct mthca_create_srq *request = PRIVATE(mthca_create_srq, cmd);
	struct fake_object *object;
	struct fake_wq *wq;

	if (ACCEPT(cmd, cmd_size))
		return ENOMEM;

	object = object_new(&srq->handle, GOLDEN_SRQN);
	wq = &object->rq;
	*wq = shape(attr->attr.max_wr + 1, 16 + 16 * attr->attr.max_sge);
	wq->buffer = attach(object, request->lkey, (size_t)wq->slots * wq->stride, 0);
	wq->record = record_at(request->db_page, request->db_index, false);
	PRIVATE(mthca_create_srq_resp, resp)->srqn = object->number;
	attr->attr.max_wr = wq->slots - 1;
	attr->attr.max_sge += fake.overgrant;
	srq->context = pd->context;
	return 0;
}

int ibv_cmd_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr,
		       int srq_attr_mask, struct ibv_modify_srq *cmd,
		       size_t cmd_size)
{
	if (accept_request(srq_attr, 0, sizeof(*srq_attr)))
		return ENOMEM;
	return ACCEPT(cmd, cmd_size);
}

int ibv_cmd_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr,
		      struct ibv_query_srq *cmd, size_t cmd_size)
{
	return ACCEPT(cmd, cmd_size);
}

int ibv_cmd_destroy_srq(struct ibv_srq *srq)
{
	return object_free(srq->handle);
}

/* Lays out both queues as compat.md section 5 says, and grants capacities. */
static void shape_qp(struct fake_object *qp, struct ibv_qp_init_attr *attr)
{
	uint32_t overhead = attr->qp_type == IBV_QPT_UD ? 48 : 16;
	struct ibv_qp_cap *cap = &attr->cap;
	uint32_t entries = max(cap->max_send_sge, (cap->max_inline_data + 4 + 15) / 16);
	uint32_t room;

	qp->rq = shape(cap->max_recv_wr, 16 + 16 * cap->max_recv_sge);
	qp->sq = shape(cap->max_send_wr, 16 + overhead + 16 * entries);
	qp->sq.base = align((size_t)qp->rq.slots * qp->rq.stride, qp->sq.stride);

	room = min(MAX_DESCRIPTOR, qp->sq.stride) - 16 - overhead;
	*cap = (struct ibv_qp_cap){
		.max_send_wr = qp->sq.slots,
		.max_recv_wr = qp->rq.slots,
		.max_send_sge = min(MAX_SGE, room / 16) + fake.overgrant,
		.max_recv_sge = min(MAX_SGE, min(MAX_DESCRIPTOR, qp->rq.stride) / 16 - 1),
		.max_inline_data = room - 4,
	};
}

int ibv_cmd_create_qp(struct ibv_pd *pd, struct ibv_qp *qp,
		      struct ibv_qp_init_attr *attr, struct ibv_create_qp *cmd,
		      size_t cmd_size, struct ib_uverbs_create_qp_resp *resp,
		      size_t resp_size)
{
	struct mthca_create_qp *request = PRIVATE(mthca_create_qp, cmd);
	struct fake_object *object;
	struct fake_wq *sq, *rq;

	if (ACCEPT(cmd, cmd_size))
		return ENOMEM;

	*qp = (struct ibv_qp){
		.context = pd->context,
		.pd = pd,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.qp_num = fake.next_qpn++,
		.qp_type = attr->qp_type,
	};
	object = object_new(&qp->handle, qp->qp_num);
	shape_qp(object, attr);

	sq = &object->sq;
	rq = &object->rq;
	sq->buffer = attach(object, request->lkey,
			    sq->base + (size_t)sq->slots * sq->stride, 0);
	rq->buffer = sq->buffer;
	sq->record_index = request->sq_db_index;
	rq->record_index = request->rq_db_index;
	sq->record = record_at(request->sq_db_page, sq->record_index, true);
	rq->record = record_at(request->rq_db_page, rq->record_index, false);
	return 0;
}

int ibv_cmd_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *qp_attr,
		     int attr_mask, struct ibv_qp_init_attr *qp_init_attr,
		     struct ibv_query_qp *cmd, size_t cmd_size)
{
	return ACCEPT(cmd, cmd_size);
}

int ibv_cmd_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
		      struct ibv_modify_qp *cmd, size_t cmd_size)
{
	return ACCEPT(cmd, cmd_size);
}

int ibv_cmd_destroy_qp(struct ibv_qp *qp)
{
	int err = object_free(qp->handle);

	if (!err && fake.await_events)
		fake.await_events();
	return err;
}

int ibv_cmd_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	fake_object(qp->handle)->users++;
	return 0;
}

int ibv_cmd_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	fake_object(qp->handle)->users--;
	return 0;
}
