/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The verbs layer: what the RDMA core sees. */
#ifndef MTHCA_VERBS_H
#define MTHCA_VERBS_H

#include <linux/xarray.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>
#include <rdma/mthca-abi.h>
#include <rdma/uverbs_ioctl.h>

#include "hw/cqe.h"
#include "res/hca.h"

struct mthca_cq;
struct mthca_qp;
struct mthca_srq;

/* All that differs between Tavor mode and mem-free in this layer. */
struct mthca_verbs_mode {
	const struct ib_device_ops data_path;
	bool av_by_pointer;
	bool revision_from_node_info;

	void (*publish_cq)(struct mthca_cq *cq, u32 consumed);
	u32 (*consumer_after_resize)(const struct mthca_cq *cq, u32 pending);
	void (*describe_qp)(const struct mthca_qp *qp, struct mthca_qpc *qpc, u32 schedule);
	void (*link_qp)(struct mthca_qp *qp);
	void (*describe_srq)(const struct mthca_srq *srq, union mthca_srqc *srqc);
	u32 (*srq_limit)(const union mthca_srqc *srqc);
	/* Rates are multiples of 2.5 Gb/s, and wanted is below the port's. */
	enum mthca_rate (*rate_code)(int wanted, int port_rate);
};

/* The block of a table that firmware last gave, good for one generation. */
struct mthca_smp_cache {
	union {
		u8 data[IB_SMP_DATA_SIZE];
		struct ib_port_info port_info;
		__be16 pkeys[IB_SMP_DATA_SIZE / sizeof(__be16)];
		__be64 guids[IB_SMP_DATA_SIZE / sizeof(__be64)];
	};
	u32 block;
	int generation;
};

struct mthca_port {
	struct mutex lock;		/* all below but rate and trap_agents */
	struct mthca_smp_cache info;
	struct mthca_smp_cache pkeys;
	struct mthca_smp_cache guids;
	struct ib_mad_agent *trap_agents[MTHCA_SPECIAL_TYPES];
	bool open;
	u16 sm_lid;
	u8 sm_sl;
	int rate;			/* multiples of 2.5 Gb/s */
};

/* What an administrator can change in a device, and expects to find after a reset. */
struct mthca_identity {
	char name[IB_DEVICE_NAME_MAX];
	char node_desc[IB_DEVICE_NODE_DESC_MAX];
	bool has_node_desc;
	u64 net_cookie;			/* a reference would keep the namespace from ending */
};

/* Lives from one reset of the card to the next. */
struct mthca_dev {
	struct ib_device ibdev;
	struct mthca_hca hca;
	const struct mthca_verbs_mode *mode;
	const char *hca_type;
	struct mthca_identity *identity;

	/* By table index. Event handlers look objects up under their EQ's lock. */
	struct xarray qps;
	struct xarray cqs;
	struct xarray srqs;
	struct mutex objects_lock;	/* removal from those, against notify_work */
	struct work_struct notify_work;
	unsigned long overflowed_eqs;
	bool death_announced;
	bool kernel_cq_failed;

	struct mthca_port ports[MTHCA_MAX_PORTS];
	atomic_t smp_generation;
	struct mutex desc_lock;		/* ibdev.node_desc */
	struct mutex trap_lock;		/* the ports' trap_agents */
	int client_err;
	struct ib_node_info node;
	struct dma_pool *av_pool;
};

struct mthca_ucontext {
	struct ib_ucontext ibcontext;
	struct mthca_uar uar;
	struct mutex lock;		/* regions, and their queues and offered */
	struct xarray regions;		/* by MPT index */
	bool warned_short_request;
};

struct mthca_pd {
	struct ib_pd ibpd;
	u32 pdn;
	struct mthca_mpt physical;	/* only for the kernel */
};

/* Pinned user memory and its translation. */
struct mthca_mapping {
	struct ib_umem *umem;
	struct mthca_mtt mtt;
	unsigned int page_shift;
};

struct mthca_mr {
	struct ib_mr ibmr;
	struct mthca_mpt mpt;
	struct mthca_mapping mapping;
	struct mthca_region region;
	struct mthca_ucontext *owner;
	int access;
	unsigned int queues;
	bool claimable;			/* a queue may claim it */
};

struct mthca_mw {
	struct ib_mw ibmw;
	struct mthca_mpt mpt;
};

