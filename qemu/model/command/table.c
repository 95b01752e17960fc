/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: which commands exist, and what each takes
 */

#include "qemu/osdep.h"
#include "command.h"

#define BOOT(op, fn, ...) { OP_##op, #op, fn, STAGE_BOOT, __VA_ARGS__ }
#define RUNNING(op, fn, ...) { OP_##op, #op, fn, STAGE_RUNNING, __VA_ARGS__ }
#define OPEN(op, fn, ...) { OP_##op, #op, fn, STAGE_OPEN, __VA_ARGS__ }

#define CMD_MAP (CMD_MEMFREE | CMD_IN | CMD_MODIFIER)

static const IHCommandInfo commands[] = {
    BOOT(NOP, ih_nop, CMD_MODIFIER),
    BOOT(QUERY_FW, ih_query_fw, .out_size = QUERY_SIZE),
    BOOT(SYS_EN, ih_sys_en, CMD_TAVOR | CMD_OUT, .op_modifiers = 0xd),
    BOOT(ENABLE_LAM, ih_enable_lam, CMD_MEMFREE, .out_size = QUERY_SIZE,
         .op_modifiers = 0x3),
    BOOT(DISABLE_LAM, ih_nop, CMD_MEMFREE),
    BOOT(SYS_DIS, ih_nop, CMD_MEMFREE),     /* Linux's DISABLE_LAM */
    BOOT(MAP_FA, ih_map_fa, CMD_MAP),
    BOOT(UNMAP_FA, ih_unmap_fa, CMD_MEMFREE),
    BOOT(RUN_FW, ih_run_fw, CMD_MEMFREE),

    RUNNING(SYS_DIS, ih_sys_dis, CMD_TAVOR),
    RUNNING(QUERY_DEV_LIM, ih_query_dev_lim, .out_size = QUERY_SIZE),
    RUNNING(QUERY_ADAPTER, ih_query_adapter, .out_size = QUERY_SIZE),
    RUNNING(QUERY_DDR, ih_query_ddr, CMD_TAVOR, .out_size = QUERY_SIZE),
    RUNNING(SET_ICM_SIZE, ih_set_icm_size, CMD_MEMFREE | CMD_IN | CMD_OUT),
    RUNNING(MAP_ICM_AUX, ih_map_icm_aux, CMD_MAP),
    RUNNING(UNMAP_ICM_AUX, ih_unmap_icm_aux, CMD_MEMFREE),
    RUNNING(MAP_ICM, ih_map_icm, CMD_MAP),
    RUNNING(UNMAP_ICM, ih_unmap_icm, CMD_MAP),
    RUNNING(INIT_HCA, ih_init_hca, .in_size = HCA_SIZE),

    OPEN(QUERY_HCA, ih_query_hca, .out_size = HCA_SIZE),
    OPEN(CLOSE_HCA, ih_close_hca, .op_modifiers = 0x3),
    OPEN(INIT_IB, ih_init_ib, CMD_MODIFIER, .in_size = INIT_IB_SIZE),
    OPEN(CLOSE_IB, ih_close_ib, CMD_MODIFIER),
    OPEN(SET_IB, ih_set_ib, CMD_MODIFIER, .in_size = SET_IB_SIZE),
    OPEN(MAD_IFC, ih_mad_ifc, CMD_MODIFIER | CMD_IN, .out_size = MAD_SIZE,
         .op_modifiers = 0xff),

    OPEN(SW2HW_MPT, ih_sw2hw_mpt, CMD_MODIFIER, .in_size = MPT_SIZE),
    OPEN(QUERY_MPT, ih_query_mpt, CMD_MODIFIER, .out_size = MPT_SIZE),
    OPEN(HW2SW_MPT, ih_hw2sw_mpt, CMD_MODIFIER | CMD_OUT, .op_modifiers = 0x3),
    OPEN(READ_MTT, ih_read_mtt, CMD_MODIFIER | CMD_IN | CMD_OUT),
    OPEN(WRITE_MTT, ih_write_mtt, CMD_MODIFIER | CMD_IN),
    OPEN(SYNC_TPT, ih_sync_tpt),

    OPEN(MAP_EQ, ih_map_eq, CMD_MODIFIER | CMD_IN),
    OPEN(SW2HW_EQ, ih_sw2hw_eq, CMD_MODIFIER, .in_size = EQC_SIZE),
    OPEN(QUERY_EQ, ih_query_eq, CMD_MODIFIER, .out_size = EQC_SIZE),
    OPEN(HW2SW_EQ, ih_hw2sw_eq, CMD_MODIFIER, .out_size = EQC_SIZE,
         .op_modifiers = 0x3),

    OPEN(SW2HW_CQ, ih_sw2hw_cq, CMD_MODIFIER, .in_size = CQC_SIZE),
    OPEN(QUERY_CQ, ih_query_cq, CMD_MODIFIER, .out_size = CQC_SIZE),
    OPEN(HW2SW_CQ, ih_hw2sw_cq, CMD_MODIFIER, .out_size = CQC_SIZE),
    OPEN(RESIZE_CQ, ih_resize_cq, CMD_MODIFIER, .in_size = CQC_SIZE,
         .op_modifiers = 0x2),

    OPEN(SW2HW_SRQ, ih_sw2hw_srq, CMD_MODIFIER | CMD_IN),
    OPEN(QUERY_SRQ, ih_query_srq, CMD_MODIFIER | CMD_OUT),
    OPEN(HW2SW_SRQ, ih_hw2sw_srq, CMD_MODIFIER | CMD_OUT),
    OPEN(ARM_SRQ, ih_arm_srq, CMD_MODIFIER | CMD_IN),

    OPEN(RST2INIT, ih_rst2init, CMD_MODIFIER, .in_size = QP_BOX_SIZE),
    OPEN(INIT2INIT, ih_modify_qp, CMD_MODIFIER, .in_size = QP_BOX_SIZE),
    OPEN(INIT2RTR, ih_modify_qp, CMD_MODIFIER, .in_size = QP_BOX_SIZE),
    OPEN(RTR2RTS, ih_modify_qp, CMD_MODIFIER, .in_size = QP_BOX_SIZE),
    OPEN(RTS2RTS, ih_modify_qp, CMD_MODIFIER, .in_size = QP_BOX_SIZE),
    OPEN(SQERR2RTS, ih_modify_qp, CMD_MODIFIER, .in_size = QP_BOX_SIZE),
    OPEN(SQD2SQD, ih_modify_qp, CMD_MODIFIER, .in_size = QP_BOX_SIZE),
    OPEN(SQD2RTS, ih_modify_qp, CMD_MODIFIER, .in_size = QP_BOX_SIZE),
    OPEN(RTS2SQD, ih_rts2sqd, CMD_MODIFIER | CMD_IN),
    OPEN(2ERR, ih_2err, CMD_MODIFIER | CMD_IN),
    OPEN(2RST, ih_2rst, CMD_MODIFIER | CMD_OUT, .op_modifiers = 0xf),
    OPEN(QUERY_QP, ih_query_qp, CMD_MODIFIER, .out_size = QP_BOX_SIZE),
    OPEN(CONF_SPECIAL_QP, ih_conf_special_qp, CMD_MODIFIER,
         .op_modifiers = 0x3),

    OPEN(READ_MGM, ih_read_mgm, CMD_MODIFIER | CMD_OUT),
    OPEN(WRITE_MGM, ih_write_mgm, CMD_MODIFIER | CMD_IN),
    OPEN(MGID_HASH, ih_mgid_hash, CMD_OUT, .in_size = GID_SIZE),
};

static bool exists_on(const IHVariant *variant, const IHCommandInfo *info)
{
    return !(info->flags & (variant->memfree ? CMD_TAVOR : CMD_MEMFREE));
}

const IHCommandInfo *ih_command_find(const IHState *s, unsigned opcode)
{
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        if (commands[i].opcode == opcode &&
            exists_on(s->variant, &commands[i])) {
            return &commands[i];
        }
    }
    return NULL;
}

const IHCommandInfo *ih_command_named(const IHVariant *variant,
                                      const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        if (!g_ascii_strcasecmp(commands[i].name, name) &&
            exists_on(variant, &commands[i])) {
            return &commands[i];
        }
    }
    return NULL;
}
