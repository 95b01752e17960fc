# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The launcher passes on every byte, or fails and says why."""

import fcntl
import os
import select
import signal
import socket
import subprocess
import sys
import termios
import time
from contextlib import ExitStack
from subprocess import DEVNULL, PIPE

import pytest

from fabric import eventually
from launcher import TOP, sandbox

RUN = [sys.executable, TOP / "tests/support/guestless_run.py"]
ENTER = [TOP / "qemu/enter"]
PATIENCE = 60
COUNT = "seq 100000"
COUNTED = "".join(f"{n}\n" for n in range(1, 100001)).encode()
each_output = pytest.mark.parametrize("stream, number", [("stdout", 1),
                                                         ("stderr", 2)])


@pytest.fixture
def stack():
    sandbox.root()      # Building it would exhaust a test's patience.
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start(stack, monkeypatch):
    """Runs a shell line, with `redirect` applied to the launcher itself."""
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)

    def start(line, *options, redirect="", program=RUN, **streams):
        words = [*options, "--"] * (program == RUN)
        words += ["sh", "-c", line] * bool(line)
        launcher = stack.enter_context(subprocess.Popen(
            ["sh", "-c", f'exec "$@" {redirect}', "sh", *program, *words],
            **{"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE, **streams}))
        stack.callback(launcher.kill)
        return launcher
    return start


@pytest.fixture
def pipe(stack):
    reader, writer = os.pipe()
    return (stack.enter_context(open(reader, "rb", 0)),
            stack.enter_context(open(writer, "wb", 0)))


def outcome(launcher):
    output, errors = launcher.communicate(timeout=PATIENCE)
    return launcher.returncode, output, errors


def fill(writer):
    writer.write(bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))


def wait_until_full(writer):
    eventually(lambda: not select.select([], [writer], [], 0)[1], PATIENCE)


def read_until(descriptor, text):
    seen = b""
    while text not in seen:
        assert select.select([descriptor], [], [], PATIENCE)[0], seen
        assert (data := os.read(descriptor, 65536)), seen
        seen += data
    return seen


@each_output
@pytest.mark.parametrize("blocking", [True, False])
def test_slow_reader_gets_every_byte(start, pipe, stream, number, blocking):
    reader, writer = pipe
    os.set_blocking(writer.fileno(), blocking)
    launcher = start(f"{COUNT} >&{number}", **{stream: writer})
    wait_until_full(writer)
    time.sleep(0.5)
    writer.close()
    assert read_until(reader.fileno(), b"\n100000\n").endswith(COUNTED)
    assert outcome(launcher)[0] == 0


@pytest.mark.parametrize("line, count", [("yes", "1"),
                                         ("printf unfinished", "2")])
def test_timeout_with_a_stalled_reader(start, pipe, line, count):
    fill(pipe[1])
    status, _, errors = outcome(
        start(line, "--timeout", "3", "--nodes", count, stdout=pipe[1]))
    assert status == 125
    assert b"after 3 s; nothing is reading standard output" in errors


def test_timeout_when_messages_stall_too(start, pipe):
    fill(pipe[1])
    launcher = start("yes", "--timeout", "1", stdout=pipe[1], stderr=pipe[1])
    assert launcher.wait(PATIENCE) == 125


@each_output
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM,
                                    signal.SIGHUP], ids=lambda it: it.name)
def test_signal_with_a_stalled_reader(start, pipe, stream, number, ending):
    launcher = start(f"yes >&{number}", **{stream: pipe[1]},
                     preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL))
    wait_until_full(pipe[1])
    time.sleep(0.5)
    launcher.send_signal(ending)
    assert launcher.wait(PATIENCE) == 128 + ending


def test_slow_reader_does_not_use_up_the_other_nodes_grace(start, pipe):
    reader, writer = pipe
    launcher = start(f"[ $NODE = 1 ] || {{ read line; exit 3; }}; {COUNT}",
                     "--nodes", "2", stdin=PIPE, stdout=writer)
    wait_until_full(writer)
    os.write(launcher.stdin.fileno(), b"fail now\n")
    time.sleep(11)      # guestless_run.py gives a grace of 10 s
    writer.close()
    assert read_until(reader.fileno(), b"\n100000\n") == COUNTED
    assert outcome(launcher)[0] == 3


@pytest.mark.parametrize("line, count", [("echo short", "1"), ("yes", "1"),
                                         ("printf unfinished", "2")])
@pytest.mark.parametrize("redirect, cause", [
    (">/dev/full", b"No space left on device"),
    (">&-", b"Bad file descriptor")], ids=["full", "closed"])
