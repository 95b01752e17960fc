/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR Linux-OpenIB) */
/*
 * Driver-private parts of the uverbs commands of InfiniHost adapters.
 *
 * Topspin and Cisco designed this ABI, and it has since been extended. The
 * header in which they published it, under the same licences, has these notices:
 *
 * Copyright (c) 2005 Topspin Communications.  All rights reserved.
 * Copyright (c) 2005, 2006 Cisco Systems.  All rights reserved.
 *
 * Fields are in host byte order. Every byte belongs to a named field, so 32-
 * and 64-bit processes agree on the layout. Senders zero the reserved fields,
 * and in Tavor mode all those that locate a doorbell record.
 */
#ifndef MTHCA_ABI_USER_H
#define MTHCA_ABI_USER_H

#include <linux/types.h>

/* Deployed providers refuse anything higher: extend by appending instead. */
#define MTHCA_UVERBS_ABI_VERSION	1

struct mthca_alloc_ucontext_resp {
	__u32 qp_tab_size;	/* live QPNs differ modulo this power of two */
	__u32 uarc_size;	/* bytes of doorbell records; 0 in Tavor mode */
};

struct mthca_alloc_pd_resp {
	__u32 pdn;
	__u32 reserved;
};

/* A hint that the region holds a CQ ring. It has no effect. */
#define MTHCA_MR_DMASYNC	0x1

struct mthca_reg_mr {
	__u32 mr_attrs;
	__u32 reserved;
};

/*
 * A doorbell record is named by its index among all records of the context,
 * and by the address of the 4 KiB page that holds it.
 */
struct mthca_create_cq {
	__u32 lkey;		/* region that maps the ring at address 0 */
	__u32 pdn;		/* PD of that region */
	__aligned_u64 arm_db_page;
	__aligned_u64 set_db_page;
	__u32 arm_db_index;
	__u32 set_db_index;
};

struct mthca_create_cq_resp {
	__u32 cqn;
	__u32 reserved;
};

struct mthca_resize_cq {
	__u32 lkey;		/* the new ring, in the PD of the old one */
	__u32 reserved;		/* never usable: old providers send garbage */
};

struct mthca_create_srq {
	__u32 lkey;		/* region that maps the WQEs at address 0 */
	__u32 db_index;
	__aligned_u64 db_page;
};

struct mthca_create_srq_resp {
	__u32 srqn;
	__u32 reserved;
};

struct mthca_create_qp {
	__u32 lkey;		/* region that maps both queues at address 0 */
	__u32 reserved;
	__aligned_u64 sq_db_page;
	__aligned_u64 rq_db_page;
	__u32 sq_db_index;
	__u32 rq_db_index;
};

/* The start of a context's read-only status page. The rest of the page is zero. */
struct mthca_status_page {
	__u32 stopped;		/* not 0, for good, once the card completes nothing more */
	/* By port number less 1, as QUERY_PORT last gave them. 0 means unknown. */
	__u8 active_width[2];
	__u8 active_speed[2];
};

/* The driver's own ioctl methods and attributes. */
#define MTHCA_IOCTL_FIRST_ID	0x1000

/* Of UVERBS_METHOD_QUERY_CONTEXT */
enum mthca_query_context_attrs {
	MTHCA_ATTR_QUERY_CONTEXT_RESP = MTHCA_IOCTL_FIRST_ID,	/* mthca_alloc_ucontext_resp */
};

/* Of UVERBS_OBJECT_PD */
enum mthca_pd_methods {
	MTHCA_METHOD_QUERY_PD = MTHCA_IOCTL_FIRST_ID,
};

enum mthca_query_pd_attrs {
	MTHCA_ATTR_QUERY_PD_HANDLE = MTHCA_IOCTL_FIRST_ID,
	MTHCA_ATTR_QUERY_PD_RESP,		/* mthca_alloc_pd_resp */
};

/* Of UVERBS_OBJECT_DEVICE */
enum mthca_device_methods {
	MTHCA_METHOD_ADD_DB_PAGE = MTHCA_IOCTL_FIRST_ID,
	MTHCA_METHOD_QUERY_STATUS_PAGE,
};

/* Makes a page the next of a group of doorbell records. */
enum mthca_add_db_page_attrs {
	MTHCA_ATTR_ADD_DB_PAGE_ADDR = MTHCA_IOCTL_FIRST_ID,	/* __u64 */
	MTHCA_ATTR_ADD_DB_PAGE_FLAGS,
	MTHCA_ATTR_ADD_DB_PAGE_NUMBER,		/* __u32: its first record's index / 512 */
};

