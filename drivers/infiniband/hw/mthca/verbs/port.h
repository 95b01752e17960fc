/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Ports, and the tables that firmware's subnet management agent keeps for them. */
#ifndef MTHCA_VERBS_PORT_H
#define MTHCA_VERBS_PORT_H

#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#include "hw/cmd.h"

struct mthca_dev;

/*
 * The block of a table that was last read from firmware. It is valid while its
 * generation is the device's smp_generation.
 */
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
	struct mutex lock;		/* protects the members below, down to sm_sl */
	struct mthca_smp_cache info;
	struct mthca_smp_cache pkeys;
	struct mthca_smp_cache guids;
	bool open;
	u16 sm_lid;
	u8 sm_sl;
	int rate;			/* multiples of 2.5 Gb/s */
	struct ib_mad_agent *trap_agents[MTHCA_SPECIAL_TYPES];

	/* See mthca_report_pkey_change(). */
	atomic_t pkey_updates;
	bool pkey_updates_overlapped;

	/* Under the lock of &mthca_dev.contexts, whose status pages show them */
	u8 active_width;
	u8 active_speed;

	/* Under the lock of the asynchronous EQ */
	bool active;			/* by its last event */
	u32 events;
};

void mthca_report_port_event(struct mthca_dev *dev, u32 port_num, enum ib_event_type type);
void mthca_report_pkey_change(struct mthca_dev *dev, u32 port_num);
void mthca_core_event_done(struct ib_event_handler *handler, struct ib_event *event);
int mthca_smp_get(struct mthca_dev *dev, u32 port_num, __be16 attr, u32 modifier,
		  void *data, size_t size);
void mthca_tables_changed(struct mthca_dev *dev);
int mthca_read_port_info(struct mthca_dev *dev, u32 port_num, struct ib_port_info *info);
int mthca_query_port(struct ib_device *ibdev, u32 port_num, struct ib_port_attr *attr);
int mthca_query_pkey(struct ib_device *ibdev, u32 port_num, u16 index, u16 *pkey);
int mthca_query_gid(struct ib_device *ibdev, u32 port_num, int index, union ib_gid *gid);
int mthca_modify_port(struct ib_device *ibdev, u32 port_num, int mask,
		      struct ib_port_modify *change);
int mthca_get_port_immutable(struct ib_device *ibdev, u32 port_num,
			     struct ib_port_immutable *immutable);
int mthca_open_port(struct mthca_dev *dev, u32 port_num);
void mthca_close_port(struct mthca_dev *dev, u32 port_num);

#endif /* MTHCA_VERBS_PORT_H */
