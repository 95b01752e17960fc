# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The host's end of the guest agent, which is in qemu/agent/."""

import itertools
import os
import shlex
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from .outbox import Outbox

HEADER = struct.Struct("<IIIi")     # kind, job, size of the data, value
NO_TERMINAL = -1
SHELL = "bash", "-c"
CUT_OFF = -2    # the status of a job whose guest has gone down


class Kind(IntEnum):
    # To the guest
    START = 0   # value: rows << 16 | columns; data: folder and arguments
    INPUT = 1   # answered by FED; no data ends the input
    SIGNAL = 2
    TAKEN = 3   # answers STDOUT and STDERR; until then that job says no more
    WAKE = 4    # data: the time and a random seed
    START_OVER = 5  # for another launcher to go on; answered by HELLO
    # From the guest
    STDOUT = 6
    STDERR = 7
    FED = 8
    STATUS = 9
    ALIVE = 10  # job: the message that it awaits; value: the bytes it has
    HELLO = 11  # from an agent that has just started


class Message(NamedTuple):
    kind: int
    job: int
    value: int = 0
    data: bytes = b""

    def header(self) -> bytes:
        return HEADER.pack(self.kind, self.job, len(self.data), self.value)

    def __bytes__(self) -> bytes:
        return self.header() + self.data


def messages(channel: socket.socket) -> Iterator[Message]:
    with suppress(OSError, struct.error), channel.makefile("rb") as stream:
        while True:
            kind, job, size, value = HEADER.unpack(stream.read(HEADER.size))
            yield Message(kind, job, value, stream.read(size))


Sink = Callable[[str, bytes], None]


@dataclass
class Job:
    """A command in the guest. Its output is kept, unless it has a sink."""

    number: int
    argv: Sequence[str]
    status: int = -1
    ended: threading.Event = field(default_factory=threading.Event)
    fed: threading.Event = field(default_factory=threading.Event)
    output: dict[str, bytearray] = field(
        default_factory=lambda: {"stdout": bytearray(), "stderr": bytearray()})

    @property
    def command(self) -> str:
        """As it was given"""
        if len(self.argv) == 3 and tuple(self.argv[:2]) == SHELL:
            return self.argv[2]
        return shlex.join(self.argv)

    @property
    def stdout(self) -> str:
        return self.output["stdout"].decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.output["stderr"].decode(errors="replace")


class Agent:
    def __init__(self, channel: socket.socket,
                 on_hello: Callable[[], None] = lambda: None) -> None:
        self.last_heard = time.monotonic()
        self.up = threading.Event()
        self.gone = threading.Event()
        self._channel = channel
        self._outbox = Outbox(channel)
        self._receivers: dict[int, Callable[[Message], None]] = {}
        self._running: set[int] = set()
        self._on_hello = on_hello
        self._numbers = itertools.count()
        threading.Thread(target=self._listen, daemon=True).start()

    def new_job(self, receiver: Callable[[Message], None]) -> int:
        number = next(self._numbers)
        self._receivers[number] = receiver
        self._running.add(number)
        return number

    def cut_off_jobs(self) -> None:
        while self._running:
            number = self._running.pop()
            self._receivers[number](Message(Kind.STATUS, number, CUT_OFF))

    def start(self, argv: Sequence[str], cwd: str, sink: Sink | None,
              terminal: tuple[int, int] | None = None) -> Job:
        job: Job = Job(self.new_job(
            lambda message: self._receive(job, sink, message)), argv)
        self.send(Message(
            Kind.START, job.number,
            terminal[0] % 2**15 << 16 | terminal[1] if terminal
            else NO_TERMINAL,
            b"".join(os.fsencode(word) + b"\0" for word in (cwd, *argv))))
        return job

    def feed(self, job: Job, data: bytes) -> None:
        """Wait until the job has taken `data`. No data ends its input."""
        job.fed.clear()
        self.send(Message(Kind.INPUT, job.number, data=data))
        if data and not job.ended.is_set():
            job.fed.wait()

    def signal(self, job: Job, number: int) -> None:
        self.send(Message(Kind.SIGNAL, job.number, number))

    def send(self, message: Message) -> None:
        self._outbox.send(message.header(), message.data)

    def _listen(self) -> None:
        for message in messages(self._channel):
            if message.kind == Kind.HELLO and self.up.is_set():
                self._outbox.restart()
            self.up.set()
            # A reader that is slow to take our output is no hung guest.
            self.last_heard = float("inf")
            if message.kind == Kind.STATUS:
                self._running.discard(message.job)
            if message.kind == Kind.HELLO:
                self.cut_off_jobs()
                self._on_hello()
            elif message.kind == Kind.ALIVE:
                self._outbox.hear(message.job, message.value)
            else:
                self._receivers[message.job](message)
            self.last_heard = time.monotonic()
        self.gone.set()

    def _receive(self, job: Job, sink: Sink | None, message: Message) -> None:
        if message.kind == Kind.STATUS:
            job.status = message.value
            job.ended.set()
            job.fed.set()
        elif message.kind == Kind.FED:
            job.fed.set()
        else:
            stream = Kind(message.kind).name.lower()
            if sink:
                sink(stream, message.data)
            else:
                job.output[stream] += message.data
            self.send(Message(Kind.TAKEN, job.number))


class RelayedAgent(Agent):
    """A running cluster's, through its launcher, which sees to delivery."""

    _sending = threading.Lock()

    def send(self, message: Message) -> None:
        with self._sending, suppress(OSError):
            self._channel.sendall(bytes(message))
