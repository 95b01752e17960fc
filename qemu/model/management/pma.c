/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the performance management agent
 */

#include "qemu/osdep.h"
#include "management.h"

#define RESPONSE_TIME 18

/* By CounterSelect bit; the others count faults that the model cannot have */
static const IHField selectable[] = {
    [2] = COUNTER_LINK_DOWNED,
    [3] = COUNTER_RECEIVE_ERRORS,
    [5] = COUNTER_RELAY_ERRORS,
    [6] = COUNTER_TRANSMIT_DISCARDS,
    [7] = COUNTER_TRANSMIT_CONSTRAINTS,
    [8] = COUNTER_RECEIVE_CONSTRAINTS,
    [11] = COUNTER_VL15_DROPPED,
    [12] = COUNTER_TRANSMIT_WORDS,
    [13] = COUNTER_RECEIVE_WORDS,
    [14] = COUNTER_TRANSMIT_PACKETS,
    [15] = COUNTER_RECEIVE_PACKETS,
};

/* Counters stop at their maximum */
void ih_count(uint8_t *buf, IHField counter, uint32_t amount)
{
    ih_set(buf, counter, MIN(ih_get(buf, counter) + amount,
                             MAKE_64BIT_MASK(0, ih_width(counter))));
}

static IHMadStatus port_counters(uint8_t *stored, const uint8_t *request,
                                 bool set, uint8_t *answer)
{
    if (!stored) {
        return MAD_BAD_VALUE;
    }
    for (size_t bit = 0; set && bit < ARRAY_SIZE(selectable); bit++) {
        if (selectable[bit] && (ih_get(request, COUNTERS_SELECT) & BIT(bit))) {
            ih_set(stored, selectable[bit], 0);
        }
    }
    memcpy(answer, stored, COUNTERS_SIZE);
    ih_copy_fields(answer, request, IH_FIELDS(COUNTERS_PORT, COUNTERS_SELECT));
    return MAD_OK;
}

/*
 * Turn a Get or a Set into its response.  @counters are those of the port
 * that it selects, or NULL if there is no such port.
 */
void ih_pma_answer(uint8_t *mad, uint8_t *counters)
{
    bool set = ih_get(mad, MAD_METHOD) == METHOD_SET;
    uint8_t answer[MAD_SIZE - MAD_DATA] = { 0 };
    IHMadStatus status = MAD_BAD_ATTRIBUTE;

    if (ih_get(mad, MAD_ATTRIBUTE) == ATTR_PORT_COUNTERS) {
        status = port_counters(counters, mad + MAD_DATA, set, answer);
    } else if (ih_get(mad, MAD_ATTRIBUTE) == ATTR_CLASS_PORT_INFO && !set) {
        ih_set(answer, CLASS_INFO_BASE_VERSION, 1);
        ih_set(answer, CLASS_INFO_CLASS_VERSION, 1);
        ih_set(answer, CLASS_INFO_RESPONSE_TIME, RESPONSE_TIME);
        status = MAD_OK;
    }
    memcpy(mad + MAD_DATA, answer, sizeof(answer));
    ih_set(mad, MAD_STATUS, status);
    ih_set(mad, MAD_METHOD, METHOD_GET_RESPONSE);
}
