# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What each feature costs through the interface that its users call.

One guest with one CPU is both ends of all traffic, so a figure covers both.
It is the difference between a short run and a long one, for each further turn.
That leaves out starting the program and setting it up.
"""

import time
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from itertools import product

from launcher import cluster
from launcher.node import Node
from launcher.ping import until_answered

from ..comparison import markdown
from ..consumers import SRP, Session
from .guest import PATIENCE_SECONDS, metered, reports

PROGRAM = "/share/verbs"
THREADS = 4
FEW = THREADS
NEAR, FAR = "198.51.100.1", "198.51.100.2"
# The goal for each count, relative to stock's. Runs differ by a few percent.
MOST = 1.1
# A context of ours also maps its status page, and a table of QPs.
MOST_FOR_A_CONTEXT = 2

# Name, case of verbs.c, turns
VERBS = [
    ("Open and close a context", "open_context", 40),
    ("Query the device", "query_device", 400),
    ("Query a port", "query_port", 400),
    ("PD", "alloc_pd", 400),
    ("Region of 4 KiB", "small_region", 400),
    ("Region of 16 MiB", "large_region", 40),
    ("CQ", "create_cq", 400),
    ("Grow and shrink a CQ", "resize_cq", 200),
    ("SRQ", "create_srq", 400),
    ("Arm and query an SRQ", "arm_srq", 400),
    ("Connected QP", "connect_qp", 400),
    ("Query a QP", "query_qp", 400),
    ("Address handle", "create_ah", 4000),
    ("Join and leave a group", "join_group", 400),
    ("Arm, send, wake and poll", "await_event", 2000),
]
THREADED = "small_region", "create_cq", "connect_qp", "await_event"

IPOIB = f"""set -e
modprobe ib_ipoib
ip netns add far
ip link add link ib0 name twin type ipoib
ip link set twin netns far
ip address add {NEAR}/24 dev ib0
ip -n far address add {FAR}/24 dev twin"""
IPOIB_MODE = """set -e
ip link set ib0 up type ipoib mode {0}
ip -n far link set twin up type ipoib mode {0}"""
LISTEN = (f"ucmatose -b {NEAR} -c {{0}} -C 0 >/dev/null & "
          "until rdma resource show cm_id | grep -q LISTEN; do :; done; ")
CONNECT = f"{PROGRAM} --around ucmatose -s {NEAR} -c {{0}} -C 0 && wait $!"
PING_MADS = "ibping -f -c {} $(</sys/class/infiniband/mthca0/ports/1/lid)"
DISK_SIZES = (4, 200), (1024, 20)   # KiB, and turns
TUNED_SRP = replace(SRP, name="SRP-tuned", attach=SRP.attach.replace(
    "max_sect=", "sg_tablesize=256,max_sect="))
RELOAD = "for _ in $(seq {}); do rmmod ib_mthca && modprobe ib_mthca; done"


@dataclass
class Cost:
    instructions: float
    commands: float
    accesses: float     # to the card's registers and doorbells


@dataclass
class Figures:
    costs: dict[str, Cost]
    deregistrations: int    # that threads have in flight at once
    hinted: bool            # a completion vector has an affinity hint


def _run(node: Node, command: str) -> str:
    return node.run(command, PATIENCE_SECONDS).stdout


def _counters(node: Node) -> tuple[int, int]:
    return (node.get("commands"),
            node.get("mmio-reads") + node.get("mmio-writes"))


def _total(node: Node, command: str) -> tuple[float, ...]:
    before = _counters(node)
    _run(node, command)
    *_, (_, _, cost) = reports(node)
    return cost.instructions, *(
        now - then for now, then in zip(_counters(node), before))


def _cost(node: Node, command: str, turns: int, few: int = FEW) -> Cost:
    """The first run fills the caches."""
    _, short, long = (_total(node, command.format(count))
                      for count in (few, few, few + turns))
    return Cost(*((much - little) / turns
                  for little, much in zip(short, long)))


def _shell_cost(node: Node, script: str, turns: int, few: int = FEW) -> Cost:
    return _cost(node, f"{PROGRAM} --around bash -c '{script}'", turns, few)


def _verbs(node: Node) -> Iterator[tuple[str, Cost]]:
    for name, case, turns in VERBS:
        yield name, _cost(node, f"{PROGRAM} {case} {{}} 1", turns)
        if case in THREADED:
            yield (f"{name}, {THREADS} threads",
                   _cost(node, f"{PROGRAM} {case} {{}} {THREADS}", turns))


def _ipoib(node: Node) -> Iterator[tuple[str, Cost]]:
    _run(node, IPOIB)
    for mode in "datagram", "connected":
        _run(node, IPOIB_MODE.format(mode))
        _run(node, until_answered(f"-qc 2 {FAR}"))
        for size in 56, 32000:
            yield (f"IPoIB {mode}, ping of {size} bytes", _shell_cost(
                node, f"ping -qf -s {size} -c {{}} {FAR}", 400))


def _srp(node: Node) -> Iterator[tuple[str, Cost]]:
    for consumer in SRP, TUNED_SRP:
        with Session(consumer, node, node).attached() as link:
            ends = {"write": f"if=/dev/zero of={link.path} oflag=direct",
                    "read": f"if={link.path} of=/dev/null iflag=direct"}
            for (kib, turns), verb in product(DISK_SIZES, ends):
                yield (f"{consumer.name} {verb} of {kib} KiB", _shell_cost(
                    node, f"dd {ends[verb]} bs={kib}K count={{}}", turns))


def _management(node: Node) -> Iterator[tuple[str, Cost]]:
    yield "Connection through rdma_cm", _cost(node, LISTEN + CONNECT, 100)
    _run(node, "setsid -f ibping -S &>/dev/null")
    yield "MAD and its answer", _shell_cost(node, PING_MADS, 400)
    _run(node, "killall -KILL -w ibping opensm")
    yield "OpenSM's sweep", _shell_cost(
        node, "for _ in $(seq {}); do opensm --once; done", 1, 0)


def deregistrations_in_flight(node: Node, program: str) -> int:
    """Each thread stops at its first, unless it waits for another's."""
    node.set("hold-command", "HW2SW_MPT")
    job = node.start(f"{program} small_region {THREADS} {THREADS}")
    while not node.get("held-commands") and not job.ended.is_set():
        time.sleep(0.1)
    _run(node, "until ! grep -q ' R ' /proc/$(pidof verbs)/task/*/stat; do :; "
         "done")
    held: int = node.get("held-commands")
    node.set("hold-command", "")
    node.wait(job, PATIENCE_SECONDS)
    return held


