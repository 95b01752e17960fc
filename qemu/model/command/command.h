/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: firmware commands
 */

#ifndef HW_INFINIHOST_COMMAND_H
#define HW_INFINIHOST_COMMAND_H

#include "../transport/transport.h"

#define IH_MAILBOX_SIZE 4096

typedef struct IHCommand {
    IHState *dev;
    const char *name;
    uint16_t opcode;
    uint8_t op_modifier;
    uint32_t in_modifier;
    uint64_t in_param, out_param;
    uint16_t token;
    bool by_event;
    int64_t due;

    uint8_t in[IH_MAILBOX_SIZE];
    uint8_t out[IH_MAILBOX_SIZE];
    size_t out_size;
    uint64_t result;
} IHCommand;

typedef IHStatus IHHandler(IHState *s, IHCommand *cmd);

typedef enum IHCommandFlags {
    CMD_TAVOR = 1 << 0,         /* exists in this mode only */
    CMD_MEMFREE = 1 << 1,
    CMD_IN = 1 << 2,            /* in_param has a use besides in_size */
    CMD_MODIFIER = 1 << 3,
    CMD_OUT = 1 << 4,           /* out_param has a use besides out_size */
} IHCommandFlags;

typedef struct IHCommandInfo {
    uint16_t opcode;
    const char *name;
    IHHandler *handler;
    IHStage stage;
    IHCommandFlags flags;
    uint16_t in_size, out_size; /* of mailboxes whose size is fixed */
    uint16_t op_modifiers;      /* bit n allows n; none allows only 0 */
} IHCommandInfo;

/* answers.c, personality.c */
void ih_answer_by_default(IHState *s, IHAnswer which, const IHVersion *version);
bool ih_personality_realize(IHState *s, Error **errp);

/* table.c */
const IHCommandInfo *ih_command_find(const IHState *s, unsigned opcode);
const IHCommandInfo *ih_command_named(const IHVariant *variant,
                                      const char *name);

/* dispatch.c */
void ih_command_submit(IHState *s, const uint8_t *words);
void ih_command_timer(void *opaque);
void ih_command_hold(IHState *s, const IHCommandInfo *info);

/* request.c */
bool ih_command_read(IHCommand *cmd, size_t size);
void ih_command_check(IHCommand *cmd, size_t size, const IHField *fields);
IHStatus ih_refuse(IHCommand *cmd, IHStatus status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
IHStatus ih_command_claim(IHCommand *cmd, int table, GHashTable *objects,
                          uint32_t number);
IHStatus ih_command_absent(IHCommand *cmd);
bool ih_uar_exists(const IHState *s, uint32_t uar);

/* firmware.c */
IHHandler ih_nop, ih_sys_en, ih_sys_dis, ih_run_fw, ih_enable_lam, ih_query_fw,
          ih_query_ddr, ih_query_dev_lim, ih_query_adapter;

/* hca.c */
IHHandler ih_init_hca, ih_query_hca, ih_close_hca;
void ih_hca_discard(IHState *s);

/* icm.c */
IHHandler ih_map_fa, ih_unmap_fa, ih_set_icm_size, ih_map_icm_aux,
          ih_unmap_icm_aux, ih_map_icm, ih_unmap_icm;

/* region.c */
IHHandler ih_sw2hw_mpt, ih_query_mpt, ih_hw2sw_mpt, ih_read_mtt, ih_write_mtt,
          ih_sync_tpt;

/* eq.c, cq.c, srq.c */
IHHandler ih_map_eq, ih_sw2hw_eq, ih_query_eq, ih_hw2sw_eq;
IHHandler ih_sw2hw_cq, ih_query_cq, ih_hw2sw_cq, ih_resize_cq;
IHHandler ih_sw2hw_srq, ih_query_srq, ih_hw2sw_srq, ih_arm_srq;

/* qp.c */
IHHandler ih_rst2init, ih_modify_qp, ih_rts2sqd, ih_2err, ih_2rst, ih_query_qp,
          ih_conf_special_qp;

/* port.c */
IHHandler ih_init_ib, ih_close_ib, ih_set_ib, ih_mad_ifc;

/* multicast.c */
IHHandler ih_read_mgm, ih_write_mgm, ih_mgid_hash;

#endif
