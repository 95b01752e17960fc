# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What qemu/ctl can ask of a running cluster. Each returns what to print."""

import difflib
import json
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import Failure, status
from .cluster import Cluster
from .fabric import Member
from .node import Node

NAMES_SHOWN = 8
LONGEST_FAULT = 100
TRUTH = dict.fromkeys(("on", "yes", "true"), True) | \
    dict.fromkeys(("off", "no", "false"), False)
# The properties that name a file in QEMU's sandbox
FILES = ("capture", "explain")


def _guest(cluster: Cluster, name: str) -> Node | None:
    return next((node for node in cluster if name.strip().lower() in
                 (str(node.number), f"node{node.number}")), None)


def guest(cluster: Cluster, name: str) -> Node:
    if node := _guest(cluster, name):
        return node
    raise Failure(f"there is no guest {name!r}; the guests are "
                  + ", ".join(f"node{node.number}" for node in cluster))


def _member(cluster: Cluster, name: str) -> Member:
    """By its name in the topology, its GUID or its description."""
    assert cluster.fabric
    if node := _guest(cluster, name):
        return cluster.fabric.guests[node.number]
    members, wanted = cluster.fabric.members(), name.strip().lower()
    found = [member for member in members if member.id == name] or [
        member for member in members if wanted in (
            member.id.lower(), member.description.lower(),
            f"{member.guid:#x}", f"{member.guid:#018x}")]
    if len(found) == 1:
        return found[0]
    raise Failure(f"{len(found) or 'no'} nodes are named {name!r}; try "
                  + ", ".join(repr(member.id) for member in
                              (found or members)[:NAMES_SHOWN]))


def show(cluster: Cluster, as_json: bool = False) -> str:
    gathered = status.gather(cluster)
    return json.dumps(gathered) if as_json else status.text(gathered)


def link(cluster: Cluster, name: str, port: int, up: bool) -> str:
    if cluster.fabric:
        cluster.fabric.plug(_member(cluster, name), port, up)
        return ""
    node, config = guest(cluster, name), cluster.config
    if config.card == "rxe" or port > (
            1 if config.card == "sinai" else config.nodes):
        raise Failure(f"node{node.number} has no cable at port {port}")
    # Either end may have been the one to pull it.
    for end in cluster:
        end.pull(port, not up)
    return ""


def cable(cluster: Cluster, name: str, port: int, far_name: str,
          far_port: int) -> str:
    if not cluster.fabric:
        raise Failure("these guests' cables cannot be moved; start the "
                      "cluster with --switch or --topology")
    cluster.fabric.cable(_member(cluster, name), port,
                         _member(cluster, far_name), far_port)
    return ""


def fault(cluster: Cluster, name: str, port: int, setting: str) -> str:
    if len(setting.encode()) > LONGEST_FAULT or not setting.isprintable():
        raise Failure(f"{setting[:LONGEST_FAULT]!r} is no fault")
    node = _guest(cluster, name)
    if cluster.fabric and not node:
        member = _member(cluster, name)
        guids = [each.guid for each in cluster.fabric.guests]
        if member.guid not in guids:
            cluster.fabric.fault(member, port, setting)
            return ""
        node = cluster[guids.index(member.guid)]
    node = node or guest(cluster, name)
    if port > {"rxe": 0, "sinai": 1}.get(cluster.config.card, 2):
        raise Failure(f"node{node.number} has no InfiniBand port {port}")
    node.fault(port, setting)
    return ""


def power(cluster: Cluster, name: str, on: bool) -> str:
    node = guest(cluster, name)
    if on:
        node.power_on()
        node.wait_until_ready()
    else:
        node.power_off()
    return ""


def _types(node: Node, card: int) -> dict[str, str]:
    return {known["name"]: known["type"]
            for known in node.qmp("qom-list", path=f"card{card}")
            if not known["type"].startswith(("child<", "link<"))}


def _property(node: Node, text: str) -> tuple[int, str, str]:
    """Its card, its name and its type."""
    match = re.fullmatch(r"(?:card(\d{1,9})\.)?(.*)", text.strip().lower(),
                         re.DOTALL)
    assert match
    card = int(match[1] or 0)
    types = _types(node, card)
    if match[2] in types:
        return card, match[2], types[match[2]]
    near = difflib.get_close_matches(match[2], types)
    raise Failure(f"the model has no property {match[2]!r}; "
                  + (f"try {' or '.join(near)}" if near else
                     f"`get {node.number}` alone lists them"))


def queue_pairs(cluster: Cluster, name: str, number: int | None) -> str:
    node, blocks = guest(cluster, name), []
    for card in range(cluster.config.cards if cluster.config.card != "rxe"
                      else 0):
        found = {int(match[1], 16): match[0] for match in re.finditer(
            r"QP (\w+):.*\n(?: .*\n)*", node.get("queue-pairs", card))}
        blocks += [f"card{card} " * bool(card) + found[each]
                   for each in sorted(found) if number in (None, each)]
    if not blocks:
        which = "" if number is None else f" {number:#x}"
        raise Failure(f"node{node.number}'s cards hold no QP{which}; one that "
                      "is in RESET is known only to its program")
    return "".join(blocks).rstrip()


def get(cluster: Cluster, name: str, text: str | None) -> str:
    node = guest(cluster, name)
    if text is None:
        return "\n".join(sorted(_types(node, 0)))
    card, setting, _ = _property(node, text)
    value = node.get(setting, card)
    return value if isinstance(value, str) else json.dumps(value)


def _shared_file(cluster: Cluster, setting: str, path: Path) -> str:
    """QEMU can write to no other file that the user will see."""
    for folder in filter(None, [cluster.config.share, Path("/share")]):
        if cluster.config.share and path.is_relative_to(folder):
            return str("share" / path.relative_to(folder))
    raise Failure(f"a card can write only in the folder of --share, and "
                  f"{path} is not there; or start the cluster with "
                  f"--{setting}")


def set_(cluster: Cluster, name: str, text: str, typed: str,
         folder: str = ".") -> str:
    """A file's path starts from `folder`."""
    if cluster.fabric and not _guest(cluster, name):
        raise Failure(f"{name!r} is not a guest's number or name, and only "
                      "their cards have properties; for a bad cable anywhere, "
                      "use `fault NODE PORT loss=PERCENT`")
    node = guest(cluster, name)
    card, setting, kind = _property(node, text)
    value: Any = typed.strip()
    try:
        if kind == "bool":
            value = TRUTH[value.lower()]
        elif "int" in kind:
            value = int(value, 0)
    except (KeyError, ValueError):
        raise Failure(f"{setting} takes "
                      + ("on or off" if kind == "bool" else "a whole number")
                      + f", not {typed!r}")
    if setting in FILES and value:
        value = _shared_file(cluster, setting, Path(folder, value).resolve())
    if not card and (port := re.fullmatch(r"link([12])-fault", setting)):
        return fault(cluster, name, int(port[1]), value)
    try:
        node.set(setting, value, card)
    except Failure as failure:
        if "after it was realized" not in str(failure):
            raise
        raise Failure(f"a card's {setting} cannot change while it runs; start "
                      f"the cluster with --card-option {setting}={typed}")
    return ""


def reasons(cluster: Cluster, seconds: float) -> str:
    """For a command that has run for so long, and failed."""
    return "\n".join(cluster.unsaid_reasons(time.monotonic() - seconds))


BY_NAME: dict[str, Callable[..., str]] = {
    "status": show, "link": link, "power": power, "get": get, "set": set_,
    "cable": cable, "fault": fault, "qp": queue_pairs, "reasons": reasons}
