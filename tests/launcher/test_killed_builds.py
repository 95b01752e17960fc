# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A launcher that is killed during a build, as a cancelled CI job is."""

import os
import signal
import subprocess
import sys

import pytest

from fabric import eventually
from launcher import TOP, cache, sandbox
from processes import descendants, is_running

pytestmark = pytest.mark.host

BUILD = """import sys
from launcher import cache, cli
cli.run(lambda: print(cache.entry("thing", "0" * 16, lambda out: [
    "sh", "-c", sys.argv[1], "sh", str(out)])))"""
# One process leaves the session, and another goes on writing.
BUSY = """mkdir -p "$1/read-only/folder"; chmod 500 "$1/read-only"
(setsid sleep 600 &)
sleep 600 &
while :; do mkdir -p "$1/stale" && sleep 0.01; done"""


def build(tmp_path, script):
    return subprocess.Popen(
        [sys.executable, "-c", BUILD, script], cwd=TOP / "qemu", text=True,
        env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)},
        stdout=subprocess.PIPE, start_new_session=True)


@pytest.mark.parametrize("script", [
    pytest.param(BUSY, id="usual"),
    pytest.param(f"trap '' TERM; {BUSY}", id="deaf", marks=pytest.mark.full)])
def test_the_next_build_works_and_no_orphan_goes_on(tmp_path, script):
    with build(tmp_path, script) as first:
        eventually((tmp_path / "mthca-ng/thing.partial/stale").exists)
        family = descendants(first.pid)
        os.killpg(first.pid, signal.SIGKILL)
    try:
        with build(tmp_path, 'sleep 0.2; touch "$1/fresh"') as second:
            assert os.listdir(second.communicate()[0].strip()) == ["fresh"]
        assert list(family.values()).count("sleep") >= 2
        assert not any(map(is_running, family))
    finally:
        for process in filter(is_running, family):
            os.kill(int(process), signal.SIGKILL)


def test_a_finished_build_leaves_nothing_running(tmp_path):
    with build(tmp_path, 'setsid sleep 600 & echo $! >"$1/pid"') as launcher:
        with open(f"{launcher.communicate()[0].strip()}/pid") as pid:
            assert not is_running(pid.read().strip())


@pytest.mark.full
def test_a_layer_of_packages(tmp_path):
    root, scratch = sandbox.root(), tmp_path / cache.directory().name
    scratch.mkdir()
    subprocess.run(["cp", "-al", root, scratch], check=True)
    argv = [TOP / "qemu/enter", "--package", "hello", "hello"]
    env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path)}
    with subprocess.Popen(argv, env=env) as first:
        eventually((scratch / "layer.partial/root/usr/lib").exists)
        family = descendants(first.pid)
        first.kill()
    assert subprocess.check_output(argv, env=env) == b"Hello, world!\n"
    assert not any(map(is_running, family))
    subprocess.run(["rm", "-rf", scratch], check=True)
