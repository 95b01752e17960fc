# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""qemu/run's options for clusters and qemu/ctl, as their users meet them."""

import json
import os
import re
import socket
import subprocess
from types import SimpleNamespace

import pytest

from fabric import eventually
from launcher import TOP, Failure, builds, remote, sandbox
from launcher.server import Server

RUN, CTL = TOP / "qemu/run", TOP / "qemu/ctl"
NAME = f"a test's cluster {os.getpid()}"
TOPOLOGY = """Switch\t8 "S-0000000000000a00"\t\t# "Edge, first" base port 0\r
[3]\t"H-0000000000000b00"[2](b0f)\t\t# "db HCA-1" lid 4 4xHDR\r
[4]\t"H-0000000000000c00"[1](c00)\t\t# "web, too" lid 5 4xSDR\r
Ca\t2 "H-0000000000000b00"\t\t# "db HCA-1"\r
Ca\t2 "H-0000000000000c00"\t\t# "web, too"\r
"""
LOOPBACK = ("ibv_rc_pingpong -e -n 1 & "
            "until ibv_rc_pingpong -e -n 1 localhost; do sleep 0.2; done")


def call(*argv, **options):
    return subprocess.run(argv, capture_output=True, text=True, timeout=3000,
                          **{"input": "", **options})


def ctl(*argv, status=0, **options):
    result = call(CTL, "--name", NAME, *argv, **options)
    assert result.returncode == status, result.stderr
    return result.stderr if status else result.stdout


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """One cluster with every option, started from another folder."""
    folder = tmp_path_factory.mktemp("a project")
    (folder / "my fabric").write_text(TOPOLOGY)
    with open(folder / "messages", "w") as messages, subprocess.Popen(
            [RUN, "--name", NAME, "--nodes", "2", "--cpus", "1", "--gdb",
             "--topology", "my fabric", "--capture", "all, of it.pcap",
             "--package", "Hello", "--append", "colour=red quiet",
             "--explain", "--share", ".", "--", "sleep", "inf"], cwd=folder,
            stdin=subprocess.DEVNULL, stderr=messages) as launcher:
        try:
            eventually(lambda: NAME in remote.names())
            ctl("status")
            yield SimpleNamespace(folder=folder, launcher=launcher)
        finally:
            launcher.terminate()


def test_status_shows_the_topologys_ports(running):
    assert re.sub(r"LID \d+, ", "", ctl("status")).splitlines() == [
        "node0 mthca0 port 1: DOWN, 10 Gb/sec (4X SDR)",
        "node0 mthca0 port 2: ACTIVE, 20 Gb/sec (4X DDR)",
        "node1 mthca0 port 1: ACTIVE, 10 Gb/sec (4X SDR)",
        "node1 mthca0 port 2: DOWN, 10 Gb/sec (4X SDR)",
        "S-0000000000000a00: switch with 2 cable(s)"]
    dump = ctl("exec", "1", "--", "ibnetdiscover")
    assert re.search(r'b00"\[2\]\(b0f\)\s+# "db HCA-1" lid \d+ 4xDDR', dump)
    assert re.search(r'c00"\[1\]\(c00\)\s+# "web, too" lid \d+ 4xSDR', dump)


def test_status_as_json_and_as_a_picture(running):
    found = json.loads(ctl("status", "--json"))
    assert found["guests"][0]["ports"][1] == {
        "device": "mthca0", "port": 2, "state": "active", "lid": 1, "gbps": 20,
        "rate": "4xDDR"}
    assert found["nodes"][2] == {
        "name": "H-0000000000000c00", "type": "adapter", "guest": "node1",
        "description": "web, too", "guid": "0x0000000000000c00"}
    assert found["cables"][1] == {
        "ends": [{"node": "S-0000000000000a00", "port": 4},
                 {"node": "H-0000000000000c00", "port": 1}],
        "state": "active", "rate": "4xSDR"}
    ctl("draw", "it's.SVG", cwd=running.folder)
    assert ">Edge, first<" in (running.folder / "it's.SVG").read_text()
    assert "does not end in .svg" in ctl("draw", "fabric", status=2)


def test_a_cards_own_capture_reaches_the_host(running):
    ctl("set", "1", "capture=one card.pcap", cwd=running.folder)
    ctl("exec", "1", "--", "sminfo")
    ctl("set", "1", "capture", "")
    assert (running.folder / "one card.pcap").stat().st_size > 500


