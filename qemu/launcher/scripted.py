# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A cluster and its nodes as a test sees them, in Documentation/pytest.md."""

import signal
from collections.abc import Sequence
from typing import Any

from . import Failure, copying, operations, ping
from .agent import Job
from .cluster import Cluster
from .copying import FileName
from .node import Node

__tracebackhide__ = True    # pytest then points at the test's own line

PORT_STATES = "DOWN", "INIT", "ARMED", "ACTIVE"
# The cabled card is the first on the bus, whatever its name.
READ_PORT = """set -- /sys/bus/pci/devices/*/infiniband/*
[ -d "$1" ] || set -- /sys/class/infiniband/*
cat "$1/ports/{port}/{name}\""""
IPOIB_UP = """set -e
modprobe ib_ipoib
[ ! -e /run/guest/systemd ] || udevadm settle
set -- /sys/bus/pci/devices/*/infiniband/*
port=$(grep -lx $((IB_PORT - 1)) "$1"/device/net/*/dev_port | head -n 1)
ib=$(basename "${port%/*}")
ip address replace 198.51.100.$((NODE + 1))/24 dev "$ib"
ip link set "$ib" up"""

Command = str | Sequence[str]


class ScriptedNode(Node):
    cluster: "ScriptedCluster"

    @property
    def hostname(self) -> str:
        return f"node{self.number}"

    def __repr__(self) -> str:
        return f"<{self.hostname}>"

    def kill(self, job: Job, number: int = signal.SIGKILL) -> Job:
        """Signal a job and its children, and wait until it has ended."""
        if not job.ended.is_set():
            self.agent.signal(job, number)
        return self.wait(job, check=False)

    def wait_until(self, command: Command, timeout: float = 300) -> Job:
        """Repeat a command until it succeeds."""
        for _ in self.turns(timeout):
            if not (job := self.run(command, timeout, check=False)).status:
                return job
        raise Failure(f"{self.name}: `{job.command}` still failed "
                      f"after {timeout:g} s\n{job.stdout}{job.stderr}")

    def wait_for_output(self, job: Job, text: str,
                        timeout: float = 300) -> None:
        for _ in self.turns(timeout):
            ended = job.ended.is_set()
            if text in job.stdout or text in job.stderr:
                return
            if ended:
                break
        raise Failure(
            f"{self.name}: `{job.command}` has "
            + (f"exited with {job.status}" if ended
               else f"run for {timeout:g} s")
            + f" without printing {text!r}\n{job.stdout}{job.stderr}")

    def wait_for_listener(self, number: int, timeout: float = 300) -> None:
        """On that port of TCP or of rdma_cm."""
        self.wait_until("{ ss -Hltn; rdma resource show cm_id; } | "
                        f"grep -q 'LISTEN.*:{number:d} '", timeout)

    def wait_for_port(self, state: str = "ACTIVE", port: int | None = None,
                      timeout: float = 300) -> None:
        if (wanted := str(state).strip().upper()) not in PORT_STATES:
            raise Failure(f"{state!r} is not one of {', '.join(PORT_STATES)}")
        for _ in self.turns(timeout):
            if (found := self.port_state(port)) == wanted:
                return
        raise Failure(f"{self.name}: port {port or self.port} is "
                      f"{found}, not {wanted}, after {timeout:g} s")

    def port_state(self, port: int | None = None) -> str:
        return self._read_port("state", port).split()[1]

    def lid(self, port: int | None = None) -> int:
        return int(self._read_port("lid", port), 16)

    def _read_port(self, name: str, port: int | None) -> str:
        job = self.run(READ_PORT.format(port=int(port or self.port),
                                        name=name), check=False)
        if job.status:
            raise Failure(f"{self.name} has no port {port or self.port}")
        return job.stdout

    def pull_cable(self, port: int | None = None) -> None:
        self.cluster.pull_cable(self.hostname, port or self.port)

    def plug_cable(self, port: int | None = None) -> None:
        self.cluster.plug_cable(self.hostname, port or self.port)

    def copy_to(self, source: FileName, target: FileName) -> None:
        """From the host to the guest."""
        copying.to_guest(self, source, target)

    def copy_from(self, source: FileName, target: FileName) -> None:
        """From the guest to the host."""
        copying.from_guest(self, source, target)


class ScriptedCluster(Cluster):
    """`name` is a guest's host name, or a switch as ctl takes it."""

    def new_node(self, *arguments: Any) -> Node:
        node = ScriptedNode(*arguments)
        node.cluster = self
        return node

    def pull_cable(self, name: str, port: int) -> None:
        operations.link(self, name, port, False)

    def plug_cable(self, name: str, port: int) -> None:
        operations.link(self, name, port, True)

    def fault(self, name: str, port: int, setting: str) -> None:
        operations.fault(self, name, port, setting)

    def start_ipoib(self) -> list[str]:
        """The nodes' addresses, once each can reach the first."""
        if self.config.card == "rxe":
            raise Failure("rxe has no IPoIB; its nodes' host names serve")
        addresses = [f"198.51.100.{node.number + 1}" for node in self]
        self.run(IPOIB_UP)
        for node in self[1:]:
            node.run(ping.until_answered(f"-q -c 1 {addresses[0]}"))
        return addresses
