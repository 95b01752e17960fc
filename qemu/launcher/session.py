# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Joining the user's standard streams to a command in the guests."""

import os
import signal
import sys
import termios
import threading
import time
import tty
from contextlib import suppress

from . import Failure, cache
from .agent import Job
from .cluster import Cluster
from .node import Node

# A node whose peer has failed may be waiting for it for ever.
GRACE_SECONDS = 30


class Relay:
    """Copies a job's output to ours, by whole lines if nodes share it."""

    def __init__(self, by_line: bool) -> None:
        self._by_line = by_line
        self._held = {"stdout": b"", "stderr": b""}

    def __call__(self, stream: str, data: bytes) -> None:
        data = self._held[stream] + data
        end = len(data)
        if self._by_line and end < 65536:
            end = data.rfind(b"\n") + 1
        self._held[stream] = data[end:]
        try:
            getattr(sys, stream).buffer.write(data[:end])
            getattr(sys, stream).flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            os.kill(os.getpid(), signal.SIGHUP)

    def finish(self) -> None:
        self._by_line = False
        for stream in self._held:
            self(stream, b"")


def _forward_input(node: Node, job: Job) -> None:
    def copy() -> None:
        with suppress(OSError):
            while data := os.read(0, 16384):
                node.agent.feed(job, data)
        node.agent.feed(job, b"")

    threading.Thread(target=copy, daemon=True).start()


def _wait(cluster: Cluster, jobs: list[Job], timeout: float) -> int:
    deadline = time.monotonic() + timeout
    give_up = float("inf")
    status = 0
    while not all([node.wait_for(job.ended, 0)
                   for node, job in zip(cluster, jobs)]):
        if not status and (status := max(0, *(job.status for job in jobs))):
            give_up = time.monotonic() + GRACE_SECONDS
        if time.monotonic() > give_up:
            cache.say("the command failed on one node; stopping the other")
            return status
        if time.monotonic() > deadline:
            raise Failure(f"the command was still running after {timeout:g} s")
    return status or next((job.status for job in jobs if job.status), 0)


def command(cluster: Cluster, argv: list[str], timeout: float) -> int:
    """Run argv on every node. Node 0 gets our input, if that is piped."""
    piped = not os.isatty(0)
    relays = [Relay(by_line=len(cluster) > 1) for _ in cluster]
    jobs = [node.start(argv, sink=relay, stdin=piped and node.number == 0)
            for node, relay in zip(cluster, relays)]
    if piped:
        _forward_input(cluster[0], jobs[0])
    try:
        return _wait(cluster, jobs, timeout)
    finally:
        for relay in relays:
            relay.finish()


def shell(cluster: Cluster, timeout: float) -> int:
    """Run a shell on node 0."""
    node = cluster[0]
    if not os.isatty(0):
        job = node.start(["bash"], sink=Relay(by_line=False), stdin=True)
        _forward_input(node, job)
        return node.wait(job, timeout, check=False).status
    job = node.start([f"TERM={os.environ.get('TERM', 'dumb')}", "bash"],
                     sink=Relay(by_line=False), stdin=True,
                     terminal=termios.tcgetwinsize(0))
    settings = termios.tcgetattr(0)
    try:
        tty.setraw(0, termios.TCSANOW)
        _forward_input(node, job)
        return node.wait(job, timeout, check=False).status
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, settings)