def test_exec_and_shell(running):
    word = "it's $(two)  wörds"
    assert ctl("exec", "Node1\n", "--", "sh", "-c", 'echo $NODE "$1" $(cat) '
               "$(ls my*) >&2; exit 3", "sh", word, input="piped",
               status=3) == f"1 {word} piped my fabric\n"
    assert ctl("shell", "0", input="hostname\n") == "node0\n"


def test_a_stalled_exec_holds_up_no_other_and_ends_with_its_client(running):
    with subprocess.Popen([CTL, "exec", "--name", NAME, "0", "--", "yes"],
                          stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE) as stalled:
        assert stalled.stdout.read(2) == b"y\n"
        assert ctl("exec", "0", "--", "pgrep", "-c", "yes") == "1\n"
        stalled.kill()
    eventually(lambda: not ctl("exec", "0", "--", "sh", "-c",
                               "pgrep yes || true"))


def test_link(running):
    ctl("link", "edge, FIRST", "4", "Down")
    eventually(lambda: "node1 mthca0 port 1: DOWN" in ctl("status"))
    assert "2 cable(s), port 4 pulled" in ctl("status")
    ctl("link", "node1", "1", "up")
    eventually(lambda: "node1 mthca0 port 1: ACTIVE" in ctl("status"))


def test_explain_speaks_while_the_cluster_runs(running):
    ctl("exec", "1", "--", "sh", "-c", "! smpquery -t 100 nodeinfo 999 && "
        "mthca-conformance error.receiver_never_ready")
    for line in (r"S-0+a00 port 4: drops LID \d+'s send for QP 0x0 at LID "
                 "999: no route leads to that LID",
                 r"node1 QP \w+: RNR retry counter exceeded: QP \w+ at LID"):
        eventually(lambda: re.search(
            f"^{line}", (running.folder / "messages").read_text(), re.M))


def test_qp(running):
    [number] = re.findall(r"^QP (\w+): management, RTS, port 2.*\n"
                          r"  Q_Key: 0x80010000\n", ctl("qp", "node0"), re.M)
    shown = ctl("qp", "0", number.upper())
    assert shown.startswith(f"QP {number}:") and shown.count("QP ") == 1
    assert ctl("qp", "0", f" {int(number, 16)}").split("\n")[0] in shown


def test_set_and_get(running):
    for words, name, shown in ((["drop-percent", "7"], "drop-percent", "7"),
                               (["card0.Drop-Percent=0"], "drop-percent", "0"),
                               (["mute-intx", "ON"], "mute-intx", "true")):
        ctl("set", "1", *words)
        assert ctl("get", "1", name) == f"{shown}\n"
        assert name in ctl("get", "1").split()


@pytest.mark.parametrize("argv, cause", [
    (["exec", "2", "--", "true"], "no guest '2'; the guests are node0, node1"),
    (["link", "core", "1", "down"], "no nodes are named 'core'; try 'S-"),
    (["link", "0xa00", "5", "down"], "has no cable at port 5"),
    (["cable", "0", "1", "0xa00", "5"], "only the ports that had cables"),
    (["get", "0", "colour"], "no property 'colour'; `get 0` alone lists"),
    (["set", "0xa00", "drop-percent", "5"], "use `fault NODE PORT loss="),
    (["set", "0", "capture", "/etc/x"], "only in the folder of --share"),
    (["get", "0", "drop_percent"], "try drop-percent"),
    (["qp", "0", "0x999"], "hold no QP 0x999"),
    (["set", "0", "mute-intx", "maybe"], "takes on or off, not 'maybe'"),
    (["set", "0", "guid", "1"], "the cluster with --card-option guid=1")])
def test_a_wrong_request(running, argv, cause):
    assert cause in ctl(*argv, status=125)


def test_names(running):
    assert "is running already" in call(RUN, "--name", NAME).stderr
    assert NAME in call(CTL, "--name", "no such", "status").stderr


