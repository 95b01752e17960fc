// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A kernel consumer that meters post and poll on whichever driver has mthca0,
 * while it is being loaded. QPs are connected to themselves. Every round sends
 * a list through the next QP in turn, and each case meters one step of that.
 */
#include <linux/delay.h>
#include <linux/module.h>
#include <rdma/ib_verbs.h>

#include "marks.h"

MODULE_DESCRIPTION("Instruction counts of the kernel verbs");
MODULE_LICENSE("Dual BSD/GPL");

#define PORT		1
#define QKEY		1
#define MAX_QPS		8
#define MAX_LIST	16
#define DEPTH		32
#define CQ_ENTRIES	63
#define PAYLOAD		16
#define ROUNDS		256
#define WAIT_SECONDS	60

enum step { POST_SEND, POST_RECV, POLL_SEND, POLL_RECV, IDLE, ARM };

static const struct bench_case {
	const char *name;
	enum step metered;
	int list;
	enum ib_qp_type type;
	enum ib_wr_opcode opcode;
	bool shared;
	int extra_sges;
} cases[] = {
	{ "send", POST_SEND, 1, IB_QPT_RC, IB_WR_SEND },
	{ "RDMA write", POST_SEND, 1, IB_QPT_RC, IB_WR_RDMA_WRITE },
	{ "RDMA read", POST_SEND, 1, IB_QPT_RC, IB_WR_RDMA_READ },
	{ "UD send", POST_SEND, 1, IB_QPT_UD, IB_WR_SEND },
	{ "receive", POST_RECV, 1, IB_QPT_RC, IB_WR_SEND },
	{ "SRQ receive", POST_RECV, 1, IB_QPT_RC, IB_WR_SEND, true },
	{ "poll one send", POLL_SEND, 1, IB_QPT_RC, IB_WR_SEND },
	{ "poll one receive", POLL_RECV, 1, IB_QPT_RC, IB_WR_SEND },
	{ "poll one UD receive", POLL_RECV, 1, IB_QPT_UD, IB_WR_SEND },
	{ "poll one SRQ receive", POLL_RECV, 1, IB_QPT_RC, IB_WR_SEND, true },
	{ "empty poll", IDLE, 1, IB_QPT_RC, IB_WR_SEND },
	{ "16 sends", POST_SEND, 16, IB_QPT_RC, IB_WR_SEND },
	{ "16 receives", POST_RECV, 16, IB_QPT_RC, IB_WR_SEND },
	{ "16 SRQ receives", POST_RECV, 16, IB_QPT_RC, IB_WR_SEND, true },
	{ "poll 16 sends", POLL_SEND, 16, IB_QPT_RC, IB_WR_SEND },
	{ "poll 16 receives", POLL_RECV, 16, IB_QPT_RC, IB_WR_SEND },
	{ "send with immediate", POST_SEND, 1, IB_QPT_RC, IB_WR_SEND_WITH_IMM },
	{ "2-entry send", POST_SEND, 1, IB_QPT_RC, IB_WR_SEND, false, 1 },
	{ "2-entry UD send", POST_SEND, 1, IB_QPT_UD, IB_WR_SEND, false, 1 },
	{ "2-entry receive", POST_RECV, 1, IB_QPT_RC, IB_WR_SEND, false, 1 },
	{ "16 2-entry writes", POST_SEND, 16, IB_QPT_RC, IB_WR_RDMA_WRITE, false, 1 },
	{ "16 2-entry reads", POST_SEND, 16, IB_QPT_RC, IB_WR_RDMA_READ, false, 1 },
	{ "16 2-entry receives", POST_RECV, 16, IB_QPT_RC, IB_WR_SEND, false, 1 },
	{ "arm", ARM, 1, IB_QPT_RC, IB_WR_SEND },
};

static const struct bench_case *bench;
static struct ib_device *device;
static struct rdma_ah_attr path;
static struct ib_pd *pd;
static struct ib_ah *ah;
static struct ib_cq *send_cq, *recv_cq;
static struct ib_srq *srq;
static struct ib_qp *qps[MAX_QPS];
static dma_addr_t buffer;
static struct ib_wc wcs[MAX_LIST];

/* An interrupt's instructions must not be counted. */
#define METERED(call) ({			\
	int result;				\
						\
	local_irq_disable();			\
	mark(MARK_START);			\
	result = (call);			\
	mark(MARK_STOP);			\
	local_irq_enable();			\
	result;					\
})

#define STEP(step, call) (bench->metered == (step) ? METERED(call) : (call))

