/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The resource layer: one started card, its tables, memory and event queues. */
#ifndef MTHCA_HCA_H
#define MTHCA_HCA_H

#include <linux/io.h>
#include <linux/workqueue.h>

#include "fw/commands.h"
#include "hw/doorbell.h"
#include "params.h"
#include "res/ids.h"

#define MTHCA_MAX_PORTS		2
#define MTHCA_NUM_PDS		32768
#define MTHCA_NUM_EQS		32
#define MTHCA_SPECIAL_QPS	(MTHCA_SPECIAL_TYPES * MTHCA_MAX_PORTS)
#define MTHCA_UARC_SIZE		SZ_256K
#define MTHCA_UARC_PAGES	(MTHCA_UARC_SIZE / MTHCA_RECORD_PAGE_SIZE)
#define MTHCA_UARC_RECORDS	(MTHCA_UARC_PAGES * MTHCA_RECORDS_PER_PAGE)
#define MTHCA_ERROR_WORDS	64

/* The largest page that regions use. Its self-test needs twice as much, in one piece. */
#define MTHCA_MAX_PAGE_SIZE	SZ_2M

struct mthca_hca;

/* What the stock driver has never asked of a card (Documentation/driver.md). */
enum mthca_ability {
	MTHCA_LARGE_MTT,
	MTHCA_LARGE_PAGES,
	MTHCA_EXTRA_VECTORS,
	MTHCA_WINDOWS,
	MTHCA_REREGISTRATION,
	MTHCA_NOP_WQE,
	MTHCA_ABILITIES
};

/* Tables of equal size are placed in this order. */
enum mthca_table_id {
	MTHCA_TABLE_QPC,
	MTHCA_TABLE_EEC,
	MTHCA_TABLE_SRQC,
	MTHCA_TABLE_CQC,
	MTHCA_TABLE_EQPC,
	MTHCA_TABLE_EEEC,
	MTHCA_TABLE_EQC,
	MTHCA_TABLE_RDB,
	MTHCA_TABLE_MCG,
	MTHCA_TABLE_MPT,
	MTHCA_TABLE_MTT,
	MTHCA_TABLE_UAR_SCRATCH,
	MTHCA_TABLE_AV,
	MTHCA_TABLE_UARC,
	MTHCA_TABLES
};

struct mthca_table {
	u64 base;
	u64 size;		/* bytes of address space */
	u32 entries;		/* of RDB: QPs; of MTT: segments */
	u32 entry_size;
	u32 reserved;		/* leading entries that are firmware's */

	/* Host memory behind the table; NULL if it needs none. */
	struct mthca_icm **chunks;
	struct mutex lock;	/* chunks and their use counts */
	u32 chunk_size;
	u32 pinned;		/* leading entries that are always backed */
};

struct mthca_limits {
	u32 caps;		/* MTHCA_CAP_* */
	u32 link;		/* MTHCA_LIM_LINK, in place */
	u32 qp_wqes;
	u32 srq_wqes;
	u32 cq_entries;
	u32 wqe_size;
	u32 sges;
	u32 srq_sges;
	u32 requester_depth;
	u32 responder_depth;
	u32 reserved_pds;
	u32 min_page_shift;
	u32 log_mtt_entries;		/* mem-free */
	u16 rates;
	u16 gids;
	u16 pkeys;
	u8 ports;
	u8 ack_delay;
};

struct mthca_mtt {
	u32 segment;
	u32 segments;
	u32 entries;
};

struct mthca_mpt {
	u32 key;
	u32 table_key;
	bool enabled;
};

/* What an MPT entry says. Without an MTT it is physical, or a window. */
struct mthca_region {
	u32 pdn;
	u32 flags;		/* MTHCA_MPT_* */
	u64 start;
	u64 length;
	const struct mthca_mtt *mtt;
	unsigned int page_shift;
	bool user;			/* may not use the kernel's reserve of keys */
};

struct mthca_page {
	void *cpu;
	dma_addr_t dma;
};

/* Zeroed DMA memory, a page at a time. A queue also has a key for it. */
struct mthca_buf {
	struct mthca_page *pages;
	u32 npages;
	struct mthca_mtt mtt;
	struct mthca_mpt mpt;
};

struct mthca_record {
	struct mthca_db_record *cpu;	/* kernel queues only */
	u32 index;
	bool allocated;
};

