// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/delay.h>
#include <linux/moduleparam.h>
#include <linux/random.h>

#include "rig.h"

#define WAIT_SECONDS	40
#define GUARD		0x5a

struct rig rig;

static char *device_name = "mthca0";
module_param(device_name, charp, 0644);
static u8 port_num = 1;
module_param(port_num, byte, 0644);

static bool connect(struct ib_qp *qp, const struct ib_qp *to)
{
	static const int masks[] = {
		[IB_QPS_INIT] = IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS,
		[IB_QPS_RTR] = IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
			       IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER,
		[IB_QPS_RTS] = IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
			       IB_QP_MAX_QP_RD_ATOMIC,
	};
	struct ib_qp_attr attr = {
		.port_num = port_num,
		.qp_access_flags = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE,
		.ah_attr = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = port_num },
		.path_mtu = IB_MTU_2048,
		.dest_qp_num = to->qp_num,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
	};
	static struct ib_port_attr port;

	if (!holds(!ib_query_port(rig.device, port_num, &port)))
		return false;
	rdma_ah_set_dlid(&attr.ah_attr, port.lid);
	for (attr.qp_state = IB_QPS_RESET; attr.qp_state <= IB_QPS_RTS; attr.qp_state++)
		if (!holds(!ib_modify_qp(qp, &attr, IB_QP_STATE | masks[attr.qp_state])))
			return false;
	return true;
}

/* Also after a refused access, which stops both QPs */
bool connect_peer(void)
{
	return connect(rig.peer.qp, rig.responder.qp) && connect(rig.responder.qp, rig.peer.qp);
}

static void count_event(struct ib_cq *cq, void *queue)
{
	atomic_inc(&((struct queue *)queue)->events);
}

