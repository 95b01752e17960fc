/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: UD, and the special QPs
 */

#include "qemu/osdep.h"
#include "transport.h"

static bool fetch_vector(IHQP *qp, const uint8_t *wqe, uint8_t av[PATH_SIZE])
{
    IHAccess a = {
        .key = ih_get(wqe, WQE_AV_KEY),
        .pd = qp->space.pd,
        .right = RIGHT_LOCAL_READ,
        .address = ih_get(wqe, WQE_AV_ADDRESS),
        .size = PATH_SIZE,
    };

    if (ih_memfree(qp->dev)) {
        memcpy(av, wqe + ih_offset(WQE_AV), PATH_SIZE);
        return true;
    }
    if (a.address % PATH_SIZE) {
        ih_violation(qp->dev, RULE_ALWAYS, "address-vector",
                     "0x%" PRIx64 " is misaligned", a.address);
    }
    return ih_memory_read(qp->dev, &a, av) ||
           ih_because(qp->dev, "the address handle is gone, or is in another "
                      "PD than the QP");
}

static void check_vector(IHState *s, const uint8_t *av)
{
    unsigned rate = ih_get(av, PATH_STATIC_RATE);

    ih_check_reserved(s, RULE_QUEUES, "address vector", av, PATH_SIZE,
                      ROUTE_FIELDS(0, PATH_PORT, AV_PD, AV_MESSAGE_SIZE));
    if (!ih_has_rate(s, rate)) {
        ih_violation(s, RULE_QUEUES, "static-rate",
                     "code %u in an address vector", rate);
    }
    if (ih_get(av, PATH_GLOBAL) ?
        ih_get(av, PATH_GID_INDEX) / IH_GIDS + 1 != ih_get(av, PATH_PORT) :
        ih_get(av, AV_DGID_TAIL) != AV_LOCAL_DGID_TAIL) {
        ih_violation(s, RULE_QUEUES, "address-vector", "%s",
                     ih_get(av, PATH_GLOBAL) ? "the GID is another port's" :
                     "word 0x1c must be 2 without a GRH");
    }
}

static IHSyndrome address_datagram(IHQP *qp, const uint8_t *wqe, IHPacket *p)
{
    IHPort *port = ih_qp_port(qp);
    uint8_t av[PATH_SIZE];

    if (!fetch_vector(qp, wqe, av)) {
        return SYNDROME_LOCAL_PROTECTION;
    }
    check_vector(qp->dev, av);
    if (ih_get(av, AV_PD) != qp->space.pd) {
        ih_because(qp->dev, "the address handle is in another PD than the QP");
        return SYNDROME_LOCAL_OPERATION;
    }
    if (ih_config(qp->dev, HCA_CHECK_AV_PORT) &&
        ih_get(av, PATH_PORT) != port->number) {
        ih_because(qp->dev, "the address handle is not for the QP's port");
        return SYNDROME_LOCAL_OPERATION;
    }
    if (p->length > 256 << ih_get(av, AV_MESSAGE_SIZE)) {
        ih_because(qp->dev, "the datagram has %u bytes, and the MTU is %u",
                   p->length, 256 << ih_get(av, AV_MESSAGE_SIZE));
        return SYNDROME_LOCAL_LENGTH;
    }
    ih_port_address(port, p, av);
    p->pkey = ih_port_pkey(port, ih_qp_get(qp, QPC_PKEY_INDEX));
    p->dest_qpn = ih_get(wqe, WQE_DEST_QPN);
    p->qkey = ih_get(wqe, WQE_USE_OWN_QKEY) ? ih_qp_get(qp, QPC_QKEY) :
                                              ih_get(wqe, WQE_QKEY);
    return SYNDROME_NONE;
}

IHSyndrome ih_datagram_send(IHQP *qp, const IHSendWqe *wqe)
{
    bool ip = ih_get(wqe->bytes, WQE_IP_CHECKSUM);
    bool l4 = ih_get(wqe->bytes, WQE_L4_CHECKSUM);
    uint8_t payload[IH_MAX_MTU];
    IHPacket p = {
        .transport = IB_UD,
        .operation = IB_SEND,
        .first = true,
        .last = true,
        .has_immediate = wqe->has_immediate,
        .solicited = ih_get(wqe->bytes, WQE_SOLICITED),
        .migrated = true,
        .psn = qp->requester.next_psn,
        .source_qpn = qp->number,
        .immediate = ih_get(wqe->bytes, WQE_IMMEDIATE),
        .payload = payload,
        .length = wqe->data.length,
    };
    IHSyndrome syndrome = address_datagram(qp, wqe->bytes, &p);

    if (syndrome) {
        return syndrome;
    }
    if (!ih_data_gather(qp->dev, &wqe->data, 0, payload, p.length)) {
        return SYNDROME_LOCAL_PROTECTION;
    }
    if ((ip || l4) && ih_config(qp->dev, HCA_CHECKSUM)) {
        ih_checksum_insert(payload, p.length, ip, l4);
        qp->dev->stats.checksums++;
    }
    qp->requester.next_psn = ih_psn_add(p.psn, 1);
    ih_port_send(ih_qp_port(qp), &p);
    return SYNDROME_NONE;
}

