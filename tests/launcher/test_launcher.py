# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""qemu/run as its users meet it, and the cache below it."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from fabric import eventually
from launcher import TOP, Failure, builds, cache, sandbox, scratch
from processes import descendants, is_running

RUN = TOP / "qemu/run"

OOPS_MODULE = """cd /out
echo 'obj-m := oops.o' >Kbuild
cat >oops.c <<END
#include <linux/module.h>
static int *volatile nowhere;
static int __init oops_init(void) { return *nowhere; }
module_init(oops_init);
MODULE_DESCRIPTION("Reads a null pointer");
MODULE_LICENSE("GPL");
END
make -s -C /in/kernel/headers M=/out CONFIG_DEBUG_INFO_BTF_MODULES="""
STUCK_TASK = """set -e
sysctl -w kernel.hung_task_timeout_secs=2
truncate -s 8M /tmp/disk && mke2fs -q -t ext4 /tmp/disk
modprobe loop && mount /tmp/disk /mnt && fsfreeze --freeze /mnt
touch /mnt/never"""
WRITE_FILES = """import mmap, os
for mode in "a", "a+":
    for _ in "new", "existing":
        with open(mode + os.environ["NODE"], mode) as file:
            for digit in "123":
                file.write(digit)
                file.flush()
                os.fsync(file.fileno())
with open("mapped" + os.environ["NODE"], "w+b", 0) as file:
    file.write(b"---")
    with mmap.mmap(file.fileno(), 0) as memory:
        memory[:2] = b"12"
        os.pwrite(file.fileno(), b"3", 2)"""


def launch(*argv, **options):
    return subprocess.run([RUN, *argv], capture_output=True, text=True,
                          **{"input": "", **options})


def entries(home):
    return [path for path in (home / "mthca-ng").iterdir()
            if path.is_dir() and path.name != "ccache"]


