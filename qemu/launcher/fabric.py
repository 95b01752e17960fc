# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The process that is a cluster's switches and cables: qemu/fabric/."""

import math
import os
import socket
import subprocess
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from . import Failure, builds, image, machine, reasons, sandbox, streams
from .config import Config

ADAPTER, SWITCH, ROUTER = 1, 2, 3
DDR = 2
STOP_SECONDS = 5
LASTING_FAULTS = ("loss", "corruption", "width", "speed", "unanswered")
SWITCH_PORTS = 24
# Half of a leaf's ports lead up, two to each spine, as in a 144-port chassis.
LEAF_GUESTS, SPINES = 12, 6


@dataclass
class Cable:
    """One end of it."""

    guid: int
    speed: int
    plugged: bool
    state: int          # PortInfo's; 0 between two guests
    rate: str           # as in 4xNDR, while the state is above 1
    far_guid: int       # the node's
    far_port: int
    manages: bool       # its guest runs the manager of its subnet


@dataclass
class Member:
    """A switch, an adapter or a router."""

    index: int
    type: int
    guid: int
    system_guid: int
    id: str
    description: str
    cables: dict[int, Cable] = field(default_factory=dict)


def _has_switch(config: Config) -> bool:
    return config.nodes > 2 or config.switch


def needed(config: Config) -> bool:
    return bool(_has_switch(config) or config.topology or config.capture)


def _adapter(node: int, switch: str, port: int) -> str:
    return (f'Ca 2 "node{node}" # "node{node} mthca0"\n'
            f'[1] "{switch}"[{port + 1}]\n')


def _switch(name: str) -> str:
    return f'devid=0xb924\nSwitch {SWITCH_PORTS} "{name}"\n'


def _fat_tree(nodes: int) -> str:
    parts = [_adapter(node, f"leaf{node // LEAF_GUESTS}", node % LEAF_GUESTS)
             for node in range(nodes)]
    for leaf in range(math.ceil(nodes / LEAF_GUESTS)):
        parts.append(_switch(f"leaf{leaf}"))
        parts += [f'[{LEAF_GUESTS + up + 1}] "spine{up // 2}"'
                  f'[{2 * leaf + up % 2 + 1}]\n' for up in range(2 * SPINES)]
    parts += [_switch(f"spine{spine}") for spine in range(SPINES)]
    return "".join(parts)


def _default_topology(config: Config) -> str:
    """Its adapters get the GUIDs that card.py gives the cards."""
    if config.nodes > SWITCH_PORTS:
        return _fat_tree(config.nodes)
    if _has_switch(config):
        return _switch("switch0") + "".join(
            _adapter(node, "switch0", node) for node in range(config.nodes))
    if config.nodes == 1:
        return 'Ca 2 "node0"\n[1] "partner"[1]\nCa 1 "partner"\n'
    second = '[2] "node1"[2]\n' * (config.card != "sinai")
    return f'Ca 2 "node0"\n[1] "node1"[1]\n{second}Ca 2 "node1"\n'


def _members(lines: list[str]) -> list[Member]:
    members: list[Member] = []
    for line in lines:
        if line.startswith("node "):
            _, kind, guid, system, names = line.split(" ", 4)
            name, _, description = names.partition('"')
            members.append(Member(len(members), int(kind), int(guid, 16),
                                  int(system, 16), name, description))
        elif line.startswith("port "):
            (_, port, guid, speed, plugged, state, rate, far, far_port,
             manages) = line.split()
            members[-1].cables[int(port)] = Cable(
                int(guid, 16), int(speed), plugged == "1", int(state), rate,
                int(far, 16), int(far_port), manages == "1")
    return members


def _said(lines: list[str], word: str) -> list[str]:
    return [line.removeprefix(f"{word} ") for line in lines
            if line.startswith(f"{word} ")]


