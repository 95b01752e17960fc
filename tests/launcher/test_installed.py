# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The lab as pip installs it, and its pytest plugin in another project."""

import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import launcher
from launcher import TOP, Failure, marks
from launcher.config import Config

# Debian's setuptools and wheel serve in place of an index.
OFFLINE = ["--no-index", "--find-links=/usr/share/python-wheels",
           "--no-cache-dir", "--disable-pip-version-check"]

PROJECT = r'''
import os, pytest
from mthca_lab import Failure

WARN = "echo '<3>WARNING: CPU: 0 PID: 1 planted' >/dev/kmsg"
kept = pytest.mark.ib_cluster(nodes=2, cpus=1, reuse=True, share="data")

@kept
def test_commands(ib_cluster):
    node = ib_cluster[1]
    assert ib_cluster.run("cat given; hostname") == [
        f"text\n{each.hostname}\n" for each in ib_cluster]
    with pytest.raises(Failure, match="exited with 3\nout\n"):
        node.run("echo out; exit 3")
    with pytest.raises(Failure, match="still failed after 0.3 s\nno"):
        node.wait_until("echo no; false", timeout=0.3)
    with pytest.raises(Failure, match="is ACTIVE, not DOWN"):
        node.wait_for_port("down", timeout=0)
    with pytest.raises(Failure, match="has no port 3"):
        node.lid(3)
    with pytest.raises(Failure, match="exited with 0 without printing 'a'"):
        node.wait_for_output(node.start("echo b"), "a")
    job = node.start("echo begun; busybox nc -l -p 7000")
    node.wait_for_output(job, "begun")
    node.wait_for_listener(7000)
    assert node.kill(job).status == 137
    node.run("touch /tmp/first")

@kept
def test_copying(ib_cluster, tmp_path):
    node, data = ib_cluster[1], os.urandom(300000)
    node.run("test -e /tmp/first")
    (file := tmp_path / "-a 'b' $c").write_bytes(data)
    file.chmod(0o750)
    (tmp_path / "link").symlink_to("nowhere")
    node.copy_to(file, "/tmp")
    node.copy_to(tmp_path, "/tmp/new/folder")
    node.copy_from(f"/tmp/{file.name}", tmp_path / "back/one")
    node.copy_from("/tmp/new", tmp_path / "back")
    for name in "one", f"folder/{file.name}":
        assert (tmp_path / "back" / name).read_bytes() == data
        assert (tmp_path / "back" / name).stat().st_mode & 0o777 == 0o750
    assert os.readlink(tmp_path / "back/folder/link") == "nowhere"
    for name in "/absent", "/proc/self/mem":
        with pytest.raises(Failure, match=name):
            node.copy_from(name, file)
    with pytest.raises(Failure, match="/proc/absent"):
        node.copy_to(file, "/proc/absent")
    assert file.read_bytes() == data

@kept
def test_cables_and_power(ib_cluster):
    first, second = ib_cluster
    address = ib_cluster.start_ipoib()[1]
    server = second.start("rping -s -p 7174 -C 1")
    second.wait_for_listener(7174, timeout=100)
    first.run(f"rping -c -a {address} -p 7174 -C 1")
    second.wait(server)
    ping = f"ping -c 1 -W 1 {address}"
    second.pull_cable()
    first.wait_for_port("DOWN")
    assert first.run(ping, check=False).status
    assert "port 1: loses its link" in second.get("reasons")
    ib_cluster.plug_cable("node0", 1)
    first.wait_until(ping)
    second.reboot()
    assert second.run("echo $BOOT").stdout == "1\n"
    second.power_off()
    first.wait_for_port("DOWN")
    with pytest.raises(Failure, match="node 1 is off"):
        second.run("true")

@kept
def test_warning(ib_cluster):
    ib_cluster[0].run(WARN)

@pytest.fixture
def warning_afterwards(ib_cluster):
    yield
    ib_cluster[0].run(WARN)

@kept
def test_after_a_failure_the_cluster_is_new(ib_cluster, warning_afterwards):
    ib_cluster[1].run("test ! -e /tmp/first")

def test_the_cause_of_a_failure(ib_cluster):
    ib_cluster[0].run("touch /tmp/first; smpquery -t 100 nodeinfo 77")

@pytest.mark.ib_cluster(explain=True)
@pytest.mark.parametrize("turn", [1, 2])
def test_by_default_the_cluster_is_new(ib_cluster, turn):
    ib_cluster[0].run("test ! -e /tmp/first && touch /tmp/first")
    ib_cluster[0].run("smpquery -t 100 nodeinfo 78", check=False)

@pytest.mark.ib_cluster(node=2)
def test_wrong_mark(ib_cluster):
    pass
'''


