# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What monitoring tools see of a current fabric, and of faults put on it."""

import itertools
import re
import subprocess

import pytest

from bench.fat_tree import fat_tree
from bench.variant import Variant
from fabric import eventually
from launcher import TOP, Failure, operations, status

SPINE, GAMMA = 11, 22
# Invented, in the shape of a dump. The guests are alpha and beta.
DUMP = """vendid=0x2c9
devid=0xd2f0
switchguid=0xa0(a0)
Switch 41 "S-00000000000000a0" # "leaf" enhanced port 0 lid 10 lmc 0
[1] "H-00000000000000c0"[1](c1) # "alpha mlx5_0" lid 65535 4xHDR
[2] "S-00000000000000b0"[1] # "spine" lid 11 4xHDR
[3] "S-00000000000000b0"[3] # "spine" lid 11 2xNDR
[41] "H-0000000000000100"[1](101) # "An Aggregation Node" lid 24 4xHDR

devid=0xcb20
switchguid=0xb0(b0)
Switch 36 "S-00000000000000b0" # "spine" base port 0 lid 11 lmc 0
[1] "S-00000000000000a0"[2] # "leaf" lid 10 4xHDR
[2] "H-00000000000000d0"[1](d1) # "beta mlx5_0" lid 21 2xHDR
[3] "S-00000000000000a0"[3] # "leaf" lid 10 2xNDR
[4] "H-00000000000000e0"[1](e1) # "gamma mlx5_0" lid 22 4xEDR
[5] "H-00000000000000f0"[1](f1) # "delta mlx4_0" lid 23 4xFDR10
[6] "H-0000000000000110"[1](111) # "epsilon" lid 25 12xQDR
[7] "H-0000000000000120"[1](121) # "zeta" lid 26 4xXDR

devid=0x1003
Ca 1 "H-0000000000000100" # "An Aggregation Node"
Ca 1 "H-00000000000000e0" # "gamma mlx5_0"
[1](e1) "S-00000000000000b0"[4] # lid 22 lmc 0 "spine" lid 11 4xEDR
Ca 1 "H-00000000000000c0" # "alpha mlx5_0"
Ca 1 "H-00000000000000d0" # "beta mlx5_0"
Ca 1 "H-00000000000000f0" # "delta mlx4_0"
Ca 1 "H-0000000000000110" # "epsilon"
Ca 1 "H-0000000000000120" # "zeta"
"""
SETTINGS = """perfmgr TRUE
perfmgr_sweep_time_s 2
force_log_flush TRUE
"""
# Only full members could ask each other.
PARTITIONS = "Default=0x7fff : ALL, ALL_SWITCHES=full, SELF=full;\n"
TRIANGLE = """Hca 2 "a"
[1] "b"[1]
[2] "c"[1]
Hca 2 "b"
[2] "c"[2]
Hca 2 "c"
do PerformanceSet "a"[2] PortCounters.VL15Dropped=7
do PerformanceSet "a"[2] PortCounters.PortXmitWait=7
"""


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name, text in (("dump", DUMP), ("opensm.conf", SETTINGS),
                       ("partitions.conf", PARTITIONS)):
        (folder / name).write_text(text)
    return Variant(nodes=2, cpus=1, topology=folder / "dump",
                   guests=("alpha", "0xd1"), opensm=folder / "opensm.conf")


@pytest.fixture
def nodes(guests, config):
    return guests.provide(config)


def links(dump):
    """Each cable's far end and rate, by its switch's GUID and its port"""
    return {(block.split('"')[1][-2:], int(port)): (far, rate)
            for block in dump.split("Switch")[1:]
            for port, far, rate in re.findall(
                r'^\[(\d+)\]\s+("\S+"\[\d+\]).* (\d+x\w+)$',
                block.partition("\n\n")[0], re.MULTILINE)}


def errors(node):
    """As ibqueryerrors has them, by the node's description and the port"""
    found, name = {}, ""
    for line in node.run("ibqueryerrors", check=False).stdout.splitlines():
        if heading := re.match(r'Errors for .*"(.*)"', line):
            name = heading[1]
        elif port := re.search(r"port (\d+): (.*)", line):
            found[name, int(port[1])] = set(re.findall(r"\[(\w+) ==", port[2]))
        assert "summary" in line.lower() or "failed" not in line, line
    return found


def clear(nodes):
    nodes[0].run("ibqueryerrors --clear-errors --details", check=False)
    assert errors(nodes[0]) == {}


def test_a_fresh_fabric_has_no_errors(node):
    assert errors(node) == {}
    assert "ERR" not in node.run("cat /var/log/opensm.log").stdout


def test_the_cables_keep_their_rates_but_for_the_guests(node):
    expected = {end: (far, "4xDDR" if end in (("a0", 1), ("b0", 2)) else rate)
                for end, (far, rate) in links(DUMP).items()}
    dump = node.run("ibnetdiscover").stdout
    assert len(expected) == 11 and links(dump) == expected
    assert '"leaf" enhanced port 0' in dump and '"spine" base port 0' in dump
    assert "Could be" not in node.run("iblinkinfo").stdout