static int connect_to_itself(struct ib_qp *qp)
{
	bool rc = qp->qp_type == IB_QPT_RC;
	const int masks[] = {
		[IB_QPS_INIT] = IB_QP_PKEY_INDEX | IB_QP_PORT |
				(rc ? IB_QP_ACCESS_FLAGS : IB_QP_QKEY),
		[IB_QPS_RTR] = rc ? IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
				    IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER : 0,
		[IB_QPS_RTS] = IB_QP_SQ_PSN | (rc ? IB_QP_TIMEOUT | IB_QP_RETRY_CNT |
					       IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC : 0),
	};
	struct ib_qp_attr attr = {
		.port_num = PORT,
		.qkey = QKEY,
		.qp_access_flags = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE,
		.ah_attr = path,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
	};
	int err = 0;

	for (attr.qp_state = IB_QPS_INIT; attr.qp_state <= IB_QPS_RTS && !err; attr.qp_state++)
		err = ib_modify_qp(qp, &attr, IB_QP_STATE | masks[attr.qp_state]);
	return err;
}

static int create_qp(struct ib_qp **qp)
{
	struct ib_qp_init_attr attr = {
		.send_cq = send_cq,
		.recv_cq = recv_cq,
		.srq = bench->shared ? srq : NULL,
		.cap = { DEPTH, DEPTH, 2, 2 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = bench->type,
	};

	*qp = ib_create_qp(pd, &attr);
	return IS_ERR(*qp) ? PTR_ERR(*qp) : connect_to_itself(*qp);
}

static noinline int post_recvs(struct ib_qp *qp, int count)
{
	static struct ib_recv_wr wrs[MAX_LIST];
	struct ib_sge sge = { buffer, PAGE_SIZE, pd->local_dma_lkey };
	struct ib_sge sges[] = { sge, sge };
	const struct ib_recv_wr *bad;
	int i;

	for (i = 0; i < count; i++)
		wrs[i] = (struct ib_recv_wr){
			.next = i + 1 < count ? &wrs[i + 1] : NULL,
			.sg_list = sges,
			.num_sge = 1 + bench->extra_sges,
		};
	return qp->srq ? STEP(POST_RECV, ib_post_srq_recv(qp->srq, wrs, &bad)) :
			 STEP(POST_RECV, ib_post_recv(qp, wrs, &bad));
}

static noinline int post_sends(struct ib_qp *qp, int count)
{
	static union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_ud_wr ud;
	} wrs[MAX_LIST];
	struct ib_sge sge = { buffer, PAYLOAD, pd->local_dma_lkey };
	struct ib_sge sges[] = { sge, sge };
	const struct ib_send_wr *bad;
	int i;

	for (i = 0; i < count; i++) {
		if (qp->qp_type == IB_QPT_UD)
			wrs[i].ud = (struct ib_ud_wr){
				.ah = ah, .remote_qpn = qp->qp_num, .remote_qkey = QKEY,
			};
		else
			wrs[i].rdma = (struct ib_rdma_wr){
				.remote_addr = buffer, .rkey = pd->unsafe_global_rkey,
			};
		wrs[i].wr = (struct ib_send_wr){
			.next = i + 1 < count ? &wrs[i + 1].wr : NULL,
			.sg_list = sges,
			.num_sge = 1 + bench->extra_sges,
			.opcode = bench->opcode,
			.send_flags = IB_SEND_SIGNALED,
		};
	}
	return STEP(POST_SEND, ib_post_send(qp, &wrs[0].wr, &bad));
}

static bool takes_receives(void)
{
	return bench->opcode == IB_WR_SEND || bench->opcode == IB_WR_SEND_WITH_IMM;
}

static int transfer(struct ib_qp *qp, int count)
{
	int err = takes_receives() ? post_recvs(qp, count) : 0;

	return err ?: post_sends(qp, count);
}

/* Waits until wcs has the whole list, @done of which is there already. */
static int reap(struct ib_cq *cq, int done)
{
	unsigned long deadline = jiffies + WAIT_SECONDS * HZ;

	while ((done += ib_poll_cq(cq, bench->list - done, wcs + done)) < bench->list) {
		if (time_after(jiffies, deadline))
			return -ETIMEDOUT;
		fsleep(100);
	}
	while (done--)
		if (wcs[done].status != IB_WC_SUCCESS)
			return -EIO;
	return 0;
}

static noinline int metered_poll(struct ib_cq *cq, int count)
{
	return METERED(ib_poll_cq(cq, count, wcs));
}

