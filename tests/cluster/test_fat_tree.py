# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""OpenSM, MPI and the diagnostic tools on two levels of switches."""

import re
from dataclasses import replace

import pytest

from bare_fabric import bare_fabric
from bench.fat_tree import fat_tree
from bench.variant import Variant
from clusters import cables_in, check_mpi, checked_stream
from fabric import eventually, guid, lid, port
from launcher import TOP, cluster, operations
from launcher.ping import until_answered

TREE = TOP / "Documentation/examples/fat-tree.topology"
pytestmark = pytest.mark.ib_cluster(nodes=3, cpus=1, topology=TREE)
full = pytest.mark.full

UPLINKS = {"spine0": 7, "spine1": 8}
CHILD = """modprobe ib_ipoib && ip link set ib0 up &&
ip link add link ib0 name blue type ipoib pkey 0x8002 &&
ip address add 203.0.113.$((NODE + 1))/24 dev blue && ip link set blue up"""


def switches_between(node, source, target):
    return re.findall(r'-> switch .*"(\w+)"', node.run(
        f"ibtracert {source} {target}", check=False).stdout)


def spine_between(nodes):
    return set(switches_between(nodes[0], *map(lid, nodes[:2]))) & set(UPLINKS)


def start_manager(node, options):
    node.run("killall -q -KILL -w opensm; rm -f /var/cache/opensm/*; "
             f"setsid -f opensm --timeout 2000 {options} &>/dev/null")


def test_the_tools_agree_with_the_topology(nodes, tmp_path):
    node, members = nodes[1], nodes.fabric.members()
    eventually(lambda: "Init" not in node.run("iblinkinfo").stdout)
    dump = node.run("ibnetdiscover").stdout
    with bare_fabric(tmp_path, dump) as again:
        assert cables_in(again.members()) == cables_in(members)
        assert {(member.guid, member.system_guid, member.description)
                for member in again.members()} == {
            (member.guid, member.system_guid, member.id) for member in members}

    names = {member.guid: member.id for member in members}
    assert set(re.findall(
        r'" *(\w+)" +\d+ +(\d+)\[.*4X +2.5 Gbps Active.* (\d+)\[.*" *(\w+)"',
        node.run("iblinkinfo --line").stdout)) == {
        (names[near], str(number), str(far_port), names[far])
        for near, number, far, far_port in cables_in(members)}

    [spine] = spine_between(nodes)
    assert switches_between(node, lid(nodes[0]), lid(nodes[1])) == \
        ["leaf0", spine, "leaf1"]
    routes = {name: int(number) for number, name in re.findall(
        r" (\d{3}) : .*'(\w+)'", nodes[0].run("ibroute -D 0,1").stdout)}
    assert len(routes) == len(members) and routes["host1"] == UPLINKS[spine]
    assert [routes[f"host{host}"] for host in (0, 2, 4, 6)] == [1, 2, 3, 4]
    assert "12 nodes checked, 0 bad" in node.run("ibqueryerrors").stdout


def reroute(nodes, flows):
    [spine] = spine_between(nodes)
    operations.link(nodes, "leaf0", UPLINKS[spine], False)
    eventually(lambda: spine_between(nodes) == set(UPLINKS) - {spine})
    flows()
    operations.link(nodes, spine, 1, True)
    eventually(lambda: all(end.state == 4 for member in nodes.fabric.members()
                           for end in member.cables.values()))
    return spine


def test_opensm_routes_round_a_pulled_cable(nodes):
    with checked_stream(nodes[0], nodes[1]) as flows:
        spine = reroute(nodes, flows)
    errors = nodes[2].run("ibqueryerrors -k", check=False).stdout
    assert sorted(re.findall(r"port (\d): \[LinkDownedCounter == 1\]",
                             errors)) == ["1", str(UPLINKS[spine])]


