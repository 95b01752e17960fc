# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The image that `make image` writes, run with nothing of the host's."""

import shutil
import subprocess

import pytest

from fabric import eventually
from launcher import TOP, remote
from processes import descendants, is_running

full = pytest.mark.full


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "an image, $HOME"
    subprocess.run([TOP / "qemu/export", folder], check=True)
    yield folder
    shutil.rmtree(folder)


def call(*argv):
    return subprocess.run(argv, env={}, input="", text=True, cwd="/",
                          capture_output=True, timeout=600)


@pytest.mark.parametrize("argv, status, cause", [
    (["--card", "hermon"], 2, "invalid choice: 'hermon'"),
    (["--nodes"], 2, "expected one argument"),
    (["--package", "hello"], 125, "made without that kernel or that set")])
def test_a_bad_option(image, argv, status, cause):
    result = call(image / "launch", *argv)
    assert result.returncode == status and cause in result.stderr


@full
def test_a_second_export_keeps_the_users_file(image):
    (image / "parts/notes").write_text("mine")
    subprocess.run([TOP / "qemu/export", image], check=True)
    assert (image / "parts/notes").read_text() == "mine"


def test_it_has_the_launchers_options(image, tmp_path):
    (tmp_path / "test").write_text("ibswitches && exec sleep inf")
    with subprocess.Popen(
            [image / "launch", "--switch", "--card", "SINAI", "--share",
             tmp_path, "--name", tmp_path.name, "--", "sh", "test"], env={},
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as launcher:
        try:
            assert b'"switch0"' in launcher.stdout.readline()
            assert call(image / "ctl", "--name", tmp_path.name, "get", "0",
                        "type").stdout == "mt25204\n"
            family = descendants(launcher.pid)
        finally:
            launcher.kill()
    assert len(family) == 2
    eventually(lambda: not any(map(is_running, family)))


def test_its_ctl_stops_a_cluster_and_reports_a_warning(image, tmp_path):
    ctl = image / "ctl", "--name", tmp_path.name
    with subprocess.Popen(
            [image / "launch", "--card", "rxe", "--cpus", "1", "--append",
             "quiet", "--logs", tmp_path, *ctl[1:], "--", "sleep", "inf"],
            env={}, stdin=subprocess.DEVNULL) as launcher:
        try:
            eventually(lambda: tmp_path.name in remote.names())
            call(*ctl, "exec", "0", "--", "sh", "-c",
                 "echo '<4>WARNING: CPU: planted' >/dev/kmsg")
            family = descendants(launcher.pid)
            stop = call(*ctl, "stop")
            assert stop.returncode == launcher.poll() == 125
            assert "WARNING: CPU: planted" in stop.stderr
            assert not any(map(is_running, family))
        finally:
            launcher.kill()


@full
@pytest.mark.parametrize("name", ["arbel", "rxe"])
def test_a_shell(image, name):
    with subprocess.Popen(
            [image / "launch", "--card", name], env={}, bufsize=0,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT) as host:
        try:
            seen = b""
            while not seen.endswith(b"# ") and (byte := host.stdout.read(1)):
                seen += byte
            assert b"netdev" not in seen and b"violation" not in seen
            seen = host.communicate(b"ibv_devinfo; ping -c 1 $PEER; exit\n",
                                    timeout=120)[0]
        finally:
            host.kill()
    assert b"PORT_ACTIVE" in seen and b"1 received" in seen


def test_it_needs_no_place_for_a_cache(image):
    result = subprocess.run(
        [image / "launch", "--cpus", "1", "--", "ibstat"], input="", text=True,
        env={"XDG_CACHE_HOME": "/dev/null"}, capture_output=True, timeout=600)
    assert "State: Active" in result.stdout, result.stderr
