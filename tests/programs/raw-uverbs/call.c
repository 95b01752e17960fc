// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The structures are the distribution's, not ours, so they are a second witness. */
#include <errno.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "call.h"

#define MAX_ATTRIBUTES 16
/* Documentation/abi.md, "Sharing a context": methods and attributes count from here. */
#define OWN_ID 0x1000

#define SIZE(name) sizeof(struct ib_uverbs_##name)
#define PRIVATE(name) sizeof(struct mthca_##name)
#define SILENT(verb, type) \
	[verb] = { #type, IB_USER_VERBS_CMD_##verb, SIZE(type), 0, false, 0, 0 }
#define PLAIN(verb, type) \
	[verb] = { #type, IB_USER_VERBS_CMD_##verb, SIZE(type), SIZE(type##_resp), false, 0, 0 }
#define EXTENSIBLE(verb, type, in, out) \
	[verb] = { #type, IB_USER_VERBS_CMD_##verb, SIZE(type), SIZE(type##_resp), true, in, out }

const struct verb_info verbs[VERBS] = {
	EXTENSIBLE(GET_CONTEXT, get_context, 0, PRIVATE(alloc_ucontext_resp)),
	EXTENSIBLE(ALLOC_PD, alloc_pd, 0, PRIVATE(alloc_pd_resp)),
	EXTENSIBLE(REG_MR, reg_mr, PRIVATE(reg_mr), 0),
	EXTENSIBLE(REREG_MR, rereg_mr, 0, 0),
	EXTENSIBLE(ALLOC_MW, alloc_mw, 0, 0),
	EXTENSIBLE(CREATE_CQ, create_cq, PRIVATE(create_cq), PRIVATE(create_cq_resp)),
	EXTENSIBLE(RESIZE_CQ, resize_cq, PRIVATE(resize_cq), 0),
	EXTENSIBLE(CREATE_SRQ, create_srq, PRIVATE(create_srq), PRIVATE(create_srq_resp)),
	EXTENSIBLE(CREATE_QP, create_qp, PRIVATE(create_qp), 0),
	[MODIFY_SRQ] = { "modify_srq", IB_USER_VERBS_CMD_MODIFY_SRQ, SIZE(modify_srq), 0, true },
	[MODIFY_QP] = { "modify_qp", IB_USER_VERBS_CMD_MODIFY_QP, SIZE(modify_qp), 0, true },
	[REG_DMABUF] = { "reg_dmabuf", 0, SIZE(reg_mr), SIZE(reg_mr_resp) },
	[QUERY_CONTEXT] = { "query_context", 0, 8, PRIVATE(alloc_ucontext_resp) },
	[QUERY_PD] = { "query_pd", 0, 12, PRIVATE(alloc_pd_resp) },
	[ADD_DB_PAGE] = { "add_db_page", 0, 20, sizeof(uint32_t) },
	[QUERY_STATUS_PAGE] = { "query_status_page", 0, 8, sizeof(uint64_t) },
	PLAIN(QUERY_PORT, query_port),
	PLAIN(QUERY_SRQ, query_srq),
	PLAIN(QUERY_QP, query_qp),
	PLAIN(DESTROY_CQ, destroy_cq),
	PLAIN(DESTROY_SRQ, destroy_srq),
	PLAIN(DESTROY_QP, destroy_qp),
	SILENT(DEALLOC_PD, dealloc_pd),
	SILENT(DEREG_MR, dereg_mr),
	SILENT(DEALLOC_MW, dealloc_mw),
	SILENT(ATTACH_MCAST, attach_mcast),
	SILENT(DETACH_MCAST, detach_mcast),
};

const char *const route_names[ROUTES] = { "write()", "ioctl() of a command", "ioctl() method" };

struct call blank_call(int fd, enum verb verb, enum route route)
{
	return (struct call){
		.fd = fd, .verb = verb, .route = route, .poison = 0xa5,
		.private_size = verbs[verb].private_request_size,
		.private_room = verbs[verb].private_reply_size,
	};
}

size_t offered_room(const struct call *call)
{
	if (!verbs[call->verb].extensible)
		return 0;
	if (call->route != BY_WRITE)
		return call->private_room;
	return verbs[call->verb].reply_size ? call->private_room / 4 * 4 : 0;
}

static int by_write(struct call *call)
{
	const struct verb_info *info = &verbs[call->verb];
	uint8_t in[sizeof(struct ib_uverbs_cmd_hdr) + sizeof(call->request) + MAX_PRIVATE];
	uint8_t out[sizeof(call->reply) + MAX_PRIVATE];
	struct ib_uverbs_cmd_hdr header = {
		.command = info->command,
		.in_words = (sizeof(header) + info->request_size + call->private_size) / 4,
		.out_words = (info->reply_size + offered_room(call)) / 4,
	};
	int err;

	if (info->reply_size)
		call->request.response = (uintptr_t)out;
	memcpy(in, &header, sizeof(header));
	memcpy(in + sizeof(header), &call->request, info->request_size);
	memcpy(in + sizeof(header) + info->request_size, &call->private_request, MAX_PRIVATE);
	memset(out, call->poison, sizeof(out));

	err = write(call->fd, in, header.in_words * 4) < 0 ? errno : 0;
	memcpy(&call->reply, out, info->reply_size);
	memcpy(&call->private_reply, out + info->reply_size, MAX_PRIVATE);
	return err;
}

union method {
	struct ib_uverbs_ioctl_hdr header;
	uint8_t room[sizeof(struct ib_uverbs_ioctl_hdr) +
		     MAX_ATTRIBUTES * sizeof(struct ib_uverbs_attr)];
};

static void begin(union method *method, uint16_t object, uint16_t id)
{
	method->header.object_id = object;
	method->header.method_id = id;
	method->header.driver_id = RDMA_DRIVER_MTHCA;
}

static void add(union method *method, uint16_t id, uint16_t len, uint64_t data)
{
	method->header.attrs[method->header.num_attrs++] = (struct ib_uverbs_attr){
		.attr_id = id, .len = len, .flags = UVERBS_ATTR_F_MANDATORY, .data = data,
	};
}

static void add_input(union method *method, uint16_t id, const void *input, size_t size)
{
	uint64_t data = (uintptr_t)input;

	if (size <= sizeof(data)) {
		data = 0;
		memcpy(&data, input, size);
	}
	if (size)
		add(method, id, size, data);
}

static void add_output(union method *method, uint16_t id, void *output, size_t size)
{
	if (size)
		add(method, id, size, (uintptr_t)output);
}

#define HANDLE(id, handle) add(method, UVERBS_ATTR_##id, 0, handle)
#define CONSTANT(id, value) add(method, UVERBS_ATTR_##id, sizeof(uint64_t), value)
#define INPUT(id, field) add_input(method, UVERBS_ATTR_##id, &(field), sizeof(field))
#define OUTPUT(id, field) add_output(method, UVERBS_ATTR_##id, &(field), sizeof(field))

/* In each method that makes an object, the first attribute gets its handle. */
static void dmabuf_method(union method *method, struct call *call)
{
	const struct ib_uverbs_reg_mr *request = &call->request.reg_mr;

	begin(method, UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR);
	HANDLE(REG_DMABUF_MR_HANDLE, 0);
	HANDLE(REG_DMABUF_MR_PD_HANDLE, request->pd_handle);
	INPUT(REG_DMABUF_MR_OFFSET, request->start);
	INPUT(REG_DMABUF_MR_LENGTH, request->length);
	INPUT(REG_DMABUF_MR_IOVA, request->hca_va);
	INPUT(REG_DMABUF_MR_FD, call->dmabuf);
	INPUT(REG_DMABUF_MR_ACCESS_FLAGS, request->access_flags);
	OUTPUT(REG_DMABUF_MR_RESP_LKEY, call->reply.mr.lkey);
	OUTPUT(REG_DMABUF_MR_RESP_RKEY, call->reply.mr.rkey);
}

static void cq_method(union method *method, struct call *call)
{
	const struct ib_uverbs_create_cq *request = &call->request.create_cq;

	begin(method, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE);
	HANDLE(CREATE_CQ_HANDLE, 0);
	INPUT(CREATE_CQ_CQE, request->cqe);
	INPUT(CREATE_CQ_USER_HANDLE, request->user_handle);
	INPUT(CREATE_CQ_COMP_VECTOR, request->comp_vector);
	INPUT(CREATE_CQ_FLAGS, request->reserved);
	OUTPUT(CREATE_CQ_RESP_CQE, call->reply.cq.cqe);
}

static void srq_method(union method *method, struct call *call)
{
	const struct ib_uverbs_create_srq *request = &call->request.create_srq;

	begin(method, UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_CREATE);
	HANDLE(CREATE_SRQ_HANDLE, 0);
	HANDLE(CREATE_SRQ_PD_HANDLE, request->pd_handle);
	CONSTANT(CREATE_SRQ_TYPE, IB_UVERBS_SRQT_BASIC);
	INPUT(CREATE_SRQ_USER_HANDLE, request->user_handle);
	INPUT(CREATE_SRQ_MAX_WR, request->max_wr);
	INPUT(CREATE_SRQ_MAX_SGE, request->max_sge);
	INPUT(CREATE_SRQ_LIMIT, request->srq_limit);
	OUTPUT(CREATE_SRQ_RESP_MAX_WR, call->reply.srq.max_wr);
	OUTPUT(CREATE_SRQ_RESP_MAX_SGE, call->reply.srq.max_sge);
}

static void qp_method(union method *method, struct call *call)
{
	const struct ib_uverbs_create_qp *request = &call->request.create_qp;
	const size_t cap_size = sizeof(struct ib_uverbs_qp_cap);
	uint32_t flags = request->sq_sig_all ? IB_UVERBS_QP_CREATE_SQ_SIG_ALL : 0;

	begin(method, UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE);
	HANDLE(CREATE_QP_HANDLE, 0);
	HANDLE(CREATE_QP_PD_HANDLE, request->pd_handle);
	HANDLE(CREATE_QP_SEND_CQ_HANDLE, request->send_cq_handle);
	HANDLE(CREATE_QP_RECV_CQ_HANDLE, request->recv_cq_handle);
	if (request->is_srq)
		HANDLE(CREATE_QP_SRQ_HANDLE, request->srq_handle);
	CONSTANT(CREATE_QP_TYPE, request->qp_type);
	INPUT(CREATE_QP_USER_HANDLE, request->user_handle);
	INPUT(CREATE_QP_FLAGS, flags);
	add_input(method, UVERBS_ATTR_CREATE_QP_CAP, &request->max_send_wr, cap_size);
	add_output(method, UVERBS_ATTR_CREATE_QP_RESP_CAP, &call->reply.qp.max_send_wr, cap_size);
	OUTPUT(CREATE_QP_RESP_QP_NUM, call->reply.qp.qpn);
}

static void context_method(union method *method, struct call *call)
{
	begin(method, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT);
	OUTPUT(GET_CONTEXT_NUM_COMP_VECTORS, call->reply.context.num_comp_vectors);
}

static void query_context_method(union method *method, struct call *call)
{
	begin(method, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT);
	add_output(method, OWN_ID, &call->reply, verbs[QUERY_CONTEXT].reply_size);
}

static void query_pd_method(union method *method, struct call *call)
{
	begin(method, UVERBS_OBJECT_PD, OWN_ID);
	add(method, OWN_ID, 0, SUBJECT(call));
	add_output(method, OWN_ID + 1, &call->reply, verbs[QUERY_PD].reply_size);
}

static void db_page_method(union method *method, struct call *call)
{
	begin(method, UVERBS_OBJECT_DEVICE, OWN_ID);
	add_input(method, OWN_ID, &call->request.db_page.address, sizeof(uint64_t));
	add_input(method, OWN_ID + 1, &call->request.db_page.flags, sizeof(uint32_t));
	add_output(method, OWN_ID + 2, &call->reply, verbs[ADD_DB_PAGE].reply_size);
}

static void status_page_method(union method *method, struct call *call)
{
	begin(method, UVERBS_OBJECT_DEVICE, OWN_ID + 1);
	add_output(method, OWN_ID, &call->reply, verbs[QUERY_STATUS_PAGE].reply_size);
}

static void invoke_method(union method *method, struct call *call)
{
	const struct verb_info *info = &verbs[call->verb];

	begin(method, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE);
	CONSTANT(WRITE_CMD, info->command);
	add_input(method, UVERBS_ATTR_CORE_IN, &call->request, info->request_size);
	add_output(method, UVERBS_ATTR_CORE_OUT, &call->reply, info->reply_size);
}

static int by_ioctl(struct call *call)
{
	static void (*const methods[VERBS])(union method *method, struct call *call) = {
		[GET_CONTEXT] = context_method, [REG_DMABUF] = dmabuf_method,
		[CREATE_CQ] = cq_method, [CREATE_SRQ] = srq_method, [CREATE_QP] = qp_method,
		[QUERY_CONTEXT] = query_context_method, [QUERY_PD] = query_pd_method,
		[ADD_DB_PAGE] = db_page_method, [QUERY_STATUS_PAGE] = status_page_method,
	};
	bool own = call->route == BY_METHOD && methods[call->verb];
	bool creates = own && call->verb < QUERY_CONTEXT;
	union method method = { .room = {} };
	struct ib_uverbs_ioctl_hdr *header = &method.header;

	/* These answer field by field, and leave the others of the structure. */
	memset(&call->reply, creates ? 0 : call->poison, sizeof(call->reply));
	memset(&call->private_reply, call->poison, MAX_PRIVATE);
	(own ? methods[call->verb] : invoke_method)(&method, call);
	add_input(&method, UVERBS_ATTR_UHW_IN, &call->private_request, call->private_size);
	add_output(&method, UVERBS_ATTR_UHW_OUT, &call->private_reply, offered_room(call));
	header->length = sizeof(*header) + header->num_attrs * sizeof(*header->attrs);

	if (ioctl(call->fd, RDMA_VERBS_IOCTL, header))
		return errno;
	if (creates)
		call->reply.handle = call->verb == GET_CONTEXT ? UINT32_MAX : header->attrs->data;
	return 0;
}

int send_call(struct call *call)
{
	if (call->verb == REG_DMABUF || call->verb >= QUERY_CONTEXT)
		call->route = BY_METHOD;
	return call->route == BY_WRITE ? by_write(call) : by_ioctl(call);
}
