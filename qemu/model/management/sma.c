/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: the subnet management agent
 */

#include "qemu/osdep.h"
#include "management.h"

#define DEFAULT_GID_PREFIX 0xfe80000000000000ULL
#define REAL_CARD_CAPABILITIES 0x02500a68

enum { WIDTH_ALL = 255, SPEED_ALL = 15, EXTENDED_ALL = 31 };
enum { MKEY_HIDDEN = 1, MKEY_ENFORCED = 2 };

static void init_node_info(uint8_t *info, const IHIdentity *identity)
{
    ih_set(info, NODE_BASE_VERSION, 1);
    ih_set(info, NODE_CLASS_VERSION, 1);
    ih_set(info, NODE_TYPE, identity->type);
    ih_set(info, NODE_PORTS, identity->ports);
    ih_set(info, NODE_SYSTEM_GUID, identity->system_guid);
    ih_set(info, NODE_GUID, identity->node_guid);
    ih_set(info, NODE_PORT_GUID, identity->port_guid);
    ih_set(info, NODE_PARTITIONS, IH_PKEYS);
    ih_set(info, NODE_DEVICE, identity->device_id);
    ih_set(info, NODE_REVISION, identity->revision);
    ih_set(info, NODE_LOCAL_PORT, identity->port);
    ih_set(info, NODE_VENDOR, identity->vendor);
}

static void init_port_info(uint8_t *info, const IHIdentity *identity)
{
    unsigned vl_code = ctz32(identity->vls) + 1;

    ih_set(info, PORT_GID_PREFIX, DEFAULT_GID_PREFIX);
    ih_set(info, PORT_CAPABILITIES, REAL_CARD_CAPABILITIES);
    ih_set(info, PORT_NUMBER, identity->port);
    ih_set(info, PORT_WIDTH_ENABLED, identity->widths);
    ih_set(info, PORT_WIDTH_SUPPORTED, identity->widths);
    ih_set(info, PORT_WIDTH_ACTIVE, WIDTH_4X);
    ih_set(info, PORT_SPEED_ACTIVE, BIT(0));
    ih_set(info, PORT_STATE, PORT_DOWN);
    ih_set(info, PORT_PHYSICAL, PHYSICAL_DISABLED);
    ih_set(info, PORT_DOWN_DEFAULT, PHYSICAL_POLLING);
    ih_set(info, PORT_NEIGHBOR_MTU, IH_MTU_2048);
    ih_set(info, PORT_MTU_CAP, IH_MTU_2048);
    ih_set(info, PORT_VL_CAP, vl_code);
    ih_set(info, PORT_OPERATIONAL_VLS, vl_code);
    ih_set(info, PORT_ARBITRATION_HIGH_CAP, 8);
    ih_set(info, PORT_ARBITRATION_LOW_CAP, 8);
    ih_set(info, PORT_GUID_CAP, IH_GIDS);
    ih_set(info, PORT_RESPONSE_TIME, 16);
}

void ih_sma_init(IHAgent *agent, const IHIdentity *identity)
{
    memset(agent, 0, sizeof(*agent));
    memcpy(agent->description, identity->description,
           MIN(strlen(identity->description), SMP_DATA_SIZE));
    init_node_info(agent->node_info, identity);
    init_port_info(agent->port_info, identity);
    ih_training_support(agent, identity->speed);
    agent->has_vendor_info = identity->has_vendor_info;
    agent->fault = identity->fault;
    stq_be_p(agent->guids, identity->port_guid);
    stw_be_p(agent->pkeys, PKEY_DEFAULT);
}

static bool state_may_follow(unsigned now, unsigned wanted)
{
    return wanted <= PORT_DOWN || (wanted == now && now != PORT_INIT) ||
           (wanted == now + 1 && now >= PORT_INIT && now < PORT_ACTIVE);
}

/* 0 keeps the setting, and @all means whatever is supported */
static void set_enabled(uint8_t *info, const uint8_t *in, IHField enabled,
                        IHField supported, unsigned all)
{
    unsigned value = ih_get(in, enabled);

    if (value) {
        ih_set(info, enabled, value == all ? ih_get(info, supported) : value);
    }
}

static bool supports(const uint8_t *info, const uint8_t *in, IHField enabled,
                     IHField supported, unsigned all)
{
    return ih_get(in, enabled) == all ||
           !(ih_get(in, enabled) & ~ih_get(info, supported));
}

