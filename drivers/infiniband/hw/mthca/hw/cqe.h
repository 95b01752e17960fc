/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Completion queue entries (hardware reference: cq.md).
 *
 * Shared with the provider on the same terms as wqe.h.
 */
#ifndef MTHCA_HW_CQE_H
#define MTHCA_HW_CQE_H

/* An error CQE defines only qpn, error, wqe, opcode and owner. */
struct mthca_cqe {
	__be32 qpn;
#define MTHCA_CQE_QPN			GENMASK(23, 0)
	__be32 csum_hi;
#define MTHCA_CQE_CSUM_HI		GENMASK(31, 24)
	__be32 source_qp;
#define MTHCA_CQE_CSUM_LO		GENMASK(31, 24)
#define MTHCA_CQE_SOURCE_QPN		GENMASK(23, 0)
	__be32 source;
#define MTHCA_CQE_SL			GENMASK(31, 28)
#define MTHCA_CQE_IP_OK			BIT(24)
#define MTHCA_CQE_GRH			BIT(23)
#define MTHCA_CQE_PATH_BITS		GENMASK(22, 16)
#define MTHCA_CQE_SLID			GENMASK(15, 0)
	union {
		__be32 imm;
/* QP1 receives have this in place of immediate data. */
#define MTHCA_CQE_PKEY_INDEX		GENMASK(31, 16)
		__be32 error;
#define MTHCA_CQE_SYNDROME		GENMASK(31, 24)
#define MTHCA_CQE_VENDOR_ERR		GENMASK(23, 16)
#define MTHCA_CQE_DOORBELLS		GENMASK(15, 0)
	};
	__be32 byte_count;
	__be32 wqe;
#define MTHCA_CQE_WQE_ADDR		GENMASK(31, 6)
#define MTHCA_CQE_WQE_UNITS		GENMASK(5, 0)
	__u8 opcode;
/* Of a receive, these bits are an enum mthca_cqe_recv_opcode. */
#define MTHCA_CQE_RECV_OPCODE		GENMASK(4, 0)
#define MTHCA_CQE_RECV_ERROR		0xfe
#define MTHCA_CQE_SEND_ERROR		0xff
	__u8 queue;
#define MTHCA_CQE_IS_SEND		BIT(7)
	__u8 reserved;
	__u8 owner;
#define MTHCA_CQE_DEVICE_OWNED		BIT(7)
};

static_assert(sizeof(struct mthca_cqe) == 32, "CQE");

/* The BTH opcode of a message's last packet; any other is a plain send. */
enum mthca_cqe_recv_opcode {
	MTHCA_RECV_SEND_LAST_IMM	= 0x03,
	MTHCA_RECV_SEND_ONLY_IMM	= 0x05,
	MTHCA_RECV_WRITE_LAST_IMM	= 0x09,
	MTHCA_RECV_WRITE_ONLY_IMM	= 0x0b,
};

enum mthca_syndrome {
	MTHCA_SYND_LOC_LEN		= 0x01,
	MTHCA_SYND_LOC_QP_OP		= 0x02,
	MTHCA_SYND_LOC_EEC_OP		= 0x03,
	MTHCA_SYND_LOC_PROT		= 0x04,
	MTHCA_SYND_FLUSH		= 0x05,
	MTHCA_SYND_MW_BIND		= 0x06,
	MTHCA_SYND_BAD_RESP		= 0x10,
	MTHCA_SYND_LOC_ACCESS		= 0x11,
	MTHCA_SYND_REM_INV_REQ		= 0x12,
	MTHCA_SYND_REM_ACCESS		= 0x13,
	MTHCA_SYND_REM_OP		= 0x14,
	MTHCA_SYND_RETRY_EXC		= 0x15,
	MTHCA_SYND_RNR_RETRY_EXC	= 0x16,
	MTHCA_SYND_LOC_RDD_VIOL		= 0x20,
	MTHCA_SYND_REM_INV_RD_REQ	= 0x21,
	MTHCA_SYND_REM_ABORT		= 0x22,
	MTHCA_SYND_INV_EECN		= 0x23,
	MTHCA_SYND_INV_EEC_STATE	= 0x24,
};

#endif /* MTHCA_HW_CQE_H */