def running_in(folder):
    """Command lines of the processes whose sandbox has mounted `folder`."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if folder.name in (process / "mountinfo").read_text():
                found.append((process / "cmdline").read_text())
        except OSError:
            pass  # It has ended, or is another user's.
    return found


@pytest.mark.parametrize("argv,cause", [
    (["--card", "hermon"], "invalid choice: 'hermon'"),
    (["--nodes", "129"], "129 is not between 1 and 128"),
    (["--cpus", "many"], "'many'"),
    (["--share", "/no/such folder"], "'/no/such folder' is not a folder"),
    (["--card-option", "fast"], "'fast' is not one NAME=VALUE"),
    (["--colour"], "unrecognized arguments: --colour"),
])
def test_bad_option(argv, cause):
    result = launch(*argv, "--", "true")
    assert result.returncode == 2
    assert cause in result.stderr


def test_bad_bridge():
    result = launch("--card-option", "bridge=maybe", "--", "true")
    assert result.returncode != 0
    assert "bridge=maybe is not one of" in result.stderr


@pytest.mark.parametrize("driver", ["ng", "stock"])
def test_misspelt_module_option(driver):
    result = launch("--driver", driver, "--cpus", "1", "--module-option",
                    "tune-pci=1", "--module-option", "fastreg=1", "--", "true")
    assert result.returncode == 125
    assert "has no parameter 'fastreg'; it has catas_" in result.stderr


def test_failed_download(tmp_path):
    result = subprocess.run(
        ["unshare", "--net", *["--map-current-user"] * bool(os.getuid()),
         RUN, "--", "true"], capture_output=True, text=True,
        env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)})
    assert result.returncode == 125
    assert "building root failed" in result.stderr
    assert os.getuid() or "Failed to fetch" in result.stderr
    assert not entries(tmp_path)


def test_interrupted_build_leaves_no_entry(tmp_path):
    tool = tmp_path / "mmdebstrap"
    tool.write_text(f"#!/bin/sh\necho $$ >'{tmp_path}/pid'\nexec sleep 600\n")
    tool.chmod(0o755)
    launcher = subprocess.Popen([RUN, "--", "true"], env={
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(tmp_path)})
    pid = tmp_path / "pid"
    eventually(lambda: pid.exists() and pid.read_text())
    launcher.send_signal(signal.SIGINT)
    assert launcher.wait() == 128 + signal.SIGINT
    assert not entries(tmp_path)
    cmdline = Path("/proc", pid.read_text().strip(), "cmdline")
    eventually(lambda: not cmdline.exists() or not cmdline.read_text())


def test_cache_key_follows_content_not_place(tmp_path, monkeypatch):
    original = cache.digest(["include"], [])
    shutil.copytree(TOP / "include", tmp_path / "include")
    monkeypatch.setattr(cache, "TOP", tmp_path)
    assert cache.digest(["include"], []) == original
    with open(tmp_path / "include/uapi/rdma/mthca-abi.h", "a") as header:
        header.write("\n")
    assert cache.digest(["include"], []) != original


WORD = "it's \"$(two)\"  wörds"


@pytest.fixture(scope="module")
def two_rxe_nodes(tmp_path_factory):
    """One run for several tests: its result, and the shared folder."""
    share = tmp_path_factory.mktemp("run") / "my files, $HOME"
    share.mkdir()
    script = """set -e
        guest-pair ibv_rc_pingpong -g 1 -c -e -n 20 >result$NODE
        python3 -c "$2"
        printf '%s\\n' "$NODE $(id -u) $1 $(cat)"
        ip route | grep -v '^192.0.2.0/24 ' >&2 || exit $((NODE * 7))"""
    return launch("--card", "RXE\n", "--nodes", "2", "--share", share, "--",
                  "sh", "-c", script, "sh", WORD, WRITE_FILES,
                  input="piped"), share


def test_command_on_two_rxe_nodes(two_rxe_nodes):
    result, share = two_rxe_nodes
    assert result.returncode == 7, result.stderr
    assert sorted(result.stdout.splitlines()) == \
        [f"0 0 {WORD} piped", f"1 0 {WORD} "]
    assert " dev " not in result.stderr
    for node in "01":
        assert "20 iters in" in (share / f"result{node}").read_text()


@pytest.mark.parametrize("name, text", [("a", "123123"), ("a+", "123123"),
                                        ("mapped", "123")])
def test_shared_file_holds_what_was_written(two_rxe_nodes, name, text):
    _, share = two_rxe_nodes
    for node in "01":
        assert (share / f"{name}{node}").read_text() == text


@pytest.mark.full
def test_kernel_warning_fails_a_good_command():
    result = launch("--card", "rxe", "--", "sh", "-c",
                    "echo '<3>BUG: planted' >/dev/kmsg; echo done")
    assert (result.returncode, result.stdout) == (125, "done\n")
    assert "the kernel warned" in result.stderr
    assert "BUG: planted" in result.stderr


@pytest.fixture
def oops_module(tmp_path):
    subprocess.run(sandbox.command(
        ["bash", "-ec", OOPS_MODULE], write={"/out": tmp_path},
        read={"/in/kernel": builds.kernel("distro")}), check=True)
    return tmp_path


@pytest.mark.parametrize("options, line", [
    pytest.param((), "insmod oops.ko; sleep inf", id="own"),
    pytest.param(("--nodes", "2"), "[ $NODE = 1 ] || exec sleep inf; "
                 "(sleep 3; insmod oops.ko) &", id="finished-peer",
                 marks=pytest.mark.full)])
def test_oops_ends_a_command_that_hangs(oops_module, options, line):
    result = launch("--card", "rxe", "--share", oops_module, *options,
                    "--timeout", "120", "--", "sh", "-c", line)
    assert result.returncode == 125
    assert "still running" not in result.stderr
    for part in "the kernel has crashed", "NULL pointer", "oops_init+":
        assert part in result.stderr


@pytest.mark.full
def test_stuck_task_ends_the_run():
    result = launch("--card", "rxe", "--timeout", "120", "--",
                    "sh", "-c", STUCK_TASK)
    assert result.returncode == 125
    assert "still running" not in result.stderr
    assert "INFO: task touch" in result.stderr


def test_nothing_outlives_a_killed_launcher(tmp_path, monkeypatch):
    launcher = subprocess.Popen(
        [RUN, "--switch", "--share", tmp_path, "--", "sleep", "600"],
        stdin=subprocess.DEVNULL, env={**os.environ, "TMPDIR": str(tmp_path)})
    eventually(lambda: any(line.startswith("/in/qemu/")
                           for line in running_in(tmp_path)))
    family = descendants(launcher.pid)
    assert "fabric" in family.values()
    launcher.kill()
    launcher.wait()
    eventually(lambda: not any(map(is_running, family)))

    assert list(tmp_path.glob("mthca-ng-*"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch.folder() as first, scratch.folder() as second:
        assert set(tmp_path.glob("mthca-ng-*")) == {first, second}


@pytest.mark.full
def test_shell_on_a_terminal(oops_module):
    terminal, theirs = os.openpty()
    launcher = subprocess.Popen(
        [RUN, "--card", "rxe", "--share", oops_module], stdin=theirs,
        stdout=theirs, stderr=subprocess.PIPE, text=True)
    os.close(theirs)

    def read_until(text):
        seen = b""
        while text not in seen:
            seen += os.read(terminal, 4096)

    read_until(b"root@node0")
    os.write(terminal, b"sh -c 'echo $((6 * 7)); exec sleep 600'\n")
    read_until(b"42")
    os.write(terminal, b"\x03")
    read_until(b"root@node0")
    os.write(terminal, b"insmod oops.ko; echo $((6 * 9))\n")
    read_until(b"54\r\n")
    os.write(terminal, b"exit\n")
    assert "oops_init+" in launcher.communicate(timeout=60)[1]
    assert launcher.returncode == 125
    os.close(terminal)


@pytest.mark.full
def test_timeout():
    result = launch("--card", "rxe", "--timeout", "2", "--", "sleep", "600")
    assert result.returncode == 125
    assert "still running after 2 s" in result.stderr


@pytest.mark.spoils
@pytest.mark.ib_cluster()
def test_hung_guest(node):
    """One that the host has stopped is not hung, however long that lasts."""
    [qemu] = [int(pid) for pid, name in descendants(os.getpid()).items()
              if name.startswith("qemu-system")]
    node.silence_seconds = 4
    os.kill(qemu, signal.SIGSTOP)
    job = node.start("true")
    assert not node.wait_for(job.ended, 6)
    os.kill(qemu, signal.SIGCONT)
    node.wait(job)

    node.qmp("stop")
    with pytest.raises(Failure, match="node 0: the guest hangs"):
        node.run("true")
