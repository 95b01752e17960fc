/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: port commands, MAD_IFC and traps
 */

#include "qemu/osdep.h"
#include "command.h"

/* Asking about a missing port is routine, and so no violation */
static IHPort *find_port(IHState *s, unsigned number)
{
    return number && number <= s->variant->ports ? &s->ports[number - 1] : NULL;
}

/* The firmware cannot send: a trap is a receive from LID 0 */
static void raise_trap(IHPort *port, uint8_t *mad, unsigned type, unsigned trap)
{
    IHPacket p = {
        .vl = VL_MANAGEMENT,
        .dlid = ih_port_get(port, PORT_LID),
        .transport = IB_UD,
        .operation = IB_SEND,
        .first = true,
        .last = true,
        .payload = mad,
        .length = MAD_SIZE,
    };

    ih_sma_trap(&port->agent, mad, type, trap, ++port->traps);
    if (ih_port_get(port, PORT_STATE) != PORT_DOWN) {
        ih_special_receive(port, &p);
    }
}

static void trap_capabilities(IHPort *port)
{
    uint8_t mad[MAD_SIZE] = { 0 };

    ih_set(mad + MAD_DATA, NOTICE_LID, ih_port_get(port, PORT_LID));
    ih_set(mad + MAD_DATA, NOTICE_CAPABILITIES,
           ih_port_get(port, PORT_CAPABILITIES));
    raise_trap(port, mad, NOTICE_TYPE_INFORMATION, TRAP_CAPABILITIES);
}

static void trap_bad_key(IHPort *port, const uint8_t *smp, uint16_t slid)
{
    uint8_t mad[MAD_SIZE] = { 0 }, *notice = mad + MAD_DATA;

    ih_set(notice, NOTICE_LID, slid);
    ih_set(notice, NOTICE_METHOD, ih_get(smp, MAD_METHOD));
    ih_set(notice, NOTICE_ATTRIBUTE, ih_get(smp, MAD_ATTRIBUTE));
    ih_set(notice, NOTICE_MODIFIER, ih_get(smp, MAD_MODIFIER));
    ih_set(notice, NOTICE_MKEY, ih_get(smp, SMP_MKEY));
    raise_trap(port, mad, NOTICE_TYPE_SECURITY, TRAP_BAD_MKEY);
}

static void set_node_field(IHState *s, IHField field, uint64_t value)
{
    for (int i = 0; i < s->variant->ports; i++) {
        ih_set(s->ports[i].agent.node_info, field, value);
    }
}

static void override_guids(IHPort *port, const uint8_t *in)
{
    if (ih_get(in, IB_USE_SYSTEM_GUID)) {
        set_node_field(port->dev, NODE_SYSTEM_GUID, ih_get(in, IB_SYSTEM_GUID));
    }
    if (ih_get(in, IB_USE_NODE_GUID)) {
        set_node_field(port->dev, NODE_GUID, ih_get(in, IB_NODE_GUID));
    }
    if (ih_get(in, IB_USE_PORT_GUID)) {
        ih_set(port->agent.node_info, NODE_PORT_GUID, ih_get(in, IB_PORT_GUID));
        stq_be_p(port->agent.guids, ih_get(in, IB_PORT_GUID));
    }
}

IHStatus ih_init_ib(IHState *s, IHCommand *cmd)
{
    IHPort *port = find_port(s, cmd->in_modifier);
    unsigned vls = ih_get(cmd->in, IB_VLS), mtu = ih_get(cmd->in, IB_MTU);

    if (!port) {
        return STATUS_BAD_PARAM;
    }
    ih_command_check(cmd, INIT_IB_SIZE, IH_FIELDS(
        IB_USE_SYSTEM_GUID, IB_USE_NODE_GUID, IB_USE_PORT_GUID, IB_MTU,
        IB_WIDTH, IB_VLS, IB_GIDS, IB_PKEYS, IB_PORT_GUID, IB_NODE_GUID,
        IB_SYSTEM_GUID));
    if (!is_power_of_2(vls) || vls > ih_limit(s, LIM_VLS) || !mtu ||
        mtu > ih_limit(s, LIM_MTU) ||
        ih_get(cmd->in, IB_WIDTH) > ih_limit(s, LIM_PORT_WIDTH) ||
        ih_get(cmd->in, IB_GIDS) > IH_GIDS ||
        ih_get(cmd->in, IB_PKEYS) > IH_PKEYS) {
        return ih_refuse(cmd, STATUS_BAD_PARAM, "beyond the port's limits");
    }
    ih_set(port->agent.port_info, PORT_MTU_CAP, mtu);
    ih_set(port->agent.port_info, PORT_VL_CAP, ctz32(vls) + 1);
    override_guids(port, cmd->in);
    port->opened = true;
    ih_link_train(port);
    ih_wake_senders(s);
    return STATUS_OK;
}