struct mthca_uar {
	u32 index;
	struct mutex lock;		/* pages */
	struct mthca_record_page *pages[MTHCA_UARC_PAGES];
};

/* Vector 0 takes completions, as do those from MTHCA_VECTOR_EXTRA up. */
enum mthca_vector {
	MTHCA_VECTOR_COMPLETION,
	MTHCA_VECTOR_ASYNC,
	MTHCA_VECTOR_COMMAND,
	MTHCA_VECTOR_EXTRA,
};

struct mthca_eq {
	struct mthca_hca *hca;
	spinlock_t lock;		/* held while its events are handled */
	struct mthca_buf buf;
	u32 entries;			/* 0 until it is made */
	u32 consumer;
	u32 eqn;
	u32 cqs;
	u32 false_alarms;		/* in a row */
	bool throttled;			/* a false alarm delays arming by a tick */
	struct delayed_work arm_work;
	int irq;			/* 0 if it has none of its own */
	char name[48];
};

/* The layer above. Called in interrupt context, under the EQ's lock. */
struct mthca_listener {
	void (*completion)(struct mthca_eq *eq, u32 cqn);
	void (*async)(struct mthca_hca *hca, const struct mthca_eqe *eqe);
	void (*overflow)(struct mthca_eq *eq);
};

/* All that differs between Tavor mode and mem-free below the verbs. */
struct mthca_mode {
	bool uses_icm;
	bool pow2_queues;
	u8 key_rotation;
	u32 uarc_size;

	int (*start)(struct mthca_hca *hca);
	void (*stop)(struct mthca_hca *hca);
	void (*read_limits)(struct mthca_hca *hca, const struct mthca_query_limits *raw);
	int (*attach_tables)(struct mthca_hca *hca);
	void (*detach_tables)(struct mthca_hca *hca);
	void (*describe_hca)(const struct mthca_hca *hca, struct mthca_init_hca *init);
	int (*write_mtt)(struct mthca_hca *hca, u64 first, const __be64 *entries, u32 count);

	void (*describe_eq)(const struct mthca_hca *hca, struct mthca_eqc *eqc);
	void (*publish_eq)(struct mthca_eq *eq);
	void (*arm_eqs)(struct mthca_hca *hca, unsigned long eqns);
	u32 (*interrupting_eqs)(struct mthca_hca *hca);
	void (*ack_completion)(struct mthca_eq *eq, u32 cqn);
};

struct mthca_hca {
	/* Set before the first stage. */
	struct pci_dev *pdev;
	const struct mthca_mode *mode;
	const struct mthca_listener *listener;
	struct mthca_sizes sizes;
	bool sinai;
	unsigned long forbidden;	/* abilities, by bit */
	struct mthca_fw fw;

	unsigned long on_trial;		/* what to do without, should this start fail now */
	unsigned long passed, failed;	/* their trials */
	unsigned long page_sizes;	/* that regions may use, by bit */

	void __iomem *doorbells;	/* the kernel's UAR */
	spinlock_t doorbell_lock;	/* joins the halves on 32-bit hosts */

	struct mthca_answers answers;
	struct mthca_limits limits;
	char board_id[MTHCA_BOARD_ID_LEN + 1];
	u32 revision;
	u8 int_pin;
	bool sinai_keys;

	/* Room for the tables, in DDR or ICM, and how much of it they take. */
	u64 space_start;
	u64 space_size;
	u64 space_used;
	struct mthca_table tables[MTHCA_TABLES];
	unsigned int segment_shift;

	/* Tavor mode, where the host can reach them */
	void __iomem *ddr_mtts;
	void __iomem *ddr_avs;
	/* Mem-free */
	struct mthca_icm *firmware_area;
	struct mthca_icm *aux_area;
	void __iomem *eq_arm;
	void __iomem *eq_consumers;
	bool lam;

	struct mthca_ids pds, uars, keys, qps, cqs, srqs, avs, mcgs;
	struct mthca_runs segments;
	struct mutex mcg_lock;		/* the multicast table */
	struct mthca_uar uar;
	u32 pdn;			/* for the driver's own rings */
	struct mthca_mpt physical;
	u32 first_special_qpn;

	void __iomem *clear_int;
	struct mutex eq_lock;		/* making EQs, and their CQ counts */
	struct mthca_eq eqs[MTHCA_NUM_EQS];
	struct mthca_eq *command_eq;	/* another one only during a self-test */
	unsigned int vectors;
	bool msix;
	char intx_name[32];

