# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A picture of what status.py has gathered, by Graphviz.

A large fabric would take hours to lay out, and nobody could read it. So nodes
are folded into groups, in ever coarser ways, until the picture is small.
"""

import os
import subprocess
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any

from . import Failure, sandbox

Record = dict[str, Any]

FORMATS = (".svg", ".png", ".pdf")
MOST_BOXES = 48
MOST_LINES = 160
MOST_LABELS = 30     # with more lines, lone good cables go without
MOST_NOTES = 4
LONGEST_TEXT = 80
TOP_TIER = 4
GREEN, BLUE, ORANGE, RED = "#2e7d32", "#1565c0", "#e65100", "#c62828"
FAINT = "50"    # a colour's opacity
PLURALS = {"adapter": "adapters", "switch": "switches", "router": "routers"}
# The limits bound the search for a better layout.
HEAD = """digraph fabric {
graph [nodesep=0.35, ranksep=0.7, mclimit=0.5, nslimit=5, pad=0.2]
node [shape=box, fontname=Helvetica, fontsize=11]
edge [dir=none, fontname=Helvetica, fontsize=9]"""


def _label(lines: list[str]) -> str:
    """Graphviz reads escapes and entities, and XML forbids some characters."""
    def plain(line: str) -> str:
        line = line[:LONGEST_TEXT] + "…" * (len(line) > LONGEST_TEXT)
        return "".join(
            "\ufffd" if unicodedata.category(letter) in ("Cc", "Cs")
            or letter in "\ufffe\uffff" else
            {"\\": "\\\\", '"': '\\"', "&": "&amp;"}.get(letter, letter)
            for letter in line)

    return '"' + "\\n".join(map(plain, lines)) + '"'


def _few(notes: list[str]) -> list[str]:
    return notes if len(notes) <= MOST_NOTES else [
        *notes[:MOST_NOTES - 1], f"and {len(notes) - MOST_NOTES + 1} more"]


class _Picture:
    def __init__(self, status: Record) -> None:
        self.nodes = {node["name"]: node for node in status["nodes"]}
        self.guests = {guest["name"]: guest for guest in status["guests"]}
        self.cables = status["cables"]
        self.faults: dict[tuple[str, int], list[str]] = defaultdict(list)
        for fault in status["faults"]:
            self.faults[fault["node"], fault["port"]].append(
                f"{fault['name']}={fault['value']}")
        self.neighbours: dict[str, set[str]] = defaultdict(set)
        self.troubled = {name for name, _ in self.faults} | {
            name for name in self.nodes if self.ailments(name)}
        cabled = set()
        for cable in self.cables:
            near, far = (end["node"] for end in cable["ends"])
            cabled |= {(end["node"], end["port"]) for end in cable["ends"]}
            self.neighbours[near].add(far)
            self.neighbours[far].add(near)
            if self.is_bad(cable):
                self.troubled |= {near, far}
        self.loose_faults: dict[str, list[str]] = defaultdict(list)
        for (name, port), faults in self.faults.items():
            if (name, port) not in cabled:
                self.loose_faults[name] += [
                    f"port {port}: " * bool(port) + fault for fault in faults]
        self.tiers = self.find_tiers()

    def find_tiers(self) -> dict[str, int]:
        """How far each node is from a host. Spines have adapters inside."""
        tiers = {name: 0 for name, node in self.nodes.items()
                 if node["type"] != "switch"}
        queue = [name for name in tiers
                 if "Aggregation Node" not in self.nodes[name]["description"]]
        for name in queue:
            for other in self.neighbours[name].difference(tiers):
                tiers[other] = min(tiers[name] + 1, TOP_TIER)
                queue.append(other)
        return defaultdict(lambda: TOP_TIER, tiers)

    def title(self, name: str) -> str:
        return str(self.nodes[name]["guest"]
                   or self.nodes[name]["description"] or name)

    def ailments(self, name: str) -> list[str]:
        guest = self.guests.get(self.nodes[name]["guest"])
        return [] if not guest else (
            [guest["state"]] * (guest["state"] != "up")
            + ["has failed the run"] * bool(guest["complaint"]))

    def is_bad(self, cable: Record) -> bool:
        return cable["state"] in ("down", "pulled") or any(
            (end["node"], end["port"]) in self.faults for end in cable["ends"])

    def foldings(self) -> Iterator[Callable[[str], Hashable]]:
        """Each gives the same value for the nodes that share a box."""
        def by_tier(name: str) -> Hashable:
            node = self.nodes[name]
            return node["type"], bool(node["guest"]), self.tiers[name]

        def by_neighbours(name: str) -> Hashable:
            return by_tier(name), frozenset(self.neighbours[name])

        def but(kept: set[str], fold: Callable[[str], Hashable]
                ) -> Callable[[str], Hashable]:
            return lambda name: name if name in kept else fold(name)

        def with_switches(names: set[str]) -> set[str]:
            return names.union(*(self.neighbours[name] for name in names
                                 if not self.tiers[name]))

        guests = {name for name, node in self.nodes.items() if node["guest"]}
        switches = {name for name in self.nodes if self.tiers[name]}
        yield lambda name: name
        yield but(self.troubled | guests | switches, by_neighbours)
        yield but(with_switches(self.troubled | guests), by_tier)
        yield but(self.troubled | switches, by_neighbours)
        yield but(with_switches(self.troubled), by_tier)
        yield by_tier

    def box(self, names: list[str]) -> str:
        node, alone = self.nodes[names[0]], len(names) == 1
        if alone:
            lines = list(dict.fromkeys(
                [self.title(names[0]), node["description"] or names[0]]))
        else:
            lines = [f"{len(names)} " + ("guests" if node["guest"] else
                                         PLURALS[node["type"]])]
        notes = [f"{self.title(name)}: " * (not alone) + note for name in names
                 for note in self.ailments(name) + self.loose_faults[name]]
        fill = ("#ffcdd2" if notes else "#c8e6c9" if node["guest"] else
                "#bbdefb" if node["type"] == "switch" else "#eeeeee")
        style = "filled" if node["type"] == "switch" else "filled,rounded"
        return (f'label={_label(lines + _few(notes))}, fillcolor="{fill}", '
                f'peripheries={1 if alone else 2}, style="{style}"')

    def line(self, cables: list[Record], plain_ends: bool,
             crowded: bool) -> str:
        """For cables that have one state, and are all bad or all good"""
        cable, bad = cables[0], self.is_bad(cables[0])
        state = cable["state"]
        words = [f"{len(cables)} ×"] * (len(cables) > 1) + [
            "/".join(sorted({each["rate"] for each in cables}))
            if cable["rate"] else "", state * (state != "active")]
        lines = [" ".join(filter(None, words))]
        if bad:
            lines += _few([note for each in cables for note in self.notes(
                each, len(cables) > 1 or not plain_ends)])
        if len(cables) == 1 and plain_ends:
            lines.insert(0, "port {} to {}".format(*(
                end["port"] for end in self.downwards(cable))))
        colour = (RED if not cable["rate"] else ORANGE if bad else
                  GREEN if state == "active" else BLUE)
        if crowded and len(cables) == 1 and not bad:
            lines, colour = [], colour + FAINT
        # Lines go round the room that a label takes, but not an xlabel.
        return (f"{'xlabel' if crowded else 'label'}="
                f"{_label([f' {line} ' for line in lines])}, "
                f'color="{colour}", fontcolor="{colour}", '
                f"penwidth={2 if bad else 1}, "
                f"style={'dashed' if state == 'pulled' else 'solid'}")

    def notes(self, cable: Record, name_it: bool) -> list[str]:
        places = [(end["node"], end["port"]) for end in self.downwards(cable)]
        return [f"{self.title(name)} port {port}: {fault}"
                for name, port in places
                for fault in self.faults.get((name, port), [])] or [
            f"{self.title(places[0][0])} port {places[0][1]}"] * name_it

    def downwards(self, cable: Record) -> list[Record]:
        return sorted(cable["ends"], key=lambda end: -self.tiers[end["node"]])

    def source(self) -> str:
        for fold in self.foldings():
            numbers: dict[Hashable, int] = {}
            box_of = {name: numbers.setdefault(fold(name), len(numbers))
                      for name in self.nodes}
            lines = defaultdict(list)
            for cable in self.cables:
                upper, lower = (box_of[end["node"]]
                                for end in self.downwards(cable))
                lines[upper, lower, cable["state"],
                      self.is_bad(cable)].append(cable)
            if len(numbers) <= MOST_BOXES and len(lines) <= MOST_LINES:
                break
        boxes = defaultdict(list)
        for name, number in box_of.items():
            boxes[number].append(name)
        parts = [f"{number} [{self.box(names)}]"
                 for number, names in boxes.items()]
        if crowded := len(lines) > MOST_LABELS:
            parts.append("graph [splines=line, ranksep=2.5, nodesep=0.6]")
        for (upper, lower, _, _), cables in lines.items():
            plain_ends = len(boxes[upper]) == len(boxes[lower]) == 1
            line = self.line(cables, plain_ends, crowded)
            parts.append(f"{upper} -> {lower} [{line}]")
        return "\n".join([HEAD, *parts, "}"])


def draw(status: Record, path: Path) -> None:
    """The name's ending is one of FORMATS."""
    dot = subprocess.run(
        [sandbox.need("dot", "install the package graphviz"),
         f"-T{path.suffix[1:].lower()}"],
        input=_Picture(status).source().encode(), capture_output=True)
    if dot.returncode:
        raise Failure(f"Graphviz has failed: {os.fsdecode(dot.stderr)}")
    path.write_bytes(dot.stdout)
