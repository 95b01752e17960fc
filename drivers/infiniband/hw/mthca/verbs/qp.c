// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creating and destroying QPs. The card first hears of one when it leaves RESET. */
#include <linux/delay.h>
#include <linux/slab.h>

#include "res/icm.h"
#include "verbs/context.h"
#include "verbs/cq.h"
#include "verbs/device.h"
#include "verbs/fast_reg/fast_reg.h"
#include "verbs/lookup.h"
#include "verbs/post.h"
#include "verbs/qp.h"
#include "verbs/queue.h"
#include "verbs/shape.h"
#include "verbs/special.h"

#define DATAGRAM_OPCODES	(BIT(IB_WR_SEND) | BIT(IB_WR_SEND_WITH_IMM))
#define UC_OPCODES		(DATAGRAM_OPCODES | BIT(IB_WR_RDMA_WRITE) | \
				 BIT(IB_WR_RDMA_WRITE_WITH_IMM))
#define RC_OPCODES		(UC_OPCODES | BIT(IB_WR_RDMA_READ) | \
				 BIT(IB_WR_ATOMIC_CMP_AND_SWP) | BIT(IB_WR_ATOMIC_FETCH_AND_ADD))

static const u16 mthca_service_opcodes[] = {
	[MTHCA_SERVICE_RC] = RC_OPCODES,
	[MTHCA_SERVICE_UC] = UC_OPCODES,
	[MTHCA_SERVICE_UD] = DATAGRAM_OPCODES,
	[MTHCA_SERVICE_MLX] = DATAGRAM_OPCODES,
};

static const enum mthca_table_id qp_tables[] = {
	MTHCA_TABLE_QPC, MTHCA_TABLE_EQPC, MTHCA_TABLE_RDB,
};

static int mthca_qp_choose_service(struct mthca_qp *qp, const struct ib_qp_init_attr *init)
{
	struct ib_device *ibdev = qp->ibqp.device;

	if (init->create_flags || init->rwq_ind_tbl)
		return mthca_refuse(ibdev, -EOPNOTSUPP,
				    "create_qp: create_flags and RSS are not supported\n");

	switch (init->qp_type) {
	case IB_QPT_RC:
		qp->service = MTHCA_SERVICE_RC;
		break;
	case IB_QPT_UC:
		qp->service = MTHCA_SERVICE_UC;
		break;
	case IB_QPT_UD:
		qp->service = MTHCA_SERVICE_UD;
		break;
	case IB_QPT_SMI:
	case IB_QPT_GSI:
		if (qp->owner || !rdma_is_port_valid(ibdev, init->port_num))
			return mthca_refuse(ibdev, -EINVAL,
					    "create_qp: QP0 and QP1 are the kernel's, and need a port\n");
		qp->service = MTHCA_SERVICE_MLX;
		qp->port = init->port_num;
		break;
	default:
		return mthca_refuse(ibdev, -EOPNOTSUPP, "create_qp: type %d is not supported\n",
				    init->qp_type);
	}
	if (!init->send_cq || !init->recv_cq)
		return mthca_refuse(ibdev, -EINVAL, "create_qp: both queues need a CQ\n");
	return 0;
}

static int mthca_qp_alloc_number(struct mthca_hca *hca, struct mthca_qp *qp)
{
	int err;

	if (qp->service != MTHCA_SERVICE_MLX) {
		err = mthca_id_alloc(&hca->qps, &qp->qpn, qp->owner);
		qp->ibqp.qp_num = qp->qpn;
		return err;
	}
	qp->ibqp.qp_num = qp->ibqp.qp_type == IB_QPT_SMI ? MTHCA_SPECIAL_SMI : MTHCA_SPECIAL_GSI;
	qp->qpn = hca->first_special_qpn + qp->ibqp.qp_num * MTHCA_MAX_PORTS + qp->port - 1;
	return 0;
}

static void mthca_qp_free_number(struct mthca_hca *hca, struct mthca_qp *qp)
{
	if (qp->service != MTHCA_SERVICE_MLX)
		mthca_id_free(&hca->qps, qp->qpn);
}

static int mthca_wq_init(struct mthca_hca *hca, struct mthca_qp *qp, struct mthca_wq *wq,
			 struct ib_cq *ibcq, enum mthca_record_type type)
{
	int err;

	wq->slots = mthca_alloc_slots(&qp->mem, &wq->shape);
	if (!wq->slots)
		return -ENOMEM;
	mthca_wq_rewind(wq);
	err = mthca_record_alloc(hca, &wq->record, type, qp->qpn);
	if (err)
		goto err_free_slots;
	err = mthca_cq_attach(to_mthca_cq(ibcq), qp);
	if (err)
		goto err_free_record;
	return 0;

err_free_record:
	mthca_record_free(&hca->uar, &wq->record);
err_free_slots:
	kvfree(wq->slots);
	return err;
}

