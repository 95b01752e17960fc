# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The launcher's end of remote.py. It stands apart so that qemu/ctl, which
scripts call often, need not import all of the launcher."""

import json
import signal
import socket
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from . import Failure, cache, cli, command_name, operations, remote, streams
from .agent import Kind, Message, messages
from .cluster import Cluster
from .node import Node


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
    remote.write(connection, {"text": node.cwd})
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
            self._listener.bind(f"\0{remote.PREFIX}{self._name}")
        except OSError:
            raise Failure(f"a cluster named {self._name!r} is running already")
        self._listener.listen()
        if remote.last_failure(self._name):
            with suppress(OSError):
                (cache.location() / remote.LAST_FAILURE).unlink()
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
                (cache.directory() / remote.LAST_FAILURE).write_text(
                    json.dumps([self._name, time.ctime(), str(error)]))
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for connection in self._stoppers:
            with connection, suppress(OSError):
                remote.write(connection, answer)
        if self._stoppers and isinstance(error, SystemExit):
            streams.drain(0)
            streams.say(f"stopped, as {command_name('ctl')} asked")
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
                if not remote.is_ours(connection):
                    raise Failure("this is another user's cluster")
                if request := remote.read(connection):
                    self._obey(connection, *request)
            except Failure as failure:
                remote.write(connection, {"error": str(failure)})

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
            remote.write(connection, {"text": operations.BY_NAME[verb](
                self.cluster.result(), *arguments)})
