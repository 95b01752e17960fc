# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""One QEMU process, which lasts for one boot of a guest."""

import json
import socket
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import Failure, control, sandbox

Command = tuple[str, dict[str, Any]]    # of QMP


def _is_stopped(process: int) -> bool:
    task = Path(f"/proc/{process}/task/{process}")
    with suppress(OSError):
        return ("\nState:\tT" in (task / "status").read_text()
                or any(_is_stopped(int(child)) for child in
                       (task / "children").read_text().split()))
    return False


class Emulator:
    """It dies with the thread that has made it."""

    def __init__(self, command: Callable[[list[str]], list[str]],
                 cables: Iterable[object], log: Path) -> None:
        """`command` is given the arguments for our channels. The sockets among
        `cables` are QEMU's from now on."""
        self.channel, agent = socket.socketpair()
        self._qmp, qmp = socket.socketpair()
        # A monitor of its own can be read without waiting for a busy QEMU.
        self._events, events = socket.socketpair()
        self._asking = threading.Lock()
        self._monitor: Any = None
        channels = {"agent": agent, "qmp": qmp, "events": events}
        argv = ["-mon", "qmp,mode=control", "-mon", "events,mode=control"]
        for name, end in channels.items():
            argv += ["-chardev", f"socket,id={name},fd={end.fileno()}"]
        theirs = [*channels.values(),
                  *(end for end in cables if isinstance(end, socket.socket))]
        self.tell([("qmp_capabilities", {})])
        with open(log, "a") as output:
            self._process = subprocess.Popen(
                command(argv), stdin=subprocess.DEVNULL, stdout=output,
                stderr=output, pass_fds=[end.fileno() for end in theirs],
                start_new_session=True)
        for end in theirs:
            end.close()

    def tell(self, commands: Sequence[Command]) -> None:
        """The answers are among the `events`."""
        for name, arguments in commands:
            self._events.sendall(json.dumps(
                {"execute": name, "arguments": arguments}).encode() + b"\n")

    def events(self) -> Iterator[dict[str, Any]]:
        """Until QEMU has gone, with all that it held."""
        with suppress(OSError, ValueError), self._events.makefile() as stream:
            yield from map(json.loads, stream)
        self._process.wait()

    def ask(self, name: str, **arguments: object) -> Any:
        with self._asking:
            try:
                if not self._monitor:
                    self._monitor = control.monitor(self._qmp)
                return self._monitor.cmd(name, **arguments)
            except control.library("qmp").QMPError as error:
                raise Failure(str(error)) from error

    def status(self) -> int:
        return self._process.wait()

    def is_stopped(self) -> bool:
        """Whether a signal has stopped it, or its sandbox"""
        return _is_stopped(self._process.pid)

    def kill(self) -> None:
        sandbox.kill(self._process)

    def close(self) -> None:
        self.kill()
        if self._monitor:
            with suppress(Exception):
                self._monitor.close()
        for end in self._qmp, self._events, self.channel:
            end.close()