class Fabric:
    def __init__(self, config: Config, work: Path, *flags: str) -> None:
        """`flags` are for the compiler."""
        self._config = config
        self._log = work / "fabric.log"
        self._reported = 0
        self._asking = threading.Lock()
        # The latest setting, by the member's index, its port and the name
        self.faults: dict[int, dict[tuple[int, str], str]] = {}
        with ExitStack() as stack:
            self._start(work, image.part(builds.fabric, *flags), stack)
        try:
            lines = self._serve_includes()
        except Failure as failure:
            self._requests.close()
            raise Failure(f"{config.topology or 'the fabric'}: {failure}")
        for warning in _said(lines, "warning"):
            streams.say(f"{config.topology}: {warning}")
        by_guid = {member.guid: member for member in _members(lines)}
        self.guests = [by_guid[int(guid, 16)]
                       for guid in _said(lines, "guest")]
        self.topologys_faults = [
            (by_guid[int(guid, 16)], int(port), setting)
            for guid, port, setting in map(str.split, _said(lines, "fault"))]
        self.ends: list[dict[str, socket.socket]] = [{} for _ in self.guests]
        for number in range(config.nodes):
            self.reconnect(number)

    def _start(self, work: Path, build: Path, stack: ExitStack) -> None:
        config = self._config
        topology = config.topology or work / "topology"
        if not config.topology:
            topology.write_text(_default_topology(config))
        theirs = [os.open(topology, os.O_RDONLY), -1, -1]
        if config.capture:
            # It is emptied only once the topology is known to be good.
            theirs[1] = os.open(config.capture, os.O_WRONLY | os.O_CREAT,
                                0o666)
        if config.explain:
            theirs[2] = os.open(work / reasons.LOG,
                                os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        passed = [number for number in theirs if number >= 0]
        for number in passed:
            stack.callback(os.close, number)
        self._requests, requests = socket.socketpair(
            type=socket.SOCK_SEQPACKET)
        argv = ["in/fabric/fabric", *map(str, theirs), str(config.nodes),
                *config.guests]
        self.process = subprocess.Popen(
            sandbox.of_guests(argv, work, {"in/fabric": build}, {}),
            stdin=stack.enter_context(requests).fileno(),
            stdout=subprocess.PIPE,
            stderr=stack.enter_context(open(self._log, "w")), pass_fds=passed,
            start_new_session=True)

    def _serve_includes(self) -> list[str]:
        """Returns all that the fabric says of its topology."""
        lines, nested = self._answer(), [self._config.topology or Path()]
        while asked := _said(lines[-1:], "include"):
            depth, name = asked[0].split(" ", 1)
            del nested[int(depth):]
            # ibsim looks only in the working folder.
            path = Path(name if os.path.exists(name)
                        else nested[-1].parent / name)
            nested.append(path)
            capture = self._config.capture
            try:
                descriptor = os.open(path, os.O_RDONLY)
            except OSError as error:
                lines += self._ask(str(error.strerror))
                continue
            with ExitStack() as stack:
                stack.callback(os.close, descriptor)
                lines += (self._ask("--capture would overwrite it")
                          if capture and capture.samefile(path)
                          else self._ask("open", [descriptor]))
        return lines

    def reconnect(self, number: int) -> dict[str, socket.socket]:
        """Fresh sockets for a guest's next QEMU, which `ends` then holds too.
        Whatever was on its way to or from the last one is lost."""
        ours, theirs = zip(*(socket.socketpair() for _ in machine.CABLES))
        self._ask(f"connect {number}", [end.fileno() for end in theirs])
        ends = dict(zip(machine.CABLES, ours))
        uncabled = [ends.pop(name)
                    for port, name in enumerate(machine.CABLES[1:], 1)
                    if port not in self.guests[number].cables]
        for end in *theirs, *uncabled, *self.ends[number].values():
            end.close()
        self.ends[number] = ends
        return ends

    def stop(self) -> None:
        """Gently, so that the capture ends with a whole packet."""
        self._requests.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.communicate(timeout=STOP_SECONDS)
        sandbox.kill(self.process)

    def config_of(self, node: int) -> Config:
        """With the card standing in for that adapter of the topology."""
        config, guest = self._config, self.guests[node]
        if config.card_of(node) == "sinai" and 1 not in guest.cables:
            raise Failure(f'{config.topology}: "{guest.id}" is to be a guest, '
                          "and a sinai card has no port 2")
        options = []
        if config.topology:
            options += [f"guid={guest.guid:#x}",
                        f"system-guid={guest.system_guid:#x}",
                        *(f"port{port}-guid={cable.guid:#x}"
                          for port, cable in guest.cables.items())]
        if config.topology or _has_switch(config):
            options.append(f"description={guest.description}")
        if config.card_of(node) != "tavor" and any(
                cable.speed >= DDR for cable in guest.cables.values()):
            options.append("link-speed=ddr")
        return replace(config, card_options=(
            *(f"card0.{option}" for option in options), *config.card_options))

    def subnets_of(self, node: int) -> dict[int, bool] | None:
        """For each cabled port, whether it runs the manager. Without a
        topology that is left to the user, but for the first."""
        return {port: cable.manages for port, cable in
                self.guests[node].cables.items()
                } if self._config.topology else None

    def members(self) -> list[Member]:
        return _members(self._ask("list"))

    def settle(self) -> bool:
        """Clear the counts of discards, unless links are still to go from
        armed to active. Returns whether it has."""
        return not self._ask("settle")

    def reasons(self) -> str:
        return "\n".join(self._ask("reasons"))

    def plug(self, member: Member, port: int, plugged: bool) -> None:
        self._order(f"plug {member.index} {port} {plugged:d}")

    def cable(self, near: Member, port: int, far: Member,
              far_port: int) -> None:
        self._order(f"cable {near.index} {port} {far.index} {far_port}")

    def fault(self, member: Member, port: int, setting: str) -> None:
        self._order(f"fault {member.index} {port} {setting}")
        name = setting.partition("=")[0].strip().lower()
        if name in LASTING_FAULTS:
            self.faults.setdefault(member.index, {})[port, name] = setting

    def check(self) -> None:
        if self.process.poll() is not None:
            raise Failure(f"the fabric has ended: {self._news()}")

    def complaints(self) -> list[str]:
        return self._news().splitlines()

    def _news(self) -> str:
        text = self._log.read_text(errors="replace")
        news, self._reported = text[self._reported:], len(text)
        return news.removeprefix("fabric: ").strip()

    def _order(self, request: str) -> None:
        for error in self._ask(request):
            raise Failure(error)

    def _ask(self, request: str, descriptors: Sequence[int] = ()) -> list[str]:
        with self._asking:
            # If the fabric has ended, its log says why.
            with suppress(ConnectionError):
                socket.send_fds(self._requests, [request.encode()],
                                descriptors)
            return self._answer()

    def _answer(self) -> list[str]:
        assert self.process.stdout
        lines: list[str] = []
        for line in self.process.stdout:
            if line == b"\n":
                return lines
            lines.append(os.fsdecode(line[:-1]))
        self.process.wait()
        raise Failure(self._news())
