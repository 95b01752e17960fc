/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fabric: a switch's tables
 */

#include "qemu/osdep.h"
#include "fabric.h"

#define NO_PORT 0xff
#define MULTICAST_LIDS 1024
/* A block of the multicast table has a mask of 16 ports for each of 32 LIDs */
#define MASK_PORTS 16
#define BLOCK_MASKS 32
#define SL_TO_VL_SIZE 8

void switch_init(Node *node)
{
    Switch *sw = g_new0(Switch, 1);

    ih_set(sw->info, SWITCH_LINEAR_CAP, LID_FIRST_MULTICAST);
    ih_set(sw->info, SWITCH_MULTICAST_CAP, MULTICAST_LIDS);
    ih_set(sw->info, SWITCH_PARTITION_CAP, IH_PKEYS);
    ih_set(sw->info, SWITCH_INBOUND_CAP, 1);
    ih_set(sw->info, SWITCH_OUTBOUND_CAP, 1);
    sw->linear = g_byte_array_new();
    sw->multicast = g_byte_array_new();
    sw->sl_to_vl = g_byte_array_new();
    node->sw = sw;
}

/* NULL if the table names no port of the switch */
Port *switch_route(Node *node, uint16_t lid)
{
    const Switch *sw = node->sw;

    return lid && lid <= ih_get(sw->info, SWITCH_LINEAR_TOP) &&
           lid < sw->linear->len ? node_port(node, sw->linear->data[lid]) :
                                   NULL;
}

static size_t multicast_offset(const Node *node, unsigned block,
                               unsigned position)
{
    size_t positions = node->last_port / MASK_PORTS + 1;

    return (block * positions + position) * SMP_DATA_SIZE;
}

bool switch_replicates(const Node *node, uint16_t lid, unsigned port)
{
    const GByteArray *table = node->sw->multicast;
    unsigned entry = lid - LID_FIRST_MULTICAST;
    size_t at = multicast_offset(node, entry / BLOCK_MASKS, port / MASK_PORTS) +
                entry % BLOCK_MASKS * sizeof(uint16_t);

    return at < table->len &&
           lduw_be_p(table->data + at) & BIT(port % MASK_PORTS);
}

/* Get or set @size bytes of a table, whose unwritten part reads as @blank */
static IHMadStatus access_table(GByteArray *table, size_t offset, size_t size,
                                uint8_t blank, uint8_t *smp)
{
    size_t length = table->len;

    if (ih_get(smp, MAD_METHOD) == METHOD_SET) {
        if (offset >= length) {
            g_byte_array_set_size(table, offset + size);
            memset(table->data + length, blank, offset - length);
        }
        memcpy(table->data + offset, smp + MAD_DATA, size);
    } else if (offset < length) {
        memcpy(smp + MAD_DATA, table->data + offset, size);
    } else {
        memset(smp + MAD_DATA, blank, size);
    }
    return MAD_OK;
}

static IHMadStatus linear_table(Node *node, uint8_t *smp)
{
    uint32_t block = ih_get(smp, MAD_MODIFIER);

    if (block >= LID_FIRST_MULTICAST / SMP_DATA_SIZE) {
        return MAD_BAD_VALUE;
    }
    return access_table(node->sw->linear, block * SMP_DATA_SIZE, SMP_DATA_SIZE,
                        NO_PORT, smp);
}

static IHMadStatus multicast_table(Node *node, uint8_t *smp)
{
    uint32_t modifier = ih_get(smp, MAD_MODIFIER);
    unsigned block = extract32(modifier, 0, 9);
    unsigned position = extract32(modifier, 28, 4);

    if (block >= MULTICAST_LIDS / BLOCK_MASKS ||
        position > node->last_port / MASK_PORTS) {
        return MAD_BAD_VALUE;
    }
    return access_table(node->sw->multicast,
                        multicast_offset(node, block, position), SMP_DATA_SIZE,
                        0, smp);
}

/* Kept for the subnet manager to read back; all data shares one lane */
static IHMadStatus sl_to_vl_table(Node *node, uint8_t *smp)
{
    uint32_t modifier = ih_get(smp, MAD_MODIFIER);
    size_t in = extract32(modifier, 8, 8), out = extract32(modifier, 0, 8);

    if (in > node->last_port || out > node->last_port) {
        return MAD_BAD_VALUE;
    }
    return access_table(node->sw->sl_to_vl,
                        (in * (node->last_port + 1) + out) * SL_TO_VL_SIZE,
                        SL_TO_VL_SIZE, 0, smp);
}

static IHMadStatus switch_info(Node *node, uint8_t *smp)
{
    uint8_t *info = node->sw->info, *data = smp + MAD_DATA;

    if (ih_get(smp, MAD_METHOD) == METHOD_SET) {
        if (ih_get(data, SWITCH_LINEAR_TOP) >= LID_FIRST_MULTICAST) {
            return MAD_BAD_VALUE;
        }
        ih_copy_fields(info, data, IH_FIELDS(
            SWITCH_LINEAR_TOP, SWITCH_DEFAULT_PORTS, SWITCH_LIFETIME));
        /* Writing 1 clears it */
        if (ih_get(data, SWITCH_PORT_CHANGED)) {
            ih_set(info, SWITCH_PORT_CHANGED, 0);
        }
    }
    memcpy(data, info, SMP_DATA_SIZE);
    return MAD_OK;
}

/* Turn a Get or a Set into its response, if only switches have its attribute */
bool switch_answer(Node *node, uint8_t *smp)
{
    static IHMadStatus (*const handlers[])(Node *, uint8_t *) = {
        [ATTR_SWITCH_INFO] = switch_info,
        [ATTR_SL_TO_VL] = sl_to_vl_table,
        [ATTR_LINEAR_TABLE] = linear_table,
        [ATTR_MULTICAST_TABLE] = multicast_table,
    };
    unsigned attribute = ih_get(smp, MAD_ATTRIBUTE);

    if (attribute >= ARRAY_SIZE(handlers) || !handlers[attribute] ||
        ih_get(smp, MAD_CLASS_VERSION) != 1) {
        return false;
    }
    ih_set(smp, MAD_STATUS, handlers[attribute](node, smp));
    ih_set(smp, MAD_METHOD, METHOD_GET_RESPONSE);
    return true;
}