def test_counters_of_64_bits_are_shown_and_reset(nodes, node):
    operations.fault(nodes, "spine", 4, f"portxmitdata = {2**40}")
    assert re.findall(r"PortXmitData:\.+(\d{3})\d{10}\n", node.run(
        f"perfquery -l -x {SPINE} 3,4").stdout) == ["109"]
    assert "..4294967295" in node.run(f"perfquery {SPINE} 4").stdout
    assert re.search(r"PortXmitData:\.+109\d{10}\n",
                     node.run(f"perfquery -x -a {SPINE}").stdout)
    node.run(f"perfquery -x -R {SPINE} 4")
    assert "..4294967295" not in node.run(f"perfquery {SPINE} 4").stdout


@pytest.mark.parametrize("name, port, counter, seen", [
    ("leaf", 3, "SymbolErrorCounter", "leaf"),
    ("0xe0", 1, "PortXmitWait", "gamma mlx5_0"),
    ("beta mlx5_0", 1, "LinkErrorRecoveryCounter", "beta mlx5_0")])
def test_a_counter_that_is_set_shows_there_alone(nodes, name, port, counter,
                                                 seen):
    operations.fault(nodes, name, port, f"{counter}=37")
    assert errors(nodes[0]) == {(seen, port): {counter}}
    clear(nodes)


def test_opensms_performance_manager_reports_it(nodes):
    """It reports only what has grown since it first looked."""
    counts = itertools.count(1)
    nodes[0].run("sleep 3; : >/var/log/opensm.log")

    def reported():
        operations.fault(nodes, "leaf", 3, f"PortRcvErrors={next(counts)}")
        return re.findall(
            r'ERR \w+: \w+ : \d+ : node "(leaf|spine)".*?port (\d+)',
            nodes[0].run("sleep 1; cat /var/log/opensm.log").stdout)

    eventually(reported)
    assert set(reported()) == {("leaf", "3")}
    clear(nodes)


@pytest.mark.parametrize("name, port, fault, seen, counters", [
    ("spine", 4, "loss", "spine", {"SymbolErrorCounter"}),
    ("gamma mlx5_0", 1, "corruption", "gamma mlx5_0", {"PortRcvErrors"}),
    ("node1", 1, "corruption", "beta mlx5_0", {"PortRcvErrors"})])
def test_a_bad_cable_shows_at_its_port_alone(nodes, name, port, fault, seen,
                                             counters):
    ask = f"smpquery -t 50 -G nodedesc {'0xd1' if name == 'node1' else '0xe1'}"
    operations.fault(nodes, name, port, f"{fault}=100%")
    assert nodes[0].run(ask, check=False).status
    operations.fault(nodes, name, port, f"{fault}=off")
    nodes[0].run(ask)
    assert errors(nodes[0]) == {(seen, port): counters}
    if seen.startswith("gamma"):
        assert re.search(r"PortLocalPhysicalErrors:\.+[1-9]",
                         nodes[0].run(f"perfquery -E {GAMMA} 1").stdout)
    clear(nodes)


@pytest.mark.parametrize("name, port, setting, end, shown, active", [
    ("spine", 4, "width=1X", 4, "1X +25.78125 Gbps.*Could be 4X",
     r"LinkWidthActive:\.+1X"),
    ("spine", 4, "speed=qdr", 4, "4X +10.0 Gbps.*Could be 25.78125 Gbps",
     r"LinkSpeedExtActive:\.+No Extended Speed"),
    ("node1", 1, "speed=SDR", 2, "4X +2.5 Gbps.*Could be 5.0 Gbps",
     r"LinkSpeedActive:\.+2.5 Gbps")], ids=["width", "speed", "guest"])
def test_a_degraded_link(nodes, name, port, setting, end, shown, active):
    def degraded():
        return [line for line in nodes[0].run(
            "iblinkinfo --switches-only --line").stdout.splitlines()
            if "Could be" in line or "Initialize" in line or "Armed" in line]

    operations.fault(nodes, name, port, setting)
    eventually(lambda: re.fullmatch(
        rf'.*"\s*spine" +{SPINE} +{end}\[.*{shown}.*', "\n".join(degraded())))
    assert re.search(active, nodes[0].run(
        f"ibportstate {SPINE} {end} query").stdout)
    operations.fault(nodes, name, port, f"{setting.partition('=')[0]}=off")
    eventually(lambda: not degraded())
    clear(nodes)


@pytest.mark.parametrize("setting, answered", [
    ("100", set()), ("100% : 0x10", {"smpquery nodeinfo", "perfquery"})])
def test_an_agent_that_does_not_answer(nodes, setting, answered):
    def answers():
        return {tool for tool in ("smpquery nodedesc", "smpquery nodeinfo",
                                  "perfquery")
                if not nodes[0].run(f"{tool} -t 300 {GAMMA} 1",
                                    check=False).status}

    operations.fault(nodes, "gamma mlx5_0", 1, f"unanswered={setting}")
    assert answers() == answered
    operations.fault(nodes, "gamma mlx5_0", 1, "unanswered=off")
    assert len(answers()) == 3
    eventually(lambda: errors(nodes[0]) == {})


