/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the performance management agent
 */

#include "qemu/osdep.h"
#include "management.h"

#define RESPONSE_TIME 18

/* Where an attribute shows a counter. Its place in the list selects it. */
typedef struct Shown {
    IHCounter counter;
    IHField field;
} Shown;

typedef struct Attribute {
    uint16_t id;
    IHField more_select;        /* for the counters from the 17th on */
    Shown shown[17];
} Attribute;

static const Attribute attributes[] = {
    { ATTR_PORT_COUNTERS, IH_BYTES(18, 1), {
        { COUNTER_SYMBOL_ERRORS, IH_BYTES(4, 2) },
        { COUNTER_LINK_RECOVERIES, IH_BYTES(6, 1) },
        { COUNTER_LINK_DOWNED, IH_BYTES(7, 1) },
        { COUNTER_RECEIVE_ERRORS, IH_BYTES(8, 2) },
        { COUNTER_REMOTE_PHYSICAL_ERRORS, IH_BYTES(10, 2) },
        { COUNTER_RELAY_ERRORS, IH_BYTES(12, 2) },
        { COUNTER_TRANSMIT_DISCARDS, IH_BYTES(14, 2) },
        { COUNTER_TRANSMIT_CONSTRAINTS, IH_BYTES(16, 1) },
        { COUNTER_RECEIVE_CONSTRAINTS, IH_BYTES(17, 1) },
        { COUNTER_LINK_INTEGRITY, IH_BYTE_BITS(19, 7, 4) },
        { COUNTER_EXCESSIVE_OVERRUNS, IH_BYTE_BITS(19, 3, 0) },
        { COUNTER_VL15_DROPPED, IH_BYTES(22, 2) },
        { COUNTER_TRANSMIT_WORDS, IH_WORD(24) },
        { COUNTER_RECEIVE_WORDS, IH_WORD(28) },
        { COUNTER_TRANSMIT_PACKETS, IH_WORD(32) },
        { COUNTER_RECEIVE_PACKETS, IH_WORD(36) },
        { COUNTER_TRANSMIT_WAIT, IH_WORD(40) },
    } },
    { ATTR_EXTENDED_COUNTERS, 0, {
        { COUNTER_TRANSMIT_WORDS, IH_QUAD(8) },
        { COUNTER_RECEIVE_WORDS, IH_QUAD(16) },
        { COUNTER_TRANSMIT_PACKETS, IH_QUAD(24) },
        { COUNTER_RECEIVE_PACKETS, IH_QUAD(32) },
        { COUNTER_TRANSMIT_UNICASTS, IH_QUAD(40) },
        { COUNTER_RECEIVE_UNICASTS, IH_QUAD(48) },
        { COUNTER_TRANSMIT_MULTICASTS, IH_QUAD(56) },
        { COUNTER_RECEIVE_MULTICASTS, IH_QUAD(64) },
    } },
    { ATTR_RECEIVE_DETAILS, 0, {
        { COUNTER_LOCAL_PHYSICAL, IH_BYTES(4, 2) },
        { COUNTER_MALFORMED, IH_BYTES(6, 2) },
        { COUNTER_BUFFER_OVERRUNS, IH_BYTES(8, 2) },
        { COUNTER_DLID_MAPPING, IH_BYTES(10, 2) },
        { COUNTER_VL_MAPPING, IH_BYTES(12, 2) },
        { COUNTER_LOOPING, IH_BYTES(14, 2) },
    } },
    { ATTR_DISCARD_DETAILS, 0, {
        { COUNTER_INACTIVE, IH_BYTES(4, 2) },
        { COUNTER_NEIGHBOR_MTU, IH_BYTES(6, 2) },
        { COUNTER_SWITCH_LIFETIME, IH_BYTES(8, 2) },
        { COUNTER_HEAD_OF_QUEUE, IH_BYTES(10, 2) },
    } },
};

/* Counters stop at their maximum */
void ih_count(uint8_t *buf, IHField counter, uint64_t amount)
{
    uint64_t room = MAKE_64BIT_MASK(0, ih_width(counter)) -
                    ih_get(buf, counter);

    ih_set(buf, counter, ih_get(buf, counter) + MIN(amount, room));
}

static void add_port(const Attribute *attribute, IHCounters *counters,
                     uint64_t cleared, uint8_t *answer)
{
    for (size_t i = 0; i < ARRAY_SIZE(attribute->shown); i++) {
        const Shown *shown = &attribute->shown[i];

        if (!shown->field) {
            continue;
        }
        if (cleared & BIT_ULL(i)) {
            counters->of[shown->counter] = 0;
        }
        ih_count(answer, shown->field, counters->of[shown->counter]);
    }
}

static IHMadStatus show(const Attribute *attribute, const uint8_t *mad,
                        IHCounters *const *ports, uint8_t *answer)
{
    const uint8_t *request = mad + MAD_DATA;
    uint64_t cleared = ih_get(request, COUNTERS_SELECT);

    if (!*ports) {
        return MAD_BAD_VALUE;
    }
    if (attribute->more_select) {
        cleared |= ih_get(request, attribute->more_select) << 16;
    }
    for (; *ports; ports++) {
        add_port(attribute, *ports,
                 ih_get(mad, MAD_METHOD) == METHOD_SET ? cleared : 0, answer);
    }
    ih_copy_fields(answer, request, IH_FIELDS(COUNTERS_PORT, COUNTERS_SELECT));
    return MAD_OK;
}

/*
 * Turn a Get or a Set into its response.  @ports are those that it selects,
 * and then NULL.  With no @capabilities it has only PortCounters.
 */
void ih_pma_answer(uint8_t *mad, IHCounters *const *ports,
                   uint16_t capabilities)
{
    uint8_t answer[MAD_SIZE - MAD_DATA] = { 0 };
    unsigned id = ih_get(mad, MAD_ATTRIBUTE);
    IHMadStatus status = MAD_BAD_ATTRIBUTE;

    for (size_t i = 0; i < (capabilities ? ARRAY_SIZE(attributes) : 1); i++) {
        if (attributes[i].id == id) {
            status = show(&attributes[i], mad, ports, answer);
        }
    }
    if (id == ATTR_CLASS_PORT_INFO && ih_get(mad, MAD_METHOD) == METHOD_GET) {
        ih_set(answer, CLASS_INFO_BASE_VERSION, 1);
        ih_set(answer, CLASS_INFO_CLASS_VERSION, 1);
        ih_set(answer, CLASS_INFO_CAPABILITIES, capabilities);
        ih_set(answer, CLASS_INFO_RESPONSE_TIME, RESPONSE_TIME);
        status = MAD_OK;
    }
    memcpy(mad + MAD_DATA, answer, sizeof(answer));
    ih_set(mad, MAD_STATUS, status);
    ih_set(mad, MAD_METHOD, METHOD_GET_RESPONSE);
}