static void mthca_wq_cleanup(struct mthca_hca *hca, struct mthca_qp *qp, struct mthca_wq *wq,
			     struct ib_cq *ibcq)
{
	mthca_cq_detach(to_mthca_cq(ibcq), qp);
	mthca_record_free(&hca->uar, &wq->record);
	kvfree(wq->slots);
}

static __be32 mthca_next_wqe_addr(const struct mthca_wq *wq, u32 slot)
{
	return cpu_to_be32(mthca_slot_addr(&wq->shape, mthca_slot_after(&wq->shape, slot)));
}

/* Erratum: even the last receive posted needs a valid next address. */
static void mthca_tavor_link_qp(struct mthca_qp *qp)
{
	u32 slot;

	for (slot = 0; slot < qp->rq.shape.slots; slot++)
		mthca_wqe_at(&qp->mem, &qp->rq.shape, slot)->link_addr =
			mthca_next_wqe_addr(&qp->rq, slot) | cpu_to_be32(MTHCA_LINK_RECV_ONE);
}

static void mthca_memfree_link_qp(struct mthca_qp *qp)
{
	u32 slot;

	for (slot = 0; slot < qp->sq.shape.slots; slot++)
		mthca_wqe_at(&qp->mem, &qp->sq.shape, slot)->link_addr =
			mthca_next_wqe_addr(&qp->sq, slot);

	for (slot = 0; slot < qp->rq.shape.slots; slot++) {
		struct mthca_wqe_header *wqe = mthca_wqe_at(&qp->mem, &qp->rq.shape, slot);

		wqe->link_addr = mthca_next_wqe_addr(&qp->rq, slot);
		wqe->link_size = cpu_to_be32(1 + qp->rq.shape.max_sge);
		mthca_end_scatter_lists(wqe, &qp->rq.shape);
	}
}

static int mthca_qp_init_kernel(struct mthca_dev *dev, struct mthca_qp *qp, u32 length)
{
	struct mthca_hca *hca = &dev->hca;
	int err;

	err = mthca_queue_mem_alloc(hca, &qp->mem, length, to_mthca_pd(qp->ibqp.pd)->pdn, 0);
	if (err)
		return err;
	err = mthca_wq_init(hca, qp, &qp->sq, qp->ibqp.send_cq, MTHCA_RECORD_SQ);
	if (err)
		goto err_free_mem;
	err = mthca_wq_init(hca, qp, &qp->rq, qp->ibqp.recv_cq, MTHCA_RECORD_RQ);
	if (err)
		goto err_cleanup_sq;
	if (qp->service == MTHCA_SERVICE_MLX)
		err = mthca_buf_alloc(hca, &qp->headers, qp->sq.shape.slots * MTHCA_HEADER_STRIDE);
	else
		err = mthca_gate_add_qp(qp);
	if (err)
		goto err_cleanup_rq;

	if (hca->memfree)
		mthca_memfree_link_qp(qp);
	else
		mthca_tavor_link_qp(qp);
	return 0;

err_cleanup_rq:
	mthca_wq_cleanup(hca, qp, &qp->rq, qp->ibqp.recv_cq);
err_cleanup_sq:
	mthca_wq_cleanup(hca, qp, &qp->sq, qp->ibqp.send_cq);
err_free_mem:
	mthca_queue_mem_release(hca, &qp->mem);
	return err;
}

static int mthca_qp_init_user(struct mthca_hca *hca, struct mthca_qp *qp, u32 length,
			      struct ib_udata *udata)
{
	struct mthca_uar *uar = &qp->owner->uar;
	struct mthca_create_qp req;
	int err;

	err = ib_copy_validate_udata_in(udata, req, rq_db_index);
	if (err)
		return mthca_refuse_udata(qp->ibqp.device, err);
	err = ib_respond_empty_udata(udata);
	if (err)
		return mthca_refuse_udata(qp->ibqp.device, err);
	if (req.reserved)
		return mthca_refuse_udata(qp->ibqp.device, -EOPNOTSUPP);

	err = mthca_queue_mem_claim(qp->owner, &qp->mem, req.lkey, length,
				    to_mthca_pd(qp->ibqp.pd)->pdn, 0);
	if (err)
		return err;
	err = mthca_record_bind(hca, uar, &qp->sq.record, req.sq_db_index, req.sq_db_page);
	if (err)
		goto err_release_mem;
	err = mthca_record_bind(hca, uar, &qp->rq.record, req.rq_db_index, req.rq_db_page);
	if (err)
		goto err_free_record;
	return 0;

err_free_record:
	mthca_record_free(uar, &qp->sq.record);
err_release_mem:
	mthca_queue_mem_release(hca, &qp->mem);
	return err;
}

