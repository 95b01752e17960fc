# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Count the firmware commands that each storage consumer's I/O takes.

Exits with status 1 if a goal is missed. A region may take two commands, or
three with hidden DDR, and a read over NFS only one region.
"""

import argparse
import json
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from bench.variant import Variant
from launcher import cluster, options
from launcher.node import Node
from launcher.ping import until_answered

from .comparison import markdown
from .consumers import CONSUMERS, NFS, NVME, Session, address

IOS = 16
COMMAND_CONTEXTS = 8
# With more, a card in Tavor mode holds only half as many.
MOST_NVME_ENTRIES = 256
SIZES = {"4 KiB": 2**12, "1 MiB": 2**20}
# IPv6 joins groups on timers of its own. With OpenSM stopped, IPoIB tries
# each join again and again, and each try takes a command to query the port.
PAIR = Variant(nodes=2, peer_card="tavor", module_options=("fast_reg=1",),
               kernel_options=("ipv6.disable=1",))
HIDDEN_DDR = replace(PAIR, card="tavor", card_options=("hide-ddr=on",))
# For each boot, the clients: name, node, and most commands for each region
BOOTS = {PAIR: [("mem-free", 0, 2), ("Tavor", 1, 2)],
         HIDDEN_DDR: [("Hidden DDR", 1, 3)]}

# Consumers map a region each time that they use it.
COUNT_REGIONS = """mount -t tracefs none /sys/kernel/tracing &&
cd /sys/kernel/tracing && echo p:regions ib_map_mr_sg >kprobe_events &&
echo 1 >events/kprobes/regions/enable"""

Row = tuple[str, str, bool]     # name, figure, and whether its goal holds


@dataclass
class Cost:
    commands: float
    regions: float


def _totals(node: Node) -> Cost:
    """Waits for the invalidations that consumers do not wait for."""
    earlier = None
    while (commands := node.get("commands")) != earlier:
        earlier = commands
        time.sleep(0.3)
    profile = node.run("cat /sys/kernel/tracing/kprobe_profile").stdout
    return Cost(commands, int(profile.split()[1]))


def _read_cost(link: Session, size: int) -> Cost:
    """Reads always need a region, whereas small writes may travel inline."""
    read = link.command("read", size, IOS, size)
    link.client.run(f"{link.command('write', size, IOS, size)} && {read}")
    before = _totals(link.client)
    link.client.run(read)
    after = _totals(link.client)
    return Cost((after.commands - before.commands) / IOS,
                (after.regions - before.regions) / IOS)


def _commands_in_flight(link: Session) -> int:
    """One round is held until many reads wait for the next."""
    node, read = link.client, link.command("read", 4096, 1, 0)
    mapped = _totals(node).regions + 1 + IOS
    node.set("hold-command", "HW2SW_MPT")
    jobs = [node.start(read)]
    while not node.get("held-commands"):
        time.sleep(0.1)
    jobs.append(node.start(f"for _ in $(seq {IOS}); do {read} & done; wait"))
    while _totals(node).regions < mapped:
        pass
    node.set("hold-command", "SW2HW_MPT")
    _totals(node)
    held: int = node.get("held-commands")
    node.set("hold-command", "")
    for job in jobs:
        node.wait(job)
    return held


def _entries_of_a_region(node: Node) -> int:
    regions = json.loads(node.run("rdma -j -dd resource show mr").stdout)
    return int(max(region["drv_mtt_entries"] for region in regions
                   if region["comm"] == "nvme_rdma"))


def _rows(nodes: cluster.Cluster, client: int, most: int) -> Iterator[Row]:
    nodes[client].run(COUNT_REGIONS)
    for consumer in CONSUMERS:
        with Session(consumer, nodes[1 - client],
                     nodes[client]).attached() as link:
            # RDS connects only now, and needs the subnet manager for that.
            link.client.run(link.command("write", 4096, 1, 0))
            # Its queries would count as commands.
            nodes[0].run("pkill -STOP opensm")
            if consumer is NVME:
                count = _commands_in_flight(link)
                yield ("NVMe, commands in flight", str(count),
                       count == COMMAND_CONTEXTS)
                count = _entries_of_a_region(link.client)
                yield ("NVMe, MTT entries of a region", str(count),
                       count <= MOST_NVME_ENTRIES
                       or nodes.config.card_of(client) != "tavor")
            for label, size in SIZES.items():
                cost = _read_cost(link, size)
                regions = 1 if consumer is NFS else cost.regions
                yield (f"{consumer.name}, {label}",
                       f"{cost.commands:g}/{cost.regions:g}",
                       0 < cost.commands <= most * regions)
            nodes[0].run("pkill -CONT opensm")


def commands_per_io() -> tuple[str, list[str]]:
    """The table, and the goals that were missed."""
    heading = ["Commands/regions for each read"]
    rows: dict[str, list[str]] = {}
    missed = []
    for config, clients in BOOTS.items():
        with cluster.boot(config) as nodes:
            for node in nodes:
                node.run("modprobe ib_ipoib && ip link set ib0 up && "
                         f"ip address add {address(node)}/24 dev ib0")
            nodes[1].run(until_answered(f"-c 1 {address(nodes[0])}"))
            for name, client, most in clients:
                heading.append(name)
                for row, cell, holds in _rows(nodes, client, most):
                    rows.setdefault(row, [row]).append(cell)
                    if not holds:
                        missed.append(f"{row} ({name})")
    return markdown([heading, *rows.values()]), missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    options.add_version(parser)
    parser.parse_args()
    table, missed = commands_per_io()
    print(table)
    if missed:
        print("Missed the goal:", "; ".join(missed), file=sys.stderr)
    return int(bool(missed))
