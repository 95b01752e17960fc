# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Count the firmware commands that each storage consumer's I/O takes.

Exits with status 1 if a region takes more than two, or three with hidden DDR.
"""

import argparse
import sys
import time
from dataclasses import dataclass, replace

from launcher import cluster
from launcher.config import Config
from launcher.node import Node
from launcher.ping import until_answered

from .comparison import markdown
from .consumers import CONSUMERS, Session, address

IOS = 16
SIZES = {"4 KiB": 2**12, "1 MiB": 2**20}
# IPv6 joins groups on timers of its own. With OpenSM stopped, IPoIB tries
# each join again and again, and each try takes a command to query the port.
PAIR = Config(nodes=2, peer_card="tavor", module_options=("fast_reg=1",),
              kernel_options=("ipv6.disable=1",))
HIDDEN_DDR = replace(PAIR, card="tavor", card_options=("hide-ddr=on",))
# For each boot, the clients: name, node, and most commands for each region
BOOTS = {PAIR: [("mem-free", 0, 2), ("Tavor", 1, 2)],
         HIDDEN_DDR: [("Hidden DDR", 1, 3)]}

# Consumers map a region each time that they use it.
COUNT_REGIONS = """mount -t tracefs none /sys/kernel/tracing &&
cd /sys/kernel/tracing && echo p:regions ib_map_mr_sg >kprobe_events &&
echo 1 >events/kprobes/regions/enable"""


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


def _measure(nodes: cluster.Cluster, client: int) -> dict[str, Cost]:
    costs = {}
    nodes[client].run(COUNT_REGIONS)
    for consumer in CONSUMERS:
        with Session(consumer, nodes[1 - client],
                     nodes[client]).attached() as link:
            # RDS connects only now, and needs the subnet manager for that.
            link.client.run(link.command("write", 4096, 1, 0))
            # Its queries would count as commands.
            nodes[0].run("pkill -STOP opensm")
            for label, size in SIZES.items():
                costs[f"{consumer.name}, {label}"] = _read_cost(link, size)
            nodes[0].run("pkill -CONT opensm")
    return costs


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
                for row, cost in _measure(nodes, client).items():
                    rows.setdefault(row, [row]).append(
                        f"{cost.commands:g}/{cost.regions:g}")
                    if not 0 < cost.commands <= most * cost.regions:
                        missed.append(f"{row} ({name})")
    return markdown([heading, *rows.values()]), missed


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    table, missed = commands_per_io()
    print(table)
    if missed:
        print("Missed the goal:", "; ".join(missed), file=sys.stderr)
    return int(bool(missed))