struct mthca_ah {
	struct ib_ah ibah;
	struct mthca_av av;
	enum ib_rate rate;
	/* The copy that a Tavor-mode card reads, in host memory or else in DDR */
	u64 card_addr;
	struct mthca_av *host_copy;
	u32 ddr_index;
};

/* A queue's memory: the kernel's buffer, or a region of the owning process. */
struct mthca_queue_mem {
	struct mthca_buf buf;
	struct mthca_mr *mr;
	u32 lkey;
};

struct mthca_cq_ring {
	struct mthca_queue_mem mem;
	u32 entries;
};

struct mthca_cq {
	struct ib_cq ibcq;
	spinlock_t lock;		/* polling, and changes to the ring */
	struct mthca_cq_ring ring;
	struct mthca_cq_ring *next_ring;	/* during a resize */
	struct mthca_cqe *next;		/* the entry at consumer */
	u32 consumer;
	u32 cqn;
	struct xarray qps;		/* attached kernel QPs, by number */
	struct mthca_qp **recent_qps;	/* a cache of that, by low bits */
	u32 recent_mask;
	struct mthca_record consumer_record;
	struct mthca_record arm_record;
	u32 arm_sequence;
	bool armed;

	struct mutex resize_lock;	/* also keeps sweeps out of a resize */
	struct mthca_ucontext *owner;
	struct mthca_eq *eq;
	u32 pdn;

	/* Under the device's objects_lock */
	unsigned int work_queues;
	bool event_lost;
};

struct mthca_wq_shape {
	u32 slots;
	u32 shift;			/* log2 of the stride */
	u32 base;
	u32 max_sge;
};

struct mthca_qp_shape {
	struct mthca_wq_shape sq;
	struct mthca_wq_shape rq;
	u32 length;
	u32 max_inline;
};

/* What the host remembers about one WQE of a kernel queue. */
struct mthca_wqe_slot {
	u64 wr_id;
	struct mthca_wqe_slot *next;	/* in a circle, or an SRQ's free list */
	struct mthca_wqe_header *wqe;
	u32 addr;			/* of the WQE, as the card names it */
	u32 ordinal;			/* the queue's posted count, with this one */
};

/* Posting owns posted, head and last_wqe; the CQ's lock covers retirement. */
struct mthca_wq {
	spinlock_t lock;		/* posting */
	struct mthca_wq_shape shape;
	u32 posted;
	u32 retired;
	struct mthca_wqe_slot *head;
	struct mthca_wqe_header *last_wqe;
	struct mthca_wqe_slot *last_retired;
	struct mthca_wqe_slot *slots;
	struct mthca_record record;
};

/* What the card cannot hold, or not exactly. */
struct mthca_qp_settings {
	int access;
	u32 qkey;
	u16 pkey_index;
	u8 requester_depth;
	u8 responder_depth;
	u8 rate;
	u8 alt_rate;
	u8 alt_port;
	bool drain_event;
};

struct mthca_qp {
	struct ib_qp ibqp;
	struct mthca_wq sq;
	struct mthca_wq rq;
	struct mthca_queue_mem mem;
	u32 qpn;
	enum mthca_service service;
	enum ib_qp_state state;
	u8 port;
	bool signal_all;
	bool last_wqe_reported;

	struct mutex lock;		/* state, settings and memberships */
	struct mthca_qp_settings settings;
	struct list_head memberships;
	struct mthca_ucontext *owner;
	u32 max_inline;

	/* Special QPs build their own packet headers. */
	struct mthca_buf headers;
	u32 send_psn;
};

struct mthca_srq {
	struct ib_srq ibsrq;
	spinlock_t lock;		/* the free list and posting */
	struct mthca_wq_shape shape;
	struct mthca_queue_mem mem;
	struct mthca_wqe_slot *slots;
	struct mthca_wqe_slot *first_free;
	struct mthca_wqe_slot *last_free;
	u32 posted;
	struct mthca_wqe_header *last_wqe;
	struct mthca_record record;
	u32 srqn;
	struct mthca_ucontext *owner;
};