@full
@pytest.mark.spoils
def test_a_standby_manager_takes_over(nodes):
    nodes[2].run("echo sminfo_polling_timeout 2000 >/tmp/opensm.conf")
    start_manager(nodes[2], "--config /tmp/opensm.conf")
    eventually(lambda: "STANDBY" in nodes[1].run(
        f"sminfo {lid(nodes[2])}", check=False).stdout)
    with checked_stream(nodes[0], nodes[1]) as flows:
        nodes[0].run("killall -KILL opensm")
        eventually(lambda: int(port(nodes[1], "sm_lid"), 16) == lid(nodes[2]))
        assert "MASTER" in nodes[1].run("sminfo").stdout
        reroute(nodes, flows)


@full
@pytest.mark.spoils
def test_a_partition_keeps_a_stranger_out(nodes):
    members = ", ".join(f"0x{guid(node)}=full" for node in nodes[:2])
    with checked_stream(nodes[2], nodes[1]):
        nodes[0].run("echo 'Default=0x7fff, ipoib : ALL=full;\n"
                     f"blue=2, ipoib : {members};' "
                     ">/etc/opensm/partitions.conf && killall -HUP opensm")
        eventually(lambda: port(nodes[1], "pkeys/1") == "0x8002")
        nodes.run(CHILD)
        ping = "-c 3 -s 1900 -p 5a17 203.0.113.2"
        assert "wrong" not in nodes[0].run(until_answered(ping)).stdout
        assert " 0 received" in nodes[2].run(f"ping -w 10 {ping}",
                                             check=False).stdout
    for number, admitted in (1, True), (2, False):
        table = nodes[0].run(f"smpquery -D pkeys 0,1 {number}").stdout
        assert ("0x8002" in table) == admitted


@full
@pytest.mark.spoils
def test_lmc_2(nodes):
    start_manager(nodes[0], "--lmc 2 --reassign_lids")
    eventually(lambda: all(port(node, "lid_mask_count") == "2"
                           for node in nodes))
    targets = range(lid(nodes[1]), lid(nodes[1]) + 4)
    eventually(lambda: {name for target in targets for name in
                        switches_between(nodes[0], lid(nodes[0]), target)}
               == {"leaf0", "leaf1", *UPLINKS})
    with checked_stream(nodes[2], nodes[1]):
        for target in targets:
            # perftest's server answers from its base LID, which only a
            # datagram QP takes from a peer that it knows by another.
            program, size = (("ib_read_bw", 8192) if target == targets[0]
                             else ("ib_send_lat -c UD", 2048))
            line = f"{program} -F -e -n 20 -s {size}"
            server = nodes[1].start(line)
            output = nodes[0].run(
                f"until {line} --dlid {target} node1; do sleep 1; done",
                timeout=100).stdout
            nodes[1].wait(server)
            assert re.search(rf"^ {size} +20 ", output, re.MULTILINE)


@full
@pytest.mark.ib_cluster(nodes=8)
@pytest.mark.parametrize("stack", ["mpich", "openmpi"])
def test_mpi_on_eight_nodes(nodes, stack):
    check_mpi(nodes, stack)


@full
def test_opensm_brings_up_648_adapters(guests, tmp_path):
    guests.stop()
    config = Variant(nodes=2, topology=tmp_path / "tree")
    config.topology.write_text(fat_tree(36, 18, 18))
    with cluster.boot(config) as nodes:
        eventually(lambda: {end.state for member in nodes.fabric.members()
                            for end in member.cables.values()} == {4})
        nodes.run("guest-pair mthca-wire --rounds 1")
        cables = cables_in(nodes.fabric.members())
        config.topology.write_text(nodes[1].run("ibnetdiscover").stdout)
    assert len(cables) == 4 * 648
    with cluster.boot(replace(config, nodes=1)) as nodes:
        assert cables_in(nodes.fabric.members()) == cables
        assert nodes[0].run("ibhosts | wc -l").stdout == "648\n"