/* To an older port, the extended speeds' bits are reserved */
static bool supports_rates(const uint8_t *info, const uint8_t *in)
{
    return supports(info, in, PORT_WIDTH_ENABLED, PORT_WIDTH_SUPPORTED,
                    WIDTH_ALL) &&
           supports(info, in, PORT_SPEED_ENABLED, PORT_SPEED_SUPPORTED,
                    SPEED_ALL) &&
           (!ih_get(info, PORT_EXTENDED_SUPPORTED) ||
            ih_get(in, PORT_EXTENDED_ENABLED) == EXTENDED_DISABLED ||
            supports(info, in, PORT_EXTENDED_ENABLED, PORT_EXTENDED_SUPPORTED,
                     EXTENDED_ALL));
}

static IHMadStatus set_port_info(IHAgent *agent, const uint8_t *in)
{
    unsigned state = ih_get(in, PORT_STATE);
    unsigned physical = ih_get(in, PORT_PHYSICAL);
    uint8_t *info = agent->port_info;

    if (!state_may_follow(ih_get(info, PORT_STATE), state) ||
        physical > PHYSICAL_DISABLED || !supports_rates(info, in) ||
        ih_get(in, PORT_LID) >= LID_FIRST_MULTICAST) {
        return MAD_BAD_VALUE;
    }
    ih_copy_fields(info, in, IH_FIELDS(
        PORT_MKEY, PORT_GID_PREFIX, PORT_LID, PORT_SM_LID, PORT_MKEY_LEASE,
        PORT_MKEY_PROTECTION, PORT_LMC, PORT_NEIGHBOR_MTU, PORT_SM_SL,
        PORT_VL_HIGH_LIMIT, PORT_INIT_TYPE_REPLY, PORT_MKEY_VIOLATIONS,
        PORT_PKEY_VIOLATIONS, PORT_QKEY_VIOLATIONS, PORT_SUBNET_TIMEOUT,
        PORT_ERROR_THRESHOLDS));
    if (ih_get(agent->node_info, NODE_TYPE) == NODE_TYPE_SWITCH) {
        ih_copy_fields(info, in, IH_FIELDS(
            PORT_STALL_LIMITS, PORT_ENFORCE_INBOUND, PORT_ENFORCE_OUTBOUND));
    }
    set_enabled(info, in, PORT_WIDTH_ENABLED, PORT_WIDTH_SUPPORTED, WIDTH_ALL);
    set_enabled(info, in, PORT_SPEED_ENABLED, PORT_SPEED_SUPPORTED, SPEED_ALL);
    if (ih_get(info, PORT_EXTENDED_SUPPORTED)) {
        set_enabled(info, in, PORT_EXTENDED_ENABLED, PORT_EXTENDED_SUPPORTED,
                    EXTENDED_ALL);
    }
    set_enabled(info, in, PORT_OPERATIONAL_VLS, 0, 0);
    set_enabled(info, in, PORT_DOWN_DEFAULT, 0, 0);

    if (physical == PHYSICAL_DISABLED) {
        agent->link_request = PHYSICAL_DISABLED;
    } else if (physical || state == PORT_DOWN) {
        agent->link_request = PHYSICAL_POLLING;
    } else if (state) {
        ih_set(info, PORT_STATE, state);
    }
    return MAD_OK;
}

static uint8_t *block_of(uint8_t *table, size_t size, uint32_t block)
{
    return block < size / SMP_DATA_SIZE ? table + block * SMP_DATA_SIZE : NULL;
}

/* Where the attribute is kept; @stored is left NULL for a bad modifier */
static bool locate(IHAgent *a, unsigned attribute, uint32_t modifier,
                   uint8_t **stored)
{
    switch (attribute) {
    case ATTR_NODE_DESCRIPTION:
        *stored = a->description;
        break;
    case ATTR_NODE_INFO:
        *stored = a->node_info;
        break;
    case ATTR_GUID_INFO:
        *stored = block_of(a->guids, sizeof(a->guids), modifier);
        break;
    case ATTR_PORT_INFO:
        *stored = (uint8_t)modifier <= ih_get(a->node_info, NODE_PORTS) ?
                  a->port_info : NULL;
        break;
    case ATTR_PKEY_TABLE:
        *stored = block_of(a->pkeys, sizeof(a->pkeys), (uint16_t)modifier);
        break;
    case ATTR_SL_TO_VL:
        *stored = a->sl_to_vl;
        break;
    case ATTR_VL_ARBITRATION:
        *stored = block_of(a->arbitration, sizeof(a->arbitration),
                           extract32(modifier, 16, 16) - 1);
        break;
    case ATTR_LED_INFO:
        *stored = a->led;
        break;
    case ATTR_VENDOR_PORT_INFO:
        *stored = a->vendor_info;
        return a->has_vendor_info;
    default:
        return false;
    }
    return true;
}

