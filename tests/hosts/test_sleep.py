# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Commands go on through a guest's sleep, although Linux then drops what the
agent has yet to read."""

import hashlib
import random
import socket
import subprocess
import threading
import time
from types import SimpleNamespace

import pytest

import faults
from launcher import builds, sandbox
from launcher.agent import NO_TERMINAL, Kind, Message, messages
from launcher.outbox import Outbox


def sleep_and_wake(node):
    job = faults.fall_asleep(node)
    node.qmp("system_wakeup")
    node.wait(job, 60)
    node.run(faults.RESTORE_CHIPSET)


@pytest.mark.spoils
@pytest.mark.ib_cluster(card="rxe", cpus=1)
def test_input_and_output_are_whole(node):
    job = node.start("tee >(md5sum >&2); wait $!", stdin=True)
    sent, awake = bytearray(), threading.Event()

    def feed():
        numbers = random.Random(1)
        while not awake.is_set():
            data = numbers.randbytes(numbers.randrange(1, 60000))
            sent.extend(data)
            node.agent.feed(job, data)
        node.agent.feed(job, b"")

    threading.Thread(target=feed, daemon=True).start()
    for _ in range(3):
        sleep_and_wake(node)
    awake.set()
    assert job.ended.wait(60)
    assert job.output["stdout"] == sent
    assert hashlib.md5(sent).hexdigest() in job.stderr


@pytest.mark.host
def test_any_run_of_bytes_may_be_lost():
    frames, numbers, stream, sent = [], random.Random(2), b"", b""
    outbox = Outbox(SimpleNamespace(sendall=frames.append))

    def send(kind, data, value=0):
        outbox.send(Message(kind, 0, value, data).header(), data)

    send(Kind.START, b"/\0sh\0-c\0head -c 30000 | md5sum\0", NO_TERMINAL)
    while len(sent) < 30000:
        for _ in range(3):
            data = numbers.randbytes(numbers.randrange(1, 30))
            send(Kind.INPUT, data)
            sent += data
        whole = b"".join(frames)
        frames.clear()
        start, end = sorted(numbers.sample(range(len(whole) + 1), 2))
        stream += whole[:start] + whole[end:] + whole

    ours, theirs = socket.socketpair()
    with theirs, subprocess.Popen(sandbox.command(
            ["/in/agent/guest-agent"], read={"/in/agent": builds.agent()}),
            stdin=theirs.fileno()), ours:
        ours.sendall(stream)
        deadline = time.monotonic() + 60
        answer = next(message for message in messages(ours)
                      if message.kind == Kind.STDOUT
                      or time.monotonic() > deadline)
        ours.shutdown(socket.SHUT_RDWR)
    assert hashlib.md5(sent[:30000]).hexdigest().encode() in answer.data
