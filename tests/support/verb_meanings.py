# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What a verb must have done, going by its manual page and not by stock.

Each function takes a case and its answer, and yields (name, right value).
"""

from verb_cases import AREA, Access, Mask, Rereg, State, Type

# These allow something and demand nothing: huge pages, and the optional range.
HINTS = int(Access.HUGETLB) | 0x3ff << 20
REGION_FLAGS = 0x3f | HINTS
SRQ_RESIZE, SRQ_LIMIT = 1, 2
MIG_ARMED = 2

# Any other bit must be refused.
KNOWN_FLAGS = {
    "query_device": dict(comp_mask=0),
    "query_gid": dict(flags=0),
    "query_gid_table": dict(flags=0),
    "alloc_td": dict(comp_mask=0),
    "alloc_parent_domain": dict(comp_mask=3),
    "reg_mr": dict(access=REGION_FLAGS),
    "rereg_mr": dict(access=REGION_FLAGS, flags=7),
    "create_cq_ex": dict(comp_mask=3, flags=1, wc_flags=0x7f),
    "create_qp_ex": dict(comp_mask=0x45, flags=0, send_ops=0x7f),
    "create_srq_ex": dict(comp_mask=3),
    "modify_srq": dict(mask=~SRQ_RESIZE),
    "modify_qp": dict(mask=sum(Mask) - Mask.CAP),
}
# Of these only the low bits count.
WRAPPING = dict(rq_psn=0xffffff, sq_psn=0xffffff, dest_qp_num=0xffffff,
                path_bits=0x7f, sl=0xf, flow=0xfffff, timeout=0x1f,
                min_rnr_timer=0x1f, retry_cnt=7, rnr_retry=7)
LOCAL_RIGHTS = dict(local_write=Access.LOCAL_WRITE)
REMOTE_RIGHTS = dict(remote_write=Access.REMOTE_WRITE, atomic=Access.ATOMIC,
                     remote_read=Access.REMOTE_READ)


def rights(access, answer):
    """A region that is too short for some trial has no answer to it."""
    yield "overrun", 0
    for name, flag in (LOCAL_RIGHTS | REMOTE_RIGHTS).items():
        if name in answer:
            yield name, int(bool(access & flag))
    if "local_read" in answer:
        yield "local_read", 1


def reg_mr(case, answer):
    return rights(case["access"], answer)


def rereg_mr(case, answer):
    changed = answer["status"] == "ok" and case["flags"] & Rereg.ACCESS
    yield from rights(case["access" if changed else "old_access"], answer)
    if (case["flags"] in (5, 7) and case["access"] in range(1, 32, 2)
            and 0 < case["length"] <= AREA - case["offset"]
            and case["writable"]):
        yield "status", "ok"


def bind_mw(case, answer):
    if answer["post"] != "ok":
        return
    yield "post", "ok" if case["access"] < Access.ZERO_BASED else "refused"
    writes = case["access"] & (Access.REMOTE_WRITE | Access.ATOMIC)
    if case["length"]:
        yield "bound", int(
            case["offset"] + case["length"] <= case["region_length"]
            and bool(case["region_access"] & Access.MW_BIND)
            and bool(not writes or case["region_access"] & Access.LOCAL_WRITE))
    if answer["bound"]:
        yield from rights(case["access"], answer)


def qp_access(case, answer):
    allowed = -1 if case["max_dest_rd_atomic"] else Access.REMOTE_WRITE
    return rights(case["access"] & allowed, answer)


def create_cq(case, answer):
    yield "cqe", max(answer["cqe"], case["cqe"])
    yield "lost", 0


create_cq_ex = create_cq


def resize_cq(case, answer):
    yield "kept", case["pending"]
    yield "lost", 0
    yield "cqe", (max(answer["cqe"], case["cqe"]) if answer["status"] == "ok"
                  else case["old_cqe"])


def req_notify_cq(case, answer):
    yield "events", int(case["solicited"] or not case["solicited_only"])


def create_qp(case, answer):
    for name in "send_wr", "send_sge", "inline", *(
            ["recv_wr", "recv_sge"] * (not case["srq"])):
        yield name, max(answer[name], case[name])
    yield "query_agrees", 1
    for name in {"sig_all", "signals_all"} & answer.keys():
        yield name, int(bool(case["sig_all"]))


def create_srq(case, answer):
    for name in "wr", "sge":
        yield f"granted_{name}", max(answer[f"granted_{name}"],
                                     case[f"max_{name}"])
        yield f"max_{name}", answer[f"granted_{name}"]


def modify_srq(case, answer):
    armed = answer["status"] == "ok" and case["mask"] & SRQ_LIMIT
    yield "limit", case["limit"] if armed else 0
    yield "max_wr", answer["posted"]


def create_ah(case, answer):
    if "dlid" not in case and case["port"] == 1:
        yield "received", 1
    if answer["received"]:
        yield "sl", as_kept(case, "sl")
        yield "is_global", int(bool(case["is_global"]))
        for name in {"flow", "tclass", "hops"} & answer.keys():
            yield name, as_kept(case, name)


def post_send(case, answer):
    yield "completion", 0


post_recv = post_send


def attach_mcast(case, answer):
    yield "hears", 1
    attachments = {case["lid"]}
    if answer.get("second") == "ok":
        attachments.add(case["second_lid"])
    yield "still_hears", int(len(attachments) > (answer["detach"] == "ok"))


def as_kept(case, name):
    attribute = name.removeprefix("alt_")
    value = case[name] & WRAPPING.get(attribute, -1)
    if attribute in ("flow", "sgid", "hops", "tclass", "dgid"):
        return value * bool(case[name.replace(attribute, "is_global")])
    if attribute == "is_global":
        return int(bool(value))
    return min(value, MIG_ARMED) if name == "path_mig_state" else value


def modify_qp(case, answer):
    """What was given reads back, and nothing else changes."""
    if answer["status"] != "ok":
        yield from ((name, None) for name in answer if name != "status")
        return
    for name in answer.keys() - {"status", "cur_qp_state"}:
        if case.get("qp_state") == State.RESET:
            yield name, 0
        elif name in case:
            yield name, as_kept(case, name)
        elif name in ("port", "port_num"):
            yield name, case.get("port", case.get("port_num"))
        elif (name, case["type"]) != ("path_mtu", Type.UD):
            yield name, None


ALSO_WHEN_REFUSED = rereg_mr, resize_cq, modify_srq, modify_qp


def mistakes(case, answer):
    accepted, meaning = answer["status"] == "ok", globals().get(case["verb"])
    for name, known in KNOWN_FLAGS.get(case["verb"], {}).items():
        if accepted and case.get(name, 0) & ~int(known):
            yield f"{name} has a flag that is ignored"
    if meaning and (accepted or meaning in ALSO_WHEN_REFUSED):
        for name, right in meaning(case, answer):
            if answer.get(name) != right:
                yield f"{name} should be {right}"
