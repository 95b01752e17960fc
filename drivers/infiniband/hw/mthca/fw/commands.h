/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A function for each firmware command. */
#ifndef MTHCA_COMMANDS_H
#define MTHCA_COMMANDS_H

#include "fw/fw.h"

/**
 * DOC: Firmware commands
 *
 * Each function is named after its command in the hardware reference. Mailboxes
 * are copied, so they can be any memory, and no command allocates.
 *
 * All need process context. They sleep until a command context is free and until
 * firmware answers, and take &mthca_fw.post_lock and &mthca_fw.lock meanwhile.
 *
 * One that returns int gives 0, firmware's status as a negative errno, -EAGAIN if
 * firmware was too busy to take it, or -ETIMEDOUT or -EIO if the card is dead.
 *
 * One that returns void cannot fail. Where its purpose is to end the card's use of
 * host memory, a refusal stops the card instead: see mthca_cmd_revoke().
 */

#define MTHCA_ANSWER_SIZE	256

/* Firmware's descriptions of the card. They are kept whole for its owner's report. */
struct mthca_answers {
	bool has_fw, has_dev_lim, has_adapter, has_ddr;
	union {
		struct mthca_query_fw fw;
		u8 fw_bytes[MTHCA_ANSWER_SIZE];
	};
	union {
		struct mthca_query_limits dev_lim;
		u8 dev_lim_bytes[MTHCA_ANSWER_SIZE];
	};
	union {
		struct mthca_query_adapter adapter;
		u8 adapter_bytes[MTHCA_ANSWER_SIZE];
	};
	union {
		struct mthca_query_ddr ddr;	/* mem-free: from ENABLE_LAM */
		u8 ddr_bytes[MTHCA_ANSWER_SIZE];
	};
};

/* Starting and stopping firmware */
int mthca_cmd_sys_en(struct mthca_fw *fw);
void mthca_cmd_sys_dis(struct mthca_fw *fw);
int mthca_cmd_enable_lam(struct mthca_fw *fw, struct mthca_answers *answers);
void mthca_cmd_disable_lam(struct mthca_fw *fw);
int mthca_cmd_run_fw(struct mthca_fw *fw);
int mthca_cmd_query_fw(struct mthca_fw *fw, struct mthca_answers *answers);
int mthca_cmd_query_ddr(struct mthca_fw *fw, struct mthca_answers *answers);
int mthca_cmd_query_dev_lim(struct mthca_fw *fw, struct mthca_answers *answers);
int mthca_cmd_query_adapter(struct mthca_fw *fw, struct mthca_answers *answers);
int mthca_cmd_init_hca(struct mthca_fw *fw, const struct mthca_init_hca *init);
void mthca_cmd_close_hca(struct mthca_fw *fw);

/* Host memory for a mem-free card */
int mthca_cmd_map_fa(struct mthca_fw *fw, const struct mthca_map_entry *entries, u32 count);
void mthca_cmd_unmap_fa(struct mthca_fw *fw);
int mthca_cmd_set_icm_size(struct mthca_fw *fw, u64 bytes, u64 *aux_pages);
int mthca_cmd_map_icm_aux(struct mthca_fw *fw, const struct mthca_map_entry *entries, u32 count);
void mthca_cmd_unmap_icm_aux(struct mthca_fw *fw);
int mthca_cmd_map_icm(struct mthca_fw *fw, const struct mthca_map_entry *entries, u32 count);
void mthca_cmd_unmap_icm(struct mthca_fw *fw, u64 icm_addr, size_t bytes);

/* Regions */
int mthca_cmd_sw2hw_mpt(struct mthca_fw *fw, u32 index, const struct mthca_mpt_entry *entry);
int mthca_cmd_hw2sw_mpt(struct mthca_fw *fw, u32 index);
int mthca_cmd_sync_tpt(struct mthca_fw *fw);
int mthca_cmd_write_mtt(struct mthca_fw *fw, const struct mthca_write_mtt *request, u32 count);

/* EQs */
int mthca_cmd_sw2hw_eq(struct mthca_fw *fw, u32 eqn, const struct mthca_eqc *eqc);
void mthca_cmd_hw2sw_eq(struct mthca_fw *fw, u32 eqn);
int mthca_cmd_map_eq(struct mthca_fw *fw, u32 eqn, u64 events);
int mthca_cmd_unmap_eq(struct mthca_fw *fw, u32 eqn, u64 events);

/* CQs */
int mthca_cmd_sw2hw_cq(struct mthca_fw *fw, u32 cqn, const struct mthca_cqc *cqc);
void mthca_cmd_hw2sw_cq(struct mthca_fw *fw, u32 cqn);
int mthca_cmd_query_cq(struct mthca_fw *fw, u32 cqn, struct mthca_cqc *cqc);
int mthca_cmd_resize_cq(struct mthca_fw *fw, u32 cqn, u32 entries, u32 lkey);

/* SRQs */
int mthca_cmd_sw2hw_srq(struct mthca_fw *fw, u32 srqn, const union mthca_srqc *srqc);
void mthca_cmd_hw2sw_srq(struct mthca_fw *fw, u32 srqn);
int mthca_cmd_query_srq(struct mthca_fw *fw, u32 srqn, union mthca_srqc *srqc);
int mthca_cmd_arm_srq(struct mthca_fw *fw, u32 srqn, u16 limit);

/* QPs */
int mthca_cmd_modify_qp(struct mthca_fw *fw, u32 qpn, enum mthca_qp_hw_state from,
			enum mthca_qp_hw_state to, const struct mthca_qpc *qpc, bool drain_event);
int mthca_cmd_2rst(struct mthca_fw *fw, u32 qpn, bool destroying);
int mthca_cmd_query_qp(struct mthca_fw *fw, u32 qpn, struct mthca_qpc *qpc);
int mthca_cmd_conf_special_qp(struct mthca_fw *fw, enum mthca_special_type type, u32 qpn);

/* Ports */
int mthca_cmd_init_ib(struct mthca_fw *fw, u32 port_num, const struct mthca_init_port *init);
int mthca_cmd_close_ib(struct mthca_fw *fw, u32 port_num);
int mthca_cmd_set_ib(struct mthca_fw *fw, u32 port_num, const struct mthca_set_port *set);
int mthca_cmd_mad_ifc(struct mthca_fw *fw, u32 modifier, u8 op_modifier,
		      const struct mthca_mad_request *request, void *reply);

/* Multicast */
int mthca_cmd_read_mgm(struct mthca_fw *fw, u32 index, struct mthca_mcg_entry *entry);
int mthca_cmd_write_mgm(struct mthca_fw *fw, u32 index, const struct mthca_mcg_entry *entry);
int mthca_cmd_mgid_hash(struct mthca_fw *fw, const u8 *gid, u32 *index);

#endif /* MTHCA_COMMANDS_H */