/* An MLX WQE holds a whole packet */
IHSyndrome ih_raw_send(IHQP *qp, const IHSendWqe *wqe)
{
    IHPort *port = ih_qp_port(qp);
    uint8_t packet[IH_MAX_PACKET];
    size_t size = wqe->data.length;

    if (size < LRH_SIZE + ICRC_SIZE || size > sizeof(packet)) {
        ih_because(qp->dev, "no packet has %zu bytes", size);
        return SYNDROME_LOCAL_LENGTH;
    }
    if (!ih_data_gather(qp->dev, &wqe->data, 0, packet, size)) {
        return SYNDROME_LOCAL_PROTECTION;
    }
    if (ih_get(wqe->bytes, MLX_DLID) != ih_get(packet, LRH_DLID) ||
        ih_get(wqe->bytes, MLX_SL) != ih_get(packet, LRH_SL)) {
        ih_violation(qp->dev, RULE_COMMANDS, "bad-wqe",
                     "an MLX WQE and its LRH differ in DLID or SL");
    }
    if (!ih_get(wqe->bytes, MLX_KEEP_SLID)) {
        ih_set(packet, LRH_SLID, ih_port_slid(port, ih_get(packet, LRH_SLID)));
    }
    if (ih_get(wqe->bytes, MLX_VL15)) {
        ih_set(packet, LRH_VL, VL_MANAGEMENT);
    }
    ih_port_send_raw(port, packet, size);
    return SYNDROME_NONE;
}

static bool deliver(IHQP *qp, IHPort *port, const IHPacket *p)
{
    bool junk = !p->global && ih_unkind(qp->dev, UNKIND_JUNK);
    uint8_t cqe[ENTRY_SIZE] = { 0 }, grh[GRH_SIZE];
    IHSyndrome syndrome;

    if (!ih_rq_take(qp)) {
        return false;
    }
    memcpy(grh, p->grh, GRH_SIZE);
    ih_junk(qp->dev, grh, junk ? GRH_SIZE : 0);
    syndrome = ih_rq_scatter(qp, GRH_SIZE, p->payload, p->length) ?:
               ih_rq_scatter(qp, 0, grh, p->global || junk ? GRH_SIZE : 0);
    if (syndrome) {
        ih_rq_fail(qp, syndrome);
        ih_qp_enter_error(qp);
        return true;
    }
    if (qp->transport == TRANSPORT_UD && ih_config(qp->dev, HCA_CHECKSUM)) {
        ih_checksum_report(p->payload, p->length, cqe);
    }
    ih_set(cqe, CQE_SOURCE_QPN, p->source_qpn);
    ih_set(cqe, CQE_SL, p->sl);
    ih_set(cqe, CQE_GLOBAL, p->global);
    ih_set(cqe, CQE_PATH_BITS, ih_port_path_bits(port, p->dlid));
    ih_set(cqe, CQE_SLID, p->slid);
    ih_set(cqe, CQE_LENGTH, GRH_SIZE + p->length);
    ih_rq_complete(qp, p, cqe);
    return true;
}

static bool keys_admit(IHQP *qp, IHPort *port, const IHPacket *p,
                       unsigned pkey_index)
{
    if (!ih_partition_admits(port, p, pkey_index)) {
        return false;
    }
    if (p->qkey != ih_qp_get(qp, QPC_QKEY)) {
        ih_count(port->agent.port_info, PORT_QKEY_VIOLATIONS, 1);
        return ih_because(qp->dev, "its Q_Key 0x%x is not the QP's 0x%" PRIx64,
                          p->qkey, ih_qp_get(qp, QPC_QKEY));
    }
    return true;
}

void ih_datagram_receive(IHQP *qp, IHPort *port, const IHPacket *p)
{
    IHPacket named;

    if (ih_qp_listens(qp, p) && ih_qp_is_on(qp, port) &&
        keys_admit(qp, port, p, ih_qp_get(qp, QPC_PKEY_INDEX)) &&
        deliver(qp, port, p)) {
        return;
    }
    /* A multicast does not name its QP, and comes back to its sender too */
    named = *p;
    named.dest_qpn = qp->number;
    ih_explain_drop(qp->dev, ih_lid_is_multicast(p->dlid) &&
                    ih_port_owns_lid(port, p->slid) ? IH_ROUTINE : IH_CAUSE,
                    &named, "%s", qp->dev->cause);
}

/* QP1 takes any of the port's P_Keys, and reports which as an immediate */
static bool deliver_general(IHQP *qp, IHPort *port, const IHPacket *p)
{
    IHPacket reported = *p;
    unsigned index = 0;

    while (index < IH_PKEYS - 1 &&
           !ih_pkeys_match(p->pkey, ih_port_pkey(port, index))) {
        index++;
    }
    reported.has_immediate = true;
    reported.immediate = index << ih_shift(CQE_PKEY_INDEX);
    return keys_admit(qp, port, p, index) && deliver(qp, port, &reported);
}

static bool deliver_special(IHPort *port, const IHPacket *p)
{
    IHQP *qp = ih_special_qp(port, p->dest_qpn);

    if (!qp || qp->transport != TRANSPORT_MLX || !ih_qp_receives(qp)) {
        return ih_because(port->dev, "no driver has opened the QP");
    }
    if (p->length != MAD_SIZE) {
        return ih_because(port->dev, "it has %u bytes, and a MAD has %u",
                          p->length, MAD_SIZE);
    }
    return p->dest_qpn ? deliver_general(qp, port, p) : deliver(qp, port, p);
}

void ih_special_receive(IHPort *port, const IHPacket *p)
{
    if (!deliver_special(port, p)) {
        port->counters.of[COUNTER_VL15_DROPPED] += !p->dest_qpn;
        ih_explain_drop(port->dev, IH_CAUSE, p, "%s", port->dev->cause);
    }
}