static void mthca_qp_free_bufs(struct mthca_hca *hca, struct mthca_qp *qp)
{
	if (qp->owner) {
		mthca_record_free(&qp->owner->uar, &qp->rq.record);
		mthca_record_free(&qp->owner->uar, &qp->sq.record);
	} else {
		mthca_buf_free(hca, &qp->headers);
		mthca_gate_remove_qp(qp);
		mthca_wq_cleanup(hca, qp, &qp->rq, qp->ibqp.recv_cq);
		mthca_wq_cleanup(hca, qp, &qp->sq, qp->ibqp.send_cq);
	}
	mthca_queue_mem_release(hca, &qp->mem);
}

static void mthca_qp_put_tables(struct mthca_hca *hca, u32 index, int tables)
{
	while (tables--)
		mthca_table_put(hca, qp_tables[tables], index, 1);
}

static int mthca_qp_get_tables(struct mthca_hca *hca, u32 index)
{
	int i, err = 0;

	for (i = 0; i < ARRAY_SIZE(qp_tables) && !err; i++) {
		err = mthca_table_get(hca, qp_tables[i], index, 1);
		if (err)
			mthca_qp_put_tables(hca, index, i);
	}
	return err;
}

void mthca_qp_capacity(const struct mthca_qp *qp, struct ib_qp_cap *cap)
{
	cap->max_send_wr = qp->sq.shape.slots;
	cap->max_recv_wr = qp->rq.shape.slots;
	cap->max_send_sge = qp->sq.shape.max_sge;
	cap->max_recv_sge = qp->rq.shape.max_sge;
	cap->max_inline_data = qp->max_inline;
}

static void mthca_qp_init(struct mthca_qp *qp, const struct ib_qp_init_attr *init,
			  const struct mthca_qp_shape *shape)
{
	mutex_init(&qp->lock);
	INIT_LIST_HEAD(&qp->memberships);
	spin_lock_init(&qp->sq.lock);
	spin_lock_init(&qp->rq.lock);
	qp->sq.shape = shape->sq;
	qp->rq.shape = shape->rq;
	qp->opcodes = mthca_service_opcodes[qp->service];
	if (mthca_may_send_with_invalidate(qp))
		qp->opcodes |= BIT(IB_WR_SEND_WITH_INV);
	qp->open_opcodes = qp->opcodes;
	qp->max_inline = shape->max_inline;
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->state = IB_QPS_RESET;
}

static int mthca_refuse_capacity(struct mthca_dev *dev, const struct ib_qp_cap *cap, int err)
{
	const struct mthca_limits *lim = &dev->hca.limits;

	return mthca_refuse(&dev->ibdev, err,
			    "create_qp: asked for %u/%u requests, %u/%u SGEs and %u inline bytes; the limits are %u requests, %u SGEs and %u bytes in a WQE\n",
			    cap->max_send_wr, cap->max_recv_wr, cap->max_send_sge,
			    cap->max_recv_sge, cap->max_inline_data, lim->qp_wqes, lim->sges,
			    lim->wqe_size);
}

int mthca_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca_dev(ibqp->device);
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	struct mthca_hca *hca = &dev->hca;
	struct mthca_qp_shape shape;
	u32 index;
	int err;

	qp->owner = mthca_caller(udata);
	err = mthca_qp_choose_service(qp, init);
	if (err)
		return err;
	err = mthca_admit_qp(qp, init);
	if (err)
		return err;
	err = mthca_shape_qp(hca, qp->service, qp->owner, &init->cap, &shape);
	if (err)
		return mthca_refuse_capacity(dev, &init->cap, err);
	err = mthca_qp_alloc_number(hca, qp);
	if (err)
		return mthca_refuse(ibqp->device, err,
				    "create_qp: no free QP number; see num_qp\n");

	mthca_qp_init(qp, init, &shape);
	index = mthca_id_index(&hca->qps, qp->qpn);
	/* Fails with -EBUSY for a special QP that exists already. */
	err = xa_insert(&dev->qps, index, qp, GFP_KERNEL);
	if (err)
		goto err_free_number;
	err = mthca_qp_get_tables(hca, index);
	if (err)
		goto err_unpublish;
	if (udata)
		err = mthca_qp_init_user(hca, qp, shape.length, udata);
	else
		err = mthca_qp_init_kernel(dev, qp, PAGE_ALIGN(shape.length));
	if (err)
		goto err_put_tables;

	mthca_qp_count_on_cqs(qp, 1);
	mthca_qp_capacity(qp, &init->cap);
	return 0;