def test_package_and_append(running):
    assert ctl("exec", "1", "--", "sh", "-c", "hello; grep -o 'colour.*' "
               "/proc/cmdline; cut -f 1 /proc/sys/kernel/printk") == \
        "Hello, world!\ncolour=red quiet loglevel=5\n5\n"
    assert call(TOP / "qemu/enter", "--package", "hello", "--share", ".",
                "sh", "-c", "hello >greeting", cwd=running.folder
                ).returncode == 0
    assert (running.folder / "greeting").read_text() == "Hello, world!\n"
    assert not (sandbox.root() / "usr/bin/hello").exists()
    layer = builds.layer_disk(("hello",), "root") / "layer.qcow2"
    assert layer.stat().st_blocks * 512 < 200 << 20


def test_gdb(running):
    [work] = re.findall(r"node 1, in gdb: target remote (.*)/gdb1",
                        (running.folder / "messages").read_text())
    output = subprocess.check_output(sandbox.command(
        ["gdb", "-batch", "-ex", "target remote /out/gdb1", "-ex", "p/x $cr3",
         "-ex", "detach"], write={"/out": work}), text=True)
    assert re.search(r"\$1 = 0x[0-9a-f]+000\n", output)


def test_the_end_leaves_only_the_capture(running):
    ctl("exec", "1", "--", "perfquery", "1", "2")
    ctl("exec", "1", "--", "sh", "-c", LOOPBACK)
    assert ctl("stop") == ""
    assert running.launcher.poll() == 0
    assert NAME not in remote.names()
    rows = {tuple(line.split("\t")) for line in subprocess.check_output(
        sandbox.command(
            ["tshark", "-r", "/in/project/all, of it.pcap", "-T", "fields",
             "-e", "infiniband.mad.mgmtclass", "-e", "infiniband.mad.method",
             "-e", "_ws.malformed"], read={"/in/project": running.folder}),
        text=True).splitlines()}
    # Node 1's request, node 0's answer and the switch's trap
    assert {("0x04", "0x01", ""), ("0x04", "0x81", ""),
            ("0x01", "0x05", "")} <= rows
    assert not [row for row in rows if row[2]]
    # ibv_rc_pingpong fills its buffer with this.
    assert b"{" * 1000 in (running.folder / "all, of it.pcap").read_bytes()


@pytest.mark.host
def test_only_the_clusters_owner_is_answered(monkeypatch):
    with Server(f"{NAME} alone"):
        monkeypatch.setattr(os, "getuid", lambda: os.geteuid() + 1)
        with socket.socket(socket.AF_UNIX) as stranger:
            stranger.connect(f"\0{remote.PREFIX}{NAME} alone")
            assert b"another user's" in stranger.recv(100)
            assert not stranger.recv(100)
        with pytest.raises(Failure, match="belongs to another user"):
            remote.ask(f"{NAME} alone", "status")


@pytest.mark.host
@pytest.mark.parametrize("argv, status, cause", [
    (["--topology", "no such file"], 125, "No such file or directory"),
    (["--capture", "/no/such folder/x"], 125, "No such file or directory"),
    (["--switch", "--topology", "x"], 2, "not allowed with"),
    (["--card", "rxe", "--capture", "x"], 2, "need InfiniBand"),
    (["--package", "a;b"], 2, "'a;b' is not the name of a Debian package"),
    (["--package", "no-such-package"], 125, "Unable to locate package"),
    (["--kernel", "no such"], 2, "is not distro, debug or a folder"),
    (["--append", "x" * 2000], 2, "at most 1024 bytes")])
def test_a_wrong_option(tmp_path, argv, status, cause):
    result = call(RUN, *argv, "--", "true", cwd=tmp_path)
    assert result.returncode == status and cause in result.stderr


@pytest.mark.parametrize("end, status", [
    ("true", 0), ("exit 3", 3),
    pytest.param("sleep inf", 125, marks=pytest.mark.full)])
def test_a_failed_command_gets_the_last_reasons_unasked(end, status):
    result = call(RUN, "--timeout", "20" if status == 125 else "600", "--",
                  "sh", "-c", f"mthca-conformance error.access_event; {end}")
    assert result.returncode == status, result.stderr
    assert bool(re.search(r"--explain shows all:\n(  .*\n)*"
                          r"  node0 QP \w+: remote access error",
                          result.stderr)) == bool(status)


def test_kvm_runs_a_guest_or_says_why_not():
    result = call(RUN, "--accel", "kvm", "--", "dmesg")
    if result.returncode:
        assert re.search("/dev/kvm.*; leave out --accel kvm", result.stderr)
        assert "booting" not in result.stderr
    else:
        assert "Hypervisor detected: KVM" in result.stdout
