# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Every measurement of one driver in one mode, from one boot.

The instructions of a post or a poll include the call through ib_device_ops and
the spinlock, which are the same for both drivers. Those of an object are the
process's and the kernel's together. The model's firmware answers at once.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.variant import Variant
from launcher import Failure, builds, cache, cluster, sandbox
from launcher.node import Node

from ..comparison import Cost

CARDS = 4
HANDLES = 100   # In Tavor mode, these and one more share a page.
HUGE_MIB = 256
REPEATED_GIB = 64
OBJECT_COUNTS = (1000, 10000)
OBJECT_RUNS = 5     # of the first count
PATIENCE_SECONDS = 3600

# The guest's clock advances by 1 ns an instruction, and so is its TSC's rate.
# Sleep passes in real time. Then the host's load changes no figure.
CLOCK = ("-icount", "shift=0")
METER = ("-plugin", "/share/meter.so", "-d", "plugin", "-D", "/out/meter")

ADDRESSES = [f"0000:{card + 1:02x}:00.0" for card in range(CARDS)]
SECOND_CPU = "/sys/devices/system/cpu/cpu1/online"
TIMED_LOAD = """start=${EPOCHREALTIME/.}
modprobe ib_mthca "$@" && echo $((${EPOCHREALTIME/.} - start))"""
# Pages on a CPU's own list are free too.
FREE_PAGES = """sync; sleep 2; echo 3 >/proc/sys/vm/drop_caches; sleep 1
cat /proc/sys/vm/stat_refresh
awk '/pages free|count:/ { n += $NF } END { print n }' /proc/zoneinfo"""


@dataclass
class Figures:
    probe_commands: int = 0
    self_test_commands: int = 0         # among those
    probe_seconds: dict[int, float] = field(default_factory=dict)  # by cards
    names_in_order: bool = False
    idle_mib: float = 0
    handle_commands: int = 0
    huge_entries: int = 0
    small_entries: int | None = None    # with large_pages=0
    registered_gib: float | None = None
    # By name, and then by the number of QPs or objects.
    costs: dict[str, dict[int, Cost]] = field(default_factory=dict)


def tools() -> Path:
    kernel, qemu = builds.kernel("distro"), builds.qemu_base()
    sources = [f"bench/kernel/{name}" for name in (
        "Makefile", "datapath.c", "marks.h", "meter.c", "program.h",
        "resources.c", "verbs.c")]
    return cache.entry(
        "bench", cache.digest(sources, [kernel.name, qemu.name]),
        lambda out: sandbox.command(
            ["make", "-C", "bench/kernel", "O=/out", "KDIR=/in/kernel/headers",
             "QEMU=/in/qemu/qemu"], write={"/out": out},
            read={"/in/kernel": kernel, "/in/qemu": qemu}))


def metered(card: str, half: str) -> Variant:
    """`half` names both the driver and the provider."""
    return Variant(card, half, half, share=tools(), bring_up=False,
                   kernel_options=("tsc_early_khz=1000000", "ipv6.disable=1"),
                   qemu_options=CLOCK + METER)


def _run(node: Node, command: str | list[str]) -> str:
    return node.run(command, PATIENCE_SECONDS).stdout


def _unload(node: Node) -> None:
    _run(node, "killall -q -KILL -w opensm; modprobe -r ib_mthca")


def _load(node: Node, cards: int, *options: str) -> float:
    """Load the driver for so many cards, and return the seconds it took."""
    _run(node, "; ".join(
        f"echo {'none' * (card >= cards)} "
        f">/sys/bus/pci/devices/{address}/driver_override"
        for card, address in enumerate(ADDRESSES)))
    return int(_run(node, ["bash", "-c", TIMED_LOAD, "-", *options])) / 1e6


def _time_probes(node: Node, figures: Figures) -> None:
    for cards in 0, 0, CARDS, 1:    # The first reads the module from disk.
        commands = node.get("commands")
        figures.probe_seconds[cards] = _load(node, cards)
        figures.probe_commands = node.get("commands") - commands
        if cards == CARDS:
            figures.names_in_order = ADDRESSES == _run(
                node, "basename -a $(realpath /sys/class/infiniband/"
                f"mthca{{0..{CARDS - 1}}}/device)").split()
        _unload(node)
    for cards in CARDS, 1:
        figures.probe_seconds[cards] -= figures.probe_seconds[0]


