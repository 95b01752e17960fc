# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A running guest: commands, QMP, and what its logs complain of."""

import re
import shlex
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import Failure, control, machine
from .agent import Agent, Job, Sink
from .config import Config

BOOT_SECONDS = 600
SILENCE_SECONDS = 120
KERNEL_WARNING = re.compile(
    r"^\[[ \d.]+\] (WARNING:|BUG:|watchdog: BUG:|kernel BUG|Oops|UBSAN:"
    r"|Kernel panic|INFO: task .* blocked|INFO: trying to register"
    r"|rcu: INFO:|DMAR: .*fault|.*DMA-API: .*(driver|pending|overlapping)"
    r"|kmemleak: \d+ new suspected)", re.MULTILINE)
VIOLATION = re.compile(r"^.*infinihost: violation: .*$", re.MULTILINE)


class Node:
    def __init__(self, config: Config, number: int, work: Path,
                 cables: dict[str, socket.socket]) -> None:
        self.number = number
        self.work = work    # QEMU's /out
        self.cwd = "/root"
        self.silence_seconds: float = SILENCE_SECONDS
        self._console = work / f"console{number}.log"
        self._qemu_log = work / f"qemu{number}.log"
        self._console.touch()
        self._checked = {self._console: 0, self._qemu_log: 0}
        self._monitor: Any = None

        self._channel, their_channel = socket.socketpair()
        self._qmp, their_qmp = socket.socketpair()
        theirs = {"agent": their_channel, "qmp": their_qmp, **cables}
        sockets = {name: end.fileno() for name, end in theirs.items()}
        with open(self._qemu_log, "w") as log:
            self._qemu = subprocess.Popen(
                machine.command(config, number, work, sockets),
                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                pass_fds=list(sockets.values()), start_new_session=True)
        for end in theirs.values():
            end.close()
        self.agent = Agent(self._channel)

    def stop(self) -> None:
        self._qemu.kill()
        self._qemu.wait()
        if self._monitor:
            self._monitor.close()
        self._qmp.close()
        self._channel.close()

    def start(self, command: str | Sequence[str], *, sink: Sink | None = None,
              stdin: bool = False, **extra: object) -> Job:
        """Start a shell line or an argument list."""
        argv = ["bash", "-c", command] if isinstance(command, str) else command
        job = self.agent.start(argv, self.cwd, sink, **extra)
        if not stdin:
            self.agent.feed(job, b"")
        return job

    def wait(self, job: Job, timeout: float = 300, check: bool = True) -> Job:
        what = f"`{shlex.join(job.argv)}`"
        if not self.wait_for(job.ended, timeout):
            self.agent.signal(job, signal.SIGKILL)
            raise Failure(f"node {self.number}: {what} was still running "
                          f"after {timeout:g} s\n{job.stdout}{job.stderr}")
        if check and job.status:
            raise Failure(f"node {self.number}: {what} exited with "
                          f"{job.status}\n{job.stdout}{job.stderr}")
        return job

    def run(self, command: str | Sequence[str], timeout: float = 300,
            check: bool = True) -> Job:
        return self.wait(self.start(command), timeout, check)

    def wait_for(self, event: threading.Event, timeout: float) -> bool:
        """Wait, but raise as soon as the guest has died or hung."""
        deadline = time.monotonic() + timeout
        while not event.wait(0.1):
            if self._qemu.poll() is not None:
                raise self._gone("QEMU has exited")
            limit = (self.silence_seconds if self.agent.up.is_set()
                     else BOOT_SECONDS)
            if time.monotonic() - self.agent.last_heard > limit:
                raise self._gone("the guest hangs: it has not answered for "
                                 f"{limit:g} s")
            if time.monotonic() > deadline:
                return False
        return True

    def qmp(self, name: str, **arguments: object) -> Any:
        if not self._monitor:
            self._monitor = control.monitor(self._qmp)
        return self._monitor.cmd(name, **arguments)

    def get(self, name: str, card: int = 0) -> Any:
        """Read a property of the model."""
        return self.qmp("qom-get", path=f"card{card}", property=name)

    def set(self, name: str, value: object, card: int = 0) -> None:
        self.qmp("qom-set", path=f"card{card}", property=name, value=value)

    def complaints(self) -> list[str]:
        """Kernel warnings and model violations since the last call."""
        found = VIOLATION.findall(self._unchecked(self._qemu_log))[:20]
        console = self._unchecked(self._console)
        if warning := KERNEL_WARNING.search(console):
            report = console[warning.start():].splitlines()[:120]
            found.append("\n".join(["the kernel warned:", *report]))
        return [f"node {self.number}: {complaint}" for complaint in found]

    def _unchecked(self, log: Path) -> str:
        data = log.read_bytes()[self._checked[log]:].rpartition(b"\n")[0]
        self._checked[log] += len(data)
        return data.decode(errors="replace")

    def _gone(self, why: str) -> Failure:
        tails = [line for log in (self._console, self._qemu_log) for line in
                 log.read_text(errors="replace").splitlines()[-20:]]
        return Failure("\n".join([f"node {self.number}: {why}", *tails]))