#define to_mthca_dev(ptr)	container_of(ptr, struct mthca_dev, ibdev)
#define to_mthca_pd(ptr)	container_of(ptr, struct mthca_pd, ibpd)
#define to_mthca_mr(ptr)	container_of(ptr, struct mthca_mr, ibmr)
#define to_mthca_mw(ptr)	container_of(ptr, struct mthca_mw, ibmw)
#define to_mthca_ah(ptr)	container_of(ptr, struct mthca_ah, ibah)
#define to_mthca_cq(ptr)	container_of(ptr, struct mthca_cq, ibcq)
#define to_mthca_qp(ptr)	container_of(ptr, struct mthca_qp, ibqp)
#define to_mthca_srq(ptr)	container_of(ptr, struct mthca_srq, ibsrq)
#define to_mthca_ucontext(ptr)	container_of(ptr, struct mthca_ucontext, ibcontext)
#define hca_to_dev(ptr)		container_of(ptr, struct mthca_dev, hca)

/* Evaluates to @err, and says why through dynamic debug. */
#define mthca_refuse(ibdev, err, fmt, ...)		\
({							\
	ibdev_dbg(ibdev, fmt, ##__VA_ARGS__);		\
	(err);						\
})

#define mthca_refuse_udata(ibdev, err) \
	mthca_refuse(ibdev, err, "%s: the provider's private data is unusable\n", __func__)

static inline struct mthca_hca *to_hca(struct ib_device *ibdev)
{
	return &to_mthca_dev(ibdev)->hca;
}

/* NULL for a kernel consumer. */
static inline struct mthca_ucontext *mthca_caller(struct ib_udata *udata)
{
	return rdma_udata_to_drv_context(udata, struct mthca_ucontext, ibcontext);
}

static inline struct mthca_uar *mthca_uar_of(struct ib_device *ibdev, struct mthca_ucontext *owner)
{
	return owner ? &owner->uar : &to_hca(ibdev)->uar;
}

static inline struct mthca_port *mthca_port(struct mthca_dev *dev, u32 port_num)
{
	return &dev->ports[port_num - 1];
}

static __always_inline u32 mthca_slot_addr(const struct mthca_wq_shape *shape, u32 slot)
{
	return shape->base + (slot << shape->shift);
}

static __always_inline struct mthca_wqe_header *
mthca_wqe_at(const struct mthca_queue_mem *mem, const struct mthca_wq_shape *shape, u32 slot)
{
	return mthca_buf_at(&mem->buf, mthca_slot_addr(shape, slot));
}

static __always_inline u32 mthca_slot_after(const struct mthca_wq_shape *shape, u32 slot)
{
	return slot + 1 == shape->slots ? 0 : slot + 1;
}

static __always_inline struct mthca_cqe *mthca_cqe_at(const struct mthca_cq_ring *ring, u32 count)
{
	return mthca_buf_at(&ring->mem.buf,
			    (count & (ring->entries - 1)) * sizeof(struct mthca_cqe));
}

static __always_inline void mthca_cq_seek(struct mthca_cq *cq, u32 consumer)
{
	WRITE_ONCE(cq->consumer, consumer);
	cq->next = mthca_cqe_at(&cq->ring, consumer);
}

static __always_inline bool mthca_cqe_ready(const struct mthca_cqe *cqe)
{
	return !(READ_ONCE(cqe->owner) & MTHCA_CQE_DEVICE_OWNED);
}

static __always_inline bool mthca_cqe_is_send(const struct mthca_cqe *cqe)
{
	if (unlikely(cqe->opcode >= MTHCA_CQE_RECV_ERROR))
		return cqe->opcode == MTHCA_CQE_SEND_ERROR;
	return cqe->queue & MTHCA_CQE_IS_SEND;
}

/* The predecessor of the first WQE is the last slot. */
static inline void mthca_wq_rewind(struct mthca_wq *wq)
{
	wq->posted = 0;
	wq->retired = 0;
	if (wq->shape.slots) {
		wq->head = wq->slots;
		wq->last_retired = &wq->slots[wq->shape.slots - 1];
		wq->last_wqe = wq->last_retired->wqe;
	}
	if (wq->record.cpu)
		WRITE_ONCE(wq->record.cpu->counter, 0);
}

static __always_inline void mthca_srq_link(struct mthca_wqe_slot *slot, struct mthca_wqe_slot *next)
{
	slot->next = next;
	slot->wqe->link_addr = cpu_to_be32(next->addr | MTHCA_LINK_RECV_ONE);
}

/* Called with interrupts off. */
static __always_inline void mthca_srq_recycle(struct mthca_srq *srq, struct mthca_wqe_slot *slot)
{
	spin_lock(&srq->lock);
	mthca_srq_link(srq->last_free, slot);
	srq->last_free = slot;
	spin_unlock(&srq->lock);
}

/*
 * A dead card completes nothing, so software must tell consumers of new work.
 * Either this sees the death, or mthca_notify_work() sees the caller's stores.
 */
static __always_inline void mthca_notify_if_dead(struct mthca_dev *dev)
{
	if (unlikely(READ_ONCE(dev->hca.fw.dead)))
		queue_work(system_long_wq, &dev->notify_work);
}

/* modes.c */
extern const struct mthca_verbs_mode mthca_tavor_verbs;
extern const struct mthca_verbs_mode mthca_memfree_verbs;

/* device.c, register.c */
extern struct ib_client mthca_client;
void mthca_dev_init(struct mthca_dev *dev);
void mthca_set_ops(struct mthca_dev *dev);
struct net *mthca_get_net(const struct mthca_identity *identity);
int mthca_register_device(struct mthca_hca *hca);
void mthca_unregister_device(struct mthca_hca *hca);
void mthca_format_version(u64 version, char *text);

/* event.c */
extern const struct mthca_listener mthca_verbs_listener;
void mthca_notify_work(struct work_struct *work);
void mthca_report_port_event(struct mthca_dev *dev, u32 port_num, enum ib_event_type type);
void mthca_qp_count_on_cqs(struct mthca_qp *qp, int change);
void mthca_unpublish(struct mthca_dev *dev, struct xarray *objects, u32 index);

/* port.c, mad.c, trap.c */
int mthca_smp_get(struct mthca_dev *dev, u32 port_num, __be16 attr, u32 modifier,
		  void *data, size_t size);
int mthca_read_port_info(struct mthca_dev *dev, u32 port_num, struct ib_port_info *info);
void mthca_tables_changed(struct mthca_dev *dev);
int mthca_open_port(struct mthca_dev *dev, u32 port_num);
void mthca_close_port(struct mthca_dev *dev, u32 port_num);
int mthca_start_traps(struct mthca_dev *dev);
void mthca_stop_traps(struct mthca_dev *dev);
void mthca_forward_trap(struct mthca_dev *dev, u32 port_num, const struct ib_mad *mad);

/* context.c, import.c, mr.c, mw.c, queue_mem.c */
struct mthca_alloc_ucontext_resp mthca_ucontext_resp(const struct mthca_hca *hca);
void mthca_enable_import(struct ib_device *ibdev);
int mthca_queue_mem_alloc(struct mthca_hca *hca, struct mthca_queue_mem *mem, u32 size, u32 pdn,
			  u32 flags);
int mthca_queue_mem_claim(struct mthca_ucontext *owner, struct mthca_queue_mem *mem, u32 lkey,
			  u32 size, u32 pdn, u32 flags);
void mthca_queue_mem_release(struct mthca_hca *hca, struct mthca_queue_mem *mem);
struct mthca_wqe_slot *mthca_alloc_slots(const struct mthca_queue_mem *mem,
					 const struct mthca_wq_shape *shape);

/* ah.c */
int mthca_encode_route(struct mthca_dev *dev, const struct rdma_ah_attr *attr, u32 port_num,
		       struct mthca_av *av);
void mthca_decode_route(struct mthca_dev *dev, const struct mthca_av *av, enum ib_rate rate,
			struct rdma_ah_attr *attr);

/* cq.c, poll.c */
bool mthca_cq_follow_resize(struct mthca_cq *cq);
void mthca_cq_sweep(struct mthca_cq *cq, struct mthca_qp *qp);
int mthca_cq_attach(struct mthca_cq *cq, struct mthca_qp *qp);
void mthca_cq_detach(struct mthca_cq *cq, struct mthca_qp *qp);
bool mthca_cq_has_work(struct mthca_cq *cq);
int mthca_tavor_poll_cq(struct ib_cq *ibcq, int max, struct ib_wc *wc);
int mthca_memfree_poll_cq(struct ib_cq *ibcq, int max, struct ib_wc *wc);
int mthca_tavor_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);
int mthca_memfree_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);
void mthca_tavor_publish_cq(struct mthca_cq *cq, u32 consumed);
void mthca_memfree_publish_cq(struct mthca_cq *cq, u32 consumed);