def test_unwritable_output(start, line, count, redirect, cause):
    status, _, errors = outcome(
        start(line, "--nodes", count, redirect=redirect))
    assert status == 125
    assert b"cannot write standard output" in errors and cause in errors
    assert b"Traceback" not in errors


@pytest.mark.parametrize("redirect", ["2>/dev/full", "2>&-"])
def test_unwritable_errors_count_only_if_they_are_the_commands(start,
                                                               redirect):
    assert outcome(start("echo it", redirect=redirect)) == (0, b"it\n", b"")
    assert outcome(start("echo it >&2", redirect=redirect)) == (125, b"", b"")


@pytest.mark.parametrize("program", [RUN, ENTER], ids=["run", "enter"])
@each_output
def test_closed_pipe_ends_the_command(start, pipe, program, stream, number):
    """Quietly, and with the status that a shell gives for SIGPIPE."""
    reader, writer = pipe
    launcher = start(f"while :; do echo it; done >&{number}", program=program,
                     **{stream: writer})
    read_until(reader.fileno(), b"it\nit\n")
    reader.close()
    status, _, errors = outcome(launcher)
    assert status == 128 + signal.SIGPIPE
    assert b"error" not in (errors or b"")


@pytest.mark.parametrize("program", [RUN, ENTER], ids=["run", "enter"])
def test_closed_input_is_empty(start, program):
    launcher = start(f"cat && {COUNT}", program=program, redirect="<&-")
    assert outcome(launcher)[:2] == (0, COUNTED)


def test_non_blocking_input(start, pipe):
    reader, writer = pipe
    os.set_blocking(reader.fileno(), False)
    launcher = start("echo ready; cat", stdin=reader)
    read_until(launcher.stdout.fileno(), b"ready\n")
    writer.write(b"late\n")
    writer.close()
    assert outcome(launcher)[:2] == (0, b"late\n")


def test_failing_input_is_not_taken_for_its_end(start):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.send(b"unread, so that closing resets the connection")
        launcher = start("cat", stdin=theirs)
    status, _, errors = outcome(launcher)
    assert status == 125
    assert b"cannot read standard input" in errors


def test_nohup(start):
    launcher = start(
        "echo ready; cat; sleep 1; echo done", redirect="0>/dev/null",
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    read_until(launcher.stdout.fileno(), b"ready\n")
    launcher.send_signal(signal.SIGHUP)
    assert outcome(launcher)[0] == 0


def test_output_written_just_before_the_end(start, pipe):
    """The command ends while most of it is still in a large pipe."""
    reader, writer = pipe
    launcher = start(
        "python3 -c 'import fcntl; fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, 2**20)';"
        + COUNT, stdout=writer)
    wait_until_full(writer)
    time.sleep(1)
    writer.close()
    assert read_until(reader.fileno(), b"\n100000\n") == COUNTED
    assert outcome(launcher)[0] == 0


def test_shell_leaves_the_terminal_as_it_was(start, stack):
    terminal, theirs = os.openpty()
    for end in terminal, theirs:
        stack.callback(os.close, end)
    before = termios.tcgetattr(theirs)
    launcher = start("", stdin=theirs, stdout=theirs)
    read_until(terminal, b"# ")
    os.write(terminal, b"seq 5000; exit 3\n")
    read_until(terminal, b"\n5000\r\n")
    assert outcome(launcher)[0] == 3
    assert termios.tcgetattr(theirs) == before


@pytest.mark.parametrize("log, complaint", [
    ("console0", "[    1.0] WARNING: CPU: 0 PID: 1 at planted.c:1"),
    ("console0", "[    1.0] general protection fault: 0000 [#1] SMP"),
    ("qemu0", "qemu: infinihost: violation: planted: on purpose")],
    ids=["warning", "old-oops", "violation"])
def test_complaint_is_shown_while_the_command_hangs(start, log, complaint):
    launcher = start(f"echo '{complaint}' >>/out/{log}.log; sleep inf")
    read_until(launcher.stderr.fileno(), complaint.encode())
    launcher.terminate()
    status, _, errors = outcome(launcher)
    assert status == 125
    assert complaint.encode() in errors, "the whole report follows"


def test_a_flood_of_complaints_hides_no_other_kind(start):
    status, _, errors = outcome(start("""cd /out
        seq -f 'infinihost: violation: common: %g' 500 >>qemu0.log
        echo 'infinihost: violation: dma-failed: the last' >>qemu0.log
        seq -f '[    1.0] WARNING: %g' 500 >>console0.log
        echo '[    2.0] Oops: 0002 [#1] SMP' >>console0.log"""))
    assert status == 125
    assert b"dma-failed: the last" in errors and b"Oops: 0002" in errors
    assert errors.count(b"\n") < 200