static bool open_queue(struct queue *queue)
{
	struct ib_cq_init_attr size = { .cqe = 4 * DEPTH };
	struct ib_qp_init_attr attr = {
		.cap = { DEPTH, DEPTH, 1, 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};

	queue->sends = ib_create_cq(rig.device, count_event, NULL, queue, &size);
	queue->receives = ib_create_cq(rig.device, NULL, NULL, NULL, &size);
	if (!holds(!IS_ERR(queue->sends) && !IS_ERR(queue->receives)))
		return false;
	attr.send_cq = queue->sends;
	attr.recv_cq = queue->receives;
	queue->qp = ib_create_qp(rig.pd, &attr);
	return holds(!IS_ERR(queue->qp));
}

static void close_queue(struct queue *queue)
{
	if (!IS_ERR_OR_NULL(queue->qp))
		ib_destroy_qp(queue->qp);
	if (!IS_ERR_OR_NULL(queue->sends))
		ib_destroy_cq(queue->sends);
	if (!IS_ERR_OR_NULL(queue->receives))
		ib_destroy_cq(queue->receives);
}

/* It stays mapped, so that only the key can keep the card out. */
static bool open_buffer(struct buffer *buffer)
{
	buffer->bytes = dma_alloc_coherent(rig.device->dma_device, REGION_BYTES, &buffer->addr,
					   GFP_KERNEL);
	return holds(buffer->bytes);
}

static void close_buffer(struct buffer *buffer)
{
	if (buffer->bytes)
		dma_free_coherent(rig.device->dma_device, REGION_BYTES, buffer->bytes,
				  buffer->addr);
}

/* This much works with the stock driver too. */
bool open_owner(void)
{
	rig.device = ib_device_get_by_name(device_name, RDMA_DRIVER_MTHCA);
	if (!holds(rig.device))
		return false;
	rig.pd = ib_alloc_pd(rig.device, 0);
	return holds(!IS_ERR(rig.pd)) && open_queue(&rig.owner) &&
	       connect(rig.owner.qp, rig.owner.qp);
}

bool open_region(void)
{
	rig.mr = ib_alloc_mr(rig.pd, IB_MR_TYPE_MEM_REG, REGION_PAGES);
	return holds(!IS_ERR(rig.mr)) && open_buffer(&rig.pages[0]);
}

bool rig_open(void)
{
	if (!open_owner() || !open_region())
		return false;
	rig.neighbour = ib_alloc_mr(rig.pd, IB_MR_TYPE_MEM_REG, REGION_PAGES);
	return holds(!IS_ERR(rig.neighbour)) &&
	       open_queue(&rig.peer) && open_queue(&rig.responder) && connect_peer() &&
	       open_buffer(&rig.pages[1]) && open_buffer(&rig.neighbours_pages) &&
	       open_buffer(&rig.peers_pages);
}

bool rig_close(void)
{
	close_queue(&rig.peer);
	close_queue(&rig.responder);
	close_queue(&rig.owner);
	if (!IS_ERR_OR_NULL(rig.mr))
		ib_dereg_mr(rig.mr);
	if (!IS_ERR_OR_NULL(rig.neighbour))
		ib_dereg_mr(rig.neighbour);
	close_buffer(&rig.pages[0]);
	close_buffer(&rig.pages[1]);
	close_buffer(&rig.neighbours_pages);
	close_buffer(&rig.peers_pages);
	if (!IS_ERR_OR_NULL(rig.pd))
		ib_dealloc_pd(rig.pd);
	if (rig.device)
		ib_device_put(rig.device);
	memset(&rig, 0, sizeof(rig));
	return true;
}

/* Maps a part of @buffer, and fills in an unsignalled request for all rights. */
bool prepare_registration(struct ib_reg_wr *wr, struct grant *grant, struct ib_mr *mr,
			  const struct buffer *buffer, u32 offset, u32 length,
			  enum key_style style)
{
	struct scatterlist piece;
	static u8 counter;

	sg_init_table(&piece, 1);
	sg_dma_address(&piece) = buffer->addr + offset;
	sg_dma_len(&piece) = length;

	if (style == BEFORE_MAPPING)
		ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	if (!holds(ib_map_mr_sg(mr, &piece, 1, NULL, PAGE_SIZE) == 1))
		return false;
	if (style == AFTER_MAPPING)
		ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	if (style == FROM_A_COUNTER)
		ib_update_fast_reg_key(mr, counter++);

	*wr = (struct ib_reg_wr){
		.wr.opcode = IB_WR_REG_MR, .mr = mr, .key = mr->rkey, .access = READ_WRITE,
	};
	*grant = (struct grant){ mr->rkey, mr->iova, length, buffer->bytes + offset };
	return true;
}

bool register_now(struct ib_reg_wr *wr, struct grant *grant)
{
	wr->wr.send_flags = IB_SEND_SIGNALED;
	if (!post(&wr->wr) || !completes(rig.owner.sends, IB_WC_REG_MR))
		return false;
	grant->key = wr->mr->rkey;
	return true;
}

struct ib_send_wr invalidation(u32 key, int flags)
{
	return (struct ib_send_wr){
		.opcode = IB_WR_LOCAL_INV, .send_flags = flags, .ex.invalidate_rkey = key,
	};
}

bool post(struct ib_send_wr *wr)
{
	return holds(!ib_post_send(rig.owner.qp, wr, NULL));
}

/* Adds an empty send to the chain, as a message that names a key would be. */
bool post_with_a_send(struct ib_send_wr *wr)
{
	struct ib_send_wr send = { .opcode = IB_WR_SEND, .send_flags = IB_SEND_SIGNALED };
	struct ib_send_wr *last = wr;
	struct ib_recv_wr receive = {};
	bool posted;

	while (last->next)
		last = last->next;
	last->next = &send;
	posted = holds(!ib_post_recv(rig.owner.qp, &receive, NULL)) && post(wr);
	last->next = NULL;
	return posted;
}

bool await(struct ib_cq *cq, struct ib_wc *wc)
{
	unsigned long deadline = jiffies + WAIT_SECONDS * HZ;

	while (ib_poll_cq(cq, 1, wc) != 1) {
		if (!holds(time_before(jiffies, deadline)))
			return false;
		fsleep(50);
	}
	return true;
}

bool completes(struct ib_cq *cq, enum ib_wc_opcode opcode)
{
	struct ib_wc wc;

	return await(cq, &wc) && holds(wc.status == IB_WC_SUCCESS) && holds(wc.opcode == opcode);
}

bool send_arrives(void)
{
	return completes(rig.owner.receives, IB_WC_RECV) && completes(rig.owner.sends, IB_WC_SEND);
}

bool post_access(enum ib_wr_opcode opcode, const struct grant *grant, s64 offset, u32 length)
{
	struct ib_sge sge = { rig.peers_pages.addr, length, rig.pd->local_dma_lkey };
	struct ib_rdma_wr wr = {
		.wr = { .opcode = opcode, .send_flags = IB_SEND_SIGNALED, .sg_list = &sge,
			.num_sge = 1 },
		.remote_addr = grant->start + offset,
		.rkey = grant->key,
	};

	return holds(!ib_post_send(rig.peer.qp, &wr.wr, NULL));
}

bool is_allowed(enum ib_wr_opcode opcode, const struct grant *grant, s64 offset, u32 length)
{
	bool writing = opcode == IB_WR_RDMA_WRITE;
	u8 *source = writing ? rig.peers_pages.bytes : grant->bytes + offset;

	memset(source, get_random_u8(), length);
	get_random_bytes(source, min(length, 16));
	return post_access(opcode, grant, offset, length) &&
	       completes(rig.peer.sends, writing ? IB_WC_RDMA_WRITE : IB_WC_RDMA_READ) &&
	       holds(!memcmp(grant->bytes + offset, rig.peers_pages.bytes, length));
}

bool is_denied(enum ib_wr_opcode opcode, const struct grant *grant, s64 offset, u32 length)
{
	struct ib_wc wc;

	memset(grant->bytes + offset, GUARD, length);
	memset(rig.peers_pages.bytes, 0, length);
	return post_access(opcode, grant, offset, length) && await(rig.peer.sends, &wc) &&
	       holds(wc.status == IB_WC_REM_ACCESS_ERR) &&
	       holds(!memchr_inv(grant->bytes + offset, GUARD, length)) &&
	       holds(!memchr_inv(rig.peers_pages.bytes, 0, length)) && connect_peer();
}

bool key_works(const struct grant *grant)
{
	return is_allowed(IB_WR_RDMA_WRITE, grant, 0, grant->length) &&
	       is_allowed(IB_WR_RDMA_READ, grant, 0, grant->length);
}

bool key_is_dead(const struct grant *grant)
{
	return is_denied(IB_WR_RDMA_WRITE, grant, 0, grant->length) &&
	       is_denied(IB_WR_RDMA_READ, grant, 0, grant->length);
}