def run(*argv, **options):
    result = subprocess.run(argv, stdin=subprocess.DEVNULL, text=True,
                            capture_output=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def checkout(folder):
    """With what is not committed yet."""
    run("git", "clone", "--quiet", TOP, folder)
    run("sh", "-c", 'git ls-files -zco --exclude-standard | tar -c --null '
        '--ignore-failed-read -T - | tar -x -C "$0"', folder, cwd=TOP)
    run("git", "add", "--all", cwd=folder)
    run("git", "-c", "user.name=A test", "-c", "user.email=test@example.org",
        "commit", "--allow-empty", "--message=Copy", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """The folder of commands after an install from git, whose source is gone.
    """
    top = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "venv", "--system-site-packages", top / "a venv")
    source = checkout(top / "source")
    run(top / "a venv/bin/pip", "install", *OFFLINE, f"git+file://{source}")
    shutil.rmtree(source)
    return top / "a venv/bin"


def pytest_in(folder, tools, *argv):
    """What each test that did not pass reported, and the names of all."""
    subprocess.run([tools / "python3", "-m", "pytest", "--strict-markers",
                    "--junit-xml=results", "-o", "junit_logging=all", *argv],
                   cwd=folder, stdout=open(folder / "output", "w"))
    cases = list(ElementTree.parse(folder / "results").iter("testcase"))
    return {case.get("name"): fault.text for case in cases for fault in case
            if fault.tag in ("failure", "error", "skipped")}, len(cases)


def test_the_commands(tools, tmp_path):
    lab = tools / "mthca-lab"
    release = launcher.version().partition("+")[0]
    assert re.fullmatch(rf"mthca-lab \(mthca-ng\) {release}\+\d+\.g\w{{7}}\n",
                        run(lab, "--version"))
    assert os.path.exists(re.search("begins at (.*)", run(lab, "--help"))[1])
    for command in "run", "ctl", "enter", "export":
        assert run(lab, command, "--help").startswith(
            f"usage: mthca-lab {command} ")
    run(lab, "enter", "touch", "made", cwd=tmp_path)
    with subprocess.Popen([lab, "run", "--name", tmp_path.name, "--share", ".",
                           "--", "sleep", "inf"], cwd=tmp_path,
                          stdin=subprocess.DEVNULL) as cluster:
        ctl = lab, "ctl", "--name", tmp_path.name
        try:
            seen = run(*ctl, "exec", "0", "--", "sh", "-c",
                       "ls; cat /sys/module/ib_mthca/taint")
        finally:
            run(*ctl, "stop")
    assert cluster.returncode == 0 and seen.startswith("made\nO")


def test_the_manuals_job_for_an_mpi_program(tools, tmp_path):
    [example] = re.findall(r"```sh\n(mthca-lab enter.*?)```", (
        TOP / "Documentation/cluster.md").read_text(), re.DOTALL)
    shutil.copy(TOP / "Documentation/examples/ring.c", tmp_path)
    output = run("sh", "-ec", example, cwd=tmp_path,
                 env={**os.environ, "PATH": f"{tools}:{os.environ['PATH']}"})
    assert sorted(output.splitlines()) == [
        f"rank {rank} on node{rank} received 1 MiB from rank {(rank - 1) % 3}"
        for rank in range(3)]


def test_the_plugin(tools, tmp_path):
    (tmp_path / "tests/data").mkdir(parents=True)
    (tmp_path / "tests/data/given").write_text("text\n")
    (tmp_path / "tests/test_project.py").write_text(PROJECT)
    faults, count = pytest_in(tmp_path, tools, "--ib-logs=logs", "-rA",
                              "-k", "not cables")
    output = (tmp_path / "output").read_text()
    assert count == 8 and sorted(faults) == [
        "test_after_a_failure_the_cluster_is_new",
        "test_the_cause_of_a_failure", "test_warning",
        "test_wrong_mark"], output
    for test in "test_warning", "test_after_a_failure_the_cluster_is_new":
        assert re.match("node 0: the kernel warned:\n.*planted", faults[test])
    assert f"The logs are in {tmp_path}/logs/test_commands\n" in output
    console = tmp_path / "logs/test_commands/console0.log"
    assert "planted" in console.read_text()
    assert re.search(r"failures and drops.*\n  node0 .* for LID 77", output)
    assert re.search(r"stderr call -+\nnode0 .* for LID 78", output)
    assert "flushes" not in output
    assert "no keyword 'node'; try 'nodes'" in faults["test_wrong_mark"]


def test_the_plugins_cables_and_power(tools, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "test_project.py").write_text(PROJECT)
    assert pytest_in(tmp_path, tools, "-k", "cables") == ({}, 1)


def test_the_readmes_example(tools, tmp_path):
    [example] = re.findall(r"```python\n(.*?)```",
                           (TOP / "README.md").read_text(), re.DOTALL)
    (tmp_path / "test_it.py").write_text(f"import pytest\n{example}")
    assert pytest_in(tmp_path, tools) == ({}, 1)


@pytest.mark.full
def test_the_manuals_example(tools, tmp_path):
    shutil.copytree(TOP / "Documentation/examples", tmp_path / "project")
    assert pytest_in(tmp_path / "project", tools) == ({}, 2)


@pytest.mark.full
def test_an_export(tools, tmp_path):
    run(tools / "mthca-lab", "export", tmp_path)
    assert not (tmp_path / "qemu/launcher/tree").exists()
    assert "PORT_ACTIVE" in run(tmp_path / "launch", "--", "ibv_devinfo")


@pytest.mark.full
def test_a_wheel_from_an_sdist_builds_the_guests_parts(tools, tmp_path):
    source = checkout(tmp_path / "source")
    run(tools / "python3", "setup.py", "sdist", "-d", tmp_path, cwd=source)
    run(tools / "pip", "wheel", *OFFLINE, *tmp_path.glob("*.tar.gz"),
        cwd=tmp_path)
    [wheel] = tmp_path.glob("mthca_lab-*.whl")
    run(tools / "pip", "install", *OFFLINE, "--target=lab", wheel,
        cwd=tmp_path)
    assert not run("git", "status", "--porcelain", cwd=source)
    # A version that no cache has makes it compile them.
    (tmp_path / "lab/mthca_lab/tree/VERSION").write_text(f"0.{os.getpid()}\n")
    assert run(sys.executable, "-m", "mthca_lab", "run", "--", "cat",
               "/sys/module/ib_mthca/version",
               cwd=tmp_path / "lab") == f"0.{os.getpid()}+lab\n"


def test_keywords_are_the_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert marks.config(dict(
        nodes=3, card="Tavor ", switch=False, systemd=True, opensm=False,
        topology="site", packages="qperf", module_options={"fast_reg": 1},
        kernel_options=["-x", "b"], card_options=(), keep=None)) == Config(
        nodes=3, card="tavor", systemd=True, opensm=False, guests=[],
        topology=tmp_path / "site", packages=("qperf",), card_options=[],
        module_options=["fast_reg=1"], kernel_options=["-x", "b"])


@pytest.mark.parametrize("keywords, cause", [
    (dict(nodes=0), "0 is not between 1 and 128"),
    (dict(nodes=True), "--nodes"),
    (dict(card="mlx5"), "invalid choice"),
    (dict(share="absent"), "'absent' is not a folder"),
    (dict(append="x"), "try 'kernel_options'"),
    (dict(help=True), "no keyword 'help'; it has card, ")])
def test_wrong_keywords(keywords, cause):
    with pytest.raises(Failure, match=cause):
        marks.config(keywords)