err_put_tables:
	mthca_qp_put_tables(hca, index, ARRAY_SIZE(qp_tables));
err_unpublish:
	mthca_unpublish(dev, &dev->qps, index);
err_free_number:
	mthca_qp_free_number(hca, qp);
	return mthca_refuse(ibqp->device, err, "create_qp failed: %d\n", err);
}

/* If @must is set or the card is dead, a refusal halts the card, which ends the QP too. */
static int mthca_qp_take_back(struct mthca_qp *qp, bool must)
{
	struct mthca_fw *fw = &to_hca(qp->ibqp.device)->fw;
	int err;

	lockdep_assert_held(&qp->lock);
	if (qp->state == IB_QPS_RESET || qp->stopped)
		return 0;
	err = mthca_cmd_2rst(fw, qp->qpn, must);
	if (!err || !(must || mthca_fw_dead(fw)))
		return err;
	mthca_fw_kill(fw, "firmware would not release QP %#x", qp->qpn);
	return 0;
}

/**
 * mthca_stop_all_qps() - make sure that a dead card touches no consumer's buffer
 * @dev: the device, on which no QP can be started any longer
 *
 * Each QP gets the command now that its destruction would send later, because
 * consumers destroy nothing until their work has been flushed.
 *
 * Context: Process context. Takes &mthca_dev.objects_lock, and runs commands.
 */
void mthca_stop_all_qps(struct mthca_dev *dev)
{
	unsigned long index = 0;
	struct mthca_qp *qp;

	while (!mthca_fw_halted(&dev->hca.fw)) {
		guard(mutex)(&dev->objects_lock);
		qp = xa_find(&dev->qps, &index, ULONG_MAX, XA_PRESENT);
		if (!qp)
			return;
		/* This is against the lock order, so it must not wait. */
		if (!mutex_trylock(&qp->lock)) {
			fsleep(USEC_PER_MSEC);
			continue;
		}
		mthca_qp_take_back(qp, true);
		qp->stopped = true;
		mutex_unlock(&qp->lock);
		index++;
	}
}

/**
 * mthca_qp_reset() - take a QP from the card and drop its work
 * @qp: the QP
 * @destroying: the QP's memory is about to be freed, so a refusal stops the card
 *
 * A provider removes the QP's entries from its CQs by itself.
 *
 * Context: Process context. &mthca_qp.lock is held.
 * Return: 0, or a negative errno. It cannot fail if @destroying is set.
 */
int mthca_qp_reset(struct mthca_qp *qp, bool destroying)
{
	struct mthca_dev *dev = to_mthca_dev(qp->ibqp.device);
	int err;

	lockdep_assert_held(&qp->lock);
	if (qp->state == IB_QPS_RESET)
		return 0;
	mthca_gate_wait_open(qp);
	err = mthca_qp_take_back(qp, destroying);
	if (err)
		return err;
	WRITE_ONCE(qp->state, IB_QPS_RESET);
	/* Otherwise the port closes with mthca_disable_special_qps(). */
	if (qp->ibqp.qp_type == IB_QPT_SMI && !destroying)
		mthca_close_port(dev, qp->port);
	memset(&qp->settings, 0, sizeof(qp->settings));

	if (qp->owner)
		return 0;
	mthca_cq_sweep(to_mthca_cq(qp->ibqp.recv_cq), qp);
	if (qp->ibqp.send_cq != qp->ibqp.recv_cq)
		mthca_cq_sweep(to_mthca_cq(qp->ibqp.send_cq), qp);
	return 0;
}

int mthca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca_dev(ibqp->device);
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	u32 index = mthca_id_index(&dev->hca.qps, qp->qpn);

	/* Against a query by "rdma resource" that began before the QP left its list. */
	mutex_lock(&qp->lock);
	mthca_qp_reset(qp, true);
	mutex_unlock(&qp->lock);
	mthca_unpublish(dev, &dev->qps, index);
	mthca_qp_count_on_cqs(qp, -1);
	mthca_qp_free_bufs(&dev->hca, qp);
	mthca_qp_put_tables(&dev->hca, index, ARRAY_SIZE(qp_tables));
	/* An event that is still queued could reach the next QP at this index. */
	mthca_eq_poll(&dev->hca.eqs[MTHCA_VECTOR_ASYNC]);
	mthca_qp_free_number(&dev->hca, qp);
	return 0;
}
