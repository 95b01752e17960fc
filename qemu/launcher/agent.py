# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The host's end of the guest agent.

Each message is a line of JSON, with bytes as Latin-1 text.
To the guest:    {job, argv, cwd[, terminal]}  {job, input}  {job, signal}
From the guest:  {job, stream, data}  {job, fed}  {job, status}  {} (alive)
"""

import itertools
import json
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

Sink = Callable[[str, bytes], None]


@dataclass
class Job:
    """A command in the guest. Its output is kept, unless it has a sink."""

    number: int
    argv: Sequence[str]
    sink: Sink | None
    status: int = -1
    ended: threading.Event = field(default_factory=threading.Event)
    fed: threading.Event = field(default_factory=threading.Event)
    output: dict[str, bytearray] = field(
        default_factory=lambda: {"stdout": bytearray(), "stderr": bytearray()})

    @property
    def stdout(self) -> str:
        return self.output["stdout"].decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.output["stderr"].decode(errors="replace")


class Agent:
    def __init__(self, channel: socket.socket) -> None:
        self.last_heard = time.monotonic()
        self.up = threading.Event()
        self._channel = channel
        self._sending = threading.Lock()
        self._jobs: dict[int, Job] = {}
        self._numbers = itertools.count()
        threading.Thread(target=self._listen, daemon=True).start()

    def start(self, argv: Sequence[str], cwd: str, sink: Sink | None,
              **extra: object) -> Job:
        job = Job(next(self._numbers), argv, sink)
        self._jobs[job.number] = job
        self._send(job=job.number, argv=argv, cwd=cwd, **extra)
        return job

    def feed(self, job: Job, data: bytes) -> None:
        """Wait until the job has taken `data`. No data ends its input."""
        job.fed.clear()
        self._send(job=job.number, input=data.decode("latin-1"))
        if data:
            job.fed.wait()

    def signal(self, job: Job, number: int) -> None:
        self._send(job=job.number, signal=number)

    def _send(self, **message: object) -> None:
        # Whoever waits for the job finds out why QEMU has gone.
        with self._sending, suppress(OSError):
            self._channel.sendall(json.dumps(message).encode() + b"\n")

    def _listen(self) -> None:
        with suppress(OSError), self._channel.makefile("rb") as lines:
            for line in lines:
                if line.endswith(b"\n"):
                    self._receive(json.loads(line))

    def _receive(self, message: dict[str, Any]) -> None:
        self.up.set()
        if message:
            job = self._jobs[message["job"]]
            if "status" in message:
                job.status = message["status"]
                job.ended.set()
            elif "fed" in message:
                job.fed.set()
            elif job.sink:
                # A reader that is slow to take our output is no hung guest.
                self.last_heard = float("inf")
                job.sink(message["stream"], message["data"].encode("latin-1"))
            else:
                job.output[message["stream"]] += \
                    message["data"].encode("latin-1")
        self.last_heard = time.monotonic()
