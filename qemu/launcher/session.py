# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Joining the user's standard streams to a command in the guests."""

import os
import signal
import sys
import termios
import threading
import time
import tty
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import NoReturn

from . import EXPORTED, Failure, cli, cpu, streams
from .agent import CUT_OFF, Job
from .guest import Guest

# A node whose peer has failed may be waiting for it for ever.
GRACE_SECONDS = 30
# Someone at a terminal will want to look around after an oops.
SURVIVE_OOPSES = ("sysctl -qew kernel.panic_on_oops=0 "
                  "kernel.hung_task_panic=0")
FIND_ILLEGAL = ["busybox", "sh", "-c", "dmesg | grep -q 'trap invalid opcode'"]


class Relay:
    """Joins a job to our streams, by whole lines if nodes share them."""

    def __init__(self, node: Guest, argv: list[str], *, stdin: bool,
                 by_line: bool = False,
                 terminal: tuple[int, int] | None = None) -> None:
        self.node = node
        self._by_line = by_line
        self._held = {"stdout": b"", "stderr": b""}
        self._errors: dict[str, BaseException] = {}
        self.job: Job = node.start(argv, sink=self._take, stdin=stdin,
                                   terminal=terminal)
        self._agent = node.agent
        if stdin:
            threading.Thread(target=self._feed, daemon=True).start()

    def finish(self) -> None:
        """Pass on the last lines, although they have no end."""
        self._by_line = False
        for stream in self._held:
            self._put(stream, b"")

    def check(self) -> None:
        for action, error in list(self._errors.items()):
            if isinstance(error, BrokenPipeError):
                sys.exit(128 + signal.SIGPIPE)
            raise Failure(f"cannot {action}: {error}")

    def _take(self, stream: str, data: bytes) -> None:
        # Waiting holds the job back to the pace of our reader.
        self._put(stream, data).exception()

    def _put(self, stream: str, data: bytes) -> Future[None]:
        data = self._held[stream] + data
        end = len(data)
        if self._by_line and end < 65536:
            end = data.rfind(b"\n") + 1
        self._held[stream] = data[end:]
        output = streams.OUTPUTS[stream]

        def note_error(written: Future[None]) -> None:
            if error := written.exception():
                self._errors[f"write {output.name}"] = error

        written = output.put(data[:end])
        written.add_done_callback(note_error)
        return written

    def _feed(self) -> None:
        try:
            while data := streams.read_input(self.job.ended):
                self._agent.feed(self.job, data)
        except OSError as error:
            self._errors["read standard input"] = error
            return
        self._agent.feed(self.job, b"")


def _timed_out(timeout: float) -> Failure:
    return Failure("; ".join([
        f"the command was still running after {timeout:g} s",
        *(f"nothing is reading {name}" for name in streams.stalled())]))


def _wait(relays: list[Relay], timeout: float) -> int:
    jobs = [relay.job for relay in relays]
    give_up = float("inf")
    status = 0
    while not all([relay.node.wait_for(relay.job.ended, 0)
                   for relay in relays]):
        for relay in relays:
            relay.check()
        failed = not status and (
            status := max(0, *(job.status for job in jobs)))
        # Time spent waiting for our reader is not the other node's.
        if failed or (status and streams.stalled()):
            give_up = time.monotonic() + GRACE_SECONDS
        if time.monotonic() > give_up:
            streams.say("the command failed on one node; stopping the rest")
            return status
        if time.monotonic() > cli.deadline:
            raise _timed_out(timeout)
    if all(job.status == CUT_OFF for job in jobs):
        return CUT_OFF
    for relay in relays:
        if relay.job.status == CUT_OFF:
            streams.say(f"{relay.node.name} went down before its command "
                        "ended")
    return status or next((job.status for job in jobs if job.status > 0), 0)


def explain(nodes: Sequence[Guest], status: int) -> None:
    """If a command has failed for an illegal instruction. The program that has
    died may be one that it started."""
    found = status == 128 + signal.SIGILL
    with suppress(Failure):
        found = found or status > 0 and any(
            not node.run(FIND_ILLEGAL, GRACE_SECONDS, check=False).status
            for node in nodes)
    if found:
        streams.say(f"a program {cpu.ILLEGAL}")


def show_reasons(reasons: list[str]) -> None:
    if reasons:
        streams.say("\n  ".join([
            "InfiniBand's last failures and drops, of which --explain shows "
            "all:", *reasons]))


def _complete(relays: list[Relay], timeout: float) -> int:
    """The command's status, once every byte of its output is written."""
    cli.deadline = time.monotonic() + timeout
    try:
        status = _wait(relays, timeout)
    finally:
        for relay in relays:
            relay.finish()
    if not streams.drain(cli.deadline):
        raise _timed_out(timeout)
    for relay in relays:
        relay.check()
    return status


def command(nodes: Sequence[Guest], argv: list[str], timeout: float) -> int:
    """Run argv on every node. The first gets our input, if that is piped."""
    return _complete([
        Relay(node, argv, stdin=node is nodes[0] and not os.isatty(0),
              by_line=len(nodes) > 1) for node in nodes], timeout)


def stay(node: Guest, timeout: float) -> NoReturn:
    """Keep a cluster whose command is gone, for qemu/ctl to use and stop."""
    node.wait_for(threading.Event(), cli.deadline - time.monotonic())
    raise _timed_out(timeout)


def shell(node: Guest, timeout: float) -> int:
    if not os.isatty(0):
        # Scripts that drive an image wait for a prompt.
        argv = ["bash", *["-i"] * EXPORTED]
        return _complete([Relay(node, argv, stdin=True)], timeout)
    argv = [f"TERM={os.environ.get('TERM', 'dumb')}", "sh", "-c",
            f"{SURVIVE_OOPSES}; exec bash"]
    settings = termios.tcgetattr(0)
    columns, rows = os.get_terminal_size(0)
    try:
        tty.setraw(0, termios.TCSANOW)
        return _complete([Relay(node, argv, stdin=True,
                                terminal=(rows, columns))], timeout)
    finally:
        with suppress(termios.error):   # The terminal may have hung up.
            termios.tcsetattr(0, termios.TCSANOW, settings)
