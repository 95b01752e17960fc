# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The socket between a running launcher and qemu/ctl.

It has an abstract name, so it ends with the launcher however that dies. Such
a socket has no permissions, so each side asks the kernel who the other is.
A request and its answer are each a line of JSON. After `attach`, the socket
carries the guest agent's messages for one job, which qemu/ctl numbers 0.
"""

import json
import os
import re
import signal
import socket
import struct
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import Failure, operations
from .agent import Kind, Message, messages
from .cluster import Cluster
from .node import Node

PREFIX = f"mthca-ng/{os.getuid()}/"
CREDENTIALS = struct.Struct("iII")


def _is_ours(connection: socket.socket) -> bool:
    _, user, _ = CREDENTIALS.unpack(connection.getsockopt(
        socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS.size))
    return bool(user == os.getuid())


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


def ask(name: str, *request: object) -> tuple[socket.socket, str]:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(f"\0{PREFIX}{name}")
    if not _is_ours(connection):
        raise Failure(f"the cluster {name!r} belongs to another user")
    answer = None
    with suppress(ConnectionError):
        _write(connection, request)
        answer = _read(connection)
    if not answer:
        raise Failure(f"the cluster {name!r} has ended")
    if "error" in answer:
        raise Failure(answer["error"])
    return connection, answer["text"]


def listen(name: str) -> socket.socket:
    """Requests wait from now until `serve`."""
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(f"\0{PREFIX}{name}")
    except OSError:
        raise Failure(f"a cluster named {name!r} is running already")
    listener.listen()
    return listener


def _attach(connection: socket.socket, node: Node) -> None:
    ended = threading.Event()

    def pass_on(message: Message) -> None:
        if message.kind == Kind.STATUS:
            ended.set()
        try:
            connection.sendall(bytes(message._replace(job=0)))
        except OSError:
            if message.kind in (Kind.STDOUT, Kind.STDERR):
                node.agent.send(Message(Kind.TAKEN, job))

    job = node.agent.new_job(pass_on)
    _write(connection, {"text": node.cwd})
    for message in messages(connection):
        node.agent.send(message._replace(job=job))
    if not ended.is_set():
        node.agent.send(Message(Kind.SIGNAL, job, signal.SIGHUP))


def _answer(connection: socket.socket, cluster: Cluster) -> None:
    with connection, suppress(OSError):
        if not _is_ours(connection):
            _write(connection, {"error": "this is another user's cluster"})
        elif request := _read(connection):
            verb, *arguments = request
            try:
                if verb == "attach":
                    _attach(connection, operations.guest(cluster, *arguments))
                else:
                    _write(connection, {"text": operations.BY_NAME[verb](
                        cluster, *arguments)})
            except Failure as failure:
                _write(connection, {"error": str(failure)})


def serve(listener: socket.socket, cluster: Cluster) -> None:
    def accept() -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=_answer, daemon=True,
                                 args=(listener.accept()[0], cluster)).start()

    threading.Thread(target=accept, daemon=True).start()