static IHMadStatus store(IHAgent *agent, uint8_t *stored, const uint8_t *data)
{
    if (stored == agent->description || stored == agent->node_info) {
        return MAD_BAD_ATTRIBUTE;
    }
    if (stored == agent->port_info) {
        return set_port_info(agent, data);
    }
    if (stored == agent->vendor_info) {
        ih_set(stored, VENDOR_SPEED_ENABLED,
               ih_get(data, VENDOR_SPEED_ENABLED) &
               ih_get(stored, VENDOR_SPEED_SUPPORTED));
        return MAD_OK;
    }
    memcpy(stored, data, SMP_DATA_SIZE);
    stq_be_p(agent->guids, ih_get(agent->node_info, NODE_PORT_GUID));
    return MAD_OK;
}

static bool key_matches(const IHAgent *agent, const uint8_t *smp)
{
    uint64_t key = ih_get(agent->port_info, PORT_MKEY);

    return !key || key == ih_get(smp, SMP_MKEY);
}

bool ih_sma_key_admits(const IHAgent *agent, const uint8_t *smp)
{
    return key_matches(agent, smp) ||
           (ih_get(smp, MAD_METHOD) == METHOD_GET &&
            ih_get(agent->port_info, PORT_MKEY_PROTECTION) < MKEY_ENFORCED);
}

static IHMadStatus process(IHAgent *agent, uint8_t *smp, bool check_key)
{
    bool hide_key = check_key && !key_matches(agent, smp) &&
        ih_get(agent->port_info, PORT_MKEY_PROTECTION) == MKEY_HIDDEN;
    uint8_t *data = smp + MAD_DATA, *stored;
    IHMadStatus status = MAD_OK;

    if (ih_get(smp, MAD_CLASS_VERSION) != 1) {
        return MAD_BAD_VERSION;
    }
    if (!locate(agent, ih_get(smp, MAD_ATTRIBUTE), ih_get(smp, MAD_MODIFIER),
                &stored)) {
        return MAD_BAD_ATTRIBUTE;
    }
    if (!stored) {
        return MAD_BAD_VALUE;
    }
    if (ih_get(smp, MAD_METHOD) == METHOD_SET) {
        status = store(agent, stored, data);
    }
    memcpy(data, stored, SMP_DATA_SIZE);
    if (hide_key && stored == agent->port_info) {
        ih_set(data, PORT_MKEY, 0);
    }
    return status;
}

/* Turn a Get or a Set into its response */
void ih_sma_answer(IHAgent *agent, uint8_t *smp, bool check_key)
{
    ih_set(smp, MAD_STATUS, process(agent, smp, check_key));
    ih_set(smp, MAD_METHOD, METHOD_GET_RESPONSE);
}

/* Fill in all of a trap but the details of its notice */
void ih_sma_trap(const IHAgent *agent, uint8_t *mad, unsigned type,
                 unsigned trap, uint64_t transaction)
{
    uint8_t *notice = mad + MAD_DATA;

    ih_set(mad, MAD_BASE_VERSION, 1);
    ih_set(mad, MAD_CLASS, CLASS_SM);
    ih_set(mad, MAD_CLASS_VERSION, 1);
    ih_set(mad, MAD_METHOD, METHOD_TRAP);
    ih_set(mad, MAD_TRANSACTION, transaction);
    ih_set(mad, MAD_ATTRIBUTE, ATTR_NOTICE);
    ih_set(notice, NOTICE_GENERIC, 1);
    ih_set(notice, NOTICE_TYPE, type);
    ih_set(notice, NOTICE_PRODUCER, ih_get(agent->node_info, NODE_TYPE));
    ih_set(notice, NOTICE_TRAP, trap);
    ih_set(notice, NOTICE_ISSUER, ih_get(agent->port_info, PORT_LID));
}
