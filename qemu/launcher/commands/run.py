# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Boot guests that have an emulated InfiniHost card, and run COMMAND in each
once the port is active. With no COMMAND, open a shell on node 0."""

import argparse
import os
import sys
import time
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from .. import Failure, cli, cluster, command_name, options, report, session
from ..agent import CUT_OFF
from ..config import CARDS, HALVES, MOST_NODES, Config
from ..node import Node
from ..options import between, word
from ..server import Server


def add_guest_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for name, choices in (("card", CARDS), ("driver", HALVES),
                          ("provider", HALVES), ("accel", ("tcg", "kvm"))):
        add(f"--{name}", type=word, choices=choices,
            default=getattr(Config, name), help="default: %(default)s")
    for name, low, high, meaning in (
            ("nodes", 1, MOST_NODES, "guests"), ("cpus", 1, 8, "CPUs in each"),
            ("memory", 512, 1 << 20, "MiB in each"),
            ("cards", 1, 4, "cards in each")):
        add(f"--{name}", type=between(low, high), metavar="N",
            default=getattr(Config, name),
            help=f"{meaning}, {low} to {high}; default: %(default)s")
    options.add_kernel(parser)
    add("--append", dest="kernel_options", action="append", default=[],
        metavar="TEXT", help="kernel arguments; may be repeated")
    add("--systemd", action="store_true",
        help="boot as Debian does, with udev and its services")
    add("--keep", type=options.path, metavar="DIR",
        help="keep the guests' disks there, from one run to the next")
    add("--gdb", action="store_true", help="give each guest a gdb stub")
    options.add_package(parser)
    add("--share", type=options.folder, metavar="DIR",
        help="writable folder in which COMMAND starts")
    add("--card-from", type=Path, metavar="REPORT",
        help="in place of --card: answer as the card in this report of "
             "mthca-check did")
    add("--iommu", action="store_true", help="add a strict IOMMU")
    for name, owner in ("card", "the model"), ("module", "ib_mthca"):
        add(f"--{name}-option", dest=f"{name}_options", type=options.setting,
            action="append", default=[], metavar="NAME=VALUE",
            help=f"for {owner}; may be repeated")


def add_cluster_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--switch", action="store_true",
        help="put one or two nodes behind a switch too, as more always are")
    add("--topology", type=Path, metavar="FILE",
        help="the fabric, as ibnetdiscover prints it or ibsim reads it")
    add = parser.add_argument
    add("--guest", dest="guests", action="append", default=[], metavar="NAME",
        type=str.strip, help="the adapter of --topology, by description or "
        "GUID, that the next guest is; default: the first ones")
    add("--opensm", type=options.opensm, default=True, metavar="FILE|none",
        help="OpenSM's settings, or no subnet manager at all")
    add("--capture", type=Path, metavar="FILE",
        help="write the InfiniBand packets to this pcap file")
    add("--explain", action="store_true",
        help="say why each work request fails and each packet is dropped")
    add("--name", type=options.cluster_name, default=str(os.getpid()),
        help="by which ctl finds the cluster; default: the process ID")
    add("--timeout", type=between(1, 10**7), metavar="SECONDS",
        help="fail if COMMAND takes longer")
    add("--logs", type=Path, metavar="DIR",
        help="write the consoles' and QEMU's output there as it comes")


def parse(words: list[str],
          kind: type[argparse.ArgumentParser] = argparse.ArgumentParser
          ) -> dict[str, Any]:
    parser = kind(
        prog=command_name("run"),
        usage="%(prog)s [OPTION...] [-- COMMAND [ARG...]]",
        description=__doc__, allow_abbrev=False)
    options.add_version(parser)
    add_guest_options(parser)
    add_cluster_options(parser)
    chosen = parser.parse_args(words)
    if len(os.fsencode(" ".join(chosen.kernel_options))) > \
            options.LONGEST_APPEND:
        parser.error(f"--append takes at most {options.LONGEST_APPEND} bytes")
    if chosen.guests and not chosen.topology:
        parser.error("--guest chooses an adapter of --topology")
    if not all(chosen.guests) or len(chosen.guests) > MOST_NODES:
        parser.error(f"--guest takes a name, at most {MOST_NODES} times")
    chosen.nodes = max(chosen.nodes, len(chosen.guests))
    if chosen.card == "rxe" and (chosen.topology or chosen.capture):
        parser.error("--topology and --capture need InfiniBand, and rxe runs "
                     "over Ethernet")
    if chosen.card == "rxe" and chosen.explain:
        parser.error("--explain needs an emulated card, and rxe has none")
    for read in chosen.topology, chosen.card_from:
        with suppress(OSError):
            if read and chosen.capture and chosen.capture.samefile(read):
                parser.error(f"--capture would overwrite {read}")
    if chosen.card == "rxe" and isinstance(chosen.opensm, Path):
        parser.error("rxe has no subnet manager to take these settings")
    return vars(chosen)


def config_of(chosen: dict[str, Any]) -> Config:
    config = {field.name: chosen[field.name] for field in fields(Config)}
    if chosen["card_from"]:
        config["card"], answers = report.read(chosen["card_from"])
        config["card_options"] = [*answers, *config["card_options"]]
    return Config(**config)


def shell(node: Node, timeout: float) -> int:
    """Someone at a terminal gets a new one after a reboot, and ends the run
    with a poweroff."""
    while (status := session.shell(node, timeout)) == CUT_OFF and os.isatty(0):
        if node.off.is_set():
            return 0
    return status


def command_of(nodes: cluster.Cluster, argv: list[str], timeout: float) -> int:
    """If it fails or hangs, the cards and the switches may know why."""
    started, status = time.monotonic(), 1
    try:
        status = session.command(nodes, argv, timeout)
    finally:
        if status > 0 and not isinstance(sys.exc_info()[1], SystemExit):
            session.show_reasons(nodes.unsaid_reasons(started))
    return status


def main() -> int:
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    chosen = parse(words[:split])
    command = words[split + 1:]
    timeout = chosen["timeout"] or float("inf")
    config = config_of(chosen)
    with (Server(chosen["name"]) as server,
          cluster.boot(config, chosen["logs"], cli.finish) as nodes):
        server.cluster.set_result(nodes)
        status = (command_of(nodes, command, timeout) if command
                  else shell(nodes[0], timeout))
        if status != CUT_OFF:
            session.explain([node for node in nodes if node.ready.is_set()],
                            status)
            return status
        if not server.in_use.is_set():
            raise Failure("every node went down before the command ended")
        session.stay(nodes[0], timeout)
    return 0    # qemu/ctl has stopped it.
