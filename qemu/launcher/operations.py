# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What qemu/ctl can ask of a running cluster. Each returns what to print."""

import difflib
import json
import re
import time
from collections.abc import Callable
from typing import Any

from . import Failure
from .cluster import Cluster
from .fabric import SWITCH, Member
from .node import Node

PATIENCE_SECONDS = 10
NAMES_SHOWN = 8
LONGEST_FAULT = 100
DOWN = 1
TRUTH = dict.fromkeys(("on", "yes", "true"), True) | \
    dict.fromkeys(("off", "no", "false"), False)
SHOW_PORTS = """cd /sys/class/infiniband || exit
for port in */ports/*; do
    read -r _ state <$port/state && read -r lid <$port/lid &&
        read -r rate <$port/rate &&
        echo "${port%%/*} port ${port##*/}: $state, LID $((lid)), $rate"
done"""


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


def _guest_status(cluster: Cluster) -> list[str]:
    lines = []
    jobs = {node.number: node.start(SHOW_PORTS) for node in cluster
            if node.ready.is_set()}
    for node in cluster:
        if not (job := jobs.get(node.number)):
            ports = ["is off" if node.off.is_set() else "is booting"]
        elif job.ended.wait(PATIENCE_SECONDS):
            ports = job.stdout.splitlines() or ["has no RDMA device"]
        else:
            ports = ["does not answer"]
        lines += [f"node{node.number} {port}" for port in ports]
        if complaint := node.logs.first_complaint:
            lines.append(f"node{node.number} has failed the run: {complaint}")
    return lines


def status(cluster: Cluster) -> str:
    lines = _guest_status(cluster)
    for member in cluster.fabric.members() if cluster.fabric else []:
        if member.type == SWITCH:
            lines.append(", ".join([
                f"{member.id}: switch with {len(member.cables)} cable(s)",
                *(f"port {port} " + ("down" if cable.plugged else "pulled")
                  for port, cable in member.cables.items()
                  if cable.state == DOWN)]))
    return "\n".join(lines)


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


def _property(node: Node, text: str) -> tuple[int, str, str]:
    """Its card, its name and its type."""
    match = re.fullmatch(r"(?:card(\d{1,9})\.)?(.*)", text.strip().lower(),
                         re.DOTALL)
    assert match
    card = int(match[1] or 0)
    types = {known["name"]: known["type"]
             for known in node.qmp("qom-list", path=f"card{card}")}
    if match[2] in types:
        return card, match[2], types[match[2]]
    near = difflib.get_close_matches(match[2], types)
    raise Failure(f"the model has no property {match[2]!r}; "
                  + (f"try {' or '.join(near)}" if near else
                     "Documentation/model.md lists them"))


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


def get(cluster: Cluster, name: str, text: str) -> str:
    node = guest(cluster, name)
    card, setting, _ = _property(node, text)
    value = node.get(setting, card)
    return value if isinstance(value, str) else json.dumps(value)


def set_(cluster: Cluster, name: str, text: str, typed: str) -> str:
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
    node.set(setting, value, card)
    return ""


def reasons(cluster: Cluster, seconds: float) -> str:
    """For a command that has run for so long, and failed."""
    return "\n".join(cluster.unsaid_reasons(time.monotonic() - seconds))


BY_NAME: dict[str, Callable[..., str]] = {
    "status": status, "link": link, "power": power, "get": get, "set": set_,
    "fault": fault, "qp": queue_pairs, "reasons": reasons}