enum mthca_db_page_flags {
	MTHCA_DB_PAGE_HIGH = 1 << 0,		/* the group that grows downward */
};

enum mthca_query_status_page_attrs {
	MTHCA_ATTR_QUERY_STATUS_PAGE_OFFSET = MTHCA_IOCTL_FIRST_ID,	/* __u64, for mmap() */
};

/* The kernel always has this macro, and a program has it from <assert.h>. */
#ifdef static_assert
#define MTHCA_ABI_SIZE(type, size) \
	static_assert(sizeof(struct type) == (size), "size of " #type)
#define MTHCA_ABI_FIELD(type, field, offset) \
	static_assert(__builtin_offsetof(struct type, field) == (offset), \
		      "offset of " #type "." #field)

MTHCA_ABI_SIZE(mthca_alloc_ucontext_resp, 8);
MTHCA_ABI_FIELD(mthca_alloc_ucontext_resp, qp_tab_size, 0);
MTHCA_ABI_FIELD(mthca_alloc_ucontext_resp, uarc_size, 4);

MTHCA_ABI_SIZE(mthca_alloc_pd_resp, 8);
MTHCA_ABI_FIELD(mthca_alloc_pd_resp, pdn, 0);
MTHCA_ABI_FIELD(mthca_alloc_pd_resp, reserved, 4);

MTHCA_ABI_SIZE(mthca_reg_mr, 8);
MTHCA_ABI_FIELD(mthca_reg_mr, mr_attrs, 0);
MTHCA_ABI_FIELD(mthca_reg_mr, reserved, 4);

MTHCA_ABI_SIZE(mthca_create_cq, 32);
MTHCA_ABI_FIELD(mthca_create_cq, lkey, 0);
MTHCA_ABI_FIELD(mthca_create_cq, pdn, 4);
MTHCA_ABI_FIELD(mthca_create_cq, arm_db_page, 8);
MTHCA_ABI_FIELD(mthca_create_cq, set_db_page, 16);
MTHCA_ABI_FIELD(mthca_create_cq, arm_db_index, 24);
MTHCA_ABI_FIELD(mthca_create_cq, set_db_index, 28);

MTHCA_ABI_SIZE(mthca_create_cq_resp, 8);
MTHCA_ABI_FIELD(mthca_create_cq_resp, cqn, 0);
MTHCA_ABI_FIELD(mthca_create_cq_resp, reserved, 4);

MTHCA_ABI_SIZE(mthca_resize_cq, 8);
MTHCA_ABI_FIELD(mthca_resize_cq, lkey, 0);
MTHCA_ABI_FIELD(mthca_resize_cq, reserved, 4);

MTHCA_ABI_SIZE(mthca_create_srq, 16);
MTHCA_ABI_FIELD(mthca_create_srq, lkey, 0);
MTHCA_ABI_FIELD(mthca_create_srq, db_index, 4);
MTHCA_ABI_FIELD(mthca_create_srq, db_page, 8);

MTHCA_ABI_SIZE(mthca_create_srq_resp, 8);
MTHCA_ABI_FIELD(mthca_create_srq_resp, srqn, 0);
MTHCA_ABI_FIELD(mthca_create_srq_resp, reserved, 4);

MTHCA_ABI_SIZE(mthca_create_qp, 32);
MTHCA_ABI_FIELD(mthca_create_qp, lkey, 0);
MTHCA_ABI_FIELD(mthca_create_qp, reserved, 4);
MTHCA_ABI_FIELD(mthca_create_qp, sq_db_page, 8);
MTHCA_ABI_FIELD(mthca_create_qp, rq_db_page, 16);
MTHCA_ABI_FIELD(mthca_create_qp, sq_db_index, 24);
MTHCA_ABI_FIELD(mthca_create_qp, rq_db_index, 28);

MTHCA_ABI_SIZE(mthca_status_page, 8);
MTHCA_ABI_FIELD(mthca_status_page, stopped, 0);
MTHCA_ABI_FIELD(mthca_status_page, active_width, 4);
MTHCA_ABI_FIELD(mthca_status_page, active_speed, 6);

#undef MTHCA_ABI_SIZE
#undef MTHCA_ABI_FIELD
#endif

#endif /* MTHCA_ABI_USER_H */