IHStatus ih_close_ib(IHState *s, IHCommand *cmd)
{
    IHPort *port = find_port(s, cmd->in_modifier);

    if (!port) {
        return STATUS_BAD_PARAM;
    }
    port->opened = false;
    ih_link_disable(port);
    return STATUS_OK;
}

IHStatus ih_set_ib(IHState *s, IHCommand *cmd)
{
    IHPort *port = find_port(s, cmd->in_modifier);
    uint32_t capabilities = ih_get(cmd->in, SET_IB_CAPABILITIES);

    if (!port) {
        return STATUS_BAD_PARAM;
    }
    ih_command_check(cmd, SET_IB_SIZE, IH_FIELDS(
        IB_USE_SYSTEM_GUID, SET_IB_RESET_QKEY_COUNT, SET_IB_CAPABILITIES,
        SET_IB_SYSTEM_GUID));
    if (ih_get(cmd->in, IB_USE_SYSTEM_GUID)) {
        set_node_field(s, NODE_SYSTEM_GUID,
                       ih_get(cmd->in, SET_IB_SYSTEM_GUID));
    }
    if (ih_get(cmd->in, SET_IB_RESET_QKEY_COUNT)) {
        ih_set(port->agent.port_info, PORT_QKEY_VIOLATIONS, 0);
    }
    if (capabilities != ih_port_get(port, PORT_CAPABILITIES)) {
        ih_set(port->agent.port_info, PORT_CAPABILITIES, capabilities);
        trap_capabilities(port);
    }
    return STATUS_OK;
}

/* PortInfo can be asked for through another port of the same card */
static IHPort *port_in_question(IHPort *arrival, const uint8_t *smp)
{
    if (ih_get(smp, MAD_ATTRIBUTE) != ATTR_PORT_INFO) {
        return arrival;
    }
    return find_port(arrival->dev, (uint8_t)ih_get(smp, MAD_MODIFIER)) ?:
           arrival;
}

static IHStatus answer_smp(IHPort *arrival, IHCommand *cmd)
{
    bool check_key = !(cmd->op_modifier & MAD_IFC_SKIP_MKEY);
    IHPort *port = port_in_question(arrival, cmd->in);
    IHAgent *agent = &port->agent;

    if (check_key && !ih_sma_key_admits(agent, cmd->in)) {
        ih_count(agent->port_info, PORT_MKEY_VIOLATIONS, 1);
        trap_bad_key(port, cmd->in, extract32(cmd->in_modifier, 16, 16));
        return STATUS_BAD_PKT;
    }
    ih_set(agent->port_info, PORT_NUMBER, arrival->number);
    ih_sma_answer(agent, cmd->out, check_key);
    if (agent->link_request == PHYSICAL_DISABLED) {
        ih_link_disable(port);
    } else if (agent->link_request) {
        ih_link_train(port);
    }
    agent->link_request = 0;
    ih_port_report_state(port);
    return STATUS_OK;
}

static bool read_mad(IHCommand *cmd)
{
    if (!(cmd->op_modifier & MAD_IFC_HAS_SOURCE)) {
        return ih_command_read(cmd, MAD_SIZE);
    }
    if (!ih_command_read(cmd, MAD_IFC_SIZE)) {
        return false;
    }
    ih_command_check(cmd, MAD_IFC_SIZE, IH_FIELDS(
        IH_BYTES(0, MAD_SIZE), MAD_IFC_QPN, MAD_IFC_SOURCE_QPN, MAD_IFC_SL,
        MAD_IFC_SOURCE, MAD_IFC_PKEY_INDEX, MAD_IFC_GRH));
    return true;
}

IHStatus ih_mad_ifc(IHState *s, IHCommand *cmd)
{
    IHCounters *selected[2] = { };
    IHPort *port = find_port(s, (uint8_t)cmd->in_modifier);
    unsigned class, method;
    bool smp;

    if (!port) {
        return STATUS_BAD_PARAM;
    }
    if (!read_mad(cmd)) {
        return STATUS_INTERNAL_ERR;
    }
    memcpy(cmd->out, cmd->in, MAD_SIZE);
    class = ih_get(cmd->in, MAD_CLASS);
    method = ih_get(cmd->in, MAD_METHOD);
    smp = class == CLASS_SM || class == CLASS_SM_DIRECTED;
    if (smp && method == METHOD_TRAP_REPRESS) {
        return STATUS_OK;
    }
    if (ih_get(cmd->in, MAD_BASE_VERSION) != 1 ||
        (method != METHOD_GET && method != METHOD_SET) ||
        (!smp && class != CLASS_PERFORMANCE)) {
        return STATUS_BAD_PKT;
    }
    if (smp) {
        return answer_smp(port, cmd);
    }
    port = find_port(s, ih_get(cmd->in + MAD_DATA, COUNTERS_PORT));
    selected[0] = port ? &port->counters : NULL;
    ih_pma_answer(cmd->out, selected, 0);
    return STATUS_OK;
}