/* shape.c */
int mthca_shape_qp(const struct mthca_hca *hca, enum mthca_service service, bool user,
		   const struct ib_qp_cap *want, struct mthca_qp_shape *shape);
int mthca_shape_srq(const struct mthca_hca *hca, const struct ib_srq_attr *want,
		    struct mthca_wq_shape *shape);
int mthca_shape_cq(const struct mthca_hca *hca, unsigned int cqe, u32 *entries);

/* qp.c, qp_modify.c, qp_query.c, mcast.c, srq.c */
void mthca_qp_capacity(const struct mthca_qp *qp, struct ib_qp_cap *cap);
int mthca_check_qp_change(struct mthca_qp *qp, const struct ib_qp_attr *attr, int mask,
			  enum ib_qp_state from, enum ib_qp_state to);
int mthca_qp_reset(struct mthca_qp *qp, bool destroying);
int mthca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata);
int mthca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_qp_init_attr *init);

/* send.c, recv.c, special.c */
#define MTHCA_HEADER_STRIDE	128

int mthca_tavor_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr);
int mthca_memfree_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			    const struct ib_send_wr **bad_wr);
int mthca_tavor_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr);
int mthca_memfree_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr);
int mthca_tavor_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			      const struct ib_recv_wr **bad_wr);
int mthca_memfree_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
				const struct ib_recv_wr **bad_wr);
