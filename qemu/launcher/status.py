# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What a running cluster is like, as data and as text. The data's form is
public, and Documentation/cluster.md describes it."""

import re
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from . import asking
from .agent import Job
from .cluster import Cluster
from .fabric import ADAPTER, ROUTER, SWITCH, Member
from .node import Node

Record = dict[str, Any]

PATIENCE_SECONDS = 10
TYPES = {ADAPTER: "adapter", SWITCH: "switch", ROUTER: "router"}
STATES = {1: "down", 2: "init", 3: "armed", 4: "active"}
ABSENCES = {"off": "is off", "booting": "is booting",
            "silent": "does not answer", "up": "has no RDMA device"}
SHOW_PORTS = """cd /sys/class/infiniband || exit
for port in */ports/*; do
    read -r _ state <$port/state && read -r lid <$port/lid &&
        read -r rate <$port/rate &&
        echo "${port%%/*} ${port##*/} $state $((lid)) $rate"
done"""


def _ports(job: Job) -> list[Record]:
    return [{"device": device, "port": int(port), "state": state.lower(),
             "lid": int(lid), "gbps": float(gbps), "rate": f"{lanes}x{speed}"}
            for device, port, state, lid, gbps, lanes, speed in re.findall(
                r"(\S+) (\d+) (\w+) (\d+) ([\d.]+) \S+ \((\d+)X ?(\w*)\)",
                job.stdout)]


def _guests(cluster: Cluster) -> Iterator[Record]:
    jobs = {node.number: node.start(SHOW_PORTS) for node in cluster
            if node.ready.is_set()}
    deadline = time.monotonic() + PATIENCE_SECONDS + len(jobs)
    for node in cluster:
        if not (job := jobs.get(node.number)):
            state = "off" if node.off.is_set() else "booting"
        elif job.ended.wait(deadline - time.monotonic()):
            state = "up"
        else:
            state = "silent"
        yield {"name": f"node{node.number}", "state": state,
               "ports": _ports(job) if job and state == "up" else [],
               "complaint": node.logs.first_complaint or None}


def _cable(near: tuple[str, int], far: tuple[str, int], state: str,
           rate: str | None) -> Record:
    return {"ends": [{"node": name, "port": port}
                     for name, port in (near, far)],
            "state": state,
            "rate": None if state in ("down", "pulled") else rate}


def _seen_by(port: int, guest: Record) -> tuple[str, str | None]:
    """A link's state and rate. The first card is the one with cables."""
    return next(((each["state"], each["rate"]) for each in guest["ports"]
                 if each["port"] == port), ("down", None))


def _fabrics_cables(members: list[Member],
                    guests: dict[int, Record]) -> Iterator[Record]:
    by_guid = {member.guid: member for member in members}
    for member in members:
        for port, end in member.cables.items():
            far = by_guid[end.far_guid]
            if (member.index, port) > (far.index, end.far_port):
                continue
            state, rate = ((STATES[end.state], end.rate) if end.state
                           else _seen_by(port, guests[member.guid]))
            yield _cable((member.id, port), (far.id, end.far_port),
                         state if end.plugged else "pulled", rate)


def _direct_cables(cluster: Cluster, guests: list[Record]) -> Iterator[Record]:
    """Those of two nodes that have no fabric between them"""
    ports = {"rxe": 0, "sinai": 1}.get(cluster.config.card, 2)
    for port in range(1, ports + 1) if len(guests) == 2 else ():
        state, rate = _seen_by(port, guests[0])
        yield _cable(("node0", port), ("node1", port),
                     "pulled" if cluster[0].pulled.get(port) else state, rate)


def _faults(name: str,
            settings: dict[tuple[int, str], str]) -> Iterator[Record]:
    for (port, fault), setting in sorted(settings.copy().items()):
        value = setting.partition("=")[2].strip()
        if not re.fullmatch(r"(off|[0.]+%?)(:.*)?", value.lower()):
            yield {"node": name, "port": port, "name": fault,
                   "value": value.replace("%", "")}


def _cards_losses(nodes: list[Node]) -> dict[int, int]:
    """In percent, by the nodes' numbers"""
    def loss(node: Node) -> tuple[int, int]:
        return node.number, node.get("drop-percent")

    return dict(asking.at_once([partial(loss, node) for node in nodes],
                               PATIENCE_SECONDS))


def gather(cluster: Cluster) -> Record:
    guests, fabric = list(_guests(cluster)), cluster.fabric
    faults: list[Record] = []
    if fabric:
        members = fabric.members()
        by_guid = {fabric.guests[node.number].guid: guest
                   for node, guest in zip(cluster, guests)}
        names = [fabric.guests[node.number].id for node in cluster]
        nodes = [{"name": member.id, "type": TYPES[member.type],
                  "description": member.description,
                  "guid": f"{member.guid:#018x}",
                  "guest": by_guid.get(member.guid, {}).get("name")}
                 for member in members]
        cables = list(_fabrics_cables(members, by_guid))
        for index, settings in sorted(fabric.faults.copy().items()):
            faults += _faults(members[index].id, settings)
    else:
        names = [guest["name"] for guest in guests]
        nodes = [{"name": name, "type": "adapter", "description": name,
                  "guid": None, "guest": name} for name in names]
        cables = list(_direct_cables(cluster, guests))
    losses = _cards_losses([node for node, guest in zip(cluster, guests)
                            if guest["state"] == "up"])
    for name, node in zip(names, cluster):
        faults += _faults(name, node.faults)
        if percent := losses.get(node.number):
            faults.append({"node": name, "port": None, "name": "drop-percent",
                           "value": str(percent)})
    return {"guests": guests, "nodes": nodes, "cables": cables,
            "faults": faults}


def _guests_lines(guest: Record) -> Iterator[str]:
    for port in guest["ports"]:
        lanes, _, speed = port["rate"].partition("x")
        yield (f"{port['device']} port {port['port']}: "
               f"{port['state'].upper()}, LID {port['lid']}, "
               f"{port['gbps']:g} Gb/sec ({lanes}X {speed})")
    if not guest["ports"]:
        yield ABSENCES[guest["state"]]
    if guest["complaint"]:
        yield f"has failed the run: {guest['complaint']}"


def text(status: Record) -> str:
    lines = [f"{guest['name']} {line}" for guest in status["guests"]
             for line in _guests_lines(guest)]
    switches: dict[str, dict[int, str]] = {
        node["name"]: {} for node in status["nodes"]
        if node["type"] == "switch"}
    for cable in status["cables"]:
        for end in cable["ends"]:
            switches.get(end["node"], {})[end["port"]] = cable["state"]
    lines += [", ".join([
        f"{name}: switch with {len(states)} cable(s)",
        *(f"port {port} {state}" for port, state in sorted(states.items())
          if state in ("down", "pulled"))])
        for name, states in switches.items()]
    guests = {node["name"]: node["guest"] for node in status["nodes"]}
    lines += [(guests[fault["node"]] or fault["node"])
              + f" port {fault['port']}" * bool(fault["port"])
              + f" has the fault {fault['name']}={fault['value']}"
              for fault in status["faults"]]
    return "\n".join(lines)