	struct delayed_work health_work;
	void __iomem *error_buffer;
	u32 error_words;
	u32 error_report[MTHCA_ERROR_WORDS];
};

static inline bool mthca_may_use(const struct mthca_hca *hca, enum mthca_ability ability)
{
	return !(hca->forbidden & BIT(ability));
}

/* Comes after all earlier stores to DMA memory, and stays inside any spinlock. */
static __always_inline void mthca_ring_doorbell(struct mthca_hca *hca, u32 offset, u32 w0, u32 w1)
{
#ifdef CONFIG_64BIT
	writeq(swab64((u64)w0 << 32 | w1), hca->doorbells + offset);
#else
	unsigned long flags;

	spin_lock_irqsave(&hca->doorbell_lock, flags);
	writel(swab32(w0), hca->doorbells + offset);
	writel(swab32(w1), hca->doorbells + offset + sizeof(w0));
	spin_unlock_irqrestore(&hca->doorbell_lock, flags);
#endif
}

/* Queue entries are a power of two in size, so none straddles two pages. */
static __always_inline void *mthca_buf_at(const struct mthca_buf *buf, u32 offset)
{
	return buf->pages[offset >> PAGE_SHIFT].cpu + offset_in_page(offset);
}

static inline dma_addr_t mthca_buf_dma(const struct mthca_buf *buf, u32 offset)
{
	return buf->pages[offset >> PAGE_SHIFT].dma + offset_in_page(offset);
}

static inline u64 mthca_table_addr(const struct mthca_hca *hca, enum mthca_table_id id, u32 index)
{
	return hca->tables[id].base + (u64)index * hca->tables[id].entry_size;
}

#define MTHCA_VERSION(major, minor, subminor) \
	((u64)(major) << 32 | (u64)(minor) << 16 | (subminor))

static inline u64 mthca_firmware_version(const struct mthca_hca *hca)
{
	return MTHCA_VERSION(be16_to_cpu(hca->answers.fw.major), be16_to_cpu(hca->answers.fw.minor),
			     be16_to_cpu(hca->answers.fw.subminor));
}

/* Firmware's logarithms can be anything. */
static inline u32 mthca_pow2_capped(u32 log, u32 max_log)
{
	return 1U << min(log, max_log);
}

/* tavor.c, memfree.c */
extern const struct mthca_mode mthca_tavor_mode;
extern const struct mthca_mode mthca_memfree_mode;

/* hca.c */
void __iomem *mthca_fw_reg_addr(struct mthca_hca *hca, __be64 bus_addr, u32 size);
int mthca_plan_tables(struct mthca_hca *hca);
int mthca_open_hca(struct mthca_hca *hca);
void mthca_close_hca(struct mthca_hca *hca);
int mthca_init_allocators(struct mthca_hca *hca);
void mthca_cleanup_allocators(struct mthca_hca *hca);
int mthca_create_physical_region(struct mthca_hca *hca, struct mthca_mpt *mpt, u32 pdn);
int mthca_init_kernel_uar(struct mthca_hca *hca);
void mthca_cleanup_kernel_uar(struct mthca_hca *hca);

/* limits.c, layout.c */
int mthca_read_limits(struct mthca_hca *hca, const struct mthca_query_limits *raw);
int mthca_lay_out(struct mthca_hca *hca, u64 ram_pages);

/* icm.c */
enum mthca_icm_use {
	MTHCA_ICM_FIRMWARE,		/* for firmware's own code and data */
	MTHCA_ICM_AUX,			/* for its map of the rest */
	MTHCA_ICM_TABLE,
};

struct mthca_icm *mthca_icm_alloc(struct mthca_hca *hca, enum mthca_icm_use use, u64 addr,
				  size_t size);
void mthca_icm_free(struct mthca_hca *hca, struct mthca_icm *icm);
int mthca_table_init(struct mthca_hca *hca, enum mthca_table_id id, u32 chunk_size, u32 pinned);
void mthca_table_cleanup(struct mthca_hca *hca, enum mthca_table_id id);
int mthca_table_get(struct mthca_hca *hca, enum mthca_table_id id, u32 first, u32 count);
void mthca_table_put(struct mthca_hca *hca, enum mthca_table_id id, u32 first, u32 count);
void mthca_table_write(struct mthca_table *table, u64 offset, const __be64 *words, u32 count);

