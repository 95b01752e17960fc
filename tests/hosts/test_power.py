# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A node reboots or loses power alone, and comes back with its disk."""

import os
import subprocess

import pytest

import faults
from fabric import eventually
from launcher import TOP, remote

RUN = TOP / "qemu/run"
NAME = f"power {os.getpid()}"
WIRE = "guest-pair mthca-wire --rounds 1"


def call(*argv):
    return subprocess.run(argv, input="", capture_output=True, text=True,
                          timeout=1200)


def ctl(*argv, status=0):
    result = call(TOP / "qemu/ctl", "--name", NAME, *argv)
    assert result.returncode == status, result.stderr
    return result.stderr if status else result.stdout


def shell(node, line, status=0):
    return ctl("exec", str(node), "--", "sh", "-ec", line, status=status)


def check_traffic():
    shell(0, f"ssh node1 {WIRE} & {WIRE}; wait $!")


@pytest.fixture
def cluster(request):
    with subprocess.Popen(
            [RUN, "--name", NAME, "--cpus", "1", *request.param, "--", "sleep",
             "inf"], stdin=subprocess.DEVNULL) as launcher:
        try:
            eventually(lambda: NAME in remote.names())
            yield
            ctl("stop")
        finally:
            launcher.terminate()


@pytest.mark.parametrize("cluster", [["--nodes", "2", "--switch"]],
                         indirect=True)
def test_behind_a_switch(cluster):
    shell(1, "echo synced >/root/file; sync; echo lost >/tmp/file")
    ctl("power", "node1", "OFF")
    eventually(lambda: "port 2 down" in ctl("status"))
    assert "node1 is off" in ctl("status")
    assert "node 1 is off" in shell(1, "true", status=125)
    assert shell(0, "echo $BOOT") == "0\n"
    ctl("power", "1", "on")
    assert shell(1, "echo $BOOT; cat /root/file; test ! -e /tmp/file"
                 ) == "1\nsynced\n"
    check_traffic()


@pytest.mark.parametrize("cluster", [["--nodes", "2"]], indirect=True)
def test_back_to_back(cluster):
    """Node 0 has the subnet manager and the listening end of the cables."""
    ctl("link", "1", "2", "down")
    assert "has gone down" in shell(
        0, "echo unsynced >/root/file; reboot; sleep inf", status=255)
    assert shell(0, "echo $BOOT; cat /root/file") == "1\nunsynced\n"
    assert "node0 mthca0 port 2: DOWN" in ctl("status")
    check_traffic()

    shell(1, "poweroff")
    eventually(lambda: "node1 is off" in ctl("status"))
    eventually(lambda: "node0 mthca0 port 1: DOWN" in ctl("status"))
    ctl("power", "1", "on")
    check_traffic()


@pytest.mark.parametrize("line, status, said", [
    ("[ $NODE = 0 ] || poweroff -f", 0, "node 1 went down before its command"),
    ("poweroff -f", 125, "every node went down before the command ended")])
def test_the_command_of_a_node_that_goes_down(line, status, said):
    result = call(RUN, "--nodes", "2", "--cpus", "1", "--", "sh", "-c", line)
    assert result.returncode == status and said in result.stderr


@pytest.mark.parametrize("ending, said", [
    ("reboot -f", "node 0 reboots"),
    ("poweroff -f", "node 0 has turned itself off"),
    ("echo triple >/sys/kernel/reboot/type; reboot -f", "QEMU has exited")],
    ids=["reset", "power-off", "triple-fault"])
def test_an_end_without_the_kernels_last_line(ending, said):
    """A busy console can lose that line, and can also precede a crash."""
    result = call(RUN, "--card", "rxe", "--", "sh", "-c", f"""
        echo '<2>a driver complains' >/dev/kmsg
        echo 0 >/proc/sys/kernel/printk; {ending}""")
    assert result.returncode == 125 and said in result.stderr


def test_a_shell_on_a_terminal_returns_after_a_reboot():
    terminal, theirs = os.openpty()
    with subprocess.Popen([RUN, "--card", "rxe", "--cpus", "1"], stdin=theirs,
                          stdout=theirs, stderr=theirs) as launcher:
        os.close(theirs)
        for awaited, typed in ((b"root@node0", b"reboot\n"), (b"reboots", b""),
                               (b"root@node0", b"echo boot$BOOT\n"),
                               (b"boot1", b"poweroff\n")):
            seen = b""
            while awaited not in seen:
                seen += os.read(terminal, 1)
            os.write(terminal, typed)
        assert launcher.wait(300) == 0
    os.close(terminal)


@pytest.mark.spoils
@pytest.mark.ib_cluster(nodes=2, cpus=1)
def test_a_cable_works_after_its_peer_has_signalled_to_a_sleeper(nodes):
    def signal():
        for plugged in False, True:
            nodes[0].set("link1-up", plugged)

    faults.suspend(faults.Card(nodes[1]), signal)
    nodes[1].wait_until("ibstat mthca0 1 | grep LinkUp", timeout=30)
    nodes[0].run("killall -HUP opensm")
    nodes.run(f"rdma-up && {WIRE}")