void mthca_end_scatter_lists(struct mthca_wqe_header *wqe, const struct mthca_wq_shape *shape);
int mthca_write_special(struct mthca_qp *qp, const struct ib_send_wr *wr,
			struct mthca_wqe_header *wqe);
int mthca_enable_special_qps(struct mthca_hca *hca);
void mthca_disable_special_qps(struct mthca_hca *hca);

/* The operations that device.c hands to the RDMA core */
int mthca_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
		    struct ib_udata *udata);
int mthca_destroy_ah(struct ib_ah *ibah, u32 flags);
int mthca_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr);
int mthca_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata);
void mthca_dealloc_ucontext(struct ib_ucontext *ibcontext);
void mthca_disassociate_ucontext(struct ib_ucontext *ibcontext);
int mthca_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma);
int mthca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
int mthca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
int mthca_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		    struct uverbs_attr_bundle *attrs);
int mthca_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);
int mthca_resize_cq(struct ib_cq *ibcq, unsigned int cqe, struct ib_udata *udata);
int mthca_process_mad(struct ib_device *ibdev, int flags, u32 port_num,
		      const struct ib_wc *wc, const struct ib_grh *grh,
		      const struct ib_mad *in, struct ib_mad *out, size_t *out_size,
		      u16 *out_pkey_index);
int mthca_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
int mthca_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
struct ib_mr *mthca_get_dma_mr(struct ib_pd *pd, int access);
struct ib_mr *mthca_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				int access, struct ib_dmah *dmah, struct ib_udata *udata);
struct ib_mr *mthca_reg_user_mr_dmabuf(struct ib_pd *pd, u64 offset, u64 length, u64 iova, int fd,
				       int access, struct ib_dmah *dmah,
				       struct uverbs_attr_bundle *attrs);
struct ib_mr *mthca_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length,
				  u64 iova, int access, struct ib_pd *pd,
				  struct ib_udata *udata);
int mthca_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata);
int mthca_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata);
int mthca_dealloc_mw(struct ib_mw *ibmw);
int mthca_query_port(struct ib_device *ibdev, u32 port_num, struct ib_port_attr *attr);
int mthca_query_pkey(struct ib_device *ibdev, u32 port_num, u16 index, u16 *pkey);
int mthca_query_gid(struct ib_device *ibdev, u32 port_num, int index, union ib_gid *gid);
int mthca_modify_port(struct ib_device *ibdev, u32 port_num, int mask,
		      struct ib_port_modify *change);
int mthca_get_port_immutable(struct ib_device *ibdev, u32 port_num,
			     struct ib_port_immutable *immutable);
int mthca_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata);
int mthca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);
int mthca_fill_res_qp_entry(struct sk_buff *msg, struct ib_qp *ibqp);
int mthca_fill_res_cq_entry(struct sk_buff *msg, struct ib_cq *ibcq);
int mthca_fill_res_mr_entry(struct sk_buff *msg, struct ib_mr *ibmr);
int mthca_fill_res_srq_entry(struct sk_buff *msg, struct ib_srq *ibsrq);
int mthca_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
		     struct ib_udata *udata);
int mthca_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata);
int mthca_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
		     enum ib_srq_attr_mask mask, struct ib_udata *udata);
int mthca_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr);

#endif /* MTHCA_VERBS_H */