/* memory.c */
struct mthca_mtt_writer {
	struct mthca_hca *hca;
	__be64 *batch;
	u64 first;
	u32 count;
	u32 room;
	int err;
};

int mthca_mtt_alloc(struct mthca_hca *hca, struct mthca_mtt *mtt, size_t entries, bool user);
void mthca_mtt_free(struct mthca_hca *hca, struct mthca_mtt *mtt);
void mthca_mtt_begin(struct mthca_mtt_writer *writer, struct mthca_hca *hca,
		     const struct mthca_mtt *mtt);
void mthca_mtt_append(struct mthca_mtt_writer *writer, dma_addr_t page);
int mthca_mtt_end(struct mthca_mtt_writer *writer);
int mthca_mpt_create(struct mthca_hca *hca, struct mthca_mpt *mpt,
		     const struct mthca_region *region);
int mthca_mpt_enable(struct mthca_hca *hca, struct mthca_mpt *mpt,
		     const struct mthca_region *region);
int mthca_mpt_disable(struct mthca_hca *hca, struct mthca_mpt *mpt);
int mthca_mpt_destroy(struct mthca_hca *hca, struct mthca_mpt *mpt);
void mthca_mpt_revoke(struct mthca_hca *hca, struct mthca_mpt *mpt);
u32 mthca_key_index(const struct mthca_hca *hca, u32 key);

/* buf.c */
int mthca_buf_alloc(struct mthca_hca *hca, struct mthca_buf *buf, size_t size);
int mthca_buf_alloc_queue(struct mthca_hca *hca, struct mthca_buf *buf, size_t size, u32 pdn,
			  u32 flags);
void mthca_buf_free(struct mthca_hca *hca, struct mthca_buf *buf);

/* uar.c */
int mthca_uar_alloc(struct mthca_hca *hca, struct mthca_uar *uar);
void mthca_uar_free(struct mthca_hca *hca, struct mthca_uar *uar);
int mthca_uar_grow(struct mthca_hca *hca, struct mthca_uar *uar, bool low, u64 user_page);
int mthca_record_alloc(struct mthca_hca *hca, struct mthca_record *record,
		       enum mthca_record_type type, u32 number);
int mthca_record_bind(struct mthca_hca *hca, struct mthca_uar *uar, struct mthca_record *record,
		      u32 index, u64 user_page);
u32 mthca_record_tag(const struct mthca_uar *uar, const struct mthca_record *record);
void mthca_record_free(struct mthca_uar *uar, struct mthca_record *record);

/* eq.c, irq.c */
u32 mthca_eq_entries(const struct mthca_hca *hca, unsigned int vector);
int mthca_eq_enable(struct mthca_eq *eq, unsigned int vector, u32 ring_addr);
int mthca_eq_create(struct mthca_hca *hca, unsigned int vector);
void mthca_eq_destroy(struct mthca_eq *eq);
bool mthca_eq_drain(struct mthca_eq *eq);
bool mthca_eq_poll(struct mthca_eq *eq);
void mthca_eq_sync(struct mthca_eq *eq);
bool mthca_eq_has_room(const struct mthca_eq *eq);
int mthca_eq_open(struct mthca_hca *hca, unsigned int vector);
void mthca_eq_close(struct mthca_eq *eq);
int mthca_start_events(struct mthca_hca *hca);
void mthca_stop_events(struct mthca_hca *hca);
struct mthca_eq *mthca_eq_get(struct mthca_hca *hca, unsigned int comp_vector);
void mthca_eq_put(struct mthca_eq *eq);

static inline unsigned int mthca_comp_vectors(const struct mthca_hca *hca)
{
	return 1 + hca->vectors - MTHCA_VECTOR_EXTRA;
}

/* selftest.c */
int mthca_run_self_tests(struct mthca_hca *hca);

/* mcg.c */
int mthca_mcg_attach(struct mthca_hca *hca, const u8 *gid, u32 qpn, bool user);
void mthca_mcg_detach(struct mthca_hca *hca, const u8 *gid, u32 qpn);

/* health.c */
int mthca_start_health(struct mthca_hca *hca);
void mthca_stop_health(struct mthca_hca *hca);
void mthca_check_health(struct mthca_hca *hca);

#endif /* MTHCA_HCA_H */