/* A poll that comes before the whole list has completed does not count: -EAGAIN. */
static int poll_list(struct ib_cq *cq, struct ib_cq *other)
{
	int done, err = reap(other, 0);

	if (err)
		return err;
	done = metered_poll(cq, bench->list);
	if (done == bench->list)
		return reap(cq, done);
	mark(MARK_FORGET);
	return reap(cq, done) ?: -EAGAIN;
}

static int run_round(int round, int qp_count)
{
	bool polling = bench->metered == POLL_SEND || bench->metered == POLL_RECV;
	int i, err = 0;

	/* What one poll takes comes from the QPs in turn. */
	for (i = 0; i < (polling ? bench->list : 1) && !err; i++)
		err = transfer(qps[(round + i) % qp_count], polling ? 1 : bench->list);
	if (err)
		return err;
	if (polling)
		return bench->metered == POLL_SEND ? poll_list(send_cq, recv_cq) :
						     poll_list(recv_cq, send_cq);

	err = reap(send_cq, 0) ?: takes_receives() ? reap(recv_cq, 0) : 0;
	if (!err && bench->metered == IDLE && metered_poll(send_cq, 1))
		return -EIO;
	if (!err && bench->metered == ARM)
		return METERED(ib_req_notify_cq(send_cq, IB_CQ_SOLICITED));
	return err;
}

static int run_case(int qp_count)
{
	int made, round = 0, tries = 0, err = 0;
	char label[LABEL_SIZE];

	for (made = 0; made < qp_count && !err; made++)
		err = create_qp(&qps[made]);
	while (!err && round < ROUNDS) {
		err = run_round(round, qp_count);
		if (err == -EAGAIN && ++tries < 16 * ROUNDS)
			err = 0;
		else
			round++;
	}
	while (made--)
		if (!IS_ERR(qps[made]))
			ib_destroy_qp(qps[made]);

	if (err)
		pr_err("%s on %d QPs: %pe\n", bench->name, qp_count, ERR_PTR(err));
	snprintf(label, sizeof(label), "%s/%d", bench->name, qp_count);
	mark_report(label);
	return err;
}

static int run_cases(void)
{
	int err = 0;

	for (bench = cases; bench < cases + ARRAY_SIZE(cases) && !err; bench++)
		err = run_case(1) ?: run_case(MAX_QPS);
	return err;
}

static int run_with_queues(void)
{
	struct ib_srq_init_attr srq_attr = { .attr = { DEPTH - 1, 2 } };
	struct ib_cq_init_attr cq_attr = { .cqe = CQ_ENTRIES };
	int err;

	ah = rdma_create_ah(pd, &path, RDMA_CREATE_AH_SLEEPABLE);
	send_cq = ib_create_cq(device, NULL, NULL, NULL, &cq_attr);
	recv_cq = ib_create_cq(device, NULL, NULL, NULL, &cq_attr);
	srq = ib_create_srq(pd, &srq_attr);

	err = PTR_ERR_OR_ZERO(ah) ?: PTR_ERR_OR_ZERO(send_cq) ?: PTR_ERR_OR_ZERO(recv_cq) ?:
	      PTR_ERR_OR_ZERO(srq) ?: run_cases();

	if (!IS_ERR(srq))
		ib_destroy_srq(srq);
	if (!IS_ERR(recv_cq))
		ib_destroy_cq(recv_cq);
	if (!IS_ERR(send_cq))
		ib_destroy_cq(send_cq);
	if (!IS_ERR(ah))
		rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
	return err;
}

static int run_on_device(void)
{
	struct ib_port_attr port;
	void *memory;
	int err;

	err = ib_query_port(device, PORT, &port);
	if (err)
		return err;
	path.type = RDMA_AH_ATTR_TYPE_IB;
	rdma_ah_set_dlid(&path, port.lid);
	rdma_ah_set_port_num(&path, PORT);

	pd = ib_alloc_pd(device, IB_PD_UNSAFE_GLOBAL_RKEY);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	memory = dma_alloc_coherent(device->dma_device, PAGE_SIZE, &buffer, GFP_KERNEL);
	err = memory ? run_with_queues() : -ENOMEM;
	if (memory)
		dma_free_coherent(device->dma_device, PAGE_SIZE, memory, buffer);
	ib_dealloc_pd(pd);
	return err;
}

static int __init run(void)
{
	int err;

	device = ib_device_get_by_name("mthca0", RDMA_DRIVER_MTHCA);
	if (!device)
		return -ENODEV;
	err = run_on_device();
	ib_device_put(device);
	return err;
}
module_init(run);

static void __exit unload(void)
{
}
module_exit(unload);