def measure(card: str, half: str) -> Figures:
    with cluster.boot(replace(metered(card, half), cpus=1)) as (node,):
        node.silence_seconds = PATIENCE_SECONDS
        _run(node, "rdma-up && killall -STOP opensm")
        costs = dict(_verbs(node))
        in_flight = deregistrations_in_flight(node, PROGRAM)
        hint = _run(node, "cat /proc/irq/*/ib_mthca-comp@*/../affinity_hint")
        _run(node, "killall -CONT opensm")
        for part in _ipoib, _srp, _management:
            costs.update(part(node))
        _run(node, "modprobe -r ib_ipoib")
        costs["Unload and load"] = _shell_cost(node, RELOAD, 1, 0)
    return Figures(costs, in_flight, bool(int(hint, 16)))


def _holds(name: str, stock: Cost, ours: Cost) -> bool:
    """SRP pays for its keys, where stock exposes all memory."""
    if name.startswith("SRP-tuned"):
        return ours.commands <= 2.5
    most = MOST_FOR_A_CONTEXT if name == VERBS[0][0] else MOST
    return name.startswith("SRP") or all(
        mine <= most * theirs + 0.5
        for theirs, mine in zip(astuple(stock), astuple(ours)))


def table(runs: dict[str, tuple[Figures, Figures]]) -> tuple[str, list[str]]:
    """From stock's and our figures by mode: the table, and goals missed."""
    heading = ["For each turn, stock/ours"]
    rows: dict[str, list[str]] = {}
    missed = []

    def add(name: str, holds: bool, *cells: str) -> None:
        rows.setdefault(name, [name]).extend([*cells, "", ""][:3])
        if not holds:
            missed.append(f"{name} ({mode})")

    for mode, (stock, ours) in runs.items():
        heading += [f"Instructions, {mode}", "Commands", "Bus accesses"]
        for name, theirs in stock.costs.items():
            mine = ours.costs[name]
            add(name, _holds(name, theirs, mine),
                f"{theirs.instructions:.0f}/{mine.instructions:.0f}",
                f"{theirs.commands:z.1f}/{mine.commands:z.1f}",
                f"{theirs.accesses:z.1f}/{mine.accesses:z.1f}")
        add(f"Deregistrations in flight from {THREADS} threads",
            ours.deregistrations == THREADS, "",
            f"{stock.deregistrations}/{ours.deregistrations}")
        add("Vectors have affinity hints", ours.hinted, "/".join(
            "yes" if each.hinted else "no" for each in (stock, ours)))
    return markdown([heading, *rows.values()]), missed