def _self_test_commands(node: Node, figures: Figures) -> int:
    """proven_only=1 changes a probe's commands only by leaving those out."""
    before: int = node.get("commands")
    _load(node, 1, "proven_only=1")
    without: int = node.get("commands") - before
    _unload(node)
    return figures.probe_commands - without


def _idle_mib(node: Node) -> float:
    before = int(_run(node, FREE_PAGES))
    _load(node, 1)
    return (before - int(_run(node, FREE_PAGES))) / 256


def _handle_commands(node: Node) -> int:
    """Beyond those of a program that makes only one handle."""
    def commands(handles: int) -> int:
        before: int = node.get("commands")
        _run(node, f"/share/resources handles {handles}")
        return int(node.get("commands")) - before

    commands(1)     # The first run may have to map the card's tables.
    return commands(1 + HANDLES) - commands(1)


def _huge_entries(node: Node) -> int:
    before = node.get("mtt-entries")
    job = node.start(f"/share/resources huge {HUGE_MIB}", stdin=True)
    while not job.stdout and not node.wait_for(job.ended, 0):
        time.sleep(0.1)
    entries: int = node.get("mtt-entries") - before
    node.agent.feed(job, b"")
    node.wait(job, PATIENCE_SECONDS)
    return entries


def reports(node: Node) -> Iterator[tuple[str, int, Cost]]:
    for line in (node.work / "meter").read_text().splitlines():
        label, calls, *totals = line.split("\t")
        name, count = label.split("/")
        yield name, int(count), Cost(*(int(total) / int(calls)
                                       for total in totals))


def _go_on_with_one_cpu(node: Node) -> None:
    """Then all the work that an object causes is counted."""
    _run(node, f"rdma-up && killall -KILL -w opensm && echo 0 >{SECOND_CPU}")


def _meter_data_path(node: Node) -> None:
    _go_on_with_one_cpu(node)
    _run(node, "insmod /share/datapath.ko && rmmod datapath || "
         "{ dmesg | tail >&2; exit 1; }")


def _meter_objects(node: Node, figures: Figures) -> None:
    """Work of the kernel's own only adds, so the cheapest run counts."""
    for count in *OBJECT_COUNTS[:1] * OBJECT_RUNS, *OBJECT_COUNTS[1:]:
        _run(node, f"/share/resources objects {count}")
    for name, count, cost in reports(node):
        costs = figures.costs.setdefault(name, {})
        costs[count] = min(cost, costs.get(count, cost),
                           key=lambda each: each.instructions)
    if not figures.costs:
        raise Failure("the meter has reported nothing")


def measure(card: str, half: str) -> Figures:
    figures = Figures()
    with cluster.boot(replace(metered(card, half), cards=CARDS)) as (node,):
        node.silence_seconds = PATIENCE_SECONDS
        _run(node, "modprobe -a ib_uverbs ib_umad rdma_ucm")
        _time_probes(node, figures)
        if half == "ng":
            figures.self_test_commands = _self_test_commands(node, figures)
        figures.idle_mib = _idle_mib(node)
        if half == "ng":
            # Writes need a global key. The option does not change a post.
            _unload(node)
            _load(node, 1, "fast_reg=0")
        _meter_data_path(node)
        if half == "ng":
            _unload(node)
            _run(node, f"echo 1 >{SECOND_CPU}")
            _load(node, 1)
            _go_on_with_one_cpu(node)
        _meter_objects(node, figures)
        figures.handle_commands = _handle_commands(node)

        _run(node, f"echo {HUGE_MIB // 2} >/proc/sys/vm/nr_hugepages")
        figures.huge_entries = _huge_entries(node)
        if card == "arbel":
            figures.registered_gib = float(
                _run(node, f"/share/resources repeat {REPEATED_GIB}"))
        if half == "ng":
            _unload(node)
            _load(node, 1, "large_pages=0")
            figures.small_entries = _huge_entries(node)
    return figures
