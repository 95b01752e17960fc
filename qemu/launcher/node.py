# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A running guest: commands, QMP, and what its logs complain of."""

import socket
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import Failure, control, machine, space
from .agent import Agent
from .config import Config
from .guest import Guest
from .logs import Logs

BOOT_SECONDS = 600
SILENCE_SECONDS = 120
STALL_SECONDS = 2


def _is_stopped(process: int) -> bool:
    """Whether a signal has stopped it, or anything that it has started"""
    task = Path(f"/proc/{process}/task/{process}")
    with suppress(OSError):
        return ("\nState:\tT" in (task / "status").read_text()
                or any(_is_stopped(int(child)) for child in
                       (task / "children").read_text().split()))
    return False


class Node(Guest):
    def __init__(self, config: Config, number: int, work: Path,
                 cables: dict[str, socket.socket],
                 watch_cluster: Callable[[], None]) -> None:
        self.number = number
        self.work = work    # QEMU's /out
        # A debugger may stop a guest for as long as it likes.
        self.silence_seconds = float("inf") if config.gdb else SILENCE_SECONDS
        self._watch_cluster = watch_cluster
        self._looked = self._stalled = time.monotonic()
        self._asking = threading.Lock()
        self.logs = Logs(work, number)
        self._monitor: Any = None

        self._channel, their_channel = socket.socketpair()
        self._qmp, their_qmp = socket.socketpair()
        # A monitor of its own can be read without waiting for a busy QEMU.
        self._events, their_events = socket.socketpair()
        self._events.sendall(b'{"execute": "qmp_capabilities"}\n')
        theirs = {"agent": their_channel, "qmp": their_qmp,
                  "events": their_events, **cables}
        sockets = {name: end.fileno() for name, end in theirs.items()}
        with open(self.logs.qemu, "w") as log:
            self._qemu = subprocess.Popen(
                machine.command(config, number, work, sockets),
                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                pass_fds=list(sockets.values()), start_new_session=True)
        for end in theirs.values():
            end.close()
        super().__init__(Agent(self._channel), f"node {number}")

    def stop(self) -> None:
        self._qemu.kill()
        self._qemu.wait()
        if self._monitor:
            self._monitor.close()
        self._qmp.close()
        self._events.close()
        self._channel.close()

    def wait_for(self, event: threading.Event, timeout: float) -> bool:
        """Wait, but raise as soon as the guest has died or hung."""
        deadline = time.monotonic() + timeout
        while not event.wait(0.1):
            exited = self._qemu.poll() is not None
            # This node may be waiting for another.
            self._watch_cluster()
            if exited:
                raise self._gone("QEMU has exited")
            limit = (self.silence_seconds if self.agent.up.is_set()
                     else max(BOOT_SECONDS, self.silence_seconds))
            if self._silence() > limit:
                raise self._gone("the guest hangs: it has not answered for "
                                 f"{limit:g} s")
            if time.monotonic() > deadline:
                return False
        return True

    def _silence(self) -> float:
        """Seconds without a word, since the host last held us or QEMU up."""
        now, looked = time.monotonic(), self._looked
        self._looked = now
        quiet = now - self.agent.last_heard > STALL_SECONDS
        if quiet and (now - looked > STALL_SECONDS
                      or _is_stopped(self._qemu.pid)):
            self._stalled = now
        return now - max(self.agent.last_heard, self._stalled)

    def qmp(self, name: str, **arguments: object) -> Any:
        with self._asking:
            if not self._monitor:
                self._monitor = control.monitor(self._qmp)
            try:
                return self._monitor.cmd(name, **arguments)
            except control.library("qmp").QMPError as error:
                raise Failure(f"node {self.number}: {error}") from error

    def get(self, name: str, card: int = 0) -> Any:
        """Read a property of the model."""
        return self.qmp("qom-get", path=f"card{card}", property=name)

    def set(self, name: str, value: object, card: int = 0) -> None:
        self.qmp("qom-set", path=f"card{card}", property=name, value=value)

    def complaints(self) -> list[str]:
        """Kernel warnings and model violations since the last call."""
        return [f"node {self.number}: {complaint}"
                for complaint in self.logs.complaints()]

    def watch(self) -> None:
        exited = self._qemu.poll() is not None
        self.logs.watch()
        # QEMU pauses for good, even if the host has room again a moment later.
        with suppress(OSError):
            if space.is_blamed(self._events.recv(
                    1 << 20, socket.MSG_DONTWAIT).decode(errors="replace")):
                raise space.temporary().full()
        if exited and self.logs.panicked:
            raise Failure(f"node {self.number}: the kernel has crashed")

    def _gone(self, why: str) -> Failure:
        return Failure("\n".join([f"node {self.number}: {why}",
                                  *self.logs.tails()]))
