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
import socket
import struct
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from . import Failure, cache

PREFIX = f"mthca-ng/{os.getuid()}/"
CREDENTIALS = struct.Struct("iII")
LAST_FAILURE = "last-failure.json"
EXIT_SECONDS = 60


def _peer(connection: socket.socket) -> tuple[int, ...]:
    """Its process, user and group."""
    return CREDENTIALS.unpack(connection.getsockopt(
        socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS.size))


def is_ours(connection: socket.socket) -> bool:
    return _peer(connection)[1] == os.getuid()


def write(connection: socket.socket, value: object) -> None:
    connection.sendall(json.dumps(value).encode() + b"\n")


def read(connection: socket.socket, last: bool = False) -> Any:
    # Byte by byte, if the agent's messages may follow.
    with connection.makefile("rb", buffering=-1 if last else 0) as stream:
        return json.loads(stream.readline() or b"null")


def names() -> list[str]:
    return sorted(set(re.findall(
        rf" @{PREFIX}(.+)",
        Path("/proc/net/unix").read_text(errors="replace"))))


def _connect(name: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(f"\0{PREFIX}{name}")
    if not is_ours(connection):
        raise Failure(f"the cluster {name!r} belongs to another user")
    return connection


def _ask(connection: socket.socket, name: str, *request: object) -> str:
    answer = None
    with suppress(ConnectionError):
        write(connection, request)
        answer = read(connection, last=request[0] != "attach")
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
