/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: doing all that the hardware reference allows
 */

#ifndef HW_INFINIHOST_UNKIND_H
#define HW_INFINIHOST_UNKIND_H

#include "../checker/checker.h"

typedef enum IHUnkindness {
    /* Liberties that a card may take */
    UNKIND_CACHE,
    UNKIND_LATE_COMMANDS,
    UNKIND_BUSY,
    UNKIND_LATE_WORK,
    UNKIND_LATE_EVENTS,
    UNKIND_LATE_INTERRUPTS,
    UNKIND_SLOW_RESET,
    UNKIND_PREFETCH,
    UNKIND_DROP_DOORBELLS,
    UNKIND_SCRIBBLE,
    UNKIND_READ_BACK,
    UNKIND_JUNK,
    UNKIND_LAST_BYTE_FIRST,

    /* Errata */
    UNKIND_LAST_SLOT,
    UNKIND_RECEIVE_LINKS,
    UNKIND_SRQ_PD,

    /* Other readings of what rests on inference, or on a header alone */
    UNKIND_CQ_TRANSLATE,
    UNKIND_CQ_ERROR_EQ,
    UNKIND_SRQ_EQ,
    UNKIND_QP_MAILBOX,
    UNKIND_EVENT_INDEX,
    UNKIND_EQ_UNARMED,
    UNKIND_ARM_SEQUENCE,
    UNKIND_MTT_BASE,
    UNKIND_ICM_PIECES,
    UNKIND_EMPTY_ENTRY,

    /* Not part of "all": real cards may do these, but stock fails on them */
    UNKIND_BY_NAME_ONLY,
    UNKIND_ATOMIC_LENGTH = UNKIND_BY_NAME_ONLY,
    UNKIND_EMPTY_WRITE,
    UNKIND_FLUSH_ONCE,
    UNKIND_PACKET_INDEX,

    UNKIND_COUNT,
} IHUnkindness;

static inline bool ih_unkind(const IHState *s, IHUnkindness what)
{
    return s->unkind.chosen & BIT(what);
}

/* For what is open in mem-free mode only */
static inline bool ih_unkind_memfree(const IHState *s, IHUnkindness what)
{
    return ih_unkind(s, what) && ih_memfree(s);
}

/* unkind.c */
void ih_unkind_init(IHState *s);
bool ih_sometimes(IHState *s, IHUnkindness what);
int64_t ih_unkind_delay(IHState *s, IHUnkindness what);
bool ih_put_off(IHState *s, IHUnkindness what, QEMUTimer *timer);
bool ih_doorbell_dropped(IHState *s, uint32_t uar);

/* names.c; @names has one for each bit, and then NULL */
uint32_t ih_bit_of_name(const char *const *names, const char *name);
char *ih_names_of_bits(const char *const *names, uint32_t bits,
                       const char *separator);

/* junk.c */
void ih_junk(IHState *s, void *buf, size_t size);
uint64_t ih_undefined(IHState *s);
void ih_junk_eqe(IHState *s, uint8_t *eqe);
void ih_junk_answer(IHState *s, unsigned opcode, uint8_t *box);

#endif
