# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Arguments at and around the edges of every control verb.

A case is a dictionary: `verb`, and the numbers that programs/verb-edges reads.
"""

from enum import IntEnum, IntFlag
from itertools import product

Type = IntEnum("Type", "RC UC UD", start=2)
State = IntEnum("State", "RESET INIT RTR RTS SQD SQE ERR", start=0)
Access = IntFlag("Access", "LOCAL_WRITE REMOTE_WRITE REMOTE_READ ATOMIC "
                           "MW_BIND ZERO_BASED ON_DEMAND HUGETLB")
Rereg = IntFlag("Rereg", "TRANSLATION PD ACCESS")
Mask = IntFlag("Mask", "STATE CUR_STATE SQD_NOTIFY ACCESS PKEY PORT QKEY AV "
                       "MTU TIMEOUT RETRY RNR_RETRY RQ_PSN RD_ATOMIC ALT_PATH "
                       "RNR_TIMER SQ_PSN DEST_RD_ATOMIC MIG_STATE CAP DEST_QP")

PAGE = 4096
AREA = 16 * PAGE
RIGHTS = 0xf


def around(*numbers):
    return sorted({n + step for n in numbers for step in (-1, 0, 1)} - {-1})


def bits(count=32):
    return [0, *(1 << bit for bit in range(count))]


def each_flag(flags, count=32):
    return [flags ^ bit for bit in bits(count)]


def ends(width):
    return [0, 1, 2 ** (width - 1) - 1, 2 ** (width - 1), 2 ** width - 1]


U8, U16, U32 = ends(8), ends(16), ends(32)
PORTS = [0, 1, 2, 3, 255]


class Family:
    """Usual arguments, and for some of them the other values to try."""

    def __init__(self, verb, usual={}, **edges):
        self.usual = {"verb": verb, **usual}
        self.edges = edges

    def one_at_a_time(self):
        yield self.usual
        for name, values in self.edges.items():
            for value in values:
                yield self.usual | {name: value}

    def mixture(self, rng):
        names = rng.sample(list(self.edges), min(3, len(self.edges)))
        return self.usual | {name: rng.choice(self.edges[name])
                             for name in names}


def device_families(limits):
    yield Family("query_device", dict(comp_mask=0), comp_mask=bits())
    yield Family("query_port", dict(port=1), port=PORTS)
    yield Family("query_gid", dict(port=1, index=0, flags=0), port=PORTS,
                 index=around(8, limits["gid_tbl_len"]) + U32, flags=bits(3))
    yield Family("query_gid_table", dict(entries=8, flags=0),
                 entries=[0, 1, 2, 3, 128], flags=bits(3))
    yield Family("query_pkey", dict(port=1, index=0), port=PORTS,
                 index=around(32, limits["max_pkeys"], 1 << 16) + U32)
    yield Family("dealloc_pd", dict(tenant=0), tenant=range(5))
    yield Family("alloc_td", dict(comp_mask=0), comp_mask=bits(4))
    yield Family("alloc_parent_domain", dict(comp_mask=0), comp_mask=bits(4))
    yield Family("destroy_in_use")
    yield Family("absent_verbs")


def memory_families():
    offsets = [1, 8, PAGE - 1, PAGE, AREA - 1, AREA]
    lengths = [*around(1, 8, PAGE, AREA), 1 << 31, 1 << 32, *ends(64)]
    access = [*range(32), *each_flag(RIGHTS)]
    region = dict(offset=0, length=2 * PAGE, access=RIGHTS, writable=1)

    yield Family("reg_mr", region, offset=offsets, length=lengths,
                 access=access, writable=[0],
                 iova=[0, 1, PAGE, 2 ** 32 - PAGE, 2 ** 63 - PAGE,
                       *(2 ** 64 - pages * PAGE for pages in (1, 2, 3))])
    yield Family("reg_mr", region | dict(length=0), offset=offsets)
    yield Family("reg_mr", region | dict(writable=0), access=range(32))
    yield Family("reg_mr", region | dict(offset=PAGE - 1, iova=2 ** 64 - 1),
                 length=[0, 1, 2])
    yield Family("reg_mr", region | dict(access=RIGHTS | Access.ZERO_BASED),
                 offset=offsets, iova=[0, PAGE])

    again = region | dict(offset=PAGE, flags=7, old_access=Access.REMOTE_READ)
    yield Family("rereg_mr", again, flags=[*range(8), *each_flag(7)],
                 offset=offsets, length=lengths, access=access,
                 old_access=[0, 1, RIGHTS])
    yield Family("rereg_mr", again | dict(access=0), flags=range(8),
                 old_access=[RIGHTS])
    yield Family("rereg_mr", again | dict(flags=Rereg.ACCESS), access=access)
    yield Family("rereg_mr", again | dict(writable=0), flags=range(8),
                 access=range(8))

    yield Family("alloc_mw", dict(type=1), type=[0, 2, 3, 257])
    yield Family("bind_mw", dict(region_length=2 * PAGE, offset=8, length=PAGE,
                                 region_access=RIGHTS | Access.MW_BIND,
                                 access=RIGHTS & ~Access.LOCAL_WRITE),
                 region_access=[RIGHTS, Access.MW_BIND, Access.MW_BIND | 1],
                 offset=around(0, PAGE, 2 * PAGE), access=access,
                 length=[*around(1, 2 * PAGE - 8), *ends(64)])
    for depth in 0, 1:
        yield Family("qp_access", dict(access=0, max_dest_rd_atomic=depth),
                     access=[*range(16), *bits()[5:] * depth])


def cq_families(limits):
    sizes = around(1, 3, 127, 1024, limits["max_cqe"]) + U32
    yield Family("create_cq", dict(cqe=4, vector=0), cqe=sizes,
                 vector=around(limits["num_comp_vectors"]) + U32)
    yield Family("create_cq_ex", dict(cqe=4, comp_mask=1, flags=0, wc_flags=0),
                 cqe=U32, comp_mask=bits(), flags=bits(), wc_flags=bits(64))
    yield Family("resize_cq", dict(old_cqe=15, consumed=11, pending=7, cqe=40),
                 cqe=sizes + around(7, 15), old_cqe=[31, 1023],
                 consumed=[0, 8, 15], pending=[0, 1, 8, 15])
    for solicited in 0, 1:
        yield Family("req_notify_cq",
                     dict(solicited_only=0, solicited=solicited),
                     solicited_only=[2, 256, *U32])


def queue_families(limits):
    depths = around(1, 3, limits["max_qp_wr"]) + U32
    entries = around(1, 3, limits["max_sge"], 64) + [1 << 28, *U32]
    inline = [*around(28, 60, 428, 460, 940, 972, 1024), 2 ** 32 - 4, *U32]
    qp = dict(type=Type.RC, send_wr=2, recv_wr=2, send_sge=1, recv_sge=1,
              inline=0, sig_all=0, srq=0, send_cq=1, recv_cq=1)
    yield Family("create_qp", qp, send_wr=depths, recv_wr=depths,
                 recv_sge=entries, type=[*range(12), 0xff, 0x100 + Type.RC],
                 sig_all=[1, 2, 256, 2 ** 32 - 1], send_cq=[0], recv_cq=[0])
    yield Family("create_qp", qp | dict(send_wr=0), recv_wr=[0], send_cq=[0])
    for kind in Type:
        yield Family("create_qp", qp | dict(type=kind), send_sge=entries,
                     inline=inline, sig_all=[1])
        yield Family("create_qp", qp | dict(type=kind, srq=1), recv_cq=[0],
                     recv_wr=[0, 2 ** 32 - 1], recv_sge=[0, 64])

    pd, flags, send_ops = 1, 4, 0x40
    ex = dict(type=Type.RC, comp_mask=pd, flags=0, send_ops=0)
    yield Family("create_qp_ex", ex, comp_mask=each_flag(pd))
    yield Family("create_qp_ex", ex | dict(comp_mask=pd | flags), flags=bits())
    yield Family("create_qp_ex", ex | dict(comp_mask=pd | send_ops),
                 send_ops=bits(64), type=list(Type))

    yield Family("create_srq", dict(max_wr=4, max_sge=1, limit=0),
                 max_wr=around(1, 3, limits["max_srq_wr"]) + U32,
                 max_sge=entries + around(limits["max_srq_sge"]),
                 limit=[1, 100])
    yield Family("create_srq_ex", dict(comp_mask=3, type=0),
                 comp_mask=each_flag(3, 8), type=range(4))
    yield Family("modify_srq", dict(size=7, mask=2, limit=3, max_wr=20),
                 mask=[3, *bits(), *each_flag(2, 4)], size=[1, 8],
                 limit=around(7, 1 << 16) + U32, max_wr=[0, 7])


def path_edges(limits):
    return dict(
        dlid=[0xbfff, 0xc000, *U16], sl=[15, 16, *U8], path_bits=U8,
        rate=[*range(27), 255], port=PORTS, is_global=[0, 2],
        flow=around(1 << 20) + U32, sgid=around(limits["gid_tbl_len"]) + U8,
        hops=U8, tclass=U8)


PATH = dict(sl=3, path_bits=0, rate=0, port=1, is_global=1, flow=0x12345,
            sgid=0, hops=9, tclass=0x2c)


def datagram_families(limits):
    yield Family("create_ah", PATH, **path_edges(limits))
    yield Family("create_ah", PATH | dict(is_global=0), sgid=[255],
                 flow=[2 ** 32 - 1])
    lids = [0, 0xbfff, 0xc000, 0xc001, 0xfffe, 0xffff]
    yield Family("attach_mcast",
                 dict(type=Type.UD, state=State.RTS, prefix=0xff, lid=0xc000,
                      detach=1, detach_lid=0xc000),
                 type=list(Type), state=range(State.RTS), prefix=[0, 0xfe],
                 lid=lids, second_lid=lids, detach=[2], detach_lid=lids)
    yield Family("fill_group")


def post_families():
    send, read, fetch_add, inline = 2, 4, 6, 8
    usual = dict(type=Type.RC, state=State.RTS, opcode=send, flags=0,
                 entries=1, length=8)
    yield Family("post_send", usual, state=range(State.RTS), flags=bits())
    yield Family("post_send", usual | dict(type=Type.UC), opcode=range(7))
    for opcode in read, fetch_add:
        yield Family("post_send", usual | dict(opcode=opcode), flags=[inline],
                     entries=[0, 2], length=[4])
    yield Family("post_send", usual | dict(flags=inline, entries=0),
                 opcode=range(7))
    yield Family("post_recv", dict(state=State.RTS), state=range(State.RTS))


# None of these is what a QP has before the transition under test.
ATTRIBUTES = {
    Mask.SQD_NOTIFY: dict(notify=1),
    Mask.ACCESS: dict(qp_access_flags=Access.REMOTE_WRITE),
    Mask.PKEY: dict(pkey_index=1),
    Mask.PORT: dict(port_num=1),
    Mask.QKEY: dict(qkey=0x1234),
    Mask.AV: PATH | dict(dlid=0x77, dgid=5),
    Mask.MTU: dict(path_mtu=2),
    Mask.TIMEOUT: dict(timeout=9),
    Mask.RETRY: dict(retry_cnt=2),
    Mask.RNR_RETRY: dict(rnr_retry=3),
    Mask.RQ_PSN: dict(rq_psn=0x111),
    Mask.RD_ATOMIC: dict(max_rd_atomic=2),
    Mask.ALT_PATH: {f"alt_{name}": value for name, value in (PATH | dict(
        dlid=0x88, dgid=6, pkey_index=2, port_num=1, timeout=10)).items()},
    Mask.RNR_TIMER: dict(min_rnr_timer=5),
    Mask.SQ_PSN: dict(sq_psn=0x222),
    Mask.DEST_RD_ATOMIC: dict(max_dest_rd_atomic=2),
    Mask.MIG_STATE: dict(path_mig_state=1),
    Mask.DEST_QP: dict(dest_qp_num=0x333),
}
PEER = Mask.AV | Mask.MTU | Mask.DEST_QP | Mask.RQ_PSN
REQUIRED = {
    (State.RESET, State.INIT): {
        kind: Mask.PKEY | Mask.PORT
        | (Mask.QKEY if kind == Type.UD else Mask.ACCESS) for kind in Type},
    (State.INIT, State.RTR): {
        Type.RC: PEER | Mask.DEST_RD_ATOMIC | Mask.RNR_TIMER, Type.UC: PEER},
    (State.RTR, State.RTS): {
        Type.RC: Mask.SQ_PSN | Mask.TIMEOUT | Mask.RETRY | Mask.RNR_RETRY
        | Mask.RD_ATOMIC, Type.UC: Mask.SQ_PSN, Type.UD: Mask.SQ_PSN},
}
TAKE_ATTRIBUTES = [
    *REQUIRED, (State.INIT, State.INIT), (State.RTS, State.RTS),
    (State.RTS, State.SQD), (State.SQD, State.SQD), (State.SQD, State.RTS),
    (State.SQE, State.RTS)]


def attribute_edges(limits):
    numbers = around(1 << 24) + U32
    pkeys = around(limits["max_pkeys"], 128) + U16
    timers = [31, 32, *U8]
    retries = [7, 8, 13, 20, *U8]
    path = path_edges(limits)
    return dict(
        path, **{f"alt_{name}": values for name, values in path.items()},
        cur_qp_state=range(9), notify=U8,
        qp_access_flags=[*range(16), *bits()], pkey_index=pkeys,
        alt_pkey_index=pkeys, port_num=PORTS, alt_port_num=PORTS, qkey=U32,
        path_mtu=range(7), timeout=timers, alt_timeout=timers,
        min_rnr_timer=timers, retry_cnt=retries, rnr_retry=retries,
        rq_psn=numbers, sq_psn=numbers, dest_qp_num=numbers,
        max_rd_atomic=around(1, 3, limits["max_qp_init_rd_atom"]) + U8,
        max_dest_rd_atomic=around(1, limits["max_qp_rd_atom"]) + U8,
        path_mig_state=range(5))


def transition(kind, state, to, toggled=0):
    mask = Mask.STATE | REQUIRED.get((state, to), {}).get(kind, 0)
    mask = int(mask) ^ int(toggled)
    case = dict(type=kind, state=state, mask=mask)
    given = {Mask.STATE: dict(qp_state=to),
             Mask.CUR_STATE: dict(cur_qp_state=state), **ATTRIBUTES}
    for bit, values in given.items():
        if mask & int(bit):
            case |= values
    return case


def reachable(kind, state):
    return (kind, state) != (Type.RC, State.SQE)


def modify_family(edges, *what):
    usual = transition(*what)
    return Family("modify_qp", usual, **{
        name: values for name, values in edges.items() if name in usual})


def modify_families(limits):
    """Every pair of states, every mask bit in each, and every attribute."""
    edges = attribute_edges(limits)
    for kind, state in product(Type, State):
        if reachable(kind, state):
            yield Family("query_qp",
                         dict(type=kind, state=state, mask=sum(Mask)))
            for to in range(8):
                yield Family("modify_qp", transition(kind, state, to))
    for kind, (state, to) in product(Type, TAKE_ATTRIBUTES):
        for bit in Mask if reachable(kind, state) else []:
            yield Family("modify_qp", transition(kind, state, to, bit))
    for bit in bits()[len(Mask) + 1:]:
        yield Family("modify_qp", transition(Type.RC, *[State.RTS] * 2, bit))
    yield Family("query_qp", dict(type=Type.RC, state=State.RTS, mask=0),
                 mask=bits())

    yield modify_family(edges, Type.UD, State.RESET, State.INIT)
    yield modify_family(edges, Type.RC, State.RESET, State.INIT)
    yield modify_family(edges, Type.RC, State.INIT, State.RTR)
    yield modify_family(edges, Type.RC, State.RTR, State.RTS)
    yield modify_family(edges, Type.RC, State.RTS, State.SQD, Mask.SQD_NOTIFY)
    for bit in Mask.CUR_STATE, Mask.ALT_PATH, Mask.MIG_STATE:
        yield modify_family(edges, Type.RC, State.RTS, State.RTS, bit)


def random_transition(limits, rng):
    kind, (state, to) = rng.choice(list(Type)), rng.choice(TAKE_ATTRIBUTES)
    if not reachable(kind, state):
        state = to = State.SQD
    extra = sum(map(int, rng.sample(list(Mask), rng.choice([0, 1, 1, 1, 2]))))
    return modify_family(attribute_edges(limits), kind, state, to, extra)


def cases(limits, rng, mixtures):
    """Each edge alone, then so many cases with several at once."""
    others = [*device_families(limits), *memory_families(),
              *cq_families(limits), *queue_families(limits),
              *datagram_families(limits), *post_families()]
    found = [case for family in [*others, *modify_families(limits)]
             for case in family.one_at_a_time()]
    for _ in range(mixtures // 2):
        found.append(rng.choice(others).mixture(rng))
        found.append(random_transition(limits, rng).mixture(rng))
    return list({line(case): case for case in found}.values())


def line(case):
    return " ".join(value if name == "verb" else f"{name}={int(value):#x}"
                    for name, value in case.items())
