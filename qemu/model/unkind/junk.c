/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: junk in undefined fields, and in the memory that the card owns
 */

#include "qemu/osdep.h"
#include "unkind.h"

void ih_junk(IHState *s, void *buf, size_t size)
{
    for (size_t at = 0; at + 4 <= size; at += 4) {
        stl_be_p(buf + at, g_rand_int(s->random));
    }
}

/* The value of a field that has none */
uint64_t ih_undefined(IHState *s)
{
    uint64_t value = 0;

    if (ih_unkind(s, UNKIND_JUNK)) {
        ih_junk(s, &value, sizeof(value));
    }
    return value;
}

void ih_junk_eqe(IHState *s, uint8_t *eqe)
{
    uint8_t sound[ENTRY_SIZE];

    if (!ih_unkind(s, UNKIND_JUNK)) {
        return;
    }
    memcpy(sound, eqe, ENTRY_SIZE);
    ih_junk(s, eqe, ENTRY_SIZE);
    ih_copy_fields(eqe, sound,
                   IH_FIELDS(EQE_TYPE, EQE_SUBTYPE, ENTRY_DEVICE_OWNED));
    switch (ih_get(sound, EQE_TYPE)) {
    case EVENT_COMMAND:
        ih_copy_fields(eqe, sound,
                       IH_FIELDS(EQE_TOKEN, EQE_STATUS, EQE_RESULT));
        break;
    case EVENT_PORT_CHANGE:
        ih_copy_fields(eqe, sound, IH_FIELDS(EQE_PORT));
        break;
    case EVENT_ECC:
        ih_copy_fields(eqe, sound, IH_FIELDS(EQE_ECC_CAUSE, EQE_ECC_PLACE));
        break;
    case EVENT_CQ_ERROR:
        ih_copy_fields(eqe, sound, IH_FIELDS(EQE_NUMBER, EQE_STATUS));
        break;
    default:
        ih_copy_fields(eqe, sound, IH_FIELDS(EQE_NUMBER, EQE_IS_EE));
    }
}

/* The words of output mailboxes of which the reference lists no bit */
static const struct {
    uint16_t opcode, start, end;
} reserved_words[] = {
    { OP_QUERY_FW, 0x14, 0x20 },
    { OP_QUERY_FW, 0x3c, 0x40 },
    { OP_QUERY_FW, 0x68, QUERY_SIZE },
    { OP_QUERY_DDR, 0x14, 0x40 },
    { OP_QUERY_DEV_LIM, 0x00, 0x10 },
    { OP_QUERY_DEV_LIM, 0x40, 0x44 },
    { OP_QUERY_DEV_LIM, 0x4c, 0x50 },
    { OP_QUERY_DEV_LIM, 0x58, 0x60 },
    { OP_QUERY_DEV_LIM, 0x68, 0x80 },
    { OP_QUERY_DEV_LIM, 0xa8, QUERY_SIZE },
    { OP_QUERY_ADAPTER, 0x0c, 0x10 },
    { OP_QUERY_ADAPTER, 0x18, 0x20 },
    { OP_QUERY_QP, 0x00, QP_BOX_CONTEXT },
    { OP_QUERY_QP, QP_BOX_CONTEXT + 0x18, QP_BOX_CONTEXT + 0x20 },
    { OP_QUERY_QP, QP_BOX_CONTEXT + 0x74, QP_BOX_CONTEXT + 0x78 },
    { OP_QUERY_QP, QP_BOX_CONTEXT + 0xb8, QP_BOX_SIZE },
};

void ih_junk_answer(IHState *s, unsigned opcode, uint8_t *box)
{
    for (size_t i = 0; i < ARRAY_SIZE(reserved_words); i++) {
        if (ih_unkind(s, UNKIND_JUNK) && reserved_words[i].opcode == opcode) {
            ih_junk(s, box + reserved_words[i].start,
                    reserved_words[i].end - reserved_words[i].start);
        }
    }
}