def test_status_has_the_faults_and_what_they_do(nodes):
    def of_the_cable():
        found = status.gather(nodes)
        return found["faults"], *(
            (cable["state"], cable["rate"]) for cable in found["cables"]
            if {"node": "H-00000000000000d0", "port": 1} in cable["ends"])

    assert of_the_cable() == ([], ("active", "4xDDR"))
    operations.fault(nodes, "node1", 1, "Width = 1x")
    eventually(lambda: of_the_cable() == (
        [{"node": "H-00000000000000d0", "port": 1, "name": "width",
          "value": "1x"}], ("active", "1xDDR")))
    assert "node1 port 1 has the fault width=1x" in operations.show(nodes)
    operations.set_(nodes, "node1", "link1-fault", "width=off")
    eventually(lambda: of_the_cable() == ([], ("active", "4xDDR")))
    clear(nodes)


@pytest.mark.parametrize("name, port", [
    ("leaf", 9), pytest.param("node0", 1, marks=pytest.mark.full)])
def test_a_cable_is_moved(nodes, name, port):
    def carries_traffic():
        return not nodes[1].run("sminfo -t 500", check=False).status and all(
            cable["state"] == "active"
            for cable in status.gather(nodes)["cables"]
            if "H-00000000000000d0" in str(cable))

    operations.cable(nodes, "node1", 1, name, port)
    eventually(carries_traffic)
    found = nodes[0].run("ibnetdiscover -p").stdout
    assert re.search(rf"{port} 0x\w+ \( 'beta mlx5_0' - '(leaf|alpha)", found)
    assert "'spine' - 'beta" not in found
    operations.cable(nodes, "spine", 2, "node1", 1)
    operations.cable(nodes, "leaf", 1, "node0", 1)
    eventually(carries_traffic)
    eventually(lambda: "Init" not in nodes[0].run("iblinkinfo").stdout)
    clear(nodes)


@pytest.mark.parametrize("ends, cause", [
    (("leaf", 2, "leaf", 2), "cannot lead from a port to itself"),
    (("leaf", 2, "spine", 37), "there is no port 37"),
    (("leaf", 2, "core", 1), "no nodes are named 'core'")])
def test_a_wrong_cable_changes_nothing(nodes, ends, cause):
    before = status.gather(nodes)["cables"]
    with pytest.raises(Failure, match=cause):
        operations.cable(nodes, *ends)
    assert status.gather(nodes)["cables"] == before


def test_a_rate_that_the_port_lacks_is_refused(node):
    assert node.run(f"ibportstate {SPINE} 4 width 8", check=False).status
    assert "Could be" not in node.run("iblinkinfo").stdout


@pytest.mark.parametrize("name, port, setting, cause", [
    ("leaf", 1, "loss=101", "loss takes a percentage from 0 to 100"),
    ("leaf", 1, "loss=1,5", "loss takes a percentage"),
    ("leaf", 1, "width=3", "width takes 1x, 2x"),
    ("leaf", 1, "speed", "a fault is NAME=VALUE"),
    ("leaf", 1, "VL15Dropped=-1", "VL15Dropped takes a whole number"),
    ("leaf", 1, "unanswered=5:PortInfo", "takes an attribute's number"),
    ("leaf", 42, "loss=1", "there is no port 42"),
    ("leaf", 1, "loss=1\nlist", "is no fault"),
    ("node0", 1, "PortXmitWait=1", "none of that name, but loss, corruption"),
    ("node0", 3, "loss=1", "node0 has no InfiniBand port 3")])
def test_a_wrong_fault(nodes, name, port, setting, cause):
    with pytest.raises(Failure, match=cause):
        operations.fault(nodes, name, port, setting)


def test_each_subnet_of_a_triangle_has_its_manager(guests, tmp_path):
    guests.stop()
    (tmp_path / "triangle").write_text(TRIANGLE)
    result = subprocess.run(
        [TOP / "qemu/run", "--cpus", "1", "--topology", tmp_path / "triangle",
         "--guest", "c", "--guest", " A ", "--guest", "b", "--", "sh", "-c",
         "cd /sys/class/infiniband/mthca0; echo $NODE $(cat node_desc) "
         "$(pgrep -c opensm) $(cut -c 4- ports/*/state) "
         "$(cat ports/2/counters/VL15_dropped)"],
        stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert sorted(result.stdout.splitlines()) == [
        "0 c 2 ACTIVE ACTIVE 0", "1 a 1 ACTIVE ACTIVE 7",
        "2 b 0 ACTIVE ACTIVE 0"]
    assert "PortXmitWait=7 is skipped" in result.stderr


@pytest.mark.full
def test_a_large_fabric_is_active_and_has_no_errors_at_once(guests, tmp_path):
    """Linux asks the SA for its class while OpenSM is still at work."""
    (tmp_path / "tree").write_text(fat_tree(36, 18, 18))
    nodes = guests.provide(Variant(nodes=2, topology=tmp_path / "tree"))
    assert {end.state for member in nodes.fabric.members()
            for end in member.cables.values()} == {4}
    assert errors(nodes[1]) == {}
    guests.stop()
