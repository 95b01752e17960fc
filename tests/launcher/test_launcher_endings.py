# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""qemu/ctl stop, and the other ways in which a background cluster ends."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from subprocess import DEVNULL, PIPE

import pytest

from fabric import eventually
from launcher import TOP, remote
from launcher.server import Server
from processes import descendants, is_running

pytestmark = pytest.mark.host

GUESTLESS = [sys.executable, TOP / "tests/support/guestless_run.py"]
NAME = f"ending {os.getpid()}"
CTL = [TOP / "qemu/ctl", "--name", NAME]
WARN = "echo 'login: [ 1.0] WARNING: planted' >>/out/console1.log"
VIOLATE = "echo 'infinihost: violation: planted: too' >>/out/qemu1.log"


def ctl(*argv):
    return subprocess.run([*CTL, *argv], stdin=DEVNULL, capture_output=True,
                          text=True, timeout=600)


@pytest.fixture
def start(tmp_path):
    def start(line="sleep inf", program=GUESTLESS, **options):
        launcher = stack.enter_context(subprocess.Popen(
            [*program, "--name", NAME, "--nodes", "2", "--logs", tmp_path,
             "--", "sh", "-c", line], stdin=DEVNULL, stderr=PIPE, text=True,
            **options))
        stack.callback(launcher.kill)
        eventually(lambda: NAME in remote.names())
        return launcher

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize("line, status", [("true", 0), (WARN, 125),
                                          (VIOLATE, 125)])
def test_stop_gives_the_verdict_once_all_has_gone(start, line, status):
    launcher = start()
    assert ctl("exec", "1", "--", "sh", "-c", line).returncode == 0
    family = descendants(launcher.pid)
    stop = ctl("stop")
    assert stop.returncode == launcher.poll() == status
    assert NAME not in remote.names()
    eventually(lambda: not any(map(is_running, family)))
    for errors in stop.stderr, launcher.stderr.read():
        assert ("node 1" in errors and "planted" in errors) == bool(status)


def test_status_shows_a_warning(start):
    start(f"{WARN}; sleep inf")
    eventually(lambda: "node1 has failed the run: [ 1.0] WARNING: planted"
               in ctl("status").stdout)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_signals_do_not_hide_a_warning(start, ending):
    launcher = start(preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL))
    ctl("exec", "1", "--", "sh", "-c", WARN)
    for _ in range(3):
        launcher.send_signal(ending)
    assert "the kernel warned" in launcher.communicate()[1]
    assert launcher.returncode == 125


def test_nor_does_a_reader_that_has_gone(start):
    launcher = start(f"{WARN}; yes", stdout=PIPE)
    launcher.stdout.close()
    assert launcher.wait() == 125


def test_stop_reports_a_cluster_that_has_failed(tmp_path, monkeypatch):
    failure = remote.Failure("node 0: the kernel has crashed")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(remote.Failure), Server(NAME):
        raise failure
    stop = ctl("stop")
    assert stop.returncode == 125 and str(failure) in stop.stderr
    with Server(NAME):
        pass
    assert not remote.last_failure(NAME)


def test_stop_does_not_wait_for_a_build(start, tmp_path):
    (tmp_path / "mmdebstrap").write_text("#!/bin/sh\nexec sleep 600\n")
    (tmp_path / "mmdebstrap").chmod(0o755)
    launcher = start(program=[TOP / "qemu/run"], env={
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(tmp_path)})
    eventually(lambda: "sleep" in descendants(launcher.pid).values())
    family = descendants(launcher.pid)
    assert ctl("stop").returncode == launcher.poll() == 0
    eventually(lambda: not any(map(is_running, family)))
