# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The socket between a running launcher and qemu/ctl.

It has an abstract name, so it ends with the launcher however that dies. Such
a socket has no permissions, so each side asks the kernel who the other is.
A request and its answer are each a line of JSON. After `attach`, the socket
carries the guest agent's messages for one job, which qemu/ctl numbers 0.
`stop` is answered when the cluster has gone, with the run's failure if any.
"""

import json
import os
import re
import select
import signal
import socket
import struct
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from . import Failure, cache, cli, operations, streams
from .agent import Kind, Message, messages
from .cluster import Cluster
from .node import Node

PREFIX = f"mthca-ng/{os.getuid()}/"
CREDENTIALS = struct.Struct("iII")
LAST_FAILURE = "last-failure.json"
EXIT_SECONDS = 60


def _peer(connection: socket.socket) -> tuple[int, ...]:
    """Its process, user and group."""
    return CREDENTIALS.unpack(connection.getsockopt(
        socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS.size))


def _is_ours(connection: socket.socket) -> bool:
    return _peer(connection)[1] == os.getuid()


def _write(connection: socket.socket, value: object) -> None:
    connection.sendall(json.dumps(value).encode() + b"\n")


def _read(connection: socket.socket) -> Any:
    # Unbuffered, as the agent's messages may follow.
    with connection.makefile("rb", buffering=0) as stream:
        return json.loads(stream.readline() or b"null")


def names() -> list[str]:
    return sorted(set(re.findall(
        rf" @{PREFIX}(.+)",
        Path("/proc/net/unix").read_text(errors="replace"))))


def _connect(name: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(f"\0{PREFIX}{name}")
    if not _is_ours(connection):
        raise Failure(f"the cluster {name!r} belongs to another user")
    return connection


def _ask(connection: socket.socket, name: str, *request: object) -> str:
    answer = None
    with suppress(ConnectionError):
        _write(connection, request)
        answer = _read(connection)
    if not answer:
        raise Failure(f"the cluster {name!r} has ended{last_failure(name)}")
    if "error" in answer:
        raise Failure(answer["error"])
    return str(answer["text"])


def ask(name: str, *request: object) -> tuple[socket.socket, str]:
    connection = _connect(name)
    return connection, _ask(connection, name, *request)


def stop(name: str) -> None:
    """Return once the launcher has exited. Raise Failure if its run failed."""
    with _connect(name) as connection, ExitStack() as stack:
        # An old kernel cannot tell, nor can one from another PID namespace.
        with suppress(OSError):
            launcher = os.pidfd_open(_peer(connection)[0])
            stack.callback(select.select, [launcher], [], [], EXIT_SECONDS)
        _ask(connection, name, "stop")


def last_failure(name: str | None) -> str:
    """To end a message. A crash ends a cluster before anyone can ask it."""
    with suppress(OSError, ValueError):
        failed, when, report = json.loads(
            (cache.location() / LAST_FAILURE).read_text())
        if name in (None, failed):
            return f"\nThe cluster {failed!r} failed on {when}:\n{report}"
    return ""


def _attach(connection: socket.socket, node: Node) -> None:
    node.wait_until_ready()
    agent, ended = node.agent, threading.Event()

    def pass_on(message: Message) -> None:
        if message.kind == Kind.STATUS:
            ended.set()
        try:
            connection.sendall(bytes(message._replace(job=0)))
        except OSError:
            if message.kind in (Kind.STDOUT, Kind.STDERR):
                agent.send(Message(Kind.TAKEN, job))

    job = agent.new_job(pass_on)
    _write(connection, {"text": node.cwd})
    for message in messages(connection):
        agent.send(message._replace(job=job))
    if not ended.is_set():
        agent.send(Message(Kind.SIGNAL, job, signal.SIGHUP))


class Server:
    """Answers qemu/ctl within a `with` block, which is the whole run."""

    def __init__(self, name: str) -> None:
        # Every request but `stop` waits for this.
        self.cluster: Future[Cluster] = Future()
        self.in_use = threading.Event()     # qemu/ctl has asked something
        self._name = name
        self._stoppers: list[socket.socket] = []
        self._ending = threading.Lock()
        self._listener = socket.socket(socket.AF_UNIX)

    def __enter__(self) -> "Server":
        try:
            self._listener.bind(f"\0{PREFIX}{self._name}")
        except OSError:
            raise Failure(f"a cluster named {self._name!r} is running already")
        self._listener.listen()
        if last_failure(self._name):
            with suppress(OSError):
                (cache.location() / LAST_FAILURE).unlink()
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, kind: object, error: BaseException | None,
                 traceback: object) -> bool:
        """Swallows the SystemExit by which `stop` has ended a good run."""
        cli.finish()
        self._ending.acquire()
        answer = {"text": ""}
        if isinstance(error, Exception):
            answer = {"error": str(error)}
            with suppress(OSError):
                (cache.directory() / LAST_FAILURE).write_text(
                    json.dumps([self._name, time.ctime(), str(error)]))
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for connection in self._stoppers:
            with connection, suppress(OSError):
                _write(connection, answer)
        if self._stoppers and isinstance(error, SystemExit):
            streams.drain(0)
            streams.say("stopped, as qemu/ctl asked")
            return True
        return False

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._answer, daemon=True,
                                 args=self._listener.accept()[:1]).start()

    def _answer(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            try:
                if not _is_ours(connection):
                    raise Failure("this is another user's cluster")
                if request := _read(connection):
                    self._obey(connection, *request)
            except Failure as failure:
                _write(connection, {"error": str(failure)})

    def _obey(self, connection: socket.socket, verb: str,
              *arguments: Any) -> None:
        self.in_use.set()
        if verb == "stop":
            with self._ending:
                self._stoppers.append(connection.dup())
                signal.pthread_kill(threading.main_thread().ident or 0,
                                    signal.SIGTERM)
        elif verb == "attach":
            _attach(connection,
                    operations.guest(self.cluster.result(), *arguments))
        else:
            _write(connection, {"text": operations.BY_NAME[verb](
                self.cluster.result(), *arguments)})
